"""Errors that name the format of a file that fsmeta does not read."""

import re

from fsmeta.exceptions import InputError

_HINT = "which fsmeta does not read. Export the table as CSV or Parquet."
# Data formats that the decoder reports as plain text or as unknown binary data.
_SIGNATURES = {
    "a Python pickle": rb"\x80[\x02-\x05].*\.\Z",
    "an R data file": rb"RD[XAB][23]\n|[XB]\n\0\0\0[\x02\x03]|A\n[23]\n\d+\n",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "a Matrix Market file": rb"%%MatrixMarket",
    "a Feather version 1 file": rb"FEA1.*FEA1\Z",
    "an ORC file": rb"ORC.*ORC.\Z",
    "a SAS CPORT file": rb"\*\*COMPRESSED\*\* ",
    "a Git LFS pointer": rb"version https://git-lfs",
    "an HTML page": rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype html|html|table|head|meta)[\s>]",
    "an XML document": rb"(?:\xef\xbb\xbf)?\s*<(?:\?xml\s|[\w:]+(?:\s[^<>]*)?>\s*<[\w:]+[\s>])",
    "an RTF document": rb"\{\\rtf",
    "a YAML document": rb"(?:%YAML [\d.]+\r?\n)?(?:---\r?\n)?- \w+: [^\n]*\n  \w+: ",
}


def check_unsupported_signatures(data: bytes) -> None:
    for description, pattern in _SIGNATURES.items():
        if re.match(pattern, data, re.DOTALL):
            raise InputError(f"The file is {description}, {_HINT}")


def make_unsupported_format_error(mime_type: str | None) -> InputError:
    if mime_type in (None, "application/octet-stream", "text/plain"):
        return InputError(
            "The file has no supported format, and is not text in UTF-8, UTF-16 or Windows-1252. "
            "If it is text, specify its --encoding."
        )
    return InputError(f"The file has the format {mime_type}, {_HINT}")
