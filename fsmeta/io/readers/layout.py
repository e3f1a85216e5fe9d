"""The layout of a table in a file: its header, and surrounding rows and columns that are not data."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsmeta.exceptions import InputError, format_names
from fsmeta.formatting import format_count
from fsmeta.io.column_names import make_numbered_names
from fsmeta.io.inference.cells import Cells, ColumnDeclaration, get_column, to_boolean_mask
from fsmeta.io.inference.notation import NUMERIC_MISSING_TOKENS, CellKinds, classify_cells
from fsmeta.io.options import ReadOptions
from fsmeta.io.readers.header_rows import find_header_rows, has_levels
from fsmeta.io.readers.orange import parse_orange_header
from fsmeta.io.roles import TARGET_NAMES

HEAD_ROWS = 200
NO_ROWS_MESSAGE = "The file has a header but no rows."
_EDGE_COLUMNS = 12  # Header detection inspects only this many columns at each end of a wide table.
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)
_COMMENT = re.compile(r"[#!*`].*|.*\s.*\s.*|.*: .*", re.DOTALL)


class TableLayout(NamedTuple):
    column_names: list[str]
    header: int | None  # Index of the header row, if there is one.
    body: int  # Index of the first data row.
    declarations: Mapping[str, ColumnDeclaration] = {}


def find_layout(
    head: Sequence[list[str]], line_numbers: Sequence[int], options: ReadOptions, notes: list[str]
) -> TableLayout:
    """Locate the header and the data in `head`, the file's first rows, which start on `line_numbers`."""
    tokens = (*NUMERIC_MISSING_TOKENS, *options.missing)
    if options.header:
        if options.header not in line_numbers:
            raise InputError(f"--header {options.header}: no row starts on that line.")
        header = line_numbers.index(options.header)
        extra_rows = [] if options.transpose else find_header_rows(head, header, tokens, min_column_count=2)
        return _skip_header_rows(head, header, extra_rows, line_numbers, notes)
    grid = _get_edge_columns(head)
    filled = grid != ""
    if not filled.any():
        raise InputError("The file is empty.")
    if options.header is None and (orange_header := parse_orange_header(head)):
        notes.append("The types and roles of the columns were read from the file's Orange header.")
        return TableLayout(orange_header[0], 0, *orange_header[1:])
    counts = filled.sum(axis=1)
    # A header may leave the first column unnamed.
    starts_blank = (counts > 0) & ~filled[:, filled[counts == counts.max()].any(axis=0).argmax()]
    typical_count = np.quantile(counts[counts > 0], 0.75, method="higher")
    is_full = (counts + starts_blank >= 0.7 * typical_count) & (counts >= min(2, typical_count - 1))
    first = int(is_full.argmax())
    headerless = TableLayout(make_numbered_names(len(head[first])), None, first)
    skip_notes = [f"The table starts on line {line_numbers[first]}; the lines above it were skipped."]
    skip_notes *= bool(counts[:first].any())
    if options.header == 0:
        notes += skip_notes
        return headerless

    kinds = classify_cells(pa.array(grid.ravel(), pa.string()), tokens, grid.shape)
    is_numeric = kinds.number[first + 1 :].sum(axis=0) > kinds.text[first + 1 :].sum(axis=0)
    if not kinds.text[first, is_numeric].any() and _is_data_row(grid, kinds, first):
        line = line_numbers[first]
        notes += skip_notes
        notes.append(f"Line {line} looks like data, so the columns are numbered; --header {line} makes it the header.")
        return headerless
    # Group names may precede the header, and units may follow it. In a transposed file, text rows can be data.
    candidates = [first, *([] if options.transpose else find_header_rows(head, first, tokens))]
    # The header has the most distinct cells, and is not a key-value line such as "Exported:, today".
    header = max(candidates, key=lambda i: (len(set(grid[i]) - {""}) + starts_blank[i], not grid[i, 0].endswith(":")))
    if counts[:header].any():
        notes.append(f"The header is on line {line_numbers[header]}; the lines above it were skipped.")
    return _skip_header_rows(head, header, [row for row in candidates if row > header], line_numbers, notes)


def _skip_header_rows(
    head: Sequence[list[str]], header: int, extra_rows: list[int], line_numbers: Sequence[int], notes: list[str]
) -> TableLayout:
    if extra_rows:
        lines = format_names(str(line_numbers[row]) for row in extra_rows)
        notes.append(f"Skipped line {lines}: descriptions or units below the header.")
    return TableLayout(head[header], header, max([header, *extra_rows]) + 1)


