"""A target that is a count or amount over an exposure becomes a rate, weighted by that exposure."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fsmeta.data.dataset import Dataset
from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.parsing.row_values import parse_weights
from fsmeta.data.row_data import RowData
from fsmeta.exceptions import InputError
from fsmeta.formatting import format_count
from fsmeta.io.roles import ColumnRole

EXPOSURE_ROLE = ColumnRole("weight", "the exposure")


def convert_to_rates(rows: RowData, exposure: pd.Series) -> tuple[RowData, np.ndarray]:
    """Return the rows of positive `exposure` as weighted rates, and their indices."""
    try:
        values = parse_weights(exposure)
    except InputError as error:
        raise InputError(str(error).replace("The weights", "The exposures")) from None
    if rows.y.min() < 0:
        raise InputError(f"With an exposure, the target must be zero or more; its lowest value is {rows.y.min():g}.")
    indices = np.flatnonzero(values)
    rows, values = rows.take_rows(indices), values[indices]
    weights = values if rows.sample_weight is None else values * rows.sample_weight
    return rows._replace(y=rows.y / values, sample_weight=weights), indices


def split_exposure(features: FeatureMatrix, name: str) -> tuple[np.ndarray, pd.Series]:
    """Return the indices of the other columns of `features`, and the column `name`."""
    index = list(features.names).index(name)
    if index in features.levels or features.width == 1:
        raise InputError(f"The exposure {name!r} must hold numbers, and not be the only column beside the target.")
    return np.delete(np.arange(features.width), index), features.take_columns(np.array([index])).to_frame()[name]


def apply_exposure(dataset: Dataset, exposure: str | pd.Series) -> Dataset:
    """Convert `dataset`. `exposure` is the name of one of its features, or has a value for each of its rows."""
    if isinstance(name := exposure, str):
        if name not in dataset.columns.names:
            raise InputError(f"The exposure {name!r} cannot also be the target.")
        others, exposure = split_exposure(dataset.columns, name)
        dataset = replace(
            dataset,
            columns=dataset.columns.take_columns(others),
            source_columns=None if dataset.source_columns is None else dataset.source_columns[others],
            roles={**dataset.roles, name: EXPOSURE_ROLE},
        )
    rows, indices = convert_to_rates(dataset.rows, exposure)
    notes = [f"Excluded {format_count(len(exposure) - len(indices), 'row')} with an exposure of zero."]
    dataset = (
        dataset
        if len(indices) == len(exposure)
        else replace(dataset.take_rows(indices), notes=[*dataset.notes, *notes])
    )
    return replace(dataset, rows=rows)
