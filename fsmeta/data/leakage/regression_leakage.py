"""Evidence that a column leaks a regression target. Results are keyed by column index; rows are in random order."""

from math import log

import numpy as np
import pandas as pd

from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.leakage.evidence import Evidence

_MIN_CORRELATION, _MIN_LIKELY_CORRELATION = 0.985, 0.998
_MAX_CHANGE_RATIO = 0.05
_MAX_UNCOVERED_RATIO = 0.15  # Of the distances between the bins of a target to their widths.
_MIN_TROUGH_RATIO = 1.3  # Of the target's density beside a step to its density at the step.


def detect_missingness_leakage(masks: np.ndarray, y: np.ndarray) -> dict[int, Evidence]:
    """Find the columns that are missing in one range of the target. `masks` has shape (columns, rows)."""
    evidence = Evidence("whether it is missing follows from the target's value", True, "missingness")
    return dict.fromkeys(_find_step_functions(masks, y), evidence)


def detect_value_leakage(features: FeatureMatrix, y: np.ndarray) -> dict[int, Evidence]:
    """Return the evidence against each suspect."""
    values = features.values.T
    is_zero = (values == 0) & (features.n_levels == 0)[:, None]
    suspects = dict.fromkeys(
        _find_step_functions(is_zero, y), Evidence("whether it is 0 follows from the target's value", True)
    )
    for index in _find_step_functions(np.where(np.isnan(values), np.inf, values), y):
        suspects[index] = Evidence("its values stand for ranges of the target", _is_binned_target(values[index], y))
    copies = _find_monotone_copies(features, y)
    return copies | suspects | {index: evidence for index, evidence in copies.items() if evidence.is_likely}


def _is_binned_target(column: np.ndarray, y: np.ndarray) -> bool:
    """Check that the target's ranges adjoin. A flag that fixes the target, as `closed` does sales, is valid."""
    ranges = pd.Series(y).groupby(column, dropna=False).agg(["min", "max"]).sort_values(["min", "max"]).to_numpy()
    widths, distances = ranges[:, 1] - ranges[:, 0], ranges[1:, 0] - ranges[:-1, 1]
    is_flag = len(ranges) == 2 and not widths.all()
    return bool(distances.min() >= 0 and distances.sum() <= _MAX_UNCOVERED_RATIO * widths.sum() and not is_flag)


def _find_step_functions(values: np.ndarray, y: np.ndarray) -> list[int]:
    """Find the columns that are functions of the target: they rarely change when the rows are sorted by it."""
    order = np.argsort(y, kind="stable")
    by_target = values[:, order]
    changes = np.count_nonzero(by_target[:, 1:] != by_target[:, :-1], axis=1)
    expected = np.count_nonzero(values[:, 1:] != values[:, :-1], axis=1)
    is_step = (expected >= 2 * log(1000 * len(values))) & (changes <= _MAX_CHANGE_RATIO * expected)
    return [index for index in np.flatnonzero(is_step).tolist() if not _is_between_modes(by_target[index], y[order])]


def _is_between_modes(column: np.ndarray, sorted_y: np.ndarray) -> bool:
    """Check whether the first step of `column`, which is aligned with `sorted_y`, lies in a trough of the density.

    A category with a large effect makes such a trough. A threshold on the target cuts through a dense range.
    """
    step = np.count_nonzero(column == pd.Series(column[: max(len(column) // 50, 3)]).mode()[0])
    if not (window := min(step, len(column) - 1 - step) // 4):
        return False
    below, across, above = np.diff(sorted_y[step + window * np.array([-3, -1, 1, 3])])
    return bool(min(below, above) > 0 and across > _MIN_TROUGH_RATIO * max(below, above))


def _find_monotone_copies(features: FeatureMatrix, y: np.ndarray) -> dict[int, Evidence]:
    """Find the numeric columns whose rank correlation with the target is near 1 or -1, where they are present."""
    by_target = features.values.T[:, np.argsort(y, kind="stable")]
    # Screening: in a near-copy, nearly every row lies on the same side of the row that is half the table ahead.
    lower, upper = by_target[:, : len(y) // 2], by_target[:, len(y) - len(y) // 2 :]
    rises, falls = np.count_nonzero(upper > lower, axis=1), np.count_nonzero(upper < lower, axis=1)
    is_candidate = (features.n_levels == 0) & (np.minimum(rises, falls) < 0.05 * np.maximum(rises, falls))
    suspects = {}
    for index in np.flatnonzero(is_candidate).tolist():
        ranks = pd.DataFrame({"column": features.values[:, index], "target": y}).dropna().rank()
        if len(ranks) < max(log(1000 * features.width) + 3, len(y) / 4) or ranks.nunique().min() < 2:
            continue
        correlation = ranks["column"].corr(ranks["target"])
        if abs(correlation) >= _MIN_CORRELATION and ranks.nunique().min() > 2:
            reason = f"a near-copy of the target: their rank correlation is {correlation:.3f}"
            suspects[index] = Evidence(reason, bool(abs(correlation) >= _MIN_LIKELY_CORRELATION))
    return suspects
