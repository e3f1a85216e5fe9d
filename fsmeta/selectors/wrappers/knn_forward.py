"""Forward search for k-NN, through a kernel that is a product over columns."""

from functools import partial

import numpy as np

from fsmeta.compiled import jit_inner, jit_reordered
from fsmeta.selectors.wrappers.incremental import IncrementalForwardSelector, SearchRows, compute_smooth_aucs

KERNEL_SCALE = 0.2  # The kernel weight is two thirds at a distance of one standard deviation.
MIN_WEIGHT = 1e-20  # Avoids subnormal weights, which are slow.


class _KnnSearch:
    def __init__(self, rows: SearchRows) -> None:
        self.rows = rows
        groups = rows.groups
        if groups is None or np.all(groups == groups[0]):
            groups = np.arange(rows.cells.shape[1])
        self.weights = (groups[:, None] != groups).astype(np.float32)  # No row of its own group votes for a row.
        if rows.weights is not None:
            self.weights *= rows.weights
        self.coordinates = rows.cells[rows.column_starts[:-1]]
        self.caps = np.full(len(self.coordinates), 1e6, np.float32)
        if len(rows.cells) > len(self.coordinates):
            _merge_encoded_columns(rows.cells, rows.column_starts, self.coordinates, self.caps)
        self.row_weights = np.ones(rows.cells.shape[1], np.float32) if rows.weights is None else rows.weights
        if rows.target is None:
            class_weights = np.add.reduceat(self.weights.T, rows.class_starts[:-1])
            self.class_weights = np.where(class_weights > 0, class_weights, np.inf)
        else:
            self.voter_means = self.weights @ rows.target / self.weights.sum(axis=1)

    def compute_merits(self, columns: np.ndarray) -> np.ndarray:
        class_starts, target = self.rows.class_starts, self.rows.target
        if target is None:
            fill_supports = partial(self._fill_supports, np.ascontiguousarray(self.weights.T))
            return compute_smooth_aucs(fill_supports, columns, class_starts, self.rows.weights)
        predictions = np.empty((len(columns), len(target)))
        _predict_target(self.weights, self.coordinates, self.caps, target, columns, predictions)
        # Subtract the mean of the voting rows, which is negatively correlated with a row's own target.
        return _compute_correlations(predictions - self.voter_means, target, self.row_weights)

    def add_column(self, column: int) -> None:
        _add_column(self.weights, self.coordinates[column], self.caps[column])

    def _fill_supports(self, voter_weights: np.ndarray, columns: np.ndarray, supports: np.ndarray) -> None:
        _sum_votes(voter_weights, self.coordinates, self.caps, self.rows.class_starts, columns, supports)
        # Use each class's mean vote: a sum is biased against the row's own class, from which the row is left out.
        # Divide after summing, or the rounding error would depend on the row's class and decide its ties.
        supports /= self.class_weights
        supports /= supports.sum(axis=1, keepdims=True)


class KnnForward(IncrementalForwardSelector):
    """Add the column that maximizes the leave-one-out AUC of a kernel-weighted neighbor vote, on at most 600 rows.

    Weights decay with distance instead of ending at the k-th neighbor, which reduces the variance of the search. In a
    regression, the merit is the correlation of the target with its leave-one-out kernel regression. With groups,
    a row's whole group is left out.

    Parameters
    ----------
    k, task, random_state
        As in `Selector`.

    Attributes
    ----------
    scores_ : ndarray of float
        Decreasing from 1 along `order_`; it carries no other information.
    support_, order_, task_
        As in `Selector`.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from fsmeta.selectors import make
    >>> X, y = make_friedman1(500, 12, random_state=0)  # Only the columns 0 to 4 affect y.
    >>> make("knn-forward", k=5).fit(X, y).get_support(indices=True).tolist()
    [0, 1, 2, 3, 4]
    """

    max_rows = 600
    pool_size = 48
    max_steps = 16
    search_class = _KnnSearch
    uses_groups = True


