"""The protocol for comparing the recommender with the grid search baseline."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from fsmeta import models
from fsmeta.bench.config import Study
from fsmeta.bench.datasets import DatasetLocator, resolve_dataset_configs
from fsmeta.data.tasks import Task
from fsmeta.evaluation.fold import Fold
from fsmeta.results.preparation import PreparedDataset
from fsmeta.storage import write_atomically
from fsmeta.validation.grid_search_baseline import run_grid_search, score_fold

MODELS = {
    "classification": ("naive-bayes", "knn", "tree", "logistic", "lightgbm"),
    "regression": ("linear", "knn", "tree", "lightgbm"),
}
LIMITS = {"max_rows": 1000, "max_columns": 3000, "max_classes": 6}
SEED = 0


def prepare_dataset(
    name: str, data_directory: Path, task: Task, max_columns: int = LIMITS["max_columns"], shuffled_copies: int = 0
) -> PreparedDataset:
    """Load the dataset `name`, subsample it to LIMITS, pad it with noise, and make its five outer folds."""
    options = LIMITS | {"task": task.name, "max_columns": max_columns, "shuffled_copies": shuffled_copies}
    study = Study.model_validate({"datasets": [name], "prepare": options, "seed": SEED})
    (config,) = resolve_dataset_configs(study, DatasetLocator(study, data_directory, data_directory)).values()
    return config.prepare_dataset(config.load_dataset(data_directory))


def iter_outer_folds(prepared: PreparedDataset) -> Iterator[tuple[int, Fold]]:
    training_set = prepared.table.to_training_set()
    return enumerate(Fold(training_set, split) for split in prepared.splits.values())


def compute_gain(fold: Fold, model: str, subset: np.ndarray) -> float:
    if len(subset) == fold.train.width:
        return 0.0
    estimator = models.make(model, fold.train.task.name, random_state=SEED)
    return score_fold(fold, estimator, subset) - score_fold(fold, estimator, np.arange(fold.train.width))


def load_baseline(prepared: PreparedDataset, cache_directory: Path) -> pd.DataFrame:
    """Return the result of `run_baseline`, which runs unless `cache_directory` has it."""
    if not (path := cache_directory / f"{prepared.key}.parquet").is_file():
        outcomes = run_baseline(prepared)
        with write_atomically(path) as temporary_path:
            outcomes.to_parquet(temporary_path)
    return pd.read_parquet(path)


def run_baseline(prepared: PreparedDataset) -> pd.DataFrame:
    """Return, for each outer fold and model, the test gain, the fraction of columns kept and the CPU seconds."""
    task_name = prepared.table.task.name
    estimators = {name: models.make(name, task_name, random_state=SEED) for name in MODELS[task_name]}
    rows = [
        (fold_index, name, compute_gain(fold, name, subset), len(subset) / fold.train.width, seconds)
        for fold_index, fold in iter_outer_folds(prepared)
        for name, (subset, seconds) in run_grid_search(fold.train, estimators, SEED).items()
    ]
    return pd.DataFrame(rows, columns=["fold", "model", "gain", "share", "seconds"])
