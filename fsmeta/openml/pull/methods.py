"""The selector, size and model of a pulled run, and their recovery from fsmeta's own flows."""

import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

from fsmeta import models, selectors
from fsmeta.data.tasks import get_task
from fsmeta.evaluation.methods import TUNED
from fsmeta.openml.flows import FLOW_PREFIX
from fsmeta.openml.pipeline import BenchmarkPipeline
from fsmeta.openml.pull.listings import Setup
from fsmeta.registry import Registry
from fsmeta.registry.plugins import iter_specs
from fsmeta.selectors.sizes import ALL, resolve_size_label
from fsmeta.versions import hash_json


@dataclass(frozen=True)
class Component:
    """A selector or a model. Runs share one if it has the same `key`."""

    label: str
    name: str
    settings: dict[str, Any] = field(default_factory=dict)
    grid: dict[str, Any] = field(default_factory=dict)
    variant: dict[str, Any] = field(default_factory=dict)  # Whatever else changes its results.
    is_external: bool = False  # Its name and settings are untrusted text, from which no code may be loaded.

    @cached_property
    def key(self) -> str:
        return hash_json(self.name, self.settings, self.grid, self.variant)

    @property
    def is_tuned(self) -> bool:
        return prod(map(len, self.grid.values())) > 1 or "sizes" in self.variant


NO_SELECTION = Component("none", "none")
UNIDENTIFIED_SELECTION = Component("unidentified selection", "OpenML flow with a selector inside", is_external=True)


class PulledMethod(NamedTuple):
    selector: Component
    size: str
    model: Component
    seed: int | None = None  # None for a flow that is not fsmeta's.

    @property
    def key(self) -> str:
        return hash_json(self.selector.key, self.size, self.model.key)

    def rebase_seed(self, directory_seed: int) -> PulledMethod:
        """Make any other seed a setting of the model, so that the run is compared with a baseline of its own seed."""
        if self.seed in (None, directory_seed):
            return self
        settings = {"random_state": self.seed, **self.model.settings}
        return self._replace(
            model=replace(self.model, settings=settings, variant=self.model.variant | {"seed": self.seed})
        )

    def has_probabilities(self) -> bool:
        """Return False only for a built-in classifier without `predict_proba`."""
        if self.model.is_external:
            return True
        try:
            return hasattr(models.make(self.model.name, **self.model.settings), "predict_proba")
        except TypeError, ValueError:  # The uploader's settings may be invalid.
            return True


def parse_own_setup(setup: Setup, uploader: int) -> PulledMethod | None:
    """Invert `serialize_parameters`. Return None if `setup` is not a valid setup of a BenchmarkPipeline flow."""
    if not setup.flow_name.startswith(FLOW_PREFIX):
        return None
    try:
        values = BenchmarkPipeline().get_params() | {each.name: json.loads(each.value) for each in setup.parameters}
        is_size_tuned = isinstance(values["size"], list)
        sizes = [str(size) for size in (values["size"] if is_size_tuned else [values["size"]])]
        for size in sizes:
            resolve_size_label(size, 1)
        selector = _parse_component(selectors.registry, values, uploader, {"sizes": sizes} if is_size_tuned else {})
        model = _parse_component(models.registry, values, uploader, {})
        size = TUNED if is_size_tuned else sizes[0]
        return PulledMethod(NO_SELECTION if size == ALL else selector, size, model, int(values["random_state"]))
    except ValueError, TypeError, AttributeError, OverflowError, RecursionError:
        return None


def _parse_component(registry: Registry, values: dict[str, Any], uploader: int, variant: dict[str, Any]) -> Component:
    name = values[registry.kind]
    encoded = values[f"{registry.kind}_settings"], values[f"{registry.kind}_grid"]
    settings, grid = (dict(json.loads(value) if isinstance(value, str) else value or {}) for value in encoded)
    specs = list(iter_specs([name, settings, grid]))
    if any(".py:" in spec for spec in specs):  # Two users' files of one name are different code.
        variant = variant | {"uploader": uploader}
    is_external = bool(specs) or name not in registry.entries
    component = Component(name.rpartition(":")[2], name, settings, grid, variant, is_external)
    if not component.is_tuned:
        return component
    metric = None if values["tuning_metric"] == get_task(values["task"]).default_metric else values["tuning_metric"]
    tuning = {"protocol": "nested", "metric": metric, "folds": values["tuning_folds"], "size": "sizes" in variant}
    return replace(component, variant=variant | {"tuning": tuning})
