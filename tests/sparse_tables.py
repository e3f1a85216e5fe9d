"""A sparse table that is too large to be made dense."""

import numpy as np
from scipy import sparse

SIGNAL_COUNT = 6
SIGNAL_NAMES = {f"x{index}" for index in range(SIGNAL_COUNT)}


def make_sparse_table(seed=0, row_count=600, width=7000):
    """Return counts whose first columns are more frequent in class 1, and the classes."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=row_count)
    signal = rng.poisson(0.1 + 0.6 * y[:, None], (row_count, SIGNAL_COUNT))
    noise = sparse.random_array((row_count, width - SIGNAL_COUNT), density=0.004, rng=rng)
    noise.data = np.ceil(3 * noise.data)
    return sparse.csr_matrix(sparse.hstack([sparse.coo_array(signal), noise]).toarray()), y
