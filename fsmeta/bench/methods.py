"""The selector, size and model combinations that a study compares, each with the key of its results."""

import json
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from fsmeta import models, selectors
from fsmeta.bench.config import DEFAULT_MODELS, EstimatorEntry, ModelEntry, Study
from fsmeta.data.tasks import get_task
from fsmeta.evaluation.methods import TUNED, EstimatorSpec, Method
from fsmeta.exceptions import InputError, make_unknown_name_error
from fsmeta.metrics import get_metric
from fsmeta.registry import PluginSourceBundle
from fsmeta.selectors.sizes import ALL, AUTO
from fsmeta.versions import hash_json

_PACKAGES = {"selectors": selectors, "models": models}

type EntryKey = tuple[str, str]  # A key of `_PACKAGES`, and a label.


class MethodGrid:
    """A study's methods for the datasets of one task.

    The constructor rejects an invalid study. A selector or model that cannot be constructed for `task` is listed in
    `errors` instead, because it may suit the other task.
    """

    def __init__(self, study: Study, home: Path, task: str = "classification") -> None:
        self.task, self.study = task, (study := _apply_task_defaults(study, task))
        self.plugin_sources = PluginSourceBundle.from_specs(
            [entry.model_dump() for entry in (*study.selectors, *study.models)], home
        )
        self.errors: dict[EntryKey, str] = {}
        with self.plugin_sources.install_sources():
            self._fingerprints = {kind: self._validate_entries(kind) for kind in _PACKAGES}
            selector_specs = [self._build_selector_spec(entry) for entry in study.selectors]
        model_specs = [_build_spec(entry) for entry in study.models]
        self._resolve_protocol(any(len(spec.settings) > 1 for spec in (*selector_specs, *model_specs)))
        self._check_model_restrictions(selector_specs)
        self.methods = list(self._iter_methods(selector_specs, model_specs))

    def describe_study(self) -> dict[str, Any]:
        """Return the resolved study for the manifest, which lists the datasets separately."""
        study = self.study.model_dump(mode="json", exclude={"datasets"})
        for kind, fingerprints in self._fingerprints.items():
            for entry in study[kind]:
                entry["code"] = fingerprints[entry["label"]]
        return study

    def find_unsupported(self, has_weights: bool) -> dict[EntryKey, str]:
        """Return the reason for each selector and model that cannot run on a dataset of this task."""
        reasons = {}
        for kind in _PACKAGES if has_weights else ():
            for entry in getattr(self.study, kind):
                try:
                    with self.plugin_sources.install_sources():
                        if kind == "models":
                            models.registry.check_support(entry.name, self.task, has_weights, entry.settings)
                        else:  # The settings of a selector can name a learner that takes no weights.
                            self._make_estimator(selectors, entry).check_support(self.task, has_weights)
                except InputError as error:
                    reasons[kind, entry.label] = str(error)
        return reasons | self.errors

    def _validate_entries(self, kind: str) -> dict[str, str]:
        """Expand each entry's grid, instantiate it once, and return the code fingerprints by label."""
        package, fingerprints = _PACKAGES[kind], {}
        for entry in getattr(self.study, kind):
            if entry.label in fingerprints:
                raise InputError(f"The study has two {kind} called {entry.label!r}. Give one of them a `label`.")
            package.registry.load_factory(entry.name)
            try:
                default = package.registry.get_grid(entry.name) if entry.grid is True else {}
                entry.grid = _get_grid(entry) or {name: default[name] for name in default if name not in entry.settings}
                self._make_estimator(package, entry)
            except InputError as error:
                entry.grid, self.errors[kind, entry.label] = _get_grid(entry), str(error)
            fingerprints[entry.label] = package.registry.compute_fingerprint(entry.name, entry.settings | entry.grid)
        return fingerprints

    def _make_estimator(self, package: Any, entry: EstimatorEntry) -> Any:
        return package.make(entry.name, task=self.task, **json.loads(_build_spec(entry).settings[0]))

    def _build_selector_spec(self, entry: EstimatorEntry) -> EstimatorSpec:
        if "k" in entry.settings or "k" in _get_grid(entry):
            raise InputError(f"Give the sizes of the selector {entry.label!r} as `sizes`, not as the setting k.")
        if entry.name == "none":
            entry.sizes = [ALL]
        elif entry.label == "none":
            raise InputError("The label 'none' is reserved for the baseline, which keeps all columns.")
        elif entry.sizes is None:
            is_valid = ("selectors", entry.label) not in self.errors
            picks_own_size = is_valid and self._make_estimator(selectors, entry).picks_own_size
            entry.sizes = [AUTO] if picks_own_size else self.study.sizes
        return _build_spec(entry, entry.sizes)

    def _resolve_protocol(self, has_grid: bool) -> None:
        tuning = self.study.tuning
        needs_tuning = has_grid or tuning.size
        if needs_tuning and tuning.protocol == "fixed":
            raise InputError("The tuning protocol is 'fixed', but the study has a grid or tunes the size.")
        tuning.protocol = tuning.protocol or ("nested" if needs_tuning else "fixed")

    def _check_model_restrictions(self, selector_specs: list[EstimatorSpec]) -> None:
        labels = [spec.label for spec in selector_specs]
        sizes = dict.fromkeys(size for spec in selector_specs for size in spec.sizes)
        for entry in self.study.models:
            for kind, requested, known in (("selector", entry.selectors, labels), ("size", entry.sizes, list(sizes))):
                for name in set(requested or ()) - set(known):
                    raise make_unknown_name_error(f"{kind} of the model {entry.label!r} called", name, known)

    def _iter_methods(self, selector_specs: list[EstimatorSpec], model_specs: list[EstimatorSpec]) -> Iterator[Method]:
        tuning = self.study.tuning
        for selector in selector_specs:
            sizes = [TUNED] if tuning.size and len(selector.sizes) > 1 else selector.sizes
            for size, (entry, model) in product(sizes, zip(self.study.models, model_specs, strict=True)):
                if size != ALL and entry.selectors is not None and selector.label not in entry.selectors:
                    continue
                if size not in (ALL, AUTO, TUNED, *(entry.sizes or sizes)):
                    continue
                method = Method(selector, size, model)
                # The values and their order define the stored method_key.
                key_parts: list[Any] = [
                    [selector.label, selector.name, selector.settings, self._fingerprints["selectors"][selector.label]],
                    selector.sizes if size == TUNED else size,
                    [model.label, model.name, model.settings, self._fingerprints["models"][model.label]],
                    self.study.seed,
                ]
                if len(method.list_choices()) > 1:  # The protocol is irrelevant without tuning.
                    key_parts.append([tuning.protocol, tuning.metric, tuning.folds * (tuning.protocol == "nested")])
                yield method._replace(key=hash_json(*key_parts))


