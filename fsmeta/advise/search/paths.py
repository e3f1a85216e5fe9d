"""Paths, which order one training set's columns: by recursive elimination, or by a selector's ranking."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from fsmeta import selectors
from fsmeta.advise.limits import WorkLimits
from fsmeta.advise.models import LINEAR_MODELS, TREE_MODELS, RequestedModel
from fsmeta.advise.problem import FOLD_COUNT, make_default_splits
from fsmeta.data.column_space import ColumnSpace
from fsmeta.data.dependence.group_screening import screen_group_columns
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.scoring import resolve_scorer
from fsmeta.evaluation.subset_evaluator import SubsetEvaluator
from fsmeta.evaluation.subset_model import takes_sparse_input
from fsmeta.meta.portfolio import MAX_SUBSET_SIZE, Candidate, select_subsets
from fsmeta.selectors.constrained import COMPARISON, COX_ELIMINATION, ELIMINATION, FORWARD, ORDER_METHODS, SCREENING
from fsmeta.selectors.constrained.ordering import Ordering

OWN_IMPORTANCE = "own-importance"
PATH_NAMES = (OWN_IMPORTANCE, *ORDER_METHODS)  # The selectors that are not in the registry.
# Settings that record how a search selected: its size, if by cost, and the fold that ordered the columns.
COST_SIZE, FOLD_INDEX = "cost_size", "fold_index"

type SelectorSpec = tuple[str, Mapping[str, Any]]  # A name, and settings.


class Path(Protocol):
    def rank_columns(self, size: int) -> np.ndarray:
        """Return the column indices, best first, in the order that applies to a subset of `size` columns."""


def list_halving_sizes(width: int) -> list[int]:
    """Return `width`, then half of it rounded up, and so on down to 1."""
    return [-(-width // 2**step) for step in range((width - 1).bit_length() + 1)]


def list_default_orders(model: RequestedModel) -> list[SelectorSpec]:
    """Return the orders that honour constraints and need no forecast, the one that suits `model` best first."""
    if model.has_sparse_table:
        return [(SCREENING, {})]
    if model.family == "cox":
        return [(COX_ELIMINATION, {})]
    names = [FORWARD] if model.family in LINEAR_MODELS else [ELIMINATION, FORWARD]
    return [(name, {}) for name in names[: 1 if model.family in TREE_MODELS else None]]


def get_sizing_order(model: RequestedModel) -> str | None:
    """Return an order that fits a model like `model`, and can therefore choose the size without a search."""
    if model.has_sparse_table:  # A search fits all columns, which a model for dense input may be unable to.
        return None if takes_sparse_input(model.estimator) else SCREENING
    if model.family == "cox":
        return COX_ELIMINATION
    return FORWARD if model.family in LINEAR_MODELS else COMPARISON if model.family in TREE_MODELS else None


def omit_search_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in (COST_SIZE, FOLD_INDEX)}


def make_path(
    name: str, settings: Mapping[str, Any], evaluator: SubsetEvaluator, estimator: Any, space: ColumnSpace, seed: int
) -> Path:
    """Make the path `name` on the training rows of `evaluator`."""
    settings = omit_search_settings(settings)
    if name == OWN_IMPORTANCE:
        return EliminationPath(evaluator, estimator, space)
    if name in ORDER_METHODS:
        return ConstrainedPath(evaluator.train, name, space, seed)
    return RankingPath(_subsample_rows(evaluator.train, WorkLimits.ranking_rows, seed), name, settings, seed)


def select_columns(
    name: str, size: str, settings: Mapping[str, Any], train: TrainingSet, estimator: Any, space: ColumnSpace, seed: int
) -> np.ndarray:
    """Run a path or a registered selector. `size` is a size label, and a count includes the required columns."""
    if space.is_sized_by_cost and COST_SIZE not in settings:
        space = replace(space, minimizes_cost=False)
    if FOLD_INDEX in settings:
        train = train.take_rows(make_default_splits(train, FOLD_COUNT, seed)[settings[FOLD_INDEX]].train)
    candidate = Candidate(name, size, json.dumps(omit_search_settings(settings), sort_keys=True))
    if name not in PATH_NAMES and not replace(space, max_count=None).is_constrained:
        return select_subsets([candidate], train, seed)[0]
    count = settings.get(COST_SIZE, candidate.resolve_count(train.width) - len(space.required_columns))
    evaluator = SubsetEvaluator(train, None, train.n_classes, resolve_scorer(None, train), has_importances=True)
    order = make_path(name, settings, evaluator, estimator, space, seed).rank_columns(count)
    return (space.take_sized_prefix if COST_SIZE in settings else space.take_prefix)(order, count, train)


def count_ordering_rows(train: TrainingSet, row_count: int) -> int:
    """Return how many of `row_count` rows of `train` one of `ORDER_METHODS` sees."""
    return min(row_count, WorkLimits.ranking_rows, WorkLimits().get_max_rows(train))


def _subsample_rows(train: TrainingSet, max_rows: int, seed: int) -> TrainingSet:
    rows = train.task.subsample_indices(train.y, max_rows, seed, max_rows // 20)
    return train if len(rows) == train.n_rows else train.take_rows(rows)


class EliminationPath:
    """Refit `estimator` at each of `list_halving_sizes`. A size gets the order from the fit at the next larger one.

    The subset of a size therefore does not depend on which other sizes are requested. A unit's priority is its
    importance divided by its weight.
    """

    def __init__(self, evaluator: SubsetEvaluator, estimator: Any, space: ColumnSpace) -> None:
        self.train, self.space = evaluator.train, space
        self._evaluate_subset = partial(evaluator.evaluate_subset, estimator)
        self._sizes = list_halving_sizes(space.get_search_size(self.train.n_rows))
        self._orders = [np.random.default_rng(0).permutation(self.train.width)]  # The first breaks ties.
        self._used_count = self.train.width  # Of the columns with a positive importance in the latest fit.

    def rank_columns(self, size: int) -> np.ndarray:
        fit_count = sum(each > size for each in self._sizes)
        for fitted_size in self._sizes[len(self._orders) - 1 : fit_count]:
            self._orders.append(self._reorder_prefix(self._orders[-1], fitted_size))
        return self._orders[fit_count]

    def _reorder_prefix(self, order: np.ndarray, size: int) -> np.ndarray:
        """Return `order` with its prefix of `size` sorted by the priorities in a fit of that prefix."""
        subset, units = self.space.take_sized_prefix(order, size, self.train), self.space.units
        # Dropping only unused columns, here and at the next size, would give about the same fit again.
        if 2 * self._used_count <= len(subset) or (importances := self._evaluate_subset(subset).importances) is None:
            return order
        self._used_count = np.count_nonzero(importances) or self._used_count
        priorities = np.bincount(units[subset], importances, self.train.width) / self.space.tempered_weights
        is_fitted, reordered = np.isin(order, subset), order.copy()
        reordered[is_fitted] = order[is_fitted][np.argsort(-priorities[units[order[is_fitted]]], kind="stable")]
        return reordered


class RankingPath:
    """The ranking of a registered selector, which ends where one that picks its own size stops."""

    def __init__(self, train: TrainingSet, name: str, settings: Mapping[str, Any], seed: int) -> None:
        self.train, self.selector = train, selectors.make(name, **{"random_state": seed, **settings})
        self.selector.check_support(train.task.name, train.sample_weight is not None)

    def rank_columns(self, size: int) -> np.ndarray:
        count = min(self.train.width, MAX_SUBSET_SIZE) if self.selector.nests else max(size, 1)
        ranking = self.selector.rank_columns(self.train, [count])
        return ranking.order[: ranking.own_size]


@dataclass(eq=False)
class ConstrainedPath:
    """The order `name` of `ORDER_METHODS`, computed once for the largest feasible size."""

    train: TrainingSet
    name: str
    space: ColumnSpace
    seed: int

    @cached_property
    def ordering(self) -> Ordering:
        sample = _subsample_rows(self.train, count_ordering_rows(self.train, self.train.n_rows), self.seed)
        return ORDER_METHODS[self.name].order_columns(screen_group_columns(sample), self.space, self.seed)

    def rank_columns(self, size: int) -> np.ndarray:
        return self.ordering.columns


def eliminate_columns(evaluator: SubsetEvaluator, estimator: Any, size: int) -> np.ndarray:
    """Return the `size` columns that `EliminationPath` keeps, or all if `estimator` has no importances."""
    if evaluator.evaluate_subset(estimator, all_columns := np.arange(evaluator.train.width)).importances is None:
        return all_columns
    path = EliminationPath(evaluator, estimator, ColumnSpace(evaluator.train.columns.names))
    return np.sort(path.rank_columns(size)[:size])
