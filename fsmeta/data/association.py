"""The strength of the association between two columns of any type, from 0 to 1."""

from typing import NamedTuple

import numpy as np
import pandas as pd
lazy from scipy import sparse, stats

from fsmeta.data.training_set import TrainingSet

MAX_CELLS, MIN_SAMPLE_ROWS = 10_000_000, 5000  # A larger table is represented by evenly spaced rows.


class _Columns(NamedTuple):
    numeric: np.ndarray  # The indices of the numeric columns.
    # Their values and their ranks, of shape (2, columns, rows): centered, and 0 where missing.
    centered: np.ndarray
    squares: np.ndarray
    is_present: np.ndarray | None  # Of shape (columns, rows), unless no value is missing.
    indicators: dict[int, sparse.csr_array]  # Of shape (levels, rows), by nominal column. Missing is a level.


class _SparseColumns:
    def __init__(self, matrix: sparse.csc_array) -> None:
        self.by_column, self.by_row, self.sums = matrix, matrix.tocsr(), matrix.sum(axis=0)
        self.squares = matrix.power(2).sum(axis=0) - self.sums**2 / matrix.shape[0]

    def correlate_column(self, column: int) -> np.ndarray:
        stored = slice(*self.by_column.indptr[column : column + 2])
        products = self.by_column.data[stored] @ self.by_row[self.by_column.indices[stored]]
        products -= self.sums * (self.sums[column] / self.by_row.shape[0])
        return _divide_to_root(products**2, self.squares * self.squares[column])


def compute_associations(training_set: TrainingSet, column: int) -> np.ndarray:
    """Return the association of `column` with each column.

    For two numeric columns it is the larger absolute value of Pearson's and Spearman's correlation, on the rows where
    both are present. For a numeric and a nominal one it is the correlation ratio, and for two nominal ones Cramér's V.
    """
    if training_set.is_sparse:
        return np.max([each.correlate_column(column) for each in training_set.get_or_compute(_prepare_sparse)], axis=0)
    prepared, associations = training_set.get_or_compute(_prepare_columns), np.zeros(training_set.width)
    if (levels := prepared.indicators.get(column)) is not None:
        associations[prepared.numeric] = _compute_correlation_ratios(levels, prepared, slice(None))
        for other, other_levels in prepared.indicators.items():
            associations[other] = _compute_cramers_v(levels, other_levels)
        return associations
    index = int(np.searchsorted(prepared.numeric, column))
    associations[prepared.numeric] = _compute_correlations(prepared, index)
    for other, levels in prepared.indicators.items():
        associations[other] = _compute_correlation_ratios(levels, prepared, slice(index, index + 1))[0]
    return associations


def _prepare_sparse(training_set: TrainingSet) -> list[_SparseColumns]:
    """Prepare the values and their ranks, less the rank of zero. A missing value counts as zero."""
    values = sparse.csc_array(training_set.encoded * ~training_set.constant)
    values.eliminate_zeros()
    ranks, counts = values.copy(), np.diff(values.indptr)
    by_column = pd.Series(values.data).groupby(owners := np.repeat(np.arange(training_set.width), counts))
    zero_counts, negative_counts = training_set.n_rows - counts, np.bincount(owners, values.data < 0, len(counts))
    zero_ranks = negative_counts + (zero_counts + 1) / 2
    ranks.data = by_column.rank().to_numpy() + (values.data > 0) * zero_counts[owners] - zero_ranks[owners]
    return [_SparseColumns(values), _SparseColumns(ranks)]


def _prepare_columns(training_set: TrainingSet) -> _Columns:
    step = -(-training_set.n_rows // max(MAX_CELLS // training_set.width, MIN_SAMPLE_ROWS))
    by_column, numeric = training_set.columns.values[::step].T, np.flatnonzero(training_set.columns.n_levels == 0)
    is_present = ~np.isnan(values := by_column[numeric])
    centered = np.stack([values, stats.rankdata(np.where(is_present, values, np.inf), axis=1)])
    centered[:, ~is_present] = 0
    centered -= centered.sum(axis=2, keepdims=True) / np.maximum(is_present.sum(axis=1, keepdims=True), 1)
    centered *= is_present & ~training_set.constant[numeric, None]
    indicators = {}
    for column in training_set.columns.levels:
        codes = np.unique(np.nan_to_num(by_column[column], nan=-1), return_inverse=True)[1]
        indicators[column] = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    return _Columns(numeric, centered, centered**2, None if is_present.all() else 1.0 * is_present, indicators)


def _compute_correlations(prepared: _Columns, index: int) -> np.ndarray:
    centered, squares, is_present = prepared.centered, prepared.squares, prepared.is_present
    products = np.matvec(centered, centered[:, index])
    if is_present is None:
        variances = squares.sum(axis=2)
        own_variances = variances[:, index, None]
    else:
        counts = np.maximum(is_present @ is_present[index], 1)
        sums, own_sums = centered @ is_present[index], centered[:, index] @ is_present.T
        products -= sums * own_sums / counts
        variances = squares @ is_present[index] - sums**2 / counts
        own_variances = squares[:, index] @ is_present.T - own_sums**2 / counts
    return _divide_to_root(products**2, variances * own_variances).max(axis=0)


def _compute_correlation_ratios(levels: sparse.csr_array, prepared: _Columns, columns: slice) -> np.ndarray:
    counts = levels.sum(axis=1)[:, None] if prepared.is_present is None else levels @ prepared.is_present[columns].T
    between = ((levels @ prepared.centered[0, columns].T) ** 2 / np.maximum(counts, 1)).sum(axis=0)
    return _divide_to_root(between, prepared.squares[0, columns].sum(axis=1))


def _compute_cramers_v(first: sparse.csr_array, second: sparse.csr_array) -> float:
    table = (first @ second.T).tocoo()
    phi_squared = (table.data**2 / (first.sum(axis=1)[table.row] * second.sum(axis=1)[table.col])).sum() - 1
    return float(_divide_to_root(np.array(phi_squared), np.array(min(table.shape) - 1.0)))


def _divide_to_root(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return np.sqrt(np.clip(numerator / np.where(denominator > 0, denominator, np.inf), 0, 1))
