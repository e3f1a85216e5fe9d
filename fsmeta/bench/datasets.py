"""Expand a study's sources into one configuration per dataset."""

import os
from functools import cached_property
from pathlib import Path

from fsmeta.bench.catalogue import CatalogueEntry, read_catalogue
from fsmeta.bench.config import Study
from fsmeta.data import sources
from fsmeta.exceptions import InputError, make_unknown_name_error
from fsmeta.io.readers.raw import STANDARD_INPUT, make_missing_file_error
from fsmeta.results.options import DatasetEntry
from fsmeta.results.preparation import DatasetConfig
from fsmeta.results.sources import LOADERS
from fsmeta.versions import hash_json


class DatasetLocator:
    """Finds a source in `data`, else relative to `home`, else where the catalogue of `study` points."""

    def __init__(self, study: Study, home: Path, data: Path | None) -> None:
        if data is not None and not data.is_dir():
            raise InputError(f"The data directory {data} does not exist.")
        self.home, self.data = home, data
        self.catalogue = read_catalogue(home / study.catalogue) if study.catalogue else {}

    @cached_property
    def _data_files(self) -> dict[str, str]:
        files = sources.expand_source(str(self.data)) if self.data else []
        return {sources.get_dataset_name(file): file for file in files}

    def find_catalogue_entry(self, source: str) -> CatalogueEntry | None:
        """Return the catalogue's entry for `source`, unless a local file has that name."""
        if source not in self.catalogue or self._is_in_data(source) or (self.home / source).exists():
            return None
        return self.catalogue[source]

    def expand_source(self, source: str) -> list[tuple[str, bool]]:
        """Return each single-dataset source, and whether it is relative to `data`."""
        if source == STANDARD_INPUT:
            raise InputError("A benchmark may read its data again, so it needs a file, not standard input.")
        if source.partition(":")[0] in LOADERS:
            return [(source, False)]
        if "://" in source or sources.has_scheme(source):
            return [(each, False) for each in sources.expand_source(source)]
        if self.data and self._is_in_data(source):
            files = [file] if (file := self._data_files.get(source)) else sources.expand_source(self.data / source)
            return [(Path(file).relative_to(self.data).as_posix(), True) for file in files]
        if (path := self.home / Path(source).expanduser()).exists():
            return [(os.path.abspath(file), False) for file in sources.expand_source(str(path))]
        if entry := self.find_catalogue_entry(source):  # One without a source is reported when it is loaded.
            return [(entry.find_source() or source, False)]
        if self.data:
            raise make_unknown_name_error(f"dataset in {self.data} called", source, self._data_files)
        if not path.suffix:
            raise InputError(f"There is no file or directory {path}. If it is in a data directory, pass --data.")
        raise make_missing_file_error(str(path))

    def _is_in_data(self, source: str) -> bool:
        if self.data is None or Path(source).is_absolute():
            return False
        return (self.data / source).exists() or source in self._data_files


def resolve_dataset_configs(study: Study, locator: DatasetLocator) -> dict[str, DatasetConfig]:
    """Return the configurations by digest."""
    entries = study.list_dataset_entries()
    if not entries and locator.data is None:
        raise InputError("There are no datasets: give a study file, SOURCEs, --data, --suite or --task.")
    configs = {}
    for entry in entries or [DatasetEntry(source=".")]:
        options = study.prepare.model_dump() | entry.model_dump(exclude_unset=True)
        options |= {"read": study.prepare.read | entry.read, "splits": study.splits, "seed": study.seed}
        if locator.find_catalogue_entry(entry.source):  # Stored results are keyed by name, and OpenML's may differ.
            options["name"] = entry.name or entry.source
        for source, is_in_data_directory in locator.expand_source(entry.source):
            config = DatasetConfig.model_validate(options | {"source": source, "in_data_folder": is_in_data_directory})
            configs[hash_json(config.to_dict())] = config
    if not configs:
        raise InputError("The sources contain no datasets.")
    return configs
