"""The parameters of a recommendation. The command line imports this module at start-up."""

import math
import os
import re
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from fsmeta.exceptions import InputError, make_unknown_name_error
from fsmeta.io.constraints import Constraints
from fsmeta.meta.goals import GOALS

_SECONDS_BY_UNIT = {"": 1, "s": 1, "ms": 0.001, "m": 60, "min": 60, "h": 3600}


@dataclass(kw_only=True)
class Request:
    """Validated arguments of `recommend`. The Python API and the command line both take their defaults from here."""

    model: Any = None
    goal: str = "score"
    tolerance: float | None = None
    metric: Any = None
    fdr: float = 0.1
    measure: bool = True
    has_report: bool = False  # Whether to compute the diagnostics that a report charts.
    constraints: Constraints = field(default_factory=Constraints)
    selector: str | None = None  # A selector's name, to measure instead of finding advice.
    cv: Any = None
    budget: float | str | None = None
    random_state: int = 0
    n_jobs: int | None = 1
    scheduler: str | None = None  # The address of a Dask scheduler.
    meta_model: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if self.goal not in GOALS:
            raise make_unknown_name_error("goal", str(self.goal), GOALS)
        if not (self.tolerance is None or (isinstance(self.tolerance, Real) and 0 <= self.tolerance < math.inf)):
            raise InputError(
                f"tolerance must be a non-negative loss in the metric, such as 0.005; got {self.tolerance}."
            )
        if not (isinstance(self.fdr, Real) and 0 < self.fdr < 1):
            raise InputError(f"fdr must be a false discovery rate between 0 and 1, such as 0.1; got {self.fdr}.")
        if not (isinstance(self.random_state, Integral) and 0 <= self.random_state < 2**31):
            raise InputError(f"The seed must be an integer from 0 to {2**31 - 1}; got {self.random_state!r}.")
        if not isinstance(self.scheduler, str | None) or self.scheduler == "":
            raise InputError(f"scheduler must be an address, such as 'tcp://host:8786'; got {self.scheduler!r}.")
        self.random_state = int(self.random_state)
        self.budget_seconds: float | None = None if self.budget is None else _parse_budget(self.budget)


def _parse_budget(budget: float | str) -> float:
    match = re.fullmatch(r"(\d*\.?\d+(?:e-?\d+)?) *([a-z]*)", str(budget).strip().lower())
    if not match or match[2] not in _SECONDS_BY_UNIT or not float(match[1]):
        raise InputError(f"budget must be a positive duration, such as 30s, 5m or 1h; got {budget!r}.")
    return float(match[1]) * _SECONDS_BY_UNIT[match[2]]
