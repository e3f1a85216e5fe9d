"""Cross-validate shortlisted candidates with the actual estimator, and update the forecast with their gains."""

from dataclasses import dataclass, field

import numpy as np

from fsmeta.advise.forecast.posterior import (
    EXACT_WEIGHTS,
    INEXACT_WEIGHTS,
    OTHER_METRIC_WEIGHTS,
    PosteriorWeights,
    compute_posterior,
)
from fsmeta.advise.models import RequestedModel
from fsmeta.advise.search.paths import OWN_IMPORTANCE, eliminate_columns
from fsmeta.advise.search.size_search import make_unfittable_error
from fsmeta.evaluation.scoring import Scorer
from fsmeta.evaluation.subset_evaluator import FitError, SubsetEvaluator
from fsmeta.meta.portfolio import Candidate, select_subsets
from fsmeta.meta.predictor import Forecast


@dataclass(eq=False)
class CandidateVerifier:
    model: RequestedModel
    shortlist: dict[int, Candidate]  # By index in the forecast.
    scorer: Scorer
    seed: int
    is_exact: bool  # Whether a landmarker behind the forecast equals the estimator.
    fold_gains: list[np.ndarray] = field(default_factory=list)  # The results of `score_fold` so far.
    failures: dict[int, str] = field(default_factory=dict)  # Error messages by candidate index.

    @property
    def has_only_failures(self) -> bool:
        return len(self.failures) == len(self.shortlist)

    def score_fold(self, fold: SubsetEvaluator) -> np.ndarray:
        """Reselect on the training rows; return gains in the default metric (row 0) and in `scorer`. Thread-safe."""
        gains = np.full((2, len(self.shortlist)), np.nan)
        if fold.train.has_constant_target:
            return gains
        try:
            baseline = self._score_subset(fold, np.arange(fold.train.width))
        except FitError as error:
            raise make_unfittable_error(self.model.name, error) from None
        ordinary = [candidate for candidate in self.shortlist.values() if candidate.selector != OWN_IMPORTANCE]
        subsets = dict(zip(ordinary, select_subsets(ordinary, fold.train, self.seed), strict=True))
        for position, (index, candidate) in enumerate(self.shortlist.items()):
            try:
                subset = subsets.get(candidate)
                subset = (
                    eliminate_columns(fold, self.model.estimator, int(candidate.size)) if subset is None else subset
                )
                gains[:, position] = self._score_subset(fold, subset) - baseline
            except FitError as error:
                self.failures[index] = str(error)
        return gains

    def update_forecast(self, forecast: Forecast) -> tuple[Forecast, Forecast]:
        """Return the posterior forecast in the default metric, and in `scorer` rescaled to the default metric."""
        gains = np.array(self.fold_gains)
        default = self._compute_posterior(forecast, gains[:, 0], EXACT_WEIGHTS if self.is_exact else INEXACT_WEIGHTS)
        if self.scorer.is_default:
            return default, default
        return default, self._compute_posterior(forecast, gains[:, 1], OTHER_METRIC_WEIGHTS)

    def _score_subset(self, fold: SubsetEvaluator, subset: np.ndarray) -> np.ndarray:
        evaluation = fold.evaluate_subset(self.model.estimator, subset)
        return np.array([evaluation.default_score, evaluation.scores[0] / self.scorer.scale])

    def _compute_posterior(self, forecast: Forecast, gains: np.ndarray, weights: PosteriorWeights) -> Forecast:
        """Unverified and failed candidates get a NaN gain."""
        indices = list(self.shortlist)
        posterior = Forecast(np.full_like(forecast.gain, np.nan), forecast.spread.copy())
        posterior.gain[0, indices], posterior.spread[0, indices] = compute_posterior(
            forecast.gain[0, indices], forecast.spread[0, indices], gains, weights
        )
        posterior.gain[0, list(self.failures)] = np.nan
        return posterior
