"""Text decoding, shared by all text formats."""

import chardet

from fsmeta.exceptions import InputError
from fsmeta.io.limits import check_byte_count
from fsmeta.io.readers.unsupported import make_unsupported_format_error

# A table has too little prose to distinguish code pages: with all of them, "Größe" in Windows-1252 is read as Big5.
_DETECTED_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def decode_to_utf8(data: bytes, encoding: str | None = None, inherited: str | None = None) -> tuple[bytes, str]:
    """Return `data` as UTF-8 without a byte-order mark, and the encoding that reproduces the original bytes.

    Without `encoding`, an `inherited` code page applies unless `data` is Unicode.
    """
    if encoding is None:
        encoding = detect_encoding(data, inherited)
        if encoding == "utf-8" and data.isascii():
            return data, encoding
    try:
        data = data.decode(encoding).removeprefix("\ufeff").encode()
    except (LookupError, UnicodeError) as error:
        raise make_decoding_error(encoding, error) from error
    check_byte_count(len(data))
    return data, encoding


def detect_encoding(data: bytes, inherited: str | None) -> str:
    result = chardet.detect(
        data,
        max_bytes=len(data) + 1,
        include_encodings=_DETECTED_ENCODINGS,
        compat_names=False,
        no_match_encoding=None,
    )
    encoding = result["encoding"]
    if inherited and not any(name and name.lower().startswith("utf") for name in (encoding, inherited)):
        encoding = inherited
    if encoding is None:
        raise make_unsupported_format_error(result["mime_type"])
    return "utf-8" if encoding == "ascii" else encoding


def make_decoding_error(encoding: str, error: Exception) -> InputError:
    return InputError(f"The file cannot be decoded as {encoding}: {error}. Specify its --encoding.")
