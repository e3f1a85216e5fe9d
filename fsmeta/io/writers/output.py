"""Export of a subset of a source's columns, with all rows and the original values."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from fsmeta.exceptions import InputError, format_names
from fsmeta.io.column_names import find_column
from fsmeta.io.limits import MAX_DENSE_COPY_CELLS
from fsmeta.io.options import ReadOptions
from fsmeta.io.readers.formats import Source, is_table_directory, list_input_files
from fsmeta.io.readers.raw import STANDARD_INPUT
from fsmeta.io.readers.svmlight import SUFFIXES as SVMLIGHT_SUFFIXES
from fsmeta.io.readers.svmlight import to_arrow_table
from fsmeta.io.source_table import SourceTable, read_content
from fsmeta.io.sparse_table import SparseTable
from fsmeta.io.streams.svmlight import is_svmlight_file
from fsmeta.io.writers.column_types import get_type_name
from fsmeta.io.writers.svmlight import write_svmlight
from fsmeta.io.writers.tables import Batches, SourceColumn, to_typed_array, write_parquet, write_text, write_workbook
from fsmeta.io.writers.workbook import check_sheet_size
from fsmeta.storage import remove_abandoned_files, write_atomically

OUTPUT_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx", *SVMLIGHT_SUFFIXES)


def check_output(
    path: Source, source: Source, options: ReadOptions | None = None, suffixes: Sequence[str] = OUTPUT_SUFFIXES
) -> None:
    """Raise before any work is done if `path` is not writable or is one of the input files."""
    _validate_path(Path(path).expanduser(), list_input_files(source, options or ReadOptions()), suffixes)
    if _is_svmlight_output(path) and not is_svmlight_file(os.fspath(source), options or ReadOptions()):
        raise InputError(f"Cannot write {path}: only the columns of an svmlight file can be written as svmlight.")
    directory, path = Path(source).expanduser().resolve(), Path(path).expanduser().resolve()
    if path.is_relative_to(directory) and path.name.lower().endswith(OUTPUT_SUFFIXES) and is_table_directory(directory):
        raise InputError(f"{path} is inside the input directory, whose table it would change. Write it elsewhere.")


def _is_svmlight_output(path: Source) -> bool:
    return os.fspath(path).lower().endswith(SVMLIGHT_SUFFIXES)


def check_output_size(path: Path, row_count: int) -> None:
    if path.suffix.lower() == ".xlsx":
        check_sheet_size(row_count + 1, 1)


def write_columns(
    table: SourceTable,
    names: Iterable[str],
    path: Source,
    in_given_order: bool = False,
    types: Mapping[str, str] | None = None,
) -> list[str]:
    """Write the columns `names` and `table.sample_column` in source or given order, and return the written names.

    A column gets its type in `types`, which is from `infer_output_types`, if that changes none of its values.
    """
    columns = _collect_columns(table, names, in_given_order, types or {})
    write_batches([columns], path, table.inputs)
    return [column.name for column in columns]


def write_batches(batches: Batches, path: Source, inputs: Sequence[str]) -> None:
    """Write `path` in the format of its suffix. It appears only once all `batches` are written."""
    with _open_output(path, inputs) as (temporary_path, suffix):
        if suffix == ".parquet":
            write_parquet(batches, temporary_path)
        elif suffix == ".xlsx":
            write_workbook(batches, temporary_path)
        else:
            write_text(batches, temporary_path, suffix, inputs)


def write_sparse_columns(table: SparseTable, names: Sequence[str], path: Source, source: str) -> None:
    """Write the columns `names` of the svmlight file `source`. Any other format gets a dense copy of them."""
    if _is_svmlight_output(path):
        with _open_output(path, [source]) as (temporary_path, _):
            write_svmlight(table, names, temporary_path)
        return
    if len(table) * len(names) > MAX_DENSE_COPY_CELLS:
        raise InputError(
            f"Cannot write {path}: {len(table):,} x {len(names):,} cells exceed the limit of {MAX_DENSE_COPY_CELLS:,} "
            "for a dense copy of sparse columns. An output that ends in .svmlight stays sparse."
        )
    write_columns(
        read_content(to_arrow_table(table, names), None, ReadOptions(), [], [source], columns=names), names, path
    )


@contextmanager
def _open_output(path: Source, inputs: Sequence[str]) -> Iterator[tuple[Path, str]]:
    """Yield the temporary path that replaces `path` at the end, and the suffix of `path`."""
    path = Path(path).expanduser()
    suffix = _validate_path(path, inputs, OUTPUT_SUFFIXES)
    remove_abandoned_files(path.resolve())
    try:
        with write_atomically(path.resolve()) as temporary_path:
            yield temporary_path, suffix
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise OSError(f"Cannot write {path}: {reason}.") from error


def infer_output_types(table: SourceTable, names: Iterable[str]) -> dict[str, str]:
    """Return the type with which each of the columns `names` is written to Parquet, if it is one of `OUTPUT_TYPES`."""
    columns = _collect_columns(table, names, False, {})
    return {column.name: name for column in columns if (name := get_type_name(to_typed_array(column).type))}


def _collect_columns(
    table: SourceTable, names: Iterable[str], in_given_order: bool, types: Mapping[str, str]
) -> list[SourceColumn]:
    all_names = table.frame.columns.tolist()
    requested = {
        name if name in table.frame else find_column(name, all_names): index for index, name in enumerate(names)
    }
    columns = []
    for part in table.parts:
        headers = part.content.column_names
        columns += [
            SourceColumn(
                name, headers[index], part, index, table.frame[name], name in table.unit_columns, types.get(name)
            )
            for name, index in part.column_indices.items()
            if name in requested or name == table.sample_column
        ]
    return sorted(columns, key=lambda column: requested.get(column.name, -1)) if in_given_order else columns


def _validate_path(path: Path, inputs: Sequence[str], suffixes: Sequence[str]) -> str:
    """Validate an output path, and return the one of `suffixes` that it ends in."""
    for source in inputs:
        with suppress(OSError):  # A nonexistent path or a sheet name cannot be overwritten.
            stat = os.fstat(sys.stdin.fileno()) if source == STANDARD_INPUT else Path(source).expanduser().stat()
            if os.path.samestat(stat, path.stat()):
                raise InputError(f"{path} is an input, and inputs are never overwritten. Choose another name.")
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it is a directory or a device, not a file.")
    if not (suffix := next(filter(path.name.lower().endswith, suffixes), "")):
        raise InputError(f"Cannot infer the output format of {path}. Use one of the suffixes {format_names(suffixes)}.")
    directory = next(parent for parent in path.resolve().parents if parent.exists())
    if not directory.is_dir():
        raise InputError(f"Cannot write {path}: {directory} is not a directory.")
    if not os.access(directory, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise InputError(f"Cannot write {path}: permission denied.")
    return suffix
