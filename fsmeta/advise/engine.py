"""The steps from a dataset to a recommendation: select, measure, explain. They only collect evidence."""

import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from time import monotonic

import numpy as np
from joblib import effective_n_jobs

from fsmeta.advise.column_reasons import find_partners
from fsmeta.advise.diagnostics import measure_column_effects, measure_curve
from fsmeta.advise.estimator_input import choose_input
from fsmeta.advise.evidence import Evidence, Reading, build_recommendation
from fsmeta.advise.fold_results import ModelResults
from fsmeta.advise.measurement import iter_measurements, score_test_set
from fsmeta.advise.preparation import Run
from fsmeta.advise.recommendation import Recommendation
from fsmeta.advise.schema import Advice, ColumnEvidence
from fsmeta.advise.strategies.base import Selection, build_advice
from fsmeta.advise.strategies.relevant import compute_relevance
from fsmeta.compiled import watch_compilation
from fsmeta.data.column_space import ColumnSpace
from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.subset_model import get_threadpool_controller


def iter_recommendations(
    run: Run, log: Callable[[str], None], deadline: float | None = None
) -> Iterator[Recommendation]:
    """Yield the recommendation; with a `deadline`, a value of `time.monotonic`, also after each step.

    `log` receives the name of each step. Warnings are ignored until the iterator is exhausted.
    """
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))  # Those from inner folds are not actionable.
        # Single-threaded fits make floating-point sums independent of the core count.
        stack.enter_context(get_threadpool_controller().limit(limits=1))
        stack.enter_context(watch_compilation(lambda: log("Compiling, which happens once")))
        problem = replace(run.problem, log=log, deadline=deadline)
        if (job_count := effective_n_jobs(run.request.n_jobs or 1)) > 1:
            pool = ThreadPoolExecutor(job_count)
            stack.callback(pool.shutdown, cancel_futures=True)
            problem = replace(problem, mapper=pool.map)
        if deadline is not None and run.request.measure:  # Measuring gets the other half of the time.
            problem = replace(problem, deadline=(monotonic() + deadline) / 2)
        models = [choose_input(model, run.full_set, problem) for model in problem.models]
        run = replace(run, problem=replace(problem, models=models))
        for evidence in _iter_evidence(run):
            if deadline is not None:
                yield build_recommendation(run, evidence)
        yield build_recommendation(run, replace(evidence, is_complete=True))


def _iter_evidence(run: Run) -> Iterator[Evidence]:
    for reading in _iter_reading(run, run.problem.space):
        yield (evidence := Evidence(reading))
    for columns in _iter_column_evidence(run, reading, build_recommendation(run, evidence)):
        yield (evidence := replace(evidence, columns=columns))
    if run.request.measure and run.other_space:
        for other in _iter_reading(run, run.other_space):
            evidence = replace(evidence, other_reading=other)
        yield evidence
    if run.request.measure and run.dataset.inferred_key:
        yield replace(
            evidence, known_groups=_measure_known_groups(run, build_recommendation(run, evidence).featured_advice)
        )


def _iter_reading(run: Run, space: ColumnSpace) -> Iterator[Reading]:
    """Select and measure among the columns of `space`."""
    problem, visible = (
        replace(run.problem, space=space),
        np.flatnonzero(np.isin(run.full_set.columns.names, space.names)),
    )
    train = run.full_set.take_columns(visible) if space.withheld else run.full_set
    for outcome in run.strategy.iter_outcomes(train, problem):
        yield (reading := Reading(train, problem, outcome))
    if run.request.measure:
        for results in iter_measurements(run.strategy, train, problem, outcome.selections):
            yield (reading := replace(reading, results=results))
    if run.test_set is not None:
        problem.log("Scoring the test set")
        test_set, advice = (
            (run.test_set[0].take_columns(visible), run.test_set[1]),
            reading.reconcile_advice(run.strategy),
        )
        subsets = {entry.model: space.find_indices(entry.columns) for entry in advice}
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
        result = compute_relevance(train, ColumnSpace(space.names), problem.fdr, problem.seed, resample_count=0)
        q_values = dict(zip(space.names, result.q_values.tolist(), strict=True))
    ordered_q_values = np.array([q_values.get(name, 0.0) for name in space.names])
    for advice in answer.advice:
        partners = find_partners(train, space.find_indices(advice.columns), ordered_q_values, problem.fdr)
        evidence[advice.model] = ColumnEvidence(q_values, partners)
    yield dict(evidence)
    limits = problem.limits
    max_cost = (limits.report_cost if run.request.has_report else limits.column_loss_cost) / len(featured)
    for model in (model for model in problem.models if model.name in featured and answer[model.name].cross_validated):
        problem.log(f"Measuring each column's effect on {model.name}")
        kept = space.find_indices(answer[model.name].columns)
        order = kept[np.argsort(ordered_q_values[kept], kind="stable")]
        effects = measure_column_effects(train, problem, model, order, max_cost) if len(kept) else {}
        curve = measure_curve(train, problem, model, answer[model.name]) if run.request.has_report else []
        evidence[model.name] = replace(evidence[model.name], effects=effects, curve=curve)
        yield dict(evidence)


def _measure_known_groups(run: Run, advice: Advice) -> dict[str, ModelResults]:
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
    *_, results = iter_measurements(run.strategy, train, problem, {advice.model: selection})
    return results
