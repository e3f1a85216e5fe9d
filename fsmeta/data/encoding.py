"""Imputation, standardization, and one-hot or target encoding of a feature matrix."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from fsmeta.compiled import jit, jit_inline, jit_inner
from fsmeta.data.feature_matrix import FeatureMatrix, to_feature_matrix
from fsmeta.data.missing_indicators import select_missing_indicators
from fsmeta.data.outliers import OUTLIER_DISTANCE, compute_inlier_ranges
from fsmeta.data.parsing.task_inference import infer_task
from fsmeta.data.plain_features import PlainFeatures
from fsmeta.data.row_data import RowData
from fsmeta.data.sentinels import find_sentinels, mask_sentinels
from fsmeta.data.splits import Split
from fsmeta.data.survival.parsing import is_structured
from fsmeta.data.target_encoding import EncodingTarget, LevelEffects
from fsmeta.data.tasks import CLASSIFICATION, Task

MAX_DUMMIES = 32  # A column with more levels is target-encoded. Without a target, its other levels are all zeros.
MISSING_LEVEL = 2**31 - 1  # The `level` of the dummy that indicates a missing value.


def find_high_cardinality_columns(features: FeatureMatrix) -> list[int]:
    """Return the nominal columns in which more than `MAX_DUMMIES` levels occur."""
    return [
        column
        for column, levels in sorted(features.levels.items())
        if len(levels) > MAX_DUMMIES and np.count_nonzero(pd.unique(features.values[:, column]) >= 0) > MAX_DUMMIES
    ]


def is_plain_encoding_equal(features: FeatureMatrix, splits: Iterable[Split]) -> bool:
    """Return whether the robust encoding equals the plain one in the training and test rows of all `splits`."""
    if np.isnan(features.values).any():
        return False
    for split in splits:
        train = features.take_rows(split.train)
        low, high, has_outliers = compute_inlier_ranges(train.values.T, features.n_levels == 0)
        test, margin = features.take_rows(split.test).values, OUTLIER_DISTANCE * np.where(low < high, high - low, 1)
        if has_outliers.any() or ((test > high + margin) | (test < low - margin)).any():
            return False
    return True


@dataclass(frozen=True, eq=False)
class Encoding:
    """Fitted parameters for each encoded column. Columns are independent, so a subset's encoding is a slice."""

    owner: np.ndarray  # The index of the original column, ascending.
    level: (
        np.ndarray
    )  # The level of a dummy, which may be `MISSING_LEVEL`, or -1 for a numeric or target-encoded column.
    fill: np.ndarray  # The imputed value: the mean or, in a nominal column, `MISSING_LEVEL` or else the mode.
    scale: np.ndarray
    low: np.ndarray  # With `high`, the range of the training values. An outlier is replaced by the nearer of the two.
    high: np.ndarray
    effects: Mapping[int, LevelEffects] = field(default_factory=dict)  # By target-encoded original column.

    @classmethod
    def from_features(cls, features: FeatureMatrix) -> Encoding:
        """Fit without a target."""
        return cls(*_fit_parameters(features, []))

    @classmethod
    def from_training_rows(cls, features: FeatureMatrix, rows: RowData, task: Task) -> Encoding:
        if not (columns := find_high_cardinality_columns(features)):
            return cls(*_fit_parameters(features, [], rows, task))
        target = EncodingTarget.from_rows(rows, task)
        effects = {
            column: LevelEffects.from_column(features.values[:, column], features.n_levels[column], target)
            for column in columns
        }
        parameters = _fit_parameters(features, columns, rows, task)
        repeats = np.where(np.isin(parameters.owner, columns), len(target.outputs), 1)
        return cls(*_Parameters._make(np.repeat(values, repeats) for values in parameters), effects)

    def encode_features(self, features: FeatureMatrix) -> np.ndarray:
        """Return the column-major encoded matrix of rows that the encoding was not fitted on."""
        encoded = np.empty((len(self.owner), features.n_rows))
        _encode_columns(features.values.T, self.owner, self.level, self.fill, self.scale, self.low, self.high, encoded)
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

    A numeric column is mean-imputed and standardized, and followed by an indicator of its missing values if they are
    associated with `y`. A sentinel code, such as a recurring -999, is a missing value. An outlier, in training rows or
    new rows, is replaced by the nearest ordinary training value.

    In a nominal column, missing is a level. With up to 32 levels, the column gets one indicator for each. With more,
    it is replaced by each level's smoothed effect on the target: one column for regression or two classes, and
    otherwise one for each class, up to 16. Unseen levels are all zeros.

    `fit_transform` cross-fits those effects, so that no row is encoded with its own target. It therefore differs from
    `fit` followed by `transform`, and is the method to use on training rows, as a Pipeline does.

    Parameters
    ----------
    task : {"auto", "classification", "regression", "survival"}, default="auto"
        How `y` is interpreted. "auto" infers it as `recommend` does.
    target_encoding : bool, default=True
        If False, or if `y` is None, every nominal column gets indicators, for its 32 most frequent levels only, and
        every numeric column with missing values gets an indicator of them.
    detect_sentinels : bool, default=True
        If False, sentinel codes are numbers.

    Attributes
    ----------
    levels_ : dict
        The levels of each nominal column, by column index.
    sentinels_ : dict
        The sentinel codes of each numeric column that has any, by column index.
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
        age  age_missing  city=Lyon  city=Oslo
    0 -1.22          0.0        1.0        0.0
    1  1.22          0.0        0.0        1.0
    2  0.00          1.0        0.0        1.0
    """

    def __init__(self, task: str = "auto", *, target_encoding: bool = True, detect_sentinels: bool = True) -> None:
        self.task = task
        self.target_encoding = target_encoding
        self.detect_sentinels = detect_sentinels

    def fit(self, X: Any, y: Any = None, *, groups: Any = None, sample_weight: Any = None) -> Self:
        """Fit the encoding. The parameters are those of `fit_transform`."""
        self.fit_transform(X, y, groups=groups, sample_weight=sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any = None, *, groups: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit the encoding, and encode the training rows.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
        y : array-like of shape (n_rows,), optional
        groups : array-like of shape (n_rows,), optional
            A row's target encoding uses no row of its own group.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row in the target encoding, and in the test for an indicator of missing values.

        Returns
        -------
        ndarray of shape (n_rows, n_encoded_columns)
        """
        features = to_feature_matrix(X)
        validate_data(self, X, skip_check_array=True)
        self.levels_, self.sentinels_ = features.levels, find_sentinels(features) if self.detect_sentinels else {}
        features = mask_sentinels(features, self.sentinels_)
        if y is None or not self.target_encoding or not _needs_target(features, y):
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
        return self.encoding_.encode_features(mask_sentinels(to_feature_matrix(X, self.levels_), self.sentinels_))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        if input_features is None:
            input_features = getattr(self, "feature_names_in_", [f"x{i}" for i in range(self.n_features_in_)])
        names = [
            input_features[owner]
            if level < 0
            else f"{input_features[owner]}_missing"
            if level == MISSING_LEVEL
            else f"{input_features[owner]}={self.levels_[owner][level]}"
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


def _needs_target(features: FeatureMatrix, y: Any) -> bool:
    """Return whether `y` can change the encoding. Only level effects require it to be one complete column."""
    if find_high_cardinality_columns(features) or is_structured(y):
        return True
    return bool(np.isnan(features.values).any() and np.size(y) == features.n_rows and pd.notna(np.asarray(y)).all())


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


class _Parameters(NamedTuple):
    """The arrays of an `Encoding`."""

    owner: np.ndarray
    level: np.ndarray
    fill: np.ndarray
    scale: np.ndarray
    low: np.ndarray
    high: np.ndarray


def _fit_parameters(
    features: FeatureMatrix, target_encoded: list[int], rows: RowData | None = None, task: Task = CLASSIFICATION
) -> _Parameters:
    """Fit all columns. Each of `target_encoded` gets one encoded column, whose parameters are not used."""
    by_column, level_counts = features.values.T, features.n_levels.copy()
    is_robust = not isinstance(features, PlainFeatures)
    level_counts[target_encoded] = 0
    owner, level, fill, scale = _fit_columns(by_column, level_counts)
    low, high, has_outliers = compute_inlier_ranges(by_column, (features.n_levels == 0) & is_robust)
    if has_outliers.any():
        bounded = by_column[has_outliers].clip(low[has_outliers, None], high[has_outliers, None])
        _, _, fill[has_outliers[owner]], scale[has_outliers[owner]] = _fit_columns(bounded, level_counts[has_outliers])
    parameters = _Parameters(owner, level, fill, scale, low[owner], high[owner])
    if not is_robust or not np.isnan(by_column).any():
        return parameters

    has_indicator = select_missing_indicators(features, low == high, rows, task)
    has_indicator[target_encoded] = False
    fill[has_indicator[owner] & (level >= 0)] = MISSING_LEVEL
    columns = np.flatnonzero(has_indicator)
    indices = np.searchsorted(owner, columns, side="right")
    inserted: tuple[Any, ...] = (columns, MISSING_LEVEL, MISSING_LEVEL, 1.0, -np.inf, np.inf)
    return _Parameters._make(np.insert(old, indices, new) for old, new in zip(parameters, inserted, strict=True))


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
    low: np.ndarray,
    high: np.ndarray,
    encoded: np.ndarray,
) -> None:
    for index in range(len(owner)):
        values, out = by_column[owner[index]], encoded[index]
        code, imputed, divisor = level[index], fill[index], scale[index]
        if code == MISSING_LEVEL:
            for row in range(len(values)):
                out[row] = 1.0 * np.isnan(values[row])
            continue
        lowest, highest = low[index], high[index]
        margin = OUTLIER_DISTANCE * (highest - lowest if lowest < highest else 1.0)
        for row in range(len(values)):
            value = imputed if np.isnan(values[row]) else values[row]
            value = highest if value > highest + margin else lowest if value < lowest - margin else value
            out[row] = (value - imputed) / divisor if code < 0 else 1.0 * (value == code)
