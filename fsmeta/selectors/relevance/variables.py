"""Sets of variables derived from columns or from the target, and tests of the correlations between two such sets."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from fsmeta.selectors.relevance.covariates import decompose_rows
from fsmeta.selectors.relevance.dependence import RowDependence, compute_design_effects

MIN_STD = 1e-7  # Variables have a scale near 1, so a smaller standard deviation is rounding error.
MAX_SQUARED_CORRELATION = 1 - 1e-9
MIN_NORMAL_ROWS = 10  # Up to this many independent rows, rank scores get no benefit from normal theory.


@dataclass(frozen=True, eq=False)
class Variables:
    """All arrays have one entry for each variable. The variables of one owner are tested jointly."""

    values: Any  # Shape (n_variables, n_rows): dense and standardized, or sparse indicators.
    owners: np.ndarray
    degrees: np.ndarray  # Degrees of freedom: 1 minus the frequency for the indicators of a partition; 0 if constant.
    stds: np.ndarray
    skewness: np.ndarray
    kurtosis: np.ndarray  # Excess kurtosis, or 0 if that is negative.
    is_continuous: np.ndarray
    profiles: np.ndarray
    dependence: RowDependence

    @classmethod
    def from_values(
        cls,
        values: np.ndarray,
        owners: np.ndarray,
        dependence: RowDependence,
        is_continuous: Any = False,
        degrees: Any = 1.0,
    ) -> Variables:
        """Standardize the rows of `values`, after removing the effects of the covariates."""
        values = standardize_rows(values)
        if dependence.covariates.rank:
            values = standardize_rows(dependence.covariates.remove_effects(values))
        squares, ones, n = values * values, np.ones(len(values)), values.shape[1]
        skewness, kurtosis = np.vecdot(squares, values) / n, np.maximum(np.vecdot(squares, squares) / n - 3, 0)
        profiles = dependence.compute_profiles(values, 0 * ones, ones)
        profiles = dependence.shrink_variance_profiles(profiles, kurtosis)
        is_continuous = np.broadcast_to(is_continuous, len(values))
        # A continuous variable counts as normal while its moments are within two standard errors of a normal one's.
        skewness *= ~is_continuous | (np.abs(skewness) > 2 * np.sqrt(6 / n))
        kurtosis *= ~is_continuous | (kurtosis > 2 * np.sqrt(24 / n))
        return cls(
            values, owners, degrees * values.any(axis=1), ones, skewness, kurtosis, is_continuous, profiles, dependence
        )

    @classmethod
    def from_codes(cls, codes: np.ndarray, dependence: RowDependence) -> Variables:
        """Make an indicator for each code of each row of `codes`, whose index is the owner."""
        (width, n), code_counts = codes.shape, codes.max(axis=1) + 1
        indices = (codes + (code_counts.cumsum() - code_counts)[:, None]).T.ravel()
        values = sparse.csc_array((np.ones(len(indices)), indices, np.arange(n + 1) * width))
        means = np.bincount(indices) / n
        is_varying = (means > 0) & (means < 1)
        variances = np.where(is_varying, means * (1 - means), 1)
        # The indicators stay sparse: responses are orthogonal to the covariates, so only the variances change.
        retained = 1 - np.sum((values @ dependence.covariates.basis.T) ** 2, axis=1) / (n * variances)
        is_varying &= retained > MIN_STD
        owners, degrees = np.arange(width).repeat(code_counts), (1 - means) * retained * is_varying
        totals = np.bincount(owners, degrees)[owners]
        return cls(
            values,
            owners,
            degrees / np.clip(totals, MIN_STD, 1),
            np.sqrt(variances * np.where(is_varying, retained, 1)),
            (1 - 2 * means) / np.sqrt(variances),
            np.maximum(1 / variances - 6, 0),
            np.zeros(len(means), dtype=bool),
            dependence.compute_profiles(values, means, variances),
            dependence,
        )

    @classmethod
    def from_responses(cls, values: np.ndarray, dependence: RowDependence, is_continuous: Any = False) -> Variables:
        """Whiten centered rows with a norm of at most 1, so that their weighted squared z-scores sum to chi-squared.

        Symmetric whitening changes the rows least. It only rescales class indicators that are divided by the root of
        the class size, and their degrees are then 1 minus their frequency.
        """
        left, right = decompose_rows(dependence.covariates.remove_effects(values))
        whitened, owners = left @ right * np.sqrt(values.shape[1]), np.zeros(len(values), np.int64)
        return cls.from_values(whitened, owners, dependence, is_continuous, np.vecdot(left, left))


def standardize_rows(values: np.ndarray) -> np.ndarray:
    """Return a copy in which each row has mean 0 and variance 1, or is all 0."""
    centered = values - values.mean(axis=1, keepdims=True)
    stds = np.sqrt(np.vecdot(centered, centered) / values.shape[1])
    centered /= np.where(stds > MIN_STD, stds, np.inf)[:, None]
    return centered


class Association:
    """The correlations of `variables` with dense `responses`, as z-scores that are standard normal under independence.

    The methods return a p-value for each of `width` owners, and NaN for an owner without a varying variable.
    """

    def __init__(self, variables: Variables, responses: Variables, width: int) -> None:
        self._owners, self._width = variables.owners, width
        self._degrees = np.outer(variables.degrees, responses.degrees)
        self._design_effects = compute_design_effects(variables.profiles, responses.profiles)
        self._max_design_effects = responses.dependence.compute_max_design_effects(responses.profiles)
        if len(responses.values) > 1:
            variable_maxima = variables.dependence.compute_max_design_effects(variables.profiles)
            self._max_design_effects = np.maximum(self._max_design_effects, variable_maxima[:, None])
        self.effective_counts = responses.dependence.count_effective_rows(self._design_effects, responses.profiles)
        self.z_scores = _compute_z_scores(variables, responses, self.effective_counts) * (self._degrees > 0)

    def test_sum(self) -> np.ndarray:
        """Test the sum of squared z-scores. For indicators on both sides, this is Pearson's chi-squared test."""
        degrees = self._sum_by_owner(self._degrees)
        degrees = np.where(degrees > 0, degrees, np.nan)
        # Dependent rows also correlate an owner's z-scores. Apply Rao and Scott's second-order correction, with the
        # Bhatia-Davis bound on the variance of the eigenvalues of the design effect matrix.
        mean, maximum = (
            self.sum_weighted(effects) / degrees for effects in (self._design_effects, self._max_design_effects)
        )
        spread = np.clip(maximum - mean, 0, np.maximum(degrees - 1, 0) * (mean - 1))
        scale = 1 + spread * (mean - 1) / mean**2
        return chdtrc(degrees / scale, self.sum_weighted(self.z_scores**2) / scale)

    def test_maximum(self) -> np.ndarray:
        """Test the largest z-score, with Bonferroni's correction."""
        maxima, counts = np.zeros(self._width), self._sum_by_owner(self._degrees > 0)
        np.maximum.at(maxima, self._owners, (self.z_scores**2).max(axis=1))
        return np.where(counts > 0, np.minimum(chdtrc(1, maxima) * counts, 1), np.nan)

    def sum_weighted(self, values: np.ndarray | float) -> np.ndarray:
        """Return each owner's sum of `values`, weighted by the degrees of freedom."""
        return self._sum_by_owner(self._degrees * values)

    def _sum_by_owner(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._owners, values.sum(axis=1), self._width)


