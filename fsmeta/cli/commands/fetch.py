"""`fsmeta fetch`"""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from fsmeta.cli import server
from fsmeta.cli.shared import add_options
from fsmeta.exceptions import InputError
lazy from fsmeta.bench.config import read_study
lazy from fsmeta.openml.cache import get_directory
lazy from fsmeta.openml.fetch import fetch_sources

app = typer.Typer()


@app.command()
@add_options(server.OPTIONS)
def fetch(
    sources: Annotated[
        list[str] | None, Argument(metavar="[STUDY.toml | openml:ID]...", help="Study files, or single datasets.")
    ] = None,
    suite: Annotated[list[str] | None, Option(metavar="ID", help="An OpenML suite or study, by id or alias.")] = None,
    task: Annotated[list[str] | None, Option(metavar="ID,...", help="OpenML tasks.")] = None,
    **arguments: Any,
) -> None:
    """Download OpenML suites, tasks or datasets into the cache, so that --offline works."""
    server.apply_options(arguments)
    sources, tasks = server.split_sources_and_tasks(sources, task)
    requested = [f"openml-suite:{name}" for name in suite or ()] + [f"openml-task:{task_id}" for task_id in tasks]
    for source in sources:
        if source.lower().endswith(".toml"):
            entries = read_study(Path(source)).list_dataset_entries()
            requested += [entry.source for entry in entries if entry.source.startswith(("openml:", "openml-"))]
        else:
            requested.append(source)
    if not requested:
        raise InputError("There is nothing to fetch: give --suite, --task, openml:ID or a study file that names some.")
    summary = fetch_sources(requested)
    print(f"{summary.n_ready:,} ready in {get_directory()}, {summary.n_skipped:,} skipped.")
    if errors := summary.connection_errors:
        raise InputError(f"{len(errors):,} could not be fetched. {errors[0]}")
    if not summary.n_ready:
        raise InputError("None of the requested sources is usable.")
