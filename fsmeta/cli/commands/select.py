"""`fsmeta select`"""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option, Typer

from fsmeta.cli import advising, reading, server
from fsmeta.cli.shared import add_options
from fsmeta.exceptions import InputError, format_names
from fsmeta.io.limits import MIN_SAMPLE_ROWS
lazy from fsmeta.advise.choice import choose_columns
lazy from fsmeta.advise.text.formatting import format_table, wrap_paragraphs
lazy from fsmeta.advise.text.sentences import describe_dataset, describe_units, list_warnings
lazy from fsmeta.data.sampled_dataset import SampledDataset
lazy from fsmeta.data.selection.saved import build_selection
lazy from fsmeta.io.source_table import SourceTable
lazy from fsmeta.io.sparse_table import SparseTable
lazy from fsmeta.io.writers.output import (
    OUTPUT_SUFFIXES,
    check_output_size,
    infer_output_types,
    write_columns,
    write_sparse_columns,
)

app = Typer()


@app.command()
@add_options(advising.OPTIONS, reading.OPTIONS, server.OPTIONS)
def select(
    source: advising.Source,
    output_path: Annotated[Path, Option("--out", "-o", metavar="FILE", help="A .csv, .parquet, .xlsx or .svmlight.")],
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
    with advising.show_progress() as display:
        request = advising.build_request(arguments, selector)
        advising.check_output_path(output_path, source, options, arguments, OUTPUT_SUFFIXES)
        advising.check_output_path(report_path, source, options, arguments, advising.REPORT_SUFFIXES)
        advising.check_output_path(save, source, options, arguments, [".json"])
        paths = [path.resolve() for path in (output_path, report_path, save) if path is not None]
        if len(set(paths)) < len(paths):
            raise InputError("--out, --report and --save must be different files; one would overwrite another.")
        loading_options = request.constraints.update_options(options)
        memory = advising.get_memory_limit(arguments)
        dataset, table = advising.load_source(source, loading_options, request, memory, display)
        if isinstance(dataset, SampledDataset):
            check_output_size(output_path, dataset.table_row_count)
        recommendation = advising.compute_recommendation(
            dataset, loading_options, request, arguments, start_time, display.log_step
        )
        choice, dataset = choose_columns(recommendation, request.model is not None), recommendation.dataset
        display.log_step("Writing", 0)
        selection = build_selection(dataset, recommendation.summaries, choice.columns, choice.selector)
        if isinstance(table, SparseTable):
            written, row_count, types = selection.written, len(table), dict[str, str]()
            write_sparse_columns(table, written, output_path, source)
        elif isinstance(table, SourceTable):
            written, row_count = write_columns(table, selection.written, output_path), len(table.frame)
            types = infer_output_types(table, written) if save else {}
        else:
            assert isinstance(dataset, SampledDataset)
            export = selection.plan_export(table.stream, dataset.parsed_names)
            written = list(export.names)
            row_count, _, types = export.write_to(output_path, MIN_SAMPLE_ROWS, [], display.track_step)
        if save is not None:
            replace(selection, written=written, types=types).save_to(save)
    advising.write_report(recommendation, source, loading_options, report_path)
    if as_json:
        output = {"output": str(output_path), "selector": choice.selector, "written": written}
        print(json.dumps(recommendation.to_dict() | output))
        return
    width = len(recommendation.space.names)
    paragraphs = [
        *list_warnings(recommendation),
        f"Wrote {row_count:,} rows and {len(written):,} columns to {output_path}.",
        f"Kept {len(choice.columns):,} of {width:,} {choice.reason}: {format_names(choice.columns)}.",
        " ".join([describe_dataset(dataset, recommendation.row_count), *dataset.notes]),
        *recommendation.notes,
    ]
    headline, units = recommendation.strategy.format_headline(recommendation), describe_units(recommendation)
    lines = [*wrap_paragraphs(paragraphs), "", *wrap_paragraphs([headline]), *format_table(recommendation)]
    print("\n".join([*lines, *wrap_paragraphs([units])]))
