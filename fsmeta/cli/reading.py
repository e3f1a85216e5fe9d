"""The options for reading a table, shared by every command that takes a SOURCE."""

from collections.abc import Mapping
from typing import Annotated, Any

from typer import Option

from fsmeta.cli.shared import Options, make_option
from fsmeta.io.options import TASK_CHOICES, ReadOptions

OPTIONS: Options = {
    "target": make_option(str, "COL", "The column to predict. Default: class, target, label or y, else the last."),
    "event": make_option(str, "COL", "For survival: 1 for an event and 0 if censored. --target is the duration."),
    "event_value": make_option(
        list[str], "VALUE,...", "The values of --event that mean an event; others are censored."
    ),
    "task": (
        Annotated[
            str, Option(metavar="|".join(TASK_CHOICES), help="Predict classes, numbers or the risk of an event.")
        ],
        "auto",
    ),
    "group": make_option(str, "COL", "Keep rows with the same value, such as a patient ID, in the same fold."),
    "no_group": (
        Annotated[bool, Option("--no-group", help="Treat rows as independent despite keys, copies or their order.")],
        False,
    ),
    "weight": make_option(str, "COL", "The column of sample weights."),
    "time": make_option(str, "COL", "Validate on rows that are later in this column."),
    "no_time": (
        Annotated[bool, Option("--no-time", help="Infer no time order from a date column or from the row order.")],
        False,
    ),
    "gap": make_option(str, "N", "Omit N rows, or a duration such as 7d, between training and test rows."),
    "keep": make_option(
        list[str],
        "COL,...",
        "Never exclude these columns, and write them. To force them into the model, use --require.",
    ),
    "drop": make_option(list[str], "COL,...", "Exclude these columns."),
    "categorical": make_option(list[str], "COL,...", "Treat these columns, or the target, as categorical."),
    "sheet": make_option(str, "NAME", "The sheet of a workbook that contains the table."),
    "transpose": (Annotated[bool, Option("--transpose", help="Rows are features, and columns are samples.")], False),
    "labels": make_option(str, "FILE|SHEET", "Read the labels from this file or sheet, joined on sample name."),
    "header": make_option(int, "LINE", "The line number of the column names; 0 if there are none."),
    "delimiter": make_option(str, "CHAR", "The cell delimiter, such as ';' or tab."),
    "decimal": make_option(str, "MARK", "The decimal mark: '.' or ','."),
    "encoding": make_option(str, "NAME", "The text encoding, such as cp1250."),
    "dates": make_option(str, "dmy|mdy", "Whether 01/02/2024 has the day or month first."),
    "missing": make_option(list[str], "TEXT", "An additional missing-value marker, such as -999. Repeatable."),
}


def read_options(arguments: Mapping[str, Any]) -> ReadOptions:
    """Build the `ReadOptions` from a command's arguments."""
    return ReadOptions(**{name: arguments[name] for name in OPTIONS})
