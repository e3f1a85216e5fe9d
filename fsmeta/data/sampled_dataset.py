"""The dataset of a sample from a table that exceeds the memory, and the nested samples inside it."""

from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from fsmeta.data.dataset import Dataset
from fsmeta.data.file_dataset import FileDataset, build_file_dataset
from fsmeta.data.row_data import RowData
from fsmeta.data.sampling import (
    MAX_RUN_LENGTH,
    MIN_GROUP_COUNT,
    RowSample,
    Sampler,
    count_labels,
    find_oversampling,
    has_classes,
)
from fsmeta.formatting import format_count
from fsmeta.io.column_names import find_column, find_columns
from fsmeta.io.options import ReadOptions
from fsmeta.io.roles import ColumnRole, find_target
from fsmeta.io.source_table import read_content
from fsmeta.io.streams.base import StepTracker
from fsmeta.io.streams.opening import LargeTable

GROWTH_FACTOR = 4
_MAX_SMALLER_SAMPLES = 2
_MIN_ROWS, _MIN_CLASS_ROWS, _MIN_GROUPS = 5000, 100, 50  # Of a nested sample.
_GAP_DEVIATIONS = 3  # Of the number of sampled rows within a gap.


@dataclass(frozen=True, eq=False, kw_only=True)
class SampledDataset(FileDataset):
    """Its `source_rows` index the sample."""

    table_row_count: int
    quantiles: np.ndarray  # By row of the sample. Those below a fraction are a nested sample of about that fraction.
    parsed_names: list[str]  # The columns whose cells are numbers or booleans.

    def list_fractions(self) -> list[float]:
        """Return the ascending fractions of the nested samples that are large enough for an answer. The last is 1."""
        fractions = [GROWTH_FACTOR**-power for power in range(_MAX_SMALLER_SAMPLES, 0, -1)]
        return [*filter(self._is_large_enough, fractions), 1.0]

    def take_fraction(self, fraction: float) -> SampledDataset:
        if fraction == 1:
            return self
        is_kept = self.quantiles < fraction
        subset = self.take_rows(np.flatnonzero(is_kept[self.source_rows]))
        assert isinstance(subset, SampledDataset)
        source_rows = np.cumsum(is_kept)[subset.source_rows] - 1
        return replace(subset, source_rows=source_rows, quantiles=self.quantiles[is_kept] / fraction)

    def _is_large_enough(self, fraction: float) -> bool:
        rows = self.rows.take_rows(np.flatnonzero(self.quantiles[self.source_rows] < fraction))
        if len(rows.y) < _MIN_ROWS:
            return False
        if _count_groups(rows) < min(_MIN_GROUPS, _count_groups(self.rows)):
            return False
        return bool(
            np.bincount(self.task.get_class_strata(rows.y), minlength=len(self.classes)).min() >= _MIN_CLASS_ROWS
        )


def load_sample(
    table: LargeTable, name: str, options: ReadOptions, model_task: str | None, seed: int, track_step: StepTracker
) -> SampledDataset:
    """Build the dataset of the largest sample that fits. If that reveals a repeating key, sample again by it."""
    stream = table.stream
    # A survival target is sampled by its event indicator.
    target = find_column(options.event, stream.names) if options.event else find_target(stream.names, options)[0]
    counts = count_labels(stream, target, track_step)
    is_categorical = options.event is not None or target in find_columns(options.categorical, stream.names)
    has_labels = is_categorical or has_classes(counts, target, options.task, model_task)
    oversampling = find_oversampling(counts, table.max_rows) if has_labels else {}
    sampler = Sampler(table, target, counts, oversampling, seed, track_step)

    def sample_groups(group: str) -> SampledDataset | None:
        sample = sampler.draw_sample(stream.names, group, notes := list[str]())
        if len(np.unique(sample.rows.priorities)) < MIN_GROUP_COUNT:
            return None
        notes.append(f"The sample has all rows of its values of {group!r}.")
        return _build_dataset(sampler, sample, name, options, model_task, notes)

    def sample_rows() -> SampledDataset:
        sample = sampler.draw_sample(stream.names, None, notes := list[str]())
        return _build_dataset(sampler, sample, name, options, model_task, notes)

    def sample_inferred_groups() -> SampledDataset:
        dataset = sample_rows()
        if (key := dataset.inferred_key) is None or _count_groups(dataset.rows) < MIN_GROUP_COUNT:
            return dataset
        del dataset  # Two samples would exceed the memory.
        return sample_groups(key) or sample_rows()

    if options.group is None:
        dataset = sample_inferred_groups()
    else:
        dataset = sample_groups(find_column(options.group, stream.names)) or sample_rows()
    pa.default_memory_pool().release_unused()
    return dataset


