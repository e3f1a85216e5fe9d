"""Combine a named group column, a repeating key and copied rows into the groups that splits keep together."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from fsmeta.data.dependence.copies import find_copies, find_first_rows
from fsmeta.data.dependence.keys import ExcludedKeys, RepeatingKey, compute_intraclass_correlation, find_repeating_key
from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.row_data import RowData
from fsmeta.data.splits import is_panel
from fsmeta.data.tasks import Task
from fsmeta.formatting import format_count

NO_GROUP_HINT = "--no-group (in Python, groups=False) overrules this."
_MIN_WARNING_FRACTION = 0.005  # Fewer copies than this hardly change a score, and get a note.
_MIN_PANEL_CORRELATION = 0.9  # From here, an entity's earlier rows reveal the target of its later rows.


class Dependence(NamedTuple):
    groups: np.ndarray | None
    copies: np.ndarray | None = None  # As `find_copies` returns them.
    key: RepeatingKey | None = None  # The inferred key, if it forms the groups.
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()


def infer_dependence(
    features: FeatureMatrix,
    rows: RowData,
    task: Task,
    excluded_keys: ExcludedKeys | None = None,
    protected: Collection[str] = (),
) -> Dependence:
    """Add copied rows to `rows.groups` and, if that is None, a repeating key. See `find_repeating_key`."""
    groups, key, copies = rows.groups, None, find_copies(features, rows.y)
    warnings: list[str] = []
    notes: list[str] = []
    distinct_rows = np.arange(len(rows.y)) if copies is None else find_first_rows(copies)
    if groups is None and not features.is_sparse:
        key = find_repeating_key(
            features, rows.y, task, distinct_rows, excluded_keys or ExcludedKeys({}, {}), protected
        )
    if key is not None and task.has_classes and _count_groups_per_class(key.codes, rows.y) < 2:
        key = None  # The training rows would lack the classes of the test rows.
    if key is not None and _is_forecast_of_known_entities(key.codes, rows, task):
        warnings.append(
            f"The values of {key.name!r} recur over time, so scores apply to later rows of the same entities. "
            f"For new entities, add --group {key.name!r} (in Python, groups={key.name!r})."
        )
        key = None
    if key is not None:
        groups = key.codes
        warnings.append(
            f"Rows are grouped by {key.name!r} ({groups.max() + 1:,} groups in {len(groups):,} rows), since "
            f"{key.evidence}. Each group stays on one side of every split, so scores apply to new groups. "
            f"{NO_GROUP_HINT}"
        )
    if copies is not None and not _is_forecast_of_known_entities(copies, rows, task):
        merged = copies if groups is None else _merge_groups(groups, copies)
        copy_count = len(copies) - len(distinct_rows)
        summary = f"Found {format_count(copy_count, 'copied row')} among {len(copies):,}."
        if groups is not None and np.bincount(merged).max() > max(len(merged) / 2, int(np.bincount(groups).max())):
            warnings.append(f"{summary} Copies link most of the groups, so splits can separate them.")
        else:
            changes_splits = groups is None or merged.max() < groups.max()
            messages = warnings if changes_splits and copy_count >= _MIN_WARNING_FRACTION * len(copies) else notes
            messages.append(f"{summary} Rows with the same features stay on one side of every split. {NO_GROUP_HINT}")
            groups = merged
    return Dependence(groups, copies, key, warnings, notes)


def select_independent_rows(y: np.ndarray, task: Task, dependence: Dependence) -> np.ndarray:
    """Return the indices of rows that are about independent: no copies, and fewer per group the more alike they are."""
    rows = np.arange(len(y)) if dependence.copies is None else find_first_rows(dependence.copies)
    if dependence.groups is None:
        return rows
    correlation = compute_intraclass_correlation(y[rows], task, dependence.groups[rows])
    if correlation <= 0:
        return rows
    rows = np.random.default_rng(0).permutation(rows)
    rows = rows[np.argsort(dependence.groups[rows], kind="stable")]
    sorted_groups = dependence.groups[rows]
    index_in_group = np.arange(len(rows)) - np.searchsorted(sorted_groups, sorted_groups)
    # However large a group is, its effective sample size is at most the inverse of the intraclass correlation.
    return np.sort(rows[index_in_group < int(1 / correlation)])


def _count_groups_per_class(groups: np.ndarray, y: np.ndarray) -> float:
    """Return the mean number of groups in which a class occurs."""
    return len(pd.unique(groups * (y.max() + 1) + y)) / len(pd.unique(y))


def _is_forecast_of_known_entities(groups: np.ndarray, rows: RowData, task: Task) -> bool:
    """Check for a panel with a changing target, where a split by time alone matches the model's use."""
    if rows.times is None or not is_panel(groups, rows.times):
        return False
    return compute_intraclass_correlation(rows.y, task, groups) < _MIN_PANEL_CORRELATION


def _merge_groups(groups: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Join the groups that share a copied row."""
    group_count = groups.max() + 1
    links = (groups, groups[find_first_rows(copies)][copies])
    if np.array_equal(*links):
        return groups
    graph = coo_array((np.ones(len(groups), dtype=bool), links), shape=(group_count, group_count))
    return connected_components(graph, directed=False)[1].astype(np.int64)[groups]
