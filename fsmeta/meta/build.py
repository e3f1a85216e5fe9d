"""Build a meta-dataset from benchmark results."""

import json
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from fsmeta import models, selectors
from fsmeta.data.tasks import CLASSIFICATION, Task, get_task
from fsmeta.exceptions import InputError
from fsmeta.execution.pool import run_jobs
from fsmeta.failure import Failure
from fsmeta.meta.dataset import MANIFEST, MetaDataset, ModelSpecs, add_model, check_task_support, combine_meta_datasets
from fsmeta.meta.features.extractor import MetaFeatureExtractor
from fsmeta.meta.features.post2016 import derive_post2016_features
from fsmeta.meta.model_profiles import get_model_profile
from fsmeta.meta.portfolio import Candidate, Portfolio
from fsmeta.meta.scores import clip_scores
from fsmeta.results.reader import Results
from fsmeta.versions import __version__, hash_json

CACHE_DIRECTORY = ".surveys"

_open_results = cache(Results)


class _ExtractionJob(NamedTuple):
    results_directory: Path
    data_directory: Path | None
    dataset_name: str
    portfolios: list[Portfolio]
    cache_directory: Path


def build_meta_dataset(
    result_directories: Sequence[Path],
    data_directory: Path | None,
    output_directory: Path,
    jobs: int | None,
    log: Callable[[str], None],
    task_name: str | None = None,
) -> MetaDataset:
    """Extract the meta-features of every training fold, and join the gains. An interrupted build resumes.

    `task_name` selects the datasets of one task, and is required if the results have several.
    """
    task = get_task(task_name) if task_name else _find_task(result_directories)
    check_task_support(task)
    model_specs: ModelSpecs = {}
    gains = pd.concat([_read_gains(directory, task, model_specs, log) for directory in result_directories])
    if gains.empty:
        raise InputError(f"The results have no {task.name} selector to compare with no selection.")
    by_dataset, extractions = dict(list(gains.groupby("data_key", sort=False))), {}
    for key, rows in by_dataset.items():
        first, portfolios = rows.iloc[0], _list_portfolios(rows, model_specs, task)
        path = output_directory / CACHE_DIRECTORY / hash_json(key, portfolios, __version__)
        extractions[key] = _ExtractionJob(first["results"], data_directory, first["dataset"], portfolios, path)

    if pending := {key: job for key, job in extractions.items() if not (job.cache_directory / MANIFEST).is_file()}:
        if data_directory is None and any(_open_results(job.results_directory).needs_data for job in pending.values()):
            raise InputError("The datasets are in a data directory: pass it with --data, as for `fsmeta bench`.")
        for key, result in run_jobs(_extract_folds, pending.items(), total=len(pending), label="datasets", jobs=jobs):
            if isinstance(result, Failure):
                log(f"Excluded {extractions.pop(key).dataset_name}: {result.reason}")
    if not extractions:
        raise InputError("Meta-feature extraction failed for every dataset.")
    joined = [_join_gains(job.cache_directory, by_dataset[key], model_specs) for key, job in extractions.items()]
    meta_dataset = combine_meta_datasets(joined)
    meta_dataset.save(output_directory)
    return meta_dataset


def _find_task(result_directories: Sequence[Path]) -> Task:
    datasets = pd.concat(Results(directory).datasets for directory in result_directories)
    names = set(datasets.dropna(subset="data_key")["task"])
    if len(names) > 1:
        raise InputError(
            f"The results mix {' and '.join(sorted(names))}, but a meta-dataset has one task: pass --task."
        )
    return get_task(names.pop()) if names else CLASSIFICATION


def _describe_datasets(results: Results, task: Task) -> pd.DataFrame:
    """Return the datasets of `task` by name. One is `augmented` if it is padded, or subsampled from another."""
    datasets = results.datasets[results.datasets["task"] == task.name].set_index("name")
    is_subsample = datasets["rows_used"] < datasets.groupby("source")["rows_used"].transform("max")
    return datasets[["data_key", "family"]].assign(augmented=is_subsample | datasets["column_kinds"].notna())


