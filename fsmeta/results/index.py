"""Look up rows in a results directory without reading all of it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fsmeta.exceptions import InputError
from fsmeta.results import schema

_STATE_NAMES = [*schema.IDENTITY, "status", "kept", "are_probabilities", "decimals"]

RowGroup = tuple[Path, int]  # A row group of a file.
RowFilter = Callable[[str, int, str], bool]  # Takes a data key, a repeat and a method key.


class StoredRow(NamedTuple):
    group: RowGroup
    row: int
    status: str
    has_columns: bool
    has_predictions: bool
    decimals: int | None


class ResultIndex:
    """An index of row groups by dataset, so that memory use does not grow with the study."""

    def __init__(self, directory: Path, cache_size: int = 2) -> None:
        self.groups: dict[str, list[RowGroup]] = {}  # By data key.
        for path in schema.list_part_files(directory, "scores"):
            with report_damaged_file(path), pq.ParquetFile(path) as file:
                for group_index in range(file.num_row_groups):
                    for key in file.read_row_group(group_index, ["data_key"])["data_key"].unique().to_pylist():
                        self.groups.setdefault(key, []).append((path, group_index))
        self._read_states = lru_cache(2)(lambda group: _read_row_group(group, _STATE_NAMES))
        self.read_row_group = lru_cache(cache_size)(lambda group: _read_row_group(group, schema.SCORES.names))

    def get_latest_rows(self, data_key: str) -> dict[tuple[int, int, str], StoredRow]:
        """Return the latest stored rows of a dataset by repeat, fold and method key."""
        latest_rows = {}
        for group in self.groups.get(data_key, ()):
            table = self._read_states(group)
            rows = np.flatnonzero(pc.equal(table["data_key"], data_key))
            states = zip(rows.tolist(), *table.take(rows).drop_columns("data_key").to_pydict().values(), strict=True)
            for row, repeat, fold, method, status, kept, are_probabilities, decimals in states:
                state = StoredRow(group, row, status, kept is not None, are_probabilities is not None, decimals)
                latest_rows[repeat, fold, method] = state
        return latest_rows

    def iter_tables(self, data_key: str, row_filter: RowFilter) -> Iterator[pa.Table]:
        """Yield a dataset's latest rows that pass `row_filter`."""
        latest = self.get_latest_rows(data_key).items()
        selected = sorted(state[:2] for (repeat, _, method), state in latest if row_filter(data_key, repeat, method))
        for group, locations in groupby(selected, lambda location: location[0]):
            yield self.read_row_group(group).take([row for _, row in locations])


def _read_row_group(group: RowGroup, names: list[str]) -> pa.Table:
    with report_damaged_file(group[0]), pq.ParquetFile(group[0]) as file:
        table = file.read_row_group(group[1], names, use_threads=False)
    # The empty table supplies the columns that an earlier format lacks.
    return pa.concat_tables([schema.SCORES.empty_table().select(names), table], promote_options="default")


def read_dataset_records(directory: Path) -> dict[str, dict[str, Any]]:
    """Return the latest record of every stored dataset, by `recipe_key`."""
    records: dict[str, dict[str, Any]] = {}
    for path in schema.list_part_files(directory, "datasets"):
        with report_damaged_file(path):
            for record in pq.read_table(path, schema=schema.DATASETS).to_pylist():
                if record["status"] == "ok":
                    record["task"] = record["task"] or "classification"
                records[record["recipe_key"]] = record
    return records


@contextmanager
def report_damaged_file(path: Path) -> Iterator[None]:
    try:
        yield
    except pa.ArrowInvalid as error:
        raise InputError(f"{path} is damaged. Restore it, or delete it and rerun the study.") from error
