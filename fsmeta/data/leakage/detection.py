"""Detect possible target leakage: the suspects, and those among them that are more likely leaks than valid."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from fsmeta.data.dataset import Dataset
from fsmeta.data.dependence.inference import Dependence, select_independent_rows
from fsmeta.data.dependence.keys import sample_evidence_rows
from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.leakage import class_leakage, regression_leakage
from fsmeta.data.leakage.evidence import Evidence
from fsmeta.data.leakage.lags import find_lag_columns

_MIN_ROWS, _MAX_ROWS, _MAX_CELLS = 200, 3000, 2_000_000
_MIN_WIDE_COLUMNS = 200
_MIN_WIDE_ROWS = 100  # A wide table with fewer rows is typical of assays, where valid markers can be perfect.
_MIN_PEER_COLUMNS, _MIN_PEER_FRACTION = 30, 0.25  # So many columns of one type are a panel, like genes or words.
_MAX_PANEL_MARKERS = 10
_MIN_SPARSE_FRACTION = 0.1  # Of the rows, at the minimum of a column.
_MAX_SEPARATING_COLUMNS = 5  # More than this indicate well-separated classes.
_MAX_LIKELY_SEPARATING_FRACTION = 0.2  # Of the columns.
_MAX_LAG_CANDIDATES = 200
_EARLIER_NAME = re.compile(r"(?<![a-z])(lag(ged)?|last|prev(ious)?|prior|baseline|yesterday)(?![a-z])", re.IGNORECASE)


class Leakage(NamedTuple):
    suspects: dict[str, str]  # The reason by column.
    likely_leaks: list[str]
    missing_masks: dict[str, np.ndarray]  # For the suspects with missing values.


def add_leakage(dataset: Dataset, excluded: pd.DataFrame, dependence: Dependence) -> Dataset:
    suspects, likely_leaks, missing_masks = detect_leakage(dataset, excluded, dependence)
    return replace(dataset, suspects=suspects, likely_leaks=likely_leaks, suspect_missing_masks=missing_masks)


def detect_leakage(dataset: Dataset, excluded: pd.DataFrame, dependence: Dependence) -> Leakage:
    """Find the suspects among the features. Missingness is checked in the `excluded` columns too."""
    found = Leakage({}, [], {})
    for task, y, classes in dataset.task.list_components(dataset.y):
        component = replace(dataset, task=task).replace_target(y, classes or dataset.classes)
        suspects, likely_leaks, missing_masks = _detect_component_leakage(component, excluded, dependence)
        likely_leaks = list(dict.fromkeys([*found.likely_leaks, *likely_leaks]))
        found = Leakage(found.suspects | suspects, likely_leaks, found.missing_masks | missing_masks)
    return found


def _detect_component_leakage(dataset: Dataset, excluded: pd.DataFrame, dependence: Dependence) -> Leakage:
    features, y, task = dataset.columns, dataset.y, dataset.task
    masks = np.vstack([np.isnan(features.values.T), excluded.isna().to_numpy(bool).T])
    names = [*features.names, *excluded.columns]
    independent_rows = select_independent_rows(y, task, dependence)
    rows = sample_evidence_rows(y, task, independent_rows, max(_MIN_ROWS, min(_MAX_ROWS, _MAX_CELLS // features.width)))
    if (y[rows] == y[rows[0]]).all():
        return Leakage({}, [], {})
    sample = features.take_rows(rows)
    if task.has_classes:
        by_value = _filter_markers(class_leakage.detect_value_leakage(sample, y[rows], dataset.classes), sample)
        independent_masks = masks if len(independent_rows) == len(y) else masks[:, independent_rows]
        by_missingness = class_leakage.detect_missingness_leakage(
            independent_masks, y[independent_rows], dataset.classes, features.levels
        )
    else:
        by_value = regression_leakage.detect_value_leakage(sample, y[rows])
        by_missingness = regression_leakage.detect_missingness_leakage(masks[:, rows], y[rows])

    lag_columns = find_lag_columns(dataset, list(by_value)[:_MAX_LAG_CANDIDATES])
    by_value = {index: evidence for index, evidence in by_value.items() if index not in lag_columns}
    likely = {index for index, found in by_value.items() if found.is_likely and not _EARLIER_NAME.search(names[index])}
    likely |= {index for index, evidence in by_missingness.items() if evidence.is_likely}
    suspects = dict(sorted((by_value | by_missingness).items()))
    return Leakage(
        {names[index]: evidence.reason for index, evidence in suspects.items()},
        [names[index] for index in sorted(likely)],
        {names[index]: masks[index].copy() for index in suspects if masks[index].any()},
    )


def _filter_markers(suspects: dict[int, Evidence], sample: FeatureMatrix) -> dict[int, Evidence]:
    """Omit, or take as valid, the markers that the rest of the table makes plausible."""
    markers = [index for index, evidence in suspects.items() if evidence.kind != "copy"]
    if not markers:
        return suspects
    types = _classify_columns(sample)
    peer_counts = np.bincount(types[np.setdiff1d(np.arange(sample.width), markers)], minlength=types.max() + 1)[types]
    is_in_panel = peer_counts >= max(_MIN_PEER_COLUMNS, _MIN_PEER_FRACTION * sample.width)
    is_wide = sample.width > min(sample.n_rows, _MIN_WIDE_COLUMNS)
    separating = {index for index in markers if suspects[index].kind == "separating marker"}
    in_panel = {index for index in markers if is_in_panel[index] and (is_wide or index not in separating)}

    omitted = separating if len(separating) > _MAX_SEPARATING_COLUMNS else set()
    omitted = omitted | (in_panel if len(in_panel) > _MAX_PANEL_MARKERS else set())
    valid = in_panel if is_wide or len(in_panel) > 1 else set()
    valid = valid | (separating if len(separating) > max(1, _MAX_LIKELY_SEPARATING_FRACTION * sample.width) else set())
    valid = set(suspects) if is_wide and sample.n_rows < _MIN_WIDE_ROWS else valid
    return {
        index: evidence._replace(is_likely=False) if index in valid else evidence
        for index, evidence in suspects.items()
        if index not in omitted
    }


def _classify_columns(sample: FeatureMatrix) -> np.ndarray:
    """Return a code that columns share if they agree in being nominal, integer, binary and often zero or missing."""
    values = np.nan_to_num(sample.values)
    is_integer = (values == np.rint(values)).all(axis=0)
    is_binary = ((values == values.min(axis=0)) | (values == values.max(axis=0))).all(axis=0)
    is_sparse = (values == values.min(axis=0)).mean(axis=0) >= _MIN_SPARSE_FRACTION
    return np.array([1, 2, 4, 8]) @ np.array([sample.n_levels > 0, is_integer, is_binary, is_sparse & ~is_integer])
