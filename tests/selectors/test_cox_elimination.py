import numpy as np
import pytest

from fsmeta.data.column_space import ColumnSpace
from fsmeta.selectors.fit_input import make_training_set
from fsmeta.selectors.wrappers.cox_elimination import order_by_cox_elimination
from tests.survival_tables import make_table


@pytest.mark.parametrize(
    ("constraints", "expected"),
    [
        ({"required": ["c0"], "max_count": 2}, ["c0", "c1"]),
        ({"costs": {"c0": 10, "c1": 1, "copy": 1, "c2": 1, "c3": 1, "c4": 1}, "minimizes_cost": True}, ["c1", "copy"]),
        ({"feature_groups": {"pair": ["c1", "c4"]}, "required": ["c0"], "max_count": 3}, ["c0", "c1", "c4"]),
    ],
)
def test_order_follows_the_constraints(constraints, expected):
    X, y = make_table(600, 5)
    X["copy"] = X["c0"] + 0.2 * np.random.default_rng(1).normal(size=600)
    train, space = make_training_set(X, y), ColumnSpace(list(X), **constraints)
    order = order_by_cox_elimination(train, space)
    assert sorted(order) == list(range(6))
    assert space.list_names(space.take_prefix(order, 2, train)) == expected
