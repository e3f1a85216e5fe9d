"""Detect synthetic rows that lie on the segment between two other rows of their class, as SMOTE makes them."""

import numpy as np

from fsmeta.data.feature_matrix import FeatureMatrix

_MIN_COLUMNS, _MAX_COLUMNS = 3, 100
_MIN_COLUMN_VALUES = 10  # Rounding to fewer values erases the interpolation.
_MIN_CLASS_ROWS, _MAX_CLASSES = 20, 20
# Ratios to the size of the largest class: for an oversampled class, and for the unchanged one.
_MIN_SIZE_RATIO, _MIN_MAJORITY_RATIO = 0.25, 0.75
# The nearest neighbors that are tried as the near end of a segment, and as its far end in screening and in a search.
_NEAR_END_COUNT, _SCREENED_END_COUNT, _SEARCHED_END_COUNT = 10, 24, 100
_SCREENED_ROWS = 41  # In each class.
_LEAF_ROWS = 1024  # Neighbors are searched within random parts of this size, which keeps time near linear.
_MAX_ROUNDS, _MIN_ROUND_YIELD = 40, 0.002
_MIN_STEP_FRACTION = 1e-3  # Of a column's standard deviation.
# Squared distances in rounding steps, for each column. Rounding three rows gives a mean of at most 1/6.
_MAX_SEGMENT_DISTANCE, _MIN_END_DISTANCE = 0.35, 1.5
_MAX_END_RATIO = 3
_CLEAR_EVIDENCE = 7.0  # As `_test_points` returns it.
_MIN_OVERSAMPLED_FRACTION = 0.18  # Of the rows of an oversampled class, with clear evidence.
_MAX_CHANCE_FRACTION = 0.02  # Of the rows of the unchanged class, with enough evidence to be excluded.


def find_interpolated_rows(features: FeatureMatrix, y: np.ndarray) -> np.ndarray:
    """Return the mask of the interpolated rows, for class codes `y`.

    Oversampling leaves a largest class unchanged. If that has collinear rows, the cause is a lattice, a low rank
    or a smooth trajectory, and no row is reported.
    """
    is_interpolated, rng = np.zeros(len(y), dtype=bool), np.random.default_rng(0)
    sizes = np.bincount(y)
    min_size = max(_MIN_CLASS_ROWS, _MIN_SIZE_RATIO * sizes.max())
    classes = [code for code in np.argsort(-sizes, kind="stable")[:_MAX_CLASSES] if sizes[code] >= min_size]
    columns, steps, scales = _select_columns(features, rng)
    if len(classes) < 2 or len(columns) < _MIN_COLUMNS:
        return is_interpolated
    # The oversampler may have chosen its neighbors in the original or in standardized units.
    metrics = (steps / scales, steps / scales.max())

    def get_points(code: int) -> np.ndarray:
        points = features.values.T[np.ix_(columns, np.flatnonzero(y == code))].T / steps
        points -= points[0].copy()  # Keeps squared distances precise.
        return points

    evidence = [_screen_class(get_points(code), metrics, rng) for code in classes]
    quantiles = np.array([np.quantile(values, 1 - _MAX_CHANCE_FRACTION, method="lower") for values in evidence])
    chance_evidence = quantiles[sizes[classes] >= _MIN_MAJORITY_RATIO * sizes.max()].min()
    for code, values in zip(classes, evidence, strict=True):
        if chance_evidence < _CLEAR_EVIDENCE and np.mean(values >= _CLEAR_EVIDENCE) >= _MIN_OVERSAMPLED_FRACTION:
            is_interpolated[y == code] = _search_class(get_points(code), metrics, chance_evidence, rng)
    return is_interpolated


