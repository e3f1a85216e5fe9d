"""Forward selection in units, by score tests in a linear or an additive model."""

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from fsmeta.data.column_space import ColumnSpace, FeasibleSubset
from fsmeta.data.training_set import TrainingSet
from fsmeta.selectors.constrained.ordering import Ordering, extend_order
from fsmeta.selectors.constrained.regression import Gains, StepwiseRegression

MAX_TERMS = 300  # Later units are ordered by their gain at that point.
REFIT_GROWTH = 1.4  # The model is refitted whenever its unit count has grown by this factor.
NOISE_FACTOR = 2.0  # A unit lowers the loss on new rows if its gain exceeds its gain by chance by this factor.
MIN_GAIN_FRACTION = 0.6  # Of its gain per degree of freedom, that a unit is credited with when cost is minimized.
# The i-th of p units is tested at the level `FALSE_DISCOVERY_RATE` * i / p, up to `MAX_SIGNIFICANCE`.
FALSE_DISCOVERY_RATE, MAX_SIGNIFICANCE = 0.5, 0.05
COSINE_COUNT, LINEAR_SCALE = 3, 0.3  # A smaller scale of the linear term is a larger penalty on it.


def order_by_forward_selection(train: TrainingSet, space: ColumnSpace, seed: int) -> Ordering:
    """Add the unit that lowers the deviance of a linear model most for its weight, as long as the limits allow."""
    return _select_forward(train, space, train.encoded.T, train.encoding.owner)


def order_by_additive_selection(train: TrainingSet, space: ColumnSpace, seed: int) -> Ordering:
    """Like `order_by_forward_selection`, with a smooth function of each numeric column: cosines of its ranks."""
    encoded, owner = train.encoded.T, train.encoding.owner
    is_curved = ((encoded > encoded.min(axis=1)[:, None]) & (encoded < encoded.max(axis=1)[:, None])).any(axis=1)
    ranks = rankdata(encoded[is_curved], axis=1).astype(np.float32)
    angles = np.pi * (ranks - ranks.min(axis=1)[:, None]) / np.ptp(ranks, axis=1)[:, None]
    cosines = [np.cos(frequency * angles) for frequency in range(1, COSINE_COUNT + 1)]
    terms = np.vstack([encoded * np.where(is_curved, LINEAR_SCALE, 1)[:, None], *cosines], dtype=np.float32)
    return _select_forward(train, space, terms, np.concatenate([owner, *[owner[is_curved]] * COSINE_COUNT]))


def _select_forward(train: TrainingSet, space: ColumnSpace, terms: np.ndarray, owner: np.ndarray) -> Ordering:
    results = (
        _add_units(train, space, StepwiseRegression(train, terms, space.units[owner]), weights)
        for weights in space.list_weightings()
    )
    return max(results, key=lambda result: result[1])[0]


def _add_units(
    train: TrainingSet, space: ColumnSpace, model: StepwiseRegression, weights: np.ndarray
) -> tuple[Ordering, float]:
    """Also return by how much the useful units together exceed their critical values."""
    subset, max_terms = FeasibleSubset(space, train), min(MAX_TERMS, train.n_rows)
    is_open = (space.units == np.arange(train.width)) & ~subset.is_kept
    order, sizes, totals, candidate_count = list[int](), [0], [0.0], max(is_open.sum(), 1)
    model.fit_terms()
    for unit in np.unique(space.units[space.required_columns]).tolist():
        model.add_unit(unit, max_terms // 2)
    refit_count = 0 if model.included else 1
    while True:
        if len(order) >= refit_count and subset.size < space.max_size:
            model.fit_terms()
            refit_count = max(int(REFIT_GROWTH * len(order)), len(order) + 1)
        gains = model.compute_gains()
        margins = _compute_margins(gains, min(FALSE_DISCOVERY_RATE * len(sizes) / candidate_count, MAX_SIGNIFICANCE))
        excess = gains.total - NOISE_FACTOR * gains.by_chance
        if space.minimizes_cost:  # Many cheap columns with doubtful gains may replace an expensive one.
            excess = np.maximum(excess, MIN_GAIN_FRACTION * gains.total / np.maximum(gains.degrees_of_freedom, 1))
        is_free_noise = space.is_free & (_compute_margins(gains, MAX_SIGNIFICANCE / candidate_count) <= 0)
        divisors = np.where(is_free_noise, weights.max(), weights)
        priorities = excess / np.where(excess > 0, divisors, np.maximum(gains.by_chance, 1e-12))
        ranked = np.flatnonzero(is_open)[np.argsort(-priorities[is_open], kind="stable")]
        best = next(filter(subset.can_add, ranked.tolist()), None) if subset.size < space.max_size else None
        if best is None or len(model.included) >= max_terms:
            # With more columns than rows the tests have too little power to justify fewer than `max_count`.
            is_filled = space.max_count is not None and train.width > train.n_rows
            useful_count = subset.size if is_filled else sizes[int(np.argmax(totals))]
            if best is not None and useful_count == subset.size:  # `max_terms` ended the search, and not the signal.
                useful_count += int(np.isin(space.units, ranked[excess[ranked] > 0]).sum())
            return Ordering(extend_order([*order, *ranked], train.width), useful_count), max(totals)
        subset.add_unit(best)
        model.add_unit(best, max_terms)
        is_open[best] = False
        order.append(best)
        sizes.append(subset.size)
        totals.append(totals[-1] + margins[best])


def _compute_margins(gains: Gains, significance: float) -> np.ndarray:
    """Return each unit's chi-squared statistic minus its critical value, by Wilson and Hilferty's approximation."""
    degrees = np.maximum(gains.degrees_of_freedom, 1)
    critical = degrees * (1 - 2 / (9 * degrees) - ndtri(significance) * np.sqrt(2 / (9 * degrees))) ** 3
    return gains.total / np.maximum(gains.by_chance, 1e-12) * degrees - critical
