"""Reading the bytes of a file or standard input."""

import sys
from difflib import get_close_matches
from pathlib import Path

from fsmeta.exceptions import InputError
from fsmeta.io.limits import check_byte_count, read_to_limit

STANDARD_INPUT = "-"


def read_bytes(source: str) -> bytes:
    if source == STANDARD_INPUT:
        return read_to_limit(sys.stdin.buffer)
    path = Path(source).expanduser()
    check_byte_count(path.stat().st_size)
    with path.open("rb") as stream:
        return stream.read() if path.is_file() else read_to_limit(stream)


def make_missing_file_error(source: str) -> InputError:
    path = Path(source)
    siblings = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
    matches = " or ".join(repr(str(path.parent / name)) for name in get_close_matches(path.name, siblings, cutoff=0.75))
    return InputError(f"There is no file {source!r}." + f" Did you mean {matches}?" * bool(matches))
