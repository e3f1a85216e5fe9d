"""Paths that give one training set's subset for any size: by recursive elimination, or by a selector's ranking."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from fsmeta import selectors
from fsmeta.data.dependence.group_screening import screen_group_columns
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.estimator_adaptation import clone_estimator
from fsmeta.evaluation.importances import compute_importances
from fsmeta.evaluation.subset_model import SubsetModel
from fsmeta.meta.portfolio import MAX_SUBSET_SIZE

MAX_RANKING_ROWS = 20_000


class NoImportancesError(Exception):
    pass


class Path(Protocol):
    def select_subset(self, size: int) -> np.ndarray:
        """Return the sorted indices of `size` columns."""


def list_halving_sizes(width: int) -> list[int]:
    """Return `width`, then half of it rounded up, and so on down to 1."""
    return [-(-width // 2**step) for step in range((width - 1).bit_length() + 1)]


class EliminationPath:
    """Refit `estimator` at each of `list_halving_sizes`. A subset is the top of the ranking at the next larger one.

    The subset of a size therefore does not depend on which other sizes are requested.
    """

    def __init__(self, train: TrainingSet, estimator: Any) -> None:
        self.train, self.estimator, self.fit_count = train, estimator, 0
        self._halving_sizes = list_halving_sizes(train.width)
        self._orders: dict[int, np.ndarray] = {}  # The best columns first, by the size of the fit that ranked them.

    def select_subset(self, size: int) -> np.ndarray:
        return np.sort(self._get_parent_order(size)[:size])

    def add_model(self, model: SubsetModel) -> None:
        """Reuse a fit of `estimator` on one of this path's subsets. Raise NoImportancesError if it has none."""
        if (size := len(model.subset)) not in self._halving_sizes or size in self._orders:
            return
        if (importances := compute_importances(model, self.train)) is None:
            if size == self.train.width:
                raise NoImportancesError
            importances = np.zeros(size)
        previous = self._get_parent_order(size)[:size]  # It breaks ties.
        scores = importances[np.searchsorted(model.subset, previous)]
        self._orders[size] = previous[np.argsort(-scores, kind="stable")]

    def _get_parent_order(self, size: int) -> np.ndarray:
        if size >= self.train.width:
            return np.random.default_rng(0).permutation(self.train.width)
        parent_size = min(each for each in self._halving_sizes if each > size)
        if parent_size not in self._orders:
            subset = self.select_subset(parent_size)
            self.fit_count += 1
            self.add_model(SubsetModel(clone_estimator(self.estimator), self.train, subset, self.train.n_classes))
        return self._orders[parent_size]


class RankingPath:
    """Cut the ranking of a registered selector, which sees at most `MAX_RANKING_ROWS` rows."""

    def __init__(self, train: TrainingSet, name: str, settings: Mapping[str, Any], seed: int) -> None:
        self.selector = selectors.make(name, **{"random_state": seed, **settings})
        self.selector.check_support(train.task.name, train.sample_weight is not None)
        rows = train.task.subsample_indices(train.y, MAX_RANKING_ROWS, seed, MAX_RANKING_ROWS // 20)
        self.train = train if len(rows) == train.n_rows else train.take_rows(rows)

    def select_subset(self, size: int) -> np.ndarray:
        count = min(self.train.width, MAX_SUBSET_SIZE) if self.selector.nests else size
        return np.sort(self.selector.rank_columns(screen_group_columns(self.train), [count]).order[:size])


def eliminate_columns(training_set: TrainingSet, estimator: Any, sizes: Sequence[int]) -> dict[int, np.ndarray] | None:
    """Return the subset of each of `sizes` by recursive elimination, or None if `estimator` has no importances."""
    path = EliminationPath(training_set, estimator)
    try:
        return {size: path.select_subset(size) for size in sizes}
    except NoImportancesError:
        return None
