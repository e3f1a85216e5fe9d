"""Fit a search over sizes into the work limits, by the estimated cost of its fits."""

from typing import NamedTuple

from fsmeta.advise.limits import subsample_split
from fsmeta.advise.models import RequestedModel
from fsmeta.advise.problem import SelectionProblem
from fsmeta.advise.search.paths import count_ordering_rows, list_default_orders, list_halving_sizes
from fsmeta.data.splits import Split
from fsmeta.data.training_set import TrainingSet
from fsmeta.selectors.constrained import ORDER_METHODS

BISECTION_COUNT = 2
MAX_CURVES = 2


class SearchPlan(NamedTuple):
    splits: list[Split]
    cost: float
    bisection_count: int = BISECTION_COUNT
    curve_count: int = 1  # The ranking selectors to try, for an estimator without importances.
    is_subsampled: bool = False


def estimate_order_cost(train: TrainingSet, model: RequestedModel, name: str, row_count: int) -> float:
    """Return the work of the order `name` of `ORDER_METHODS` on `row_count` rows of `train`."""
    similar = model._replace(family=ORDER_METHODS[name].cost_family, cost_factor=ORDER_METHODS[name].fit_count)
    return similar.estimate_fit_seconds(train, count_ordering_rows(train, row_count), train.width)


def plan_search(train: TrainingSet, problem: SelectionProblem, model: RequestedModel) -> SearchPlan:
    """To lower the cost, reduce in this order `curve_count`, the number of splits, `bisection_count` and the rows."""
    limits, width = problem.limits, train.width
    max_size = max(problem.space.max_size + len(problem.space.required_columns), 1)
    max_cost = limits.share_cost(limits.search_cost, len(problem.models))

    def estimate_cost(row_count: int, bisection_count: int) -> float:
        sizes = [*{width, *list_halving_sizes(max_size)}, *[round(0.7 * max_size)] * bisection_count]
        order_cost = estimate_order_cost(train, model, list_default_orders(model)[0][0], row_count)
        fit_cost = sum(model.estimate_fit_seconds(train, row_count, size) for size in sizes)
        return fit_cost + order_cost * problem.space.is_constrained

    # Forward splits differ in size, and the largest is most like a fit on all rows.
    splits = list(problem.get_splits(train))[:: 1 if train.times is None else -1]
    row_count = len(splits[0].train)
    fold_cost, final_cost = estimate_cost(row_count, BISECTION_COUNT), estimate_cost(train.n_rows, 0)
    for fold_count in range(min(len(splits), limits.search_cells // train.columns.values.size), 1, -1):
        if (cost := fold_count * fold_cost + final_cost) <= max_cost:
            curve_count = MAX_CURVES if MAX_CURVES * fold_count * fold_cost <= max_cost else 1
            return SearchPlan(splits[:fold_count], cost, curve_count=curve_count)
    if fold_cost <= max_cost:
        return SearchPlan(splits[:1], fold_cost)
    if row_count < limits.min_rows or estimate_cost(row_count, 1) <= limits.single_fold_cost_factor * max_cost:
        return SearchPlan(splits[:1], estimate_cost(row_count, 1), bisection_count=1)
    row_count = limits.limit_rows(row_count, lambda count: estimate_cost(count, 1), max_cost)
    split = subsample_split(train, splits[0], row_count, row_count, problem.seed)
    return SearchPlan([split], estimate_cost(row_count, 1), bisection_count=1, is_subsampled=True)
