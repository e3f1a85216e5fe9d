"""Cached selections and fits on one fold, shared by all the methods that need them."""

import json
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from fsmeta import models, selectors
from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.row_data import RowData
from fsmeta.data.splits import Split
from fsmeta.data.tasks import get_task
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.fold import Fold
from fsmeta.evaluation.methods import EstimatorSpec
from fsmeta.execution.compilation import call_with_shared_compilation
from fsmeta.failure import Failure
from fsmeta.metrics.predictions import Predictions
from fsmeta.registry import has_shape_formulas, resolve_formulas
from fsmeta.registry.plugins import iter_specs
from fsmeta.selectors.sizes import ALL, AUTO, resolve_size_label

# Called with the key of a step before it runs, and with None before setup that no limit applies to.
type StepCallback = Callable[[Hashable], None]

_warmed_up: set[tuple[Any, str, str]] = set()


class StepError(Exception):
    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.reason)
        self.failure = failure


class Subset(NamedTuple):
    kept: np.ndarray
    bits: bytes
    encoded_width: int
    requested_count: int | None
    seconds: float


class FitResult(NamedTuple):
    scores: dict[str, float]
    fit_seconds: float
    predict_seconds: float
    predictions: Predictions | None


@dataclass(eq=False)
class FoldEvaluator:
    fold: Fold
    seed: int
    failed_steps: Mapping[Hashable, Failure] = field(default_factory=dict)  # Steps that ended an earlier process.
    inner_index: int | None = None  # The index of an inner fold.
    keeps_predictions: bool = False
    on_step: StepCallback = lambda step: None
    _cache: dict[Hashable, Any] = field(default_factory=dict)

    def select_columns(self, spec: EstimatorSpec, settings: str, size: str) -> Subset:
        if (key := (spec.name, spec.sizes, settings, size)) not in self._cache:
            self._cache[key] = self._compute_subset(spec, settings, size)
        return self._cache[key]

    def fit_model(self, spec: EstimatorSpec, settings: str, subset: Subset) -> FitResult:
        def compute_result(estimator: Any) -> FitResult:
            predictions, *seconds = self.fold.fit_predict_timed(estimator, subset.kept)
            if predictions.has_nan():
                raise ValueError("The model predicted NaN or infinity.")
            stored = predictions if self.keeps_predictions else None
            return FitResult(self.fold.compute_scores(predictions), seconds[0], seconds[1], stored)

        if spec.name in models.registry.built_in:
            settings = _resolve_settings(spec.name, settings, self.fold.train.n_rows, subset.encoded_width)
        return self._run_step(models, spec.name, settings, subset.bits, compute_result)

    def _compute_subset(self, spec: EstimatorSpec, settings: str, size: str) -> Subset:
        train = self.fold.train
        requested = resolve_size_label(size, train.width)
        count = min(requested, train.width)
        counts = tuple(sorted({min(resolve_size_label(each, train.width), train.width) for each in spec.sizes}))
        if size == ALL:
            kept, seconds = np.arange(count), 0.0
        else:
            counts = counts if self._get_template(selectors, spec.name, settings).nests else (count,)

            def compute_result(selector: Any) -> Any:
                return train.time_call(lambda: selector.rank_columns(train, counts))

            ranking, seconds = self._run_step(selectors, spec.name, settings, counts, compute_result)
            kept, seconds = ranking.get_subset(count), seconds - ranking.spare_seconds.get(count, 0.0)
        mask = np.zeros(train.width, dtype=bool)
        mask[kept] = True
        encoded_width = len(train.encoding.get_encoded_indices(kept))
        return Subset(kept, np.packbits(mask).tobytes(), encoded_width, None if size == AUTO else requested, seconds)

    def _run_step[Result](
        self, package: Any, name: str, settings: str, detail: Hashable, compute_result: Callable[[Any], Result]
    ) -> Result:
        """Return the cached result of `compute_result(estimator)`. A failure is cached too, and raises `StepError`."""
        step = (self.inner_index, package.registry.kind, name, settings, detail)
        if step not in self._cache:
            try:
                if step in self.failed_steps:
                    raise StepError(self.failed_steps[step])
                template = self._get_template(package, name, settings)
                self.on_step(step)
                self._cache[step] = compute_result(deepcopy(template))
            except (Exception, SystemExit) as error:
                status, reason = error.failure if isinstance(error, StepError) else Failure.from_exception(error)
                self._cache[step] = Failure(status, f"{package.registry.kind} {name}: {reason}")
        if isinstance(self._cache[step], Failure):
            raise StepError(self._cache[step])
        return self._cache[step]

    def _get_template(self, package: Any, name: str, settings: str) -> Any:
        if (key := (package, name, settings)) not in self._cache:
            self.on_step(None)
            self._cache[key] = _build_template(package, name, settings, self.seed, self.fold.train.task.name)
        return self._cache[key]


@lru_cache(maxsize=4096)
def _resolve_settings(model: str, settings: str, row_count: int, width: int) -> str:
    """Evaluate formulas ahead of `ShapeDependentClassifier`, so that those with equal values share a cache key."""
    parameters = {**models.registry.get_entry(model).settings, **json.loads(settings)}
    if not has_shape_formulas(parameters):
        return settings
    return json.dumps(resolve_formulas(parameters, row_count, width), sort_keys=True)


@lru_cache(maxsize=4096)
def _build_template(package: Any, name: str, settings: str, seed: int, task: str) -> Any:
    """Build an estimator to copy. Imports and JIT compilation happen here, outside any timing or timeout."""
    parameters = json.loads(settings)
    estimator = package.make(name, task=task, **{"random_state": seed, **parameters})
    fold = call_with_shared_compilation(lambda: _build_warmup_fold(task))
    if (
        (package, name, task) not in _warmed_up
        and name in package.registry.built_in
        and not any(iter_specs(parameters))
    ):
        _warmed_up.add((package, name, task))
        call_with_shared_compilation(lambda: _fit_warmup_fold(package, deepcopy(estimator), fold))
    return estimator


def _fit_warmup_fold(package: Any, estimator: Any, fold: Fold) -> None:
    with suppress(Exception):  # The settings may not suit 30 rows; a real error recurs in the real fit.
        if package is selectors:
            estimator.rank_columns(fold.train, [2])
        else:
            fold.fit_predict(estimator, np.arange(3))


@cache
def _build_warmup_fold(task_name: str) -> Fold:
    """Build a tiny fold on which to load compiled code."""
    y = np.arange(40) % 2
    values = np.asfortranarray(np.random.default_rng(0).normal(size=(40, 4)) + y[:, None])
    values[:, 3] = y
    task = get_task(task_name)
    rows = RowData(y if task.has_classes else values[:, 0] + values[:, 1])
    training_set = TrainingSet(FeatureMatrix(values, "abcd", {3: "xy"}), rows, task)
    fold = Fold(training_set, Split(np.arange(30), np.arange(30, 40)))
    fold.compute_scores(task.predict_baseline(rows, len(fold.test_y), fold.n_classes))
    return fold
