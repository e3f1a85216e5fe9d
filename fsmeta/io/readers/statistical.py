"""Readers for the files of statistical packages: Stata, SPSS and SAS."""

import io
import re
import struct
import warnings
from collections.abc import Mapping
from importlib.util import find_spec

import pandas as pd
import pyarrow as pa
lazy import pyreadstat

from fsmeta.exceptions import InputError, format_names, make_missing_extra_error
from fsmeta.io.inference.cells import format_level
from fsmeta.io.limits import check_size

_SAS7BDAT_SIGNATURE = bytes(12) + b"\xc2\xea\x81\x60\xb3\x14\x11\xcf"


def is_stata(data: bytes) -> bool:
    return re.match(rb"<stata_dta>|[\x67-\x73][\x01\x02]\x01", data) is not None


def is_spss(data: bytes) -> bool:
    return data.startswith((b"$FL2@(#)", b"$FL3@(#)")) or b"SPSS PORT FILE" in data[:200]


def is_sas(data: bytes) -> bool:
    return data.startswith((_SAS7BDAT_SIGNATURE, b"HEADER RECORD*******LIB"))


def read_stata(data: bytes, notes: list[str]) -> pa.Table:
    try:
        frame = pd.read_stata(io.BytesIO(data), convert_categoricals=False)
    except (ValueError, KeyError, IndexError, OverflowError, struct.error) as error:
        raise InputError(f"Corrupt or incomplete Stata file ({error}).") from error
    check_size(*frame.shape)
    try:  # pandas does not expose which set of value labels belongs to a column.
        with warnings.catch_warnings(action="ignore"):
            labeled = pd.read_stata(io.BytesIO(data)).select_dtypes("category")
    except ValueError:
        notes.append(
            "The value labels are not unique, so their numeric codes were read; --categorical marks categories."
        )
        return _to_table(frame, {}, notes)
    pairs = {name: zip(frame[name], labeled[name], strict=True) for name in labeled}
    labels = {name: {code: text for code, text in pairs[name] if isinstance(text, str)} for name in pairs}
    return _to_table(frame, labels, notes)


def read_spss(data: bytes, notes: list[str]) -> pa.Table:
    return _read_with_readstat(data, "SPSS", "read_sav" if data.startswith(b"$FL") else "read_por", notes)


def read_sas(data: bytes, notes: list[str]) -> pa.Table:
    # pandas has a SAS reader, but it reads a transport file's zero as 5.4e-79 and does not support version 8.
    reader_name = "read_sas7bdat" if data.startswith(_SAS7BDAT_SIGNATURE) else "read_xport"
    return _read_with_readstat(data, "SAS", reader_name, notes)


def _read_with_readstat(data: bytes, format_name: str, reader_name: str, notes: list[str]) -> pa.Table:
    if find_spec("pyreadstat") is None:
        raise make_missing_extra_error(f"Reading {format_name} files", "spss-sas")
    read = getattr(pyreadstat, reader_name)
    try:
        _, metadata = read(io.BytesIO(data), metadataonly=True)
        check_size(metadata.number_rows or 0, metadata.number_columns)
        frame, metadata = read(io.BytesIO(data))
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(f"Corrupt or incomplete {format_name} file ({error}).") from error
    check_size(*frame.shape)
    return _to_table(frame, metadata.variable_value_labels, notes)


def _to_table(frame: pd.DataFrame, value_labels: Mapping[str, Mapping], notes: list[str]) -> pa.Table:
    """Apply `value_labels` to the columns in which every value has one. In the others they annotate a measurement."""
    frame = frame.replace("", None)  # These formats store a missing string as an empty one.
    partly_labeled = []
    for name, labels in value_labels.items():
        texts = frame[name].map(labels)
        if texts.count() == frame[name].count():
            frame[name] = texts.astype("category")
        elif texts.count():
            first = texts.first_valid_index()
            partly_labeled.append(f"{name!r} ({format_level(frame[name][first])} is {texts[first]!r})")
    if partly_labeled:
        notes.append(
            f"Only some values have a label in {format_names(partly_labeled)}, so the codes were read. "
            "If a code marks a missing value, name it with --missing."
        )
    return pa.Table.from_pandas(frame, preserve_index=False, nthreads=1).replace_schema_metadata()
