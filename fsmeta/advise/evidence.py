"""Everything that a run has computed so far, and the recommendation that is derived from it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from fsmeta.advise.estimator_input import iter_input_notes
from fsmeta.advise.fold_results import ModelResults, choose_best_model
from fsmeta.advise.preparation import Run
from fsmeta.advise.problem import SelectionProblem
from fsmeta.advise.recommendation import Recommendation
from fsmeta.advise.schema import Advice, ColumnEvidence, Measurement, MetricDescription
from fsmeta.advise.strategies.base import Outcome, Selection, Strategy
from fsmeta.data.dataset import Dataset
from fsmeta.data.dependence.group_screening import find_group_noise
from fsmeta.data.selection.summaries import summarize_columns
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.fit_metadata import takes_weights
from fsmeta.exceptions import InputError, format_names
from fsmeta.meta.model import load_model

BUDGET_EXPIRED = "The budget expired before any selector was scored, so all columns are kept. Increase the budget."
NO_SIGNAL = "No signal was detectable: for the requested models, no column subset scored above chance."


@dataclass(frozen=True, eq=False)
class Reading:
    """The evidence for one assumption about the leakage suspects."""

    train: TrainingSet
    problem: SelectionProblem
    outcome: Outcome
    results: Mapping[str, ModelResults] = field(default_factory=dict)
    tests: Mapping[str, ModelResults] = field(default_factory=dict)

    def reconcile_advice(self, strategy: Strategy) -> list[Advice]:
        """Return each model's final advice. The test set has no part in choosing it."""
        entries, space = [], self.problem.space
        for name, selection in self.outcome.selections.items():
            results, test = self.results.get(name), self.tests.get(name)
            advice = strategy.reconcile_advice(selection, results, self.problem) if results else selection.advice
            cross_validated = results.summarize_role(_get_role(advice)) if results else None
            measured = (test.summarize_role(_get_role(advice)) if test else None) or cross_validated
            cost = space.compute_cost(space.find_indices(advice.columns))
            entries.append(replace(advice, cross_validated=cross_validated, measured=measured, cost=cost))
        return entries


@dataclass(frozen=True, eq=False)
class Evidence:
    reading: Reading
    columns: Mapping[str, ColumnEvidence] = field(default_factory=dict)  # By model.
    other_reading: Reading | None = None
    known_groups: Mapping[str, ModelResults] = field(default_factory=dict)
    is_complete: bool = False


def build_timeout_recommendation(run: Run) -> Recommendation:
    """Keep all columns. Raise InputError if the constraints do not allow that."""
    names = list(run.problem.space.names)
    if run.problem.space.has_limits:
        raise InputError("The budget expired before a subset within the constraints was found. Increase the budget.")
    selections = {
        each.name: Selection(Advice("none", "all", names, 0.0, (0.0, 0.0), model=each.name, p_helps=0.5))
        for each in run.problem.models
    }
    return build_recommendation(
        run, Evidence(Reading(run.full_set, run.problem, Outcome(selections, [BUDGET_EXPIRED])))
    )


def build_recommendation(run: Run, evidence: Evidence) -> Recommendation:
    answer = _summarize_reading(run, evidence.reading, evidence.is_complete)
    other = _summarize_reading(run, evidence.other_reading, True) if evidence.other_reading else None
    if run.other_space:
        leak_free = answer if answer.space.withheld else other
        answer = replace(answer, advice=[_add_leak_free_scores(each, leak_free) for each in answer.advice])
    known = choose_best_model(evidence.known_groups, dict.fromkeys(evidence.known_groups, "baseline"), 0)
    return replace(
        answer,
        other_reading=other,
        column_evidence=evidence.columns,
        known_groups=known,
        summaries=run.full_set.get_or_compute(_summarize_columns, run.dataset),
    )


def _summarize_columns(_: TrainingSet, dataset: Dataset) -> Mapping:
    return summarize_columns(dataset)


