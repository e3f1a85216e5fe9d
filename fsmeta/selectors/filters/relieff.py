"""ReliefF and RReliefF, with Weka's difference function, tie-breaking and weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd
from numba import carray

from fsmeta.compiled import jit_reordered
from fsmeta.data.dependence.group_screening import has_repeated_groups
from fsmeta.data.splits import partition_classes
from fsmeta.data.training_set import TrainingSet
from fsmeta.exceptions import InputError
from fsmeta.selectors.base import Ranking, Selector
from fsmeta.selectors.filters.intrinsics import allocate_stack_zeros
from fsmeta.selectors.filters.neighbors import TILE, ScaledFeatures, compute_difference, find_neighbors, scale_features

DECIMALS = 12  # Weights that differ only by the order of a sum must tie.
MAX_BLOCK_CLASSES = 100  # Each row keeps neighbors from every class of its block.
BLOCK_WIDTH = 32  # The number of columns whose sums fit in registers.


@dataclass(eq=False, repr=False, kw_only=True)
class ReliefF(Selector):
    """Score columns by how much more they differ between nearest neighbors whose targets differ than between others.

    This is ReliefF for classes, and RReliefF with equally weighted neighbors for a numeric target. Given
    groups, the neighbors of a row come from other groups. Over 100 classes are divided into blocks of at most 100,
    whose weights are averaged.

    Parameters
    ----------
    n_neighbors : int, default=10
        The number of nearest rows that each row is compared with; for classes, from every class.
    max_rows : int, default=5000
        A table with more rows is represented by a seeded sample of this many.
    k, task, random_state
        As in `Selector`.

    Attributes
    ----------
    scores_ : ndarray of float
        The Relief weights, from -1 to 1.
    support_, order_, task_
        As in `Selector`.

    References
    ----------
    Robnik-Šikonja, M. and Kononenko, I. (2003). Theoretical and empirical analysis of ReliefF and RReliefF. Machine
    Learning 53.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fsmeta.selectors import make
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> make("relieff", k=2).fit(X, y).get_feature_names_out().tolist()
    ['petal length (cm)', 'petal width (cm)']
    """

    n_neighbors: int = 10
    max_rows: int = 5000

    def _rank(self, sample: TrainingSet, counts: Sequence[int]) -> Ranking:
        for name, value, minimum in (("n_neighbors", self.n_neighbors, 1), ("max_rows", self.max_rows, 2)):
            if not isinstance(value, Integral) or value < minimum:
                raise InputError(f"{name} must be an integer of at least {minimum}, not {value!r}.")
        seed, has_groups = self._seed, has_repeated_groups(sample.rows.groups)
        if sample.n_rows > self.max_rows:
            strata = sample.task.get_class_strata(sample.y)
            sample = sample.take_rows(_draw_rows(strata, self.max_rows, self.n_neighbors + 1, seed))
        find_pairs = _find_class_pairs if sample.task.has_classes else _find_regression_pairs
        blocks = partition_classes(sample.task.get_class_strata(sample.y), MAX_BLOCK_CLASSES)
        weights = np.zeros(sample.width)
        for block in [sample] if len(blocks) == 1 else map(sample.take_rows, blocks):
            scaled = scale_features(np.ascontiguousarray(block.columns.values.T), block.columns.n_levels)
            groups = block.rows.groups if has_groups else None
            pairs = find_pairs(scaled, block.y, groups, min(self.n_neighbors, block.n_rows))
            weights += block.n_rows / sample.n_rows * _sum_differences(scaled, *pairs)
        return Ranking.by_score(weights.round(DECIMALS), seed)


def _find_class_pairs(
    scaled: ScaledFeatures, y: np.ndarray, groups: np.ndarray | None, n_neighbors: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's nearest hits and misses, and the factor of its difference to each."""
    sizes = np.bincount(y)
    slot_counts = np.minimum(sizes, n_neighbors)
    slot_starts = np.concatenate([[0], slot_counts.cumsum()])
    neighbors, is_filled = find_neighbors(scaled, y, groups, slot_starts)
    class_factors = np.outer(1 / np.maximum(len(y) - sizes, 1), sizes)  # By own class and the neighbor's class.
    np.fill_diagonal(class_factors, -1)
    neighbor_counts = np.maximum(np.add.reduceat(is_filled, slot_starts[:-1], axis=1, dtype=np.int64), 1)
    factors = class_factors.take(y, axis=0) / (neighbor_counts * len(y))
    return neighbors, factors.repeat(slot_counts, axis=1) * is_filled


