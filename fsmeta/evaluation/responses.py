"""A fitted model's outputs for some test rows. Each method is called once, and only if a metric asks for it."""

import copy
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache, wraps
from typing import Any, Self

import numpy as np

from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.source_view import SourceView
from fsmeta.evaluation.subset_model import SubsetModel
from fsmeta.metrics.predictions import Predictions

METHODS = ("predict", "predict_proba", "decision_function")


@dataclass(frozen=True, eq=False)
class Responses:
    methods: Collection[str]  # Those of `METHODS` that the model has.
    predict_all_rows: Callable[[str], Predictions]
    source: SourceView | None = None  # The caller's own version of the rows and of the model's columns.
    estimator: Any = None  # The fitted estimator, if it takes `source`.
    call_method: Callable[[str], Any] | None = None  # Returns the output of a method of `estimator` for all rows.
    indices: Any = slice(None)

    @classmethod
    def from_predictions(
        cls, predictions: Predictions, source: SourceView | None, methods: Collection[str] = METHODS
    ) -> Self:
        """Answer each of `methods` with the same `predictions`."""
        margins = predictions._replace(are_probabilities=False)
        return cls(methods, lambda method: predictions if method == "predict_proba" else margins, source)

    @classmethod
    def from_model(cls, model: SubsetModel, features: FeatureMatrix, encoded: np.ndarray | None = None) -> Self:
        source = features.source and features.source.take_columns(model.subset)
        if model.is_constant:
            return cls.from_predictions(model.predict_rows(features), source)
        estimator, X = model.estimator, model.build_input(features, encoded)

        @cache
        def call_method(method: str) -> np.ndarray:
            with model.configure_sklearn():
                return np.asarray(getattr(estimator, method)(X))

        methods = [method for method in METHODS if hasattr(estimator, method)]
        predict = cache(lambda method: _convert_output(model, method, call_method(method)))
        if not model.is_adapted:
            return cls(methods, predict, source)
        return cls(
            methods, predict, source, estimator.estimator_ if estimator.is_transparent else estimator, call_method
        )

    def take_rows(self, indices: np.ndarray) -> Self:
        return replace(self, indices=indices)

    def get_predictions(self, preferred_methods: Sequence[str] = ()) -> Predictions:
        """Return the output of the first of `preferred_methods` that the model has, or else of `predict`."""
        method = next((method for method in preferred_methods if method in self.methods), "predict")
        return self.predict_all_rows(method).take_rows(self.indices)

    def bind_estimator(self, X: Any) -> Any:
        """Return a shallow copy of `estimator` that answers from the cache when it is called with the rows `X`."""

        def bind_method(name: str) -> Callable[..., Any]:
            @wraps(method := getattr(self.estimator, name))
            def call_cached(table: Any, *arguments: Any, **keywords: Any) -> Any:
                if table is X and self.call_method and not (arguments or keywords):
                    return self.call_method(name)[self.indices].copy()
                return method(table, *arguments, **keywords)

            return call_cached

        estimator = copy.copy(self.estimator)
        vars(estimator).update({name: bind_method(name) for name in self.methods})
        return estimator


def _convert_output(model: SubsetModel, method: str, output: np.ndarray) -> Predictions:
    if not model.class_count:
        return Predictions.from_values(output)
    if method == "predict":
        labels = model.encode_labels(output)
        return Predictions(labels, np.eye(model.class_count)[labels], are_probabilities=False)
    confidences = np.full((len(output), model.class_count), 0.0 if method == "predict_proba" else -np.inf)
    codes = model.encode_labels(model.estimator.classes_) if model.is_adapted else model.classes
    confidences[:, codes] = np.column_stack([-output, output]) if output.ndim == 1 else output
    return Predictions(confidences.argmax(axis=1), confidences, are_probabilities=method == "predict_proba")
