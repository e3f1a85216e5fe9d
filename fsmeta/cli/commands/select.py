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
lazy from fsmeta.advise.model_context import infer_model_task
lazy from fsmeta.advise.text.formatting import describe_dataset, format_leakage_warning, format_table, wrap_paragraphs
lazy from fsmeta.advise.text.headline import format_headline
lazy from fsmeta.data.selection.saved import build_selection
lazy from fsmeta.data.selection.summaries import summarize_columns
lazy from fsmeta.data.sources import load_with_source_table
lazy from fsmeta.io.writers.output import OUTPUT_SUFFIXES, infer_output_types, write_columns

app = Typer()


@app.command()
@add_options(advising.OPTIONS, reading.OPTIONS, server.OPTIONS)
def select(
    source: advising.Source,
    output_path: Annotated[Path, Option("--out", "-o", metavar="FILE", help="The output: .csv, .parquet or .xlsx.")],
    selector: Annotated[str | None, Option(metavar="NAME", help="Use this selector, not the advised one.")] = None,
    k: Annotated[str | None, Option("-k", metavar="N", help="Keep this many columns, or this fraction.")] = None,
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
        request = advising.build_request(arguments)
        advising.check_output_path(output_path, source, options, arguments, OUTPUT_SUFFIXES)
        advising.check_output_path(report_path, source, options, arguments, advising.REPORT_SUFFIXES)
        advising.check_output_path(save, source, options, arguments, [".json"])
        paths = [path.resolve() for path in (output_path, report_path, save) if path is not None]
        if len(set(paths)) < len(paths):
            raise InputError("--out, --report and --save must be different files; one would overwrite another.")
        log("Reading")
        dataset, source_table = load_with_source_table(source, options, infer_model_task(request.model))
        needs_advice = selector is None or as_json or report_path is not None
        recommendation = (
            advising.compute_recommendation(dataset, options, arguments, start_time, log) if needs_advice else None
        )
        choice = choose_columns(dataset, recommendation, request, selector, k)
        if not choice.columns:
            raise InputError(f"{choice.selector} selected no columns, so nothing was written.")
        log("Writing")
        keys = [name for name, role in dataset.roles.items() if role.kind in ("group", "time", "weight")]
        written = write_columns(source_table, [*choice.columns, dataset.target, *dataset.kept, *keys], output_path)
        if save is not None:
            selection = build_selection(dataset, summarize_columns(dataset), choice.columns, choice.selector)
            replace(selection, written=written, types=infer_output_types(source_table, written)).save_to(save)
    if recommendation:
        advising.write_report(recommendation, source, options, report_path)
    if recommendation and as_json:
        output = {"output": str(output_path), "selector": choice.selector, "written": written}
        print(json.dumps(recommendation.to_dict() | output))
        return
    paragraphs = [
        *dataset.warnings,
        format_leakage_warning(dataset, recommendation.suspect_scores if recommendation else {}),
        f"Wrote {len(source_table.frame):,} rows and {len(written):,} columns to {output_path}.",
        f"Kept {len(choice.columns):,} of {dataset.columns.width:,} {choice.reason}: {format_names(choice.columns)}.",
        " ".join([describe_dataset(dataset, len(dataset.y)), *dataset.notes]),
        *([*recommendation.warnings, *recommendation.notes] if recommendation else ()),
    ]
    lines = wrap_paragraphs(paragraphs)
    if recommendation and selector is None and k is None:
        lines += ["", *wrap_paragraphs([format_headline(recommendation)]), *format_table(recommendation)]
    print("\n".join(lines))
