"""Parse the group, time and weight of each row."""

from typing import Any

import numpy as np
import pandas as pd

from fsmeta.data.feature_matrix import to_feature_matrix
from fsmeta.data.row_data import RowData
from fsmeta.exceptions import InputError
from fsmeta.formatting import format_count
from fsmeta.io.inference.cells import format_level
from fsmeta.io.inference.dates import parse_dates
from fsmeta.io.options import parse_gap_seconds

_MIN_COMPACT_DATE = 10_000_101  # As YYYYMMDD.


def encode_groups(series: pd.Series, notes: list[str]) -> np.ndarray:
    codes, uniques = pd.factorize(series)
    names, merged_codes = np.unique([format_level(value).strip() for value in uniques.tolist()], return_inverse=True)
    if len(names) < 2:
        raise InputError(f"The group column {series.name!r} needs two or more groups, but has {len(names)}.")
    groups = merged_codes[codes]
    if missing_count := int(np.count_nonzero(codes < 0)):
        groups[codes < 0] = len(names) + np.arange(missing_count)
        notes.append(f"{series.name!r} is missing in {format_count(missing_count, 'row')}; each is a separate group.")
    return groups


def factorize_groups(groups: Any) -> np.ndarray | None:
    """Return a code for each value of the `groups` argument of a `fit`, in which missing values form one group."""
    return None if groups is None else pd.factorize(np.asarray(groups), use_na_sentinel=False)[0]


def parse_times(series: pd.Series, date_order: str | None) -> np.ndarray:
    if isinstance(series.dtype, pd.CategoricalDtype):
        series = series.astype(object)
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    if pd.api.types.infer_dtype(series, skipna=True) in ("string", "mixed"):
        series = parse_dates(series, date_order)
    matrix = to_feature_matrix(series.to_frame())
    if matrix.levels:
        raise InputError(f"The time column {series.name!r} must hold either dates or numbers.")
    if np.isnan(matrix.values).all():
        raise InputError(f"The time column {series.name!r} is empty.")
    return matrix.values[:, 0]


def add_gap(rows: RowData, gap: int | str, time_values: pd.Series | None, source_rows: np.ndarray) -> RowData:
    """Set `rows.gap` to a row count or a duration. `time_values` is the column behind `rows.times`, if any."""
    prefix = f"--gap {gap} (in Python, gap={gap!r})"
    if rows.times is None:
        raise InputError(f"{prefix} needs a time order: name the column with --time (in Python, times=).")
    if isinstance(gap, str):
        if time_values is not None and not pd.api.types.is_numeric_dtype(time_values):
            return rows._replace(gap=parse_gap_seconds(gap))
        if time_values is not None and rows.times.min() >= _MIN_COMPACT_DATE:
            dates = pd.to_datetime(time_values.iloc[source_rows].map(format_level), format="%Y%m%d", errors="coerce")
            if dates.notna().all():
                return rows._replace(times=parse_times(dates, None), gap=parse_gap_seconds(gap))
        raise InputError(f"{prefix} is a duration, which needs a time column of dates. Give a number of rows.")
    return add_row_gap(rows, gap)


def add_row_gap(rows: RowData, gap: int) -> RowData:
    """Replace each time by its number of earlier rows, and set a `gap` in rows. Ties widen it to whole times."""
    assert rows.times is not None
    sorted_times = np.sort(rows.times)
    ranks = np.searchsorted(sorted_times, sorted_times)
    starts = np.unique(ranks[len(ranks) // 2 :])
    span = (starts - ranks[np.maximum(starts - gap, 0)]).max()
    return rows._replace(times=np.searchsorted(sorted_times, rows.times).astype(np.float64), gap=float(span))


def parse_weights(series: pd.Series) -> np.ndarray:
    """Return the sample weights, which must be finite, non-negative and not all zero."""
    prefix = f"The weights in {series.name!r}"
    weights = convert_to_numbers(series)
    if len(invalid := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        value = series.iloc[invalid[:1]].tolist()[0]
        raise InputError(
            f"{prefix} must be finite numbers of zero or more, but are not in {format_count(len(invalid), 'row')}: "
            f"data row {invalid[0] + 1:,} has {'no value' if pd.isna(value) else repr(value)}."
        )
    if not weights.any():
        raise InputError(f"{prefix} are all zero; at least one must be positive.")
    return weights


def convert_to_numbers(series: pd.Series) -> np.ndarray:
    """Return `series` as floats, with NaN for each value that is missing or is not a number."""
    numbers = series if series.dtype.kind in "biuf" else pd.to_numeric(series.astype(object), errors="coerce")
    return numbers.to_numpy(np.float64, na_value=np.nan)
