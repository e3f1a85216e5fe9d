"""Build a `Dataset` from a DataFrame, or from X and y."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fsmeta.data.dataset import Dataset
from fsmeta.data.dependence.structure import add_row_dependence, exclude_interpolated_rows
from fsmeta.data.feature_matrix import FeatureMatrix, as_pandas, check_shape, to_data_frame
from fsmeta.data.leakage.detection import add_leakage
from fsmeta.data.parsing.column_roles import CONSTANT_REASON, EMPTY_REASON
from fsmeta.data.parsing.features import describe_infinite_values, parse_kept_dates, select_feature_columns
from fsmeta.data.parsing.orientation import TRANSPOSITION_WARNING, has_samples_in_columns
from fsmeta.data.parsing.row_values import add_gap, encode_groups, parse_times, parse_weights
from fsmeta.data.parsing.target_parsing import parse_censored_target, parse_target
from fsmeta.data.parsing.task_inference import infer_task
from fsmeta.data.row_data import RowData
from fsmeta.data.survival.parsing import is_structured, split_structured_target
from fsmeta.exceptions import InputError
from fsmeta.formatting import format_count
from fsmeta.io.column_names import deduplicate_names, find_column, find_columns
from fsmeta.io.options import ReadOptions
from fsmeta.io.roles import TARGET_NAMES, ColumnRole, find_target
from fsmeta.io.sparse_table import SparseTable
lazy from fsmeta.data.sparse_dataset import add_sparse_features, add_sparse_inferences

type Table = pd.DataFrame | SparseTable


def build_dataset(
    frame: Table,
    name: str,
    options: ReadOptions | None = None,
    roles: Mapping[str, ColumnRole] | None = None,
    model_task: str | None = None,
) -> Dataset:
    """Build a dataset from typed columns that include the target. `options` override the source's own `roles`."""
    options, frame, roles = options or ReadOptions(), normalize_frame(frame), dict(roles or {})
    if options.event is not None and options.target is None:
        raise InputError(f"--event {options.event} needs --target, which names the column of durations.")
    target = next((column for column, role in roles.items() if role.kind == "target"), None)
    if target is None:
        target, reason = find_target(frame.columns.tolist(), options)
        roles[target] = ColumnRole("target", reason)
    hint = "To predict another column, use --target (in Python, target=)."
    if options.target is None and not options.transpose and frame[frame.columns[0]].dtype.kind not in "biuf":
        hint += " If the samples are in columns, add --transpose."
    dataset = _assemble_dataset(frame, name, frame[target], roles, hint, options, {}, model_task)
    if options.target is None:
        note = f"The target is {target!r}, {roles[target].reason}; --target names another."
        is_guessed = not options.transpose and target.strip().lower() not in TARGET_NAMES and options.labels is None
        warnings = [TRANSPOSITION_WARNING] * (is_guessed and has_samples_in_columns(dataset))
        return replace(dataset, notes=[note, *dataset.notes], warnings=[*warnings, *dataset.warnings])
    return dataset


def build_dataset_from_arrays(
    X: Any,
    y: Any,
    groups: Any = None,
    times: Any = None,
    options: ReadOptions | None = None,
    name: str = "data",
    *,
    sample_weight: Any = None,
    model_task: str | None = None,
    protects_columns: bool = False,
) -> Dataset:
    """Build a dataset from a `SparseTable`, or any `X` that `to_data_frame` accepts.

    `y`, `groups`, `times` and `sample_weight` are each a column name of `X`, or one value per row, aligned by position.
    False for `groups` or `times` turns off their inference. `model_task` is as in `infer_task`.
    With `protects_columns`, no column is excluded for its values, as a constant one otherwise is.
    """
    options, frame = options or ReadOptions(), normalize_frame(X if isinstance(X, SparseTable) else to_data_frame(X))
    row_values = {}
    for kind, parameter, values in (
        ("group", "groups", groups),
        ("time", "times", times),
        ("weight", "sample_weight", sample_weight),
    ):
        if values is False and kind != "weight":
            options = replace(options, **{f"no_{kind}": True})  # type: ignore[arg-type]
        elif isinstance(values, str):
            options = replace(options, **{kind: values})  # type: ignore[arg-type]
        elif values is not None:
            row_values[kind] = to_series(values, parameter, len(frame))
    if isinstance(y, str):
        labels = frame[find_column(y, frame.columns.tolist())]
    else:
        if is_structured(y):
            infer_task(y, options.task)  # This rejects any other requested task.
            y, row_values["event"] = split_structured_target(y)
        labels = to_series(y, "y", len(frame))
        labels = labels.rename(deduplicate_names([*frame.columns.tolist(), labels.name])[-1])
    roles = {str(labels.name): ColumnRole("target", "given as y")}
    return _assemble_dataset(
        frame, name, labels, roles, "Check the argument y.", options, row_values, model_task, protects_columns
    )


