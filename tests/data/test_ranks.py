"""The ranks of an array's elements among its distinct values."""

import numpy as np
import pytest

from fsmeta.data.ranks import encode_ranks


@pytest.mark.parametrize("dtype", [np.int8, np.uint64, np.int64, np.float64])
@pytest.mark.parametrize("values", [[], [0], [4, 1, 4, 3, 1], [100, 2, 100], [-1, 1, 0]])
def test_ranks_equal_those_of_numpy(values, dtype):
    array = np.array(values).astype(np.int64).astype(dtype)
    for actual, expected in zip(encode_ranks(array), np.unique(array, return_inverse=True), strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)
