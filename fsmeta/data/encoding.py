"""Imputation, standardization, and one-hot or target encoding of a feature matrix."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from fsmeta.compiled import jit, jit_inline, jit_inner
from fsmeta.data.feature_matrix import FeatureMatrix, to_feature_matrix
from fsmeta.data.parsing.task_inference import infer_task
from fsmeta.data.row_data import RowData
from fsmeta.data.target_encoding import EncodingTarget, LevelEffects
from fsmeta.data.tasks import Task

MAX_DUMMIES = 32  # A column with more levels is target-encoded. Without a target, its other levels are all zeros.


def find_high_cardinality_columns(features: FeatureMatrix) -> list[int]:
    """Return the nominal columns in which more than `MAX_DUMMIES` levels occur."""
    return [
        column
        for column, levels in sorted(features.levels.items())
        if len(levels) > MAX_DUMMIES and np.count_nonzero(pd.unique(features.values[:, column]) >= 0) > MAX_DUMMIES
    ]


@dataclass(frozen=True, eq=False)
class Encoding:
    """Fitted parameters for each encoded column. Columns are independent, so a subset's encoding is a slice."""

    owner: np.ndarray  # The index of the original column, ascending.
    level: np.ndarray  # The level that a dummy indicates, or -1 for a numeric or target-encoded column.
    fill: np.ndarray  # The imputed value: the mean, or the mode of a nominal column.
    scale: np.ndarray
    effects: Mapping[int, LevelEffects] = field(default_factory=dict)  # By target-encoded original column.

    @classmethod
    def from_features(cls, features: FeatureMatrix) -> Encoding:
        """Fit without a target."""
        owner, level, fill, scale = _fit_columns(features.values.T, features.n_levels)
        return cls(owner, level, fill, scale)

    @classmethod
    def from_training_rows(cls, features: FeatureMatrix, rows: RowData, task: Task) -> Encoding:
        if not (columns := find_high_cardinality_columns(features)):
            return cls.from_features(features)
        target, level_counts = EncodingTarget.from_rows(rows, task), features.n_levels.copy()
        effects = {
            column: LevelEffects.from_column(features.values[:, column], level_counts[column], target)
            for column in columns
        }
        level_counts[columns] = 0  # Each gets the parameters of a numeric column, once for each output.
        parameters = _fit_columns(features.values.T, level_counts)
        repeats = np.where(np.isin(parameters[0], columns), len(target.outputs), 1)
        owner, level, fill, scale = (np.repeat(values, repeats) for values in parameters)
        return cls(owner, level, fill, scale, effects)

    def encode_features(self, features: FeatureMatrix) -> np.ndarray:
        """Return the column-major encoded matrix of rows that the encoding was not fitted on."""
        encoded = np.empty((len(self.owner), features.n_rows))
        _encode_columns(features.values.T, self.owner, self.level, self.fill, self.scale, encoded)
        for column, effects in self.effects.items():
            encoded[self.owner == column] = effects.encode_values(features.values[:, column])
        return encoded.T

    def encode_training_rows(self, features: FeatureMatrix, rows: RowData, task: Task) -> np.ndarray:
        """Return the encoded matrix of the rows given to `from_training_rows`, with cross-fitted target encodings."""
        encoded = self.encode_features(features)
        if self.effects:
            target = EncodingTarget.from_rows(rows, task)
            for column, effects in self.effects.items():
                encoded.T[self.owner == column] = effects.encode_out_of_fold(features.values[:, column], target)
        return encoded

    @cached_property
    def is_target_encoded(self) -> np.ndarray:
        """The mask of the encoded columns that hold level effects."""
        return np.isin(self.owner, list(self.effects))

    @cached_property
    def starts(self) -> np.ndarray:
        """Offsets such that original column `c` has the encoded columns `starts[c]:starts[c + 1]`."""
        return np.searchsorted(self.owner, np.arange(self.owner[-1] + 2))

    def get_encoded_indices(self, columns: np.ndarray) -> np.ndarray:
        """Return the indices of the encoded columns that derive from the original `columns`."""
        is_selected = np.zeros(self.owner[-1] + 1, dtype=bool)
        is_selected[columns] = True
        return np.flatnonzero(is_selected[self.owner])


