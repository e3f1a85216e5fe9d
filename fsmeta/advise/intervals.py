"""Intervals for measured scores, and the optimism of choosing the best model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.jackknife import estimate_mean
from fsmeta.evaluation.scoring import Scorer

INTERVAL_QUANTILE = 0.95  # For a 90% interval.
BOOTSTRAP_COUNT = 1000
# The variance between fits on different rows that adds to the test rows' sampling variance, as a multiple of the
# variance among the folds. benchmarks/measurement.py checks the resulting coverage.
REFIT_VARIANCE_FACTOR = 0.2


class Difference(NamedTuple):
    """A mean over folds of scores or of paired differences, in which higher is better."""

    mean: float
    standard_error: float
    degrees_of_freedom: int

    @property
    def half_width(self) -> float:
        """That of the 90% interval."""
        return self.mean - self.compute_lower_bound(INTERVAL_QUANTILE)

    def compute_lower_bound(self, confidence: float) -> float:
        """Return the one-sided confidence bound, or NaN if it is undefined."""
        return float(self.mean - stdtrit(self.degrees_of_freedom, confidence) * self.standard_error)

    def get_interval(self, sign: int) -> tuple[float, float]:
        """Return the 90% interval of `sign` times the mean."""
        return round_score(sign * self.mean - self.half_width), round_score(sign * self.mean + self.half_width)


def estimate_difference(
    scores: Sequence[np.ndarray],
    references: Sequence[np.ndarray] | None,
    scorer: Scorer,
    training_set: TrainingSet,
    tested: np.ndarray,
    fold_fraction: float = 1.0,
) -> Difference:
    """Average `scores` minus `references`, by fold. `tested` lists the test rows of all folds in `training_set`."""
    estimate = estimate_mean(scores if references is None else list(map(np.subtract, scores, references, strict=True)))
    distinct = list_distinct_rows(tested)  # A row that is tested repeatedly counts once.
    refit_variance = estimate.fold_values.var(ddof=1) / fold_fraction if len(estimate.fold_values) > 1 else 0.0
    variance = len(tested) / len(distinct) * estimate.standard_error**2 + REFIT_VARIANCE_FACTOR * refit_variance
    standard_error = np.maximum(np.sqrt(variance), compute_min_error(scorer, training_set, distinct))
    degrees = estimate.degrees_of_freedom
    if fold_fraction < 1 and refit_variance:  # Two or three folds estimate that variance badly (Satterthwaite).
        refit_share = REFIT_VARIANCE_FACTOR * refit_variance / variance
        degrees = round(min(degrees, (len(estimate.fold_values) - 1) / refit_share**2))
    return Difference(estimate.mean, float(standard_error), degrees)


def list_distinct_rows(indices: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.bincount(indices))  # As `np.unique`, whose hash table is slow for many distinct values.


def compute_min_error(scorer: Scorer, training_set: TrainingSet, tested: np.ndarray) -> float:
    """Return one row's contribution to a score, since equal scores on few rows do not show a difference of zero.

    A row of a rare class contributes most, as in a metric that weights the classes equally. `tested` has no repeats.
    """
    counts = training_set.task.count_class_rows(training_set.y[tested])
    return float(scorer.scale / (2 * counts.min() if len(counts) == 2 else counts.sum()))


def estimate_optimism(fold_scores: Sequence[Sequence[np.ndarray]], seed: int) -> float:
    """Return by how much the mean of the first model is inflated by its having been chosen as the best.

    This is bootstrap bias-corrected cross-validation (Tsamardinos et al., 2018) over the jackknife's blocks: each
    resample of blocks chooses a model, which is then scored on the blocks outside the resample.
    """
    blocks = np.array([np.concatenate(list(map(_compute_pseudovalues, scores))) for scores in fold_scores])
    blocks = blocks[:, np.isfinite(blocks).all(axis=0)]
    if (block_count := blocks.shape[1]) <= 2:
        return 0.0
    counts = np.random.default_rng(seed).multinomial(block_count, [1 / block_count] * block_count, BOOTSTRAP_COUNT)
    shortfalls = blocks[0] - blocks[(counts @ blocks.T).argmax(axis=1)]
    return max(float(shortfalls[counts == 0].mean()), 0.0)


def round_score(value: float) -> float:
    """Round to six significant digits, since a metric may be in any unit."""
    return float(f"{value:z.6g}")


def _compute_pseudovalues(scores: np.ndarray) -> np.ndarray:
    """Convert a fold's score and its replicates to each block's own contribution, centered on the score."""
    replicates = scores[1:]
    return scores[0] + (len(replicates) - 1) * (np.nanmean(replicates) - replicates) if len(replicates) else scores
