"""Yu and Liu's fast correlation-based filter."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from fsmeta.data.training_set import TrainingSet
from fsmeta.exceptions import InputError
from fsmeta.selectors.base import Ranking, Selector
from fsmeta.selectors.filters.correlation import CorrelationData, build_correlation_data, compute_correlations
from fsmeta.selectors.filters.entropy import order_by_relevance, rank_picks_first
from fsmeta.selectors.filters.mdl import get_discretization

EPSILON = 1e-11


@dataclass(eq=False, repr=False, kw_only=True)
class FCBF(Selector):
    """Keep each column that correlates more with the class than with any better column that is kept.

    Correlation is symmetrical uncertainty, on the same bins as in `InfoGain`.

    Parameters
    ----------
    threshold : float, default=0.0
        The correlation with the class that a selected column must exceed, from 0 to 1.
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
    Yu, L. and Liu, H. (2003). Feature selection for high-dimensional data: a fast correlation-based filter solution.
    ICML.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fsmeta.selectors import make
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> make("fcbf").fit(X, y).get_feature_names_out().tolist()
    ['petal length (cm)', 'petal width (cm)']
    """

    picks_own_size = True

    threshold: float = 0.0

    def _rank(self, sample: TrainingSet, counts: Sequence[int]) -> Ranking:
        if not isinstance(self.threshold, Real) or not 0 <= self.threshold <= 1:
            raise InputError(f"threshold must be a number from 0 to 1, not {self.threshold!r}.")
        bins = get_discretization(sample)
        relevance = bins.symmetrical_uncertainty
        order = order_by_relevance(relevance, bins, self._seed)
        pairs = sample.get_or_compute(build_correlation_data)
        picks = _select_predominant(pairs, relevance, order, relevance > self.threshold + EPSILON)
        return rank_picks_first(picks, order, len(picks))


def _select_predominant(
    pairs: CorrelationData, relevance: np.ndarray, order: np.ndarray, is_candidate: np.ndarray
) -> np.ndarray:
    picks, limits = [], relevance - EPSILON
    for column in order[is_candidate[order]].tolist():
        if is_candidate[column]:
            picks.append(column)
            is_candidate[column] = False
            is_candidate &= compute_correlations(pairs, column, is_candidate) < limits
    return np.array(picks, np.int64)
