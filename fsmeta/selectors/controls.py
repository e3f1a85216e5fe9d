"""Baseline selectors: all columns and random columns."""

from collections.abc import Sequence

import numpy as np

from fsmeta.data.training_set import TrainingSet
from fsmeta.selectors.base import Ranking, Selector


class KeepAll(Selector):
    """No selection: keep every column. It is the baseline of every benchmark.

    Parameters
    ----------
    k, task, random_state
        As in `Selector`. `k` is ignored.

    Attributes
    ----------
    scores_ : ndarray of float
        1 for every column that is not constant.
    support_, order_, task_
        As in `Selector`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fsmeta.selectors import make
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> make("none").fit(X, y).get_feature_names_out().tolist()
    ['sepal length (cm)', 'sepal width (cm)', 'petal length (cm)', 'petal width (cm)']
    """

    picks_own_size = True
    _needs_group_screening = _needs_dense_input = False

    def _rank(self, sample: TrainingSet, counts: Sequence[int]) -> Ranking:
        return Ranking(np.arange(sample.width), np.ones(sample.width))

    def fit(self, X: object, y: object, *, groups: object = None, sample_weight: object = None) -> KeepAll:
        super().fit(X, y, groups=groups, sample_weight=sample_weight).support_[:] = True  # `k` is ignored.
        return self


class RandomColumns(Selector):
    """Keep columns drawn at random: the same ones for the same seed and the same rows.

    As a control, it separates the effect of a smaller subset from that of choosing it well.

    Parameters
    ----------
    k, task, random_state
        As in `Selector`.

    Attributes
    ----------
    scores_ : ndarray of float
        Uniform random numbers.
    support_, order_, task_
        As in `Selector`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fsmeta.selectors import make
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> make("random", k=2).fit(X, y).transform(X).shape
    (150, 2)
    """

    _needs_group_screening = _needs_dense_input = False

    def _rank(self, sample: TrainingSet, counts: Sequence[int]) -> Ranking:
        # Seed with a row-order-invariant checksum of the data, so that folds draw different columns.
        stride = np.s_[:: max(1, sample.width // 64)]
        cells = sample.columns.take_columns(np.arange(sample.width)[stride]).to_dense().values + 0.0
        for column in np.flatnonzero(sample.columns.n_levels[stride]):  # Ignore unused levels.
            observed = ~np.isnan(cells[:, column])
            cells[observed, column] = np.unique(cells[observed, column], return_inverse=True)[1]
        random = np.random.default_rng([self._seed, int(np.nan_to_num(cells).view(np.uint64).sum())])
        return Ranking.by_score(random.random((sample.width,)), self._seed)
