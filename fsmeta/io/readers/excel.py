"""Reader for Excel and OpenDocument workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
lazy from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from fsmeta.exceptions import InputError, format_names, make_unknown_name_error
from fsmeta.formatting import format_count
from fsmeta.io import limits
from fsmeta.io.inference.cells import Cells, build_typed_cells, format_level
from fsmeta.io.limits import check_byte_count, check_size, read_to_limit
from fsmeta.io.options import ReadOptions
from fsmeta.io.readers.layout import HEAD_ROWS, clean_cells, find_layout

_SHARED_STRING_END = re.compile(rb"</(?:\w+:)?si>|<(?:\w+:)?si\s*/>")
_SHARED_STRING_REFERENCE = re.compile(rb"""t=["']s["'][^<>]{0,200}>\s*<(?:\w+:)?v>(\d{1,9})<""")
_MIN_REFERENCE_BYTES = len('<c t="s"><v>0</v></c>')


def is_workbook(data: bytes) -> bool:
    if not data.startswith(b"PK\x03\x04"):
        return data.startswith(b"\xd0\xcf\x11\xe0")
    return _is_open_document(data) or b"xl/workbook." in data


def _is_open_document(data: bytes) -> bool:
    return data.startswith(b"PK") and _read_member(data, "mimetype").endswith(b"spreadsheet")


def _read_member(data: bytes, name: str) -> bytes:
    try:
        return read_to_limit(zipfile.ZipFile(io.BytesIO(data)).open(name))
    except KeyError, zipfile.BadZipFile, zlib.error:
        return b""


def _check_expanded_size(data: bytes) -> None:
    """Check the size of the zip members, then that of the shared strings, which calamine copies into every cell."""
    members = zipfile.ZipFile(io.BytesIO(data)).infolist()
    xml_size = sum(member.file_size for member in members)
    check_byte_count(xml_size)
    names = [member.filename for member in members if member.filename.lower().endswith(".xml")]
    strings = b"".join(_read_member(data, name) for name in names if name.lower().endswith("/sharedstrings.xml"))
    sizes = [len(string) for string in _SHARED_STRING_END.split(strings)]
    if max(sizes) * (xml_size // _MIN_REFERENCE_BYTES) <= limits.MAX_BYTES:
        return
    byte_count = 0
    for name in names:
        for reference in _SHARED_STRING_REFERENCE.finditer(_read_member(data, name)):
            byte_count += sizes[min(int(reference[1]), len(sizes) - 1)]
            check_byte_count(byte_count)


@contextmanager
def _open_workbook(data: bytes) -> Iterator[CalamineWorkbook]:
    try:
        if data.startswith(b"PK"):
            _check_expanded_size(data)
        yield CalamineWorkbook.from_filelike(io.BytesIO(data))
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"The file is not a valid workbook ({error}). It may be corrupt or password-protected."
        ) from error


def list_sheet_names(data: bytes) -> list[str]:
    with _open_workbook(data) as workbook:
        return workbook.sheet_names


def read_workbook(data: bytes, options: ReadOptions, notes: list[str]) -> Cells:
    has_merged_ranges = not _is_open_document(data)  # calamine does not provide them for OpenDocument.
    with _open_workbook(data) as workbook:
        sheet = _choose_sheet(workbook, has_merged_ranges, options, notes)
        check_size(sheet.height, sheet.width)
        rows = sheet.to_python()
    if not rows or sheet.start is None:
        raise InputError(f"The sheet {sheet.name!r} is empty.")
    line_numbers = np.arange(len(rows)) + sheet.start[0] + 1
    n_head_rows = (options.header or 0) + _count_head_rows(sheet)
    head = [list(map(format_level, row)) for row in rows[:n_head_rows]]
    names, header, body, declarations = find_layout(head, line_numbers[:n_head_rows].tolist(), options, notes)

    values = np.array(rows, dtype=object)
    if not has_merged_ranges:
        if re.search(rb'number-rows-spanned="(?!1")', _read_member(data, "content.xml")):
            notes.append("A merged cell of an .ods file has its value in the first row only; save as .xlsx to fill it.")
    elif filled_count := _fill_merged_cells(values, sheet, header, body):
        notes.append(f"The value of each merged cell fills its range ({format_count(filled_count, 'range')}).")
        if header is not None and not declarations:
            names = list(map(format_level, values[header]))
    cells = build_typed_cells(names, values[body:].T, line_numbers[body:])
    return clean_cells(replace(cells, declarations=declarations), notes)


def _count_head_rows(sheet: CalamineSheet) -> int:
    return max(20, min(HEAD_ROWS, 20_000 // max(sheet.width, 1)))


def _fill_merged_cells(values: np.ndarray, sheet: CalamineSheet, header: int | None, body: int) -> int:
    """Copy each merged cell's value over its range in `values`, and return the number of ranges in the table."""
    filled_count, origin = 0, np.array(sheet.start)
    for (top, left), (bottom, right) in (np.array(sheet.merged_cell_ranges).reshape(-1, 2, 2) - origin).tolist():
        if not (0 <= top < len(values) and 0 <= left < sheet.width) or bottom < (body if header is None else header):
            continue
        is_caption = right > left and np.count_nonzero(values[top] != "") == 1  # A title or a footnote.
        if not is_caption and values[top, left] != "":
            values[top : (bottom + 1 if top >= body else min(bottom + 1, body)), left : right + 1] = values[top, left]
            filled_count += 1
    return filled_count


def _choose_sheet(
    workbook: CalamineWorkbook, load_merged_cells: bool, options: ReadOptions, notes: list[str]
) -> CalamineSheet:
    if options.sheet is not None:
        if options.sheet not in workbook.sheet_names:
            raise make_unknown_name_error("sheet", options.sheet, workbook.sheet_names)
        names = [options.sheet]
    else:
        names = [
            sheet.name
            for sheet in workbook.sheets_metadata
            if (sheet.typ, sheet.visible) == (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
            and sheet.name != options.labels
        ]
    if not names:
        raise InputError(
            f"Specify the sheet that contains the table with --sheet: {format_names(workbook.sheet_names)}."
        )
    sheets, failures = [], []
    for name in names:
        try:
            sheets.append(workbook.get_sheet_by_name(name, load_merged_cells=load_merged_cells))
        except CalamineError as error:  # One stray, distant cell makes a sheet's range exceed calamine's limit.
            failures.append(f"The sheet {name!r} is corrupt or has a cell far outside its table ({error}).")
    sizes = [_estimate_filled_cells(sheet) if len(names) > 1 else 1 for sheet in sheets]
    if failures and not any(sizes):
        raise InputError(failures[0])
    notes += [f"{failure} It was skipped." for failure in failures]
    # The first sheet of at least half the largest size, which skips a cover sheet.
    chosen = next(sheet for sheet, size in zip(sheets, sizes, strict=True) if 2 * size >= max(sizes))
    if others := [repr(sheet.name) for sheet in sheets if sheet is not chosen and sheet.height]:
        notes.append(f"Read the sheet {chosen.name!r}, not {format_names(others)}; --sheet selects another.")
    return chosen


def _estimate_filled_cells(sheet: CalamineSheet) -> float:
    """Extrapolate from the first rows, since a stray cell inflates the sheet's height and width."""
    counts = [len(row) - row.count("") for row in sheet.to_python(nrows=_count_head_rows(sheet))]
    return sum(counts) + (sheet.height - len(counts)) * float(np.median(counts[-5:] or 0))
