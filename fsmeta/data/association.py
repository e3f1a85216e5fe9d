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
    nominal: np.ndarray  # The indices of the nominal columns.
    indicators: sparse.csr_array  # Of shape (rows, levels), for the levels of all of these. Missing is a level.
    level_counts: np.ndarray  # The rows of each level.
    offsets: np.ndarray  # Of each nominal column's first level, and then the total number of levels.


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
    if training_set.columns.n_levels[column]:
        index = int(np.searchsorted(prepared.nominal, column))
        codes = prepared.indicators.indices[index :: len(prepared.nominal)] - prepared.offsets[index]
        levels = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
        between = _compute_level_squares(levels, prepared, slice(None)).sum(axis=0)
        associations[prepared.numeric] = _divide_to_root(between, prepared.squares[0].sum(axis=1))
        associations[prepared.nominal] = _compute_cramers_v(levels, prepared)
        return associations
    index = int(np.searchsorted(prepared.numeric, column))
    associations[prepared.numeric] = _compute_correlations(prepared, index)
    if len(prepared.nominal):
        squares = _compute_level_squares(prepared.indicators.T, prepared, slice(index, index + 1))[:, 0]
        between = np.add.reduceat(squares, prepared.offsets[:-1])
        associations[prepared.nominal] = _divide_to_root(between, prepared.squares[0, index].sum())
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
    nominal = np.flatnonzero(training_set.columns.n_levels)
    codes = np.empty((by_column.shape[1], len(nominal)), np.intp)
    for index, column in enumerate(nominal.tolist()):
        codes[:, index] = pd.factorize(by_column[column], use_na_sentinel=False)[0]
    offsets = np.append(0, np.cumsum(codes.max(axis=0) + 1))
    indices, row_offsets = (codes + offsets[:-1]).ravel(), np.arange(len(codes) + 1) * len(nominal)
    indicators = sparse.csr_array((np.ones(codes.size), indices, row_offsets), shape=(len(codes), offsets[-1]))
    weights = None if is_present.all() else 1.0 * is_present
    return _Columns(numeric, centered, centered**2, weights, nominal, indicators, np.bincount(indices), offsets)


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


def _compute_level_squares(levels: sparse.sparray, prepared: _Columns, columns: slice) -> np.ndarray:
    """Return each level's part of the sum of squares between levels, for each of the numeric `columns`."""
    counts = levels.sum(axis=1)[:, None] if prepared.is_present is None else levels @ prepared.is_present[columns].T
    return (levels @ prepared.centered[0, columns].T) ** 2 / np.maximum(counts, 1)


def _compute_cramers_v(levels: sparse.csr_array, prepared: _Columns) -> np.ndarray:
    table = (levels @ prepared.indicators).tocoo()
    cells = table.data**2 / (levels.sum(axis=1)[table.row] * prepared.level_counts[table.col])
    phi_squared = np.add.reduceat(np.bincount(table.col, cells), prepared.offsets[:-1]) - 1
    return _divide_to_root(phi_squared, np.minimum(levels.shape[0], np.diff(prepared.offsets)) - 1.0)


def _divide_to_root(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return np.sqrt(np.clip(numerator / np.where(denominator > 0, denominator, np.inf), 0, 1))
