"""The size of a column's tails, without sorting it."""

import numpy as np

from fsmeta.compiled import jit_inner


@jit_inner
def count_smaller_tail(values: np.ndarray, center: float, radius: float) -> int:
    """Count the `values` further than `radius` below `center` and those as far above it, and return the minimum."""
    lower_count = upper_count = 0
    for row in range(len(values)):
        lower_count += values[row] < center - radius
        upper_count += values[row] > center + radius
    return min(lower_count, upper_count)
