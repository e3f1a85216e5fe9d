"""Validated OpenML datasets, tasks, splits and suites, read from the cache or downloaded."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from fsmeta.data.splits import Split
from fsmeta.exceptions import InputError
from fsmeta.io.readers.arff import read_arff
from fsmeta.openml import cache, client, settings
from fsmeta.openml.client import XmlElement
from fsmeta.openml.errors import OpenMLApiError

TASK_TYPES = {"1": "classification", "2": "regression"}  # By OpenML's id.
_EXCLUSION_REASONS = {"ignore_attribute": "ignored by OpenML", "row_id_attribute": "OpenML's row id"}


@dataclass(frozen=True)
class DatasetDescription:
    id: int
    name: str
    is_deactivated: bool
    url: str
    md5: str | None
    target: str | None
    excluded_attributes: dict[str, str]  # The reason, by attribute name.


@dataclass(frozen=True)
class TaskDescription:
    id: int
    dataset_id: int
    target: str
    procedure: str
    splits_url: str
    repeat_count: int  # 0 if the procedure does not declare it, and likewise `fold_count`.
    fold_count: int
    task_type: str

    @property
    def n_splits(self) -> int:
        return self.repeat_count * self.fold_count


def get_dataset(dataset_id: int, *, refresh: bool = False) -> DatasetDescription:
    def parse_dataset(element: XmlElement) -> DatasetDescription:
        name, is_deactivated = client.sanitize_response_text(element["name"]), element.get("status") == "deactivated"
        excluded = {item: reason for key, reason in _EXCLUSION_REASONS.items() for item in element.get(key, []) if item}
        md5, target = element.get("md5_checksum"), element.get("default_target_attribute")
        return DatasetDescription(dataset_id, name, is_deactivated, element["url"], md5, target, excluded)

    path = cache.get_directory() / f"datasets/{dataset_id}/description.xml"
    return _get_description(f"data/{dataset_id}", path, "data_set_description", parse_dataset, refresh)


def get_qualities(dataset_id: int) -> dict[str, float]:
    """Return the server's finite measures of a dataset, or nothing if it has computed none."""

    def parse_qualities(element: XmlElement) -> dict[str, float]:
        values = {item["name"]: float(item.get("value") or "nan") for item in element.get("quality", [])}
        return {name: value for name, value in values.items() if np.isfinite(value)}

    path = cache.get_directory() / f"datasets/{dataset_id}/qualities.xml"
    try:
        return _get_description(f"data/qualities/{dataset_id}", path, "data_qualities", parse_qualities)
    except OpenMLApiError:
        return {}


def get_task(task_id: int) -> TaskDescription:
    """Return a classification or regression task. Raise InputError for any other task type."""

    def parse_task(element: XmlElement) -> TaskDescription | str:
        if element["task_type_id"] not in TASK_TYPES:  # Not raised here, so that the response is cached.
            return client.sanitize_response_text(element["task_type"])
        inputs = {item["@name"]: item for item in element["input"]}
        data, procedure = inputs["source_data"]["data_set"], inputs["estimation_procedure"]["estimation_procedure"]
        parameters = {item["@name"]: item.get("#text") for item in procedure.get("parameter", [])}
        fold_count = 1 if procedure["type"] == "holdout" else int(parameters.get("number_folds") or 0)
        counts, task_type = (
            (int(parameters.get("number_repeats") or 0), fold_count),
            TASK_TYPES[element["task_type_id"]],
        )
        dataset_id, url = int(data["data_set_id"]), procedure["data_splits_url"]
        return TaskDescription(task_id, dataset_id, data["target_feature"], procedure["type"], url, *counts, task_type)

    task = _get_description(f"task/{task_id}", cache.get_directory() / f"tasks/{task_id}/task.xml", "task", parse_task)
    if isinstance(task, str):
        raise InputError(f"OpenML task {task_id} is a {task} task; fsmeta supports classification and regression.")
    return task


