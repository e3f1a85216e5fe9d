"""`fsmeta select`"""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option, Typer

from fsmeta.cli import advising, reading, server
from fsmeta.cli.shared import add_options
from fsmeta.exceptions import InputError, format_names
lazy from fsmeta.advise.choice import choose_columns
lazy from fsmeta.advise.models import infer_model_task
lazy from fsmeta.advise.text.formatting import format_table, wrap_paragraphs
lazy from fsmeta.advise.text.sentences import describe_dataset, describe_units, list_warnings
lazy from fsmeta.data.selection.saved import build_selection
lazy from fsmeta.data.sources import load_with_source_table
lazy from fsmeta.io.writers.output import OUTPUT_SUFFIXES, infer_output_types, write_columns

app = Typer()


@app.command()
@add_options(advising.OPTIONS, reading.OPTIONS, server.OPTIONS)
def select(
    source: advising.Source,
    output_path: Annotated[Path, Option("--out", "-o", metavar="FILE", help="The output: .csv, .parquet or .xlsx.")],
    selector: Annotated[str | None, Option(metavar="NAME", help="Use this selector, not the advised one.")] = None,
    save: Annotated[
        Path | None, Option(metavar="SELECTION.json", help="Save the selection for `fsmeta apply`.")
    ] = None,
    **arguments: Any,
) -> None:
    """Write every row with the selected columns, the target and the columns named with --keep."""
    as_json, report_path = arguments["as_json"], arguments["report"]
    start_time = advising.get_budget_start(report_path)
    options = reading.read_options(arguments)
    server.apply_options(arguments)
    with advising.show_progress() as log:
        request = advising.build_request(arguments, selector)
        advising.check_output_path(output_path, source, options, arguments, OUTPUT_SUFFIXES)
        advising.check_output_path(report_path, source, options, arguments, advising.REPORT_SUFFIXES)
        advising.check_output_path(save, source, options, arguments, [".json"])
        paths = [path.resolve() for path in (output_path, report_path, save) if path is not None]
        if len(set(paths)) < len(paths):
            raise InputError("--out, --report and --save must be different files; one would overwrite another.")
        log("Reading")
        loading_options = request.constraints.update_options(options)
        dataset, source_table = load_with_source_table(source, loading_options, infer_model_task(request.model))
        recommendation = advising.compute_recommendation(
            dataset, loading_options, request, arguments["test"], start_time, log
        )
        choice, dataset = choose_columns(recommendation, request.model is not None), recommendation.dataset
        log("Writing")
        selection = build_selection(dataset, recommendation.summaries, choice.columns, choice.selector)
        written = write_columns(source_table, selection.written, output_path)
        if save is not None:
            replace(selection, written=written, types=infer_output_types(source_table, written)).save_to(save)
    advising.write_report(recommendation, source, loading_options, report_path)
    if as_json:
        output = {"output": str(output_path), "selector": choice.selector, "written": written}
        print(json.dumps(recommendation.to_dict() | output))
        return
    width = len(recommendation.space.names)
    paragraphs = [
        *list_warnings(recommendation),
        f"Wrote {len(source_table.frame):,} rows and {len(written):,} columns to {output_path}.",
        f"Kept {len(choice.columns):,} of {width:,} {choice.reason}: {format_names(choice.columns)}.",
        " ".join([describe_dataset(dataset, recommendation.row_count), *dataset.notes]),
        *recommendation.notes,
    ]
    headline, units = recommendation.strategy.format_headline(recommendation), describe_units(recommendation)
    lines = [*wrap_paragraphs(paragraphs), "", *wrap_paragraphs([headline]), *format_table(recommendation)]
    print("\n".join([*lines, *wrap_paragraphs([units])]))
