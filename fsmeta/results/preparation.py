"""Load a dataset and prepare its rows, columns and splits reproducibly from a stored configuration."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fsmeta.data import sources
from fsmeta.data.dataset import Dataset
from fsmeta.data.dependence.group_screening import has_repeated_groups
from fsmeta.data.parsing.extreme_values import get_sentinels, is_sentinel_note
from fsmeta.data.plain_features import EncodingName, PlainFeatures
from fsmeta.data.splits import Split
from fsmeta.exceptions import InputError, format_names
from fsmeta.io.options import ReadOptions
from fsmeta.results.ground_truth import get_ground_truth, get_relevance
from fsmeta.results.noise import add_noise_columns
from fsmeta.results.options import DatasetEntry, SplitOptions
from fsmeta.results.schema import NOISE_KINDS, ORIGINAL
from fsmeta.results.sources import load_source
from fsmeta.versions import hash_json
lazy from fsmeta.data.encoding import find_high_cardinality_columns, is_plain_encoding_equal

_TRANSFORMS = (  # In order of application.
    "drop_incomplete",
    "categories_as_integers",
    "largest_against_rest",
    "log_target",
    "max_classes",
    "max_rows",
    "max_columns",
)
_CONFIRMING_OPTIONS = ("task", "no_group", "no_time")  # They overrule an inference, and change no value.
_ROBUST_KEY_SUFFIX, _GROUP_KEY_SUFFIX = "robust-encoding", "group-screening"


@dataclass(frozen=True, eq=False)
class PreparedDataset:
    table: Dataset
    splits: dict[tuple[int, int], Split]  # By repeat and fold.
    source_shape: tuple[int, int, int | None]  # Rows, columns and classes before any cap.
    own_splits: bool
    altered: list[str]
    column_kinds: list[str] | None = None  # "original" or a kind of noise for each column, if any noise was added.
    column_relevance: list[str] | None = None  # For each column, if the relevant ones are known.

    @cached_property
    def key(self) -> str:
        """The key of stored results. On a table with repeated groups, it also records that selectors respect them."""
        is_screened = has_repeated_groups(self.table.rows.groups)
        return hash_json(self.encoding_key, _GROUP_KEY_SUFFIX) if is_screened else self.encoding_key

    @cached_property
    def encoding_key(self) -> str:
        """`content_key`, plus the encoding method where the table has a choice of them."""
        if not isinstance(self.table.columns, PlainFeatures):
            return hash_json(self.content_key, _ROBUST_KEY_SUFFIX)
        is_target_encoded = bool(find_high_cardinality_columns(self.table.columns))
        return hash_json(self.content_key, "target-encoding") if is_target_encoded else self.content_key

    @property
    def content_key(self) -> str:
        """A hash of the table and its splits."""
        return hash_json(self.table.name, self.table.checksum, self.split_key)

    @cached_property
    def split_key(self) -> str:
        rows = hashlib.sha256(self.table.source_rows.astype("<i8").tobytes())
        for split_key, split in self.splits.items():
            if split_key[0] and not self.own_splits:
                break  # The seed determines later repeats, so adding repeats keeps stored results valid.
            for numbers in (split_key, [len(split.train), len(split.test)], split.train, split.test):
                rows.update(np.asarray(numbers, dtype="<i8").tobytes())
        return rows.hexdigest()

    def to_record(self) -> dict[str, Any]:
        """Return the row for datasets.parquet."""
        dataset = self.table
        return dict(zip(("rows", "source_columns", "source_classes"), self.source_shape, strict=True)) | {
            "checksum": dataset.checksum,
            "target": dataset.target,
            "rows_used": len(dataset.y),
            "columns": dataset.columns.width,
            "classes": _count_classes(dataset),
            "repeats": 1 + max(repeat for repeat, _ in self.splits),
            "splits": len(self.splits),
            "own_splits": self.own_splits,
            "altered": "; ".join(self.altered),
            "origin": json.dumps(dict(dataset.origin)),
            "class_names": list(dataset.classes),
            "column_names": list(dataset.columns.names),
            "data_key": self.key,
            "split_key": self.split_key,
            "task": dataset.task.name,
            "group_column": dataset.group_column,
            "copied_rows": dataset.copied_row_count,
            "weight_column": dataset.weight_column,
            "warnings": [*_iter_leak_warnings(dataset), *dataset.warnings],
            "column_kinds": self.column_kinds,
            "column_relevance": self.column_relevance,
        }


def get_stored_encoding(record: Mapping[str, Any]) -> EncodingName:
    """Return the encoding with which the results of a row of datasets.parquet were computed."""
    content_key = hash_json(record["name"], record["checksum"], str(record["split_key"]))
    robust_key = hash_json(content_key, _ROBUST_KEY_SUFFIX)
    return "robust" if record["data_key"] in (robust_key, hash_json(robust_key, _GROUP_KEY_SUFFIX)) else "plain"


class DatasetConfig(DatasetEntry):
    """The configuration that reproduces one dataset and its splits."""

    # The field names and defaults, inherited ones included, define study.json's `datasets` and the recipe_key.
    in_data_folder: bool = False
    splits: SplitOptions = SplitOptions()
    seed: int = 0

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True, exclude={"family"})

    @property
    def title(self) -> str:
        """The name to report if the dataset cannot be read."""
        return self.name or (
            sources.get_dataset_name(self.source) if self.in_data_folder or os.path.isabs(self.source) else self.source
        )

    def load_dataset(self, data: str | os.PathLike[str] | None, model_task: str | None = None) -> Dataset:
        if self.in_data_folder and data is None:
            raise InputError(f"{self.source} is relative to a data directory: pass that directory as --data.")
        source = Path(data or "", self.source) if self.in_data_folder else self.source
        options = ReadOptions(**self.read)
        if options.labels and (labels_path := Path(source).parent / options.labels).is_file():
            options = replace(options, labels=str(labels_path))
        dataset = load_source(str(source), options, model_task)
        # The plain encoding reads sentinel codes as numbers. The rows that this restores can reveal further codes.
        while self.encoding_method == "plain" and any(map(is_sentinel_note, dataset.notes)):
            names = dataset.columns.names
            coded = [names[index] for index in get_sentinels(dataset.roles, names)] or [dataset.target]
            options = replace(options, keep=(*options.keep, *coded))
            dataset = load_source(str(source), options, model_task)
        return dataset

    def prepare_dataset(self, dataset: Dataset) -> PreparedDataset:
        shape = len(dataset.y), dataset.columns.width, _count_classes(dataset)
        truth = get_ground_truth(dataset, self.relevant, self.redundant)
        altered = [
            f"read with {key} = {json.dumps(value)}"
            for key, value in self.read.items()
            if key not in _CONFIRMING_OPTIONS
        ]
        for option in _TRANSFORMS:
            setting = getattr(self, option)
            if setting and (transformed := _apply_transform(dataset, option, setting, self.seed)) is not dataset:
                dataset = transformed
                altered.append(f"{option} = {json.dumps(setting)}")
        column_kinds, parent_names = None, list(dataset.columns.names)
        if copy_counts := {kind: count for kind in NOISE_KINDS if (count := getattr(self, f"{kind}_copies"))}:
            dataset, column_kinds, parent_names = add_noise_columns(dataset, copy_counts, self.seed)
            altered += [f"{kind}_copies = {count:g}" for kind, count in copy_counts.items()]
        kinds = column_kinds or [ORIGINAL] * len(parent_names)
        relevance = (
            list(map(get_relevance, [truth[name] for name in parent_names], kinds, strict=True)) if truth else None
        )
        has_own_splits = self.splits.own and bool(dataset.own_splits)
        splits = self._make_splits(dataset)
        # A table that both encodings treat alike keeps its key. Only repeat 0 decides, so that repeats can be added.
        first_splits = (split for (repeat, _), split in splits.items() if repeat == 0)
        if self.encoding_method == "plain" or is_plain_encoding_equal(dataset.columns, first_splits):
            dataset = replace(dataset, columns=PlainFeatures.from_features(dataset.columns))
        return PreparedDataset(dataset, splits, shape, has_own_splits, altered, column_kinds, relevance)

    def _make_splits(self, dataset: Dataset) -> dict[tuple[int, int], Split]:
        if self.splits.own and dataset.own_splits:
            return dict(sorted(dataset.own_splits.items()))
        repeat_count = self.splits.repeats if dataset.rows.times is None else 1  # Time splits are not random.
        return {
            (repeat, fold): split
            for repeat in range(repeat_count)
            for fold, split in enumerate(dataset.task.make_splits(dataset.rows, self.splits.folds, self.seed + repeat))
        }


def _iter_leak_warnings(dataset: Dataset) -> Iterator[str]:
    """Yield one warning if leakage suspects are among the columns that selectors and models see."""
    names = set(dataset.columns.names)
    if reasons := [f"{name} ({reason})" for name, reason in dataset.suspects.items() if name in names]:
        yield (
            f"Possible target leakage: {format_names(reasons)}. A leak inflates the scores, and favors the selectors "
            "that keep it; --drop (in a study file, `drop`) removes a column."
        )


def _count_classes(dataset: Dataset) -> int | None:
    return len(np.unique(dataset.y)) if dataset.task.has_classes else None


def _take_rows(dataset: Dataset, rows: np.ndarray) -> Dataset:
    if len(rows) == len(dataset.y):
        return dataset
    if not dataset.task.has_classes:
        if not len(rows) or dataset.task.is_constant(dataset.y[rows]):
            raise InputError(f"The {len(rows)} rows left after preparation have no two target values to compare.")
        return dataset.take_rows(rows)
    codes, y = np.unique(dataset.y[rows], return_inverse=True)
    if len(codes) < 2:
        raise InputError(f"The {len(rows)} rows left after preparation have fewer than two classes.")
    return dataset.take_rows(rows).replace_target(y, [dataset.classes[code] for code in codes])


def _apply_transform(dataset: Dataset, name: str, setting: int, seed: int) -> Dataset:
    """Apply the preparation option `name`. Return `dataset` itself if that changes nothing."""
    features, task = dataset.columns, dataset.task
    match name:
        case "drop_incomplete":
            return _take_rows(dataset, np.flatnonzero(~np.isnan(features.values).any(axis=1)))
        case "categories_as_integers" if features.levels:
            return replace(dataset, columns=replace(features, levels={}))
        case "largest_against_rest" if task.has_classes and len(dataset.classes) != 2:
            majority = int(np.bincount(dataset.y).argmax())
            label = dataset.classes[majority]
            return dataset.replace_target((dataset.y != majority).astype(np.int64), [label, f"not {label}"])
        case "log_target" if task.is_regression:
            y = dataset.y
            return dataset.replace_target(np.log(y) if y.min() > 0 else np.sign(y) * np.log1p(np.abs(y)), [])
        case "max_classes" if task.has_classes:
            largest = np.argsort(-np.bincount(dataset.y), kind="stable")[:setting]
            return _take_rows(dataset, np.flatnonzero(np.isin(dataset.y, largest)))
        case "max_rows":
            return _take_rows(dataset, task.subsample_indices(dataset.y, setting, seed))
        case "max_columns" if features.width > setting:
            indices = np.sort(np.random.default_rng(seed).choice(features.width, setting, replace=False))
            source_columns = None if dataset.source_columns is None else dataset.source_columns[indices]
            return replace(dataset, columns=features.take_columns(indices), source_columns=source_columns)
    return dataset
