"""Compare `AutoSelector`, including its verification fits, with the grid search baseline on held-out families."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

from fsmeta.advise.auto_selector import AutoSelector
from fsmeta.advise.recommendation import Recommendation
from fsmeta.data.sources import expand_source, get_dataset_name
from fsmeta.data.tasks import Task
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.fold import Fold
from fsmeta.exceptions import FsmetaWarning, InputError
from fsmeta.execution.pool import run_jobs
from fsmeta.failure import Failure
from fsmeta.validation.grid_search_baseline import measure_cpu_time
from fsmeta.validation.holdout import Validation
from fsmeta.validation.protocol import MODELS, SEED, compute_gain, iter_outer_folds, load_baseline, prepare_dataset


class LiveOptions(NamedTuple):
    data_directory: Path
    dataset_count: int
    max_columns: int
    shuffled_copies: int  # Of each column, added as noise.
    cache_directory: Path  # For the baseline's results.
    includes_compact: bool


class _ComparisonJob(NamedTuple):
    name: str
    family: str
    task: Task
    model_directory: Path
    options: LiveOptions


def evaluate_live(validation: Validation, options: LiveOptions, log: Callable[[str], None]) -> pd.DataFrame:
    """Return the outcomes on a seeded sample of the held-out datasets."""
    data_directory = options.data_directory
    task, folds = validation.dataset.task, validation.dataset.folds
    models = MODELS[task.name]
    if missing := [model for model in models if model not in validation.holdouts]:
        raise InputError(f"The comparison with grid search needs results for {', '.join(missing)}.")
    datasets = folds.loc[~folds["augmented"], ["dataset", "family"]].drop_duplicates("dataset")
    datasets = datasets[datasets["dataset"].isin({get_dataset_name(path) for path in expand_source(data_directory)})]
    jobs = []
    with TemporaryDirectory() as temporary_directory:
        for partition, (test_families, meta_model) in enumerate(validation.iter_meta_models()):
            meta_model.save(model_directory := Path(temporary_directory, str(partition)))
            for name, family in datasets[datasets["family"].isin(test_families)].itertuples(index=False):
                jobs.append((name, _ComparisonJob(name, family, task, model_directory, options)))
        if not jobs:
            raise InputError(f"{data_directory} contains none of the held-out datasets.")
        jobs.sort(key=lambda job: job[0])  # Meta-datasets with the same datasets get the same sample.
        jobs = [jobs[index] for index in np.random.default_rng(SEED).permutation(len(jobs))[: options.dataset_count]]
        results = dict(run_jobs(_compare_on_dataset, jobs, total=len(jobs), label="datasets", jobs=validation.jobs))
    for name, result in list(results.items()):
        if isinstance(result, Failure):
            log(f"{name} failed and is excluded: {results.pop(name).reason}")
    if not results:
        raise InputError("Every dataset failed.")
    return pd.concat(results[name] for name in sorted(results))


def _compare_on_dataset(job: _ComparisonJob) -> pd.DataFrame:
    options, rows = job.options, []
    prepared = prepare_dataset(job.name, options.data_directory, job.task, options.max_columns, options.shuffled_copies)
    full_set = prepared.table.to_training_set()
    shuffled_rows = full_set.rows._replace(y=np.random.default_rng(SEED).permutation(full_set.y))
    shuffled_set = TrainingSet(full_set.columns, shuffled_rows, job.task)
    # These untimed fits also warm up the imports and the compiled code for the timed ones.
    shuffled = {model: _fit_selector(job, shuffled_set, model)[0][model] for model in MODELS[job.task.name]}
    for fold_index, fold in iter_outer_folds(prepared):
        for model, shuffled_advice in shuffled.items():
            row = {"fold": fold_index, "model": model, "shuffled_helps": shuffled_advice.verdict == "helps"}
            rows.append(row | _score_advice(job, fold, model))

    baseline = load_baseline(prepared, options.cache_directory).set_index(["fold", "model"]).add_prefix("baseline_")
    outcomes = pd.DataFrame(rows).join(baseline, on=["fold", "model"])
    return outcomes.assign(key=prepared.key, dataset=job.name, family=job.family, augmented=False)


def _score_advice(job: _ComparisonJob, fold: Fold, model: str) -> dict[str, float]:
    recommendation, seconds = _fit_selector(job, fold.train, model)
    advice = recommendation[model]
    best = advice if advice.selector != "none" or not advice.alternatives else advice.alternatives[0]
    assert best.interval
    best_gain = _score_columns(fold, model, best.columns)
    row = {
        "seconds": seconds,
        "rows": fold.train.n_rows,
        "columns": fold.train.width,
        "gain": best_gain if best is advice else _score_columns(fold, model, advice.columns),
        "kept_fraction": len(advice.columns) / len(recommendation.dataset.columns.names),
        "probability": advice.p_helps,
        "low": best.interval[0],
        "high": best.interval[1],
        "best_gain": best_gain,
    }
    if job.options.includes_compact:
        names = _fit_selector(job, fold.train, model, "compact")[0][model].columns
        row |= {"compact_gain": _score_columns(fold, model, names), "compact_fraction": len(names) / fold.train.width}
    return row


def _fit_selector(
    job: _ComparisonJob, training_set: TrainingSet, model: str, goal: str = "score"
) -> tuple[Recommendation, float]:
    """Return the recommendation of an AutoSelector, and the CPU seconds of its fit."""
    selector = AutoSelector(model, task=job.task.name, goal=goal, meta_model=job.model_directory, random_state=SEED)
    X, y = training_set.columns.to_frame(), training_set.y
    with warnings.catch_warnings(action="ignore", category=FsmetaWarning):  # Expected with a shuffled target.
        seconds = measure_cpu_time(partial(selector.fit, X, y, groups=training_set.groups, times=training_set.times))[1]
    return selector.recommendation_, seconds


def _score_columns(fold: Fold, model: str, names: list[str]) -> float:
    return compute_gain(fold, model, np.flatnonzero(np.isin(fold.train.columns.names, names)))
