"""The exception for invalid user input, and its shared messages."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
lazy from importlib.metadata import requires


class InputError(ValueError):
    """Input that the user can correct. The command line prints the message and exits with status 2.

    It is a subclass of ValueError.

    Examples
    --------
    >>> import fsmeta
    >>> try:
    ...     fsmeta.selectors.make("anoav")
    ... except fsmeta.InputError as error:
    ...     print(error)
    There is no selector 'anoav'. Did you mean 'anova'?
    """


class FsmetaWarning(UserWarning):
    """Something that changes the meaning of a result, such as an inferred group or possible target leakage.

    It is a subclass of UserWarning.

    Examples
    --------
    >>> import warnings
    >>> import fsmeta
    >>> with warnings.catch_warnings(action="error", category=fsmeta.FsmetaWarning):  # Raise it as an exception.
    ...     scores = fsmeta.load_results("results")
    """


def make_unknown_name_error(kind: str, name: str, known: Iterable[str]) -> InputError:
    """Make the error for an unknown `name`, listing its close matches or else all `known` names."""
    names = list(known)
    by_lowercase = {candidate.lower(): candidate for candidate in names}
    if matches := [by_lowercase[match] for match in get_close_matches(name.lower(), by_lowercase)]:
        return InputError(f"There is no {kind} {name!r}. Did you mean {' or '.join(map(repr, matches))}?")
    return InputError(f"There is no {kind} {name!r}. Choose from: {format_names(names)}.")


def make_missing_extra_error(component: str, extra: str) -> InputError:
    """Make an error that names the packages of `extra`, since installing those works for any installation of fsmeta."""
    matches = (re.fullmatch(rf"(.+); extra == .{extra}.", requirement) for requirement in requires("fsmeta") or ())
    packages = " ".join(f'"{match[1]}"' for match in matches if match)
    return InputError(f"{component} needs the extra fsmeta[{extra}]. To install it, run: pip install {packages}")


def format_names(names: Iterable[str], max_count: int = 12) -> str:
    """Join up to `max_count` names with commas, and count the remainder."""
    names = list(names)
    suffix = f" and {len(names) - max_count:,} more" if len(names) > max_count else ""
    return ", ".join(names[:max_count]) + suffix
