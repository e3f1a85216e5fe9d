"""Give a dataset the rows, groups, times and gap that its splits need, and state each inference."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fsmeta.data.dataset import Dataset
from fsmeta.data.dependence import candidates
from fsmeta.data.dependence.inference import NO_GROUP_HINT, Dependence, infer_dependence
from fsmeta.data.dependence.interpolation import find_interpolated_rows
from fsmeta.data.dependence.keys import ExcludedKeys
from fsmeta.data.dependence.time_order import TimeOrder, can_validate_forward, infer_time_order, is_usable_time
from fsmeta.data.feature_matrix import to_feature_matrix
from fsmeta.data.parsing.row_values import add_row_gap
from fsmeta.data.row_data import RowData
from fsmeta.formatting import format_count
from fsmeta.io.options import ReadOptions
from fsmeta.io.roles import ColumnRole

_NO_TIME_HINT = "--no-time (in Python, times=False) overrules this."
_BLOCK_COUNT = 10
_GAP_DECAY_TIMES = 3  # The default gap, in units of the time in which the autocorrelation decays by a factor of e.
_GAP_FRACTION, _MAX_GAP_FRACTION = 0.04, 0.06  # Its limits as fractions of the rows, before and after widening to ties.


def exclude_interpolated_rows(dataset: Dataset) -> Dataset:
    """Return `dataset` without the rows that an oversampler made from other rows."""
    if not dataset.task.has_classes or not (is_synthetic := find_interpolated_rows(dataset.columns, dataset.y)).any():
        return dataset
    warning = (
        f"Excluded {format_count(int(is_synthetic.sum()), 'synthetic row')} of {len(is_synthetic):,}: each lies "
        f"between two rows of its class, as after SMOTE. Selection and scores use the original rows. {NO_GROUP_HINT}"
    )
    return replace(dataset.take_rows(np.flatnonzero(~is_synthetic)), warnings=[*dataset.warnings, warning])


def add_row_dependence(
    dataset: Dataset, frame: pd.DataFrame, annotations: list[str], protected: set[str], options: ReadOptions
) -> tuple[Dataset, Dependence]:
    """Infer groups and time order, as far as `options` allow.

    `frame` has all rows of the source, and the columns whose role may change. `annotations` names those that describe
    the samples and never were features, as in a labels file. No column in `protected` stops being a feature.
    """
    dependence = _infer_groups(dataset, frame, annotations, protected, options)
    if dataset.rows.times is None and not options.no_time:
        ordered = _add_time_order(dataset, dependence, frame, protected, options)
        if ordered is not dataset:  # The use of a key depends on the times.
            dataset, dependence = ordered, _infer_groups(ordered, frame, annotations, protected, options)
    return add_groups(dataset, dependence, frame), dependence


def _infer_groups(
    dataset: Dataset, frame: pd.DataFrame, annotations: list[str], protected: set[str], options: ReadOptions
) -> Dependence:
    if options.no_group:
        return Dependence(dataset.rows.groups)
    excluded = [name for name in dataset.excluded_columns if name in frame.columns and name not in annotations]
    columns = frame[[*excluded, *annotations]].iloc[dataset.source_rows]
    keys = ExcludedKeys(
        candidates.encode_excluded_keys(columns, excluded), candidates.encode_annotations(columns, annotations)
    )
    return infer_dependence(dataset.columns, dataset.rows, dataset.task, keys, protected)


def add_groups(dataset: Dataset, dependence: Dependence, frame: pd.DataFrame) -> Dataset:
    dataset = replace(
        dataset,
        rows=dataset.rows._replace(groups=dependence.groups),
        notes=[*dataset.notes, *dependence.notes],
        warnings=[*dataset.warnings, *dependence.warnings],
        copied_row_count=0 if dependence.copies is None else len(dataset.y) - len(np.unique(dependence.copies)),
    )
    if (key := dependence.key) is None:
        return dataset
    dataset = replace(dataset, inferred_key=key.name, groups_without_key=dependence.copies)
    if not key.is_identifier:
        return dataset
    feature = to_feature_matrix(frame[[key.name]].iloc[dataset.source_rows].astype("category"), merge_variants=False)
    role = ColumnRole("group", f"inferred, since {key.evidence}")
    return replace(dataset.assign_role(key.name, role), inferred_key_feature=feature)


def _add_time_order(
    dataset: Dataset, dependence: Dependence, frame: pd.DataFrame, protected: set[str], options: ReadOptions
) -> Dataset:
    """Return `dataset` itself if its rows have no order that splits must respect."""
    parsed = candidates.parse_time_candidates(frame, set(dataset.columns.names).difference(protected), options.dates)
    dates = {name: times[dataset.source_rows] for name, times in parsed.items()}
    if options.no_group:  # The rows are declared independent, which only real dates can outweigh.
        dates = {name: times for name, times in dates.items() if frame[name].dtype.kind not in "iuf"}
    rows, key = dataset.rows._replace(groups=dependence.groups), dependence.key and dependence.key.codes
    order = infer_time_order(dataset.columns, rows, dataset.task, dates, key, tests_row_order=not options.no_group)
    if order is None and not options.gap:
        return dataset
    column = order.column if order else next((name for name, times in dates.items() if is_usable_time(times)), None)
    times = dataset.source_rows.astype(np.float64) if column is None else dates[column]
    source = "row order" if column is None else repr(column)
    reason = _describe_order(order, source) if order else "a gap between training and test rows needs a time order"

    if order and not options.gap and not can_validate_forward(dataset.y, dataset.task, times):
        return dataset if dependence.key or dataset.rows.groups is not None else _add_blocks(dataset, times, reason)
    dataset = replace(dataset, rows=dataset.rows._replace(times=times), time_column=column)
    if column is not None and column not in protected:
        dataset = dataset.assign_role(column, ColumnRole("time", f"inferred, since {reason}"))
    if undated_count := int(np.isnan(times).sum()):
        note = f"Excluded {format_count(undated_count, 'row')} with no time."
        dataset = replace(dataset.take_rows(np.flatnonzero(~np.isnan(times))), notes=[*dataset.notes, note])
    if order and options.gap is None:
        dataset = replace(dataset, rows=_add_default_gap(dataset.rows, order.correlation))
    statement = "The row order is used as the time order" if column is None else f"{source} is the time column"
    gap = f", after a gap of {format_count(int(dataset.rows.gap), 'row')}" if dataset.rows.gap else ""
    warning = f"{statement}, since {reason}. Test rows are later than training rows{gap}. {_NO_TIME_HINT}"
    return replace(dataset, warnings=[*dataset.warnings, warning])


def _add_default_gap(rows: RowData, correlation: float) -> RowData:
    """Omit the training rows whose targets reveal those of the first test rows, unless tied times make them many."""
    assert rows.times is not None
    rows_per_time = len(rows.y) / len(pd.unique(rows.times))
    decay_rows = _GAP_DECAY_TIMES * rows_per_time / max(1 - correlation, 1 / len(rows.y))
    separated = add_row_gap(rows, max(int(min(decay_rows, _GAP_FRACTION * len(rows.y))), 1))
    return separated if separated.gap <= _MAX_GAP_FRACTION * len(rows.y) else rows


def _describe_order(order: TimeOrder, source: str) -> str:
    return f"neighbors in {source} have similar targets (autocorrelation {order.correlation:.2f})"


def _add_blocks(dataset: Dataset, times: np.ndarray, reason: str) -> Dataset:
    """Group consecutive rows of each class, so that every class can be in both the training and the test rows."""
    strata = dataset.task.get_class_strata(dataset.y)
    fractions = pd.Series(times).groupby(strata).rank(method="min", pct=True, na_option="bottom").to_numpy()
    blocks = pd.factorize(strata * (_BLOCK_COUNT + 1) + np.ceil(fractions * _BLOCK_COUNT))[0]
    warning = (
        f"Blocks of consecutive rows stay on one side of every split, since {reason}. The early and late rows differ "
        f"too much in their targets to test on later rows, so scores can still be too high. {_NO_TIME_HINT}"
    )
    return replace(dataset, rows=dataset.rows._replace(groups=blocks), warnings=[*dataset.warnings, warning])
