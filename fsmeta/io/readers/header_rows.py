"""Detection of the rows that continue a header: names below group names, descriptions and units."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from fsmeta.io.inference.dates import has_date_format
from fsmeta.io.inference.notation import CellKinds, classify_cells

_MAX_HEADER_ROWS = 5
_MAX_COLUMNS, _MAX_ROWS = 200, 60  # The cells that are inspected.
_MIN_VALUES_PER_LEVEL = 3
_DASHES = {"-", "--", "\N{EN DASH}"}
_DIMENSIONLESS_UNIT = "1"


def find_header_rows(
    head: Sequence[list[str]], first: int, tokens: Sequence[str], min_column_count: int = 1
) -> list[int]:
    """List the indices of the rows after `head[first]` that are not data. `tokens` mark missing values.

    Such a row has text in at least `min_column_count` columns of numbers or dates, or only dashes, or descriptions.
    """
    indices = [index for index in range(first + 1, len(head)) if any(map(str.strip, head[index]))][:_MAX_ROWS]
    width = max((len(head[index]) for index in indices), default=0)
    columns = np.linspace(0, width - 1, min(width, _MAX_COLUMNS)).astype(int).tolist()
    rows = [
        [head[index][column].strip() if column < len(head[index]) else "" for column in columns] for index in indices
    ]
    grid = np.array(rows, dtype=object).reshape(len(indices), len(columns))
    kinds = classify_cells(pa.array(grid.ravel(), pa.string()), tokens, grid.shape)
    is_date = np.zeros(grid.shape, dtype=bool)
    for column in np.flatnonzero(kinds.text.any(axis=0)).tolist():
        if has_date_format(grid[kinds.text[:, column], column][-1:].tolist()):
            is_date[:, column] = [has_date_format([cell]) for cell in grid[:, column]]
    is_value, is_text = kinds.number | is_date, kinds.text & ~is_date
    is_typed = is_value.sum(axis=0) > is_text.sum(axis=0)

    for row in range(min(_MAX_HEADER_ROWS, len(indices) - 1)):
        # In a file of very few rows, the header's own rows outnumber the values.
        may_be_typed = is_value[row + 1 :].sum(axis=0) >= np.maximum(is_text[row + 1 :].sum(axis=0), 1)
        values = grid[row, is_value[row] & (is_typed | may_be_typed)]
        text_count = np.count_nonzero(is_text[row] & is_typed)
        has_text = text_count >= min_column_count or np.count_nonzero(is_text[row] & may_be_typed) >= 2
        if set(values) - {_DIMENSIONLESS_UNIT} or len(values) > text_count:
            return indices[:row]
        is_full = np.count_nonzero(grid[row]) >= 0.7 * np.count_nonzero(grid[row + 1 :], axis=1).max()
        has_units = has_text and not ((is_full or len(values)) and has_levels(grid, kinds, row))
        has_only_dashes = is_typed.sum() > 1 and set(grid[row]) - {""} <= _DASHES
        if not (has_units or has_only_dashes or _has_descriptions(grid, kinds, row)):
            return indices[:row]
    return indices[: min(_MAX_HEADER_ROWS, len(indices) - 1)]


def has_levels(grid: np.ndarray, kinds: CellKinds, row: int) -> bool:
    """Test whether at least half of the text cells in `row` recur in their columns, as levels do and names do not."""
    below = grid[row + 1 :][(grid[row + 1 :] != grid[row]).any(axis=1)]
    recurs = (below == grid[row]).any(axis=0)[kinds.text[row]]
    return bool(recurs.any()) and 2 * recurs.sum() >= len(recurs)


def _has_descriptions(grid: np.ndarray, kinds: CellKinds, row: int) -> bool:
    """Test whether `row` has a level in no column of categories, and in most of them a text longer than any level."""
    is_longer = []
    for column in np.flatnonzero(grid[row]).tolist():
        cell, below = grid[row, column], grid[row + 1 :, column][kinds.text[row + 1 :, column]]
        if cell in below or not kinds.text[row, column]:
            return False
        data = grid[_MAX_HEADER_ROWS:, column][kinds.text[_MAX_HEADER_ROWS:, column]]
        if len(data) >= _MIN_VALUES_PER_LEVEL * len(set(data)) > 0:
            is_longer.append(len(cell) > max(map(len, data)))
    return sum(is_longer) >= max(2, len(is_longer) / 2)
