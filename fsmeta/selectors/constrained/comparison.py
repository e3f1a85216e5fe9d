"""The better of two orders for a model of trees, and its useful size, by cross-validating a small boosting model."""

import numpy as np

from fsmeta.data.column_space import ColumnSpace
from fsmeta.data.training_set import TrainingSet
from fsmeta.exceptions import InputError
from fsmeta.selectors.constrained.boosting import SmallBoosting, take_encoded_columns
from fsmeta.selectors.constrained.elimination import order_by_boosting_elimination
from fsmeta.selectors.constrained.forward import order_by_additive_selection
from fsmeta.selectors.constrained.ordering import Ordering

FOLD_COUNT = 3
COLUMN_PENALTY = 0.5  # Of the deviance. The orders have seen the folds' test rows, which favors more columns.


def order_for_trees(train: TrainingSet, space: ColumnSpace, seed: int) -> Ordering:
    """An additive model measures redundancy exactly, and elimination finds interactions."""
    additive = order_by_additive_selection(train, space, seed)
    if train.width > train.n_rows:  # Elimination then fits noise, which folds of the same rows cannot reveal.
        return additive
    try:
        splits = train.splits(FOLD_COUNT, seed)
    except InputError:  # There are too few rows or groups to compare orders.
        return additive
    orders = additive.columns, order_by_boosting_elimination(train, space, seed).columns
    sizes = sorted({max(additive.useful_count or 0, int(not space.required)), space.get_search_size(train.n_rows)})
    candidates = {tuple(space.take_prefix(order, size, train)): order for order in orders[::-1] for size in sizes}
    model = SmallBoosting(train, seed)

    def compute_loss(subset: tuple[int, ...]) -> float:
        X = take_encoded_columns(train, np.array(subset, dtype=np.intp))
        return model.compute_fold_deviance(X, splits) + COLUMN_PENALTY * len(subset) if subset else np.inf

    best = min(candidates, key=compute_loss)
    return Ordering(candidates[best], len(best) - len(space.required_columns))