@jit_reordered
def _merge_encoded_columns(
    cells: np.ndarray, column_starts: np.ndarray, coordinates: np.ndarray, caps: np.ndarray
) -> None:
    """Write a coordinate per row and a cap on squared differences that reproduce a column's one-hot distances."""
    for column in range(len(caps)):
        start, end = column_starts[column], column_starts[column + 1]
        is_one_hot, best, max_squares = end - start > 1, start, np.float32(0)
        for position in range(start, end):
            squares = np.float32(0)
            for value in cells[position]:
                squares += value * value
                is_one_hot &= value >= 0
            if squares > max_squares:
                best, max_squares = position, squares
        for row in range(cells.shape[1]):  # Of a target encoding's outputs, use the one with the largest variance.
            coordinates[column, row] = 0 if is_one_hot else cells[best, row]
        if is_one_hot:
            caps[column] = 2
            for position in range(start, end):
                for row in range(cells.shape[1]):
                    coordinates[column, row] += np.float32(2 * (position - start + 1)) * cells[position, row]


@jit_inner
def _evaluate_kernel(difference: np.float32, cap: np.float32) -> np.float32:
    denominator = np.float32(1) + np.float32(KERNEL_SCALE) * min(difference * difference, cap)
    return np.float32(1) / (denominator * denominator)


@jit_reordered
def _add_column(weights: np.ndarray, values: np.ndarray, cap: np.float32) -> None:
    for row in range(len(values)):
        votes, value, total = weights[row], values[row], np.float32(0)
        for other in range(len(values)):
            votes[other] *= _evaluate_kernel(values[other] - value, cap)
            total += votes[other]
        for other in range(len(values)):
            votes[other] = max(votes[other] / total, np.float32(MIN_WEIGHT)) if votes[other] > 0 else np.float32(0)


@jit_reordered
def _sum_votes(
    voter_weights: np.ndarray,
    coordinates: np.ndarray,
    caps: np.ndarray,
    class_starts: np.ndarray,
    columns: np.ndarray,
    supports: np.ndarray,
) -> None:
    n_classes, n_rows = len(class_starts) - 1, len(voter_weights)
    for index in range(len(columns)):
        values, cap, support = coordinates[columns[index]], caps[columns[index]], supports[index]
        for label in range(n_classes):
            for row in range(n_rows):
                support[label, row] = 0
            for voter in range(class_starts[label], class_starts[label + 1]):
                value = values[voter]
                for row in range(n_rows):  # The innermost loop is over all rows, so that it vectorizes.
                    support[label, row] += voter_weights[voter, row] * _evaluate_kernel(values[row] - value, cap)


@jit_reordered
def _predict_target(
    weights: np.ndarray,
    coordinates: np.ndarray,
    caps: np.ndarray,
    target: np.ndarray,
    columns: np.ndarray,
    predictions: np.ndarray,
) -> None:
    """Write the leave-one-out kernel regression of every row, for the subset extended by each of `columns`."""
    for index in range(len(columns)):
        values, cap = coordinates[columns[index]], caps[columns[index]]
        for row in range(len(target)):
            value, total, weighted_sum = values[row], np.float32(0), np.float32(0)
            for other in range(len(target)):
                weight = weights[row, other] * _evaluate_kernel(values[other] - value, cap)
                total += weight
                weighted_sum += weight * target[other]
            predictions[index, row] = weighted_sum / total if total > 0 else 0


def _compute_correlations(predictions: np.ndarray, target: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
    """Return the correlation of each row of `predictions` with the standardized `target`.

    Unlike the squared error, it does not reward a duplicate column for narrowing the kernel.
    """
    fractions = row_weights / row_weights.sum(dtype=np.float64)
    predictions = predictions - (predictions @ fractions)[:, None]
    return predictions @ (fractions * target) / np.sqrt(predictions**2 @ fractions + 1e-6)
