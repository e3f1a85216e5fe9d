"""Rebuild the table and splits behind a stored dataset record."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from fsmeta.data.plain_features import PlainFeatures
from fsmeta.exceptions import InputError
from fsmeta.results.preparation import DatasetConfig, PreparedDataset


def reopen_dataset(config: DatasetConfig, record: pd.Series, data: str | os.PathLike[str] | None) -> PreparedDataset:
    """Prepare `config` as it was when `record` was stored, and verify the result."""
    for prepared in _iter_candidates(config, record, data):
        is_plain = isinstance(prepared.table.columns, PlainFeatures)
        if record["data_key"] in (prepared.key, prepared.encoding_key) or (
            is_plain and record["data_key"] == prepared.content_key
        ):
            return prepared
        if pd.isna(record["checksum"]):  # A pulled task is identified by its server, its ids and its file's MD5.
            if record["origin"].items() <= prepared.table.origin.items():
                return prepared
            raise InputError(f"{record['name']} was pulled from {record['origin']['server']}: pass that as --server.")
    message = f"{record['name']} is not the table that was benchmarked: its checksum or splits have changed."
    if pd.isna(record["split_key"]):
        message += " If the file is unchanged, fsmeta 0.1.0 typed one of its columns differently: rerun `fsmeta bench`."
    raise InputError(message)


def _iter_candidates(
    config: DatasetConfig, record: pd.Series, data: str | os.PathLike[str] | None
) -> Iterator[PreparedDataset]:
    def prepare_dataset(**options: Any) -> PreparedDataset:
        read = config.read | {"task": record["task"]} | options
        dataset = config.model_copy(update={"read": read}).load_dataset(data)
        return config.prepare_dataset(replace(dataset, name=record["name"]))

    if pd.notna(record["split_key"]) or pd.isna(record["checksum"]):
        yield prepare_dataset()
    config = config.model_copy(update={"encoding_method": "plain"})  # As in every result stored by fsmeta 0.2.0.
    no_time = {} if "time" in config.read else {"no_time": True}  # That version inferred no time order.
    if pd.notna(record["split_key"]):
        yield prepare_dataset()
        yield (first := prepare_dataset(**no_time))
        # It also recognized fewer keys, and inferred fewer groups.
        keys = [
            name for name in record["column_names"] if name in first.table.roles.keys() - {*first.table.columns.names}
        ]
        kept = {"keep": [*config.read.get("keep", ()), *keys]} if keys else {}
        if kept:
            yield prepare_dataset(**no_time, **kept)
        if "group" not in config.read:
            yield prepare_dataset(no_group=True, **no_time, **kept)
        return
    # Format 1 inferred no group, merged no spellings of a category, read numbers with a unit as categories, read NA in
    # text files as missing, and had other rules for excluding columns.
    yield (first := prepare_dataset(no_group=True, **no_time))
    roles, stored_names = first.table.roles, record["column_names"]
    nominal = [name for name, role in roles.items() if role.kind == "nominal"]
    additions = {
        "categorical": [*nominal, *first.table.unit_columns],
        "keep": [name for name in stored_names if name in first.table.excluded_columns],
    }
    if record["columns"] == record["source_columns"]:
        additions["drop"] = [name for name in first.table.columns.names if name not in stored_names]
    options = {key: [*config.read.get(key, ()), *names] for key, names in additions.items()}
    yield prepare_dataset(no_group=True, **no_time, **options, missing=[*config.read.get("missing", ()), "NA"])
    yield prepare_dataset(no_group=True, **no_time, **options)
