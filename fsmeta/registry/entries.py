"""A registry of built-in entries, installed entry points and plug-in specs."""

import inspect
import json
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import metadata
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Any

from fsmeta.exceptions import InputError, format_names, make_missing_extra_error, make_unknown_name_error
from fsmeta.registry import plugins
from fsmeta.registry.capabilities import ALL_TASKS, CLASSIFICATION_ONLY, Capabilities, inspect_capabilities
from fsmeta.registry.parameters import NestedParamsMixin, resolve_formulas

Grid = Mapping[str, Sequence[Any]]

EXTRA_BY_MODULE = {"skfeature": "skfeature", "river": "weka-like", "wittgenstein": "weka-like"}


@dataclass(frozen=True)
class RegistryEntry:
    path: str  # module:Class
    summary: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    grid: Grid = field(default_factory=dict)  # The default tuning grid.
    family: str = ""
    native_inputs: tuple[str, ...] = ()  # For display: "categories" if not encoded, "missing values" if not imputed.
    required_module: str = ""  # A key of EXTRA_BY_MODULE.
    version: int = 1  # Increment it when the estimator's output changes, to invalidate stored results.
    tasks: tuple[str, ...] = CLASSIFICATION_ONLY  # The names of the supported task types.
    supports_weights: bool = False
    variants: Mapping[str, tuple[str, Mapping[str, Any]]] = field(default_factory=dict)  # Path and settings by task.

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(self.tasks, self.supports_weights)

    def get_path(self, task_name: str) -> str:
        return self.variants[task_name][0] if task_name in self.variants else self.path

    def get_settings(self, task_name: str) -> Mapping[str, Any]:
        return self.variants[task_name][1] if task_name in self.variants else self.settings

    @property
    def available(self) -> bool:
        return not self.required_module or find_spec(self.required_module) is not None


