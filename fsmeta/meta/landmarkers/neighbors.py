"""Two models from one distance matrix: five nearest neighbors, and a kernel-weighted mean of all rows."""

import numpy as np

from fsmeta.compiled import jit_reordered
from fsmeta.evaluation.fold import Fold
from fsmeta.meta.scores import take_scored_classes

NEIGHBOR_COUNT = 5
MAX_MAGNITUDE = 1e4  # In standard deviations. Squares of larger values lose too much in single precision.


class NeighborsLandmarker:
    names: tuple[str, ...] = ("neighbours", "kernel")

    def __init__(self, fold: Fold) -> None:
        self.train = fold.train.encoded.T.astype(np.float32)
        self.test = fold.test_encoded.T.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE).astype(np.float32)
        y, self.has_classes = fold.train.y, fold.train.task.has_classes
        self.center, self.scale = y.mean(), y.std() or 1.0  # Single precision needs a standardized regression target.
        scaled = y if self.has_classes else (y - self.center) / self.scale
        targets = fold.train.task.make_target_matrix(scaled, fold.train.n_classes)
        self.targets = np.ascontiguousarray(take_scored_classes(fold.train, targets), np.float32)

    def __call__(self, columns: np.ndarray) -> tuple[np.ndarray, ...]:
        train, test = self.train[columns], self.test[columns]
        test_squares, train_squares = np.einsum("ij,ij->j", test, test), np.einsum("ij,ij->j", train, train)
        k = min(NEIGHBOR_COUNT, train.shape[1])
        buffers = np.empty_like(train_squares), np.empty(k, np.float32), np.zeros(k, np.int64)
        sums, means = np.zeros((2, test.shape[1], len(self.targets)))
        _compute_votes(np.dot(test.T, train), test_squares, train_squares, self.targets, *buffers, sums, means)
        if self.has_classes:
            return sums, means
        return self.center + self.scale * sums / k, self.center + self.scale * means


@jit_reordered
def _compute_votes(
    products: np.ndarray,
    test_squares: np.ndarray,
    train_squares: np.ndarray,
    targets: np.ndarray,
    distances: np.ndarray,
    nearest: np.ndarray,
    indices: np.ndarray,
    votes: np.ndarray,
    weighted_votes: np.ndarray,
) -> None:
    """Write the sum of `targets`, of shape (outputs, rows), over the nearest rows, and their kernel-weighted mean."""
    n_rows, k = targets.shape[1], len(nearest)
    for row in range(len(products)):
        for other in range(n_rows):
            distances[other] = abs(test_squares[row] + train_squares[other] - np.float32(2) * products[row, other])
        for rank in range(k):
            nearest[rank] = np.inf
        radius = np.float32(np.inf)
        for other in range(n_rows):
            if distances[other] < radius:
                rank = k - 1
                while rank and nearest[rank - 1] > distances[other]:
                    nearest[rank], indices[rank] = nearest[rank - 1], indices[rank - 1]
                    rank -= 1
                nearest[rank], indices[rank] = distances[other], other
                radius = nearest[k - 1]
        for output in range(len(targets)):
            for rank in range(k):
                votes[row, output] += targets[output, indices[rank]]
        # The weight is about 0.4 at the k-th neighbor. Subtracting the minimum keeps that so in high dimensions.
        minimum = nearest[0]
        bandwidth = np.float32(4) * (radius - minimum) + np.float32(0.02)
        total = np.float32(0)
        for other in range(n_rows):
            weight = np.float32(1) / min(np.float32(1) + (distances[other] - minimum) / bandwidth, np.float32(1e6))
            distances[other] = (weight * weight) * (weight * weight)
            total += distances[other]
        for output in range(len(targets)):
            vote = np.float32(0)
            for other in range(n_rows):
                vote += targets[output, other] * distances[other]
            weighted_votes[row, output] = vote / total
