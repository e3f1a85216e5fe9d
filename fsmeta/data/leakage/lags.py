"""Recognize columns that follow the target of earlier rows, such as lags and trailing means. They are no leaks."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fsmeta.data.dataset import Dataset
from fsmeta.data.dependence.autocorrelation import is_sorted, iter_panel_entities, sample_windows

_LAGS = (*range(1, 32), 48, 52, 168, 364, 365)
_MIN_PAIRS = 20
_MAX_ERROR_RATIO = 0.7  # Of 1 - |correlation| with an earlier target to that with the row's own.


def find_lag_columns(dataset: Dataset, columns: list[int]) -> set[int]:
    """Return those of `columns` that match the target of an earlier row clearly better than that of their own."""
    lag_columns = set()
    for order, entities in _iter_sequences(dataset) if columns else ():
        if np.count_nonzero(np.diff(dataset.y[order])) < _MIN_PAIRS or is_sorted(dataset.y[order]):
            continue  # Earlier targets hardly differ from the row's own.
        values = np.column_stack([dataset.y[order], dataset.columns.values[np.ix_(order, columns)]])
        ranks = pd.DataFrame(values).rank().to_numpy().T
        for lag in _LAGS:
            later = lag + np.flatnonzero(entities[lag:] == entities[:-lag])
            if len(later) >= max(_MIN_PAIRS, len(order) / 4):
                own, earlier = (_compute_errors(ranks[1:, later], ranks[0, rows]) for rows in (later, later - lag))
                lag_columns.update(np.array(columns)[earlier < _MAX_ERROR_RATIO * own].tolist())
    return lag_columns


def _iter_sequences(dataset: Dataset) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the rows sorted by entity and time, with their entities. Without times, the row order stands for them."""
    rows = dataset.rows
    times = np.arange(len(rows.y), dtype=np.float64) if rows.times is None else rows.times
    keys = [] if rows.groups is None else [rows.groups]
    for entities in (np.zeros(len(times), np.intp), *iter_panel_entities(dataset.columns, times, keys)):
        order = sample_windows(np.lexsort((times, entities)))
        yield order, entities[order]


@np.errstate(all="ignore")
def _compute_errors(columns: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return 1 - |correlation| with `target` for each row of `columns`, over its values that are not missing."""
    is_present = ~np.isnan(columns)
    counts = is_present.sum(axis=1, keepdims=True)
    first, second = (np.where(is_present, values, 0.0) for values in (columns, target))
    first, second = ((values - values.sum(axis=1, keepdims=True) / counts) * is_present for values in (first, second))
    correlations = (first * second).sum(axis=1) / np.sqrt((first**2).sum(axis=1) * (second**2).sum(axis=1))
    return (1 - np.abs(correlations)).round(9)
