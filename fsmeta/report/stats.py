"""Statistical tests for comparing methods. Each DataFrame has one row per dataset and one column per method."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from fsmeta.metrics.bootstrap import draw_family_weights

ALPHA = 0.05

# Scores that agree to this many decimals are tied, so that floating-point summation order cannot change a rank.
DECIMALS = 10

_RESAMPLE_COUNT = 2000
_MAX_ENUMERATED_PAIRS = 13  # Up to this count, SciPy's Wilcoxon test is exact even with ties.


class FriedmanResult(NamedTuple):
    chi2: float
    chi2_p: float
    f: float  # Iman and Davenport's form.
    f_degrees: tuple[int, int]
    f_p: float


class WilcoxonResult(NamedTuple):
    p: float
    rank_biserial: float  # From -1, all losses, to 1, all wins.


def compute_ranks(scores: pd.DataFrame, *, missing_last: bool = True) -> pd.DataFrame:
    """Rank each row, 1 for the highest. Ties get their mean rank; missing values rank last or stay missing."""
    return scores.round(DECIMALS).rank(axis=1, ascending=False, na_option="bottom" if missing_last else "keep")


def run_friedman_test(ranked: pd.DataFrame) -> FriedmanResult:
    """Run Friedman's test, corrected for ties, on the ranks of at least two methods on at least two datasets."""
    n, k = ranked.shape
    values = ranked.to_numpy()
    degrees = (k - 1, (k - 1) * (n - 1))
    if (values == values[:, :1]).all():
        return FriedmanResult(0.0, 1.0, 0.0, degrees, 1.0)
    if k == 2:  # SciPy requires three methods. With two, the test reduces to the sign test.
        signs = np.sign(values[:, 0] - values[:, 1])
        chi2 = float(signs.sum() ** 2 / np.count_nonzero(signs))
    else:
        chi2 = max(0.0, float(stats.friedmanchisquare(*values.T).statistic))
    chi2_p = float(stats.chi2.sf(chi2, k - 1))
    if (values == values[0]).all():
        # F is infinite, which would give p = 0 even for two datasets. Use the exact probability of identical ranks.
        permutation_count = math.prod(map(math.factorial, np.unique_counts(values[0]).counts))
        return FriedmanResult(chi2, chi2_p, math.inf, degrees, (permutation_count / math.factorial(k)) ** (n - 1))
    f = (n - 1) * chi2 / (n * (k - 1) - chi2)
    return FriedmanResult(chi2, chi2_p, f, degrees, float(stats.f.sf(f, *degrees)))


@cache
def compute_critical_distance(method_count: int, dataset_count: int, alpha: float = ALPHA) -> float:
    """Return the minimum difference in average rank that is significant in Nemenyi's test."""
    q = stats.studentized_range.ppf(1 - alpha, method_count, np.inf) / math.sqrt(2)
    return float(q * math.sqrt(method_count * (method_count + 1) / (6 * dataset_count)))


def find_cliques(ascending_ranks: ArrayLike, distance: float) -> list[tuple[int, int]]:
    """Return the first and last index of each maximal group of ranks that differ by less than `distance`."""
    values = np.asarray(ascending_ranks)
    last_indices = np.searchsorted(values, values + distance) - 1
    is_maximal = np.diff(last_indices, prepend=-1) > 0
    return [(first, int(last)) for first, last in enumerate(last_indices) if is_maximal[first] and last > first]


def run_wilcoxon_test(gains: ArrayLike) -> WilcoxonResult:
    """Run the two-sided signed-rank test, discarding zero differences."""
    differences = np.asarray(gains).round(DECIMALS)
    differences = differences[differences != 0]
    if not len(differences):
        return WilcoxonResult(1.0, 0.0)
    absolute_ranks = stats.rankdata(np.abs(differences))
    signed_rank_sum = absolute_ranks @ np.sign(differences)
    if len(absolute_ranks) > _MAX_ENUMERATED_PAIRS:
        p = stats.wilcoxon(differences).pvalue
    else:  # SciPy returns the same p-value, but with ties takes about 80 ms per test, and a report runs hundreds.
        signs = 1 - 2 * (np.arange(2 ** len(absolute_ranks))[:, None] >> np.arange(len(absolute_ranks)) & 1)
        p = np.mean(np.abs(signs @ absolute_ranks) >= abs(signed_rank_sum))
    return WilcoxonResult(float(p), float(signed_rank_sum / absolute_ranks.sum()))


def apply_holm_correction(p: pd.Series) -> pd.Series:
    """Return Holm's adjusted p-values. Missing values do not count as tests."""
    # statsmodels' `multipletests` takes 0.2 s to import and 80 ms per call.
    ascending = p.dropna().sort_values()
    return (ascending * np.arange(len(ascending), 0, -1)).cummax().clip(upper=1).reindex(p.index)


def run_t_test(mean: ArrayLike, variance: ArrayLike, fold_count: ArrayLike, ratio: ArrayLike = 0.0) -> np.ndarray:
    """Return two-sided p-values for a mean gain over folds.

    `ratio=0` gives the paired t-test. The ratio of test rows to training rows gives Nadeau and Bengio's corrected
    resampled t-test, which accounts for overlapping training sets.
    """
    magnitude, count = np.abs(np.asarray(mean).round(DECIMALS)), np.asarray(fold_count, dtype=float)
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.where(magnitude == 0, 0.0, magnitude / np.sqrt(np.asarray(variance) * (1 / count + np.asarray(ratio))))
    return 2 * stats.t.sf(t, count - 1)


def compute_mean_interval(gains: pd.DataFrame, families: pd.Series) -> pd.DataFrame:
    """Return the 95% interval (`low`, `high`) of each column's mean, from a seeded bootstrap of families."""
    grouped = gains.groupby(families)
    sums, counts = grouped.sum().to_numpy(), grouped.count().to_numpy()
    bounds = pd.DataFrame(np.nan, index=gains.columns, columns=["low", "high"])
    n_families = np.count_nonzero(counts, axis=0)
    if (usable := n_families >= 2).any():
        weights = draw_family_weights(grouped.size().index, _RESAMPLE_COUNT, seed=0)
        with np.errstate(invalid="ignore"):
            means = (weights @ sums[:, usable]) / (weights @ counts[:, usable].astype(float))
        # Percentiles are far too narrow for a few families, so the bootstrap gives only the standard error.
        n = n_families[usable]
        margin = stats.t.ppf(1 - ALPHA / 2, n - 1) * np.nanstd(means, axis=0) * np.sqrt(n / (n - 1))
        center = gains.mean().to_numpy()[usable]
        bounds.loc[usable] = np.column_stack([center - margin, center + margin])
    return bounds


def rescale_times(seconds: pd.DataFrame) -> pd.DataFrame:
    """Rescale each row from 0 (slowest) to 1 (fastest). A row of equal times becomes all ones."""
    fastest = seconds.min(axis=1)
    spread = (seconds.max(axis=1) - fastest).replace(0, 1)
    return 1 - seconds.sub(fastest, axis=0).div(spread, axis=0)
