"""Forward search for Gaussian naive Bayes, whose log-likelihood is a sum over columns."""

import numpy as np

from fsmeta.compiled import jit_inline, jit_reordered
from fsmeta.selectors.wrappers.incremental import (
    IncrementalForwardSelector,
    SearchRows,
    compute_smooth_aucs,
    get_weight,
)

SMOOTHING = 1e-3


class _NaiveBayesSearch:
    def __init__(self, rows: SearchRows) -> None:
        self.rows, self.arrays = rows, (rows.cells, rows.class_starts, rows.column_starts, rows.weights)
        sizes = (
            np.diff(rows.class_starts)
            if rows.weights is None
            else np.add.reduceat(rows.weights, rows.class_starts[:-1])
        )
        priors = np.log(sizes, dtype=np.float32)
        self.support = np.repeat(priors[:, None], rows.cells.shape[1], axis=1)

    def compute_merits(self, columns: np.ndarray) -> np.ndarray:
        return compute_smooth_aucs(self._fill_supports, columns, self.rows.class_starts, self.rows.weights)

    def add_column(self, column: int) -> None:
        _add_columns(self.support[None], *self.arrays, np.array([column]))

    def _fill_supports(self, columns: np.ndarray, supports: np.ndarray) -> None:
        supports[:] = self.support
        _add_columns(supports, *self.arrays, columns)


class NaiveBayesForward(IncrementalForwardSelector):
    """Add the column that maximizes Gaussian naive Bayes's leave-one-out AUC, on at most 3,000 rows.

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
    >>> from sklearn.datasets import load_wine
    >>> from fsmeta.selectors import make
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> make("naive-bayes-forward", k=3).fit(X, y).get_feature_names_out().tolist()
    ['alcohol', 'flavanoids', 'hue']
    """

    max_rows = 3000
    pool_size = 100
    max_steps = 30
    search_class = _NaiveBayesSearch


@jit_inline
def _add_column(
    support: np.ndarray,
    cells: np.ndarray,
    class_starts: np.ndarray,
    column_starts: np.ndarray,
    weights: np.ndarray | None,
    column: int,
) -> None:
    half = np.float32(0.5)
    for position in range(column_starts[column], column_starts[column + 1]):
        values = cells[position]
        for label in range(len(support)):
            start, end = class_starts[label], class_starts[label + 1]
            members = values[start:end]
            count, mean, squares = np.float32(0), np.float32(0), np.float32(0)
            for row in range(len(members)):
                count += get_weight(weights, start + row)
                mean += get_weight(weights, start + row) * members[row]
            mean /= count
            for row in range(len(members)):
                squares += get_weight(weights, start + row) * (members[row] - mean) ** 2
            variance = np.float32(squares / count + SMOOTHING)
            offset = np.log(variance)
            for out, others in ((support[label, :start], values[:start]), (support[label, end:], values[end:])):
                for row in range(len(others)):
                    out[row] -= half * (offset + (others[row] - mean) ** 2 / variance)
            # Leave-one-out score for the rows of this class. The change in the log variance is negligible.
            out = support[label, start:end]
            for row in range(len(members)):
                weight = get_weight(weights, start + row)
                rest = max(count - weight, count / np.float32(max(end - start, 1)))
                own = (members[row] - mean) ** 2 * count / rest
                loo_variance = max(squares - weight * own, np.float32(0)) / rest + np.float32(SMOOTHING)
                out[row] -= half * (offset + own * count / rest / loo_variance)


@jit_reordered
def _add_columns(
    supports: np.ndarray,
    cells: np.ndarray,
    class_starts: np.ndarray,
    column_starts: np.ndarray,
    weights: np.ndarray | None,
    columns: np.ndarray,
) -> None:
    """Add each of `columns` to its own entry of `supports`."""
    for index in range(len(columns)):
        _add_column(supports[index], cells, class_starts, column_starts, weights, columns[index])
