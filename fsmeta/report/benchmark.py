"""Alignment of result rows into comparisons in which the methods on a dataset are scored on the same folds."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fsmeta.data.tasks import TASKS, get_task
from fsmeta.exceptions import InputError, format_names, make_unknown_name_error
from fsmeta.formatting import format_count
from fsmeta.metrics import get_metric, list_metric_names
from fsmeta.report.comparison import BenchmarkMetadata, Comparison, combine_comparisons
from fsmeta.report.regression import ScoreScale
from fsmeta.report.timing import OTHER_MACHINE_NOTE, find_incomparable_times
from fsmeta.results.merging import MergedResults, merge_results
from fsmeta.results.reader import Results
from fsmeta.results.schema import UNSUPPORTED

type Directories = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_FOLD_KEYS = ["dataset", "repeat", "fold"]
_SIZE_SEPARATOR = " @ "


class Benchmark:
    """The results of a study, evaluated with one metric.

    Parameters
    ----------
    results : pandas.DataFrame
        Any rows that `load_results` returns. Only the datasets of the metric's task are used.
    datasets : pandas.DataFrame, optional
        A `name` column, and optionally `family`, `rows`, `columns` and others of `Results.datasets`.
    metric : str, optional
        The default is "auc", or else the default metric of the datasets' task.
    selectors : mapping, optional
        Registry names by selector label, which identify the controls `none` and `random`.

    Attributes
    ----------
    overall : Comparison or None
        The mean over models; None if there are no scores.
    by_model : dict of Comparison
        By model label. A Comparison has the tables `rank_table()`, `versus(control)` and `wins()`.
    notes : list of str
        What was excluded or rescaled, and why.

    References
    ----------
    Demšar, J. (2006). Statistical comparisons of classifiers over multiple data sets. Journal of Machine Learning
    Research 7.

    Examples
    --------
    >>> from fsmeta.report import Benchmark
    >>> benchmark = Benchmark.read("results", metric="accuracy")
    >>> benchmark.by_model["knn"].rank_table()["share_kept"].round(2).sort_index().to_dict()
    {'anova': 0.23, 'none': 1.0}
    """

    def __init__(
        self,
        results: pd.DataFrame,
        datasets: pd.DataFrame | None = None,
        *,
        metric: str | None = None,
        selectors: Mapping[str, str] | None = None,
    ) -> None:
        tasks = _get_dataset_tasks(results, datasets)
        self.metric = metric = metric or _choose_metric(results, min(tasks, default="classification"))
        self.task, self.metric_name = get_metric(metric).task, get_metric(metric).title
        self.name = "Benchmark"
        self.comparator: str | None = None
        self.sources: list[Results] = []
        self.optimistic = "tuning" in results and bool((results["tuning"] == "best-on-test-fold").any())
        self.notes: list[str] = []  # Exclusions and their reasons.
        if len(others := tasks[tasks != self.task]):
            self.notes.append(f"{self.metric_name} does not apply to {others.iloc[0]}: {format_names(others.index)}.")
        results = self._drop_unsupported(results[~results["dataset"].isin(others.index)])
        provided = pd.DataFrame() if datasets is None else datasets.set_index("name")
        self.datasets = provided.reindex(pd.Index(results["dataset"].unique(), name="dataset"))
        self._scale = ScoreScale(get_metric(metric), results)

        group_indices = results.groupby(["selector", "size"], sort=False).ngroup().to_numpy()
        methods = _label_methods(results[["selector", "size"]].drop_duplicates(), selectors or {})
        self.results = results.assign(method=pd.Categorical.from_codes(group_indices, methods.index))
        self.metadata = BenchmarkMetadata(methods, self._describe_datasets(methods), get_metric(metric).sign)

        self.by_model: dict[str, Comparison] = {}
        excluded: defaultdict[str, list[str]] = defaultdict(list)  # The models that each note applies to.
        for model, rows in self.results.groupby("model", sort=False):
            if comparison := self._align_folds(model, rows, excluded):
                self.by_model[model] = comparison
        self.notes += [f"{note} ({format_names(models)})." for note, models in excluded.items()]
        self.overall = combine_comparisons(list(self.by_model.values())) if self.by_model else None
        self.metric_name = self._scale.title
        self.notes += self._scale.list_notes()

    @classmethod
    def read(cls, directory: Directories, metric: str | None = None, **options: Any) -> Benchmark:
        """Read a results directory, or merge a list of them. `options` are those of `read_by_task`.

        `metric` defaults to the study's; with several tasks, to that for classification.
        """
        return cls.read_by_task(directory, metric, **options)[0]

    @classmethod
    def read_by_task(
        cls,
        directory: Directories,
        metric: str | None = None,
        *,
        columns: bool = True,
        selectors: Sequence[str] | None = None,
        models: Sequence[str] | None = None,
        versus: str | None = None,
    ) -> list[Benchmark]:
        """Like `read`, but without a `metric` return one benchmark for each task type.

        `columns` is needed only for stability. `selectors` and `models` keep only those labels, and the baseline.
        `versus` is a selector, or one of its methods, that summaries and reports test every other method against.
        """
        sources, merged = _read_directories(directory, columns)
        merged = _filter_results(merged, selectors, models, versus)
        metrics = [metric] if metric else _list_default_metrics(sources, merged)
        tasks = merged.scores["dataset"].map(merged.datasets.set_index("name")["task"])
        benchmarks = []
        for name in metrics:
            scores = merged.scores[tasks == get_metric(name).task] if len(metrics) > 1 else merged.scores
            benchmarks.append(cls._from_merged(sources, merged._replace(scores=scores), name))
            benchmarks[-1]._set_comparator(versus)
        return benchmarks

    def _set_comparator(self, versus: str | None) -> None:
        methods = self.metadata.methods
        sized_labels = dict(zip(methods["selector"] + _SIZE_SEPARATOR + methods["size"], methods.index, strict=True))
        self.comparator = versus and sized_labels.get(versus, versus)
        if self.comparator and self.overall and not self.overall.can_compare(self.comparator):
            self.notes.append(f"There is nothing to compare with {versus} by {self.metric_name}.")

    @classmethod
    def _from_merged(cls, sources: list[Results], merged: MergedResults, metric: str) -> Benchmark:
        datasets = merged.datasets.assign(rows=merged.datasets["rows_used"].fillna(merged.datasets["rows"]))
        is_incomparable = find_incomparable_times(merged.scores, sources)
        scores = merged.scores.assign(select_seconds=merged.scores["select_seconds"].mask(is_incomparable))
        benchmark = cls(scores, datasets, metric=metric, selectors=merged.selectors)
        benchmark.name, benchmark.sources = " + ".join(dict.fromkeys(source.name for source in sources)), sources
        benchmark.optimistic = any(source.optimistic for source in sources)
        benchmark.notes[:0] = [*merged.notes, *[OTHER_MACHINE_NOTE] * bool(is_incomparable.any())]
        for source in sources:
            suffix = f" in {source.directory}" if len(sources) > 1 else ""
            if not source.finished:
                benchmark.notes.insert(0, f"The study{suffix} has not finished: these are the results so far.")
            if unreadable := list(source.datasets.query("status != 'ok'")["name"]):
                benchmark.notes.append(
                    f"Unreadable datasets{suffix} ({len(unreadable):,}): {format_names(unreadable)}."
                )
        return benchmark

    def list_warnings(self) -> list[str]:
        """Return the messages from reading the datasets that change the meaning of their results."""
        by_dataset = self.datasets.reindex(columns=["warnings"])["warnings"].dropna()
        return [f"{name}: {message}" for name, messages in by_dataset.items() for message in messages]

    def require_scores(self) -> Comparison:
        if self.overall is None:
            reasons = list(self.failures["reason"].drop_duplicates().head(3))
            failed = [f"Fits failed with: {'; '.join(reasons)}"] if reasons else []
            raise InputError(" ".join([f"There is no {self.metric_name} to compare.", *self.notes, *failed]))
        return self.overall

    @cached_property
    def failures(self) -> pd.DataFrame:
        """One row for each method, model and dataset with failed folds, and the first reason."""
        failed = self.results[self.results["status"] != "ok"]
        grouped = failed.groupby(["method", "model", "dataset", "status"], observed=True, sort=False)
        table = grouped.agg(folds=("fold", "size"), reason=("reason", "first")).reset_index()
        return table.assign(method=table["method"].astype(str), reason=table["reason"].fillna(""))

    def _drop_unsupported(self, results: pd.DataFrame) -> pd.DataFrame:
        """Drop a model where it cannot run, and a selector that can run nowhere. Other such rows count as failures."""
        for keys in (["model", "dataset"], ["selector"]):
            if (is_unsupported := results["status"] == UNSUPPORTED).any():
                is_dropped = is_unsupported.groupby([results[key] for key in keys]).transform("all")
                for label, rows in results[is_dropped].groupby(keys[0], sort=False):
                    datasets, reason = format_names(rows["dataset"].unique(), 4), rows["reason"].iloc[0]
                    self.notes.append(f"{label} did not run on {datasets}: {reason.partition('. ')[0].rstrip('.')}.")
                results = results[~is_dropped]
        return results

    def _describe_datasets(self, methods: pd.DataFrame) -> pd.DataFrame:
        names, table = self.datasets.index, self.datasets.reindex(columns=["family", "rows", "columns"])
        baseline_rows = self.results[self.results["method"].isin(methods.index[methods["control"] == "none"])]
        widths = baseline_rows.groupby("dataset")["n_selected"].max().astype(float)
        families = table["family"].astype(object)
        return table.assign(
            family=families.where(families.notna() & (families != ""), names.to_series()),
            rows=table["rows"].astype(float),
            columns=table["columns"].astype(float).fillna(widths),
        )

    def _align_folds(self, model: str, rows: pd.DataFrame, excluded: dict[str, list[str]]) -> Comparison | None:
        group_indices = rows.groupby(_FOLD_KEYS, sort=False).ngroup().to_numpy()
        index = pd.MultiIndex.from_frame(rows[_FOLD_KEYS].drop_duplicates())
        labels = self.metadata.methods.index

        def reshape_values(values: pd.Series) -> pd.DataFrame:
            cells = np.full((len(index), len(labels)), np.nan)
            cells[group_indices, rows["method"].cat.codes.to_numpy()] = values.to_numpy(float, na_value=np.nan)
            return pd.DataFrame(cells, index, labels)

        def sum_folds(flags: pd.DataFrame) -> pd.DataFrame:
            return flags.groupby(level="dataset").transform("sum")

        def add_note(text: str, flags: pd.DataFrame) -> None:
            if flags.any(axis=None):
                excluded[f"{text}: {format_names(flags.columns[flags.any()])}"].append(model)

        succeeded = reshape_values(rows["status"] == "ok")  # 1: succeeded, 0: failed, NaN: not attempted.
        scores = reshape_values(rows[self.metric]).where(succeeded == 1)
        attempt_counts = sum_folds(succeeded.notna())
        # Otherwise a method that has just started on a dataset would exclude most folds of all other methods.
        has_run = (2 * attempt_counts).ge(attempt_counts.max(axis=1), axis=0)
        add_note("Left out where it ran on under half of a dataset's folds", ~has_run & (attempt_counts > 0))
        # A method without this metric, such as a pulled run without probabilities, has not failed.
        has_score = sum_folds(scores.notna()) > 0
        lacks_metric = has_run & (~has_score & (sum_folds(succeeded == 0) == 0)).mul(has_score.any(axis=1), axis=0)
        add_note(f"Left out where it has no {self.metric_name}", lacks_metric)
        has_run &= ~lacks_metric
        scores, succeeded = scores.where(has_run & np.isfinite(scores)), succeeded.where(has_run)

        complete = (succeeded.notna() == has_run).all(axis=1)
        failed = succeeded.sum(axis=1) == 0
        defined = 2 * scores.count(axis=1) > succeeded.sum(axis=1)
        for dropped, reason in (
            (~complete, "that not every method has reached"),
            (complete & failed, "in which every method failed"),
            (complete & ~failed & ~defined, f"in which {self.metric_name} is undefined"),
        ):
            if dropped.any():
                excluded[f"Excluded for all methods: {format_count(dropped.sum(), 'fold')} {reason}"].append(model)
        scores = scores[complete & defined]
        is_unscored = scores.isna() & (succeeded.loc[scores.index] == 1)
        add_note(f"Counted as failed where {self.metric_name} is undefined", is_unscored)
        scores = scores.mask(sum_folds(scores.isna()) > 0)
        if (all_failed := scores.isna().all(axis=1)).any():
            names = format_names(scores.index[all_failed].unique("dataset"))
            excluded[f"Excluded, because every method failed in some fold: {names}"].append(model)
            scores = scores[~all_failed]
        if scores.empty:
            return None
        has_run = has_run.loc[scores.index].groupby(level="dataset", sort=False).any()
        has_run = has_run.loc[:, has_run.any()]
        scores = self._scale.transform_scores(scores[has_run.columns])

        def average_folds(column: str) -> pd.DataFrame:
            values = reshape_values(rows[column]).loc[scores.index, scores.columns]
            return values.where(scores.notna()).groupby(level="dataset", sort=False).mean()

        ratios = _compute_test_train_ratios(rows).reindex(scores.index.unique("dataset"))
        cells, has_run = (pd.concat({model: table}, names=["model"]) for table in (scores, has_run))
        seconds, counts = average_folds("select_seconds"), average_folds("n_selected")
        return Comparison(self.metadata, cells, has_run, seconds, counts, ratios)


def _read_directories(directory: Directories, columns: bool) -> tuple[list[Results], MergedResults]:
    sources = [Results(each) for each in ([directory] if isinstance(directory, str | os.PathLike) else directory)]
    has_truth = any(source.datasets[["column_kinds", "column_relevance"]].notna().any(axis=None) for source in sources)
    return sources, merge_results(sources, columns=columns or has_truth)


def _filter_results(
    merged: MergedResults, selectors: Sequence[str] | None, models: Sequence[str] | None, versus: str | None
) -> MergedResults:
    scores, comparators = merged.scores, []
    if versus is not None:
        methods = scores[["selector", "size"]].drop_duplicates().itertuples(index=False)
        by_label = {label: name for name, size in methods for label in (name, f"{name}{_SIZE_SEPARATOR}{size}")}
        if versus not in by_label:
            raise make_unknown_name_error("selector", versus, by_label)
        comparators = [by_label[versus]]
    if not selectors and not models:
        return merged
    baselines = [label for label, name in merged.selectors.items() if name == "none"]
    for key, labels, implied in (("selector", selectors, [*baselines, *comparators]), ("model", models, [])):
        known = list(merged.scores[key].unique())
        if unknown := [label for label in labels or () if label not in known]:
            raise make_unknown_name_error(key, unknown[0], known)
        scores = scores[scores[key].isin([*labels, *implied])] if labels else scores
    return merged._replace(scores=scores, datasets=merged.datasets[merged.datasets["name"].isin(scores["dataset"])])


def _get_dataset_tasks(results: pd.DataFrame, datasets: pd.DataFrame | None) -> pd.Series:
    """Return the task of each dataset in `results`: as recorded, or else according to its scores."""
    if datasets is not None and "task" in datasets:
        return datasets.set_index("name")["task"].reindex(results["dataset"].unique()).dropna()
    tasks = pd.Series(None, index=results.index, dtype=object)
    for task in TASKS:
        tasks[results.filter(list_metric_names(task)).notna().any(axis=1).to_numpy()] = task
    return tasks.groupby(results["dataset"].to_numpy(), sort=False).first().dropna()


def _choose_metric(results: pd.DataFrame, task: str) -> str:
    """Return the task's default metric or, if that has no values, as in pulled results, the first that has some."""
    default = get_task(task).default_metric
    return next((name for name in list_metric_names(task) if name in results and results[name].notna().any()), default)


