"""A leaderboard: one rank for each selector, over all sizes and models, with each family of datasets counted once."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import pandas as pd

from fsmeta.exceptions import format_names
from fsmeta.formatting import format_count
from fsmeta.report import findings
from fsmeta.report.benchmark import Benchmark
from fsmeta.report.comparison import BenchmarkMetadata, Comparison
from fsmeta.report.tables import GAIN, P_HOLM, RANK, RANK_INTERVAL, VERDICT, Column, Table, make_file_stems
from fsmeta.report.terminal import Printer
lazy from fsmeta.report import rank_figures
lazy from fsmeta.report.export import render_block_files, write_files
lazy from fsmeta.report.page import Block, Chart, PageSection, render_page
lazy from fsmeta.report.svg import to_svg

TITLE = "Leaderboard"
METHOD_TEXT = (
    "A selector's score on a family is its mean over the folds, sizes and models, on the table as it is and padded "
    "with noise. Rank is the expected rank on a family, from a Bradley-Terry fit, and its 95% interval comes from a "
    "bootstrap of families. A failure loses its family. Gains are over no selection (none), which keeps all columns."
)


class Leaderboard:
    """The selectors of a `benchmark` of one task."""

    def __init__(self, benchmark: Benchmark) -> None:
        self.benchmark, self.task = benchmark, benchmark.task
        self._by_dataset = _average_over_sizes(benchmark.require_scores())
        self.comparison = _group_by_family(self._by_dataset)

    @cached_property
    def standings(self) -> pd.DataFrame:
        """By selector, best first: its `position`, its rank with an interval, and its gains over no selection."""
        ranking = self.comparison.bradley_terry_ranking
        gains = self._by_dataset.gains()
        is_padded = self.benchmark.datasets["column_kinds"].notna()[gains.index]
        table = {
            "position": ranking.average.rank(method="min"),
            "rank": ranking.average,
            **ranking.intervals,
            "gain_plain": gains[~is_padded].mean(),
            "gain_padded": gains[is_padded].mean(),
            "share_kept": self._by_dataset.rank_table()["share_kept"],
            "failed": self.comparison.failed.sum(),
        }
        return pd.DataFrame(table, index=ranking.average.index).rename_axis("method")

    def compare_selector(self, selector: str) -> pd.DataFrame:
        """Test `selector` against each other one, over families. Positive gains and wins are those of `selector`."""
        table = self.comparison.versus(selector, list(self.standings.index.drop(selector)))
        table = table.rename(columns={"wins": "losses", "losses": "wins", "low": "high", "high": "low"})
        signed = ["gain", "median_gain", "rank_biserial", "low", "high"]
        table[signed] = 0 - table[signed]
        return table.assign(verdict=findings.get_verdicts(self.comparison, table))

    def describe_selector(self, selector: str) -> str:
        if selector not in self.standings.index:
            return f"{selector} has no rank for {self.task}, which it does not support."
        row, verdicts = self.standings.loc[selector], self.compare_selector(selector)["verdict"]
        better, worse = (format_names(verdicts.index[verdicts == each], 6) for each in ("better", "worse"))
        text = f"{selector} ranks {row['position']:.0f} of {len(self.standings)} for {self.task}."
        if row["failed"]:
            reason = self.benchmark.results.query("selector == @selector and status != 'ok'")["reason"].head(1)
            text += f" It failed on {row['failed']:.0f} of {len(self.comparison.scores)} families: {reason.str.cat()}."
        return f"{text} Significantly better than: {better or 'no rival'}. Worse than: {worse or 'no rival'}."

    def build_standings_table(self) -> Table:
        columns = [Column("position", "#", ".0f"), Column("method", "Selector"), RANK, *RANK_INTERVAL]
        columns += [Column("gain_plain", "Gain", "+z.4f"), Column("gain_padded", "Padded", "+z.4f")]
        columns += [Column("share_kept", "Kept", ".0%")]
        columns += [Column("failed", "Failed", ".0f")] * bool(self.standings["failed"].any())
        caption = f"{self.task.title()}: {self.benchmark.metric_name} on {len(self.comparison.scores)} families"
        return Table(f"{self.task}-leaderboard", caption, self.standings.reset_index(), columns)

    def build_rank_chart(self, featured: Sequence[str] = ()) -> Chart:
        caption = f"Expected rank for {self.task}, with its 95% interval."
        return Chart(f"{self.task}-ranks", caption, to_svg(rank_figures.plot_ranks(self.standings, featured)))

    def iter_comparison_blocks(self, selector: str, stem: str) -> Iterator[Block]:
        table, name = self.compare_selector(selector), f"{self.task}-{stem}-versus-rivals"
        title = f"Gain of {selector} in {self.benchmark.metric_name}"
        caption = f"{title} over each rival, and its 95% interval. Filled: significant after Holm's correction."
        yield Chart(name, caption, to_svg(rank_figures.plot_intervals(table, title)))
        counts = [Column(key, key.title(), ".0f") for key in ("wins", "ties", "losses")]
        columns = [Column("method", "Rival"), *GAIN, *counts, Column("p", "p", "p"), P_HOLM, VERDICT]
        caption = (
            f"{title} over each rival, on {len(self.comparison.scores)} families: Wilcoxon's signed-rank test, "
            f"with Holm's correction for {format_count(table['p'].count(), 'comparison')}."
        )
        yield Table(name, caption, table.reset_index(), columns)


def read_leaderboards(directory: str | os.PathLike[str]) -> list[Leaderboard]:
    """Return one leaderboard for each task in a results directory."""
    return [Leaderboard(benchmark) for benchmark in Benchmark.read_by_task(directory, columns=False)]


def write_leaderboards(leaderboards: Sequence[Leaderboard], featured: Sequence[str], directory: Path) -> Path:
    """Write a page, with each `featured` selector against its rivals, and its figures and tables as files."""
    sections, stems = [], make_file_stems(featured)
    for board in leaderboards:
        blocks: list[Block] = [board.describe_selector(selector) for selector in featured]
        blocks += [board.build_rank_chart(featured), board.build_standings_table()]
        for selector in board.standings.index.intersection(featured):
            blocks += board.iter_comparison_blocks(selector, stems[selector])
        sections.append(PageSection(board.task.title(), [*blocks, *board.benchmark.notes]))
    page = render_page(TITLE, sections, lead=METHOD_TEXT, files=True)
    return write_files(dict(render_block_files(sections)), page, directory)


def print_leaderboards(leaderboards: Sequence[Leaderboard], featured: Sequence[str], page: Path) -> None:
    printer = Printer()
    for board in leaderboards:
        if not featured or board.standings.index.isin(featured).any():
            printer.print_table(board.build_standings_table())
    printer.print_text(METHOD_TEXT)
    printer.print_text(f"Wrote {page}, with SVG, CSV and LaTeX files beside it.")
    for selector in featured:
        for board in sorted(leaderboards, key=lambda board: selector in board.standings.index):
            printer.print_text(board.describe_selector(selector), "bold")


def _average_over_sizes(comparison: Comparison) -> Comparison:
    """Return a comparison whose methods are selectors, each with its mean over its sizes."""
    methods = comparison.metadata.methods

    def average_sizes(table: pd.DataFrame) -> pd.DataFrame:
        return table.T.groupby(methods["selector"].rename("method"), sort=False).mean(skipna=False).T

    pooled = methods.drop_duplicates("selector").assign(size="mean")
    metadata = comparison.metadata._replace(methods=pooled.set_axis(pd.Index(pooled["selector"], name="method")))
    cells, has_run, seconds, counts = (
        average_sizes(getattr(comparison, name)) for name in ("cells", "has_run", "seconds", "selected_counts")
    )
    return Comparison(metadata, cells, has_run == 1, seconds, counts, comparison.test_train_ratio)


def _group_by_family(comparison: Comparison) -> Comparison:
    """Return a comparison whose datasets are families. Each pair of a model and a member takes a model's role."""
    methods, datasets, sign = comparison.metadata
    families = datasets["family"].rename("dataset")

    def move_members(table: pd.DataFrame) -> pd.DataFrame:
        keys = table.index.to_frame(index=False)
        keys = keys.assign(model=keys["model"] + " on " + keys["dataset"], dataset=keys["dataset"].map(families))
        return table.set_axis(pd.MultiIndex.from_frame(keys))

    def average_members[Values: (pd.DataFrame, pd.Series)](table: Values) -> Values:
        return table.groupby(families.reindex(table.index), sort=False).mean()

    cells = move_members(comparison.cells)
    has_failed = average_members(comparison.failed) > 0
    return Comparison(
        BenchmarkMetadata(methods, datasets.groupby(families, sort=False).first(), sign),
        cells.mask(has_failed.loc[cells.index.get_level_values("dataset")].to_numpy()),
        move_members(comparison.has_run),
        average_members(comparison.seconds),
        average_members(comparison.selected_counts),
        average_members(comparison.test_train_ratio),
    )
