"""The outer cross-validation splits: fsmeta's own, or those of the user's `cv`."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit, check_cv

from fsmeta.advise.problem import make_default_splits
from fsmeta.data.splits import Split
from fsmeta.data.survival.parsing import is_structured
from fsmeta.data.training_set import TrainingSet
from fsmeta.exceptions import InputError

MAX_FOLD_COUNT = 10


def make_outer_splits(
    training_set: TrainingSet, cv: Any, source_rows: np.ndarray, seed: int, messages: list[str]
) -> list[Split]:
    """Split by `cv`: a fold count, a scikit-learn splitter, or pairs of indices into the source's rows.

    `messages` receives a warning if the splits of `cv` divide a group.
    """
    if isinstance(cv, Integral):
        if int(cv) < 2:
            raise InputError(f"cv must be at least 2; got {cv}.")
        return make_default_splits(training_set, int(cv), seed)
    try:
        with warnings.catch_warnings(action="ignore"):
            source = training_set.columns.source
            assert source
            X = replace(source, columns=np.arange(source.X.shape[1])).get_table()  # It may read an excluded column.
            y = source.y
            if is_structured(y) and "Stratified" in type(cv).__name__:  # Such a splitter takes only classes.
                y = training_set.task.compute_strata(training_set.y)
            pairs = check_cv(cv).split(X, y, training_set.groups if source.groups is None else source.groups)
            if isinstance(cv, PredefinedSplit) or not hasattr(cv, "split"):
                pairs = ([_locate_rows(indices, source_rows) for indices in pair] for pair in pairs)
            splits = _limit_splits(pairs, training_set.n_rows)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"cv cannot split this table: {error}") from error
    times, groups = training_set.times, training_set.groups
    if times is not None and any(times[train].max() > times[test].min() for train, test in splits):
        raise InputError("cv trains on rows that are later than its test rows, which contradicts times. Omit either.")
    if groups is not None and any(np.isin(groups[test], groups[train]).any() for train, test in splits):
        if times is not None or _is_forward(splits):  # Moving rows would train on later ones.
            messages.append("cv tests on later rows of groups that it trains on, so its scores are not for new groups.")
        else:
            messages.append("cv divides groups, so each was moved whole to one side; groups=False prevents that.")
            splits = _move_groups(splits, groups, seed)
    if not splits:
        raise InputError("cv has no split with both training and test rows.")
    return splits


def inherit_split_structure(training_set: TrainingSet, cv: Any, splits: list[Split]) -> TrainingSet:
    """Make inner folds respect the order or the blocks by which the user's `cv` separates rows."""
    rows = training_set.rows
    if isinstance(cv, Integral) or getattr(cv, "shuffle", False):
        return training_set
    tested = np.concatenate([split.test for split in splits])
    if rows.times is not None or _is_forward(splits):
        times = np.arange(training_set.n_rows, dtype=np.float64) if rows.times is None else rows.times
        # The span from each split's last training row to the row before its test rows.
        gaps = [times[times < times[test].min()].max(initial=-np.inf) - times[train].max() for train, test in splits]
        rows = rows._replace(times=times, gap=max(rows.gap, min(gaps)))
    elif rows.groups is None and len(splits) > 2 and len(tested) == len(np.unique(tested)) == training_set.n_rows:
        fold_indices = np.repeat(np.arange(len(splits)), [len(split.test) for split in splits])
        rows = rows._replace(groups=fold_indices[np.argsort(tested)])
    return TrainingSet(training_set.columns, rows, training_set.task)


def _is_forward(splits: list[Split]) -> bool:
    return all(split.train.max() < split.test.min() for split in splits)


def _move_groups(splits: list[Split], groups: np.ndarray, seed: int) -> list[Split]:
    """Put all rows of a group on the side of each split where one randomly drawn row of that group is."""
    order = np.random.default_rng(seed).permutation(len(groups))
    distinct, first_indices = np.unique(groups[order], return_index=True)
    drawn_rows = order[first_indices][np.searchsorted(distinct, groups)]
    moved = (Split(*(np.flatnonzero(np.isin(drawn_rows, indices)) for indices in split)) for split in splits)
    return [split for split in moved if len(split.train) and len(split.test)]


def _locate_rows(indices: Any, source_rows: np.ndarray) -> np.ndarray:
    indices = np.asarray(indices)
    return np.flatnonzero(np.isin(source_rows, np.flatnonzero(indices) if indices.dtype == bool else indices))


def _limit_splits(pairs: Any, row_count: int) -> list[Split]:
    """Merge the folds of a fine partition, such as leave-one-out; of any other long sequence keep the last splits."""
    splits: list[Split] = []
    merged_folds, is_partition, count = np.full(row_count, -1), True, 0
    for train, test in pairs:
        if len(train) and len(test):
            if np.isin(test, train).any():
                raise ValueError("a split has the same row in its training and test indices.")
            is_partition &= len(train) + len(test) == row_count and bool((merged_folds[test] < 0).all())
            merged_folds[test], count = count % MAX_FOLD_COUNT, count + 1
            splits = [*splits[1 - MAX_FOLD_COUNT :], Split(np.asarray(train), np.asarray(test))]
    if count > MAX_FOLD_COUNT and is_partition:
        masks = (merged_folds == fold for fold in range(MAX_FOLD_COUNT))
        return [Split(np.flatnonzero(~is_test), np.flatnonzero(is_test)) for is_test in masks]
    return splits
