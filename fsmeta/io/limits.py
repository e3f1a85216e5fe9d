"""Limits and thresholds on the size of the input."""

import io
from typing import IO

from fsmeta.exceptions import InputError

MAX_BYTES = 2_000_000_000
MAX_CELLS = 500_000_000  # 4 GB as float64
MAX_SPARSE_COLUMNS = 1_000_000  # An svmlight file declares a column for every index up to its largest.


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


def check_sparse_width(column_count: int) -> None:
    if column_count > MAX_SPARSE_COLUMNS:
        raise InputError(f"The table has {column_count:,} columns; the limit is {MAX_SPARSE_COLUMNS:,}.")
