"""Heuristics that exclude a column from the features: identifiers, dates, free text, constants and target copies."""

import re
from collections.abc import Sequence
from math import lgamma, log

import numpy as np
import pandas as pd

from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.tasks import Task
from fsmeta.io.column_names import is_amount_name, is_date_name, is_key_name
from fsmeta.io.inference.dates import has_date_format

_MIN_KEY_VALUES = 10  # Fewer values than this can all be distinct by chance.
_MAX_SAMPLED_LEVELS = 200
_MIN_DISTINCT_FRACTION = 0.9  # Of the values of a key that does not repeat.
_DATE_KINDS = ("datetime64", "datetime", "date", "period")  # As pandas' `infer_dtype` names them.
_TEXT_KINDS = ("string", "categorical", "mixed", "mixed-integer", "bytes", "unknown-array")
_YEAR_RANGE = (1800, 2100)
_MIN_SERIAL_NUMBER = 1000  # Distinct integers from less than this can be ranks.
_MIN_EXPECTED_TIES = 10  # If a measurement would have this many ties, a column with none is not one.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#")
_KEY_SUFFIXES = ("key", "no", "nr", "nbr", "num", "number", "ref", "code", "#")
_WORD_ENDING_IN_ID = re.compile(
    r".*(paid|oid|acid|lipid|fluid|liquid|solid|valid|grid|hybrid|humid|rapid|covid)|[bm]id|aid"
)
CONSTANT_REASON, EMPTY_REASON = "constant", "empty"
_DATE_REASON = "a date"
_DATE_RANGES = ((19000101, 21001231), (25569, 54789))  # YYYYMMDD, and spreadsheet serial dates from 1970 to 2050.


def is_date_column(name: str, series: pd.Series) -> bool:
    """Check for a date type, text that is written like dates, or numbers under a name like `order_date`."""
    if series.dtype.kind in "biuf":
        return is_date_name(name) and series.notna().any() and _is_date_range(series.min(), series.max())
    sample = series.dropna().iloc[:: len(series) // _MAX_SAMPLED_LEVELS + 1].astype(object)
    kind = pd.api.types.infer_dtype(sample)
    return kind in _DATE_KINDS or (kind == "string" and has_date_format(sample.tolist()))


def is_key_column(name: str, series: pd.Series) -> bool:
    """Check whether a column that is not a feature identifies rows or entities."""
    if series.dtype.kind in "biuf":
        return is_key_name(name)
    if pd.api.types.infer_dtype(series) not in _TEXT_KINDS or is_date_column(name, series):
        return False
    try:
        return series.nunique() >= _MIN_DISTINCT_FRACTION * series.count() or is_key_name(name)
    except TypeError, NotImplementedError:  # Lists or records.
        return False


def check_text_column(name: str, series: pd.Series) -> tuple[str | None, pd.Series]:
    """Return the reason to exclude a non-numeric column, if any, and the column with strings made categorical."""
    kind = pd.api.types.infer_dtype(series, skipna=True)
    if kind in (*_DATE_KINDS, "time"):
        return _DATE_REASON, series
    if kind not in _TEXT_KINDS:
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
    if level_count >= _MIN_DISTINCT_FRACTION * value_count:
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
        elif _is_date_range(low[index], high[index]) and is_date_name(name):
            reasons[index] = _DATE_REASON
        elif is_key_name(name):
            keys = column[~np.isnan(column)]
            if (keys == np.rint(keys)).all() and (reason := _check_key_column(name, len(pd.unique(keys)), len(keys))):
                reasons[index] = reason
        elif high[index] - low[index] >= len(y) - 1 and _is_serial_number(name, column):
            reasons[index] = f"a key: {len(y):,} different integers in as many rows"
    for part in task.list_components(y):
        copies = _find_class_copies(values, part.y) if part.task.has_classes else _find_affine_copies(features, part.y)
        reasons |= dict.fromkeys(copies, "a copy of the target")
    # A single value with missing values is not constant, since missingness can be informative.
    single_valued = np.flatnonzero(low == high)
    reasons |= dict.fromkeys(single_valued[~np.isnan(values[:, single_valued]).any(axis=0)].tolist(), CONSTANT_REASON)
    return reasons | dict.fromkeys(np.flatnonzero(np.isnan(low)).tolist(), EMPTY_REASON)


def _check_key_column(name: str, level_count: int, value_count: int) -> str | None:
    """Return the reason to exclude a column named like a key, unless its values repeat enough to be categories."""
    max_repeats = 20 if name.lower().endswith(("id", "key", "nr")) else 5
    if level_count < _MIN_KEY_VALUES or value_count > max_repeats * level_count or not is_key_name(name):
        return None
    counts = f"{level_count:,} different values in {value_count:,} rows"
    if level_count >= _MIN_DISTINCT_FRACTION * value_count:
        return f"a key: {counts}"
    return f"a key that repeats: {counts}"


def _is_date_range(low: float, high: float) -> bool:
    return any(first <= low and high <= last for first, last in _DATE_RANGES)


def _is_year_range(column: np.ndarray) -> bool:
    return bool(column.min() >= _YEAR_RANGE[0] and column.max() <= _YEAR_RANGE[1])


def _is_serial_number(name: str, column: np.ndarray) -> bool:
    """Check for distinct integers under a name like `PID`, or too dense to be distinct by chance."""
    words = [word.lower() for word in _WORD.findall(name)] or [""]
    has_key_word = any(word.endswith("id") and not _WORD_ENDING_IN_ID.fullmatch(word) for word in words)
    has_key_word |= len(words) > 1 and words[-1] in _KEY_SUFFIXES and not is_amount_name(name)
    if column.min() < (0 if has_key_word else _MIN_SERIAL_NUMBER) or _is_year_range(column):
        return False
    if len(column) < _MIN_KEY_VALUES or (column != np.rint(column)).any() or len(pd.unique(column)) < len(column):
        return False
    lower, upper = np.quantile(column, [0.25, 0.75])
    return has_key_word or bool((len(column) / 2) ** 2 / (2 * (upper - lower)) >= _MIN_EXPECTED_TIES)


def _is_row_number(column: np.ndarray, source_rows: np.ndarray, is_first: bool) -> bool:
    if _is_year_range(column):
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
