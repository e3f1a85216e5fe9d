"""Build a `Dataset` from a DataFrame, or from X and y."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fsmeta.data.dataset import Dataset
from fsmeta.data.dependence.inference import Dependence, infer_dependence, select_independent_rows
from fsmeta.data.feature_matrix import as_pandas, check_shape, to_data_frame
from fsmeta.data.leakage.detection import Leakage, detect_leakage
from fsmeta.data.parsing.column_roles import is_key_reason
from fsmeta.data.parsing.features import describe_infinite_values, parse_kept_dates, select_feature_columns
from fsmeta.data.parsing.orientation import TRANSPOSITION_WARNING, has_samples_in_columns
from fsmeta.data.parsing.row_values import encode_groups, parse_times, parse_weights
from fsmeta.data.parsing.target_parsing import parse_target
from fsmeta.data.row_data import RowData
from fsmeta.exceptions import InputError
from fsmeta.formatting import format_count
from fsmeta.io.column_names import deduplicate_names, find_column, find_columns
from fsmeta.io.options import ReadOptions
from fsmeta.io.roles import TARGET_NAMES, ColumnRole, find_target


def build_dataset(
    frame: pd.DataFrame,
    name: str,
    options: ReadOptions | None = None,
    roles: Mapping[str, ColumnRole] | None = None,
    model_task: str | None = None,
) -> Dataset:
    """Build a dataset from typed columns that include the target. `options` override the source's own `roles`."""
    options, frame, roles = options or ReadOptions(), normalize_frame(frame), dict(roles or {})
    target = next((column for column, role in roles.items() if role.kind == "target"), None)
    if target is None:
        target, reason = find_target(frame.columns.tolist(), options)
        roles[target] = ColumnRole("target", reason)
    hint = "To predict another column, use --target."
    if options.target is None and not options.transpose and frame.dtypes.iloc[0].kind not in "biuf":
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
) -> Dataset:
    """Build a dataset from any `X` that `to_data_frame` accepts.

    `y`, `groups`, `times` and `sample_weight` are each a column name of `X`, or one value per row, aligned by position.
    `model_task` is as in `infer_task`.
    """
    options, frame = options or ReadOptions(), normalize_frame(to_data_frame(X))
    row_values = {}
    for kind, parameter, values in (
        ("group", "groups", groups),
        ("time", "times", times),
        ("weight", "sample_weight", sample_weight),
    ):
        if isinstance(values, str):
            options = replace(options, **{kind: values})  # type: ignore[arg-type]
        elif values is not None:
            row_values[kind] = to_series(values, parameter, len(frame))
    if isinstance(y, str):
        labels = frame[find_column(y, frame.columns.tolist())]
    else:
        labels = to_series(y, "y", len(frame))
        labels = labels.rename(deduplicate_names([*frame.columns.tolist(), labels.name])[-1])
    roles = {str(labels.name): ColumnRole("target", "given as y")}
    return _assemble_dataset(frame, name, labels, roles, "Check the argument y.", options, row_values, model_task)


