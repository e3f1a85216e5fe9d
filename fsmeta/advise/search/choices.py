"""Two ways to choose a subset with a search: the smallest within the tolerance, and the best."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fsmeta.advise.intervals import compute_min_error
from fsmeta.advise.models import TREE_MODELS
from fsmeta.advise.search.paths import OWN_IMPORTANCE, SelectorSpec, list_default_orders, list_halving_sizes
from fsmeta.advise.search.pooling import pool_points
from fsmeta.advise.search.size_search import Curve, CurvePoint, SizeSearch
from fsmeta.meta.goals import DEFAULT_TOLERANCE

CONFIDENCE = 0.9  # One-sided.
REJECTION_CONFIDENCE = 0.8  # That a size is too small, for the search to skip all smaller halving sizes.
GAIN_CONFIDENCE = 0.7  # That a subset beats all columns, for it to be advised without a limit that requires one.
STEEP_LOSS = 3.0  # In tolerances. Halving ends at such a loss, and bisection finds where the loss rises to it.
MAX_BISECTIONS, MAX_CONFIRMATIONS = 3, 3
CHEAP_FRACTION = 1 / 8  # A size below this fraction of the largest is always worth a bisection.
OPEN_RATIO = 2.0  # Folds are added while the accepted size exceeds the best estimate by this factor.

type RankingSource = Callable[[], Sequence[SelectorSpec]]  # Returns selectors and settings, the best first.


class Choice(NamedTuple):
    chosen: CurvePoint | None  # None for all columns.
    best_estimate: CurvePoint | None = None  # What would be chosen with less confidence.
    tolerance: float | None = None  # If the choice depends on one.
    is_within_tolerance: bool = False


def find_compact_subset(search: SizeSearch, list_rankings: RankingSource) -> Choice:
    """Find the fewest columns, or the lowest cost, whose loss is within the tolerance at `CONFIDENCE`."""
    curves = _make_curves(search, list_rankings)
    while True:
        for curve in curves:
            _halve_size(search, curve)
        if not (_is_open(search, curves) and search.add_fold(curves)):
            break
    for curve in curves:
        _refine_size(search, curve)
    tolerance, (chosen, estimate) = search.problem.get_tolerance(search.lead), _choose_smallest(search, curves)
    is_within_tolerance = chosen is not None and search.plan.supports_bound
    if not is_within_tolerance and search.problem.space.has_limits:  # The best feasible subset is then the nearest.
        return _choose_best(search, curves)._replace(tolerance=tolerance)
    if estimate := chosen if is_within_tolerance else estimate:  # The curve must show the same figure as the bound.
        curve = estimate.curve
        points = _pool_points(search, curve)
        curve.points = {each.size: each for each in points if each.size in (estimate.size, *curve.points)}
    return Choice(chosen if is_within_tolerance else None, estimate, tolerance, is_within_tolerance)


def find_best_subset(search: SizeSearch, list_rankings: RankingSource) -> Choice:
    """Halve the size along each curve until the score clearly falls, and choose the highest."""
    curves = _make_curves(search, list_rankings)
    for curve in curves:
        for size in _list_sizes(search):
            best_gain = max((point.gain.mean for point in _list_points([curve])), default=-float("inf"))
            point = search.score_size(curve, size)
            if search.train.is_sparse:  # Screened noise can make a size score worse than much smaller ones.
                continue
            if point is None or point.gain.compute_lower_bound(1 - REJECTION_CONFIDENCE) < best_gain:
                break
    return _choose_best(search, curves)


def _make_curves(search: SizeSearch, list_rankings: RankingSource) -> list[Curve]:
    orders, space = list_default_orders(search.model), search.problem.space
    # The importances of a linear model ignore cheaper substitutes, and no importances are given a required column.
    weighs_own_gains = space.is_sized_by_cost and not space.required and search.model.family in TREE_MODELS
    if search.has_importances and (weighs_own_gains or not space.is_constrained):
        return search.make_curves([(OWN_IMPORTANCE, {})], 1)
    if space.is_constrained or search.model.family in TREE_MODELS:
        return search.make_curves(orders, search.plan.curve_count)
    return search.make_curves(list_rankings() or orders, search.plan.curve_count)


def _list_sizes(search: SizeSearch) -> list[int]:
    """On a wide table, start where the rows outnumber the columns. Larger fits are slow, and mostly fit noise."""
    space, train = search.problem.space, search.train
    max_size = space.get_search_size(train.n_rows)
    sizes = list_halving_sizes(max_size)[0 if space.has_limits else 1 :] if max_size else []
    if not (train.is_sparse or space.is_sized_by_cost or space.has_limits):
        sizes = [size for size in sizes if size <= train.n_rows]
    return [*sizes, 0] if len(space.required_columns) else sizes


def _halve_size(search: SizeSearch, curve: Curve) -> None:
    for size in _list_sizes(search):
        if _exceeds_loss(search, search.score_size(curve, size), STEEP_LOSS) and not search.train.is_sparse:
            break  # Among sparse columns, much smaller sizes can recover from the loss that screened noise causes.


def _exceeds_loss(search: SizeSearch, point: CurvePoint | None, factor: float) -> bool:
    """Return whether `point` failed, or its own loss clearly exceeds `factor` times the tolerance."""
    return not (point and _compute_loss_bound(point, 1 - REJECTION_CONFIDENCE) <= factor * _get_loss_unit(search))


def _is_open(search: SizeSearch, curves: Sequence[Curve]) -> bool:
    """Return whether more test rows might give a much smaller subset."""
    chosen, estimate = _choose_smallest(search, curves)
    if estimate is None:
        return not (search.lead and _list_points(curves))
    if chosen is None:  # A rare class may have too few rows for any bound.
        min_error = compute_min_error(search.problem.scorer, search.train, np.arange(search.train.n_rows))
        return min_error <= _get_loss_unit(search)
    return chosen.size > OPEN_RATIO * max(estimate.size, 1)


def _refine_size(search: SizeSearch, curve: Curve) -> None:
    """Bisect around the accepted size where that is cheap or the loss rises steeply, and then test that size.

    If the next smaller tested size is not clearly too small, a test would add little to the interpolation.
    """
    max_size = search.problem.space.get_search_size(search.train.n_rows)
    for step in range(MAX_BISECTIONS + MAX_CONFIRMATIONS):
        chosen = _choose_smallest(search, [curve])[0]
        accepted = chosen.size if chosen else max_size
        lower = max((size for size in curve.points if size < accepted), default=accepted)
        upper = min((size for size in curve.points if size >= accepted), default=max_size)
        if (
            lower < (size := round((lower * upper) ** 0.5)) < upper
            and step < MAX_BISECTIONS
            and (size <= CHEAP_FRACTION * max_size or _exceeds_loss(search, curve.points[lower], STEEP_LOSS))
        ):
            search.score_size(curve, size)
        elif accepted < upper and _exceeds_loss(search, curve.points[lower], 1):
            search.score_size(curve, accepted)
        else:
            break


def _get_loss_unit(search: SizeSearch) -> float:
    """Return the tolerance, or a positive substitute for one of zero."""
    return search.problem.get_tolerance(search.lead) or DEFAULT_TOLERANCE * search.problem.scorer.scale


def _pool_points(search: SizeSearch, curve: Curve) -> list[CurvePoint]:
    return pool_points(search, curve, _get_loss_unit(search))


def _compute_loss_bound(point: CurvePoint, confidence: float) -> float:
    return -point.gain.compute_lower_bound(confidence)


def _list_points(curves: Sequence[Curve]) -> list[CurvePoint]:
    return [point for curve in curves for point in curve.points.values() if point]


def _choose_smallest(search: SizeSearch, curves: Sequence[Curve]) -> tuple[CurvePoint | None, CurvePoint | None]:
    """Return the cheapest point whose loss is within the tolerance at `CONFIDENCE`, and the cheapest on average."""
    problem, lead = search.problem, search.lead
    pooled = [_pool_points(search, curve) for curve in curves] if problem.tolerance is not None or lead else []

    def compute_priority(point: CurvePoint) -> tuple[float, int, float]:
        subsets = search.select_subsets(point.curve, point.size) if len(curves) > 1 else []
        return sum(map(problem.space.compute_cost, subsets)), sum(map(len, subsets)), -point.gain.mean

    def choose_point(confidence: float) -> CurvePoint | None:
        accepted = (
            next(
                (each for each in points if _compute_loss_bound(each, confidence) <= problem.get_tolerance(lead)), None
            )
            for points in pooled
        )
        return min(filter(None, accepted), key=compute_priority, default=None)

    return choose_point(CONFIDENCE), choose_point(0.5)


def _choose_best(search: SizeSearch, curves: Sequence[Curve]) -> Choice:
    best = max(_list_points(curves), key=lambda point: (point.gain.mean, -point.size), default=None)
    is_chosen = best and (search.problem.space.has_limits or best.gain.compute_lower_bound(GAIN_CONFIDENCE) > 0)
    return Choice(best if is_chosen else None, best)
