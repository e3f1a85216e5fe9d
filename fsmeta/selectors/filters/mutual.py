"""Greedy forward selection by mutual information, with the criteria as the R package praznik defines them."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from numbers import Integral

import numpy as np

from fsmeta.compiled import jit
from fsmeta.data.training_set import TrainingSet
from fsmeta.exceptions import InputError
from fsmeta.selectors.base import Ranking, Selector
from fsmeta.selectors.filters.bitsets import Bitsets, compute_joint_purities, pack_bitsets
from fsmeta.selectors.filters.counting import build_n_log_n_table
from fsmeta.selectors.filters.entropy import rank_picks_first
from fsmeta.selectors.filters.quantiles import MAX_BINS, compute_quantile_codes, get_default_bin_count
from fsmeta.selectors.filters.views import bin_target, encode_many_levels
from fsmeta.selectors.stepwise import SubsetTimer

EXCLUDED = -(2**62)  # The score of a column that is no longer a candidate.

Search = Callable[[np.ndarray, np.ndarray, int, int], None]


@dataclass(eq=False, repr=False, kw_only=True)
class _GreedyInformationSelector(Selector):
    """Numeric columns are cut into `bins` equal-frequency bins; by default 3 to 5, depending on the row count."""

    bins: int | None = None

    @abstractmethod
    def _make_search(self, sets: Bitsets, relevance: np.ndarray) -> Search:
        """Return a function of (order, picks, start, end) that fills `picks[start:end]`; `order` breaks ties."""

    def _rank(self, sample: TrainingSet, counts: Sequence[int]) -> Ranking:
        if self.bins is not None and not (isinstance(self.bins, Integral) and 2 <= self.bins <= MAX_BINS):
            raise InputError(f"bins must be an integer from 2 to {MAX_BINS}, or None, not {self.bins!r}.")
        sets, relevance = sample.get_or_compute(_build_bitsets, int(self.bins or 0))
        order = Ranking.by_score(relevance, self._seed).order
        varying = order[~sample.constant[order]]
        search, picks = self._make_search(sets, relevance), varying[: max(counts, default=0)].copy()
        timer = SubsetTimer(counts, growing=True)
        for start, end in pairwise([0, *sorted(counts)]):
            search(varying, picks, min(start, len(picks)), min(end, len(picks)))
            timer.record_size(end, sample.width + 1)  # Selecting all columns also requires the search.
        return timer.attach_timings(rank_picks_first(picks, order))


class MRMR(_GreedyInformationSelector):
    """Add the column X with the highest I(X; class) minus the mean of I(X; Z) over the selected columns Z.

    Parameters
    ----------
    bins : int, optional
        The number of equal-frequency bins of a numeric column, from 2 to 32. The default is 3 to 5, by the row count.
    k, task, random_state
        As in `Selector`.

    Attributes
    ----------
    scores_ : ndarray of float
        Decreasing from 1 in the order of selection, and 0 for the columns that the search did not add.
    support_, order_, task_
        As in `Selector`.

    References
    ----------
    Peng, H., Long, F. and Ding, C. (2005). Feature selection based on mutual information: criteria of max-dependency,
    max-relevance, and min-redundancy. IEEE Transactions on Pattern Analysis and Machine Intelligence 27.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from fsmeta.selectors import make
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> make("mrmr", k=3).fit(X, y).get_feature_names_out().tolist()
    ['alcohol', 'flavanoids', 'proline']
    """

    def _make_search(self, sets: Bitsets, relevance: np.ndarray) -> Search:
        return partial(_select_by_sum, sets, relevance, np.zeros(len(relevance)), False, np.empty_like(relevance))


class JMI(_GreedyInformationSelector):
    """Add the column X with the highest sum of I(X, Z; class) over the selected columns Z.

    Parameters
    ----------
    bins : int, optional
        As in `MRMR`.
    k, task, random_state
        As in `Selector`.

    Attributes
    ----------
    scores_ : ndarray of float
        Decreasing from 1 in the order of selection, and 0 for the columns that the search did not add.
    support_, order_, task_
        As in `Selector`.

    References
    ----------
    Yang, H. H. and Moody, J. (1999). Data visualization and feature selection: new algorithms for nongaussian data.
    NIPS.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from fsmeta.selectors import make
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> make("jmi", k=3).fit(X, y).get_feature_names_out().tolist()
    ['flavanoids', 'color_intensity', 'proline']
    """

    def _make_search(self, sets: Bitsets, relevance: np.ndarray) -> Search:
        return partial(_select_by_sum, sets, relevance, np.zeros(len(relevance)), True, np.empty_like(relevance))


class CMIM(_GreedyInformationSelector):
    """Add the column X with the highest minimum of I(X; class) and I(X; class | Z) over the selected columns Z.

    Parameters
    ----------
    bins : int, optional
        As in `MRMR`.
    k, task, random_state
        As in `Selector`.

    Attributes
    ----------
    scores_ : ndarray of float
        Decreasing from 1 in the order of selection, and 0 for the columns that the search did not add.
    support_, order_, task_
        As in `Selector`.

    References
    ----------
    Fleuret, F. (2004). Fast binary feature selection with conditional mutual information. Journal of Machine Learning
    Research 5.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from fsmeta.selectors import make
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> make("cmim", k=3).fit(X, y).get_feature_names_out().tolist()
    ['flavanoids', 'color_intensity', 'proline']
    """

    def _make_search(self, sets: Bitsets, relevance: np.ndarray) -> Search:
        picks_seen = np.zeros(len(sets.bits), np.int64)
        return partial(_select_by_minimum, sets, relevance, relevance.copy(), picks_seen, np.empty_like(relevance))


def _build_bitsets(training_set: TrainingSet, bins: int) -> tuple[Bitsets, np.ndarray]:
    """Return the bitsets, and n_rows * I(column; class) in fixed point. `bins` is 0 for the default."""
    training_set = encode_many_levels(bin_target(training_set))
    codes, n_codes = compute_quantile_codes(training_set, bins or get_default_bin_count(training_set))
    table = build_n_log_n_table(training_set.n_rows)
    sets = pack_bitsets(codes, n_codes, training_set.y, training_set.n_classes, table)
    class_entropy = table[training_set.n_rows] - table[np.bincount(training_set.y)].sum()
    return sets, sets.class_purity - sets.purity + class_entropy


@jit
def _select_by_sum(
    sets: Bitsets,
    relevance: np.ndarray,
    sums: np.ndarray,
    jointly: bool,
    joint: np.ndarray,
    order: np.ndarray,
    picks: np.ndarray,
    start: int,
    end: int,
) -> None:
    """Run JMI if `jointly`, else mRMR. Terms that are constant across candidates are omitted from `sums`."""
    width = len(relevance)
    for size in range(max(start, 1), end):  # picks[0] is already the most relevant column.
        last = picks[size - 1]
        compute_joint_purities(sets, last, sets.block[0], len(sets.bits), jointly, joint)
        for column in range(width):
            sums[column] += joint[column] if jointly else relevance[column] + sets.purity[column] - joint[column]
        sums[last] = -np.inf
        best = sums[last]
        for column in order:
            if sums[column] > best:
                picks[size], best = column, sums[column]


@jit
def _select_by_minimum(
    sets: Bitsets,
    relevance: np.ndarray,
    bound: np.ndarray,
    picks_seen: np.ndarray,
    joint: np.ndarray,
    order: np.ndarray,
    picks: np.ndarray,
    start: int,
    end: int,
) -> None:
    """Run Fleuret's lazy CMIM: scores only decrease, so a block is updated only while its bound exceeds the best."""
    blocks = sets.block
    for size in range(start, end):
        best = EXCLUDED
        for column in order:
            if relevance[column] <= best:
                break
            if bound[column] <= best:
                continue
            block = blocks[column]
            while bound[column] > best and picks_seen[block] < size:
                given = picks[picks_seen[block]]
                compute_joint_purities(sets, given, block, block + 1, np.bool_(True), joint)
                known = sets.class_purity[given] - sets.purity[given]
                for other in range(sets.block_columns[block], sets.block_columns[block + 1]):
                    bound[other] = min(bound[other], joint[other] - known)
                picks_seen[block] += 1
            if bound[column] > best:
                picks[size], best = column, bound[column]
        bound[picks[size]] = EXCLUDED
