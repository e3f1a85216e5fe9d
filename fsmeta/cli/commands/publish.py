"""`fsmeta publish`"""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from fsmeta.cli import server
from fsmeta.cli.shared import add_options
from fsmeta.exceptions import InputError
lazy from fsmeta.openml.client import get_api_key
lazy from fsmeta.openml.plan import check_server, check_tags, make_plan
lazy from fsmeta.openml.publish import format_preview, format_rejections, publish_runs
lazy from fsmeta.openml.status import format_status
lazy from fsmeta.results.reader import Results

app = typer.Typer()


@app.command()
@add_options(server.ONLINE_OPTIONS)
def publish(
    directory: Annotated[Path, Argument(metavar="DIR", help="The results of `fsmeta bench` on OpenML tasks.")],
    study: Annotated[str | None, Option(metavar="NAME", help="Attach the runs to this OpenML study.")] = None,
    tag: Annotated[list[str] | None, Option(metavar="TAG", help="An additional tag for each run.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Check and show what would be sent. Needs no key.")] = False,
    status: Annotated[bool, Option("--status", help="Show OpenML's and local scores. Uploads nothing.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Skip the confirmation prompt.")] = False,
    **arguments: Any,
) -> None:
    """Upload results to OpenML as runs. The key comes from OPENML_API_KEY or the client's configuration."""
    server.apply_options(arguments)
    log, tags = partial(print, flush=True), tag or []
    check_tags(tags)
    plan = make_plan(Results(directory))
    for line in format_rejections(plan):
        print(line, file=sys.stderr)
    if not plan.runs:
        raise InputError(f"Nothing in {directory} is a valid run of an OpenML task.")
    if status:
        for line in format_status(plan):
            log(line)
        return
    check_server(plan)
    log("\n".join(format_preview(plan, study, tags)))
    if dry_run:
        log("These runs pass the server's and the evaluation engine's checks. Nothing was sent.")
        return
    get_api_key()
    if not (yes or _confirm_publish()):
        raise InputError("Nothing was sent. In a script, --yes publishes without asking.")
    try:
        publish_runs(plan, study, tags, log)
    except KeyboardInterrupt:
        print("Interrupted. The same command resumes without duplicates.", file=sys.stderr)
        raise typer.Exit(130) from None


def _confirm_publish() -> bool:
    try:
        return typer.confirm("Publish them?")
    except typer.Abort:
        return False
