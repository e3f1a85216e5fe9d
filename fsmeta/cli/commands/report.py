"""`fsmeta report`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from fsmeta.metrics import METRICS
lazy from fsmeta.report import Benchmark, print_summary, write_report

app = typer.Typer()

_METRIC_HELP = f"{', '.join(METRICS)}. [default: the study's own]"


def _split_labels(values: list[str] | None) -> list[str]:
    """Split at the commas outside parentheses, since a label such as `anova (b, 2)` can have one."""
    return [label.strip() for value in values or () for label in re.split(r",(?![^()]*\))", value) if label.strip()]


@app.command()
def report(
    directories: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Results of `fsmeta bench` or `pull`. Several are merged.")
    ],
    metric: Annotated[str | None, typer.Option(metavar="NAME", help=_METRIC_HELP)] = None,
    versus: Annotated[
        str | None, typer.Option(metavar="SELECTOR", help="Also test every method against this selector.")
    ] = None,
    selectors: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Report only these selectors, and no selection.")
    ] = None,
    models: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Report only these models.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The output directory. [default: report in the first DIR]")
    ] = None,
    summary_only: Annotated[bool, typer.Option("--summary-only", help="Print the summary and write nothing.")] = False,
) -> None:
    """Summarize a benchmark, and write a page with its figures and tables."""
    benchmarks = Benchmark.read_by_task(
        directories,
        metric,
        columns=not summary_only,
        selectors=_split_labels(selectors),
        models=_split_labels(models),
        versus=versus,
    )
    if not any(benchmark.overall for benchmark in benchmarks):
        benchmarks[0].require_scores()
    output_directory = out or directories[0] / "report"
    for index, benchmark in enumerate(benchmarks):
        typer.echo(nl=index > 0)
        print_summary(benchmark)
        if benchmark.overall and not summary_only:
            page = write_report(
                benchmark, output_directory / benchmark.task if len(benchmarks) > 1 else output_directory
            )
            typer.echo(f"\nWrote {page}, with SVG, CSV and LaTeX files beside it.")
