"""Writer of rows of Python values as an .xlsx workbook, without rounding and without formulas."""

import datetime
import errno
import io
import math
import re
from collections.abc import Iterable
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas as pd
lazy from openpyxl import Workbook
lazy from openpyxl.cell import WriteOnlyCell

from fsmeta.exceptions import InputError

_MAX_ROWS, _MAX_COLUMNS, _MAX_CELL_LENGTH = 1_048_576, 16_384, 32_767
# Characters that XML forbids or normalizes, and an underscore that would start an escape sequence.
_NEEDS_ESCAPE = re.compile(r"[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9a-fA-F]{4})")


def check_sheet_size(row_count: int, column_count: int) -> None:
    if row_count > _MAX_ROWS or column_count > _MAX_COLUMNS:
        limit = f"{_MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns"
        raise InputError(f"A worksheet is limited to {limit}. Write CSV or Parquet instead.")


def write_sheet(rows: Iterable[Iterable[Any]], path: Path) -> None:
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("Sheet1")
    try:
        with closing(sheet):
            for row_number, row in enumerate(rows, 1):
                sheet.append([_make_cell(sheet, value, row_number) for value in row])
    except Exception as error:  # openpyxl uses lxml if it is installed, whose errors are named like IO_ENOSPC.
        if str(error).startswith("IO_"):
            raise OSError(getattr(errno, str(error).removeprefix("IO_"), errno.EIO), str(error)) from error
        raise
    buffer = io.BytesIO()  # A ZipFile whose write fails raises again when it is garbage-collected.
    workbook.save(buffer)
    path.write_bytes(buffer.getbuffer())


def _make_cell(sheet: Any, value: Any, row_number: int) -> Any:
    if value is None or value == "" or value != value:
        return None
    if isinstance(value, Decimal) and Decimal(repr(float(value))) == value and abs(value) < 10**15:
        value = float(value)
    # Excel shows longer integers rounded, and they are identifiers.
    if (isinstance(value, int) and abs(value) < 10**15) or _is_storable_time(value):
        return value
    if isinstance(value, float) and math.isfinite(value):
        # openpyxl formats a float with 16 significant digits, but writes the text of a numeric cell verbatim.
        return value if value and float(f"{value:.16g}") == value else _make_typed_cell(sheet, repr(value), "n")
    text = _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", str(value))
    if len(text) > _MAX_CELL_LENGTH:
        raise InputError(
            f"Row {row_number:,} has a cell over {_MAX_CELL_LENGTH:,} characters. Write CSV or Parquet instead."
        )
    return _make_typed_cell(sheet, text, "s")


def _make_typed_cell(sheet: Any, text: str, data_type: str) -> Any:
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = data_type
    return cell


def _is_storable_time(value: Any) -> bool:
    """A worksheet has no time zones, no dates before March 1900, no negative durations, and millisecond precision."""
    if isinstance(value, datetime.timedelta):
        return value >= datetime.timedelta(0) and not pd.Timedelta(value) % pd.Timedelta(milliseconds=1)
    if not isinstance(value, datetime.date | datetime.time) or getattr(value, "tzinfo", None):
        return False
    if isinstance(value, datetime.date) and (value.year, value.month) < (1900, 3):
        return False
    return not (getattr(value, "microsecond", 0) % 1000 or getattr(value, "nanosecond", 0))
