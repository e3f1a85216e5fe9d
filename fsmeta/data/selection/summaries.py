"""Small summaries of columns, from which no row can be reconstructed.

A summary has no minimum, maximum or rare level. Its cut points are rounded quantiles with several rows on each side.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.stats import chi2

from fsmeta.data.dataset import Dataset
from fsmeta.data.parsing.extreme_values import get_sentinels
from fsmeta.data.row_data import RowData
from fsmeta.data.sentinels import Sentinels
from fsmeta.data.sparse_features import SparseFeatures

_MAX_ROWS, _MIN_ROWS, _MAX_CELLS = 10_000, 500, 20_000_000
_BLOCK_CELLS, _MAX_SPARSE_COLUMNS = 1_000_000, 1000
_QUANTILES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
_MIN_SUPPORT = 5  # The rows, or groups, that must share a listed level or lie beyond a quantile.
_MAX_LEVELS = 50
_DESIGN_EFFECT_CONFIDENCE = 0.9
_TIME_BLOCK_COUNT = 8
_STEPS_PER_RANGE = 100  # Cut points are rounded to a power of ten, at most this fraction of the quantiles' range.


@dataclass(frozen=True)
class ColumnSummary:
    """A numeric column has `cut_points`, and a nominal one `levels`. Both are empty if it has too few values."""

    row_count: int
    missing_count: int
    counts: Sequence[int]  # The values up to each cut point, or with each level.
    cut_points: Sequence[float] | None = None
    levels: Sequence[str] | None = None
    unlisted_count: int = 0  # The values whose level would not be in `levels` without their own row.
    missing_codes: Sequence[float] | None = None  # Sentinel codes, which count as missing values.
    excluded_count: int = 0  # Further rows of the source, such as unlabeled ones, that may lack a value.
    design_effect: float = 1.0  # The factor by which groups or time order inflate the variance of a proportion.

    def check_fields(self) -> None:
        """Raise ValueError or TypeError if the fields, as read from a file, are inconsistent."""
        keys = [*map(str.strip, self.levels or ()), *map(math.isfinite, self.cut_points or ())]
        counts = [*self.counts, self.unlisted_count]
        if len(keys) != len(self.counts) or not all(0 <= n <= self.row_count - self.missing_count for n in counts):
            raise ValueError("counts must match cut_points or levels, and lie between 0 and the number of values")
        if min(self.missing_count, self.excluded_count) < 0 or self.design_effect < 1:
            raise ValueError("missing_count and excluded_count must be at least 0, and design_effect at least 1")


class _NumericSummaries(NamedTuple):
    missing_counts: np.ndarray
    cut_points: np.ndarray  # Of shape (n_columns, n_cut_points); NaN in a column with too few values.
    counts: np.ndarray
    design_effects: np.ndarray


class _Grouping(NamedTuple):
    order: np.ndarray  # Sorts the rows by group.
    sizes: np.ndarray


@dataclass(frozen=True, eq=False)
class ColumnSummaries(Mapping[str, ColumnSummary]):
    """The summary of each column by name. The numeric ones are stored as arrays, and built on access."""

    indices: Mapping[str, int]
    numeric: _NumericSummaries
    nominal: Mapping[int, ColumnSummary]
    sentinels: Sentinels
    row_count: int
    excluded_count: int

    def __getitem__(self, name: str) -> ColumnSummary:
        if (index := self.indices[name]) in self.nominal:
            return replace(self.nominal[index], excluded_count=self.excluded_count)
        missing_count, cut_points, counts, design_effect = (array[index] for array in self.numeric)
        is_finite = np.isfinite(cut_points)
        cut_points, first_indices = np.unique(cut_points[is_finite], return_index=True)
        return ColumnSummary(
            self.row_count,
            int(missing_count),
            counts[is_finite][first_indices].tolist(),
            cut_points=[float(f"{value:.15g}") for value in cut_points],
            missing_codes=self.sentinels.get(index),
            excluded_count=self.excluded_count,
            design_effect=float(design_effect),
        )

    def __iter__(self) -> Iterator[str]:
        return iter(self.indices)

    def __len__(self) -> int:
        return len(self.indices)


def summarize_columns(dataset: Dataset) -> ColumnSummaries:
    """Summarize each feature column of `dataset`, on a seeded sample of the rows if it has many.

    Of sparse columns, only those with the most stored values are summarized.
    """
    columns = dataset.columns
    if isinstance(columns, SparseFeatures):
        columns = columns.take_columns(np.argsort(-np.diff(columns.values.indptr), kind="stable")[:_MAX_SPARSE_COLUMNS])
    sample_size = min(columns.n_rows, max(_MIN_ROWS, min(_MAX_ROWS, _MAX_CELLS // columns.width)))
    rows = np.sort(np.random.default_rng(0).choice(columns.n_rows, sample_size, replace=False))
    groupings = _list_groupings(dataset.rows.take_rows(rows))
    blocks, nominal, step = [], {}, max(1, _BLOCK_CELLS // sample_size)
    for start in range(0, columns.width, step):
        block: Any = columns.values.T[start : start + step]
        values = block[:, rows].toarray() if isinstance(columns, SparseFeatures) else np.take(block, rows, axis=1)
        blocks.append(_summarize_numbers(values, groupings))
        for index in columns.levels.keys() & range(start, start + step):
            nominal[index] = _summarize_levels(values[index - start], columns.levels[index], groupings)
    return ColumnSummaries(
        {name: index for index, name in enumerate(columns.names)},
        _NumericSummaries(*map(np.concatenate, zip(*blocks, strict=True))),
        nominal,
        get_sentinels(dataset.roles, columns.names),
        sample_size,
        excluded_count=max(0, round(sample_size * (int(dataset.source_rows.max() + 1) / columns.n_rows - 1))),
    )


def _list_groupings(rows: RowData) -> list[_Grouping]:
    """List the partitions of `rows` into sets that may be dependent: groups, and blocks of consecutive times."""
    groupings = []
    if rows.groups is not None:
        groupings.append(_Grouping(np.argsort(rows.groups), np.unique(rows.groups, return_counts=True)[1]))
    if rows.times is not None:
        blocks = np.array_split(rows.times, min(_TIME_BLOCK_COUNT, len(rows.times)))
        groupings.append(_Grouping(np.argsort(rows.times, kind="stable"), np.array(list(map(len, blocks)))))
    return groupings


@np.errstate(over="ignore")
def mask_up_to(values: np.ndarray, cut_points: np.ndarray) -> np.ndarray:
    """Mask the `values` up to each cut point, in single precision so that a file's float type does not matter."""
    return values.astype(np.float32)[..., None, :] <= cut_points.astype(np.float32)[..., None]


