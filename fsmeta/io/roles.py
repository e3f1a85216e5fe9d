"""Column roles, and the choice of the target column by name."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from fsmeta.exceptions import InputError
from fsmeta.io.column_names import find_column, find_columns
from fsmeta.io.options import ReadOptions

TARGET_NAMES = ("class", "target", "label", "y")


class ColumnRole(NamedTuple):
    """The use of a source column, and the reason for it. The `kind` values appear in the JSON output."""

    kind: Literal["numeric", "nominal", "target", "group", "time", "weight", "set-aside"]
    reason: str


def find_target(names: Sequence[str], options: ReadOptions, excluded: Iterable[str] = ()) -> tuple[str, str]:
    """Return the target column's name and the reason for choosing it. Columns in `excluded` are never the default."""
    named = {find_column(name, names) for name in (options.group, options.time, options.weight) if name is not None}
    unavailable = {*named, *find_columns(options.drop, names), *excluded}
    if options.target is not None:
        return find_column(options.target, names), "named with --target"
    candidates = [name for name in reversed(names) if name not in unavailable]
    if not candidates:
        raise InputError("No column is left to be the target.")
    by_lower_case = {name.strip().lower(): name for name in candidates}
    for name in TARGET_NAMES:
        if name in by_lower_case:
            return by_lower_case[name], "chosen for its name"
    # Comments beside a worksheet's table form an unnamed last column.
    last_named = next((name for name in candidates if not name.startswith("Unnamed: ")), candidates[0])
    return last_named, "chosen as the last column"
