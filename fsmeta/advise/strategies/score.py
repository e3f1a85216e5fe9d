"""The goal "score": the subset with the highest expected score, if it is likely to beat all columns."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from time import monotonic

import numpy as np
from scipy.special import ndtr, ndtri

from fsmeta.advise.fold_results import ModelResults, Subsets
from fsmeta.advise.forecast.forecaster import Forecaster
from fsmeta.advise.intervals import INTERVAL_QUANTILE, Difference
from fsmeta.advise.problem import FOLD_COUNT, SelectionProblem
from fsmeta.advise.schema import Advice, RecommendationData
from fsmeta.advise.search.choices import find_best_subset
from fsmeta.advise.strategies.base import Outcome, Selection, Strategy, build_outcome, keep_all_columns
from fsmeta.advise.strategies.searching import estimate_search_cost, iter_search_outcomes, search_in_fold
from fsmeta.advise.strategies.stability import StabilityEstimator
from fsmeta.advise.text.phrases import describe_all_columns, describe_constrained_subsets, join_names
from fsmeta.data.training_set import TrainingSet
from fsmeta.meta.decision import HELPS_PROBABILITY
from fsmeta.meta.features.extractor import MIN_SUBSAMPLE_ROWS

# A measured loss that refutes a forecast even if its interval is wide, as on a drifting series.
REFUTING_LOSS = 0.05
_MIN_DEVIATION = 1e-4  # Of a forecast, in the default metric.


class ScoreStrategy(Strategy):
    """It follows the meta-model's forecast where there is one, and otherwise searches with the actual model."""

    has_verdicts = True
    next_goal = "compact"

    def iter_outcomes(self, train: TrainingSet, problem: SelectionProblem) -> Iterator[Outcome]:
        if not problem.has_forecast:
            yield from iter_search_outcomes(find_best_subset, train, problem)
            return
        problem.log("Scoring selectors")
        limits = problem.limits
        if (
            problem.deadline
            and train.n_rows > 2 * MIN_SUBSAMPLE_ROWS
            and train.columns.values.size > limits.preview_cells
        ):
            preview = Forecaster(train, replace(problem, limits=replace(limits, selection_rows=MIN_SUBSAMPLE_ROWS)))
            yield _build_outcome(preview, StabilityEstimator(preview.extractor))
        forecaster = Forecaster(train, problem)
        stability = StabilityEstimator(forecaster.extractor)
        if problem.deadline is None:
            forecaster.verify_shortlists(list(forecaster.advisors), verifies_close_calls=True)
        else:
            yield _build_outcome(forecaster, stability)
            next_time = monotonic()
            for _ in forecaster.iter_verification_steps(problem.deadline):
                if monotonic() > next_time:
                    yield _build_outcome(forecaster, stability)
                    next_time = monotonic() + 1
        yield _build_outcome(forecaster, stability)

    def select_in_fold(self, train: TrainingSet, problem: SelectionProblem) -> dict[str, Subsets]:
        if not problem.has_forecast:
            return search_in_fold(find_best_subset, train, problem)
        forecaster, subsets = Forecaster(train, problem), {}
        # Verifying close calls again would add half to the time. Without it the measured gain is conservative.
        forecaster.verify_shortlists([name for name in forecaster.advisors if name not in problem.keeping], False)
        for name, advisor in forecaster.advisors.items():
            advised, forced, smallest = advisor.select_subsets()
            subsets[name] = (
                Subsets(np.arange(train.width), None, smallest) if name in problem.keeping else Subsets(advised, forced)
            )
        return subsets

    def estimate_cost(self, train: TrainingSet, problem: SelectionProblem) -> float:
        return 0.0 if problem.has_forecast else estimate_search_cost(train, problem)

    def reconcile_advice(self, selection: Selection, results: ModelResults, problem: SelectionProblem) -> Advice:
        advice = selection.advice
        role = "smallest" if advice.selector == "none" else "advised"
        if (gain := results.estimate_gain(role)) is None:
            return advice
        lead = results.estimate_score(role, "constant")
        # A loss that is measured on fewer rows understates the loss of a model that has all of them.
        if results.row_limit is None and gain.half_width - gain.mean <= problem.get_tolerance(
            lead.mean if lead else np.inf
        ):
            count = len(problem.space.names) - len(advice.columns) or selection.forecast_droppable
            advice = replace(advice, droppable=min(count, results.count_dropped_columns(role)))
        if advice.selector == "none":
            return advice
        advice, probability = _combine_estimates(advice, gain, problem)
        is_refuted = probability <= 0.5 or -gain.mean > min(gain.half_width, REFUTING_LOSS * problem.scorer.scale)
        if is_refuted and not problem.space.has_limits:
            why = [f"The subset by {advice.selector} did not raise the cross-validated score."]
            p_helps = advice.p_helps and min(advice.p_helps, 0.5)
            return replace(keep_all_columns(advice, problem), verdict="no-gain", p_helps=p_helps, why=why)
        # Without signal, a gain is only less overfitting.
        has_signal = selection.has_signal and (lead is None or lead.mean > 0)
        is_clear = gain.mean > gain.half_width or (advice.verdict == "helps" and gain.mean > 0)
        helps = has_signal and is_clear and probability >= HELPS_PROBABILITY
        return replace(advice, verdict="no-gain" if is_refuted else "helps" if helps else "unclear")

    def choose_primary_advice(self, recommendation: RecommendationData) -> Advice:
        """Return the advice with the highest expected gain and no measured loss."""
        if recommendation.advice[0].expected_gain is None:
            return super().choose_primary_advice(recommendation)

        def compute_priority(advice: Advice) -> tuple[bool, bool, float]:
            gain = recommendation.metric.sign * advice.cross_validated.difference if advice.cross_validated else 0
            return gain >= 0, advice.verdict == "helps", advice.expected_gain or 0

        return max(recommendation.advice, key=compute_priority)

    def format_headline(self, recommendation: RecommendationData) -> str:
        entries, all_columns = recommendation.advice, describe_all_columns(recommendation)
        if recommendation.space.has_limits:
            return describe_constrained_subsets(recommendation, entries)
        if all(advice.selector == "none" for advice in entries):
            is_unclear = any(advice.verdict == "unclear" for advice in entries)
            clause = "it is unclear whether selection helps" if is_unclear else "selection is unlikely to help"
            return f"Keep {all_columns}: {clause} {entries[0].model if len(entries) == 1 else 'any of these models'}."
        models: defaultdict[str, list[str]] = defaultdict(list)
        for advice in entries:
            tested = advice.measured if advice.measured and advice.measured.source == "test" else None
            # A test set changes no columns, but a loss on it leaves the gain unclaimed.
            key = "lost" if tested and recommendation.metric.sign * tested.difference < 0 else advice.verdict
            models["no-gain" if advice.selector == "none" else key].append(advice.model)
        verbs = {"helps": "is likely to help", "unclear": "may help", "lost": "lowered the test score of"}
        clauses = [f"{verb} {join_names(models[verdict])}" for verdict, verb in verbs.items() if models[verdict]]
        return f"Selection {', and '.join(clauses)}." + f" For the others, keep {all_columns}." * bool(
            models["no-gain"]
        )


