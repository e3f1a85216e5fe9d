"""Text notations of numbers and missing values."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsmeta.io.inference.cells import to_boolean_mask

MISSING_TOKENS = (
    *("", "?", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N"),
    *("#N/A", "#NV", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
)
NUMERIC_MISSING_TOKENS = (  # In a text column, the additional tokens are ordinary levels.
    *MISSING_TOKENS,
    *("None", "none", "Null", "NAN", "na", "n.a.", "missing", "Missing", ".", "-", "--", "\N{EN DASH}"),
)
CURRENCY_SYMBOLS = "$€£¥₹"

# These three are keyed by the decimal mark.
_THOUSANDS_SEPARATORS = {".": ", '", ",": ". '"}
_INTEGER_PATTERNS = {".": r"\d+|[1-9]\d{0,2}(,\d\d)*([, ']\d{3})+", ",": r"\d+|[1-9]\d{0,2}([. ']\d{3})+"}
_NUMBER_PATTERNS = {
    mark: rf"(?i)^[+-]?((({integer})([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?|inf|infinity)$"
    for mark, integer in _INTEGER_PATTERNS.items()
}
_SYMBOL_REPLACEMENTS = (
    (f" ?[{CURRENCY_SYMBOLS}] ?", ""),
    ("\N{MINUS SIGN}", "-"),
    ("\N{RIGHT SINGLE QUOTATION MARK}", "'"),
    (r"^\((.*)\)$|^(.*\d)-$", r"-\1\2"),
    (" ?%$", "e-2"),
    ("∞", "inf"),
)


class CellKinds(NamedTuple):
    """Masks of the cells that parse with a decimal point, with a decimal comma (`12` does both), or only as text."""

    point: np.ndarray
    comma: np.ndarray
    text: np.ndarray

    @property
    def number(self) -> np.ndarray:
        return self.point | self.comma

    @property
    def is_mostly_text(self) -> np.ndarray:
        return self.text.sum(axis=1) > self.number.sum(axis=1)


def classify_cells(text: pa.Array, missing_tokens: Sequence[str], shape: tuple[int, int]) -> CellKinds:
    text = _normalize_symbols(mask_missing_tokens(text, missing_tokens))
    point, comma = (to_boolean_mask(pc.match_substring_regex(text, _NUMBER_PATTERNS[m])).reshape(shape) for m in ".,")
    return CellKinds(point, comma, to_boolean_mask(text.is_valid()).reshape(shape) & ~point & ~comma)


def mask_missing_tokens(text: pa.Array, missing_tokens: Sequence[str]) -> pa.Array:
    """Trim whitespace, and replace `missing_tokens` with null."""
    text = pc.utf8_trim_whitespace(text)
    is_missing = pc.is_in(text, pa.array(missing_tokens, pa.string()))
    return pc.if_else(is_missing, None, text) if is_missing.true_count else text


def parse_numbers(text: pa.Array, mark: str, missing_tokens: Sequence[str]) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the cells as float64, and a mask of those that are neither numeric nor missing (None if all are valid)."""
    # Each attempt is slower than the previous one. The first would parse a custom token such as -999 as a number.
    if set(missing_tokens) <= set(NUMERIC_MISSING_TOKENS):
        with suppress(pa.ArrowInvalid):
            return _cast_to_float(text, mark), None
    text = mask_missing_tokens(text, missing_tokens)
    with suppress(pa.ArrowInvalid):
        return _cast_to_float(text, mark), None
    text = _normalize_symbols(text)
    is_number = pc.match_substring_regex(text, _NUMBER_PATTERNS[mark])
    for separator in _THOUSANDS_SEPARATORS[mark]:
        text = pc.replace_substring(text, separator, "")
    return _cast_to_float(pc.if_else(is_number, text, None), mark), to_boolean_mask(pc.invert(is_number))


def _cast_to_float(text: pa.Array, mark: str) -> np.ndarray:
    if mark == ",":  # Swap commas and points in one pass over the buffer, which is faster than per cell.
        validity, offsets, content = pa.concat_arrays([text]).buffers()  # A slice would share its parent's buffer.
        swapped = pa.py_buffer(content.to_pybytes().translate(bytes.maketrans(b".,", b",.")))
        text = pa.Array.from_buffers(text.type, len(text), [validity, offsets, swapped])
    text[:100].cast(pa.float64())  # Fail early: a failing cast still visits every cell.
    return text.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _normalize_symbols(text: pa.Array) -> pa.Array:
    """Remove currency symbols, and normalize accounting negatives and typographic characters; 5% becomes 5e-2."""
    has_symbols = pc.match_substring_regex(text, r"^[^a-zA-Z]*([^ -~]|[$%(]|-$)[^a-zA-Z]*$").fill_null(False)
    if not has_symbols.true_count:
        return text
    normalized = pc.utf8_normalize(text.filter(has_symbols), "NFKC")
    for pattern, replacement in _SYMBOL_REPLACEMENTS:
        normalized = pc.replace_substring_regex(normalized, pattern, replacement)
    return pc.replace_with_mask(text, has_symbols, normalized)
