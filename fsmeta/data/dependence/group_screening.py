"""Hide from selectors the columns that describe a group rather than a row, unless they predict the target.

Such a column identifies its group, so a criterion that counts rows mistakes it for a strong predictor.
"""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from fsmeta.data.training_set import TrainingSet

# The largest fraction of a group-level column's variance that is within groups, relative to that of any column.
MAX_WITHIN_GROUP_RATIO = 0.3
MAX_COPY_VARIANCE = 0.1  # If no column has a larger fraction within groups, the groups are copies.
MIN_GROUP_COUNT = 3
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


def has_repeated_groups(groups: np.ndarray | None) -> bool:
    """Check whether `groups` are numerous and large enough to change a selector's ranking."""
    return groups is not None and MIN_GROUP_COUNT <= len(np.unique(groups)) <= len(groups) / MIN_ROWS_PER_GROUP


def find_group_noise(training_set: TrainingSet) -> np.ndarray:
    """Return the mask of the columns that vary little within groups, and are unrelated to the target."""
    return ~np.isnan(training_set.get_or_compute(score_group_noise))


def score_group_noise(training_set: TrainingSet) -> np.ndarray:
    """Return the absolute z-score of each column of `find_group_noise`, and NaN for the others."""
    no_columns = np.full(training_set.width, np.nan)
    if (groups := training_set.rows.groups) is None or not has_repeated_groups(groups) or training_set.is_sparse:
        return no_columns
    sizes = np.unique(groups, return_counts=True)[1]
    order, starts = np.argsort(groups, kind="stable"), np.cumsum(sizes) - sizes
    encoded, owner = training_set.encoded[order], training_set.encoding.owner
    means = np.add.reduceat(encoded, starts) / sizes[:, None]
    deviations = encoded - np.repeat(means, sizes, axis=0)
    within = np.bincount(owner, (deviations**2).sum(axis=0) / (len(order) - len(sizes)))
    within /= np.maximum(np.bincount(owner, encoded.var(axis=0)), 1e-12)
    if within.max() <= MAX_COPY_VARIANCE:  # Copies favor no column over another.
        return no_columns
    is_group_level = (within <= MAX_WITHIN_GROUP_RATIO * min(within.max(), 1)) & ~training_set.constant

    is_tested = is_group_level[owner]
    targets = training_set.task.make_target_matrix(training_set.y[order], training_set.n_classes)
    targets = targets[np.argsort(-targets.sum(axis=1))[:MAX_TESTED_CLASSES]].T
    group_targets = np.add.reduceat(targets, starts) / sizes[:, None]
    z_scores = np.maximum(
        _compute_z_scores(means[:, is_tested], group_targets, len(sizes)),
        _compute_z_scores(
            deviations[:, is_tested], targets - np.repeat(group_targets, sizes, axis=0), len(order) - len(sizes)
        ),
    )
    scores = np.zeros(training_set.width)
    np.maximum.at(scores, owner[is_tested], z_scores)
    test_count = max(is_tested.sum() * max(targets.shape[1] - 1, 1), 1)
    return np.where(is_group_level & (scores <= np.sqrt(2 * np.log(10 * test_count))), scores, np.nan)


def _compute_z_scores(values: np.ndarray, targets: np.ndarray, degrees: int) -> np.ndarray:
    """Return each column's largest monotone or U-shaped rank correlation with `targets`, as an absolute z-score."""
    ranks, target_ranks = _standardize_ranks(values), _standardize_ranks(targets)
    sums = [np.abs(terms.T @ target_ranks).max(axis=1) for terms in (ranks, _standardize_ranks(np.abs(ranks)))]
    return np.maximum(*sums) * np.sqrt(degrees) / len(values)


def _standardize_ranks(values: np.ndarray) -> np.ndarray:
    ranks = rankdata(values.round(9), axis=0)
    return (ranks - ranks.mean(axis=0)) / np.maximum(ranks.std(axis=0), 1e-9)
