"""Decide whether the user's estimator gets the user's table unchanged, or a conversion of it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder
from sklearn.utils import get_tags

from fsmeta.advise.models import RequestedModel, list_models
from fsmeta.advise.problem import SelectionProblem
from fsmeta.data.dataset import Dataset
from fsmeta.data.screening import order_by_screening
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.boosting_libraries import find_library
from fsmeta.evaluation.column_settings import ColumnLayout, list_components, restrict_settings
from fsmeta.evaluation.estimator_adaptation import AdaptedEstimator, InputKind, clone_estimator, unwrap_estimator
from fsmeta.evaluation.subset_evaluator import SubsetEvaluator
from fsmeta.exceptions import InputError, format_names
from fsmeta.io.inference.cells import format_level

_SCALE_INVARIANT_CLASSES = {"BaseDecisionTree", "BaseForest", "BaseGradientBoosting"}
_DENSE_TRIAL_COLUMNS = 200
_NOTES = {
    "native": "{} cannot take the table as it is, so text is passed as categories, and column names are made valid.",
    "encoded": "{} gets the encoded matrix: standardized numbers, imputed values and encoded categories. "
    "A Pipeline gets your table unchanged.",
}
_SPARSE_NOTES = {"encoded": "{} cannot take the sparse table as it is, so it gets scaled and imputed columns."}


def adapt_model(model: RequestedModel, dataset: Dataset, train: TrainingSet) -> RequestedModel:
    """Wrap the estimator for its preferred input. Raise InputError if a setting names an unknown column or class."""
    source = train.columns.source
    assert source
    estimator, names = model.estimator, list(dataset.roles)
    estimator = estimator.estimator if isinstance(estimator, AdaptedEstimator) else estimator
    restrict_settings(clone_estimator(estimator), ColumnLayout(names, names))  # This validates the settings.
    classes = dataset.classes
    for component in list_components(estimator):
        weights = getattr(component, "class_weight", None)
        keys = set(map(format_level, weights)) if isinstance(weights, dict) else set()
        if (unknown := sorted(keys - set(classes))) and not keys >= set(classes):
            raise InputError(
                f"class_weight has the keys {format_names(unknown)}, but the classes are {format_names(classes)}."
            )
    dtypes = source.X.dtypes.iloc[source.columns] if source.container == "pandas" else []
    ordered_levels = {
        name: list(map(format_level, dtype.categories))
        for name, dtype in zip(train.columns.names, dtypes, strict=False)
        if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered
    }
    kind = _list_input_kinds(model, estimator, train)[0]
    adapted = AdaptedEstimator(estimator, names, train.task.name, kind, source.container, ordered_levels, get_config())
    return model._replace(estimator=adapted)


def choose_input(model: RequestedModel, train: TrainingSet, problem: SelectionProblem) -> RequestedModel:
    """Return `model` with the first kind of input on which it can be fitted, as tried on a sample of the rows."""
    if not isinstance(adapted := model.estimator, AdaptedEstimator):
        return model
    kinds = _list_input_kinds(model, adapted.estimator, train)
    if len(kinds) == 1:
        return model
    rows = train.task.subsample_indices(train.y, problem.limits.min_rows, problem.seed)
    sample = train.take_rows(np.union1d(rows, train.columns.find_missing_value_rows()))
    evaluator = SubsetEvaluator(sample, None, sample.n_classes, problem.scorer)
    for kind in kinds:
        subset = np.arange(train.width)
        if train.is_sparse and kind != "raw":  # A dense copy of all columns may not fit.
            subset = np.sort(order_by_screening(sample)[:_DENSE_TRIAL_COLUMNS])
        try:
            evaluator.fit_subset(candidate := clone(adapted).set_params(input_kind=kind), subset)
        except InputError:
            raise
        except Exception:
            continue
        return model._replace(estimator=candidate)
    return model  # The sample may be the cause. If not, the first real fit reports the error.


def iter_input_notes(models: Sequence[RequestedModel]) -> Iterator[str]:
    for kind, note in (_SPARSE_NOTES if models[0].has_sparse_table else _NOTES).items():
        if names := [each.name for each in models if not each.spec and each.estimator.input_kind == kind]:
            yield note.format(format_names(names))


def find_transformed_columns(requested: Any, X: Any) -> list[str]:
    """Return the text and date columns that a ColumnTransformer names for something other than encoding categories."""
    estimators = [each for each in list_models(requested) if hasattr(each, "get_params") and not isinstance(each, type)]
    if not estimators or not isinstance(X, pd.DataFrame):
        return []
    names: set[Any] = set()
    for component in (component for estimator in estimators for component in list_components(estimator)):
        for _, child, selection in component.transformers if isinstance(component, ColumnTransformer) else ():
            steps = [] if isinstance(child, str) or callable(selection) else list_components(child)
            if steps and not any(isinstance(step, OneHotEncoder | OrdinalEncoder | TargetEncoder) for step in steps):
                names.update(np.ravel(selection).tolist() if not isinstance(selection, slice) else ())
    return [name for name, dtype in X.dtypes.items() if isinstance(name, str) and name in names and dtype.kind in "OMm"]


def _list_input_kinds(model: RequestedModel, estimator: Any, train: TrainingSet) -> list[InputKind]:
    """Return the kinds of input to try, in order."""
    source = train.columns.source
    assert source
    components, features = list_components(estimator), train.columns
    if any(isinstance(component, ColumnTransformer) for component in components):
        return ["raw"]
    if model.spec and not hasattr(estimator, "steps"):
        return ["encoded"]
    dtypes = source.X.dtypes.iloc[source.columns].tolist() if source.container == "pandas" else None
    if train.is_sparse:
        return ["raw", "encoded"]
    if library := find_library(booster := unwrap_estimator(estimator)):
        has_numeric_categories = dtypes and any(dtypes[column].kind in "iuf" for column in features.levels)
        has_excess_levels = features.n_levels.max() > library.get_max_level_count(booster.get_params(deep=False))
        return ["native"] if has_numeric_categories or has_excess_levels else ["raw", "native"]
    if source.container == "sparse" or (dtypes and all(isinstance(dtype, pd.SparseDtype) for dtype in dtypes)):
        return ["raw", "encoded"]
    classes = {cls.__name__ for cls in type(estimator).__mro__}
    takes_text = hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.string
    if len(components) == 1 and not takes_text and classes.isdisjoint(_SCALE_INVARIANT_CLASSES):
        return ["encoded"] if type(estimator).__module__.startswith("sklearn.") else ["encoded", "raw"]
    is_numeric = not (features.levels or np.isnan(features.values).any())
    return ["raw"] if is_numeric and all(dtype.kind in "biuf" for dtype in dtypes or ()) else ["raw", "encoded"]
