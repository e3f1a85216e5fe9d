"""A method: a selector, a subset size and a model, each with the settings to tune over."""

import json
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

TUNED = "tuned"


class EstimatorSpec(NamedTuple):
    """A selector or a model, with each setting of its grid as JSON."""

    label: str
    name: str
    settings: tuple[str, ...]
    sizes: tuple[str, ...] = ()  # For a selector: every subset size that one ranking must cover.

    @classmethod
    def from_grid(
        cls, label: str, name: str, fixed: Mapping[str, Any], grid: Mapping[str, Any], sizes: Sequence[str] = ()
    ) -> EstimatorSpec:
        points = (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))
        settings = dict.fromkeys(json.dumps({**fixed, **point}, sort_keys=True) for point in points)
        return cls(label, name, tuple(settings), tuple(sizes))


class ParameterChoice(NamedTuple):
    selector_settings: str
    size: str
    model_settings: str


class Method(NamedTuple):
    selector: EstimatorSpec
    size: str
    model: EstimatorSpec
    key: str = ""

    def to_row(self) -> dict[str, str]:
        """Return the values that identify the method in scores.parquet, by column name."""
        return {"selector": self.selector.label, "size": self.size, "model": self.model.label, "method_key": self.key}

    def list_choices(self) -> list[ParameterChoice]:
        sizes = self.selector.sizes if self.size == TUNED else [self.size]
        return [ParameterChoice(*each) for each in product(self.selector.settings, sizes, self.model.settings)]
