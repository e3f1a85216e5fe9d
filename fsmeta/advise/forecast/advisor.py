"""The forecast, verification plan and advice for one model on one training set."""

import json
from dataclasses import replace
from functools import cached_property

import numpy as np

from fsmeta.advise.forecast.equivalence import is_equivalent_estimator
from fsmeta.advise.forecast.explanation import explain_forecast
from fsmeta.advise.forecast.verification import CandidateVerifier
from fsmeta.advise.models import RequestedModel
from fsmeta.advise.problem import FOLD_COUNT, SelectionProblem
from fsmeta.advise.schema import Advice, Option, Point
from fsmeta.advise.search.paths import OWN_IMPORTANCE, SelectorSpec, eliminate_columns
from fsmeta.evaluation.subset_evaluator import FitError, SubsetEvaluator
from fsmeta.meta.decision import Decision, make_decision, rank_by_gain
from fsmeta.meta.features.extractor import MAX_SELECTION_ROWS, MetaFeatureExtractor, MetaFeatures
from fsmeta.meta.portfolio import Candidate
from fsmeta.meta.predictor import Forecast
from fsmeta.selectors.sizes import AUTO

ALTERNATIVE_COUNT = 3
# Candidate counts: for a calibrated estimator, for an uncalibrated one, and for a non-default metric or a budget.
SHORTLIST_LENGTH, UNCALIBRATED_SHORTLIST_LENGTH, EXTENDED_SHORTLIST_LENGTH = 3, 5, 8
UNCERTAIN_RANGE = (0.5, 0.85)  # Outside these probabilities of a gain, verification rarely changes the decision.
OWN_IMPORTANCE_MODELS, OWN_IMPORTANCE_EXPONENTS = ("lightgbm", "forest"), (0.5, 0.7, 0.9)  # Powers of the width.


