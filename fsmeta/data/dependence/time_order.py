"""Infer the time order of the rows, from a column of dates or from the row order."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from fsmeta.data.dependence.autocorrelation import (
    RowSequence,
    compute_column_autocorrelations,
    compute_target_autocorrelation,
    is_sorted,
    iter_panel_entities,
    sample_windows,
)
from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.row_data import RowData
from fsmeta.data.tasks import Task

_MIN_ROWS, _MIN_DISTINCT_TIMES = 30, 8
_MIN_DATED_FRACTION = 0.9
_MIN_TARGET_CORRELATION = 0.2
_MIN_QUARTILE_CORRELATION, _MIN_SINGLE_CORRELATION = 0.55, 0.85  # For a quarter of the features, or for one.
_MAX_COLUMNS = 60
_MIN_MEASUREMENT_VALUES = 11  # A column with fewer values can be a factor of a design, listed in a fixed order.
_MIN_BLOCK_ROWS = 5
_MIN_REGULAR_FRACTION = 0.7  # Of the intervals between dates, and of their row counts, that equal the median.
_INTERVAL_TOLERANCE = 0.11  # Months differ in length by this fraction.
_MIN_KNOWN_CLASS_FRACTION = 0.9


class TimeOrder(NamedTuple):
    column: str | None  # None for the row order.
    correlation: float  # Of the target between neighbors.


def infer_time_order(
    features: FeatureMatrix,
    rows: RowData,
    task: Task,
    dates: Mapping[str, np.ndarray],
    key: np.ndarray | None,
    *,
    tests_row_order: bool,
) -> TimeOrder | None:
    """Return the order, if any, in which neighboring rows are dependent beyond `rows.groups`.

    `dates` holds the times of each candidate column, and `key` the codes of an inferred repeating key.
    """
    if len(rows.y) < _MIN_ROWS:
        return None
    dates = {name: times for name, times in dates.items() if is_usable_time(times)}
    orders = [TimeOrder(name, _test_dates(features, rows, task, times, key)) for name, times in dates.items()]
    if (best := max(orders, key=lambda order: order.correlation, default=None)) and best.correlation:
        return best
    if not tests_row_order or not (correlation := _test_row_order(features, rows, task)):
        return None
    return TimeOrder(next((name for name, times in dates.items() if is_sorted(times)), None), correlation)


def is_usable_time(times: np.ndarray) -> bool:
    """Check that nearly all rows have a time, and that there are enough different ones for forward splits."""
    return bool(np.mean(~np.isnan(times)) >= _MIN_DATED_FRACTION) and len(pd.unique(times)) >= _MIN_DISTINCT_TIMES


def can_validate_forward(y: np.ndarray, task: Task, times: np.ndarray) -> bool:
    """Check that the later half of the rows has a varying target, and hardly any class that the earlier half lacks."""
    middle = np.nanquantile(times, 0.5, method="higher")
    early, late = y[times < middle], y[times >= middle]
    if not task.has_classes:
        return bool(len(early)) and not task.is_constant(early) and not task.is_constant(late)
    is_known = np.isin(late, early)
    return bool(is_known.mean() >= _MIN_KNOWN_CLASS_FRACTION) and len(pd.unique(late[is_known])) > 1


def _test_dates(features: FeatureMatrix, rows: RowData, task: Task, times: np.ndarray, key: np.ndarray | None) -> float:
    """Return the strongest autocorrelation of the target over `times`, overall or within the entities of a panel."""
    y, rng = rows.y, np.random.default_rng(0)
    dated = rng.permutation(np.flatnonzero(~np.isnan(times)))  # The order of tied rows is no evidence.
    order = sample_windows(dated[np.argsort(times[dated], kind="stable")])
    is_regular = _is_regular(times[dated])
    if _is_sorted_by_target(y[order], task) and (task.has_classes or not is_regular):
        return 0.0
    # A trend alone is the effect of an attribute, such as an age, unless the rows were recorded on a schedule.
    has_sorted_column = is_sorted(features.values[order, :_MAX_COLUMNS].T)[features.n_levels[:_MAX_COLUMNS] == 0].any()
    positions = None if is_regular and not has_sorted_column else times[order]
    sequences = [RowSequence(order, positions, groups=None if rows.groups is None else rows.groups[order])]
    if rows.groups is None or key is not None:  # Named groups are never on both sides of a split.
        for entities in iter_panel_entities(features, times, [] if key is None else [key]):
            order = sample_windows(dated[np.lexsort((times[dated], entities[dated]))])
            sequences.append(RowSequence(order, times[order], entities[order]))
    correlation = max(compute_target_autocorrelation(y, task, sequence) for sequence in sequences)
    return correlation if correlation >= _MIN_TARGET_CORRELATION else 0.0


def _test_row_order(features: FeatureMatrix, rows: RowData, task: Task) -> float:
    """Return the target's autocorrelation if a feature is autocorrelated too, and sorting explains neither."""
    order = sample_windows(np.arange(len(rows.y)))
    y, groups = rows.y[order], None if rows.groups is None else rows.groups[order]
    sequence = RowSequence(order, None, groups=groups)
    if (
        _is_sorted_by_target(y, task)
        or compute_target_autocorrelation(rows.y, task, sequence) < _MIN_TARGET_CORRELATION
    ):
        return 0.0

    columns = np.unique(np.linspace(0, features.width - 1, _MAX_COLUMNS).astype(np.intp))
    values = features.values.T[np.ix_(columns, order)]
    value_counts = np.array([len(pd.unique(column)) for column in values])
    blocks = _find_sorted_blocks(values, value_counts)
    index_in_block = pd.Series(blocks).groupby(blocks).rank(method="first", pct=True).to_numpy()
    sequence = RowSequence(order, index_in_block, blocks, groups)
    if (correlation := compute_target_autocorrelation(rows.y, task, sequence)) < _MIN_TARGET_CORRELATION:
        return 0.0
    is_measurement = (value_counts >= _MIN_MEASUREMENT_VALUES) & (features.n_levels[columns] == 0) & ~is_sorted(values)
    if not is_measurement.any():
        return 0.0
    # Runs of one class make every column that depends on the class autocorrelated.
    sequence = sequence._replace(blocks=task.get_class_strata(y) * len(y) + blocks)
    quartile, highest = np.quantile(compute_column_autocorrelations(values[is_measurement], sequence), [0.75, 1])
    return correlation if quartile >= _MIN_QUARTILE_CORRELATION or highest >= _MIN_SINGLE_CORRELATION else 0.0