def _build_dataset(
    sampler: Sampler, sample: RowSample, name: str, options: ReadOptions, model_task: str | None, notes: list[str]
) -> SampledDataset:
    counts, indices = sampler.counts, sample.rows.indices
    sampler.track_step("Examining the sample")
    if unlabeled_count := counts.row_count - counts.labeled_count:
        notes.append(f"Excluded {format_count(unlabeled_count, 'row')} of the table with no label.")
    notes.append("Other row counts and row numbers in these notes are those of the largest sample.")
    if isinstance(options.gap, int):
        options = replace(options, gap=_scale_gap(options.gap, len(indices) / counts.labeled_count))
    source_table = read_content(sample.rows.content, None, options, notes)
    kept = find_columns(options.keep, source_table.frame.columns.tolist())
    row_numbers = [name for name in _find_row_numbers(source_table.frame, indices) if name not in kept]
    roles = dict.fromkeys(row_numbers, ColumnRole("set-aside", "a row number")) | dict(source_table.roles)
    dataset = build_file_dataset(replace(source_table, roles=roles), name, options, model_task, notes)
    sampled = SampledDataset(
        **{entry.name: getattr(dataset, entry.name) for entry in fields(dataset)},
        table_row_count=counts.row_count,
        # A nested sample would lose the rows of a rare class.
        quantiles=sample.rows.priorities / sample.threshold if not sampler.oversampling else np.ones(len(indices)),
        parsed_names=[name for name, dtype in source_table.frame.dtypes.items() if dtype.kind in "biuf"],
    )
    return _restore_prevalence(sampled, sample.weights[dataset.source_rows])


def _count_groups(rows: RowData) -> int:
    return len(rows.y if rows.groups is None else np.unique(rows.groups))


def _scale_gap(gap: int, fraction: float) -> int:
    """Return a number of sampled rows that spans at least `gap` rows of the table."""
    deviation = (gap * fraction * MAX_RUN_LENGTH) ** 0.5
    return min(gap, int(gap * fraction + _GAP_DEVIATIONS * deviation) + MAX_RUN_LENGTH)


def _find_row_numbers(frame: pd.DataFrame, indices: np.ndarray) -> list[str]:
    """Find the columns that count the rows of the table. `indices` has the index of each row of `frame` in it."""
    numbers = frame.iloc[[0, -1]].select_dtypes("number").astype(np.float64)
    candidates = numbers.columns[numbers.iloc[1] - numbers.iloc[0] == indices[-1] - indices[0]]
    return [name for name in candidates if (np.diff(frame[name].astype(np.float64)) == np.diff(indices)).all()]


def _restore_prevalence[Sampled: Dataset](dataset: Sampled, weights: np.ndarray) -> Sampled:
    if not np.ptp(weights):
        return dataset
    note = "The sample has more than its share of the rare classes, and weights restore their shares of the table."
    given = dataset.rows.sample_weight
    rows = dataset.rows._replace(sample_weight=weights if given is None else given * weights)
    return replace(dataset, rows=rows, notes=[*dataset.notes, note])
