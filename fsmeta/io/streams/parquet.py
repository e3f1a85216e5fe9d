"""A Parquet file, or a directory of Parquet parts, as one table."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
lazy import pyarrow.parquet as pq

from fsmeta.exceptions import InputError, format_names
from fsmeta.io.conventions import Inheritance
from fsmeta.io.limits import check_byte_count, check_size
from fsmeta.io.options import ReadOptions
from fsmeta.io.readers.parquet import convert_pandas_table, is_parquet
from fsmeta.io.streams.base import ProgressCallback, TableStream, ignore_progress

PART_SUFFIXES = (".parquet", ".pq")
_BATCH_BYTES, _CELL_BYTES = 32_000_000, 8
_BUFFER_BYTES = 1 << 16  # For each column. Without a buffer, Arrow loads a whole row group.
_HEAD_ROWS = 1000
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_PLAIN_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}")


def list_parts(directory: Path) -> list[Path]:
    """List the Parquet files in and below `directory`, with part-2 before part-10."""
    parts: list[Path] = []
    for parent, directory_names, file_names in directory.walk(on_error=_raise_error, follow_symlinks=True):
        directory_names[:] = [name for name in directory_names if name[0] not in "._" or "=" in name]
        parts += filter(_is_part, (parent / name for name in file_names if name[0] not in "._"))
    return sorted(parts, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.as_posix()))


def _raise_error(error: OSError) -> None:
    raise error


def _is_part(path: Path) -> bool:
    if path.suffix or not path.is_file():
        return path.suffix.lower() in PART_SUFFIXES
    with path.open("rb") as file:  # Hive's parts have no suffix.
        return is_parquet(file.read(8))


class ParquetStream(TableStream):
    """Each `name=value` directory above a part gives a column. Those come first, since the last may be the target."""

    def __init__(self, source: str, options: ReadOptions, inherited: Inheritance) -> None:
        self.source, self.options, root = source, options, Path(source).expanduser()
        if (root / "_delta_log").is_dir():
            raise InputError(f"{source} is a Delta table, whose parts may hold deleted rows. Export it as Parquet.")
        self._paths = list_parts(root) if root.is_dir() else [root]
        self.row_count = 0
        schemas: dict[pa.Schema, Path] = {}
        for path in self._paths:
            with _open_part(path) as file:
                schemas.setdefault(file.schema_arrow, path)
                self.row_count += file.metadata.num_rows
        stored = _unify_schemas(source, schemas)
        if not (self.row_count and len(stored)):
            raise InputError(f"Cannot read {source}. The Parquet file has no rows or no columns.")
        partitions = _parse_partitions([path.relative_to(root).parent for path in self._paths])
        self._partitions = {name: values for name, values in partitions.items() if name not in stored.names}
        self._schema = pa.schema([*((name, values.type) for name, values in self._partitions.items()), *stored])
        self.headers = inherited.match_headers(self._schema.names)
        self.stored_types = dict(zip(self.names, self._schema.types, strict=True))

    def estimate_text_bytes(self) -> float:
        fields = [field for field in self._schema if not _has_fixed_width(field) and field.name not in self._partitions]
        fields = [field for field in fields if self._schema.get_field_index(field.name) >= 0]  # The name is unique.
        head = next(self._iter_tables(pa.schema(fields), _HEAD_ROWS)) if fields else None
        return head.nbytes / head.num_rows if head else 0.0

    def count_rows(self, limit: int) -> int:
        return self.row_count

    def iter_batches(
        self, names: Sequence[str], notes: list[str], on_progress: ProgressCallback = ignore_progress
    ) -> Iterator[pa.Table]:
        requested, read_count = set(names), 0
        if len(set(self._schema.names)) < len(self._schema):
            raise InputError(f"{self.source} has two columns of the same name, so it cannot be read in parts.")
        fields = {name: field for name, field in zip(self.names, self._schema, strict=True) if name in requested}
        text_bytes = 0 if all(map(_has_fixed_width, fields.values())) else self.estimate_text_bytes()
        batch_rows = max(int(_BATCH_BYTES / (_CELL_BYTES * len(fields) + text_bytes)), 1)
        for table in self._iter_tables(pa.schema(fields.values()), batch_rows):
            yield table.rename_columns(list(fields))
            read_count += table.num_rows
            on_progress(read_count / self.row_count)

    def read_table(self) -> pa.Table:
        """Read all rows, within the limits of a single file."""
        check_size(self.row_count, len(self.names))
        check_byte_count(int(self.row_count * self.estimate_text_bytes()))
        return pa.concat_tables(self.iter_batches(self.names, [])).rename_columns(self.headers)

    def _iter_tables(self, schema: pa.Schema, batch_rows: int) -> Iterator[pa.Table]:
        stored = [name for name in schema.names if name not in self._partitions]
        for index, path in enumerate(self._paths):
            with _open_part(path) as file:
                for batch in filter(len, file.iter_batches(batch_rows, columns=stored)):
                    table = convert_pandas_table(pa.table(batch))
                    columns = [
                        pa.repeat(self._partitions[name][index], len(batch))
                        if name in self._partitions
                        else table[name]
                        for name in schema.names
                    ]
                    yield pa.table(
                        columns, schema=schema
                    )  # It casts to the unified types, unless a value would change.


def _has_fixed_width(field: pa.Field) -> bool:
    return pa.types.is_primitive(field.type) or pa.types.is_dictionary(field.type)


@contextmanager
def _open_part(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file:
            yield file
    except (pa.ArrowException, OSError, KeyError) as error:
        raise InputError(f"Cannot read {path}. Corrupt or incomplete Parquet file ({error}).") from error


def _unify_schemas(source: str, paths: dict[pa.Schema, Path]) -> pa.Schema:
    """Return a schema that holds the values of all parts. `paths` has one part for each distinct schema."""
    schemas = [convert_pandas_table(schema.empty_table()).schema for schema in paths]
    first_path, *other_paths = paths.values()
    for schema, path in zip(schemas[1:], other_paths, strict=True):
        if differing := sorted(set(schema.names) ^ set(schemas[0].names)):
            raise InputError(
                f"{source} holds different tables: only one of {first_path} and {path} has the columns "
                f"{format_names(map(repr, differing), 5)}. Name one file, or give all parts the same columns."
            )
    try:
        return pa.unify_schemas(schemas, promote_options="permissive") if other_paths else schemas[0]
    except pa.ArrowException as error:
        raise InputError(f"The Parquet parts of {source} have incompatible column types ({error}).") from error


def _parse_partitions(directories: list[Path]) -> dict[str, pa.Array]:
    """Return each partition column's value by part. Unlike in Arrow's own inference, a code such as 007 stays text."""
    pairs = [[name.split("=", 1) for name in path.parts if "=" in name] for path in directories]
    keys = [{unquote(name): unquote(value) for name, value in each} for each in pairs]
    columns = {}
    for name in dict.fromkeys(name for each in keys for name in each):
        values = [None if each.get(name) == _NULL_PARTITION else each.get(name) for each in keys]
        are_integers = all(value is None or _PLAIN_INTEGER.fullmatch(value) for value in values)
        columns[name] = pa.array(values, pa.string()).cast(pa.int64() if are_integers else pa.string())
    return columns
