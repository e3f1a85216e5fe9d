"""The result of ordering the columns."""

from typing import NamedTuple

import numpy as np


class Ordering(NamedTuple):
    columns: np.ndarray  # All column indices, best first.
    # How many leading columns beside the required ones are shown to help, if the method tests that.
    useful_count: int | None = None


def extend_order(leading: np.ndarray | list[int], width: int) -> np.ndarray:
    """Append the indices below `width` that `leading` lacks."""
    return np.concatenate([leading, np.setdiff1d(np.arange(width), leading)]).astype(np.intp)
