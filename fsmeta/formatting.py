"""Text and number formatting shared by all outputs."""

import itertools
import math
import re
from collections.abc import Container

MISSING_MARK = "\N{EN DASH}"

# Control characters are interpreted by terminals and invalid in XML; bidirectional overrides reorder adjacent text.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_FORMULA = re.compile(r"[\t\r]|\s*(?![+-][\d.,]+(e[+-]?\d+)?\Z)[=+\-@]", re.IGNORECASE)


def sanitize_text(text: object) -> str:
    return _UNPRINTABLE.sub(" ", str(text))


def escape_formula(text: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def truncate_text(text: object, max_length: int) -> str:
    """Sanitize `text` and elide its middle to fit `max_length`, since similar names tend to differ at their ends."""
    text = sanitize_text(text)
    return text if len(text) <= max_length else f"{text[: max_length // 2]}…{text[1 - (max_length + 1) // 2 :]}"


def make_unique_name(name: str, taken: Container[str]) -> str:
    """Return the first of `name`, `name-2`, `name-3` and so on that is not in `taken`."""
    numbered = (f"{name}-{number}" for number in itertools.count(2))
    return next(each for each in itertools.chain([name], numbered) if each not in taken)


def make_unique_label(label: str, qualifier: str, taken: Container[str]) -> str:
    """Return the first of `label`, `label (qualifier)`, `label (qualifier, 2)` and so on that is not in `taken`."""
    numbered = (f"{label} ({qualifier}, {number})" for number in itertools.count(2))
    return next(each for each in itertools.chain([label, f"{label} ({qualifier})"], numbered) if each not in taken)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_number(value: float, format_spec: str) -> str:
    """Format `value` with `format_spec`, where "p" selects the p-value format."""
    if math.isnan(value):
        return MISSING_MARK
    if format_spec == "p":
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    return format(value, format_spec)


def format_p_value(p_value: float) -> str:
    return f"p = {format_number(p_value, 'p')}".replace("= <", "< ")
