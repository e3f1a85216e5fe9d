"""Read a run's predictions and attached file, from which every metric is computed as `fsmeta bench` computes it."""

from typing import Any

import numpy as np
import pandas as pd

from fsmeta.data.dataset import Dataset
from fsmeta.io.readers.arff import read_arff
from fsmeta.metrics.predictions import Predictions
from fsmeta.openml import attachment, client
from fsmeta.openml.client import XmlElement
from fsmeta.openml.pull.fold_scores import FoldKey
from fsmeta.results.schema import serialize_targets

type FoldRows = dict[FoldKey, dict[str, Any]]  # Values of result columns.


def find_file_urls(run_id: int) -> dict[str, str]:
    """Return the URL of each file by its form field, or nothing unless the engine has accepted the run."""

    def parse_run(run: XmlElement) -> dict[str, str]:
        output = run.get("output_data") or {}
        is_accepted = output.get("evaluation") and not run.get("error")
        return {file["name"]: file["url"] for file in output.get("file", [])} if is_accepted else {}

    return client.find_parsed_xml(f"run/{run_id}", "run", client.UNKNOWN_RUN_CODE, parse_run) or {}


def download_predictions(url: str, dataset: Dataset, has_probabilities: bool) -> FoldRows:
    """Score the predictions at `url`. Confidences count as probabilities only if every row sums to 1."""

    def parse_predictions(body: bytes) -> FoldRows:
        try:
            return _score_folds(read_arff(body), dataset, has_probabilities)
        except (KeyError, ValueError, TypeError) as error:  # Including the InputError of an invalid ARFF file.
            raise ValueError("it does not hold a prediction for each test row of the task") from error

    return client.download_url(url, parse_predictions)


def is_one_hot(confidences: np.ndarray) -> bool:
    return bool(confidences.size and np.isin(confidences, (0, 1)).all())


def check_one_hot_predictions(run_id: int) -> bool:
    """Download the predictions of a run, and return whether all its confidences are 1 or 0."""

    def parse_predictions(body: bytes) -> bool:
        return is_one_hot(read_arff(body).filter(regex=r"^confidence\.").to_numpy(np.float64))

    url = find_file_urls(run_id).get("predictions")
    return url is not None and client.download_url(url, parse_predictions)


def download_attachment(url: str, dataset: Dataset) -> FoldRows:
    return client.download_url(url, lambda body: attachment.parse_attachment(body, dataset.columns.names))


def _score_folds(frame: pd.DataFrame, dataset: Dataset, has_probabilities: bool) -> FoldRows:
    task, fold_rows = dataset.task.bind_classes(dataset.classes, dataset.y), {}
    folds = frame.groupby(["repeat", "fold"])
    for key, split in (dataset.own_splits or {}).items():
        test_rows, actual = dataset.source_rows[split.test].astype(np.int64), dataset.y[split.test]
        lines = folds.get_group(key).set_index("row_id").loc[test_rows]
        confidences = lines[[f"confidence.{label}" for label in dataset.classes]].to_numpy(np.float64)
        if task.has_classes:
            labels = pd.Index(dataset.classes).get_indexer(lines["prediction"].astype(object))
            are_probabilities = has_probabilities and np.allclose(confidences.sum(axis=1), 1, atol=1e-3)
            predictions = Predictions(labels.astype(np.int64), confidences, bool(are_probabilities))
        else:
            predictions = Predictions.from_values(lines["prediction"].to_numpy(np.float64))
        if len(lines) != len(actual) or predictions.has_nan() or (task.has_classes and labels.min() < 0):
            raise ValueError
        fold_rows[key] = {
            **serialize_targets(task.name, actual, predictions.labels),
            **task.compute_scores(actual, predictions),
            "test_rows": test_rows,
            "confidences": confidences.ravel(),
            "are_probabilities": predictions.are_probabilities,
        }
    return fold_rows
