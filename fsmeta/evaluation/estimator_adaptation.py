"""Fit the user's estimator as the user would, but on any subset of the columns."""

import copy
import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from fsmeta.data.feature_matrix import to_data_frame, to_feature_matrix
from fsmeta.data.parsing.row_values import factorize_groups
from fsmeta.data.row_data import RowData
from fsmeta.data.source_view import SourceView, convert_container
from fsmeta.data.splits import Split
from fsmeta.data.tasks import get_task
from fsmeta.evaluation.boosting_libraries import find_library
from fsmeta.evaluation.column_settings import ColumnLayout, has_column_settings, list_components, restrict_settings
from fsmeta.evaluation.fit_metadata import fit_with_metadata
from fsmeta.evaluation.input_conversion import EncodedInput, NativeInput
from fsmeta.exceptions import InputError, format_names

type InputKind = Literal["raw", "native", "encoded"]


def clone_estimator(estimator: Any) -> Any:
    """Like `sklearn.clone`, which rejects a CatBoost estimator that has a list or a dict among its settings."""
    try:
        return clone(estimator)
    except RuntimeError:
        return copy.deepcopy(estimator)


def unwrap_estimator(estimator: Any) -> Any:
    """Return the estimator inside any adapters, searches, calibrators and target transformers around it."""
    inner = getattr(estimator, "estimator", getattr(estimator, "regressor", None))
    return estimator if inner is None else unwrap_estimator(inner)


def _make_method_check(name: str) -> Callable[[AdaptedEstimator], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), name)


