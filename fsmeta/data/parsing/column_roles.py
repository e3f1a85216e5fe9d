"""Heuristics that exclude a column from the features: identifiers, dates, free text, constants and target copies."""

from collections.abc import Sequence
from math import lgamma, log

import numpy as np
import pandas as pd

from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.tasks import Task
from fsmeta.io.column_names import is_date_name, is_key_name
from fsmeta.io.inference.dates import has_date_format

_MIN_KEY_VALUES = 10  # Fewer values than this can all be distinct by chance.
_MAX_SAMPLED_LEVELS = 200
_DATE_REASON = "a date"
_DATE_RANGES = ((19000101, 21001231), (25569, 54789))  # YYYYMMDD, and spreadsheet serial dates from 1970 to 2050.


def is_key_reason(reason: str) -> bool:
    """Check whether an exclusion reason from this module marks a key."""
    return reason.startswith("a key")


def check_text_column(name: str, series: pd.Series) -> tuple[str | None, pd.Series]:
    """Return the reason to exclude a non-numeric column, if any, and the column with strings made categorical."""
    kind = pd.api.types.infer_dtype(series, skipna=True)
    if kind in ("datetime64", "datetime", "date", "time", "period"):
        return _DATE_REASON, series
    if kind not in ("string", "categorical", "mixed", "mixed-integer", "bytes", "unknown-array"):
        return None, series
    try:
        codes, uniques = pd.factorize(series)
    except TypeError, NotImplementedError:
        return "lists or records, not single values", series
    reason = check_levels(name, uniques, int(np.count_nonzero(codes >= 0)))
    if kind == "string" and not reason:
        series = pd.Series(pd.Categorical.from_codes(codes, uniques, validate=False), index=series.index, name=name)
    return reason, series


def check_levels(name: str, levels: Sequence[object] | pd.Index, value_count: int) -> str | None:
    """Return the reason, if any, to exclude a column with these `levels` among `value_count` non-missing values."""
    level_count = len(levels)
    texts = [str(level) for level in levels[:: level_count // _MAX_SAMPLED_LEVELS + 1]]
    if has_date_format(texts):
        return _DATE_REASON
    if level_count < _MIN_KEY_VALUES:
        return None
    if level_count > min(value_count / 3, 1000) and np.mean([len(text.split()) for text in texts]) >= 4:
        return "free text"
    if level_count >= 0.9 * value_count:
        return f"a key or name: {level_count:,} different values in {value_count:,} rows"
    return _check_key_column(name, level_count, value_count)


@np.errstate(over="ignore")
def find_excluded_columns(
    features: FeatureMatrix, y: np.ndarray, task: Task, source_rows: np.ndarray
) -> dict[int, str]:
    """Return the exclusion reasons that follow from the numeric values, by column index."""
    values, head = features.values, features.values[:50]
    low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    may_be_integer = (features.n_levels == 0) & ~(np.abs(head - np.rint(head)) > 0).any(axis=0)
    may_be_row_number = np.isin(high - low, (len(y) - 1, source_rows[-1] - source_rows[0]))
    reasons = {}
    for index in np.flatnonzero(may_be_integer & (high - low >= _MIN_KEY_VALUES - 1)).tolist():
        name, column = features.names[index], values[:, index]
        if may_be_row_number[index] and _is_row_number(column, source_rows, index == 0):
            reasons[index] = "a row number"
        elif any(first <= low[index] and high[index] <= last for first, last in _DATE_RANGES) and is_date_name(name):
            reasons[index] = _DATE_REASON
        elif is_key_name(name):
            keys = column[~np.isnan(column)]
            if (keys == np.rint(keys)).all() and (reason := _check_key_column(name, len(pd.unique(keys)), len(keys))):
                reasons[index] = reason
    copies = _find_affine_copies(features, y) if task.is_regression else _find_class_copies(values, y)
    reasons |= dict.fromkeys(copies, "a copy of the target")
    # A single value with missing values is not constant, since missingness can be informative.
    single_valued = np.flatnonzero(low == high)
    reasons |= dict.fromkeys(single_valued[~np.isnan(values[:, single_valued]).any(axis=0)].tolist(), "constant")
    return reasons | dict.fromkeys(np.flatnonzero(np.isnan(low)).tolist(), "empty")


def _check_key_column(name: str, level_count: int, value_count: int) -> str | None:
    """Return the reason to exclude a column named like a key, unless its values repeat enough to be categories."""
    max_repeats = 20 if name.lower().endswith(("id", "key", "nr")) else 5
    if level_count < _MIN_KEY_VALUES or value_count > max_repeats * level_count or not is_key_name(name):
        return None
    counts = f"{level_count:,} different values in {value_count:,} rows"
    if level_count >= 0.9 * value_count:
        return f"a key: {counts}"
    return f"a key that repeats: {counts}"


def _is_row_number(column: np.ndarray, source_rows: np.ndarray, is_first: bool) -> bool:
    if column.min() >= 1800 and column.max() <= 2100:  # Consecutive years.
        return False
    if (np.diff(column) == 1).all() or (np.diff(column) == np.diff(source_rows)).all():
        return True
    # Shuffled row numbers are indistinguishable from ranks, so only the first column is treated as such.
    return is_first and len(column) >= 30 and column.min() in (0, 1) and bool((np.diff(np.sort(column)) == 1).all())


def _find_affine_copies(features: FeatureMatrix, y: np.ndarray) -> list[int]:
    """Find the numeric columns that equal a regression target up to a scale and an offset."""
    if len(y) < _MIN_KEY_VALUES:
        return []
    values, low, high = features.values, y.argmin(), y.argmax()
    fractions, spans = (y - y[low]) / (y[high] - y[low]), values[high] - values[low]

    def match_target(rows: slice, columns: np.ndarray) -> np.ndarray:
        residuals = values[rows, columns] - values[low, columns] - fractions[rows, None] * spans[columns]
        return columns[(np.abs(residuals) < 1e-9 * np.abs(spans[columns])).all(axis=0)]

    candidates = match_target(slice(None, None, len(y) // 50 + 1), np.flatnonzero(features.n_levels == 0))
    return match_target(slice(None), candidates).tolist()


def _find_class_copies(values: np.ndarray, y: np.ndarray) -> list[int]:
    """Find the columns that map one-to-one to the classes, unless there are so few rows that this can be chance."""
    _, first_rows, counts = np.unique(y, return_index=True, return_counts=True)
    log_partitions = lgamma(len(y) + 1) - sum(lgamma(count + 1) for count in counts) - lgamma(len(counts) + 1)
    if log_partitions < log(100 * values.shape[1]):
        return []
    by_class, sampled = values[first_rows], slice(None, None, len(y) // 50 + 1)
    is_candidate = (values[sampled] == by_class[y[sampled]]).all(axis=0) & (by_class[0] != by_class[1])
    return [
        index
        for index in np.flatnonzero(is_candidate).tolist()
        if len(set(by_class[:, index])) == len(first_rows) and (values[:, index] == by_class[y, index]).all()
    ]
