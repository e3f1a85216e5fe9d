"""Check a request against a dataset, and resolve its models, metric, folds and constraints. Nothing is fitted here."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fsmeta.advise.estimator_input import adapt_model
from fsmeta.advise.measurement import TestSet
from fsmeta.advise.models import list_deviance_models, list_task_models, resolve_models, select_scorable_models
from fsmeta.advise.outer_splits import inherit_split_structure, make_outer_splits
from fsmeta.advise.problem import SelectionProblem
from fsmeta.advise.request import Request
from fsmeta.advise.sparse_input import SPARSE_LIMITS, SPARSE_NOTE, choose_default_models
from fsmeta.advise.strategies import STRATEGIES
from fsmeta.advise.strategies.base import Strategy
from fsmeta.advise.strategies.named_selector import NamedSelectorStrategy
from fsmeta.data.column_space import ColumnSpace
from fsmeta.data.constraints import build_column_space, check_feasibility
from fsmeta.data.dataset import Dataset
from fsmeta.data.exposure import apply_exposure, convert_to_rates, split_exposure
from fsmeta.data.source_view import SourceView
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.scoring import resolve_scorer
from fsmeta.exceptions import InputError
from fsmeta.io.column_names import find_column
from fsmeta.meta.model import SHIPPED_DIRECTORIES, load_model
from fsmeta.meta.predictor import Predictor
from fsmeta.selectors.sizes import resolve_size


@dataclass(frozen=True, eq=False)
class Run:
    dataset: Dataset
    request: Request
    strategy: Strategy
    full_set: TrainingSet
    problem: SelectionProblem  # Its space withholds the suspects that are likely leaks.
    other_space: ColumnSpace | None  # That of the opposite reading of the suspects.
    test_set: TestSet | None
    has_column_names: bool


def prepare_run(
    dataset: Dataset,
    request: Request,
    test_set: TestSet | None = None,
    source: SourceView | None = None,
    exposure: pd.Series | None = None,
) -> Run:
    """`source` has the rows and features of `dataset`. `exposure` has its values, if it is not a column."""
    task, seed, messages, metric = dataset.task, request.random_state, list[str](), request.metric
    dataset = replace(dataset, columns=replace(dataset.columns, source=source))
    predictors: dict[str, Predictor] = {}
    if has_exposure := exposure is not None or request.constraints.exposure is not None:
        has_counts = bool((dataset.y == np.rint(dataset.y)).all() and np.median(dataset.y[dataset.y > 0]) < 100)
        metric = metric or ("poisson_deviance" if has_counts else "tweedie_deviance")
        known = list_deviance_models(request.model, has_counts)
        dataset, test_set = _convert_to_rates(dataset, test_set, request.constraints.exposure, exposure)
    elif request.meta_model is None and task.name not in SHIPPED_DIRECTORIES:
        known = list_task_models(task)
    else:
        predictors = load_model(request.meta_model, task.name).predictors
        known = {name: (name, predictor.settings) for name, predictor in predictors.items()}
    full_set, splits = dataset.to_training_set(), None
    if request.cv is not None:
        splits = make_outer_splits(full_set, request.cv, dataset.source_rows, seed, messages)
        full_set = inherit_split_structure(full_set, request.cv, splits)
    scorer = resolve_scorer(metric, full_set)
    models = resolve_models(request.model, known, predictors, task, seed)
    models = select_scorable_models(models, scorer, full_set, request.model is not None, messages)
    if full_set.is_sparse:  # The meta-model was trained on dense tables only.
        models = [each._replace(predictor=None, has_sparse_table=True) for each in models]
        notes = [*dataset.notes, SPARSE_NOTE]
        models = choose_default_models(models, full_set, notes) if request.model is None else models
        dataset = replace(dataset, notes=notes)
    models = [adapt_model(each, dataset, full_set) if scorer.takes_source or not each.spec else each for each in models]

    strategy = STRATEGIES[request.goal] if request.selector is None else NamedSelectorStrategy(request.selector)
    suspects = {name: reason for name, reason in dataset.suspects.items() if name in dataset.columns.names}
    suspects = {name: reason for name, reason in suspects.items() if name not in dataset.kept}
    suspects = suspects if len(suspects) < full_set.width else {}
    leaks = {name: reason for name, reason in suspects.items() if name in dataset.likely_leaks}
    space = _build_space(dataset, request, strategy, leaks)
    other_space = _build_space(dataset, request, strategy, {} if leaks else suspects) if suspects else None
    problem = SelectionProblem(models, scorer, space, seed, request.tolerance, request.fdr, has_exposure, splits=splits)
    limits = (SPARSE_LIMITS if full_set.is_sparse else problem.limits).bind_class_count(full_set.n_classes)
    problem = replace(problem, is_measured=request.measure, limits=limits)
    dataset = replace(dataset, columns=replace(dataset.columns, source=None), warnings=[*dataset.warnings, *messages])
    has_column_names = source is None or source.container not in ("numpy", "sparse")
    return Run(dataset, request, strategy, full_set, problem, other_space, test_set, has_column_names)


def _build_space(dataset: Dataset, request: Request, strategy: Strategy, withheld: dict[str, str]) -> ColumnSpace:
    k = request.constraints.k
    max_count = None if k is None else resolve_size(k, dataset.columns.width - len(withheld))
    options = {"requires_covariates": strategy.requires_covariates, "minimizes_cost": strategy.minimizes_cost}
    space = build_column_space(dataset, request.constraints, withheld, max_count, **options)
    if space.has_limits:
        check_feasibility(
            space, dataset.to_training_set().take_columns(np.flatnonzero(np.isin(dataset.columns.names, space.names)))
        )
    return space


def _convert_to_rates(
    dataset: Dataset, test_set: TestSet | None, name: str | None, values: Any
) -> tuple[Dataset, TestSet | None]:
    def replace_target(features: Any, y: np.ndarray) -> Any:
        return replace(features, source=features.source and features.source.replace_target(y))

    name = name and find_column(name, list(dataset.roles))
    if test_set is not None:
        if name is None:
            raise InputError("With a test set, exposure must be the name of a column of both tables.")
        others, exposure = split_exposure(test_set[0], name)
        rows, indices = convert_to_rates(test_set[1], exposure)
        test_set = replace_target(test_set[0].take_columns(others).take_rows(indices), rows.y), rows
    dataset = apply_exposure(dataset, name or values)
    return replace(dataset, columns=replace_target(dataset.columns, dataset.y)), test_set
