"""The steps from a dataset to a recommendation: forecast, select, measure, and assemble the answer."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from time import monotonic

import numpy as np

from fsmeta.advise.diagnostics import compute_diagnostics
from fsmeta.advise.forecast.forecaster import Forecaster
from fsmeta.advise.goals import GOAL_CLASSES, Goal, Problem, RelevantGoal, ScoreGoal
from fsmeta.advise.leakage import find_selectable_columns, score_suspects
from fsmeta.advise.measurement import Measurer, Subsets
from fsmeta.advise.model_context import resolve_models, select_scorable_models
from fsmeta.advise.outer_splits import inherit_split_structure, make_outer_splits
from fsmeta.advise.recommendation import Recommendation
from fsmeta.advise.reconciliation import is_within_tolerance, reconcile_verdict
from fsmeta.advise.request import Request
from fsmeta.advise.schema import Advice, Diagnostics, LossEstimate, MetricDescription, Option
from fsmeta.advise.text import caveats
from fsmeta.data.dataset import Dataset
from fsmeta.data.dependence.group_screening import find_group_noise
from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.row_data import RowData
from fsmeta.evaluation.scoring import resolve_scorer
from fsmeta.meta.features.extractor import MAX_SELECTION_ROWS, MIN_SUBSAMPLE_ROWS
from fsmeta.meta.goals import DEFAULT_TOLERANCE
from fsmeta.meta.model import load_model

PREVIEW_MIN_CELLS = 100_000  # Above this, a run with a budget first produces a result from a small subsample.
RESULT_INTERVAL_SECONDS = 0.3

type TestSet = tuple[FeatureMatrix, RowData]


class RecommendationEngine:
    goal: Goal

    def __init__(
        self,
        dataset: Dataset,
        request: Request,
        test_set: TestSet | None,
        has_column_names: bool,
        mapper: Callable,
        log: Callable[[str], None],
    ) -> None:
        self.request, self.test_set, self.log = request, test_set, log
        self.meta_model, seed = load_model(request.meta_model, dataset.task.name), request.random_state
        contexts = resolve_models(request.model, self.meta_model, dataset, seed)
        full_set = dataset.to_training_set()
        messages: list[str] = []
        make_splits = cache(partial(make_outer_splits, full_set, request.cv, dataset.source_rows, seed, messages))
        if request.cv is not None:
            full_set = inherit_split_structure(full_set, request.cv, make_splits())
        scorer = resolve_scorer(request.metric, full_set, dataset.classes)
        contexts = select_scorable_models(contexts, scorer, request.model is not None, messages)
        self.dataset = dataset = replace(dataset, warnings=[*dataset.warnings, *messages])
        metric = MetricDescription(
            scorer.name, scorer.title, scorer.sign, is_unitless=scorer.is_default or not dataset.task.is_regression
        )
        default_tolerance = DEFAULT_TOLERANCE * (1 if metric.is_unitless else scorer.scale)
        tolerance = default_tolerance if request.tolerance is None else request.tolerance
        selectable = find_selectable_columns(dataset)
        training_set = full_set if len(selectable) == full_set.width else full_set.take_columns(selectable)
        self.measurer = Measurer(full_set, selectable, contexts, scorer, seed)
        suspect_set = full_set.take_columns(self.measurer.suspects) if len(self.measurer.suspects) else None
        self.problem = Problem(
            training_set, suspect_set, contexts, request, scorer, tolerance, make_splits, mapper, log
        )
        self.suspects = [dataset.columns.names[column] for column in self.measurer.suspects]
        self.suspect_scores: dict[str, float] = {}
        self.diagnostics: dict[str, Diagnostics] = {}
        self.is_selected = False  # Whether the goal has run all its steps.
        self._make_recommendation = partial(
            Recommendation,
            dataset=dataset.take_rows(np.arange(0)),
            row_count=full_set.n_rows,
            goal=request.goal,
            metric=metric,
            tolerance=tolerance,
            fdr=request.fdr,
            seed=seed,
            estimators={context.name: context.estimator for context in contexts},
            model_specs={context.name: context.get_spec(seed) for context in contexts},
            has_column_names=has_column_names,
            retained_suspects=self.suspects,
        )

    def compute_result(self) -> Recommendation:
        for _ in self._iter_steps(deadline=None):
            pass
        return self._build_result()

    def iter_results(self, deadline: float) -> Iterator[Recommendation]:
        """Yield successively refined results."""
        last_result_time = -np.inf
        for is_milestone in self._iter_steps(deadline):
            if is_milestone or monotonic() > last_result_time + RESULT_INTERVAL_SECONDS:
                yield self._build_result()
                last_result_time = monotonic()

    def build_timeout_result(self) -> Recommendation:
        names = list(self.dataset.columns.names)
        advice = [
            Advice("none", "all", names, 0.0, (0.0, 0.0), model=context.name, verdict="unclear", p_helps=0.5)
            for context in self.problem.contexts
        ]
        return self._make_recommendation(advice=advice, warnings=[caveats.BUDGET_EXPIRED])

    def _iter_steps(self, deadline: float | None) -> Iterator[bool]:
        """Do all the work. After each step, yield whether it must be shown, or is one of many short ones."""
        problem, training_set = self.problem, self.problem.training_set
        self.log("Scoring selectors")
        self.suspect_scores = score_suspects(self.dataset, self.request.random_state)
        is_large = training_set.n_rows > 2 * MIN_SUBSAMPLE_ROWS and training_set.columns.values.size > PREVIEW_MIN_CELLS
        for max_rows in [MIN_SUBSAMPLE_ROWS] * (is_large and deadline is not None) + [MAX_SELECTION_ROWS]:
            arguments = problem.contexts, problem.scorer, self.request.random_state, problem.mapper, max_rows
            self.goal = GOAL_CLASSES[self.request.goal](problem, Forecaster(training_set, *arguments))
            yield True
        for _ in self.goal.iter_steps(deadline):
            yield self.request.goal != "score"
        self.is_selected = True
        yield True
        if self.request.measure:
            yield from self._iter_outer_folds()
        if self.test_set is not None:
            self.log("Scoring the test set")
            names, advice = training_set.columns.names, self._reconcile_advice()
            subsets = {entry.model: Subsets(np.flatnonzero(np.isin(names, entry.columns))) for entry in advice}
            self.measurer.score_test_set(*self.test_set, subsets)
            yield True
        if self.request.has_report:
            yield from self._iter_diagnostics()

    def _iter_diagnostics(self) -> Iterator[bool]:
        """Chart the best model and, if that is another one, the model that `select` follows."""
        result, entries = self._build_result(), {advice.model: advice for advice in self._reconcile_advice()}
        for name in dict.fromkeys([result.featured_advice.model, result.primary_advice.model]):
            if entries[name].cross_validated and self.problem.training_set.width > 1:
                self.log(f"Measuring the columns' importance for {name}")
                self.diagnostics[name] = compute_diagnostics(self.problem, self.measurer.contexts[name], entries[name])
                yield True

    def _iter_outer_folds(self) -> Iterator[bool]:
        measurer, (splits, names) = self.measurer, self.goal.plan_measurement()
        measurer.plan_folds(splits, names)
        names = [name for name in names if name not in measurer.failures]

        def score_split(index: int) -> dict:
            return measurer.score_split(splits[index], len(splits), partial(self.goal.select_in_fold, index, names))

        is_thread_safe = all(context.is_known for context in self.problem.contexts)
        self.log(f"Measuring on fold 1 of {len(splits)}")
        indices = range(len(splits) if names else 0)
        for index, results in enumerate((self.problem.mapper if is_thread_safe else map)(score_split, indices)):
            for name, result in results.items():
                measurer.fold_results[name][index] = result
            self.log(f"Measuring on fold {min(index + 2, len(splits))} of {len(splits)}")
            yield True

    def _reconcile_advice(self) -> list[Advice]:
        """Return the goal's advice with its cross-validated scores. The test set has no part in it."""
        goal, measurer, sign, entries = self.goal, self.measurer, self.problem.scorer.sign, []
        scorer, tolerance = self.problem.scorer, self.problem.tolerance
        all_columns = list(self.problem.training_set.columns.names)
        for advice in goal.build_advice():
            name, drops_columns = advice.model, advice.selector != "none"
            if isinstance(goal, ScoreGoal) and measurer.fold_results[name]:
                measurement = measurer.summarize_folds(name, role := "advised" if drops_columns else "smallest")
                # A loss that is measured on fewer rows understates the loss of a model that has all of them.
                if measurer.has_all_rows(name) and is_within_tolerance(measurement, scorer, tolerance):
                    count = len(all_columns) - len(advice.columns) or goal.count_forecast_droppable(name)
                    advice = replace(advice, droppable=min(count, measurer.count_dropped_columns(name, role)))
                if measurement and drops_columns:
                    has_signal = goal.advisors[name].has_signal() and measurer.is_above_constant(name)
                    advice = reconcile_verdict(advice, measurement, sign, has_signal, all_columns)
            entries.append(replace(advice, cross_validated=measurer.summarize_folds(name, _get_role(advice))))
        return entries

    def _build_result(self) -> Recommendation:
        goal, measurer, entries = self.goal, self.measurer, self._reconcile_advice()
        best = measurer.choose_best_model({entry.model: _get_role(entry) for entry in entries if entry.cross_validated})
        similarity = self.meta_model.training_index.compare_dataset(goal.forecaster.meta_features)
        advice, training_set = [self._complete_advice(entry) for entry in entries], self.problem.training_set
        depends_on_groups = training_set.get_or_compute(find_group_noise).any()
        return self._make_recommendation(
            advice=advice,
            best=best,
            diagnostics=dict(self.diagnostics),
            relevance=goal.describe_columns() if isinstance(goal, RelevantGoal) else {},
            warnings=list(caveats.iter_warnings(goal, measurer, self.is_selected)),
            notes=list(caveats.iter_notes(goal, measurer, advice, similarity.outlier_reason)),
            has_fixed_columns=goal.forecaster.extractor.selection_set is not training_set or bool(depends_on_groups),
            similar_datasets=similarity.nearest,
            suspect_scores=self.suspect_scores,
        )

    def _complete_advice(self, advice: Advice) -> Advice:
        """Set `measured`, and put the suspects back beside every subset."""

        def add_suspects[Entry: (Advice, Option, LossEstimate)](entry: Entry) -> Entry:
            kept = {*entry.columns, *self.suspects}
            return replace(entry, columns=[name for name in self.dataset.columns.names if name in kept])

        tested = self.measurer.summarize_test_set(advice.model, _get_role(advice))
        advice = replace(advice, measured=tested or advice.cross_validated)
        if not self.suspects:
            return advice
        alternatives = [add_suspects(option) for option in advice.alternatives]
        return replace(
            add_suspects(advice), alternatives=alternatives, compact=advice.compact and add_suspects(advice.compact)
        )


def _get_role(advice: Advice) -> str:
    return "baseline" if advice.selector == "none" else "advised"
