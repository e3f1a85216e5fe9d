"""Variants of a training set that filters can score: classes for a numeric target, and no many-level columns."""

from dataclasses import replace

import numpy as np

from fsmeta.data.encoding import find_high_cardinality_columns
from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.target_encoding import EncodingTarget, LevelEffects
from fsmeta.data.training_set import TrainingSet
from fsmeta.selectors.filters.quantiles import ROWS_PER_CELL, bin_columns


def bin_target(training_set: TrainingSet) -> TrainingSet:
    """Convert a regression to a classification of 3 to 5 equal-frequency bins, after `encode_many_levels`.

    A classification is returned unchanged.
    """
    return training_set.get_or_compute(_bin_target) if training_set.task.is_regression else training_set


def encode_many_levels(training_set: TrainingSet) -> TrainingSet:
    """Replace each nominal column with over 32 observed levels by its cross-fitted target encoding.

    With more than two classes, the new column is nominal: the class that a row's level favors most in other folds.
    """
    indices = tuple(find_high_cardinality_columns(training_set.columns))
    if not indices:
        return training_set
    return TrainingSet(training_set.get_or_compute(_encode_columns, indices), training_set.rows, training_set.task)


def _bin_target(training_set: TrainingSet) -> TrainingSet:
    bin_count = min(max(int((training_set.n_rows / ROWS_PER_CELL) ** (1 / 3)), 3), 5)
    codes = bin_columns(training_set.y[None], np.zeros(1, np.int64), bin_count)[0][0]
    return TrainingSet(encode_many_levels(training_set).columns, training_set.rows._replace(y=codes))


def _encode_columns(training_set: TrainingSet, indices: tuple[int, ...]) -> FeatureMatrix:
    rows = training_set.rows._replace(groups=training_set.groups)  # Including inferred groups, such as copied rows.
    columns, target = training_set.columns, EncodingTarget.from_rows(rows, training_set.task)
    values, levels = columns.values.copy(order="F"), dict(columns.levels)
    for index in indices:
        cells = columns.values[:, index]
        effects = LevelEffects.from_column(cells, len(levels.pop(index)), target).encode_out_of_fold(cells, target)
        if len(effects) == 1:
            values[:, index] = effects[0]
        else:
            values[:, index], levels[index] = effects.argmax(axis=0), [str(output) for output in range(len(effects))]
    return replace(columns, values=values, levels=levels)
