"""Which columns may be selected, which are required or withheld, in which groups, and at what cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fsmeta.data.association import compute_associations
from fsmeta.data.training_set import TrainingSet

_COST_TOLERANCE = 1 + 1e-9  # A sum of costs may exceed its exact value by rounding.
_MIN_COST_FRACTION = 0.01  # The weight of a free column, relative to the cheapest other one.
_COST_EXPONENT = 0.65
_MIN_SEARCH_SIZE = 200
_MIN_COST_STEPS = 64


@dataclass(frozen=True, eq=False)
class ColumnSpace:
    """Indices refer to `names`. A unit is a feature group, or a column that is in none; it is kept or dropped whole."""

    names: Sequence[str]  # The columns that selection sees.
    withheld: Mapping[str, str] = field(default_factory=dict)  # The reason for each feature that it does not see.
    required: Sequence[str] = ()
    feature_groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    costs: Mapping[str, float] = field(default_factory=dict)  # By column or feature group. Any other costs 0.
    max_count: int | None = None
    max_cost: float | None = None
    max_correlation: float | None = None
    covariates: Sequence[str] = ()  # The columns given which the others are tested for relevance.
    minimizes_cost: bool = False

    @cached_property
    def has_limits(self) -> bool:
        """Whether keeping all columns may be infeasible."""
        return (
            self.max_correlation is not None
            or len(self.names) > (self.max_count or np.inf)
            or not self.is_affordable(self.compute_cost(np.arange(len(self.names))))
        )

    @property
    def is_constrained(self) -> bool:
        """Whether the best columns at a size may be infeasible or too costly."""
        return self.has_limits or self.minimizes_cost or bool(self.required or self.feature_groups)

    @cached_property
    def unit_weights(self) -> np.ndarray:
        """How much of what is limited or minimized each value of `units` takes: its cost, or else its column count."""
        sizes, costs = self._unit_sizes, self.unit_costs
        if not self._weighs_costs:
            return sizes
        # With both limits, a unit takes its fraction of each.
        column_cost = self.max_cost / self.max_count if self.max_cost and self.max_count else 0
        return costs + sizes * max(column_cost, _MIN_COST_FRACTION * costs[costs > 0].min())

    @cached_property
    def tempered_weights(self) -> np.ndarray:
        """For orders in which noise has some gain. By plain cost, cheap noise would precede valuable units."""
        return self.unit_weights**_COST_EXPONENT if self.minimizes_cost else self.unit_weights

    @cached_property
    def is_free(self) -> np.ndarray:
        """The mask of the values of `units` that cost nothing, if `unit_weights` are costs."""
        return (self.unit_costs == 0) & self._weighs_costs

    def list_weightings(self) -> list[np.ndarray]:
        """Return the weights worth a greedy search each. Cheap units may use up `max_cost` before a valuable one."""
        return [self.tempered_weights, *[self._unit_sizes] * (self._weighs_costs and not self.minimizes_cost)]

    @cached_property
    def units(self) -> np.ndarray:
        """Each column's unit, as the index of the unit's first column."""
        units = np.arange(len(self.names))
        for members in self.feature_groups.values():
            indices = self.find_indices(members)
            units[indices] = indices.min(initial=len(units))
        return units

    @cached_property
    def unit_costs(self) -> np.ndarray:
        """The cost of each value of `units`: that of the feature group, plus those of its columns."""
        costs = np.zeros(len(self.names))
        for name, cost in self.costs.items():
            costs[self.units[self.find_indices(self.feature_groups.get(name, [name]))[:1]]] += cost
        return costs

    @cached_property
    def required_columns(self) -> np.ndarray:
        return self.expand_units(self.find_indices(self.required))

    @cached_property
    def max_size(self) -> int:
        """An upper bound on the number of columns that a feasible subset has beside the required ones."""
        optional = self._optional_units
        sizes, costs = np.bincount(self.units)[optional], self.unit_costs[optional]
        order = np.argsort(costs / sizes)
        spent = self.compute_cost(self.required_columns) + np.cumsum(costs[order]) - costs[order]
        size = sizes[order][[self.is_affordable(cost) for cost in spent]].sum()
        return int(min(size, (self.max_count or np.inf) - len(self.required_columns)))

    def get_search_size(self, row_count: int) -> int:
        """Return the largest size to try. Under `max_correlation`, each kept column costs a pass over the table."""
        if self.is_sized_by_cost:
            return self._cost_step_count
        return self.max_size if self.max_correlation is None else min(self.max_size, max(row_count, _MIN_SEARCH_SIZE))

    @cached_property
    def is_sized_by_cost(self) -> bool:
        """Whether the size of a subset in a search measures its cost. It cannot if that ignores some of the units."""
        costs = self.unit_costs[self._optional_units]
        return bool(self.minimizes_cost and not self.has_limits and len(costs) and costs.all())

    def find_indices(self, names: Sequence[str]) -> np.ndarray:
        """Return the ascending indices of those of `names` that selection sees."""
        return np.array(sorted({self._index_by_name[name] for name in names if name in self._index_by_name}), np.intp)

    def list_names(self, subset: np.ndarray) -> list[str]:
        return [self.names[column] for column in subset.tolist()]

    def expand_units(self, subset: np.ndarray) -> np.ndarray:
        """Return `subset` with the other columns of its feature groups."""
        return np.flatnonzero(np.isin(self.units, self.units[subset]))

    def compute_cost(self, subset: np.ndarray) -> float:
        return float(self.unit_costs[np.unique(self.units[subset])].sum()) if self.costs else 0.0

    def is_affordable(self, cost: float) -> bool:
        return self.max_cost is None or cost <= self.max_cost * _COST_TOLERANCE

    def take_prefix(self, order: np.ndarray, size: int, train: TrainingSet) -> np.ndarray:
        """Return the required columns and the leading units of `order`, until these have `size` columns.

        A unit that would break a limit is skipped. Associations are those in the rows of `train`.
        """
        if not self.is_constrained:
            return np.sort(order[:size])
        subset = FeasibleSubset(self, train)
        for unit in dict.fromkeys(self.units[order].tolist()):
            if subset.size >= min(size, self.max_size):
                break
            if subset.can_add(unit):
                subset.add_unit(unit)
        return np.flatnonzero(subset.is_kept)

    def take_sized_prefix(self, order: np.ndarray, size: int, train: TrainingSet) -> np.ndarray:
        """Like `take_prefix`, for a size of a search. If that is by cost, half the size has a quarter of the cost."""
        if self.is_sized_by_cost and size:
            units = np.array(list(dict.fromkeys(self.units[order].tolist())))
            units = units[np.isin(units, self._optional_units)]
            max_cost = self.unit_costs[self._optional_units].sum() * (size / self._cost_step_count) ** 2
            unit_count = np.searchsorted(self.unit_costs[units].cumsum(), max_cost * _COST_TOLERANCE)
            size = int(self._unit_sizes[units[: max(unit_count, 1)]].sum())
        return self.take_prefix(order, size, train)

    def get_members(self, unit: int) -> np.ndarray:
        return self._members.get(unit, np.array([unit]))

    def find_conflict(self, subset: np.ndarray, train: TrainingSet) -> tuple[str, str, float] | None:
        """Return two columns of `subset` that exceed `max_correlation`, and their association."""
        for index, column in enumerate(subset[:-1].tolist() if self.max_correlation is not None else ()):
            associations = train.get_or_compute(compute_associations, column)[subset[index + 1 :]]
            if associations.max() > self.max_correlation:
                other = subset[index + 1 + associations.argmax()]
                return self.names[column], self.names[other], float(associations.max())
        return None

    @property
    def _cost_step_count(self) -> int:
        return max(self.max_size, _MIN_COST_STEPS)

    @cached_property
    def _optional_units(self) -> np.ndarray:
        return np.setdiff1d(self.units, self.units[self.required_columns])

    @cached_property
    def _unit_sizes(self) -> np.ndarray:
        return np.maximum(np.bincount(self.units, minlength=len(self.names)), 1.0)

    @cached_property
    def _weighs_costs(self) -> bool:
        return bool(self.unit_costs.any() and (self.minimizes_cost or not self.is_affordable(self.unit_costs.sum())))

    @cached_property
    def _index_by_name(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    @cached_property
    def _members(self) -> dict[int, np.ndarray]:
        groups = (self.find_indices(members) for members in self.feature_groups.values())
        return {int(indices[0]): indices for indices in groups if len(indices)}


class FeasibleSubset:
    """A subset that starts with the required columns, and grows by units within the limits of `space`."""

    def __init__(self, space: ColumnSpace, train: TrainingSet) -> None:
        self.space, self.train = space, train
        self.is_kept, self._is_blocked = np.zeros((2, len(space.names)), dtype=bool)
        self.size, self.cost = -len(space.required_columns), 0.0  # The size omits the required columns.
        for unit in np.unique(space.units[space.required_columns]).tolist():
            self.add_unit(unit)

    def can_add(self, unit: int) -> bool:
        space, members = self.space, self.space.get_members(unit)
        return (
            not self._is_blocked[members].any()
            and self.size + len(space.required_columns) + len(members) <= (space.max_count or np.inf)
            and space.is_affordable(self.cost + space.unit_costs[unit])
            and space.find_conflict(members, self.train) is None
        )

    def add_unit(self, unit: int) -> None:
        members = self.space.get_members(unit)
        self.is_kept[members] = self._is_blocked[members] = True
        self.size, self.cost = self.size + len(members), self.cost + self.space.unit_costs[unit]
        for column in members.tolist() if self.space.max_correlation is not None else ():
            self._is_blocked[self.train.get_or_compute(_find_associated, column, self.space.max_correlation)] = True


def _find_associated(train: TrainingSet, column: int, threshold: float) -> np.ndarray:
    return np.flatnonzero(compute_associations(train, column) > threshold)
