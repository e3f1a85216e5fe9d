"""A delimited text file, possibly compressed, in blocks of whole rows. Each block is parsed as a small file is."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fsmeta.io.conventions import Inheritance
from fsmeta.io.inference.cells import Cells, rename_columns
from fsmeta.io.options import ReadOptions
from fsmeta.io.readers.compression import open_decompressed
from fsmeta.io.readers.decoding import detect_encoding, make_decoding_error
from fsmeta.io.readers.delimited import count_lines, find_text_layout, parse_rows
from fsmeta.io.readers.formats import add_source_to_errors
from fsmeta.io.readers.layout import find_data_rows
from fsmeta.io.streams.base import ProgressCallback, TableStream, ignore_progress

BLOCK_SIZE = 1 << 23  # Characters.
_MAX_ROW_BLOCKS = 4  # A longer row has an unclosed quotation mark, which the parser then reports.
_MAX_NOTES = 5


def read_head(source: str) -> tuple[bytes, bool]:
    """Return the first bytes of the decompressed file, and whether they are all of it."""
    with add_source_to_errors(source), open_decompressed(Path(source).expanduser()) as (stream, _):
        return stream.read(BLOCK_SIZE), not stream.read(1)


def detect_file_encoding(source: str, inherited: str | None) -> str:
    """Detect the encoding from the first block that is not plain ASCII."""
    with add_source_to_errors(source), open_decompressed(Path(source).expanduser()) as (stream, _):
        while block := stream.read(BLOCK_SIZE):
            if b"\0" in block:  # UTF-16 or UTF-32.
                return detect_encoding(block, inherited)
            if not (block := block + stream.readline(BLOCK_SIZE)).isascii():
                return detect_encoding(block, inherited)
    return detect_encoding(b"ascii", inherited)


def iter_blocks(source: str, encoding: str, on_progress: ProgressCallback = ignore_progress) -> Iterator[bytes]:
    """Yield the file as UTF-8, in blocks of whole lines."""
    path = Path(source).expanduser()
    with open_decompressed(path) as (stream, file):
        try:
            text = io.TextIOWrapper(stream, encoding, newline="")
            block = text.read(BLOCK_SIZE).removeprefix("\ufeff")
            while block:
                yield (block + text.readline(BLOCK_SIZE)).encode()
                on_progress(file.tell() / path.stat().st_size)
                block = text.read(BLOCK_SIZE)
        except (LookupError, UnicodeError) as error:
            raise make_decoding_error(encoding, error) from error


class TextStream(TableStream):
    def __init__(self, source: str, head: bytes, options: ReadOptions, inherited: Inheritance) -> None:
        """`head` is the first of `iter_blocks`, and `options` has the encoding."""
        self.source, self.options, self._encoding = source, options, str(options.encoding)
        self._layout_notes: list[str] = []
        self._layout = find_text_layout(head, options, self._layout_notes)
        self._text_bytes = len(head) / count_lines(head)
        self.headers = inherited.match_headers(self._layout.column_names)

    def estimate_text_bytes(self) -> float:
        return self._text_bytes

    def count_rows(self, limit: int) -> int:
        line_count = 1 - self._layout.first_line
        with add_source_to_errors(self.source):
            for block in iter_blocks(self.source, self._encoding):
                if (line_count := line_count + count_lines(block)) > limit:
                    break
        return line_count

    def iter_batches(
        self, names: Sequence[str], notes: list[str], on_progress: ProgressCallback = ignore_progress
    ) -> Iterator[Cells]:
        layout, requested, row_notes = self._layout, set(names), list[str]()
        columns = np.flatnonzero([name in requested for name in self.names])
        with add_source_to_errors(self.source):
            for block, is_last in self._iter_row_blocks(on_progress):
                if not block.isspace():
                    cells = parse_rows(block, layout, row_notes)
                    if len(rows := find_data_rows(cells, row_notes, has_footer=is_last)):
                        yield rename_columns(cells, self.names).take_subset(columns, rows)
                layout = replace(layout, offset=0, first_line=layout.first_line + count_lines(block, layout.offset))
        notes += [*self._layout_notes, *row_notes[:_MAX_NOTES]]
        if len(row_notes) > _MAX_NOTES:
            notes.append(f"Lines were skipped likewise in {len(row_notes) - _MAX_NOTES:,} more parts of the file.")

    def _iter_row_blocks(self, on_progress: ProgressCallback) -> Iterator[tuple[bytes, bool]]:
        """Yield blocks that do not end inside a quoted cell, each with whether it is the last."""
        blocks = iter_blocks(self.source, self._encoding, on_progress)
        pending = next(blocks)
        for block in blocks:
            end = find_last_row_end(pending, self._layout.dialect.delimiter)
            if not end and len(pending) > _MAX_ROW_BLOCKS * BLOCK_SIZE:
                end = len(pending)
            # A short last block is joined to this one, so that a footer is never parsed without rows.
            if end and len(block) >= BLOCK_SIZE:
                yield pending[:end], False
                pending = pending[end:]
            pending += block
        yield pending, True


def find_last_row_end(block: bytes, delimiter: str) -> int:
    """Return the offset after the last line break that is not in a quoted cell, or 0."""
    separators = re.escape(delimiter).encode() + rb"\r\n"
    # A quotation mark opens a cell only after a separator and an optional space.
    literal_quote = rb'(?<=[^%b])(?<![%b] )"' % (separators, separators)
    closed_cells = re.compile(rb'(?:[^"]++|%b|"(?:[^"]++|"")*+")*+' % literal_quote)
    end = len(block)
    while True:
        end = max(block.rfind(b"\n", 0, end), block.rfind(b"\r", 0, end)) + 1
        if (closed_end := closed_cells.match(block, 0, end).end()) == end:  # type: ignore[union-attr]
            return end
        end = closed_end
