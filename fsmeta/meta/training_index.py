"""A nearest-neighbor index of a meta-model's training datasets, to find similar datasets and detect outliers."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fsmeta.meta.features.extractor import MetaFeatures
lazy from fsmeta.meta.dataset import MetaDataset

# The dimensions of the vectors, of which a task has some. Their order belongs to the file format.
LOG_MEASURES = ("rows", "columns", "classes")
LINEAR_MEASURES = {
    "majority_share": "majority class fraction",
    "target_skewness": "skewness of the target",
    "nominal_share": "fraction of categorical columns",
    "missing_share": "fraction of missing values",
    "uninformative_share": "fraction of uninformative columns",
    "best_gain": "highest information gain",
    "cor": "correlation among columns",
}
NEIGHBOR_COUNT = 3
MAX_EXTRAPOLATION = 3.0  # A multiple of the largest count in the training datasets.


class DatasetSimilarity(NamedTuple):
    nearest: list[str]
    outlier_reason: str  # Empty if the dataset is not an outlier.


@dataclass(frozen=True, eq=False)
class TrainingDatasetIndex:
    names: list[str]
    families: list[str]
    vectors: np.ndarray  # Shape (datasets, measures).
    radius: float  # The 99th percentile of the distance to the nearest dataset of another family.

    def compare_dataset(self, meta_features: MetaFeatures) -> DatasetSimilarity:
        vector = _build_vectors(meta_features)[0]
        distances = self.compute_distances(vector)
        by_family: dict[str, str] = {}
        for index in np.argsort(distances, kind="stable")[: 10 * NEIGHBOR_COUNT].tolist():
            by_family.setdefault(self.families[index], self.names[index])
        reason = self._explain_outlier(_list_dimensions(meta_features), vector, distances)
        return DatasetSimilarity(list(by_family.values())[:NEIGHBOR_COUNT], reason)

    def compute_distances(self, vector: np.ndarray) -> np.ndarray:
        return np.linalg.norm((self.vectors - vector) / self._scales, axis=1)

    @cached_property
    def _scales(self) -> np.ndarray:
        return np.maximum(self.vectors.std(axis=0), 0.15)

    def _explain_outlier(self, names: list[str], vector: np.ndarray, distances: np.ndarray) -> str:
        for name, value, maximum in zip(names, vector, self.vectors.max(axis=0), strict=True):
            if name in LOG_MEASURES and value > maximum + np.log(MAX_EXTRAPOLATION):
                return f"none had more than {float(f'{np.exp(maximum):.2g}'):,.0f} {name}"
        if vector[0] < (minimum := self.vectors[:, 0].min()) - 0.01:
            return f"none had fewer than {np.exp(minimum):.0f} rows"
        if distances.min() <= self.radius:
            return ""
        name = names[np.argmax(abs(self.vectors[distances.argmin()] - vector) / self._scales)]
        return f"above all in its {LINEAR_MEASURES.get(name, name)}"


def build_training_index(dataset: MetaDataset) -> TrainingDatasetIndex:
    is_original = ~dataset.folds["augmented"] | dataset.folds["augmented"].all()
    first_folds = dataset.take_folds((is_original & ~dataset.folds["key"].duplicated()).to_numpy())
    vectors, families = _build_vectors(first_folds.meta_features), first_folds.folds["family"].to_numpy()
    index = TrainingDatasetIndex(first_folds.folds["dataset"].tolist(), families.tolist(), vectors.round(3), 0.0)
    nearest = [index.compute_distances(row)[families != families[i]].min(initial=1e6) for i, row in enumerate(vectors)]
    return replace(index, radius=float(np.quantile(nearest, 0.99)))


def _list_dimensions(meta_features: MetaFeatures) -> list[str]:
    return [name for name in (*LOG_MEASURES, *LINEAR_MEASURES) if name in meta_features.measures]


def _build_vectors(meta_features: MetaFeatures) -> np.ndarray:
    measures, names = meta_features.measures, _list_dimensions(meta_features)
    return np.nan_to_num([np.log(measures[name]) if name in LOG_MEASURES else measures[name] for name in names]).T
