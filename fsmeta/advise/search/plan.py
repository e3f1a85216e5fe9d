"""Fit a search over sizes into the work limits, by the estimated cost of its fits."""

from typing import NamedTuple

from fsmeta.advise.limits import subsample_split
from fsmeta.advise.models import RequestedModel
from fsmeta.advise.problem import FOLD_COUNT, SelectionProblem
from fsmeta.advise.search.paths import count_ordering_rows, list_default_orders, list_halving_sizes
from fsmeta.data.splits import Split
from fsmeta.data.training_set import TrainingSet
from fsmeta.selectors.constrained import ORDER_METHODS

MAX_CURVES = 2
# A sample supports a bound if it has this many rows: in total, for each column, and of the rarest class.
MIN_BOUND_ROWS, BOUND_ROWS_PER_COLUMN, MIN_BOUND_CLASS_ROWS = 40_000, 250, 1000
UNBOUNDED_COST_FRACTION = 0.25  # Of the limit, for a search on a smaller sample, which seldom drops columns.
MIN_TESTED_ROWS, MIN_DEPENDENT_FOLDS = 600, 3  # For the folds that a search starts with.


class SearchPlan(NamedTuple):
    splits: list[Split]
    cost: float
    curve_count: int = 1  # The ranking selectors to try, for an estimator without importances.
    is_subsampled: bool = False
    supports_bound: bool = True  # Columns that are useless on a small sample may be useful on all rows.
    initial_fold_count: int | None = None  # None for all of `splits`.
    first_fold_index: int = 0  # That of `splits[0]` among the problem's splits.

    @property
    def initial_splits(self) -> list[Split]:
        return self.splits[: self.initial_fold_count]

    @property
    def is_multifold(self) -> bool:
        """Whether it starts with several folds. Otherwise the first fold's order is also the final one."""
        return len(self.initial_splits) > 1


def estimate_order_cost(train: TrainingSet, model: RequestedModel, name: str, row_count: int) -> float:
    """Return the work of the order `name` of `ORDER_METHODS` on `row_count` rows of `train`."""
    similar = model._replace(family=ORDER_METHODS[name].cost_family, cost_factor=ORDER_METHODS[name].fit_count)
    return similar.estimate_fit_seconds(train, count_ordering_rows(train, row_count), train.width)


def plan_search(train: TrainingSet, problem: SelectionProblem, model: RequestedModel) -> SearchPlan:
    """To lower the cost, reduce in this order `curve_count`, the number of splits and the rows."""
    limits, width = problem.limits, train.width
    max_size = max(problem.space.max_size + len(problem.space.required_columns), 1)
    max_cost = limits.share_cost(limits.search_cost, len(problem.models))

    def estimate_cost(row_count: int) -> float:
        sizes = [*{width, *list_halving_sizes(max_size)}, round(0.7 * max_size)]  # The last is for bisections.
        order_cost = estimate_order_cost(train, model, list_default_orders(model)[0][0], row_count)
        fit_cost = sum(model.estimate_fit_seconds(train, row_count, size) for size in sizes)
        return fit_cost + order_cost * problem.space.is_constrained

    # Forward splits differ in size, and the largest is most like a fit on all rows.
    first_index, step = (0, 1) if train.times is None else (-1, -1)
    splits = list(problem.get_splits(train))[first_index::step]
    row_count, bound_rows = len(splits[0].train), _count_bound_rows(train)
    splits = [subsample_split(train, each, train.n_rows, bound_rows, problem.seed) for each in splits]
    fold_cost, final_cost = estimate_cost(row_count), estimate_cost(train.n_rows)
    is_sample_enough = len(problem.models) > 1 and row_count > 2 * bound_rows
    max_fold_count = 1 if is_sample_enough else min(len(splits), limits.search_cells // train.columns.values.size)
    for fold_count in range(max_fold_count, 1, -1):
        if (cost := fold_count * fold_cost + final_cost) <= max_cost:
            curve_count = MAX_CURVES if MAX_CURVES * fold_count * fold_cost <= max_cost else 1
            initial_count = max(_count_initial_folds(train, splits[0]), int(limits.initial_search_cost / fold_cost))
            initial_count = fold_count if problem.splits else initial_count
            return SearchPlan(
                splits[:fold_count], cost, curve_count, initial_fold_count=initial_count, first_fold_index=first_index
            )
    min_count = min(row_count, bound_rows)
    # Among several models, a slow one gets no extra work for a sample, which would take longer than all the others.
    cost_factor = 1 if min_count < row_count and len(problem.models) > 1 else limits.single_fold_cost_factor
    is_affordable = estimate_cost(min_count) <= cost_factor * max_cost
    if supports_bound := is_affordable or row_count < limits.min_rows:
        max_count = limits.limit_rows(row_count, estimate_cost, max_cost) if len(problem.models) == 1 else 0
        sample_count = max(max_count, min_count)
    else:
        fraction = 1 if problem.space.has_limits else UNBOUNDED_COST_FRACTION
        sample_count = limits.limit_rows(row_count, estimate_cost, fraction * max_cost)
    test_count = max(sample_count, bound_rows) // (FOLD_COUNT - 1) if supports_bound else sample_count
    split = subsample_split(train, splits[0], sample_count, test_count, problem.seed)
    return SearchPlan(
        [split], estimate_cost(sample_count), 1, sample_count < row_count, supports_bound, None, first_index
    )


def _count_bound_rows(train: TrainingSet) -> int:
    rare_class_rows = MIN_BOUND_CLASS_ROWS * train.n_rows // train.task.count_class_rows(train.y).min()
    return int(max(MIN_BOUND_ROWS, BOUND_ROWS_PER_COLUMN * train.width, rare_class_rows))


def _count_initial_folds(train: TrainingSet, split: Split) -> int:
    """A fold's own rows do not show how much the loss varies among periods or large groups."""
    is_independent = train.groups is None and train.times is None
    return max(-(-MIN_TESTED_ROWS // len(split.test)), 1 if is_independent else MIN_DEPENDENT_FOLDS)
