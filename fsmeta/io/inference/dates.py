"""Detection and parsing of dates in text columns."""

import re
from collections.abc import Sequence

import pandas as pd

from fsmeta.exceptions import InputError

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
# Databases mark an open interval with a year such as 9999, 4712 or 0001.
_YEAR = r"(?:(?:1[6-9]|2[0-2])\d\d|[2-9]999|[3-9]000|4712|0001)"
_DATE = re.compile(
    r"(?:[a-z]{3,9},? )?"
    rf"(?:{_YEAR}[-/.]\d\d?[-/.]\d\d?"
    rf"|[0-3]?\d(?:/[0-3]?\d/|-[0-3]?\d-|\. ?[0-3]?\d\. ?){_YEAR}"
    r"|[0-3]?\d/[0-3]?\d/\d\d|[0-3]\d[-.][0-3]\d[-.]\d\d"
    rf"|\d\d?(?:st|nd|rd|th|\.)?[- ]?{_MONTH},?[- ]?(?:\d\d){{1,2}}|{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}})"
    r"(?:,?[ T]+\d\d?:\d\d.{0,22})?",
    re.IGNORECASE,
)
_MIN_DATE_LENGTH = 6  # 1/2/24
_YEAR_LAST = r"^(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)\b"


def has_date_format(texts: Sequence[str]) -> bool:
    matches = [text for text in texts if len(text) >= _MIN_DATE_LENGTH and _DATE.fullmatch(text.strip())]
    return len(matches) >= 0.8 * len(texts) > 0


def detect_date_order(cells: pd.Series) -> str | None:
    """Return "dmy" or "mdy" if `cells` holds dates as text, and one of them shows the order of day and month."""
    if pd.api.types.infer_dtype(cells) != "string" or not has_date_format(cells.dropna()[:200].tolist()):
        return None
    parts = pd.Series(cells.dropna().unique()).str.strip().str.extract(_YEAR_LAST).dropna().astype(int)
    return "dmy" if (parts[0] > 12).any() else "mdy" if (parts[1] > 12).any() else None


def parse_dates(cells: pd.Series, order: str | None) -> pd.Series:
    """Parse text as UTC timestamps. Raise if `order` is None and the order of day and month is ambiguous."""
    codes, distinct = pd.factorize(cells)
    # With nanoseconds, timestamps would end in the year 2262.
    texts = pd.Series(distinct.astype(str)).str.strip().str.replace(r"(:\d\d\.\d{6})\d+", r"\1", regex=True)
    timestamps = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)
    if timestamps.isna().any():
        texts = _move_year_first(texts, order, cells.name)
        timestamps = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)
    if timestamps.isna().any():  # Month names and other formats need the slow element-wise parser.
        timestamps = pd.to_datetime(texts, format="mixed", errors="coerce", utc=True)
    if (invalid := timestamps.isna() & (texts != "")).any():
        raise InputError(f"Column {cells.name!r} contains {distinct[invalid.argmax()]!r}, which is not a date.")
    return pd.Series(timestamps.array.take(codes, allow_fill=True), index=cells.index, name=cells.name)


def _move_year_first(texts: pd.Series, order: str | None, column: object) -> pd.Series:
    parts = texts.str.extract(_YEAR_LAST).dropna().astype(int)
    day_first, month_first = texts[parts.index[parts[0] > 12]], texts[parts.index[parts[1] > 12]]
    for other_order, conflicts in (("mdy", day_first), ("dmy", month_first)):
        if len(conflicts) and (order == other_order or (len(day_first) and len(month_first))):
            raise InputError(f"In column {column!r}, {conflicts.iloc[0]!r} has the day and month in another order.")
    if order is None and not len(day_first) and not len(month_first) and (parts[0] != parts[1]).any():
        raise InputError(
            f"In column {column!r}, {texts[(parts[0] != parts[1]).idxmax()]!r} could have the day or the month "
            "first. Specify the order with --dates dmy or --dates mdy."
        )
    texts = texts.str.replace(_YEAR_LAST, r"\3-\2-\1" if order == "dmy" or len(day_first) else r"\3-\1-\2", regex=True)
    # Two-digit years map to 1969-2068, as in POSIX.
    texts = texts.str.replace(r"^(69|[7-9]\d)(-\d\d?-)", r"19\1\2", regex=True)
    return texts.str.replace(r"^(\d\d-\d\d?-)", r"20\1", regex=True)
