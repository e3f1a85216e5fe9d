"""Subset size specifications: a count, a fraction, or a power of the column count."""

import re
from numbers import Integral, Real

from fsmeta.exceptions import InputError

Size = int | float | str

ALL, AUTO = "all", "auto"  # Size labels for no selection and for a selector that picks its own size.
DEFAULT_SIZES = ("d^0.35", "d^0.55", "d^0.75", "d^0.9")

_POWER = re.compile(r"d\^(0?\.\d+|1(?:\.0*)?)")


def resolve_size(size: Size, width: int) -> int:
    """Convert `size` to a column count of at least 1. An explicit count may exceed `width`."""
    if isinstance(size, str):
        if power := _POWER.fullmatch(size):
            return round(width ** float(power[1]))
        if re.fullmatch(r"\d+|\d*\.\d+", size):
            return resolve_size(float(size) if "." in size else int(size), width)
    elif isinstance(size, Integral):
        if size >= 1 and not isinstance(size, bool):
            return int(size)
    elif isinstance(size, Real) and 0 < size <= 1:
        return max(1, int(size * width + 1e-9))
    raise InputError(f"A size is a count (20), a fraction up to 1 (0.25) or a power of d (d^0.5), not {size!r}.")


def resolve_size_label(size: str, width: int) -> int:
    """Convert a size label of stored results, including "all" and "auto", to a column count."""
    return width if size in (ALL, AUTO) else resolve_size(size, width)
