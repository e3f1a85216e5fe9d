"""The meta-dataset: for each benchmarked fold, the meta-features of its training set and the gains on its test set."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fsmeta.data.tasks import CLASSIFICATION, Task, get_task
from fsmeta.exceptions import InputError
from fsmeta.meta.features.extractor import MetaFeatures, align_candidates
from fsmeta.meta.model import SHIPPED_DIRECTORIES
from fsmeta.meta.portfolio import Candidate
from fsmeta.storage import read_json, write_atomically, write_json

FORMAT = 2  # Format 1 is for classification, and has neither `task` nor the column `augmented`.
MANIFEST, FOLDS_FILE, CANDIDATES_FILE = "meta-dataset.json", "folds.parquet", "candidates.parquet"
GAIN_STEP = 2e-4  # Gains are stored as integer multiples of this.
_STEPS = {"mark.count": 1.0, "mark.subset": 1.0, "mark.overlap": 0.01}  # Of the columns that are not gains.
_STUDY_NAMES = {"classification": "meta", "regression": "meta-regression"}

type ModelSpecs = dict[str, dict[str, Any]]  # By label: the registry name and the settings.


@dataclass(frozen=True, eq=False)
class MetaDataset:
    # The dataset's key, name and family, whether it is `augmented` from another, and the repeat and fold. For
    # classification, also the features of post2016.py.
    folds: pd.DataFrame
    meta_features: MetaFeatures
    gains: dict[str, np.ndarray]  # By model label, of shape (folds, candidates); NaN if not benchmarked.
    models: ModelSpecs

    @property
    def task(self) -> Task:
        return self.meta_features.task

    def average_by_dataset(self, values: np.ndarray) -> np.ndarray:
        """Return, for each fold, the mean of `values` over the folds of its dataset."""
        return pd.Series(values, self.folds["key"]).groupby(level=0).transform("mean").to_numpy()

    def take_folds(self, mask: np.ndarray) -> MetaDataset:
        folds, gains = self.folds[mask].reset_index(drop=True), {name: self.gains[name][mask] for name in self.gains}
        return MetaDataset(folds, self.meta_features.take_rows(mask), gains, self.models)

    def select_candidates(self, candidates: Sequence[Candidate]) -> MetaDataset:
        gains = align_candidates(self.gains, self.meta_features.candidates, candidates)
        return MetaDataset(self.folds, self.meta_features.select_candidates(candidates), gains, self.models)

    def select_model(self, label: str) -> MetaDataset:
        """Return the folds and the candidates that were benchmarked with the model `label`."""
        has_result = np.isfinite(self.gains[label])
        candidates = [self.meta_features.candidates[index] for index in np.flatnonzero(has_result.any(axis=0))]
        selected = MetaDataset(self.folds, self.meta_features, {label: self.gains[label]}, self.models)
        return selected.select_candidates(candidates).take_folds(has_result.any(axis=1))

    def save(self, directory: Path) -> None:
        folds = pd.concat([self.folds, pd.DataFrame(self.meta_features.measures).add_prefix("measure.")], axis=1)
        folds = folds.astype(dict.fromkeys(folds.select_dtypes(float), np.float32))
        arrays = {f"mark.{name}": values for name, values in self.meta_features.candidate_features.items()}
        arrays |= {f"gain.{label}": values for label, values in self.gains.items()}
        quantized = {}
        for name, values in arrays.items():
            steps = np.round(values.ravel() / _STEPS.get(name, GAIN_STEP))
            quantized[name] = pa.array(np.nan_to_num(steps).astype(np.int32), mask=np.isnan(steps))
        tables = {FOLDS_FILE: pa.Table.from_pandas(folds, preserve_index=False), CANDIDATES_FILE: pa.table(quantized)}
        for filename, table in tables.items():
            with write_atomically(directory / filename) as temporary_path:
                pq.write_table(table, temporary_path, compression="zstd", compression_level=15)
        candidates = [candidate.to_list() for candidate in self.meta_features.candidates]
        manifest = {"task": self.task.name, "folds": len(folds), "candidates": candidates, "models": self.models}
        write_json(directory / MANIFEST, manifest, FORMAT)

    @classmethod
    def load(cls, directory: str | os.PathLike[str]) -> MetaDataset:
        directory = Path(directory)
        if not (directory / MANIFEST).is_file():
            raise InputError(f"{directory} holds no meta-dataset. `fsmeta meta build` creates one from results.")
        manifest = read_json(directory / MANIFEST, FORMAT)
        candidates = [Candidate.from_list(values) for values in manifest["candidates"]]
        try:
            folds, quantized = pd.read_parquet(directory / FOLDS_FILE), pq.read_table(directory / CANDIDATES_FILE)
            arrays = {
                name: quantized[name].to_numpy().reshape(len(folds), len(candidates)) * _STEPS.get(name, GAIN_STEP)
                for name in quantized.column_names
            }
        except ValueError as error:
            raise InputError(f"{directory} is damaged. Run `fsmeta meta build` again.") from error
        measures = _select_by_prefix({name: folds[name].to_numpy() for name in folds}, "measure.")
        task = get_task(manifest.get("task", CLASSIFICATION.name))
        meta_features = MetaFeatures(candidates, measures, _select_by_prefix(arrays, "mark."), task)
        folds = folds.drop(columns=[f"measure.{name}" for name in measures]).assign(
            augmented=folds.get("augmented", False)
        )
        return cls(folds, meta_features, _select_by_prefix(arrays, "gain."), manifest["models"])


def add_model(models: ModelSpecs, label: str, model: dict[str, Any]) -> None:
    if models.setdefault(label, model) != model:
        raise InputError(f"Two benchmarks give the model {label!r} different settings. Change one of the labels.")


def combine_meta_datasets(datasets: Sequence[MetaDataset]) -> MetaDataset:
    """Concatenate the folds of `datasets`, with the union of their candidates, models and inputs."""
    if len({dataset.task.name for dataset in datasets}) > 1:
        raise InputError("A meta-model is for one task, but the meta-datasets mix classification and regression.")
    models: ModelSpecs = {}
    for dataset in datasets:
        for label, model in dataset.models.items():
            add_model(models, label, model)
    candidates = list(dict.fromkeys(each for dataset in datasets for each in dataset.meta_features.candidates))
    datasets = [dataset.select_candidates(candidates) for dataset in datasets]
    row_counts = [len(dataset.folds) for dataset in datasets]
    measures = _concatenate_arrays([dataset.meta_features.measures for dataset in datasets], row_counts)
    features = _concatenate_arrays([dataset.meta_features.candidate_features for dataset in datasets], row_counts)
    gains = _concatenate_arrays([dataset.gains for dataset in datasets], row_counts)
    folds = pd.concat([dataset.folds for dataset in datasets], ignore_index=True)
    return MetaDataset(folds, MetaFeatures(candidates, measures, features, datasets[0].task), gains, models)


def check_task_support(task: Task) -> None:
    if task.name not in _STUDY_NAMES:
        raise InputError(f"There is no meta-learning for {task.name}; it supports {' and '.join(_STUDY_NAMES)}.")


def get_shipped_directory(task: Task = CLASSIFICATION) -> Path:
    """Locate the shipped meta-dataset of `task`: inside an installed package, or under studies/ in a checkout."""
    check_task_support(task)
    installed, study = SHIPPED_DIRECTORIES[task.name] / "dataset", _STUDY_NAMES[task.name]
    return installed if installed.is_dir() else Path(__file__).parents[2] / "studies" / study / "dataset"


def _concatenate_arrays(batches: Sequence[dict[str, np.ndarray]], row_counts: Sequence[int]) -> dict[str, np.ndarray]:
    """Concatenate the arrays of each name, with NaN for the rows of a batch that lacks the name."""
    shapes = {name: values.shape[1:] for batch in batches for name, values in batch.items()}
    pairs = list(zip(batches, row_counts, strict=True))
    return {
        name: np.concatenate([batch.get(name, np.full((count, *shape), np.nan)) for batch, count in pairs])
        for name, shape in shapes.items()
    }


def _select_by_prefix(arrays: dict[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): arrays[name].astype(float) for name in arrays if name.startswith(prefix)}
