"""A saved selection: the columns that `fsmeta select` wrote, to be taken from other tables by `fsmeta apply`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fsmeta.exceptions import InputError, format_names
from fsmeta.io.column_names import find_columns, make_numbered_names
from fsmeta.io.options import ReadOptions
from fsmeta.io.readers.formats import Source
from fsmeta.io.readers.raw import make_missing_file_error
from fsmeta.io.source_table import SourceTable, read_source_table
from fsmeta.storage import read_json, write_json
from fsmeta.versions import __version__

FORMAT = 1
_LIST_KEYS = ("columns", "written", "categorical")
_KEYS = (*_LIST_KEYS, "target", "selector", "source_column_count", "reading")


@dataclass(frozen=True)
class Selection:
    columns: list[str]  # The selected features, which every table must have.
    written: list[str]  # Those, the target and the other columns that were written, in their order.
    categorical: list[str]  # The written columns that hold categories, even if some table has only numbers in them.
    target: str
    selector: str
    source_column_count: int
    reading: dict[str, Any]  # The reading options that define the columns' names and values.

    def save_to(self, path: Path) -> None:
        write_json(path, {"fsmeta": __version__} | {key: getattr(self, key) for key in _KEYS}, FORMAT)

    def read_table(self, source: Source, options: ReadOptions, notes: list[str]) -> tuple[SourceTable, list[str]]:
        """Read `source`, and return it with the names to write. The given `options` override the saved ones."""
        options = ReadOptions(**self.reading | options.get_changed_options())
        table = read_source_table(source, self.written, replace(options, categorical=self.categorical), notes)
        names = table.frame.columns.tolist()
        numbered = make_numbered_names(self.source_column_count)
        if set(self.columns) <= set(numbered) and len(names) != len(numbered) and [*names, self.target] != numbered:
            raise InputError(
                f"{source} has {len(names):,} columns, but the selection was made on {len(numbered):,}. "
                "Without a header, columns are matched by position."
            )
        if missing := [name for name in self.columns if name not in table.frame]:
            raise InputError(f"{source} lacks these selected columns: {format_names(map(repr, missing))}.")
        kept = find_columns(options.keep, names)
        present = [name for name in self.written if name in table.frame]
        return table, list(dict.fromkeys([*present, *(name for name in names if name in kept)]))


def extract_reading_options(options: ReadOptions) -> dict[str, Any]:
    """Return the options that another file of the same table needs too, whatever its format."""
    keys = ["transpose", "missing", "dates", *["header"] * (options.header == 0)]
    return {key: value for key, value in options.get_changed_options().items() if key in keys}


def load_selection(path: Path) -> Selection:
    if not path.is_file():
        raise make_missing_file_error(str(path))
    content = read_json(path, FORMAT)
    try:
        if not all(
            isinstance(content[key], list) and all(isinstance(name, str) for name in content[key]) for key in _LIST_KEYS
        ):
            raise TypeError
        ReadOptions(**content["reading"])
        content["written"] += [name for name in content["columns"] if name not in content["written"]]
        return Selection(**{key: content[key] for key in _KEYS})
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is no selection file. `fsmeta select --save` writes one.") from error
