"""Evidence about the final subset: the effect of dropping each kept column, and the score at other sizes."""

from dataclasses import replace

import numpy as np

from fsmeta import selectors
from fsmeta.advise.fold_results import FoldResult, ModelResults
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
MIN_FOLD_COUNT, MIN_UNIT_COUNT = 2, 10  # Rows are reduced until this many units are affordable in this many folds.
MIN_FIT_COST, MIN_CELL_COST = 0.02, 2e-7  # For preparing and scoring, which dominate with a fast model.


def measure_column_effects(
    problem: SelectionProblem, model: RequestedModel, results: ModelResults, order: np.ndarray, max_cost: float
) -> dict[str, Effect]:
    """Measure the units of the kept columns `order`, for as many leading ones as `max_cost` allows.

    Each outer fold that selected a unit fits its own subset again without it, since the final subset was chosen with
    the fold's test rows. To afford more units, the folds are reduced, and then the rows.
    """
    train, space, folds = results.scored_set, problem.space, list(results.folds.values())
    units = list(dict.fromkeys(space.units[order].tolist()))

    def estimate_cost(row_count: int) -> float:
        return max(
            model.estimate_fit_seconds(train, row_count, len(order)),
            MIN_FIT_COST + MIN_CELL_COST * row_count * len(order),
        )

    max_fit_cost = max_cost / min(len(units) + 1, MIN_UNIT_COUNT) / MIN_FOLD_COUNT
    max_rows = problem.limits.limit_rows(max(len(fold.split.train) for fold in folds), estimate_cost, max_fit_cost)
    fit_count = int(max_cost / estimate_cost(max_rows))
    folds = folds[-max(fit_count // (len(units) + 1), MIN_FOLD_COUNT) :]
    units = units[: max(fit_count // len(folds) - 1, 0)]

    def score_fold(fold: FoldResult) -> dict[int, np.ndarray]:
        subset = np.arange(train.width) if len(order) == train.width else fold.subsets.advised
        if not (selected := np.intersect1d(units, space.units[subset]).tolist()):
            return {}
        split = subsample_split(train, fold.split, max_rows, max_rows, problem.seed)
        options = {"fold_count": len(folds), "seed": problem.seed}
        evaluator = SubsetEvaluator.from_split(train.take_columns(subset), split, problem.scorer, **options)
        subsets = [np.flatnonzero(space.units[subset] != unit) for unit in (-1, *selected)]
        complete, *reduced = (evaluator.evaluate_subset(model.estimator, each).scores for each in subsets)
        return {unit: scores - complete for unit, scores in zip(selected, reduced, strict=True)}

    try:
        differences = list(zip(folds, problem.get_mapper(model)(score_fold, folds), strict=True))
    except FitError:  # The reasons then say that the effects were not measured.
        return {}
    sign, effects = problem.scorer.sign, dict[str, Effect]()
    for unit in units:
        if pairs := [(each[unit], fold.split.test) for fold, each in differences if unit in each]:
            scores, tested = zip(*pairs, strict=True)
            gain = estimate_difference(scores, None, problem.scorer, train, np.concatenate(tested))
            if np.isfinite(gain.half_width):
                effect = Effect(round_score(sign * gain.mean), gain.get_interval(sign))
                effects |= dict.fromkeys(space.list_names(space.get_members(unit)), effect)
    return effects


def measure_curve(train: TrainingSet, problem: SelectionProblem, model: RequestedModel, advice: Advice) -> list[Point]:
    """Cross-validate several sizes along the advised order or, if that takes no size, the model's default one."""
    space, limits, splits = problem.space, problem.limits, problem.get_splits(train)
    max_size = space.get_search_size(train.n_rows)
    sizes = np.unique(np.geomspace(1, np.clip(max_size, 1, MAX_SUBSET_SIZE), SIZE_COUNT).round().astype(int))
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
