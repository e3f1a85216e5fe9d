"""Recursive elimination of units by their gain in a small boosting model, given the required columns."""

from typing import NamedTuple

import numpy as np

from fsmeta.data.column_space import ColumnSpace
from fsmeta.data.training_set import TrainingSet
from fsmeta.selectors.constrained.boosting import SmallBoosting, take_encoded_columns
from fsmeta.selectors.constrained.ordering import Ordering, extend_order


class _Round(NamedTuple):
    tree_count: int
    kept_fraction: float


COARSE_ROUND, FINE_ROUND, MAX_FINE_UNITS, MIN_UNITS = _Round(12, 0.4), _Round(24, 0.75), 60, 5
GAIN_DECAY = 0.5  # The weight of the previous rounds' gains, which average out the random thresholds.
SHADOW_COUNT, SHADOW_FACTOR = 10, 1.5  # A free unit must gain this much more than any shuffled copy of one.


def order_by_boosting_elimination(train: TrainingSet, space: ColumnSpace, seed: int) -> Ordering:
    """Drop the units with the least gain for their weight. Each fit starts from a model of the required columns."""
    model, required, rng = SmallBoosting(train, seed), space.required_columns, np.random.default_rng(seed)
    offsets = model.compute_margins(take_encoded_columns(train, required)) if len(required) else None
    order = rng.permutation(np.setdiff1d(space.units, space.units[required]))  # It breaks ties.
    count, gains, chance_gain = len(order), np.zeros(train.width), 0.0
    while count:
        tree_count, kept_fraction = COARSE_ROUND if count > MAX_FINE_UNITS else FINE_ROUND
        indices = train.encoding.get_encoded_indices(np.union1d(space.expand_units(order[:count]), required))
        units = space.units[train.encoding.owner[indices]]
        free = indices[space.is_free[units]]
        shadows = rng.permuted(train.encoded[:, rng.choice(free, SHADOW_COUNT if len(free) else 0)], axis=0)
        X = np.hstack([train.encoded[:, indices], shadows], dtype=np.float32)
        fractions = model.compute_gains(X, offsets, tree_count, int(rng.integers(2**31)))
        fractions /= fractions.sum() or 1
        gains = GAIN_DECAY * gains + np.bincount(units, fractions[: len(units)], train.width)
        chance_gain = GAIN_DECAY * chance_gain + SHADOW_FACTOR * fractions[len(units) :].max(initial=0)
        is_free_noise = space.is_free & (gains <= chance_gain * np.bincount(space.units, minlength=train.width))
        priorities = gains / np.where(is_free_noise, space.tempered_weights.max(), space.tempered_weights)
        order[:count] = order[np.argsort(-priorities[order[:count]], kind="stable")]
        count = int(kept_fraction * count) if kept_fraction * count >= MIN_UNITS else 0
    return Ordering(extend_order(order, train.width))
