"""The estimator of every published run. Published flows import it by this path, and quote its docstring."""

import json
from collections.abc import Mapping, Sequence
from importlib import metadata
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from fsmeta import models
from fsmeta.data.feature_matrix import to_feature_matrix
from fsmeta.data.plain_features import PlainFeatures
from fsmeta.data.row_data import RowData
from fsmeta.data.splits import Split
from fsmeta.data.tasks import get_task
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.evaluator import FoldEvaluator
from fsmeta.evaluation.fold import Fold
from fsmeta.evaluation.methods import TUNED, EstimatorSpec, Method
from fsmeta.evaluation.subset_model import SubsetModel
from fsmeta.evaluation.tuning import make_inner_evaluators, tune_method
from fsmeta.exceptions import InputError
from fsmeta.metrics.predictions import Predictions
from fsmeta.openml.columns import to_declared_features
from fsmeta.openml.confidences import to_confidences
from fsmeta.selectors.sizes import ALL

Settings = Mapping[str, Any] | str | None


class BenchmarkPipeline(BaseEstimator):
    """What an fsmeta benchmark does in one fold: tune if there is a choice, select columns, encode them, predict.

    Read more in the :ref: docs/guides/openml.md of fsmeta.

    Parameters
    ----------
    selector : str
        The selector's name in fsmeta.
    size : int or float or str
        A count, a fraction or a power of the width; "auto" for the selector's own; "all"; or a list to choose from.
    model : str
        The model's name in fsmeta.
    selector_settings : dict or str
        Settings that differ from fsmeta's defaults for the selector. A string holds them as JSON.
    model_settings : dict or str
        The same for the model.
    selector_grid : dict or str
        Values to try for each of the selector's settings, by nested cross-validation on the training rows.
    model_grid : dict or str
        The same for the model.
    tuning_folds : int
        The number of inner folds.
    tuning_metric : str
        The score that the inner folds compare.
    random_state : int
        The seed of the selector, the model and the inner folds.
    task : str
        "classification" or "regression".
    requirements : str
        Comma-separated plug-in distributions, as name==version, that `fit` checks. None waives the check.
    encoding_method : str
        "robust" shows missing values to the model and bounds outliers; "plain" only imputes.

    Attributes
    ----------
    support_ : ndarray
        Which columns were kept.
    choice_ : tuple
        The selector's settings, the size and the model's settings that were used.
    classifier_ : estimator
        The fitted model, a regressor in a regression.
    """

    def __init__(
        self,
        selector: str = "none",
        size: float | str | Sequence[float | str] = ALL,
        model: str = "logistic",
        *,
        selector_settings: Settings = None,
        model_settings: Settings = None,
        selector_grid: Settings = None,
        model_grid: Settings = None,
        tuning_folds: int | None = None,
        tuning_metric: str | None = None,
        random_state: int = 0,
        task: str = "classification",
        requirements: str | None = None,
        encoding_method: str = "plain",
    ) -> None:
        self.selector = selector
        self.size = size
        self.model = model
        self.selector_settings = selector_settings
        self.model_settings = model_settings
        self.selector_grid = selector_grid
        self.model_grid = model_grid
        self.tuning_folds = tuning_folds
        self.tuning_metric = tuning_metric
        self.random_state = random_state
        self.task = task
        self.requirements = requirements
        self.encoding_method = encoding_method

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        get_task(self.task).set_estimator_tags(tags)
        return tags

    def _is_classifier(self) -> bool:
        return get_task(self.task).has_classes

    def build_method(self) -> Method:
        is_tuned = isinstance(self.size, list | tuple)
        sizes = [str(size) for size in (self.size if isinstance(self.size, list | tuple) else [self.size])]
        selector = _make_spec("selector", self.selector, self.selector_settings, self.selector_grid, sizes)
        model = _make_spec("model", self.model, self.model_settings, self.model_grid)
        return Method(selector, TUNED if is_tuned else sizes[0], model)

    def fit(self, X: Any, y: Any) -> Self:
        _check_requirements(self.requirements)
        features, task = to_declared_features(X), get_task(self.task)
        validate_data(self, X, skip_check_array=True)
        if self.encoding_method != "robust":
            features = PlainFeatures.from_features(features)
        check_consistent_length(features.values, y)
        classes, target = task.encode_target(column_or_1d(np.asarray(y)))
        if task.has_classes:
            self.classes_, task = classes, task.bind_classes([str(label) for label in classes], target)
        fold = Fold(TrainingSet(features, RowData(target), task), Split(np.arange(len(target)), np.arange(0)))
        training_set, seed, method = fold.train, self.random_state, self.build_method()

        self.choice_, *other_choices = method.list_choices()
        if other_choices:
            inner_evaluators = make_inner_evaluators(training_set, self.tuning_folds or 3, seed)
            self.choice_ = tune_method(method, inner_evaluators, self.tuning_metric or task.default_metric).choice
        evaluator = FoldEvaluator(fold, seed)
        selected = evaluator.select_columns(method.selector, self.choice_.selector_settings, self.choice_.size).kept
        self.support_ = np.isin(np.arange(features.width), selected)
        settings = {"random_state": seed, **json.loads(self.choice_.model_settings)}
        estimator = models.make(self.model, task.name, **settings)
        self.model_ = SubsetModel(estimator, training_set, selected, training_set.n_classes)
        self.levels_, self.classifier_ = features.levels, self.model_.estimator
        return self

    @available_if(_is_classifier)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the published confidences: probabilities, or else decision values mapped into the range 0 to 1."""
        return to_confidences(self._predict_rows(X))

    def predict(self, X: Any) -> np.ndarray:
        labels = self._predict_rows(X).labels
        return self.classes_[labels] if self._is_classifier() else labels

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of a classifier or the R² of a regressor."""
        compute_score = accuracy_score if self._is_classifier() else r2_score
        return float(compute_score(y, self.predict(X), sample_weight=sample_weight))

    def _predict_rows(self, X: Any) -> Predictions:
        check_is_fitted(self)
        validate_data(self, X, skip_check_array=True, reset=False)
        return self.model_.predict_rows(to_feature_matrix(X, self.levels_))


def _check_requirements(requirements: str | None) -> None:
    for requirement in requirements.split(",") if requirements else ():
        name, _, expected = requirement.partition("==")
        installed = next((each.version for each in metadata.distributions(name=name)), "none")
        if installed != expected:
            raise InputError(
                f"This run was computed with {requirement}, but the installed version is {installed}. "
                "Install that version, or call set_params(requirements=None)."
            )


def _make_spec(kind: str, name: str, settings: Settings, grid: Settings, sizes: Sequence[str] = ()) -> EstimatorSpec:
    fixed, candidates = (json.loads(value) if isinstance(value, str) else value or {} for value in (settings, grid))
    return EstimatorSpec.from_grid(kind, name, fixed, candidates, sizes)
