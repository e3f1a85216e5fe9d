"""Hall's absolute Pearson correlations between numeric and nominal columns, which CFS uses for a numeric target."""

import numpy as np

from fsmeta.data.training_set import TrainingSet


class PearsonCorrelations:
    """A correlation with a nominal column is the mean over its dummies, weighted by their (joint) frequency.

    Missing values are imputed with the mean or the mode.
    """

    def __init__(self, training_set: TrainingSet) -> None:
        encoding, encoded = training_set.encoding, training_set.encoded
        self._starts, self._constant, is_dummy = encoding.starts, training_set.constant, encoding.level >= 0
        self._has_dummies = is_dummy.any()
        self._frequencies, self._dummy_stds = np.ones(len(is_dummy)), np.zeros(len(is_dummy))
        if self._has_dummies:
            self._frequencies[is_dummy] = frequencies = encoded[:, is_dummy].mean(axis=0)
            self._dummy_stds[is_dummy] = stds = np.sqrt(frequencies * (1 - frequencies))
            encoded = encoded.copy(order="F")
            encoded[:, is_dummy] = (encoded[:, is_dummy] - frequencies) / np.where(stds > 0, stds, 1)
        self._standardized = encoded

    def correlate_target(self, y: np.ndarray) -> np.ndarray:
        """Return each column's correlation with `y`."""
        standardized = (y - y.mean()) / (y.std() or 1)
        return self._sum_by_column(np.abs(self._compute_correlations(standardized)) * self._frequencies, default=0)

    def correlate_column(self, anchor: int) -> np.ndarray:
        """Return each column's correlation with the column `anchor`. That of a constant column is 1, as in Weka."""
        part = slice(self._starts[anchor], self._starts[anchor + 1])
        correlations = self._compute_correlations(self._standardized[:, part].T)
        magnitudes = np.abs(correlations)
        if self._has_dummies:
            covariances = correlations * self._dummy_stds[part, None] * self._dummy_stds
            magnitudes *= covariances + self._frequencies[part, None] * self._frequencies  # The joint frequencies.
        return self._sum_by_column(magnitudes.sum(axis=0), default=1)

    @np.errstate(invalid="ignore", over="ignore")
    def _compute_correlations(self, standardized: np.ndarray) -> np.ndarray:
        return standardized @ self._standardized / len(self._standardized)

    def _sum_by_column(self, values: np.ndarray, default: float) -> np.ndarray:
        sums = np.add.reduceat(values, self._starts[:-1]) if self._has_dummies else values
        sums[self._constant | np.isnan(sums)] = default  # NaN results from values whose squares overflow.
        return sums
