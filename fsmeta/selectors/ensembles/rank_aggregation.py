"""Rank aggregation over several selectors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fsmeta.data.training_set import TrainingSet
from fsmeta.exceptions import InputError
from fsmeta.registry.capabilities import Capabilities, intersect_capabilities
from fsmeta.selectors.base import Ranking, Selector
from fsmeta.selectors.catalogue import MERGED_MEMBERS
from fsmeta.selectors.instances import get_shared_selector
from fsmeta.selectors.wrappers.incremental import IncrementalForwardSelector


@dataclass(eq=False, repr=False, kw_only=True)
class RankAggregationSelector(Selector):
    """Rank columns by the geometric mean of their ranks under several selectors.

    Parameters
    ----------
    members : list of str, optional
        The names of the selectors. The default is that of `merged`: anova, info-gain, relieff and lasso.
    k, task, random_state
        As in `Selector`.

    Attributes
    ----------
    scores_ : ndarray of float
        The reciprocal of that mean.
    support_, order_, task_
        As in `Selector`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from fsmeta.selectors import make
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> make("merged", k=3, members=["anova", "lasso"]).fit(X, y).get_feature_names_out().tolist()
    ['flavanoids', 'color_intensity', 'proline']
    """

    members: Sequence[str] | None = None

    def get_capabilities(self) -> Capabilities:
        return intersect_capabilities(member.get_capabilities() for member in self._make_members())

    def _get_label(self) -> str:
        return f"that aggregates {', '.join(self.members or MERGED_MEMBERS)}"

    def _rank(self, sample: TrainingSet, counts: Sequence[int]) -> Ranking:
        ranks = [_compute_ranks(member, sample, counts) for member in self._make_members()]
        return Ranking.by_score(np.exp(-np.log(ranks).mean(axis=0)), self._seed)

    def _make_members(self) -> list[Selector]:
        names = MERGED_MEMBERS if self.members is None else self.members
        if isinstance(names, str) or not names:
            raise InputError(f"members must be a list of selectors' names, not {names!r}.")
        return [get_shared_selector(name, self._seed) for name in names]


def _compute_ranks(member: Selector, training_set: TrainingSet, counts: Sequence[int]) -> np.ndarray:
    all_counts = [1, max(training_set.width - 1, 1), training_set.width]
    # Requesting the caller's `counts` reuses the member's cached ranking. An incremental search caches by itself.
    ranking = member.rank_columns(
        training_set, all_counts if isinstance(member, IncrementalForwardSelector) else counts
    )
    if ranking.spare_seconds or len(np.unique(ranking.scores[ranking.order[max(counts, default=0) :]])) == 1:
        # The member may have stopped at `counts`, and the aggregated order must not depend on them.
        ranking = member.rank_columns(training_set, all_counts)
    losses = np.where(training_set.constant, np.inf, -ranking.scores)
    _, indices, tie_counts = np.unique(losses, return_inverse=True, return_counts=True)
    return (tie_counts.cumsum() - (tie_counts - 1) / 2)[indices]  # As scipy.stats.rankdata, without its overhead.
