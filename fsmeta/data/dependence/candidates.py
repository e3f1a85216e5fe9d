"""Collect the columns of a source that could be a key or a time, including those that are not features."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from fsmeta.data.parsing.column_roles import is_date_column, is_key_column
from fsmeta.data.parsing.row_values import parse_times
from fsmeta.exceptions import InputError
from fsmeta.io.column_names import is_entity_name

_BIRTH_DATE = re.compile(r"birth|born|(^|[\W_])dob([\W_]|$)", re.IGNORECASE)
_TIME_INDEX = re.compile(
    r"t|(unix|date)?[\W_]?time([\W_]?(stamp|step|index|idx))?|date|period|step|day|week|month|quarter|year",
    re.IGNORECASE,
)
_MAX_CYCLE_LENGTH = 53  # Values up to this can be days of a month or weeks of a year, which have no order in time.
_MAX_DATE_COLUMNS = 8


def encode_excluded_keys(frame: pd.DataFrame, names: Iterable[str]) -> dict[str, np.ndarray]:
    """Return the codes, or NaN, of those columns of `names` that are keys."""
    return {name: _encode_values(frame[name]) for name in names if is_key_column(name, frame[name])}


def encode_annotations(frame: pd.DataFrame, names: Iterable[str]) -> dict[str, np.ndarray]:
    """Return the codes, or NaN, of those columns of `names` that hold text or are named like a key."""
    return {
        name: _encode_values(frame[name])
        for name in names
        if pd.api.types.infer_dtype(frame[name]) in ("string", "categorical")
        or is_entity_name(name)
        or is_key_column(name, frame[name])
    }


def parse_time_candidates(frame: pd.DataFrame, features: Collection[str], order: str | None) -> dict[str, np.ndarray]:
    """Return the times of each column of dates, other than birth dates, and of numbers under a name like `year`."""
    candidates: dict[str, np.ndarray] = {}
    for name, dtype in zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True):
        is_time_index = dtype.kind in "iuf" and _TIME_INDEX.fullmatch(name.strip()) is not None
        if is_time_index:
            is_candidate = frame[name].gt(_MAX_CYCLE_LENGTH).any()
        else:
            is_candidate = name not in features and not _BIRTH_DATE.search(name) and is_date_column(name, frame[name])
        if is_candidate and len(candidates) < _MAX_DATE_COLUMNS:
            with suppress(InputError):  # Ambiguous or invalid dates give no order.
                candidates[name] = parse_times(frame[name], order)
    return candidates


def _encode_values(series: pd.Series) -> np.ndarray:
    codes = pd.factorize(series)[0]
    return np.where(codes < 0, np.nan, codes)
