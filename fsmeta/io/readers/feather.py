"""Reader for Feather, which is Arrow's IPC file format, and for Arrow streams."""

import struct
from contextlib import suppress

import pyarrow as pa

from fsmeta.exceptions import InputError
from fsmeta.io.limits import check_byte_count, check_size
from fsmeta.io.readers.parquet import convert_pandas_table

_FILE_SIGNATURE = b"ARROW1\0\0"
_MESSAGE_PREFIX = b"\xff\xff\xff\xff"


def is_feather(data: bytes) -> bool:
    return data.startswith((_FILE_SIGNATURE, _MESSAGE_PREFIX))


def read_feather(data: bytes) -> pa.Table:
    batches, row_count, byte_count = [], 0, 0
    try:
        if data.startswith(_FILE_SIGNATURE):
            reader = pa.ipc.open_file(data)
            source = map(reader.get_batch, range(reader.num_record_batches))
        else:
            source = reader = pa.ipc.open_stream(data)
        _check_declared_size(data, len(reader.schema))
        for batch in source:  # Checked again, for a file whose messages cannot be read in sequence.
            row_count, byte_count = row_count + batch.num_rows, byte_count + batch.nbytes
            check_size(row_count, batch.num_columns)
            check_byte_count(byte_count)
            batch.validate(full=True)
            batches.append(batch)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Corrupt or incomplete Feather file ({error}).") from error
    return convert_pandas_table(pa.Table.from_batches(batches, reader.schema))


def _check_declared_size(data: bytes, column_count: int) -> None:
    """Check the limits without decompressing. pyarrow does not parse a batch's metadata, which Message.fbs defines."""
    row_count = byte_count = 0
    with suppress(pa.ArrowException, OSError, struct.error, KeyError, TypeError):  # The reader reports corruption.
        for message in pa.ipc.MessageReader.open_stream(pa.py_buffer(data)[max(data.find(_MESSAGE_PREFIX), 0) :]):
            if message.type not in ("record batch", "dictionary"):
                continue
            metadata = message.metadata.to_pybytes()
            batch = _find_fields(metadata, _find_fields(metadata, 0)[2])
            if message.type == "dictionary":
                batch = _find_fields(metadata, batch[1])
            elif 0 in batch:
                row_count += struct.unpack_from("<q", metadata, batch[0])[0]
            byte_count += _sum_decompressed_sizes(metadata, batch[2], message.body) if 3 in batch else message.body.size
            check_size(row_count, column_count)
            check_byte_count(byte_count)


def _sum_decompressed_sizes(metadata: bytes, pointer: int, body: pa.Buffer) -> int:
    """Follow `pointer` to a vector of buffers. Each starts with its decompressed size, or with -1 if uncompressed."""
    vector = pointer + struct.unpack_from("<I", metadata, pointer)[0]
    (count,) = struct.unpack_from("<I", metadata, vector)
    buffers = struct.iter_unpack("<qq", metadata[vector + 4 : vector + 4 + 16 * count])
    return sum(max(struct.unpack_from("<q", body, offset)[0], size - 8) for offset, size in buffers if size)


def _find_fields(metadata: bytes, pointer: int) -> dict[int, int]:
    """Follow `pointer` to a FlatBuffers table, and return the offsets of its present fields by field number."""
    table = pointer + struct.unpack_from("<I", metadata, pointer)[0]
    vtable = table - struct.unpack_from("<i", metadata, table)[0]
    (size,) = struct.unpack_from("<H", metadata, vtable)
    offsets = struct.unpack_from(f"<{size // 2}H", metadata, vtable)[2:]
    return {number: table + offset for number, offset in enumerate(offsets) if offset}
