"""Test whether rows that are neighbors in some order are more alike than sorting by a column would make them."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
lazy from scipy.stats import rankdata

from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.tasks import Task

_WINDOW_COUNT, _WINDOW_ROWS = 20, 500  # A longer sequence is tested in evenly spaced windows.
_MAX_TREND_SEGMENTS, _MIN_SEGMENT_POSITIONS, _MIN_SEGMENT_ROWS = 10, 4, 30
_MIN_RESIDUAL_FRACTION = 1e-4  # Of a variable's variance. With less, the variable is a function of the order.
_MIN_Z_SCORE = 3.5
_MAX_CLASSES = 10
_MAX_REVERSAL_RATIO = 0.1  # In a sorted column, of the steps against its direction to those along it.
_MIN_ENTITY_ROWS, _MAX_ENTITY_COLUMNS, _MAX_SCANNED_COLUMNS = 5, 6, 50
_MIN_DISTINCT_FRACTION = 0.95  # Of the pairs of entity and time in a panel.


class RowSequence(NamedTuple):
    """Row indices in the order to test. The other arrays are aligned with `rows`."""

    rows: np.ndarray
    positions: np.ndarray | None  # A piecewise linear trend in these is removed.
    blocks: np.ndarray | None = None  # The mean of each block is removed.
    groups: np.ndarray | None = None  # Neighbors in one group are no evidence, since splits keep them together.


def sample_windows(rows: np.ndarray) -> np.ndarray:
    """Return `rows`, or evenly spaced runs of them if they are many."""
    if len(rows) <= _WINDOW_COUNT * _WINDOW_ROWS:
        return rows
    starts = np.linspace(0, len(rows) - _WINDOW_ROWS, _WINDOW_COUNT).astype(np.intp)
    return rows[(starts[:, None] + np.arange(_WINDOW_ROWS)).ravel()]


def compute_target_autocorrelation(y: np.ndarray, task: Task, sequence: RowSequence) -> float:
    """Return the correlation of the target between neighbors, or 0 if it is not significant."""
    target = task.rank_target(y[sequence.rows])
    if task.has_classes:  # The most frequent classes stand for all.
        target = np.argsort(np.argsort(-np.bincount(target), kind="stable"))[target]
    outputs = task.make_target_matrix(target, min(int(target.max()) + 1, _MAX_CLASSES))
    products, variances = _compute_neighbor_products(outputs, sequence)
    return float(_test_products(products.sum(axis=0, keepdims=True), variances.sum(keepdims=True), sequence)[0])


def compute_column_autocorrelations(values: np.ndarray, sequence: RowSequence) -> np.ndarray:
    """Return the rank correlation between neighbors, or 0, for `values` of shape (columns, len(sequence.rows))."""
    ranks = np.nan_to_num(rankdata(values, axis=1, nan_policy="omit"), nan=0.0)
    ranks = np.where(ranks > 0, ranks, (np.count_nonzero(ranks, axis=1, keepdims=True) + 1) / 2)
    return _test_products(*_compute_neighbor_products(ranks, sequence), sequence)


def is_sorted(values: np.ndarray) -> np.ndarray:
    """Check along the last axis whether nearly all steps have one direction, as in a primary or secondary sort key."""
    steps = np.diff(values)
    rises, falls = np.count_nonzero(steps > 0, axis=-1), np.count_nonzero(steps < 0, axis=-1)
    return np.minimum(rises, falls) <= _MAX_REVERSAL_RATIO * np.maximum(rises, falls)


def iter_panel_entities(features: FeatureMatrix, times: np.ndarray, keys: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield the codes of each of `keys`, discrete column or pair of them whose values have one row for each time."""
    time_codes, distinct_times = pd.factorize(times)
    yield from (codes for codes in keys if np.bincount(codes).mean() >= _MIN_ENTITY_ROWS)
    if 2 * len(distinct_times) > len(times):
        return
    columns = [pd.factorize(values, use_na_sentinel=False)[0] for values in _iter_discrete_columns(features)]
    partial = []
    for codes in columns[:_MAX_ENTITY_COLUMNS]:
        if _is_panel_entity(codes, time_codes):
            yield codes
        else:
            partial.append(codes)
    for first, second in combinations(partial, 2):
        if _is_panel_entity(codes := pd.factorize(first * len(times) + second)[0], time_codes):
            yield codes


