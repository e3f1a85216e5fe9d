"""Writers of source columns as delimited text, Parquet or a workbook."""

import csv
import datetime
import gzip
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
lazy import pyarrow.parquet as pq

from fsmeta.formatting import escape_formula
from fsmeta.io.inference.cells import Cells, Dialect, get_column, is_integer, to_boolean_mask
from fsmeta.io.source_table import SourcePart
from fsmeta.io.writers.column_types import cast_losslessly
from fsmeta.io.writers.workbook import check_sheet_size, write_sheet

_BATCH_CELLS = 200_000
_DICTIONARY_TEST_ROWS, _MAX_DISTINCT_FRACTION = 10_000, 0.9
_INTEGER = r"^\s*[+-]?\d+\s*$"


class SourceColumn(NamedTuple):
    name: str
    header: str  # The name in the source, which may be blank or duplicated.
    part: SourcePart
    column_index: int
    parsed: pd.Series | None  # Needed only to give text cells a type.
    has_unit: bool  # If True, `parsed` lacks the unit that the cells have.
    type_name: str | None = None  # The output type that the column had in an earlier file.

    @property
    def dialect(self) -> Dialect | None:
        return self.part.content.dialect if isinstance(self.part.content, Cells) else None

    def get_source_array(self) -> pa.Array:
        cells, rows = get_column(self.part.content, self.column_index), self.part.rows
        return cells if rows is None else cells.take(pa.array(rows, mask=rows < 0))

    def get_sheet_values(self) -> np.ndarray | None:
        content, rows = self.part.content, self.part.rows
        if not isinstance(content, Cells) or content.sheet_values is None:
            return None
        values = content.sheet_values[self.column_index]
        return values if rows is None else np.where(rows < 0, "", values[rows])


type Batches = Iterable[Sequence[SourceColumn]]  # One or more, with the same columns and types.


def write_parquet(batches: Batches, path: Path) -> None:
    tables = (pa.table({column.name: to_typed_array(column) for column in columns}) for columns in batches)
    first = next(tables)
    repeating = [name for name in first.column_names if not _has_distinct_floats(first[name])]
    with pq.ParquetWriter(path, first.schema, use_dictionary=repeating) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _has_distinct_floats(array: pa.ChunkedArray) -> bool:
    """Test for a column that a dictionary would not compress, and would make several times slower to write."""
    head = array[:_DICTIONARY_TEST_ROWS]
    return array.type in (pa.float32(), pa.float64()) and len(head.unique()) > _MAX_DISTINCT_FRACTION * len(head)


def to_typed_array(column: SourceColumn) -> pa.Array:
    return cast_losslessly(_infer_typed_array(column), column.type_name)


def _infer_typed_array(column: SourceColumn) -> pa.Array:
    """Convert numbers, booleans, dates and missing values to native types, and leave other cells unchanged."""
    cells = column.get_source_array()
    if column.parsed is None or not isinstance(column.part.content, Cells):
        return cells
    missing, sheet_values = column.parsed.isna().to_numpy(), column.get_sheet_values()
    stored_types = set() if sheet_values is None else set(map(type, sheet_values[~missing]))
    if stored_types in ({datetime.timedelta}, {datetime.time}):
        return pa.array(sheet_values, mask=missing)
    if stored_types and stored_types <= {datetime.date, datetime.datetime}:
        return pa.array(pd.to_datetime(pd.Series(sheet_values).mask(missing)))
    if column.parsed.dtype.kind == "f" and not column.has_unit:
        numbers, has_only_digits = column.parsed.to_numpy(), to_boolean_mask(pc.match_substring_regex(cells, _INTEGER))
        if is_integer(numbers[has_only_digits & ~missing]).all():  # Otherwise the doubles have lost digits.
            if has_only_digits[~missing].all():
                return pa.array(np.nan_to_num(numbers).astype(np.int64), mask=missing)
            return pa.array(numbers, mask=missing)
    elif column.type_name != "text" and pd.api.types.infer_dtype(column.parsed) == "boolean":
        return pa.array(column.parsed, from_pandas=True)
    cells = pc.if_else(missing, None, cells)
    with suppress(pa.ArrowInvalid):  # Keys and codes become integers only if they round-trip: 7, but not 007.
        integers = cells.cast(pa.int64())
        if to_boolean_mask(pc.equal(integers.cast(pa.string()), cells))[~missing].all():
            return integers
    return cells


def write_text(batches: Batches, path: Path, suffix: str, inputs: Sequence[str]) -> None:
    columns = next(batches := iter(batches))
    delimiter, encoding, newline = columns[0].dialect or Dialect()
    if suffix.startswith(".tsv"):
        delimiter = "\t"
    elif delimiter == " " or (delimiter == "\t" and ".csv" not in Path(inputs[0]).name.lower()):
        delimiter = ","
    encodings = {column.dialect and column.dialect.encoding for column in columns}
    if len(encodings) > 1 and not encoding.lower().startswith("utf"):  # It may lack characters of the other file.
        encoding = "utf-8-sig"
    with (gzip.open if suffix.endswith(".gz") else open)(path, "wt", encoding=encoding, newline="") as stream:
        # csv quotes only the characters in `lineterminator`, so pass both and substitute the actual newline.
        output = SimpleNamespace(write=lambda line: stream.write(line[:-2] + newline))
        writer = csv.writer(output, delimiter=delimiter, lineterminator="\r\n")
        writer.writerow(column.header if column.dialect else escape_formula(column.header) for column in columns)
        for batch in chain([columns], batches):
            writer.writerows(_iter_rows([_to_csv_cells(column) for column in batch]))


def _iter_rows(arrays: Sequence[pa.Array | np.ndarray]) -> Iterator[tuple]:
    step = max(1, _BATCH_CELLS // len(arrays))
    for start in range(0, len(arrays[0]), step):
        batch = (array[start : start + step] for array in arrays)
        yield from zip(*(a.tolist() if isinstance(a, np.ndarray) else a.to_pylist() for a in batch), strict=True)


def _to_csv_cells(column: SourceColumn) -> pa.Array:
    cells = column.get_source_array()
    if column.dialect:
        return cells
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type):
        return cells.cast(pa.string())
    return pa.array([None if cell is None else escape_formula(str(cell)) for cell in cells.to_pylist()], pa.string())


def write_workbook(batches: Batches, path: Path) -> None:
    def iter_sheet_rows() -> Iterator[Sequence]:
        row_count = 0
        for columns in batches:
            if not row_count:
                yield [column.header for column in columns]
            arrays = list(map(_to_sheet_values, columns))
            row_count += len(arrays[0])
            check_sheet_size(row_count + 1, len(columns))
            yield from _iter_rows(arrays)

    write_sheet(iter_sheet_rows(), path)


def _to_sheet_values(column: SourceColumn) -> pa.Array | np.ndarray:
    if (values := column.get_sheet_values()) is not None:
        return values
    array = to_typed_array(column)
    # A worksheet is read with the same missing-value markers, so a text column can keep them.
    return column.get_source_array() if column.dialect and pa.types.is_string(array.type) else array
