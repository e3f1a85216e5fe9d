"""A model's output for some rows."""

from typing import NamedTuple

import numpy as np


class Predictions(NamedTuple):
    labels: np.ndarray  # Class codes, or the predicted values of a regression.
    confidences: np.ndarray  # Rows by classes: probabilities, or else decision values. No columns in a regression.
    are_probabilities: bool

    @classmethod
    def from_values(cls, values: np.ndarray) -> Predictions:
        """Wrap the predicted values of a regression."""
        return cls(np.asarray(values, dtype=np.float64).ravel(), np.empty((len(values), 0)), are_probabilities=False)

    def take_rows(self, indices: np.ndarray) -> Predictions:
        return Predictions(self.labels[indices], self.confidences[indices], self.are_probabilities)

    def has_nan(self) -> bool:
        return bool(np.isnan(self.confidences).any() or not np.isfinite(self.labels).all())
