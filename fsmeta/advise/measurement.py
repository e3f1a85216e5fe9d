"""Measure the advice: repeat the whole selection inside outer folds, and score it on their test rows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from fsmeta.advise.executor import Executor, detach_problem
from fsmeta.advise.fold_results import FoldResult, ModelResults, Subsets
from fsmeta.advise.limits import WorkLimits, subsample_split
from fsmeta.advise.models import RequestedModel
from fsmeta.advise.problem import SelectionProblem
from fsmeta.advise.strategies.base import Selection, Strategy
from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.row_data import RowData
from fsmeta.data.splits import Split
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.subset_evaluator import FitError, SubsetEvaluator
from fsmeta.exceptions import InputError

MIN_FOLD_COUNT = 2

type TestSet = tuple[FeatureMatrix, RowData]


def iter_measurements(
    strategy: Strategy,
    train: TrainingSet,
    problem: SelectionProblem,
    selections: Mapping[str, Selection],
    executor: Executor,
) -> Iterator[dict[str, ModelResults]]:
    """Yield each model's results so far, after each outer fold."""
    cost = sum(selection.cost for selection in selections.values())
    splits = problem.get_splits(train)[-problem.limits.count_outer_folds(cost) :]
    row_count, results = max(len(split.train) for split in splits), {}
    planned_count = len(splits)
    if (strategy.states_bound or (strategy.has_verdicts and problem.has_forecast)) and problem.splits is None:
        splits = splits[-_count_sufficient_folds(train, problem.limits, splits) :]
    for model in problem.models:
        limit = _find_row_limit(train, problem, model, row_count, 2 * planned_count)
        failure = "" if limit else "its fits would exceed the work limit"
        results[model.name] = ModelResults(
            train,
            problem.scorer,
            {},
            failure,
            None if limit == row_count else limit,
            fold_fraction=len(splits) / planned_count,
        )
    yield dict(results)

    row_limits = {name: each.row_limit or row_count for name, each in results.items() if not each.failure}
    keeping = {name for name in row_limits if selections[name].advice.selector == "none"}
    repeated = [name for name in row_limits if name not in keeping or selections[name].forecast_droppable]
    fold_problem = replace(detach_problem(problem), splits=None, selected=repeated, keeping=keeping)
    measure = partial(measure_fold, strategy, train, fold_problem, row_limits, len(splits))
    for index, fold_results in enumerate(executor.map_folds(measure, splits if row_limits else [], problem)):
        for name, result in fold_results.items():
            if isinstance(result, str):
                results[name] = replace(results[name], folds={}, failure=result)
            elif not results[name].failure:
                results[name] = replace(results[name], folds={**results[name].folds, index: result})
        yield dict(results)


def measure_fold(
    strategy: Strategy,
    full_set: TrainingSet,
    problem: SelectionProblem,
    row_limits: Mapping[str, int],
    fold_count: int,
    split: Split,
) -> dict[str, FoldResult | str]:
    """Select on the split's training rows, and score on its test rows. A string is the reason for a failure."""
    max_rows = problem.limits.get_max_rows(full_set)

    @cache
    def get_evaluator(row_limit: int) -> tuple[SubsetEvaluator, Split]:
        limited = subsample_split(full_set, split, row_limit, min(problem.limits.test_rows, max_rows), problem.seed)
        options = {"fold_count": fold_count, "seed": problem.seed}
        return SubsetEvaluator.from_split(full_set, limited, problem.scorer, **options), limited

    if (train := get_evaluator(min(max_rows, len(split.train)))[0].train).has_constant_target:
        return {}
    if train.groups is not None and not np.ptp(train.groups):  # One group can only be split by rows.
        train = TrainingSet(train.columns, train.rows._replace(groups=None), train.task)
    subsets: Mapping[str, Subsets | str]
    try:
        subsets = strategy.select_in_fold(train, problem) if problem.selected else {}
    except InputError as error:  # Such as training rows that are too few to split again.
        subsets = dict.fromkeys(problem.selected or (), f"selection failed in a fold: {error}".rstrip("."))
    results: dict[str, FoldResult | str] = {}
    for model in (model for model in problem.models if model.name in row_limits):
        selected = subsets.get(model.name, Subsets(np.arange(train.width)))
        evaluator, limited = get_evaluator(min(row_limits[model.name], len(split.train)))
        results[model.name] = (
            selected if isinstance(selected, str) else _score_subsets(evaluator, model, selected, limited)
        )
    return results


def score_test_set(
    train: TrainingSet, problem: SelectionProblem, model: RequestedModel, subset: np.ndarray, test_set: TestSet
) -> ModelResults:
    """Fit on all the training rows that the work limits allow, and score the test set."""
    limit = _find_row_limit(train, problem, model, train.n_rows, 2) or problem.limits.min_rows
    sample = train.take_rows(train.task.subsample_indices(train.y, limit, problem.seed))
    evaluator = SubsetEvaluator(sample, test_set, train.n_classes, problem.scorer, fold_count=1, seed=problem.seed)
    result = _score_subsets(evaluator, model, Subsets(subset), Split(np.arange(0), np.arange(test_set[0].n_rows)))
    folds, failure = ({}, result) if isinstance(result, str) else ({0: result}, "")
    row_limit = limit if limit < train.n_rows else None
    return ModelResults(TrainingSet(*test_set, train.task), problem.scorer, folds, failure, row_limit, "test")


def _score_subsets(
    evaluator: SubsetEvaluator, model: RequestedModel, subsets: Subsets, split: Split
) -> FoldResult | str:
    roles = {"baseline": np.arange(evaluator.train.width)} | subsets._asdict()
    try:
        scores = {
            role: evaluator.evaluate_subset(model.estimator, subset).scores
            for role, subset in roles.items()
            if subset is not None
        }
    except FitError as error:
        return str(error)
    return FoldResult(subsets, scores | {"constant": evaluator.constant_scores}, split)


def _count_sufficient_folds(train: TrainingSet, limits: WorkLimits, splits: Sequence[Split]) -> int:
    """Return how many folds test `limits.sufficient_test_rows`, each discounted by its efficiency."""
    if train.rows.has_metadata or train.groups is not None:  # Such rows are not independent or not equal in weight.
        return len(splits)
    efficiency = train.task.estimate_row_efficiency(train.y)
    test_count = min(len(splits[-1].test), limits.test_rows, limits.get_max_rows(train))
    return max(math.ceil(limits.sufficient_test_rows / (efficiency * test_count)), MIN_FOLD_COUNT)


def _find_row_limit(
    train: TrainingSet, problem: SelectionProblem, model: RequestedModel, row_count: int, fit_count: int
) -> int | None:
    def estimate_cost(count: int) -> float:
        return fit_count * model.estimate_fit_seconds(train, count, train.width)

    limits = problem.limits
    max_cost = limits.share_cost(limits.measurement_cost, len(problem.models))
    limit = limits.limit_rows(min(row_count, limits.get_max_rows(train)), estimate_cost, max_cost)
    # The only model is always measured, since an answer without a score is of little use.
    return limit if len(problem.models) == 1 or estimate_cost(limit) <= limits.excess_cost_factor * max_cost else None