def _list_default_metrics(sources: list[Results], merged: MergedResults) -> list[str]:
    """Return one metric for each task: the first that a study names, or else the default."""
    metrics = []
    for task in sorted(set(merged.datasets["task"])) or ["classification"]:
        named = (source.get_study(task)["tuning"].get("metric") for source in sources)
        metric = next((name for name in named if name in list_metric_names(task)), None)
        metrics.append(metric or _choose_metric(merged.scores, task))
    return metrics


def _label_methods(pairs: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    """Label each selector and size. The label includes the size only if the study or the selector has several."""
    fixed = ~pairs["size"].isin(["all", "auto"])
    needs_size = pairs["selector"].duplicated(keep=False) | (fixed & (pairs["size"][fixed].nunique() > 1))
    labels: list[str] = []
    for selector, size, show_size in zip(pairs["selector"], pairs["size"], needs_size, strict=True):
        label = f"{selector}{_SIZE_SEPARATOR}{size}" if show_size else selector
        while label in labels:
            label += "'"
        labels.append(label)
    registry_names = [names.get(selector, selector) for selector in pairs["selector"]]
    controls = [name if name in ("none", "random") else "" for name in registry_names]
    return pairs.assign(control=controls).set_axis(pd.Index(labels, name="method"))


def _compute_test_train_ratios(rows: pd.DataFrame) -> pd.Series:
    """Return each dataset's ratio of test to training rows: as recorded, or else that of k-fold cross-validation."""
    by_dataset = rows.groupby("dataset", sort=False)
    ratios = 1 / (by_dataset["fold"].nunique() - 1).replace(0, np.nan)
    if {"n_test", "n_train"} <= set(rows):
        return (by_dataset["n_test"].mean() / by_dataset["n_train"].mean()).astype(float).fillna(ratios)
    return ratios
