"""The per-row arrays that accompany a feature matrix."""

from typing import NamedTuple

import numpy as np


class RowData(NamedTuple):
    y: np.ndarray
    groups: np.ndarray | None = None  # Integer codes; the rows of a group stay on one side of every split.
    times: np.ndarray | None = None  # Numbers that increase with time; splits test on later rows.
    sample_weight: np.ndarray | None = None
    gap: float = 0.0  # The span of `times` before a split's first test row that its training rows omit.

    def take_rows(self, indices: np.ndarray) -> RowData:
        arrays = (self.groups, self.times, self.sample_weight)
        groups, times, sample_weight = (None if values is None else values[indices] for values in arrays)
        return RowData(self.y[indices], groups, times, sample_weight, self.gap)

    @property
    def has_metadata(self) -> bool:
        """Whether the rows have groups, times or weights."""
        return any(values is not None for values in (self.groups, self.times, self.sample_weight))