def _is_sorted_by_target(y: np.ndarray, task: Task) -> bool:
    return any(
        np.count_nonzero(np.diff(part.y)) < len(pd.unique(part.y)) if part.task.has_classes else is_sorted(part.y)
        for part in task.list_components(y)
    )


def _find_sorted_blocks(values: np.ndarray, value_counts: np.ndarray) -> np.ndarray:
    """Number the runs of the finest column that has one run for each value, as a category by which rows are sorted."""
    starts = np.diff(np.nan_to_num(values, nan=np.finfo(np.float64).min / 4), prepend=np.inf) != 0
    is_sort_key = (starts.sum(axis=1) == value_counts) & (value_counts * _MIN_BLOCK_ROWS <= values.shape[1])
    if not is_sort_key.any():
        return np.zeros(values.shape[1], np.intp)
    return np.cumsum(starts[np.argmax(value_counts * is_sort_key)])


def _is_regular(times: np.ndarray) -> bool:
    """Check for evenly spaced times with equal numbers of rows."""
    distinct, counts = np.unique(times, return_counts=True)
    intervals = np.diff(distinct)
    is_typical = np.abs(intervals - np.median(intervals)) <= _INTERVAL_TOLERANCE * np.median(intervals)
    return bool(min(is_typical.mean(), np.mean(counts == np.median(counts))) >= _MIN_REGULAR_FRACTION)