@np.errstate(all="ignore")
def _summarize_numbers(values: np.ndarray, groupings: list[_Grouping]) -> _NumericSummaries:
    """Summarize each row of `values`, which has the shape (n_columns, n_rows)."""
    value_counts = np.count_nonzero(~np.isnan(values), axis=1)[:, None]
    ranks = np.clip((_QUANTILES * value_counts).astype(np.int64), _MIN_SUPPORT - 1, value_counts - _MIN_SUPPORT)
    quantiles = np.take_along_axis(np.sort(values, axis=1), np.maximum(ranks, 0), axis=1)
    quantiles[value_counts[:, 0] < 2 * _MIN_SUPPORT] = np.nan
    low, high = quantiles[:, :1], quantiles[:, -1:]
    spread = np.where(high > low, high - low, np.where(high == 0, 1, np.abs(high)))
    # The two outer cut points detect a new code, such as -999, in a few percent of the rows.
    points = np.hstack([low - spread, quantiles, high + spread])
    step = 10 ** np.floor(np.log10(spread / _STEPS_PER_RANGE))
    cut_points = (np.rint(points / step) + 0.5) * step  # Half a step above, so that equal values stay below it.
    masks = mask_up_to(values, cut_points)
    design_effects = _estimate_design_effects(values, masks, groupings)
    counts = np.count_nonzero(masks, axis=-1)
    return _NumericSummaries(values.shape[1] - value_counts[:, 0], cut_points, counts, design_effects)


def _summarize_levels(values: np.ndarray, levels: Sequence[str], groupings: list[_Grouping]) -> ColumnSummary:
    codes = values[~np.isnan(values)].astype(np.int64)
    counts = np.bincount(codes, minlength=len(levels))
    design_effect = 1.0
    if groupings:
        masks = values == np.argsort(-counts)[:_MAX_LEVELS, None]
        design_effect = float(_estimate_design_effects(values, masks, groupings))
    min_count = np.ceil(_MIN_SUPPORT * design_effect)
    if len(counts) > _MAX_LEVELS:
        min_count = max(min_count, np.sort(counts)[-_MAX_LEVELS - 1] + 1)
    listed = np.flatnonzero(counts >= min_count).tolist()
    return ColumnSummary(
        len(values),
        len(values) - len(codes),
        counts[listed].tolist(),
        levels=[levels[index] for index in listed],
        # Levels are listed for being frequent in these rows, so the plain remainder would understate that of new rows.
        unlisted_count=int(counts[counts <= min_count].sum()),
        design_effect=design_effect,
    )


def _estimate_design_effects(values: np.ndarray, masks: np.ndarray, groupings: list[_Grouping]) -> np.ndarray:
    """Return an upper confidence bound of the largest design effect among each column's `masks` and missing values.

    The last axis has the rows, and the one before it in `masks` has the masks of one column.
    """
    design_effects, row_count = np.ones(values.shape[:-1]), values.shape[-1]
    for order, sizes in groupings:
        sorted_masks = np.concatenate([masks, np.isnan(values)[..., None, :]], axis=-2)[..., order]
        sums = np.add.reduceat(sorted_masks, np.cumsum(sizes) - sizes, axis=-1, dtype=np.float32)
        fractions = sums.sum(axis=-1) / row_count
        variances = np.square(sums - fractions[..., None] * sizes).sum(axis=-1)
        effects = variances / np.maximum(row_count * fractions * (1 - fractions), 0.5)
        bounds = effects.max(axis=-1) * len(sizes) / chi2.ppf(1 - _DESIGN_EFFECT_CONFIDENCE, max(len(sizes) - 1, 1))
        # Identical rows within each group give the largest possible effect.
        design_effects = np.maximum(design_effects, np.minimum(bounds, np.average(sizes, weights=sizes)))
    return design_effects.round(2)
