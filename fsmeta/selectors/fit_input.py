"""Validation of the arguments of a scikit-learn `fit`, and their conversion to a TrainingSet."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length, column_or_1d

from fsmeta.data.feature_matrix import as_pandas, to_feature_matrix
from fsmeta.data.parsing.row_values import factorize_groups, parse_weights
from fsmeta.data.parsing.task_inference import infer_task
from fsmeta.data.ranks import encode_ranks
from fsmeta.data.row_data import RowData
from fsmeta.data.sparse_features import SparseFeatures
from fsmeta.data.survival.parsing import check_events, is_structured, parse_structured_target
from fsmeta.data.tasks import CLASSIFICATION, REGRESSION, Task
from fsmeta.data.training_set import TrainingSet
from fsmeta.exceptions import InputError
from fsmeta.io.sparse_table import SparseTable, find_sparse_table


def make_training_set(
    X: Any, y: Any, groups: Any = None, sample_weight: Any = None, task: str = "auto", model_task: str | None = None
) -> TrainingSet:
    """Convert the arguments of `fit`, omitting rows of zero weight. `task` and `model_task` are as in `infer_task`."""
    table = X if isinstance(X, SparseTable) else find_sparse_table(X)
    features = to_feature_matrix(X) if table is None else SparseFeatures.from_table(table)
    target, inferred_task = _encode_target(y, task, model_task)
    if groups is not None or len(target) != features.n_rows:
        check_consistent_length(features.values, target, groups)
    weights = None if sample_weight is None else _validate_weights(sample_weight, features.n_rows)
    rows = RowData(target, factorize_groups(groups), sample_weight=weights)
    training_set = TrainingSet(features, rows, inferred_task, infers_groups=groups is None)
    if weights is not None and not weights.all():
        training_set = training_set.take_rows(np.flatnonzero(weights))
    if training_set.has_constant_target:
        kind = "class" if inferred_task.has_classes else "value"
        raise InputError(f"y has only one {kind} in {training_set.n_rows} sample(s); selection needs two or more.")
    return training_set


def _encode_target(y: Any, requested: str, model_task: str | None) -> tuple[np.ndarray, Task]:
    if is_structured(y):
        check_events(target := parse_structured_target(y), "y")
        return target, infer_task(y, requested).task
    if requested in ("auto", REGRESSION.name) and _is_continuous(y):
        return np.array(y, dtype=np.float64), REGRESSION
    codes, distinct = _factorize_target(y)
    if requested == "auto" and model_task is None and len(distinct) <= 2:
        return codes, CLASSIFICATION  # As `infer_task` decides, which takes longer than a filter on a small table.
    series = as_pandas(y)  # Its name and a categorical dtype are evidence.
    task = infer_task(
        series if isinstance(series, pd.Series | pd.Categorical) else distinct[codes], requested, model_task
    ).task
    if task.has_classes:
        _check_discrete(distinct)
        return codes, task
    values = distinct.astype(np.float64)
    if np.isinf(values).any():
        raise InputError("y contains infinity; remove those rows.")
    return values[codes], task


def _is_continuous(y: Any) -> bool:
    """Recognize the usual regression target from its first values, without the cost of counting distinct ones."""
    if type(y) not in (np.ndarray, pd.Series) or y.ndim != 1 or y.dtype not in (np.float32, np.float64):
        return False
    values = np.asarray(y)
    non_integers = {value for value in values[:32].tolist() if not value.is_integer()}
    return len(non_integers) > 2 and bool(np.isfinite(values).all())


def _factorize_target(y: Any) -> tuple[np.ndarray, np.ndarray]:
    if y is None:
        raise InputError("Selection requires y to be passed, but the target y is None.")
    is_plain = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biuf"
    if is_plain and y.dtype.kind in "iu":
        return encode_ranks(y)[::-1]
    is_text = isinstance(y, pd.Series) and isinstance(y.dtype, pd.StringDtype)  # NumPy would box each string.
    codes, distinct = pd.factorize(y if is_text or is_plain else column_or_1d(y, warn=True), sort=True)
    if (codes < 0).any():
        raise InputError(f"{np.count_nonzero(codes < 0)} rows have no label (y contains NaN); remove them.")
    return codes, np.asarray(distinct)


def _check_discrete(classes: np.ndarray) -> None:
    if len(classes) > 2 and classes.dtype.kind == "f" and (classes != np.round(classes)).any():
        raise InputError("Unknown label type: y is continuous. Pass task='regression', or give classes as text.")


def _validate_weights(sample_weight: Any, row_count: int) -> np.ndarray | None:
    """Return the weights as floats, or None if all are 1."""
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != (row_count,):
        raise InputError(f"sample_weight must have the shape ({row_count},), not {weights.shape}.")
    weights = parse_weights(pd.Series(weights, name="sample_weight")).copy()
    return None if (weights == 1).all() else weights
