"""The tokens, attribute declarations and date patterns of ARFF, as Weka defines them.

liac-arff and SciPy reject instance weights, trailing comments, and tabs or spaces between values.
"""

import re
from typing import NamedTuple

from fsmeta.exceptions import InputError

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# Commas and whitespace separate tokens. A lone quotation mark is one that is not closed.
_TOKEN = re.compile(rf"""{_QUOTED}|[^\0- ,%'"{{}}]+|[{{}}'"]|%.*""")
_ESCAPE = re.compile(r"\\([0-3][0-7]{2}|[0-7]{1,2}|u[0-9a-fA-F]{4}|.)")
_ESCAPED_CHARACTERS = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_DATE_FIELD = re.compile(r"'([^']*)'|([a-zA-Z])\2*")
_DATE_DIRECTIVES = {
    **{"yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "D": "%j", "EEEE": "%A", "E": "%a"},
    **{"H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p", "z": "%Z", "Z": "%z", "X": "%z"},
}


class Attribute(NamedTuple):
    name: str
    kind: str  # "numeric", "nominal", "string" or "date".
    levels: tuple[str, ...] = ()
    date_pattern: str | None = None  # In the syntax of Java's SimpleDateFormat; None for ISO 8601.


def make_syntax_error(problem: str, line_number: int) -> InputError:
    return InputError(f"The file is not valid ARFF: {problem} at line {line_number:,}.")


def split_tokens(line: str, line_number: int) -> list[str]:
    """Return the tokens of `line` with their quotation marks, and without its comment."""
    tokens = _TOKEN.findall(line)
    if "'" in tokens or '"' in tokens:
        raise make_syntax_error("a quotation mark is not closed", line_number)
    return tokens[:-1] if tokens and tokens[-1][0] == "%" else tokens


def split_fields(line: str) -> list[str]:
    """Split `line` at commas only, with `?` for an empty field, which some writers use for a missing value."""
    return [field.strip() or "?" for field in re.findall(rf"(?:^|,)\s*({_QUOTED}|[^,]*)", line)]


def unquote_token(token: str) -> str:
    return _ESCAPE.sub(_unescape_character, token[1:-1]) if token[0] in "'\"" else token


def _unescape_character(match: re.Match[str]) -> str:
    if match[1][0] in "01234567":
        return chr(int(match[1], 8))
    return chr(int(match[1][1:], 16)) if len(match[1]) == 5 else _ESCAPED_CHARACTERS.get(match[1], match[1])


def parse_header(header: str) -> list[Attribute]:
    """Parse the lines above @data."""
    attributes = []
    for line_number, line in enumerate(header.split("\n"), 1):
        if line.lstrip().lower().startswith("@relation") or not (tokens := split_tokens(line, line_number)):
            continue
        if tokens[0].lower() != "@attribute" or len(tokens) < 3:
            raise make_syntax_error("expected @attribute with a name and a type", line_number)
        name, kind = unquote_token(tokens[1]), tokens[2].lower()
        if kind == "{" and "}" in tokens:
            levels = dict.fromkeys(map(unquote_token, tokens[3 : tokens.index("}")]))  # A level may be listed twice.
            attributes.append(Attribute(name, "nominal", tuple(levels)))
        elif kind.startswith(("numeric", "real", "integer")):  # Weka ignores a range after the type.
            attributes.append(Attribute(name, "numeric"))
        elif kind == "string":
            attributes.append(Attribute(name, kind))
        elif kind == "date":
            attributes.append(Attribute(name, kind, (), " ".join(map(unquote_token, tokens[3:])) or None))
        elif kind == "relational":
            raise InputError(f"The attribute {name!r} is relational; fsmeta does not read multi-instance ARFF.")
        else:
            raise make_syntax_error(
                f"the attribute {name!r} has the invalid type {' '.join(tokens[2:])!r}", line_number
            )
    if not attributes:
        raise InputError("The ARFF file has no @attribute line.")
    return attributes


def convert_date_pattern(pattern: str) -> str:
    """Translate a pattern of Java's SimpleDateFormat into a `strptime` format."""

    def convert_field(match: re.Match[str]) -> str:
        if match[2] is None:
            return match[1] or "'"
        if directive := _DATE_DIRECTIVES.get(match[0]) or _DATE_DIRECTIVES.get(match[2]):
            return directive
        raise InputError(f"The ARFF date format {pattern!r} has the unsupported field {match[0]!r}.")

    return _DATE_FIELD.sub(convert_field, pattern.replace("%", "%%"))
