"""Order the columns for a survival target, by elimination with a penalized Cox model."""

import numpy as np
from scipy import sparse

from fsmeta.data.column_space import ColumnSpace
from fsmeta.data.survival.risk_sets import RiskSets
from fsmeta.data.training_set import TrainingSet

REQUIRED_SCALE = 100.0  # Of the required columns, which leaves their coefficients nearly unpenalized.
NOISE_FACTOR = 50.0  # The 97.5th percentile of a chi-squared variable over its lower quartile.


def order_by_cox_elimination(train: TrainingSet, space: ColumnSpace) -> np.ndarray:
    """Return all column indices, best first. Each round drops the half of the units that add least for their weight.

    The penalty stays that of `CoxRidge` on all columns. On a wide table it is large, so the order is near the
    univariate one, which has a lower variance than a stepwise order.
    """
    weights = None if train.sample_weight is None else train.sample_weight / train.sample_weight.mean()
    X, risk_sets = train.encoded - np.average(train.encoded, axis=0, weights=weights), RiskSets(train.y, weights)
    penalty, owners = np.average(np.vecdot(X, X), weights=weights), space.units[train.encoding.owner]
    is_required = np.isin(train.encoding.owner, space.required_columns)
    if is_required.any():  # A substitute for a required column then has little variance left.
        required = X[:, is_required]
        X[:, ~is_required] -= required @ np.linalg.lstsq(required, X[:, ~is_required])[0]
        X[:, is_required] *= REQUIRED_SCALE
    order = np.setdiff1d(space.units, space.required_columns)
    count = len(order)
    while count > 1:
        indices = np.flatnonzero(is_required | np.isin(owners, order[:count]))
        coefficients = risk_sets.fit_coefficients(columns := X[:, indices], penalty)
        units, codes = np.unique(owners[indices], return_inverse=True)
        terms = sparse.csr_array((coefficients, (codes, np.arange(len(indices))))) @ columns.T
        variances = terms.var(axis=1)
        if count == len(order):
            noise = NOISE_FACTOR * np.quantile(variances, 0.25)
        # Only the variance beyond that of noise is divided by the weight, so that free noise does not come first.
        priorities = np.where(variances > noise, (variances - noise) / space.unit_weights[units], variances - noise)
        priorities = priorities[np.searchsorted(units, order[:count])]
        order[:count], count = order[np.argsort(-priorities, kind="stable")], count // 2
    return np.concatenate([order, np.setdiff1d(np.arange(train.width), order)])
