"""Training rows, with a cache of the computations that selectors and models share."""

from collections.abc import Callable, Hashable
from functools import cached_property
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from fsmeta.compiled import jit
from fsmeta.data.dependence.inference import infer_dependence
from fsmeta.data.encoding import Encoding, find_high_cardinality_columns
from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.plain_features import PlainFeatures
from fsmeta.data.row_data import RowData
from fsmeta.data.sparse_encoding import SparseEncoding
from fsmeta.data.sparse_features import SparseFeatures
from fsmeta.data.splits import Split
from fsmeta.data.tasks import CLASSIFICATION, Task


class _CacheEntry(NamedTuple):
    result: Any
    exclusive_seconds: float  # Without the time of its dependencies.
    dependencies: set[Hashable]


class TrainingSet:
    """The rows that an estimator may learn from. `y` holds indices into `classes`, the labels that occur in `rows`.

    Without classes, `y` holds the target's values, `classes` is empty and `n_classes` is 0. With `infers_groups`,
    copied rows and a repeating key form the `groups`; they are detected on first use, which keeps filters fast.
    """

    def __init__(
        self, columns: FeatureMatrix, rows: RowData, task: Task = CLASSIFICATION, infers_groups: bool = False
    ) -> None:
        self.columns, self.rows, self.task, self._infers_groups = columns, rows, task, infers_groups
        self.classes, self.y = task.encode_target(rows.y)
        self.times, self.sample_weight = rows.times, rows.sample_weight
        self.n_rows, self.width = columns.values.shape
        self.n_classes, self.is_sparse = len(self.classes), columns.is_sparse
        self._cache: dict[Hashable, _CacheEntry] = {}
        self._dependencies: set[Hashable] = set()
        self._cached_seconds = 0.0

    def take_rows(self, indices: np.ndarray) -> TrainingSet:
        """Return a subset of the rows, whose `classes` are codes of this set's `y`."""
        rows = self.rows._replace(y=self.y).take_rows(indices)
        return TrainingSet(self.columns.take_rows(indices), rows, self.task, self._infers_groups)

    def take_columns(self, indices: np.ndarray) -> TrainingSet:
        return TrainingSet(self.columns.take_columns(indices), self.rows._replace(groups=self.groups), self.task)

    def replace_rows(self, rows: RowData, task: Task) -> TrainingSet:
        """Return the same columns with another target."""
        return TrainingSet(self.columns, rows, task, self._infers_groups)

    def splits(self, folds: int, seed: int) -> list[Split]:
        """Make inner folds that respect groups and time order."""
        return self.task.make_splits(self.rows._replace(y=self.y, groups=self.groups), folds, seed)

    @cached_property
    def groups(self) -> np.ndarray | None:
        if not self._infers_groups:
            return self.rows.groups
        return infer_dependence(self.columns, self.rows._replace(y=self.y), self.task).groups

    @property
    def has_constant_target(self) -> bool:
        return self.task.is_constant(self.y)

    @property
    def encoding(self) -> Encoding:
        return self.get_or_compute(_fit_encoding)

    @property
    def encoded(self) -> np.ndarray:
        """The numeric matrix, with cross-fitted target encodings; `encoding.owner` maps its columns to the original."""
        return self.get_or_compute(_encode_features)

    @property
    def constant(self) -> np.ndarray:
        """The mask of columns with fewer than two distinct values. Missing is a value, except in `PlainFeatures`."""
        return self.get_or_compute(_find_constant_columns)

    def get_or_compute[Result](self, compute: Callable[..., Result], *arguments: Hashable) -> Result:
        """Return the cached `compute(self, *arguments)`. Callers must not modify the result."""
        key = (compute, arguments)
        if key not in self._cache:
            self._cache[key] = self._run_tracked(lambda: compute(self, *arguments))
            self._cached_seconds += self._cache[key].exclusive_seconds
        entry = self._cache[key]
        self._dependencies |= {key, *entry.dependencies}
        return entry.result

    def time_call[Result](self, function: Callable[[], Result]) -> tuple[Result, float]:
        """Call `function`, and also return the seconds that it would have taken with an empty cache."""
        result, seconds, dependencies = self._run_tracked(function)
        return result, seconds + sum(self._cache[key].exclusive_seconds for key in dependencies)

    def _run_tracked(self, function: Callable[[], Any]) -> _CacheEntry:
        outer, self._dependencies = self._dependencies, set()
        cached_before, start = self._cached_seconds, perf_counter()
        try:
            result = function()
            seconds = perf_counter() - start - (self._cached_seconds - cached_before)
            return _CacheEntry(result, seconds, self._dependencies)
        finally:
            self._dependencies = outer | self._dependencies


def map_class_codes(classes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each label's index in `classes`, or -1 for a label that is not among them."""
    codes = np.full(max(classes.max(), labels.max(initial=0)) + 1, -1)
    codes[classes] = np.arange(len(classes))
    return codes[labels]


def _get_encoding_rows(training_set: TrainingSet) -> RowData:
    """Return the row data, with inferred groups only if a target encoding is cross-fitted over them."""
    needs_groups = find_high_cardinality_columns(training_set.columns)
    return training_set.rows._replace(groups=training_set.groups) if needs_groups else training_set.rows


def _fit_encoding(training_set: TrainingSet) -> Encoding:
    if training_set.is_sparse:
        return SparseEncoding.from_features(training_set.columns)
    return Encoding.from_training_rows(training_set.columns, _get_encoding_rows(training_set), training_set.task)


def _encode_features(training_set: TrainingSet) -> np.ndarray:
    return training_set.encoding.encode_training_rows(
        training_set.columns, _get_encoding_rows(training_set), training_set.task
    )


def _find_constant_columns(training_set: TrainingSet) -> np.ndarray:
    if isinstance(training_set.columns, SparseFeatures):
        return training_set.columns.find_constant_columns()
    constant = np.ones(training_set.width, np.bool_)
    _unmask_varying_columns(training_set.columns.values.T, constant)
    if constant.any() and not isinstance(training_set.columns, PlainFeatures):
        is_missing = np.isnan(training_set.columns.values.T[constant])
        constant[constant] = is_missing.all(axis=1) | ~is_missing.any(axis=1)
    return constant


@jit
def _unmask_varying_columns(by_column: np.ndarray, constant: np.ndarray) -> None:
    for column in range(len(by_column)):
        first = np.nan
        for value in by_column[column]:
            if np.isnan(first):
                first = value
            elif value < first or value > first:  # False for NaN.
                constant[column] = False
                break
