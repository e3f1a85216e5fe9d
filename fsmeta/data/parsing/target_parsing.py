"""Decide the task of a target column, and parse the column as classes or as numbers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fsmeta.data.parsing.extreme_values import describe_target_sentinels
from fsmeta.data.parsing.labels import parse_labels
from fsmeta.data.parsing.row_values import convert_to_numbers
from fsmeta.data.parsing.task_inference import MAX_CLASSES, infer_task
from fsmeta.data.sentinels import find_column_sentinels
from fsmeta.data.survival.parsing import check_event_values, check_events, parse_survival_target
from fsmeta.data.tasks import CLASSIFICATION, SURVIVAL, Task
from fsmeta.exceptions import InputError
from fsmeta.formatting import format_count
from fsmeta.io.options import ReadOptions


class ParsedTarget(NamedTuple):
    task: Task
    y: np.ndarray  # For the rows of the mask `is_labeled`.
    classes: Sequence[str]
    is_labeled: np.ndarray


def parse_target(
    series: pd.Series, options: ReadOptions, is_categorical: bool, model_task: str | None, hint: str, notes: list[str]
) -> ParsedTarget:
    """Parse the target, and append any messages to `notes`. `hint` ends the error for an implausible target."""
    verbatim = not options.guess_roles
    if is_categorical and options.task == "regression":
        raise InputError(f"--categorical {series.name!r} declares the target as classes, but the task is regression.")
    requested = CLASSIFICATION.name if is_categorical else options.task
    task, reason = infer_task(series, requested, model_task or (CLASSIFICATION.name if verbatim else None))
    if requested == "auto" and (task.is_regression or _has_numeric_classes(series)):
        alternative = CLASSIFICATION.name if task.is_regression else "regression"
        notes.append(
            f"The task is {task.name}, since {reason}; "
            f"--task {alternative} (in Python, task={alternative!r}) overrules this."
        )
    if task.is_regression:
        values = parse_numeric_target(series, notes)
        if not verbatim and not _is_kept(str(series.name), options.keep):
            values = _mask_codes(str(series.name), values, find_column_sentinels(values), notes)
        is_labeled = ~np.isnan(values)
        if (values[is_labeled] == values[is_labeled][0]).all():
            raise InputError(f"The target {series.name!r} is constant: its only value is {values[is_labeled][0]:g}.")
        return ParsedTarget(task, values[is_labeled], [], is_labeled)

    if requested == "auto" and not verbatim:
        _reject_implausible_classes(series, hint)
    codes, classes = parse_labels(series, verbatim or is_categorical, verbatim, notes)
    if len(classes) > MAX_CLASSES and not verbatim:
        raise InputError(
            f"The target {series.name!r} has {len(classes):,} classes; the limit is {MAX_CLASSES}. "
            "Merge the rare classes or, if the values are amounts, use --task regression."
        )
    y = codes[codes >= 0]
    return ParsedTarget(task.bind_classes(classes, y), y, classes, codes >= 0)


def parse_censored_target(
    durations: pd.Series, events: pd.Series, options: ReadOptions, notes: list[str]
) -> ParsedTarget:
    """Parse a survival target, and append any messages to `notes`."""
    check_event_values(events, options.event_value)
    values = parse_survival_target(durations, events, options.event_value, notes)
    y = values[is_labeled := ~np.isnan(values)]
    check_events(y, "The target")
    event_count = int(SURVIVAL.compute_strata(y).sum())
    notes.append(f"{event_count:,} of the rows had the event, and {len(y) - event_count:,} were censored.")
    return ParsedTarget(SURVIVAL, y, [], is_labeled)


def parse_numeric_target(series: pd.Series, notes: list[str]) -> np.ndarray:
    """Return a regression target as floats, with NaN where it is missing or infinite."""
    numbers = convert_to_numbers(series)
    if len(texts := series[np.isnan(numbers) & series.notna().to_numpy()]):
        raise InputError(f"The regression target {series.name!r} must be numeric, but it holds {texts.iloc[0]!r}.")
    if missing_count := int(np.count_nonzero(~np.isfinite(numbers))):
        if missing_count == len(numbers):
            raise InputError(f"The target {series.name!r} is empty: no row has a finite value.")
        notes.append(f"Excluded {format_count(missing_count, 'row')} whose target is missing or infinite.")
    return np.where(np.isfinite(numbers), numbers, np.nan)


def parse_test_target(series: pd.Series, training_target: np.ndarray, notes: list[str]) -> np.ndarray:
    """Like `parse_numeric_target`, with NaN also for each sentinel code that `training_target` does not hold."""
    values = parse_numeric_target(series, notes)
    codes = find_column_sentinels(np.concatenate([training_target, values]), must_recur=False)
    return _mask_codes(str(series.name), values, np.setdiff1d(codes, training_target).tolist(), notes)


def _mask_codes(target: str, values: np.ndarray, codes: list[float], notes: list[str]) -> np.ndarray:
    if (is_code := np.isin(values, codes)).any():
        notes.append(describe_target_sentinels(target, codes, int(is_code.sum())))
    return np.where(is_code, np.nan, values)


def _is_kept(target: str, keep: Sequence[str]) -> bool:
    """Return whether an entry of `keep`, a name or a comma-separated list of names, has `target`."""
    return any(name.split() == target.split() for entry in keep for name in (entry, *entry.split(",")))


def _has_numeric_classes(series: pd.Series) -> bool:
    return series.dtype.kind in "iuf" and series.nunique() > 2


def _reject_implausible_classes(series: pd.Series, hint: str) -> None:
    """Raise for amounts with a few words among them, and for identifiers."""
    frequencies = series.value_counts(sort=False)
    counts, is_text = frequencies.to_numpy(), np.isnan(convert_to_numbers(frequencies.index.to_series()))
    if 0 < is_text.sum() <= 3 and len(counts) > 20 and not isinstance(series.dtype, pd.CategoricalDtype):
        raise InputError(
            f"The target {series.name!r} holds numbers and the text {frequencies.index[is_text][0]!r}. For regression, "
            "make that a missing value, as --missing does; for classes, add --task classification."
        )
    if np.count_nonzero(counts) > 10 and np.count_nonzero(counts == 1) > counts.sum() / 2:
        raise InputError(
            f"The target {series.name!r} has {np.count_nonzero(counts):,} different values in "
            f"{format_count(counts.sum(), 'row')}, so it holds neither classes nor amounts. {hint}"
        )
