"""Run a study and write its results directory."""

import errno
import os
import platform
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from fsmeta.bench.fold_task import FoldTask
from fsmeta.bench.planner import DatasetWork, Plan
from fsmeta.bench.task_queue import iter_task_queues, run_tasks
from fsmeta.exceptions import InputError, format_names
from fsmeta.execution.base import Pool
from fsmeta.execution.local import LocalPool
from fsmeta.execution.pool import iter_outputs, open_pool
from fsmeta.execution.progress import Progress
from fsmeta.results.writer import ResultWriter, lock_directory
from fsmeta.versions import get_library_versions, hash_json


@dataclass
class RunSummary:
    """Counts of results, one for each fold and method."""

    computed: int = 0
    failed: int = 0  # Of those computed.
    reused: int = 0
    unsupported: int = 0  # Newly recorded for methods that cannot handle a dataset's task or weights.
    unreadable: dict[str, str] = field(default_factory=dict)  # Datasets, with the reason.
    changed: list[str] = field(default_factory=list)  # Datasets whose stored results are for another table or splits.


def run_study(
    plan: Plan,
    output_directory: Path,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    retry_failed: bool = False,
    prune: bool = False,
    pool: Pool | None = None,
    show_notes: bool = True,
) -> RunSummary:
    """Compute the results that are missing from `output_directory`. Call it again to resume after an interruption.

    Parameters
    ----------
    plan : Plan
        The study to run.
    output_directory : Path
        The results directory. It is created if it does not exist.
    jobs : int, optional
        The number of worker processes. The default is one for each core.
    scheduler : str, optional
        The address of a Dask scheduler to run on instead.
    retry_failed : bool, default=False
        Whether to compute failed results again.
    prune : bool, default=False
        Whether to delete stored results that are not in the study.
    pool : Pool, optional
        Workers that were started earlier, instead of `jobs` and `scheduler`. The run closes the pool.
    show_notes : bool, default=True
        Whether to print how each dataset was read. Warnings are always printed.

    Returns
    -------
    RunSummary
        The counts of results that were `computed`, `failed`, `reused` and `unsupported`, and the datasets that
        were `unreadable`, or `changed` since their results were stored.

    Examples
    --------
    >>> from pathlib import Path
    >>> from fsmeta.bench import Plan, Study, run_study
    >>> study = Study(datasets=["sklearn:wine"], selectors=["anova"], sizes=[0.25], models=["knn"])
    >>> summary = run_study(Plan(study), Path("results"), jobs=1)
    >>> summary.computed + summary.reused  # Five folds, with and without selection.
    10
    """
    environment = {
        "versions": {"python": platform.python_version(), **get_library_versions()},
        # Reports compare times only within one machine. The hash keeps its name out of shared results.
        "machine": hash_json(scheduler or [platform.node(), platform.machine(), os.cpu_count()]),
    }
    try:
        with closing(pool or open_pool(jobs, scheduler)) as pool, lock_directory(output_directory):
            writer = ResultWriter(output_directory, {}, environment)
            try:
                summary = _compute_results(plan, writer, pool, retry_failed, show_notes)
            finally:
                pool.close()
                writer.flush_buffers()
            if not writer.started:
                name, reason = next(iter(summary.unreadable.items()))
                prefix = "" if len(plan.dataset_configs) == 1 else f"No dataset could be read. {name}: "
                raise InputError(prefix + reason)
            writer.finalize_run(plan.study.store, prune and not summary.unreadable)  # A read error may be temporary.
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise InputError(f"No space left for {output_directory}. Free some and rerun to resume.") from error
        raise
    return summary


def _compute_results(plan: Plan, writer: ResultWriter, pool: Pool, retry_failed: bool, show_notes: bool) -> RunSummary:
    summary = RunSummary()
    progress_per_result: dict[str, float] = {}  # By dataset name.
    # Tasks of earlier runs are assumed until every dataset is read, so that an interruption hides no result.
    stored_tasks = writer.list_stored_tasks(plan.dataset_configs)
    tasks: set[str] = set()
    stored_names = writer.list_stored_names()

    def iter_fold_tasks() -> Iterator[FoldTask]:
        for work in plan.iter_dataset_work(writer.index, retry_failed, writer.run):
            writer.add_dataset(work.record)
            name = work.record["name"]
            if work.prepared is None:
                summary.unreadable[name] = work.record["reason"]
                progress.skip_work(1)
                if len(plan.dataset_configs) > 1:
                    progress.log_message(f"Skipped {name}: {work.record['reason']}")
                continue
            if work.record["task"] not in tasks:
                tasks.add(work.record["task"])
                writer.start_run(plan.build_manifest(tasks | stored_tasks))
            if name in stored_names and work.prepared.key not in writer.index.groups:
                summary.changed.append(name)
            for row in work.unsupported_rows:
                writer.add_row(row)
            result_count = len(work.prepared.splits) * len(plan.get_method_grid(work.record["task"]).methods)
            skipped_count = result_count - sum(len(task.methods) for task in work.fold_tasks)
            progress_per_result[name] = 1 / result_count
            summary.unsupported += len(work.unsupported_rows)
            summary.reused += skipped_count - len(work.unsupported_rows)
            progress.skip_work(skipped_count / result_count)
            if work.fold_tasks:
                for warning in work.record["warnings"]:
                    progress.log_message(f"Warning: {name}: {warning}", style="bold yellow")
                for note in _iter_notes(work, plan) if show_notes else ():
                    progress.log_message(f"{name}: {note}")
            yield from work.fold_tasks

    with Progress(plan.study.name, len(plan.dataset_configs)) as progress:
        if writer.mixes_versions:
            progress.log_message("Earlier results used other library versions; see the column `run`.")
        spare_worker_count = pool.count_workers() - 1 if isinstance(pool, LocalPool) else 0
        for row in iter_outputs(pool, run_tasks, iter_task_queues(iter_fold_tasks(), spare_worker_count)):
            writer.add_row(row)
            progress.add_completed(progress_per_result[row["dataset"]] if row else 0)
            if row:
                summary.computed += 1
                summary.failed += row["status"] != "ok"
    if tasks:
        writer.start_run(plan.build_manifest(tasks))
    return summary


def _iter_notes(work: DatasetWork, plan: Plan) -> Iterator[str]:
    """Yield notices about a dataset's columns and splits."""
    assert work.prepared
    dataset, requested, record = work.prepared.table, plan.study.splits, work.record
    yield from dataset.notes
    yield from dict.fromkeys(f"Not run: {row['reason']}" for row in work.unsupported_rows)
    if dataset.excluded_columns:
        reasons = (f"{name} ({reason})" for name, reason in dataset.excluded_columns.items())
        yield f"Excluded: {format_names(reasons, 4)}"
    if record["own_splits"]:
        if requested.model_fields_set & {"folds", "repeats"}:
            yield "The dataset's predefined splits are used; --no-own-splits selects the study's."
    elif record["splits"] < requested.folds * requested.repeats:
        yield f"The dataset allows {record['splits']} splits, not {requested.folds * requested.repeats}."
