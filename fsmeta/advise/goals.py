"""The three goals: how each selects columns on the whole table, and again on an outer fold's training rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import batched
from time import monotonic

import numpy as np
from scipy.special import stdtrit

from fsmeta.advise.compact import CompactResult, find_compact_subset
from fsmeta.advise.compact_plan import MAX_FOLD_CELLS, CompactPlan, plan_search
from fsmeta.advise.forecast.forecaster import Forecaster
from fsmeta.advise.forecast.posterior import FOLD_COUNT
from fsmeta.advise.intervals import INTERVAL_QUANTILE, round_score
from fsmeta.advise.measurement import Subsets
from fsmeta.advise.model_context import ModelContext
from fsmeta.advise.request import Request
from fsmeta.advise.schema import Advice, ColumnRelevance, LossEstimate, Option
from fsmeta.advise.stability import StabilityEstimator, describe_stability
from fsmeta.data.splits import Split
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.scoring import Scorer
from fsmeta.selectors.sizes import AUTO
lazy from fsmeta.selectors.relevance import RelevanceResult, find_relevant_columns

# Limits on work, in the units of `ModelContext.estimate_fit_seconds`.
OUTER_VERIFICATION_COST_LIMIT = 40.0
COMPACT_COST_LIMIT, MIN_COMPACT_COST_LIMIT_PER_MODEL = 60.0, 8.0


@dataclass(frozen=True, eq=False)
class Problem:
    training_set: TrainingSet  # Without the leakage suspects.
    suspect_set: TrainingSet | None  # With only those.
    contexts: Sequence[ModelContext]
    request: Request
    scorer: Scorer
    tolerance: float
    make_splits: Callable[[], list[Split]]  # The outer folds.
    mapper: Callable
    log: Callable[[str], None]


class Goal(ABC):
    def __init__(self, problem: Problem, forecaster: Forecaster) -> None:
        self.problem, self.forecaster, self.advisors = problem, forecaster, forecaster.advisors
        self.seed, self.all_columns = problem.request.random_state, np.arange(problem.training_set.width)

    @abstractmethod
    def iter_steps(self, deadline: float | None) -> Iterator[None]:
        """Select the columns. `build_advice` is valid before, between and after the steps."""

    @abstractmethod
    def build_advice(self) -> list[Advice]: ...

    @abstractmethod
    def select_in_fold(self, index: int, names: Sequence[str], train: TrainingSet) -> dict[str, Subsets]:
        """Select for the models `names` from `train`, the training rows of the outer fold `index`. Thread-safe."""

    def plan_measurement(self) -> tuple[list[Split], list[str]]:
        """Return the outer folds to measure on, and the models whose selection is cheap enough to repeat in them."""
        return self.problem.make_splits(), list(self.advisors)

    def list_failures(self) -> Iterator[tuple[str, str]]:
        """Yield a model's name and an error message for each model that failed on some subset."""
        for name, advisor in self.advisors.items():
            if advisor.verifier and advisor.verifier.failures:
                yield name, next(iter(advisor.verifier.failures.values()))

    def _build_option(self, advice: Advice, selector: str, size: str, subset: np.ndarray) -> Option:
        """Give a subset from outside the portfolio the forecast for its size, interpolated along `advice.curve`."""
        columns = [self.problem.training_set.columns.names[column] for column in subset.tolist()]
        if len(subset) == len(self.all_columns):
            return Option("none", "all", columns, 0.0, (0.0, 0.0))
        sizes, *forecasts = np.array([point[1:] for point in advice.curve]).T
        gain, low, high = (round(float(np.interp(np.log1p(len(subset)), np.log1p(sizes), y)), 5) for y in forecasts)
        return Option(selector, size, columns, gain, (low, high))


