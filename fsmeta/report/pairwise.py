"""Ranking of methods that ran on differing datasets or with differing models, from their pairwise comparisons."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse, special, stats

from fsmeta.metrics.bootstrap import draw_family_weights
from fsmeta.report.stats import ALPHA, DECIMALS

_RIDGE_PENALTY = 0.01  # It keeps the strength of a method finite if that wins or loses every comparison.
_MAX_ITERATIONS, _TOLERANCE, _RANK_DECIMALS = 100, 1e-8, 6
_RESAMPLE_COUNT = 200


def count_pairwise_wins(scores: pd.DataFrame, has_run: pd.DataFrame) -> tuple[pd.Index, sparse.csr_array]:
    """Compare each pair of methods on each dataset, by their mean `scores` over the models that both ran with.

    Both tables have the index level `dataset`, and a column for each method. Higher scores are better, and a missing
    score where a method has run is a failure, which loses. Return the datasets, and for each a flattened matrix
    whose element (i, j) is 1 if method i beats j, 0.5 for a tie, and otherwise 0.
    """
    groups, rows = scores.groupby(level="dataset", sort=False).indices, []
    all_values, all_runs = scores.to_numpy(), has_run.to_numpy(np.float64)
    for indices in groups.values():
        values, runs = all_values[indices], all_runs[indices]
        has_failed = (np.isnan(values) & (runs > 0)).any(axis=0)
        sums = np.nan_to_num(values).T @ runs
        signs = np.where(
            has_failed[:, None] | has_failed,
            1.0 * has_failed - has_failed[:, None],
            np.sign((sums - sums.T).round(DECIMALS)),
        )
        is_shared = (runs.T @ runs > 0) & ~np.eye(len(signs), dtype=bool)
        rows.append(sparse.csr_array(((signs + 1) / 2 * is_shared).reshape(1, -1)))
    return pd.Index(groups), sparse.vstack(rows, format="csr")


def _find_connected_methods(wins: np.ndarray) -> np.ndarray:
    """Flag the largest set of methods that a chain of comparisons connects. No other can be ranked against them."""
    components = sparse.csgraph.connected_components(wins, directed=False)[1]
    return components == np.bincount(components).argmax()


def fit_strengths(wins: np.ndarray) -> np.ndarray:
    """Fit the Bradley-Terry model, P(i beats j) = expit(strength i - strength j), by Newton's method."""
    totals, strengths = wins + wins.T, np.zeros(len(wins))
    for _ in range(_MAX_ITERATIONS):
        probabilities = special.expit(strengths[:, None] - strengths)
        gradient = (wins - totals * probabilities).sum(axis=1) - _RIDGE_PENALTY * strengths
        curvatures = totals * probabilities * probabilities.T
        step = np.linalg.solve(np.diag(curvatures.sum(axis=1) + _RIDGE_PENALTY) - curvatures, gradient)
        strengths += step
        if np.abs(step).max() < _TOLERANCE:
            break
    return strengths


def _compute_expected_ranks(wins: np.ndarray) -> np.ndarray:
    strengths = fit_strengths(wins)
    return 0.5 + special.expit(strengths - strengths[:, None]).sum(axis=1)


class BradleyTerryRanking:
    """The counterpart of `Ranking` that allows incomplete coverage. `families` gives each dataset's family.

    `average` is each method's expected rank on a dataset. With complete coverage, that is close to its average rank.
    """

    test, distance, differs = None, np.inf, False

    def __init__(self, scores: pd.DataFrame, has_run: pd.DataFrame, families: pd.Series) -> None:
        datasets, self._wins = count_pairwise_wins(scores, has_run)
        self._labels, self._families = scores.columns, families[datasets]
        self._is_ranked = _find_connected_methods(self._sum_wins(np.ones(len(datasets))))
        self._family_counts = has_run.groupby(has_run.index.get_level_values("dataset").map(families)).any().sum()
        ranks = pd.Series(self._compute_ranks(np.ones(len(datasets))), self._labels)
        self.average = ranks.round(_RANK_DECIMALS).sort_values(kind="stable")
        self.average_where_run = self.average * np.nan

    @cached_property
    def intervals(self) -> pd.DataFrame:
        """The 95% interval (`rank_low`, `rank_high`) of each rank. It needs results on two families."""
        weights = draw_family_weights(self._families, _RESAMPLE_COUNT, seed=0)
        resampled = pd.DataFrame([self._compute_ranks(each) for each in weights], columns=self._labels)
        # As in `compute_mean_interval`, the bootstrap gives only the standard error.
        counts = self._family_counts.where(self._family_counts > 1)
        margin = resampled.std() * np.sqrt(counts / (counts - 1)) * stats.t.ppf(1 - ALPHA / 2, counts - 1)
        bounds = pd.DataFrame({"rank_low": self.average - margin, "rank_high": self.average + margin})
        return bounds.clip(1, self._is_ranked.sum()).loc[self.average.index]

    @property
    def best(self) -> list[str]:
        """The methods whose interval does not lie above that of the first."""
        return list(self.average.index[~(self.intervals["rank_low"] > self.intervals["rank_high"].iloc[0])])

    def _sum_wins(self, weights: np.ndarray) -> np.ndarray:
        return (self._wins.T @ weights).reshape(len(self._labels), -1)

    def _compute_ranks(self, weights: np.ndarray) -> np.ndarray:
        wins, ranks = (
            self._sum_wins(weights)[np.ix_(self._is_ranked, self._is_ranked)],
            np.full(len(self._labels), np.nan),
        )
        is_compared = (wins + wins.T).any(axis=1) | (len(wins) == 1)  # A resample can lack all results of a method.
        ranks[self._is_ranked] = np.where(is_compared, _compute_expected_ranks(wins), np.nan)
        return ranks
