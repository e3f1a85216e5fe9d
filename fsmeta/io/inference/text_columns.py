"""Normalization of text columns: whitespace, Unicode forms, missing-value markers and booleans."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsmeta.exceptions import format_names
from fsmeta.io.inference.cells import Cells, ColumnNotes, to_boolean_mask
from fsmeta.io.inference.notation import MISSING_TOKENS

_BOOLEAN_TOKENS = ("true", "false")
_REGIONS = {"EU", "APAC", "APJ", "EMEA", "LATAM", "MEA", "ANZ", "ASIA", "EUROPE", "AFRICA", "OC", "ZA"}
_CODE = re.compile(r"[A-Z]{1,5}")
# Upper-case levels that are not abbreviations: answers, results, grades and genotypes.
_NOT_AN_ABBREVIATION = re.compile(r"[A-Z]|[ABCGT]{2}|YES|NO|TRUE|FALSE|POS|NEG|LOW|HIGH|MALE|GOOD|BAD|PASS|FAIL|ON|OFF")
_MAX_INSPECTED_LEVELS = 300


def read_text_columns(
    cells: Cells,
    columns: np.ndarray,
    extra_tokens: Sequence[str],
    target: str | None,
    categorical: Collection[str],
    has_na_level: Mapping[str, bool],
    notes: ColumnNotes,
) -> list[pa.Array]:
    """Return `columns` as string or boolean arrays, in which visually identical strings are equal.

    `extra_tokens` are additional missing-value markers. The `categorical` columns are never boolean.
    `has_na_level` states whether NA is a level, for the columns in which an earlier file decided it.
    """
    if cells.n_rows > 10_000 and len(columns) > 1:  # Slicing each long column is cheaper than gathering them all.
        return [
            read_text_columns(cells, c, extra_tokens, target, categorical, has_na_level, notes)[0]
            for c in columns[:, None]
        ]
    row_count, text = cells.n_rows, _normalize_text(cells.get_strings(columns))
    is_marker = pc.is_in(text, pa.array([*MISSING_TOKENS, *extra_tokens], pa.string()))
    masked = pc.if_else(is_marker, None, text) if is_marker.true_count else text
    arrays = [masked.slice(index * row_count, row_count) for index in range(len(columns))]
    names = [cells.column_names[column] for column in columns]

    for index in np.flatnonzero(to_boolean_mask(is_marker).reshape(len(columns), -1).any(axis=1)).tolist():
        name, original = names[index], text.slice(index * row_count, row_count)
        markers = set(pc.unique(original.filter(arrays[index].is_null())).to_pylist()) - {None, "", *extra_tokens}
        if "NA" in markers and has_na_level.get(
            name, _is_na_a_level(arrays[index], name == target, name in categorical)
        ):
            markers.remove("NA")
            arrays[index] = pc.if_else(pc.equal(original, "NA"), original, arrays[index])
            if name not in categorical and name not in has_na_level:
                notes["'NA' was read as a category in {}; --missing NA makes it a missing value."].append(repr(name))
        if markers and arrays[index].null_count < row_count:
            notes[f"Read {format_names(map(repr, sorted(markers)))} as a missing value in {{}}."].append(repr(name))

    head_count = min(row_count, 20)
    head = masked.take((np.arange(len(columns))[:, None] * row_count + np.arange(head_count)).ravel())
    may_be_boolean = pc.is_in(pc.ascii_lower(head), pa.array([*_BOOLEAN_TOKENS, None]))
    for index in np.flatnonzero(to_boolean_mask(may_be_boolean).reshape(-1, head_count).all(axis=1)).tolist():
        if names[index] not in categorical:
            arrays[index] = _convert_booleans(arrays[index])
    return arrays


def _normalize_text(text: pa.Array) -> pa.Array:
    text = pc.utf8_trim_whitespace(text)
    if pc.string_is_ascii(text).false_count:
        mask = to_boolean_mask(pc.match_substring_regex(text, r"[\pM\x{a0}\x{202f}\x{1100}-\x{11ff}]"))
        if mask.any():
            encoded = text.filter(mask).dictionary_encode()
            levels = [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in encoded.dictionary.to_pylist()]
            text = pc.replace_with_mask(text, mask, pa.array(levels).take(encoded.indices))
    return text


def _is_na_a_level(others: pa.Array, is_target: bool, is_categorical: bool) -> bool:
    """Test whether NA is an abbreviation like the `others`, such as North America or Namibia, rather than missing."""
    levels = pc.unique(others).drop_null()[:_MAX_INSPECTED_LEVELS].to_pylist()
    if is_categorical:
        return any(character.isalpha() for level in levels for character in level)
    if _REGIONS.intersection(map(str.upper, levels)):
        return True
    # Unlabeled rows must not become a class on weak evidence, whereas a feature loses nothing by an extra level.
    is_code_column = len(levels) > 1 and all(map(_CODE.fullmatch, levels))
    return (
        not is_target
        and is_code_column
        and 2 * sum(not _NOT_AN_ABBREVIATION.fullmatch(x) for x in levels) >= len(levels)
    )


def _convert_booleans(text: pa.Array) -> pa.Array:
    """Convert a column of true and false, in any letter case, to the boolean type that Parquet would store."""
    lower = pc.ascii_lower(text)
    is_boolean = pc.is_in(lower, pa.array(_BOOLEAN_TOKENS)).true_count == len(text) - text.null_count
    return pc.equal(lower, "true") if is_boolean else text
