"""The unit of work: all pending methods on one fold of one dataset."""

import warnings
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from fsmeta.data.dataset import Dataset
from fsmeta.data.splits import Split
from fsmeta.evaluation.evaluator import FoldEvaluator, StepError
from fsmeta.evaluation.fold import Fold
from fsmeta.evaluation.methods import Method
from fsmeta.evaluation.tuning import TuningResult, make_inner_evaluators, tune_method
from fsmeta.exceptions import InputError
from fsmeta.execution.job import request_input, start_step
from fsmeta.execution.worker import Limits
from fsmeta.failure import Failure
from fsmeta.metrics.predictions import Predictions
from fsmeta.registry import PluginSourceBundle
from fsmeta.results.schema import serialize_targets

Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class FoldTask:
    dataset: Dataset
    split: Split
    shared_fields: Row  # The values common to its result rows: dataset, repeat, fold and so on.
    methods: list[Method]
    seed: int
    metric: str
    inner_fold_count: int | None  # None chooses settings on the test fold.
    keeps_predictions: bool
    limits: Limits
    plugin_sources: PluginSourceBundle
    failed_steps: dict[Hashable, Failure] = field(default_factory=dict)


def evaluate_fold_task(task: FoldTask) -> Iterator[Row]:
    """Yield one result row for each method that the parent process sends, in order. Runs in a worker."""
    warnings.simplefilter("ignore")  # Thousands of fits would repeat the same few warnings.
    with task.plugin_sources.install_sources():
        yield from _evaluate_methods(task)


def _evaluate_methods(task: FoldTask) -> Iterator[Row]:
    training_set = task.dataset.to_training_set()
    options: dict[str, Any] = {"seed": task.seed, "failed_steps": task.failed_steps, "on_step": start_step}
    outer = FoldEvaluator(Fold(training_set, task.split), keeps_predictions=task.keeps_predictions, **options)

    @cache
    def get_tuning_evaluators() -> list[FoldEvaluator]:
        if task.inner_fold_count is None:
            return [outer]
        try:
            return make_inner_evaluators(outer.fold.train, task.inner_fold_count, **options)
        except InputError as error:
            raise StepError(Failure("error", f"No inner folds: {error}")) from error

    for method in chain.from_iterable(iter(request_input, [])):
        row: Row = {}
        try:
            first, *others = method.list_choices()
            tuned = tune_method(method, get_tuning_evaluators(), task.metric) if others else TuningResult(first)
            selector_settings, size, model_settings = tuned.choice
            row = {"selector_settings": selector_settings, "model_settings": model_settings}
            subset = outer.select_columns(method.selector, selector_settings, size)
            row |= {"n_asked": subset.requested_count, "n_selected": len(subset.kept), "kept": subset.bits}
            averaged = others and task.inner_fold_count is None  # As the thesis did.
            row |= {"select_seconds": tuned.mean_select_seconds if averaged else subset.seconds}
            fit = outer.fit_model(method.model, model_settings, subset)
        except StepError as error:
            yield row | error.failure.to_row()
            continue
        row |= {"status": "ok", "reason": tuned.note, "tune_seconds": tuned.seconds, **fit.scores}
        row |= {"fit_seconds": fit.fit_seconds, "predict_seconds": fit.predict_seconds}
        if fit.predictions is not None:
            row |= _serialize_predictions(fit.predictions, task, training_set.classes)
        yield row


def _serialize_predictions(predictions: Predictions, task: FoldTask, present_classes: np.ndarray) -> Row:
    """Map predictions to the dataset's source rows and declared classes, some of which may have no rows."""
    test, fill_value = task.split.test, 0.0 if predictions.are_probabilities else -np.inf
    confidences = np.full((len(test), len(task.dataset.classes)), fill_value)
    confidences[:, present_classes] = predictions.confidences
    row = {
        "are_probabilities": predictions.are_probabilities,
        "test_rows": task.dataset.source_rows[test].astype(np.int64),
        "confidences": confidences.ravel(),
    }
    predicted = task.dataset.task.decode_target(predictions.labels, present_classes)
    return row | serialize_targets(task.dataset.task.name, task.dataset.y[test], predicted)
