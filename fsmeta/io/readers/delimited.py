"""Reader for CSV and other delimited text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fsmeta.exceptions import InputError, format_names
from fsmeta.io.inference.cells import Cells, ColumnDeclaration, Dialect
from fsmeta.io.limits import check_size
from fsmeta.io.options import ReadOptions
from fsmeta.io.readers.layout import HEAD_ROWS, NO_ROWS_MESSAGE, clean_cells, find_layout
from fsmeta.io.readers.sample_metadata import (
    GCT_HEADER_LINE,
    GctDimensions,
    parse_gct_dimensions,
    parse_geo_metadata,
    parse_metadata_rows,
)

_HEAD_BYTES = 200_000
_MAX_HEAD_LINES = 20_000
_MIN_HEAD_LINES = 10
# GEO's "!Sample_title" and "^SERIES = " lines and "##key=value" lines, with any comments or blank lines between them.
_METADATA = re.compile(rb'(?:(?:#[^\n]*\n|\s*?\n)*?"?(?:![A-Za-z]+_\w|\^[A-Z]+ = |## ?\w)[^\n]*\n)*+')


class _ParsedBody(NamedTuple):
    cells: pa.Array  # Column-major.
    line_numbers: np.ndarray
    comment_lines: list[int]  # Numbers of the lines that are not rows, such as footnotes.


@dataclass(frozen=True)
class TextLayout:
    column_names: list[str]
    declarations: Mapping[str, ColumnDeclaration]
    dialect: Dialect
    is_padded: bool  # Whether a space follows each delimiter.
    first_line: int  # The line number of the first row.
    offset: int  # Its offset in bytes.


def read_delimited(data: bytes, options: ReadOptions, notes: list[str]) -> Cells:
    """Parse `data`, which is UTF-8; `options.encoding` is the encoding of the original file."""
    if gct := parse_gct_dimensions(data):
        options = replace(options, header=GCT_HEADER_LINE)
    layout = find_text_layout(data, options, notes)
    cells = parse_rows(data, layout, notes)
    if gct:
        cells = _extract_gct_metadata(cells, data, layout.dialect.delimiter, gct)
    elif preamble := _METADATA.match(data)[0]:  # type: ignore[index]
        rows = (row for _, row in _iter_rows(preamble, layout.dialect.delimiter))
        cells = replace(cells, sample_metadata=parse_geo_metadata(rows, cells.column_names))
    return clean_cells(cells, notes)


def find_text_layout(data: bytes, options: ReadOptions, notes: list[str]) -> TextLayout:
    """Find the dialect, the header and the first row. `data` may be only the first lines of a file."""
    csv.field_size_limit(max(csv.field_size_limit(), len(data)))
    metadata_count = 0 if options.header else _METADATA.match(data)[0].count(b"\n")  # type: ignore[index]
    if metadata_count:
        notes.append(f"Skipped the metadata above line {metadata_count + 1:,}.")
    lines = _read_head_lines(data, options.header or metadata_count)
    if len(lines) < (options.header or 0):
        raise InputError(f"--header {options.header}: the file has only {len(lines):,} lines.")
    delimiter = options.delimiter or _detect_delimiter(lines[(options.header or metadata_count + 1) - 1 :])
    head_rows = list(_iter_rows("".join(lines[metadata_count:]).encode(), delimiter, first_line=metadata_count + 1))
    line_numbers, head = [number for number, _ in head_rows], [row for _, row in head_rows]
    names, header, body, declarations = find_layout(head, line_numbers, options, notes)
    if header is not None:
        is_r_dialect = delimiter != "," or lines[line_numbers[header] - 1].startswith('"')
        if is_r_dialect and _has_row_names(len(names), [row for row in head[body:] if len(row) > 1]):
            names.insert(0, "")
    if not any(cell.strip() for row in head[body:] for cell in row):
        raise InputError(NO_ROWS_MESSAGE)

    first_line = line_numbers[body]
    dialect = Dialect(delimiter, options.encoding or "utf-8", "\r\n" if lines[0].endswith("\r\n") else "\n")
    is_padded = _is_padded(head[body:]) or (header is not None and _is_padded([head[header]]))
    names = [name.strip(" ") for name in names] if is_padded else names
    offset = len("".join(lines[: first_line - 1]).encode())
    return TextLayout(names, declarations, dialect, is_padded, first_line, offset)


def count_lines(data: bytes, offset: int = 0) -> int:
    return (data.count(b"\n", offset) or data.count(b"\r", offset)) + (data[-1:] not in b"\r\n")


def parse_rows(data: bytes, layout: TextLayout, notes: list[str]) -> Cells:
    """Parse the rows of `data` from `layout.offset` on."""
    names, delimiter, first_line = layout.column_names, layout.dialect.delimiter, layout.first_line
    n_lines = count_lines(data, layout.offset)
    check_size(n_lines, len(names))
    parsed = _parse_with_arrow(data, layout.offset, len(names), delimiter, first_line, n_lines)
    parsed = parsed or _parse_row_by_row(data[layout.offset :], names, delimiter, first_line)
    if parsed.comment_lines:
        notes.append(f"Skipped a comment on line {format_names(map(str, parsed.comment_lines))}.")
    text = pc.utf8_trim(parsed.cells, " ") if layout.is_padded else parsed.cells
    cells = Cells(names, text, parsed.line_numbers, layout.dialect, declarations=layout.declarations)
    # Line breaks at the end of the file are not rows.
    trailing_count = len(re.search(rb"[\r\n]*\Z", data[-1000:])[0].splitlines()[1:])  # type: ignore[index]
    if trailing_count:
        rows_before = np.flatnonzero(cells.line_numbers < first_line + n_lines - trailing_count)
        cells = cells.take_subset(np.arange(cells.n_columns), rows_before)
    return cells


def _is_padded(rows: list[list[str]]) -> bool:
    """Test whether a space follows each delimiter, in which case it is not part of the cell."""
    cells = [cell for row in rows[:_MIN_HEAD_LINES] for cell in row[1:] if cell]
    return bool(cells) and all(cell.startswith(" ") for cell in cells)


def _extract_gct_metadata(cells: Cells, data: bytes, delimiter: str, dimensions: GctDimensions) -> Cells:
    last_line = GCT_HEADER_LINE + dimensions.metadata_row_count
    rows = (row for _, row in islice(_iter_rows(data, delimiter), GCT_HEADER_LINE, last_line))
    annotations = cells.column_names[1 : 1 + dimensions.annotation_column_count]
    return replace(
        cells.take_subset(np.arange(cells.n_columns), np.flatnonzero(cells.line_numbers > last_line)),
        declarations=dict.fromkeys(annotations, ColumnDeclaration("set-aside")),
        sample_metadata=parse_metadata_rows(rows, cells.column_names),
    )


def _iter_lines(data: bytes) -> Iterable[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")


def _read_head_lines(data: bytes, header_line: int) -> list[str]:
    """Return the lines up to `header_line`, and those of the next rows. A quoted line break does not end a row."""
    lines: list[str] = []
    size = row_count = row_size = quote_count = 0
    for line in islice(_iter_lines(data), header_line + _MAX_HEAD_LINES):
        lines.append(line)
        if len(lines) > header_line:
            row_size, quote_count = row_size + len(line), quote_count + line.count('"')
        if len(lines) > header_line and (quote_count % 2 == 0 or row_size > _HEAD_BYTES):
            size += min(row_size, _HEAD_BYTES // _MIN_HEAD_LINES)
            row_count, row_size, quote_count = row_count + 1, 0, 0
        if row_count >= HEAD_ROWS or size >= _HEAD_BYTES:
            break
    return lines


def _iter_rows(
    data: bytes, delimiter: str, strict: bool = False, first_line: int = 1
) -> Iterator[tuple[int, list[str]]]:
    """Yield the starting line number and the cells of each row."""
    # Spaces after a delimiter need skipping only where they precede a quote; the others are trimmed later.
    is_padded = delimiter == " " or f'{delimiter} "'.encode() in data
    reader = csv.reader(_iter_lines(data), delimiter=delimiter, skipinitialspace=is_padded, strict=strict)
    line_number = first_line
    try:
        for row in reader:
            yield line_number, row
            line_number = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"Line {line_number:,} opens a quotation mark that is not closed at the end of its cell. "
            'Close it, and escape a quotation mark inside a cell as "".'
        ) from error


def _detect_delimiter(lines: list[str]) -> str:
    """Return the delimiter that splits the largest fraction of `lines` into the same number of cells.

    `csv.Sniffer` fails on a short table with a title or footnote. Given only data rows, it cannot tell decimal commas
    between semicolons from semicolons inside comma-separated cells.
    """
    data, scores = "".join(lines).encode(), {}
    for delimiter in "\t;,| ":  # In tie-break order: a comma is likelier than a tab to be part of a cell.
        if delimiter.encode() in data:
            widths = Counter(len(row) for _, row in _iter_rows(data, delimiter) if len(row) > 1 or "".join(row).strip())
            if max_count := max((count for width, count in widths.items() if width > 1), default=0):
                scores[delimiter] = max_count / widths.total() - 0.4 * (delimiter == " ")
            if scores.get(delimiter) == 1:
                break
    if not scores:
        raise InputError("The file has only one column. If its delimiter is unusual, specify it with --delimiter.")
    return max(scores, key=scores.__getitem__)


def _has_row_names(header_width: int, rows: list[list[str]]) -> bool:
    """Detect the output of R's write.table, whose header has no cell for the column of row names."""
    rows = rows[:-1] or rows  # The head may end in the middle of a row.
    has_extra_cell = all(len(row) == header_width + 1 for row in rows) and any(row[-1].strip() for row in rows)
    return has_extra_cell and len({row[0] for row in rows}) == len(rows)