def _get_edge_columns(head: Sequence[Sequence[str]]) -> np.ndarray:
    width = max(map(len, head), default=0)
    if width > 2 * _EDGE_COLUMNS:  # Ignore trailing empty cells, of which spreadsheets may export thousands.
        width = max(next((i + 1 for i in reversed(range(len(row))) if row[i]), 0) for row in head)
    columns = sorted({*range(min(_EDGE_COLUMNS, width)), *range(max(0, width - _EDGE_COLUMNS), width)})
    rows = [[row[column].strip() if column < len(row) else "" for column in columns] for row in head]
    return np.array(rows, dtype=object).reshape(len(head), len(columns))


def _is_data_row(grid: np.ndarray, kinds: CellKinds, row: int) -> bool:
    """Distinguish a first row of data from a header of numeric names, such as wavelengths or years."""
    if any(cell.lower() in TARGET_NAMES[:3] for cell in grid[row]):
        return False
    numbers = grid[row][kinds.number[row]].tolist()
    if has_levels(grid, kinds, row) or len(set(numbers)) < len(numbers):
        return True
    try:
        steps = np.diff([float(cell.replace(",", ".")) for cell in numbers])
    except ValueError:
        return True
    is_monotonic = (steps > 0).all() or (steps < 0).all()
    if len(numbers) == np.count_nonzero(grid[row:].astype(bool).any(axis=0)):
        return not ((steps == 1).all() and numbers[0] in ("0", "1")) and not (is_monotonic and len(numbers) > 8)
    return not (all(map(str.isdigit, numbers)) or (is_monotonic and len(numbers) > 3))


def clean_cells(cells: Cells, notes: list[str]) -> Cells:
    """Remove empty rows, repeated headers, totals, footnotes, and columns with neither a name nor a value."""
    if not len(rows := find_data_rows(cells, notes, has_footer=True)):
        raise InputError(NO_ROWS_MESSAGE)
    unnamed = np.flatnonzero([not name.strip() for name in cells.column_names])
    blank_columns = unnamed[_is_blank(cells, unnamed, rows).all(axis=1)]
    return cells.take_subset(np.setdiff1d(np.arange(cells.n_columns), blank_columns), rows)


def find_data_rows(cells: Cells, notes: list[str], has_footer: bool) -> np.ndarray:
    """Return the indices of the rows that are not empty, a repeated header or, with `has_footer`, a footer."""
    names, columns, blank_rows = cells.column_names, np.arange(cells.n_columns), np.arange(cells.n_rows)
    for block in np.array_split(columns, [1, 2, 4, 16]):
        blank_rows = blank_rows[_is_blank(cells, block, blank_rows).all(axis=0)]
    is_data = np.ones(cells.n_rows, dtype=bool)
    is_data[blank_rows] = False
    if len(blank_rows):
        lines = format_names(map(str, cells.line_numbers[blank_rows]))
        notes.append(f"Skipped {format_count(len(blank_rows), 'empty row')}, on line {lines}.")
    first_named = next((column for column, name in enumerate(names) if name.strip()), 0)
    starts_like_header = to_boolean_mask(pc.equal(get_column(cells, first_named), names[first_named]))
    if repeats := [row for row in np.flatnonzero(starts_like_header)[:1000] if cells.get_row(row) == names]:
        is_data[repeats] = False
        notes.append(f"Skipped a repeat of the header on line {format_names(map(str, cells.line_numbers[repeats]))}.")
    for row in np.flatnonzero(is_data)[:-20:-1] if has_footer else ():
        if not _is_footer(cells, row):
            break
        is_data[row] = False
        notes.append(f"{cells.format_location(0, row)} was skipped: it is a total or a comment below the table.")
    return np.flatnonzero(is_data)


def _is_blank(cells: Cells, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    text = cells.get_strings(columns, None if len(rows) == cells.n_rows else rows)
    return ~to_boolean_mask(pc.not_equal(pc.utf8_trim_whitespace(text), "")).reshape(len(columns), len(rows))


def _is_footer(cells: Cells, row: int) -> bool:
    filled = np.flatnonzero(~_is_blank(cells, np.arange(cells.n_columns), np.array([row])))
    first = cells.get_strings(filled[:1], np.array([row]))[0].as_py()
    if _TOTAL.fullmatch(first.strip()) or (len(filled) == 1 and cells.n_columns > 2 and _COMMENT.fullmatch(first)):
        return pc.equal(get_column(cells, filled[0]), first).true_count == 1
    return False
