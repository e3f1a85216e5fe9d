"""Mark a feature matrix for the plain encoding, which imputes every missing value and bounds no outlier."""

from dataclasses import fields
from typing import Literal, Self

import numpy as np

from fsmeta.data.feature_matrix import FeatureMatrix

type EncodingName = Literal["robust", "plain"]


class PlainFeatures(FeatureMatrix):
    """Features that get the plain encoding, as does every subset of their rows or columns."""

    @classmethod
    def from_features(cls, features: FeatureMatrix) -> Self:
        return cls(**{field.name: getattr(features, field.name) for field in fields(features)})

    def take_columns(self, columns: np.ndarray) -> FeatureMatrix:
        return self.from_features(super().take_columns(columns))
