"""A study's catalogue: each dataset's family, and where to get the dataset if `--data` lacks it."""

import csv
from pathlib import Path
from typing import NamedTuple

from fsmeta.exceptions import InputError
from fsmeta.results.sources import packaged


class CatalogueEntry(NamedTuple):
    name: str
    family: str
    source: str = ""  # The credit for its file, which fsmeta does not read.
    package: str = ""  # The identifier of a `package:` source.
    openml_id: str = ""

    def find_source(self) -> str | None:
        """Return the source in a data package, or on OpenML if that package is not installed."""
        if self.package and (not self.openml_id or packaged.is_installed(self.package)):
            return f"{packaged.SCHEME}:{self.package}"
        return f"openml:{self.openml_id}" if self.openml_id else None

    def make_missing_error(self) -> InputError:
        origin = f" Its file comes from {self.source}." * bool(self.source)
        return InputError(f"It is not in --data, and the catalogue gives no data package or OpenML id.{origin}")


def read_catalogue(path: Path) -> dict[str, CatalogueEntry]:
    with path.open(encoding="utf-8-sig", newline="") as lines:
        rows = csv.DictReader(lines)
        if not {"name", "family"} <= set(rows.fieldnames or ()):
            raise InputError(f"The catalogue {path} needs the columns name and family.")
        return {row["name"]: CatalogueEntry(*(row.get(key) or "" for key in CatalogueEntry._fields)) for row in rows}
