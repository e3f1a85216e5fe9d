"""Performance statistics of a recommender, with confidence intervals from a bootstrap over dataset families."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from fsmeta.metrics.bootstrap import draw_family_weights

RESAMPLE_COUNT = 300
HARM_THRESHOLD = -0.01
BIN_COUNT = 10

type Statistic = Callable[[np.ndarray], float]  # A function of the row weights.


class IntervalEstimate(NamedTuple):
    value: float
    low: float  # Of the 95% confidence interval.
    high: float


class OutcomeEstimator:
    """Statistics of `outcomes`, which has one row per dataset, fold and model. Dataset-model pairs weigh equally."""

    def __init__(self, outcomes: pd.DataFrame) -> None:
        self.outcomes, self._pairs = outcomes, outcomes.groupby(["key", "model"])
        self._weights = 1 / self._pairs["gain"].transform("size").to_numpy()
        self._resampled_weights = draw_family_weights(outcomes["family"], RESAMPLE_COUNT, 0) * self._weights

    def estimate_mean(self, column: str) -> IntervalEstimate:
        return self._bootstrap_interval(_make_mean(self.outcomes[column]))

    def estimate_gain_ratio(self, baseline_column: str) -> IntervalEstimate:
        return self._estimate_ratio(self.outcomes["gain"], self.outcomes[baseline_column])

    def estimate_harm(self, column: str = "gain") -> IntervalEstimate:
        return self._bootstrap_interval(_make_mean(self._average_pairs(column) < HARM_THRESHOLD))

    def estimate_harm_ratio(self, baseline_column: str) -> IntervalEstimate:
        return self._estimate_ratio(*(self._average_pairs(name) < HARM_THRESHOLD for name in ("gain", baseline_column)))

    def estimate_median(self, values: pd.Series) -> IntervalEstimate:
        return self._bootstrap_interval(
            lambda weights: np.quantile(values, 0.5, weights=weights, method="inverted_cdf")
        )

    def estimate_coverage(self) -> IntervalEstimate:
        """Estimate how often the interval contains the five-fold gain, among recommendations that drop columns."""
        actual, drops = self._average_pairs("best_gain"), self.outcomes["kept_fraction"] < 1
        is_covered = (self.outcomes["low"] <= actual) & (self.outcomes["high"] >= actual)
        return self._estimate_ratio(is_covered & drops, drops)

    def estimate_calibration_error(self) -> IntervalEstimate:
        """Estimate the expected calibration error of `p_helps` over BIN_COUNT equal-width bins."""
        probability = self.outcomes["probability"].to_numpy(float)
        bins = np.minimum(probability * BIN_COUNT, BIN_COUNT - 1).astype(int)
        errors = probability - (self._average_pairs("best_gain") > 0)
        return self._bootstrap_interval(lambda weights: abs(np.bincount(bins, weights * errors)).sum() / weights.sum())

    def estimate_cfs_auc(self, pooled: bool) -> IntervalEstimate:
        """Estimate the AUC of predicting whether CFS helps, from the fold means of each dataset-model pair."""
        y, scores = self._average_pairs("cfs_gain") > 0, self._average_pairs("cfs_probability")
        is_first, models = (self._pairs.cumcount() == 0).to_numpy() & np.isfinite(scores), self.outcomes["model"]
        masks = [is_first] if pooled else [is_first & (models == name).to_numpy() for name in models.unique()]
        masks = [mask for mask in masks if len(np.unique(y[mask])) == 2]
        return self._bootstrap_interval(
            lambda weights: np.mean(
                [roc_auc_score(y[mask], scores[mask], sample_weight=weights[mask]) for mask in masks]
            )
        )

    def _average_pairs(self, column: str) -> np.ndarray:
        return self._pairs[column].transform("mean").to_numpy().round(9)

    def _estimate_ratio(self, *columns: np.ndarray | pd.Series) -> IntervalEstimate:
        numerator, denominator = map(_make_mean, columns)
        return self._bootstrap_interval(lambda weights: numerator(weights) / denominator(weights))

    def _bootstrap_interval(self, statistic: Statistic) -> IntervalEstimate:
        with warnings.catch_warnings(action="ignore"):  # An undefined statistic is NaN.
            low, high = np.nanquantile([statistic(weights) for weights in self._resampled_weights], [0.025, 0.975])
            return IntervalEstimate(float(statistic(self._weights)), float(low), float(high))


def _make_mean(column: np.ndarray | pd.Series) -> Statistic:
    finite = np.isfinite(values := np.asarray(column, dtype=float))
    return lambda weights: np.dot(weights[finite], values[finite]) / weights[finite].sum()