def _build_outcome(forecaster: Forecaster, stability: StabilityEstimator) -> Outcome:
    train, advisors, selections = forecaster.training_set, forecaster.advisors, {}
    sample = forecaster.extractor.selection_set
    for advice in stability.add_stability([advisor.build_advice() for advisor in advisors.values()]):
        advisor, cost, failure = advisors[advice.model], 0.0, ""
        if verifier := advisor.verifier:
            cost = advisor.fold_cost * min(len(verifier.fold_gains), FOLD_COUNT) * (advice.selector != "none")
            failure = next(iter(verifier.failures.values()), "")
        # On a sample, no claim that columns are droppable could be confirmed.
        droppable = train.width - len(advisor.select_subsets()[2]) if sample is train else 0
        selections[advice.model] = Selection(advice, cost, droppable, failure=failure)
    outcome = build_outcome(forecaster, selections)
    note = f"Columns were selected on a stratified sample of {sample.n_rows:,} of the {train.n_rows:,} rows."
    return outcome if sample is train else replace(outcome, notes=[note], is_sampled=True)


def _combine_estimates(advice: Advice, gain: Difference, problem: SelectionProblem) -> tuple[Advice, float]:
    """Weight the forecast and the measured `gain` by their precisions. Also return the probability of a gain."""
    if advice.p_helps is None or advice.interval is None or advice.expected_gain is None:
        return advice, float(ndtr(gain.mean / gain.standard_error))
    (low, high), quantile = advice.interval, ndtri(INTERVAL_QUANTILE)
    deviation = max((high - low) / (2 * quantile), _MIN_DEVIATION)
    mean, error = gain.mean / problem.scorer.scale, gain.half_width / quantile / problem.scorer.scale
    weight = deviation**2 / (deviation**2 + error**2)
    shrinkage, prior_mean = np.sqrt(1 - weight), ndtri(np.clip(advice.p_helps, 1e-4, 1 - 1e-4)) * deviation
    probability = float(ndtr((prior_mean + weight * (mean - prior_mean)) / (shrinkage * deviation)))
    if problem.scorer.is_default:
        expected_gain = round(float(advice.expected_gain + weight * (mean - advice.expected_gain)), 5)
        low, high = (round(float(expected_gain + shrinkage * (x - advice.expected_gain)), 5) for x in (low, high))
        advice = replace(advice, expected_gain=expected_gain, interval=(low, high))
    return replace(advice, p_helps=round(probability, 4)), probability
