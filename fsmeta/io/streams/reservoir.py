"""A bounded sample of the batches of a stream."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fsmeta.io.inference.cells import Cells, Content, get_column

_SLACK_FACTOR = 1.5  # Rows are evicted once there are this many times too many.


class SampledRows(NamedTuple):
    content: Content
    priorities: np.ndarray
    indices: np.ndarray  # Of the rows in the stream.


class Reservoir:
    """Keeps, in their order, the rows whose priority is below `threshold`, which falls to leave `max_rows` at most.

    Rows with equal priorities are kept or evicted together.
    """

    def __init__(self, max_rows: int, threshold: float = np.inf) -> None:
        self.max_rows, self.threshold, self.seen_count = max_rows, threshold, 0
        self._parts: list[SampledRows] = []
        self._kept_count = 0

    def add_batch(self, batch: Content, priorities: np.ndarray) -> None:
        part = self._filter_rows(SampledRows(batch, priorities, self.seen_count + np.arange(len(priorities))))
        self.seen_count += len(priorities)
        self._kept_count += len(part.indices)
        if len(part.indices) or not self._parts:
            self._parts.append(part)
        if self._kept_count > _SLACK_FACTOR * self.max_rows:
            self._evict_rows()

    def collect_rows(self) -> SampledRows:
        self._evict_rows()
        contents, priorities, indices = zip(*self._parts, strict=True)
        self._parts = []
        return SampledRows(_concatenate_contents(contents), np.concatenate(priorities), np.concatenate(indices))

    def _evict_rows(self) -> None:
        if self._kept_count > self.max_rows:
            priorities = np.concatenate([part.priorities for part in self._parts])
            self.threshold = float(np.partition(priorities, self.max_rows)[self.max_rows])
            for index, part in enumerate(self._parts):
                self._parts[index] = self._filter_rows(part)
            self._kept_count = sum(len(part.indices) for part in self._parts)

    def _filter_rows(self, part: SampledRows) -> SampledRows:
        rows, content = np.flatnonzero(part.priorities < self.threshold), part.content
        if isinstance(content, Cells):
            content = content.take_subset(np.arange(content.n_columns), rows)
        else:
            content = content.take(rows)
        return SampledRows(content, part.priorities[rows], part.indices[rows])


def _concatenate_contents(contents: tuple[Content, ...]) -> Content:
    if not isinstance(first := contents[0], Cells):
        return pa.concat_tables(contents).combine_chunks()
    text = pa.concat_arrays([get_column(each, index) for index in range(first.n_columns) for each in contents])
    return replace(first, text=text, line_numbers=np.concatenate([each.line_numbers for each in contents]))
