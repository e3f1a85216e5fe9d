"""The values at several ranks of a column, in linear time.

Each value gets a one-byte bucket, ascending with the value. Bisection finds the bucket that holds a rank, comparing 64
rows at a time, and quickselect searches only that bucket. The bucket boundaries affect only the speed.
"""

import numpy as np

from fsmeta.compiled import jit_inline, jit_inner
from fsmeta.selectors.filters.intrinsics import compute_equality_mask, compute_less_than_mask, count_bits

_MISSING_BUCKET = 255
_SAMPLE_SIZE = 16  # The buckets span the range of a sample, which outliers rarely stretch.
_PIVOT_HASH = 2654435761  # A pseudo-random pivot keeps the time linear on ordered values.


def allocate_buckets(row_count: int) -> np.ndarray:
    """Return the array for `assign_buckets`, padded with missing values to a multiple of 64 rows."""
    return np.full(-(-row_count // 64) * 64, _MISSING_BUCKET, np.uint8)


@jit_inline
def assign_buckets(cells: np.ndarray, buckets: np.ndarray) -> int:
    """Write each row's bucket, and return the number of values that are not missing."""
    low, high, last = np.inf, -np.inf, _MISSING_BUCKET - 1.0
    for row in range(0, len(cells), len(cells) // _SAMPLE_SIZE + 1):
        cell = cells[np.uint64(row)]
        low, high = cell if cell < low else low, cell if cell > high else high
    scale = last / (high - low)
    for row in range(len(cells)):
        offset = (cells[row] - low) * scale
        offset = offset if offset > 0 else 0.0  # Also for NaN, from 0 times infinity.
        offset = offset if offset < last else last
        buckets[row] = np.int32(last + 1 if np.isnan(cells[row]) else offset)
    return _count_rows_below(buckets, np.int64(_MISSING_BUCKET))


@jit_inner
def _count_rows_below(buckets: np.ndarray, bucket: int | np.int64) -> int:
    count = np.int64(0)
    for word in range(len(buckets) >> 6):
        count += np.int64(count_bits(compute_less_than_mask(buckets, 64 * word, np.uint8(bucket))))
    return int(count)


@jit_inline
def select_rank(cells: np.ndarray, buckets: np.ndarray, rank: int, candidates: np.ndarray) -> tuple[float, int, int]:
    """Return the value at `rank`, the first rank with that value, and the first with a higher one."""
    bucket = lower_count = count = 0
    for bit in range(7, -1, -1):
        row_count = _count_rows_below(buckets, bucket | 1 << bit)
        bucket, lower_count = (bucket | 1 << bit, row_count) if row_count <= rank else (bucket, lower_count)
    for word in range(len(buckets) >> 6):
        members = np.int64(compute_equality_mask(buckets, 64 * word, np.uint8(bucket)))
        while members:
            candidates[np.uint64(count)] = cells[np.uint64(64 * word + count_bits(~members & members - 1))]
            members, count = members & members - 1, count + 1
    while True:
        pivot = candidates[np.uint64((count * _PIVOT_HASH & 0xFFFFFFFF) * count >> 32)]
        start = end = lower_count
        for index in range(count):
            start, end = start + (candidates[index] < pivot), end + (candidates[index] <= pivot)
        if start <= rank < end:
            return pivot, start, end
        is_lower, kept_count = rank < start, 0
        for index in range(count):
            candidates[np.uint64(kept_count)] = value = candidates[index]
            kept_count += value < pivot if is_lower else value > pivot
        count, lower_count = kept_count, lower_count if is_lower else end
