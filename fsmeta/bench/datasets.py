"""Expand a study's sources into one configuration per dataset."""

import csv
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

from fsmeta.bench.config import Study
from fsmeta.data import sources
from fsmeta.exceptions import InputError, make_unknown_name_error
from fsmeta.io.readers.raw import STANDARD_INPUT, make_missing_file_error
from fsmeta.results.options import DatasetEntry
from fsmeta.results.preparation import DatasetConfig
from fsmeta.versions import hash_json


def resolve_dataset_configs(study: Study, home: Path, data: Path | None) -> dict[str, DatasetConfig]:
    """Return the configurations by digest. A path is relative to `data` if it exists there, else to `home`."""
    if data is not None and not data.is_dir():
        raise InputError(f"The data directory {data} does not exist.")
    entries = study.list_dataset_entries()
    if not entries and data is None:
        raise InputError("There are no datasets: give a study file, SOURCEs, --data, --suite or --task.")
    configs = {}
    list_data_files = cache(lambda: {sources.get_dataset_name(file): file for file in sources.expand_source(str(data))})
    for entry in entries or [DatasetEntry(source=".")]:
        options = study.prepare.model_dump() | entry.model_dump(exclude_unset=True)
        options |= {"read": study.prepare.read | entry.read, "splits": study.splits, "seed": study.seed}
        for source, is_in_data_directory in _expand_source(entry.source, home, data, list_data_files):
            config = DatasetConfig.model_validate(options | {"source": source, "in_data_folder": is_in_data_directory})
            configs[hash_json(config.to_dict())] = config
    if not configs:
        raise InputError("The sources contain no datasets.")
    return configs


def _expand_source(
    source: str, home: Path, data: Path | None, list_data_files: Callable[[], dict[str, str]]
) -> list[tuple[str, bool]]:
    """Return each single-dataset source, and whether it is relative to `data`."""
    if source == STANDARD_INPUT:
        raise InputError("A benchmark may read its data again, so it needs a file, not standard input.")
    if "://" in source or sources.has_scheme(source):
        return [(each, False) for each in sources.expand_source(source)]
    if data and not Path(source).is_absolute() and ((data / source).exists() or source in list_data_files()):
        files = [file] if (file := list_data_files().get(source)) else sources.expand_source(str(data / source))
        return [(Path(file).relative_to(data).as_posix(), True) for file in files]
    if (path := home / Path(source).expanduser()).exists():
        return [(os.path.abspath(file), False) for file in sources.expand_source(str(path))]
    if data:
        raise make_unknown_name_error(f"dataset in {data} called", source, list_data_files())
    if not path.suffix:
        raise InputError(f"There is no file or directory {path}. If it is in a data directory, pass --data.")
    raise make_missing_file_error(str(path))


def read_families(path: Path) -> dict[str, str]:
    with path.open(encoding="utf-8-sig", newline="") as lines:
        rows = csv.DictReader(lines)
        if not {"name", "family"} <= set(rows.fieldnames or ()):
            raise InputError(f"The catalogue {path} needs the columns name and family.")
        return {row["name"]: row["family"] for row in rows}