def _iter_discrete_columns(features: FeatureMatrix) -> Iterator[np.ndarray]:
    """Yield the nominal columns and then the integer ones."""
    head = features.values[:_WINDOW_ROWS, :_MAX_SCANNED_COLUMNS]
    integers = np.flatnonzero((head == np.rint(head)).all(axis=0)).tolist()
    for index in list(dict.fromkeys([*features.levels, *integers]))[:_MAX_ENTITY_COLUMNS]:
        yield features.values[:, index]


def _is_panel_entity(codes: np.ndarray, time_codes: np.ndarray) -> bool:
    if len(codes) < _MIN_ENTITY_ROWS * (codes.max() + 1):
        return False
    return len(pd.unique(codes * len(codes) + time_codes)) >= _MIN_DISTINCT_FRACTION * len(codes)


def _compute_neighbor_products(variables: np.ndarray, sequence: RowSequence) -> tuple[np.ndarray, np.ndarray]:
    """Return the products of neighboring residuals of shape (variables, pairs), and the residuals' mean squares."""
    centered = variables - variables.mean(axis=1, keepdims=True)
    residuals = _remove_block_means(centered, sequence.blocks)
    if sequence.positions is not None:
        basis = _remove_block_means(_make_trend_basis(sequence.positions), sequence.blocks)
        residuals = residuals - np.linalg.lstsq(basis @ basis.T, basis @ residuals.T, rcond=1e-10)[0].T @ basis
    residuals = residuals * (residuals.var(axis=1) > _MIN_RESIDUAL_FRACTION * centered.var(axis=1))[:, None]
    is_pair = np.ones(len(sequence.rows) - 1, dtype=bool) if sequence.groups is None else np.diff(sequence.groups) != 0
    first, second = residuals[:, :-1][:, is_pair], residuals[:, 1:][:, is_pair]
    return first * second, (first**2 + second**2).sum(axis=1) / max(2 * is_pair.sum(), 1)


@np.errstate(all="ignore")
def _test_products(products: np.ndarray, variances: np.ndarray, sequence: RowSequence) -> np.ndarray:
    """Return each correlation, or 0. The z-score is self-normalized, so a few extreme pairs cannot make it large."""
    totals, pair_count = products.sum(axis=1), products.shape[1]
    z_scores = totals / np.sqrt((products**2).sum(axis=1))
    if (groups := sequence.groups) is not None and pair_count:  # The same two groups are evidence only once.
        pairs = np.sort([groups[:-1], groups[1:]], axis=0)[:, np.diff(groups) != 0]
        z_scores *= np.sqrt(len(pd.unique(pairs[0] * (groups.max() + 1) + pairs[1])) / pair_count)
    return np.where(z_scores >= _MIN_Z_SCORE, totals / (pair_count * variances), 0.0)


def _make_trend_basis(positions: np.ndarray) -> np.ndarray:
    """Return the hat functions of a linear spline in the ranks of `positions`, of shape (knots, rows)."""
    limit = min(len(pd.unique(positions)) // _MIN_SEGMENT_POSITIONS, len(positions) // _MIN_SEGMENT_ROWS)
    segment_count = min(max(limit, 1), _MAX_TREND_SEGMENTS)
    scaled = rankdata(positions) / len(positions) * segment_count
    return np.maximum(1 - np.abs(scaled - np.arange(segment_count + 1)[:, None]), 0)


def _remove_block_means(variables: np.ndarray, blocks: np.ndarray | None) -> np.ndarray:
    if blocks is None:
        return variables
    codes = pd.factorize(blocks)[0]
    sizes = np.bincount(codes)
    return variables - np.array([(np.bincount(codes, values) / sizes)[codes] for values in variables])
