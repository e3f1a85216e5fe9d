"""Tests of whether a column correlates with the target when multiplied by one or two other columns."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc
from scipy.stats import rankdata

from fsmeta.selectors.relevance.dependence import RowDependence, compute_design_effects
from fsmeta.selectors.relevance.variables import standardize_rows

MAX_PAIR_WORK = 10**10  # In multiplications.
MAX_TRIPLE_WORK = 2 * 10**9
MAX_RESPONSES = 4  # The most frequent classes.
MAX_CHUNK_CELLS = 2**20
MIN_ROWS_PER_FACTOR = 4  # For triples, whose responses are regressed on all factors.


class _Maxima(NamedTuple):
    squared_z_scores: np.ndarray  # By tested factor.
    test_count: int  # For each factor.


def remove_main_effects(factors: np.ndarray, strata: np.ndarray, is_strong: np.ndarray) -> np.ndarray:
    """Standardize `factors` within the target's `strata`, after ranking those of the mask `is_strong` there.

    The overall ranks of a strong column have another shape in each stratum, so its correlations would differ too.
    """
    result = np.empty(factors.shape)
    for stratum in np.unique(strata):
        block = factors[:, strata == stratum].astype(np.float64)
        block[is_strong] = rankdata(block[is_strong], axis=1)
        result[:, strata == stratum] = standardize_rows(block)
    return standardize_rows(result).astype(np.float32)


class InteractionScan:
    """Scans of the products of `factors`. The tests return a p-value for each owner of the mask `is_tested`, or NaN."""

    def __init__(
        self, factors: np.ndarray, owners: np.ndarray, is_tested: np.ndarray, dependence: RowDependence
    ) -> None:
        self._factors, self._owners, self._width, self._dependence = factors, owners, len(is_tested), dependence
        self._tested_factors, self._tested_owners = factors[is_tested[owners]], owners[is_tested[owners]]
        self._profiles = self._compute_profiles(self._tested_factors)

    def test_pairs(self, responses: np.ndarray, partner_columns: np.ndarray) -> np.ndarray:
        """Test each column's products with `partner_columns`, of which the leading ones are used if work is limited."""
        responses = responses[:MAX_RESPONSES].astype(np.float32)
        priorities = np.full(self._width, self._width)
        priorities[partner_columns] = np.arange(len(partner_columns))
        partner_count = min(
            np.count_nonzero(priorities[self._owners] < self._width),
            max(MAX_PAIR_WORK // (self._factors.size * len(responses)), 1),
        )
        partners = np.argsort(priorities[self._owners], kind="stable")[:partner_count]
        return self._convert_to_p_values([self._scan_products(response, partners) for response in responses])

    def test_triples(self, responses: np.ndarray) -> np.ndarray:
        """Test each column's products with every pair of other columns, unless that exceeds MAX_TRIPLE_WORK."""
        factors, responses = self._factors, responses[:MAX_RESPONSES]
        factor_count, row_count = factors.shape
        work = factor_count**3 * row_count * len(responses) // 2
        if work > MAX_TRIPLE_WORK or row_count < MIN_ROWS_PER_FACTOR * factor_count:
            return np.full(self._width, np.nan)
        # Without this regression, two correlated noise columns would inherit the main effect of a third column.
        gram = factors.astype(np.float64) @ factors.T + 1e-4 * row_count * np.eye(factor_count)
        responses = (responses - np.linalg.solve(gram, factors @ responses.T).T @ factors).astype(np.float32)
        scans = []
        for response in responses:
            for factor, owner in zip(factors, self._owners, strict=True):
                product = standardize_rows((response * factor)[None])[0]
                scans.append(self._scan_products(product, np.flatnonzero(self._owners > owner)))
                scans[-1].squared_z_scores[self._tested_owners == owner] = 0
        return self._convert_to_p_values(scans)

    def _scan_products(self, response: np.ndarray, partners: np.ndarray) -> _Maxima:
        """Find each factor's largest correlation with the products of `response` and the factors `partners`."""
        factors, owners = self._tested_factors, self._tested_owners
        factor_count, row_count = factors.shape
        maxima, step = np.zeros(factor_count), max(MAX_CHUNK_CELLS // max(factor_count, row_count), 64)
        for start in range(0, len(partners), step):
            chunk = partners[start : start + step]
            products = standardize_rows(self._factors[chunk] * response)
            squares = factors @ products.T
            squares *= squares
            if self._profiles.size:
                squares /= compute_design_effects(self._profiles, self._compute_profiles(products))
            shared = np.flatnonzero(np.isin(owners, self._owners[chunk]))
            squares[shared] *= owners[shared, None] != self._owners[chunk]
            best = squares.argmax(axis=1)
            # The variance is `row_count` under independence. The terms' own sum of squares is larger if the two factors
            # are correlated, or if a few rows dominate.
            terms = products.take(best, axis=0)
            terms *= factors
            variances = np.maximum(np.vecdot(terms, terms), row_count)
            maxima = np.maximum(maxima, squares[np.arange(factor_count), best] / variances)
        return _Maxima(maxima * (1 - self._dependence.covariates.rank / row_count), len(partners))

    def _compute_profiles(self, standardized: np.ndarray) -> np.ndarray:
        return self._dependence.compute_profiles(standardized, np.zeros(len(standardized)), np.ones(len(standardized)))

    def _convert_to_p_values(self, scans: list[_Maxima]) -> np.ndarray:
        """Apply Bonferroni's correction to each owner's largest z-score."""
        maxima = np.zeros(self._width)
        np.maximum.at(maxima, self._tested_owners, np.max([scan.squared_z_scores for scan in scans], axis=0))
        counts = np.bincount(self._tested_owners, minlength=self._width) * sum(scan.test_count for scan in scans)
        return np.where(counts > 0, np.minimum(chdtrc(1, maxima) * counts, 1), np.nan)
