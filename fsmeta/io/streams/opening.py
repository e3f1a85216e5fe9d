"""Decide whether a source fits in the memory limit, and open it as a stream if it does not."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fsmeta.io.conventions import Inheritance
from fsmeta.io.inference.cells import Content, count_rows
from fsmeta.io.limits import MemoryLimit, check_sparse_size, find_max_rows, fits_as_text
from fsmeta.io.options import ReadOptions
from fsmeta.io.readers.compression import is_compressed
from fsmeta.io.readers.formats import (
    add_source_to_errors,
    find_binary_format,
    is_plain_delimited,
    is_table_directory,
    read_inheriting_data,
)
from fsmeta.io.readers.parquet import is_parquet
from fsmeta.io.readers.svmlight import is_svmlight, measure_svmlight
from fsmeta.io.streams.base import TableStream
from fsmeta.io.streams.parquet import ParquetStream
from fsmeta.io.streams.reservoir import Reservoir
from fsmeta.io.streams.text import TextStream, detect_file_encoding, find_last_row_end, iter_blocks, read_head

_SIGNATURE_BYTES = 16


class LargeTable(NamedTuple):
    stream: TableStream
    max_rows: int  # The rows that fit in the memory limit.

    def sample_rows(self, seed: int, notes: list[str]) -> Content:
        """Return a uniform sample of `max_rows` rows."""
        reservoir, rng = Reservoir(self.max_rows), np.random.default_rng(seed)
        for batch in self.stream.iter_batches(self.stream.names, notes):
            reservoir.add_batch(batch, rng.random(count_rows(batch)))
        rows = reservoir.collect_rows()
        notes.append(
            f"Skipped all but a random {len(rows.indices):,} of the {reservoir.seen_count:,} rows, to fit in --memory."
        )
        return rows.content


@dataclass(frozen=True)
class BoundedSource:
    """A path from which `read_source_table` reads only a sample, if the table exceeds `memory`."""

    path: str
    memory: MemoryLimit
    seed: int

    def __fspath__(self) -> str:
        return self.path


def open_large_table(
    source: str, options: ReadOptions, memory: MemoryLimit, inherited: Inheritance | None = None
) -> LargeTable | None:
    """Return None for a table that is read whole: one that fits in `memory`, or one that cannot be streamed."""
    _check_sparse_file(source, memory)
    if options.transpose or options.labels or options.sheet:
        return None
    if (stream := _open_stream(source, options, memory, inherited or Inheritance())) is None:
        return None
    max_rows = find_max_rows(len(stream.names), stream.estimate_text_bytes(), memory, stream.count_rows)
    return LargeTable(stream, max_rows) if stream.count_rows(max_rows) > max_rows else None


def _check_sparse_file(source: str, memory: MemoryLimit) -> None:
    if Path(source).expanduser().is_file() and is_svmlight(read_head(source)[0]):
        row_count = column_count = 0
        with add_source_to_errors(source):
            for block in iter_blocks(source, "latin-1"):
                block_rows, block_columns = measure_svmlight(block)
                row_count, column_count = row_count + block_rows, max(column_count, block_columns)
                check_sparse_size(row_count, column_count, memory)


def _open_stream(source: str, options: ReadOptions, memory: MemoryLimit, inherited: Inheritance) -> TableStream | None:
    path = Path(source).expanduser()
    if is_table_directory(path):
        return ParquetStream(source, options, inherited)
    if not path.is_file():
        return None
    with add_source_to_errors(source), path.open("rb") as file:
        signature = file.read(_SIGNATURE_BYTES)
    if is_parquet(signature):
        return ParquetStream(source, options, inherited)
    if not is_compressed(signature) and fits_as_text(path.stat().st_size, memory):
        return None
    head, is_whole = read_head(source)
    if (is_whole and fits_as_text(len(head), memory)) or is_compressed(head) or find_binary_format(head):
        return None
    encoding = options.encoding or detect_file_encoding(source, inherited.conventions.encoding)
    with add_source_to_errors(source):
        head = next(iter_blocks(source, encoding))
    if not is_plain_delimited(head):
        return None
    if inherited.required:
        rows = head[: find_last_row_end(head, inherited.conventions.delimiter or ",")]
        options = read_inheriting_data(source, rows, replace(options, encoding="utf-8"), [], inherited)[2]
    with add_source_to_errors(source):
        return None if options.transpose else TextStream(source, head, replace(options, encoding=encoding), inherited)