class Registry:
    """Estimators of one `kind`. A `name` argument may also be a plug-in spec: `module:Class` or `path.py:Class`."""

    def __init__(self, kind: str, entries: Mapping[str, RegistryEntry], group: str | None = None) -> None:
        self.kind, self.built_in, self.group = kind, dict(entries), group or f"fsmeta.{kind}s"

    @cached_property
    def entries(self) -> dict[str, RegistryEntry]:
        """The built-in entries followed by installed entry points, which cannot override them."""
        return self.built_in | {
            point.name: RegistryEntry(f"{point.module}:{point.attr}", f"From {point.module}", family="plug-in")
            for point in metadata.entry_points(group=self.group)
            if point.name not in self.built_in
        }

    def list_names(self) -> list[str]:
        """List the entries whose dependencies are installed."""
        return [name for name, entry in self.entries.items() if entry.available]

    def inspect_entries(self) -> dict[str, RegistryEntry]:
        """Return `entries`, with each installed plug-in's capabilities, or its load error as its summary."""
        entries = dict(self.entries)
        for name in entries.keys() - self.built_in.keys():
            try:
                entries[name] = replace(entries[name], **self.get_capabilities(name)._asdict())
            except InputError as error:
                entries[name] = replace(entries[name], summary=str(error))
        return entries

    def get_entry(self, name: str) -> RegistryEntry:
        if plugins.is_plugin(name):
            return RegistryEntry(name, name, family="plug-in")
        if entry := self.built_in.get(name) or self.entries.get(name):
            return entry
        raise make_unknown_name_error(self.kind, name, self.entries)

    def load_factory(self, name: str, task_name: str = "classification") -> Any:
        """Import the class or function that constructs the estimator."""
        entry = self.get_entry(name)
        if not entry.available:
            raise make_missing_extra_error(f"The {self.kind} {name!r}", EXTRA_BY_MODULE[entry.required_module])
        return resolve_name(entry.get_path(task_name)) if name in self.built_in else plugins.load_plugin(entry.path)

    def make_estimator(
        self,
        name: str,
        random_state: int | None,
        settings: Mapping[str, Any],
        task_name: str = "classification",
        *,
        defaults: Mapping[str, Any] | None = None,
    ) -> Any:
        """Construct the estimator. `settings` override `defaults`, which are the entry's unless given."""
        factory = self.load_factory(name, task_name)
        settings = deepcopy(
            {**(self.get_entry(name).get_settings(task_name) if defaults is None else defaults), **settings}
        )
        try:
            accepted = inspect.signature(factory).parameters
            estimator = factory(
                **{key: settings.pop(key) for key in (settings.keys() - {"random_state"}) & set(accepted)}
            )
        except (TypeError, ValueError) as error:
            raise InputError(f"Cannot construct the {self.kind} {name!r}: {error}") from error
        if not hasattr(estimator, "get_params") or not hasattr(estimator, "fit"):
            raise InputError(f"{name} is not a scikit-learn estimator: subclass BaseEstimator and define `fit`.")
        params = estimator.get_params()
        # A class with **kwargs, such as LightGBM's, accepts settings that `get_params` does not list.
        has_kwargs = isinstance(factory, type) and any(param.kind is param.VAR_KEYWORD for param in accepted.values())
        if not isinstance(estimator, NestedParamsMixin) and not has_kwargs and (unknown := settings.keys() - params):
            raise make_unknown_name_error(f"{name} setting", min(unknown), params)
        # Unseeded nested estimators are seeded too, so that results are reproducible.
        seed_keys = [k for k in params if k == "random_state" or (k.endswith("__random_state") and params[k] is None)]
        return estimator.set_params(**{**dict.fromkeys(seed_keys, random_state), **settings})

    def get_capabilities(self, name: str, settings: Mapping[str, Any] | None = None) -> Capabilities:
        """Return what the entry declares. A plug-in is loaded, and one that is a function is called with `settings`."""
        if name in self.built_in:
            return self.built_in[name].capabilities
        plugin = self.load_factory(name)
        if not isinstance(plugin, type):
            accepted = {
                key: value for key, value in (settings or {}).items() if key in inspect.signature(plugin).parameters
            }
            plugin = self.make_estimator(name, 0, resolve_formulas(accepted, 1, 1))
        return inspect_capabilities(plugin)

    def check_support(
        self, name: str, task_name: str, has_weights: bool = False, settings: Mapping[str, Any] | None = None
    ) -> None:
        """Raise InputError, naming the entries that work, unless `name` supports the task type and the weights."""
        self.check_capabilities(repr(name), self.get_capabilities(name, settings), task_name, has_weights)

    def check_capabilities(self, label: str, capabilities: Capabilities, task_name: str, has_weights: bool) -> None:
        """As `check_support`, for an estimator that the message calls `label`."""
        if task_name not in ALL_TASKS:
            raise make_unknown_name_error("task", str(task_name), ALL_TASKS)
        if capabilities.is_sufficient(task_name, has_weights):
            return
        names = [
            name
            for name, entry in self.built_in.items()
            if entry.available and entry.capabilities.is_sufficient(task_name, has_weights)
        ]
        unsupported = "sample weights" if task_name in capabilities.tasks else task_name
        raise InputError(
            f"The {self.kind} {label} does not support {unsupported}. For {task_name}"
            f"{' with sample weights' if has_weights else ''}, choose from: {format_names(names, len(names))}."
        )

    def get_grid(self, name: str) -> dict[str, list[Any]]:
        """Return the default grid, which a plug-in declares as its class attribute `grid`."""
        grid = self.built_in[name].grid if name in self.built_in else getattr(self.load_factory(name), "grid", {})
        return {setting: list(values) for setting, values in grid.items()}

    def compute_fingerprint(self, name: str, settings: Mapping[str, Any] | None = None) -> str:
        """Hash the entry's version and defaults, and the code of every plug-in that `name` or `settings` refers to."""
        entry = self.get_entry(name)
        defaults = json.dumps([entry.version, entry.settings], sort_keys=True)
        specs = plugins.iter_specs([None if name in self.built_in else entry.path, settings])
        return plugins.hash_texts([defaults, *map(plugins.hash_plugin_code, sorted(set(specs)))])

    def is_rebuildable(self, name: str, settings: Mapping[str, Any] | None = None) -> bool:
        """Check whether the estimator can be constructed from installed distributions alone."""
        return all(map(plugins.is_installed, plugins.iter_specs([name, settings])))
