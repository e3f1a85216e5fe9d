"""Pull runs into a results directory. Calling it again resumes, and adds runs that are new or newly evaluated."""

import json
from collections import defaultdict
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

from fsmeta.exceptions import InputError
from fsmeta.execution.progress import Progress
from fsmeta.openml import attachment
from fsmeta.openml.errors import is_transient
from fsmeta.openml.plan import DECISION_VALUES_SUFFIX, DETAILS_PREFIX
from fsmeta.openml.predictions import MEASURES
from fsmeta.openml.pull import listings, run_files
from fsmeta.openml.pull.fold_scores import FoldScorePage
from fsmeta.openml.pull.foreign_flows import parse_foreign_setup
from fsmeta.openml.pull.listings import ListedRun
from fsmeta.openml.pull.manifest import PullManifest
from fsmeta.openml.pull.methods import PulledMethod, parse_own_setup
from fsmeta.openml.pull.rows import convert_listed_scores, iter_result_rows
from fsmeta.openml.pull.run_files import FoldRows
from fsmeta.openml.pull.tasks import PulledTask, describe_task, load_task_data
from fsmeta.results import schema
from fsmeta.results.options import StorageOptions
from fsmeta.results.reader import Results
from fsmeta.results.writer import ResultWriter, lock_directory
from fsmeta.versions import __version__

NOT_EVALUATED_REASON = "OpenML has no score for some folds: the evaluation is pending or has failed"
SUPERSEDED_REASON = "a newer run has the same task, selector, size and model"

ONE_HOT_REASON = "No AUC: the run's confidences are only 1 and 0."
ONE_HOT_VALUES = {"auc": None, "average_precision": None, "log_loss": None, "reason": ONE_HOT_REASON}

_FILE_RUNS_PER_BATCH = 20


@dataclass
class PullSummary:
    pulled_count: int = 0
    reused_count: int = 0
    deleted_ids: list[int] = field(default_factory=list)  # Stored runs that the server no longer has.
    one_hot_ids: list[int] = field(default_factory=list)  # Runs that are stored without an AUC.
    weighted_auc_datasets: set[str] = field(default_factory=set)
    skipped: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))  # Run ids by reason.


class _StoredRun(NamedTuple):
    run_id: int
    has_files: bool


def pull_runs(runs: Sequence[ListedRun], name: str, output_directory: Path, files: bool = False) -> PullSummary:
    """Add `runs`, which `name` describes, to `output_directory`. `files` applies to all its runs, now and later."""
    with lock_directory(output_directory):
        manifest = PullManifest(output_directory, name)
        manifest.study["pulled_from"]["files"] |= files
        writer = ResultWriter(output_directory, deepcopy(manifest.content), {"versions": {"fsmeta": __version__}})
        puller = _Puller(writer, manifest)
        try:
            puller.pull_runs(runs)
        except InputError as error:
            if not is_transient(error):
                raise
            raise type(error)(f"{error} The same command resumes.") from None
        finally:
            writer.flush_buffers()
        if manifest.content["methods"]:
            writer.start_run(manifest.content)
            writer.finalize_run(StorageOptions(), deleted=puller.list_deleted_results())
    return puller.summary


