"""Link a `Dataset`, and a test set for it, to the containers that they were built from."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
lazy from sklearn.utils.multiclass import type_of_target

from fsmeta.data.build import to_series
from fsmeta.data.dataset import Dataset
from fsmeta.data.feature_matrix import FeatureMatrix, as_pandas
from fsmeta.data.row_data import RowData
from fsmeta.data.source_view import SourceView, convert_container
from fsmeta.data.survival.parsing import is_structured
from fsmeta.data.test_set import align_test_rows, assign_column_names
from fsmeta.io.column_names import find_column
from fsmeta.io.sparse_table import SparseTable


def make_source_view(dataset: Dataset, X: Any, y: Any, groups: Any) -> SourceView:
    """Return the rows and features of `dataset` in `X`. `y` and `groups` are as in `build_dataset_from_arrays`."""
    assert dataset.source_columns is not None
    rows, names = dataset.source_rows, list(dataset.roles)
    view = SourceView.from_containers(X, rows, dataset.source_columns, None)

    def get_values(values: Any) -> pd.Series:
        if not isinstance(values, str):
            return to_series(values, "y", view.X.shape[0]).iloc[rows]
        if isinstance(X, SparseTable):
            return X[find_column(values, names)].iloc[rows]
        table = replace(view, columns=np.array([names.index(find_column(values, names))])).get_table()
        return pd.DataFrame(as_pandas(table)).iloc[:, 0]

    named_groups = None if groups is None else get_values(groups)
    view = replace(view, groups=None if named_groups is None or named_groups.hasnans else named_groups.to_numpy())
    if is_structured(y):
        return replace(view, y=y[rows])
    target, labels = get_values(y), None
    if dataset.task.has_classes:
        labels = find_class_labels(target, dataset.y, list(dataset.classes))
        target = labels.iloc[dataset.y].set_axis(target.index)
    elif not isinstance(target.dtype, np.dtype) or target.dtype.kind not in "biuf":
        target = pd.Series(dataset.y, target.index, name=target.name)
    return replace(
        view,
        y=target if isinstance(y, str | pd.Series | pd.DataFrame) else target.to_numpy(),
        labels=None if labels is None else labels.to_numpy(),
    )


def make_test_set(
    dataset: Dataset, source: SourceView, notes: list[str], X: Any, y: Any, sample_weight: Any = None
) -> tuple[FeatureMatrix, RowData]:
    """Like `build_test_set`, with a view of the test rows in the container type and the labels of `source`."""
    frame = assign_column_names(dataset, X)
    features, rows, indices = align_test_rows(dataset, frame, y, sample_weight, None, notes)
    columns = frame.columns.get_indexer(pd.Index(features.names, dtype=object))
    target = y[indices] if is_structured(y) else rows.y if source.labels is None else source.labels[rows.y]
    view = SourceView.from_containers(frame if isinstance(frame, SparseTable) else X, indices, columns, target)
    if view.container != source.container:
        view = replace(view, X=convert_container(frame, source.container))
    if isinstance(source.y, pd.Series):
        view = replace(
            view, y=pd.Series(view.y, getattr(frame, "index", pd.RangeIndex(len(frame)))[indices], name=source.y.name)
        )
    return replace(features, source=replace(view, labels=source.labels)), rows


def find_class_labels(values: pd.Series, codes: np.ndarray, class_names: list[str]) -> pd.Series:
    """Return each class's most frequent value, or else its name if scikit-learn rejects those values as labels."""
    distinct = pd.factorize(values)[0]
    by_frequency = np.argsort(-np.bincount(distinct)[distinct], kind="stable")
    labels = values.iloc[by_frequency[np.unique(codes[by_frequency], return_index=True)[1]]]
    if len(set(map(type, labels.tolist()))) == 1:
        for candidate in (labels, pd.Series(labels.tolist(), name=values.name)):
            if type_of_target(candidate) in ("binary", "multiclass") and np.asarray(candidate).dtype.kind != "M":
                return candidate
    return pd.Series(class_names, dtype=object, name=values.name)