def normalize_frame[T: Table](frame: T) -> T:
    """Validate the shape, and make the column names unique strings."""
    if isinstance(frame, SparseTable):
        return frame
    check_shape(*frame.shape)
    return frame.set_axis(pd.Index(deduplicate_names(frame.columns.tolist()), dtype=object), axis=1)


def to_series(values: Any, parameter: str, row_count: int) -> pd.Series:
    values = as_pandas(values)
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if not isinstance(values, pd.Series | pd.Categorical | pd.Index):
        values = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
        values = values[:, 0] if values.shape[1:] == (1,) else values
    if getattr(values.dtype, "names", None):
        raise InputError(f"{parameter} is a structured array, which only a survival target can be.")
    if values.shape != (row_count,):
        hint = " For a survival target, pass frame[[event, duration]].to_records(index=False)."
        raise InputError(
            f"{parameter} needs one value for each of the {row_count:,} rows; got shape {values.shape}."
            + hint * (parameter == "y" and values.shape == (row_count, 2))
        )
    series = pd.Series(values)
    return series.rename(parameter if series.name is None else str(series.name))


class _NamedColumns(NamedTuple):
    """The columns that the options name."""

    keep: set[str]
    drop: set[str]
    categorical: set[str]
    by_kind: dict[str, str]  # The "group", "time", "weight" and "event" columns.


def _assemble_dataset(
    frame: Table,
    name: str,
    labels: pd.Series,
    roles: Mapping[str, ColumnRole],
    target_hint: str,
    options: ReadOptions,
    row_values: dict[str, pd.Series],  # By kind, as in `_NamedColumns`, the values that are not columns of `frame`.
    model_task: str | None,
    protects_columns: bool = False,
) -> Dataset:
    named = _find_named_columns(frame.columns.tolist(), str(labels.name), options)
    roles = _apply_named_roles(roles, named, str(labels.name))
    row_values = row_values | {kind: frame[column] for kind, column in named.by_kind.items()}
    dataset = _parse_rows(name, labels, row_values, named, options, target_hint, model_task)
    kept = [column for column in frame.columns.tolist() if column in named.keep or column == dataset.event_column]
    dataset = replace(dataset, kept=kept)
    if isinstance(frame, SparseTable):
        dataset = add_sparse_inferences(add_sparse_features(dataset, frame, roles, named.categorical), options)
    else:
        dataset = _add_features(dataset, frame, roles, named, options, protects_columns)
        dataset = _add_inferences(dataset, frame, roles, named, options) if options.guess_roles else dataset
    if options.gap:
        time_values = row_values.get("time") if dataset.time_column is None else frame[dataset.time_column]
        dataset = replace(dataset, rows=add_gap(dataset.rows, options.gap, time_values, dataset.source_rows))
    return dataset


def _find_named_columns(names: list[str], target: str, options: ReadOptions) -> _NamedColumns:
    keep, drop, categorical = (
        find_columns(requested, [*names, target]) for requested in (options.keep, options.drop, options.categorical)
    )
    if conflicts := drop & {*keep, target}:
        raise InputError(
            f"{min(conflicts)!r} is named with --drop, but it is also the target or named with --keep "
            "(in Python, drop= and keep=)."
        )
    requested = {"group": options.group, "time": options.time, "weight": options.weight, "event": options.event}
    by_kind = {kind: find_column(name, names) for kind, name in requested.items() if name is not None}
    for kind, column in by_kind.items():
        if column == target:
            raise InputError(f"{target!r} cannot be both the target and the {kind} column.")
    if (event := by_kind.get("event")) and (event in drop or list(by_kind.values()).count(event) > 1):
        raise InputError(f"{event!r} is the event indicator, so it cannot be dropped, or be a group, time or weight.")
    if event and target in categorical:
        raise InputError(f"--categorical {target!r} declares the target as classes, but the task is survival.")
    return _NamedColumns(keep, drop, categorical, by_kind)


def _apply_named_roles(roles: Mapping[str, ColumnRole], named: _NamedColumns, target: str) -> dict[str, ColumnRole]:
    """Return the roles of the columns that cannot be features: the source's own `roles`, overruled by `named`."""
    overruled = (named.keep | named.categorical) - {target}
    roles = {column: role for column, role in roles.items() if column not in overruled}
    roles |= dict.fromkeys(named.drop, ColumnRole("set-aside", "named with --drop"))
    for kind, column in named.by_kind.items():
        if kind == "event":
            roles[column] = ColumnRole("target", "the event indicator, named with --event")
        elif column not in named.keep:
            roles[column] = ColumnRole(kind, f"named with --{kind}")  # type: ignore[arg-type]
    return roles