def _read_gains(directory: Path, task: Task, model_specs: ModelSpecs, log: Callable[[str], None]) -> pd.DataFrame:
    """Return one row per fold, model and candidate, and add the usable models to `model_specs`."""
    results = Results(directory)
    if results.optimistic:
        raise InputError(f"{directory} was tuned on its test folds; a meta-model would overestimate the gains.")
    candidates, model_labels = {}, []
    for kind, entries, package in (("selector", results.selectors, selectors), ("model", results.models, models)):
        for label, entry in entries.items():
            name, settings = entry["name"], entry["settings"]
            if entry.get("external"):  # Its name comes from a pulled run, so no code may be loaded by that name.
                log(f"Excluded the {kind} {label}: of pulled runs, a meta-model uses only names in fsmeta's registry.")
            elif entry["grid"] or not package.registry.is_rebuildable(name, settings):
                log(f"Excluded the {kind} {label}: a meta-model needs fixed settings and installed code.")
            elif kind == "model":
                add_model(model_specs, label, {"name": name, "settings": settings})
                model_labels.append(label)
            elif name not in ("none", "random"):
                for size in entry["sizes"]:
                    candidates[label, size] = Candidate(name, size, json.dumps(settings, sort_keys=True))

    datasets, keys = _describe_datasets(results, task), ["dataset", "repeat", "fold", "model"]
    scores = results.scores(columns=False).join(datasets, on="dataset", how="inner")
    scores["score"] = clip_scores(scores[task.default_metric])
    if failure_count := int((scores["status"] != "ok").sum()):
        log(f"{failure_count:,} failed results in {directory} have no gain to learn from.")
    baseline = scores[scores["selector"] == "none"].set_index(keys)["score"].rename("baseline")
    scores["candidate"] = list(map(candidates.get, zip(scores["selector"], scores["size"], strict=True)))
    scores = scores[scores["candidate"].notna() & scores["model"].isin(model_labels)].join(baseline, on=keys)
    scores = scores.assign(gain=scores["score"] - scores["baseline"], results=directory)
    return scores.dropna(subset="gain")[[*keys, "candidate", "gain", *datasets.columns, "results"]]


def _list_portfolios(gains: pd.DataFrame, model_specs: ModelSpecs, task: Task) -> list[Portfolio]:
    return [
        Portfolio(sorted(set(candidates)), get_model_profile(model_specs[str(label)]["name"]).get_landmarkers(task))
        for label, candidates in gains.groupby("model")["candidate"]
    ]


def _extract_folds(job: _ExtractionJob) -> None:
    """Write one dataset's meta-features to its cache directory, as a meta-dataset without gains."""
    results = _open_results(job.results_directory)
    prepared = results.reopen(job.dataset_name, job.data_directory)
    full_set, extracted = prepared.table.to_training_set(), []
    for (repeat, fold), split in prepared.splits.items():
        if not (training_set := full_set.take_rows(split.train)).has_constant_target:
            with warnings.catch_warnings(action="ignore"):
                extractor = MetaFeatureExtractor(training_set, job.portfolios, results.seed)
                meta_features = extractor.run_landmarkers().build_meta_features()
                measures = {name: values[0] for name, values in meta_features.measures.items()}
                has_classes = full_set.task.has_classes
                row = derive_post2016_features(extractor.landmark_set, measures, results.seed) if has_classes else {}
            extracted.append(
                MetaDataset(pd.DataFrame([{"repeat": repeat, "fold": fold, **row}]), meta_features, {}, {})
            )
    combine_meta_datasets(extracted).save(job.cache_directory)


def _join_gains(cache_directory: Path, rows: pd.DataFrame, model_specs: ModelSpecs) -> MetaDataset:
    cached, first = MetaDataset.load(cache_directory), rows.iloc[0]
    folds, candidates = cached.folds, cached.meta_features.candidates
    fold_keys, gains = list(zip(folds["repeat"], folds["fold"], strict=True)), {}
    lookup = {(row.model, row.repeat, row.fold, row.candidate): row.gain for row in rows.itertuples()}
    for label in rows["model"].unique():
        gains[label] = np.array([[lookup.get((label, *key, each), np.nan) for each in candidates] for key in fold_keys])
    identity = {"key": first["data_key"], **first[["dataset", "family", "augmented"]].to_dict()}
    return MetaDataset(
        folds.assign(**identity), cached.meta_features, gains, {label: model_specs[label] for label in gains}
    )
