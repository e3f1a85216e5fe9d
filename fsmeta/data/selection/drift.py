"""The comparison of new rows with saved column summaries.

Each proportion in a summary gets a one-sided Fisher's exact test in either direction, with Bonferroni's correction over
all columns. A difference is reported if it is both significant and large.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
lazy from scipy.stats import hypergeom

from fsmeta.data.feature_matrix import iter_columns, to_feature_matrix
from fsmeta.data.parsing.level_variants import match_levels
from fsmeta.data.parsing.row_values import convert_to_numbers
from fsmeta.data.selection.summaries import ColumnSummary, mask_up_to
from fsmeta.exceptions import InputError, format_names
from fsmeta.formatting import format_count, truncate_text
from fsmeta.io.inference.cells import format_level
from fsmeta.io.inference.dates import detect_date_order, has_date_format, parse_dates

_FALSE_ALARM_RATE = 0.03  # For a whole table.
_MIN_EFFECT = 0.2  # Cohen's h: from 50% to 60%, from 5% to 10%, or from 0% to 1%.
MAX_COMPARED_ROWS = 20_000
_FLOAT32_TOLERANCE = 1e-7
_MAX_MESSAGES = 10
_SHIFTED, _EMPTY, _NEWLY_CODED = "has shifted", "is empty", "is newly coded"
_MAX_EXAMPLES, _MAX_EXAMPLE_LENGTH = 3, 40


class _Proportion(NamedTuple):
    column: str
    problem: str  # Completes "Column 'x' ...".
    predicate: str  # Completes "12% of the ...".
    saved_count: int
    saved_total: int
    new_count: int
    new_total: int
    may_decrease: bool = False  # If True, only an increase is reported.


def sample_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that are compared: all of them, or a seeded sample of a long table."""
    return frame.sample(MAX_COMPARED_ROWS, random_state=0) if len(frame) > MAX_COMPARED_ROWS else frame


def describe_drift(frame: pd.DataFrame, summaries: Mapping[str, ColumnSummary], date_order: str | None) -> list[str]:
    """Return a message for each column of `frame` that is shifted, empty or newly coded relative to its summary."""
    frame = sample_rows(frame)
    names, messages = frame.columns.tolist(), {}
    proportions: list[_Proportion] = []
    for index, series in iter_columns(frame, [index for index, name in enumerate(names) if name in summaries]):
        name, summary = names[index], summaries[names[index]]
        if summary.levels is not None:
            proportions += _compare_levels(name, series, summary)
            continue
        numbers = _parse_numbers(series, date_order)
        if series.dtype.kind not in "biuf" and len(texts := series[np.isnan(numbers) & series.notna().to_numpy()]):
            examples = _format_examples(texts.astype(str).value_counts().index.tolist())
            messages[name] = f"Column {name!r} {_NEWLY_CODED}: it was numeric, and now has text such as {examples}."
        else:
            proportions += _compare_numbers(name, numbers, summary)
    for proportion in _find_changes(proportions, summaries):
        messages.setdefault(proportion.column, _describe_change(proportion))
    lines = list(messages.values())[:_MAX_MESSAGES]
    if others := list(map(repr, messages))[_MAX_MESSAGES:]:
        lines.append(f"{format_count(len(others), 'more column')} changed: {format_names(others)}.")
    return lines


def _parse_numbers(series: pd.Series, date_order: str | None) -> np.ndarray:
    """Convert as the features of a dataset are converted, with NaN for text."""
    if series.dtype.kind in "biuf":
        return series.to_numpy(np.float64, na_value=np.nan)
    try:
        if pd.api.types.infer_dtype(series) == "string" and has_date_format(series.dropna()[:200].tolist()):
            series = parse_dates(series, detect_date_order(series) or date_order)
        return to_feature_matrix(series.to_frame(), {}).values[:, 0]
    except InputError:
        return convert_to_numbers(series)


