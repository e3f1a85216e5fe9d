"""Detection and parsing of numeric columns. `tokens` are the missing-value tokens."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsmeta.exceptions import InputError
from fsmeta.io.column_names import is_key_name
from fsmeta.io.inference.cells import Cells, ColumnNotes, get_column, is_integer, to_boolean_mask
from fsmeta.io.inference.codes import find_code_columns
from fsmeta.io.inference.missing_markers import MissingMarkers
from fsmeta.io.inference.notation import (
    CURRENCY_SYMBOLS,
    NUMERIC_MISSING_TOKENS,
    CellKinds,
    classify_cells,
    parse_numbers,
)

_BLOCK_CELLS = 200_000


def classify_block(cells: Cells, columns: np.ndarray, rows: np.ndarray, tokens: Sequence[str]) -> CellKinds:
    kinds = classify_cells(cells.get_block(columns, rows), tokens, (len(columns), len(rows)))
    if (stored := cells.get_stored_numbers(columns, rows)) is not None:
        return CellKinds(kinds.point | ~np.isnan(stored), kinds.comma | ~np.isnan(stored), kinds.text)
    return kinds


def get_sample_rows(cells: Cells) -> np.ndarray:
    """Return a few evenly spaced row indices."""
    sample_size = min(cells.n_rows, max(6, min(200, 2000 // cells.n_columns)))
    return np.linspace(0, cells.n_rows - 1, sample_size).astype(np.int64)


def sample_cell_kinds(cells: Cells, tokens: Sequence[str]) -> CellKinds:
    return classify_block(cells, np.arange(cells.n_columns), get_sample_rows(cells), tokens)


def read_numbers(
    cells: Cells,
    columns: np.ndarray,
    has_comma: np.ndarray,
    markers: MissingMarkers,
    known_numeric: Collection[str],
    notes: ColumnNotes,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the numeric subset of `columns`, and its values with shape (n_columns, n_rows).

    `has_comma` masks the `columns` with a decimal comma. The `known_numeric` columns are never read as codes.
    """
    tokens = (*NUMERIC_MISSING_TOKENS, *markers.markers)
    values, is_numeric = np.empty((len(columns), cells.n_rows)), np.ones(len(columns), dtype=bool)
    for mark, has_mark in ((".", ~has_comma), (",", has_comma)):
        for block in iter_blocks(cells, np.flatnonzero(has_mark)):
            text = cells.get_block(columns[block])
            numbers, invalid = parse_numbers(text, mark, tokens)
            numbers = numbers.reshape(len(block), -1)
            if (stored := cells.get_stored_numbers(columns[block])) is not None:
                numbers = np.where(np.isnan(stored), numbers, stored)
            if markers.markers:
                numbers = np.where(markers.match_numbers(numbers, mark), np.nan, numbers)
            values[block] = numbers
            names = [cells.column_names[column] for column in columns[block]]
            may_be_code = np.array([name not in known_numeric for name in names])
            if text.null_count < len(text):
                is_numeric[block] = ~find_code_columns(text, numbers, names, may_be_code, notes)
            if invalid is not None:
                for index, is_text in zip(block, invalid.reshape(numbers.shape), strict=True):
                    if is_numeric[index] and is_text.any():
                        _check_mixed_column(cells, columns[index], values[index], np.flatnonzero(is_text), tokens)
                        is_numeric[index] = False
                is_numeric[block] = _check_symbols(text, names, is_numeric[block], notes)
    return columns[is_numeric], values if is_numeric.all() else values[is_numeric]


def _check_symbols(text: pa.Array, names: list[str], is_numeric: np.ndarray, notes: ColumnNotes) -> np.ndarray:
    """Report percent and currency signs, and return `is_numeric` without the columns that mix currencies."""
    if not pc.match_substring_regex(text, f"[%{CURRENCY_SYMBOLS}]").true_count:
        return is_numeric
    has_percent, *has_symbols = (
        to_boolean_mask(pc.match_substring(text, symbol)).reshape(len(names), -1).any(axis=1) & is_numeric
        for symbol in f"%{CURRENCY_SYMBOLS}"
    )
    currency_counts = np.sum(has_symbols, axis=0)
    for template, mask in (
        ("Percentages were read as fractions in {}.", has_percent),
        ("Read as numbers without their currency sign: {}.", currency_counts == 1),
        ("Read as text, because the currency differs between rows: {}.", currency_counts > 1),
    ):
        for index in np.flatnonzero(mask):
            notes[template].append(repr(names[index]))
    return is_numeric & (currency_counts < 2)


def iter_blocks(cells: Cells, indices: np.ndarray) -> Iterator[np.ndarray]:
    step = max(1, _BLOCK_CELLS // cells.n_rows)
    return (indices[start : start + step] for start in range(0, len(indices), step))


def describe_cell(cells: Cells, column: int, row: int) -> str:
    cell = get_column(cells, column)[row].as_py().strip()
    return f"{cells.format_location(column, row)}, column {cells.column_names[column]!r}: {cell!r}"


def _check_mixed_column(
    cells: Cells, column: int, numbers: np.ndarray, text_rows: np.ndarray, tokens: Sequence[str]
) -> None:
    """Raise if a measurement contains text, which would make it nominal. Codes such as 0, 1, 2 and 3+ are accepted."""
    name, numbers = cells.column_names[column], numbers[~np.isnan(numbers)]
    texts = get_column(cells, column).take(text_rows)
    has_other_mark = classify_block(cells, np.array([column]), text_rows[:100], tokens).number.all()
    has_many_values = len(np.unique(numbers)) > (10 if is_integer(numbers).all() else 3)
    is_measurement = has_many_values and (len(pc.unique(texts)) <= 3 or len(text_rows) <= len(numbers) / 9)
    if is_key_name(name) or not (is_measurement or has_other_mark):
        return
    cell = describe_cell(cells, column, text_rows[0])
    if has_other_mark:
        raise InputError(
            f"{cell} does not use the decimal mark of the other numbers. Correct the file, or specify the mark with "
            f"--decimal; --categorical {name!r} reads the column as categories."
        )
    raise InputError(
        f"{cell} is text in a numeric column. If it marks a missing value, add --missing {texts[0].as_py().strip()!r}; "
        f"if the values are categories, --categorical {name!r}; to exclude the column, --drop {name!r}."
    )
