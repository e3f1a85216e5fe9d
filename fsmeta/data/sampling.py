"""Draw a seeded sample from all of a table that exceeds the memory.

Each row gets a priority, and the rows below a threshold are kept, so a lower threshold gives a nested sample. Rows that
share a priority stay together: those of a group, or else a run of consecutive rows, which preserves lags and
autocorrelation. A rare class is sampled at a higher rate, and weights restore its prevalence.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fsmeta.data.parsing.task_inference import MAX_CLASSES, infer_task
from fsmeta.exceptions import InputError
from fsmeta.io.inference.cells import Content, count_rows, get_column, to_boolean_mask
from fsmeta.io.streams.base import StepTracker, TableStream
from fsmeta.io.streams.opening import LargeTable
from fsmeta.io.streams.reservoir import Reservoir, SampledRows

MIN_GROUP_COUNT = 200  # If fewer whole groups fit, rows are sampled from all groups instead.
_RARE_CLASS_ROWS = 1000  # A class that would have fewer rows in the sample is oversampled to this many.
_MAX_RARE_FRACTION = 0.25  # Of the sample, for all oversampled classes.
_MIN_OVERSAMPLING = 2  # A smaller factor is not worth the weights.
_MIN_RUN_COUNT, MAX_RUN_LENGTH = 1000, 128
_THRESHOLD_MARGIN = 1.2  # Over the expected threshold, for the first one.
_GOLDEN_RATIO = (5**0.5 - 1) / 2  # Its multiples modulo 1 spread the runs evenly over the table, with no period.
_TASK_INFERENCE_ROWS, _MIN_LABEL_ROWS = 100_000, 10


class TargetCounts(NamedTuple):
    row_count: int
    labeled_count: int
    by_label: Mapping[str, int]  # Empty if the target has too many values for classes.


class RowSample(NamedTuple):
    rows: SampledRows  # Its priorities are below `threshold`.
    threshold: float
    weights: np.ndarray  # The inverse of each row's probability of being drawn.


def count_labels(stream: TableStream, target: str, track_step: StepTracker) -> TargetCounts:
    row_count = labeled_count = 0
    counts: Counter[str] = Counter()
    for batch in stream.iter_batches([target], [], track_step("Counting the rows")):
        labels = _get_column(batch, target)
        row_count, labeled_count = row_count + len(labels), labeled_count + len(labels) - labels.null_count
        if len(counts) <= MAX_CLASSES:
            frequencies = pc.value_counts(_format_values(labels).drop_null())[: MAX_CLASSES + 1]
            counts.update({entry["values"]: entry["counts"] for entry in frequencies.to_pylist()})
    if not labeled_count:
        raise InputError(f"The target {target!r} is empty: no row has a value.")
    return TargetCounts(row_count, labeled_count, counts if len(counts) <= MAX_CLASSES else {})


def has_classes(counts: TargetCounts, target: str, requested: str, model_task: str | None) -> bool:
    """Infer the task from the frequencies of the labels, before any rows are sampled."""
    numbers = pd.to_numeric(pd.Series(list(counts.by_label), dtype=object), errors="coerce").to_numpy(np.float64)
    sizes = np.array(list(counts.by_label.values()), np.int64)
    sizes = np.minimum(sizes, np.maximum(sizes * _TASK_INFERENCE_ROWS // counts.labeled_count, _MIN_LABEL_ROWS))
    labels = pd.Series(np.repeat(numbers, sizes), name=target)  # Text is missing here, which leaves classes.
    return bool(counts.by_label) and infer_task(labels, requested, model_task).task.has_classes


def find_oversampling(counts: TargetCounts, max_rows: int) -> dict[str, float]:
    """Return, for each rare label, the factor by which its sampling rate exceeds that of the other rows."""
    expected = {label: count * max_rows / counts.labeled_count for label, count in counts.by_label.items()}
    rare_count = sum(count < _RARE_CLASS_ROWS / _MIN_OVERSAMPLING for count in expected.values())
    min_rows = min(_RARE_CLASS_ROWS, _MAX_RARE_FRACTION * max_rows / max(rare_count, 1))
    factors = {label: min_rows / count for label, count in expected.items()}
    return {label: factor for label, factor in factors.items() if factor >= _MIN_OVERSAMPLING}


@dataclass(frozen=True)
class Sampler:
    table: LargeTable
    target: str
    counts: TargetCounts
    oversampling: Mapping[str, float]
    seed: int
    track_step: StepTracker

    def draw_sample(self, names: Collection[str], group: str | None, notes: list[str]) -> RowSample:
        """Sample the labeled rows of the columns `names`, by whole values of the column `group` if there is one."""
        max_rows, group_factors = self.table.max_rows, self._find_group_factors(group)
        reservoir = Reservoir(max_rows, _THRESHOLD_MARGIN * max_rows / self.counts.labeled_count)

        def compute_factors(batch: Content) -> np.ndarray:
            factors = self._compute_label_factors(batch)
            if group is None or group_factors.empty:
                return factors
            return np.fmax(factors, group_factors.reindex(self._hash_groups(batch, group)).to_numpy())

        rng = np.random.default_rng(self.seed)
        offset, run_length = rng.random(), np.clip(max_rows // _MIN_RUN_COUNT, 1, MAX_RUN_LENGTH)
        for batch in self.table.stream.iter_batches(list(names), notes, self.track_step("Sampling the rows")):
            if group is None and not self.oversampling:
                runs = (reservoir.seen_count + np.arange(count_rows(batch))) // run_length
                uniform = (offset + runs * _GOLDEN_RATIO) % 1
            else:  # Between runs, oversampled rows would be neighbors, which looks like autocorrelation.
                uniform = rng.random(count_rows(batch))
            if group is not None:  # A row with no group is its own.
                hashes = self._hash_groups(batch, group)
                uniform = np.where(np.isnan(hashes), uniform, hashes)
            is_labeled = to_boolean_mask(pc.is_valid(_get_column(batch, self.target)))
            reservoir.add_batch(batch, np.where(is_labeled, uniform / compute_factors(batch), np.inf))
        rows = reservoir.collect_rows()
        weights = 1 / np.minimum(reservoir.threshold * compute_factors(rows.content), 1)
        return RowSample(rows, min(reservoir.threshold, 1), weights)

    def _compute_label_factors(self, batch: Content) -> np.ndarray:
        if not self.oversampling:
            return np.ones(count_rows(batch))
        labels = _format_values(_get_column(batch, self.target))
        indices = pc.index_in(labels, pa.array(list(self.oversampling))).fill_null(-1)
        return np.array([*self.oversampling.values(), 1.0])[indices.to_numpy()]

    def _find_group_factors(self, group: str | None) -> pd.Series:
        """Return, by its hash, the highest oversampling factor of each group that has a row of a rare class."""
        parts = [pd.Series([], pd.Index([], np.float64), np.float64)]
        if group is not None and self.oversampling:
            for batch in self.table.stream.iter_batches(
                [self.target, group], [], self.track_step("Finding the groups")
            ):
                factors = pd.Series(self._compute_label_factors(batch), self._hash_groups(batch, group))
                parts.append(factors[factors > 1])
        return pd.concat(parts).groupby(level=0).max()

    def _hash_groups(self, batch: Content, group: str) -> np.ndarray:
        """Map each value of the column `group` to a seeded uniform number, and a missing one to NaN."""
        encoded = pc.utf8_trim_whitespace(_format_values(_get_column(batch, group))).dictionary_encode()
        values = encoded.dictionary.to_numpy(zero_copy_only=False)
        hashes = pd.util.hash_array(values, hash_key=f"{self.seed:016}", categorize=False)
        return np.append(hashes / 2**64, np.nan)[encoded.indices.fill_null(-1).to_numpy()]


def _get_column(batch: Content, name: str) -> pa.Array:
    column = get_column(batch, batch.column_names.index(name))
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _format_values(values: pa.Array) -> pa.Array:
    try:
        return values.cast(pa.string())
    except pa.ArrowException:  # Binary keys, such as UUIDs, or nested values.
        return pa.array([None if value is None else repr(value) for value in values.to_pylist()], pa.string())
