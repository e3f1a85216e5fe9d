"""`fsmeta fetch`"""

from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from fsmeta.cli import server
from fsmeta.cli.shared import add_options
from fsmeta.exceptions import InputError, format_names
lazy from fsmeta.bench.config import read_study
lazy from fsmeta.bench.datasets import DatasetLocator
lazy from fsmeta.openml.cache import get_directory
lazy from fsmeta.openml.fetch import fetch_sources
lazy from fsmeta.results.sources import packaged

app = typer.Typer()

_LOCAL, _PACKAGED = "In local files", "In installed data packages"
_NOT_INSTALLED = "Missing, until the extra fsmeta[reference] is installed"
_UNAVAILABLE = "Missing from --data, with no data package or OpenML id; the catalogue credits their files"


def _list_remote_sources(study_file: Path, data: Path | None) -> tuple[list[str], bool]:
    """Return a study's OpenML sources, and whether it has catalogued datasets here. Print where those are."""
    study = read_study(study_file)
    locator = DatasetLocator(study, study_file.parent, data)
    remote, names_by_state = [], defaultdict(list)
    for name in dict.fromkeys(entry.source for entry in study.list_dataset_entries()):
        entry = locator.find_catalogue_entry(name)
        source = entry.find_source() if entry else name
        if source and source.startswith(("openml:", "openml-")):
            remote.append(source)
        elif entry and entry.package:
            names_by_state[_PACKAGED if packaged.is_installed(entry.package) else _NOT_INSTALLED].append(name)
        elif name in locator.catalogue:
            names_by_state[_UNAVAILABLE if entry else _LOCAL].append(name)
    for state, names in sorted(names_by_state.items()):
        print(f"{state} ({len(names):,}): {format_names(names, 5 if state in (_LOCAL, _PACKAGED) else len(names))}.")
    return remote, bool(names_by_state.keys() & {_LOCAL, _PACKAGED})


@app.command()
@add_options(server.OPTIONS)
def fetch(
    sources: Annotated[
        list[str] | None, Argument(metavar="[STUDY.toml | openml:ID]...", help="Study files, or single datasets.")
    ] = None,
    suite: Annotated[list[str] | None, Option(metavar="ID", help="An OpenML suite or study, by id or alias.")] = None,
    task: Annotated[list[str] | None, Option(metavar="ID,...", help="OpenML tasks.")] = None,
    data: Annotated[Path | None, Option(metavar="DIR", help="A study's datasets in it are not fetched.")] = None,
    **arguments: Any,
) -> None:
    """Download OpenML suites, tasks or datasets into the cache, so that --offline works."""
    server.apply_options(arguments)
    sources, tasks = server.split_sources_and_tasks(sources, task)
    requested = [f"openml-suite:{name}" for name in suite or ()] + [f"openml-task:{task_id}" for task_id in tasks]
    has_local_datasets = False
    for source in sources:
        if source.lower().endswith(".toml"):
            remote, has_local = _list_remote_sources(Path(source), data)
            requested, has_local_datasets = requested + remote, has_local_datasets or has_local
        else:
            requested.append(source)
    if not requested and has_local_datasets:
        return
    if not requested:
        raise InputError("There is nothing to fetch: give --suite, --task, openml:ID or a study file that names some.")
    summary = fetch_sources(requested)
    print(f"{summary.n_ready:,} ready in {get_directory()}, {summary.n_skipped:,} skipped.")
    if errors := summary.connection_errors:
        raise InputError(f"{len(errors):,} could not be fetched. {errors[0]}")
    if not summary.n_ready:
        raise InputError("None of the requested sources is usable.")
