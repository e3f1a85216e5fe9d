"""Detection of columns that parse as numbers but would lose information as numbers: `007`, `+15550100` and `1.10`."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsmeta.io.column_names import is_key_name
from fsmeta.io.inference.cells import ColumnNotes, to_boolean_mask

_CODE_NAME = re.compile(r"version|release|icd|code|section", re.IGNORECASE)
_MAX_VERSION_COUNT = 30
_HEAD_ROWS = 200


def find_code_columns(
    text: pa.Array, numbers: np.ndarray, names: list[str], may_be_code: np.ndarray, notes: ColumnNotes
) -> np.ndarray:
    """Mask the columns of codes in a block. `text` is column-major, and `numbers` has shape (n_columns, n_rows)."""
    is_code, row_count = np.zeros(len(names), dtype=bool), numbers.shape[1]
    for find_candidates, is_code_column, reason in (
        (_find_leading_zeros, _is_zero_padded, "leading zeros"),
        (_find_plus_signs, _is_phone_number, "a plus sign, like phone numbers"),
        (_find_trailing_zeros, _is_version_number, "significant trailing zeros, like the versions 1.1 and 1.10"),
    ):
        for index in np.flatnonzero(find_candidates(text, numbers, names) & may_be_code & ~is_code).tolist():
            if is_code_column(text.slice(index * row_count, row_count), names[index], notes):
                is_code[index] = True
                notes[f"Read as codes, not numbers, because values have {reason}: {{}}."].append(repr(names[index]))
    return is_code


def _match_cells(text: pa.Array, pattern: str) -> pa.Array:
    return text.filter(pc.match_substring_regex(text, pattern))


def _find_leading_zeros(text: pa.Array, numbers: np.ndarray, names: list[str]) -> np.ndarray:
    return (to_boolean_mask(pc.starts_with(text, "0")).reshape(numbers.shape) & (numbers >= 1)).any(axis=1)


def _is_zero_padded(text: pa.Array, name: str, notes: ColumnNotes) -> bool:
    """Distinguish codes, which are padded systematically, from a measurement with a few padded entries."""
    padded = _match_cells(text, r"^0\d+$")
    if not len(padded):
        return False
    integers, width = _match_cells(text, r"^\d+$"), pc.min(pc.binary_length(padded)).as_py()
    has_shorter = pc.min(pc.binary_length(integers)).as_py() < width
    max_stray_fraction = 0.1 if has_shorter else 0.01 if width <= 3 else 0
    is_single_stray = has_shorter and len(padded) == 1
    if is_key_name(name) or not (is_single_stray or len(padded) <= max_stray_fraction * (len(text) - text.null_count)):
        return True
    notes["Read as numbers despite a few leading zeros: {}; --categorical reads codes."].append(repr(name))
    return False


def _find_plus_signs(text: pa.Array, numbers: np.ndarray, names: list[str]) -> np.ndarray:
    has_long_numbers = ~(numbers[:, :_HEAD_ROWS] < 1e6).any(axis=1)
    if not has_long_numbers.any():
        return has_long_numbers
    return has_long_numbers & to_boolean_mask(pc.starts_with(text, "+")).reshape(numbers.shape).any(axis=1)


def _is_phone_number(text: pa.Array, name: str, notes: ColumnNotes) -> bool:
    return not len(_match_cells(text, r"^-\d|\d[.,]\d"))


def _find_trailing_zeros(text: pa.Array, numbers: np.ndarray, names: list[str]) -> np.ndarray:
    head = np.sort(numbers[:, :_HEAD_ROWS], axis=1)
    has_few_values = np.count_nonzero(head[:, 1:] > head[:, :-1], axis=1) < _MAX_VERSION_COUNT
    has_fractions = (head > np.floor(head)).any(axis=1)
    is_candidate = np.array([_CODE_NAME.search(name) is not None for name in names]) & has_fractions
    if (has_few_values & has_fractions).any():
        spellings = pc.unique(text)
        padded = _match_cells(spellings, r"\.\d*[1-9]0+$")
        if len(padded := padded.filter(pc.is_in(pc.ascii_rtrim(padded, "0"), spellings))):
            is_candidate |= has_few_values & to_boolean_mask(pc.is_in(text, padded)).reshape(numbers.shape).any(axis=1)
    return is_candidate


def _is_version_number(text: pa.Array, name: str, notes: ColumnNotes) -> bool:
    spellings = set(_match_cells(pc.unique(text), r"\d").to_pylist())
    padded = {cell for cell in spellings if re.fullmatch(r"\d+\.\d*[1-9]0+", cell)}
    if _CODE_NAME.search(name):  # A fixed number of decimals is only formatting.
        return bool(padded) and len({len(cell.partition(".")[2]) for cell in spellings}) > 1
    is_dotted = all(re.fullmatch(r"\d+\.\d+", cell) for cell in spellings)
    return is_dotted and len(spellings) <= _MAX_VERSION_COUNT and any(cell.rstrip("0") in spellings for cell in padded)
