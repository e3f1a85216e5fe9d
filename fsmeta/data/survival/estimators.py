"""The scikit-learn interface of an estimator of risk."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from fsmeta.data.tasks import SURVIVAL


class SurvivalMixin:
    """`fit` takes a structured `y` of events and durations, and `predict` is higher for an earlier event."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return Harrell's concordance index."""
        return SURVIVAL.score_estimator(self, X, y, sample_weight)

    def __sklearn_tags__(self) -> Tags:
        SURVIVAL.set_estimator_tags(tags := super().__sklearn_tags__())  # type: ignore[misc]
        return tags


class ConstantRisk(SurvivalMixin, BaseEstimator):
    """Predicts a risk of 0 for every row."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.risk_ = 0.0
        return self

    def predict(self, X: Any) -> np.ndarray:
        return np.full(np.shape(X)[0], self.risk_)