def _parse_with_arrow(
    data: bytes, offset: int, width: int, delimiter: str, first_line: int, n_lines: int
) -> _ParsedBody | None:
    """Parse from `offset`. Return None unless the quoting is valid and each row has either `width` cells or one."""
    skipped_rows: dict[int, str] = {}

    def handle_invalid_row(row: pyarrow.csv.InvalidRow) -> str:
        skipped_rows[row.number - 1] = row.text
        return "skip" if row.actual_columns == 1 and "\n" not in row.text else "error"

    body, has_quotes = pa.py_buffer(data).slice(offset), data.find(b'"', offset) >= 0
    if delimiter == " " or (has_quotes and not _has_valid_quoting(body, delimiter)):
        return None
    types = dict.fromkeys(map(str, range(width)), pa.string())
    try:
        table = pyarrow.csv.read_csv(
            body,
            pyarrow.csv.ReadOptions(column_names=list(types), use_threads=False, block_size=max(1 << 21, 4000 * width)),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
                invalid_row_handler=handle_invalid_row,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=types, null_values=[""], strings_can_be_null=True
            ),
        )
    except pa.ArrowInvalid:
        return None
    if not table.num_rows:
        return None
    cells = pa.concat_arrays([chunk for column in table.columns for chunk in column.chunks])
    is_row = np.ones(table.num_rows + len(skipped_rows), dtype=bool)
    is_row[list(skipped_rows)] = False
    line_counts = np.ones(len(is_row), dtype=np.int64)
    if has_quotes and len(is_row) < n_lines:
        line_counts[is_row] += pc.count_substring(cells, "\n").fill_null(0).to_numpy().reshape(width, -1).sum(axis=0)
    starts = first_line + np.cumsum(line_counts) - line_counts
    return _ParsedBody(cells, starts[is_row], [int(starts[row]) for row, text in skipped_rows.items() if text.strip()])


