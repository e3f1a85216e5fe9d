"""The score that the meta-model forecasts: AUC for classification, and R² with a floor for regression."""

from collections.abc import Callable
from statistics import fmean
from typing import Any

import numpy as np

from fsmeta.data.row_data import RowData
from fsmeta.data.tasks import Task
from fsmeta.data.training_set import map_class_codes
from fsmeta.evaluation.fold import Fold
from fsmeta.metrics.classification import compute_auc

MIN_SCORE = -1.0  # R² is unbounded below, so one extrapolated row could otherwise outweigh every other fold.


def clip_scores(scores: Any) -> Any:
    return np.maximum(scores, MIN_SCORE)


def get_chance_score(task: Task) -> float:
    return 0.0 if task.is_regression else 0.5


def make_landmarker_scorer(fold: Fold) -> Callable[[np.ndarray], float] | None:
    """Return a function that scores a landmarker's output on the weighted test rows, or None if that is undefined."""
    y, weights = fold.test_y, fold.test_rows.sample_weight
    if not fold.train.task.is_regression:
        y = map_class_codes(fold.train.classes, y)
    weighted_y = y if weights is None else y[weights > 0]
    if fold.train.has_constant_target or len(np.unique(weighted_y)) < 2:
        return None
    if not fold.train.task.is_regression:
        return lambda output: fmean([compute_auc(y, each, weights) for each in _stack_fits(output)])
    # A landmarker is scored thousands of times, so the denominator of R² is computed once.
    factors = np.ones(len(y)) if weights is None else weights
    factors = factors / (factors @ (y - np.average(y, weights=weights)) ** 2)
    return lambda output: fmean(clip_scores(1 - (_stack_fits(output)[:, :, 0] - y) ** 2 @ factors).tolist())


def compute_null_deviation(rows: RowData, task: Task) -> float:
    """Return the standard deviation, for uninformative columns, of the AUC or of the correlation on test `rows`."""
    if rows.groups is not None:  # A group with a single target value counts as one row.
        codes = np.unique(rows.y, return_inverse=True)[1]
        pairs, first_indices = np.unique(np.column_stack([rows.groups, codes]), axis=0, return_index=True)
        is_counted = np.bincount(pairs[:, 0])[rows.groups] > 1
        is_counted[first_indices] = True
        rows = rows.take_rows(np.flatnonzero(is_counted))
    weights = np.ones(len(rows.y)) if rows.sample_weight is None else rows.sample_weight
    labels = np.zeros(len(rows.y), np.int64) if task.is_regression else rows.y
    totals, squares = np.bincount(labels, weights), np.bincount(labels, weights**2)
    counts = totals[totals > 0] ** 2 / squares[totals > 0]  # Kish's effective sample size of each class.
    if task.is_regression:
        return float(max(counts.sum(), 1) ** -0.5)
    if len(counts) < 2:
        return 1.0
    total = counts.sum()
    return float(np.sqrt(np.mean((total + 1) / (12 * counts * (total - counts))) / (len(counts) - 1)))  # Mann-Whitney.


def compute_z_score(score: np.ndarray, null_deviation: np.ndarray, task: Task) -> np.ndarray:
    """Standardize an out-of-fold score. The root of R² is a lower bound of the predictions' correlation."""
    return (np.sign(score) * np.sqrt(abs(score)) if task.is_regression else score - 0.5) / null_deviation


def _stack_fits(output: np.ndarray) -> np.ndarray:
    return output if output.ndim == 3 else output[None]
