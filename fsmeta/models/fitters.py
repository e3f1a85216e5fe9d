"""Fit one estimator to one target repeatedly.

On a small table, scikit-learn spends longer validating its input than fitting. The fitters skip as much of that
validation as its public API allows; the results are those of a plain `fit`.
"""

from collections.abc import Mapping
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from fsmeta.exceptions import InputError


class Fitter:
    """A fitter for any estimator; each fit replaces the previous one. Class codes in `y` are consecutive from 0."""

    dtype: ClassVar[type] = np.float64

    def __init__(self, estimator: Any, y: np.ndarray, fit_params: Mapping[str, Any]) -> None:
        self.estimator, self.y, self.fit_params = estimator, y, fit_params
        self.fitted: Any = None
        # A shallow copy is faster than `clone`, but would share the steps of a Pipeline, or any nested estimator.
        self._copy_estimator = clone if any("__" in name for name in estimator.get_params()) else copy

    def fit(self, X: np.ndarray) -> Self:
        try:
            with config_context(skip_parameter_validation=self.fitted is not None):
                self.fitted = self._copy_estimator(self.estimator).fit(X, self.y, **self.fit_params)
        except ValueError as error:
            if "worse than random" not in str(error):
                raise
            # AdaBoost raises if its first stump is no better than chance; the ensemble then reduces to that stump.
            self.fitted = DecisionTreeClassifier(max_depth=1, random_state=0).fit(X, self.y, **self.fit_params)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.fitted.predict(X)

    def compute_importances(self, power: int) -> np.ndarray:
        """Return `abs(coef_) ** power` summed over classes, or else `feature_importances_`."""
        if (weights := getattr(self.fitted, "coef_", None)) is not None:
            return (np.abs(np.atleast_2d(weights)) ** power).sum(axis=0)
        if (importances := getattr(self.fitted, "feature_importances_", None)) is not None:
            return np.nan_to_num(np.asarray(importances, dtype=np.float64))
        name = type(self.estimator).__name__
        raise InputError(f"{name} has neither coef_ nor feature_importances_. Use it in a forward or backward search.")


class TreeFitter(Fitter):
    """A decision tree with an integer `random_state`. `X` must be finite and float32, because it is not validated."""

    dtype = np.float32

    def __init__(self, estimator: Any, y: np.ndarray, fit_params: Mapping[str, Any]) -> None:
        super().__init__(estimator, y, fit_params)
        # Constructing a RandomState costs far more than reseeding one, so all fits share this instance.
        self._random_state = np.random.RandomState(0)

    def fit(self, X: np.ndarray) -> Self:
        if self.fitted is None:  # The first fit validates the parameters.
            self.fitted = copy(self.estimator).fit(X, self.y, check_input=False, **self.fit_params)
            self.fitted.random_state = self._random_state
            return self
        self._random_state.seed(self.estimator.random_state)
        with config_context(skip_parameter_validation=True):
            self.fitted.fit(X, self.y, check_input=False, **self.fit_params)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.fitted.predict(X, check_input=False)


def make_fitter(estimator: Any, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Fitter:
    parameter = f"{estimator.steps[-1][0]}__sample_weight" if isinstance(estimator, Pipeline) else "sample_weight"
    fit_params = {} if sample_weight is None else {parameter: sample_weight}
    is_seeded_tree = type(estimator) in (DecisionTreeClassifier, DecisionTreeRegressor) and isinstance(
        estimator.random_state, int
    )
    # Categorical features are encoded during input validation, so such a tree cannot skip it.
    if is_seeded_tree and estimator.categorical_features is None:
        return TreeFitter(estimator, y, fit_params)
    return Fitter(estimator, y, fit_params)
