"""Design effects: how groups, autocorrelation and covariates change the variance of a null correlation."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import chdtri

from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.selectors.relevance.covariates import CovariateSpace

# Dyadic scales ignore the correlation between adjacent periods, so they understate an AR(1) series' design effect.
TIME_INFLATION = 1.3
EQUAL_VARIANCE_P_VALUE = 0.2  # Above this, a variable's variance depends on the covariates as the average one's does.


class _Partition(NamedTuple):
    membership: sparse.csr_array  # Shape (n_rows, n_parts).
    sizes: np.ndarray

    @classmethod
    def from_codes(cls, codes: np.ndarray) -> _Partition:
        _, codes, sizes = np.unique(codes, return_inverse=True, return_counts=True)
        return cls(sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1))), sizes.astype(np.float64))

    def sum_squared_totals(self, values: Any, means: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return each variable's weighted sum of squared centered part totals, without densifying sparse `values`."""
        totals, weighted_sizes = values @ self.membership, weights * self.sizes
        return totals**2 @ weights - 2 * means * (totals @ weighted_sizes) + means**2 * (self.sizes @ weighted_sizes)


class RowDependence:
    """The groups, time order and covariates of the rows.

    The design effect of two independent variables is 1 plus the dot product of their profiles. For groups, that is
    Kish's formula with the product of the intraclass correlations. For times, it is Bartlett's formula with the
    variance at each dyadic time scale in place of the spectrum. For covariates, it is the covariance of the two
    variables' conditional variances.
    """

    def __init__(
        self,
        row_count: int,
        groups: np.ndarray | None,
        times: np.ndarray | None,
        covariates: FeatureMatrix | None = None,
    ) -> None:
        self._row_count, self.covariates = row_count, CovariateSpace.from_covariates(covariates, row_count)
        self._groups = None if groups is None else _Partition.from_codes(groups)
        self._pair_count = 0 if self._groups is None else max(self._groups.sizes @ (self._groups.sizes - 1), 1)
        self._periods = []
        if times is not None:
            ranks = times.argsort(kind="stable").argsort()
            depths = range(1, (row_count - 1).bit_length() + 1)
            self._periods = [_Partition.from_codes(ranks * 2**depth // row_count) for depth in depths]
        # The expected fraction of an independent variable's variance at each time scale.
        self._scale_fractions = np.diff([1, *(len(periods.sizes) for periods in self._periods)]) / (row_count - 1)
        terms = self.covariates.basis * np.sqrt(row_count)
        self._term_profiles = self._compute_correlation_profiles(terms, np.zeros(len(terms)), np.ones(len(terms)))

    def compute_profiles(self, values: Any, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """Return one profile for each row of `values`: dense standardized variables, or sparse indicators."""
        profiles, basis = self._compute_correlation_profiles(values, means, variances), self.covariates.basis
        if not len(basis):
            return profiles
        # The square of a centered indicator is linear in the indicator.
        squares = (values**2 @ basis.T) * ((1 - 2 * means) / variances)[:, None]
        return np.column_stack([profiles, squares / np.sqrt(self._row_count)])

    def shrink_variance_profiles(self, profiles: np.ndarray, kurtosis: np.ndarray) -> np.ndarray:
        """Shrink the covariates' part of `profiles` to its mean, since its sampling error alone would cost power."""
        if not (rank := self.covariates.rank) or not len(profiles):
            return profiles
        deviations = profiles[:, -rank:] - profiles[:, -rank:].mean(axis=0)
        limits = chdtri(rank, EQUAL_VARIANCE_P_VALUE) * (kurtosis + 2) / self._row_count
        shrinkage = limits / np.maximum(np.vecdot(deviations, deviations), limits)
        return np.column_stack([profiles[:, :-rank], profiles[:, -rank:] - shrinkage[:, None] * deviations])

    def count_effective_rows(self, design_effects: np.ndarray, response_profiles: np.ndarray) -> np.ndarray:
        """Return the number of independent rows, less those that the covariates' terms use up."""
        term_effects = compute_design_effects(self._term_profiles, response_profiles[:, : self._term_profiles.shape[1]])
        used_counts = np.minimum(term_effects.sum(axis=0) / design_effects, self.covariates.rank)
        return np.maximum(self._row_count / design_effects - used_counts, 1)

    def _compute_correlation_profiles(self, values: Any, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        n, profiles = self._row_count, [np.empty((len(means), 0))]
        if self._groups is not None:
            squares = self._groups.sum_squared_totals(values, means, np.ones(len(self._groups.sizes)))
            # Covariates that identify groups make residuals anticorrelated, which `count_effective_rows` accounts for.
            excess = np.maximum(squares / variances - n, 0 if self.covariates.rank else -n)
            profiles.append(excess / np.sqrt(self._pair_count * n))
        if self._periods:
            between = [periods.sum_squared_totals(values, means, 1 / periods.sizes) for periods in self._periods]
            profiles.append(self._convert_to_time_profiles(np.diff(between / (variances * n), axis=0, prepend=0).T))
        return np.column_stack(profiles)

    def compute_max_design_effects(self, profiles: np.ndarray) -> np.ndarray:
        """Return the design effect of each of `profiles` with a variable that is constant in groups or in periods."""
        effects, profiles = np.ones(len(profiles)), profiles[:, : self._term_profiles.shape[1]]
        if self._groups is not None:
            effects += np.maximum(profiles[:, 0], 0) * np.sqrt(self._pair_count / self._row_count)
        if scale_count := len(self._periods):
            effects += (profiles[:, -scale_count:] @ self._convert_to_time_profiles(np.eye(scale_count)).T).max(axis=1)
        return effects

    def _convert_to_time_profiles(self, fractions: np.ndarray) -> np.ndarray:
        return (fractions - self._scale_fractions) * np.sqrt(TIME_INFLATION / self._scale_fractions)


def compute_design_effects(first_profiles: np.ndarray, second_profiles: np.ndarray) -> np.ndarray:
    """Return the design effect, at least 1, of every pair of variables."""
    return 1 + np.maximum(first_profiles @ second_profiles.T, 0)
