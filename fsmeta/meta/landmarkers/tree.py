"""A Gini tree on columns presorted once for all subsets. It stores no nodes: test rows are routed while it grows."""

from abc import ABC, abstractmethod

import numpy as np

from fsmeta.compiled import jit, jit_inner
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.fold import Fold

MIN_LEAF_SIZE = 5
MAX_COLUMNS = 96  # A wider subset is reduced to the columns with the best root splits.


class PresortedLandmarker(ABC):
    """The base of the landmarkers that grow trees."""

    def __init__(self, fold: Fold) -> None:
        self.train, self.by_column, self.test = fold.train, fold.train.encoded.T, fold.test_encoded.T
        self.order = get_row_order(fold.train)

    def __call__(self, columns: np.ndarray) -> tuple[np.ndarray, ...]:
        return (self.fit_predict(self.order, self.limit_columns(columns)),)

    def limit_columns(self, columns: np.ndarray) -> np.ndarray:
        if len(columns) <= MAX_COLUMNS:
            return columns
        return columns[np.argsort(-self.get_root_scores()[columns], kind="stable")[:MAX_COLUMNS]]

    @abstractmethod
    def get_root_scores(self) -> np.ndarray:
        """Return the quality of each column's best split at the root."""

    @abstractmethod
    def fit_predict(self, order: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Fit to the training rows in `order`, and return predictions of shape (test rows, outputs)."""


class TreeLandmarker(PresortedLandmarker):
    names: tuple[str, ...] = ("tree",)
    max_depth = 40

    def get_root_scores(self) -> np.ndarray:
        return self.train.get_or_compute(_score_root_splits)

    def fit_predict(self, order: np.ndarray, columns: np.ndarray) -> np.ndarray:
        y, class_count = self.train.y, self.train.n_classes
        probabilities = np.empty((self.test.shape[1], class_count))
        buffers = allocate_tree_buffers(len(y), order.shape[1], self.test.shape[1], self.max_depth)
        counts = np.empty(class_count, np.int64), np.empty(class_count, np.int64)
        _grow_tree(self.by_column, order[columns], columns, y, self.test, *buffers, *counts, probabilities)
        return probabilities


class StumpLandmarker(TreeLandmarker):
    names = ("stump",)
    max_depth = 1


def allocate_tree_buffers(
    train_count: int, root_size: int, test_count: int, max_depth: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the test row indices, the two buffers of `partition_rows`, and a stack that holds the root node.

    A node is the start and end of its training rows, those of its test rows, and its remaining depth.
    """
    capacity, nodes = max(train_count, test_count), np.empty((max_depth + 1, 5), np.int64)
    nodes[0] = 0, root_size, 0, test_count, max_depth
    return np.arange(test_count, dtype=np.uint32), np.empty(capacity, np.bool_), np.empty(capacity, np.uint32), nodes


def get_row_order(training_set: TrainingSet) -> np.ndarray:
    """Return the cached row indices that sort each encoded column, of shape (columns, rows)."""
    return training_set.get_or_compute(_sort_columns)


def _sort_columns(training_set: TrainingSet) -> np.ndarray:
    return np.argsort(training_set.encoded.T, axis=1).astype(np.uint32)


def _score_root_splits(training_set: TrainingSet) -> np.ndarray:
    by_column, y, counts = training_set.encoded.T, training_set.y, np.bincount(training_set.y)
    purities = np.empty(len(by_column))
    _compute_root_purities(by_column, get_row_order(training_set), y, counts, np.empty_like(counts), purities)
    return purities


@jit_inner
def can_split(values: np.ndarray, rows: np.ndarray, min_leaf_size: int) -> bool:
    """Test whether the sorted `rows` have a valid split. If they have none, no subset of them has one."""
    return len(rows) >= 2 * min_leaf_size and values[rows[min_leaf_size - 1]] != values[rows[len(rows) - min_leaf_size]]


@jit_inner
def _find_best_split(
    values: np.ndarray, rows: np.ndarray, y: np.ndarray, counts: np.ndarray, left_counts: np.ndarray
) -> tuple[float, int]:
    """Return the purity of the best split of `rows`, which are sorted by value, and the size of its left child."""
    best, cut, n_rows = 0.0, 0, len(rows)
    if not can_split(values, rows, MIN_LEAF_SIZE):
        return best, cut
    # Rows tied at the minimum cannot be split. If they are the majority, as in a one-hot column, skip them.
    value, skipped = values[rows[0]], 0
    is_sparse = values[rows[n_rows // 2]] == value
    for label in range(len(counts)):
        left_counts[label] = counts[label] if is_sparse else 0
    if is_sparse:
        skipped = n_rows - 1
        while values[rows[skipped]] > value:
            left_counts[y[rows[skipped]]] -= 1
            skipped -= 1
        left_counts[y[rows[skipped]]] -= 1
    left_squares = right_squares = 0
    for label in range(len(counts)):
        left_squares += left_counts[label] * left_counts[label]
        right_squares += (counts[label] - left_counts[label]) * (counts[label] - left_counts[label])
    for left_size in range(skipped + 1, n_rows - MIN_LEAF_SIZE + 1):
        code = np.uint64(y[rows[np.uint64(left_size - 1)]])  # Unsigned indices skip the wraparound check.
        left_squares += 2 * left_counts[code] + 1
        right_squares -= 2 * (counts[code] - left_counts[code]) - 1
        left_counts[code] += 1
        next_value = values[rows[np.uint64(left_size)]]
        right_size = n_rows - left_size
        purity, scale = left_squares * right_size + right_squares * left_size, left_size * right_size
        if (purity > best * scale) & (next_value > value) & (left_size >= MIN_LEAF_SIZE):
            best, cut = purity / scale, left_size
        value = next_value
    return best, cut


@jit
def _compute_root_purities(
    by_column: np.ndarray,
    order: np.ndarray,
    y: np.ndarray,
    counts: np.ndarray,
    left_counts: np.ndarray,
    purities: np.ndarray,
) -> None:
    for column in range(len(by_column)):
        purities[column] = _find_best_split(by_column[column], order[column], y, counts, left_counts)[0]


@jit_inner
def partition_rows(rows: np.ndarray, goes_left: np.ndarray, buffer: np.ndarray) -> np.int64:
    """Partition `rows` stably in place, without branches, and return the size of the left side."""
    left_size = right_size = np.uint64(0)
    for index in range(len(rows)):
        row = rows[index]
        rows[left_size] = buffer[right_size] = row
        left_size += np.uint64(goes_left[row])
        right_size += np.uint64(not goes_left[row])
    for offset in range(right_size):
        rows[left_size + np.uint64(offset)] = buffer[offset]
    return np.int64(left_size)


@jit_inner
def mark_left_rows(values: np.ndarray, rows: np.ndarray, cut: int, goes_left: np.ndarray) -> float:
    """Mark the first `cut` of the sorted `rows` in `goes_left`, and return the threshold between the two sides."""
    for rank, row in enumerate(rows):
        goes_left[row] = rank < cut
    return (values[rows[cut - 1]] + values[rows[cut]]) / 2


@jit_inner
def partition_test_rows(
    values: np.ndarray, rows: np.ndarray, threshold: float, goes_left: np.ndarray, buffer: np.ndarray
) -> np.int64:
    """Partition `rows` at `threshold` and return the size of the left side. Overwrites `goes_left`."""
    for row in rows:
        goes_left[row] = values[row] <= threshold
    return partition_rows(rows, goes_left, buffer)


@jit_inner
def get_node(nodes: np.ndarray, index: int) -> tuple[int, int, int, int, int]:
    return nodes[index, 0], nodes[index, 1], nodes[index, 2], nodes[index, 3], nodes[index, 4]


@jit_inner
def split_node(nodes: np.ndarray, index: int, middle: int, test_middle: int | np.int64) -> None:
    """Replace the node at `index`, the top of the stack, with its two children."""
    nodes[index, 4] -= 1
    for field in range(5):
        nodes[index + 1, field] = nodes[index, field]
    nodes[index, 1] = nodes[index + 1, 0] = middle
    nodes[index, 3] = nodes[index + 1, 2] = test_middle


@jit
def _grow_tree(
    by_column: np.ndarray,
    order: np.ndarray,
    columns: np.ndarray,
    y: np.ndarray,
    test: np.ndarray,
    test_rows: np.ndarray,
    goes_left: np.ndarray,
    buffer: np.ndarray,
    nodes: np.ndarray,
    counts: np.ndarray,
    left_counts: np.ndarray,
    probabilities: np.ndarray,
) -> None:
    n_classes, top = len(counts), 0
    while top >= 0:
        start, end, test_start, test_end, depth_left = get_node(nodes, top)
        for label in range(n_classes):
            counts[label] = 0
        for row in order[0, start:end]:
            counts[y[row]] += 1
        best, cut, chosen = 0.0, 0, 0
        if depth_left and test_start < test_end and counts[y[order[0, start]]] < end - start:
            for index, column in enumerate(columns):
                purity, left_size = _find_best_split(by_column[column], order[index, start:end], y, counts, left_counts)
                if purity > best:
                    best, cut, chosen = purity, left_size, index
        if not cut:
            for row in test_rows[test_start:test_end]:
                for label in range(n_classes):
                    probabilities[row, label] = counts[label] / (end - start)
            top -= 1
            continue
        threshold = mark_left_rows(by_column[columns[chosen]], order[chosen, start:end], cut, goes_left)
        for index, column in enumerate(columns):
            # Column 0 lists a node's rows.
            if index == 0 or can_split(by_column[column], order[index, start:end], MIN_LEAF_SIZE):
                partition_rows(order[index, start:end], goes_left, buffer)
        test_cut = partition_test_rows(
            test[columns[chosen]], test_rows[test_start:test_end], threshold, goes_left, buffer
        )
        split_node(nodes, top, start + cut, test_start + test_cut)
        top += 1
