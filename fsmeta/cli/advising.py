"""Options, progress output and report writing for `fsmeta recommend` and `fsmeta select`."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import Annotated, Any

from typer import Argument, Option
lazy from rich.console import Console
lazy from rich.text import Text

from fsmeta.advise.request import Request
from fsmeta.cli.shared import Options, split_commas
from fsmeta.io.options import ReadOptions
from fsmeta.meta.goals import GOALS
from fsmeta.metrics import METRICS
lazy from fsmeta.advise.recommendation import Recommendation
lazy from fsmeta.advise.recommender import recommend_for_dataset
lazy from fsmeta.data.dataset import Dataset
lazy from fsmeta.data.test_set import load_test_set
lazy from fsmeta.io.writers.output import check_output
lazy from fsmeta.report.advice import write_advice

Source = Annotated[str, Argument(metavar="SOURCE", help="A file, - for standard input, sklearn:NAME or openml:ID.")]
Models = Annotated[list[str] | None, Option("--model", metavar="NAME", help="Repeatable. Default: all known models.")]
GoalName = Annotated[
    str, Option("--goal", metavar="|".join(GOALS), help="The best score, the fewest columns, or all that carry signal.")
]
Tolerance = Annotated[
    float | None, Option("--tolerance", metavar="LOSS", help="The acceptable loss in the metric. Default: 0.005.")
]
MetricName = Annotated[
    str | None,
    Option("--metric", metavar="NAME", help=f"{', '.join(METRICS)}, or a scikit-learn scorer. Default: auc or r2."),
]
Fdr = Annotated[float, Option("--fdr", metavar="RATE", help="The false discovery rate of --goal relevant.")]
TestSource = Annotated[str | None, Option("--test", metavar="FILE", help="Score on this table. It affects no choice.")]
NoMeasure = Annotated[bool, Option("--no-measure", help="Do not cross-validate the advice; faster, but no scores.")]
Budget = Annotated[str | None, Option("--budget", metavar="30s", help="Time limit; more time verifies more folds.")]
MetaModelPath = Annotated[Path | None, Option("--meta-model", metavar="DIR", help="A model from `fsmeta meta train`.")]

OPTIONS: Options = {
    "model": (Models, None),
    "goal": (GoalName, Request.goal),
    "tolerance": (Tolerance, Request.tolerance),
    "metric": (MetricName, Request.metric),
    "fdr": (Fdr, Request.fdr),
    "test": (TestSource, None),
    "no_measure": (NoMeasure, False),
    "budget": (Budget, None),
    "as_json": (Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")], False),
    "report": (Annotated[Path | None, Option("--report", metavar="FILE.html", help="Also write a report.")], None),
    "meta_model": (MetaModelPath, None),
    "seed": (Annotated[int, Option("--seed", metavar="N")], Request.random_state),
    "jobs": (Annotated[int | None, Option("--jobs", metavar="N", help="Threads. Default: one per core.")], None),
}
REPORT_SUFFIXES = (".html", ".htm")
_PROGRESS_DELAY_SECONDS = 2
_PROCESS_OVERHEAD_SECONDS, _REPORT_SECONDS = 0.4, 1.5


def build_request(arguments: Mapping[str, Any]) -> Request:
    fields = {name: arguments[name] for name in ("goal", "tolerance", "metric", "fdr", "meta_model", "budget")}
    models = split_commas(arguments["model"]) or None
    return Request(
        model=models,
        measure=not arguments["no_measure"],
        has_report=arguments["report"] is not None,
        random_state=arguments["seed"],
        n_jobs=arguments["jobs"] or -1,
        **fields,
    )


def compute_recommendation(
    dataset: Dataset, options: ReadOptions, arguments: Mapping[str, Any], start_time: float, log: Callable[[str], None]
) -> Recommendation:
    test_notes: list[str] = []
    test_set = load_test_set(dataset, arguments["test"], options, notes=test_notes) if arguments["test"] else None
    dataset = replace(dataset, notes=[*dataset.notes, *test_notes])
    return recommend_for_dataset(dataset, build_request(arguments), start_time, test_set=test_set, log=log)


def check_output_path(
    path: Path | None, source: str, options: ReadOptions, arguments: Mapping[str, Any], suffixes: Sequence[str]
) -> None:
    """Refuse an output that cannot be written, or that is the source or the test set."""
    for input_source in filter(None, [source, arguments["test"]]):
        if path is not None:
            check_output(path, input_source, options, suffixes)


def get_budget_start(report_path: Path | None) -> float:
    """Return the current time, backdated to reserve part of the budget for start-up, exit and the report."""
    return monotonic() - _PROCESS_OVERHEAD_SECONDS - _REPORT_SECONDS * (report_path is not None)


@contextmanager
def show_progress() -> Iterator[Callable[[str], None]]:
    """Yield a callback that logs steps to standard error: beside a spinner in a terminal, else as delayed lines."""
    start_time, logged_steps = monotonic(), set()

    def log_step(step: str) -> None:
        if monotonic() - start_time > _PROGRESS_DELAY_SECONDS and step not in logged_steps:
            logged_steps.add(step)
            sys.stderr.write(f"{step}...\n")  # One write, so that lines from several threads do not interleave.

    if sys.stderr.isatty():
        with Console(stderr=True).status("Starting") as status:
            yield lambda step: status.update(Text(step))
    else:
        yield log_step
    print(f"Took {monotonic() - start_time:.1f} s.", file=sys.stderr)


def write_report(recommendation: Recommendation, source: str, options: ReadOptions, path: Path | None) -> None:
    if path is not None:
        write_advice(recommendation, source, options, path)
        print(f"Wrote {path}.", file=sys.stderr)