class ModelAdvisor:
    """An `index` refers to `meta_features.candidates`; -1 denotes all columns."""

    def __init__(
        self,
        model: RequestedModel,
        extractor: MetaFeatureExtractor,
        meta_features: MetaFeatures,
        problem: SelectionProblem,
    ) -> None:
        assert model.predictor
        self.model, self.extractor, self.problem = model, extractor, problem
        self.scorer, self.predictor = problem.scorer, model.predictor
        self.meta_features = self._portfolio_features = meta_features.select_candidates(self.predictor.candidates)
        self.forecast = self.predictor.make_forecast(self.meta_features)
        self.verifier: CandidateVerifier | None = None
        self.fold_cost = 0.0  # The estimated seconds for one verification fold.
        self._width = extractor.landmark_set.width
        self._subsets = dict(zip(extractor.candidates, extractor.subsets, strict=True))

    @cached_property
    def is_calibrated(self) -> bool:
        """Whether the predictor was trained on this estimator, or on one that predicts like it."""
        return self.model.is_known or is_equivalent_estimator(self.model, self.extractor.landmark_set, self.problem)

    @property
    def _sizes(self) -> np.ndarray:
        return self.meta_features.candidate_features["count"][0]

    def plan_verification(self, has_budget: bool = False, verifies_close_calls: bool = True) -> int:
        """Create `verifier`, and return the number of folds that it gets without a budget."""
        model, training_set, limits = self.model, self.extractor.selection_set, self.problem.limits
        prior = self._make_decision(self._extrapolate_gain(self.forecast))
        is_required = not (self.is_calibrated and self.scorer.is_default)
        length = SHORTLIST_LENGTH if self.is_calibrated else UNCALIBRATED_SHORTLIST_LENGTH
        is_extended = has_budget or not self.scorer.is_default
        shortlist = self._build_shortlist(EXTENDED_SHORTLIST_LENGTH if is_extended else length)
        if not shortlist:
            return 0
        if not self.is_calibrated and self.predictor.name in OWN_IMPORTANCE_MODELS:
            own_indices = self._add_own_importance_candidates()
            shortlist = [*shortlist[: EXTENDED_SHORTLIST_LENGTH - len(own_indices)], *own_indices]
        candidates = {index: self.meta_features.candidates[index] for index in shortlist}
        is_exact = self.is_calibrated and self.predictor.has_exact_landmarker
        self.verifier = CandidateVerifier(model, candidates, self.scorer, self.extractor.seed, is_exact)
        row_count = training_set.n_rows * (FOLD_COUNT - 1) // FOLD_COUNT
        sizes = [*self._sizes[shortlist], self._width]
        self.fold_cost = sum(model.estimate_fit_seconds(training_set, row_count, size) for size in sizes)
        if is_required:
            return int(np.clip(limits.required_verification_cost / self.fold_cost, 2, FOLD_COUNT))
        has_more_rows = training_set.n_rows > 2 * self.extractor.landmark_set.n_rows
        is_close_call = UNCERTAIN_RANGE[0] < prior.probability[0] < UNCERTAIN_RANGE[1] and prior.has_signal[0]
        is_close_call &= not self.predictor.has_exact_landmarker
        if (has_more_rows and prior.chosen[0] >= 0) or (verifies_close_calls and is_close_call):
            cost_limit = limits.verification_cost + limits.verification_cost_per_row * training_set.n_rows
            fold_count = min(int(cost_limit / self.fold_cost), FOLD_COUNT)
            return fold_count if fold_count >= (1 if has_more_rows else 2) else 0
        return 0

    def select_subsets(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the advised subset, the best one that drops columns, and the smallest within the tolerance."""
        decision = self._make_decision(self._update_forecasts()[1])
        prior, scaled_tolerance = (
            self._extrapolate_gain(self.forecast),
            self.problem.get_tolerance() / self.scorer.scale,
        )
        smallest = make_decision(self.predictor, self.meta_features, prior, "compact", scaled_tolerance).chosen[0]
        return self._get_subset(decision.chosen[0]), self._get_subset(decision.best[0]), self._get_subset(smallest)

    def build_advice(self) -> Advice:
        verifier, prior = self.verifier, self._extrapolate_gain(self.forecast)
        forecast, metric_forecast = self._update_forecasts()
        decision = self._make_decision(metric_forecast)
        chosen, best = int(decision.chosen[0]), int(decision.best[0])
        ranked, subset = rank_by_gain(forecast, self.meta_features), self._get_subset(chosen)
        alternatives = [index for index in ranked if not np.array_equal(self._get_subset(index), subset)]
        advice = Advice(
            **vars(self._build_option(chosen, forecast)),
            model=self.model.name,
            verdict=str(decision.verdict[0]),
            p_helps=round(float(decision.probability[0]), 4),
            alternatives=[self._build_option(index, forecast) for index in alternatives[:ALTERNATIVE_COUNT]],
            why=explain_forecast(self.model, self._portfolio_features, chosen if chosen >= 0 else best, verifier),
            checked_fits=len(verifier.fold_gains) * (len(verifier.shortlist) + 1) if verifier else 0,
            curve=self._build_curve(Forecast(*np.where(np.isnan(forecast.gain), prior, forecast))),
        )
        if verifier and verifier.has_only_failures:  # Failures are no evidence, so only the prior remains.
            return replace(
                advice, verdict="unclear", p_helps=round(float(self._make_decision(prior).probability[0]), 4)
            )
        return advice

    def has_signal(self) -> bool:
        return bool(self.predictor.has_signal(self._portfolio_features)[0])

    def list_ranking_selectors(self) -> list[SelectorSpec]:
        """Return the names and settings of the selectors that take a size, the best forecast first."""
        candidates = [self.meta_features.candidates[index] for index in rank_by_gain(self.forecast, self.meta_features)]
        keys = dict.fromkeys((entry.selector, entry.settings) for entry in candidates if entry.size != AUTO)
        return [(name, json.loads(settings)) for name, settings in keys]

    def _add_own_importance_candidates(self) -> list[int]:
        """Append them with the prior of the best candidate nearest in size, and return their indices."""
        best_by_size = self._find_best_by_size(rank_by_gain(self.forecast, self.meta_features))
        sizes = sorted({round(self._width**exponent) for exponent in OWN_IMPORTANCE_EXPONENTS} - {self._width})
        candidates = [Candidate(OWN_IMPORTANCE, str(size)) for size in sizes]
        train = self.extractor.selection_set
        evaluator = SubsetEvaluator(train, None, train.n_classes, self.scorer, has_importances=True)
        try:
            subsets = [eliminate_columns(evaluator, self.model.estimator, size) for size in sizes]
        except FitError:  # Verification fits the estimator too, and reports its error.
            return []
        self._subsets |= zip(candidates, subsets, strict=True)
        nearest = [best_by_size[min(best_by_size, key=lambda known: abs(np.log(known / size)))] for size in sizes]
        self.forecast = Forecast(*(np.hstack([values, values[:, nearest]]) for values in self.forecast))
        indices = list(range(len(self._sizes), len(self._sizes) + len(sizes)))
        self.meta_features = self.meta_features.select_candidates([*self.meta_features.candidates, *candidates])
        self._sizes[indices] = [len(subset) for subset in subsets]
        self.meta_features.candidate_features["subset"][0, indices] = np.negative(indices)  # Unused identifiers.
        return [index for index in indices if self._sizes[index] < self._width]

    def _update_forecasts(self) -> list[Forecast]:
        """Return the forecast after any verification, in the default metric and in the requested one."""
        is_verified = self.verifier and self.verifier.fold_gains
        forecasts = (
            self.verifier.update_forecast(self.forecast) if self.verifier and is_verified else [self.forecast] * 2
        )
        return [self._extrapolate_gain(forecast) for forecast in forecasts]

    def _extrapolate_gain(self, forecast: Forecast) -> Forecast:
        """Shrink positive gains, which were forecast on a subsample, to the full row count."""
        sampled_fraction = min(MAX_SELECTION_ROWS / self.extractor.total_row_count, 1)
        factor = sampled_fraction**self.predictor.model_profile.gain_decay_exponent
        return forecast._replace(gain=np.minimum(forecast.gain, factor * forecast.gain))

    def _make_decision(self, forecast: Forecast) -> Decision:
        return make_decision(self.predictor, self.meta_features, forecast, "score")

    def _build_shortlist(self, length: int) -> list[int]:
        """Return the top candidates by expected gain, then the best of each other size."""
        ranked = rank_by_gain(self.forecast, self.meta_features)
        best_by_size = self._find_best_by_size(ranked)
        ordered = [*ranked[:SHORTLIST_LENGTH], *(best_by_size[self._sizes[index]] for index in ranked), *ranked]
        return list(dict.fromkeys(ordered))[:length]

    def _find_best_by_size(self, ranked: list[int]) -> dict[int, int]:
        return {int(self._sizes[index]): index for index in reversed(ranked)}

    def _get_subset(self, index: int) -> np.ndarray:
        return np.arange(self._width) if index < 0 else self._subsets[self.meta_features.candidates[index]]

    def _build_option(self, index: int, forecast: Forecast) -> Option:
        names = self.extractor.landmark_set.columns.names
        columns = [names[column] for column in self._get_subset(index).tolist()]
        if index < 0:
            return Option("none", "all", columns, 0.0, (0.0, 0.0))
        selector, size, settings = self.meta_features.candidates[index]
        gain, low, high = self._compute_gain_interval(index, forecast)
        return Option(selector, size, columns, gain, (low, high), json.loads(settings))

    def _compute_gain_interval(self, index: int, forecast: Forecast) -> list[float]:
        gain, spread = forecast.gain[0, index], forecast.spread[0, index]
        return [round(float(value), 5) for value in (gain, *self.predictor.calibration.compute_interval(gain, spread))]

    def _build_curve(self, forecast: Forecast) -> list[Point]:
        points = [
            Point(self.meta_features.candidates[index].selector, size, *self._compute_gain_interval(index, forecast))
            for size, index in sorted(self._find_best_by_size(rank_by_gain(forecast, self.meta_features)).items())
        ]
        return [*points, Point("none", self._width, 0.0, 0.0, 0.0)]
