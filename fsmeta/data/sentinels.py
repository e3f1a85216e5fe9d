"""Sentinel codes: values such as -9 or 999999 that recur outside the range of a numeric column and mean "missing"."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fsmeta.data.feature_matrix import FeatureMatrix

type Sentinels = Mapping[int, Sequence[float]]  # The codes by column index.

_MIN_OCCURRENCES = 3
_MIN_ORDINARY_VALUES = 10
_MAX_CODES = 4  # At one end of a column, as with -9, -8 and -7.
_NEIGHBOR_COUNT = 5  # The distinct values next to the gap, whose largest spacing is compared with it.
_MIN_SPACINGS = 5  # The tail of a capped column reaches its cap, so there is no such gap.
_CONVENTIONAL_CODE = re.compile(r"9+[5-9]|9{2,}\.(9+|25)|7{2,}|8{2,}")  # These patterns omit the sign.
_ROUND_CODE = re.compile(r"[1-9]00+")
_DIGIT_CODE = re.compile(r"[1-9]")
_FREQUENT_COUNT, _FREQUENT_FRACTION = 20, 0.01  # Any but a conventional code must reach either.
_NEAR_DISTANCE, _FAR_DISTANCE, _REMOTE_DISTANCE = 0.25, 1.5, 5.0  # In widths of the range of the ordinary values.
_MIN_DISTINCT = 12
_MIN_SPIKE_RATIO = 3  # A spike is this many times as frequent as the values next to the gap.
_MIN_ARBITRARY_MAGNITUDE = 10
_BLOCK_CELLS = 4_000_000


def find_sentinels(features: FeatureMatrix) -> dict[int, list[float]]:
    """Return the sentinel codes of each numeric column that has any."""
    sentinels, step = {}, _BLOCK_CELLS // features.n_rows + 1
    for start in range(0, features.width, step):
        block = features.values.T[start : start + step]
        for index in _screen_columns(block, features.n_levels[start : start + step] == 0).tolist():
            if codes := find_column_sentinels(block[index]):
                sentinels[start + index] = codes
    return sentinels


def find_column_sentinels(values: np.ndarray, *, must_recur: bool = True) -> list[float]:
    """Return the sentinel codes among `values`, ascending."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    is_code = np.zeros(len(distinct), dtype=bool)
    for direction in (1, -1, 1):  # A code at one end widens the range with which the other end is compared.
        indices = np.flatnonzero(~is_code)[::direction]
        is_code[indices[: _count_leading_codes(distinct[indices], counts[indices], must_recur)]] = True
    return distinct[is_code].tolist()


def mask_sentinels(features: FeatureMatrix, sentinels: Sentinels) -> FeatureMatrix:
    """Return `features` with missing values instead of the codes."""
    if not sentinels:
        return features
    values = features.values.copy(order="F")
    for column, codes in sentinels.items():
        values[np.isin(values[:, column], codes), column] = np.nan
    return replace(features, values=values)


@np.errstate(over="ignore")
def _screen_columns(by_column: np.ndarray, is_numeric: np.ndarray) -> np.ndarray:
    """Return the indices of the numeric columns that have a recurring nonzero extreme, and a wide gap."""
    has_recurring_extreme = np.zeros(len(by_column), dtype=bool)
    for extreme in (np.fmin.reduce(by_column, axis=1), np.fmax.reduce(by_column, axis=1)):
        has_recurring_extreme |= (np.abs(extreme) >= 1) & (np.count_nonzero(by_column == extreme[:, None], axis=1) > 1)
    indices = np.flatnonzero(is_numeric & has_recurring_extreme)
    differences = np.diff(np.sort(by_column[indices], axis=1), axis=1)
    widest, narrowest = (
        differences.max(axis=1, where=differences > 0, initial=0),
        differences.min(axis=1, where=differences > 0, initial=np.inf),
    )
    return indices[widest >= _MIN_SPACINGS * narrowest]


@np.errstate(over="ignore", invalid="ignore")
def _count_leading_codes(distinct: np.ndarray, counts: np.ndarray, must_recur: bool) -> int:
    """Return how many of the first `distinct` values are codes. They are sorted, in either direction."""
    total = counts.sum()
    for code_count in range(min(_MAX_CODES, len(distinct) - 2), 0, -1):
        ordinary, ordinary_counts = distinct[code_count:], counts[code_count:]
        occurrences = counts[:code_count].sum() if must_recur else np.inf
        if occurrences < _MIN_OCCURRENCES or ordinary_counts.sum() < _MIN_ORDINARY_VALUES:
            continue
        width = abs(ordinary[0] - distinct[code_count - 1])
        separation = _Separation(
            spacings=width / np.abs(np.diff(ordinary[: _NEIGHBOR_COUNT + 1])).max(),
            range_widths=width / abs(ordinary[-1] - ordinary[0]),
            nearest_value=ordinary[0],
            is_lone_value=code_count == 1 and len(ordinary) >= _MIN_DISTINCT,
            is_frequent=occurrences >= min(_FREQUENT_COUNT, _FREQUENT_FRACTION * total),
            is_spike=occurrences >= _MIN_SPIKE_RATIO * ordinary_counts[:_NEIGHBOR_COUNT].mean(),
        )
        if all(_is_code(value, separation) for value in distinct[:code_count].tolist()):
            return code_count
    return 0


class _Separation(NamedTuple):
    """The evidence that the values beyond a gap are codes."""

    spacings: float  # The gap's width, in spacings of the ordinary values next to it.
    range_widths: float  # The same, in widths of the range of the ordinary values.
    nearest_value: float
    is_lone_value: bool  # One value lies beyond it, and the ordinary values are too many for a logarithmic scale.
    is_frequent: bool
    is_spike: bool


def _is_code(value: float, separation: _Separation) -> bool:
    """Decide on a separated `value`. The less it resembles a conventional code, the more evidence it needs."""
    digits = f"{abs(value):.15g}" if value.is_integer() else f"{abs(value):.6g}"  # Six digits survive float32.
    # The ordinary values stop at zero, or a tenth of the way from zero to the code.
    is_across_zero = separation.nearest_value >= value / 10 if value < 0 else separation.nearest_value <= 0
    is_isolated, is_far = separation.spacings >= _MIN_SPACINGS, separation.range_widths >= _FAR_DISTANCE
    if _CONVENTIONAL_CODE.fullmatch(digits):
        is_near = separation.range_widths >= _NEAR_DISTANCE and separation.spacings >= 2 * _MIN_SPACINGS
        return is_across_zero or is_near or (is_far and is_isolated)
    if not is_isolated:
        return False
    if _DIGIT_CODE.fullmatch(digits):
        return separation.is_frequent and (value < 0 <= separation.nearest_value or (digits == "9" and is_far))
    is_remote = separation.is_lone_value and separation.range_widths >= _REMOTE_DISTANCE
    if _ROUND_CODE.fullmatch(digits):  # A positive one is more often a cap.
        return is_remote or (separation.is_frequent and (is_across_zero or (is_far and value < 0)))
    return is_remote and separation.is_frequent and separation.is_spike and abs(value) >= _MIN_ARBITRARY_MAGNITUDE
