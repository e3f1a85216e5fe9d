"""Comparison of methods on the same folds, for one model or for the mean over models."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.stats

from fsmeta.exceptions import InputError
from fsmeta.report import stats
from fsmeta.report.pairwise import BradleyTerryRanking

type Control = str  # "none", "random", or the label of a selector or of a method.

_BINS: dict[str, tuple[list[float], list[str]]] = {
    "width": ([10, 30, 100, 1000], ["1-10", "11-30", "31-100", "101-1k", "over 1k"]),
    "dimensionality": ([0.01, 0.03, 0.1, 1], ["to 0.01", "0.01-0.03", "0.03-0.1", "0.1-1", "over 1"]),
}


class Ranking:
    """Average ranks of a table of datasets by methods. Higher scores rank better; missing values rank last."""

    def __init__(self, scores: pd.DataFrame) -> None:
        n, k = scores.shape
        ranked = stats.compute_ranks(scores)
        self.average = ranked.mean().sort_values(kind="stable")
        self.average_where_run = stats.compute_ranks(scores, missing_last=False).mean()
        self.test = stats.run_friedman_test(ranked) if min(n, k) >= 2 else None
        self.distance = stats.compute_critical_distance(k, n) if self.test else np.inf
        self.differs = self.test is not None and self.test.f_p < stats.ALPHA

    @property
    def best(self) -> list[str]:
        """The methods not significantly worse than the first. Nemenyi's test applies only if Friedman's rejects."""
        threshold = self.distance if self.differs else np.inf
        return list(self.average.index[self.average - self.average.min() < threshold])


class BenchmarkMetadata(NamedTuple):
    """The metadata common to all comparisons of one benchmark."""

    methods: pd.DataFrame  # By label: `selector`, `size`, and `control` ("none", "random" or "").
    datasets: pd.DataFrame  # By name: `family`, `rows`, `columns`.
    sign: int  # -1 if a lower score is better.


@dataclass(frozen=True, eq=False)
class Comparison:
    """Scores of methods (a selector at one size). A failed fold makes the method's score on that dataset missing.

    Not every method needs to have run on every dataset with every model. Each gain uses what its pair shares.
    """

    metadata: BenchmarkMetadata
    cells: pd.DataFrame  # Scores: (model, dataset, repeat, fold) by methods.
    has_run: pd.DataFrame  # (model, dataset) by methods.
    seconds: pd.DataFrame  # Mean time to select: datasets by methods.
    selected_counts: pd.DataFrame  # Mean number of columns: datasets by methods.
    test_train_ratio: pd.Series  # By dataset.

    @cached_property
    def folds(self) -> pd.DataFrame:
        """Mean scores over the models: (dataset, repeat, fold) by methods."""
        return _average_models(self.cells)

    @cached_property
    def failed(self) -> pd.DataFrame:
        """Whether a method ran and has no score: datasets by methods."""
        return self._has_run_on_dataset & self.scores.isna()

    @cached_property
    def is_complete(self) -> bool:
        """Whether all methods ran on the same datasets with the same models, which makes their means comparable."""
        return bool(self.has_run.all(axis=None))

    @cached_property
    def _has_run_on_dataset(self) -> pd.DataFrame:
        return self.has_run.groupby(level="dataset", sort=False).any()

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Mean scores: datasets by methods."""
        return self.folds.groupby(level="dataset", sort=False).mean()

    @property
    def is_single_dataset(self) -> bool:
        """Whether there is only one dataset, in which case tests are computed over its folds."""
        return len(self.scores) == 1

    @cached_property
    def ranking(self) -> Ranking | BradleyTerryRanking:
        return Ranking(self.metadata.sign * self.scores) if self.is_complete else self.bradley_terry_ranking

    @cached_property
    def bradley_terry_ranking(self) -> BradleyTerryRanking:
        scores = self.cells.groupby(level=["model", "dataset"], sort=False).mean()
        has_run, families = self.has_run.loc[scores.index], self.metadata.datasets["family"]
        return BradleyTerryRanking(self.metadata.sign * scores, has_run, families)

    @cached_property
    def time_ranking(self) -> Ranking | BradleyTerryRanking:
        """The ranking by selection time, excluding the controls."""
        speeds = -self.seconds[self.get_timed_labels()]
        has_run = self._has_run_on_dataset.loc[speeds.index, speeds.columns]
        families = self.metadata.datasets["family"]
        return Ranking(speeds) if has_run.all(axis=None) else BradleyTerryRanking(speeds, has_run, families)

    def get_timed_labels(self) -> list[str]:
        """Return the ranked selectors that have a selection time wherever they ran; pulled results may have none."""
        is_timed = self.seconds.count() == self.scores.count()
        return [label for label in self.get_labels("") if is_timed[label] and pd.notna(self.ranking.average[label])]

    def can_compare_times(self) -> bool:
        """Whether two methods have times. Among untimed methods, the sizes of a single selector do not count."""
        timed = self.get_timed_labels()
        selector_count = self.metadata.methods.loc[timed, "selector"].nunique()
        return selector_count > 1 or (len(timed) > 1 and timed == self.get_labels(""))

    def get_labels(self, *controls: str) -> list[str]:
        """Return the methods of the given control types, best first. The type of a non-control selector is ""."""
        control_types = self.metadata.methods["control"]
        return [label for label in self.ranking.average.index if control_types[label] in controls]

    def find_control_labels(self, control: Control) -> list[str]:
        """Return the methods that `control` names: one for each size of a selector."""
        methods = self.metadata.methods.loc[self.cells.columns]
        is_named = (methods["control"] == control) | (methods["selector"] == control) | (methods.index == control)
        return list(methods.index[is_named])

    def can_compare(self, control: Control) -> bool:
        return bool(self.find_control_labels(control) and self._get_candidates(control))

    def rank_table(self) -> pd.DataFrame:
        table = {
            "rank": self.ranking.average,
            "rank_where_run": self.ranking.average_where_run,
            "mean": self.scores.mean(),
            "median": (self.folds if self.is_single_dataset else self.scores).median(),
            "share_kept": self.selected_counts.div(self.metadata.datasets["columns"], axis=0).mean(),
            "datasets": self.scores.count(),
            "failed": self.failed.sum(),
        }
        intervals = {} if self.is_complete else self.bradley_terry_ranking.intervals
        return pd.DataFrame({**table, **intervals}, index=self.ranking.average.index)

    def build_time_table(self) -> pd.DataFrame:
        """Return selection times, membership of the best groups by score and by time, and Pareto optimality."""
        by_time = self.time_ranking.average
        by_score = self.ranking.average[by_time.index]
        seconds = self.seconds[by_time.index]
        pairs = np.column_stack([by_time, by_score])
        table = {
            "time_rank": by_time,
            "median_seconds": seconds.median(),
            "rescaled_time": stats.rescale_times(seconds).mean(),
            "rank": by_score,
            "best_on_time": by_time.index.isin(self.time_ranking.best),
            "best_on_score": by_time.index.isin(self.ranking.best),
            "pareto": [not ((pairs <= pair).all(axis=1) & (pairs < pair).any(axis=1)).any() for pair in pairs],
        }
        return pd.DataFrame(table, index=by_time.index)

    def gains(self, control: Control = "none") -> pd.DataFrame:
        """Return mean gains over `control`, positive for better: datasets by methods."""
        return self._compute_fold_gains(control).groupby(level="dataset", sort=False).mean().round(stats.DECIMALS)

    def versus(self, control: Control = "none", candidates: list[str] | None = None) -> pd.DataFrame:
        """Test each method against `control` where both ran: Wilcoxon's test, or the corrected t-test over folds.

        If `control` has several sizes, each method is paired with the same size, or else the nearest column count.
        `candidates` replaces the default set of methods to test.
        """
        gains = self._compute_fold_gains(control, candidates)
        gains = (gains if self.is_single_dataset else gains.groupby(level="dataset").mean()).round(stats.DECIMALS)
        table = pd.DataFrame({"pairs": gains.count(), "gain": gains.mean(), "median_gain": gains.median()})
        table = table.assign(wins=(gains > 0).sum(), ties=(gains == 0).sum(), losses=(gains < 0).sum())
        tests = [stats.run_wilcoxon_test(gains[label].dropna().to_numpy()) for label in gains]
        table[["p", "rank_biserial"]] = pd.DataFrame(tests, index=gains.columns).where(table["pairs"] > 0)
        if self.is_single_dataset:
            ratio = self.test_train_ratio.iloc[0]
            table["p"] = stats.run_t_test(table["gain"], gains.var(), table["pairs"], ratio)
            standard_error = np.sqrt(gains.var() * (1 / table["pairs"] + ratio))
            margin = scipy.stats.t.ppf(1 - stats.ALPHA / 2, table["pairs"] - 1) * standard_error
            table = table.assign(low=table["gain"] - margin, high=table["gain"] + margin)
        else:
            table = table.join(stats.compute_mean_interval(gains, self.metadata.datasets["family"]))
        return table.assign(p_holm=stats.apply_holm_correction(table["p"]))

    @cached_property
    def outcomes(self) -> pd.DataFrame:
        """For each method and dataset, the gain over no selection and its plain and corrected p-values over folds."""
        grouped = self._compute_fold_gains("none").groupby(level="dataset", sort=False)
        mean, variance, folds = grouped.mean().round(stats.DECIMALS), grouped.var(), grouped.count()
        ratio = self.test_train_ratio[mean.index].to_numpy()[:, None]
        plain, corrected = stats.run_t_test(mean, variance, folds), stats.run_t_test(mean, variance, folds, ratio)
        columns = {"gain": mean.to_numpy(), "p_plain": plain, "p_corrected": corrected}
        index = pd.MultiIndex.from_product([mean.columns, mean.index], names=["method", "dataset"])
        return pd.DataFrame({name: values.T.ravel() for name, values in columns.items()}, index=index)

    def wins(self) -> pd.DataFrame:
        """Count the datasets on which each method wins, ties and loses against no selection, and significantly so."""
        return self._classify_outcomes().groupby("method", sort=False).sum()

    def count_wins_by(self, property_name: str) -> pd.DataFrame:
        """Return `wins` for each bin of "width" (column count) or "dimensionality" (columns per row)."""
        flags = self._classify_outcomes()
        datasets = self.metadata.datasets.loc[flags.index.get_level_values("dataset")]
        values = datasets["columns"] if property_name == "width" else datasets["columns"] / datasets["rows"]
        edges, names = _BINS[property_name]
        ranges = pd.cut(values.to_numpy(), [0, *edges, np.inf], labels=names)
        table = flags.assign(range=ranges).groupby(["method", "range"], observed=True).sum()
        return table.reindex(self._get_candidates("none"), level="method")

    def _classify_outcomes(self) -> pd.DataFrame:
        gain = self.outcomes["gain"]
        plain, corrected = (self.outcomes[name] < stats.ALPHA for name in ("p_plain", "p_corrected"))
        flags = {
            "datasets": gain.notna(),
            "wins": gain > 0,
            "ties": gain == 0,
            "losses": gain < 0,
            "wins_plain": (gain > 0) & plain,
            "wins_corrected": (gain > 0) & corrected,
            "losses_plain": (gain < 0) & plain,
            "losses_corrected": (gain < 0) & corrected,
            "failed": self.failed.unstack().reindex(gain.index),
        }
        return pd.DataFrame(flags)

    def _get_candidates(self, control: Control) -> list[str]:
        own_labels = self.find_control_labels(control)
        labels = self.get_labels("") if control == "random" else self.get_labels("", "random", "none")
        return [label for label in labels if label not in own_labels]

    def _compute_fold_gains(self, control: Control, candidates: list[str] | None = None) -> pd.DataFrame:
        candidates = self._get_candidates(control) if candidates is None else candidates
        controls = self.find_control_labels(control)
        if not controls:
            raise InputError(f"These results have no control {control!r}. Expected 'none', or a selector that was run.")
        matched = np.column_stack([self._match_control(label, controls) for label in candidates])
        rows = self.scores.index.get_indexer(self.cells.index.get_level_values("dataset"))
        baseline = np.take_along_axis(self.cells[controls].to_numpy(), matched[rows], axis=1)
        return _average_models(self.metadata.sign * (self.cells[candidates] - baseline))

    def _match_control(self, label: str, controls: list[str]) -> np.ndarray:
        """Return, per dataset, the index of the control with the same size or else the nearest column count."""
        sizes = self.metadata.methods["size"]
        same_size = [index for index, option in enumerate(controls) if sizes[option] == sizes[label]]
        if same_size or len(controls) == 1:
            return np.full(len(self.scores), same_size[0] if same_size else 0)
        log_counts = np.log1p(self.selected_counts[[label, *controls]].to_numpy())
        return np.nan_to_num(np.abs(log_counts[:, 1:] - log_counts[:, :1]), nan=np.inf).argmin(axis=1)


