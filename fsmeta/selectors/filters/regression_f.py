"""The F test of each column against a numeric target."""

import numpy as np
from scipy.special import betainc, betaincinv

from fsmeta.compiled import jit_reordered

MIN_WITHIN = 1e-15  # The least unexplained sum of squares, relative to the explained one, so that F is always finite.
MIN_P_VALUE = 1e-100


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def compute_regression_f(
    by_column: np.ndarray, n_levels: np.ndarray, y: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """Return each column's F statistic with one numerator degree of freedom, on the rows where it is not missing."""
    sizes, explained = np.empty(len(by_column)), np.empty(len(by_column))
    _compute_squared_correlations(by_column, y, weights, sizes, explained)
    for column in n_levels.nonzero()[0]:
        explained[column] = _compute_equivalent_r2(
            by_column[column], y, np.ones(len(y)) if weights is None else weights
        )
    return np.fmax(explained / np.maximum(1 - explained, MIN_WITHIN) * (sizes - 2), 0)  # NaN becomes 0.


def _compute_equivalent_r2(cells: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    """Return the R² at which a numeric column has the p-value of this nominal column's analysis of variance."""
    is_observed = ~np.isnan(cells)
    codes, y, weights = cells[is_observed].astype(np.int64), y[is_observed], weights[is_observed]
    sizes = np.bincount(codes, weights)
    size, level_count = sizes.sum(), np.count_nonzero(sizes)
    if not 1 < level_count < size or np.ptp(y) == 0:
        return 0.0
    y = y - weights @ y / size
    residuals = y - (np.bincount(codes, weights * y) / sizes)[codes]
    unexplained = np.clip(weights @ residuals**2 / (weights @ y**2), MIN_WITHIN, 1)
    shape = (size - level_count) / 2, (level_count - 1) / 2
    p_value = betainc(*shape, unexplained)
    if p_value > MIN_P_VALUE:
        return 1 - betaincinv(size / 2 - 1, 0.5, p_value)
    # Before it underflows, extrapolate the p-value as proportional to `unexplained ** shape[0]`.
    excess = (unexplained / betaincinv(*shape, MIN_P_VALUE)) ** (shape[0] / (size / 2 - 1))
    return 1 - betaincinv(size / 2 - 1, 0.5, MIN_P_VALUE) * excess


@jit_reordered
def _compute_squared_correlations(
    by_column: np.ndarray, y: np.ndarray, weights: np.ndarray | None, sizes: np.ndarray, explained: np.ndarray
) -> None:
    """Write each column's total weight and R². Offsets from the first observed row avoid cancellation in one pass."""
    for column in range(len(by_column)):
        cells, first = by_column[column], 0
        while first < len(y) - 1 and np.isnan(cells[first]):
            first += 1
        x_origin, y_origin = cells[first], y[first]
        size = x_sum = y_sum = xx = yy = xy = 0.0
        for row in range(len(y)):
            is_missing, weight = np.isnan(cells[row]), 1.0 if weights is None else weights[row]
            dx, dy, weight = cells[row] - x_origin, y[row] - y_origin, 0.0 if is_missing else weight
            dx = 0.0 if is_missing else dx
            size, x_sum, y_sum = size + weight, x_sum + weight * dx, y_sum + weight * dy
            xx, yy, xy = xx + weight * dx * dx, yy + weight * dy * dy, xy + weight * dx * dy
        covariance = xy - x_sum * y_sum / size
        sizes[column] = size
        explained[column] = covariance / (xx - x_sum**2 / size) * (covariance / (yy - y_sum**2 / size))
