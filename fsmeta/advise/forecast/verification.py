"""Cross-validate shortlisted candidates with the actual estimator, and update the forecast with their gains."""

from dataclasses import dataclass, field

import numpy as np
from sklearn.base import clone

from fsmeta.advise.candidates import select_candidate_subsets
from fsmeta.advise.forecast.posterior import (
    EXACT_WEIGHTS,
    INEXACT_WEIGHTS,
    OTHER_METRIC_WEIGHTS,
    PosteriorWeights,
    compute_posterior,
)
from fsmeta.advise.model_context import ModelContext
from fsmeta.evaluation.fold import Fold
from fsmeta.evaluation.scoring import Scorer
from fsmeta.exceptions import InputError
from fsmeta.failure import Failure
from fsmeta.meta.portfolio import Candidate
from fsmeta.meta.predictor import Forecast


@dataclass(eq=False)
class CandidateVerifier:
    context: ModelContext
    shortlist: dict[int, Candidate]  # By index in the forecast.
    scorer: Scorer
    seed: int
    is_exact: bool  # Whether a landmarker behind the forecast equals the estimator.
    fold_gains: list[np.ndarray] = field(default_factory=list)  # The results of `score_fold` so far.
    failures: dict[int, str] = field(default_factory=dict)  # Error messages by candidate index.

    @property
    def has_only_failures(self) -> bool:
        return len(self.failures) == len(self.shortlist)

    def score_fold(self, fold: Fold) -> np.ndarray:
        """Reselect on the training rows; return gains in the default metric (row 0) and in `scorer`. Thread-safe."""
        gains, all_columns = np.full((2, len(self.shortlist)), np.nan), np.arange(fold.train.width)
        if fold.train.has_constant_target:
            return gains
        try:
            baseline = self._score_subset(fold, all_columns)
        except Exception as error:
            raise InputError(f"{self.context.name} cannot be fitted and scored on this table: {error}") from error
        scores = {all_columns.tobytes(): baseline}
        subsets = select_candidate_subsets(list(self.shortlist.values()), fold.train, self.context.estimator, self.seed)
        for position, (index, subset) in enumerate(zip(self.shortlist, subsets, strict=True)):
            try:
                if subset.tobytes() not in scores:
                    scores[subset.tobytes()] = self._score_subset(fold, subset)
                gains[:, position] = scores[subset.tobytes()] - baseline
            except Exception as error:
                self.failures[index] = Failure.from_exception(error).reason
        return gains

    def update_forecast(self, forecast: Forecast) -> tuple[Forecast, Forecast]:
        """Return the posterior forecast in the default metric, and in `scorer` rescaled to the default metric."""
        gains = np.array(self.fold_gains)
        default = self._compute_posterior(forecast, gains[:, 0], EXACT_WEIGHTS if self.is_exact else INEXACT_WEIGHTS)
        if self.scorer.is_default:
            return default, default
        return default, self._compute_posterior(forecast, gains[:, 1], OTHER_METRIC_WEIGHTS)

    def _score_subset(self, fold: Fold, subset: np.ndarray) -> np.ndarray:
        predictions, rows = fold.fit_predict(clone(self.context.estimator), subset), fold.test_rows
        default_score = fold.train.task.compute_default_score(rows.y, predictions, rows.sample_weight)
        return np.array([default_score, self.scorer.score_predictions(rows, predictions) / self.scorer.scale])

    def _compute_posterior(self, forecast: Forecast, gains: np.ndarray, weights: PosteriorWeights) -> Forecast:
        """Unverified and failed candidates get a NaN gain."""
        indices = list(self.shortlist)
        posterior = Forecast(np.full_like(forecast.gain, np.nan), forecast.spread.copy())
        posterior.gain[0, indices], posterior.spread[0, indices] = compute_posterior(
            forecast.gain[0, indices], forecast.spread[0, indices], gains, weights
        )
        posterior.gain[0, list(self.failures)] = np.nan
        return posterior
