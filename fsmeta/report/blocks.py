"""The figures and tables of one comparison, with their captions."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure

from fsmeta.report import findings, gain_figures, rank_figures, stats
from fsmeta.report.benchmark import Benchmark
from fsmeta.report.comparison import Comparison, Control
from fsmeta.report.page import Block, Chart
from fsmeta.report.svg import to_svg
from fsmeta.report.tables import DATASETS, GAIN, METHOD, P_HOLM, RANK, RANK_INTERVAL, VERDICT, Column, Table

WINS = [
    DATASETS,
    Column("wins", "Wins", ",.0f"),
    Column("win_share", "Rate", ".0%"),
    Column("wins_plain", "Sig. wins, plain", ",.0f"),
    Column("plain_share", "Rate", ".0%"),
    Column("wins_corrected", "Sig. wins, corrected", ",.0f"),
    Column("corrected_share", "Rate", ".0%"),
    Column("ties", "Ties", ",.0f"),
    Column("losses", "Losses", ",.0f"),
    Column("losses_plain", "Sig. losses, plain", ",.0f"),
    Column("losses_corrected", "Sig. losses, corrected", ",.0f"),
]

_MAX_FEATURED_METHODS = 5
_MAX_EXPANDED_ROWS = 16
_WIN_RATES = {"win_share": "wins", "plain_share": "wins_plain", "corrected_share": "wins_corrected"}
_PROPERTY_TITLES = {"width": "Columns", "dimensionality": "Columns per row"}


class BlockBuilder:
    """A builder of page blocks whose file names start with `prefix`."""

    def __init__(self, benchmark: Benchmark, comparison: Comparison, prefix: str = "") -> None:
        self.comparison, self.prefix = comparison, prefix
        self.warning = findings.OPTIMISTIC if benchmark.optimistic else ""
        self.metric = benchmark.metric_name
        self.gain_title = f"{'Gain' if benchmark.metadata.sign > 0 else 'Decrease'} in {self.metric}"
        self.controls = comparison.get_labels("none", "random")
        self.units = "folds" if comparison.is_single_dataset else "datasets"

    def make_chart(self, name: str, caption: str, figure: Figure) -> Chart:
        return Chart(self.prefix + name, caption, to_svg(figure, self.warning))

    def make_table(self, name: str, caption: str, frame: pd.DataFrame, columns: list[Column]) -> Table:
        return Table(self.prefix + name, caption, frame.reset_index(), columns, len(frame) > _MAX_EXPANDED_ROWS)

    def make_win_table(self, name: str, caption: str, wins: pd.DataFrame, columns: list[Column]) -> Table:
        rates = {rate: wins[count] / wins["datasets"] for rate, count in _WIN_RATES.items()}
        return self.make_table(name, caption, wins.assign(**rates), columns)

    def build_ranks(self) -> Iterator[Block]:
        ranking, table = self.comparison.ranking, self.comparison.rank_table()
        if ranking.test:
            yield findings.format_friedman_test(ranking)
            caption = "Average ranks, best at the left. Methods joined by a bar do not differ in Nemenyi's test."
            figure = rank_figures.critical_difference(ranking.average, ranking.distance, self.controls)
            yield self.make_chart("critical-difference", caption, figure)
        if not (is_complete := self.comparison.is_complete):
            caption = "Expected ranks from a Bradley-Terry fit, with their 95% intervals."
            yield self.make_chart("ranks", caption, rank_figures.plot_ranks(table))
        means = [Column("mean", f"Mean {self.metric}", ".4f"), Column("median", "Median", ".4f")]
        columns = [METHOD, RANK, *(means if is_complete else [*RANK_INTERVAL, DATASETS])]
        columns.append(Column("share_kept", "Columns kept", ".0%"))
        if table["failed"].any():
            columns.append(Column("failed", "Datasets failed", ",.0f"))
            columns += [Column("rank_where_run", "Rank where run", ".2f")] * is_complete
        yield self.make_table("ranks", "Average ranks and scores.", table, columns)

    def build_distributions(self) -> Iterator[Block]:
        comparison = self.comparison
        if comparison.is_complete:
            scores = comparison.folds if comparison.is_single_dataset else comparison.scores
            figure = rank_figures.box_plot(scores[comparison.ranking.average.index], self.metric, self.controls)
            caption = f"Scores over {self.units}, in order of rank: quartiles, median (line) and mean (diamond)."
            yield self.make_chart("scores", caption, figure)
        if comparison.can_compare("none") and not comparison.is_single_dataset and comparison.gains().count().any():
            caption = "Gains over no selection, which remove the differences in difficulty between datasets."
            figure = rank_figures.box_plot(comparison.gains(), self.gain_title, self.controls, zero=True)
            yield self.make_chart("gains", caption, figure)

    def build_control_test(self, control: Control, with_chart: bool = True) -> Iterator[Block]:
        comparison, baseline = self.comparison, findings.CONTROLS.get(control, control)
        name = f"versus-{control if control in findings.CONTROLS else 'rival'}"
        yield findings.format_control_test(comparison, control)
        table = comparison.versus(control)
        table["verdict"] = findings.get_verdicts(comparison, table)
        if with_chart:
            caption = f"Mean gain over {baseline} and its 95% interval. Filled: significant after Holm's correction."
            figure = rank_figures.plot_intervals(table, f"{self.gain_title} over {baseline}")
            yield self.make_chart(name, caption, figure)
        columns = [METHOD, *GAIN, Column("median_gain", "Median", "+z.4f")]
        columns += [Column("pairs", self.units.title(), ",.0f")] * (not comparison.is_complete)
        columns += [Column(key, key.title(), ",.0f") for key in ("wins", "ties", "losses")]
        columns += [Column("rank_biserial", "Effect", "+z.2f"), Column("p", "p", "p"), P_HOLM, VERDICT]
        test = "corrected t-test" if comparison.is_single_dataset else "Wilcoxon's test"
        caption = f"Against {baseline}: {test} over {self.units}. The effect is the rank-biserial correlation."
        yield self.make_table(name, caption, table, columns)

    def build_times(self) -> Iterator[Block]:
        comparison, table = self.comparison, self.comparison.build_time_table()
        columns = [METHOD, Column("median_seconds", "Median seconds", ".3g")]
        if len(table) == 1:
            yield self.make_table("times", "Time to select.", table[["median_seconds"]], columns)
            return
        if table["median_seconds"].notna().any():
            yield findings.format_pareto_front(comparison)
            caption = "Score against time. Blue: Pareto-optimal selectors."
            yield self.make_chart("score-against-time", caption, rank_figures.plot_score_against_time(table))
            if comparison.time_ranking.test:
                rescaled = stats.rescale_times(comparison.seconds[table.index])
                figure = rank_figures.box_plot(rescaled, "Rescaled time: 0 is the slowest, 1 the fastest")
                yield self.make_chart("times", "Time to select, rescaled within each dataset.", figure)
                ranking = comparison.time_ranking
                yield findings.format_friedman_test(ranking)
                figure = rank_figures.critical_difference(ranking.average, ranking.distance)
                yield self.make_chart("time-critical-difference", "Average ranks by time, fastest at the left.", figure)
        columns += [Column("rescaled_time", "Rescaled", ".3f"), Column("time_rank", "Time rank", ".2f")]
        columns += [Column("rank", "Score rank", ".2f"), Column("pareto", "Pareto-optimal")]
        if comparison.time_ranking.test:
            columns += [Column("best_on_time", "Best group: time"), Column("best_on_score", "Best group: score")]
        yield self.make_table("times", "Time to select. The controls are not ranked by time.", table, columns)

    def build_sizes(self) -> Iterator[Block]:
        comparison = self.comparison
        means = comparison.rank_table()[["share_kept", "mean"]].assign(columns_kept=comparison.selected_counts.median())
        table = comparison.metadata.methods[["selector", "size"]].join(means, how="inner")
        columns = [Column("selector", "Selector"), Column("size", "Size"), Column("share_kept", "Mean fraction", ".0%")]
        columns += [Column("columns_kept", "Median columns", ",.1f")]
        columns += [Column("mean", f"Mean {self.metric}", ".4f")] * comparison.is_complete
        # Gains are paired, so failures on difficult datasets do not inflate a method's mean.
        if paired := comparison.can_compare("none"):
            table["gain"] = comparison.gains().mean()
            columns.append(GAIN[0])
        value, title = ("gain", f"{self.gain_title} over no selection") if paired else ("mean", f"Mean {self.metric}")
        if len(points := table.dropna(subset=["share_kept", value])):
            figure = gain_figures.plot_size_curves(points, value, title, zero=paired)
            yield self.make_chart("sizes", "Score against subset size. A line joins the sizes of one selector.", figure)
        yield self.make_table("sizes", "Score at each size.", table, columns)

    def build_wins(self) -> Iterator[Block]:
        comparison = self.comparison
        if not comparison.can_compare("none"):
            return
        if comparison.is_single_dataset:
            columns = [METHOD, GAIN[0], *(Column(f"p_{test}", f"p ({test})", "p") for test in ("plain", "corrected"))]
            yield self.make_table("t-tests", "Unadjusted t-tests against no selection.", comparison.outcomes, columns)
            return
        table = comparison.wins()
        yield self.make_chart("wins", "Wins and losses, with t-tests over folds.", gain_figures.wins(table))
        yield self.make_win_table("wins", "Wins against no selection.", table, [METHOD, *WINS])
        featured = list(table.index[:_MAX_FEATURED_METHODS])
        figure = gain_figures.gain_curves(comparison.gains(), featured, self.gain_title)
        yield self.make_chart("gain-curves", "Sorted gains over no selection, with the best-ranked in color.", figure)
        tables = {key: counts for key in _PROPERTY_TITLES if len(counts := comparison.count_wins_by(key))}
        if tables:
            figure = gain_figures.plot_wins_by_shape({_PROPERTY_TITLES[key]: tables[key] for key in tables}, featured)
            yield self.make_chart("wins-by-shape", "Fraction of datasets won, by width and by dimensionality.", figure)
        for key, counts in tables.items():
            columns = [METHOD, Column("range", _PROPERTY_TITLES[key]), *WINS[:7]]
            yield self.make_win_table(f"wins-by-{key}", f"Wins by {key}.", counts, columns)
