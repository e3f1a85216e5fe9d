"""Models whose settings depend on the shape of their training data."""

import warnings
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from fsmeta.exceptions import FsmetaWarning
from fsmeta.models.catalogue import registry
from fsmeta.registry import NestedParamsMixin, resolve_formulas


class _ShapeDependentModel(NestedParamsMixin, BaseEstimator):
    _task_name: ClassVar[str]

    def __init__(
        self, model: str = "knn", settings: dict[str, Any] | None = None, random_state: int | None = 0
    ) -> None:
        self.model, self.settings, self.random_state = model, settings, random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        model, fit_params = self._make_model(*np.shape(X)), {}
        if sample_weight is not None and has_fit_parameter(model, "sample_weight"):
            fit_params["sample_weight"] = sample_weight
        elif sample_weight is not None:
            warnings.warn(f"The model {self.model!r} ignores sample_weight.", FsmetaWarning, stacklevel=2)
        self.model_, self.n_features_in_ = model.fit(X, y, **fit_params), np.shape(X)[1]
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict(X)

    def _make_model(self, n_rows: int, width: int) -> Any:
        settings = resolve_formulas({**registry.get_entry(self.model).settings, **(self.settings or {})}, n_rows, width)
        return registry.make_estimator(self.model, self.random_state, settings, self._task_name)

    def _check_settings(self) -> None:
        self._make_model(1, 1)


def _has_model_method(method: str) -> Callable[[_ShapeDependentModel], bool]:
    return lambda self: hasattr(self.model_ if hasattr(self, "model_") else self._make_model(1, 1), method)


class ShapeDependentClassifier(ClassifierMixin, _ShapeDependentModel):
    """The classifier named `model`, with settings such as "M/4" or "0.2N" evaluated at each fit."""

    _task_name = "classification"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        super().fit(X, y, sample_weight)
        self.classes_ = np.unique(y)
        return self

    @available_if(_has_model_method("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict_proba(X)

    @available_if(_has_model_method("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.decision_function(X)


class ShapeDependentRegressor(RegressorMixin, _ShapeDependentModel):
    """The regressor named `model`, with settings such as "M/4" or "0.2N" evaluated at each fit."""

    _task_name = "regression"
