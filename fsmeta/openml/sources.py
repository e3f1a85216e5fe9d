"""The sources `openml:ID`, `openml-task:ID` and `openml-suite:ID`."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from fsmeta.data.build import build_dataset
from fsmeta.data.dataset import Dataset
from fsmeta.data.row_data import RowData
from fsmeta.data.splits import Split
from fsmeta.data.tasks import get_task
from fsmeta.exceptions import InputError
from fsmeta.io.column_names import find_column, find_columns
from fsmeta.io.options import ReadOptions
from fsmeta.io.roles import ColumnRole
from fsmeta.openml import client, download
from fsmeta.openml.columns import to_declared_features


def expand_suite(identifier: str) -> list[str]:
    """Return the task sources of a suite or study, or its dataset sources if it lists no tasks."""
    if not (sources := download.get_suite_sources(identifier)):
        raise InputError(f"OpenML suite {identifier} is empty.")
    return list(dict.fromkeys(sources))


def load_dataset(identifier: str, options: ReadOptions, model_task: str | None = None) -> Dataset:
    """Load a dataset like a local file, with the default target and the excluded columns that OpenML declares."""
    description = download.get_dataset(parse_id(identifier, "dataset"))
    frame = download.get_frame(description)
    names = frame.columns.tolist()
    if options.target is None and description.target:
        if description.target not in names:
            raise InputError(f"OpenML's default target {description.target!r} is not a single column. Use --target.")
        options = replace(options, target=description.target)
    named = filter(None, (options.target, options.event, options.group, options.time, options.weight))
    requested = find_columns([*options.keep, *named], names)
    roles = _find_excluded_columns(description, names)
    excluded = {name: role for name, role in roles.items() if name not in requested}
    options = replace(options, drop=(*options.drop, *excluded))
    dataset = build_dataset(frame, description.name, options, model_task=model_task)
    notes = [f"OpenML has deactivated dataset {description.id}, which may be faulty."] * description.is_deactivated
    origin = {"server": client.get_server_url(), "dataset_id": description.id, "md5": description.md5}
    return replace(dataset, roles={**dataset.roles, **excluded}, notes=[*notes, *dataset.notes], origin=origin)


def load_task(identifier: str, options: ReadOptions) -> Dataset:
    """Load a task's dataset and splits. No column role is inferred: all runs of a task must use the same columns."""
    task = download.get_task(parse_id(identifier, "task"))
    description = download.get_dataset(task.dataset_id)
    if description.is_deactivated:
        raise InputError(f"OpenML task {task.id} uses the deactivated dataset {description.id} ({description.name}).")
    frame = download.get_frame(description)
    names = frame.columns.tolist()
    has_other_target = options.target is not None and find_column(options.target, names) != task.target
    has_other_rows = (
        options.group or options.time or options.gap or options.weight or options.task not in ("auto", task.task_type)
    )
    if has_other_target or options.event or has_other_rows or options.keep or options.drop or options.categorical:
        raise InputError(f"A task fixes its target, columns and splits. To change them, use openml:{description.id}.")
    task_type = get_task(task.task_type)
    kind = "nominal" if task_type.has_classes else "numeric"
    dtype = frame[task.target].dtype if task.target in names else np.dtype(object)
    if not (isinstance(dtype, pd.CategoricalDtype) if task_type.has_classes else dtype.kind in "iuf"):
        raise InputError(f"The target {task.target!r} of OpenML task {task.id} is not a {kind} column.")

    labels = frame[task.target]
    rows = np.flatnonzero(labels.notna())
    if not task_type.has_classes:
        classes, class_labels, y = [], [], labels.to_numpy(np.float64)[rows]
    else:
        classes, class_labels = sorted(labels.dropna().unique().tolist()), labels.cat.categories.tolist()
        y = labels.cat.set_categories(classes).cat.codes.to_numpy(np.int64)[rows]
    roles = _find_excluded_columns(description, names) | {task.target: ColumnRole("target", f"named by task {task.id}")}
    feature_indices = np.flatnonzero([name not in roles for name in names])
    if len(np.unique(y)) < 2 or not len(feature_indices):
        raise InputError(f"OpenML task {task.id} has a constant target, or no feature column.")
    features = to_declared_features(frame.iloc[:, feature_indices])
    for index, name in enumerate(features.names):
        roles[name] = ColumnRole("nominal" if index in features.levels else "numeric", "as OpenML declares it")
    splits = download.get_splits(task, len(frame))
    origin = {
        "server": client.get_server_url(),
        "task_id": task.id,
        "dataset_id": description.id,
        "md5": description.md5,
        "rows": len(frame),
        "target": task.target,
        "class_labels": class_labels,  # In header order, including classes with no rows.
        "test_rows": hash_test_rows({key: split.test for key, split in splits.items()}),
    }
    n_unlabeled = len(frame) - len(rows)
    return Dataset(
        description.name,
        features.take_rows(rows) if n_unlabeled else features,
        RowData(y),
        classes,
        task.target,
        rows,
        task_type,
        roles={name: roles[name] for name in names},
        notes=[f"Excluded {n_unlabeled:,} rows with no label."] * bool(n_unlabeled),
        own_splits=_reindex_splits(rows, splits, task.id, len(frame)),
        origin=origin,
        source_columns=feature_indices,
    )


def parse_id(identifier: str, kind: str) -> int:
    if not (identifier.isascii() and identifier.isdigit() and len(identifier) < 12):
        raise InputError(f"An OpenML {kind} id must be a number, got {identifier!r}.")
    return int(identifier)


def hash_test_rows(rows: Mapping[tuple[int, int], np.ndarray]) -> str:
    """Hash the row ids of each (repeat, fold), regardless of their order, to verify coverage later."""
    digest = hashlib.sha256()
    for key, ids in sorted(rows.items()):
        digest.update(np.concatenate([key, [len(ids)], np.sort(ids)]).astype("<i8").data)
    return digest.hexdigest()


def _reindex_splits(
    rows: np.ndarray, splits: Mapping[tuple[int, int], Split], task_id: int, n_rows: int
) -> dict[tuple[int, int], Split]:
    """Convert the row ids in `splits` to indices into `rows`, dropping the ids that `rows` does not contain."""
    index = np.full(n_rows, -1)
    index[rows] = np.arange(len(rows))
    reindexed = {key: Split(*(index[ids][index[ids] >= 0] for ids in split)) for key, split in splits.items()}
    if any(not (len(train) and len(test)) or np.isin(test, train).any() for train, test in reindexed.values()):
        raise InputError(f"OpenML task {task_id} has a fold that is empty or tests on its own training rows.")
    return reindexed


def _find_excluded_columns(description: download.DatasetDescription, names: list[str]) -> dict[str, ColumnRole]:
    roles: dict[str, ColumnRole] = {}
    for attribute, reason in description.excluded_attributes.items():
        # Some descriptions list several comma-separated names in one element.
        parts = [attribute] if attribute in names else [part.strip(" '\"") for part in attribute.split(",")]
        roles |= {part: ColumnRole("set-aside", reason) for part in parts if part in names}
    return roles
