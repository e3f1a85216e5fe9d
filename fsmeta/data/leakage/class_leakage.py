"""Evidence that a column leaks a classification target. Results are keyed by column index."""

from collections.abc import Collection, Sequence
from math import log

import numpy as np

from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.leakage.evidence import Evidence

_MIN_CLASS_ROWS = 5  # Agreement with a smaller class is often chance.
_MIN_AGREEMENT, _MIN_LIKELY_AGREEMENT = 0.88, 0.94  # Balanced accuracy of a near-copy.
_MIN_ONE_SIDED_COVERAGE, _MIN_LIKELY_COVERAGE = 0.25, 0.6  # The fraction of its class that a one-sided leak marks.
_MAX_ONE_SIDED_RATIO = 0.02
# An amount in so many rows of one class, and in no other row, is a likely leak. A flag can be a valid rule.
_MIN_EXCLUSIVE_ROWS, _MIN_AMOUNT_VALUES = 30, 10
_MIN_MISSINGNESS_CORRELATION, _MIN_LEVEL_CORRELATION = 0.8, 0.95
# How often the class changes along a sorted column, as a fraction of chance.
_MAX_BINARY_CHANGES, _MAX_MULTICLASS_CHANGES, _MAX_LIKELY_CHANGES = 0.1, 0.04, 0.02
_MIN_LIKELY_EXPECTED_CHANGES = 75
_MAX_COPY_VARIANCE = 0.012  # Within the classes, as a fraction of the column's variance.


def detect_missingness_leakage(
    masks: np.ndarray, y: np.ndarray, classes: Sequence[str], nominal: Collection[int]
) -> dict[int, Evidence]:
    """Find the columns whose missingness correlates strongly with a class. `masks` has shape (columns, rows).

    In a `nominal` column, missing can be a level that means "none", so a strong correlation is not enough.
    """
    row_count, missing_counts = len(y), np.count_nonzero(masks, axis=1)
    partial = np.flatnonzero((missing_counts > 0) & (missing_counts < row_count))
    if not len(partial):
        return {}
    codes, sizes, by_class = _count_by_class(masks[partial], y)
    total = missing_counts[partial, None].astype(np.float64)
    phi = (row_count * by_class - total * sizes) / np.sqrt(total * (row_count - total) * sizes * (row_count - sizes))
    phi[:, sizes < _MIN_CLASS_ROWS] = 0
    reasons = {}
    threshold = max(_MIN_MISSINGNESS_CORRELATION, np.sqrt(2 * log(1000 * len(masks)) / row_count))
    for index in np.flatnonzero(np.abs(phi).max(axis=1) >= threshold):
        best = int(np.argmax(np.abs(phi[index]) + 1e-9 * (phi[index] > 0)))
        inside, label = by_class[index, best] / sizes[best], classes[codes[best]]
        outside = (missing_counts[partial[index]] - by_class[index, best]) / (row_count - sizes[best])
        is_present_in_one_class = 1 - max(inside, outside) <= _MAX_ONE_SIDED_RATIO
        if partial[index] in nominal and not is_present_in_one_class and abs(phi[index, best]) < _MIN_LEVEL_CORRELATION:
            continue
        reason = (
            f"{'missing' if inside else 'present'} exactly when the class is {label!r}"
            if {inside, outside} == {0, 1}
            else f"missing in {inside:.0%} of the rows of class {label!r} and {outside:.0%} of the others"
        )
        reasons[int(partial[index])] = Evidence(reason, True, "missingness")
    return reasons


def detect_value_leakage(features: FeatureMatrix, y: np.ndarray, classes: Sequence[str]) -> dict[int, Evidence]:
    """Return the evidence against each suspect. The rows must be in random order."""
    codes, y = np.unique(y, return_inverse=True)
    values = np.where(np.isnan(features.values.T), np.inf, features.values.T)
    order = np.argsort(values, axis=1)
    sorted_values = np.take_along_axis(values, order, axis=1)
    is_tied, sorted_y = sorted_values[:, 1:] == sorted_values[:, :-1], y.astype(np.int32)[order]
    return (
        _find_separating_columns(features, y, sorted_y, is_tied)
        | _find_near_copies(features, y, sorted_y, is_tied)
        | _find_one_sided_columns(values, features.n_levels > 0, y, [classes[code] for code in codes])
    )


