"""The range of a numeric column without its outliers: the few values that are separated from it by a wide gap."""

import numpy as np

from fsmeta.compiled import jit, jit_inline, jit_inner

OUTLIER_DISTANCE = 2.0  # An outlier is further from the range of the other values than this many times its width.
_ROWS_PER_OUTLIER = 50  # A larger cluster of distant values is a subpopulation.
_MIN_VARYING_VALUES = 15  # Fewer values that differ from the median do not establish a range.
_SCREENING_SQUARED_Z = 20.0  # Only a column with a larger squared z-score is sorted.
_BLOCK_CELLS = 4_000_000


def compute_inlier_ranges(by_column: np.ndarray, is_numeric: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each column's lowest and highest value without outliers, and the mask of the columns with outliers.

    The range of a nominal or empty column is infinite.
    """
    low, high = np.full(len(by_column), -np.inf), np.full(len(by_column), np.inf)
    has_outliers = np.zeros(len(by_column), np.bool_)
    _screen_columns(by_column, is_numeric, low, high, has_outliers)
    candidates, step = np.flatnonzero(has_outliers), _BLOCK_CELLS // max(by_column.shape[1], 1) + 1
    for start in range(0, len(candidates), step):
        columns = candidates[start : start + step]
        _narrow_ranges(np.sort(by_column[columns], axis=1), columns, low, high, has_outliers)
    return low, high, has_outliers


@jit_inner
def _count_smaller_tail(values: np.ndarray, center: float, radius: float) -> int:
    """Count the `values` further than `radius` below `center` and those as far above it, and return the minimum."""
    lower_count = upper_count = 0
    for row in range(len(values)):
        lower_count += values[row] < center - radius
        upper_count += values[row] > center + radius
    return min(lower_count, upper_count)


@jit
def _screen_columns(
    by_column: np.ndarray, is_numeric: np.ndarray, low: np.ndarray, high: np.ndarray, is_candidate: np.ndarray
) -> None:
    """Write each numeric column's full range, and whether it may have outliers."""
    for column in range(len(by_column)):
        if not is_numeric[column]:
            continue
        lowest, highest, origin, total, squares, value_count = np.inf, -np.inf, 0.0, 0.0, 0.0, 0
        for value in by_column[column]:
            if not np.isnan(value):
                if value_count == 0:
                    origin = value
                lowest, highest = min(lowest, value), max(highest, value)
                total += value - origin
                squares += (value - origin) ** 2
                value_count += 1
        if value_count:
            offset = total / value_count
            distance = max(highest - origin - offset, origin + offset - lowest)
            # A z-score cannot exceed the root of the value count.
            limit = min(_SCREENING_SQUARED_Z, value_count / 4) * (squares / value_count - offset**2)
            low[column], high[column] = lowest, highest
            is_candidate[column] = lowest < highest and not distance**2 < limit  # Also true after an overflow.
            if is_candidate[column]:  # No value is an outlier if the trimmed range is wide enough to reach both ends.
                tail_count = _count_smaller_tail(by_column[column], origin + offset, distance / (2 * OUTLIER_DISTANCE))
                is_candidate[column] = tail_count <= 1 + value_count // _ROWS_PER_OUTLIER


@jit
def _narrow_ranges(
    sorted_columns: np.ndarray, columns: np.ndarray, low: np.ndarray, high: np.ndarray, has_outliers: np.ndarray
) -> None:
    for index in range(len(columns)):
        column = columns[index]
        lowest, highest = _grow_range(sorted_columns[index])
        has_outliers[column] = lowest > low[column] or highest < high[column]
        low[column], high[column] = lowest, highest


@jit_inline
def _grow_range(values: np.ndarray) -> tuple[float, float]:
    """Trim both ends of the sorted `values`, then add back each next value that is not an outlier of the range."""
    end = len(values) - 1
    while np.isnan(values[end]):
        end -= 1
    varying_count = 0  # Counting these alone keeps the nonzero values of a sparse column from being outliers.
    for index in range(end + 1):
        varying_count += values[index] != values[end // 2]
    first = 1 + varying_count // _ROWS_PER_OUTLIER if varying_count >= _MIN_VARYING_VALUES else 0
    last = end - first
    while True:
        margin = OUTLIER_DISTANCE * (values[last] - values[first])
        if last < end and values[last + 1] <= values[last] + margin:
            last += 1
        elif first > 0 and values[first - 1] >= values[first] - margin:
            first -= 1
        else:
            return values[first], values[last]