def _summarize_reading(run: Run, reading: Reading, is_complete: bool) -> Recommendation:
    problem, outcome, scorer, train = reading.problem, reading.outcome, reading.problem.scorer, reading.train
    advice, notes, similar = reading.reconcile_advice(run.strategy), list(outcome.notes), []
    if outcome.meta_features:
        index = load_model(run.request.meta_model, train.task.name).training_index
        similar, reason = (
            (similarity := index.compare_dataset(outcome.meta_features)).nearest,
            similarity.outlier_reason,
        )
        if reason and run.strategy.has_verdicts:
            notes.append(
                f"This table is unlike fsmeta's training datasets ({reason}), so the forecast is less reliable."
            )
    roles = {entry.model: _get_role(entry) for entry in advice if entry.cross_validated}
    answer = Recommendation(
        dataset=run.dataset.take_rows(np.arange(0)),
        row_count=train.n_rows,
        goal=run.request.goal,
        strategy=run.strategy,
        space=problem.space,
        metric=MetricDescription(scorer.name, scorer.title, scorer.sign, problem.is_unitless),
        tolerance=problem.get_tolerance(),
        has_default_tolerance=problem.tolerance is None,
        fdr=problem.fdr,
        seed=problem.seed,
        advice=advice,
        warnings=[*outcome.warnings, *_iter_warnings(reading, advice)],
        notes=[*notes, *iter_input_notes(problem.models), *_iter_notes(run, reading, advice, is_complete)],
        estimators={model.name: model.estimator for model in problem.models},
        model_specs={model.name: model.spec for model in problem.models if model.spec},
        has_column_names=run.has_column_names,
        has_exposure=problem.has_exposure,
        has_fixed_columns=outcome.is_sampled or bool(train.get_or_compute(find_group_noise).any()),
        best=choose_best_model(reading.results, roles, problem.seed),
        relevance=outcome.relevance,
        similar_datasets=similar,
    )
    tolerance = answer.primary_advice.tolerance
    return replace(answer, tolerance=tolerance) if tolerance else answer


def _get_role(advice: Advice) -> str:
    return "baseline" if advice.selector == "none" else "advised"


def _add_leak_free_scores(advice: Advice, leak_free: Recommendation | None) -> Advice:
    def add_scores(own: Measurement | None, other: Measurement | None) -> Measurement | None:
        return own and replace(own, without_suspects=other)

    if leak_free is None:
        return advice
    other = leak_free[advice.model]
    measured = add_scores(advice.measured, other.measured)
    return replace(advice, measured=measured, cross_validated=add_scores(advice.cross_validated, other.cross_validated))


def _iter_warnings(reading: Reading, advice: list[Advice]) -> Iterator[str]:
    """Yield what changes the meaning of the answer."""
    problem, selections = reading.problem, reading.outcome.selections
    leads = [
        reading.results[each.model].estimate_score(_get_role(each), "constant")
        for each in advice
        if each.cross_validated
    ]
    has_lead = any(lead and lead.compute_lower_bound(1 - 0.01 / len(leads)) > 0 for lead in leads)
    has_claim = any(each.verdict == "helps" or (each.compact and each.compact.is_within_tolerance) for each in advice)
    if not (has_lead or has_claim or any(each.has_signal for each in selections.values())):
        yield NO_SIGNAL
    for name, test in reading.tests.items():
        if test.failure:
            yield f"{name} could not be scored on the test set: {test.failure}"
    for name, selection in selections.items():
        if selection.failure:
            yield f"{name} failed on some subsets of columns, so nothing is known about those: {selection.failure}"
    if reading.train.sample_weight is not None:
        if names := [model.name for model in problem.models if not takes_weights(model.estimator)]:
            yield f"These models take no sample weights, so only their scores are weighted: {format_names(names)}."
        if not problem.scorer.takes_weights:
            yield f"The metric {problem.scorer.name} takes no sample weights, so the scores are not weighted."


def _iter_notes(run: Run, reading: Reading, advice: list[Advice], is_complete: bool) -> Iterator[str]:
    """Yield the remarks on how the scores were computed."""
    if reading.train.times is not None:
        yield "Every score was computed on rows later than the training rows."
    for purpose, results in (("Cross-validated", reading.results), ("Fitted for the test set", reading.tests)):
        if listed := ", ".join(f"{name} on {each.row_limit:,}" for name, each in results.items() if each.row_limit):
            yield f"{purpose} with fewer training rows, to limit the work, so scores may be understated: {listed}."
    default_reason = "the metric is undefined on the test rows" if is_complete else "the budget expired"
    unmeasured: dict[str, list[str]] = {}
    for entry in advice if run.request.measure else ():
        if entry.measured is None:
            failure = reading.results[entry.model].failure if entry.model in reading.results else ""
            unmeasured.setdefault(failure or default_reason, []).append(entry.model)
    for reason, names in unmeasured.items():
        yield f"Not measured: {format_names(names)} ({reason})."