def _count_by_class(masks: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the classes in `y`, their sizes, and each mask's number of true values in each."""
    codes, sizes = np.unique(y, return_counts=True)
    return codes, sizes, np.add.reduceat(masks[:, np.argsort(y, kind="stable")], np.cumsum(sizes) - sizes, 1, np.int64)


def _is_significant(table: np.ndarray, test_count: int) -> bool:
    """Bound the chance of so dependent a contingency table in any of `test_count` tests by about 0.001 (a G-test)."""
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    log_ratio = (table[table > 0] * np.log(table[table > 0] / expected[table > 0])).sum()
    return bool(log_ratio >= log(1000 * test_count) + (table.shape[0] - 1) * (table.shape[1] - 1))


def _find_separating_columns(
    features: FeatureMatrix, y: np.ndarray, sorted_y: np.ndarray, is_tied: np.ndarray
) -> dict[int, Evidence]:
    """Find the columns for which the class rarely changes between adjacent rows in sorted order.

    This runs statistic applies to numeric and nominal columns, and to multiclass and imbalanced targets.
    """
    sizes, nominal = np.bincount(y), np.flatnonzero(features.n_levels)
    changes, pairs = np.diff(sorted_y, axis=1) != 0, np.full(features.width, len(y) - 1)
    counts = np.maximum(np.count_nonzero(changes, axis=1) - (len(sizes) - 1), 0)
    counts[nominal], pairs[nominal] = (changes[nominal] & is_tied[nominal]).sum(axis=1), is_tied[nominal].sum(axis=1)

    expected = pairs * (1 - (sizes * (sizes - 1.0)).sum() / (len(y) * (len(y) - 1)))  # Under independence.
    has_enough_pairs = (expected >= log(1000 * features.width)) & (2 * pairs >= len(y))
    max_changes = _MAX_BINARY_CHANGES if len(sizes) == 2 else _MAX_MULTICLASS_CHANGES
    is_likely = (counts <= _MAX_LIKELY_CHANGES * expected) & (expected >= _MIN_LIKELY_EXPECTED_CHANGES)
    suspects = {}
    for index in np.flatnonzero(has_enough_pairs & (counts <= max_changes * expected)).tolist():
        column = features.values[:, index]
        residuals = column - (np.bincount(y, column) / sizes)[y]
        if residuals.var() <= _MAX_COPY_VARIANCE * column.var():
            suspects[index] = Evidence("a near-copy of the target: it hardly varies within a class", True)
        else:
            reason = f"alone it separates the classes {'almost ' * bool(counts[index])}perfectly"
            suspects[index] = Evidence(reason, bool(is_likely[index]), "separating marker")
    return suspects


def _find_near_copies(
    features: FeatureMatrix, y: np.ndarray, sorted_y: np.ndarray, is_tied: np.ndarray
) -> dict[int, Evidence]:
    """Find the columns with about as many values as there are classes, whose values each stand for one class."""
    sizes, value_counts = np.bincount(y), len(y) - np.count_nonzero(is_tied, axis=1)
    max_values = np.where(features.n_levels > 0, 2 * len(sizes), len(sizes)) + 1
    changes = np.count_nonzero(np.diff(sorted_y, axis=1), axis=1)
    is_candidate = (value_counts >= len(sizes)) & (value_counts <= max_values) & (changes < len(y) / 3)
    suspects = {}
    for index in np.flatnonzero(is_candidate & (sizes.max() >= _MIN_CLASS_ROWS)).tolist():
        cells = np.r_[0, np.cumsum(~is_tied[index])] * len(sizes) + sorted_y[index]
        table = np.bincount(cells, minlength=value_counts[index] * len(sizes)).reshape(-1, len(sizes))
        agreement = (table / sizes).max(axis=1).sum() / len(sizes)
        if agreement >= _MIN_AGREEMENT and _is_significant(table, features.width):
            reason = f"a near-copy of the target: alone it has a balanced accuracy of {agreement:.0%}"
            suspects[index] = Evidence(reason, bool(agreement >= _MIN_LIKELY_AGREEMENT))
    return suspects


def _find_one_sided_columns(
    values: np.ndarray, is_nominal: np.ndarray, y: np.ndarray, classes: Sequence[str]
) -> dict[int, Evidence]:
    """Find the columns that have one default value, or none, except in much of one class, such as a refund amount."""
    is_largest, suspects = y == np.bincount(y).argmax(), {}
    # The default is the usual value of the largest class or, if that is the class in question, of the other classes.
    for rows in (np.flatnonzero(is_largest)[:7], np.flatnonzero(~is_largest)[:7]):
        defaults = np.sort(values[:, rows], axis=1)[:, len(rows) // 2]
        deviates = values != defaults[:, None]
        _, sizes, inside = _count_by_class(deviates, y)
        outside = inside.sum(axis=1, keepdims=True) - inside
        coverage = inside / sizes
        is_one_sided = outside / (len(y) - sizes) <= _MAX_ONE_SIDED_RATIO * coverage
        # With many classes, a valid column is often specific to one of them.
        is_one_sided &= (coverage >= _MIN_ONE_SIDED_COVERAGE) & (inside >= 10 * outside) & (len(sizes) <= 5)
        for index, code in np.argwhere(is_one_sided & (inside >= _MIN_CLASS_ROWS)).tolist():
            deviating = np.array([inside[index, code], outside[index, code]])
            if _is_significant(np.array([deviating, [sizes[code], len(y) - sizes[code]] - deviating]), inside.size):
                state = "not at its usual value" if defaults[index] or is_nominal[index] else "non-zero"
                state = "present" if np.isinf(defaults[index]) else state
                exceptions = "almost never" if outside[index, code] else "never"
                reason = f"{state} in {coverage[index, code]:.0%} of the rows of class {classes[code]!r}"
                is_exclusive = not outside[index, code] and inside[index, code] >= _MIN_EXCLUSIVE_ROWS
                is_exclusive &= not is_nominal[index] and len(np.unique(values[index])) >= _MIN_AMOUNT_VALUES
                is_likely = bool(is_exclusive or coverage[index, code] >= _MIN_LIKELY_COVERAGE)
                suspects[index] = Evidence(f"{reason}, and {exceptions} otherwise", is_likely, "one-sided marker")
    return suspects
