"""The score that the meta-model forecasts: AUC for classification, and R² with a floor for regression."""

from collections.abc import Callable
from functools import cache
from statistics import fmean
from typing import Any

import numpy as np

from fsmeta.data.row_data import RowData
from fsmeta.data.tasks import Task
from fsmeta.data.training_set import TrainingSet, map_class_codes
from fsmeta.evaluation.fold import Fold
from fsmeta.metrics.classification import compute_auc

MIN_SCORE = -1.0  # R² is unbounded below, so one extrapolated row could otherwise outweigh every other fold.
MAX_SCORED_CLASSES = 40  # Of a landmarker's mean AUC. Neighbor votes take time for each class.


def clip_scores(scores: Any) -> Any:
    return np.maximum(scores, MIN_SCORE)


def take_scored_classes(train: TrainingSet, by_class: np.ndarray, max_count: int = MAX_SCORED_CLASSES) -> np.ndarray:
    """Return the entries along the first axis that belong to the largest classes, unless it is short enough."""
    if len(by_class) <= max_count:
        return by_class
    return by_class[train.get_or_compute(_find_largest_classes, max_count)]


def _find_largest_classes(train: TrainingSet, count: int) -> np.ndarray:
    tie_breaks = np.random.default_rng(0).permutation(train.n_classes)
    return np.sort(np.lexsort((tie_breaks, -np.bincount(train.y)))[:count])


def make_landmarker_scorer(fold: Fold) -> Callable[[np.ndarray], float] | None:
    """Return a function that scores a landmarker's output on the weighted test rows, or None if that is undefined."""
    train, weights = fold.train, fold.test_rows.sample_weight

    def encode_target(class_count: int) -> np.ndarray:
        if not train.task.has_classes:
            return fold.test_y
        return map_class_codes(take_scored_classes(train, train.classes, class_count), fold.test_y)

    @cache
    def get_scorer(class_count: int) -> Callable[[np.ndarray], float]:
        return _SCORES[train.task.default_metric].make_scorer(encode_target(class_count), weights)

    def score_output(output: np.ndarray) -> float:
        scored = take_scored_classes(train, output.T).T
        return get_scorer(scored.shape[-1])(scored)

    y = encode_target(MAX_SCORED_CLASSES)
    is_defined = not train.has_constant_target and len(np.unique(y if weights is None else y[weights > 0])) > 1
    return score_output if is_defined else None


def compute_null_deviation(rows: RowData, task: Task) -> float:
    """Return the standard deviation, for uninformative columns, of the AUC or of the correlation on test `rows`."""
    if rows.groups is not None:  # A group with a single target value counts as one row.
        codes = np.unique(rows.y, return_inverse=True)[1]
        pairs, first_indices = np.unique(np.column_stack([rows.groups, codes]), axis=0, return_index=True)
        is_counted = np.bincount(pairs[:, 0])[rows.groups] > 1
        is_counted[first_indices] = True
        rows = rows.take_rows(np.flatnonzero(is_counted))
    weights = np.ones(len(rows.y)) if rows.sample_weight is None else rows.sample_weight
    labels = task.get_class_strata(rows.y)
    totals, squares = np.bincount(labels, weights), np.bincount(labels, weights**2)
    counts = totals[totals > 0] ** 2 / squares[totals > 0]  # Kish's effective sample size of each class.
    return _SCORES[task.default_metric].compute_null_deviation(counts)


def compute_z_score(score: np.ndarray, null_deviation: np.ndarray, task: Task) -> np.ndarray:
    """Standardize an out-of-fold score."""
    return _SCORES[task.default_metric].compute_effect(score) / null_deviation


class _AucScore:
    def make_scorer(self, y: np.ndarray, weights: np.ndarray | None) -> Callable[[np.ndarray], float]:
        return lambda output: fmean([compute_auc(y, each, weights) for each in _stack_fits(output)])

    def compute_null_deviation(self, counts: np.ndarray) -> float:
        """Return the deviation of the Mann-Whitney statistic for classes of `counts` rows."""
        if len(counts) < 2:
            return 1.0
        total, counts = counts.sum(), counts[np.sort(np.argsort(-counts, kind="stable")[:MAX_SCORED_CLASSES])]
        return float(np.sqrt(np.mean((total + 1) / (12 * counts * (total - counts))) / (len(counts) - 1)))

    def compute_effect(self, score: np.ndarray) -> np.ndarray:
        return score - 0.5


class _R2Score:
    def make_scorer(self, y: np.ndarray, weights: np.ndarray | None) -> Callable[[np.ndarray], float]:
        # A landmarker is scored thousands of times, so the denominator of R² is computed once.
        factors = np.ones(len(y)) if weights is None else weights
        factors = factors / (factors @ (y - np.average(y, weights=weights)) ** 2)
        return lambda output: fmean(clip_scores(1 - (_stack_fits(output)[:, :, 0] - y) ** 2 @ factors).tolist())

    def compute_null_deviation(self, counts: np.ndarray) -> float:
        return float(max(counts.sum(), 1) ** -0.5)

    def compute_effect(self, score: np.ndarray) -> np.ndarray:
        """Return the root of R², a lower bound of the predictions' correlation."""
        return np.sign(score) * np.sqrt(abs(score))


_SCORES: dict[str, _AucScore | _R2Score] = {"auc": _AucScore(), "r2": _R2Score()}


def _stack_fits(output: np.ndarray) -> np.ndarray:
    return output if output.ndim == 3 else output[None]
