"""Decide which columns get an indicator of their missing values."""

import numpy as np
from scipy.special import chdtri

from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.row_data import RowData
from fsmeta.data.tasks import Task

_SIGNIFICANCE_LEVEL = 0.05  # An indicator of random missingness is a noise column, which costs a model accuracy.


def select_missing_indicators(
    features: FeatureMatrix, is_single_valued: np.ndarray, rows: RowData | None, task: Task
) -> np.ndarray:
    """Return the mask of the partly missing columns that are nominal, single-valued, or missing depending on `y`."""
    is_missing = np.isnan(features.values.T)
    has_indicator = is_missing.any(axis=1) & ~is_missing.all(axis=1)
    if rows is not None and (is_tested := has_indicator & (features.n_levels == 0) & ~is_single_valued).any():
        has_indicator[is_tested] = _test_association(is_missing[is_tested], *task.make_surrogate(rows))
    return has_indicator


def convert_to_frequencies(weights: np.ndarray | None, row_count: int) -> np.ndarray:
    """Return how many rows each row counts as: whole-number weights as given, and any others scaled to a mean of 1."""
    if weights is None:
        return np.ones(row_count)
    return weights if (weights == np.round(weights)).all() else weights / weights.mean()


def _test_association(masks: np.ndarray, rows: RowData, task: Task) -> np.ndarray:
    """Test the correlation of each of `masks` with a regression target, or with each class's indicator."""
    y, weights = task.encode_target(rows.y)[1], convert_to_frequencies(rows.sample_weight, len(rows.y))
    rates = np.einsum("ij,j->i", masks, weights)[:, None] / (total := weights.sum())
    if task.has_classes:
        class_sizes = np.bincount(y, weights)
        sums = np.array([np.bincount(y[mask], weights[mask], len(class_sizes)) for mask in masks]) - rates * class_sizes
        squares = class_sizes * (1 - class_sizes / total)
    else:
        centered = y - np.average(y, weights=weights)
        sums, squares = np.einsum("ij,j->i", masks, weights * centered)[:, None], np.array([weights @ centered**2])
    critical_value = chdtri(1, _SIGNIFICANCE_LEVEL / max(len(squares) - 1, 1))  # Bonferroni's correction.
    return (sums**2 > critical_value * rates * (1 - rates) * squares).any(axis=1)
