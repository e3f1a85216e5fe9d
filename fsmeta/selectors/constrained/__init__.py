"""Orders of the columns that are chosen given the required ones, and per unit of cost.

Each function takes a training set, its `ColumnSpace` and a seed, and returns an `Ordering`.
"""

from collections.abc import Callable
from typing import NamedTuple

from fsmeta.data.column_space import ColumnSpace
from fsmeta.data.training_set import TrainingSet
from fsmeta.selectors.constrained.comparison import order_for_trees
from fsmeta.selectors.constrained.elimination import order_by_boosting_elimination
from fsmeta.selectors.constrained.forward import order_by_forward_selection
from fsmeta.selectors.constrained.ordering import Ordering
from fsmeta.selectors.constrained.screening import order_sparse_columns
from fsmeta.selectors.wrappers.cox_elimination import order_by_cox_elimination


class OrderMethod(NamedTuple):
    order_columns: Callable[[TrainingSet, ColumnSpace, int], Ordering]
    cost_family: str  # The named model whose fits the work resembles.
    fit_count: float  # The work, in fits of that model on all columns.


FORWARD, ELIMINATION, COMPARISON = "linear-forward", "boosting-elimination", "additive-or-boosting"
COX_ELIMINATION, SCREENING = "cox-elimination", "sparse-screening"
ORDER_METHODS = {
    # The penalized model loses little to a useless column, so the order keeps as many as the limits allow.
    COX_ELIMINATION: OrderMethod(
        lambda train, space, _: Ordering(order_by_cox_elimination(train, space), space.max_size), "cox", 3
    ),
    FORWARD: OrderMethod(order_by_forward_selection, "logistic", 2),
    ELIMINATION: OrderMethod(order_by_boosting_elimination, "lightgbm", 1),
    COMPARISON: OrderMethod(order_for_trees, "lightgbm", 3),
    SCREENING: OrderMethod(order_sparse_columns, "logistic", 0.1),
}
