"""A univariate score of sparse columns, and the dense blocks of them that other methods get."""

from collections.abc import Iterator

import numpy as np
lazy from scipy import sparse, special, stats
lazy from sklearn.linear_model import LinearRegression

from fsmeta.data.training_set import TrainingSet

BLOCK_CELLS = 4_000_000
_MIN_SKEW = 1e-6  # Below it, the Poisson tail equals the normal one.


def compute_screening_scores(train: TrainingSet, given: np.ndarray | None = None) -> np.ndarray:
    """Return about the squared z-score of each column's correlation with the target, or with its best class.

    The correlation's null distribution is taken as a Poisson one with the same skewness, since a normal one overrates
    a few occurrences in a rare class. The linear effects of the columns `given` are removed from the target first.
    """
    X: sparse.csc_array = train.encoded
    weights = np.ones(train.n_rows) if train.sample_weight is None else train.sample_weight
    weights = weights / weights.sum()
    targets = train.task.make_target_matrix(train.y, train.n_classes, is_minimal=True)
    first, second, third = (weights @ X.power(power) for power in (1, 2, 3))
    variances, skews = np.maximum(second - first**2, 0), third - 3 * first * second + 2 * first**3
    covariates = None if given is None or not len(given) else X[:, given]
    scores = np.zeros(train.width)
    for target in targets:
        residuals = stats.rankdata(target)
        if covariates is not None:
            residuals = _remove_effects(residuals, covariates, weights)
        residuals = residuals - weights @ residuals
        variance = variances * (weights @ residuals**2)
        is_scored = (variance > 0) & ~train.constant
        covariance, variance = ((weights * residuals) @ X)[is_scored], variance[is_scored]
        skew = np.maximum(covariance * skews[is_scored] * (weights @ residuals**3) / variance**2, _MIN_SKEW)
        tail_factor = 2 * (special.xlog1py(1 + skew, skew) - skew) / skew**2
        scores[is_scored] = np.maximum(scores[is_scored], train.n_rows * covariance**2 / variance * tail_factor)
    return scores


def _remove_effects(target: np.ndarray, covariates: sparse.csc_array, weights: np.ndarray) -> np.ndarray:
    return target - LinearRegression().fit(covariates, target, weights).predict(covariates)


def order_by_screening(train: TrainingSet) -> np.ndarray:
    """Return the columns that are not constant, by descending screening score."""
    order = np.argsort(-compute_screening_scores(train), kind="stable")
    return order[~train.constant[order]]


def take_dense_block(train: TrainingSet, columns: np.ndarray) -> TrainingSet:
    return TrainingSet(train.columns.take_columns(columns).to_dense(), train.rows, train.task)


def iter_column_blocks(columns: np.ndarray, row_count: int) -> Iterator[np.ndarray]:
    """Divide `columns` into blocks of at most `BLOCK_CELLS` cells, or of one column."""
    step = max(BLOCK_CELLS // row_count, 1)
    return (columns[start : start + step] for start in range(0, len(columns), step))
