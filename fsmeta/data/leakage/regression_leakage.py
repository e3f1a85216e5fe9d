"""Evidence that a column leaks a regression target. Results are keyed by column index; rows are in random order."""

from math import log

import numpy as np
import pandas as pd

from fsmeta.data.feature_matrix import FeatureMatrix

_MIN_CORRELATION, _MIN_LIKELY_CORRELATION = 0.985, 0.999
_MAX_CHANGE_RATIO = 0.05


def detect_missingness_leakage(masks: np.ndarray, y: np.ndarray) -> dict[int, str]:
    """Find the columns that are missing in one range of the target. `masks` has shape (columns, rows)."""
    return dict.fromkeys(_find_step_functions(masks, y), "whether it is missing follows from the target's value")


def detect_value_leakage(features: FeatureMatrix, y: np.ndarray) -> dict[int, tuple[str, bool]]:
    """Return each suspect's reason, and whether it is a likely leak."""
    values = features.values.T
    is_zero = (values == 0) & (features.n_levels == 0)[:, None]
    suspects = dict.fromkeys(
        _find_step_functions(is_zero, y), ("whether it is 0 follows from the target's value", False)
    )
    steps = _find_step_functions(np.where(np.isnan(values), np.inf, values), y)
    suspects |= dict.fromkeys(steps, ("its values stand for ranges of the target", False))
    return suspects | _find_monotone_copies(features, y)


def _find_step_functions(values: np.ndarray, y: np.ndarray) -> list[int]:
    """Find the columns that rarely change between adjacent rows when the rows are sorted by the target."""
    by_target = values[:, np.argsort(y, kind="stable")]
    changes = np.count_nonzero(by_target[:, 1:] != by_target[:, :-1], axis=1)
    expected = np.count_nonzero(values[:, 1:] != values[:, :-1], axis=1)
    return np.flatnonzero(
        (expected >= 2 * log(1000 * len(values))) & (changes <= _MAX_CHANGE_RATIO * expected)
    ).tolist()


def _find_monotone_copies(features: FeatureMatrix, y: np.ndarray) -> dict[int, tuple[str, bool]]:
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
            suspects[index] = reason, bool(abs(correlation) >= _MIN_LIKELY_CORRELATION)
    return suspects
