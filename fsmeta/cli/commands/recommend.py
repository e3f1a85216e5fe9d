"""`fsmeta recommend`"""

import json
import os
import shlex
from pathlib import Path
from typing import Any
lazy from subprocess import list2cmdline

import typer

from fsmeta.cli import advising, reading, server
from fsmeta.cli.shared import add_options
from fsmeta.formatting import sanitize_text
from fsmeta.io.options import ReadOptions
lazy from fsmeta.advise.recommendation import Recommendation
lazy from fsmeta.data.sampled_dataset import SampledDataset

app = typer.Typer()

_UNFORWARDED_OPTIONS = ("model", "test", "as_json", "report", "jobs", "scheduler")  # The others affect the result.


@app.command()
@add_options(advising.OPTIONS, reading.OPTIONS, server.OPTIONS)
def recommend(source: advising.Source, **arguments: Any) -> None:
    """Find out whether selection helps, with which selector, and keeping which columns."""
    start_time = advising.get_budget_start(arguments["report"])
    options = reading.read_options(arguments)
    server.apply_options(arguments)
    with advising.show_progress() as display:
        request = advising.build_request(arguments)
        advising.check_output_path(arguments["report"], source, options, arguments, advising.REPORT_SUFFIXES)
        loading_options = request.constraints.update_options(options)
        dataset = advising.load_source(source, loading_options, request, advising.get_memory_limit(arguments), display)[
            0
        ]
        recommendation = advising.compute_recommendation(
            dataset, loading_options, request, arguments, start_time, display.log_step
        )
    advising.write_report(recommendation, source, loading_options, arguments["report"])
    if arguments["as_json"]:
        print(json.dumps(recommendation.to_dict()))
    else:
        name, *extra_words = _choose_next_command(recommendation, source, arguments["model"] or [])
        print(f"{recommendation}\nNext: {_format_command(name, source, options, arguments, extra_words)}")


def _choose_next_command(recommendation: Recommendation, source: str, models: list[str]) -> list[str]:
    advice, dataset = recommendation.featured_advice, recommendation.dataset
    command = ["recommend", *(word for name in models for word in ("--model", name))]
    if advice.selector != "none" and advice.columns:
        stem = Path(source).name.partition(".")[0] if Path(source).exists() else "table"
        suffix = (
            "parquet" if isinstance(dataset, SampledDataset) else "svmlight" if dataset.columns.is_sparse else "csv"
        )
        return ["select", "--model", advice.model, "-o", f"{stem}-selected.{suffix}"]
    if (goal := recommendation.strategy.next_goal) and dataset.columns.width > 1:
        return ["recommend", "--model", advice.model, "--goal", goal]
    return [*command, "--report", "advice.html"]


def _format_command(name: str, source: str, options: ReadOptions, arguments: dict[str, Any], extra: list[str]) -> str:
    """Format a command line with the same source and non-default options, quoted for the user's shell."""
    words = ["fsmeta", name, f"./{source}" if source.startswith("-") and source != "-" else source]
    changed = {
        key: arguments[key]
        for key, (_, default) in advising.OPTIONS.items()
        if arguments[key] != default and key not in _UNFORWARDED_OPTIONS
    }
    for key, value in (options.get_changed_options() | changed).items():
        flag = "-k" if key == "k" else f"--{key.replace('_', '-')}"
        for item in value if isinstance(value, tuple | list) else [value]:
            words += [flag] if item is True else [flag, str(item)]
    return sanitize_text(list2cmdline(words + extra) if os.name == "nt" else shlex.join(words + extra))
