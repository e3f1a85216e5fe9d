"""The options that control how a source is read."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from fsmeta.exceptions import InputError, make_unknown_name_error

DATE_ORDERS = ("dmy", "mdy")
TASK_CHOICES = ("auto", "classification", "regression", "survival")
_SECONDS_BY_UNIT = {
    unit: seconds
    for units, seconds in (
        (("s", "sec", "second"), 1),
        (("min", "minute"), 60),
        (("h", "hour"), 3600),
        (("d", "day"), 86_400),
        (("w", "week"), 604_800),
    )
    for unit in (*units, f"{units[-1]}s")
}


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command-line option of the same name; docs/reference/commands.md describes them."""

    target: str | None = None
    group: str | None = None
    time: str | None = None
    keep: Sequence[str] = ()
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()  # If it includes the target, the target's values are classes, verbatim.
    sheet: str | None = None
    transpose: bool = False
    labels: str | None = None  # A file, or a sheet of the same workbook.
    header: int | None = None  # The 1-based line number of the column names; 0 if there are none.
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    dates: str | None = None
    missing: Sequence[str] = ()
    guess_roles: bool = True  # If False, no column or labeled row is excluded automatically, and no group is inferred.
    task: str = "auto"
    weight: str | None = None  # The column of sample weights.
    no_group: bool = False  # If True, keys, copies, interpolated rows and the row order are not examined.
    no_time: bool = False  # If True, no time order is inferred.
    gap: int | str | None = None  # Between training and test rows: a row count, or a duration such as "7d".
    event: str | None = None  # The event indicator of a survival task, whose `target` is the duration.
    event_value: Sequence[str] = ()  # The values of `event` that mean an event, if they are not conventional.

    def __post_init__(self) -> None:
        for field in ("keep", "drop", "categorical", "missing", "event_value"):
            names = getattr(self, field) or ()
            object.__setattr__(self, field, (names,) if isinstance(names, str) else tuple(map(str, names)))
        if self.delimiter in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and (len(self.delimiter.encode()) != 1 or self.delimiter in '"\r\n'):
            raise InputError(
                f"{_name_option('delimiter')} takes one character, such as ';', or the word tab, "
                f"not {self.delimiter!r}."
            )
        if self.decimal not in (None, ".", ","):
            raise InputError(f"{_name_option('decimal')} takes '.' or ',', not {self.decimal!r}.")
        if self.dates is not None and self.dates not in DATE_ORDERS:
            raise make_unknown_name_error("order of --dates", self.dates, DATE_ORDERS)
        if self.task not in TASK_CHOICES:
            raise make_unknown_name_error("task", str(self.task), TASK_CHOICES)
        if self.event is not None and self.task not in ("auto", "survival"):
            raise InputError(f"--event makes the task survival, which has no exposure and cannot be {self.task}.")
        if self.event_value and self.event is None:
            raise InputError("--event-value needs --event, which names the column of those values.")
        if self.header is not None and self.header < 0:
            raise InputError(f"{_name_option('header')} takes a line number from 1, or 0 if the columns have no names.")
        if self.gap is not None:
            object.__setattr__(self, "gap", int(text) if (text := str(self.gap).strip()).isdecimal() else text)
        if isinstance(self.gap, str):
            parse_gap_seconds(self.gap)

    def get_changed_options(self) -> dict[str, Any]:
        """Return the options that differ from their defaults."""
        defaults = asdict(ReadOptions())
        return {name: value for name, value in asdict(self).items() if value != defaults[name]}


def _name_option(name: str) -> str:
    return f"--{name} (in Python, {name}=)"


def parse_gap_seconds(gap: str) -> float:
    """Convert a duration such as "7d" or "1.5 hours" to seconds."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([a-z]+)", gap.lower())
    if match is None or match[2] not in _SECONDS_BY_UNIT:
        raise InputError(
            f"{_name_option('gap')} takes a row count, or a duration in s, min, h, d or w such as 7d; got {gap!r}."
        )
    return float(match[1]) * _SECONDS_BY_UNIT[match[2]]
