"""ReliefF's difference function and per-class nearest neighbor search, identical to Weka's."""

from typing import NamedTuple

import numpy as np
from numba import carray

from fsmeta.compiled import jit, jit_inline, jit_inner
from fsmeta.data.encoding import count_levels
from fsmeta.selectors.filters.intrinsics import allocate_stack_zeros, compute_fma
from fsmeta.selectors.filters.ordering import find_min_max

TILE = 16  # Rows stored contiguously per column. More would spill most of the sums from the registers.
SUMS = 4 * TILE  # Four rows are compared with a tile at a time.


class ScaledFeatures(NamedTuple):
    tiles: np.ndarray  # Shape (n_tiles, n_columns, TILE). Numeric values are in [0, 1]; level codes are unscaled.
    is_plain: np.ndarray  # Whether the difference is abs(a - b).
    # The difference to a missing value for a nominal column, and -1 for a numeric one. None if all columns are plain,
    # so that numba does not compile the other branch.
    missing_costs: np.ndarray | None


def scale_features(by_column: np.ndarray, n_levels: np.ndarray) -> ScaledFeatures:
    width, n = by_column.shape
    tiles, is_plain = np.empty(((n + TILE - 1) // TILE, width, TILE)), np.empty(width, np.bool_)
    _fill_tiles(by_column, n_levels, np.zeros(len(tiles) * TILE), tiles, is_plain)
    if is_plain.all():
        return ScaledFeatures(tiles, is_plain, None)
    missing_costs = np.full(width, -1.0)
    _compute_missing_costs(by_column, n_levels, missing_costs)
    return ScaledFeatures(tiles, is_plain, missing_costs)


@jit
def _compute_missing_costs(by_column: np.ndarray, n_levels: np.ndarray, missing_costs: np.ndarray) -> None:
    for column in range(len(by_column)):
        if n_levels[column]:
            occurring = 0
            for count in count_levels(by_column[column], n_levels[column]):
                occurring += count > 0
            missing_costs[column] = 1 - 1 / max(occurring, 1)


@jit
def _fill_tiles(
    by_column: np.ndarray, n_levels: np.ndarray, padded: np.ndarray, tiles: np.ndarray, is_plain: np.ndarray
) -> None:
    width, n = by_column.shape
    for column in range(width):
        low, high, n_missing = find_min_max(by_column[column])
        low, high = low / 2, high / 2  # Halving is exact, and the span of any two halves is finite.
        span = high - low if high > low else 0.5
        is_plain[column] = n_missing == 0 and (n_levels[column] == 0 or span == 0.5)
        span = 0.5 if n_levels[column] else span
        for row in range(n):
            padded[row] = (by_column[column, row] / 2 - low) / span
        for tile in range(len(tiles)):
            for lane in range(TILE):
                tiles[tile, column, lane] = padded[np.uint64(tile * TILE + lane)]


@jit_inner
def compute_difference(a: float, b: float, missing_cost: float) -> float:
    known = b if np.isnan(a) else a
    numeric_cost = 1.0 if np.isnan(known) else max(known, 1 - known)
    delta = abs(a - b)
    return (numeric_cost if missing_cost < 0 else missing_cost) if np.isnan(delta) else min(delta, 1.0)


@jit_inline
def _compute_distances(
    tiles: np.ndarray, is_plain: np.ndarray, missing_costs: np.ndarray | None, home: int, n_rows: int, out: np.ndarray
) -> None:
    """Compute distances from tile `home` to tiles 0 to `home`. Summing in column order matches Weka on near-ties."""
    # Adding by FMA with a factor of 1 is exact and uses the idle multiply units; hide the 1 from the compiler.
    one = len(out) / TILE
    for tile in range(home + 1):
        for row in range(0, n_rows, 4):
            sums = carray(allocate_stack_zeros(np.float64, SUMS), (4, TILE))
            for column in range(len(is_plain)):
                if missing_costs is None or is_plain[column]:
                    for lane in range(TILE):
                        for offset in range(4):
                            delta = abs(tiles[home, column, row + offset] - tiles[tile, column, lane])
                            sums[offset, lane] = compute_fma(delta, one, sums[offset, lane])
                else:
                    for lane in range(TILE):
                        for offset in range(4):
                            own, other = tiles[home, column, row + offset], tiles[tile, column, lane]
                            sums[offset, lane] += compute_difference(own, other, missing_costs[column])
            for offset in range(4):
                for lane in range(TILE):
                    out[row + offset, np.uint64(tile * TILE + lane)] = sums[offset, lane]


def find_neighbors(
    scaled: ScaledFeatures, y: np.ndarray, groups: np.ndarray | None, slot_starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's neighbors from other `groups`, in slots by class, and the mask of the filled slots.

    A closer row replaces the first of the farthest neighbors. Each distance is computed once and used for both rows.
    Every row visits the others in index order.
    """
    n, n_classes = len(y), len(slot_starts) - 1
    neighbors, slot_distances = np.zeros((n, slot_starts[-1]), np.uint32), np.full((n, slot_starts[-1]), np.inf)
    limit, worst = np.full((n_classes, n), np.inf), np.zeros((n_classes, n), np.int32)
    distances = np.empty((TILE, len(scaled.tiles) * TILE))
    _search_neighbors(*scaled, y, groups, slot_starts, neighbors, slot_distances, limit, worst, distances)
    return neighbors, slot_distances < np.inf


@jit
def _search_neighbors(
    tiles: np.ndarray,
    is_plain: np.ndarray,
    missing_costs: np.ndarray | None,
    y: np.ndarray,
    groups: np.ndarray | None,
    slot_starts: np.ndarray,
    neighbors: np.ndarray,
    slot_distances: np.ndarray,
    limit: np.ndarray,
    worst: np.ndarray,
    distances: np.ndarray,
) -> None:
    def insert_neighbor(row: int, other: int, distance: float) -> None:
        label = y[other]
        start = slot_starts[label]
        neighbors[row, start + worst[label, row]], slot_distances[row, start + worst[label, row]] = other, distance
        farthest, where = -1.0, start
        for slot in range(start, slot_starts[label + 1]):
            value = slot_distances[row, np.uint64(slot)]
            where = slot if value > farthest else where
            farthest = max(farthest, value)
        limit[label, row], worst[label, row] = farthest, where - start

    n = len(y)
    for first in range(0, n, TILE):
        _compute_distances(tiles, is_plain, missing_costs, first // TILE, min(TILE, n - first), distances)
        for row in range(first, min(first + TILE, n)):
            own = np.uint64(y[row])
            for other in range(row):
                if groups is not None and groups[np.uint64(other)] == groups[row]:
                    continue
                distance = distances[row - first, np.uint64(other)]
                if distance < limit[np.uint64(y[np.uint64(other)]), row]:
                    insert_neighbor(row, other, distance)
                if distance < limit[own, np.uint64(other)]:
                    insert_neighbor(other, row, distance)
