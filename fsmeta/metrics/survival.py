"""Harrell's concordance index.

A survival target is one float for each row: its duration, negated if it is right-censored. The sign bit holds the
event indicator, so a duration of zero can be censored too.
"""

import numpy as np

from fsmeta.compiled import jit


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
    exits, ranks = rank_exits(y), np.unique(risks, return_inverse=True)[1]
    order = np.argsort(-exits)
    weights = np.ones(len(y)) if sample_weight is None else sample_weight[order].astype(np.float64)
    concordant, total = _sum_pair_weights(exits[order], ranks[order], weights, *np.zeros((2, len(y) + 1)))
    return concordant / total if total else np.nan


@jit
def _sum_pair_weights(
    exits: np.ndarray, ranks: np.ndarray, weights: np.ndarray, by_rank: np.ndarray, tree: np.ndarray
) -> tuple[float, float]:
    """Return the weights of the concordant and of the comparable pairs. `exits` are those of `rank_exits`, descending.

    `by_rank` sums the weights of the rows with later exits by the rank of their risk. `tree` is its Fenwick tree.
    """
    concordant = total = later_weight = 0.0
    later_count = 0
    for row in range(len(exits)):
        while exits[later_count] > exits[row]:
            weight, node = weights[later_count], ranks[later_count] + 1
            by_rank[node - 1] += weight
            while node < len(tree):
                tree[node] += weight
                node += node & -node
            later_weight += weight
            later_count += 1
        if exits[row] % 2 == 0:  # An event.
            lower_weight, node = by_rank[ranks[row]] / 2, ranks[row]
            while node:
                lower_weight += tree[node]
                node &= node - 1
            concordant += weights[row] * lower_weight
            total += weights[row] * later_weight
    return concordant, total
