"""Counting utilities for entropy computations."""

from functools import lru_cache

import numpy as np


@lru_cache(maxsize=4)
def build_n_log_n_table(n_rows: int) -> np.ndarray:
    """Tabulate n log2 n for n up to `n_rows` in fixed point; entry 2 equals two bits and gives the scale.

    Integer sums do not depend on their order, so equal tables tie exactly on every machine.
    """
    counts = np.arange(max(n_rows, 2) + 1)
    return np.rint(counts * np.log2(np.maximum(counts, 1)) * 2.0 ** (50 - n_rows.bit_length())).astype(np.int64)


def group_rows(codes: np.ndarray, n_codes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the row indices sorted by code, and the `n_codes + 1` group offsets."""
    starts = np.zeros(n_codes + 1, np.int64)
    np.bincount(codes, minlength=n_codes).cumsum(out=starts[1:])
    return codes.astype(np.min_scalar_type(n_codes)).argsort(kind="stable").astype(np.uint32), starts  # A radix sort.
