"""Combine a forecast with verified gains: a normal prior with a normal likelihood."""

from typing import NamedTuple

import numpy as np

from fsmeta.advise.problem import FOLD_COUNT


class PosteriorWeights(NamedTuple):
    prior_scale: float  # The prior's standard deviation, in forecast spreads.
    error_floor: float  # The squared error that more folds do not reduce, as a fraction of the variance between folds.


# studies/meta/verification.py fits these two. Verification adds little if an exact landmarker has scored the same rows.
EXACT_WEIGHTS, INEXACT_WEIGHTS = PosteriorWeights(0.93, 0.81), PosteriorWeights(0.46, 0.19)
OTHER_METRIC_WEIGHTS = PosteriorWeights(2.0, 0.125)  # A wide prior, since the forecast is in the default metric.


def compute_posterior(
    prior: np.ndarray, spread: np.ndarray, fold_gains: np.ndarray, weights: PosteriorWeights
) -> tuple[np.ndarray, np.ndarray]:
    """Return the gains and their spreads. `fold_gains` has a leading axis of folds, and NaN for a failed fit."""
    gains = np.ma.clip(np.ma.masked_invalid(fold_gains), -1, 1)  # R² has no lower bound, and one row must not decide.
    count, mean = gains.count(axis=0), gains.mean(axis=0).filled(0.0)
    # A few folds may agree by chance, so the forecast's spread is added as a pseudo-observation.
    variance = (count * gains.var(axis=0).filled(0.0) + spread**2) / np.maximum(count, 1)
    variance = np.where(count > 1, variance, FOLD_COUNT * spread**2)  # One fold gives no variance estimate.
    error_variance = variance * (1 / np.maximum(count, 1) + weights.error_floor)
    prior_variance = (weights.prior_scale * spread) ** 2
    # A deviation beyond the sampling error indicates that the prior is misspecified for this dataset.
    prior_variance += np.maximum((mean - prior) ** 2 - error_variance, 0)
    weight = np.where(count > 0, prior_variance / (prior_variance + error_variance), 0)
    return prior + weight * (mean - prior), np.sqrt((1 - weight) * spread**2 + weight * error_variance)
