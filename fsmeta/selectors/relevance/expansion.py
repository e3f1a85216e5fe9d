"""The rank-based variables through which columns and the target are tested."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from fsmeta.data.training_set import TrainingSet
from fsmeta.selectors.relevance.covariates import CovariateSpace
from fsmeta.selectors.relevance.dependence import RowDependence
from fsmeta.selectors.relevance.variables import Variables, standardize_rows

MAX_BINS = 10
MIN_BIN_ROWS = 20
RARE_FRACTION = 0.1  # A rare column departs from its mode in fewer rows than this and than MIN_BIN_ROWS.
MAX_CLASSES = 32  # The rarer classes are pooled.
MAX_FACTOR_LEVELS = 4  # A nominal column enters products through the indicators of its most frequent levels.
MIN_NORMAL_CORRELATION = 0.98  # Of the values with their normal scores.
NORMALITY_SLACK = 0.5  # Divided by the row count, it allows for the sampling error of that correlation.
MIN_RESIDUAL_CORRELATION = 0.9  # The same for residuals given the covariates.
IMPUTATION_ROUNDS = 5  # Of the EM algorithm, for least squares on the observed values.
MIN_CONTINUOUS_VARIANCE = 0.0825  # Of quantiles: 1/12 without ties, and this with ten equally frequent values.


class ColumnExpansion(NamedTuple):
    linear: Variables  # The normal scores of the numeric columns.
    quadratic: Variables  # Their squares, less the linear part.
    levels: Variables  # Indicators of levels or quantile bins, and of missing values.
    missing: Variables
    factors: np.ndarray  # Standardized ranks and level indicators, of shape (n_factors, n_rows), for products.
    factor_owners: np.ndarray
    is_nominal: np.ndarray


def expand_columns(training_set: TrainingSet, dependence: RowDependence) -> ColumnExpansion:
    by_column, n_levels = training_set.columns.values.T, training_set.columns.n_levels
    is_missing, numeric = np.isnan(by_column), np.flatnonzero(n_levels == 0)
    values = _adjust_values(by_column[numeric], dependence.covariates)
    quantiles = _compute_quantiles(values)
    linear, quadratic = _expand_values(values, quantiles, numeric, dependence)

    codes = np.empty(by_column.shape, np.int32)
    codes[numeric] = 1 + quantiles * np.clip(training_set.n_rows // MIN_BIN_ROWS, 3, MAX_BINS)
    codes[n_levels > 0] = 1 + np.nan_to_num(by_column[n_levels > 0])
    codes[is_missing] = 0
    incomplete = np.flatnonzero(is_missing.any(axis=1))
    missing = Variables.from_values(is_missing[incomplete].astype(np.float64), incomplete, dependence)

    factors, owners = [quantiles], [numeric]
    if dependence.covariates.rank:  # Given covariates, the product of two rare columns would be that of their fits.
        off_mode_counts = np.count_nonzero(quantiles != np.median(quantiles, axis=1, keepdims=True), axis=1)
        factors[0] = quantiles * (off_mode_counts >= min(MIN_BIN_ROWS, RARE_FRACTION * len(codes.T)))[:, None]
    for column in np.flatnonzero(n_levels):
        counts = np.bincount(codes[column])
        frequent = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        frequent = frequent[: MAX_FACTOR_LEVELS if len(frequent) > 2 else 1]
        factors.append(codes[column] == frequent[:, None])
        owners.append(np.full(len(frequent), column))
    standardized = standardize_rows(dependence.covariates.remove_effects(np.concatenate(factors))).astype(np.float32)
    levels = Variables.from_codes(codes, dependence)
    return ColumnExpansion(linear, quadratic, levels, missing, standardized, np.concatenate(owners), n_levels > 0)


def expand_target(training_set: TrainingSet, dependence: RowDependence) -> tuple[Variables, Variables | None]:
    """Return the variables for the target's location, and in a regression also for its spread.

    Two classes have one variable, the indicator of the second.
    """
    y, owners = training_set.y, np.zeros(1, np.int64)
    if not training_set.task.has_classes:
        values = _adjust_values(y[None], dependence.covariates)
        return _expand_values(values, _compute_quantiles(values), owners, dependence)
    if training_set.n_classes == 2:
        return Variables.from_values(y[None].astype(np.float64), owners, dependence), None
    codes = np.minimum(np.argsort(-np.bincount(y), kind="stable").argsort(), MAX_CLASSES - 1)[y]
    indicators = (codes == np.arange(codes.max() + 1)[:, None]).astype(np.float64)
    sizes = indicators.sum(axis=1, keepdims=True)
    return Variables.from_responses((indicators - sizes / len(y)) / np.sqrt(sizes), dependence), None


def _adjust_values(values: np.ndarray, covariates: CovariateSpace) -> np.ndarray:
    """Replace each row by its residuals given `covariates`, so that their effects do not distort its ranks.

    A sparse or heavy-tailed row stays as it is, since the ranks of its residuals would mostly reflect the covariates.
    """
    if not covariates.rank:
        return values
    is_missing = np.isnan(values)
    scaled = np.nan_to_num(values)
    scaled /= np.maximum(np.abs(scaled).max(axis=1, keepdims=True), np.finfo(np.float64).tiny)
    means = scaled.sum(axis=1, keepdims=True) / np.count_nonzero(~is_missing, axis=1, keepdims=True)
    filled = standardize_rows(np.where(is_missing, means, scaled))
    for _ in range(IMPUTATION_ROUNDS if is_missing.any() else 0):
        filled -= is_missing * (covariates.remove_effects(filled) - filled.mean(axis=1, keepdims=True))
    residuals = standardize_rows(covariates.remove_effects(filled))
    masked = np.where(is_missing, np.nan, residuals)
    normality = np.vecdot(residuals, standardize_rows(ndtri(_compute_quantiles(masked)))) / values.shape[1]
    return np.where(((normality > MIN_RESIDUAL_CORRELATION) | ~residuals.any(axis=1))[:, None], masked, values)


def _compute_quantiles(values: np.ndarray) -> np.ndarray:
    """Return each row's midranks scaled into (0, 1), with 0.5 for missing values."""
    is_missing = np.isnan(values)
    observed_counts = np.maximum(np.count_nonzero(~is_missing, axis=1, keepdims=True), 1)
    quantiles = (rankdata(np.where(is_missing, np.inf, values), axis=1) - 0.5) / observed_counts
    quantiles[is_missing] = 0.5
    return quantiles


def _expand_values(
    values: np.ndarray, quantiles: np.ndarray, owners: np.ndarray, dependence: RowDependence
) -> tuple[Variables, Variables]:
    """Return the linear and quadratic variables. Nearly normal values give more power than their normal scores."""
    scores = standardize_rows(ndtri(quantiles))
    with np.errstate(over="ignore", invalid="ignore"):
        standardized = standardize_rows(values / np.abs(values).max(axis=1, keepdims=True))
        is_normal = np.vecdot(standardized, scores) > MIN_NORMAL_CORRELATION * values.shape[1] - NORMALITY_SLACK
    scores[is_normal] = standardized[is_normal]
    is_continuous = quantiles.var(axis=1) > MIN_CONTINUOUS_VARIANCE
    linear = Variables.from_values(scores, owners, dependence, is_continuous)
    return linear, Variables.from_values(linear.values * (linear.values - linear.skewness[:, None]), owners, dependence)
