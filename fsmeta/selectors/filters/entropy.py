"""Univariate entropy-based selectors on MDL bins."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from fsmeta.data.training_set import TrainingSet
from fsmeta.selectors.base import Ranking, Selector
from fsmeta.selectors.filters.mdl import Discretization, get_discretization


def order_by_relevance(scores: np.ndarray, bins: Discretization, seed: int) -> np.ndarray:
    """Order columns by descending score, and zero-score columns by the gain of their best rejected cut."""
    return Ranking.by_score(_compute_sort_keys(scores, bins), seed).order


def _compute_sort_keys(scores: np.ndarray, bins: Discretization) -> np.ndarray:
    return np.where(scores > 0, scores, -1 / (1 + bins.first_cut_gain))


def rank_picks_first(picks: np.ndarray, fallback: np.ndarray, own_size: int | None = None) -> Ranking:
    """Rank `picks` first, followed by the other columns in the order of `fallback`."""
    scores = Ranking.by_picks(picks, len(fallback)).scores
    return Ranking(np.concatenate([picks, fallback[scores[fallback] == 0]]), scores, own_size)


class _EntropyScore(Selector):
    _is_univariate = True

    @abstractmethod
    def _compute_scores(self, bins: Discretization) -> np.ndarray: ...

    def _rank(self, sample: TrainingSet, counts: Sequence[int]) -> Ranking:
        bins = get_discretization(sample)
        scores = self._compute_scores(bins).copy()
        return Ranking(order_by_relevance(scores, bins, self._seed), scores)

    def _get_sort_keys(self, sample: TrainingSet, scores: np.ndarray) -> np.ndarray:
        return _compute_sort_keys(scores, get_discretization(sample))


class InfoGain(_EntropyScore):
    """Information gain, I(column; class), as Weka's InfoGainAttributeEval computes it.

    Numeric columns are cut into MDL bins, and a regression target into equal-frequency bins.

    Parameters
    ----------
    k, task, random_state
        As in `Selector`.

    Attributes
    ----------
    scores_ : ndarray of float
        The information gain in bits.
    support_, order_, task_
        As in `Selector`.

    References
    ----------
    Quinlan, J. R. (1986). Induction of decision trees. Machine Learning 1.

    Fayyad, U. M. and Irani, K. B. (1993). Multi-interval discretization of continuous-valued attributes for
    classification learning. IJCAI.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fsmeta.selectors import make
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> make("info-gain", k=2).fit(X, y).get_feature_names_out().tolist()
    ['petal length (cm)', 'petal width (cm)']
    """

    def _compute_scores(self, bins: Discretization) -> np.ndarray:
        return bins.info_gain


class GainRatio(_EntropyScore):
    """I(column; class) / H(column), as Weka's GainRatioAttributeEval computes it. The bins are as in `InfoGain`.

    Parameters
    ----------
    k, task, random_state
        As in `Selector`.

    Attributes
    ----------
    scores_ : ndarray of float
        The gain ratio, from 0 to 1.
    support_, order_, task_
        As in `Selector`.

    References
    ----------
    Quinlan, J. R. (1986). Induction of decision trees. Machine Learning 1.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fsmeta.selectors import make
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> make("gain-ratio", k=2).fit(X, y).get_feature_names_out().tolist()
    ['petal length (cm)', 'petal width (cm)']
    """

    def _compute_scores(self, bins: Discretization) -> np.ndarray:
        return bins.info_gain / np.where(bins.entropy > 0, bins.entropy, 1)


class SymmetricalUncertainty(_EntropyScore):
    """2 I(column; class) / (H(column) + H(class)), as Weka's SymmetricalUncertAttributeEval computes it.

    The bins are as in `InfoGain`.

    Parameters
    ----------
    k, task, random_state
        As in `Selector`.

    Attributes
    ----------
    scores_ : ndarray of float
        The symmetrical uncertainty, from 0 to 1.
    support_, order_, task_
        As in `Selector`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fsmeta.selectors import make
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> make("symmetrical-uncertainty", k=2).fit(X, y).get_feature_names_out().tolist()
    ['petal length (cm)', 'petal width (cm)']
    """

    def _compute_scores(self, bins: Discretization) -> np.ndarray:
        return bins.symmetrical_uncertainty
