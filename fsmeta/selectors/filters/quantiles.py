"""Unsupervised equal-frequency binning, which preserves interactions between columns."""

from math import isqrt

import numpy as np

from fsmeta.compiled import jit, jit_inline
from fsmeta.data.encoding import MAX_DUMMIES, count_levels, find_mode
from fsmeta.data.training_set import TrainingSet
from fsmeta.selectors.filters.ordering import CHUNK_CELLS

MAX_BINS = MAX_DUMMIES
MAX_INTEGER_CODES = 10  # An integer column within a range of this length is treated as already discrete.
ROWS_PER_CELL = 5


def get_default_bin_count(training_set: TrainingSet) -> int:
    """Return 3 to 5 bins, aiming at ROWS_PER_CELL rows per cell of a table of two columns and the class."""
    return min(max(isqrt(training_set.n_rows // (ROWS_PER_CELL * training_set.n_classes)), 3), 5)


def compute_quantile_codes(training_set: TrainingSet, bins: int) -> tuple[np.ndarray, np.ndarray]:
    """Return codes of shape (n_columns, n_rows) and the code count per column. Missing values have their own code."""
    return bin_columns(training_set.columns.values.T, training_set.columns.n_levels, bins)


def bin_columns(by_column: np.ndarray, n_levels: np.ndarray, bins: int) -> tuple[np.ndarray, np.ndarray]:
    """Like `compute_quantile_codes`, for values of shape (n_columns, n_rows)."""
    by_column = np.ascontiguousarray(by_column)
    codes, n_codes = np.empty(by_column.shape, np.uint8), np.empty(len(by_column), np.int64)
    _encode_integer_columns(by_column, n_levels, codes, n_codes)
    if n_levels.any():
        _encode_nominal_columns(by_column, n_levels, codes, n_codes)
    continuous, step = np.flatnonzero(n_codes == 0), max(CHUNK_CELLS // by_column.shape[1], 1)
    for start in range(0, len(continuous), step):
        columns = continuous[start : start + step]
        ordered = by_column[columns]
        ordered.sort()
        _encode_continuous(by_column, columns, ordered, np.empty(bins), codes, n_codes)
    return codes, n_codes


@jit
def _encode_integer_columns(
    by_column: np.ndarray, n_levels: np.ndarray, codes: np.ndarray, n_codes: np.ndarray
) -> None:
    """Encode the discrete numeric columns. The other columns get a code count of 0."""
    for column in range(len(by_column)):
        n_codes[column] = 0 if n_levels[column] else _encode_integers(by_column[column], codes[column])


@jit
def _encode_nominal_columns(
    by_column: np.ndarray, n_levels: np.ndarray, codes: np.ndarray, n_codes: np.ndarray
) -> None:
    for column in range(len(by_column)):
        if n_levels[column]:
            n_codes[column] = _encode_frequent_levels(by_column[column], n_levels[column], codes[column])


@jit_inline
def _encode_frequent_levels(cells: np.ndarray, n_levels: int, out: np.ndarray) -> int:
    """Give each of the MAX_BINS most frequent levels a code, and the other levels one shared code."""
    counts, used = count_levels(cells, n_levels), 0
    recoded = np.full(n_levels, MAX_BINS)
    level = find_mode(counts)
    while used < MAX_BINS and counts[level] > 0:
        recoded[level], counts[level], used = used, 0, used + 1
        level = find_mode(counts)
    missing_code, highest = used + (counts[level] > 0), 0
    for row in range(len(cells)):
        code = missing_code if np.isnan(cells[row]) else recoded[int(cells[row])]
        out[row], highest = code, max(highest, code)
    return highest + 1


@jit_inline
def _encode_integers(cells: np.ndarray, out: np.ndarray) -> int:
    origin = 0.0
    for cell in cells:
        if not np.isnan(cell):
            origin = cell
            break
    if origin != np.floor(origin):
        return 0
    # One bit per integer offset from `origin`; the top bit marks any other value.
    seen, n_missing, missing_code = 0, 0, 2 * MAX_INTEGER_CODES
    for row in range(len(cells)):
        offset = cells[row] - origin
        is_code = (abs(offset) < MAX_INTEGER_CODES) & (cells[row] == np.floor(cells[row]))
        code = int(offset + MAX_INTEGER_CODES if is_code else missing_code)
        out[row] = code
        seen |= 0 if np.isnan(offset) else 1 << code
        n_missing += np.isnan(offset)
    if seen >> missing_code or seen == 0:
        return 0
    lowest, span = 0, 0
    while not seen >> lowest & 1:
        lowest += 1
    while seen >> (lowest + span):
        span += 1
    if span > MAX_INTEGER_CODES:
        return 0
    for row in range(len(out)):
        out[row] = min(np.uint8(out[row] - lowest), np.uint8(span))
    return span + (n_missing > 0)


@jit
def _encode_continuous(
    by_column: np.ndarray,
    columns: np.ndarray,
    ordered: np.ndarray,
    edges: np.ndarray,
    codes: np.ndarray,
    n_codes: np.ndarray,
) -> None:
    for position in range(len(columns)):
        cells, out = by_column[columns[position]], codes[columns[position]]
        seen = len(cells)
        while seen and np.isnan(ordered[position, seen - 1]):
            seen -= 1
        n_cuts = _find_bin_edges(ordered[position, :seen], edges)
        for row in range(len(cells)):
            out[row] = n_cuts + 1 if np.isnan(cells[row]) else 0
        for cut in range(n_cuts):
            floor = edges[cut]
            for row in range(len(cells)):
                out[row] += cells[row] >= floor
        n_codes[columns[position]] = n_cuts + 1 + (seen < len(cells))


@jit_inline
def _find_bin_edges(ordered: np.ndarray, edges: np.ndarray) -> int:
    """Write the lower edge of every bin but the first to `edges`, and return their count. Equal values share a bin."""
    n, bins, n_edges = len(ordered), len(edges), 0
    for position in range(1, n):
        if ordered[position] > ordered[position - 1]:
            edges[n_edges], n_edges = ordered[position], n_edges + 1
            if n_edges == bins:
                break
    if n_edges < bins:  # A bin for each distinct value.
        return n_edges

    n_edges = 0
    for cut in range(1, bins):
        ideal = cut * n // bins
        below = above = ideal  # Move the cut to the nearer end of a run of equal values.
        while below > 0 and ordered[below - 1] == ordered[ideal]:
            below -= 1
        while above < n and ordered[above] == ordered[ideal]:
            above += 1
        floor = ordered[below if above == n or (below > 0 and ideal - below <= above - ideal) else above]
        if n_edges == 0 or floor > edges[n_edges - 1]:
            edges[n_edges], n_edges = floor, n_edges + 1
    return n_edges
