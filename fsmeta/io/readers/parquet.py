"""Reader for Parquet files."""

import json

import pandas as pd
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
    return convert_pandas_table(table)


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


def convert_pandas_table(table: pa.Table) -> pa.Table:
    """Convert pandas' periods to their start times, and move its index from the end, where it would be the target."""
    for index, field in enumerate(table.schema):
        if frequency := _get_period_frequency(field):
            ordinals = table.column(index).cast(pa.int64()).fill_null(pd.NaT.value).to_numpy()
            starts = pd.PeriodIndex.from_ordinals(ordinals, freq=frequency).to_timestamp()
            table = table.set_column(index, field.name, pa.array(starts))
    names, index_names = table.column_names, (table.schema.pandas_metadata or {}).get("index_columns", ())
    return table.select(sorted(range(len(names)), key=lambda i: names[i] not in index_names)).replace_schema_metadata()


def _get_period_frequency(field: pa.Field) -> str | None:
    # pandas registers its extension types on first use. Before that, a period is an integer with metadata.
    if isinstance(field.type, pa.ExtensionType) and field.type.extension_name == "pandas.period":
        return field.type.freq
    if field.metadata and field.metadata.get(b"ARROW:extension:name") == b"pandas.period":
        return json.loads(field.metadata[b"ARROW:extension:metadata"])["freq"]
    return None
