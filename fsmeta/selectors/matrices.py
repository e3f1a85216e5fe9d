"""Design matrices for learners, and aggregation of scores from encoded to original columns."""

import numpy as np

from fsmeta.data.encoding import MISSING_LEVEL
from fsmeta.data.missing_indicators import convert_to_frequencies
from fsmeta.data.ranks import encode_ranks
from fsmeta.data.training_set import TrainingSet


def compute_unscaled_matrix(training_set: TrainingSet) -> np.ndarray:
    """Return the imputed, one-hot matrix without standardization."""
    encoding = training_set.encoding
    matrix = training_set.columns.values[:, encoding.owner]
    np.copyto(matrix, encoding.fill, where=np.isnan(matrix))
    matrix.clip(encoding.low, encoding.high, out=matrix)
    if (is_derived := (encoding.level >= 0) | encoding.is_target_encoded).any():  # These have no unscaled form.
        matrix[:, is_derived] = training_set.encoded[:, is_derived]
    return matrix


def compute_tree_matrix(training_set: TrainingSet) -> tuple[np.ndarray, np.ndarray]:
    """Return the raw values and the mask of nominal columns.

    A random partition of many levels explains little, so a target-encoded column is replaced by its output with the
    largest variance.
    """
    X, is_nominal, encoding = training_set.columns.values, training_set.columns.n_levels > 0, training_set.encoding
    if is_nominal.any():
        X = X.copy(order="F")
        # The trees hash the codes, so these must not depend on levels that occur only outside the training rows.
        for column in np.flatnonzero(is_nominal).tolist():
            is_present = ~np.isnan(X[:, column])
            X[is_present, column] = encode_ranks(X[is_present, column].astype(np.int64))[1]
        for column in encoding.effects:
            outputs = training_set.encoded[:, encoding.owner == column]
            X[:, column], is_nominal[column] = outputs[:, outputs.var(axis=0).argmax()], False
    return X, is_nominal


def reduce_max_by_column(training_set: TrainingSet, scores: np.ndarray) -> np.ndarray:
    """Return the maximum of `scores` over the encoded columns of each original column."""
    return np.maximum.reduceat(scores, training_set.encoding.starts[:-1])


def sum_by_column(training_set: TrainingSet, scores: np.ndarray) -> np.ndarray:
    """Return the sum of `scores` over the encoded columns of each original column."""
    return np.bincount(training_set.encoding.owner, scores, training_set.width)


def compute_frequency_weights(training_set: TrainingSet) -> np.ndarray:
    """Return how many rows each row counts as."""
    return convert_to_frequencies(training_set.sample_weight, training_set.n_rows)


def compute_weighted_matrix(training_set: TrainingSet) -> np.ndarray:
    """Return the encoded matrix, imputed and standardized with the sample weights if there are any."""
    if (weights := training_set.sample_weight) is None:
        return training_set.encoded
    encoding, matrix = training_set.encoding, training_set.encoded.copy(order="F")
    for column in np.flatnonzero(np.isnan(training_set.columns.values).any(axis=0) & ~training_set.constant).tolist():
        is_missing, start = np.isnan(training_set.columns.values[:, column]), encoding.starts[column]
        block = matrix[:, start : start + 1 if encoding.level[start] < 0 else encoding.starts[column + 1]]
        is_imputed = column not in encoding.effects and encoding.fill[start] != MISSING_LEVEL
        if is_imputed and weights[~is_missing].any():
            means = np.average(block, axis=0, weights=weights * ~is_missing)
            block[is_missing] = means if encoding.level[start] < 0 else np.arange(len(means)) == means.argmax()
    is_numeric = (encoding.level < 0) & ~encoding.is_target_encoded
    matrix[:, is_numeric] = standardize_values(matrix[:, is_numeric], weights)
    return matrix


def standardize_values(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Center and scale a vector, or each column of a matrix. Constant values become 0."""
    centered = values - np.average(values, axis=0, weights=weights)
    std = np.sqrt(np.average(centered**2, axis=0, weights=weights))
    return centered / np.where((std > 0) & (np.ptp(values, axis=0) > 0), std, np.inf)


def compute_centered_matrix(training_set: TrainingSet) -> np.ndarray:
    """Return the weighted matrix with dummies centered and scaled to a maximum variance of 1 per original column."""
    matrix, dummies = training_set.get_or_compute(compute_weighted_matrix), training_set.encoding.level >= 0
    if not dummies.any():
        return matrix
    matrix, weights = matrix.copy(order="F"), training_set.sample_weight
    matrix[:, dummies] -= np.average(matrix[:, dummies], axis=0, weights=weights)
    std = np.sqrt(np.average(matrix**2, axis=0, weights=weights))
    max_std = reduce_max_by_column(training_set, std)[training_set.encoding.owner[dummies]]
    matrix[:, dummies] /= np.where(max_std > 0, max_std, 1)
    return matrix


def compute_target_association(training_set: TrainingSet) -> np.ndarray:
    """Return each column's between-class variance or, in a regression, its squared correlation with the target."""
    X, weights = training_set.get_or_compute(compute_centered_matrix), compute_frequency_weights(training_set)
    if training_set.task.is_regression:
        correlations = (standardize_values(training_set.y, weights) * weights) @ X / weights.sum()
        return reduce_max_by_column(training_set, correlations**2)
    members = (training_set.y == np.arange(training_set.n_classes)[:, None]) * weights
    class_weights = members.sum(axis=1)
    squares = (1 / np.where(class_weights > 0, class_weights, 1)) @ (members @ X) ** 2
    return reduce_max_by_column(training_set, squares) / weights.sum()
