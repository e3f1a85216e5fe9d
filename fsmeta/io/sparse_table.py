"""A table that is mostly zeros, and conversion from SciPy's and pandas' sparse containers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
lazy from scipy import sparse

from fsmeta.exceptions import InputError
from fsmeta.io.column_names import deduplicate_names
from fsmeta.io.limits import check_sparse_shape, should_stay_sparse


@dataclass(frozen=True, eq=False)
class SparseTable:
    """Like a DataFrame, it has `columns`, a `shape` and a length, and returns a column by its name."""

    matrix: sparse.csc_array  # A column that is not numeric is empty here.
    columns: pd.Index
    dense_columns: Mapping[str, pd.Series] = field(default_factory=dict)  # Those that the source stores in full.
    source: Any = None  # The caller's own matrix, if it gave one.

    @classmethod
    def from_container(cls, X: Any) -> Self:
        """Convert a SciPy matrix, an array, or a DataFrame with any of its columns sparse."""
        if not isinstance(X, pd.DataFrame):
            matrix = to_csc_array(X)
            columns = pd.Index([f"x{index}" for index in range(matrix.shape[1])], dtype=object)
            return cls(matrix, columns, source=X if sparse.issparse(X) else None)
        names, dense_columns, rows, values = deduplicate_names(X.columns.tolist()), {}, [], []
        for name, (_, series) in zip(names, X.items(), strict=True):
            if _is_sparse_dtype(series.dtype):
                array: Any = series.array
                rows.append(array.sp_index.indices)
                values.append(array.sp_values)
                continue
            dense_columns[name] = series
            is_numeric = series.dtype.kind in "biuf"
            numbers = series.to_numpy(np.float64, na_value=np.nan) if is_numeric else np.zeros(0)
            rows.append(np.flatnonzero(numbers))
            values.append(numbers[rows[-1]])
        starts = np.cumsum([0, *map(len, rows)])
        matrix = sparse.csc_array((np.concatenate(values), np.concatenate(rows), starts), shape=X.shape)
        return cls(to_csc_array(matrix), pd.Index(names, dtype=object), dense_columns)

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, name: str) -> pd.Series:
        if name in self.dense_columns:
            return self.dense_columns[name]
        return pd.Series(self.matrix[:, [self.columns.get_loc(name)]].toarray().ravel(), name=name)

    def get_estimator_input(self) -> Any:
        """Return what the caller's estimators get. scikit-learn, too, reads sparse columns of pandas as CSR."""
        return self.matrix.tocsr() if self.source is None else self.source

    def to_frame(self, names: Sequence[str], max_rows: int) -> pd.DataFrame:
        """Return a dense copy of at most `max_rows` evenly spaced rows of the numeric columns `names`."""
        step = -(-len(self) // max_rows) or 1
        return pd.DataFrame(self.matrix[:, self.find_indices(names)][::step].toarray(), columns=list(names))

    def find_indices(self, names: Sequence[str]) -> np.ndarray:
        """Return the index of each of `names`, or -1 for an absent one."""
        return self.columns.get_indexer(pd.Index(names, dtype=object))


def to_csc_array(X: Any) -> sparse.csc_array:
    """Copy to float64 with sorted 32-bit indices and no stored zeros. Infinities become missing values."""
    if np.ndim(X) != 2 or (sparse.issparse(X) and X.dtype.kind not in "biuf"):
        raise InputError(
            f"X must be a table of real numbers; got shape {np.shape(X)} and type {getattr(X, 'dtype', type(X))}."
        )
    if sparse.issparse(X):
        check_sparse_shape(X.shape[0], X.shape[1], X.nnz)
    matrix = sparse.csc_array(X, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    matrix.data[np.isinf(matrix.data)] = np.nan
    matrix.indices, matrix.indptr = sparse.safely_cast_index_arrays(matrix, np.int32)
    return matrix


def find_sparse_table(X: Any, non_features: Collection[Any] = ()) -> SparseTable | None:
    """Return `X` as a table if it is sparse and `should_stay_sparse`. Only `non_features` may be columns of text."""
    if sparse.issparse(X):
        return (
            SparseTable.from_container(X) if X.ndim == 2 and should_stay_sparse(X.shape[0], X.shape[1], X.nnz) else None
        )
    if not isinstance(X, pd.DataFrame) or not should_stay_sparse(len(X), X.shape[1], 0):
        return None
    dense = [(name, dtype) for name, dtype in X.dtypes.items() if not _is_sparse_dtype(dtype)]
    has_text = any(dtype.kind not in "biuf" and str(name) not in non_features for name, dtype in dense)
    if has_text or len(dense) > X.shape[1] / 2:
        return None
    table = SparseTable.from_container(X)
    return table if should_stay_sparse(*table.shape, table.matrix.nnz) else None


def _is_sparse_dtype(dtype: Any) -> bool:
    """Test for sparse numbers whose omitted value is zero."""
    return isinstance(dtype, pd.SparseDtype) and dtype.kind in "biuf" and dtype.fill_value in (0,)
