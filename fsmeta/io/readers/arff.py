"""Reader for Weka's ARFF format, dense and sparse."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fsmeta.exceptions import InputError
from fsmeta.io.inference.cells import declare_role, get_declarations
from fsmeta.io.limits import check_size
from fsmeta.io.readers.arff_syntax import (
    Attribute,
    convert_date_pattern,
    make_syntax_error,
    parse_header,
    split_fields,
    split_tokens,
    unquote_token,
)
from fsmeta.io.readers.decoding import decode_to_utf8

_RELATION = re.compile(rb"(?:\s|%[^\r\n]*)*+@relation\b", re.IGNORECASE)
_DATA = re.compile(rb"^[ \t]*@data\b[^\n]*\n?", re.IGNORECASE | re.MULTILINE)
_FIRST_ROW = re.compile(rb"(?:\s|%[^\n]*\n)*+(.)")
_WEIGHT_COLUMN = "instance_weight"


def is_arff(data: bytes) -> bool:
    return _RELATION.match(data) is not None


def read_arff(data: bytes) -> pd.DataFrame:
    """Decode and parse the bytes of an ARFF file, such as a download.

    Parameters
    ----------
    data : bytes
        The file's content, in any encoding that is detected for text files.

    Returns
    -------
    DataFrame
        A column for each attribute, without instance weights. A nominal attribute is a Categorical of its declared
        levels, and only an unquoted `?` is missing.
    """
    table = read_arff_table(decode_to_utf8(data)[0])
    return table.drop_columns(list(get_declarations(table))).to_pandas(use_threads=False)


def read_arff_table(data: bytes) -> pa.Table:
    """Parse UTF-8 `data`. Instance weights, if any, are the first column."""
    data = data if b"\n" in data else data.replace(b"\r", b"\n")
    marker = _DATA.search(data)
    if marker is None:
        raise InputError("The ARFF file has no @data line.")
    attributes, body = parse_header(data[: marker.start()].decode()), data[marker.end() :]
    check_size(body.count(b"\n"), len(attributes))
    columns, weights = _parse_with_arrow(body, attributes), None
    if columns is None:
        columns, weights = _parse_row_by_row(body.decode(), attributes, data.count(b"\n", 0, marker.start()) + 2)
    table = pa.table(columns, names=[attribute.name for attribute in attributes])
    if weights is None or (weights == 1).all():
        return table
    name = _WEIGHT_COLUMN
    while name in table.column_names:
        name += "_"
    return table.add_column(0, declare_role(pa.field(name, pa.float64()), "weight"), [weights])


def _parse_with_arrow(body: bytes, attributes: Sequence[Attribute]) -> list[pa.Array] | None:
    """Parse dense numeric and nominal rows at CSV speed. Return None if they need the full grammar."""
    first_row = _FIRST_ROW.match(body)
    if not first_row or first_row[1] == b"{" or any(item.kind in ("string", "date") for item in attributes):
        return None
    types = {str(i): pa.float64() if item.kind == "numeric" else pa.string() for i, item in enumerate(attributes)}
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(body).slice(first_row.start(1)),
            pyarrow.csv.ReadOptions(column_names=list(types), use_threads=False, block_size=1 << 24),
            pyarrow.csv.ParseOptions(quote_char="'", double_quote=False),
            pyarrow.csv.ConvertOptions(
                column_types=types, null_values=["?"], strings_can_be_null=True, quoted_strings_can_be_null=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = []
    for column, attribute in zip(table.columns, attributes, strict=True):
        if attribute.kind == "nominal":
            levels = pa.array(attribute.levels, pa.string())
            codes = pc.index_in(column, levels).combine_chunks()
            if codes.null_count > column.null_count:
                return None
            column = pa.DictionaryArray.from_arrays(codes, levels)
        columns.append(column)
    return columns


def _parse_row_by_row(body: str, attributes: Sequence[Attribute], first_line: int) -> tuple[list[pa.Array], np.ndarray]:
    """Return the columns and the instance weights."""
    lines, width = body.split("\n"), len(attributes)
    # Text is stored as its code. A sparse row omits zeros, which stand for the first level or a missing string.
    codes: list[dict[str | None, int] | None] = [
        None if item.kind == "numeric" else {level: i for i, level in enumerate(item.levels or (None,))}
        for item in attributes
    ]

    def parse_value(index: int, token: str) -> float:
        if token == "?":
            return np.nan
        value, known = unquote_token(token), codes[index]
        if known is None:
            return float(value)
        return known[value] if attributes[index].kind == "nominal" else known.setdefault(value, len(known))

    values = np.zeros((len(lines), width))
    weights: list[float] = []
    for line_number, line in enumerate(lines, first_line):
        if not (tokens := split_tokens(line, line_number)):
            continue
        try:
            has_weight = len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}"
            tokens, weight = (tokens[:-3], float(tokens[-2])) if has_weight else (tokens, 1.0)
            if tokens[0] == "{":
                indices, tokens = _split_sparse_row(tokens, width)
                values[len(weights), indices] = list(map(parse_value, indices, tokens, strict=True))
            else:
                if len(tokens) != width and len(tokens := split_fields(line)) != width:
                    raise ValueError(f"a row has {len(tokens):,} values for {width:,} attributes")
                values[len(weights)] = list(map(parse_value, range(width), tokens, strict=True))
        except KeyError as error:
            raise make_syntax_error(f"the nominal value {error} is not declared", line_number) from error
        except ValueError as error:
            raise make_syntax_error(str(error), line_number) from error
        weights.append(weight)
    return list(map(_build_column, values[: len(weights)].T, attributes, codes, strict=True)), np.array(weights)


def _split_sparse_row(tokens: list[str], width: int) -> tuple[list[int], list[str]]:
    if tokens[-1] != "}" or len(tokens) % 2:
        raise ValueError("a sparse row is not a list of indices and values in braces")
    indices = list(map(int, tokens[1:-1:2]))
    if indices and not 0 <= min(indices) <= max(indices) < width:
        raise ValueError(f"a sparse row has an index outside 0 to {width - 1:,}")
    return indices, tokens[2:-1:2]


def _build_column(values: np.ndarray, attribute: Attribute, codes: dict[str | None, int] | None) -> pa.Array:
    column = pa.array(values, from_pandas=True)
    if codes is None:
        return column
    if attribute.kind == "nominal":
        indices = column.cast(pa.int32()) if attribute.levels else pa.nulls(len(column), pa.int32())
        return pa.DictionaryArray.from_arrays(indices, pa.array(attribute.levels, pa.string()))
    distinct = _parse_dates(list(codes), attribute) if attribute.kind == "date" else pa.array(list(codes), pa.string())
    return distinct.take(column.cast(pa.int32()))


def _parse_dates(texts: list[str | None], attribute: Attribute) -> pa.Array:
    pattern = attribute.date_pattern
    date_format = convert_date_pattern(pattern) if pattern else "ISO8601"
    series = pd.Series(texts, dtype="str")
    if "%z" in date_format:  # Java also accepts these names for an offset.
        series = series.str.replace(r"(GMT|UTC)(?=[+-])", "", regex=True).str.replace("GMT|UTC", "+0000", regex=True)
    timestamps = pd.to_datetime(series, format=date_format, errors="coerce", utc=True)
    if (is_invalid := timestamps.isna() & series.notna()).any():
        value = texts[is_invalid.argmax()]
        raise InputError(f"In attribute {attribute.name!r}, {value!r} is not a date as {pattern or 'ISO 8601'}.")
    return pa.array(timestamps if "%z" in date_format.lower() else timestamps.dt.tz_localize(None))
