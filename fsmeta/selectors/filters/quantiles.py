"""Unsupervised equal-frequency binning, which preserves interactions between columns."""

from math import isqrt

import numpy as np

from fsmeta.compiled import jit, jit_inline
from fsmeta.data.encoding import MAX_DUMMIES, count_levels, find_mode
from fsmeta.data.training_set import TrainingSet
from fsmeta.selectors.filters.order_statistics import allocate_buckets, assign_buckets, select_rank
from fsmeta.selectors.filters.ordering import find_min_max

MAX_BINS = MAX_DUMMIES
MAX_INTEGER_CODES = 10  # An integer column within a range of this length is treated as already discrete.
ROWS_PER_CELL = 5
_CUTS_PER_PASS = 4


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
    if not n_codes.all():
        buffers = allocate_buckets(by_column.shape[1]), np.empty(by_column.shape[1]), np.empty(bins + _CUTS_PER_PASS)
        _encode_continuous(by_column, *buffers, codes, n_codes)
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
    """Return the code count, or 0 unless the values are integers within a range of MAX_INTEGER_CODES."""
    if cells[0] > np.floor(cells[0]):
        return 0
    low, high, n_missing = find_min_max(cells)
    span = high - low + 1
    if not span <= MAX_INTEGER_CODES:
        return 0
    has_fraction = False
    for row in range(len(cells)):
        has_fraction |= cells[row] > np.floor(cells[row])
        out[row] = np.int32(span if np.isnan(cells[row]) else cells[row] - low)
    return 0 if has_fraction else int(span) + (n_missing > 0)


@jit
def _encode_continuous(
    by_column: np.ndarray,
    buckets: np.ndarray,
    candidates: np.ndarray,
    cuts: np.ndarray,
    codes: np.ndarray,
    n_codes: np.ndarray,
) -> None:
    """Encode the columns whose code count is 0. A value's code is the number of cuts that it exceeds."""
    bins = len(cuts) - _CUTS_PER_PASS
    for column in range(len(by_column)):
        if n_codes[column]:
            continue
        cells, out, has_missing = by_column[column], codes[column], False
        n_cuts = _find_distinct_cuts(cells, bins, cuts)
        if n_cuts == bins:
            n_cuts = _find_quantile_cuts(cells, buckets, candidates, bins, cuts)
        for index in range(n_cuts, len(cuts)):
            cuts[index] = np.inf
        for index in range(0, max(n_cuts, 1), _CUTS_PER_PASS):
            first, second, third, fourth = cuts[index], cuts[index + 1], cuts[index + 2], cuts[index + 3]
            for row in range(len(cells)):
                cell, code = cells[row], float(out[row]) if index else 0.0  # Floats vectorize better than bytes.
                code += (1.0 if cell > first else 0.0) + (1.0 if cell > second else 0.0)
                code += (1.0 if cell > third else 0.0) + (1.0 if cell > fourth else 0.0)
                out[row] = np.int32(n_cuts + 1.0 if np.isnan(cell) else code)
                has_missing |= np.isnan(cell)
        n_codes[column] = n_cuts + 1 + has_missing


@jit_inline
def _find_distinct_cuts(cells: np.ndarray, bins: int, cuts: np.ndarray) -> int:
    """Write a cut at every distinct value but the highest, and return their count, or `bins` if there are as many."""
    n_cuts, highest = 0, np.nan
    for cell in cells:
        is_new = (cell < highest) | (cell > highest)
        for index in range(n_cuts):
            is_new &= cell != cuts[index]
        if np.isnan(highest):
            highest = cell
        elif is_new:
            cuts[n_cuts], highest, n_cuts = min(cell, highest), max(cell, highest), n_cuts + 1
            if n_cuts == bins:
                break
    return n_cuts


@jit_inline
def _find_quantile_cuts(
    cells: np.ndarray, buckets: np.ndarray, candidates: np.ndarray, bins: int, cuts: np.ndarray
) -> int:
    """Write the cuts between equal-frequency bins, and return their count. Equal values share a bin."""
    value_count, value = assign_buckets(cells, buckets), np.nan
    n_cuts, previous, start, end = 0, 0, 0, 0
    for index in range(1, bins):
        rank = index * value_count // bins
        if rank >= end:
            value, start, end = select_rank(cells, buckets, rank, candidates)
        # Move the cut to the nearer end of the run of equal values.
        is_before = end == value_count or (start > 0 and rank - start <= end - rank)
        if (cut_rank := start if is_before else end) > previous:
            cuts[n_cuts], n_cuts, previous = np.nextafter(value, -np.inf) if is_before else value, n_cuts + 1, cut_rank
    return n_cuts
