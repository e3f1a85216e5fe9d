"""The meta-model of one estimator, which predicts each candidate's gain and its uncertainty."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import lightgbm
import numpy as np
from scipy.special import expit

from fsmeta import models
from fsmeta.data.tasks import CLASSIFICATION, Task
from fsmeta.exceptions import InputError
from fsmeta.meta.features.extractor import MetaFeatures
from fsmeta.meta.inputs import EPSILON, build_inputs, compute_gain_scale, compute_signal
from fsmeta.meta.model_profiles import ModelProfile, get_model_profile
from fsmeta.meta.portfolio import Candidate

# By task, the measure that counts the rows which determine the variance of a score.
_LIMITING_ROW_COUNTS = {"classification": "minority_rows", "regression": "effective_rows"}
# Z-scores by task. On noise, the maximum over many candidates often exceeds 2 or 3; that of R² is a lower bound.
SIGNAL_THRESHOLDS = {"classification": 3.6, "regression": 3.0}


class Forecast(NamedTuple):
    """Arrays of shape (datasets, candidates), in AUC or R² relative to all columns; NaN if not evaluated."""

    gain: np.ndarray
    spread: np.ndarray  # The expected absolute difference between the five-fold gain and `gain`.


class Calibration(NamedTuple):
    """Parameters fitted to the forecasts for held-out families."""

    spread_weights: Sequence[float]
    probability_weights: Sequence[float]
    quantiles: Sequence[float]  # The 5th and 95th percentiles of error / spread.

    def predict_probability(self, gain: np.ndarray, spread: np.ndarray) -> np.ndarray:
        return expit(build_probability_terms(gain, spread) @ self.probability_weights)

    def compute_interval(self, gain: Any, spread: Any) -> tuple[Any, Any]:
        return gain + self.quantiles[0] * spread, gain + self.quantiles[1] * spread


def build_spread_terms(meta_features: MetaFeatures, landmarker: str, gain: np.ndarray) -> np.ndarray:
    """Return the regressors of log(spread). Their order belongs to the file format."""
    measures, features = meta_features.measures, meta_features.candidate_features
    magnitudes = (abs(gain), features[f"{landmarker}_spread"], 1 - meta_features.get_score(landmarker)[:, None])
    count_names = ("rows", _LIMITING_ROW_COUNTS[meta_features.task.name])
    row_counts = (np.minimum(measures[name][:, None], 10_000) for name in count_names)
    terms: list[Any] = [1.0, *(np.log(magnitude + EPSILON) for magnitude in magnitudes), *map(np.log, row_counts)]
    return np.stack(np.broadcast_arrays(*terms), axis=-1)


def build_probability_terms(gain: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Return the regressors of the log-odds of a positive gain. Their order belongs to the file format."""
    # The last term covers perfect scores, where the spread is near zero and the gain is usually exactly zero.
    return np.stack([np.ones_like(gain), np.arcsinh(gain / spread), EPSILON / (spread + EPSILON)], axis=-1)


@dataclass(frozen=True, eq=False)
class Predictor:
    """A weighted sum of landmarker gains plus boosted trees. `meta_features` must have exactly its `candidates`."""

    name: str
    settings: dict[str, Any]
    candidates: list[Candidate]
    landmarkers: Sequence[str]
    weights: Sequence[float]  # Of the booster's leading inputs.
    trees: str  # LightGBM's text format, which includes the input names.
    calibration: Calibration = field(default=Calibration((), (), ()))
    excluded_groups: Sequence[str] = ()
    task: Task = CLASSIFICATION

    @cached_property
    def booster(self) -> lightgbm.Booster:
        return lightgbm.Booster(model_str=self.trees)

    @property
    def model_profile(self) -> ModelProfile:
        return get_model_profile(self.name)

    @property
    def has_exact_landmarker(self) -> bool:
        return self.model_profile.has_exact_landmarker and not self.settings

    def make_estimator(self, seed: int) -> Any:
        return models.make(self.name, task=self.task.name, **{"random_state": seed} | self.settings)

    def predict_gains(self, meta_features: MetaFeatures) -> np.ndarray:
        evaluated = np.isfinite(meta_features.candidate_features["count"])
        gain, X = np.full(evaluated.shape, np.nan), self._build_input_matrix(meta_features)[evaluated]
        if len(X):
            gain[evaluated] = X[:, : len(self.weights)] @ self.weights + self.booster.predict(X, num_threads=1)
        return gain * compute_gain_scale(meta_features, self.landmarkers[0])

    def make_forecast(self, meta_features: MetaFeatures) -> Forecast:
        gain = self.predict_gains(meta_features)
        terms = build_spread_terms(meta_features, self.landmarkers[0], gain)
        return Forecast(gain, np.exp(terms @ self.calibration.spread_weights))

    def has_signal(self, meta_features: MetaFeatures) -> np.ndarray:
        return compute_signal(meta_features, self.landmarkers) > SIGNAL_THRESHOLDS[self.task.name]

    def compute_influence(self, meta_features: MetaFeatures, candidate_index: int) -> dict[str, float]:
        """Return each landmarker's absolute contribution to the forecast for one candidate of the first dataset."""
        row, count = self._build_input_matrix(meta_features)[0, candidate_index], len(self.weights)
        from_trees = np.asarray(self.booster.predict(row[None], pred_contrib=True, num_threads=1))[0, :count]
        contributions, inputs = from_trees + row[:count] * self.weights, self.booster.feature_name()[:count]
        return {name: abs(contributions[np.strings.startswith(inputs, name)].sum()) for name in self.landmarkers}

    def _build_input_matrix(self, meta_features: MetaFeatures) -> np.ndarray:
        """Select the inputs by their stored names. The shape is (datasets, candidates, inputs)."""
        gains, others = build_inputs(meta_features, self.landmarkers)
        inputs, names = gains | others, self.booster.feature_name()
        if unknown := [name for name in names if name not in inputs]:
            raise InputError(f"The meta-model needs the unknown input {unknown[0]!r}. Upgrade fsmeta or retrain it.")
        return np.stack([inputs[name] for name in names], axis=-1)
