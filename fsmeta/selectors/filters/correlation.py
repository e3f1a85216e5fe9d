"""Symmetrical uncertainty between the MDL bins of two columns, which CFS and FCBF call their correlation."""

from typing import NamedTuple

import numpy as np

from fsmeta.compiled import jit
from fsmeta.data.training_set import TrainingSet
from fsmeta.selectors.filters.bitsets import Bitsets, compute_joint_purities, pack_bitsets
from fsmeta.selectors.filters.contingency import compute_entropies
from fsmeta.selectors.filters.counting import build_n_log_n_table
from fsmeta.selectors.filters.intrinsics import LANES
from fsmeta.selectors.filters.mdl import get_discretization


class CorrelationData(NamedTuple):
    codes: np.ndarray
    n_bins: np.ndarray
    sets: Bitsets  # Complete columns with at most LANES bins; the others are counted row by row.
    unpacked_columns: np.ndarray  # Those others, if they have several bins.


def build_correlation_data(training_set: TrainingSet) -> CorrelationData:
    """Build the input of `compute_correlations`. Call it through `TrainingSet.get_or_compute`."""
    codes, n_bins = get_discretization(training_set)[:2]
    n_lanes = np.where((n_bins > 1) & (n_bins <= LANES) & (codes.max(axis=1) < n_bins), n_bins, 0)
    table = build_n_log_n_table(training_set.n_rows)
    sets = pack_bitsets(codes.astype(np.uint8), n_lanes, np.zeros(training_set.n_rows, np.int64), 1, table)
    return CorrelationData(codes, n_bins, sets, np.flatnonzero((n_bins > 1) & (n_lanes == 0)))


def compute_correlations(pairs: CorrelationData, anchor: int, mask: np.ndarray) -> np.ndarray:
    """Return the correlation of column `anchor` with each column in `mask`, and 0 for the others."""
    codes, n_bins, sets, columns = pairs
    result = np.zeros(len(codes))
    if n_bins[anchor] < 2:
        return result
    if sets.n_lanes[anchor]:
        _correlate_bitsets(sets, anchor, mask, codes.shape[1], np.empty(len(codes), np.int64), result)
    else:
        columns = np.flatnonzero(n_bins > 1)
    if len(columns) and len(columns := columns[mask[columns]]):
        h_anchor, h_column, information = compute_entropies(codes[anchor], n_bins[anchor], codes, n_bins, columns)
        result[columns] = 2 * information / (h_anchor + h_column)
    return result


@jit
def _correlate_bitsets(
    sets: Bitsets, anchor: int, mask: np.ndarray, n_rows: int, joint: np.ndarray, out: np.ndarray
) -> None:
    n_lanes, blocks, purity, counted_block, max_purity = sets.n_lanes, sets.block, sets.purity, -1, sets.table[n_rows]
    for column in range(len(out)):
        if mask[column] and n_lanes[column]:
            if blocks[column] != counted_block:
                counted_block = blocks[column]
                compute_joint_purities(sets, anchor, counted_block, counted_block + 1, np.bool_(False), joint)
            both = 2 * max_purity - purity[anchor] - purity[column]
            out[column] = 2 * (both - max_purity + joint[column]) / both
