"""Align new labeled rows to a `Dataset`, so that models that were fitted on it can be scored on them."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy import sparse

from fsmeta.data.build import Table, normalize_frame, to_series
from fsmeta.data.dataset import Dataset
from fsmeta.data.dependence.copies import find_copies
from fsmeta.data.dependence.keys import encode_key
from fsmeta.data.feature_matrix import FeatureMatrix, as_pandas, to_data_frame, to_feature_matrix
from fsmeta.data.file_dataset import find_date_order, get_conventions
from fsmeta.data.parsing.extreme_values import get_sentinels
from fsmeta.data.parsing.features import parse_kept_dates
from fsmeta.data.parsing.level_variants import match_levels
from fsmeta.data.parsing.row_values import parse_weights
from fsmeta.data.parsing.target_parsing import parse_test_target
from fsmeta.data.row_data import RowData
from fsmeta.data.sentinels import mask_sentinels
from fsmeta.data.sparse_features import SparseFeatures
from fsmeta.data.survival.parsing import check_events, is_structured, parse_survival_target, split_structured_target
from fsmeta.exceptions import FsmetaWarning, InputError, format_names
from fsmeta.formatting import format_count
from fsmeta.io.column_names import find_column
from fsmeta.io.conventions import Conventions, Inheritance, remove_dialect_options
from fsmeta.io.inference.cells import format_level
from fsmeta.io.limits import MemoryLimit
from fsmeta.io.options import ReadOptions
from fsmeta.io.readers.formats import Source
from fsmeta.io.readers.svmlight import add_absent_sparse_features
from fsmeta.io.source_table import read_source_table
from fsmeta.io.sparse_table import SparseTable
from fsmeta.io.streams.svmlight import is_svmlight_file, read_svmlight_file

_MAX_COMPARED_CELLS = 20_000_000
_TARGET_PARAMETER = "the test set's y"


def build_test_set(
    dataset: Dataset, X: Any, y: Any, sample_weight: Any = None, *, notes: list[str] | None = None
) -> tuple[FeatureMatrix, RowData]:
    """Convert test rows to the columns, levels and class codes of `dataset`.

    Parameters
    ----------
    dataset : Dataset
        The training data.
    X : table of shape (n_rows, n_columns)
        A data frame is matched by column name, and an array by position in the training table.
    y : array-like of shape (n_rows,), or a column name of `X`
    sample_weight : array-like of shape (n_rows,), or a column name of `X`, optional
        By default, the weight column of `dataset`, if it has one.
    notes : list of str, optional
        Receives the messages about excluded and copied rows. Without it, each is a `FsmetaWarning`.

    Returns
    -------
    features : FeatureMatrix
    rows : RowData
        Both omit the rows with no label, with a class that `dataset` lacks, or with a weight of zero.
    """
    return align_test_rows(dataset, assign_column_names(dataset, X), y, sample_weight, None, notes)[:2]


def load_test_set(
    dataset: Dataset, source: Source, options: ReadOptions | None = None, *, notes: list[str] | None = None
) -> tuple[FeatureMatrix, RowData]:
    """Read a file as the training file was read with `options`, and convert it as `build_test_set` does.

    The file may have another format or dialect; see `Conventions`.
    """
    options, features = options or ReadOptions(), dataset.columns
    if features.is_sparse:
        if not is_svmlight_file(os.fspath(source), options):
            raise InputError(f"The training table is a sparse svmlight file, so {os.fspath(source)} must be one too.")
        table = read_svmlight_file(os.fspath(source), getattr(source, "memory", MemoryLimit()))
        table = add_absent_sparse_features(table, features.names)
        return align_test_rows(dataset, table, dataset.target, options.weight, None, notes, options.event_value)[:2]
    conventions = get_conventions(dataset) or Conventions.from_options(options)
    weight = options.weight or dataset.weight_column
    levels = {features.names[index]: values for index, values in features.levels.items()}
    numeric = [name for name in features.names if name not in levels]
    numeric += [*filter(None, [weight]), *[dataset.target] * (not dataset.task.has_classes)]
    levels |= {dataset.target: dataset.classes} if dataset.task.has_classes else {}
    inherited = Inheritance(
        conventions,
        required=[*features.names, dataset.target, *filter(None, [dataset.event_column])],
        optional=list(filter(None, [weight, dataset.group_column])),
        numeric=numeric,
        nominal=levels.keys(),
        na_level_columns=[name for name, values in levels.items() if "NA" in values],
    )
    reading_notes: list[str] = []
    frame = read_source_table(source, numeric, remove_dialect_options(options), reading_notes, inherited).frame
    if notes is not None:
        notes += [f"Test set: {note}" for note in reading_notes if "skipped" in note.lower()]
    date_order = find_date_order(frame, list(dataset.kept)) or conventions.dates
    frame = normalize_frame(frame)
    return align_test_rows(dataset, frame, dataset.target, weight, date_order, notes, options.event_value)[:2]


def assign_column_names(dataset: Dataset, X: Any) -> Table:
    """Convert `X` as the training table was. If either has no column names, `X` gets those of the latter."""
    X = as_pandas(X)
    frame: Table = SparseTable.from_container(X) if dataset.columns.is_sparse else normalize_frame(to_data_frame(X))
    names = list(dataset.roles or dataset.columns.names)
    was_array = names == [f"x{index}" for index in range(len(names))]
    if isinstance(X, pd.DataFrame) and not (was_array and frame.columns.intersection(names).empty):
        return frame
    if frame.shape[1] != len(names):
        names = [name for name in names if name != dataset.target]
    if frame.shape[1] != len(names):
        raise InputError(f"The test set has {frame.shape[1]:,} columns, but the training table has {len(names):,}.")
    columns = pd.Index(names, dtype=object)
    if isinstance(frame, SparseTable):
        return SparseTable(frame.matrix, columns, source=frame.source)
    return frame.set_axis(columns, axis=1)


def align_test_rows(
    dataset: Dataset,
    frame: Table,
    y: Any,
    sample_weight: Any,
    date_order: str | None,
    notes: list[str] | None,
    event_values: Sequence[str] = (),
) -> tuple[FeatureMatrix, RowData, np.ndarray]:
    """Return the features and row data of the usable rows of `frame`, and their indices."""
    messages: list[str] = []
    features = _align_features(dataset, frame, date_order)
    if dataset.task.has_classes:
        target = _encode_labels(dataset, _get_row_values(frame, y, _TARGET_PARAMETER), messages)
    elif dataset.task.is_regression:
        target = parse_test_target(_get_row_values(frame, y, _TARGET_PARAMETER), dataset.y, messages)
    else:
        target = _parse_censored_target(dataset, frame, y, event_values, messages)
    is_used = target >= 0 if dataset.task.has_classes else ~np.isnan(target)
    sample_weight = dataset.weight_column if sample_weight is None else sample_weight
    weights = groups = None
    if sample_weight is not None:
        weights = parse_weights(_get_row_values(frame, sample_weight, "the test set's sample_weight"))
        is_used &= weights > 0
    if dataset.group_column is not None and dataset.group_column in frame.columns:
        groups = encode_key(frame[dataset.group_column])

    if not is_used.all():
        features = features.take_rows(np.flatnonzero(is_used))
    rows = RowData(target, groups, sample_weight=weights).take_rows(np.flatnonzero(is_used))
    if len(np.unique(rows.y)) < 2:
        raise InputError(" ".join(["The test set needs two or more different values of the target.", *messages]))
    if shared_count := _count_training_copies(dataset, features, rows.y):
        messages.append(
            f"Found {format_count(shared_count, 'row')} copied from the training table, which inflates scores."
        )
    for message in messages:
        if notes is None:
            warnings.warn(f"Test set: {message}", FsmetaWarning, stacklevel=3)
        else:
            notes.append(f"Test set: {message}")
    return features, rows, np.flatnonzero(is_used)


def _get_row_values(frame: Table, values: Any, parameter: str) -> pd.Series:
    if not isinstance(values, str):
        return to_series(values, parameter, len(frame))
    try:
        return frame[find_column(values, frame.columns.tolist())]
    except InputError:
        raise InputError(f"The test set lacks the column {values!r} of the training table.") from None


def _parse_censored_target(
    dataset: Dataset, frame: Table, y: Any, event_values: Sequence[str], messages: list[str]
) -> np.ndarray:
    if not is_structured(y) and dataset.event_column is None:
        raise InputError("The test set's y must be a structured array with the fields (event, time), as y is.")
    columns = split_structured_target(y) if is_structured(y) else (y, dataset.event_column)
    durations, events = (_get_row_values(frame, values, _TARGET_PARAMETER) for values in columns)
    target = parse_survival_target(durations, events, event_values, messages)
    check_events(target[~np.isnan(target)], "The test set")
    return target


def _align_features(dataset: Dataset, frame: Table, date_order: str | None) -> FeatureMatrix:
    names, levels = list(dataset.columns.names), dataset.columns.levels
    if absent := [name for name in names if name not in frame.columns]:
        raise InputError(
            f"The test set lacks {format_count(len(absent), 'column')} of the training table: "
            f"{format_names(map(repr, absent))}."
        )
    if isinstance(frame, SparseTable):
        return SparseFeatures.from_table(frame).take_columns(frame.find_indices(names))
    frame = frame[names]
    parse_kept_dates(frame, set(dataset.kept).difference(names[index] for index in levels), date_order)
    return mask_sentinels(to_feature_matrix(frame, levels), get_sentinels(dataset.roles, names))


def _encode_labels(dataset: Dataset, labels: pd.Series, messages: list[str]) -> np.ndarray:
    """Return each row's index into `dataset.classes`, or -1 if it has no label or an unseen one."""
    codes, uniques = pd.factorize(labels)
    names, classes = [" ".join(format_level(value).split()) for value in uniques.tolist()], list(dataset.classes)
    matches = np.array(match_levels(names, classes), dtype=np.int64)
    # A class that was read as a number matches any notation of that number, such as 1.0 for 1.
    numbers = pd.to_numeric(pd.Series(names, dtype=object), errors="coerce").map(format_level).tolist()
    matches = np.where(matches < len(classes), matches, match_levels(numbers, classes)).astype(np.int64)
    matches[[not name for name in names]] = -1
    target = np.append(matches, -1)[codes]
    if unlabeled_count := int(np.count_nonzero(target < 0)):
        messages.append(f"Excluded {format_count(unlabeled_count, 'row')} with no label.")
    if unseen_count := int(np.count_nonzero(target == len(classes))):
        unseen = format_names(repr(names[index]) for index in np.flatnonzero(matches == len(classes)))
        if unseen_count > (len(target) - unlabeled_count) / 2:
            raise InputError(
                f"Most labels of the test set ({unseen}) are not among the training classes "
                f"({format_names(map(repr, classes))})."
            )
        messages.append(f"Excluded {format_count(unseen_count, 'row')} of classes that training lacks: {unseen}.")
    return np.where(target == len(classes), -1, target)


def _count_training_copies(dataset: Dataset, features: FeatureMatrix, y: np.ndarray) -> int:
    if dataset.columns.values.size + features.values.size > _MAX_COMPARED_CELLS:
        return 0
    parts = [dataset.columns.values.T, features.values.T]
    combined = replace(features, values=(sparse.hstack(parts, "csr") if features.is_sparse else np.hstack(parts)).T)
    if (copies := find_copies(combined, np.concatenate([dataset.y, y]))) is None:
        return 0
    return int(np.isin(copies[len(dataset.y) :], copies[: len(dataset.y)]).sum())
