"""Numeric features that are stored as a sparse matrix."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
lazy from scipy import sparse

from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.io.limits import check_dense_size
from fsmeta.io.sparse_table import SparseTable, to_csc_array


class SparseFeatures(FeatureMatrix):
    """`values` is a CSC array, whose `size` counts the stored values. No column is nominal."""

    values: Any
    is_sparse = True

    @classmethod
    def from_table(cls, table: SparseTable) -> Self:
        return cls(to_csc_array(table.matrix), table.columns.tolist(), {})

    @cached_property
    def filled_values(self) -> sparse.csc_array:
        """`values` with zeros for the missing values."""
        return fill_missing_values(self.values)

    def take_rows(self, rows: np.ndarray) -> Self:
        values = self.values[rows]
        values.sort_indices()
        return replace(self, values=values, source=self.source and self.source.take_rows(rows))

    def take_columns(self, columns: np.ndarray) -> Self:
        names = [self.names[index] for index in columns.tolist()]
        source = self.source and self.source.take_columns(columns)
        return replace(self, values=self.values[:, columns], names=names, source=source)

    def find_missing_value_rows(self) -> np.ndarray:
        return np.unique(self.values.indices[np.isnan(self.values.data)])

    def to_dense(self) -> FeatureMatrix:
        return FeatureMatrix(to_dense_array(self.values), self.names, {}, self.source)

    def to_frame(self) -> pd.DataFrame:
        return self.to_dense().to_frame()

    def find_constant_columns(self) -> np.ndarray:
        """Return the mask of the columns with one distinct value. Missing is a value."""
        values = fill_missing_values(self.values, np.inf)
        return values.max(axis=0).toarray() == values.min(axis=0).toarray()


def fill_missing_values(matrix: Any, value: float = 0.0) -> Any:
    """Return the CSR or CSC `matrix` with `value` for each stored value that is not finite."""
    if (is_finite := np.isfinite(matrix.data)).all():
        return matrix
    return type(matrix)((np.where(is_finite, matrix.data, value), matrix.indices, matrix.indptr), shape=matrix.shape)


def to_dense_array(matrix: Any) -> np.ndarray:
    """Raise InputError if the result would be too large."""
    check_dense_size(*matrix.shape)
    return matrix.toarray(order="F")
