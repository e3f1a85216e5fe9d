"""Estimate the gain at every size of a curve from all its tested sizes together."""

import numpy as np

from fsmeta.advise.intervals import Difference, compute_min_error, list_distinct_rows
from fsmeta.advise.search.size_search import Curve, CurvePoint, SizeSearch
from fsmeta.evaluation.jackknife import estimate_correlations
from fsmeta.evaluation.loss_curve import pool_losses

SIZES_PER_HALVING = 12
# One fit's loss varies around the expected loss. This is that deviation, relative to the standard error on all rows.
REFIT_DEVIATION = 0.3
LIMITED_SIZE_FACTOR = 8  # Under a limit, the loss is taken to reach zero at this multiple of the largest size.


def pool_points(search: SizeSearch, curve: Curve, tolerance: float) -> list[CurvePoint]:
    """Return points in ascending order of size, from the smallest tested size above any that failed."""
    space, row_count = search.problem.space, search.train.n_rows
    failed_size = max((size for size, point in curve.points.items() if not point), default=-1)
    points = [point for size, point in sorted(curve.points.items()) if point and size > failed_size]
    if not (points := [point for point in points if np.isfinite(point.gain.half_width)]):
        return []
    max_size, tested_sizes = space.get_search_size(row_count), [point.size for point in points]
    halving_count = np.log2(max(max_size, 1) / max(tested_sizes[0], 1))
    sizes = np.ceil(max_size / 2 ** np.arange(0, halving_count, 1 / SIZES_PER_HALVING)).astype(int)
    sizes = np.union1d(sizes[sizes < max_size], tested_sizes)
    means, errors, degrees = np.array([point.gain for point in points]).T
    losses = np.full(len(sizes), np.nan)
    losses[np.isin(sizes, tested_sizes)] = -means
    covariance = estimate_correlations([point.differences for point in points]) * np.outer(errors, errors)
    zero_loss_size = max(max_size, 1) * (LIMITED_SIZE_FACTOR if space.has_limits else 1)
    losses, variances = pool_losses(np.maximum(sizes, 0.5), losses, covariance, zero_loss_size, tolerance)
    tested = list_distinct_rows(search.tested_rows)
    variances += len(tested) / row_count * (REFIT_DEVIATION * np.interp(sizes, tested_sizes, errors)) ** 2
    # The minimum error stands for rows that may lose and did not occur, so an observed loss counts towards it.
    min_error = compute_min_error(search.problem.scorer, search.train, tested)
    errors = np.maximum(np.sqrt(variances), min_error - np.maximum(losses, 0))
    return [
        CurvePoint(curve, size, Difference(-loss, error, int(degrees.min())))
        for size, loss, error in zip(sizes.tolist(), losses.tolist(), errors.tolist(), strict=True)
    ]
