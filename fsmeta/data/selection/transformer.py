"""A saved selection as a scikit-learn transformer."""

import copy
import os
import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from fsmeta.data.feature_matrix import as_pandas
from fsmeta.data.selection.drift import sample_rows
from fsmeta.data.selection.saved import Selection, read_selection
from fsmeta.exceptions import FsmetaWarning, InputError
from fsmeta.io.column_names import deduplicate_names, match_names
from fsmeta.io.sparse_table import SparseTable, to_csc_array


def load_selection(path: str | os.PathLike[str]) -> SavedSelector:
    """Load a selection file as a fitted scikit-learn transformer.

    Parameters
    ----------
    path : str or path
        A file from `fsmeta select --save` or `Recommendation.save`.

    Returns
    -------
    SavedSelector
        Its `transform` returns the selected columns of a data frame, or of an array if the original table had no
        column names. It warns with `FsmetaWarning` of a shifted, empty or newly coded column. `fit` changes nothing.

    Examples
    --------
    >>> import fsmeta
    >>> selector = fsmeta.load_selection("selection.json")  # doctest: +SKIP
    >>> selector.transform(new_rows)  # doctest: +SKIP
    """
    return SavedSelector(read_selection(path))


class SavedSelector(TransformerMixin, BaseEstimator):
    """Select the columns of a saved `selection`. It needs no fit, and so do its clones."""

    _transform_output: str | None = None  # The value given to `set_output`, for which scikit-learn has no getter.

    def __init__(self, selection: Selection) -> None:
        self.selection = selection

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check that `X` has the selected columns. The selection does not change."""
        self._find_indices(_convert_input(X))
        return self

    def transform(self, X: Any) -> Any:
        """Return the selected columns with unchanged values, in the type of container that `X` is."""
        X, names = _convert_input(X), self.selection.columns
        indices = self._find_indices(X)
        if sparse.issparse(X):
            selected = X.tocsr()[:, indices]
            table = SparseTable(to_csc_array(selected), pd.Index(names, dtype=object))
            _warn_of_drift(self.selection.describe_sparse_drift(table))
            return selected
        if isinstance(X, pd.DataFrame):
            selected = frame = X.iloc[:, indices].set_axis(names, axis=1)
        elif hasattr(X, "column_names"):  # Arrow.
            frame = as_pandas(selected := X.select(indices).rename_columns(names))
        elif hasattr(X, "columns"):  # polars.
            selected = X[:, indices]
            frame = as_pandas(selected := selected.rename(dict(zip(selected.columns, names, strict=True))))
        else:
            frame = pd.DataFrame(selected := X[:, indices], columns=names).infer_objects()
        _warn_of_drift(self.selection.describe_drift(self.selection.parse_frame(sample_rows(frame))))
        # scikit-learn would convert another container through an array, which loses the column types.
        container = self._transform_output or get_config()["transform_output"]
        return frame if container == "pandas" else selected

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the selected columns. `input_features` is ignored."""
        return np.array(self.selection.columns, dtype=object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Set the container that `transform` returns: "default", "pandas" or "polars". None changes nothing."""
        self._transform_output = transform or self._transform_output
        return super().set_output(transform=transform)

    def _find_indices(self, X: Any) -> list[int]:
        selection, headers = self.selection, getattr(X, "column_names", getattr(X, "columns", ()))
        headers = headers.tolist() if isinstance(headers, pd.Index) else headers  # Iterating an Index is slow.
        names = deduplicate_names(str(header).strip() for header in headers)
        names = match_names(names, selection.columns, selection.reading.case_sensitive_columns)
        has_names = any(isinstance(header, str) for header in headers)
        if has_names or (names and selection.positions is None):
            selection.check_columns(names, "X")
            index_by_name = {name: index for index, name in enumerate(names)}
            return [index_by_name[name] for name in selection.columns]
        if selection.positions is None:
            raise InputError("X has no column names, but the selection was made on named columns. Pass a data frame.")
        indices = [selection.positions[name] for name in selection.columns]
        target_index, column_count = selection.positions.get(selection.target), selection.source_column_count
        if target_index is not None and X.shape[1] == column_count - 1:
            return [index - (index > target_index) for index in indices]
        if X.shape[1] != column_count:
            raise InputError(
                f"X has {X.shape[1]:,} columns, but the selection was made on {column_count:,}. "
                "Without names, columns are matched by position."
            )
        return indices

    def __sklearn_clone__(self) -> Self:
        return copy.deepcopy(self)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


def _warn_of_drift(messages: list[str]) -> None:
    for message in messages:
        warnings.warn(message, FsmetaWarning, stacklevel=4)


def _convert_input(X: Any) -> Any:
    """Return a data frame or a sparse matrix unchanged, and anything else as a two-dimensional array."""
    if hasattr(X, "columns") or sparse.issparse(X):
        return X
    array = np.asarray(X)
    if array.dtype.kind == "U" and not isinstance(X, np.ndarray):  # Rows that mix strings and numbers.
        array = np.array(X, dtype=object)
    if array.ndim != 2:
        raise InputError(f"X must be a table of rows and columns; got shape {array.shape}.")
    return array
