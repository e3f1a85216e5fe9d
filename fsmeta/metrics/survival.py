"""Harrell's concordance index.

A survival target is one float for each row: its duration, negated if it is right-censored. The sign bit holds the
event indicator, so a duration of zero can be censored too.
"""

import numpy as np


def pack_target(durations: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Return the survival target of non-negative `durations` and the boolean `events`."""
    return np.copysign(durations, np.where(events, 1.0, -1.0))


def unpack_target(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the durations and the boolean event indicators."""
    return np.abs(y), ~np.signbit(y)


def rank_exits(y: np.ndarray) -> np.ndarray:
    """Return integers that order the rows by duration. At equal durations, events precede censored rows."""
    durations, events = unpack_target(y)
    return 2 * np.unique(durations, return_inverse=True)[1] + ~events


def has_comparable_pair(y: np.ndarray) -> bool:
    """Check whether some row is known to have outlasted the event of another."""
    durations, events = unpack_target(y)
    first = durations[events].min(initial=np.inf)
    return bool(((durations > first) | ((durations == first) & ~events)).any())


def compute_concordance(y: np.ndarray, risks: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    """Return the fraction of the comparable pairs in which the earlier event has the higher risk, or NaN without any.

    Equal risks count half, and a pair has the product of its rows' weights. It takes O(n log n) time.
    """
    if np.isnan(risks).any():
        raise ValueError("The predicted risks contain NaN.")
    exits = -rank_exits(y)
    order = np.argsort(exits, kind="stable")
    exits, weights = exits[order], np.ones(len(y)) if sample_weight is None else sample_weight[order]
    ranks, events = np.unique(risks, return_inverse=True)[1][order], unpack_target(y[order])[1]
    ends = np.searchsorted(exits, exits[events])  # Each event is comparable with the rows before this index.
    if not (total := weights[events] @ _accumulate_values(weights)[ends]):
        return np.nan
    lower, equal = _sum_prefix_weights(ranks, weights, ranks[events], ends)
    return float(weights[events] @ (lower + equal / 2) / total)


def _sum_prefix_weights(
    values: np.ndarray, weights: np.ndarray, queries: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each query, the weights of the integers in `values[:end]` that are lower and that are equal.

    This is a wavelet matrix: each step partitions `values` by one bit, and follows the range that matches the query.
    """
    starts, lower = np.zeros_like(ends), np.zeros(len(ends))
    for bit in reversed(range(int(values.max()).bit_length())):
        is_clear, is_query_set = values & (1 << bit) == 0, queries & (1 << bit) != 0
        counts, sums = _accumulate_values(is_clear), _accumulate_values(weights * is_clear)
        lower += is_query_set * (sums[ends] - sums[starts])
        starts, ends = (np.where(is_query_set, counts[-1] + x - counts[x], counts[x]) for x in (starts, ends))
        order = np.argsort(~is_clear, kind="stable")
        values, weights = values[order], weights[order]
    sums = _accumulate_values(weights)
    return lower, sums[ends] - sums[starts]


def _accumulate_values(values: np.ndarray) -> np.ndarray:
    return np.cumulative_sum(values, include_initial=True)
