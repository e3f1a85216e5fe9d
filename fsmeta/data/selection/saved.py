"""A saved selection: the columns that `fsmeta select` wrote, to be taken from other tables by `fsmeta apply`."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fsmeta.data.dataset import Dataset
from fsmeta.data.file_dataset import get_conventions
from fsmeta.data.selection.drift import MAX_COMPARED_ROWS, describe_drift
from fsmeta.data.selection.summaries import ColumnSummary
from fsmeta.exceptions import InputError, format_names
from fsmeta.io.column_names import find_columns, make_numbered_names
from fsmeta.io.conventions import Conventions, Inheritance
from fsmeta.io.inference.cells import build_typed_cells
from fsmeta.io.inference.missing_markers import MissingMarkers
from fsmeta.io.limits import MemoryLimit
from fsmeta.io.options import ReadOptions
from fsmeta.io.readers.formats import Source
from fsmeta.io.readers.raw import make_missing_file_error
from fsmeta.io.readers.svmlight import add_absent_sparse_features
from fsmeta.io.source_table import SourceTable, read_content, read_source_table
from fsmeta.io.sparse_table import SparseTable
from fsmeta.io.streams.base import TableStream
from fsmeta.io.streams.opening import LargeTable, open_large_table
from fsmeta.io.streams.svmlight import read_svmlight_file
from fsmeta.io.writers.column_types import OUTPUT_TYPES
from fsmeta.io.writers.streaming import StreamExport
from fsmeta.storage import read_json, write_json
from fsmeta.versions import __version__

FORMAT = 2
_MAX_COMPARED_CELLS = 10_000_000  # Of a sparse table, for the drift check.
# The names that columns get in an array, a data frame without names, a file without a header and an svmlight file.
_POSITIONAL_NAMES = (("x", 0), ("", 0), ("column_", 1), ("feature_", 1), ("feature_", 0))


@dataclass(frozen=True)
class Selection:
    columns: list[str]  # The selected features, which every table must have.
    written: list[str]  # Those, the target and the other columns that were written, in their order.
    categorical: list[str]  # The written columns that hold categories, even if some table has only numbers in them.
    target: str
    selector: str
    source_column_count: int
    reading: Conventions
    # Format 1 lacks the following.
    summaries: Mapping[str, ColumnSummary] = field(default_factory=dict)  # Of `columns`.
    types: Mapping[str, str] = field(default_factory=dict)  # One of `OUTPUT_TYPES`, for written columns.
    na_level_columns: list[str] | None = None  # The `categorical` columns in which NA is a level.
    positions: Mapping[str, int] | None = None  # Of `columns` and the target, if the source had no column names.

    def save_to(self, path: str | os.PathLike[str]) -> None:
        summaries = {
            name: {key: value for key, value in asdict(summary).items() if value != getattr(ColumnSummary, key, None)}
            for name, summary in self.summaries.items()
        }
        content = vars(self) | {"reading": self.reading.to_dict(), "summaries": summaries}
        write_json(Path(path).expanduser(), {"fsmeta": __version__} | content, FORMAT)

    def read_table(self, source: Source, options: ReadOptions, notes: list[str]) -> tuple[SourceTable, list[str]]:
        """Read `source`, and return it with the names to write. The given `options` override the saved ones."""
        options = replace(options, categorical=self.categorical)
        table = read_source_table(source, self._list_parsed_names(), options, notes, self._build_inheritance())
        return table, self._list_output_names(table.frame.columns.tolist(), table.conventions.header, source, options)

    def read_sparse_table(
        self, source: str, options: ReadOptions, memory: MemoryLimit
    ) -> tuple[SparseTable, list[str]]:
        """Like `read_table`, for an svmlight file."""
        table = add_absent_sparse_features(read_svmlight_file(source, memory), self.written)
        return table, self._list_output_names(table.columns.tolist(), None, source, options)

    def describe_sparse_drift(self, table: SparseTable) -> list[str]:
        max_rows = min(MAX_COMPARED_ROWS, _MAX_COMPARED_CELLS // max(len(self.summaries), 1))
        return self.describe_drift(table.to_frame(list(self.summaries), max_rows))

    def open_large_table(self, source: str, options: ReadOptions, memory: MemoryLimit) -> LargeTable | None:
        """Open `source` with the saved options, unless it fits in `memory`."""
        return open_large_table(source, options, memory, self._build_inheritance())

    def plan_export(self, stream: TableStream, parsed_names: Collection[str] | None = None) -> StreamExport:
        """Plan to write the saved columns of `stream`. By default, all but the saved text columns are parsed."""
        header = 0 if stream.headers == make_numbered_names(len(stream.headers)) else None
        names = self._list_output_names(stream.names, header, stream.source, stream.options)
        parsed_names = self._list_parsed_names() if parsed_names is None else parsed_names
        return StreamExport(stream, names, parsed_names, self.types, self._build_inheritance())

    def _list_parsed_names(self) -> set[str]:
        return {*self._build_inheritance().numeric, *(name for name in self.written if self.types.get(name) != "text")}

    def _list_output_names(
        self, names: list[str], header: int | None, source: Source, options: ReadOptions
    ) -> list[str]:
        numbered = make_numbered_names(self.source_column_count)
        is_positional = set(self.columns) <= set(numbered) and header == 0
        if is_positional and len(names) != len(numbered) and [*names, self.target] != numbered:
            raise InputError(
                f"{source} has {len(names):,} columns, but the selection was made on {len(numbered):,}. "
                "Without a header, columns are matched by position."
            )
        self.check_columns(names, str(source))
        kept, available = find_columns(options.keep, names), set(names)
        present = [name for name in self.written if name in available]
        return list(dict.fromkeys([*present, *(name for name in names if name in kept)]))

    def check_columns(self, names: Sequence[str], table_name: str) -> None:
        """Raise InputError unless `names` includes each selected column."""
        present = set(names)
        if absent := [name for name in self.columns if name not in present]:
            raise InputError(f"{table_name} lacks these selected columns: {format_names(map(repr, absent))}.")

    def describe_drift(self, frame: pd.DataFrame) -> list[str]:
        """Return a message for each selected column that is shifted, empty or newly coded in `frame`."""
        return describe_drift(frame, self.summaries, self.reading.dates)

    def parse_frame(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Interpret a data frame as the source's cells were: its missing-value markers, and numbers such as `18 kg`."""
        frame = MissingMarkers(self.reading.missing).mask_frame(frame)
        if self.reading.delimiter is None and self.reading.decimal is None:  # The source had column types.
            return frame
        names = [name for name, series in frame.items() if pd.api.types.infer_dtype(series) == "string"]
        if not (names and len(frame)):
            return frame
        cells = build_typed_cells(names, frame[names].to_numpy(object, na_value=None).T, np.arange(len(frame)))
        options, inherited = ReadOptions(categorical=self.categorical), self._build_inheritance()
        try:
            parsed = read_content(cells, None, options, [], columns=names, inherited=inherited).frame
        except InputError:  # Text in a numeric column, which `describe_drift` reports.
            return frame
        return pd.concat([frame.drop(columns=names), parsed.set_axis(frame.index)], axis=1)

    def _build_inheritance(self) -> Inheritance:
        numeric = [name for name, summary in self.summaries.items() if summary.levels is None]
        return Inheritance(
            self.reading,
            required=self.columns,
            optional=self.written,
            numeric=[*numeric, *(name for name, kind in self.types.items() if kind == "float")],
            nominal=[*self.categorical, *[self.target] * (self.types.get(self.target) == "text")],
            na_level_columns=self.categorical if self.na_level_columns is None else self.na_level_columns,
        )


