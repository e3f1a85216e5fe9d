"""Detect synthetic rows that lie on the segment between two other rows of their class, as SMOTE makes them."""

import numpy as np

from fsmeta.data.feature_matrix import FeatureMatrix

_MIN_COLUMNS, _MAX_COLUMNS = 3, 100
_MIN_COLUMN_VALUES = 10  # Rounding to fewer values erases the interpolation.
_MIN_CLASS_ROWS, _MAX_CLASSES = 20, 20
_MIN_SIZE_RATIO = 0.09  # Of an oversampled class to the largest.
_NEIGHBOR_COUNT = 24
_SCREENED_ROWS = 48  # In each class.
_LEAF_ROWS = 1024  # Neighbors are searched within random parts of this size, which keeps time near linear.
_MAX_ROUNDS, _MIN_ROUND_YIELD = 40, 0.002
_MIN_STEP_FRACTION = 1e-3  # Of a column's standard deviation.
# Squared distances in rounding steps, for each column. Rounding three rows gives a mean of at most 1/6.
_MAX_SEGMENT_DISTANCE, _MIN_END_DISTANCE = 0.35, 1.5
_MIN_CLEAR_EVIDENCE = 7.0  # See `_test_points`.
# The fraction of screened rows that are interpolated, in an oversampled class and in the class with the fewest.
_MIN_OVERSAMPLED_FRACTION, _MAX_CHANCE_FRACTION = 0.12, 0.025


def find_interpolated_rows(features: FeatureMatrix, y: np.ndarray) -> np.ndarray:
    """Return the mask of the interpolated rows, for class codes `y`.

    Oversampling leaves one class unchanged. If all classes have collinear rows, the cause is a lattice, a low rank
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
        return points - points.mean(axis=0)

    fractions, clear_fractions = np.transpose([_screen_class(get_points(code), metrics, rng) for code in classes])
    if fractions.min() <= _MAX_CHANCE_FRACTION:
        for code in np.array(classes)[clear_fractions >= _MIN_OVERSAMPLED_FRACTION]:
            is_interpolated[y == code] = _search_class(get_points(code), metrics, rng)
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


def _screen_class(points: np.ndarray, metrics: tuple[np.ndarray, ...], rng: np.random.Generator) -> tuple[float, float]:
    """Return the fractions of a sample of `points` that lie on a segment, and that do so beyond any coincidence."""
    queries = rng.choice(len(points), min(len(points), _SCREENED_ROWS), replace=False)
    evidence = np.max([_test_points(points, queries, metric)[0] for metric in metrics], axis=0)
    return float(np.mean(evidence >= 0)), float(np.mean(evidence >= _MIN_CLEAR_EVIDENCE))


def _search_class(points: np.ndarray, metrics: tuple[np.ndarray, ...], rng: np.random.Generator) -> np.ndarray:
    """Return the mask of interpolated `points`. Each round removes some, which brings the ends of others into reach."""
    is_found, low_yield_count = np.zeros(len(points), dtype=bool), 0
    for round_index in range(_MAX_ROUNDS):
        remaining, metric = np.flatnonzero(~is_found), metrics[round_index % len(metrics)]
        for leaf in _partition_points(points * metric, remaining, rng):
            evidence, is_near_copy = _test_points(points[leaf], np.arange(len(leaf)), metric)
            is_found[leaf] = (evidence >= 0) | is_near_copy
        has_low_yield = is_found[remaining].mean() < _MIN_ROUND_YIELD
        if (low_yield_count := (low_yield_count + 1) * has_low_yield) == len(metrics):
            break
    return is_found


def _partition_points(points: np.ndarray, indices: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Split `indices` into the leaves of a random projection tree. Each leaf is ascending."""
    if len(indices) <= _LEAF_ROWS:
        return [np.sort(indices)]
    first, second = points[rng.choice(indices, 2, replace=False)]
    halves = np.array_split(indices[np.argsort(points[indices] @ (first - second))], 2)
    return [leaf for half in halves for leaf in _partition_points(points, half, rng)]


@np.errstate(all="ignore")
def _test_points(points: np.ndarray, queries: np.ndarray, metric: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the evidence that each query lies between two neighbors, and whether it nearly equals an earlier one.

    `points` are in rounding steps. The evidence is the logarithm of the number of grid cells across the segment's
    bounding box, or -1 without a segment. A synthetic row next to the end of its segment is a near-copy.
    """
    evidence = np.full(len(queries), -1.0)
    if (neighbor_count := min(_NEIGHBOR_COUNT, len(points) - 1)) < 2:
        return evidence, evidence > 0
    scaled = points * metric
    distances = (scaled**2).sum(axis=1) / 2 - scaled[queries] @ scaled.T
    distances[np.arange(len(queries)), queries] = np.inf
    neighbors = np.argpartition(distances, neighbor_count - 1, axis=1)[:, :neighbor_count]
    offsets = points[neighbors] - points[queries, None]
    products = offsets @ offsets.transpose(0, 2, 1)
    lengths, width = np.einsum("qii->qi", products), points.shape[1]
    is_distinct = lengths > _MIN_END_DISTANCE * width
    first, second = lengths[:, :, None], lengths[:, None, :]
    is_between = (products < 0) & is_distinct[:, :, None] & is_distinct[:, None, :]
    # By Lagrange's identity, the left side is the squared distance from the line times the segment's squared length.
    is_between &= first * second - products**2 <= _MAX_SEGMENT_DISTANCE * width * (first + second - 2 * products)
    query, start, end = np.nonzero(np.triu(is_between))
    extents = np.log(np.maximum(np.abs(offsets[query, start] - offsets[query, end]) / 2, 1))
    np.maximum.at(evidence, query, extents.sum(axis=1) - extents.max(axis=1))
    return evidence, (~is_distinct & (neighbors < queries[:, None])).any(axis=1)
