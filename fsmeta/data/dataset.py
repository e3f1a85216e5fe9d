"""A dataset with its target, column roles and provenance."""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.row_data import RowData
from fsmeta.data.splits import Split
from fsmeta.data.tasks import CLASSIFICATION, Task
from fsmeta.io.roles import ColumnRole
lazy from fsmeta.data.training_set import TrainingSet


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    columns: FeatureMatrix
    rows: RowData  # Its `y` holds indices into `classes`, a regression target's values, or signed durations.
    classes: Sequence[str]  # Empty unless the task is classification.
    target: str
    source_rows: np.ndarray  # The index of each row in the source; unlabeled rows are excluded.
    task: Task = CLASSIFICATION
    roles: Mapping[str, ColumnRole] = field(default_factory=dict)  # Every source column, in source order.
    suspects: Mapping[str, str] = field(default_factory=dict)  # Possible target leakage: the reason by column.
    notes: Sequence[str] = ()  # Messages for the user about how the source was read.
    warnings: Sequence[str] = ()  # Messages that change the meaning of results; shown first, and not in `notes`.
    own_splits: Mapping[tuple[int, int], Split] | None = None  # By repeat and fold, if the source prescribes them.
    origin: Mapping[str, Any] = field(default_factory=dict)  # JSON provenance, such as OpenML ids.
    source_columns: np.ndarray | None = None  # The index of each of `columns` in the source.
    unit_columns: Collection[str] = ()  # Numeric, but with a unit or written as durations in the source.
    kept: Sequence[str] = ()  # The columns that are written beside the selected ones: --keep and --event.
    suspect_missing_masks: Mapping[str, np.ndarray] = field(default_factory=dict)  # For suspects with missing values.
    likely_leaks: Sequence[str] = ()  # The `suspects` whose evidence a strong but valid predictor would hardly give.
    copied_row_count: int = 0  # The rows of the source that were recognized as copies of an earlier row.
    time_column: str | None = None  # The named or inferred source of `rows.times`; None for the row order.
    inferred_key: str | None = None  # The repeating key that was inferred to form `rows.groups`.
    inferred_key_feature: FeatureMatrix | None = None  # That key as one nominal column, unless it is in `columns`.
    groups_without_key: np.ndarray | None = None  # With `inferred_key`: the groups that copied rows alone form.
    event_column: str | None = None  # The event indicator of a survival target, if it is a column.

    @property
    def y(self) -> np.ndarray:
        return self.rows.y

    @property
    def excluded_columns(self) -> dict[str, str]:
        return {name: role.reason for name, role in self.roles.items() if role.kind == "set-aside"}

    @property
    def group_column(self) -> str | None:
        """The column that forms the groups, named or inferred, unless it is also a feature."""
        return next((name for name, role in self.roles.items() if role.kind == "group"), None)

    @property
    def weight_column(self) -> str | None:
        """The column of sample weights, unless it is also a feature."""
        return next((name for name, role in self.roles.items() if role.kind == "weight"), None)

    @cached_property
    def checksum(self) -> str:
        """A hash of all the data that can change a score. Stored results are keyed by it."""
        schema = [list(self.columns.names), sorted(self.columns.levels.items()), list(self.classes)]
        digest = hashlib.sha256(json.dumps(schema).encode())
        for array in (self.columns.values.T, self.y, self.rows.groups, self.rows.times):
            digest.update(b"-" if array is None else np.ascontiguousarray(array, dtype=np.float64).data)
        if self.rows.sample_weight is not None:
            digest.update(np.ascontiguousarray(self.rows.sample_weight, dtype=np.float64).data)
        if self.rows.gap:
            digest.update(np.float64(self.rows.gap).tobytes())
        return digest.hexdigest()

    def decode_target(self) -> np.ndarray:
        """Return the target as `recommend` takes it: class labels, numbers, or a structured array."""
        return self.task.format_target(self.task.decode_target(self.y, self.classes))

    def take_rows(self, indices: np.ndarray) -> Dataset:
        """Return a subset of the rows, to which `own_splits` no longer apply."""
        return replace(
            self,
            columns=self.columns.take_rows(indices),
            rows=self.rows.take_rows(indices),
            source_rows=self.source_rows[indices],
            own_splits=None,
            suspect_missing_masks={name: mask[indices] for name, mask in self.suspect_missing_masks.items()},
            inferred_key_feature=self.inferred_key_feature and self.inferred_key_feature.take_rows(indices),
            groups_without_key=None if self.groups_without_key is None else self.groups_without_key[indices],
        )

    def assign_role(self, name: str, role: ColumnRole) -> Dataset:
        """Give the column `name` a `role` other than that of a feature. The only feature keeps its role."""
        indices = np.flatnonzero([other != name for other in self.columns.names])
        if not len(indices):
            return self
        return replace(
            self,
            columns=self.columns if len(indices) == self.columns.width else self.columns.take_columns(indices),
            source_columns=None if self.source_columns is None else self.source_columns[indices],
            roles={**self.roles, name: role},
        )

    def replace_target(self, y: np.ndarray, classes: Sequence[str]) -> Dataset:
        return replace(self, rows=self.rows._replace(y=y), classes=classes)

    def to_training_set(self) -> TrainingSet:
        return TrainingSet(self.columns, self.rows, self.task.bind_classes(self.classes, self.y))