def _average_models(cells: pd.DataFrame) -> pd.DataFrame:
    return cells.groupby(level=["dataset", "repeat", "fold"], sort=False).mean()


def combine_comparisons(comparisons: Sequence[Comparison]) -> Comparison:
    """Combine the comparisons of different models. A failure with any model counts as a failure on the dataset."""
    metadata = comparisons[0].metadata
    labels = [label for label in metadata.methods.index if any(label in each.cells for each in comparisons)]

    def stack_field(name: str, fill_value: object = np.nan) -> pd.DataFrame:
        return pd.concat([getattr(each, name).reindex(columns=labels, fill_value=fill_value) for each in comparisons])

    def mask_datasets(table: pd.DataFrame, flags: pd.DataFrame) -> pd.DataFrame:
        by_dataset = flags.groupby(level="dataset").any()
        return table.mask(by_dataset.loc[table.index.get_level_values("dataset")].to_numpy())

    def average_field(name: str) -> pd.DataFrame:
        values = stack_field(name)
        is_missing = values.isna() & stack_field("_has_run_on_dataset", False).to_numpy()
        return mask_datasets(values, is_missing).groupby(level="dataset", sort=False).mean()

    cells = mask_datasets(stack_field("cells"), stack_field("failed", False))
    seconds, counts = average_field("seconds"), average_field("selected_counts")
    ratios = pd.concat([each.test_train_ratio for each in comparisons]).groupby(level=0).first()
    return Comparison(metadata, cells, stack_field("has_run", False), seconds, counts, ratios)
