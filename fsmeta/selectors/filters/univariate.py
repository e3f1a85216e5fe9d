"""Univariate statistics with sample weights. Missing values are skipped."""

from collections.abc import Sequence

import numpy as np

from fsmeta.compiled import jit, jit_inline, jit_reordered
from fsmeta.data.training_set import TrainingSet
from fsmeta.selectors.base import Ranking, Selector
from fsmeta.selectors.filters.counting import group_rows
from fsmeta.selectors.filters.ordering import find_min_max
from fsmeta.selectors.filters.regression_f import MIN_WITHIN, compute_regression_f
from fsmeta.selectors.filters.views import encode_many_levels

ANOVA, CHI_SQUARED, VARIANCE = range(3)


class Anova(Selector):
    """The F statistic of each column, as scikit-learn's `f_classif` or `f_regression`.

    In a regression, a nominal column gets a one-way analysis of variance, and scores the F that a numeric column
    needs for the same p-value.

    Parameters
    ----------
    k, task, random_state
        As in `Selector`.

    Attributes
    ----------
    scores_ : ndarray of float
        The F statistic.
    support_, order_, task_
        As in `Selector`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fsmeta.selectors import make
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> make("anova", k=2).fit(X, y).get_feature_names_out().tolist()
    ['petal length (cm)', 'petal width (cm)']
    """

    _is_univariate = True

    def _rank(self, sample: TrainingSet, counts: Sequence[int]) -> Ranking:
        view = encode_many_levels(sample)
        if sample.task.is_regression:
            return Ranking.by_score(compute_regression_f(*_get_weighted_rows(view)), self._seed)
        return _rank_by_statistic(view, ANOVA, self._seed)


class ChiSquared(Selector):
    """scikit-learn's `chi2`, which reads values as counts. A column with negative values is shifted to start at 0.

    Parameters
    ----------
    k, task, random_state
        As in `Selector`.

    Attributes
    ----------
    scores_ : ndarray of float
        The chi-squared statistic.
    support_, order_, task_
        As in `Selector`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fsmeta.selectors import make
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> make("chi2", k=2).fit(X, y).get_feature_names_out().tolist()
    ['petal length (cm)', 'petal width (cm)']
    """

    _is_univariate = True

    def _rank(self, sample: TrainingSet, counts: Sequence[int]) -> Ranking:
        return _rank_by_statistic(sample, CHI_SQUARED, self._seed)


class Variance(Selector):
    """The variance of the unscaled values, which ignores the target.

    Parameters
    ----------
    k, task, random_state
        As in `Selector`.

    Attributes
    ----------
    scores_ : ndarray of float
        The variance.
    support_, order_, task_
        As in `Selector`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from fsmeta.selectors import make
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> make("variance", k=2).fit(X, y).get_feature_names_out().tolist()
    ['magnesium', 'proline']
    """

    _needs_group_screening, _is_univariate = False, True

    def _rank(self, sample: TrainingSet, counts: Sequence[int]) -> Ranking:
        return _rank_by_statistic(sample, VARIANCE, self._seed)


def _rank_by_statistic(training_set: TrainingSet, statistic: int, seed: int) -> Ranking:
    return Ranking.by_score(training_set.get_or_compute(_compute_statistics)[statistic].copy(), seed)


def _get_weighted_rows(training_set: TrainingSet) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]:
    """Return the values by column, the level counts, `y` and the weights, without the rows of weight 0.

    Integer weights count as repeated rows. Others are scaled to a mean of 1, to keep the degrees of freedom positive.
    """
    by_column, y, weights = training_set.columns.values.T, training_set.y, training_set.sample_weight
    if weights is not None:
        if not weights.all() and weights.any():
            by_column, y, weights = by_column[:, weights > 0], y[weights > 0], weights[weights > 0]
        weights = weights / (weights.mean() if (weights % 1).any() else 1.0)
    return np.ascontiguousarray(by_column), training_set.columns.n_levels, y, weights


