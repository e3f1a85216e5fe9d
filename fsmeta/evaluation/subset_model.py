"""An estimator fitted on a subset of the columns: the one encode-fit-predict path."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from time import perf_counter
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
import sklearn
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import ThreadpoolController

from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.row_data import RowData
from fsmeta.data.training_set import TrainingSet
from fsmeta.metrics.predictions import Predictions

_get_threadpool_controller = cache(ThreadpoolController)  # Its library scan takes longer than a small fit.


@runtime_checkable
class EstimatorAdapter(Protocol):
    """The interface of `AdaptedEstimator`, which fits `estimator` itself."""

    estimator: Any

    def fit_class_codes(self, X: Any, rows: RowData) -> Self: ...


def is_given_raw_columns(estimator: Any) -> bool:
    """Return whether `estimator` gets a DataFrame of the original columns instead of the encoded matrix."""
    return isinstance(estimator, Pipeline | EstimatorAdapter)


def find_weight_parameter(estimator: Any) -> str | None:
    """Return the keyword with which `estimator.fit` takes sample weights, or None if it takes none."""
    if isinstance(estimator, EstimatorAdapter):
        return find_weight_parameter(estimator.estimator) and "sample_weight"
    if isinstance(estimator, Pipeline):
        name, last_step = estimator.steps[-1]
        inner = find_weight_parameter(last_step)
        return inner and f"{name}__{inner}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def make_weight_arguments(estimator: Any, sample_weight: np.ndarray | None) -> dict[str, Any]:
    if sample_weight is None or (parameter := find_weight_parameter(estimator)) is None:
        return {}
    return {parameter: sample_weight}


class SubsetModel:
    """Fits `estimator` in place on the columns `subset` of `train`. Predictions cover `class_count` classes."""

    def __init__(self, estimator: Any, train: TrainingSet, subset: np.ndarray, class_count: int) -> None:
        self.estimator, self.subset, self.class_count = estimator, subset, class_count
        self.task, self.classes, self.encoding = train.task, train.classes, train.encoding
        self.fit_seconds = self.predict_seconds = 0.0
        # With a constant target or no varying column, only the distribution of the target can be learned.
        self._baseline_rows = train.rows if train.has_constant_target or train.constant[subset].all() else None
        if self._baseline_rows is None:
            X = self._build_input(train.columns, None if is_given_raw_columns(estimator) else train.encoded)
            with self._configure_sklearn():
                start = perf_counter()
                if isinstance(estimator, EstimatorAdapter):
                    self.estimator = estimator.fit_class_codes(X, train.rows)
                else:
                    weights = make_weight_arguments(estimator, train.sample_weight)
                    self.estimator = estimator.fit(X, train.rows.y, **weights)
                self.fit_seconds = perf_counter() - start

    @property
    def is_constant(self) -> bool:
        """Whether it predicts the distribution of the target, in which case `estimator` was not fitted."""
        return self._baseline_rows is not None

    def predict_rows(self, features: FeatureMatrix, encoded: np.ndarray | None = None) -> Predictions:
        """Predict rows that have all the training columns. `encoded` is their encoded matrix, if already computed."""
        if self._baseline_rows is not None:
            return self.task.predict_baseline(self._baseline_rows, features.n_rows, self.class_count)
        X = self._build_input(features, encoded)
        with self._configure_sklearn():
            start = perf_counter()
            predictions = self.task.predict_rows(self.estimator, X, self.classes, self.class_count)
            self.predict_seconds = perf_counter() - start
        return predictions

    def _build_input(self, features: FeatureMatrix, encoded: np.ndarray | None) -> Any:
        if is_given_raw_columns(self.estimator):
            return features.take_columns(self.subset).to_frame()
        if encoded is None:
            encoded = self.encoding.encode_features(features)
        return encoded[:, self.encoding.get_encoded_indices(self.subset)]

    @contextmanager
    def _configure_sklearn(self) -> Iterator[None]:
        # HistGradientBoosting has no setting for threads, and OpenMP's limit applies only to the calling thread.
        is_adapted = isinstance(self.estimator, EstimatorAdapter)
        with (
            _get_threadpool_controller().limit(limits=1, user_api="openmp") if is_adapted else nullcontext(),
            warnings.catch_warnings(),
            sklearn.config_context(
                assume_finite=not is_given_raw_columns(self.estimator), enable_metadata_routing=False
            ),
        ):
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "X does not have valid feature names|The number of unique classes")
            yield
