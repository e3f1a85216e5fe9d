"""The registry of input formats. To support a new one, write its reader and add an entry to `FORMATS`."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from fsmeta.exceptions import InputError, format_names, make_unknown_name_error
from fsmeta.io.column_names import deduplicate_names, make_numbered_names
from fsmeta.io.conventions import Inheritance
from fsmeta.io.inference.cells import Cells, Content, rename_columns
from fsmeta.io.label_join import list_label_keys
from fsmeta.io.options import ReadOptions
from fsmeta.io.readers.arff import is_arff, read_arff_table
from fsmeta.io.readers.compression import ZIP_SUFFIX, decompress_data, remove_compression_suffix
from fsmeta.io.readers.decoding import decode_to_utf8
from fsmeta.io.readers.delimited import read_delimited
from fsmeta.io.readers.excel import is_workbook, list_sheet_names, read_workbook
from fsmeta.io.readers.feather import is_feather, read_feather
from fsmeta.io.readers.json_records import is_json, read_json
from fsmeta.io.readers.parquet import is_parquet, read_parquet
from fsmeta.io.readers.raw import STANDARD_INPUT, make_missing_file_error, read_bytes
from fsmeta.io.readers.sample_metadata import parse_gct_dimensions
from fsmeta.io.readers.statistical import is_sas, is_spss, is_stata, read_sas, read_spss, read_stata
from fsmeta.io.readers.svmlight import SUFFIXES as SVMLIGHT_SUFFIXES
from fsmeta.io.readers.svmlight import add_absent_features, is_svmlight, read_svmlight
from fsmeta.io.readers.unsupported import check_unsupported_signatures
from fsmeta.io.streams.parquet import PART_SUFFIXES, ParquetStream, list_parts
from fsmeta.io.transposition import transpose_content

type Source = str | os.PathLike[str]


class FileFormat(NamedTuple):
    name: str
    suffixes: tuple[str, ...]  # Select files in a directory. They never determine how a file is parsed.
    matches: Callable[[bytes], bool]  # Tests the magic bytes: standard input has no suffix, and exports misuse them.
    read: Callable[[bytes, ReadOptions, list[str]], Content]  # Appends its notes for the user to the list.
    is_text: bool = False  # If True, `matches` and `read` receive the content transcoded to UTF-8.


# Binary formats are tested before text formats, and the first match wins.
FORMATS = (
    FileFormat("workbook", (".ods", ".xls", ".xlsb", ".xlsm", ".xlsx"), is_workbook, read_workbook),
    FileFormat("Parquet", (".parquet", ".pq"), is_parquet, lambda data, *_: read_parquet(data)),
    FileFormat("Feather", (".arrow", ".feather"), is_feather, lambda data, *_: read_feather(data)),
    FileFormat("Stata", (".dta",), is_stata, lambda data, _, notes: read_stata(data, notes)),
    FileFormat("SPSS", (".por", ".sav", ".zsav"), is_spss, lambda data, _, notes: read_spss(data, notes)),
    FileFormat("SAS", (".sas7bdat", ".xpt"), is_sas, lambda data, _, notes: read_sas(data, notes)),
    FileFormat("JSON", (".json", ".jsonl", ".ndjson"), is_json, lambda data, _, notes: read_json(data, notes), True),
    FileFormat("svmlight", SVMLIGHT_SUFFIXES, is_svmlight, lambda data, *_: read_svmlight(data), True),
    FileFormat("ARFF", (".arff",), is_arff, lambda data, *_: read_arff_table(data), is_text=True),
    FileFormat("CSV", (".csv", ".tab", ".tsv"), lambda _: True, read_delimited, is_text=True),
)


def find_binary_format(data: bytes) -> FileFormat | None:
    return next((entry for entry in FORMATS if not entry.is_text and entry.matches(data)), None)


def _find_text_format(data: bytes) -> FileFormat:
    return next(entry for entry in FORMATS if entry.is_text and entry.matches(data))


def is_plain_delimited(text: bytes) -> bool:
    return _find_text_format(text).read is read_delimited and not parse_gct_dimensions(text)


def is_table_directory(path: Path) -> bool:
    """Test for a directory that has Parquet parts at any depth, and no table of another format beside them."""
    if not path.is_dir():
        return False
    names = [entry.name for entry in path.iterdir() if entry.is_file() and entry.name[0] != "_"]
    has_other_tables = any(_is_table_name(name) and not name.lower().endswith(PART_SUFFIXES) for name in names)
    return not has_other_tables and bool(list_parts(path))


def list_table_files(source: Source) -> list[str]:
    """List the files of a supported format in the directory `source`, or else `source` itself."""
    directory = Path(source).expanduser()
    if not directory.is_dir():
        return [os.fspath(source)]
    paths = [path for path in sorted(directory.iterdir()) if path.is_file()]
    # Beside other tables, a .json or .zip file is more likely their metadata or a backup.
    files = [str(path) for path in paths if _is_table_name(path.name)]
    files = files or [str(path) for path in paths if path.suffix.lower() in (".json", ZIP_SUFFIX)]
    if not files and any(directory.glob("*=*")) and is_table_directory(directory):  # It is partitioned.
        return [os.fspath(source)]
    if not files:
        suffixes = format_names(_list_suffixes(), 30)
        raise InputError(f"The directory {source} holds no table: no file name ends in {suffixes}.")
    return files


def _list_suffixes() -> tuple[str, ...]:
    return tuple(sorted(suffix for file_format in FORMATS for suffix in file_format.suffixes))


def _is_table_name(name: str) -> bool:
    # Excel keeps a ~$ lock file beside an open workbook.
    stem = remove_compression_suffix(name.lower())
    return stem.endswith(_list_suffixes()) and not name.lower().endswith(".json") and name[0] not in ".~"


def list_input_files(source: Source, options: ReadOptions) -> list[str]:
    """List the files that reading `source` may open."""
    path = Path(source).expanduser()
    files = map(str, list_parts(path)) if is_table_directory(path) else list_table_files(source)
    return [*files, *filter(None, [options.labels])]


def read_file(source: str, options: ReadOptions, notes: list[str]) -> tuple[Content, Content | None]:
    """Return the table in `source`, and the table in `options.labels` if that is set."""
    return _read_tables(source, _read_data(source, notes), options, notes, Inheritance())


def read_inheriting_file(
    source: str, options: ReadOptions, notes: list[str], inherited: Inheritance
) -> tuple[Content, Content | None, ReadOptions]:
    """Read as `read_file` does, in the first layout that has all required columns, or else in that with the most.

    Also return `options` completed with that layout.
    """
    return read_inheriting_data(source, _read_data(source, notes), options, notes, inherited)


def read_inheriting_data(
    source: str, data: bytes | pa.Table, options: ReadOptions, notes: list[str], inherited: Inheritance
) -> tuple[Content, Content | None, ReadOptions]:
    """Like `read_inheriting_file`, for the `data` of `source` or of its first rows."""
    sheet = inherited.conventions.sheet
    with add_source_to_errors(source):
        if options.sheet is None and sheet and sheet in _list_sheets(data):
            options = replace(options, sheet=sheet)
    results, errors, required = [], [], set(inherited.required)
    for layout in inherited.conventions.list_layouts(options):
        layout_notes: list[str] = []
        try:
            content, labels = _read_tables(source, data, layout, layout_notes, inherited)
        except InputError as error:
            errors.append(error)
            continue
        names = [name for table in (content, labels) if table is not None for name in table.column_names]
        match_count = len(required.intersection(deduplicate_names(map(str.strip, names))))
        # Without a header, a wrong delimiter also gives a column_1.
        is_unsplit = names == make_numbered_names(1)
        results.append(((match_count - is_unsplit, len(names)), content, labels, layout, layout_notes))
        if match_count == len(required) and not is_unsplit:
            break
    if errors and not any(score[0] > 0 for score, *_ in results):
        raise errors[-1] if results else errors[0]
    _, content, labels, layout, layout_notes = max(results, key=lambda result: result[0])
    notes += layout_notes
    return content, labels, layout


def _list_sheets(data: bytes | pa.Table) -> list[str]:
    return list_sheet_names(data) if isinstance(data, bytes) and is_workbook(data) else []


def _read_data(source: str, notes: list[str]) -> bytes | pa.Table:
    """Return the bytes of a file, or the table in a directory of Parquet parts."""
    if is_table_directory(Path(source).expanduser()):
        return ParquetStream(source, ReadOptions(), Inheritance()).read_table()
    with add_source_to_errors(source):
        return decompress_data(read_bytes(source), _is_table_name, notes)


def _read_tables(
    source: str, data: bytes | pa.Table, options: ReadOptions, notes: list[str], inherited: Inheritance
) -> tuple[Content, Content | None]:
    with add_source_to_errors(source):
        content = _parse_content(data, options, notes, inherited)
    labels = _read_labels(data, options, notes)
    with add_source_to_errors(source):
        if options.transpose:
            content = transpose_content(content, [] if labels is None else list_label_keys(labels), notes)
        elif isinstance(content, Cells) and options.target in content.sample_metadata:
            raise InputError(f"{options.target!r} is sample metadata, and the samples are in columns. Add --transpose.")
    return _match_columns(content, inherited), None if labels is None else _match_columns(labels, inherited)


def _match_columns(content: Content, inherited: Inheritance) -> Content:
    return rename_columns(content, inherited.match_headers(content.column_names))


def _read_labels(data: bytes | pa.Table, options: ReadOptions, notes: list[str]) -> Content | None:
    """Read `options.labels`, which names a file or a sheet of the workbook `data`."""
    if options.labels is None:
        return None
    sheets = _list_sheets(data)
    sheet = options.labels if options.labels in sheets else None
    if sheets and not sheet and not Path(options.labels).expanduser().exists():
        raise make_unknown_name_error("file or sheet", options.labels, sheets)
    label_notes: list[str] = []
    with add_source_to_errors(f"the sheet {sheet!r}" if sheet else options.labels):
        data = data if sheet else decompress_data(read_bytes(options.labels), _is_table_name, label_notes)
        labels = _parse_content(data, ReadOptions(sheet=sheet, missing=options.missing), label_notes, Inheritance())
    notes += [f"Labels: {note}" for note in label_notes]
    return labels


@contextmanager
def add_source_to_errors(source: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise make_missing_file_error(source) from None
    except (InputError, OSError) as error:
        name = "standard input" if source == STANDARD_INPUT else source
        raise InputError(f"Cannot read {name}. {getattr(error, 'strerror', None) or error}") from error


def _parse_content(data: bytes | pa.Table, options: ReadOptions, notes: list[str], inherited: Inheritance) -> Content:
    if options.sheet is not None and not (isinstance(data, bytes) and is_workbook(data)):
        raise InputError("--sheet applies only to workbooks, and the file is not a workbook.")
    if not isinstance(data, bytes):
        return data
    file_format = find_binary_format(data)
    if file_format is None:
        check_unsupported_signatures(data)
        data, encoding = decode_to_utf8(data, options.encoding, inherited.conventions.encoding)
        if not data or data.isspace():
            raise InputError("The file is empty.")
        if encoding == "cp1252" and options.encoding is None and inherited.conventions.encoding != encoding:
            notes.append("The text was decoded as Windows-1252; if names look wrong, specify its --encoding.")
        options = replace(options, encoding=encoding)
        file_format = _find_text_format(data)
    content = file_format.read(data, options, notes)
    if file_format.matches is is_svmlight:
        content = add_absent_features(content, inherited.required)
    if isinstance(content, pa.Table) and not (content.num_rows and content.num_columns):
        raise InputError(f"The {file_format.name} file has no rows or no columns.")
    return content
