"""Write a results directory. Every file is written atomically, so a run can be interrupted at any time."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from fsmeta.exceptions import InputError
from fsmeta.metrics import METRICS
from fsmeta.results import schema
from fsmeta.results.index import ResultIndex, RowFilter, read_dataset_records
from fsmeta.storage import read_json, write_atomically, write_json
lazy from fsmeta.results.options import StorageOptions

_MAX_BUFFER_BYTES = 16_000_000  # The size at which buffered rows are flushed.
_ROW_BYTES = 1500  # The size of a row as a dict, without predictions.


class ResultWriter:
    """Stores dicts with the columns of `schema`, from any source. `manifest` has `study`, `datasets` and `methods`."""

    def __init__(self, directory: Path, manifest: dict[str, Any], environment: dict[str, Any]) -> None:
        self.directory, self._pending_directory = directory, directory / schema.PENDING
        path = directory / schema.MANIFEST
        self._previous_manifest = read_json(path, schema.FORMAT) if path.exists() else {"runs": []}
        has_tables = any(schema.list_part_files(directory, name) for name in ("scores", "datasets"))
        if "runs" not in self._previous_manifest or (has_tables and not path.exists()):
            raise InputError(f"{directory} contains unrelated files with the names of results. Choose another --out.")
        runs = self._previous_manifest["runs"]
        all_runs = runs if runs[-1:] == [environment] else [*runs, environment]
        self._manifest: dict[str, Any] = manifest | {"runs": all_runs}
        self.run = len(all_runs) - 1
        self.mixes_versions = bool(runs) and runs[-1]["versions"] != environment["versions"]
        for partial_file in (*directory.glob(".*.partial"), *self._pending_directory.glob(".*.partial")):
            partial_file.unlink()
        self.index = ResultIndex(directory)
        self._records = read_dataset_records(directory)
        self._buffers: dict[str, list[dict[str, Any]]] = {"datasets": [], "scores": []}
        self._part_number = max((int(part.name.partition(".")[0]) for part in self._list_pending_parts()), default=0)
        self._buffer_bytes = 0
        self._start_time = self._flush_time = monotonic()
        self.started = False

    def start_run(self, manifest: dict[str, Any] | None = None) -> None:
        """Write the manifest, replacing it with `manifest` if given.

        Nothing is written before the first call, so a study that cannot run changes nothing.
        """
        updated = self._manifest if manifest is None else manifest | {"runs": self._manifest["runs"]}
        if not self.started or updated != self._manifest:
            self._manifest = updated
            self._write_manifest(finished=False)
            self.started = True

    def list_stored_tasks(self, config_keys: Iterable[str]) -> set[str]:
        """Return the task types that earlier runs recorded for these datasets."""
        return {task for key in config_keys if (task := self._records.get(key, {}).get("task"))}

    def list_stored_names(self) -> set[str]:
        """Return the names of the datasets for which earlier runs stored results."""
        return {record["name"] for record in self._records.values() if record["data_key"] in self.index.groups}

    def add_dataset(self, record: dict[str, Any]) -> None:
        record = dict.fromkeys(schema.DATASETS.names) | record
        if self._records.pop(record["recipe_key"], None) != record:
            self._buffers["datasets"].append(record)

    def add_row(self, row: dict[str, Any] | None) -> None:
        """Buffer `row`, unless it is None, and flush if due: every second at first, later every minute."""
        if row is not None:
            self._buffers["scores"].append(row)
            self._buffer_bytes += _ROW_BYTES + 16 * sum(
                len(row.get(name, ())) for name in ("confidences", "actual_values")
            )
        now = monotonic()
        flush_interval = min(60, max(1, (now - self._start_time) / 30))
        if self._buffer_bytes > _MAX_BUFFER_BYTES or now - self._flush_time > flush_interval:
            self.flush_buffers()

    def flush_buffers(self) -> None:
        for name, table_schema in (("datasets", schema.DATASETS), ("scores", schema.SCORES)):
            if self.started and (rows := self._buffers[name]):
                self._part_number += 1
                _write_rows(self._pending_directory / f"{self._part_number:09}.{name}.parquet", rows, table_schema)
                rows.clear()
        self._buffer_bytes, self._flush_time = 0, monotonic()

    def finalize_run(
        self, storage: StorageOptions, prune: bool = False, deleted: Collection[tuple[str, str]] = ()
    ) -> None:
        """Merge the parts into one file per table.

        `prune` deletes the results that are not in the manifest, and `deleted` those of a data key and a method key.
        """
        self.flush_buffers()
        pending = self._list_pending_parts()
        if pending or prune or deleted or self._previous_manifest != self._manifest | {"finished": True}:
            records = read_dataset_records(self.directory)
            if prune:
                records = {key: records[key] for key in self._manifest["datasets"]}
            _write_rows(self.directory / "datasets.parquet", list(records.values()), schema.DATASETS)
            repeats = {record["data_key"]: record["repeats"] for record in records.values()}

            def should_keep(data_key: str, repeat: int, method: str) -> bool:
                is_in_study = repeat < repeats.get(data_key, 0) and method in self._manifest["methods"]
                return (is_in_study or not prune) and (data_key, method) not in deleted

            self._merge_scores(storage, should_keep)
        for part in pending:  # Oldest first, so that an interruption leaves the latest rows.
            part.unlink()
        if self._pending_directory.is_dir() and not any(self._pending_directory.iterdir()):
            self._pending_directory.rmdir()
        self._write_manifest(finished=True)

    def _merge_scores(self, storage: StorageOptions, row_filter: RowFilter) -> None:
        index = ResultIndex(self.directory)
        tables = (table for key in index.groups for table in index.iter_tables(key, row_filter))
        order = [(name, "ascending") for name in ("dataset", "repeat", "fold", "selector", "size", "model")]
        with (
            write_atomically(self.directory / "scores.parquet") as temporary_path,
            pq.ParquetWriter(temporary_path, schema.SCORES, compression="zstd", compression_level=9) as writer,
        ):
            for batch in _iter_batches(tables):
                writer.write_table(_compact_table(batch.sort_by(order), storage))

    def _list_pending_parts(self) -> list[Path]:
        return sorted(self._pending_directory.glob("[0-9]" * 9 + ".*.parquet"))

    def _write_manifest(self, finished: bool) -> None:
        write_json(self.directory / schema.MANIFEST, self._manifest | {"finished": finished}, schema.FORMAT)


def _write_rows(path: Path, rows: list[dict[str, Any]], table_schema: pa.Schema) -> None:
    with write_atomically(path) as temporary_path:
        pq.write_table(pa.Table.from_pylist(rows, table_schema), temporary_path, compression="zstd")


def _iter_batches(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    batch, size = [], 0
    for table in tables:
        batch.append(table)
        if (size := size + table.nbytes) > _MAX_BUFFER_BYTES:
            yield pa.concat_tables(batch)
            batch, size = [], 0
    if batch:
        yield pa.concat_tables(batch)


def _compact_table(table: pa.Table, storage: StorageOptions) -> pa.Table:
    """Round numbers for compression. Times keep three significant digits, or two if scores are rounded."""
    columns = dict(zip(table.column_names, table.columns, strict=True))
    columns |= {name: _round_significant(table[name], 2 if storage.decimals else 3) for name in schema.TIME_NAMES}
    if storage.decimals:
        for name, metric in METRICS.items():
            # An error in the unit of the target can have any magnitude.
            round_column = _round_significant if metric.scale is None else pc.round
            columns[name] = round_column(table[name], storage.decimals)
        columns["decimals"] = pc.min_element_wise(table["decimals"], pa.scalar(storage.decimals, pa.int32()))
    if not storage.columns:
        columns["kept"] = pa.nulls(len(table), pa.binary())
    return pa.table(columns, schema.SCORES)


def _round_significant(column: pa.ChunkedArray, digits: int) -> pa.Array:
    values = column.to_numpy()
    with np.errstate(all="ignore"):
        scale = 10 ** (digits - 1 - np.floor(np.log10(values)))
        rounded = np.where((values > 0) & np.isfinite(values), np.round(values * scale) / scale, values)
    return pa.array(rounded, from_pandas=True)


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Hold an operating-system lock, which is released even if the process is killed."""
    directory.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(directory / ".lock").acquire(blocking=False)
    except Timeout as error:
        raise InputError(f"Another run is writing to {directory}. Wait for it, or choose another --out.") from error
    with lock:
        yield
