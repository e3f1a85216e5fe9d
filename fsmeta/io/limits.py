"""Limits and thresholds on the size of the input."""

import io
import math
import re
from collections.abc import Callable
from typing import IO, NamedTuple

from fsmeta.exceptions import InputError

MAX_BYTES = 2_000_000_000
MAX_CELLS = 500_000_000  # 4 GB as float64
MAX_SPARSE_COLUMNS = 2**21  # An svmlight file declares a column for every index up to its largest.
MAX_SPARSE_VALUES = 100_000_000
# Sparse input is made dense up to the first size, and from this density up to the second, which limits any dense copy.
_SMALL_SPARSE_CELLS, _MIN_DENSE_FRACTION, MAX_DENSE_COPY_CELLS = 4_000_000, 0.1, 25_000_000

DEFAULT_MEMORY = 3_000_000_000
MIN_SAMPLE_ROWS = 2000
# The peak memory of a recommendation: the interpreter with its libraries and one batch, and the copies of each row.
BASE_BYTES = 700_000_000
_CELL_BYTES, _ROW_BYTES, _TEXT_COPIES = 80, 400, 5
_SPARSE_VALUE_BYTES, _SPARSE_COLUMN_BYTES = 200, 1000
_MIN_SPARE_FRACTION = 0.2  # Of the limit, for a test set.
_MAX_CAPACITY_FRACTION = 0.75  # Of the machine's memory, for the default.


class MemoryLimit(NamedTuple):
    """In bytes. A table is sampled to fit in `target`, and refused if even `MIN_SAMPLE_ROWS` exceed `maximum`."""

    target: int = DEFAULT_MEMORY
    maximum: float = math.inf


def resolve_memory_limit(size: str | None, capacity: int) -> MemoryLimit:
    """Parse a `size` such as "8GB". None gives the default for a machine with `capacity` bytes."""
    if size is None:
        return MemoryLimit(min(DEFAULT_MEMORY, int(_MAX_CAPACITY_FRACTION * capacity)), capacity)
    match = re.fullmatch(r"(\d*\.?\d+) ?([mg])(i?)b?", size.strip().lower())
    byte_count = int(float(match[1]) * (1024 if match[3] else 1000) ** (2 if match[2] == "m" else 3)) if match else 0
    if byte_count <= BASE_BYTES:
        raise InputError(
            f"--memory takes a size above {BASE_BYTES / 1e9:g}GB with its unit, such as 8GB; got {size!r}."
        )
    return MemoryLimit(byte_count, byte_count)


def fits_as_text(byte_count: int, memory: MemoryLimit) -> bool:
    """Test whether any delimited text of this size fits. At worst, it has rows of two digits."""
    return BASE_BYTES + byte_count / 4 * _estimate_row_bytes(2, 4) <= memory.target


