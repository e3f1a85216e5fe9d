"""Combination of a column's p-values, and false discovery rate control across columns."""

import numpy as np
from scipy.stats import false_discovery_control

STOREY_THRESHOLD = 0.1  # A low threshold keeps the estimate stable if columns are correlated (Blanchard and Roquain).
# A shared factor's chance correlation with the target lowers all p-values, which Storey's estimate takes for signal.
MAX_ESTIMATED_SIGNALS = 100
ADAPTATION_FDR = 0.1
PRIOR_COLUMN_COUNT = 5  # The number of discovered columns that the prior weights are worth.
MAX_DIRECTION_BALANCE = 0.5  # The rarer direction keeps at least a quarter of the level.


def combine_p_values(p_values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Apply the weighted Simes test to each row of `p_values`. A test with NaN passes its weight on to the others."""
    weights = np.where(np.isnan(p_values), 0, weights)
    order = p_values.argsort(axis=1)  # NaN is last.
    cumulative = np.take_along_axis(weights, order, axis=1).cumsum(axis=1)
    return np.fmin.reduce(
        np.take_along_axis(p_values, order, axis=1) * cumulative[:, -1:] / cumulative, axis=1, initial=1
    )


def adapt_weights(p_values: np.ndarray, weights: np.ndarray, is_counted: np.ndarray) -> np.ndarray:
    """Return weights for each column, shifted to the tests that discover the other columns of the mask `is_counted`."""
    is_discovered = is_counted & (false_discovery_control(combine_p_values(p_values, weights)) <= ADAPTATION_FDR)
    votes = np.zeros(p_values.shape)
    evidence = np.nan_to_num(weights / np.maximum(p_values[is_discovered], 1e-300))
    votes[is_discovered] = evidence / evidence.sum(axis=1, keepdims=True)
    return PRIOR_COLUMN_COUNT * weights / max(weights.sum(), 1) + (votes.sum(axis=0) - votes)


def weight_directions(p_values: np.ndarray, signs: np.ndarray, is_counted: np.ndarray) -> np.ndarray:
    """Split each two-sided test's level between its tails as the `signs` of the other columns of `is_counted` are."""
    votes = signs * is_counted
    balance = (votes.sum() - votes) / (PRIOR_COLUMN_COUNT + np.abs(votes).sum() - np.abs(votes))
    return np.minimum(p_values / (1 + signs * np.clip(balance, -MAX_DIRECTION_BALANCE, MAX_DIRECTION_BALANCE)), 1)


def compute_q_values(p_values: np.ndarray) -> np.ndarray:
    """Return Benjamini-Hochberg adjusted p-values times Storey's estimate of the fraction of null hypotheses."""
    estimate = (1 + int(np.count_nonzero(p_values > STOREY_THRESHOLD))) / (1 - STOREY_THRESHOLD)
    null_count = max(estimate, len(p_values) - MAX_ESTIMATED_SIGNALS)
    adjusted = false_discovery_control(p_values)
    # Storey's procedure controls the rate only for p-values up to its threshold.
    adapted = np.maximum(
        adjusted * min(null_count / len(p_values), 1), np.where(p_values > STOREY_THRESHOLD, p_values, 0)
    )
    return np.minimum(adjusted, adapted)
