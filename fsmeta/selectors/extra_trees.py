"""Impurity importances of extremely randomized trees (Geurts, Ernst and Wehenkel, 2006).

The trees are grown but never stored. A split's importance is its reduction of the target's sum of squares, which for
class indicators is that of the Gini impurity.
"""

from dataclasses import dataclass
from math import isqrt
from numbers import Integral
from typing import ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator

from fsmeta.compiled import jit, jit_inner
from fsmeta.exceptions import InputError

_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)  # Knuth's MMIX generator.
_MIN_CLASS_FRACTION = 0.25  # Of an equal share of a tree's rows, so that subsampling keeps rare classes.


@dataclass(eq=False, repr=False, kw_only=True)
class ExtraTreesImportance(BaseEstimator):
    """A learner for classification that provides `feature_importances_` and no predictions.

    Each node tries one random split in each of √N random columns. A threshold is drawn between the values of two
    random rows of the node, and missing values go to a random side. Nominal levels are partitioned at random. Each
    tree gets a new sample of about `max_rows` rows.
    """

    _is_regression: ClassVar[bool] = False

    n_estimators: int = 100
    min_samples_leaf: int = 1
    max_depth: int | None = None
    max_rows: int = 2000
    random_state: int | None = 0

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        """Fit on numeric columns. For classification, `y` holds consecutive class codes from 0."""
        columns, is_nominal = np.arange(X.shape[1]), np.zeros(X.shape[1], dtype=bool)
        self.feature_importances_ = self.compute_importances(X, y, sample_weight, columns, is_nominal)
        return self

    def compute_importances(
        self, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None, columns: np.ndarray, is_nominal: np.ndarray
    ) -> np.ndarray:
        """Grow trees on the indices `columns`, and return importances for all columns, which sum to 1 or to 0."""
        row_count = len(y)
        max_depth = row_count if self.max_depth is None else self.max_depth
        for name in ("n_estimators", "min_samples_leaf", "max_rows", "max_depth"):
            value = max_depth if name == "max_depth" else getattr(self, name)
            if not isinstance(value, Integral) or value < 1:
                raise InputError(f"{name} must be an integer of at least 1, not {value!r}.")
        inclusion = np.full(row_count, self.max_rows / row_count)
        if self._is_regression:
            target, class_count = y - y.mean(), 0
        else:
            class_sizes = np.bincount(y)
            target, class_count = y.astype(np.float64), len(class_sizes)
            inclusion = np.maximum(inclusion, _MIN_CLASS_FRACTION * self.max_rows / class_count / class_sizes[y])
        weights = np.ones(row_count) if weights is None else weights / weights.mean()
        class_count = class_count if class_count > 2 else 0  # Two classes are fitted as the numbers 0 and 1.
        importances = np.zeros(X.shape[1])
        _grow_forest(
            np.ascontiguousarray(X.T, dtype=np.float64),
            is_nominal,
            columns.astype(np.uint32),
            target,
            (y if class_count else np.zeros(row_count)).astype(np.uint32),
            weights,
            weights * target,
            inclusion,
            int(self.n_estimators),
            isqrt(len(columns)),
            min(int(self.min_samples_leaf), max(row_count // 4, 1)),
            int(max_depth),
            np.random.SeedSequence(self.random_state).generate_state(1, np.uint64),
            np.empty(row_count + 1, np.uint32),
            np.empty((row_count + 1, 3), np.int64),
            np.zeros(class_count),
            np.zeros(class_count),
            importances,
        )
        return importances / (importances.sum() or 1.0)


class ExtraTreesRegressionImportance(ExtraTreesImportance):
    """`ExtraTreesImportance` for a numeric target."""

    _is_regression = True


@jit_inner
def _draw_bits(state: np.ndarray) -> np.uint64:
    """Return 32 random bits. A NumPy generator would take a third of the kernel's time."""
    state[0] = state[0] * _MULTIPLIER + _INCREMENT
    return state[0] >> np.uint64(32)


@jit_inner
def _draw_index(state: np.ndarray, count: int) -> int:
    return np.int64((_draw_bits(state) * np.uint64(count)) >> np.uint64(32))  # type: ignore[return-value]


@jit_inner
def _is_left(value: float, is_nominal: bool, sign: float, threshold: float, key: np.uint64) -> bool:
    if is_nominal:  # The top bit of a keyed hash of the level, in which a missing value is one more level.
        hashed = (np.uint64(0 if np.isnan(value) else np.int64(value) + 1) + key) * _MULTIPLIER
        return ((hashed ^ (hashed >> np.uint64(29))) * _INCREMENT) >> np.uint64(63) == 0
    return sign * value <= threshold


@jit
def _grow_forest(
    by_column: np.ndarray,
    nominal_mask: np.ndarray,
    columns: np.ndarray,
    target: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    weighted_target: np.ndarray,
    inclusion: np.ndarray,
    tree_count: int,
    try_count: int,
    min_leaf: int,
    max_depth: int,
    state: np.ndarray,
    rows: np.ndarray,
    stack: np.ndarray,
    totals: np.ndarray,
    left_totals: np.ndarray,
    importances: np.ndarray,
) -> None:
    """Add the gains to `importances`. `totals` has an entry for each class in `labels`, or none to fit `target`.

    It is one function because passing arrays to an inner function costs as much as scanning a small node.
    """
    row_count, class_count = len(target), len(totals)
    for _ in range(tree_count):
        sample_size = 0
        for row in range(row_count):
            rows[sample_size] = row
            sample_size += _draw_bits(state) < inclusion[row] * 2.0**32
        stack[0, 0], stack[0, 1], stack[0, 2], stack_size = 0, sample_size, 0, 1
        while stack_size:
            stack_size -= 1
            start, end, depth = stack[stack_size, 0], stack[stack_size, 1], stack[stack_size, 2]
            size, indices = end - start, range(np.uint64(start), np.uint64(end))  # Unsigned: no wraparound checks.
            if size < 2 * min_leaf or depth >= max_depth:
                continue
            node_weight, node_sum, is_pure, first_target = 0.0, 0.0, True, target[rows[start]]
            for index in indices:
                node_weight += weights[rows[index]]
                node_sum += weighted_target[rows[index]]
                is_pure &= target[rows[index]] == first_target
            if is_pure:
                continue
            if class_count:
                for label in range(class_count):
                    totals[label] = 0
                for index in indices:
                    totals[labels[rows[index]]] += weights[rows[index]]

            best_gain, best_split, tried = -1.0, (np.uint32(0), 1.0, 0.0, np.uint64(0)), 0
            for drawn in range(len(columns)):  # A partial shuffle draws columns without replacement.
                swapped = drawn + _draw_index(state, len(columns) - drawn)
                column = columns[swapped]
                columns[swapped], columns[drawn] = columns[drawn], column
                first = second = by_column[column, rows[start + _draw_index(state, size)]]
                offset, is_constant = _draw_index(state, size), True
                for _ in range(size):
                    second = by_column[column, rows[start + offset]]
                    if first != second and not (np.isnan(first) and np.isnan(second)):
                        is_constant = False
                        break
                    offset = offset + 1 if offset + 1 < size else 0
                if is_constant:
                    continue
                is_nominal, key, sign = nominal_mask[column], _draw_bits(state), 1.0 if first < second else -1.0
                threshold = sign * (first + (second - first) * (key / 2.0**32))
                if np.isnan(threshold):
                    threshold = np.inf  # Separates the missing values from the others.
                while is_nominal and _is_left(first, True, 1.0, 0.0, key) == _is_left(second, True, 1.0, 0.0, key):
                    key = _draw_bits(state)

                left_size, left_weight, left_sum = 0, 0.0, 0.0
                for label in range(class_count):
                    left_totals[label] = 0
                for index in indices:
                    row = rows[index]
                    is_left = _is_left(by_column[column, row], is_nominal, sign, threshold, key)
                    left_size += is_left
                    left_weight += is_left * weights[row]
                    if class_count:
                        left_totals[labels[row]] += is_left * weights[row]
                    else:
                        left_sum += is_left * weighted_target[row]
                if min_leaf <= left_size <= size - min_leaf and 0 < left_weight < node_weight:
                    fraction = left_weight / node_weight
                    squares = 0.0 if class_count else (left_sum - fraction * node_sum) ** 2
                    for label in range(class_count):
                        squares += (left_totals[label] - fraction * totals[label]) ** 2
                    gain = squares / (fraction * (node_weight - left_weight))
                    if gain > best_gain:
                        best_gain, best_split = gain, (column, sign, threshold, key)
                tried += 1
                if tried >= try_count and (best_gain >= 0 or tried >= try_count + 2):
                    break
            if best_gain < 0:
                continue

            column, sign, threshold, key = best_split
            importances[column] += best_gain
            middle, is_nominal = np.uint64(start), nominal_mask[column]
            for index in indices:  # A partition without branches.
                row = rows[index]
                rows[index], rows[middle] = rows[middle], row
                middle += np.uint64(_is_left(by_column[column, row], is_nominal, sign, threshold, key))
            for child_start, child_end in ((start, np.int64(middle)), (np.int64(middle), end)):
                stack[stack_size, 0], stack[stack_size, 1], stack[stack_size, 2] = child_start, child_end, depth + 1
                stack_size += 1