def find_max_rows(column_count: int, text_bytes: float, memory: MemoryLimit, count_rows: Callable[[int], int]) -> int:
    """Return the number of rows to hold in memory. `text_bytes` is the size of a row's text."""
    row_bytes = _estimate_row_bytes(column_count, text_bytes)
    max_rows = int((memory.target - BASE_BYTES) / row_bytes)
    if max_rows < MIN_SAMPLE_ROWS and max_rows < (row_count := min(count_rows(MIN_SAMPLE_ROWS), MIN_SAMPLE_ROWS)):
        check_size(row_count, column_count)
        if (byte_count := _estimate_bytes(row_count, column_count, text_bytes)) > memory.maximum:
            raise InputError(
                f"{row_count:,} rows of {column_count:,} columns need about {_format_size(byte_count)} of memory, but "
                f"the limit is {_format_size(memory.maximum)}. Raise it with --memory, or use fewer columns."
            )
        return row_count
    return min(max_rows, MAX_CELLS // column_count, int(MAX_BYTES / (2 * text_bytes + 1)))


def count_spare_cells(memory: MemoryLimit, used_count: int = 0) -> int:
    return max((memory.target - BASE_BYTES) // _CELL_BYTES - used_count, 0)


def reserve_cells(memory: MemoryLimit, cell_count: int) -> MemoryLimit:
    """Return the limit for a second table, beside one of `cell_count` cells."""
    spare_count = max(count_spare_cells(memory, cell_count), int(_MIN_SPARE_FRACTION * count_spare_cells(memory)))
    return memory._replace(target=BASE_BYTES + _CELL_BYTES * spare_count)


def can_hold_dense_copy(row_count: int, column_count: int, memory: MemoryLimit) -> bool:
    return _estimate_bytes(row_count, column_count, 0) <= memory.target


def check_sparse_size(row_count: int, column_count: int, memory: MemoryLimit) -> None:
    """Refuse a sparse table whose dense form exceeds the limit."""
    if not can_hold_dense_copy(row_count, column_count, memory):
        byte_count = _estimate_bytes(row_count, column_count, 0)
        raise InputError(
            f"This sparse file must be made dense, and {row_count:,} x {column_count:,} cells would need about "
            f"{_format_size(byte_count)} of memory; the limit is {_format_size(memory.target)}. "
            "Remove the rarest columns, or raise the limit with --memory."
        )


def _format_size(byte_count: float) -> str:
    return f"{math.ceil(byte_count / 1e8) / 10:g}GB"


def _estimate_bytes(row_count: int, column_count: int, text_bytes: float) -> float:
    return BASE_BYTES + row_count * _estimate_row_bytes(column_count, text_bytes)


def _estimate_row_bytes(column_count: int, text_bytes: float) -> float:
    return _ROW_BYTES + _CELL_BYTES * column_count + _TEXT_COPIES * text_bytes


def check_byte_count(byte_count: int) -> None:
    if byte_count > MAX_BYTES:
        raise InputError(f"The input exceeds the limit of {MAX_BYTES / 1e9:g} GB. Save a sample of its rows.")


def read_to_limit(stream: IO[bytes]) -> bytes:
    buffer = io.BytesIO()
    while chunk := stream.read(1 << 22):
        buffer.write(chunk)
        check_byte_count(buffer.tell())
    return buffer.getvalue()


def is_short_and_wide(row_count: int, column_count: int) -> bool:
    """Test whether text columns are faster as one block of Python strings than as an Arrow array each."""
    return row_count <= 1000 and column_count >= 100


def check_size(row_count: int, column_count: int) -> None:
    if row_count * column_count > MAX_CELLS:
        raise InputError(f"The table has {row_count:,} x {column_count:,} cells; the limit is {MAX_CELLS:,}.")


def should_stay_sparse(row_count: int, column_count: int, value_count: int) -> bool:
    """Test whether sparse input with `value_count` stored values is too large to be made dense."""
    is_dense = value_count >= _MIN_DENSE_FRACTION * row_count * column_count
    return row_count * column_count > (MAX_DENSE_COPY_CELLS if is_dense else _SMALL_SPARSE_CELLS)


def check_dense_size(row_count: int, column_count: int) -> None:
    if row_count * column_count > MAX_DENSE_COPY_CELLS:
        raise InputError(
            f"It needs dense input, and {row_count:,} x {column_count:,} cells exceed the limit of "
            f"{MAX_DENSE_COPY_CELLS:,} for a dense copy of sparse columns. Use a model that takes sparse input; "
            "for any other, -k (in Python, k=) gives columns without scores."
        )


def check_sparse_shape(row_count: int, column_count: int, value_count: int) -> None:
    if column_count > MAX_SPARSE_COLUMNS:
        raise InputError(f"The table has {column_count:,} columns; the limit is {MAX_SPARSE_COLUMNS:,}.")
    if max(value_count, row_count) > MAX_SPARSE_VALUES:
        raise InputError(
            f"The sparse table has {row_count:,} rows and {value_count:,} stored values; "
            f"the limit for each is {MAX_SPARSE_VALUES:,}. Use a sample of its rows."
        )


def count_sparse_cells(row_count: int, column_count: int, value_count: int) -> int:
    """Return the number of dense cells that take as much memory as a sparse table does in a recommendation."""
    byte_count = _ROW_BYTES * row_count + _SPARSE_COLUMN_BYTES * column_count + _SPARSE_VALUE_BYTES * value_count
    return byte_count // _CELL_BYTES


def check_sparse_memory(row_count: int, column_count: int, value_count: int, memory: MemoryLimit) -> None:
    if count_sparse_cells(row_count, column_count, value_count) > count_spare_cells(memory):
        raise InputError(
            f"A sparse table of at least {row_count:,} rows, {f'{column_count:,} columns, ' * bool(column_count)}"
            f"and {value_count:,} values needs more than {_format_size(memory.target)} of memory. "
            "Raise the limit with --memory, or save a sample of its rows."
        )
