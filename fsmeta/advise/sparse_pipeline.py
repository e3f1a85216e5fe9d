"""The steps of a pipeline that keeps sparse input sparse."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler
from sklearn.utils import Tags

from fsmeta.data.parsing.row_values import factorize_groups
from fsmeta.data.row_data import RowData
from fsmeta.data.source_view import SourceView
from fsmeta.data.sparse_features import SparseFeatures, fill_missing_values, to_dense_array
from fsmeta.data.tasks import get_task
from fsmeta.evaluation.column_settings import ColumnLayout, has_column_settings, list_components, restrict_settings
from fsmeta.evaluation.estimator_adaptation import AdaptedEstimator, clone_estimator
from fsmeta.evaluation.subset_model import takes_sparse_input
from fsmeta.exceptions import InputError, format_names
from fsmeta.io.sparse_table import SparseTable


class SparseAdaptedEstimator(AdaptedEstimator):
    """An `AdaptedEstimator` for a sparse matrix, whose columns count as the leading `source_names`."""

    def fit(self, X: Any, y: Any, *, sample_weight: Any = None, groups: Any = None, times: Any = None) -> Self:
        y, width = np.asarray(y), X.shape[1]
        rows = RowData(get_task(self.task).encode_target(y)[1], factorize_groups(groups), times, sample_weight)
        source = SourceView.from_containers(X, np.arange(len(y)), np.arange(width), y, groups)
        features = None if self.input_kind == "raw" else self._convert_input(X)
        return self.fit_source(source, self.source_names[:width], features, rows, is_single_threaded=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _call_method(self, name: str, X: Any) -> np.ndarray:
        return super()._call_method(name, X if self.input_kind == "raw" else self._convert_input(X))

    def _convert_input(self, X: Any) -> Any:
        features = SparseFeatures(SparseTable.from_container(X).matrix, self.source_names[: X.shape[1]], {})
        return features if takes_sparse_input(self) else features.to_dense()


def take_sparse_columns(X: Any, names: list[str], positions: list[int]) -> Any:
    """Return the columns of a DataFrame that has any of `names`, or else those at `positions`, as a sparse matrix."""
    if sparse.issparse(X):
        return (X if X.format in ("csr", "csc") else X.tocsr())[:, positions]
    table = SparseTable.from_container(X)
    indices = table.find_indices(names)
    if not isinstance(X, pd.DataFrame) or (indices < 0).all():
        return table.matrix[:, positions].tocsr()
    if (indices < 0).any():
        raise InputError(f"X lacks these columns: {format_names(np.array(names)[indices < 0].tolist())}.")
    return table.matrix[:, indices].tocsr()


def list_sparse_model_steps(estimator: Any, names: list[str], has_selector: bool) -> list[tuple[str, Any]]:
    """Return the steps that encode and fit the columns `names` or, with `has_selector`, some of them."""
    if not isinstance(estimator, AdaptedEstimator):
        steps = [("impute", FunctionTransformer(fill_missing_values)), ("encode", MaxAbsScaler())]
        steps += [("convert", FunctionTransformer(to_dense_array))] * (not takes_sparse_input(estimator))
        return [*steps, ("model", estimator)]
    inner = clone_estimator(estimator.estimator)
    if any(map(has_column_settings, list_components(inner))):
        if has_selector:
            raise InputError("The estimator's settings name columns, so on sparse input pipeline needs fixed=True.")
        restrict_settings(inner, ColumnLayout(estimator.source_names, names))
    parameters = estimator.get_params(deep=False) | {"estimator": inner, "source_names": names}
    return [("model", SparseAdaptedEstimator(**parameters))]
