import numpy as np
import pytest
from scipy.stats import norm

from fsmeta.evaluation.jackknife import estimate_correlations
from fsmeta.evaluation.loss_curve import pool_losses

SIZES, TESTED_SIZES, TOLERANCE = np.arange(8.0, 128), [8, 16, 32, 64], 0.005
SHAPES = {
    "power": 0.03 * (8 / SIZES) ** 1.5,
    "linear": 0.02 * (1 - SIZES / 128),
    "step": np.where(SIZES < 25, 0.1, 0),
}


def draw_estimates(losses, error, seed):
    """Half of the variance is that of the reference, which all sizes share."""
    covariance, is_tested = error**2 * (np.eye(4) + 1) / 2, np.isin(SIZES, TESTED_SIZES)
    observed = np.full(len(SIZES), np.nan)
    observed[is_tested] = np.random.default_rng(seed).multivariate_normal(losses[is_tested], covariance)
    return pool_losses(SIZES, observed, covariance, 128, TOLERANCE)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("error", [0.0005, 0.003])
def test_smallest_accepted_size_is_within_the_tolerance(shape, error):
    losses, excess_count = SHAPES[shape], 0
    for seed in range(50):
        means, variances = draw_estimates(losses, error, seed)
        excess_count += any(losses[means + norm.ppf(0.9) * np.sqrt(variances) <= TOLERANCE][:1] > TOLERANCE)
    assert excess_count <= 8


def test_pooled_estimate_is_more_precise_than_that_of_one_size():
    index = np.searchsorted(SIZES, 64)
    errors = [draw_estimates(SHAPES["power"], 0.004, seed)[0][index] - SHAPES["power"][index] for seed in range(50)]
    assert np.sqrt(np.mean(np.square(errors))) < 0.7 * 0.004


def test_correlations_equal_those_of_the_replicates():
    replicates = np.random.default_rng(0).normal(size=(3, 40)) + np.random.default_rng(1).normal(size=40)
    differences = [[np.r_[row.mean(), row]] for row in replicates]
    np.testing.assert_allclose(estimate_correlations(differences), np.corrcoef(replicates))