def normalize_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Validate the shape, and make the column names unique strings."""
    check_shape(*frame.shape)
    return frame.set_axis(pd.Index(deduplicate_names(frame.columns.tolist()), dtype=object), axis=1)


def to_series(values: Any, parameter: str, row_count: int) -> pd.Series:
    values = as_pandas(values)
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if not isinstance(values, pd.Series | pd.Categorical | pd.Index):
        values = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
        values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.shape != (row_count,):
        raise InputError(f"{parameter} needs one value for each of the {row_count:,} rows; got shape {values.shape}.")
    series = pd.Series(values)
    return series.rename(parameter if series.name is None else str(series.name))


def _assemble_dataset(
    frame: pd.DataFrame,
    name: str,
    labels: pd.Series,
    roles: Mapping[str, ColumnRole],
    target_hint: str,
    options: ReadOptions,
    row_values: dict[str, pd.Series],  # The "group", "time" and "weight" values that are not columns of `frame`.
    model_task: str | None,
) -> Dataset:
    names, target = frame.columns.tolist(), str(labels.name)
    keep, drop, categorical = (
        find_columns(requested, [*names, target]) for requested in (options.keep, options.drop, options.categorical)
    )
    roles = {column: role for column, role in roles.items() if column not in keep | categorical or column == target}
    roles |= dict.fromkeys(drop, ColumnRole("set-aside", "named with --drop"))
    if conflicts := drop & {*keep, target}:
        raise InputError(f"{min(conflicts)!r} is named with --drop, but it is also the target or named with --keep.")
    for kind, requested in (("group", options.group), ("time", options.time), ("weight", options.weight)):
        if requested is not None:
            column = find_column(requested, names)
            if column == target:
                raise InputError(f"{target!r} cannot be both the target and the {kind} column.")
            row_values[kind] = frame[column]
            if column not in keep:
                roles[column] = ColumnRole(kind, f"named with --{kind}")  # type: ignore[arg-type]

    notes: list[str] = []
    is_used = np.ones(len(frame), dtype=bool)
    times = parse_times(row_values["time"], options.dates) if "time" in row_values else None
    if times is not None and (missing_count := int(np.isnan(times).sum())):
        is_used &= ~np.isnan(times)
        notes.append(f"Excluded {format_count(missing_count, 'row')} with no time.")
    weights = parse_weights(row_values["weight"]) if "weight" in row_values else None
    if weights is not None and (zero_count := int((weights == 0).sum())):
        is_used &= weights > 0
        notes.append(f"Excluded {format_count(zero_count, 'row')} with a weight of zero.")
    rows, verbatim = np.flatnonzero(is_used), not options.guess_roles
    task, y, classes, is_labeled = parse_target(
        labels.iloc[rows], options, target in categorical, model_task, target_hint, notes
    )
    rows = rows[is_labeled]

    candidates = frame.iloc[:, [index for index, column in enumerate(names) if column not in roles]]
    if len(rows) < len(frame):
        candidates = candidates.iloc[rows]
    parse_kept_dates(candidates, keep - categorical, options.dates)
    protected = set(names) if verbatim else keep | categorical
    features = select_feature_columns(
        candidates, y, task, rows, protected, categorical, roles, protected if verbatim else categorical, notes
    )
    notes += describe_infinite_values(candidates, features)
    groups = encode_groups(row_values["group"].iloc[rows], notes) if "group" in row_values else None
    row_data = RowData(y, groups, None if times is None else times[rows], None if weights is None else weights[rows])
    dependence = Dependence(groups)
    if not (verbatim or options.no_group):
        dependence = infer_dependence(features, row_data, task, _encode_excluded_keys(candidates, roles), protected)
    if dependence.key and dependence.key.is_identifier:
        roles[dependence.key.name] = ColumnRole("group", f"inferred, since {dependence.key.evidence}")
        if dependence.key.name in features.names:
            features = features.take_columns(np.flatnonzero([name != dependence.key.name for name in features.names]))
    leakage = Leakage({}, [], {})
    if not verbatim:
        leakage = detect_leakage(candidates, features, y, task, classes, select_independent_rows(y, task, dependence))
    return Dataset(
        name,
        features,
        row_data._replace(groups=dependence.groups),
        classes,
        target,
        rows,
        task,
        roles={column: roles[column] for column in names},
        suspects=leakage.suspects,
        likely_leaks=leakage.likely_leaks,
        suspect_missing_masks=leakage.missing_masks,
        notes=[*notes, *dependence.notes],
        warnings=dependence.warnings,
        copied_row_count=0 if dependence.copies is None else len(y) - len(np.unique(dependence.copies)),
        time_column=None if options.time is None else find_column(options.time, names),
        kept=[column for column in names if column in keep],
        source_columns=frame.columns.get_indexer(pd.Index(features.names, dtype=object)),
    )


def _encode_excluded_keys(frame: pd.DataFrame, roles: Mapping[str, ColumnRole]) -> dict[str, np.ndarray]:
    codes = {name: pd.factorize(frame[name])[0] for name in frame.columns.tolist() if is_key_reason(roles[name].reason)}
    return {name: np.where(values < 0, np.nan, values) for name, values in codes.items()}
