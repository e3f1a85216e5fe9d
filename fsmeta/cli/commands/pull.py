"""`fsmeta pull`"""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from fsmeta.cli import server
from fsmeta.cli.shared import add_options, split_commas
from fsmeta.exceptions import InputError, format_names
from fsmeta.formatting import format_count
lazy from fsmeta.openml.client import get_server_url
lazy from fsmeta.openml.plan import check_tags
lazy from fsmeta.openml.pull.listings import list_runs_by_id, list_runs_by_study, list_runs_by_tag
lazy from fsmeta.openml.pull.runner import pull_runs
lazy from fsmeta.openml.sources import parse_id
lazy from fsmeta.results.schema import MANIFEST

app = typer.Typer()


@app.command()
@add_options(server.ONLINE_OPTIONS)
def pull(
    out: Annotated[Path, Option(metavar="DIR", help="The results directory to create, resume or extend.")],
    more_runs: Annotated[list[str] | None, Argument(metavar="[ID]...", help="Further ids after --run.")] = None,
    study: Annotated[str | None, Option(metavar="ID", help="A study of runs, by id, alias or published name.")] = None,
    tag: Annotated[str | None, Option(metavar="TAG", help="Every run with this tag.")] = None,
    run: Annotated[list[str] | None, Option(metavar="ID,...", help="Single runs.")] = None,
    files: Annotated[
        bool, Option("--files", help="Also download each run's predictions and chosen columns, for every metric.")
    ] = False,
    **arguments: Any,
) -> None:
    """Download OpenML runs into a results directory, for `report` and `meta build`. Needs no key."""
    server.apply_options(arguments)
    if [study, tag, run].count(None) != 2 or (more_runs and run is None):
        raise InputError("Give exactly one of --study, --tag and --run.")
    run_ids = {parse_id(text, "run") for text in split_commas([*(run or ()), *(more_runs or ())]) or ()}
    if study is not None:
        name, runs = f"OpenML study {study}", list_runs_by_study(study)
    elif tag is not None:
        check_tags([tag])
        name, runs = f"OpenML tag {tag}", list_runs_by_tag(tag)
    else:
        name, runs = f"OpenML runs {format_names(map(str, sorted(run_ids)), 5)}", list_runs_by_id(run_ids)
    no_runs_error = InputError(f"{get_server_url()} has no runs for {name}.")
    if not runs and not (out / MANIFEST).exists():  # A directory must still lose its deleted runs.
        raise no_runs_error
    try:
        summary = pull_runs(runs, name, out, files)
    except KeyboardInterrupt:
        print("Interrupted. The same command resumes.", file=sys.stderr)
        raise typer.Exit(130) from None
    for reported_ids, description in (
        (summary.deleted_ids, "removed, having been deleted on the server"),
        (summary.one_hot_ids, "stored without AUC, having confidences of only 1 and 0"),
    ):
        if reported_ids:
            ids = format_names(map(str, reported_ids), 5)
            print(f"{format_count(len(reported_ids), 'run')} {description} ({ids}).", file=sys.stderr)
    if not runs:
        raise no_runs_error
    summary.skipped["unknown to the server"] += run_ids - {each.run_id for each in runs}
    for reason, skipped_ids in summary.skipped.items():
        if skipped_ids:
            ids = format_names(map(str, sorted(skipped_ids)), 5)
            print(f"Skipped {format_count(len(skipped_ids), 'run')} ({ids}): {reason}", file=sys.stderr)
    if names := sorted(summary.weighted_auc_datasets):
        print(f"AUC is weighted by class size on {format_names(names)}; --files computes the mean.", file=sys.stderr)
    if not summary.pulled_count + summary.reused_count:
        raise InputError(f"No run of {name} could be stored.")
    print(f"{format_count(summary.pulled_count, 'run')} pulled into {out}, {summary.reused_count:,} already there.")
