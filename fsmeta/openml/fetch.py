"""Populate the cache, so that benchmarks can run offline."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from fsmeta.data.sources import expand_source
from fsmeta.exceptions import InputError
from fsmeta.execution.progress import Progress
from fsmeta.io.options import ReadOptions
from fsmeta.openml import download
from fsmeta.openml.errors import is_transient
from fsmeta.openml.sources import load_task, parse_id


@dataclass
class FetchSummary:
    n_ready: int = 0
    n_skipped: int = 0  # Sources with a permanent error.
    connection_errors: list[str] = field(default_factory=list)


def fetch_sources(sources: Sequence[str]) -> FetchSummary:
    """Download and validate `sources`, each of the form `openml:ID`, `openml-task:ID` or `openml-suite:ID`."""
    for source in sources:
        if source.partition(":")[0] not in ("openml", "openml-task", "openml-suite"):
            raise InputError(f"{source} is not an OpenML source. Give openml:ID, a study file, --task or --suite.")
    expanded = list(dict.fromkeys(item for source in sources for item in expand_source(source)))
    summary = FetchSummary()
    with Progress("fetch", len(expanded)) as progress:
        for position, source in enumerate(expanded, 1):
            try:
                message = _fetch_source(source)
                summary.n_ready += 1
            except InputError as error:
                if is_transient(error):
                    summary.connection_errors.append(str(error))
                    message = f"failed. {error}"
                else:
                    summary.n_skipped += 1
                    message = f"skipped. {error}"
            progress.log_message(f"[{position}/{len(expanded)}] {source}: {message}")
            progress.add_completed(1)
    return summary


def _fetch_source(source: str) -> str:
    scheme, _, identifier = source.partition(":")
    is_task = scheme == "openml-task"
    entity_id = parse_id(identifier, "task" if is_task else "dataset")
    dataset_id = download.get_task(entity_id).dataset_id if is_task else entity_id
    download.get_dataset(dataset_id, refresh=True)  # It may have been deactivated.
    if is_task:
        dataset = load_task(identifier, ReadOptions())
        return f"{dataset.name}, {len(dataset.y):,} rows, {dataset.columns.width:,} columns"
    n_rows, n_columns = download.get_frame(download.get_dataset(dataset_id)).shape
    return f"{n_rows:,} rows, {n_columns:,} columns"
