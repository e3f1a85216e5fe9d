"""Decide which columns get an indicator of their missing values."""

import numpy as np
from scipy.special import chdtri

from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.tasks import Task

_SIGNIFICANCE_LEVEL = 0.05  # An indicator of random missingness is a noise column, which costs a model accuracy.


def select_missing_indicators(
    features: FeatureMatrix, is_single_valued: np.ndarray, y: np.ndarray | None, task: Task
) -> np.ndarray:
    """Return the mask of the partly missing columns that are nominal, single-valued, or missing depending on `y`."""
    is_missing = np.isnan(features.values.T)
    has_indicator = is_missing.any(axis=1) & ~is_missing.all(axis=1)
    if y is not None and (is_tested := has_indicator & (features.n_levels == 0) & ~is_single_valued).any():
        has_indicator[is_tested] = _test_association(is_missing[is_tested], task.encode_target(y)[1], task)
    return has_indicator


def _test_association(masks: np.ndarray, y: np.ndarray, task: Task) -> np.ndarray:
    """Test the correlation of each of `masks` with a regression target, or with each class's indicator."""
    rates = masks.mean(axis=1, keepdims=True)
    if task.is_regression:
        sums, variances = np.einsum("ij,j->i", masks, y - y.mean())[:, None], y.var(keepdims=True)
    else:
        class_sizes = np.bincount(y)
        sums = np.array([np.bincount(y[mask], minlength=len(class_sizes)) for mask in masks]) - rates * class_sizes
        variances = class_sizes / len(y) * (1 - class_sizes / len(y))
    critical_value = chdtri(1, _SIGNIFICANCE_LEVEL / max(len(variances) - 1, 1))  # Bonferroni's correction.
    return (sums**2 > critical_value * len(y) * rates * (1 - rates) * variances).any(axis=1)
