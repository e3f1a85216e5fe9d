"""Forward selection by least squares, in units."""

import numpy as np

from fsmeta.data.column_space import ColumnSpace, FeasibleSubset
from fsmeta.data.training_set import TrainingSet

MAX_STEPS = 300  # Encoded columns. Later units are ordered by their gain at that point.
NOISE_FACTOR = 2.0  # A unit's expected gain by chance, as a multiple of its degrees of freedom.
RIDGE_PENALTY = 1.0


def order_by_forward_selection(train: TrainingSet, space: ColumnSpace, count: int, seed: int) -> np.ndarray:
    """Add the unit that lowers the residual sum of squares most for its weight, as long as the limits allow."""
    weights = np.ones(train.n_rows) if train.sample_weight is None else train.sample_weight / train.sample_weight.mean()
    targets = train.task.make_target_matrix(train.y, train.n_classes, is_minimal=True)
    X, targets = (
        (each - np.average(each, axis=1, weights=weights)[:, None]) * np.sqrt(weights)
        for each in (train.encoded.T, targets)
    )
    units, subset = space.units[train.encoding.owner], FeasibleSubset(space, train)
    products, norms, residual = X @ targets.T, np.vecdot(X, X) + RIDGE_PENALTY, float((targets**2).sum())
    basis = np.empty((min(MAX_STEPS, train.n_rows // 2, len(X)), len(X)))
    degrees, is_open = np.bincount(units, minlength=train.width), space.units == np.arange(train.width)
    order, step, added = list[int](), 0, np.unique(space.units[space.required_columns])
    while True:
        for index in np.flatnonzero(np.isin(units, added))[: len(basis) - step].tolist():
            root = np.sqrt(norms[index])
            basis[step] = (X @ X[index] - basis[:step, index] @ basis[:step]) / root
            coefficients = products[index] / root
            products, residual = products - np.outer(basis[step], coefficients), residual - coefficients @ coefficients
            norms, step = np.maximum(norms - basis[step] ** 2, RIDGE_PENALTY), step + 1
        is_open[added] = False
        gains = np.bincount(units, (products**2).sum(axis=1) / norms, train.width)
        excess = gains - NOISE_FACTOR * degrees * residual / (train.n_rows - step)
        priorities = np.where(excess > 0, excess / space.unit_weights, excess / np.maximum(degrees, 1))
        ranked = np.flatnonzero(is_open)[np.argsort(-priorities[is_open], kind="stable")]
        best = next(filter(subset.can_add, ranked.tolist()), None) if subset.size < count else None
        if best is None or step == len(basis):
            leading = np.concatenate([order, ranked]).astype(np.intp)
            return np.concatenate([leading, np.setdiff1d(np.arange(train.width), leading)])
        subset.add_unit(best)
        order.append(best)
        added = np.array([best])
