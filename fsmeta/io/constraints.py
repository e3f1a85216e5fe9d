"""The user's constraints on a selection, as given. The command line imports this module at start-up."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self

from fsmeta.exceptions import InputError, format_names
from fsmeta.io.options import ReadOptions
lazy from fsmeta.io.source_table import read_source_table


@dataclass(kw_only=True)
class Constraints:
    """Each field is the argument of `recommend` of the same name."""

    k: int | float | str | None = None
    require: Sequence[str] = ()
    feature_groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    costs: Mapping[str, float] = field(default_factory=dict)
    max_cost: float | None = None
    max_correlation: float | None = None
    adjust: Sequence[str] = ()
    exposure: str | None = None

    @classmethod
    def from_arguments(cls, has_column_names: bool, **arguments: Any) -> Self:
        """Validate the arguments. Without column names, an integer is the index of a column."""

        def convert_name(name: Any) -> str:
            return f"x{name}" if isinstance(name, Integral) and not has_column_names else str(name)

        def convert_names(names: Any) -> list[str]:
            return list(
                map(convert_name, [names] if isinstance(names, str | Integral) else () if names is None else names)
            )

        groups, costs = (_convert_mapping(arguments[key], key) for key in ("feature_groups", "costs"))
        arguments |= {key: convert_names(arguments[key]) for key in ("require", "adjust")}
        arguments["feature_groups"] = {str(group): convert_names(members) for group, members in groups.items()}
        arguments["costs"] = {str(name) if name in groups else convert_name(name): cost for name, cost in costs.items()}
        return cls(**arguments)

    def __post_init__(self) -> None:
        for name, cost in [*self.costs.items(), ("max_cost", self.max_cost or 0)]:
            if not (isinstance(cost, Real) and 0 <= cost < math.inf):
                raise InputError(f"A cost must be a finite number of zero or more; got {cost!r} for {name!r}.")
        if self.max_cost is not None and not self.costs:
            raise InputError("--max-cost needs --costs (in Python, max_cost needs costs).")
        limit = self.max_correlation
        if not (limit is None or (isinstance(limit, Real) and 0 < limit <= 1)):
            raise InputError(f"max_correlation must be above 0 and at most 1, such as 0.7; got {limit!r}.")

    def list_required_columns(self) -> list[str]:
        """Return `require`, with each feature group replaced by its columns."""
        return [name for each in self.require for name in self.feature_groups.get(each, [each])]

    def update_options(self, options: ReadOptions) -> ReadOptions:
        """Return options under which no column that these constraints need is excluded."""
        needed = [*self.list_required_columns(), *self.adjust, *filter(None, [self.exposure])]
        dropped = {name for each in options.drop for name in (each, *each.split(","))}
        if conflicts := dropped.intersection(needed):
            raise InputError(f"{min(conflicts)!r} is dropped, but it is also required, a covariate or the exposure.")
        if self.exposure is not None and options.task == "classification":
            raise InputError("An exposure needs a target of counts or amounts, but the task is classification.")
        task = options.task if self.exposure is None else "regression"
        return replace(options, keep=[*options.keep, *needed], task=task)


def read_feature_groups(path: Path) -> dict[str, list[str]]:
    """Read a table with the columns `column,group`. A row without a group is skipped."""
    groups: dict[str, list[str]] = {}
    for column, group in _read_pairs(path, "column", "group", typed=[]):
        if isinstance(group, str) and group.strip():
            groups.setdefault(group.strip(), []).append(column)
    return groups


def read_costs(path: Path) -> dict[str, float]:
    """Read a table with the columns `name,cost`."""
    costs: dict[str, float] = {}
    for name, cost in _read_pairs(path, "name", "cost", typed=["cost", "Cost", "COST"]):
        if costs.setdefault(name, cost) is not cost and costs[name] != cost:
            raise InputError(f"{path} gives {name!r} two costs, {costs[name]} and {cost}.")
    return costs


def _read_pairs(path: Path, key: str, value: str, typed: list[str]) -> list[tuple[str, Any]]:
    frame = read_source_table(path, typed, ReadOptions(), []).frame.rename(columns=lambda name: name.strip().lower())
    if key not in frame or value not in frame:
        raise InputError(f"{path} needs the columns {key},{value}; it has {format_names(frame.columns)}.")
    frame = frame.dropna(subset=key)
    values = frame[value] if typed else frame[value].astype("str")
    return list(zip(frame[key].astype("str").str.strip().tolist(), values.tolist(), strict=True))


def _convert_mapping(values: Any, parameter: str) -> dict[Any, Any]:
    if values is not None and not hasattr(values, "items"):
        raise InputError(f"{parameter} must be a dictionary by name; got a {type(values).__name__}.")
    return {} if values is None else dict(values.items())
