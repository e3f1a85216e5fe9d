"""Settings that depend on the shape of the training data, and settings forwarded to a nested estimator."""

import re
from collections.abc import Mapping
from typing import Any, Self

_NUMBER = r"\d*\.?\d+"
_FORMULA = re.compile(
    rf"(?:(?P<factor>{_NUMBER})\*?)?(?:(?P<linear>[MN])|sqrt\(?(?P<root>[MN])\)?)(?:/(?P<divisor>(?=[0.]*[1-9]){_NUMBER}))?"
)
_MIN_VALUES = {"min_samples_split": 2}


def _match_formula(value: Any) -> re.Match[str] | None:
    return _FORMULA.fullmatch(value.replace(" ", "")) if isinstance(value, str) else None


def has_shape_formulas(settings: Mapping[str, Any]) -> bool:
    return any(map(_match_formula, settings.values()))


def resolve_formulas(settings: Mapping[str, Any], n_rows: int, width: int) -> dict[str, Any]:
    """Evaluate "M/4", "0.2N" or "sqrt(N)" for M = `n_rows` and N = `width`, rounding down to a positive integer."""
    resolved = dict(settings)
    for name, value in settings.items():
        if formula := _match_formula(value):
            size = {"M": n_rows, "N": width}[formula["linear"] or formula["root"]] ** (0.5 if formula["root"] else 1)
            result = size * float(formula["factor"] or 1) / float(formula["divisor"] or 1)
            resolved[name] = max(int(result + 1e-9), _MIN_VALUES.get(name.rpartition("__")[2], 1))
    return resolved


class NestedParamsMixin:
    """Expose `settings`, the parameters of a nested estimator given by name, through `get_params` and `set_params`."""

    settings: dict[str, Any] | None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = super().get_params(deep=deep)  # type: ignore[misc]
        return {**self.settings, **params} if deep and isinstance(self.settings, dict) else params

    def set_params(self, **params: Any) -> Self:
        outer_params = self.get_params(deep=False)
        nested_params = {name: params.pop(name) for name in list(params) if name.partition("__")[0] not in outer_params}
        super().set_params(**params)  # type: ignore[misc]
        if nested_params:
            self.settings = {**(self.settings or {}), **nested_params}
            self._check_settings()
        return self

    def _check_settings(self) -> None:
        """Raise InputError if the nested estimator does not accept a key of `settings`."""
        raise NotImplementedError
