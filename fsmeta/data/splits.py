"""Cross-validation splits and row samples: stratified, grouped or forward in time."""

import warnings
from typing import NamedTuple

import numpy as np
lazy from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from fsmeta.exceptions import InputError

_MAX_BALANCED_GROUPS = 200  # StratifiedGroupKFold balances a few groups best, but loops over them in Python.


class Split(NamedTuple):
    train: np.ndarray
    test: np.ndarray


def make_splits(
    strata: np.ndarray,
    fold_count: int,
    seed: int,
    groups: np.ndarray | None = None,
    times: np.ndarray | None = None,
    gap: float = 0.0,
) -> list[Split]:
    """Make up to `fold_count` splits, limited by the size of the largest stratum and by the number of groups."""
    if times is not None and groups is not None and is_panel(groups, times):
        return _make_panel_splits(times, fold_count, groups, gap)
    if times is not None:
        return _make_forward_splits(times, fold_count, groups, gap)
    fold_count = min(fold_count, int(np.bincount(strata).max()))
    group_count = len(strata) if groups is None else len(np.unique(groups))
    fold_count = min(fold_count, group_count)
    if fold_count < 2:
        raise InputError("Cross-validation needs two or more groups, and a class with two or more rows.")
    if groups is not None and group_count > _MAX_BALANCED_GROUPS:
        folds = _assign_group_folds(strata, fold_count, seed, groups)
        return [Split(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(fold_count)]
    splitter = StratifiedKFold if groups is None else StratifiedGroupKFold
    with warnings.catch_warnings():
        # A rare class is reported once, when the dataset is read.
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        pairs = list(splitter(fold_count, shuffle=True, random_state=seed).split(strata, strata, groups))
    return [Split(train, test) for train, test in pairs if len(train) and len(test)]


def _assign_group_folds(strata: np.ndarray, fold_count: int, seed: int, groups: np.ndarray) -> np.ndarray:
    """Return each row's fold. Groups are sorted by their rarest stratum and their size, and assigned in rotation."""
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    rarity_ranks = np.argsort(np.argsort(np.bincount(strata), kind="stable"))
    rarest = np.full(len(sizes), len(rarity_ranks))
    np.minimum.at(rarest, codes, rarity_ranks[strata])
    rng = np.random.default_rng(seed)
    order = np.lexsort((rng.permutation(len(sizes)), -sizes, rarest))
    rounds = rng.permuted(np.tile(np.arange(fold_count), (len(sizes) // fold_count + 1, 1)), axis=1)
    return rounds.ravel()[np.argsort(order)][codes]


def is_panel(groups: np.ndarray, times: np.ndarray) -> bool:
    """Check whether most rows of the earlier half belong to groups that recur in the later half."""
    is_early = times < np.quantile(times, 0.5, method="higher")
    return bool(np.isin(groups[is_early], groups[~is_early]).sum() > is_early.sum() / 2)


def _make_panel_splits(times: np.ndarray, fold_count: int, groups: np.ndarray, gap: float) -> list[Split]:
    """Test on the later half of the rows of some groups, and train on the earlier half of the other groups."""
    start = np.quantile(times, 0.5, method="higher")
    folds = np.unique(groups, return_inverse=True)[1] % fold_count
    splits = [
        Split(
            np.flatnonzero((times < start - gap) & (folds != fold)), np.flatnonzero((times >= start) & (folds == fold))
        )
        for fold in range(fold_count)
    ]
    if not (splits := [split for split in splits if len(split.train) and len(split.test)]):
        raise InputError("No training rows precede the test rows of another group.")
    return splits


def _make_forward_splits(times: np.ndarray, fold_count: int, groups: np.ndarray | None, gap: float) -> list[Split]:
    """Test on consecutive periods of the later half, and train on all strictly earlier rows."""
    starts = np.unique(np.quantile(times, np.linspace(0.5, 1, fold_count + 1)[:-1], method="higher"))
    splits = []
    for start, end in zip(starts, [*starts[1:], np.inf], strict=True):
        test = (times >= start) & (times < end)
        train = times < start - gap
        if groups is not None:
            train &= ~np.isin(groups, groups[test])
        if train.any():
            splits.append(Split(np.flatnonzero(train), np.flatnonzero(test)))
    if not splits:
        raise InputError("No training rows precede the test rows: times are equal, or a group or the gap spans them.")
    return splits


def sample_stratified_indices(strata: np.ndarray, max_rows: int, seed: int, min_per_stratum: int = 5) -> np.ndarray:
    """Draw up to `max_rows` sorted indices, proportionally but with `min_per_stratum` of each where available."""
    if len(strata) <= max_rows:
        return np.arange(len(strata))
    counts = np.bincount(strata)
    minimums = np.minimum(counts, min(min_per_stratum, max_rows // int(np.count_nonzero(counts))))
    quotas = np.maximum(counts * max_rows // len(strata), minimums)
    while deficit := max_rows - quotas.sum():
        slack = counts - quotas if deficit > 0 else quotas - minimums
        adjusted = np.argsort(-slack, kind="stable")[: min(abs(deficit), np.count_nonzero(slack))]
        quotas[adjusted] += np.sign(deficit) * min(abs(deficit) // len(adjusted), slack[adjusted].min())
    rng = np.random.default_rng(seed)
    drawn = [rng.choice(np.flatnonzero(strata == code), quota, replace=False) for code, quota in enumerate(quotas)]
    return np.sort(np.concatenate(drawn))


def partition_classes(y: np.ndarray, max_class_count: int) -> list[np.ndarray]:
    """Return the row indices of the fewest blocks of at most `max_class_count` classes. Classes rotate among them."""
    codes = np.cumsum(np.bincount(y) > 0) - 1
    block_count = int(codes[-1]) // max_class_count + 1
    blocks = (codes % block_count)[y]
    return [np.flatnonzero(blocks == block) for block in range(block_count)]