def get_suite_sources(name: str) -> list[str]:
    """Return the sources of the suite or study with the id or alias `name`. It is mutable: the cache is a fallback."""

    def parse_suite(element: XmlElement) -> tuple[set[str], list[str]]:
        tasks = [f"openml-task:{int(task_id)}" for task_id in (element.get("tasks") or {}).get("task_id", [])]
        datasets = [f"openml:{int(data_id)}" for data_id in (element.get("data") or {}).get("data_id", [])]
        return {str(int(element["id"])), element.get("alias") or name}, tasks or datasets

    if not is_valid_alias(name):
        raise InputError(f"A suite must be an id such as 99 or an alias such as OpenML-CC18, got {name!r}.")
    path = cache.get_directory() / f"studies/{name}.xml"
    names, sources = _get_description(f"study/{name}", path, "study", parse_suite, refresh=True)
    if not settings.is_offline():
        for other_name in filter(is_valid_alias, names - {name}):
            cache.write_file(path.with_name(f"{other_name}.xml"), path.read_bytes())
    return sources


def get_frame(description: DatasetDescription) -> pd.DataFrame:
    """Return all columns of the ARFF file. The Parquet copy is served over plain HTTP without a checksum."""

    def verify_checksum(body: bytes) -> bytes:
        if description.md5 and hashlib.md5(body, usedforsecurity=False).hexdigest() != description.md5.lower():
            raise ValueError("its MD5 checksum differs from the dataset description")
        return body

    path = cache.get_directory() / f"datasets/{description.id}/dataset.arff"
    body = cache.read_or_download(path, description.url, verify_checksum)
    try:
        return read_arff(body)
    except ValueError as error:
        raise InputError(f"OpenML dataset {description.id} cannot be read: {error}") from error


def get_splits(task: TaskDescription, n_rows: int) -> dict[tuple[int, int], Split]:
    """Return row ids by (repeat, fold) in file order, which is also the training order of the OpenML client."""

    def parse_splits(body: bytes) -> dict[tuple[int, int], Split]:
        try:
            frame = read_arff(body)
            rows, repeats, folds = (frame[name].to_numpy(np.float64) for name in ("rowid", "repeat", "fold"))
            test_mask = (frame["type"] == "TEST").to_numpy()
        except (ValueError, KeyError) as error:
            raise ValueError("it is not a valid splits file") from error
        if not (len(rows) and ((rows >= 0) & (rows < n_rows) & (repeats >= 0) & (folds >= 0)).all()):
            raise ValueError(f"its row ids are out of range for {n_rows:,} rows")
        splits = {}
        for (repeat, fold), indices in sorted(frame.groupby(["repeat", "fold"]).indices.items()):
            row_ids, is_test = rows[indices].astype(np.int64), test_mask[indices]
            splits[int(repeat), int(fold)] = Split(row_ids[~is_test], row_ids[is_test])
        # The file has no checksum, so truncation is detected by counting folds and rows.
        uses_all_rows = task.procedure in ("crossvalidation", "holdout")
        if len(splits) < task.n_splits or (uses_all_rows and len(rows) != len(splits) * n_rows):
            raise ValueError("some of its folds or rows are missing")
        return splits

    path = cache.get_directory() / f"tasks/{task.id}/datasplits.arff"
    return cache.read_or_download(path, task.splits_url, parse_splits)


def is_valid_alias(name: str) -> bool:
    return re.fullmatch(r"[\w.-]{1,64}", name, re.ASCII) is not None and bool(name.strip("."))


def _get_description[T](
    endpoint: str, path: Path, root: str, parse: Callable[[XmlElement], T], refresh: bool = False
) -> T:
    parse_body = partial(client.parse_element, root=root, parse=parse)
    try:
        return cache.read_or_download(path, f"{client.get_server_url()}/{endpoint}", parse_body, refresh=refresh)
    except OpenMLApiError as error:
        raise OpenMLApiError(f"Cannot get {endpoint} from {client.get_server_url()}. {error}", error.code) from None
