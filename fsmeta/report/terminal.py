"""The terminal summary of a benchmark."""

import pandas as pd
import rich.box
import rich.table
from rich.console import Console

from fsmeta.exceptions import InputError
from fsmeta.formatting import sanitize_text
from fsmeta.report import findings
from fsmeta.report.benchmark import Benchmark, Directories
from fsmeta.report.comparison import Comparison
from fsmeta.report.noise import build_noise_table
from fsmeta.report.recovery import build_recovery_table
from fsmeta.report.tables import BEST_SELECTOR, DATASETS, GAIN, METHOD, P_HOLM, RANK, RANK_INTERVAL, Column, Table

_MAX_METHODS, _MAX_WARNINGS = 15, 5
_GAIN = [Column("gain", "Gain", "+z.4f"), P_HOLM]


def print_summary(source: Benchmark | Directories, metric: str | None = None) -> None:
    """Print the main findings of a benchmark, or why there are none.

    Parameters
    ----------
    source : Benchmark, path-like or list of path-like
        Results directories are merged, and get one summary for each task type.
    metric : str, optional
        The score column, for directories only. The default is the study's metric.

    Examples
    --------
    >>> from fsmeta.report import print_summary
    >>> print_summary("results")  # doctest: +ELLIPSIS
    benchmark: 1 dataset, 2 methods, 1 model. ...
    """
    benchmarks = [source] if isinstance(source, Benchmark) else Benchmark.read_by_task(source, metric, columns=False)
    for index, benchmark in enumerate(benchmarks):
        print(end="\n" if index else "")
        _print_benchmark(benchmark)


class Printer:
    """Prints text literally, replacing the characters that the terminal cannot encode."""

    def __init__(self) -> None:
        self._console = Console(markup=False, emoji=False, highlight=False)

    def print_text(self, text: str, style: str = "") -> None:
        self._console.print(self._make_encodable(text), style=style, soft_wrap=True)

    def print_table(self, table: Table) -> None:
        grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for column in table.columns:
            grid.add_column(column.title, justify="right" if column.style else "left", overflow="fold")
        for row in table.format_cells(missing_mark="-"):
            grid.add_row(*map(self._make_encodable, row))
        self._console.print()
        self.print_text(table.caption, "bold")
        self._console.print(grid)

    def _make_encodable(self, text: str) -> str:
        return sanitize_text(text).encode(self._console.encoding, "replace").decode(self._console.encoding)


def _print_benchmark(benchmark: Benchmark) -> None:
    printer = Printer()
    print_text, print_table = printer.print_text, printer.print_table
    print_text(f"{benchmark.name}: {findings.format_scope(benchmark)}", "bold")
    if benchmark.optimistic:
        print_text(findings.OPTIMISTIC_DETAIL, "bold red")
    warnings = benchmark.list_warnings()
    for warning in warnings[:_MAX_WARNINGS]:
        print_text(f"Warning: {warning}", "bold yellow")
    if len(warnings) > _MAX_WARNINGS:
        print_text(f"The page that `fsmeta report` writes lists all {len(warnings):,} warnings.", "bold yellow")
    try:
        overall = benchmark.require_scores()
    except InputError as error:
        return print_text(str(error))
    print_table(_build_rank_table(benchmark, overall))
    for line in findings.list_findings(overall):
        print_text(line)
    if benchmark.comparator and overall.can_compare(benchmark.comparator):
        print_table(_build_comparator_table(overall, benchmark.comparator))
        print_text(findings.format_control_test(overall, benchmark.comparator))
    if len(benchmark.by_model) > 1 and len(best := findings.find_best_selectors(benchmark)):
        print_table(Table("best", "Best selector per model, post hoc", best.reset_index(), [*BEST_SELECTOR, *_GAIN]))
    for table in filter(None, (build_recovery_table(benchmark), build_noise_table(benchmark))):
        print_table(table)
    for line in findings.list_caveats(benchmark):
        print_text(f"Note: {line}")


def _build_comparator_table(overall: Comparison, comparator: str) -> Table:
    counts = [Column(key, key.title(), ",.0f") for key in ("wins", "ties", "losses")]
    return Table(
        "comparator",
        f"Against {comparator}",
        overall.versus(comparator).reset_index(),
        [METHOD, *GAIN, *counts, P_HOLM],
    )


def _build_rank_table(benchmark: Benchmark, overall: Comparison) -> Table:
    table = overall.rank_table()
    columns = [METHOD, *[RANK] * (not (overall.is_single_dataset and overall.is_complete))]
    columns += RANK_INTERVAL * (not overall.is_complete and not overall.is_single_dataset)
    columns.append(Column("mean", f"Mean {benchmark.metric_name}", ".4f") if overall.is_complete else DATASETS)
    columns.append(Column("share_kept", "Kept", ".0%"))
    if overall.can_compare("none"):
        table = table.join(overall.versus()[["gain", "p_holm"]])
        columns += _GAIN
    if table["failed"].any():
        columns.append(Column("failed", "Failed", ",.0f"))
    caption = "Mean over models" if len(benchmark.by_model) > 1 else f"Model: {next(iter(benchmark.by_model))}"
    shown = (pd.RangeIndex(len(table)) < _MAX_METHODS) | table.index.isin(overall.get_labels("none"))
    if not shown.all():
        caption += f" ({shown.sum()} of {len(table)} methods; `fsmeta report` writes them all)"
    return Table("ranks", caption, table[shown].reset_index(), columns)
