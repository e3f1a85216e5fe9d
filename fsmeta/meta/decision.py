"""The decision rule from forecasts to a candidate and a verdict, shared by recommendation and validation."""

from typing import NamedTuple

import numpy as np

from fsmeta.meta.goals import DEFAULT_TOLERANCE
lazy from fsmeta.data.tasks import Task
lazy from fsmeta.meta.features.extractor import MetaFeatures
lazy from fsmeta.meta.predictor import Forecast, Predictor

# Thresholds for dropping columns. R² is noisier than AUC, so a wrong choice costs more.
MIN_PROBABILITIES, MIN_GAIN = {"classification": 0.55, "regression": 0.63}, 0.001
HELPS_PROBABILITY, HELPS_GAIN = 0.75, 0.003  # Thresholds for the verdict "helps".
# Without signal, all subsets have the same AUC. Fewer columns still raise R², but only toward that of a constant.
NO_SIGNAL_PROBABILITIES = {"classification": 0.5, "regression": 0.7}


class Decision(NamedTuple):
    """Arrays with one entry per dataset. Candidates are indices, and -1 means all columns."""

    best: np.ndarray  # The candidate with the highest forecast among those that drop columns.
    chosen: np.ndarray
    probability: np.ndarray  # That `best` has a positive gain.
    has_signal: np.ndarray
    verdict: np.ndarray


def make_decision(
    predictor: Predictor,
    meta_features: MetaFeatures,
    forecast: Forecast,
    goal: str,
    tolerance: float = DEFAULT_TOLERANCE,
) -> Decision:
    gains = mask_unusable_gains(forecast.gain, meta_features)
    rows, best = np.arange(len(gains)), gains.argmax(axis=1)
    exists, has_signal = np.isfinite(gains[rows, best]), predictor.has_signal(meta_features)
    gain, spread = np.where(exists, gains[rows, best], 0), np.where(exists, forecast.spread[rows, best], 1)
    probability = np.where(exists, predictor.calibration.predict_probability(gain, spread), 0)
    probability = np.minimum(probability, np.where(has_signal, 1, NO_SIGNAL_PROBABILITIES[predictor.task.name]))

    drops = is_worth_dropping(gain, probability, predictor.task)
    helps = (probability >= HELPS_PROBABILITY) & (gain >= HELPS_GAIN)
    verdict, chosen = np.select([helps, drops], ["helps", "unclear"], "no-gain"), np.where(drops, best, -1)
    if goal == "compact":  # Minimize the column count; the gain breaks ties.
        cost = np.where(gains >= -tolerance, meta_features.candidate_features["count"] - gains, np.inf)
        chosen = np.where(np.isfinite(cost.min(axis=1)), cost.argmin(axis=1), -1)
    return Decision(np.where(exists, best, -1), chosen, probability, has_signal, verdict)


def is_worth_dropping(gain: np.ndarray, probability: np.ndarray, task: Task) -> np.ndarray:
    return (probability > MIN_PROBABILITIES[task.name]) & (gain >= MIN_GAIN)


def mask_unusable_gains(gains: np.ndarray, meta_features: MetaFeatures) -> np.ndarray:
    """Return `gains` with -inf for candidates that keep no column, keep all columns or were not evaluated."""
    counts = meta_features.candidate_features["count"]
    usable = (counts > 0) & (counts < meta_features.measures["columns"][:, None]) & np.isfinite(gains)
    return np.where(usable, gains, -np.inf)


def rank_by_gain(forecast: Forecast, meta_features: MetaFeatures) -> list[int]:
    """Return the first dataset's usable candidates by descending forecast, one for each distinct subset."""
    gains = mask_unusable_gains(forecast.gain, meta_features)[0]
    order = np.argsort(-gains, kind="stable")[: np.isfinite(gains).sum()]
    first_indices = np.unique(meta_features.candidate_features["subset"][0, order], return_index=True)[1]
    return order[np.sort(first_indices)].tolist()
