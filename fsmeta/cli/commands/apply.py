"""`fsmeta apply`"""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from fsmeta.cli import advising, reading
from fsmeta.cli.shared import add_options
from fsmeta.formatting import sanitize_text
from fsmeta.io.options import ReadOptions
lazy from fsmeta.data.selection.drift import MAX_COMPARED_ROWS
lazy from fsmeta.data.selection.saved import read_selection
lazy from fsmeta.execution.progress import StepDisplay
lazy from fsmeta.io.streams.svmlight import is_svmlight_file
lazy from fsmeta.io.writers.output import check_output, write_columns, write_sparse_columns

app = Typer()

_READING_OPTIONS = ("sheet", "transpose", "labels", "header", "delimiter", "decimal", "encoding", "dates", "missing")


@app.command()
@add_options({name: reading.OPTIONS[name] for name in _READING_OPTIONS}, {"memory": advising.OPTIONS["memory"]})
def apply(
    selection_path: Annotated[Path, Argument(metavar="SELECTION.json", help="From `fsmeta select --save`.")],
    source: Annotated[
        str, Argument(metavar="SOURCE", help="A file, a directory of Parquet parts, or -. It needs no target.")
    ],
    output_path: Annotated[Path, Option("--out", "-o", metavar="FILE", help="A .csv, .parquet, .xlsx or .svmlight.")],
    keep: Annotated[
        list[str] | None, Option(metavar="COL,...", help="Also write these columns, such as an id.")
    ] = None,
    **arguments: Any,
) -> None:
    """Write the columns of a saved selection from another table, such as a test set or unlabeled rows."""
    options = ReadOptions(keep=keep or (), **{name: arguments[name] for name in _READING_OPTIONS})
    selection = read_selection(selection_path)
    check_output(output_path, source, options)
    notes: list[str] = []
    memory = advising.get_memory_limit(arguments)
    if is_svmlight_file(source, options):
        sparse_table, written = selection.read_sparse_table(source, options, memory)
        write_sparse_columns(sparse_table, written, output_path, source)
        row_count, drift = len(sparse_table), selection.describe_sparse_drift(sparse_table)
    elif large_table := selection.open_large_table(source, options, memory):
        export, sample_size = selection.plan_export(large_table.stream), min(large_table.max_rows, MAX_COMPARED_ROWS)
        with StepDisplay() as display:
            row_count, table, _ = export.write_to(output_path, sample_size, notes, display.track_step)
        written, drift = list(export.names), selection.describe_drift(table.frame)
    else:
        table, names = selection.read_table(source, options, notes)
        written = write_columns(table, names, output_path, in_given_order=True, types=selection.types)
        row_count, drift = len(table.frame), selection.describe_drift(table.frame)
    summary = f"Wrote {row_count:,} rows and {len(written):,} columns to {output_path}."
    print(*map(sanitize_text, [summary, *notes]), sep="\n")
    for message in drift:
        print(f"Warning: {sanitize_text(message)}", file=sys.stderr)
