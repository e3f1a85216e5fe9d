"""Regressors whose default settings assume a target of unit variance, fitted on the standardized target."""

from typing import Any, Self

import numpy as np
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR, LinearSVR
from sklearn.utils import check_array


class _StandardizedTargetMixin:
    """Unlike `TransformedTargetRegressor`, it keeps the regressor's own parameter names and `fit` signature."""

    _target_mean: Any = 0.0
    _target_scale: Any = 1.0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        target = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        self._target_mean = np.average(target, axis=0, weights=sample_weight)
        std = np.sqrt(np.average((target - self._target_mean) ** 2, axis=0, weights=sample_weight))
        self._target_scale = np.where(std > 0, std, 1.0)
        return super().fit(X, (target - self._target_mean) / self._target_scale, sample_weight)  # type: ignore[misc]

    def predict(self, X: Any) -> np.ndarray:
        return super().predict(X) * self._target_scale + self._target_mean  # type: ignore[misc]


class StandardizedSVR(_StandardizedTargetMixin, SVR):
    """`SVR`, with `C` and `epsilon` in standard deviations of the target."""


class StandardizedLinearSVR(_StandardizedTargetMixin, LinearSVR):
    """`LinearSVR`, with `C`, `epsilon` and `coef_` in standard deviations of the target."""


class StandardizedMLPRegressor(_StandardizedTargetMixin, MLPRegressor):
    """`MLPRegressor`, with `alpha` and `tol` in standard deviations of the target."""
