"""Ranking of methods that ran on differing datasets or with differing models, from their pairwise comparisons."""

import numpy as np
import pandas as pd
from scipy import sparse

from fsmeta.report.stats import DECIMALS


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


class PairwiseRanking:
    """The counterpart of `Ranking` for incomplete coverage. The arguments are those of `count_pairwise_wins`."""

    test, distance, differs = None, np.inf, False

    def __init__(self, scores: pd.DataFrame, has_run: pd.DataFrame) -> None:
        wins = count_pairwise_wins(scores, has_run)[1].sum(axis=0).reshape(scores.shape[1], -1)
        loss_rates = np.divide(wins.T, wins + wins.T, out=np.full(wins.shape, 0.5), where=wins + wins.T > 0)
        is_ranked = _find_connected_methods(wins)
        ranks = pd.Series(0.5 + loss_rates[:, is_ranked].sum(axis=1), scores.columns)
        self.average = ranks.where(is_ranked).sort_values(kind="stable")
        self.average_where_run = self.average * np.nan
        self.best = list(self.average.index)