def _compute_statistics(training_set: TrainingSet) -> np.ndarray:
    """Return all statistics of each column."""
    by_column, n_levels, y, weights = _get_weighted_rows(training_set)
    # In a regression only the variance applies, which needs no classes.
    y, n_classes = training_set.task.get_class_strata(y), max(training_set.n_classes, 1)
    width, origins = len(by_column), np.zeros(len(by_column))
    sizes, sums, within = np.zeros((width, n_classes)), np.zeros((width, n_classes)), np.zeros(width)
    rows, starts = group_rows(y, n_classes)
    grouped_weights, buffer = None if weights is None else weights[rows], np.empty(len(y))
    _compute_class_moments(by_column, n_levels, origins, grouped_weights, rows, starts, buffer, sizes, sums, within)
    scores = np.zeros((3, width))
    _score_numeric_columns(sizes, sums, within, np.maximum(origins, 0.0), scores)
    if n_levels.any():
        _score_nominal_columns(by_column, n_levels, y, weights, sizes, scores)
    return scores


@jit
def _score_numeric_columns(
    sizes: np.ndarray, sums: np.ndarray, within: np.ndarray, origins: np.ndarray, scores: np.ndarray
) -> None:
    for column in range(len(sizes)):
        _update_scores(scores, column, sizes[column], sums[column], within[column], origins[column])


@jit
def _score_nominal_columns(
    by_column: np.ndarray,
    n_levels: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray | None,
    class_sizes: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Score a nominal column as its best 0/1 dummy."""
    n_classes = class_sizes.shape[1]
    for column in range(len(by_column)):
        if n_levels[column] == 0:
            continue
        cells, sizes = by_column[column], class_sizes[column]
        hits = np.zeros((n_levels[column], n_classes))
        for row in range(len(cells)):
            if not np.isnan(cells[row]):
                weight = 1.0 if weights is None else weights[row]
                hits[int(cells[row]), y[row]] += weight
                sizes[y[row]] += weight
        for level in range(n_levels[column]):
            within = 0.0
            for label in range(n_classes):
                within += hits[level, label] * (1 - hits[level, label] / (sizes[label] or 1.0))
            _update_scores(scores, column, sizes, hits[level], within, 0.0)


@jit_reordered
def _compute_class_moments(
    by_column: np.ndarray,
    n_levels: np.ndarray,
    origins: np.ndarray,
    weights: np.ndarray | None,
    rows: np.ndarray,
    starts: np.ndarray,
    grouped: np.ndarray,
    sizes: np.ndarray,
    sums: np.ndarray,
    within: np.ndarray,
) -> None:
    """Write each numeric column's minimum, class sizes, sums of offsets from it, and within-class sum of squares.

    `weights` are in the order of `rows`, into which each column is copied as `grouped`.
    """
    for column in range(len(by_column)):
        if n_levels[column]:
            continue
        origins[column] = origin = find_min_max(by_column[column])[0]
        for index in range(len(rows)):
            grouped[index] = by_column[column, rows[index]]
        squares = 0.0
        for label in range(sizes.shape[1]):
            start, end, size, total = np.uint64(starts[label]), np.uint64(starts[label + 1]), 0.0, 0.0
            for index in range(start, end):
                offset, weight = grouped[index] - origin, 1.0 if weights is None else weights[index]
                size += 0.0 if np.isnan(offset) else weight
                total += 0.0 if np.isnan(offset) else weight * offset
            sizes[column, label], sums[column, label] = size, total
            mean = origin + total / (size or 1.0)
            for index in range(start, end):
                offset, weight = grouped[index] - mean, 1.0 if weights is None else weights[index]
                squares += 0.0 if np.isnan(offset) else weight * offset * offset
        within[column] = squares


@jit_inline
def _update_scores(
    scores: np.ndarray, column: int, sizes: np.ndarray, sums: np.ndarray, within: float, origin: float
) -> None:
    """Update the column's maximum scores with one variable, whose `sums` are of offsets from `origin`."""
    n, total, classes, between = 0.0, 0.0, 0, 0.0
    for label in range(len(sizes)):
        n, total = n + sizes[label], total + sums[label]
    mean = total / n
    for label in range(len(sizes)):
        if sizes[label]:
            classes += 1
            between += sizes[label] * (sums[label] / sizes[label] - mean) ** 2
    f = between / (classes - 1) * (n - classes) / max(within, between * MIN_WITHIN)
    for statistic, score in enumerate((f, between / (mean + origin), (between + within) / n)):
        if score > scores[statistic, column]:  # False for NaN.
            scores[statistic, column] = score
