"""Rewrite the settings of an estimator that refer to columns, so that it can be fitted on a subset of them."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import OneToOneFeatureMixin
from sklearn.compose import ColumnTransformer
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer, KBinsDiscretizer, OneHotEncoder, OrdinalEncoder, TargetEncoder

from fsmeta.evaluation.boosting_libraries import find_library
from fsmeta.exceptions import InputError, format_names

_PER_COLUMN_SETTINGS = {
    OneHotEncoder: ("categories", "drop"),
    OrdinalEncoder: ("categories",),
    TargetEncoder: ("categories",),
    KBinsDiscretizer: ("n_bins",),
}


class ColumnLayout(NamedTuple):
    """The input columns of one step. Either is None where preceding steps make it unknown until they are fitted."""

    source: Sequence[str] | None = None  # The columns that the step's settings were written for.
    present: Sequence[str] | None = None  # The columns that it gets. A name repeats for each of its encoded columns.

    def resolve_names(self, selection: Any, setting: str) -> list[str]:
        """Return the columns that `selection` refers to, by name, position, slice or mask."""
        if isinstance(selection, slice):
            source, start, stop = self.get_source(setting), selection.start, selection.stop
            start = source.index(self.resolve_names(start, setting)[0]) if isinstance(start, str) else start
            stop = source.index(self.resolve_names(stop, setting)[0]) + 1 if isinstance(stop, str) else stop
            return list(source[start : stop : selection.step])
        items: list[Any] = [selection] if isinstance(selection, str | Integral) else list(selection)
        if items and isinstance(items[0], bool | np.bool_):
            return [name for name, is_set in self.map_values(items, setting).items() if is_set]
        try:
            names = [str(item) if isinstance(item, str) else self.get_source(setting)[item] for item in items]
        except IndexError:
            count = len(self.get_source(setting))
            raise InputError(f"{setting} has a position beyond the {count} columns of its input: {items}.") from None
        if self.source is not None and (unknown := sorted(set(names) - set(self.source))):
            raise InputError(f"{setting} names columns that its input lacks: {format_names(unknown)}.")
        return names

    def map_values(self, values: Any, setting: str) -> dict[str, Any]:
        """Key by column name a setting that is a mapping, or a sequence with one value for each column."""
        if isinstance(values, Mapping):
            return dict(zip(self.resolve_names(list(values), setting), values.values(), strict=True))
        if len(values) != len(source := self.get_source(setting)):
            raise InputError(f"{setting} has {len(values)} values, but its input has {len(source)} columns.")
        return dict(zip(source, values, strict=True))

    def find_positions(self, names: Sequence[str]) -> list[int]:
        """Return the positions of those of `names` that are present, in the order of `names`."""
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.present or ()):
            positions.setdefault(name, []).append(position)
        return [position for name in names for position in positions.get(name, ())]

    def take_names(self, names: Sequence[str]) -> ColumnLayout:
        if self.present is None:
            return ColumnLayout(names)
        return ColumnLayout(names, [self.present[position] for position in self.find_positions(names)])

    def get_source(self, setting: str) -> Sequence[str]:
        if self.source is None or self.present is None:
            raise InputError(
                f"{setting} refers to columns by position, after a step whose output positions depend on the selected "
                "columns. Refer to them by name, and call set_output(transform='pandas') on the pipeline."
            )
        return self.source


def restrict_settings(estimator: Any, layout: ColumnLayout) -> ColumnLayout:
    """Rewrite `estimator` and the estimators in it, in place, for `layout`. Return the layout of its output."""
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps:
            layout = restrict_settings(step, layout)
        return layout
    if isinstance(estimator, ColumnTransformer):
        return _restrict_column_transformer(estimator, layout)
    if not hasattr(estimator, "get_params"):  # "passthrough" or None.
        return layout
    if changes := compute_column_settings(estimator, layout):
        estimator.set_params(**changes)
    for child in _list_children(estimator):
        restrict_settings(child, layout)
    return layout if _is_one_to_one(estimator) else ColumnLayout()


def compute_column_settings(estimator: Any, layout: ColumnLayout) -> dict[str, Any]:
    """Return the new values of the settings of `estimator` itself that refer to columns."""
    parameters, library = estimator.get_params(deep=False), find_library(estimator)
    own_keys = next((keys for cls, keys in _PER_COLUMN_SETTINGS.items() if isinstance(estimator, cls)), ())
    defaults = library.per_column_defaults if library else {"monotonic_cst": 0, **dict.fromkeys(own_keys)}
    changes: dict[str, Any] = {}
    for key, value in parameters.items():
        setting = f"{type(estimator).__name__}.{key}"
        if value is None or isinstance(value, Integral) or (isinstance(value, str) and value.isidentifier()):
            continue  # A value for all columns, or a keyword such as "auto".
        if key in defaults:
            values = layout.map_values(_parse_values(value) if isinstance(value, str) else value, setting)
            changes[key] = [values.get(name, defaults[key]) for name in layout.present or ()]
        elif library and key in library.column_lists:
            changes[key] = layout.find_positions(layout.resolve_names(parse_columns(value), setting))
        elif library and key in ("interaction_constraints", "interaction_cst"):
            groups = map(parse_columns, re.findall(r"\[([^][]*)\]", value) if isinstance(value, str) else value)
            changes[key] = [layout.find_positions(layout.resolve_names(group, setting)) for group in groups]
    if layout.present is None:  # The settings are by name, and are rewritten when the names are known.
        return {}
    return {key: library.format_setting(key, value) for key, value in changes.items()} if library else changes


def list_components(estimator: Any) -> list[Any]:
    """Return `estimator` and every estimator in it."""
    values = estimator.get_params(deep=True).values()
    return [estimator, *(value for value in values if hasattr(value, "get_params") and not isinstance(value, type))]


def has_column_settings(estimator: Any) -> bool:
    """Return whether the settings of `estimator` itself refer to columns."""
    try:
        return isinstance(estimator, ColumnTransformer) or bool(
            compute_column_settings(estimator, ColumnLayout(None, ()))
        )
    except InputError:  # A setting is by position, which cannot be resolved without source names.
        return True


def parse_columns(value: Any) -> Any:
    """Parse LightGBM's text forms of a list of columns, "0,2" and "name:a,b". Return any other value unchanged."""
    if not isinstance(value, str):
        return value
    return value.removeprefix("name:").split(",") if value.startswith("name:") else json.loads(f"[{value}]")


