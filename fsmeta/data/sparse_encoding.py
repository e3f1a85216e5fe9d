"""The encoding of sparse features, which keeps every zero."""

from typing import Any, Self

import numpy as np
lazy from scipy import sparse

from fsmeta.data.encoding import Encoding


class SparseEncoding(Encoding):
    """Each column is divided by its largest absolute training value, as by `MaxAbsScaler`. Missing values become 0."""

    @classmethod
    def from_features(cls, features: Any) -> Self:
        width, maxima = features.width, abs(features.filled_values).max(axis=0).toarray()
        level, fill, high = (np.broadcast_to(value, width) for value in (-1, 0.0, np.inf))
        return cls(np.arange(width), level, fill, np.where(maxima > 0, maxima, 1), -high, high)

    def encode_features(self, features: Any) -> Any:
        values = features.filled_values
        scaled = values.data * np.repeat(1 / self.scale, np.diff(values.indptr))
        return sparse.csc_array((scaled, values.indices, values.indptr), shape=values.shape)
