"""The steps from a dataset to a recommendation: select, measure, explain. They only collect evidence."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from time import monotonic

import numpy as np

from fsmeta.advise.column_reasons import list_partners, screen_columns
from fsmeta.advise.diagnostics import measure_column_effects, measure_curve
from fsmeta.advise.estimator_input import choose_input
from fsmeta.advise.evidence import Evidence, Reading, build_recommendation
from fsmeta.advise.executor import Executor, use_threads
from fsmeta.advise.fold_results import ModelResults
from fsmeta.advise.measurement import iter_measurements, score_test_set
from fsmeta.advise.preparation import Run
from fsmeta.advise.recommendation import Recommendation
from fsmeta.advise.sample_growth import describe_sample, is_same_answer, iter_growing_runs
from fsmeta.advise.schema import Advice, ColumnEvidence
from fsmeta.advise.strategies.base import Selection, build_advice
from fsmeta.compiled import watch_compilation
from fsmeta.data.column_space import ColumnSpace
from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.sampled_dataset import GROWTH_FACTOR
from fsmeta.data.training_set import TrainingSet
lazy from fsmeta.execution.progress import StepLog


def iter_recommendations(run: Run, log: StepLog, deadline: float | None = None) -> Iterator[Recommendation]:
    """Yield the recommendation; with a `deadline`, a value of `time.monotonic`, also after each step.

    `log` receives the name of each step. Warnings are ignored until the iterator is exhausted.
    """
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))  # Those from inner folds are not actionable.
        stack.enter_context(watch_compilation(lambda: log("Compiling, which happens once")))
        executor = stack.enter_context(closing(Executor(run.request, log)))
        problem = stack.enter_context(use_threads(replace(run.problem, log=log, deadline=deadline), run.request.n_jobs))
        if deadline is not None and run.request.measure:  # Measuring gets the other half of the time.
            problem = replace(problem, deadline=(monotonic() + deadline) / 2)
        models = [choose_input(model, run.full_set, problem) for model in problem.models]
        for sampled_run, reading in _iter_growing_selections(
            replace(run, problem=replace(problem, models=models)), executor
        ):
            if deadline is not None:
                yield build_recommendation(sampled_run, Evidence(reading))
        for evidence in _iter_evidence(sampled_run, reading, executor):
            if deadline is not None:
                yield build_recommendation(sampled_run, evidence)
        yield build_recommendation(sampled_run, replace(evidence, is_complete=True))


def _iter_growing_selections(run: Run, executor: Executor) -> Iterator[tuple[Run, Reading]]:
    """Select on larger samples of a table that exceeds the memory, while they change the answer."""
    smaller: Reading | None = None
    for larger in iter_growing_runs(run):
        start_time = monotonic()
        for reading in _iter_selections(larger, run.problem.space, executor):
            if smaller is None:  # Otherwise the finished answer on fewer rows is better than a partial one.
                yield describe_sample(larger), reading
        if smaller and is_same_answer(run, smaller.outcome, reading.outcome):
            yield describe_sample(larger, smaller.train.n_rows), reading
            return
        if smaller:
            yield describe_sample(larger), reading
        if run.problem.deadline and monotonic() + GROWTH_FACTOR * (monotonic() - start_time) > run.problem.deadline:
            return
        smaller = reading


def _iter_evidence(run: Run, selected: Reading, executor: Executor) -> Iterator[Evidence]:
    evidence = Evidence(reading := selected)
    yield evidence
    for reading in _iter_scores(run, selected, executor):
        yield (evidence := Evidence(reading))
    for columns in _iter_column_evidence(run, reading, build_recommendation(run, evidence)):
        yield (evidence := replace(evidence, columns=columns))
    if run.request.measure and run.other_space:
        *_, other = _iter_selections(run, run.other_space, executor)
        *_, other = _iter_scores(run, other, executor)
        yield (evidence := replace(evidence, other_reading=other))
    if run.request.measure and run.dataset.inferred_key:
        advice = build_recommendation(run, evidence).featured_advice
        yield replace(evidence, known_groups=_measure_known_groups(run, advice, executor))


def _iter_selections(run: Run, space: ColumnSpace, executor: Executor) -> Iterator[Reading]:
    """Select among the columns of `space`."""
    problem = replace(run.problem, space=space)
    train = run.full_set.take_columns(_find_visible_columns(run, space)) if space.withheld else run.full_set
    for outcome in executor.iter_outcomes(run.strategy, train, problem):
        yield Reading(train, problem, outcome)


def _find_visible_columns(run: Run, space: ColumnSpace) -> np.ndarray:
    return np.flatnonzero(np.isin(run.full_set.columns.names, space.names))


def _iter_scores(run: Run, reading: Reading, executor: Executor) -> Iterator[Reading]:
    """Add the cross-validated scores to `reading`, and those on any test set."""
    train, problem, space = reading.train, reading.problem, reading.problem.space
    if run.request.measure:
        for results in iter_measurements(run.strategy, train, problem, reading.outcome.selections, executor):
            yield (reading := replace(reading, results=results))
    if run.test_set is not None:
        problem.log("Scoring the test set")
        test_set = run.test_set[0].take_columns(_find_visible_columns(run, space)), run.test_set[1]
        subsets = {entry.model: space.find_indices(entry.columns) for entry in reading.reconcile_advice(run.strategy)}
        tests = {
            each.name: score_test_set(train, problem, each, subsets[each.name], test_set) for each in problem.models
        }
        yield replace(reading, tests=tests)


def _iter_column_evidence(run: Run, reading: Reading, answer: Recommendation) -> Iterator[dict[str, ColumnEvidence]]:
    """Find why columns were dropped. Then, for the models that the answer features, measure what the kept ones add."""
    train, problem, space, evidence = reading.train, reading.problem, reading.problem.space, {}
    q_values = {name: entry.q_value for name, entry in answer.relevance.items()}
    featured = dict.fromkeys([answer.primary_advice.model, answer.featured_advice.model])
    if not q_values and (run.request.measure or any(advice.selector != "none" for advice in answer.advice)):
        problem.log("Explaining the columns")
        q_values = dict(zip(space.names, screen_columns(train, problem.seed).tolist(), strict=True))
    ordered_q_values = np.array([q_values.get(name, 0.0) for name in space.names])
    subsets = [space.find_indices(advice.columns) for advice in answer.advice]
    partners = list_partners(train, subsets, ordered_q_values, problem.fdr)
    for advice, each in zip(answer.advice, partners, strict=True):
        evidence[advice.model] = ColumnEvidence(q_values, each)
    yield dict(evidence)
    limits = problem.limits
    max_cost = (limits.report_cost if run.request.has_report else limits.column_loss_cost) / len(featured)
    for model in (model for model in problem.models if model.name in featured and answer[model.name].cross_validated):
        problem.log(f"Measuring each column's effect on {model.name}")
        kept = space.find_indices(answer[model.name].columns)
        order = kept[np.argsort(ordered_q_values[kept], kind="stable")]
        effects = (
            measure_column_effects(problem, model, reading.results[model.name], order, max_cost) if len(kept) else {}
        )
        curve = measure_curve(train, problem, model, answer[model.name]) if run.request.has_report else []
        evidence[model.name] = replace(evidence[model.name], effects=effects, curve=curve)
        yield dict(evidence)


def _measure_known_groups(run: Run, advice: Advice, executor: Executor) -> dict[str, ModelResults]:
    """Score the advised columns and the inferred key in folds that divide its groups."""
    dataset, features = run.dataset, run.full_set.columns
    features = features.take_columns(
        np.flatnonzero(np.isin(features.names, [*advice.columns, str(dataset.inferred_key)]))
    )
    if key := dataset.inferred_key_feature:
        source = features.source
        source = source and replace(source, columns=np.append(source.columns, list(dataset.roles).index(key.names[0])))
        levels = {**features.levels, features.width: key.levels[0]}
        features = FeatureMatrix(
            np.vstack([features.values.T, key.values.T]).T, [*features.names, *key.names], levels, source
        )
    train = TrainingSet(features, run.full_set.rows._replace(groups=dataset.groups_without_key), run.full_set.task)
    models = [model for model in run.problem.models if model.name == advice.model]
    problem = replace(run.problem, models=models, space=ColumnSpace(features.names), splits=None)
    selection = Selection(build_advice(advice.model, None, problem, np.arange(train.width), "none", "all"))
    *_, results = iter_measurements(run.strategy, train, problem, {advice.model: selection}, executor)
    return results
