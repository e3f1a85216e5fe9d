"""The candidates, each a selector at one size, among which the meta-model chooses."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fsmeta.data.dependence.group_screening import screen_group_columns
from fsmeta.data.training_set import TrainingSet
from fsmeta.selectors.instances import get_shared_selector
from fsmeta.selectors.sizes import AUTO, resolve_size_label

MAX_SUBSET_SIZE = 1500  # Larger subsets are slow to rank and to score.


class Candidate(NamedTuple):
    selector: str
    size: str
    settings: str = "{}"  # JSON.

    def to_list(self) -> list[str]:
        """Return the serialized form, whose order belongs to the file formats and the cache key."""
        return [self.selector, self.size, self.settings]

    @classmethod
    def from_list(cls, values: Iterable[str]) -> Candidate:
        selector, size, settings = values
        return cls(selector=selector, size=size, settings=settings)

    def resolve_count(self, width: int) -> int:
        return min(resolve_size_label(self.size, width), width)


class Portfolio(NamedTuple):
    """One model's candidates, and the names of the landmarkers that score them."""

    candidates: Sequence[Candidate]
    landmarkers: Sequence[str]


CFS = Candidate("cfs", AUTO)  # The selector of Post et al. (2016).


def filter_candidates(candidates: Iterable[Candidate], width: int) -> list[Candidate]:
    return [each for each in candidates if each.size == AUTO or each.resolve_count(width) <= MAX_SUBSET_SIZE]


def select_subsets(candidates: Sequence[Candidate], training_set: TrainingSet, seed: int) -> list[np.ndarray]:
    """Return each candidate's column indices. A selector whose subsets are nested ranks once for all of its sizes.

    A selector without support for weights ranks the rows of positive weight, unweighted. Columns that only
    identify a group are ranked last.
    """
    training_set = screen_group_columns(training_set)
    keys = [(each.selector, each.settings, each.resolve_count(training_set.width)) for each in candidates]
    requested_counts: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
    for name, settings, count in keys:
        requested_counts[name, settings].add(count)
    subsets: dict[tuple[str, str, int], np.ndarray] = {}
    for (name, settings), counts in requested_counts.items():
        selector = get_shared_selector(name, seed, settings)
        is_usable = training_set.sample_weight is None or selector.get_capabilities().supports_weights
        ranked_set = training_set if is_usable else training_set.get_or_compute(_drop_weights)
        for batch in [sorted(counts)] if selector.nests else [[count] for count in counts]:
            ranking = selector.rank_columns(ranked_set, batch)
            subsets |= {(name, settings, count): ranking.get_subset(count) for count in batch}
    return [subsets[key] for key in keys]


def _drop_weights(training_set: TrainingSet) -> TrainingSet:
    assert training_set.sample_weight is not None
    unweighted = TrainingSet(training_set.columns, training_set.rows._replace(sample_weight=None), training_set.task)
    is_positive = training_set.sample_weight > 0
    return (
        unweighted if is_positive.all() or not is_positive.any() else unweighted.take_rows(np.flatnonzero(is_positive))
    )