def _parse_rows(
    name: str,
    labels: pd.Series,
    row_values: Mapping[str, pd.Series],
    named: _NamedColumns,
    options: ReadOptions,
    target_hint: str,
    model_task: str | None,
) -> Dataset:
    """Return a dataset with no features yet, of the rows that have a label, a time and a positive weight."""
    notes: list[str] = []
    is_used, target = np.ones(len(labels), dtype=bool), str(labels.name)
    times = parse_times(row_values["time"], options.dates) if "time" in row_values else None
    if times is not None and (missing_count := int(np.isnan(times).sum())):
        is_used &= ~np.isnan(times)
        notes.append(f"Excluded {format_count(missing_count, 'row')} with no time.")
    weights = parse_weights(row_values["weight"]) if "weight" in row_values else None
    if weights is not None and (zero_count := int((weights == 0).sum())):
        is_used &= weights > 0
        notes.append(f"Excluded {format_count(zero_count, 'row')} with a weight of zero.")
    rows = np.flatnonzero(is_used)
    task, y, classes, is_labeled = (
        parse_censored_target(labels.iloc[rows], row_values["event"].iloc[rows], options, notes)
        if "event" in row_values
        else parse_target(labels.iloc[rows], options, target in named.categorical, model_task, target_hint, notes)
    )
    rows = rows[is_labeled]
    groups = encode_groups(row_values["group"].iloc[rows], notes) if "group" in row_values else None
    row_data = RowData(y, groups, None if times is None else times[rows], None if weights is None else weights[rows])
    no_features = FeatureMatrix(np.empty((len(rows), 0)), [], {})
    dataset = Dataset(name, no_features, row_data, classes, target, rows, task, notes=notes)
    return replace(dataset, time_column=named.by_kind.get("time"), event_column=named.by_kind.get("event"))


def _add_features(
    dataset: Dataset,
    frame: pd.DataFrame,
    roles: Mapping[str, ColumnRole],
    named: _NamedColumns,
    options: ReadOptions,
    protects_columns: bool,
) -> Dataset:
    """Make each column of `frame` that has none of `roles` a feature, or exclude it with a reason."""
    names, roles, notes = frame.columns.tolist(), dict(roles), list(dataset.notes)
    candidates = _take_source_rows(_drop_columns(frame, roles), dataset)
    parse_kept_dates(candidates, named.keep - named.categorical, options.dates)
    protected = named.keep | named.categorical if options.guess_roles and not protects_columns else set(names)
    verbatim = named.categorical if options.guess_roles else protected
    features = select_feature_columns(
        candidates, dataset.y, dataset.task, dataset.source_rows, protected, named.categorical, roles, verbatim, notes
    )
    return replace(
        dataset,
        columns=features,
        roles={column: roles[column] for column in names},
        notes=[*notes, *describe_infinite_values(candidates, features)],
        source_columns=frame.columns.get_indexer(pd.Index(features.names, dtype=object)),
    )


def _add_inferences(
    dataset: Dataset, frame: pd.DataFrame, roles: Mapping[str, ColumnRole], named: _NamedColumns, options: ReadOptions
) -> Dataset:
    """Infer synthetic rows, groups, time order and leaks. `roles` is as `_apply_named_roles` returns it."""
    if not options.no_group:
        dataset = exclude_interpolated_rows(dataset)
    annotations = [name for name, role in roles.items() if role.kind == "set-aside" and name not in named.drop]
    blank = [name for name, reason in dataset.excluded_columns.items() if reason in (CONSTANT_REASON, EMPTY_REASON)]
    unassigned = _drop_columns(frame, {*(roles.keys() - annotations), *named.by_kind.values(), *blank})
    dataset, dependence = add_row_dependence(dataset, unassigned, annotations, named.keep | named.categorical, options)
    excluded = frame[[name for name in dataset.excluded_columns if name not in roles]]
    return add_leakage(dataset, _take_source_rows(excluded, dataset), dependence)


def _drop_columns(frame: pd.DataFrame, omitted: Collection[str]) -> pd.DataFrame:
    return frame.iloc[:, [index for index, column in enumerate(frame.columns.tolist()) if column not in omitted]]


def _take_source_rows(frame: pd.DataFrame, dataset: Dataset) -> pd.DataFrame:
    return frame if len(frame) == len(dataset.y) else frame.iloc[dataset.source_rows]
