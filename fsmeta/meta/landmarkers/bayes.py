"""Gaussian naive Bayes, with the class-conditional moments computed once for all subsets."""

import numpy as np

from fsmeta.evaluation.fold import Fold

SMOOTHING = 1e-3


class BayesLandmarker:
    names: tuple[str, ...] = ("bayes",)

    def __init__(self, fold: Fold) -> None:
        by_column, y, self.test = fold.train.encoded.T, fold.train.y, fold.test_encoded.T
        counts = np.bincount(y)
        fractions = np.eye(len(counts))[y] / counts
        self.log_priors, self.means = np.log(counts), by_column @ fractions
        self.variances = (by_column - self.means[:, y]) ** 2 @ fractions
        self.total_variances = by_column.var(axis=1)

    def __call__(self, columns: np.ndarray) -> tuple[np.ndarray, ...]:
        test, means = self.test[columns], self.means[columns]
        variances = self.variances[columns] + max(SMOOTHING * self.total_variances[columns].max(), 1e-12)
        offsets = self.log_priors - 0.5 * (np.log(variances) + means**2 / variances).sum(axis=0)
        return (compute_softmax(offsets[:, None] + (means / variances).T @ test - (0.5 / variances).T @ test**2),)


def compute_softmax(logits: np.ndarray) -> np.ndarray:
    """Convert `logits` of shape (classes, rows) to probabilities of shape (rows, classes)."""
    exponentials = np.exp(logits - logits.max(axis=0))
    return np.ascontiguousarray((exponentials / exponentials.sum(axis=0)).T)
