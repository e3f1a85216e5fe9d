"""Variance-reduction trees on presorted columns: alone and boosted."""

import numpy as np

from fsmeta.compiled import jit, jit_inner
from fsmeta.data.training_set import TrainingSet
from fsmeta.meta.landmarkers.tree import (
    MIN_LEAF_SIZE,
    PresortedLandmarker,
    allocate_tree_buffers,
    can_split,
    get_node,
    get_row_order,
    mark_left_rows,
    partition_rows,
    partition_test_rows,
    split_node,
)
from fsmeta.meta.scores import take_scored_classes

MAX_DEPTH = 40
# Six steps of 0.4 shrink a residual as much as the 30 steps of 0.1 of the registry's LightGBM model.
BOOSTING_ROUNDS, LEARNING_RATE, BOOSTING_LEAF_SIZE, BOOSTING_DEPTH = 6, 0.4, 20, 6
MAX_BOOSTED_CLASSES = 12  # Each takes its own sequence of trees.


class VarianceTreeLandmarker(PresortedLandmarker):
    """One tree, for regression."""

    names: tuple[str, ...] = ("tree",)

    def get_root_scores(self) -> np.ndarray:
        return self.train.get_or_compute(_score_root_splits)

    def fit_predict(self, order: np.ndarray, columns: np.ndarray) -> np.ndarray:
        arrays = self.by_column, order[columns], columns, self.train.get_or_compute(_build_targets)[0], self.test
        return _grow_tree(*arrays, MIN_LEAF_SIZE, MAX_DEPTH)[1][:, None]


class BoostingLandmarker(VarianceTreeLandmarker):
    """Gradient boosting of the squared error. Classes are fitted as indicators."""

    names: tuple[str, ...] = ("boosting",)

    def fit_predict(self, order: np.ndarray, columns: np.ndarray) -> np.ndarray:
        targets = self.train.get_or_compute(_build_targets)
        outputs = np.stack([self._predict_target(order, columns, target) for target in targets], axis=-1)
        return np.concatenate([1 - outputs, outputs], axis=-1) if self.train.n_classes == 2 else outputs

    def _predict_target(self, order: np.ndarray, columns: np.ndarray, target: np.ndarray) -> np.ndarray:
        residuals, predicted = target - target.mean(), np.full(self.test.shape[1], target.mean())
        for _ in range(BOOSTING_ROUNDS):
            train_step, test_step = _grow_tree(
                self.by_column, order[columns], columns, residuals, self.test, BOOSTING_LEAF_SIZE, BOOSTING_DEPTH
            )
            residuals -= LEARNING_RATE * train_step
            predicted += LEARNING_RATE * test_step
        return predicted


def _build_targets(training_set: TrainingSet) -> np.ndarray:
    """Return the target or the class indicators, of shape (outputs, rows). Two classes need one indicator."""
    targets = training_set.task.make_target_matrix(training_set.y, training_set.n_classes, is_minimal=True)
    return np.ascontiguousarray(take_scored_classes(training_set, targets, MAX_BOOSTED_CLASSES))


def _score_root_splits(training_set: TrainingSet) -> np.ndarray:
    by_column, order = training_set.encoded.T, get_row_order(training_set)
    gains = np.zeros(len(by_column))
    for target in training_set.get_or_compute(_build_targets):
        _add_root_gains(by_column, order, target, target.mean(), gains)
    return gains


@jit_inner
def _find_best_split(
    values: np.ndarray, rows: np.ndarray, target: np.ndarray, mean: float, min_leaf_size: int, best: float
) -> tuple[float, int]:
    """Return the gain and left size of the best split of the sorted `rows`. The size is 0 if none exceeds `best`."""
    cut, row_count, left_sum = 0, len(rows), 0.0
    if not can_split(values, rows, min_leaf_size):
        return best, cut
    value, first_size = values[rows[min_leaf_size - 1]], min_leaf_size
    if values[rows[row_count // 2]] == value:  # Skip the tied majority, as in a one-hot column. Deviations sum to 0.
        first_size = row_count
        while values[rows[np.uint64(first_size - 1)]] > value:
            first_size -= 1
            left_sum -= target[rows[np.uint64(first_size)]] - mean
        left_sum -= target[rows[first_size - 1]] - mean
    else:
        for rank in range(min_leaf_size - 1):
            left_sum += target[rows[rank]] - mean
    for left_size in range(first_size, row_count - min_leaf_size + 1):
        left_sum += target[rows[np.uint64(left_size - 1)]] - mean  # Unsigned indices skip the wraparound check.
        next_value, scale = values[rows[np.uint64(left_size)]], left_size * (row_count - left_size)
        if (left_sum * left_sum > best * scale) & (next_value > value):
            best, cut = left_sum * left_sum / scale, left_size
        value = next_value
    return best, cut


@jit
def _add_root_gains(
    by_column: np.ndarray, order: np.ndarray, target: np.ndarray, mean: float, gains: np.ndarray
) -> None:
    for column in range(len(by_column)):
        gains[column] += _find_best_split(by_column[column], order[column], target, mean, MIN_LEAF_SIZE, 0.0)[0]


def _grow_tree(
    by_column: np.ndarray,
    order: np.ndarray,
    columns: np.ndarray,
    target: np.ndarray,
    test: np.ndarray,
    min_leaf_size: int,
    max_depth: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Fit to the rows in `order`, which is overwritten. Return the predictions for the training and the test rows."""
    fitted, predicted = np.zeros(len(target)), np.empty(test.shape[1])
    buffers = allocate_tree_buffers(len(target), order.shape[1], len(predicted), max_depth)
    _split_nodes(by_column, order, columns, target, test, min_leaf_size, *buffers, fitted, predicted)
    return fitted, predicted


@jit
def _split_nodes(
    by_column: np.ndarray,
    order: np.ndarray,
    columns: np.ndarray,
    target: np.ndarray,
    test: np.ndarray,
    min_leaf_size: int,
    test_rows: np.ndarray,
    goes_left: np.ndarray,
    buffer: np.ndarray,
    nodes: np.ndarray,
    fitted: np.ndarray,
    predicted: np.ndarray,
) -> None:
    top = 0
    while top >= 0:
        start, end, test_start, test_end, depth_left = get_node(nodes, top)
        origin, offset = target[order[0, start]], 0.0  # Summing offsets gives a constant node a gain of exactly zero.
        for row in order[0, start:end]:
            offset += target[row] - origin
        mean, best, cut, chosen = origin + offset / (end - start), 0.0, 0, 0
        for index in range(len(columns) if depth_left else 0):
            values, rows = by_column[columns[index]], order[index, start:end]
            best, left_size = _find_best_split(values, rows, target, mean, min_leaf_size, best)
            if left_size:
                cut, chosen = left_size, index
        if not cut:
            for row in order[0, start:end]:
                fitted[row] = mean
            for row in test_rows[test_start:test_end]:
                predicted[row] = mean
            top -= 1
            continue
        threshold = mark_left_rows(by_column[columns[chosen]], order[chosen, start:end], cut, goes_left)
        has_leaf_children = depth_left == 1 or max(cut, end - start - cut) < 2 * min_leaf_size
        for index in range(1 if has_leaf_children else len(columns)):  # Column 0 lists a node's rows.
            if index == 0 or can_split(by_column[columns[index]], order[index, start:end], min_leaf_size):
                partition_rows(order[index, start:end], goes_left, buffer)
        test_cut = partition_test_rows(
            test[columns[chosen]], test_rows[test_start:test_end], threshold, goes_left, buffer
        )
        split_node(nodes, top, start + cut, test_start + test_cut)
        top += 1
