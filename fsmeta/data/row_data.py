"""The per-row arrays that accompany a feature matrix."""

from typing import NamedTuple

import numpy as np


class RowData(NamedTuple):
    y: np.ndarray
    groups: np.ndarray | None = None  # Integer codes; the rows of a group stay on one side of every split.
    times: np.ndarray | None = None  # Numbers that increase with time; splits test on later rows.
    sample_weight: np.ndarray | None = None

    def take_rows(self, indices: np.ndarray) -> RowData:
        return RowData(self.y[indices], *(None if values is None else values[indices] for values in self[1:]))
