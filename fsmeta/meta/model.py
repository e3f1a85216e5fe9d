"""A trained meta-model and its JSON serialization. The keys belong to the file format, not to the field names."""

import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from fsmeta.data.tasks import CLASSIFICATION, Task, get_task
from fsmeta.exceptions import InputError
from fsmeta.meta.portfolio import Candidate
from fsmeta.meta.predictor import Calibration, Predictor
from fsmeta.meta.training_index import TrainingDatasetIndex
from fsmeta.storage import read_json, write_json
from fsmeta.versions import __version__

FORMAT = 2  # Format 1 has no `task`, and is for classification.
FILENAME = "meta-model.json"
_SHIPPED_ROOT = Path(__file__).parent / "shipped"
SHIPPED_DIRECTORIES = {"classification": _SHIPPED_ROOT, "regression": _SHIPPED_ROOT / "regression"}


@dataclass(frozen=True, eq=False)
class MetaModel:
    predictors: dict[str, Predictor]  # By model label.
    training_index: TrainingDatasetIndex

    @property
    def task(self) -> Task:
        return next(iter(self.predictors.values())).task

    def save(self, directory: Path) -> None:
        predictors = {label: _serialize_predictor(predictor) for label, predictor in self.predictors.items()}
        index = self.training_index
        known = {
            "names": index.names,
            "families": index.families,
            "traits": index.vectors.tolist(),
            "reach": index.radius,
        }
        content = {"fsmeta": __version__, "task": self.task.name, "predictors": predictors, "known": known}
        write_json(directory / FILENAME, content, FORMAT)


def load_model(directory: str | os.PathLike[str] | None = None, task: str = CLASSIFICATION.name) -> MetaModel:
    """Load the meta-model for `task` that `fsmeta meta train` wrote to `directory`; by default, the shipped one."""
    path = Path(directory or SHIPPED_DIRECTORIES[get_task(task).name]).expanduser() / FILENAME
    if not path.is_file():
        raise InputError(f"{path.parent} holds no meta-model: {FILENAME} is missing. `fsmeta meta train` creates one.")
    status = path.stat()
    model = _read_model(path.resolve(), status.st_mtime_ns, status.st_ino)
    if model.task.name != task:
        raise InputError(f"The meta-model in {path.parent} is for {model.task.name}, but the task is {task}.")
    return model


@lru_cache(maxsize=8)
def _read_model(path: Path, *cache_key: int) -> MetaModel:
    content = read_json(path, FORMAT)
    try:
        task = get_task(content.get("task", CLASSIFICATION.name))
        predictors = {label: _deserialize_predictor(stored, task) for label, stored in content["predictors"].items()}
        known = content["known"]
        index = TrainingDatasetIndex(known["names"], known["families"], np.array(known["traits"]), known["reach"])
        return MetaModel(predictors, index)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged. Run `fsmeta meta train` again.") from error


def _serialize_predictor(predictor: Predictor) -> dict[str, Any]:
    return {
        "name": predictor.name,
        "settings": predictor.settings,
        "candidates": [candidate.to_list() for candidate in predictor.candidates],
        "kinds": predictor.landmarkers,
        "weights": predictor.weights,
        "trees": predictor.trees,
        "calibration": {
            "spread_weights": predictor.calibration.spread_weights,
            "chance_weights": predictor.calibration.probability_weights,
            "quantiles": predictor.calibration.quantiles,
        },
        "without": predictor.excluded_groups,
    }


def _deserialize_predictor(stored: dict[str, Any], task: Task) -> Predictor:
    calibration = stored["calibration"]
    return Predictor(
        name=stored["name"],
        settings=stored["settings"],
        candidates=[Candidate.from_list(values) for values in stored["candidates"]],
        landmarkers=stored["kinds"],
        weights=stored["weights"],
        trees=stored["trees"],
        calibration=Calibration(calibration["spread_weights"], calibration["chance_weights"], calibration["quantiles"]),
        excluded_groups=stored["without"],
        task=task,
    )
