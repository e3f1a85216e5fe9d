"""Models of right-censored durations. Each predicts a risk, which is higher for an earlier event."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data
lazy import lightgbm

from fsmeta.data.survival.estimators import SurvivalMixin
from fsmeta.data.survival.parsing import MISSING_TARGET_MESSAGE, is_structured, parse_structured_target
from fsmeta.data.survival.risk_sets import RiskSets, compute_martingale_residuals
from fsmeta.exceptions import InputError

MAX_BUNDLED_COLUMNS = 5000  # LightGBM's search for exclusive columns takes quadratic time.
BAG_FRACTION = 0.632  # The distinct rows of a bootstrap sample.
TREE_COLUMN_FACTOR = 4  # A tree draws this multiple of a split's columns, since it builds a histogram for each.


class CoxRidge(SurvivalMixin, BaseEstimator):
    """Cox's proportional hazards model with an L2 penalty, and Breslow's handling of ties.

    Parameters
    ----------
    alpha : float, default=1.0
        The penalty is `alpha / 2` times the squared norm of `coef_` times the total variance of the columns. That is
        a prior variance of `1 / alpha` for the log relative hazard, whatever the number of columns.

    Attributes
    ----------
    coef_ : ndarray of shape (n_columns,)
        The log hazard ratios.
    """

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if not 0 <= self.alpha < np.inf:
            raise InputError(f"alpha must be a non-negative number; got {self.alpha!r}.")
        X = validate_data(self, X, dtype=np.float64)
        target, weights = _validate_rows(X, y, sample_weight)
        self.means_ = np.average(X, axis=0, weights=weights)
        centered = X - self.means_
        penalty = self.alpha * np.average(np.vecdot(centered, centered), weights=weights)
        self.coef_ = RiskSets(target, weights).fit_coefficients(centered, penalty)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the log hazard relative to that of the mean training row."""
        check_is_fitted(self)
        return (validate_data(self, X, dtype=np.float64, reset=False) - self.means_) @ self.coef_


class _LightGBMRiskModel(SurvivalMixin, BaseEstimator):
    n_estimators: int

    def predict(self, X: Any) -> np.ndarray:
        """Return a risk, which is higher for an earlier event."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        return np.asarray(self.booster_.predict(X, num_threads=1)) if self.booster_.num_trees() else np.zeros(len(X))

    def _grow_trees(self, X: np.ndarray, settings: dict[str, Any], objective: Any = None, **row_data: Any) -> Self:
        """`row_data` has the arguments of `lightgbm.Dataset` with a value for each row."""
        parameters = self.get_params() | settings | {"num_threads": 1, "verbose": -1}
        parameters["enable_bundle"] = X.shape[1] <= MAX_BUNDLED_COLUMNS
        parameters |= {"deterministic": True, "force_col_wise": True, "feature_pre_filter": False}
        dataset = lightgbm.Dataset(X, params=parameters, **row_data)
        self.booster_ = lightgbm.Booster(parameters, dataset)
        for _ in range(self.n_estimators if any(map(dataset.feature_num_bin, range(X.shape[1]))) else 0):
            self.booster_.update(fobj=objective)
        self.booster_.free_dataset()
        self.feature_importances_ = self.booster_.feature_importance("gain")
        return self


class CoxBoosting(_LightGBMRiskModel):
    """LightGBM on Cox's partial likelihood. It predicts the log relative hazard.

    Parameters
    ----------
    n_estimators, learning_rate, num_leaves, min_child_samples, colsample_bytree, reg_lambda, max_bin, random_state
        As for `lightgbm.LGBMRegressor`. The Hessian of a leaf, to which `reg_lambda` adds, is its expected event count.

    Attributes
    ----------
    booster_ : lightgbm.Booster
    feature_importances_ : ndarray of shape (n_columns,)
        The total gain of each column.
    """

    def __init__(
        self,
        n_estimators: int = 60,
        *,
        learning_rate: float = 0.1,
        num_leaves: int = 6,
        min_child_samples: int = 10,
        colsample_bytree: float = 0.5,
        reg_lambda: float = 20.0,
        max_bin: int = 31,
        random_state: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.num_leaves = num_leaves
        self.min_child_samples = min_child_samples
        self.colsample_bytree = colsample_bytree
        self.reg_lambda = reg_lambda
        self.max_bin = max_bin
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X = validate_data(self, X, dtype=np.float64)
        risk_sets = RiskSets(*_validate_rows(X, y, sample_weight))

        def compute_gradients(margin: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
            expected = risk_sets.compute_expected_events(margin)
            return expected - risk_sets.observed, expected

        return self._grow_trees(X, {"objective": "none"}, compute_gradients, label=np.zeros(len(X)))


class MartingaleForest(_LightGBMRiskModel):
    """LightGBM's random forest on martingale residuals, whose splits maximize the log-rank score statistic.

    Each tree sees 63% of the rows, and each split tries the square root of the number of columns.

    Parameters
    ----------
    n_estimators, num_leaves, min_child_samples, max_bin, random_state
        As for `lightgbm.LGBMRegressor`.

    Attributes
    ----------
    booster_, feature_importances_
        As in `CoxBoosting`.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        num_leaves: int = 63,
        min_child_samples: int = 10,
        max_bin: int = 63,
        random_state: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.num_leaves = num_leaves
        self.min_child_samples = min_child_samples
        self.max_bin = max_bin
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        target, weights = _validate_rows(X, y, sample_weight)
        split_fraction = int(X.shape[1] ** 0.5) / X.shape[1]
        tree_fraction = min(TREE_COLUMN_FACTOR * split_fraction, 1)
        settings = {"objective": "regression", "boosting": "rf", "subsample": BAG_FRACTION, "subsample_freq": 1}
        settings |= {"colsample_bytree": tree_fraction, "colsample_bynode": split_fraction / tree_fraction}
        return self._grow_trees(X, settings, label=compute_martingale_residuals(target, weights), weight=weights)


def _validate_rows(X: Any, y: Any, sample_weight: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the survival target, and the weights scaled to a mean of 1 so that they leave penalties unchanged."""
    if not is_structured(y):
        raise InputError(MISSING_TARGET_MESSAGE)
    check_consistent_length(X, y, sample_weight)
    weights = None if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
    return parse_structured_target(y), None if weights is None else weights / weights.mean()
