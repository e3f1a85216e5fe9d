"""An estimator fitted on a subset of the columns: the one encode-fit-predict path."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from threadpoolctl import ThreadpoolController

from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.sparse_features import to_dense_array
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.fit_metadata import fit_with_metadata
from fsmeta.metrics.predictions import Predictions
from fsmeta.models.catalogue import is_built_in_classifier

_WORKING_MEMORY = 128  # In MiB, for the distances between sparse rows.
get_threadpool_controller = cache(ThreadpoolController)  # Its library scan takes longer than a small fit.


def takes_sparse_input(estimator: Any) -> bool:
    """Go by the tags, except for raw input: an adapter has that only if its estimator could be fitted on it."""
    if hasattr(estimator, "fit_source"):
        is_encoded = estimator.input_kind == "encoded"
        return takes_sparse_input(estimator.estimator) if is_encoded else estimator.input_kind == "raw"
    return hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.sparse


class SubsetModel:
    """Fits `estimator` in place on the columns `subset` of `train`. Predictions cover `class_count` classes.

    An `AdaptedEstimator` learns the caller's labels from `train.columns.source`, and any other learns class codes.
    """

    def __init__(self, estimator: Any, train: TrainingSet, subset: np.ndarray, class_count: int) -> None:
        self.estimator, self.subset, self.class_count = estimator, subset, class_count
        self.task, self.classes = train.task, train.classes
        self.is_adapted = hasattr(estimator, "fit_source")
        self.encoding = None if self.is_adapted or isinstance(estimator, Pipeline) else train.encoding
        self.fit_seconds = self.predict_seconds = 0.0
        # With a constant target or no varying column, only the distribution of the target can be learned.
        self._baseline_rows = train.rows if train.has_constant_target or train.constant[subset].all() else None
        self._labels = pd.Index(train.classes)  # By index in `classes`.
        if self.is_adapted and train.n_classes:
            assert train.columns.source
            self._labels = pd.Index(np.asarray(train.columns.source.y)[np.unique(train.y, return_index=True)[1]])
        if self._baseline_rows is None:
            self._fit_estimator(train)

    @property
    def is_constant(self) -> bool:
        """Whether it predicts the distribution of the target, in which case `estimator` was not fitted."""
        return self._baseline_rows is not None

    def predict_rows(self, features: FeatureMatrix, encoded: np.ndarray | None = None) -> Predictions:
        """Predict rows that have all the training columns. `encoded` is their encoded matrix, if already computed."""
        if self._baseline_rows is not None:
            return self.task.predict_baseline(self._baseline_rows, features.n_rows, self.class_count)
        X = self.build_input(features, encoded)
        with self.configure_sklearn():
            start = perf_counter()
            predictions = self.task.predict_rows(self.estimator, X, self.classes, self.class_count)
            self.predict_seconds = perf_counter() - start
            if predictions.are_probabilities and not is_built_in_classifier(self.estimator):  # It may have a threshold.
                return predictions._replace(labels=np.asarray(self.estimator.predict(X), dtype=np.int64))
        return predictions

    def encode_labels(self, labels: Any) -> np.ndarray:
        """Convert labels that `estimator` predicts to class codes."""
        if (indices := self._labels.get_indexer(np.ravel(labels))).min() < 0:
            raise ValueError(f"The model predicted {np.ravel(labels)[indices.argmin()]!r}, which is not a class.")
        return self.classes[indices]

    def build_input(self, features: FeatureMatrix, encoded: np.ndarray | None = None) -> Any:
        """Return what the methods of `estimator` take for the rows of `features`."""
        needs_dense_copy = features.is_sparse and not takes_sparse_input(self.estimator)
        if self.encoding is not None:
            encoded = self.encoding.encode_features(features) if encoded is None else encoded
            encoded = encoded[:, self.encoding.get_encoded_indices(self.subset)]
            return to_dense_array(encoded) if needs_dense_copy else encoded
        if self.is_adapted and self.estimator.input_kind == "raw":
            assert features.source
            return features.source.take_columns(self.subset).get_table()
        features = features.take_columns(self.subset)
        return (features.to_dense() if needs_dense_copy else features) if self.is_adapted else features.to_frame()

    @contextmanager
    def configure_sklearn(self) -> Iterator[None]:
        # HistGradientBoosting has no setting for threads, and OpenMP's limit applies only to the calling thread.
        with (
            get_threadpool_controller().limit(limits=1, user_api="openmp") if self.is_adapted else nullcontext(),
            warnings.catch_warnings(),
            sklearn.config_context(
                assume_finite=self.encoding is not None, enable_metadata_routing=False, working_memory=_WORKING_MEMORY
            ),
        ):
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "X does not have valid feature names|The number of unique classes")
            yield

    def _fit_estimator(self, train: TrainingSet) -> None:
        is_raw = self.is_adapted and self.estimator.input_kind == "raw"
        X = None if is_raw else self.build_input(train.columns, train.encoded if self.encoding else None)
        y = train.task.format_target(train.rows.y)
        with self.configure_sklearn():
            start = perf_counter()
            if self.is_adapted:
                assert train.columns.source
                names = [train.columns.names[column] for column in self.subset.tolist()]
                self.estimator.fit_source(train.columns.source.take_columns(self.subset), names, X, train.rows)
            elif train.sample_weight is None:
                self.estimator.fit(X, y)
            else:
                fit_with_metadata(self.estimator, X, y, {"sample_weight": train.sample_weight})
            self.fit_seconds = perf_counter() - start