def _apply_task_defaults(study: Study, task: str) -> Study:
    """Return a copy of `study` with the baseline, and with the default selectors, models and metric of `task`."""
    study, is_given = study.model_copy(deep=True), study.model_fields_set.__contains__
    if not is_given("selectors"):
        study.selectors = [entry for entry in study.selectors if task in selectors.registry.get_entry(entry.name).tasks]
    if not is_given("models"):
        study.models = [ModelEntry(name=name) for name in DEFAULT_MODELS[task]]
    study.selectors = [entry for entry in study.selectors if entry.task in (None, task)]
    study.models = [entry for entry in study.models if entry.task in (None, task)]
    if not any(entry.label == "none" for entry in study.selectors):
        study.selectors.insert(0, EstimatorEntry(name="none"))
    if study.tuning.metric is None or get_metric(study.tuning.metric).task != task:
        study.tuning.metric = get_task(task).default_metric
    return study


def _get_grid(entry: EstimatorEntry) -> dict[str, Any]:
    return entry.grid if isinstance(entry.grid, dict) else {}


def _build_spec(entry: EstimatorEntry, sizes: Sequence[str] = ()) -> EstimatorSpec:
    return EstimatorSpec.from_grid(entry.label, entry.name, entry.settings, _get_grid(entry), sizes)
