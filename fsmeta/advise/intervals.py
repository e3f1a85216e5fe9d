"""Intervals for measured scores, and the choice of the best model."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import stdtrit

from fsmeta.advise.schema import BestModel
from fsmeta.evaluation.jackknife import MeanEstimate, estimate_mean
from fsmeta.evaluation.scoring import Scorer

INTERVAL_QUANTILE = 0.95  # For a 90% interval.
BOOTSTRAP_COUNT = 1000
# The variance between fits on different rows that adds to the test rows' sampling variance, as a multiple of the
# variance among the folds. benchmarks/measurement.py checks the resulting coverage.
REFIT_VARIANCE_FACTOR = 0.2


def compute_half_width(fold_scores: Sequence[np.ndarray], test_overlap: float = 1.0, min_error: float = 0.0) -> float:
    """Return the half-width of the 90% interval of the mean. A row is tested `test_overlap` times on average."""
    estimate = estimate_mean(fold_scores)
    error = compute_total_error(estimate, test_overlap, min_error)
    return float(stdtrit(estimate.degrees_of_freedom, INTERVAL_QUANTILE) * error)


def compute_min_error(scorer: Scorer, row_count: int) -> float:
    """Return one row's contribution to the score. Near a perfect score, the jackknife's error is below it."""
    return scorer.scale / row_count


def compute_total_error(estimate: MeanEstimate, test_overlap: float, min_error: float) -> float:
    """Return the standard error that includes the variance between fits on different rows, at least `min_error`."""
    refit_variance = estimate.fold_values.var(ddof=1) if len(estimate.fold_values) > 1 else 0.0
    error = np.sqrt(test_overlap * estimate.standard_error**2 + REFIT_VARIANCE_FACTOR * refit_variance)
    return float(np.maximum(error, min_error))


def choose_best_model(
    fold_scores: Mapping[str, Sequence[np.ndarray]],
    sign: int,
    seed: int,
    max_score: float = np.inf,
    min_error: float = 0.0,
) -> BestModel:
    """Choose the model with the highest mean, and subtract the optimism of that choice.

    This is bootstrap bias-corrected cross-validation (Tsamardinos et al., 2018) over the jackknife's blocks: each
    resample of blocks chooses a model, which is then scored on the blocks outside the resample.
    """
    means = {model: estimate_mean(scores).mean for model, scores in fold_scores.items()}
    best = max(means, key=means.__getitem__)
    blocks = np.array([np.concatenate(list(map(_compute_pseudovalues, scores))) for scores in fold_scores.values()])
    blocks = blocks[:, np.isfinite(blocks).all(axis=0)]
    optimism = 0.0
    if (block_count := blocks.shape[1]) > 2:
        counts = np.random.default_rng(seed).multinomial(block_count, [1 / block_count] * block_count, BOOTSTRAP_COUNT)
        shortfalls = blocks[list(means).index(best)] - blocks[(counts @ blocks.T).argmax(axis=1)]
        optimism = max(float(shortfalls[counts == 0].mean()), 0.0)
    score, half_width = means[best] - optimism, compute_half_width(fold_scores[best], min_error=min_error)
    low, high = sorted(round_score(sign * min(bound, max_score)) for bound in (score - half_width, score + half_width))
    return BestModel(best, round_score(sign * score), (low, high))


def round_score(value: float) -> float:
    """Round to six significant digits, since a metric may be in any unit."""
    return float(f"{value:z.6g}")


def _compute_pseudovalues(scores: np.ndarray) -> np.ndarray:
    """Convert a fold's score and its replicates to each block's own contribution, centered on the score."""
    replicates = scores[1:]
    return scores[0] + (len(replicates) - 1) * (np.nanmean(replicates) - replicates) if len(replicates) else scores