class ScoreGoal(Goal):
    """The subset with the highest expected score, if it is likely to beat all columns."""

    def iter_steps(self, deadline: float | None) -> Iterator[None]:
        if deadline is None:
            self.forecaster.verify_shortlists(list(self.advisors.values()), True, self.problem.log)
            return
        if self.problem.request.measure:  # Measuring gets the other half of the time.
            deadline = (monotonic() + deadline) / 2
        yield from self.forecaster.iter_verification_steps(deadline, self.problem.log)

    def build_advice(self) -> list[Advice]:
        return self._stability_estimator.add_stability([advisor.build_advice() for advisor in self.advisors.values()])

    def plan_measurement(self) -> tuple[list[Split], list[str]]:
        costs = dict.fromkeys(self.advisors, 0.0)
        for name in self._dropping_models:
            if verifier := self.advisors[name].verifier:
                costs[name] = self.advisors[name].fold_cost * min(len(verifier.fold_gains), FOLD_COUNT)
        costs = {name: cost for name, cost in costs.items() if cost <= OUTER_VERIFICATION_COST_LIMIT}
        fold_count = max(int(OUTER_VERIFICATION_COST_LIMIT / max(sum(costs.values()), 1)), 2)
        return self.problem.make_splits()[-fold_count:], list(costs)

    def select_in_fold(self, index: int, names: Sequence[str], train: TrainingSet) -> dict[str, Subsets]:
        """A model that is advised to keep all columns is scored with all, and with the smallest forecast subset."""
        all_columns, dropping = self.all_columns, [name for name in names if name in self._dropping_models]
        active = [name for name in names if name in dropping or self.count_forecast_droppable(name)]
        subsets = {name: Subsets(all_columns) for name in names}
        if active:
            contexts = [self.advisors[name].context for name in active]
            if train.groups is not None and not np.ptp(train.groups):  # One group can only be split by rows.
                train = TrainingSet(train.columns, train.rows._replace(groups=None), train.task)
            forecaster = Forecaster(train, contexts, self.problem.scorer, self.seed)
            # Verifying close calls again would add half to the time. Without it the measured gain is conservative.
            forecaster.verify_shortlists([forecaster.advisors[name] for name in dropping], verifies_close_calls=False)
            for name, advisor in forecaster.advisors.items():
                advised, forced, smallest = advisor.select_subsets(self.problem.tolerance)
                subsets[name] = Subsets(advised, forced) if name in dropping else Subsets(all_columns, None, smallest)
        return subsets

    def count_forecast_droppable(self, name: str) -> int:
        """Return how many columns are forecast to be droppable. On a subsample no such claim could be confirmed."""
        if self.forecaster.extractor.selection_set is not self.problem.training_set:
            return 0
        return len(self.all_columns) - len(self._final_subsets[name][2])

    @cached_property
    def _stability_estimator(self) -> StabilityEstimator:
        return StabilityEstimator(self.forecaster.extractor)

    @cached_property
    def _final_subsets(self) -> dict[str, tuple[np.ndarray, np.ndarray, np.ndarray]]:
        return {name: advisor.select_subsets(self.problem.tolerance) for name, advisor in self.advisors.items()}

    @cached_property
    def _dropping_models(self) -> list[str]:
        return [name for name, subsets in self._final_subsets.items() if len(subsets[0]) < len(self.all_columns)]


