"""Decompression of gzip, bzip2, xz, Zstandard and zip, within the size limit."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple
lazy from compression import zstd

from fsmeta.exceptions import InputError, format_names
from fsmeta.io.limits import read_to_limit

_MAX_NESTING_DEPTH = 2
_DOCUMENT_MEMBERS = {"[Content_Types].xml", "mimetype", "xl/workbook.xml"}  # Office documents are zip archives too.


class Codec(NamedTuple):
    name: str
    suffix: str
    signature: bytes  # A regular expression.
    open: Callable[[Any], Any]


CODECS = (
    Codec("gzip", ".gz", rb"\x1f\x8b", gzip.open),
    Codec("bzip2", ".bz2", rb"BZh[1-9](1AY&SY|\x17rE8P)", bz2.open),
    Codec("xz", ".xz", rb"\xfd7zXZ\0", lzma.open),
    Codec("Zstandard", ".zst", rb"\x28\xb5\x2f\xfd", lambda stream: zstd.open(stream)),
)
ZIP_SUFFIX = ".zip"
_ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")


def remove_compression_suffix(name: str) -> str:
    stem, dot, extension = name.rpartition(".")
    return stem if dot + extension.lower() in (ZIP_SUFFIX, *(codec.suffix for codec in CODECS)) else name


def decompress_data(data: bytes, is_table_name: Callable[[str], bool], notes: list[str]) -> bytes:
    """Return `data` decompressed, or unchanged if it is not compressed. `is_table_name` selects a zip's member."""
    for _ in range(_MAX_NESTING_DEPTH):
        if data.startswith(_ZIP_SIGNATURES):
            data = _extract_table(data, is_table_name, notes)
        elif codec := _find_codec(data):
            with _open_codec(codec, io.BytesIO(data)) as stream:
                data = read_to_limit(stream)
    return data


def is_compressed(data: bytes) -> bool:
    return data.startswith(_ZIP_SIGNATURES) or _find_codec(data) is not None


@contextmanager
def open_decompressed(path: Path) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Yield a stream that undoes any of `CODECS`, and the underlying file."""
    with path.open("rb") as file:
        codec = _find_codec(file.peek())
        with _open_codec(codec, file) if codec else file as stream:
            yield stream, file


def _find_codec(data: bytes) -> Codec | None:
    return next((codec for codec in CODECS if re.match(codec.signature, data)), None)


@contextmanager
def _open_codec(codec: Codec, file: IO[bytes]) -> Iterator[IO[bytes]]:
    try:
        with codec.open(file) as stream:
            yield stream
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        raise InputError(f"Corrupt or incomplete {codec.name} file ({error}).") from error


def _extract_table(data: bytes, is_table_name: Callable[[str], bool], notes: list[str]) -> bytes:
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        if _DOCUMENT_MEMBERS.intersection(archive.namelist()):
            return data
        # macOS adds a hidden ._ file for each member.
        names = [name for name in archive.namelist() if name[-1:] != "/" and PurePosixPath(name).name[:1] != "."]
        tables = [name for name in names if is_table_name(PurePosixPath(name).name)] or names
        if not tables:
            raise InputError("The zip archive is empty.")
        if len(tables) > 1:
            raise InputError(f"The zip archive holds {format_names(map(repr, tables))}. Extract the table to read.")
        if others := [repr(name) for name in names if name != tables[0]]:
            notes.append(f"Read {tables[0]!r} from the zip archive, not {format_names(others)}.")
        return read_to_limit(archive.open(tables[0]))
    except RuntimeError as error:  # Encryption, or an unsupported compression method.
        raise InputError(f"The zip archive cannot be opened ({str(error).rpartition('> ')[2]}). Extract it.") from error
    except (zipfile.BadZipFile, EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        raise InputError(f"Corrupt or incomplete workbook or zip archive ({error}).") from error
