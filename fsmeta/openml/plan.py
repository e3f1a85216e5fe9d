"""Determine which stored results are valid runs of their OpenML tasks. This module uploads nothing."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, NamedTuple

import pandas as pd

from fsmeta.exceptions import InputError
from fsmeta.openml import client, download
from fsmeta.openml.attachment import serialize_attachment
from fsmeta.openml.flows import EstimatorRecord, Flow, build_flow, serialize_parameters
from fsmeta.openml.predictions import RunPredictions, combine_folds
from fsmeta.openml.sources import hash_test_rows
from fsmeta.results.preparation import get_stored_encoding
from fsmeta.results.reader import FoldPredictions, Results

MAX_VALUE_LENGTH, MAX_VERSION_LENGTH = 2048, 128
DETAILS_PREFIX = "fsmeta.predictions:"
DECISION_VALUES_SUFFIX = ",decision_values"  # Of `run_details`. Version 0.1.0 sent such a model's output as 1 and 0.

type Timings = dict[str, dict[int, dict[int, float]]]  # By measure, repeat and fold.


class RunKey(NamedTuple):
    dataset: str
    selector: str
    size: str
    model: str


@dataclass(frozen=True, eq=False)
class PlannedRun:
    key: RunKey
    task_id: int
    origin: Mapping[str, Any]
    flow: Flow
    parameters: dict[str, str]
    details: str  # OpenML's `run_details`: run listings include it, so it identifies the run on the server.
    environment: str
    timings: Timings
    task_type: str = "classification"
    has_decision_values: bool = False

    @property
    def title(self) -> str:
        return f"task {self.task_id} ({self.key.dataset}) {self.key.selector} {self.key.size} {self.key.model}"


@dataclass
class PublishPlan:
    results: Results
    runs: list[PlannedRun] = field(default_factory=list)
    rejections: dict[str, str] = field(default_factory=dict)  # The reason, by dataset or run name.

    def load_predictions(self, run: PlannedRun) -> RunPredictions:
        """Read from disk on every call: all predictions of a large study may not fit in memory."""
        return combine_folds(self.results.predictions(*run.key), run.origin["class_labels"])

    def load_attachment(self, run: PlannedRun) -> str:
        column_count = self.results.datasets.set_index("name")["columns"][run.key.dataset]
        return serialize_attachment(self._scores_by_run.get_group(run.key), column_count)

    @cached_property
    def _scores_by_run(self) -> Any:
        return self.results.scores().groupby(list(RunKey._fields))


def make_plan(results: Results) -> PublishPlan:
    if "pulled_from" in results.study:
        raise InputError(f"{results.directory} holds runs that were pulled from OpenML, so they are published already.")
    if results.optimistic:
        raise InputError(
            "These results were tuned on the test fold (best-on-test-fold), so they are optimistic and are not valid "
            "runs of their tasks. Run the study with nested tuning."
        )

    @cache
    def get_flow(selector: str, model: str, run_index: int, task: str, encoding_method: str) -> Flow:
        return build_flow(
            *get_records(selector, model, task), results.runs[run_index]["versions"], task, encoding_method
        )

    def get_records(selector: str, model: str, task: str) -> tuple[EstimatorRecord, EstimatorRecord]:
        study = results.get_study(task)
        selectors, models = ({entry["label"]: entry for entry in study[kind]} for kind in ("selectors", "models"))
        return selectors[selector], models[model]

    plan, scores = PublishPlan(results), results.scores(columns=False)
    scores_by_dataset = dict(list(scores.groupby("dataset", sort=False)))
    for dataset in results.datasets.to_dict("records"):
        name, origin, task = dataset["name"], dataset["origin"], dataset["task"]
        if reason := _find_rejection_reason(dataset) or (name not in scores_by_dataset and "it has no results yet"):
            plan.rejections[name] = reason
            continue
        for (selector, size, model), rows in scores_by_dataset[name].groupby(["selector", "size", "model"], sort=False):
            key, run_index = RunKey(name, selector, size, model), int(rows["run"].max())
            try:
                _check_folds(rows, int(dataset["splits"]))
                folds = results.predictions(*key)
                details = DETAILS_PREFIX + _combine_valid_folds(folds, origin).hash_predictions()
                flow = get_flow(selector, model, run_index, task, get_stored_encoding(dataset))
                selector_record, model_record = get_records(selector, model, task)
                values = serialize_parameters(selector_record, size, model_record, results.get_study(task))
                values |= flow.optional_parameters
                _check_limits(flow, values)
            except InputError as error:
                plan.rejections[" ".join(key)] = str(error)
                continue
            versions = " ".join(map("_".join, results.runs[run_index]["versions"].items()))
            timings = _collect_timings(rows)
            has_decision_values = bool(folds[0].classes) and not all(fold.are_probabilities for fold in folds)
            plan.runs.append(
                PlannedRun(
                    key, origin["task_id"], origin, flow, values, details, versions, timings, task, has_decision_values
                )
            )
    return plan


def check_tags(tags: Iterable[str]) -> None:
    """Reject invalid `tags` in advance: the server validates them only after it has stored the run."""
    for tag in tags:
        if not re.fullmatch(r"[\w.-]{1,64}", tag, re.ASCII):
            raise InputError(f"An OpenML tag must be 1 to 64 letters, digits, dots, dashes or underscores: {tag!r}.")


def check_server(plan: PublishPlan) -> None:
    """Require each task from another server to have the same data and splits on the configured server."""
    server_url = client.get_server_url()
    for origin, name in {run.task_id: (run.origin, run.key.dataset) for run in plan.runs}.values():
        if origin["server"] == server_url:
            continue
        problem = f"The results on {name} come from task {origin['task_id']} of {origin['server']}"
        hint = f"To publish them there, add --server {origin['server']}"
        try:
            task = download.get_task(origin["task_id"])
            is_same = (task.target, download.get_dataset(task.dataset_id).md5) == (origin["target"], origin["md5"])
            splits = download.get_splits(task, origin["rows"]) if is_same else {}
        except InputError as error:
            raise InputError(f"{problem}, and cannot be checked against {server_url}. {error} {hint}") from None
        if hash_test_rows({key: split.test for key, split in splits.items()}) != origin["test_rows"]:
            raise InputError(f"{problem}, and that id is another task on {server_url}. {hint}")


def _find_rejection_reason(dataset: Mapping[str, Any]) -> str | None:
    if dataset["status"] != "ok":
        return f"it was not benchmarked: {dataset['reason']}"
    if dataset["task"] not in download.TASK_TYPES.values():
        return f"OpenML cannot evaluate {dataset['task']} runs; it scores only classification and regression"
    if "task_id" not in dataset["origin"]:
        kind = "an OpenML dataset with local splits" if "dataset_id" in dataset["origin"] else "a local file or table"
        return f"it is {kind}, not an OpenML task; benchmark with --task or --suite"
    if dataset["altered"]:
        return f"the task's rows or columns were capped or changed ({dataset['altered']})"
    return None if dataset["own_splits"] else "it was scored on other splits than the task's own"


def _check_folds(rows: pd.DataFrame, n_splits: int) -> None:
    if len(failed := rows[rows["status"] != "ok"]):
        raise InputError(f"{len(failed)} of its {n_splits} folds failed: {failed['reason'].iloc[0]}")
    if len(rows) < n_splits:
        raise InputError(f"it is incomplete, with {len(rows)} of {n_splits} folds; `fsmeta bench` resumes it")


def _combine_valid_folds(folds: list[FoldPredictions], origin: Mapping[str, Any]) -> RunPredictions:
    """Apply the evaluation engine's checks, which the server runs asynchronously after accepting a run."""
    if hash_test_rows({(fold.repeat, fold.fold): fold.rows for fold in folds}) != origin["test_rows"]:
        raise InputError("its predictions do not cover the task's test rows, as when some rows have no label")
    predictions = combine_folds(folds, origin["class_labels"])
    if predictions.has_nan():
        raise InputError("some of its confidences or predicted values are missing")
    return predictions


def _check_limits(flow: Flow, parameters: Mapping[str, str]) -> None:
    """Check the upload schemas' length limits. The flow's name, character set and parameter count always comply."""
    if len(flow.version) > MAX_VERSION_LENGTH:
        raise InputError(f"its version, {flow.version}, exceeds OpenML's {MAX_VERSION_LENGTH} characters")
    for name, value in parameters.items():
        if len(value) > MAX_VALUE_LENGTH:
            raise InputError(f"its {name} has {len(value):,} characters; OpenML allows {MAX_VALUE_LENGTH:,}")


def _collect_timings(rows: pd.DataFrame) -> Timings:
    training = rows[["tune_seconds", "select_seconds", "fit_seconds"]].sum(axis=1)
    seconds = {"": training + rows["predict_seconds"], "_training": training, "_testing": rows["predict_seconds"]}
    timings: Timings = {}
    for part, values in seconds.items():
        for repeat, fold, value in zip(rows["repeat"].tolist(), rows["fold"].tolist(), values.tolist(), strict=True):
            timings.setdefault(f"wall_clock_time_millis{part}", {}).setdefault(repeat, {})[fold] = round(value * 1e3, 3)
    return timings
