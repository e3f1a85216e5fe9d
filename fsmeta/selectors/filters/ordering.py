"""Sorting and min/max of float64 values through integer keys, which vectorize despite NaN."""

import numpy as np

from fsmeta.compiled import jit, jit_inline, jit_inner

CHUNK_CELLS = 1 << 16  # Columns are sorted a few at a time, so that they stay in the cache.
MAX_KEY = 2**63 - 1


@jit_inner
def _to_sort_key(bits: int | np.int64) -> int | np.int64:
    """Convert float64 bits to an integer with the same ordering. The function is its own inverse."""
    return bits ^ ((bits >> 63) & MAX_KEY)


@jit_inline
def find_min_max(cells: np.ndarray) -> tuple[float, float, int]:
    """Return the minimum, the maximum (both NaN if all values are missing) and the missing value count."""
    low: int | np.int64 = MAX_KEY
    high, n_missing = -low, 0
    for row in range(len(cells)):
        key, is_missing = _to_sort_key(np.float64(cells[row]).view(np.int64)), np.isnan(cells[row])
        low, high = min(low, MAX_KEY if is_missing else key), max(high, -MAX_KEY if is_missing else key)
        n_missing += is_missing
    return np.int64(_to_sort_key(low)).view(np.float64), np.int64(_to_sort_key(high)).view(np.float64), n_missing


def sort_columns(by_column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's ascending argsort, missing values last, and its sorted values.

    NumPy's integer sort is several times faster than argsort, so the row index is stored in the low bits of each key.
    """
    row_bits = (1 << (by_column.shape[1] - 1).bit_length()) - 1
    orders, ordered = np.empty(by_column.shape, np.int64), np.empty(by_column.shape)
    is_exact = np.empty(len(by_column), np.bool_)
    _build_sort_keys(by_column, row_bits, orders)
    orders.sort()
    _extract_rows(orders, by_column, row_bits, ordered, is_exact)
    for column in np.flatnonzero(~is_exact):  # Some values differ only in the bits that were overwritten.
        repair = ordered[column].argsort(kind="stable")
        orders[column], ordered[column] = orders[column, repair], ordered[column, repair]
    return orders, ordered


@jit
def _build_sort_keys(by_column: np.ndarray, row_bits: int, keys: np.ndarray) -> None:
    for column in range(len(keys)):
        for row in range(by_column.shape[1]):
            cell = np.float64(by_column[column, row])
            keys[column, row] = (MAX_KEY if np.isnan(cell) else _to_sort_key(cell.view(np.int64))) & ~row_bits | row


@jit
def _extract_rows(
    keys: np.ndarray, by_column: np.ndarray, row_bits: int, ordered: np.ndarray, is_exact: np.ndarray
) -> None:
    for column in range(len(keys)):
        previous, is_unsorted = -np.inf, False
        for position in range(keys.shape[1]):
            row = keys[column, position] & row_bits
            cell = by_column[column, np.uint64(row)]
            keys[column, position], ordered[column, position] = row, cell
            previous, is_unsorted = cell, is_unsorted | (cell < previous)
        is_exact[column] = not is_unsorted
