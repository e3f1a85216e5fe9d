"""Hall's correlation-based feature selection, step for step as Weka's CfsSubsetEval with BestFirst."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from operator import itemgetter

import numpy as np

from fsmeta.data.training_set import TrainingSet
from fsmeta.selectors.base import Ranking, Selector
from fsmeta.selectors.filters.correlation import build_correlation_data, compute_correlations
from fsmeta.selectors.filters.entropy import order_by_relevance, rank_picks_first
from fsmeta.selectors.filters.mdl import get_discretization
from fsmeta.selectors.filters.pearson import PearsonCorrelations
from fsmeta.selectors.filters.views import encode_many_levels

QUEUE_LENGTH = 5
MAX_STALE_EXPANSIONS = 5  # Consecutive expansions without improvement that end the search.
MIN_IMPROVEMENT = 1e-5  # Minimum merit improvement over the best subset.
EPSILON = 1e-6

# Given a column and a mask, returns that column's correlation with at least the columns in the mask.
type Correlate = Callable[[int, np.ndarray], np.ndarray]


@dataclass(eq=False, repr=False, kw_only=True)
class CFS(Selector):
    """The subset whose columns correlate most with the target and least with each other.

    Correlation is symmetrical uncertainty on MDL bins for classes, and the absolute Pearson correlation otherwise.

    Parameters
    ----------
    locally_predictive : bool, default=True
        Also add each column that correlates with the target at least as much as with any selected column.
    k, task, random_state
        As in `Selector`. `k` is an upper bound on the subset size.

    Attributes
    ----------
    scores_ : ndarray of float
        Decreasing from 1 in the order of selection, and 0 for the columns that the search did not add.
    support_, order_, task_
        As in `Selector`.

    References
    ----------
    Hall, M. A. (2000). Correlation-based feature selection for discrete and numeric class machine learning. ICML.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fsmeta.selectors import make
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> make("cfs").fit(X, y).get_feature_names_out().tolist()
    ['petal length (cm)', 'petal width (cm)']
    """

    picks_own_size = True

    locally_predictive: bool = True

    def _rank(self, sample: TrainingSet, counts: Sequence[int]) -> Ranking:
        if sample.task.is_regression:
            pearson = PearsonCorrelations(encode_many_levels(sample))
            relevance = pearson.correlate_target(sample.y)
            picks = _select_subset(
                relevance, lambda anchor, _: pearson.correlate_column(anchor), self.locally_predictive
            )
            return rank_picks_first(picks, Ranking.by_score(relevance, self._seed).order, len(picks))
        bins = get_discretization(sample)
        picks = sample.get_or_compute(_select_by_uncertainty, bool(self.locally_predictive))
        return rank_picks_first(picks, order_by_relevance(bins.symmetrical_uncertainty, bins, self._seed), len(picks))


def _select_by_uncertainty(training_set: TrainingSet, locally_predictive: bool) -> np.ndarray:
    pairs = training_set.get_or_compute(build_correlation_data)

    def correlate_column(anchor: int, mask: np.ndarray) -> np.ndarray:
        values = compute_correlations(pairs, anchor, mask)
        values[values < EPSILON] = 1  # As in Weka; this excludes single-bin columns.
        return values

    return _select_subset(
        get_discretization(training_set).symmetrical_uncertainty, correlate_column, locally_predictive
    )


def _select_subset(relevance: np.ndarray, correlate: Correlate, locally_predictive: bool) -> np.ndarray:
    # Weka keeps correlations in single precision, which decides near-ties.
    relevance = np.where(relevance < EPSILON, 0, relevance).astype(np.float32)
    all_columns = np.ones(len(relevance), dtype=bool)
    get_redundancies = cache(lambda anchor: correlate(anchor, all_columns).astype(np.float32))
    picks = _search_best_first(relevance.astype(np.float64), get_redundancies)
    if locally_predictive:
        is_candidate = relevance > 0  # Weka would keep the first column even of pure noise.
        is_candidate[picks] = False
        for column in picks:
            is_candidate &= get_redundancies(column) <= relevance
        while is_candidate.any():
            picks.append(column := int((relevance * is_candidate).argmax()))
            is_candidate[column] = False
            is_candidate &= correlate(column, is_candidate).astype(np.float32) <= relevance
    return np.array(picks, dtype=np.int64)


def _search_best_first(relevance: np.ndarray, get_redundancies: Callable[[int], np.ndarray]) -> list[int]:
    """Return the best subset in insertion order."""
    # An entry holds a subset's merit, its members, the merit's numerator and squared denominator, and what each column
    # would add to the latter given all members but the last.
    queue: list[tuple[float, list[int], float, float, np.ndarray]] = [(0.0, [], 0.0, 0.0, np.ones(len(relevance)))]
    best_merit, best, stale_count = 0.0, [], 0
    while queue and stale_count < MAX_STALE_EXPANSIONS:
        _, members, covariance, variance, increments = queue.pop(0)
        if members:
            increments = increments + 2 * get_redundancies(members[-1])
        covariances, variances = covariance + relevance, variance + increments
        merits = covariances / np.sqrt(variances)
        merits[members] = -np.inf

        stale_count += 1
        improving = (merits - best_merit > MIN_IMPROVEMENT).nonzero()[0]
        for column, merit in zip(improving.tolist(), merits[improving].tolist(), strict=True):
            if merit - best_merit > MIN_IMPROVEMENT:
                best_merit, best, stale_count = merit, [*members, column], 0

        for _ in range(min(QUEUE_LENGTH, len(relevance) - len(members))):
            column = int(merits.argmax())
            queue.append((merits[column], [*members, column], covariances[column], variances[column], increments))
            merits[column] = -np.inf
        queue = sorted(queue, key=itemgetter(0), reverse=True)[:QUEUE_LENGTH]  # Stable: new entries follow equal ones.
    return best
