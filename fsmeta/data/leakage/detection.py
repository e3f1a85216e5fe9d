"""Detect possible target leakage. Suspects are reported but never dropped, since they may be valid predictors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fsmeta.data.dependence.keys import sample_evidence_rows
from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.leakage import class_leakage, regression_leakage
from fsmeta.data.tasks import Task

_MAX_ROWS, _MAX_CELLS = 3000, 2_000_000
_MAX_SIMILAR_SUSPECTS = 5  # More suspects than this indicate well-separated classes or redundant measurements.
_MIN_WIDE_COLUMNS = 200


class Leakage(NamedTuple):
    suspects: dict[str, str]  # The reason by column.
    likely_leaks: list[str]
    missing_masks: dict[str, np.ndarray]  # For the suspects with missing values.


def detect_leakage(
    frame: pd.DataFrame,
    features: FeatureMatrix,
    y: np.ndarray,
    task: Task,
    classes: Sequence[str],
    independent_rows: np.ndarray,
) -> Leakage:
    """Find the suspects in `independent_rows`. Missingness is checked in the excluded columns of `frame` too."""
    excluded = frame.columns.difference(features.names, sort=False)
    masks = np.vstack([np.isnan(features.values.T), frame[excluded].isna().to_numpy(bool).T])
    names = [*features.names, *excluded]
    max_rows = max(200, min(_MAX_ROWS, _MAX_CELLS // features.width))
    rows = sample_evidence_rows(y, task, independent_rows, max_rows)
    if (y[rows] == y[rows[0]]).all():
        return Leakage({}, [], {})
    if task.is_regression:
        by_value = regression_leakage.detect_value_leakage(features.take_rows(rows), y[rows])
        by_missingness = regression_leakage.detect_missingness_leakage(masks[:, rows], y[rows])
    else:
        by_value = class_leakage.detect_value_leakage(features.take_rows(rows), y[rows], classes)
        independent_masks = masks if len(independent_rows) == len(y) else masks[:, independent_rows]
        by_missingness = class_leakage.detect_missingness_leakage(independent_masks, y[independent_rows], classes)

    # Among very many columns, such as genes or words, a few valid ones can be as specific as a leak.
    is_wide = features.width > min(len(y), _MIN_WIDE_COLUMNS)
    if len(by_value) > _MAX_SIMILAR_SUSPECTS and is_wide:
        by_value = {}
    has_likely_values = not is_wide and len(by_value) <= _MAX_SIMILAR_SUSPECTS
    likely = {index for index, (_, is_likely) in by_value.items() if is_likely and has_likely_values}
    reasons = {index: reason for index, (reason, _) in by_value.items()} | by_missingness
    return Leakage(
        {names[index]: reasons[index] for index in sorted(reasons)},
        [names[index] for index in sorted(likely | by_missingness.keys())],
        {names[index]: masks[index].copy() for index in sorted(reasons) if masks[index].any()},
    )
