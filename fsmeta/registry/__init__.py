"""Registries that map names to lazily imported selectors and models."""

from fsmeta.registry.capabilities import ALL_TASKS, REGRESSION_ONLY, SURVIVAL_ONLY, Capabilities
from fsmeta.registry.entries import Grid, Registry, RegistryEntry
from fsmeta.registry.parameters import NestedParamsMixin, has_shape_formulas, resolve_formulas
from fsmeta.registry.plugins import PluginSourceBundle, is_plugin

__all__ = [
    "ALL_TASKS",
    "REGRESSION_ONLY",
    "SURVIVAL_ONLY",
    "Capabilities",
    "Grid",
    "NestedParamsMixin",
    "PluginSourceBundle",
    "Registry",
    "RegistryEntry",
    "has_shape_formulas",
    "is_plugin",
    "resolve_formulas",
]