def _has_valid_quoting(body: pa.Buffer, delimiter: str) -> bool:
    """Check what Arrow does not: after an unmatched quotation mark, it silently merges rows into one cell."""
    separators = re.escape(delimiter).replace("\\\t", r"\t") + r"\r\n"
    cell = rf'(?:"(?:[^"]|"")*"| *(?:[^" {separators}][^{separators}]*)?)'
    array = pa.Array.from_buffers(pa.binary(), 1, [None, pa.py_buffer(np.array([0, body.size], np.int32)), body])
    return pc.match_substring_regex(array, rf"\A{cell}(?:[{separators}]{cell})*\z")[0].as_py()


def _parse_row_by_row(body: bytes, names: list[str], delimiter: str, first_line: int) -> _ParsedBody:
    """Parse with the csv module, which is slower than Arrow but can pad short rows and report an invalid line."""
    width = len(names)
    min_width = max((index + 1 for index, name in enumerate(names) if name.strip()), default=width)
    line_numbers, comment_lines, batches = [], [], []
    rows: list[list[str]] = []
    for line_number, row in _iter_rows(body, delimiter, strict=True, first_line=first_line):
        if len(row) != width and not "".join(row).strip():
            row = [""] * width
        elif len(row) != width:
            if len(row) == 1 or row[0].startswith("#"):
                comment_lines.append(line_number)
                continue
            if len(row) < min_width or "".join(row[width:]).strip():
                raise InputError(
                    f"Line {line_number:,} has {len(row):,} cells, but the header has {width:,}. Give each row a cell "
                    f"for every column, and quote any cell that contains {delimiter!r}. If the detected delimiter or "
                    "header line is wrong, use --delimiter or --header."
                )
            row = [*row, *[""] * (width - len(row))][:width]
        line_numbers.append(line_number)
        rows.append(row)
        if len(rows) * width > 100_000:
            batches.append(pa.array(chain.from_iterable(rows), pa.string()))
            rows.clear()
    row_major = pa.concat_arrays([*batches, pa.array(chain.from_iterable(rows), pa.string())])
    cells = row_major.take(np.arange(len(row_major), dtype=np.int32).reshape(-1, width).T.ravel())
    return _ParsedBody(pc.if_else(pc.equal(cells, ""), None, cells), np.array(line_numbers), comment_lines)