class CompactGoal(Goal):
    """The smallest subset whose loss is within the tolerance at a stated confidence."""

    def __init__(self, problem: Problem, forecaster: Forecaster) -> None:
        super().__init__(problem, forecaster)
        self.results: dict[str, CompactResult] = {}

    def iter_steps(self, deadline: float | None) -> Iterator[None]:
        problem, training_set = self.problem, self.problem.training_set
        shape, single_fold_searches = (training_set.n_rows, training_set.width), []
        cost_limit = max(COMPACT_COST_LIMIT / len(problem.contexts), MIN_COMPACT_COST_LIMIT_PER_MODEL)
        for context in sorted(problem.contexts, key=lambda context: context.estimate_fit_seconds(training_set, *shape)):
            estimate_fit_seconds = partial(context.estimate_fit_seconds, training_set)
            plan = plan_search(training_set, problem.make_splits(), self.seed, estimate_fit_seconds, cost_limit)
            if context.is_known and len(plan.splits) == 1:
                single_fold_searches.append((context, plan))
            else:
                self.results[context.name] = self._find_subset(
                    context, plan, problem.mapper if context.is_known else map
                )
                yield
        # These have no folds to distribute over the threads, so the models are distributed instead.
        batch_size = max(MAX_FOLD_CELLS // training_set.columns.values.size, 1)
        for batch in batched(single_fold_searches, batch_size, strict=False):
            results = problem.mapper(lambda search: self._find_subset(*search), batch)
            for (context, _), result in zip(batch, results, strict=True):
                self.results[context.name] = result
                yield

    def _find_subset(self, context: ModelContext, plan: CompactPlan, mapper: Callable = map) -> CompactResult:
        problem, ranking_selectors = self.problem, self.advisors[context.name].list_ranking_selectors()
        problem.log(f"Eliminating columns for {context.name}")
        arguments = problem.training_set, context.estimator, problem.scorer, problem.tolerance, self.seed, plan
        return find_compact_subset(*arguments, ranking_selectors=ranking_selectors, mapper=mapper)

    def build_advice(self) -> list[Advice]:
        return [self._apply_result(advisor.build_advice()) for advisor in self.advisors.values()]

    def select_in_fold(self, index: int, names: Sequence[str], train: TrainingSet) -> dict[str, Subsets]:
        """Reuse each fold's elimination path, at the size that the other folds choose."""
        subsets = {name: self.results[name].fold_subsets.get(index) for name in names}
        subsets |= {name: self.all_columns for name in names if self.results[name].chosen is None}
        return {name: Subsets(subset) for name, subset in subsets.items() if subset is not None}

    def plan_measurement(self) -> tuple[list[Split], list[str]]:
        """A size that was chosen on a single fold has no other fold to be measured on."""
        names = [name for name, result in self.results.items() if result.fold_subsets or result.chosen is None]
        return self.problem.make_splits(), names

    def list_failures(self) -> Iterator[tuple[str, str]]:
        return ((name, result.failures[0]) for name, result in self.results.items() if result.failures)

    def _apply_result(self, advice: Advice) -> Advice:
        if (result := self.results.get(advice.model)) is None:  # The budget has expired.
            return replace(advice, **vars(self._build_option(advice, "none", "all", self.all_columns)))
        option = self._build_option(advice, result.selector, str(len(result.subset)), result.subset)
        option = replace(option, settings=dict(result.settings)) if result.chosen else option
        is_within_tolerance, estimate = result.chosen is not None, None
        if point := result.chosen if is_within_tolerance else result.best_estimate:
            subset = result.subset if result.best_estimate_subset is None else result.best_estimate_subset
            columns = self._build_option(advice, result.selector, "", subset).columns
            half_width = stdtrit(point.degrees_of_freedom, INTERVAL_QUANTILE) * point.standard_error
            interval = round_score(-point.difference - half_width), round_score(-point.difference + half_width)
            estimate = LossEstimate(
                columns, round_score(-point.difference), interval, result.confidence, is_within_tolerance
            )
        droppable = len(self.all_columns) - len(result.subset)
        if len(result.resampled_subsets) > 1:
            landmark_set = self.forecaster.extractor.landmark_set
            advice = replace(advice, **describe_stability(landmark_set, result.subset, result.resampled_subsets))
        return replace(
            advice, **vars(option), compact=estimate, droppable=droppable, checked_fits=result.fit_count, why=[]
        )


class RelevantGoal(Goal):
    """Every column that carries signal, at a false discovery rate. The subset is the same for all models."""

    result: RelevanceResult | None = None
    suspect_result: RelevanceResult | None = None

    def iter_steps(self, deadline: float | None) -> Iterator[None]:
        self.problem.log("Testing each column's relevance")
        if self.problem.suspect_set is not None:  # They are tested apart, so that they change no other q-value.
            self.suspect_result = self._test_columns(self.problem.suspect_set)
        self.result = self._test_columns(self.problem.training_set)
        yield

    def build_advice(self) -> list[Advice]:
        subset = self.all_columns if self.result is None else self.result.subset
        entries = [advisor.build_advice() for advisor in self.advisors.values()]
        options = [self._build_option(advice, "relevant", AUTO, subset) for advice in entries]
        settings = {"fdr": self.problem.request.fdr} if len(subset) < len(self.all_columns) else {}
        return [
            replace(advice, **vars(replace(option, settings=settings)), why=[])
            for advice, option in zip(entries, options, strict=True)
        ]

    def select_in_fold(self, index: int, names: Sequence[str], train: TrainingSet) -> dict[str, Subsets]:
        return dict.fromkeys(names, Subsets(self._test_columns(train, resample_count=0).subset))

    def describe_columns(self) -> dict[str, ColumnRelevance]:
        """Return each column's evidence, by ascending q-value."""
        tested = (self.problem.suspect_set, self.suspect_result), (self.problem.training_set, self.result)
        entries = [
            (name, ColumnRelevance(round_score(q_value), int(direction), round(float(frequency), 3)))
            for training_set, result in tested
            if training_set and result
            for name, q_value, direction, frequency in zip(
                training_set.columns.names, result.q_values, result.directions, result.frequencies, strict=True
            )
        ]
        return dict(sorted(entries, key=lambda entry: entry[1].q_value))

    def _test_columns(self, training_set: TrainingSet, **options: int) -> RelevanceResult:
        """Count each row once, since a weight is not a number of independent observations."""
        rows = training_set.rows._replace(sample_weight=None)
        unweighted = TrainingSet(training_set.columns, rows, training_set.task)
        return find_relevant_columns(unweighted, self.problem.request.fdr, self.seed, **options)


GOAL_CLASSES: dict[str, type[Goal]] = {"score": ScoreGoal, "compact": CompactGoal, "relevant": RelevantGoal}