def _compute_z_scores(variables: Variables, responses: Variables, effective_counts: np.ndarray) -> np.ndarray:
    n = responses.values.shape[1]
    correlations = variables.values @ responses.values.T / (n * variables.stds[:, None])
    # Wallace's normal approximation of the t test, which is exact if either variable is normal.
    is_normal = (variables.is_continuous[:, None] | responses.is_continuous) & (effective_counts > MIN_NORMAL_ROWS)
    squares = np.minimum(correlations**2, MAX_SQUARED_CORRELATION)
    squares = np.where(is_normal, (2.5 - effective_counts) * np.log1p(-squares), (effective_counts - 1) * squares)
    z_scores = np.sign(correlations) * np.sqrt(squares)

    # If both variables are skewed or heavy-tailed, a few rows dominate their product.
    skewness = np.outer(variables.skewness, responses.skewness) * np.sign(z_scores)
    skewness = np.maximum(skewness, np.sqrt(np.outer(variables.kurtosis, responses.kurtosis)))
    return correct_poisson_tail(z_scores, skewness / np.sqrt(effective_counts))


def correct_poisson_tail(z_scores: np.ndarray, skewness: np.ndarray) -> np.ndarray:
    """Convert the z-scores of sums to the signed root deviances of Poisson variables with the same `skewness`."""
    excess = np.maximum(skewness * np.abs(z_scores), 1e-4)  # Relative to the Poisson mean.
    return z_scores * np.sqrt(2 * ((1 + excess) * np.log1p(excess) - excess)) / excess