def _compare_missing(name: str, value_count: int, row_count: int, summary: ColumnSummary) -> _Proportion:
    saved_count, saved_total, new_count = summary.missing_count, summary.row_count, row_count - value_count
    if value_count and new_count * saved_total > saved_count * row_count:
        # The source's excluded rows may have lacked the value, so they explain an increase up to their share.
        explained = min(summary.excluded_count, (new_count * saved_total - saved_count * row_count) // value_count)
        saved_count, saved_total = saved_count + explained, saved_total + explained
    problem = _SHIFTED if value_count else _EMPTY
    return _Proportion(name, problem, "rows have no value", saved_count, saved_total, new_count, row_count)


def _compare_numbers(name: str, numbers: np.ndarray, summary: ColumnSummary) -> Iterator[_Proportion]:
    is_value = np.isfinite(numbers)
    for code in summary.missing_codes or ():
        is_value &= ~np.isclose(numbers, code, rtol=_FLOAT32_TOLERANCE, atol=0)
    values, saved_total = numbers[is_value], summary.row_count - summary.missing_count
    yield _compare_missing(name, len(values), len(numbers), summary)
    cut_points = summary.cut_points or []
    new_counts = [int(np.count_nonzero(mask)) for mask in mask_up_to(values, np.array(cut_points))]
    for cut_point, saved_count, new_count in zip(cut_points, summary.counts, new_counts, strict=True):
        predicate = f"values are at most {cut_point:.10g}"
        yield _Proportion(name, _SHIFTED, predicate, saved_count, saved_total, new_count, len(values))


def _compare_levels(name: str, series: pd.Series, summary: ColumnSummary) -> Iterator[_Proportion]:
    levels, saved_total = list(summary.levels or ()), summary.row_count - summary.missing_count
    value_codes, distinct = series.array.factorize()
    frequencies = np.bincount(value_codes[value_codes >= 0])
    order = np.argsort(-frequencies, kind="stable")
    values, total = distinct.take(order).tolist(), int(frequencies.sum())
    names = list(map(format_level, values))
    if series.dtype.kind in "iuf":  # Stored as a number, the code 007 is 7.
        level_by_number = dict(zip(convert_to_numbers(pd.Series(levels)).tolist(), levels, strict=True))
        names = [level_by_number.get(value, format_level(value)) for value in values]
    codes = np.array(match_levels(names, levels), dtype=np.int64)
    *counts, unlisted_count = np.bincount(codes, frequencies[order], len(levels) + 1).astype(int).tolist()
    yield _compare_missing(name, total, len(series), summary)
    examples = _format_examples([level for level, code in zip(names, codes, strict=True) if code == len(levels)])
    predicate = f"values are new or rare categories such as {examples}"
    yield _Proportion(name, _NEWLY_CODED, predicate, summary.unlisted_count, saved_total, unlisted_count, total, True)
    for level, saved_count, new_count in zip(levels, summary.counts, counts, strict=True):
        predicate = f"values are {_format_examples([level])}"
        yield _Proportion(name, _SHIFTED, predicate, saved_count, saved_total, new_count, total)


def _find_changes(proportions: list[_Proportion], summaries: Mapping[str, ColumnSummary]) -> list[_Proportion]:
    """Return the proportions that changed: those of empty or newly coded columns first, then by effect size."""
    proportions = [entry for entry in proportions if entry.saved_total and entry.new_total]
    if not proportions:
        return []
    counts = np.array([(p.saved_count, p.saved_total, p.new_count, p.new_total) for p in proportions], np.float64).T
    effects = 2 * (np.arcsin(np.sqrt(counts[2] / counts[3])) - np.arcsin(np.sqrt(counts[0] / counts[1])))
    effects[(effects < 0) & np.array([entry.may_decrease for entry in proportions])] = 0
    candidates = np.flatnonzero(np.abs(effects) >= _MIN_EFFECT)
    design_effects = np.array([summaries[proportions[index].column].design_effect for index in candidates])
    # No group had a missing value, so grouping does not explain an empty column.
    is_newly_empty = (counts[0] == 0) & np.array([entry.problem == _EMPTY for entry in proportions])
    design_effects[is_newly_empty[candidates]] = 1
    saved_count, saved_total, new_count, new_total = np.rint(counts[:, candidates] / design_effects)
    # A decrease is an increase of the complement.
    is_decrease = effects[candidates] < 0
    saved_count = np.where(is_decrease, saved_total - saved_count, saved_count)
    new_count = np.where(is_decrease, new_total - new_count, new_count)
    p_values = hypergeom.sf(new_count - 1, saved_total + new_total, saved_count + new_count, new_total)
    changed = candidates[p_values < _FALSE_ALARM_RATE / (2 * len(proportions))].tolist()
    changed.sort(key=lambda index: (proportions[index].problem == _SHIFTED, -abs(effects[index])))
    return [proportions[index] for index in changed]


def _describe_change(change: _Proportion) -> str:
    new, saved = change.new_count / change.new_total, change.saved_count / change.saved_total
    return (
        f"Column {change.column!r} {change.problem}: {new:.0%} of the {change.predicate}, against {saved:.0%} before."
    )


def _format_examples(values: list[str]) -> str:
    return ", ".join(repr(truncate_text(value, _MAX_EXAMPLE_LENGTH)) for value in values[:_MAX_EXAMPLES])
