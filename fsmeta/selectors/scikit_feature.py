"""Adapter for the scikit-feature methods that the tests verify against their definitions."""

from collections.abc import Sequence
from dataclasses import dataclass
from pkgutil import resolve_name

import numpy as np

from fsmeta.data.training_set import TrainingSet
from fsmeta.exceptions import InputError, make_unknown_name_error
from fsmeta.selectors.base import Ranking, Selector
from fsmeta.selectors.filters.quantiles import compute_quantile_codes, get_default_bin_count
from fsmeta.selectors.matrices import reduce_max_by_column

MAX_FISHER_ROWS = 5_000  # scikit-feature builds rows-by-rows matrices for it.

_SCORES = {
    "fisher-score": "similarity_based.fisher_score:fisher_score",
    "gini-index": "statistical_based.gini_index:gini_index",
    "t-score": "statistical_based.t_score:t_score",
}
# scikit-feature's mifs() and cife() return wrong indices; the underlying lcsi() is correct.
_GREEDY = {"mifs": {"beta": 0.5, "gamma": 0.0}, "cife": {"beta": 1.0, "gamma": 1.0}}


@dataclass(eq=False, repr=False, kw_only=True)
class ScikitFeature(Selector):
    """A method of scikit-feature, which the extra `skfeature` installs.

    Parameters
    ----------
    method : {"fisher-score", "gini-index", "t-score", "mifs", "cife"}, default="fisher-score"
        The method. Each is also a selector's name.
    k, task, random_state
        As in `Selector`.

    Attributes
    ----------
    scores_ : ndarray of float
        Decreasing from 1 along `order_`, because the library returns only an order.
    support_, order_, task_
        As in `Selector`.

    References
    ----------
    Li, J. et al. (2017). Feature selection: a data perspective. ACM Computing Surveys 50.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fsmeta.selectors import make
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> make("fisher-score", k=2).fit(X, y).get_feature_names_out().tolist()
    ['petal length (cm)', 'petal width (cm)']
    """

    method: str = "fisher-score"

    def _rank(self, sample: TrainingSet, counts: Sequence[int]) -> Ranking:
        if self.method not in _SCORES | _GREEDY:
            raise make_unknown_name_error("scikit-feature method", self.method, _SCORES | _GREEDY)
        shuffled = np.random.default_rng(self._seed).permutation(sample.width)  # It breaks ties by position.
        columns = shuffled[~sample.constant[shuffled]]
        if len(columns) < 2 or sample.n_classes < 2:
            return Ranking.by_picks(columns, sample.width)
        if self.method in _SCORES:
            return Ranking.by_score(self._compute_scores(sample, columns), self._seed)
        codes = sample.get_or_compute(compute_quantile_codes, get_default_bin_count(sample))[0][columns].T
        search = resolve_name("skfeature.function.information_theoretical_based.LCSI:lcsi")
        count = min(max(counts), len(columns))
        picks = search(codes, sample.y, mode="index", n_selected_features=count, **_GREEDY[self.method])
        return Ranking.by_picks(columns[picks], sample.width)

    def _compute_scores(self, training_set: TrainingSet, columns: np.ndarray) -> np.ndarray:
        if self.method == "fisher-score" and training_set.n_rows > MAX_FISHER_ROWS:
            raise InputError(f"fisher-score takes {MAX_FISHER_ROWS:,} rows at most. anova gives the same order.")
        rank_function = resolve_name(f"skfeature.function.{_SCORES[self.method]}")
        varying = training_set.encoding.get_encoded_indices(columns)
        indices = varying[np.random.default_rng(self._seed).permutation(len(varying))]
        # gini-index and t-score are binary only, so a column gets its best one-vs-rest rank.
        indicators = training_set.task.make_target_matrix(training_set.y, training_set.n_classes, is_minimal=True)
        targets = [training_set.y] if self.method == "fisher-score" else indicators.astype(np.int64)
        scores = np.zeros(training_set.encoded.shape[1])
        for y in targets:
            with np.errstate(divide="ignore", invalid="ignore"):
                order = indices[rank_function(training_set.encoded[:, indices], y, mode="index")]
            scores = np.maximum(scores, Ranking.by_picks(order, len(scores)).scores)
        return reduce_max_by_column(training_set, scores)
