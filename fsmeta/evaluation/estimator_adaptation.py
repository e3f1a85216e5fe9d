"""Fit the user's estimator as the user would, but on any subset of the columns."""

import copy
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.pipeline import Pipeline
from sklearn.utils import ClassifierTags, RegressorTags, Tags, check_consistent_length, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from fsmeta.data.encoding import Encoder
from fsmeta.data.feature_matrix import to_data_frame
from fsmeta.data.parsing.row_values import factorize_groups
from fsmeta.data.row_data import RowData
from fsmeta.data.splits import Split
from fsmeta.data.tasks import CLASSIFICATION, REGRESSION, Task
from fsmeta.evaluation.boosting_libraries import BoostingLibrary, find_library
from fsmeta.evaluation.column_settings import ColumnLayout, compute_column_settings, parse_columns, restrict_settings
from fsmeta.evaluation.native_input import NativeInput
from fsmeta.evaluation.subset_model import make_weight_arguments
from fsmeta.exceptions import InputError, format_names
from fsmeta.io.inference.cells import format_level

_CLASS_WEIGHT_KEYS = ("class_weight", "class_weights")


def adapt_estimator(estimator: Any, source_names: Sequence[str], class_names: Sequence[str] = ()) -> Any:
    """Return an `AdaptedEstimator` for `estimator`, or `estimator` itself if it needs none.

    `source_names` are all the columns of the user's `X`, in order, and `class_names` is empty in a regression.
    Raise InputError if a setting refers to a column or class that does not exist.
    """
    if isinstance(estimator, AdaptedEstimator):
        estimator = estimator.estimator
    layout, components = ColumnLayout(source_names, source_names), _list_components(estimator)
    restrict_settings(clone_estimator(estimator), layout)  # This validates the settings.
    class_weights = [
        weights for component in components for weights in _get_class_weights(component.get_params(deep=False)).values()
    ]
    for weights in class_weights:
        _check_class_weights(weights, class_names)
    has_code_labels = list(class_names) == [str(code) for code in range(len(class_names))]
    if (class_weights and not has_code_labels) or any(map(_needs_adaptation, components)):
        return AdaptedEstimator(estimator, tuple(source_names), tuple(class_names))
    return estimator


def clone_estimator(estimator: Any) -> Any:
    """Like `sklearn.clone`, which rejects a CatBoost estimator that has a list or a dict among its settings."""
    try:
        return clone(estimator)
    except RuntimeError:
        return copy.deepcopy(estimator)


def _make_method_check(name: str) -> Callable[[AdaptedEstimator], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), name)


