"""Tell the user about sentinel codes and outliers, and record the codes in the roles of their columns."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.sentinels import Sentinels
from fsmeta.exceptions import format_names
from fsmeta.formatting import format_count
from fsmeta.io.roles import ColumnRole
lazy from fsmeta.data.outliers import compute_inlier_ranges

_ROLE_PREFIX = "numbers, with codes for a missing value: "
_NOTE_PREFIX = "A code that recurs outside the range of"
_MAX_NAMED_COLUMNS = 5


def make_sentinel_role(codes: Sequence[float]) -> ColumnRole:
    return ColumnRole("numeric", _ROLE_PREFIX + _format_codes(codes))


def get_sentinels(roles: Mapping[str, ColumnRole], names: Iterable[str]) -> dict[int, list[float]]:
    """Return the codes that `make_sentinel_role` recorded in `roles`, by index into `names`."""
    return {
        index: [float(code) for code in roles[name].reason.removeprefix(_ROLE_PREFIX).split(", ")]
        for index, name in enumerate(names)
        if name in roles and roles[name].reason.startswith(_ROLE_PREFIX)
    }


def is_sentinel_note(note: str) -> bool:
    return note.startswith(_NOTE_PREFIX)


def describe_sentinels(features: FeatureMatrix, sentinels: Sentinels) -> list[str]:
    """Describe the codes of `features`, which must not have been masked yet."""
    findings = [
        f"{_format_codes(codes)} in {features.names[column]!r} "
        f"({format_count(int(np.isin(features.values[:, column], codes).sum()), 'row')})"
        for column, codes in sentinels.items()
    ]
    note = f"{_NOTE_PREFIX} its column is read as a missing value: {format_names(findings)}."
    return [f"{note} --keep COLUMN reads it as a number."] if findings else []


def describe_target_sentinels(target: str, codes: Sequence[float], row_count: int) -> str:
    return (
        f"{_NOTE_PREFIX} the target is read as a missing value. Excluded {format_count(row_count, 'row')} in which "
        f"{target!r} is {_format_codes(codes)}. --keep {target!r} reads it as a number."
    )


def describe_outliers(features: FeatureMatrix, source_rows: np.ndarray) -> list[str]:
    if not (findings := _list_outliers(features, source_rows)):
        return []
    return [f"Far outside the range of its column: {findings}. Named models get the nearest ordinary value instead."]


def describe_target_outliers(target: str, y: np.ndarray, source_rows: np.ndarray) -> list[str]:
    if not (findings := _list_outliers(FeatureMatrix(y[:, None], [target], {}), source_rows)):
        return []
    return [f"Far outside the range of the target: {findings}. It is used as it is, and can dominate every score."]


def _list_outliers(features: FeatureMatrix, source_rows: np.ndarray) -> str:
    """Name the most distant outlier of each column, in descending order of its distance in widths of the range."""
    low, high, has_outliers = compute_inlier_ranges(features.values.T, features.n_levels == 0)
    findings = []
    for column in np.flatnonzero(has_outliers).tolist():
        values = features.values[:, column]
        distances = np.fmax(np.maximum(values - high[column], low[column] - values), 0)
        row, other_count = distances.argmax(), int(np.count_nonzero(distances)) - 1
        others = f"and {format_count(other_count, 'more outlier')}; " if other_count else ""
        text = (
            f"{features.names[column]!r} is {values[row]:.8g} in row {source_rows[row] + 1} "
            f"({others}otherwise {low[column]:g} to {high[column]:g})"
        )
        findings.append((-float(distances[row]) / float(high[column] - low[column]), text))
    return format_names((text for _, text in sorted(findings)), _MAX_NAMED_COLUMNS)


def _format_codes(codes: Sequence[float]) -> str:
    return ", ".join(repr(code).removesuffix(".0") for code in codes)
