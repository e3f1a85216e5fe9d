"""Reader for Parquet files."""

import pyarrow as pa
lazy import pyarrow.parquet as pq

from fsmeta.exceptions import InputError
from fsmeta.io.limits import check_byte_count, check_size

_BATCH_ROWS = 10_000


def is_parquet(data: bytes) -> bool:
    return data.startswith(b"PAR1\x15") or data.endswith(b"\0PAR1")


def read_parquet(data: bytes) -> pa.Table:
    try:
        file = pq.ParquetFile(pa.py_buffer(data))
        check_size(file.metadata.num_rows, file.metadata.num_columns)
        check_byte_count(sum(file.metadata.row_group(i).total_byte_size for i in range(file.num_row_groups)))
        table = _read_rows(file)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Corrupt or incomplete Parquet file ({error}).") from error
    return move_index_first(table)


def _read_rows(file: pq.ParquetFile) -> pa.Table:
    """Read within the byte limit. A repeated string or list is stored once, so the metadata understates its size."""
    expanding = [
        index
        for index, field in enumerate(file.schema_arrow)
        if not (pa.types.is_primitive(field.type) or pa.types.is_dictionary(field.type))
    ]
    batches, byte_count = [], 0
    for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
        byte_count += batch.select(expanding).nbytes
        check_byte_count(byte_count)
        batches.append(batch)
    return pa.Table.from_batches(batches, file.schema_arrow)


def move_index_first(table: pa.Table) -> pa.Table:
    """Move an index that pandas stored as the last columns, where it would become the default target."""
    names, index_names = table.column_names, (table.schema.pandas_metadata or {}).get("index_columns", ())
    return table.select(sorted(range(len(names)), key=lambda i: names[i] not in index_names)).replace_schema_metadata()
