"""Convert a DataFrame's candidate columns to features, and assign each its role."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fsmeta.data.feature_matrix import FeatureMatrix, iter_columns, to_feature_matrix
from fsmeta.data.parsing.column_roles import check_levels, check_text_column, find_excluded_columns
from fsmeta.data.parsing.extreme_values import (
    describe_outliers,
    describe_sentinels,
    describe_target_outliers,
    make_sentinel_role,
)
from fsmeta.data.parsing.level_variants import describe_merged_levels, merge_level_variants
from fsmeta.data.parsing.string_blocks import find_string_block
from fsmeta.data.sentinels import find_sentinels, mask_sentinels
from fsmeta.data.tasks import Task
from fsmeta.exceptions import InputError, format_names
from fsmeta.io.inference.dates import has_date_format, parse_dates
from fsmeta.io.roles import ColumnRole

_PRECHECK_ROW_THRESHOLD = 5000  # Above it, checking a string column is cheaper than converting it first.


def select_feature_columns(
    frame: pd.DataFrame,
    y: np.ndarray,
    task: Task,
    source_rows: np.ndarray,
    protected: set[str],
    categorical: set[str],
    roles: dict[str, ColumnRole],
    verbatim: set[str],  # The columns whose levels are never merged.
    notes: list[str],
) -> FeatureMatrix:
    """Return the feature columns, which include all `protected` ones, and add each column of `frame` to `roles`.

    Sentinel codes become missing values, except in the `protected` columns.
    """
    names, is_tall = frame.columns.tolist(), len(frame) > _PRECHECK_ROW_THRESHOLD
    for name in categorical.intersection(names):
        frame.isetitem(frame.columns.get_loc(name), frame[name].astype("category"))
    string_columns = set(find_string_block(frame)[0])
    prechecked = [
        index
        for index, (name, dtype) in enumerate(zip(names, frame.dtypes.tolist(), strict=True))
        if dtype.kind not in "biuf"
        and name not in protected
        and (is_tall or not isinstance(dtype, pd.StringDtype))
        and index not in string_columns
    ]
    reasons: dict[str, str] = {}
    for index, series in list(iter_columns(frame, prechecked)):
        reason, converted = check_text_column(names[index], series)
        if reason:
            reasons[names[index]] = reason
        elif converted is not series and is_tall:
            frame.isetitem(index, converted)
    if len(reasons) < len(names):
        features = to_feature_matrix(frame.drop(columns=list(reasons)) if reasons else frame, merge_variants=False)
        unmerged = {index for index in features.levels if features.names[index] in verbatim}
        merged_levels, merges = merge_level_variants(features.values, features.levels, unmerged)
        features = replace(features, levels=merged_levels)
        found = {
            features.names[i]: reason for i, reason in find_excluded_columns(features, y, task, source_rows).items()
        }
        skipped = protected.union(names[index] for index in prechecked)
        value_counts = [] if is_tall else np.count_nonzero(~np.isnan(features.values), axis=0)
        for index, levels in features.levels.items():
            name = features.names[index]
            if name not in skipped and (reason := check_levels(name, levels, value_counts[index])):
                found[name] = reason
        reasons |= {name: reason for name, reason in found.items() if name not in protected}
        notes += describe_merged_levels({features.names[index]: texts for index, texts in merges.items()})
    if not names:
        raise InputError("The table has no feature column besides the target.")
    if len(reasons) == len(names):
        excluded = format_names(f"{name} ({reason})" for name, reason in reasons.items())
        raise InputError(f"No feature column remains. Excluded: {excluded}. Use --keep to include a column.")

    included = np.flatnonzero([name not in reasons for name in features.names])
    if len(included) < features.width:
        features = features.take_columns(included)
    roles |= {name: ColumnRole("set-aside", reason) for name, reason in reasons.items()}
    roles |= dict.fromkeys(features.names, ColumnRole("numeric", "numbers"))
    for index, levels in features.levels.items():
        suffix = ", named with --categorical" if features.names[index] in categorical else ""
        roles[features.names[index]] = ColumnRole("nominal", f"{len(levels):,} categories{suffix}")

    sentinels = {
        index: codes for index, codes in find_sentinels(features).items() if features.names[index] not in protected
    }
    roles |= {features.names[index]: make_sentinel_role(codes) for index, codes in sentinels.items()}
    notes += describe_sentinels(features, sentinels)
    features = mask_sentinels(features, sentinels)
    notes += describe_outliers(features, source_rows)
    if task.is_regression:
        target = next(name for name, role in roles.items() if role.kind == "target")
        notes += describe_target_outliers(target, y, source_rows)
    return features


def parse_kept_dates(frame: pd.DataFrame, kept: set[str], date_order: str | None) -> None:
    """Convert the `kept` columns that hold date strings to timestamps, modifying `frame`."""
    for name in kept.intersection(frame.columns):
        if pd.api.types.infer_dtype(frame[name]) == "string" and has_date_format(frame[name].dropna()[:200].tolist()):
            frame.isetitem(frame.columns.get_loc(name), parse_dates(frame[name], date_order))


def describe_infinite_values(frame: pd.DataFrame, features: FeatureMatrix) -> list[str]:
    incomplete = [features.names[index] for index in np.flatnonzero(np.isnan(features.values).any(axis=0)).tolist()]
    floats = frame[incomplete].select_dtypes("floating")
    names = floats.columns[np.isinf(floats.to_numpy(np.float64, na_value=np.nan)).any(axis=0)]
    return [f"Infinite values are treated as missing in {format_names(map(repr, names))}."] if len(names) else []
