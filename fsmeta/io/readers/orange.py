"""The header of Orange's files: a line of types and a line of flags below the names, or prefixes such as `cD#name`."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from fsmeta.io.inference.cells import ColumnDeclaration

_TYPE = re.compile(r"[cdst]|continuous|discrete|string|text|time|numeric")
_FLAG_ROLES = {
    **dict.fromkeys(("c", "class"), "target"),
    **dict.fromkeys(("m", "meta", "i", "ignore"), "set-aside"),
    **dict.fromkeys(("w", "weight"), "weight"),
}
_PREFIXED_NAME = re.compile(r"(?=[^#])([cmi]?)([CDST]?)#(.+)")

type OrangeHeader = tuple[list[str], int, dict[str, ColumnDeclaration]]


def parse_orange_header(head: Sequence[list[str]]) -> OrangeHeader | None:
    """Return the column names, the number of header rows and the declarations, or None for another kind of header."""
    return _parse_three_rows(head) or _parse_prefixes(head[0])


def _parse_three_rows(head: Sequence[list[str]]) -> OrangeHeader | None:
    # A space separates listed levels.
    if len(head) < 4 or not all(not cell or _TYPE.fullmatch(cell) or " " in cell for cell in head[1]):
        return None
    names, types = head[0], [cell.strip() for cell in head[1]]
    flags = [re.findall(r"(?:\\ |\S)+", cell) for cell in head[2]]
    roles = [next((_FLAG_ROLES[flag] for flag in column if flag in _FLAG_ROLES), None) for column in flags]
    if (
        not all(flag in _FLAG_ROLES or "=" in flag for column in flags for flag in column)
        or not any(types)
        or not (any(roles) or any(map(_TYPE.fullmatch, types)))
        or (len(flags) == len(names) and all(len(cell) == 1 for cell in head[2]))  # Data with one-letter levels.
    ):
        return None
    declarations = {
        name: ColumnDeclaration(role, kind in ("d", "discrete") or " " in (kind or ""))
        for name, kind, role in zip_longest(names, types[: len(names)], roles[: len(names)])
    }
    return names, 3, declarations


def _parse_prefixes(names: list[str]) -> OrangeHeader | None:
    matches = [_PREFIXED_NAME.fullmatch(name) if "#" in name else None for name in names]
    if not any(match and match[1] and match[2] for match in matches):
        return None
    declarations = {m[3]: ColumnDeclaration(_FLAG_ROLES.get(m[1]), m[2] == "D") for m in matches if m}
    return [match[3] if match else name for name, match in zip(names, matches, strict=True)], 1, declarations
