"""Two ways to choose a subset with a search: the smallest within the tolerance, and the best."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fsmeta.advise.search.paths import OWN_IMPORTANCE, SelectorSpec, list_default_orders, list_halving_sizes
from fsmeta.advise.search.size_search import Curve, CurvePoint, SizeSearch

CONFIDENCE = 0.9  # One-sided.
REJECTION_CONFIDENCE = 0.8  # That a size is too small, for the search to skip all smaller halving sizes.
GAIN_CONFIDENCE = 0.7  # That a subset beats all columns, for it to be advised without a limit that requires one.
SKIP_FACTOR = 1.5  # Of the tolerance, for a loss bound that is interpolated between two tested sizes.

type RankingSource = Callable[[], Sequence[SelectorSpec]]  # Returns selectors and settings, the best first.


class Choice(NamedTuple):
    chosen: CurvePoint | None  # None for all columns.
    best_estimate: CurvePoint | None = None  # What would be chosen with less confidence.
    tolerance: float | None = None  # If the choice depends on one.
    is_within_tolerance: bool = False


def find_compact_subset(search: SizeSearch, list_rankings: RankingSource) -> Choice:
    """Find the fewest columns, or the lowest cost, whose loss is within the tolerance at `CONFIDENCE`."""
    space, curves = search.problem.space, _make_curves(search, list_rankings)
    for curve in curves:
        _search_smallest(search, curve)
    tolerance = search.problem.get_tolerance(search.lead)
    # Columns that are useless on a sample may be useful on all rows, so a sample supports no bound.
    if chosen := None if search.plan.is_subsampled else _choose_smallest(search, curves, CONFIDENCE):
        return Choice(chosen, chosen, tolerance, is_within_tolerance=True)
    if space.has_limits:  # All columns are no option, so the best feasible subset is the nearest to the request.
        return _choose_best(search, curves)._replace(tolerance=tolerance)
    return Choice(None, _choose_smallest(search, curves, 0.5), tolerance)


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
    orders = list_default_orders(search.model)
    if search.problem.space.is_constrained:
        return search.make_curves(orders, search.plan.curve_count)
    if search.has_importances:
        return search.make_curves([(OWN_IMPORTANCE, {})], 1)
    return search.make_curves(list_rankings() or orders, search.plan.curve_count)


def _list_sizes(search: SizeSearch) -> list[int]:
    space = search.problem.space
    max_size = space.get_search_size(search.train.n_rows)
    sizes = list_halving_sizes(max_size)[0 if space.has_limits else 1 :] if max_size else []
    return [*sizes, 0] if len(space.required_columns) else sizes


def _search_smallest(search: SizeSearch, curve: Curve) -> None:
    """Halve the size until the loss is clearly too large, then bisect below the smallest accepted size."""
    problem = search.problem
    for size in _list_sizes(search):
        point = search.score_size(curve, size)
        if search.train.is_sparse:  # As in `find_best_subset`.
            continue
        if point is None or not _compute_loss_bound(point, 1 - REJECTION_CONFIDENCE) <= problem.get_tolerance(
            search.lead
        ):
            break
    for step in range(search.plan.bisection_count):
        chosen = _choose_smallest(search, [curve], CONFIDENCE)
        upper, upper_bound = (
            (chosen.size, _compute_loss_bound(chosen, CONFIDENCE)) if chosen else (problem.space.max_size, 0)
        )
        lower = max((size for size in curve.points if size < upper), default=upper)
        if (size := round((upper * lower) ** 0.5)) in (upper, lower):
            break
        if step and (point := curve.points[lower]):  # Skip a last size that would most likely be rejected.
            rise = (_compute_loss_bound(point, CONFIDENCE) - upper_bound) * ((upper - size) / (upper - lower)) ** 2
            if upper_bound + rise > SKIP_FACTOR * problem.get_tolerance(search.lead):
                break
        search.score_size(curve, size)


def _compute_loss_bound(point: CurvePoint, confidence: float) -> float:
    return -point.gain.compute_lower_bound(confidence)


def _list_points(curves: Sequence[Curve]) -> list[CurvePoint]:
    return [point for curve in curves for point in curve.points.values() if point]


def _choose_smallest(search: SizeSearch, curves: Sequence[Curve], confidence: float) -> CurvePoint | None:
    """Return the cheapest point whose loss bound at `confidence` is within the tolerance."""
    problem, lead = search.problem, search.lead
    if problem.tolerance is None and not lead:
        return None
    accepted = [
        each for each in _list_points(curves) if _compute_loss_bound(each, confidence) <= problem.get_tolerance(lead)
    ]
    return min(
        accepted,
        key=lambda point: (
            sum(map(problem.space.compute_cost, point.subsets)),
            sum(map(len, point.subsets)),
            -point.gain.mean,
        ),
        default=None,
    )


def _choose_best(search: SizeSearch, curves: Sequence[Curve]) -> Choice:
    best = max(_list_points(curves), key=lambda point: (point.gain.mean, -point.size), default=None)
    is_chosen = best and (search.problem.space.has_limits or best.gain.compute_lower_bound(GAIN_CONFIDENCE) > 0)
    return Choice(best if is_chosen else None, best)
