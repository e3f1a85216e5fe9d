"""Evidence about the final subset: the effect of dropping each kept column, and the score at other sizes."""

from dataclasses import replace
from functools import partial

import numpy as np

from fsmeta import selectors
from fsmeta.advise.intervals import estimate_difference, round_score
from fsmeta.advise.limits import subsample_split
from fsmeta.advise.models import RequestedModel
from fsmeta.advise.problem import SelectionProblem
from fsmeta.advise.schema import Advice, Effect, Point
from fsmeta.advise.search.paths import PATH_NAMES, list_default_orders
from fsmeta.advise.search.plan import SearchPlan
from fsmeta.advise.search.size_search import SizeSearch
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.subset_evaluator import FitError, SubsetEvaluator
from fsmeta.exceptions import InputError
from fsmeta.meta.portfolio import MAX_SUBSET_SIZE

SIZE_COUNT = 7
MIN_FOLD_COUNT = 2


def measure_column_effects(
    train: TrainingSet, problem: SelectionProblem, model: RequestedModel, order: np.ndarray, max_cost: float
) -> dict[str, Effect]:
    """Fit the subset `order` again without each of its units, for as many leading ones as `max_cost` allows.

    To afford more units it lowers the number of folds first, and never the rows below those of one such fit in ten.
    """
    space, splits, subset = problem.space, problem.get_splits(train), np.sort(order)
    units, row_count = list(dict.fromkeys(space.units[order].tolist())), max(len(split.train) for split in splits)
    estimate_cost = partial(model.estimate_fit_seconds, train, column_count=len(subset))
    max_rows = min(row_count, problem.limits.get_max_rows(train))
    max_rows = problem.limits.limit_rows(max_rows, estimate_cost, max_cost / min(len(units) + 1, 10) / MIN_FOLD_COUNT)
    fit_count = int(max_cost / estimate_cost(max_rows))
    splits = splits[-max(fit_count // (len(units) + 1), MIN_FOLD_COUNT) :]
    units = units[: max(fit_count // len(splits) - 1, 0)]
    splits = [subsample_split(train, each, max_rows, max_rows, problem.seed) for each in splits]

    def score_fold(evaluator: SubsetEvaluator) -> list[np.ndarray]:
        subsets = [np.flatnonzero(space.units[subset] != unit) for unit in (-1, *units)]
        return [evaluator.evaluate_subset(model.estimator, each).scores for each in subsets]

    options, kept = {"fold_count": len(splits), "seed": problem.seed}, train.take_columns(subset)
    evaluators = (SubsetEvaluator.from_split(kept, split, problem.scorer, **options) for split in splits)
    try:
        complete, *reduced = zip(*problem.get_mapper(model)(score_fold, evaluators), strict=True) if units else [()]
    except FitError:  # The reasons then say that the effects were not measured.
        return {}
    tested, sign, effects = np.concatenate([split.test for split in splits]), problem.scorer.sign, dict[str, Effect]()
    for unit, scores in zip(units, reduced, strict=True):
        if np.isfinite((gain := estimate_difference(scores, complete, problem.scorer, train, tested)).half_width):
            effect = Effect(round_score(sign * gain.mean), gain.get_interval(sign))
            effects |= dict.fromkeys(space.list_names(space.get_members(unit)), effect)
    return effects


def measure_curve(train: TrainingSet, problem: SelectionProblem, model: RequestedModel, advice: Advice) -> list[Point]:
    """Cross-validate several sizes along the advised order or, if that takes no size, the model's default one."""
    space, limits, splits = problem.space, problem.limits, problem.get_splits(train)
    sizes = np.unique(np.geomspace(1, np.clip(space.max_size, 1, MAX_SUBSET_SIZE), SIZE_COUNT).round().astype(int))
    max_rows = limits.limit_rows(
        min(train.n_rows, limits.get_max_rows(train)),
        lambda count: (
            len(splits) * sum(model.estimate_fit_seconds(train, count, size) for size in (*sizes, train.width))
        ),
        limits.report_cost,
    )
    plan = SearchPlan([subsample_split(train, each, max_rows, max_rows, problem.seed) for each in splits], 0.0)
    takes_size = advice.selector in PATH_NAMES or not selectors.make(advice.selector).picks_own_size
    is_usable = takes_size and advice.selector != "none"
    try:
        search = SizeSearch(train, replace(problem, models=[model]), model, plan)
    except InputError:
        return []
    curves = search.make_curves([(advice.selector, advice.settings)] * is_usable + list_default_orders(model), 1)
    for size in sizes.tolist():
        search.score_size(curves[0], size)
    return search.describe_curve(curves[0])
