"""The input of an estimator that cannot take the caller's table: encoded, or in a boosting library's terms."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fsmeta.data.feature_matrix import FeatureMatrix, Levels, to_feature_matrix
from fsmeta.data.row_data import RowData
from fsmeta.data.target_encoding import EncodingTarget, LevelEffects
from fsmeta.data.tasks import Task
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.boosting_libraries import find_library
from fsmeta.evaluation.column_settings import ColumnLayout, list_components, parse_columns
from fsmeta.io.column_names import deduplicate_names

_REJECTED_CHARACTERS = re.compile(r'[][{}<",:\s\x00-\x1f]')  # By LightGBM or XGBoost.


class EncodedInput:
    """The encoded matrix. `owner` holds the input column of each output column."""

    def fit_transform(self, features: FeatureMatrix, rows: RowData, task: Task) -> np.ndarray:
        training_set = TrainingSet(features, rows, task)
        self.levels, self.encoding, self.owner = features.levels, training_set.encoding, training_set.encoding.owner
        return training_set.encoded

    def transform(self, X: Any) -> np.ndarray:
        return self.encoding.encode_features(_to_features(X, self.levels))


class NativeInput:
    """A frame with native categories, missing values and valid names, for the boosting estimator in `estimator`.

    A column that its settings declare as categorical is a category even if it is numeric. A category with more levels
    than the library takes is target-encoded, and one in `ordered_levels` becomes the index of its level.
    """

    def __init__(self, estimator: Any, layout: ColumnLayout, ordered_levels: Mapping[str, Sequence[str]]) -> None:
        booster, library = next((each, found) for each in list_components(estimator) if (found := find_library(each)))
        parameters, self.declared = booster.get_params(deep=False), set()
        for key in library.categorical_keys:
            if (value := parameters.get(key)) is not None and not (isinstance(value, str) and value.isidentifier()):
                selection = [kind == "c" for kind in value] if key == "feature_types" else parse_columns(value)
                self.declared.update(layout.resolve_names(selection, key))
        self.max_level_count = library.get_max_level_count(parameters)
        self.takes_category_dtype, self.ordered_levels = library.takes_category_dtype, ordered_levels

    def fit_transform(self, features: FeatureMatrix, rows: RowData, task: Task) -> pd.DataFrame:
        self.levels, self.input_names = features.levels, features.names
        features = self._rank_ordered_levels(features)
        self.categories: dict[int, pd.Index] = {}  # The values that occur in training, by column.
        for column, name in enumerate(features.names):
            if column in features.levels or name in self.declared:
                values = features.values[:, column]
                self.categories[column] = pd.Index(np.unique(values[~np.isnan(values)]))
        self.effects: dict[int, LevelEffects] = {}
        cross_fitted = {}
        for column, categories in self.categories.items():
            if len(categories) > self.max_level_count:
                codes, target = self._find_level_codes(features, column), EncodingTarget.from_rows(rows, task)
                self.effects[column] = LevelEffects.from_column(codes, len(categories), target)
                cross_fitted[column] = self.effects[column].encode_out_of_fold(codes, target)
        widths = [len(cross_fitted[column]) if column in cross_fitted else 1 for column in range(features.width)]
        self.owner = np.repeat(np.arange(features.width), widths)  # The input column of each output column.
        self.names = deduplicate_names(
            _REJECTED_CHARACTERS.sub("_", features.names[int(index)]) for index in self.owner
        )
        native = [column for column, levels in self.categories.items() if len(levels) and column not in self.effects]
        self.categorical_positions: list[int] = np.searchsorted(self.owner, native).tolist()
        return self._build_frame(features, cross_fitted)

    def transform(self, X: Any) -> pd.DataFrame:
        features = self._rank_ordered_levels(_to_features(X, self.levels))
        encoded = {
            column: effects.encode_values(self._find_level_codes(features, column))
            for column, effects in self.effects.items()
        }
        return self._build_frame(features, encoded)

    def _rank_ordered_levels(self, features: FeatureMatrix) -> FeatureMatrix:
        values, levels = features.values.copy(order="F"), dict(features.levels)
        for column in features.levels:
            if order := self.ordered_levels.get(self.input_names[column]):
                ranks = np.append(pd.Index(order).get_indexer(levels.pop(column)), -1)
                found = ranks[np.nan_to_num(values[:, column], nan=-1).astype(np.intp)]
                values[:, column] = np.where(found < 0, np.nan, found)
        return FeatureMatrix(values, self.input_names, levels)

    def _find_level_codes(self, features: FeatureMatrix, column: int) -> np.ndarray:
        """Return each value's index in `categories`, NaN if it is missing, and the next index if it is unseen."""
        values, categories = features.values[:, column], self.categories[column]
        return np.where(np.isnan(values), np.nan, categories.get_indexer(values) % (len(categories) + 1))

    def _build_frame(self, features: FeatureMatrix, encoded: dict[int, np.ndarray]) -> pd.DataFrame:
        values = features.values.T[self.owner] if encoded else features.values.T
        for column, outputs in encoded.items():
            values[self.owner == column] = outputs
        frame = pd.DataFrame(values.T, columns=self.names, copy=False)
        for position in self.categorical_positions:
            categories = self.categories[self.owner[position]]
            codes = categories.get_indexer(values[position])  # An unseen level is -1, like a missing value.
            if self.takes_category_dtype:
                codes = pd.Categorical.from_codes(codes, np.arange(len(categories)), validate=False)
            frame.isetitem(position, codes)
        return frame


def _to_features(X: Any, levels: Levels) -> FeatureMatrix:
    return X if isinstance(X, FeatureMatrix) else to_feature_matrix(X, levels)
