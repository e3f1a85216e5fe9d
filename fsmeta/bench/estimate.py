"""`--dry-run`: count the pending fits, and estimate their time from a sample."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field, replace
from math import log
from pathlib import Path
from statistics import fmean

import numpy as np

from fsmeta.bench.fold_task import FoldTask
from fsmeta.bench.planner import Plan
from fsmeta.bench.task_queue import TaskQueue, run_tasks
from fsmeta.data.splits import Split
from fsmeta.evaluation.methods import TUNED, EstimatorSpec, Method
from fsmeta.execution.pool import iter_outputs, open_pool, resolve_job_count
from fsmeta.execution.progress import format_duration
from fsmeta.results.index import ResultIndex
from fsmeta.selectors.sizes import ALL, AUTO, resolve_size_label

type Specs = list[EstimatorSpec]

_MAX_PROBES, _PROBE_ROWS, _PROBE_SECONDS = 4, 2000, 5.0
_OVERHEAD_CELLS = 5000  # The fixed cost of a call, expressed in cells.
_ONE_COLUMN = EstimatorSpec("", "random", ("{}",), ("1",))
_ALL_COLUMNS = EstimatorSpec("", "none", ("{}",), (ALL,))
_CHEAPEST_MODELS = {"classification": "naive-bayes", "regression": "linear", "survival": "cox"}


@dataclass
class _Workload:
    """One dataset's fit counts. They are upper bounds, because equal subsets share one fit."""

    config_key: str
    task: str
    row_count: int
    width: int
    selections: Counter[EstimatorSpec] = field(default_factory=Counter)
    fits: Counter[tuple[EstimatorSpec, int]] = field(default_factory=Counter)  # By model and number of columns.

    @property
    def cell_count(self) -> int:
        return self.row_count * self.width + _OVERHEAD_CELLS

    def add_task(self, task: FoldTask) -> None:
        selections, fits = set(), set()
        for selector, size, model, _ in task.methods:
            sizes = selector.sizes if size == TUNED else [size]
            nested = task.inner_fold_count and len(selector.settings) * len(sizes) * len(model.settings) > 1
            for stage in [*range(task.inner_fold_count or 0), "refit"] if nested else ["test"]:
                refit = stage == "refit"
                for settings in selector.settings[:1] if refit else selector.settings:
                    if size != ALL:
                        selections.add((stage if isinstance(stage, int) else None, selector, settings))
                    for each in sizes[:1] if refit else sizes:
                        count = min(resolve_size_label(each, self.width), self.width)
                        subset = None if count == self.width and each != AUTO else (selector.label, settings)
                        fits.add((stage, subset, model, count // 2 if each == AUTO else count))
        self.selections.update(selector for _, selector, _ in selections)
        for stage, _, model, count in fits:
            self.fits[model, count] += 1 if stage == "refit" else len(model.settings)


def estimate_run(plan: Plan, output_directory: Path, *, jobs: int | None = None, retry_failed: bool = False) -> str:
    """Describe a run's pending work and estimated time, without writing anything."""
    loads, lines, result_count = [], [], 0
    for work in plan.iter_dataset_work(ResultIndex(output_directory), retry_failed):
        if work.prepared is None:
            lines.append(f"Cannot read {work.record['name']}: {work.record['reason']}")
        elif work.fold_tasks:
            row_count = len(work.fold_tasks[0].split.train)
            loads.append(_Workload(work.record["recipe_key"], work.record["task"], row_count, work.record["columns"]))
            for task in work.fold_tasks:
                loads[-1].add_task(task)
                result_count += len(task.methods)
    if not loads:
        return "\n".join([*lines, "Nothing is left to compute: 0 fits."])
    selections, fits = sum(load.selections.total() for load in loads), sum(load.fits.total() for load in loads)
    lines.append(f"To compute: {result_count:,} results on {len(loads):,} of {len(plan.dataset_configs):,} datasets.")
    lines.append(f"That takes at most {selections:,} selector fits and {fits:,} model fits.")
    seconds, failures = 0.0, dict[str, str]()
    for task_name in dict.fromkeys(load.task for load in loads):
        task_seconds, task_failures = _estimate_seconds(plan, [load for load in loads if load.task == task_name], jobs)
        seconds, failures = seconds + task_seconds, failures | task_failures
    workers = resolve_job_count(jobs)
    parallel_text = f", or {format_duration(seconds / workers)} on {workers} cores" if workers > 1 else ""
    lines.append(f"Estimated time, from a few trial fits: about {format_duration(seconds)} on one core{parallel_text}.")
    lines += [f"It may take much longer: timing {label} failed with: {reason}" for label, reason in failures.items()]
    if plan.study.tuning.protocol == "best-on-test-fold":
        lines.append("Settings will be chosen on the test fold, so the scores will be optimistic.")
    return "\n".join(lines)


def _estimate_seconds(plan: Plan, loads: list[_Workload], jobs: int | None) -> tuple[float, dict[str, str]]:
    """Extrapolate each dataset's time from the probed dataset nearest in size. Also return the probes' failures."""
    by_size = sorted(loads, key=lambda load: load.cell_count)
    cumulative_cost = np.cumsum([load.cell_count**0.5 for load in by_size])  # Weights the probes by cost.
    quantiles = np.linspace(0.1, 0.9, _MAX_PROBES) * cumulative_cost[-1]
    probed = [by_size[index] for index in np.unique(np.searchsorted(cumulative_cost, quantiles))]
    selectors = _sample_settings(spec for load in loads for spec in load.selections)
    models = _sample_settings(spec for load in loads for spec, _ in load.fits)
    times: dict[tuple[str, str, str], list[float]] = defaultdict(list)  # By dataset, kind of trial and label.
    failures = {}
    with closing(open_pool(jobs)) as pool:
        queues = (TaskQueue(_make_probe_task(plan, load, selectors, models)) for load in probed)
        for row in filter(None, iter_outputs(pool, run_tasks, queues)):
            kind, label = row["method_key"], row["selector"] or row["model"]
            names = ["select_seconds"] if kind == "select" else ["fit_seconds", "predict_seconds"]
            if not (is_timed := all(name in row for name in names)):
                failures[label] = row["reason"]
            timeout_seconds = _PROBE_SECONDS * (row["status"] == "timeout")
            times[row["dataset"], kind, label].append(sum(row[name] for name in names) if is_timed else timeout_seconds)
    total = 0.0
    for load in loads:
        nearest = min(probed, key=lambda other: abs(log(other.cell_count / load.cell_count)))
        probe = replace(nearest, row_count=min(nearest.row_count, _PROBE_ROWS))
        for spec, count in load.selections.items():
            total += count * fmean(times[nearest.config_key, "select", spec.label]) * load.cell_count / probe.cell_count
        for (spec, width), count in load.fits.items():
            one, all_columns = (fmean(times[nearest.config_key, kind, spec.label]) for kind in ("one", "all"))
            per_cell = max(all_columns - one, 0) / (probe.row_count * probe.width)
            fixed_cost = one * (load.row_count + 1000) / (probe.row_count + 1000)
            total += count * (fixed_cost + per_cell * load.row_count * width)
    return total, failures


def _make_probe_task(plan: Plan, load: _Workload, selectors: Specs, models: Specs) -> FoldTask:
    """Build a task that times each selector, and each model on one column and on all columns."""
    config = plan.dataset_configs[load.config_key]
    prepared = config.prepare_dataset(plan.load_dataset(config))
    train, test = next(iter(prepared.splits.values()))
    test_row_count = max(2, len(test) * _PROBE_ROWS // len(train))
    sample = prepared.table.task.subsample_indices(prepared.table.y[train], _PROBE_ROWS, 0)
    split = Split(train[sample], test[:test_row_count])
    cheapest_model = EstimatorSpec("", _CHEAPEST_MODELS[load.task], ("{}",))
    methods = [Method(spec, spec.sizes[-1], cheapest_model, "select") for spec in selectors]
    for subset, kind in ((_ONE_COLUMN, "one"), (_ALL_COLUMNS, "all")):
        methods += [Method(subset, subset.sizes[0], spec, kind) for spec in models]
    task = plan.make_fold_task(prepared.table, split, {"dataset": load.config_key}, methods, keeps_predictions=False)
    return replace(task, limits=task.limits._replace(seconds=_PROBE_SECONDS))


def _sample_settings(specs: Iterable[EstimatorSpec]) -> Specs:
    """Return single-setting specs for up to three evenly spaced settings of each distinct grid."""
    indices = {spec: sorted({len(spec.settings) * sixths // 6 for sixths in (1, 3, 5)}) for spec in specs}
    return [spec._replace(settings=(spec.settings[index],)) for spec in indices for index in indices[spec]]
