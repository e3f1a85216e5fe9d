"""Hide from selectors the columns that describe a group rather than a row, unless they predict across groups.

Such a column identifies its group, so a criterion that counts rows mistakes it for a strong predictor.
"""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from fsmeta.data.training_set import TrainingSet

MAX_WITHIN_GROUP_VARIANCE = 0.1  # As a fraction of the column's variance.
MIN_ROWS_PER_GROUP = 1.5
MAX_TESTED_CLASSES = 10


def screen_group_columns(training_set: TrainingSet) -> TrainingSet:
    """Return `training_set` with those columns made constant, so that every selector ranks them last."""
    has_noise = training_set.get_or_compute(find_group_noise).any()
    return training_set.get_or_compute(_mask_group_noise) if has_noise else training_set


def _mask_group_noise(training_set: TrainingSet) -> TrainingSet:
    values = training_set.columns.values.copy(order="F")
    values[:, training_set.get_or_compute(find_group_noise)] = 0
    return TrainingSet(replace(training_set.columns, values=values), training_set.rows, training_set.task)


def find_group_noise(training_set: TrainingSet) -> np.ndarray:
    """Return the mask of the columns that hardly vary within groups, and are unrelated to the groups' targets."""
    no_columns = np.zeros(training_set.width, dtype=bool)
    if (groups := training_set.rows.groups) is None:
        return no_columns
    sizes = np.unique(groups, return_counts=True)[1]
    if len(sizes) < 3 or sizes.mean() < MIN_ROWS_PER_GROUP:
        return no_columns
    order, starts = np.argsort(groups, kind="stable"), np.cumsum(sizes) - sizes
    encoded, owner = training_set.encoded[order], training_set.encoding.owner
    means = np.add.reduceat(encoded, starts) / sizes[:, None]
    within = np.bincount(
        owner, ((encoded - np.repeat(means, sizes, axis=0)) ** 2).sum(axis=0) / (len(order) - len(sizes))
    )
    is_group_level = within <= MAX_WITHIN_GROUP_VARIANCE * np.bincount(owner, encoded.var(axis=0))
    if is_group_level.all():  # The groups are copies, which favor no column over another.
        return no_columns

    is_tested = is_group_level[owner]
    y = training_set.y[order, None]
    targets = (
        y if training_set.task.is_regression else y == np.argsort(-np.bincount(training_set.y))[:MAX_TESTED_CLASSES]
    )
    group_targets = _standardize_ranks(np.add.reduceat(targets.astype(float), starts) / sizes[:, None])
    ranks = _standardize_ranks(means[:, is_tested])
    # Under independence, each rank correlation times the root of the group count is standard normal.
    z_scores = [np.abs(terms.T @ group_targets).max(axis=1) for terms in (ranks, _standardize_ranks(np.abs(ranks)))]
    test_count = is_tested.sum() * max(targets.shape[1] - 1, 1)
    is_related = np.maximum(*z_scores) / np.sqrt(len(sizes)) > np.sqrt(2 * np.log(10 * max(test_count, 1)))
    return is_group_level & ~np.isin(np.arange(training_set.width), owner[is_tested][is_related])


def _standardize_ranks(values: np.ndarray) -> np.ndarray:
    ranks = rankdata(values.round(9), axis=0)
    return (ranks - ranks.mean(axis=0)) / np.maximum(ranks.std(axis=0), 1e-9)
