"""Parse durations and event indicators, from two columns or from a structured array."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fsmeta.data.parsing.row_values import convert_to_numbers
from fsmeta.exceptions import InputError, format_names, make_unknown_name_error
from fsmeta.formatting import format_count
from fsmeta.io.inference.cells import format_level
from fsmeta.metrics.survival import has_comparable_pair, pack_target, unpack_target

STRUCTURED_DTYPE = np.dtype([("event", np.bool_), ("time", np.float64)])  # As in scikit-survival.
MISSING_TARGET_MESSAGE = (
    "A survival task needs an event indicator: name its column with --event, and the duration with --target. "
    "In Python, y must be a structured array with the fields (event, time)."
)
_EVENT_CODES = {
    *("1", "true", "t", "yes", "y", "event", "observed", "dead", "death", "died", "deceased", "1:deceased"),
    *("failed", "failure", "churn", "churned", "relapse", "relapsed", "recurrence", "recurred"),
}
_CENSORING_CODES = {"0", "false", "f", "no", "n", "no event", "censored", "alive", "living", "0:living", "active"}
_TRUTH_VALUES = {"1", "true", "t", "yes", "y", "0", "false", "f", "no", "n"}
# In a column with such a name, a true value may well mean that there was no event.
_INVERTED_NAME = re.compile(r"(is|was|still)?[ _.-]?(censored|cnsr|alive|survived|active|retained)", re.IGNORECASE)


def is_structured(y: Any) -> bool:
    return isinstance(y, np.ndarray) and y.dtype.names is not None


def make_structured_target(y: np.ndarray) -> np.ndarray:
    structured = np.empty(len(y), STRUCTURED_DTYPE)
    structured["time"], structured["event"] = unpack_target(y)
    return structured


def split_structured_target(y: np.ndarray) -> tuple[pd.Series, pd.Series]:
    """Return the durations and the events. The event field is the boolean or 0/1 one, and by default the first."""
    names = y.dtype.names or ()
    if len(names) != 2 or y.ndim != 1 or any(y.dtype[name].shape for name in names):
        raise InputError(f"A structured y needs one dimension and the two fields (event, time); got {y.dtype}.")
    fields = [pd.Series(y[name], name=name) for name in names]
    events, durations = sorted(fields, key=lambda field: (field.dtype.kind != "b", not field.isin([0, 1]).all()))
    if not events.dropna().isin([0, 1]).all():
        codes = format_names(map(format_level, events.dropna().unique()), 5)
        raise InputError(f"The event field {events.name!r} of y must be boolean, or 0 and 1; it holds {codes}.")
    return durations, events.rename("event")  # Whatever its name, a true value is an event.


def parse_structured_target(y: np.ndarray) -> np.ndarray:
    """Return the survival target of the structured argument of a `fit`, in which no value may be missing."""
    if y.dtype == STRUCTURED_DTYPE and y.ndim == 1 and ((y["time"] >= 0) & (y["time"] < np.inf)).all():
        return pack_target(y["time"], y["event"])
    target = parse_survival_target(*split_structured_target(y), (), [])
    if missing_count := int(np.isnan(target).sum()):
        raise InputError(f"y lacks a duration or an event in {format_count(missing_count, 'row')}; remove them.")
    return target


def parse_survival_target(
    durations: pd.Series, events: pd.Series, event_values: Sequence[str], notes: list[str]
) -> np.ndarray:
    """Return the survival target, with NaN where either value is missing. `event_values` are as in `ReadOptions`."""
    values, indicators = _parse_durations(durations), _parse_events(events, event_values)
    is_missing = ~np.isfinite(values) | np.isnan(indicators)
    if missing_count := int(is_missing.sum()):
        notes.append(f"Excluded {format_count(missing_count, 'row')} with no duration or no event indicator.")
    return np.where(is_missing, np.nan, pack_target(values, indicators == 1))


def check_events(y: np.ndarray, label: str) -> None:
    """Raise InputError unless `y` has a concordance. `label` starts the message."""
    if not unpack_target(y)[1].any():
        raise InputError(f"{label} has no event in {format_count(len(y), 'row')}, so no risk can be ranked.")
    if not has_comparable_pair(y):
        raise InputError(f"{label} has no row that outlasts an event, so no risk can be ranked.")


def check_event_values(events: pd.Series, event_values: Sequence[str]) -> None:
    """Raise InputError for any of `event_values` that `events` lacks, since a misspelled event would be censored."""
    codes = list(map(_normalize_code, distinct := events.dropna().unique().tolist()))
    if unknown := _split_codes(event_values, codes).difference(codes):
        raise make_unknown_name_error(f"{events.name} value", min(unknown), map(format_level, distinct))


def _parse_durations(series: pd.Series) -> np.ndarray:
    if series.dtype.kind == "m":
        series = series / pd.Timedelta(days=1)
    values = convert_to_numbers(series) if series.dtype.kind not in "Mb" else np.full(len(series), np.nan)
    if len(texts := series[np.isnan(values) & series.notna().to_numpy()]):
        raise InputError(
            f"The duration {series.name!r} must be numeric, such as the days from the start to the event or to "
            f"censoring, but it holds {str(texts.iloc[0])!r}."
        )
    if negative_count := int(np.count_nonzero(values < 0)):
        raise InputError(
            f"The duration {series.name!r} is negative in {format_count(negative_count, 'row')}; its lowest value is "
            f"{np.nanmin(values):g}. Correct those rows, or make the value a missing one, as --missing does."
        )
    return values


def _parse_events(series: pd.Series, event_values: Sequence[str]) -> np.ndarray:
    """Return 1 for an event, 0 for a censored row and NaN for a missing value."""
    indices, distinct = pd.factorize(series)
    codes = list(map(_normalize_code, distinct.tolist()))
    if not (positive := _split_codes(event_values, codes)):
        present, positive = set(codes) - {""}, _EVENT_CODES
        is_inverted = _INVERTED_NAME.fullmatch(str(series.name)) and present & _TRUTH_VALUES
        if is_inverted or not present <= _EVENT_CODES | _CENSORING_CODES:
            raise InputError(
                f"It is unclear which values of {series.name!r} mean an event: it holds "
                f"{format_names(sorted(map(format_level, distinct.tolist())), 6)}. Name them with --event-value, and "
                "the others count as censored; or use 1 for an event and 0 for a censored row."
            )
    return np.array([*(float(code in positive) if code else np.nan for code in codes), np.nan])[indices]


def _split_codes(values: Sequence[str], known: Sequence[str]) -> set[str]:
    """Normalize `values`, and split at its commas each that is not in `known`."""
    codes = map(_normalize_code, values)
    return {_normalize_code(part) for code in codes for part in ([code] if code in known else code.split(","))}


def _normalize_code(value: Any) -> str:
    """Return a code in lower case. Files can hold a flag as text or as a boolean, so truth values have one form."""
    code = re.sub(r"^(\d+)\.0*$", r"\1", " ".join(format_level(value).lower().split()))
    return {"true": "1", "yes": "1", "false": "0", "no": "0"}.get(code, code)