class AdaptedEstimator(MetaEstimatorMixin, BaseEstimator):
    """Fit an estimator on a DataFrame with any subset of the columns that it was configured for.

    Settings that refer to columns are rewritten for the subset. A gradient boosting estimator gets native categories,
    missing values and, for early stopping, a validation split. A Pipeline gets the DataFrame unchanged.

    Parameters
    ----------
    estimator : estimator
        A classifier or regressor.
    source_names : sequence of str
        The columns that the settings of `estimator` refer to, in order.
    class_names : sequence of str, default=()
        The class labels as text, by class code. Empty in a regression.

    Attributes
    ----------
    estimator_ : estimator
        The fitted copy of `estimator`. A classifier is fitted on indices into `classes_`.
    encoder_ : transformer or None
        Converts a DataFrame to the input of `estimator_`.
    classes_ : ndarray
        The labels that occur in `y`, in a classification.
    """

    def __init__(self, estimator: Any, source_names: Sequence[str], class_names: Sequence[str] = ()) -> None:
        self.estimator = estimator
        self.source_names = source_names
        self.class_names = class_names

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None) -> Self:
        """Fit on the labels or values `y`. A validation split respects `groups`, and follows the numbers `times`."""
        check_consistent_length(X, y, sample_weight, groups, times)
        rows = RowData(
            column_or_1d(np.asarray(y)),
            factorize_groups(groups),
            *(None if values is None else np.asarray(values, dtype=np.float64) for values in (times, sample_weight)),
        )
        return self._fit_rows(to_data_frame(X), rows, format_level, is_single_threaded=False)

    def fit_class_codes(self, X: pd.DataFrame, rows: RowData) -> Self:
        """Fit in one thread, where `rows.y` holds indices into `class_names` or the values of a regression target."""
        return self._fit_rows(X, rows, self.class_names.__getitem__, is_single_threaded=True)

    def predict(self, X: Any) -> np.ndarray:
        predictions = np.ravel(self._call_method("predict", X))
        return predictions if self._task.is_regression else self.classes_[predictions.astype(np.intp)]

    @available_if(_make_method_check("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._call_method("predict_proba", X)

    @available_if(_make_method_check("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        return self._call_method("decision_function", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, or R² in a regression."""
        metric = r2_score if self._task.is_regression else accuracy_score
        return metric(y, self.predict(X), sample_weight=sample_weight)

    def __sklearn_clone__(self) -> Self:
        return type(self)(clone_estimator(self.estimator), self.source_names, self.class_names)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        if self._task.is_regression:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        else:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags

    @property
    def _task(self) -> Task:
        return CLASSIFICATION if len(self.class_names) else REGRESSION

    def _call_method(self, name: str, X: Any) -> np.ndarray:
        check_is_fitted(self)
        validate_data(self, X := to_data_frame(X), skip_check_array=True, reset=False)
        return getattr(self.estimator_, name)(X if self.encoder_ is None else self.encoder_.transform(X))

    def _fit_rows(
        self, X: pd.DataFrame, rows: RowData, get_class_name: Callable[[Any], str], is_single_threaded: bool
    ) -> Self:
        validate_data(self, X, skip_check_array=True)
        if unknown := sorted(set(map(str, X.columns.tolist())) - set(self.source_names)):
            raise InputError(f"X has columns that are not in source_names: {format_names(unknown)}.")
        classes, y = self._task.encode_target(rows.y)
        if not self._task.is_regression:
            self.classes_ = classes
        self.estimator_, rows = clone_estimator(self.estimator), rows._replace(y=y)
        self.encoder_: NativeInput | Encoder | None = None
        class_names = [get_class_name(label) for label in classes.tolist()]
        for component in _list_components(self.estimator_):
            _configure_component(component, class_names, is_single_threaded)
        try:
            with warnings.catch_warnings():  # LightGBM warns about a categorical setting even if it is None.
                warnings.filterwarnings("ignore", r"cat\w+ (keyword has been found|in param dict is overridden)")
                self._fit_estimator(X, rows)
        except ValueError:
            if not _has_empty_output(self.estimator_):
                raise
            # The estimator uses none of these columns, so only the distribution of the target can be learned.
            constant_model = DummyRegressor() if self._task.is_regression else DummyClassifier()
            self.estimator_ = constant_model.fit(X, y, rows.sample_weight)
        return self

    def _fit_estimator(self, X: pd.DataFrame, rows: RowData) -> None:
        estimator, layout = self.estimator_, ColumnLayout(self.source_names, list(map(str, X.columns.tolist())))
        # A subclass of Pipeline may resample rows between its steps, so it is fitted as a whole.
        is_split = type(estimator) is Pipeline and len(estimator) > 1 and find_library(estimator[-1]) is not None
        final_step, validation = estimator[-1] if is_split else estimator, None
        library = find_library(final_step)
        if library and (fraction := library.get_validation_fraction(final_step.get_params(deep=False), rows)):
            split = _make_validation_split(rows, self._task, fraction)
            validation = X.iloc[split.test], rows.take_rows(split.test)
            X, rows = X.iloc[split.train], rows.take_rows(split.train)
        if is_split:
            layout = restrict_settings(preprocessor := estimator[:-1], layout)
            X = preprocessor.fit_transform(X, rows.y)
            estimator.steps[:-1] = preprocessor.steps  # With `memory`, the fitted steps are copies.
            restrict_settings(final_step, layout if layout.present else ColumnLayout(None, _get_column_names(X)))
        else:
            X, preprocessor = self._fit_encoder(X, rows, layout), self.encoder_
        arguments = make_weight_arguments(final_step, rows.sample_weight)
        if library and validation:
            arguments |= library.make_validation_arguments(preprocessor.transform(validation[0]), validation[1])
        final_step.fit(X, rows.y, **arguments)

    def _fit_encoder(self, X: pd.DataFrame, rows: RowData, layout: ColumnLayout) -> Any:
        """Convert `X` to the input of `estimator_`, and rewrite its settings for that input."""
        estimator, inner = self.estimator_, _unwrap_estimator(self.estimator_)
        if library := find_library(inner):
            self.encoder_ = native_input = _make_native_input(inner, library, layout)
            X = native_input.fit_transform(X, rows, self._task)
            restrict_settings(estimator, _repeat_columns(layout, native_input.owner))
            positions = native_input.categorical_positions
            inner.set_params(**library.make_categorical_settings(inner.get_params(deep=False), positions))
            return X
        if not isinstance(estimator, Pipeline) and not _has_column_transformer(estimator):
            self.encoder_ = encoder = Encoder(self._task.name).set_output(transform="default")
            X = encoder.fit_transform(X, rows.y, groups=rows.groups, sample_weight=rows.sample_weight)
            layout = _repeat_columns(layout, encoder.encoding_.owner)
        restrict_settings(estimator, layout)
        return X


def _unwrap_estimator(estimator: Any) -> Any:
    """Return the estimator inside any searches, calibrators and target transformers around it."""
    inner = getattr(estimator, "estimator", getattr(estimator, "regressor", None))
    return estimator if inner is None else _unwrap_estimator(inner)


def _list_components(estimator: Any) -> list[Any]:
    """Return `estimator` and every estimator in it."""
    values = estimator.get_params(deep=True).values()
    return [estimator, *(value for value in values if hasattr(value, "get_params") and not isinstance(value, type))]


def _needs_adaptation(component: Any) -> bool:
    if find_library(component) or isinstance(component, ColumnTransformer):
        return True
    try:
        return bool(compute_column_settings(component, ColumnLayout(None, ())))
    except InputError:  # A setting is by position, which cannot be resolved without source names.
        return True


def _has_column_transformer(estimator: Any) -> bool:
    return any(isinstance(component, ColumnTransformer) for component in _list_components(estimator))


def _has_empty_output(estimator: Any) -> bool:
    """Return whether a ColumnTransformer among the steps of `estimator` was fitted, and has no output columns."""
    if isinstance(estimator, Pipeline):
        return any(_has_empty_output(step) for _, step in estimator.steps)
    if not isinstance(estimator, ColumnTransformer) or not hasattr(estimator, "transformers_"):
        return False
    return all(child == "drop" or not np.size(columns) for _, child, columns in estimator.transformers_)


def _get_column_names(X: Any) -> list[str] | None:
    return list(X.columns) if hasattr(X, "columns") else None


def _repeat_columns(layout: ColumnLayout, owner: np.ndarray) -> ColumnLayout:
    return ColumnLayout(layout.source, np.array(layout.present, dtype=object)[owner].tolist())


def _get_class_weights(parameters: Mapping[str, Any]) -> dict[str, dict[str, float]]:
    """Return the settings that map labels to weights, with the labels as text."""
    return {
        key: {format_level(label): weight for label, weight in parameters[key].items()}
        for key in _CLASS_WEIGHT_KEYS
        if isinstance(parameters.get(key), Mapping)
    }


def _check_class_weights(weights: Mapping[str, float], class_names: Sequence[str]) -> None:
    if (unknown := sorted(weights.keys() - set(class_names))) and not weights.keys() >= set(class_names):
        raise InputError(
            f"class_weight has the keys {format_names(unknown)}, but the classes are {format_names(class_names)}."
        )


def _configure_component(component: Any, class_names: Sequence[str], is_single_threaded: bool) -> None:
    parameters = component.get_params(deep=False)
    settings: dict[str, Any] = {
        key: {code: weights.get(name, 1.0) for code, name in enumerate(class_names)}
        for key, weights in _get_class_weights(parameters).items()
    }
    if library := find_library(component):
        settings |= library.make_quiet_settings(parameters)
        settings |= library.make_single_thread_settings(parameters) if is_single_threaded else {}
    if settings:
        component.set_params(**settings)


def _make_native_input(estimator: Any, library: BoostingLibrary, layout: ColumnLayout) -> NativeInput:
    parameters, declared = estimator.get_params(deep=False), set()
    for key in library.categorical_keys:
        if (value := parameters.get(key)) is None or (isinstance(value, str) and value.isidentifier()):
            continue
        selection = [kind == "c" for kind in value] if key == "feature_types" else parse_columns(value)
        declared.update(layout.resolve_names(selection, key))
    return NativeInput(declared, library.get_max_level_count(parameters), library.takes_category_dtype)


def _make_validation_split(rows: RowData, task: Task, fraction: float) -> Split:
    # Forward splits divide only the later half of the rows.
    fold_count = round((1 if rows.times is None else 0.5) / fraction)
    train, test = task.make_splits(rows, max(fold_count, 2), 0)[-1]
    if task.is_regression:
        return Split(train, test)
    is_unseen = ~np.isin(rows.y, rows.y[train])  # The estimator must be trained on every class.
    return Split(np.union1d(train, np.flatnonzero(is_unseen)), test[~is_unseen[test]])
