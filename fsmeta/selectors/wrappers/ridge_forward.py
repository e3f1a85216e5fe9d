"""Forward search for linear models, by sweeping each chosen column out of the others."""

import numpy as np

from fsmeta.selectors.wrappers.incremental import IncrementalForwardSelector, SearchRows

PENALTY = 10.0


class _RidgeSearch:
    def __init__(self, rows: SearchRows) -> None:
        self.column_starts, self.is_regression = rows.column_starts, rows.target is not None
        self.cells = rows.cells - np.average(rows.cells, axis=1, weights=rows.weights, keepdims=True)
        weights = np.ones(self.cells.shape[1]) if rows.weights is None else rows.weights
        if rows.target is None:  # Scaled so that every class weighs the same, as in AUC.
            class_weights = np.add.reduceat(weights, rows.class_starts[:-1])
            targets = np.repeat(np.diag(class_weights**-0.5), np.diff(rows.class_starts), axis=1)
        else:
            targets = rows.target[None] / np.sqrt(weights.sum())
        if rows.weights is not None:
            self.cells, targets = self.cells * np.sqrt(weights), targets * np.sqrt(weights)
        self.products = (self.cells @ targets.astype(np.float32).T).astype(np.float64)
        self.squares = np.einsum("ij,ij->i", self.cells, self.cells).astype(np.float64) + PENALTY
        self.swept = np.empty((0, len(self.cells)))  # Rows of the Cholesky factor, one for each encoded pick.
        self.row_count = float(weights.sum())
        self.residual_squares = 1.0 if self.is_regression else len(targets) - 1.0

    def compute_merits(self, columns: np.ndarray) -> np.ndarray:
        merits = np.einsum("ij,ij->i", self.products, self.products) / np.maximum(self.squares, PENALTY)
        if len(merits) == len(self.column_starts) - 1:
            return merits[columns]
        merits, dummy_counts = np.add.reduceat(merits, self.column_starts[:-1]), np.diff(self.column_starts)
        # Correct for the redundant dummy and for the chance fit of each additional one.
        chance_merit = 0.5 * self.residual_squares / self.row_count
        corrected = merits * (1 - 1 / dummy_counts) - (dummy_counts - 2) * chance_merit
        return np.where(dummy_counts > 1, corrected, merits)[columns]

    def add_column(self, column: int) -> None:
        for position in range(self.column_starts[column], self.column_starts[column + 1]):
            norm = np.sqrt(max(self.squares[position], PENALTY))
            overlap = (self.cells @ self.cells[position] - self.swept[:, position] @ self.swept) / norm
            if self.is_regression:  # Its residual can approach 0, and the chance fit of a dummy with it.
                self.residual_squares -= (self.products[position, 0] / norm) ** 2
            self.products -= overlap[:, None] * (self.products[position] / norm)
            self.squares -= overlap**2
            self.swept = np.concatenate([self.swept, overlap[None]])


class RidgeForward(IncrementalForwardSelector):
    """Add the column that minimizes the error of a ridge regression on the target or the class indicators.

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
    >>> from sklearn.datasets import load_diabetes
    >>> from fsmeta.selectors import make
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> make("ridge-forward", k=3).fit(X, y).get_feature_names_out().tolist()
    ['bmi', 'bp', 's5']
    """

    max_rows = 10_000
    pool_size = 300
    max_steps = 60
    search_class = _RidgeSearch
