"""The caller's own `X`, `y` and `groups`, for the estimators, splitters and scorers that the caller supplies."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
lazy import polars
lazy import pyarrow

from fsmeta.io.sparse_table import SparseTable


@dataclass(frozen=True, eq=False)
class SourceView:
    """Some rows and columns of the caller's containers. Nothing is copied until a `get_` method is called."""

    X: Any
    rows: np.ndarray  # Indices into `X`.
    columns: np.ndarray
    y: Any  # A Series or an array with one value for each of `rows`, as is `groups`.
    groups: np.ndarray | None = None
    labels: np.ndarray | None = None  # The value of `y` for each class of the dataset.

    @classmethod
    def from_containers(cls, X: Any, rows: np.ndarray, columns: np.ndarray, y: Any, groups: Any = None) -> Self:
        """Make a view of any `X` that `to_data_frame` accepts. `groups` has one value for each row of `X`."""
        X = X.get_estimator_input() if isinstance(X, SparseTable) else X
        if sparse.issparse(X):
            X = X if X.format in ("csr", "csc") else X.tocsr()
        elif not hasattr(X, "columns") and not isinstance(X, np.ndarray):
            # Unlike NumPy, pandas keeps the numbers in rows that also hold strings.
            X = pd.DataFrame(list(X)).to_numpy() if isinstance(X, list | tuple) else np.asarray(X)
        return cls(X, rows, columns, y, None if groups is None else np.asarray(groups)[rows])

    @property
    def container(self) -> str:
        """The kind of `X`, as `convert_container` takes it."""
        return "sparse" if sparse.issparse(self.X) else _get_library(self.X)

    def take_rows(self, indices: np.ndarray) -> Self:
        groups = None if self.groups is None else self.groups[indices]
        return replace(self, rows=self.rows[indices], y=self.y.take(indices), groups=groups)

    def take_columns(self, indices: np.ndarray) -> Self:
        return replace(self, columns=self.columns[indices])

    def replace_target(self, values: np.ndarray) -> Self:
        return replace(
            self, y=pd.Series(values, self.y.index, name=self.y.name) if isinstance(self.y, pd.Series) else values
        )

    def get_table(self) -> Any:
        """Return the rows and columns of the view, in the container type and with the dtypes of `X`."""
        match self.container:
            case "pandas":
                return self.X.iloc[self.rows, self.columns]
            case "polars":
                return self.X[self.rows, self.columns.tolist()]
            case "pyarrow":
                return self.X.select(self.columns.tolist()).take(self.rows)
            case "sparse":
                return self.X[self.rows][:, self.columns]
        return self.X[np.ix_(self.rows, self.columns)]


def convert_container(X: Any, container: str) -> Any:
    """Convert a pandas DataFrame to the `SourceView.container` of that name. Return any other `X` unchanged."""
    if not isinstance(X, pd.DataFrame) or container == "pandas":
        return X
    if container in ("numpy", "sparse"):
        return X.to_numpy() if container == "numpy" else sparse.csr_matrix(X.to_numpy())

    table = pyarrow.Table.from_pandas(X, preserve_index=False)
    return table if container == "pyarrow" else polars.from_arrow(table)


def _get_library(X: Any) -> str:
    libraries = (cls.__module__.partition(".")[0] for cls in type(X).__mro__)
    return next((name for name in libraries if name in ("pandas", "polars", "pyarrow")), "numpy")
