"""Orders of the columns that are chosen given the required ones, and per unit of cost.

Each function takes a training set, its `ColumnSpace`, the number of columns that must be in the right order beside
the required ones, and a seed. It returns all column indices, best first.
"""

from fsmeta.selectors.constrained.boosting import order_by_penalized_boosting
from fsmeta.selectors.constrained.forward import order_by_forward_selection

FORWARD, PENALIZED_BOOSTING = "linear-forward", "penalized-boosting"
ORDER_FUNCTIONS = {FORWARD: order_by_forward_selection, PENALIZED_BOOSTING: order_by_penalized_boosting}