def _find_regression_pairs(
    scaled: ScaledFeatures, y: np.ndarray, groups: np.ndarray | None, n_neighbors: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's nearest neighbors, and the factor of its difference to each."""
    slot_starts = np.array([0, max(min(n_neighbors, len(y) - 1), 1)])
    (neighbors, is_filled), span = find_neighbors(scaled, np.zeros(len(y), np.int64), groups, slot_starts), np.ptp(y)
    if span == 0:
        return neighbors, np.zeros(neighbors.shape)
    differences = is_filled * np.abs(y.take(neighbors) - y[:, None]) / span
    similarities = is_filled - differences
    return neighbors, differences / (differences.sum() or 1) - similarities / (similarities.sum() or 1)


def _draw_rows(y: np.ndarray, count: int, per_class: int, seed: int) -> np.ndarray:
    """Sample `count` row indices at random, giving priority to the first `per_class` rows drawn from each class."""
    shuffled = np.random.default_rng(seed).permutation(len(y))
    is_surplus = pd.Series(shuffled).groupby(y[shuffled]).cumcount().to_numpy() >= per_class
    return np.sort(shuffled[np.argsort(is_surplus, kind="stable")[:count]])


def _sum_differences(scaled: ScaledFeatures, neighbors: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Sum each column's differences to `neighbors` times `factors`, in row-major blocks of BLOCK_WIDTH columns."""
    weights = np.empty(len(scaled.is_plain))
    _sum_blocks(*scaled, neighbors, factors, np.zeros((len(neighbors), BLOCK_WIDTH)), np.zeros(BLOCK_WIDTH), weights)
    return weights


@jit_reordered
def _sum_blocks(
    tiles: np.ndarray,
    is_plain: np.ndarray,
    missing_costs: np.ndarray | None,
    neighbors: np.ndarray,
    factors: np.ndarray,
    by_row: np.ndarray,
    block_costs: np.ndarray,
    weights: np.ndarray,
) -> None:
    n, width = len(neighbors), len(weights)
    for first in range(0, width, BLOCK_WIDTH):
        count, is_plain_block = min(BLOCK_WIDTH, width - first), True
        for tile in range(len(tiles)):
            for row in range(min(TILE, n - tile * TILE)):
                for lane in range(count):
                    by_row[tile * TILE + row, lane] = tiles[tile, np.uint64(first + lane), row]
        if missing_costs is not None:
            for lane in range(count):
                block_costs[lane] = missing_costs[first + lane]
                is_plain_block &= is_plain[first + lane]
        totals = carray(allocate_stack_zeros(np.float64, BLOCK_WIDTH), BLOCK_WIDTH)
        for row in range(n):
            for slot in range(neighbors.shape[1]):
                other, factor = neighbors[row, slot], factors[row, slot]
                if factor == 0:  # The slot may be unfilled.
                    continue
                if missing_costs is None or is_plain_block:
                    for lane in range(BLOCK_WIDTH):
                        totals[lane] += factor * abs(by_row[row, lane] - by_row[other, lane])
                else:
                    for lane in range(BLOCK_WIDTH):
                        delta = compute_difference(by_row[row, lane], by_row[other, lane], block_costs[lane])
                        totals[lane] += factor * delta
        for lane in range(count):
            weights[first + lane] = totals[lane]
