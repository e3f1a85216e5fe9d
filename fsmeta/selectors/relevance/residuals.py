"""The target's residuals given the strong columns, and the columns that cannot be tested against them.

The residuals contain the noise of the strong columns. A column that shares this noise, a suppressor variable,
correlates with the residuals although it is independent of the target.
"""

from typing import NamedTuple

import numpy as np

from fsmeta.selectors.relevance.covariates import decompose_rows
from fsmeta.selectors.relevance.expansion import ColumnExpansion
from fsmeta.selectors.relevance.variables import Association, Variables

MAX_REGRESSORS = 300
MIN_ROWS_PER_REGRESSOR = 5
RIDGE_PENALTY = 10.0
CORRELATION_P_VALUE = 0.005  # Below this, a column is correlated with the strong columns.
MAX_SUPPRESSION_Z_SCORE = 2.75
MIN_REDUNDANCY = 1.5  # The sum of the regressors' separate R² over their joint R².
MAX_DISPERSION_Z_SCORE = 0.5


class ResidualFit(NamedTuple):
    residuals: Variables
    may_suppress: np.ndarray  # The mask of the columns whose correlation with `residuals` is no evidence.


def fit_strong_columns(columns: ColumnExpansion, target: Variables, strong: np.ndarray) -> ResidualFit:
    """Remove from `target` an additive ridge fit on the leading columns of `strong`."""
    width, dependence = len(columns.is_nominal), target.dependence
    if not (blocks := _collect_regressors(columns, strong)):
        return ResidualFit(target, np.zeros(width, dtype=bool))
    values = np.concatenate(blocks)
    regressors = Variables.from_values(values, np.zeros(len(values), np.int64), dependence)
    design = regressors.values
    coefficients = np.linalg.solve(design @ design.T + RIDGE_PENALTY * np.eye(len(design)), design @ target.values.T)
    predictions = coefficients.T @ design
    scales = np.sqrt(target.degrees / design.shape[1])[:, None]
    fitted = Variables.from_responses(scales * predictions, dependence, target.is_continuous.all())
    # Orthogonal to the fit, so that an independent column has independent z-scores with the two.
    basis = decompose_rows(scales * predictions)[1]
    remainders = scales * (target.values - target.values @ basis.T @ basis)
    residuals = Variables.from_responses(remainders, dependence, target.is_continuous.all())

    is_weak = ~np.isin(np.arange(width), strong)
    z_scores = [
        _compute_suppression_z_score(each, residuals, fitted, is_weak) for each in (columns.linear, columns.levels)
    ]
    if max(z_scores) > MAX_SUPPRESSION_Z_SCORE or (
        _has_redundancy(regressors, target, basis) and _has_overdispersion(columns.linear, residuals, is_weak)
    ):
        return ResidualFit(residuals, is_weak)
    p_values = np.fmin(
        Association(columns.linear, regressors, width).test_maximum(),
        Association(columns.levels, fitted, width).test_sum(),
    )
    return ResidualFit(residuals, is_weak & (p_values < CORRELATION_P_VALUE))


def _collect_regressors(columns: ColumnExpansion, strong: np.ndarray) -> list[np.ndarray]:
    blocks, capacity = [], min(columns.factors.shape[1] // MIN_ROWS_PER_REGRESSOR, MAX_REGRESSORS)
    for column in strong[:capacity]:
        if columns.is_nominal[column]:
            (indices,) = np.nonzero((columns.levels.owners == column) & (columns.levels.degrees > 0))
            block = columns.levels.values[indices[: capacity + 1]].toarray()
        else:
            index = np.searchsorted(columns.linear.owners, column)
            block = np.array([columns.linear.values[index], columns.quadratic.values[index]])
        if len(block) <= capacity:
            blocks.append(block)
            capacity -= len(block)
        if capacity < 2:
            break
    return blocks


def _has_redundancy(regressors: Variables, target: Variables, fit_basis: np.ndarray) -> bool:
    """Check whether `regressors` repeat one signal. Their fit then averages out all noise but that which they share."""
    separate = np.sum((regressors.values @ target.values.T) ** 2 @ target.degrees) / target.values.shape[1]
    return bool(separate > MIN_REDUNDANCY * np.sum((fit_basis @ target.values.T) ** 2 @ target.degrees))


def _has_overdispersion(variables: Variables, residuals: Variables, is_weak: np.ndarray) -> bool:
    """Check whether the columns of the mask `is_weak` have lower p-values with `residuals` than noise has."""
    p_values = Association(variables, residuals, len(is_weak)).test_sum()[is_weak]
    return bool(np.nansum(0.5 - p_values) > MAX_DISPERSION_Z_SCORE * np.sqrt(np.count_nonzero(p_values >= 0) / 12))


def _compute_suppression_z_score(
    variables: Variables, residuals: Variables, fitted: Variables, is_weak: np.ndarray
) -> float:
    """Test whether the columns of the mask `is_weak` include suppressors, whether a few strong or many weak ones.

    A suppressor's correlations with `residuals` and `fitted` have opposite signs, since they cancel in the target. Each
    column gets a z-score for that, and the leading columns by their correlation with `residuals` pool theirs.
    """
    with_residuals, with_fitted = (Association(variables, each, len(is_weak)) for each in (residuals, fitted))
    squares = with_residuals.sum_weighted(with_residuals.z_scores**2)[is_weak]
    products = with_residuals.sum_weighted(with_residuals.z_scores * with_fitted.z_scores)[is_weak]
    degrees = with_residuals.sum_weighted(1.0)[is_weak]
    order = np.argsort((degrees - squares) / np.sqrt(np.maximum(degrees, 1e-9)))
    return float(np.max(-products[order].cumsum() / np.sqrt(np.maximum(squares[order].cumsum(), 1e-9)), initial=0))
