"""Options, progress output and report writing for `fsmeta recommend` and `fsmeta select`."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import Annotated, Any

from typer import Argument, Option
lazy from joblib import effective_n_jobs

from fsmeta.advise.request import Request
from fsmeta.cli.shared import Options, make_option, split_commas
from fsmeta.io.constraints import Constraints, read_costs, read_feature_groups
from fsmeta.io.limits import (
    DEFAULT_MEMORY,
    MemoryLimit,
    count_spare_cells,
    count_sparse_cells,
    reserve_cells,
    resolve_memory_limit,
)
from fsmeta.io.options import ReadOptions
from fsmeta.meta.goals import GOALS
from fsmeta.metrics import METRICS
lazy from fsmeta.advise.limits import WorkLimits
lazy from fsmeta.advise.models import infer_model_task
lazy from fsmeta.advise.preparation import prepare_run
lazy from fsmeta.advise.recommendation import Recommendation
lazy from fsmeta.advise.recommender import complete_run
lazy from fsmeta.data.dataset import Dataset
lazy from fsmeta.data.file_dataset import build_svmlight_dataset
lazy from fsmeta.data.sampled_dataset import load_sample
lazy from fsmeta.data.sources import get_dataset_name, load_with_source_table
lazy from fsmeta.data.test_set import load_test_set
lazy from fsmeta.execution.memory import read_memory_capacity
lazy from fsmeta.execution.progress import StepDisplay, StepLog
lazy from fsmeta.io.source_table import SourceTable
lazy from fsmeta.io.sparse_table import SparseTable
lazy from fsmeta.io.streams.opening import BoundedSource, LargeTable, open_large_table
lazy from fsmeta.io.streams.svmlight import is_svmlight_file, read_svmlight_file
lazy from fsmeta.io.writers.output import check_output
lazy from fsmeta.report.advice import write_advice

Source = Annotated[
    str,
    Argument(
        metavar="SOURCE", help="A file, a directory of Parquet parts, - for standard input, sklearn:NAME or openml:ID."
    ),
]
Models = Annotated[list[str] | None, Option("--model", metavar="NAME", help="Repeatable. Default: all known models.")]
GoalName = Annotated[
    str, Option("--goal", metavar="|".join(GOALS), help="The best score, the fewest columns, or all that carry signal.")
]
Tolerance = Annotated[
    float | None, Option("--tolerance", metavar="LOSS", help="The acceptable loss in the metric. Default: up to 0.005.")
]
MetricName = Annotated[
    str | None,
    Option(
        "--metric", metavar="NAME", help=f"{', '.join(METRICS)}, or a scikit-learn scorer. Default: auc, r2 or c_index."
    ),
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
    "k": (Annotated[str | None, Option("-k", metavar="N", help="Keep at most N columns, or this fraction.")], None),
    "require": make_option(list[str], "COL,...", "Always keep these in the model, and choose the others given them."),
    "feature_groups": make_option(Path, "FILE", "A table `column,group`. Each group is kept or dropped whole."),
    "costs": make_option(Path, "FILE", "A table `name,cost` of columns or groups. --goal compact minimizes the cost."),
    "max_cost": make_option(float, "X", "The highest total cost of the kept columns."),
    "max_correlation": make_option(float, "R", "The strongest association between two kept columns."),
    "adjust": make_option(list[str], "COL,...", "Covariates: --goal relevant tests each column given them."),
    "exposure": make_option(str, "COL", "The target is a count or amount over this exposure."),
    "test": (TestSource, None),
    "no_measure": (NoMeasure, False),
    "budget": (Budget, None),
    "as_json": (Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")], False),
    "report": (Annotated[Path | None, Option("--report", metavar="FILE.html", help="Also write a report.")], None),
    "meta_model": (MetaModelPath, None),
    "seed": (Annotated[int, Option("--seed", metavar="N")], Request.random_state),
    "jobs": (Annotated[int | None, Option("--jobs", metavar="N", help="Threads. Default: one per core.")], None),
    "scheduler": make_option(str, "URL", "Run the fits on the Dask cluster at this address."),
    "memory": make_option(str, "3GB", "Stream a table that would need more memory. Default: 3GB."),
}
REPORT_SUFFIXES = (".html", ".htm")
_PROCESS_OVERHEAD_SECONDS, _REPORT_SECONDS = 0.4, 1.5


def build_request(arguments: Mapping[str, Any], selector: str | None = None) -> Request:
    fields = {
        name: arguments[name] for name in ("goal", "tolerance", "metric", "fdr", "meta_model", "budget", "scheduler")
    }
    models = split_commas(arguments["model"]) or None
    constraints = Constraints(
        **{name: arguments[name] for name in ("k", "max_cost", "max_correlation", "exposure")},
        require=split_commas(arguments["require"]) or [],
        adjust=split_commas(arguments["adjust"]) or [],
        feature_groups=read_feature_groups(arguments["feature_groups"]) if arguments["feature_groups"] else {},
        costs=read_costs(arguments["costs"]) if arguments["costs"] else {},
    )
    return Request(
        model=models,
        measure=not arguments["no_measure"],
        has_report=arguments["report"] is not None,
        random_state=arguments["seed"],
        n_jobs=arguments["jobs"] or -1,
        constraints=constraints,
        selector=selector,
        **fields,
    )


def get_memory_limit(arguments: Mapping[str, Any]) -> MemoryLimit:
    return resolve_memory_limit(arguments["memory"], read_memory_capacity())


def load_source(
    source: str, options: ReadOptions, request: Request, memory: MemoryLimit, display: StepDisplay
) -> tuple[Dataset, SourceTable | LargeTable | SparseTable]:
    """Return the dataset and the table, from which it is a sample if that exceeds `memory`."""
    display.log_step("Reading")
    model_task = infer_model_task(request.model)
    name = get_dataset_name(source)
    if is_svmlight_file(source, options):
        sparse_table = read_svmlight_file(source, memory)
        return build_svmlight_dataset(sparse_table, name, options, model_task, memory), sparse_table
    if (table := open_large_table(source, options, memory)) is None:
        return load_with_source_table(source, options, model_task)
    return load_sample(table, name, options, model_task, request.random_state, display.track_step), table


def compute_recommendation(
    dataset: Dataset,
    options: ReadOptions,
    request: Request,
    arguments: Mapping[str, Any],
    start_time: float,
    log: StepLog,
) -> Recommendation:
    test_notes: list[str] = []
    memory, cell_count = get_memory_limit(arguments), dataset.columns.values.size
    if dataset.columns.is_sparse:
        cell_count = count_sparse_cells(dataset.columns.n_rows, dataset.columns.width, cell_count)
    test = arguments["test"] and BoundedSource(
        arguments["test"], reserve_cells(memory, cell_count), request.random_state
    )
    test_set = load_test_set(dataset, test, options, notes=test_notes) if test else None
    max_jobs = count_spare_cells(memory) // min(cell_count, WorkLimits.encoded_cells)  # Each thread copies its fold.
    if max_jobs < effective_n_jobs(request.n_jobs):
        request = replace(request, n_jobs=max(max_jobs, 1))
    dataset = replace(dataset, notes=[*dataset.notes, *test_notes])
    run = prepare_run(dataset, request, test_set)
    if memory.target < DEFAULT_MEMORY:  # Each fold of a search holds a copy of the table.
        limits = replace(run.problem.limits, search_cells=count_spare_cells(memory))
        run = replace(run, problem=replace(run.problem, limits=limits))
    return complete_run(run, start_time, log)


def check_output_path(
    path: Path | None, source: str, options: ReadOptions, arguments: Mapping[str, Any], suffixes: Sequence[str]
) -> None:
    """Refuse an output that cannot be written, or that is one of the inputs."""
    for input_source in filter(
        None, [source, *(arguments[key] and str(arguments[key]) for key in ("test", "costs", "feature_groups"))]
    ):
        if path is not None:
            check_output(path, input_source, options, suffixes)


def get_budget_start(report_path: Path | None) -> float:
    """Return the current time, backdated to reserve part of the budget for start-up, exit and the report."""
    return monotonic() - _PROCESS_OVERHEAD_SECONDS - _REPORT_SECONDS * (report_path is not None)


@contextmanager
def show_progress() -> Iterator[StepDisplay]:
    start_time = monotonic()
    with StepDisplay() as display:
        yield display
    print(f"Took {monotonic() - start_time:.1f} s.", file=sys.stderr)


def write_report(recommendation: Recommendation, source: str, options: ReadOptions, path: Path | None) -> None:
    if path is not None:
        write_advice(recommendation, source, options, path)
        print(f"Wrote {path}.", file=sys.stderr)
