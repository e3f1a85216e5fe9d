"""The one rule that decides whether a target is a classification, a regression or a survival target."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fsmeta.data.survival.parsing import MISSING_TARGET_MESSAGE, is_structured
from fsmeta.data.tasks import CLASSIFICATION, REGRESSION, SURVIVAL, Task, get_task
from fsmeta.exceptions import InputError
from fsmeta.io.column_names import is_amount_name, is_class_name

MAX_CLASSES = 500
_NUMERIC_KINDS = ("integer", "floating", "mixed-integer-float", "decimal")


class TaskInference(NamedTuple):
    task: Task
    reason: str


def infer_task(y: Any, requested: str = "auto", model_task: str | None = None) -> TaskInference:
    """Infer the task of a target. docs/reference/columns.md states the rule.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
        Missing and infinite values are ignored. The name of a Series is evidence too. A structured array is a survival
        target.
    requested : {"auto", "classification", "regression", "survival"}, default="auto"
    model_task : {"classification", "regression", "survival"}, optional
        The only task that the user's model supports. It decides for a numeric target that could be either.

    Returns
    -------
    TaskInference
        The task, and the reason for it as a clause.
    """
    if is_structured(y):
        if requested not in ("auto", SURVIVAL.name):
            raise InputError(
                f"A structured array y makes the task survival, which has no exposure and cannot be {requested}."
            )
        return TaskInference(SURVIVAL, "y is a structured array")
    if SURVIVAL.name in (requested, model_task):
        raise InputError(MISSING_TARGET_MESSAGE)
    target = y if isinstance(y, pd.Series) else pd.Series(y)
    counts = target.value_counts(sort=False)
    if target.dtype.kind not in "biu":  # Integers have neither unused categories nor infinities.
        counts = counts[(counts > 0) & ~counts.index.isin([np.inf, -np.inf])]
    is_numeric = counts.index.dtype.kind in "iuf" or pd.api.types.infer_dtype(counts.index.tolist()) in _NUMERIC_KINDS
    if requested != "auto":
        if not get_task(requested).has_classes and not is_numeric and len(counts) and target.dtype.kind != "b":
            text = next((value for value in counts.index if pd.isna(pd.to_numeric(str(value), errors="coerce"))), None)
            if text is not None:
                raise InputError(f"Regression needs a numeric target, but it holds {text!r}.")
        return TaskInference(get_task(requested), "it was requested")
    if counts.empty or not is_numeric or isinstance(target.dtype, pd.CategoricalDtype):
        return TaskInference(CLASSIFICATION, "the target is categorical")

    order = np.argsort(values := counts.index.to_numpy(np.float64))
    values, sizes = values[order], counts.to_numpy(np.int64)[order]
    description = f"the target has {len(values):,} distinct values from {values[0]:,.7g} to {values[-1]:,.7g}"
    is_fractional = len(values) > 2 and (values != np.round(values)).any()
    if is_fractional or (len(values) > 20 and np.count_nonzero(sizes == 1) > len(values) / 2):
        return TaskInference(REGRESSION, description)
    if model_task is not None:
        return TaskInference(get_task(model_task), f"the model is for {model_task}")
    return TaskInference(REGRESSION if _is_amount(str(target.name), values, sizes) else CLASSIFICATION, description)


def _is_amount(name: str, values: np.ndarray, counts: np.ndarray) -> bool:
    """Return whether the ascending integers `values`, which occur `counts` times, are amounts and not class codes."""
    size, typical_count = len(values), np.median(counts)
    if size <= 2:
        return False
    is_compact = values[0] in (0, 1) and values[-1] - values[0] < 1.5 * size
    if is_class_name(name) and typical_count >= 3 and (is_compact or size <= 10):
        return False
    if size > 3 and is_amount_name(name) and not is_class_name(name):
        return True
    if size <= 10:
        has_thin_tail = counts[-1] < counts.mean() / (4 if size > 5 else 10) and size >= (5 if values[0] == 0 else 8)
        return bool((has_thin_tail and _has_smooth_histogram(counts)) or (size > 5 and typical_count == 1))
    if np.ptp(counts) <= 1 and counts.min() >= 3:  # Exactly balanced.
        return not (is_compact or size <= 40)
    if size > MAX_CLASSES or _has_smooth_histogram(counts):
        return True
    if is_compact:
        return bool(typical_count < (5 if size <= 40 else 10))
    # Other codes are few, irregularly spaced and all frequent, like product or diagnosis codes.
    return bool(size > 30 or counts.min() < 5 or np.ptp(np.diff(values)) == 0 or np.ptp(values) < 1.5 * size)


def _has_smooth_histogram(counts: np.ndarray) -> bool:
    """Check that neighboring values are similarly frequent and that one end is rare. Class codes have no order."""
    end_length = max(1, len(counts) // 10)
    if min(counts[:end_length].min(), counts[-end_length:].min()) >= counts.mean() / 2:
        return False
    logs = np.log(counts)
    # The von Neumann ratio: for a random order it is 1, with a standard deviation of about 1 / sqrt(size).
    ratio = (np.diff(logs) ** 2).sum() / (2 * len(logs) * logs.var())
    return bool(ratio < max(0.6, 1 - 2.5 / np.sqrt(len(logs))))