def _select_columns(features: FeatureMatrix, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the complete numeric columns with enough values, their rounding steps and their standard deviations."""
    numeric = np.flatnonzero(features.n_levels == 0)
    columns = numeric[:: len(numeric) // _MAX_COLUMNS + 1]
    columns = columns[[not np.isnan(features.values[:, index]).any() for index in columns]]
    rows = rng.choice(features.n_rows, min(features.n_rows, 2 * _LEAF_ROWS), replace=False)
    sample = np.sort(features.values.T[np.ix_(columns, rows)])
    with np.errstate(all="ignore"):
        intervals, scales = np.diff(sample), sample.std(axis=1)
    is_used = (np.count_nonzero(intervals, axis=1) >= _MIN_COLUMN_VALUES - 1) & np.isfinite(scales) & (scales > 0)
    steps = np.maximum(intervals.min(axis=1, where=intervals > 0, initial=np.inf), _MIN_STEP_FRACTION * scales)
    return columns[is_used], steps[is_used], scales[is_used]


def _screen_class(points: np.ndarray, metrics: tuple[np.ndarray, ...], rng: np.random.Generator) -> np.ndarray:
    """Return the evidence of interpolation for a sample of `points`."""
    queries = rng.choice(len(points), min(len(points), _SCREENED_ROWS), replace=False)
    return np.max([_test_points(points, queries, metric, _SCREENED_END_COUNT)[0] for metric in metrics], axis=0)


def _search_class(
    points: np.ndarray, metrics: tuple[np.ndarray, ...], chance_evidence: float, rng: np.random.Generator
) -> np.ndarray:
    """Return the mask of interpolated `points`. Each round removes some, which brings the ends of others into reach."""
    is_found, low_yield_count = np.zeros(len(points), dtype=bool), 0
    near_copies = np.zeros(len(points), dtype=bool)  # They stay until the end, since they can be a segment's true end.
    for round_index in range(_MAX_ROUNDS):
        remaining, metric = np.flatnonzero(~is_found), metrics[round_index % len(metrics)]
        for leaf in _partition_points(points * metric, remaining, rng):
            evidence, near_copies[leaf] = _test_points(points[leaf], np.arange(len(leaf)), metric, _SEARCHED_END_COUNT)
            is_found[leaf] = evidence > chance_evidence
        has_low_yield = bool(is_found[remaining].mean() < _MIN_ROUND_YIELD)
        if (low_yield_count := (low_yield_count + 1) * has_low_yield) == len(metrics):
            break
    return is_found | near_copies


def _partition_points(points: np.ndarray, indices: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Split `indices` into the leaves of a random projection tree. Each leaf is ascending."""
    if len(indices) <= _LEAF_ROWS:
        return [np.sort(indices)]
    first, second = points[rng.choice(indices, 2, replace=False)]
    halves = np.array_split(indices[np.argsort(points[indices] @ (first - second))], 2)
    return [leaf for half in halves for leaf in _partition_points(points, half, rng)]


@np.errstate(all="ignore")
def _test_points(
    points: np.ndarray, queries: np.ndarray, metric: np.ndarray, far_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the evidence that each query lies between two neighbors, and whether it nearly equals an earlier one.

    `points` are in rounding steps. The evidence is the logarithm of the number of grid cells across the segment's
    bounding box, or -1 without a segment. A synthetic row next to the end of its segment is a near-copy.
    """
    evidence = np.full(len(queries), -1.0)
    near_count, far_count = (min(count, len(points) - 1) for count in (_NEAR_END_COUNT, far_count))
    if near_count < 2:
        return evidence, evidence > 0
    distances = -(points[queries] * metric**2) @ points.T
    distances += points**2 @ (metric**2 / 2)
    distances[np.arange(len(queries)), queries] = np.inf
    neighbors = np.argpartition(distances, far_count - 1, axis=1)[:, :far_count]
    neighbors = np.take_along_axis(neighbors, np.take_along_axis(distances, neighbors, 1).argsort(axis=1), 1)
    offsets, width = points[neighbors] - points[queries, None], points.shape[1]
    products, lengths = offsets[:, :near_count] @ offsets.transpose(0, 2, 1), np.einsum("qij,qij->qi", offsets, offsets)
    is_distinct = lengths > _MIN_END_DISTANCE * width
    first, second = lengths[:, :near_count, None], lengths[:, None, :]
    line_distances = (first * second - products**2) / (first + second - 2 * products)  # By Lagrange's identity.
    is_between = (products < 0) & is_distinct[:, :near_count, None] & is_distinct[:, None, :]
    query, start, end = np.nonzero(is_between & (line_distances <= _MAX_SEGMENT_DISTANCE * width))

    extents = np.abs(offsets[query, start] - offsets[query, end])
    # A column in which the ends are equal has no rounding error.
    is_close = line_distances[query, start, end] <= _MAX_SEGMENT_DISTANCE * np.count_nonzero(extents, axis=1)
    # A distant outlier as the far end must not inflate the evidence.
    reach = _MAX_END_RATIO * np.abs(offsets[query, np.minimum(start, end)])
    cell_counts = np.log(np.maximum(np.minimum(extents / 2, reach)[is_close], 1))
    np.maximum.at(evidence, query[is_close], cell_counts.sum(axis=1) - cell_counts.max(axis=1))
    return evidence, (~is_distinct & (neighbors < queries[:, None])).any(axis=1)
