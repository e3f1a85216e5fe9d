"""What a directory of pulled runs records about each task. The data is downloaded only if the scores need it."""

import json
from collections.abc import Callable, Container
from dataclasses import dataclass
from itertools import product
from typing import Any

from fsmeta.data.dataset import Dataset
from fsmeta.exceptions import InputError
from fsmeta.formatting import make_unique_name
from fsmeta.io.options import ReadOptions
from fsmeta.openml import client, download
from fsmeta.openml.errors import is_transient
from fsmeta.openml.pull.fold_scores import FoldKey
from fsmeta.openml.sources import load_task
from fsmeta.versions import hash_json


@dataclass(frozen=True)
class PulledTask:
    config: dict[str, str]
    record: dict[str, Any]  # Its row in datasets.parquet.
    fold_keys: tuple[FoldKey, ...]
    fold_sizes: dict[FoldKey, dict[str, int]]  # Empty unless the data was read.
    target_variances: dict[FoldKey, float]  # Of the test rows of a regression, for R².

    @property
    def has_data(self) -> bool:
        return bool(self.fold_sizes)

    @property
    def has_weighted_auc(self) -> bool:
        """Whether the engine's AUC may differ from fsmeta's. With two classes, weighting them changes nothing."""
        return self.record["task"] == "classification" and self.record["classes"] != 2


def load_task_data(task_id: int) -> Dataset:
    return load_task(str(task_id), ReadOptions())


def describe_task(
    task_id: int, needs_data: bool, name: str | None, taken_names: Container[str], log: Callable[[str], None]
) -> PulledTask:
    """Describe a task under `name`, or under its dataset's name with a number if that is in `taken_names`."""
    task = download.get_task(task_id)
    description, dataset = download.get_dataset(task.dataset_id), None
    if needs_data or task.task_type == "regression" or not task.n_splits:
        try:
            dataset = load_task_data(task_id)
        except InputError as error:
            if is_transient(error) or not task.n_splits:
                raise
            log(f"Task {task_id} has only the scores that OpenML computed. {error}")
    splits = dict(dataset.own_splits or {}) if dataset else {}
    fold_keys = tuple(splits or product(range(task.repeat_count), range(task.fold_count)))
    config = {"source": f"openml-task:{task_id}"}
    origin = {"server": client.get_server_url(), "task_id": task_id, "dataset_id": description.id}
    record = {
        "name": name or make_unique_name(description.name, taken_names),
        "family": description.name,
        "source": config["source"],
        "status": "ok",
        "reason": "",
        "task": task.task_type,
        "target": task.target,
        "own_splits": True,
        "altered": "",
        "repeats": 1 + max(repeat for repeat, _ in fold_keys),
        "splits": len(fold_keys),
        "origin": json.dumps(origin | {"md5": description.md5}),
        "recipe_key": hash_json(config),
        "data_key": hash_json(client.get_server_url(), task_id),
        **(_describe_dataset(dataset) if dataset else _describe_qualities(description, task.target)),
    }
    record |= {"rows_used": record["rows"], "source_columns": record["columns"], "source_classes": record["classes"]}
    fold_sizes = {key: {"n_train": len(split.train), "n_test": len(split.test)} for key, split in splits.items()}
    needs_r2 = dataset and dataset.task.default_metric == "r2"
    variances = {key: float(dataset.y[split.test].var()) for key, split in splits.items() if dataset and needs_r2}
    return PulledTask(config, record, fold_keys, fold_sizes, variances)


def _describe_dataset(dataset: Dataset) -> dict[str, Any]:
    shape = {"rows": len(dataset.y), "columns": dataset.columns.width, "classes": len(dataset.classes) or None}
    return shape | {"class_names": list(dataset.classes), "column_names": list(dataset.columns.names)}


def _describe_qualities(description: download.DatasetDescription, target: str) -> dict[str, int | None]:
    qualities = download.get_qualities(description.id)
    rows, columns, classes = (int(qualities.get(f"NumberOf{name}", 0)) for name in ("Instances", "Features", "Classes"))
    # The features include the target, and the classes are those of the dataset's default target.
    classes *= target == description.target
    return {"rows": rows or None, "columns": columns - 1 if columns else None, "classes": classes or None}
