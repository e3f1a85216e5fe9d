"""Read an svmlight file as a sparse table, within the memory limit."""

import io
import sys
from pathlib import Path

from fsmeta.io.limits import MemoryLimit, check_sparse_memory
from fsmeta.io.options import ReadOptions
from fsmeta.io.readers.compression import open_decompressed
from fsmeta.io.readers.formats import add_source_to_errors
from fsmeta.io.readers.raw import STANDARD_INPUT, read_bytes
from fsmeta.io.readers.svmlight import is_svmlight, read_sparse_table
from fsmeta.io.sparse_table import SparseTable
from fsmeta.io.streams.text import iter_blocks, read_head


def is_svmlight_file(source: str, options: ReadOptions) -> bool:
    """Test for a file, or for uncompressed standard input, that `read_svmlight_file` reads as `options` ask."""
    if options.transpose or options.labels or options.sheet:
        return False
    if source == STANDARD_INPUT:
        return isinstance(stream := sys.stdin.buffer, io.BufferedReader) and is_svmlight(stream.peek())
    return Path(source).expanduser().is_file() and is_svmlight(read_head(source)[0])


def read_svmlight_file(source: str, memory: MemoryLimit) -> SparseTable:
    """Count the rows and values first, which refuses a file that is too large much sooner than parsing would."""
    row_count = value_count = 0
    with add_source_to_errors(source):
        data = read_bytes(source) if source == STANDARD_INPUT else None
        for block in [data] if data else iter_blocks(source, "latin-1"):
            row_count, value_count = row_count + block.count(b"\n"), value_count + block.count(b":")
            check_sparse_memory(row_count, 0, value_count, memory)
        if data:
            return read_sparse_table(io.BytesIO(data))
        with open_decompressed(Path(source).expanduser()) as (stream, _):
            return read_sparse_table(stream)