class _Puller:
    def __init__(self, writer: ResultWriter, manifest: PullManifest) -> None:
        self.writer, self.manifest, self.summary = writer, manifest, PullSummary()
        self.needs_files: bool = manifest.study["pulled_from"]["files"]
        self.tasks: dict[int, PulledTask] = {}
        self.methods: dict[tuple[int, int], PulledMethod] = {}  # By setup and uploader.
        self.dataset_names: dict[int, str] = {}  # By task id.
        self.stored: dict[tuple[str, ...], _StoredRun] = {}  # By dataset name, selector, size and model.
        self._data_keys: dict[str, str] = {}  # Of the stored datasets, by name.
        self._deleted_keys: set[tuple[str, ...]] = set()  # Keys of `stored` whose run the server no longer has.
        self._has_one_hot_confidences: dict[str, bool] = {}  # By the key of another tool's model.
        self._load_task_data = lru_cache(1)(load_task_data)
        if (writer.directory / schema.MANIFEST).exists():
            self._read_stored_runs(Results(writer.directory))

    def pull_runs(self, requested: Sequence[ListedRun]) -> None:
        listed = self._drop_deleted_runs(requested)
        complete_ids = {run.run_id for run in self.stored.values() if run.has_files >= self.needs_files}
        runs = {run.run_id: run for run in requested if run.run_id not in complete_ids}
        self.summary.reused_count = len({run.run_id for run in requested} & complete_ids)
        lacking_files = {run.run_id for run in self.stored.values()} - complete_ids - runs.keys()
        pending = [*runs.values(), *(listed[run_id] for run_id in lacking_files)]
        pending = self._describe_tasks(self._describe_setups(pending))
        groups = defaultdict(list)  # The runs of a group share their listings' layout.
        for run in sorted(pending, key=lambda run: (run.task_id, -run.run_id)):
            task = self.tasks[run.task_id]
            groups[task.record["task"], task.fold_keys, self.needs_files and task.has_data].append(run)
        with Progress("pull", len(pending)) as self.progress:
            for (_, _, reads_files), group in groups.items():
                batch_size = _FILE_RUNS_PER_BATCH if reads_files else listings.MAX_IDS_PER_REQUEST
                for batch in batched(group, batch_size, strict=False):
                    self._pull_batch(batch, reads_files)

    def list_deleted_results(self) -> set[tuple[str, str]]:
        """Return the data key and the method key of each deleted run that no other run has replaced."""
        method_keys = {tuple(labels): key for key, labels in self.manifest.content["methods"].items()}
        return {(self._data_keys[key[0]], method_keys[key[1:]]) for key in self._deleted_keys - self.stored.keys()}

    def _drop_deleted_runs(self, requested: Sequence[ListedRun]) -> dict[int, ListedRun]:
        """Remove from `stored` the runs that the server no longer lists. Return the stored and the requested ones."""
        unlisted_ids = {run.run_id for run in self.stored.values()} - {run.run_id for run in requested}
        listed = {run.run_id: run for run in (*requested, *listings.list_runs_by_id(unlisted_ids))}
        self._deleted_keys = {key for key, run in self.stored.items() if run.run_id not in listed}
        self.summary.deleted_ids = sorted(self.stored.pop(key).run_id for key in self._deleted_keys)
        return listed

    def _read_stored_runs(self, results: Results) -> None:
        datasets = results.datasets.set_index("name")
        self._data_keys = datasets["data_key"].to_dict()
        self.dataset_names = {origin["task_id"]: str(name) for name, origin in datasets["origin"].items()}
        if len(scores := results.scores(columns=False)):
            fold_counts = scores[["dataset", "selector", "size", "model", "provenance"]].value_counts().to_dict()
            split_counts = datasets["splits"].to_dict()
            for (*key, text), fold_count in fold_counts.items():
                if fold_count == split_counts[key[0]]:  # A kill can separate the folds of a run.
                    provenance = json.loads(text)
                    self.stored[tuple(key)] = _StoredRun(provenance["run_id"], provenance["files"])

    def _describe_setups(self, runs: list[ListedRun]) -> list[ListedRun]:
        setups = listings.list_setups(run.setup_id for run in runs)
        self.methods = self.manifest.assign_labels(
            {
                (setup_id, uploader): parse_own_setup(setups[setup_id], uploader)
                or parse_foreign_setup(setups[setup_id])
                for setup_id, uploader in {(run.setup_id, run.uploader) for run in runs if run.setup_id in setups}
            }
        )
        self._skip_runs([run for run in runs if run.setup_id not in setups], "OpenML does not list their setup")
        return [run for run in runs if run.setup_id in setups]

    def _describe_tasks(self, runs: list[ListedRun]) -> list[ListedRun]:
        task_ids = sorted({run.task_id for run in runs})
        with Progress("tasks", len(task_ids)) as progress:
            for task_id in task_ids:
                name, taken_names = self.dataset_names.get(task_id), self.dataset_names.values()
                try:
                    task = describe_task(task_id, self.needs_files, name, taken_names, progress.log_message)
                    self.tasks[task_id], self.dataset_names[task_id] = task, task.record["name"]
                except InputError as error:
                    if is_transient(error):
                        raise
                    self._skip_runs([run for run in runs if run.task_id == task_id], str(error))
                progress.add_completed(1)
        return [run for run in runs if run.task_id in self.tasks]

    def _pull_batch(self, runs: Sequence[ListedRun], reads_files: bool) -> None:
        """Download and store `runs`, which are of one group and have the newest run of each task first."""
        page, rows, records = None, [], {}
        for run in runs:
            task, method = self.tasks[run.task_id], self.methods[run.setup_id, run.uploader]
            labels = self.manifest.get_labels(method)
            key = (task.record["name"], *labels)
            self.progress.add_completed(1)
            if key in self.stored and self.stored[key].run_id > run.run_id:
                self._skip_runs([run], SUPERSEDED_REASON)
                continue
            if reads_files:
                folds = self._download_files(run, method)
            else:
                measures = MEASURES[task.record["task"]]
                page = page or FoldScorePage([each.run_id for each in runs], task.fold_keys, measures)
                if not (folds := convert_listed_scores(page.get_scores(run.run_id), task)):
                    self._skip_runs([run], NOT_EVALUATED_REASON)
            if folds:
                self.manifest.add_method(method)
                self.manifest.content["datasets"][task.record["recipe_key"]] = task.config
                shared: dict[str, Any] = dict(
                    zip(("selector", "size", "model"), labels, strict=True), run=self.writer.run
                )
                if task.record["task"] == "classification" and self._is_one_hot(run, method, folds):
                    shared |= ONE_HOT_VALUES
                    self.summary.one_hot_ids.append(run.run_id)
                rows += [row | shared for row in iter_result_rows(run, task, method, folds)]
                records[run.task_id] = task.record
                self.stored[key] = _StoredRun(run.run_id, reads_files)
                self.summary.pulled_count += 1
                if task.has_weighted_auc and not reads_files:
                    self.summary.weighted_auc_datasets.add(task.record["name"])
        if rows:
            self.writer.start_run(deepcopy(self.manifest.content))  # Before the rows, whose labels it defines.
            for record in records.values():
                self.writer.add_dataset(record)
            for row in rows:
                self.writer.add_row(row)

    def _is_one_hot(self, run: ListedRun, method: PulledMethod, folds: FoldRows) -> bool:
        """Return whether the confidences of `run` are only its labels, so that their AUC understates the model's."""
        if method.seed is not None:  # fsmeta 0.1.0 published a model without probabilities that way.
            is_unmarked = run.details.startswith(DETAILS_PREFIX) and not run.details.endswith(DECISION_VALUES_SUFFIX)
            return is_unmarked and not method.has_probabilities()
        if all(fold.get("accuracy") == 1 for fold in folds.values()):  # The AUC is 1 either way.
            return False
        if "confidences" in next(iter(folds.values())):
            return all(run_files.is_one_hot(fold["confidences"]) for fold in folds.values())
        if method.model.key not in self._has_one_hot_confidences:  # No listing shows it, so one run is sampled.
            try:
                self._has_one_hot_confidences[method.model.key] = run_files.check_one_hot_predictions(run.run_id)
            except InputError as error:
                if is_transient(error):
                    raise
                self.progress.log_message(f"The confidences of run {run.run_id} could not be checked. {error}")
        return self._has_one_hot_confidences.get(method.model.key, False)

    def _download_files(self, run: ListedRun, method: PulledMethod) -> FoldRows:
        dataset, folds = self._load_task_data(run.task_id), {}
        try:
            if "predictions" not in (urls := run_files.find_file_urls(run.run_id)):
                raise InputError(NOT_EVALUATED_REASON)
            has_probabilities = not run.details.endswith(DECISION_VALUES_SUFFIX)
            folds = run_files.download_predictions(urls["predictions"], dataset, has_probabilities)
            if method.seed is not None and attachment.FIELD_NAME in urls:
                attached = run_files.download_attachment(urls[attachment.FIELD_NAME], dataset)
                folds = {key: attached.get(key, {}) | values for key, values in folds.items()}
        except InputError as error:
            if is_transient(error):
                raise
            if folds:
                self.progress.log_message(f"Run {run.run_id} is stored without its chosen columns. {error}")
            else:
                self._skip_runs([run], str(error))
        return folds

    def _skip_runs(self, runs: Sequence[ListedRun], reason: str) -> None:
        for run in runs:
            self.summary.skipped[reason].append(run.run_id)
