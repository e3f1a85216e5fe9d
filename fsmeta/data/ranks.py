"""The distinct values of an array, and the rank of each element among them."""

import numpy as np


def encode_ranks(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `np.unique(values, return_inverse=True)`, in linear time for codes: small, non-negative integers."""
    if values.dtype.kind not in "iu" or not len(values) or values.min() < 0 or values.max() > len(values):
        return np.unique(values, return_inverse=True)
    is_present = np.bincount(values) > 0
    return is_present.nonzero()[0].astype(values.dtype), (is_present.cumsum() - 1).take(values)
