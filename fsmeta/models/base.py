"""The base class of the classifiers that fsmeta defines."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data


class BaseClassifier(ClassifierMixin, BaseEstimator, ABC):
    @abstractmethod
    def _fit_model(self, X: np.ndarray, y: np.ndarray) -> None:
        """Fit to validated input, where `y` holds indices into `classes_`."""

    @abstractmethod
    def _compute_votes(self, X: np.ndarray) -> np.ndarray:
        """Return unnormalized class probabilities, of shape (rows, classes)."""

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self._fit_model(X, codes)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        votes = self._compute_votes(validate_data(self, X, dtype=np.float64, reset=False)).astype(np.float64)
        votes[votes.sum(axis=1) == 0] = 1
        return votes / votes.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]
