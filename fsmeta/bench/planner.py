"""Plan a study's pending work, one dataset at a time."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from fsmeta import models
from fsmeta.bench.config import Study
from fsmeta.bench.datasets import DatasetLocator, resolve_dataset_configs
from fsmeta.bench.fold_task import FoldTask, Row
from fsmeta.bench.methods import MethodGrid
from fsmeta.data.dataset import Dataset
from fsmeta.data.splits import Split
from fsmeta.data.tasks import TASKS
from fsmeta.evaluation.methods import Method
from fsmeta.exceptions import InputError
from fsmeta.execution.worker import Limits
from fsmeta.failure import Failure
from fsmeta.formatting import make_unique_name
from fsmeta.metrics import get_metric
from fsmeta.registry import PluginSourceBundle
from fsmeta.results.index import ResultIndex, StoredRow
from fsmeta.results.preparation import DatasetConfig, PreparedDataset
from fsmeta.results.schema import UNSUPPORTED


@dataclass(frozen=True, eq=False)
class DatasetWork:
    record: dict[str, Any]
    prepared: PreparedDataset | None  # None if the dataset is unreadable; `record` has the reason.
    fold_tasks: list[FoldTask]
    unsupported_rows: list[Row]  # The new results of methods that cannot run on this dataset.


class Plan:
    """A study whose selectors, models and dataset sources have been resolved and validated, for `run_study`.

    Parameters
    ----------
    study : Study
        It is copied.
    home : Path, optional
        The directory that the study's paths are relative to. The default is the working directory.
    data : Path, optional
        The directory of the datasets that the study gives by name, as `--data`.

    Examples
    --------
    >>> from fsmeta.bench import Plan, Study
    >>> plan = Plan(Study(datasets=["sklearn:wine"], selectors=["anova"], models=["knn"]))
    >>> plan.study.splits.folds
    5
    """

    def __init__(self, study: Study, home: Path = Path(), data: Path | None = None) -> None:
        self.study, self.data = study.model_copy(deep=True), data
        self.get_method_grid = cache(lambda task: MethodGrid(self.study, home, task))
        for key in self.get_method_grid("classification").errors:
            if all(key in self.get_method_grid(task).errors for task in TASKS):
                raise InputError(" ".join(dict.fromkeys(self.get_method_grid(task).errors[key] for task in TASKS)))
        model_tasks = set(TASKS)
        with PluginSourceBundle.from_specs([entry.model_dump() for entry in study.models], home).install_sources():
            for entry in study.models if "models" in study.model_fields_set else ():
                model_tasks &= set(models.registry.get_capabilities(entry.name, entry.settings).tasks)
        self._model_task = model_tasks.pop() if len(model_tasks) == 1 else None
        self._locator = DatasetLocator(study, home, data)
        self.dataset_configs = resolve_dataset_configs(study, self._locator)
        self._families = {name: entry.family for name, entry in self._locator.catalogue.items()}

    def build_manifest(self, tasks: Collection[str]) -> dict[str, Any]:
        """Describe the study as it applies to datasets of `tasks`."""
        grids = [self.get_method_grid(task) for task in TASKS if task in tasks]
        methods = {
            each.key: [each.selector.label, each.size, each.model.label] for grid in grids for each in grid.methods
        }
        configs = {key: config.to_dict() for key, config in self.dataset_configs.items()}
        manifest = {"study": grids[0].describe_study(), "datasets": configs, "methods": methods}
        if len(grids) > 1:
            manifest["studies_by_task"] = {grid.task: grid.describe_study() for grid in grids}
        return manifest

    def load_dataset(self, config: DatasetConfig) -> Dataset:
        """Load a dataset. If just one task suits all the requested models, it decides for an ambiguous target."""
        if entry := self._locator.find_catalogue_entry(config.source):
            raise entry.make_missing_error()
        return config.load_dataset(self.data, self._model_task)

    def iter_dataset_work(self, index: ResultIndex, retry_failed: bool = False, run: int = 0) -> Iterator[DatasetWork]:
        names: set[str] = set()
        is_checked = False
        for key, config in self.dataset_configs.items():
            name, prepared = config.title, None
            try:
                dataset = self.load_dataset(config)
                name = make_unique_name(config.name or dataset.name, names)
                prepared = config.prepare_dataset(replace(dataset, name=name))
                fields = {"status": "ok", "reason": ""} | prepared.to_record()
            except Exception as error:
                name = make_unique_name(name, names)
                fields = {"status": "unreadable", "reason": self._format_reason(error)}
            names.add(name)
            family = config.family or self._families.get(name) or name
            record = {"name": name, "source": config.source, "family": family, "recipe_key": key} | fields
            work = DatasetWork(record, prepared, [], [])
            if prepared:
                if not is_checked:
                    self._check_applicability(prepared.table, config)
                    is_checked = True
                self._add_pending_work(work, prepared, index, retry_failed, run)
            yield work

    def _check_applicability(self, first: Dataset, first_config: DatasetConfig) -> None:
        """Reject a requested selector, model or metric that suits no dataset. Read others only if `first` has one."""
        problems = self._find_problems(first)
        for config in self.dataset_configs.values():
            if problems and config is not first_config:
                try:
                    dataset = self.load_dataset(config)
                except Exception:  # Recorded when the run reaches this dataset.
                    continue
                problems = {key: problems[key] for key in self._find_problems(dataset) if key in problems}
        if problems:
            raise InputError(f"{first.name} is a {first.task.name} dataset. {next(iter(problems.values()))}")

    def _find_problems(self, dataset: Dataset) -> dict[tuple[str, str], str]:
        unsupported = self.get_method_grid(dataset.task.name).find_unsupported(dataset.rows.sample_weight is not None)
        problems = {key: reason for key, reason in unsupported.items() if key[0] in self.study.model_fields_set}
        if (metric := self.study.tuning.metric) and get_metric(metric).task != dataset.task.name:
            problems["metric", metric] = f"tuning.metric = {metric!r} is a {get_metric(metric).task} metric."
        return problems

    def _format_reason(self, error: Exception) -> str:
        reason = str(error) if isinstance(error, InputError) else Failure.from_exception(error).reason
        return reason.replace(str(self.data), "DATA") if self.data and self.data.is_absolute() else reason

    def _add_pending_work(
        self, work: DatasetWork, prepared: PreparedDataset, index: ResultIndex, retry_failed: bool, run: int
    ) -> None:
        store, dataset, stored = self.study.store, prepared.table, index.get_latest_rows(prepared.key)
        predictions = store.predictions or work.record["source"].startswith("openml-task:")
        grid = self.get_method_grid(dataset.task.name)
        unsupported = grid.find_unsupported(dataset.rows.sample_weight is not None)

        def is_reusable(row: StoredRow | None) -> bool:
            if row is None or row.status != "ok":
                return row is not None and row.status != UNSUPPORTED and not retry_failed
            exact = row.decimals is None or (store.decimals or 99) <= row.decimals
            return exact and row.has_columns >= store.columns and row.has_predictions >= predictions

        for (repeat, fold), split in prepared.splits.items():
            fields = {"dataset": dataset.name, "repeat": repeat, "fold": fold, "data_key": prepared.key}
            fields |= {"run": run, "n_train": len(split.train), "n_test": len(split.test)}
            pending = []
            for method in grid.methods:
                row = stored.get((repeat, fold, method.key))
                reason = unsupported.get(("models", method.model.label))
                if reason := reason or unsupported.get(("selectors", method.selector.label)):
                    if row is None or row.status != UNSUPPORTED:
                        work.unsupported_rows.append(fields | method.to_row() | Failure(UNSUPPORTED, reason).to_row())
                elif not is_reusable(row):
                    pending.append(method)
            if pending:
                work.fold_tasks.append(self.make_fold_task(dataset, split, fields, pending, predictions))

    def make_fold_task(
        self, dataset: Dataset, split: Split, shared_fields: Row, methods: list[Method], keeps_predictions: bool
    ) -> FoldTask:
        grid = self.get_method_grid(dataset.task.name)
        tuning, limits = grid.study.tuning, self.study.limits
        assert tuning.metric
        return FoldTask(
            dataset=replace(dataset, own_splits=None, roles={}),  # Workers need neither.
            split=split,
            shared_fields=shared_fields,
            methods=methods,
            seed=self.study.seed,
            metric=tuning.metric,
            inner_fold_count=None if tuning.protocol == "best-on-test-fold" else tuning.folds,
            keeps_predictions=keeps_predictions,
            limits=Limits(limits.seconds, limits.memory),
            plugin_sources=grid.plugin_sources,
        )
