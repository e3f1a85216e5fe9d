"""Encoding of a short table's many string columns at once, which avoids pandas' overhead for each column."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fsmeta.io.limits import is_short_and_wide


class StringBlock(NamedTuple):
    columns: list[int]
    codes: np.ndarray  # Of shape (n_columns, n_rows), with NaN for a missing value.
    levels: list[list[str]]  # Sorted, for each column.


def find_string_block(frame: pd.DataFrame) -> tuple[list[int], np.ndarray]:
    """Return the indices and column-major cells of the text columns, if there are many and they hold only strings."""
    dtypes = frame.dtypes.tolist()
    columns = [i for i, dtype in enumerate(dtypes) if isinstance(dtype, np.dtypes.ObjectDType | pd.StringDtype)]
    if is_short_and_wide(len(frame), len(columns)):
        cells = frame.iloc[:, columns].to_numpy(object).ravel("F")
        if pd.api.types.infer_dtype(cells, skipna=True) == "string":
            return columns, cells
    return [], np.empty(0, dtype=object)


def encode_string_block(frame: pd.DataFrame) -> StringBlock:
    """Encode the columns of `find_string_block` that are not entirely missing."""
    columns, cells = find_string_block(frame)
    codes, names = pd.factorize(cells, sort=True)
    is_present, stride = codes >= 0, max(len(names), 1)
    column_of_cell = np.repeat(np.arange(len(columns)), len(frame))[is_present]
    pair_codes, pairs = pd.factorize(column_of_cell * stride + codes[is_present], sort=True)
    starts = np.searchsorted(pairs, np.arange(len(columns) + 1) * stride)
    values = np.full(len(cells), np.nan)
    values[is_present] = pair_codes - starts[column_of_cell]
    level_names, filled = list(map(str, names[pairs % stride])), np.flatnonzero(np.diff(starts)).tolist()
    return StringBlock(
        [columns[index] for index in filled],
        values.reshape(len(columns), len(frame))[filled],
        [level_names[starts[index] : starts[index + 1]] for index in filled],
    )
