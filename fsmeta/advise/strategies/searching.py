"""Run a search over sizes for each model, and turn its choice into advice."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import batched
from typing import NamedTuple

import numpy as np

from fsmeta.advise.fold_results import Subsets
from fsmeta.advise.forecast.forecaster import Forecaster
from fsmeta.advise.intervals import round_score
from fsmeta.advise.models import TREE_MODELS, RequestedModel
from fsmeta.advise.problem import SelectionProblem
from fsmeta.advise.schema import LossEstimate, Point
from fsmeta.advise.search.choices import CONFIDENCE, Choice, RankingSource, find_best_subset
from fsmeta.advise.search.paths import COST_SIZE, FOLD_INDEX, ConstrainedPath, SelectorSpec, get_sizing_order
from fsmeta.advise.search.plan import SearchPlan, estimate_order_cost, plan_search
from fsmeta.advise.search.size_search import SizeSearch
from fsmeta.advise.strategies.base import Outcome, Selection, build_advice, build_outcome, make_forecaster
from fsmeta.advise.strategies.stability import describe_stability
from fsmeta.data.training_set import TrainingSet
from fsmeta.exceptions import InputError
from fsmeta.meta.features.extractor import MAX_LANDMARK_CELLS, MAX_LANDMARK_ROWS, subsample_rows

SEARCH_INCOMPLETE = "The budget expired during the search, so unfinished models keep all columns. Increase the budget."
SUFFICIENT_COST_FRACTION = 0.2  # Of the total cost. A search by cost that ends above it is repeated by column count.
WIDE_TABLE_SELECTOR = "anova"  # In a very wide table, only univariate effects can be found.
# For the best subset. These models are slow, and seldom gain.
ENSEMBLE_MODELS, ENSEMBLE_FOLD_COUNT = ("lightgbm", "forest"), 3

type ChoiceFunction = Callable[[SizeSearch, RankingSource], Choice]


class _SearchResult(NamedTuple):
    subset: np.ndarray
    selector: SelectorSpec = ("none", {})
    choice: Choice = Choice(None)
    estimated_subset: np.ndarray | None = None  # That of `choice.best_estimate`.
    fit_count: int = 0
    failure: str = ""
    curve: Sequence[Point] = ()
    fold_subsets: Sequence[np.ndarray] = ()  # Those of `choice.chosen`.


def iter_search_outcomes(choose: ChoiceFunction, train: TrainingSet, problem: SelectionProblem) -> Iterator[Outcome]:
    """Yield an outcome before the first search and after each. A model without a result yet keeps all columns."""
    get_forecaster, unsearched = cache(lambda: make_forecaster(train, problem)), _SearchResult(np.arange(train.width))
    forecaster = get_forecaster() if problem.is_measured or len(problem.models) > 1 else None
    plans = {model.name: _plan_work(choose, train, problem, model) for model in problem.models}
    selections = {name: _build_selection(name, unsearched, train, problem, forecaster) for name in plans}
    sampled = [f"{name} on {len(plan.splits[0].train):,}" for name, plan in plans.items() if plan.is_subsampled]
    note = f"Subsets were compared on a sample of the rows, and any bound is for that many: {', '.join(sampled)}."
    notes = [note] if sampled else []
    is_sampled = any(plan.is_subsampled and plan.supports_bound for plan in plans.values())
    if not problem.space.has_limits:
        yield replace(build_outcome(forecaster, selections), warnings=[SEARCH_INCOMPLETE])

    def search_model(model: RequestedModel) -> _SearchResult:
        problem.log(f"Searching for the columns of {model.name}")
        own_problem = problem if plans[model.name].is_multifold else replace(problem, mapper=map)
        return _search_model(
            partial(_run_search, choose, train, model, plans[model.name], get_forecaster), own_problem, model
        )

    # A search on a single fold has no folds to distribute over the threads, so such models are distributed instead.
    models = sorted(problem.models, key=lambda model: model.estimate_fit_seconds(train, train.n_rows, train.width))
    parallel = [model for model in models if model.is_known and not plans[model.name].is_multifold]
    batches: list[tuple[RequestedModel, ...]] = [(model,) for model in models if model not in parallel]
    batches += batched(parallel, max(problem.limits.search_cells // train.columns.values.size, 1), strict=False)
    for batch in batches:
        for model, result in zip(batch, (problem.mapper if len(batch) > 1 else map)(search_model, batch), strict=True):
            selection = _build_selection(model.name, result, train, problem, forecaster)
            selections[model.name] = selection._replace(
                cost=plans[model.name].cost * (selection.advice.selector != "none")
            )
        if batch is batches[-1] or not problem.space.has_limits:
            outcome = replace(build_outcome(forecaster, dict(selections)), notes=notes, is_sampled=is_sampled)
            yield outcome if batch is batches[-1] else replace(outcome, warnings=[SEARCH_INCOMPLETE])


def estimate_search_cost(train: TrainingSet, problem: SelectionProblem) -> float:
    return sum(plan_search(train, problem, model).cost for model in problem.models)


def search_in_fold(choose: ChoiceFunction, train: TrainingSet, problem: SelectionProblem) -> dict[str, Subsets]:
    get_forecaster, subsets = cache(lambda: make_forecaster(train, problem)), {}
    for model in problem.selected_models:
        plan = _plan_work(choose, train, problem, model)
        result = _search_model(partial(_run_search, choose, train, model, plan, get_forecaster), problem, model)
        subsets[model.name] = Subsets(
            result.subset, result.subset if result.estimated_subset is None else result.estimated_subset
        )
    return subsets


def _plan_work(
    choose: ChoiceFunction, train: TrainingSet, problem: SelectionProblem, model: RequestedModel
) -> SearchPlan:
    """The best subset within limits needs no comparison with all columns, so a sizing order needs no splits."""
    if choose is not find_best_subset:
        return plan_search(train, problem, model)
    if problem.space.has_limits and (name := get_sizing_order(model)):
        return SearchPlan([], estimate_order_cost(train, model, name, train.n_rows))
    is_ensemble = model.family in ENSEMBLE_MODELS and not problem.splits
    return plan_search(train, problem, model)._replace(initial_fold_count=ENSEMBLE_FOLD_COUNT if is_ensemble else None)


def _select_without_search(train: TrainingSet, problem: SelectionProblem, model: RequestedModel) -> _SearchResult:
    space, name = problem.space, str(get_sizing_order(model))
    ordering = ConstrainedPath(train, name, space, problem.seed).ordering
    subset = space.take_prefix(ordering.columns, max(ordering.useful_count or 0, int(not space.required)), train)
    return _SearchResult(subset, (name, {}))


def _search_model(
    run_search: Callable[[SelectionProblem], _SearchResult], problem: SelectionProblem, model: RequestedModel
) -> _SearchResult:
    """On a noisy table, trees overfit to cheap columns, and the fewest columns can cost less than a search by cost."""
    space, result = problem.space, run_search(problem)
    if not (space.is_sized_by_cost and model.family in TREE_MODELS):
        return result
    if (cost := space.compute_cost(result.subset)) <= SUFFICIENT_COST_FRACTION * space.unit_costs.sum():
        return result
    by_count = run_search(replace(problem, space=replace(space, minimizes_cost=False)))
    best = by_count if space.compute_cost(by_count.subset) < cost else result
    return best._replace(fit_count=result.fit_count + by_count.fit_count)


def _run_search(
    choose: ChoiceFunction,
    train: TrainingSet,
    model: RequestedModel,
    plan: SearchPlan,
    get_forecaster: Callable[[], Forecaster | None],
    problem: SelectionProblem,
) -> _SearchResult:
    def list_rankings() -> list[SelectorSpec]:
        if forecaster := get_forecaster():
            return forecaster.advisors[model.name].list_ranking_selectors()
        return [(WIDE_TABLE_SELECTOR, {})] if problem.has_forecast else []

    if not plan.splits:
        return _select_without_search(train, problem, model)
    all_columns = np.arange(train.width)
    try:
        search = SizeSearch(train, problem, model, plan)
    except InputError as error:
        if len(problem.models) == 1 or problem.space.has_limits:
            raise
        return _SearchResult(all_columns, failure=str(error))
    choice = choose(search, list_rankings)
    tolerance = choice.tolerance if choice.is_within_tolerance else None
    subset, size = (choice.best_estimate and search.select_final_subset(choice.best_estimate, tolerance)) or (None, 0)
    failure = next(iter(search.failures), "")
    if subset is None:
        if problem.space.has_limits:
            raise InputError(f"{model.name} failed on every subset that meets the constraints: {failure}")
        choice = Choice(None, None, choice.tolerance)
    points = search.describe_curve(choice.best_estimate.curve) if choice.best_estimate else []
    result = _SearchResult(all_columns, ("none", {}), choice, subset, search.fit_count, failure, points)
    if choice.chosen is None or subset is None:
        return result
    curve, settings = choice.chosen.curve, dict(choice.chosen.curve.settings)
    if problem.space.is_sized_by_cost:
        settings[COST_SIZE] = size
    if not (plan.is_multifold or problem.splits):
        settings[FOLD_INDEX] = plan.first_fold_index
    fold_subsets = search.select_subsets(curve, choice.chosen.size)
    return result._replace(subset=subset, selector=(curve.selector, settings), fold_subsets=fold_subsets)


def _build_selection(
    name: str, result: _SearchResult, train: TrainingSet, problem: SelectionProblem, forecaster: Forecaster | None
) -> Selection:
    (_, estimate, tolerance, is_within_tolerance), subset = result.choice, result.subset
    selector, settings = result.selector
    advice = build_advice(name, forecaster, problem, subset, selector, str(len(subset)))
    advice = replace(
        advice, checked_fits=result.fit_count, tolerance=tolerance, curve=advice.curve or list(result.curve)
    )
    if advice.selector != "none":
        advice = replace(advice, settings=dict(settings), droppable=(train.width - len(subset)) * is_within_tolerance)
        if len(result.fold_subsets) > 1:
            sample = subsample_rows(train, MAX_LANDMARK_ROWS, MAX_LANDMARK_CELLS, problem.seed)
            advice = replace(advice, **describe_stability(sample, subset, result.fold_subsets))
    elif result.fit_count and not forecaster:
        advice = replace(advice, verdict="no-gain")
    if estimate and tolerance is not None and result.estimated_subset is not None:
        columns, loss = problem.space.list_names(result.estimated_subset), round_score(-estimate.gain.mean)
        advice = replace(
            advice, compact=LossEstimate(columns, loss, estimate.gain.get_interval(-1), CONFIDENCE, is_within_tolerance)
        )
    return Selection(advice, failure=result.failure)
