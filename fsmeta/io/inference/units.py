"""Text columns that hold quantities: numbers with one unit, such as `18 kg` or `USD 5.20`, and durations."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fsmeta.exceptions import format_names
from fsmeta.io.inference.cells import Cells, ColumnNotes, get_column, to_boolean_mask
from fsmeta.io.inference.notation import CellKinds, mask_missing_tokens
from fsmeta.io.inference.numbers import get_sample_rows

# Any other prefix, or other letters without a space before them, make a code such as `Store 12` or `12B`.
_CURRENCIES = (
    r"USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|AUD|CAD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|KRW|RUB|TRY|SGD|HKD|AED"
    r"|[A-Z]{1,2}\$|Rs\.?|Fr\.|kr\.?|[₩₽₺₪₦]"
)
_UNITS = (
    r"(?i:[kmµμun]?g|lbs?|oz|[kcmµμun]?m[23²³]?|mi|ft|in|[mdcµμ]?l|[mµμn]?s|sec|min|h|hrs?|yrs?|km/h|mph|m/s|[kmg]?hz"
    r"|[km]?wh?|[kmgt]b|kcal|[hkm]?pa|bar|psi|mmhg|bpm|rpm|ppm|px|cc|hp|db|°[cf]?|[mµμn]?(?:g|mol)/[dm]?l"
    r"|(?:second|minute|hour|day|week|month|year)s?)|‰"
)
_SPACE = r"[\s\x{a0}\x{202f}]"
_NUMBER = r"[-+\x{2212}]?(?:\d[\d.,' \x{a0}\x{202f}]*|[.,]\d*)?\d(?:e[+-]?\d+)?"
_SUFFIX = rf"{_SPACE}*(?:{_UNITS}|{_CURRENCIES})|{_SPACE}+[\pL°][\pL°²³/.·]{{0,14}}[23]?"
_QUANTITY = rf"^(?P<prefix>(?:{_CURRENCIES}){_SPACE}*)?(?P<number>{_NUMBER})(?P<suffix>{_SUFFIX})?$"
_MAY_HAVE_UNIT = rf"^[-+\x{{2212}}.,\d].*\D$|^(?:{_CURRENCIES})"  # It compiles much faster than _QUANTITY.
_DURATION = r"^-?(?:\d{1,5} days?,? \+?)?\d{1,6}:[0-5]\d:[0-5]\d(?:\.\d+)?$"


def _find_matching_columns(cells: Cells, sampled: CellKinds, is_candidate: np.ndarray, pattern: str) -> list[int]:
    """List the candidates in which most of the sampled text matches `pattern`."""
    columns = np.flatnonzero(is_candidate & sampled.text.any(axis=1))
    if not len(columns):
        return []
    text, is_text = pc.utf8_trim_whitespace(cells.get_block(columns, get_sample_rows(cells))), sampled.text[columns]
    matches = to_boolean_mask(pc.match_substring_regex(text, pattern)).reshape(is_text.shape) & is_text
    return columns[2 * matches.sum(axis=1) > is_text.sum(axis=1)].tolist()


def parse_durations(
    cells: Cells, sampled: CellKinds, is_candidate: np.ndarray, missing_tokens: Sequence[str], notes: ColumnNotes
) -> dict[int, pa.Array]:
    """Return the seconds of each candidate column whose values are all durations or times of day, by column index."""
    seconds = {}
    for column in _find_matching_columns(cells, sampled, is_candidate, _DURATION):
        text = mask_missing_tokens(get_column(cells, column), missing_tokens)
        if not pc.match_substring_regex(text, _DURATION).false_count:
            seconds[column] = pa.array(pd.to_timedelta(text.to_pandas()).dt.total_seconds())
            notes["Durations and times of day were read as seconds in {}."].append(repr(cells.column_names[column]))
    return seconds


def remove_units(
    cells: Cells, sampled: CellKinds, is_candidate: np.ndarray, missing_tokens: Sequence[str], notes: ColumnNotes
) -> tuple[Cells, dict[int, str]]:
    """Return `cells` without the unit in each candidate column that has exactly one, and the units by column."""
    units, pieces, end = {}, [], 0
    is_candidate = np.isin(
        np.arange(cells.n_columns), _find_matching_columns(cells, sampled, is_candidate, _MAY_HAVE_UNIT)
    )
    for column in _find_matching_columns(cells, sampled, is_candidate, _QUANTITY):
        text = mask_missing_tokens(cells.get_block(np.array([column])), missing_tokens)
        parts = pc.extract_regex(text, _QUANTITY)
        if parts.null_count - text.null_count > 0.1 * (len(text) - text.null_count):
            continue
        prefix, number, suffix = parts.flatten()
        spellings = pc.unique(pc.utf8_trim_whitespace(pc.binary_join_element_wise(prefix, suffix, " "))).drop_null()
        found = sorted({_normalize_unit(unit): unit for unit in spellings.to_pylist() if unit}.values())
        if len(found) == 1:
            units[column] = found[0]
            pieces += [cells.text[end : column * cells.n_rows], pc.coalesce(number, text)]
            end = (column + 1) * cells.n_rows
        elif found and not pc.match_substring_regex(pa.array(found), rf"^(?:{_UNITS}|{_CURRENCIES})$").false_count:
            description = f"{cells.column_names[column]!r} ({format_names(found, 4)})"
            notes["Read as text, because the units differ between rows: {}."].append(description)
    return replace(cells, text=pa.concat_arrays([*pieces, cells.text[end:]])) if units else cells, units


def _normalize_unit(unit: str) -> str:
    """Ignore a plural and letter case, except in a leading m or M, which is milli or mega."""
    unit = unit.removesuffix(".")
    unit = unit.removesuffix("s") if len(unit) > 2 else unit
    return unit[0] + unit[1:].lower() if len(unit) <= 3 and unit[0] in "mM" else unit.lower()