def build_selection(
    dataset: Dataset, summaries: Mapping[str, ColumnSummary], columns: Sequence[str], selector: str
) -> Selection:
    """Build the selection of `columns`. `dataset` needs no rows, and `summaries` is from `summarize_columns`."""
    features, names = dataset.columns, list(dataset.roles or dataset.columns.names)
    keys = [name for name, role in dataset.roles.items() if role.kind in ("group", "time", "weight")]
    requested = {*columns, dataset.target, *dataset.kept, *keys}
    written = list(dict.fromkeys([*(name for name in names if name in requested), dataset.target]))
    levels = {features.names[i]: values for i, values in features.levels.items() if features.names[i] in requested}
    reading = get_conventions(dataset) or Conventions()
    return Selection(
        list(columns),
        written,
        list(levels),
        dataset.target,
        selector,
        len(names),
        reading,
        summaries={name: summaries[name] for name in columns if name in summaries},
        types={name: "text" for name, values in levels.items() if not all(map(_is_plain_integer, values))},
        na_level_columns=[
            name for name, values in (levels | {dataset.target: dataset.classes}).items() if "NA" in values
        ],
        positions=_find_positions(names, columns, dataset.target),
    )


def _is_plain_integer(text: str) -> bool:
    return text.removeprefix("-").isdecimal() and str(int(text)) == text


def _find_positions(names: list[str], columns: Sequence[str], target: str) -> dict[str, int] | None:
    """Return the index of each of `columns` and of `target`, if `names` only number the columns."""
    numbered = names[:-1] if names[-1] == target else names
    for prefix, start in _POSITIONAL_NAMES:
        if all(name == f"{prefix}{index}" for index, name in enumerate(numbered, start)):
            requested = {*columns, target}
            return {name: index for index, name in enumerate(names) if name in requested}
    return None


def read_selection(path: str | os.PathLike[str]) -> Selection:
    """Read a selection file of format 1 or 2."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise make_missing_file_error(str(path))
    content = read_json(path, FORMAT)
    try:
        return _parse_selection(content)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is no selection file. `fsmeta select --save` writes one.") from error


def _parse_selection(content: dict[str, Any]) -> Selection:
    columns, written, categorical = (_check_names(content[key]) for key in ("columns", "written", "categorical"))
    reading = Conventions(**content["reading"])
    reading.check_fields()
    summaries = {name: ColumnSummary(**summary) for name, summary in content.get("summaries", {}).items()}
    for summary in summaries.values():
        summary.check_fields()
    types, column_count = content.get("types", {}), int(content["source_column_count"])
    if not set(types.values()) <= OUTPUT_TYPES.keys():
        raise ValueError("types has an unknown type")
    positions = content.get("positions")
    if "positions" not in content and set(columns) <= set(numbered := make_numbered_names(column_count)):
        positions = _find_positions(numbered, columns, content["target"])
    return Selection(
        columns,
        list(dict.fromkeys([*written, *columns])),
        categorical,
        content["target"],
        content["selector"],
        column_count,
        reading,
        summaries,
        types,
        content.get("na_level_columns"),
        positions,
    )


def _check_names(names: Any) -> list[str]:
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise TypeError("expected a list of strings")
    return names