class Encoder(TransformerMixin, BaseEstimator):
    """Impute, standardize and encode a table, detecting nominal columns by dtype.

    Numeric columns are mean-imputed and standardized. A nominal column with up to 32 levels is mode-imputed and gets
    one indicator for each level. One with more levels is replaced by each level's smoothed effect on the target: one
    column for regression or two classes, and otherwise one for each class, up to 16. Unseen levels are all zeros.

    `fit_transform` cross-fits those effects, so that no row is encoded with its own target. It therefore differs from
    `fit` followed by `transform`, and is the method to use on training rows, as a Pipeline does.

    Parameters
    ----------
    task : {"auto", "classification", "regression"}, default="auto"
        How `y` is interpreted. "auto" infers it as `recommend` does.
    target_encoding : bool, default=True
        If False, or if `y` is None, every nominal column gets indicators, for its 32 most frequent levels only.

    Attributes
    ----------
    levels_ : dict
        The levels of each nominal column, by column index.
    encoding_ : Encoding
        The fitted parameters. `encoding_.owner` holds the input column of each output column.

    References
    ----------
    Micci-Barreca, D. (2001). A preprocessing scheme for high-cardinality categorical attributes in classification and
    prediction problems. SIGKDD Explorations 3.

    Examples
    --------
    >>> import pandas as pd
    >>> from fsmeta.data.encoding import Encoder
    >>> X = pd.DataFrame({"age": [20, 40, None], "city": ["Lyon", "Oslo", "Oslo"]})
    >>> Encoder().set_output(transform="pandas").fit_transform(X).round(2)
        age  city=Lyon  city=Oslo
    0 -1.22        1.0        0.0
    1  1.22        0.0        1.0
    2  0.00        0.0        1.0
    """

    def __init__(self, task: str = "auto", *, target_encoding: bool = True) -> None:
        self.task = task
        self.target_encoding = target_encoding

    def fit(self, X: Any, y: Any = None, groups: Any = None, sample_weight: Any = None) -> Self:
        """Fit the encoding. The parameters are those of `fit_transform`."""
        self.fit_transform(X, y, groups, sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit the encoding, and encode the training rows.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
        y : array-like of shape (n_rows,), optional
        groups : array-like of shape (n_rows,), optional
            A row's target encoding uses no row of its own group.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row in the target encoding.

        Returns
        -------
        ndarray of shape (n_rows, n_encoded_columns)
        """
        features = to_feature_matrix(X)
        validate_data(self, X, skip_check_array=True)
        self.levels_ = features.levels
        if y is None or not self.target_encoding or not find_high_cardinality_columns(features):
            self.encoding_ = Encoding.from_features(features)
            return self.encoding_.encode_features(features)
        check_consistent_length(features.values, y, groups, sample_weight)
        rows = RowData(
            column_or_1d(np.asarray(y)),
            groups=None if groups is None else np.asarray(groups),
            sample_weight=None if sample_weight is None else np.asarray(sample_weight, dtype=np.float64),
        )
        task, _ = infer_task(rows.y, self.task)
        self.encoding_ = Encoding.from_training_rows(features, rows, task)
        return self.encoding_.encode_training_rows(features, rows, task)

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if getattr(X, "ndim", 2) == 2:  # Otherwise `to_feature_matrix` raises a clearer error.
            validate_data(self, X, skip_check_array=True, reset=False)
        return self.encoding_.encode_features(to_feature_matrix(X, self.levels_))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        if input_features is None:
            input_features = getattr(self, "feature_names_in_", [f"x{i}" for i in range(self.n_features_in_)])
        names = [
            f"{input_features[owner]}={self.levels_[owner][level]}" if level >= 0 else input_features[owner]
            for owner, level in zip(self.encoding_.owner, self.encoding_.level, strict=True)
        ]
        for column in self.encoding_.effects:
            start, end = self.encoding_.starts[column : column + 2]
            if end - start > 1:
                names[start:end] = [f"{input_features[column]}_effect{index}" for index in range(end - start)]
        return np.array(names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


@jit_inner
def count_levels(values: np.ndarray, n_levels: int) -> np.ndarray:
    """Count the occurrences of each level of a nominal column."""
    counts = np.zeros(n_levels, np.int64)
    for value in values:
        if not np.isnan(value):
            counts[int(value)] += 1
    return counts


@jit_inner
def find_mode(counts: np.ndarray) -> int:
    """Return `counts.argmax()`; that method takes several times as long to compile."""
    best = 0
    for level in range(len(counts)):
        if counts[level] > counts[best]:
            best = level
    return best


@jit_inline
def _compute_mean_and_scale(values: np.ndarray) -> tuple[float, float]:
    # Summing offsets from the first value keeps a constant column exactly constant.
    origin, total, value_count = 0.0, 0.0, 0
    for value in values:
        if not np.isnan(value):
            if value_count == 0:
                origin = value
            total += value - origin
            value_count += 1
    mean = origin + total / max(value_count, 1)
    squares = 0.0
    for value in values:
        if not np.isnan(value):
            squares += (value - mean) ** 2
    return mean, np.sqrt(squares / len(values)) if squares > 0 else 1.0


def _fit_columns(by_column: np.ndarray, n_levels: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the arrays `owner`, `level`, `fill` and `scale` of an `Encoding`."""
    # With an infinite scale, a nominal column that is empty in training is encoded as zeros.
    means, scales = np.zeros(len(by_column)), np.full(len(by_column), np.inf)
    _fit_numeric_columns(by_column, n_levels, means, scales)
    if not n_levels.any():
        return np.arange(len(by_column)), np.full(len(by_column), -1), means, scales
    capacity = np.minimum(np.maximum(n_levels, 1), MAX_DUMMIES).sum()
    parameters = np.empty(capacity, np.int64), np.full(capacity, -1), np.zeros(capacity), np.ones(capacity)
    width = _expand_nominal_columns(by_column, n_levels, means, scales, *parameters)
    return tuple(values[:width] for values in parameters)


@jit
def _fit_numeric_columns(by_column: np.ndarray, n_levels: np.ndarray, means: np.ndarray, scales: np.ndarray) -> None:
    for column in range(len(by_column)):
        if n_levels[column] == 0:
            means[column], scales[column] = _compute_mean_and_scale(by_column[column])


@jit
def _expand_nominal_columns(
    by_column: np.ndarray,
    n_levels: np.ndarray,
    means: np.ndarray,
    scales: np.ndarray,
    owner: np.ndarray,
    level: np.ndarray,
    fill: np.ndarray,
    scale: np.ndarray,
) -> int:
    """Write the parameters of all encoded columns, and return their count."""
    width = 0
    for column in range(len(by_column)):
        counts = count_levels(by_column[column], n_levels[column]) if n_levels[column] else np.zeros(1, np.int64)
        mode = find_mode(counts)
        if counts[mode] == 0:  # A numeric or empty column.
            owner[width], fill[width], scale[width] = column, means[column], scales[column]
            width += 1
            continue
        for _ in range(MAX_DUMMIES):  # Negative counts mark the levels that get a dummy.
            code = find_mode(counts)
            if counts[code] > 0:
                counts[code] = -1
        for code in range(len(counts)):
            if counts[code] < 0:
                owner[width], level[width], fill[width] = column, code, mode
                width += 1
    return width


@jit
def _encode_columns(
    by_column: np.ndarray,
    owner: np.ndarray,
    level: np.ndarray,
    fill: np.ndarray,
    scale: np.ndarray,
    encoded: np.ndarray,
) -> None:
    for index in range(len(owner)):
        values, out = by_column[owner[index]], encoded[index]
        code, imputed, divisor = level[index], fill[index], scale[index]
        for row in range(len(values)):
            value = imputed if np.isnan(values[row]) else values[row]
            out[row] = (value - imputed) / divisor if code < 0 else 1.0 * (value == code)
