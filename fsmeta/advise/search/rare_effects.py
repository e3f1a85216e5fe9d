"""Find columns whose effect cross-validation cannot show, because they depart from their mode in only a few rows.

A fold has such rows in its training part or in its test part, but seldom in both. The final model learns from them all.
"""

from typing import Any

import numpy as np
from scipy.stats import false_discovery_control, gamma

from fsmeta.data.training_set import TrainingSet

MAX_RARE_ROWS, MAX_RARE_FRACTION = 5, 0.02
FALSE_DISCOVERY_RATE, DRAW_COUNT = 0.2, 4000
RATE_CONFIDENCE = 0.95  # Of the upper bound on how often a rare value occurs.
MAX_RIDGE_COLUMNS, RIDGE_PENALTY = 1000, 1.0


def can_learn_rare_effects(estimator: Any) -> bool:
    """A tree with large leaves cannot."""
    return getattr(estimator, "min_samples_leaf", 1) <= MAX_RARE_ROWS


def find_rare_effects(train: TrainingSet, subset: np.ndarray, min_fraction: float, seed: int) -> np.ndarray:
    """Return the columns outside `subset` whose rare values have outlying residuals in a ridge fit of `subset`.

    Each may explain more than `min_fraction` of the target's variance.
    """
    if train.is_sparse:  # Nearly every column is rare, so cross-validation does show their joint effect.
        return subset[:0]
    encoded, owner = train.encoded, train.encoding.owner
    max_rows = min(MAX_RARE_ROWS, int(MAX_RARE_FRACTION * train.n_rows))
    modes = np.median(encoded[: 2 * max_rows + 1], axis=0)  # Exact for the columns that are rare.
    counts, is_kept = np.count_nonzero(encoded != modes, axis=0), np.isin(owner, subset)
    if not len(rare := np.flatnonzero((counts > 0) & (counts <= max_rows) & ~is_kept)):
        return rare
    targets = train.task.make_target_matrix(train.y, train.n_classes, is_minimal=True).T
    targets = targets - targets.mean(axis=0)
    residuals = _compute_residuals(encoded[:, np.flatnonzero(is_kept)[:MAX_RIDGE_COLUMNS]], targets)
    counts, signs = counts[rare], np.sign(encoded[:, rare] - modes[rare])
    squares = ((signs.T @ residuals) ** 2).sum(axis=1)
    draws = residuals[np.random.default_rng(seed).integers(train.n_rows, size=(max_rows, DRAW_COUNT))]
    null_squares = np.sort((draws.cumsum(axis=0) ** 2).sum(axis=2), axis=1)  # By row count.
    ranks = [np.searchsorted(null_squares[count - 1], each) for count, each in zip(counts, squares, strict=True)]
    q_values = false_discovery_control(1 - np.array(ranks) / (DRAW_COUNT + 1))
    explained = squares / counts**2 * gamma.ppf(RATE_CONFIDENCE, counts + 1)
    return np.unique(owner[rare[(q_values <= FALSE_DISCOVERY_RATE) & (explained > min_fraction * (targets**2).sum())]])


def _compute_residuals(X: np.ndarray, targets: np.ndarray) -> np.ndarray:
    X = X - X.mean(axis=0)
    return targets - X @ np.linalg.solve(X.T @ X + RIDGE_PENALTY * np.eye(X.shape[1]), X.T @ targets)