class AdaptedEstimator(MetaEstimatorMixin, BaseEstimator):
    """Fit an estimator on any subset of the columns that it was configured for.

    Settings that refer to columns are rewritten for the subset. Weights and groups go to the parts that take them,
    and a gradient boosting estimator that stops early gets a validation split.

    Parameters
    ----------
    estimator : estimator
    source_names : sequence of str
        The columns that the settings of `estimator` refer to, in order.
    task : str
        The name of the task type.
    input_kind : {"raw", "native", "encoded"}, default="raw"
        Whether `estimator` gets the table unchanged, with text as a boosting library's categories, or encoded.
    container : str, default="pandas"
        The container type of raw input.
    ordered_levels : dict, optional
        The levels of each ordered category, which native input holds as numbers.
    config : dict, optional
        The scikit-learn configuration under which `estimator` runs.

    Attributes
    ----------
    estimator_ : estimator
        The fitted copy of `estimator`.
    encoder_ : object or None
        Converts a table to the input of `estimator_`.
    """

    encoder_: NativeInput | EncodedInput | None
    _labels: np.ndarray | None  # The labels, if `estimator_` is fitted on their indices.

    def __init__(
        self,
        estimator: Any,
        source_names: Sequence[str],
        task: str,
        input_kind: InputKind = "raw",
        container: str = "pandas",
        ordered_levels: Mapping[str, Sequence[str]] | None = None,
        config: Mapping[str, Any] | None = None,
    ) -> None:
        self.estimator = estimator
        self.source_names = source_names
        self.task = task
        self.input_kind = input_kind
        self.container = container
        self.ordered_levels = ordered_levels
        self.config = config

    def fit(self, X: Any, y: Any, *, sample_weight: Any = None, groups: Any = None, times: Any = None) -> Self:
        """Fit on named columns. A validation split respects `groups`, and follows the numbers `times`."""
        check_consistent_length(X, y, sample_weight, groups, times)
        validate_data(self, X := to_data_frame(X), skip_check_array=True)
        names = list(map(str, X.columns.tolist()))
        if unknown := sorted(set(names) - set(self.source_names)):
            raise InputError(f"X has columns that are not in source_names: {format_names(unknown)}.")
        rows = RowData(
            get_task(self.task).encode_target(column_or_1d(np.asarray(y)))[1],
            factorize_groups(groups),
            None if times is None else np.asarray(times, dtype=np.float64),
            None if sample_weight is None else np.asarray(sample_weight, dtype=np.float64),
        )
        X, y = convert_container(X, self.container), y if isinstance(y, pd.Series) else np.asarray(y)
        source = SourceView.from_containers(X, np.arange(len(y)), np.arange(len(names)), y, groups)
        features = None if self.input_kind == "raw" else to_feature_matrix(X)
        return self.fit_source(source, names, features, rows, is_single_threaded=False)

    def fit_source(
        self, source: SourceView, names: Sequence[str], features: Any, rows: RowData, is_single_threaded: bool = True
    ) -> Self:
        """Fit on the columns `names` of `source`. Unless the input is raw, it is converted from their `features`."""
        self.estimator_, self.encoder_ = clone_estimator(self.estimator), None
        for component in list_components(self.estimator_):
            if library := find_library(component):
                component.set_params(**library.make_run_settings(component.get_params(deep=False), is_single_threaded))
        with config_context(**self.config or {}), warnings.catch_warnings():
            # LightGBM warns about a categorical setting even if it is None.
            warnings.filterwarnings("ignore", r"cat\w+ (keyword has been found|in param dict is overridden)")
            try:
                self._fit_estimator(source, ColumnLayout(self.source_names, names), features, rows)
            except ValueError:
                if not _has_empty_output(self.estimator_):
                    raise
                # The estimator uses none of these columns, so only the distribution of the target can be learned.
                self.estimator_, self._labels = get_task(self.task).make_constant_estimator(), None
                self.estimator_.fit(np.zeros((len(rows.y), 1)), source.y, rows.sample_weight)
        return self

    @property
    def classes_(self) -> np.ndarray:
        return self.estimator_.classes_ if self._labels is None else self._labels

    @property
    def is_transparent(self) -> bool:
        """Whether `estimator_` takes the caller's table and predicts the caller's labels."""
        return self.encoder_ is None and self._labels is None

    def predict(self, X: Any) -> np.ndarray:
        predictions = np.ravel(self._call_method("predict", X))
        return predictions if self._labels is None else self._labels[predictions.astype(np.intp)]

    @available_if(_make_method_check("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._call_method("predict_proba", X)

    @available_if(_make_method_check("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        return self._call_method("decision_function", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, R² in a regression, or the concordance for a survival target."""
        return get_task(self.task).score_estimator(self, X, y, sample_weight)

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params(deep=False) | {"estimator": clone_estimator(self.estimator)})

    def __sklearn_tags__(self) -> Tags:
        get_task(self.task).set_estimator_tags(tags := super().__sklearn_tags__())
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags

    def _call_method(self, name: str, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if hasattr(self, "n_features_in_"):  # Only `fit` sets it.
            validate_data(self, X := to_data_frame(X), skip_check_array=True, reset=False)
        X = convert_container(X, self.container) if self.encoder_ is None else self.encoder_.transform(X)
        with config_context(**self.config or {}):
            return getattr(self.estimator_, name)(X)

    def _encode_labels(self, y: Any) -> Any:
        """Return `y` as indices into its sorted labels, and key any class weights likewise."""
        labels, codes = np.unique(y, return_inverse=True)
        if labels.tolist() == list(range(len(labels))):
            return y
        self._labels = labels
        for component, key in product(list_components(self.estimator_), ("class_weight", "class_weights")):
            if isinstance(weights := component.get_params(deep=False).get(key), Mapping):
                component.set_params(**{key: {code: weights.get(label, 1.0) for code, label in enumerate(labels)}})
        return codes

    def _make_target(self, source: SourceView, rows: RowData, has_validation_set: bool) -> Any:
        """Return the caller's target, unless a boosting library needs another form."""
        libraries = [(library, each) for each in list_components(self.estimator_) if (library := find_library(each))]
        if any(library.needs_signed_durations(each.get_params(deep=False)) for library, each in libraries):
            return rows.y
        # LightGBM does not encode the labels of a validation set.
        needs_codes = has_validation_set or any(library.needs_class_codes for library, _ in libraries)
        return self._encode_labels(source.y) if needs_codes and get_task(self.task).has_classes else source.y

    def _fit_encoder(self, layout: ColumnLayout, features: Any, rows: RowData) -> tuple[Any, ColumnLayout]:
        """Return the converted `features`, and their layout."""
        is_native = self.input_kind == "native"
        self.encoder_ = NativeInput(self.estimator_, layout, self.ordered_levels or {}) if is_native else EncodedInput()
        X = self.encoder_.fit_transform(features, rows, get_task(self.task))
        return X, ColumnLayout(layout.source, np.array(layout.present, dtype=object)[self.encoder_.owner].tolist())

    def _configure_columns(self, estimator: Any, layout: ColumnLayout, X: Any) -> None:
        restrict_settings(estimator, layout)
        if library := find_library(booster := unwrap_estimator(estimator)):
            if isinstance(self.encoder_, NativeInput):
                parameters, indices = booster.get_params(deep=False), self.encoder_.categorical_positions
                booster.set_params(**library.make_categorical_settings(parameters, indices))
            library.check_input(booster.get_params(deep=False), X)

    def _fit_estimator(self, source: SourceView, layout: ColumnLayout, features: Any, rows: RowData) -> None:
        estimator, self._labels = self.estimator_, None
        last_step = estimator[-1] if type(estimator) is Pipeline else estimator
        library = find_library(last_step)
        fraction = library and library.get_validation_fraction(last_step.get_params(deep=False))
        y = self._make_target(source, rows, bool(fraction))
        if fraction:
            train, held_out = _make_validation_split(rows, self.task, fraction)
            validation = features.take_rows(held_out) if features else source.take_rows(held_out).get_table()
            validation_rows = rows.take_rows(held_out)._replace(y=y.take(held_out))
            source, rows, y = source.take_rows(train), rows.take_rows(train), y.take(train)
            features = features and features.take_rows(train)
        X, layout = (source.get_table(), layout) if features is None else self._fit_encoder(layout, features, rows)
        transformers = [self.encoder_] if self.encoder_ else []
        # The booster of a Pipeline is fitted apart, if it needs the output of the preceding steps before its `fit`.
        if library and last_step is not estimator and (fraction or has_column_settings(last_step)):
            if len(estimator) > 1:
                X, layout = _fit_preceding_steps(estimator, layout, X, y)
                transformers.append(estimator[:-1])
            estimator = last_step
        self._configure_columns(estimator, layout, X)
        arguments = {}
        if library and fraction:
            for transformer in transformers:
                validation = transformer.transform(validation)
            arguments = library.make_validation_arguments(validation, validation_rows)
        groups = rows.groups if source.groups is None else source.groups
        fit_with_metadata(estimator, X, y, {"sample_weight": rows.sample_weight, "groups": groups}, **arguments)


def _fit_preceding_steps(pipeline: Pipeline, layout: ColumnLayout, X: Any, y: Any) -> tuple[Any, ColumnLayout]:
    """Fit all steps but the last in place. Return their output, and its layout."""
    layout = restrict_settings(preprocessor := pipeline[:-1], layout)
    X = preprocessor.fit_transform(X, y)
    pipeline.steps[:-1] = preprocessor.steps  # With `memory`, the fitted steps are copies.
    return X, layout if layout.present else ColumnLayout(None, list(getattr(X, "columns", ())) or None)


def _has_empty_output(estimator: Any) -> bool:
    """Return whether a ColumnTransformer among the steps of `estimator` was fitted, and has no output columns."""
    if isinstance(estimator, Pipeline):
        return any(_has_empty_output(step) for _, step in estimator.steps)
    if not isinstance(estimator, ColumnTransformer) or not hasattr(estimator, "transformers_"):
        return False
    return all(child == "drop" or not np.size(columns) for _, child, columns in estimator.transformers_)


def _make_validation_split(rows: RowData, task_name: str, fraction: float) -> Split:
    # Forward splits divide only the later half of the rows.
    task, fold_count = get_task(task_name), round((1 if rows.times is None else 0.5) / fraction)
    train, test = task.make_splits(rows, max(fold_count, 2), 0)[-1]
    is_unseen = ~np.isin(rows.y, rows.y[train]) & task.has_classes  # The estimator must be trained on every class.
    return Split(np.union1d(train, np.flatnonzero(is_unseen)), test[~is_unseen[test]])
