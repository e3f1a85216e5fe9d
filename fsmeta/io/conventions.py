"""What other files of a table inherit from the first one: its reading options, given or detected."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import Any, NamedTuple

from fsmeta.io.column_names import match_names
from fsmeta.io.options import ReadOptions


@dataclass(frozen=True)
class Conventions:
    """Unlike `ReadOptions`, these are defaults: a file that evidently has another dialect overrules them."""

    sheet: str | None = None
    transpose: bool = False
    header: int | None = None  # A line number that was given, or 0 if the columns had no names.
    delimiter: str | None = None
    decimal: str | None = None  # None if no option and no cell showed the decimal mark.
    encoding: str | None = None
    dates: str | None = None
    missing: Sequence[str] = ()
    other_decimal_columns: Sequence[str] = ()  # Their cells had the mark that is not `decimal`.
    case_sensitive_columns: Sequence[str] = ()  # Their names differed from another column's only in case or spaces.

    @classmethod
    def from_options(cls, options: ReadOptions) -> Conventions:
        return cls(**{name: getattr(options, name) for name in _OPTION_NAMES})

    def to_dict(self) -> dict[str, Any]:
        """Return the fields that differ from their defaults."""
        return {name: value for name, value in asdict(self).items() if value or (name, value) == ("header", 0)}

    def check_fields(self) -> None:
        """Raise InputError or TypeError for a value that the option of the same name does not accept."""
        ReadOptions(**{name: getattr(self, name) for name in _OPTION_NAMES})

    def list_layouts(self, options: ReadOptions) -> list[ReadOptions]:
        """Return `options` completed with each combination of inherited and detected layout, in order of preference."""
        transposes = [True] if options.transpose else [self.transpose, False]
        delimiters = [options.delimiter] if options.delimiter else [self.delimiter, None]
        # Detection comes before a line number, since the number of title lines may differ between files.
        headers = [0, None] if self.header == 0 else [None, self.header]
        headers = headers if options.header is None else [options.header]
        return [
            replace(options, transpose=transpose, delimiter=delimiter, header=header)
            for transpose, header, delimiter in dict.fromkeys(product(transposes, headers, delimiters))
        ]


class Inheritance(NamedTuple):
    """The columns and conventions of the first file, with which another file is read."""

    conventions: Conventions = Conventions()
    required: Collection[str] = ()  # The columns that the file must have.
    optional: Collection[str] = ()  # Further columns, which are also matched regardless of letter case.
    numeric: Collection[str] = ()  # Numbers, even if they look like codes in this file.
    nominal: Collection[str] = ()  # Text, even if all values in this file look like numbers.
    na_level_columns: Collection[str] = ()  # The `nominal` columns in which NA is a level; in the others it is missing.

    def match_headers(self, headers: list[str]) -> list[str]:
        """Return `headers`, with those that differ from an inherited name only in case or spaces replaced by it."""
        return match_names(headers, [*self.required, *self.optional], self.conventions.case_sensitive_columns)


_OPTION_NAMES = ("sheet", "transpose", "header", "delimiter", "decimal", "encoding", "dates", "missing")


def remove_dialect_options(options: ReadOptions) -> ReadOptions:
    """Reset the options that `Conventions` carries."""
    return replace(options, **{name: getattr(ReadOptions, name) for name in _OPTION_NAMES})
