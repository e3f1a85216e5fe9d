"""Pool the losses at a few subset sizes into an estimate of the loss at every size.

The loss is a smooth curve plus Gaussian deviations. The curves are proportional to `(max_size / size) ** b - 1`.
Their prior is uniform over `EXPONENTS` for b, and over the size at which the curve crosses the tolerance.
"""

import numpy as np
from scipy.special import boxcox, expit, logit

EXPONENTS = np.array([-1, 0.5, 0.7, 1, 1.4, 2, 2.8, 4, 6])  # With -1, every column adds the same.
MIN_CROSSING_SIZE, MAX_CROSSING_FRACTION, CROSSING_COUNT = 0.1, 0.999, 150
# The standard deviations around the curve. At each size: relative to the loss, and in tolerances.
RELATIVE_DEVIATION, MIN_DEVIATION = 0.25, 0.1
WALK_DEVIATION = 0.8  # In tolerances, of a random walk over the logarithm of the size. It permits plateaus.
GAIN_DEVIATION = 0.5  # No curve is negative, so negative losses share one more deviation, relative to themselves.


def pool_losses(
    sizes: np.ndarray, losses: np.ndarray, covariance: np.ndarray, max_size: float, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the posterior mean and variance of the loss at each of `sizes`, which are positive and ascending.

    `losses` is NaN at an untested size, and `covariance` is that of the others. The loss at `max_size` is zero.
    """
    is_tested, distances = np.isfinite(losses), np.log(max_size / sizes)
    observed, tested_distances = losses[is_tested] / tolerance, distances[is_tested]
    fractions = expit(np.linspace(logit(MIN_CROSSING_SIZE / max_size), logit(MAX_CROSSING_FRACTION), CROSSING_COUNT))
    exponents = EXPONENTS[:, None, None]
    curves = (boxcox(max_size / sizes, exponents) / boxcox(1 / fractions[:, None], exponents)).reshape(-1, len(sizes))
    deviations = (
        np.diag((RELATIVE_DEVIATION * observed) ** 2 + MIN_DEVIATION**2)
        + WALK_DEVIATION**2 * np.minimum.outer(tested_distances, tested_distances)
        + GAIN_DEVIATION**2 * np.outer(np.minimum(observed, 0), np.minimum(observed, 0))
    )
    precision, residuals = np.linalg.inv(covariance / tolerance**2 + deviations), observed - curves[:, is_tested]
    log_likelihoods = -np.vecdot(residuals @ precision, residuals) / 2
    weights = np.exp(log_likelihoods - log_likelihoods.max()) * np.tile(fractions * (1 - fractions), len(EXPONENTS))
    weights /= weights.sum()
    # The deviation at an untested size is interpolated between its tested neighbors.
    knots = -np.append(tested_distances, 0)
    interpolation = np.array([np.interp(-distances, knots, row) for row in np.eye(len(observed), len(knots))])
    curves += residuals @ precision @ deviations @ interpolation
    means, variances = weights @ curves, np.diag(deviations - deviations @ precision @ deviations) @ interpolation
    return tolerance * means, tolerance**2 * (variances + weights @ (curves - means) ** 2)
