"""Deduplication, lookup and classification of column names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from fsmeta.exceptions import make_unknown_name_error

_ENTITIES = (
    "account|acct|case|client|cust|customer|donor|employee|invoice|member|obs|observation|participant|patient|person"
    "|phone|record|respondent|row|sample|serial|subject|ticket|transaction|user"
)
_KEY = re.compile(
    r"(.* )?(id|uuid|guid|identifier)( \d+)?|id .*"
    rf"|(.* )?({_ENTITIES}|order) ?(id|key|no|nr|num|number|code|ref|index|names?)"
    rf"|{_ENTITIES}|key|index|idx|no|nr|unnamed \d+|index level \d+"
)
_DATE = re.compile(
    r"\b(date|dt|timestamp|datum|fecha|dob|birthday|birthdate|since|joined|created|updated|registered)\b|ed (at|on)$"
)
_ENTITY = re.compile(
    r"(.* )?(account|acct|animal|client|cust|customer|device|donor|employee|household|member|participant|patient|person"
    r"|player|respondent|speaker|student|subj|subject|user) ?(id|key|no|nr|num|number)"
    r"|client|customer|donor|household|participant|patient|respondent|speaker|subject|user"
)
_AMOUNT = re.compile(
    r"\b(age|amount|cost|count|income|price|quantity|qty|revenue|salary|sale|total|visit)s?\b|^(n|num|number of) "
)
_CLASS = re.compile(r"\b(band|category|class|cluster|code|group|id|label|segment|species|type)$")
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")


def deduplicate_names(names: Iterable[object]) -> list[str]:
    """Make names unique as pandas does: a blank one becomes `Unnamed: 3`, and a second `age` becomes `age.1`."""
    result = [str(name) if str(name).strip() else f"Unnamed: {index}" for index, name in enumerate(names)]
    used = set(result)
    if len(used) == len(result):
        return result
    last_suffix: dict[str, int] = {}
    for index, name in enumerate(result):
        while name in last_suffix and result[index] in used:
            last_suffix[name] += 1
            result[index] = f"{name}.{last_suffix[name]}"
        last_suffix.setdefault(name, 0)
        used.add(result[index])
    return result


def make_numbered_names(column_count: int) -> list[str]:
    """Return the column names of a file without a header."""
    return [f"column_{index + 1}" for index in range(column_count)]


def find_column(requested: str, names: Sequence[str]) -> str:
    """Return the name equal to `requested`, or else the only one that differs from it just in whitespace."""
    if requested in names:
        return requested
    if len(matches := [name for name in names if name.split() == requested.split()]) == 1:
        return matches[0]
    raise make_unknown_name_error("column", requested, names)


def find_columns(requested: Iterable[str], names: Sequence[str]) -> set[str]:
    """Look up each entry as a column name or, if no column has that name, as a comma-separated list of names."""
    parts = (part for entry in requested for part in ([entry] if entry in names else entry.split(",")))
    return {find_column(part, names) for part in parts}


def match_names(names: Sequence[str], expected: Iterable[str], case_sensitive: Collection[str] = ()) -> list[str]:
    """Respell each of `names` that is the only one to differ from an absent `expected` name just in case or spaces."""
    absent = set(expected).difference(map(str.strip, names), case_sensitive)
    if not absent:
        return list(names)
    by_folded_name, folded_names = {_fold_name(name): name for name in absent}, list(map(_fold_name, names))
    counts = Counter([*folded_names, *map(_fold_name, set(expected))])
    return [
        by_folded_name.get(folded, name) if counts[folded] == 2 else name
        for name, folded in zip(names, folded_names, strict=True)
    ]


def find_case_sensitive_names(names: Sequence[str]) -> list[str]:
    """List the `names` that differ from another one only in case or spaces."""
    folded_names = list(map(_fold_name, names))
    counts = Counter(folded_names)
    return [name for name, folded in zip(names, folded_names, strict=True) if counts[folded] > 1]


def _fold_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def is_key_name(name: str) -> bool:
    return _KEY.fullmatch(_normalize_name(name)) is not None


def is_entity_name(name: str) -> bool:
    """Check for the name of a key that identifies a person or a similar source of several rows."""
    return _ENTITY.fullmatch(_normalize_name(name)) is not None


def is_class_name(name: str) -> bool:
    return _CLASS.search(_normalize_name(name)) is not None


def is_date_name(name: str) -> bool:
    return _DATE.search(_normalize_name(name)) is not None


def is_amount_name(name: str) -> bool:
    return _AMOUNT.search(_normalize_name(name)) is not None


def _normalize_name(name: str) -> str:
    return _WORD_BREAK.sub(" ", name).strip().lower()
