"""Linear models that need one linear solve: ridge regression, and a discriminant in place of logistic regression."""

import numpy as np
from scipy.linalg.lapack import dposv

from fsmeta.evaluation.fold import Fold
from fsmeta.meta.landmarkers.bayes import compute_softmax

PENALTY = 5.0  # Of the discriminant.
RIDGE_PENALTY = 1.0


class LinearLandmarker:
    names: tuple[str, ...] = ("linear",)

    def __init__(self, fold: Fold) -> None:
        train, y = fold.train.encoded, fold.train.y
        counts = np.bincount(y)
        self.log_priors = np.log(counts)
        self.means = train.T @ (np.eye(len(counts))[y] / counts)
        self.centered = train.T - self.means[:, y]
        self.test = fold.test_encoded.T
        self.solver = _RidgeSolver(self.centered, PENALTY)

    def __call__(self, columns: np.ndarray) -> tuple[np.ndarray, ...]:
        means = self.means[columns]
        weights = self.solver.solve_subset(columns, means) * self.centered.shape[1]
        intercepts = self.log_priors - 0.5 * (means * weights).sum(axis=0)
        return (compute_softmax(weights.T @ self.test[columns] + intercepts[:, None]),)


class RidgeLandmarker:
    names: tuple[str, ...] = ("linear",)

    def __init__(self, fold: Fold) -> None:
        means, self.intercept = fold.train.encoded.mean(axis=0), fold.train.y.mean()
        centered, self.test = (fold.train.encoded - means).T, (fold.test_encoded - means).T
        self.covariances = centered @ (fold.train.y - self.intercept)[:, None]
        self.solver = _RidgeSolver(centered, RIDGE_PENALTY)

    def __call__(self, columns: np.ndarray) -> tuple[np.ndarray, ...]:
        return (self.intercept + self.test[columns].T @ self.solver.solve_subset(columns, self.covariances[columns]),)


class _RidgeSolver:
    """Solves (X'X + penalty I) w = b for column subsets of X. `by_column` is the transpose of X."""

    def __init__(self, by_column: np.ndarray, penalty: float) -> None:
        self.by_column, self.penalty = by_column, penalty
        self.scatter = by_column @ by_column.T if len(by_column) <= by_column.shape[1] else None

    def solve_subset(self, columns: np.ndarray, targets: np.ndarray) -> np.ndarray:
        if self.scatter is not None:
            return self._solve_penalized(self.scatter.take(columns, axis=0).take(columns, axis=1), targets)
        if len(subset := self.by_column[columns]) <= subset.shape[1]:
            return self._solve_penalized(subset @ subset.T, targets)
        # Woodbury's identity reduces the system to the row count.
        return (targets - subset @ self._solve_penalized(subset.T @ subset, subset.T @ targets)) / self.penalty

    def _solve_penalized(self, scatter: np.ndarray, targets: np.ndarray) -> np.ndarray:
        scatter.flat[:: len(scatter) + 1] += self.penalty
        return dposv(scatter.T, targets, overwrite_a=True)[1]