def _parse_values(text: str) -> Any:
    """Parse the text forms of a value for each column: "(1,0,-1)", or CatBoost's "0:1,age:-1"."""
    if ":" not in text:
        return json.loads(f"[{text.strip('()[], ')}]")
    pairs = (item.strip().rsplit(":", 1) for item in text.split(","))
    return {int(key) if key.isdecimal() else key: json.loads(value) for key, value in pairs}


def _list_children(estimator: Any) -> list[Any]:
    """Return the estimators to which a meta-estimator passes its input columns."""
    if isinstance(estimator, FeatureUnion):
        return [child for _, child in estimator.transformer_list]
    members = [child for _, child in getattr(estimator, "estimators", ())]
    return [*members, getattr(estimator, "estimator", None), getattr(estimator, "regressor", None)]


def _is_one_to_one(transformer: Any) -> bool:
    if isinstance(transformer, SimpleImputer | KNNImputer):
        return not transformer.add_indicator
    if isinstance(transformer, TargetEncoder):  # Otherwise it may have an output for each class.
        return transformer.target_type in ("binary", "continuous")
    if isinstance(transformer, FunctionTransformer):
        return transformer.feature_names_out == "one-to-one"
    return isinstance(transformer, OneToOneFeatureMixin)


def _restrict_column_transformer(transformer: ColumnTransformer, layout: ColumnLayout) -> ColumnLayout:
    entries, outputs, listed = [], {}, set()
    for name, child, selection in transformer.transformers:
        if callable(selection):
            child_layout = ColumnLayout()
        else:
            names = layout.resolve_names(selection, f"The ColumnTransformer entry {name!r}")
            child_layout, is_scalar = layout.take_names(names), isinstance(selection, str | Integral)
            listed.update(names)
            if layout.present is None:
                selection = partial(_select_present_columns, names, is_scalar)
            else:
                positions = layout.find_positions(names)
                selection = positions[0] if is_scalar and positions else positions
        entries.append((name, child, selection))
        outputs[name] = ColumnLayout([], []) if child == "drop" else restrict_settings(child, child_layout)
    transformer.transformers = entries
    is_static = layout.source is not None and not any(callable(selection) for *_, selection in entries)
    if transformer.remainder != "drop":
        remainder = layout.take_names([name for name in layout.source or () if name not in listed])
        outputs["remainder"] = restrict_settings(transformer.remainder, remainder if is_static else ColumnLayout())
    return _concatenate_layouts(outputs, transformer.verbose_feature_names_out) if is_static else ColumnLayout()


def _concatenate_layouts(outputs: dict[str, ColumnLayout], has_prefix: Any) -> ColumnLayout:
    if not isinstance(has_prefix, bool) or any(None in layout for layout in outputs.values()):
        return ColumnLayout()
    source, present = [], []
    for name, layout in outputs.items():
        prefix = f"{name}__" if has_prefix else ""
        source += [prefix + column for column in layout.source or ()]
        present += [prefix + column for column in layout.present or ()]
    return ColumnLayout(source, present) if len(set(source)) == len(source) else ColumnLayout()


def _select_present_columns(names: list[str], is_scalar: bool, X: Any) -> str | list[str]:
    present = [name for name in names if name in X.columns]
    return present[0] if is_scalar and present else present
