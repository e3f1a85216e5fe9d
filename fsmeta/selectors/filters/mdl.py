"""Fayyad and Irani's supervised MDL discretization, with Weka's acceptance criterion."""

from typing import NamedTuple

import numpy as np

from fsmeta.compiled import jit, jit_inline, jit_inner
from fsmeta.data.encoding import count_levels
from fsmeta.data.training_set import TrainingSet
from fsmeta.selectors.filters.contingency import compute_entropies
from fsmeta.selectors.filters.counting import build_n_log_n_table
from fsmeta.selectors.filters.ordering import CHUNK_CELLS, sort_columns
from fsmeta.selectors.filters.views import bin_target

DECIMALS = 13  # Scores that differ only by the order of a sum must tie.


class Discretization(NamedTuple):
    """Every array has one entry for each column. Entropies are in bits."""

    codes: np.ndarray  # Shape (n_columns, n_rows). Bins start at 0; the code `n_bins` marks a missing value.
    n_bins: np.ndarray  # 1 for a numeric column with no accepted cut; the observed levels for a nominal column.
    info_gain: np.ndarray
    entropy: np.ndarray  # Of the column's bins.
    symmetrical_uncertainty: np.ndarray  # With the class.
    first_cut_gain: np.ndarray  # Information gain of a numeric column's best single cut, accepted or not.


def get_discretization(training_set: TrainingSet) -> Discretization:
    """Return the cached MDL discretization and its class statistics. Callers must not modify it.

    In a regression, the classes are those of `bin_target`.
    """
    return training_set.get_or_compute(_compute_discretization)


def _compute_discretization(training_set: TrainingSet) -> Discretization:
    training_set = bin_target(training_set)
    by_column, n_levels = np.ascontiguousarray(training_set.columns.values.T), training_set.columns.n_levels
    y, n_classes = training_set.y, training_set.n_classes
    codes, n_bins = np.empty(by_column.shape, np.uint32), np.empty(training_set.width, np.int64)
    first_cut_gain, table = np.zeros(training_set.width), build_n_log_n_table(training_set.n_rows)
    step = max(CHUNK_CELLS // training_set.n_rows, 1)
    n = training_set.n_rows
    row_buffers = np.empty(n, np.uint32), np.empty(n, np.bool_), np.empty(n + 1, np.int64)
    class_buffers = np.empty(n_classes, np.uint64), np.empty(n_classes, np.uint64)
    for start in range(0, training_set.width, step):
        part = slice(start, start + step)
        inputs = *sort_columns(by_column[part]), n_levels[part], y, table
        _encode_numeric_columns(*inputs, *row_buffers, *class_buffers, codes[part], n_bins[part], first_cut_gain[part])
    if n_levels.any():
        _encode_nominal_columns(by_column, n_levels, codes, n_bins)
    scores, varying = np.zeros((3, training_set.width)), np.flatnonzero(n_bins > 1)
    h_class, h_column, gain = compute_entropies(y, n_classes, codes, n_bins, varying)
    scores[:, varying] = gain, h_column, 2 * gain / (h_class + h_column)
    info_gain, entropy, uncertainty = scores.round(DECIMALS)
    return Discretization(codes, n_bins, info_gain, entropy, uncertainty, first_cut_gain)


@jit
def _encode_numeric_columns(
    orders: np.ndarray,
    ordered: np.ndarray,
    n_levels: np.ndarray,
    y: np.ndarray,
    table: np.ndarray,
    labels: np.ndarray,
    is_step: np.ndarray,
    ends: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    codes: np.ndarray,
    n_bins: np.ndarray,
    first_cut_gain: np.ndarray,
) -> None:
    n = len(y)
    for column in range(len(orders)):
        if n_levels[column]:
            continue
        cells, order, out = ordered[column], orders[column], codes[column]
        n_observed = n
        while n_observed and np.isnan(cells[n_observed - 1]):
            n_observed -= 1
        previous = np.nan
        for position in range(n_observed):
            labels[position], is_step[position] = y[np.uint64(order[position])], cells[position] > previous
            previous = cells[position]

        # `ends` is a stack, so segments are finished from left to right.
        ends[0], pending, start, bins = n_observed, 1, 0, 0
        while pending:
            end = ends[pending - 1]
            cut, gain, accepted = _find_best_cut(labels[start:end], is_step[start:end], table, left, right)
            if end - start == n_observed:
                first_cut_gain[column] = gain / n
            if accepted:
                ends[pending] = start + cut
                pending += 1
                continue
            for position in range(start, end):
                out[np.uint64(order[position])] = bins
            pending, start, bins = pending - 1, end, bins + 1
        for position in range(n_observed, n):
            out[order[position]] = bins
        n_bins[column] = bins


@jit
def _encode_nominal_columns(by_column: np.ndarray, n_levels: np.ndarray, codes: np.ndarray, n_bins: np.ndarray) -> None:
    """Give the observed levels consecutive codes."""
    for column in range(len(by_column)):
        if n_levels[column]:
            cells = by_column[column]
            recoded, bins = count_levels(cells, n_levels[column]), 0
            for level in range(len(recoded)):
                recoded[level], bins = bins, bins + (recoded[level] > 0)
            n_bins[column] = bins = max(bins, 1)
            for row in range(len(cells)):
                codes[column, row] = bins if np.isnan(cells[row]) else recoded[int(cells[row])]


@jit_inline
def _find_best_cut(
    labels: np.ndarray, is_step: np.ndarray, table: np.ndarray, left: np.ndarray, right: np.ndarray
) -> tuple[int, float, bool]:
    """Return the index of a segment's best cut, its total gain in bits, and whether MDL accepts it."""
    n, one, bit = len(labels), np.uint64(1), table[2] / 2
    for index in range(len(left)):
        left[index] = right[index] = 0
    for index in range(n):
        right[labels[index]] += one
    classes, whole = _compute_class_cost(right, n, table)
    if classes < 2:
        return 0, 0.0, False

    purity, lowest, cut, candidates = table[n] - whole, whole, 0, 0
    for size in range(1, n):
        label = labels[np.uint64(size - 1)]
        before, after = left[label], right[label]
        purity += table[before + one] - table[before] + table[after - one] - table[after]
        left[label], right[label] = before + one, after - one
        if is_step[np.uint64(size)]:
            candidates += 1
            cost = table[np.uint64(size)] + table[np.uint64(n - size)] - purity
            if cost < lowest:
                lowest, cut = cost, size
    if cut == 0:
        return 0, 0.0, False

    for index in range(cut, n - 1):
        label = labels[np.uint64(index)]
        left[label] -= one
        right[label] += one
    left_classes, left_cost = _compute_class_cost(left, cut, table)
    right_classes, right_cost = _compute_class_cost(right, n - cut, table)
    entropy_change = left_classes * (left_cost / cut) + right_classes * (right_cost / (n - cut)) - classes * (whole / n)
    mdl_cost = np.log2(candidates) + classes * np.log2(3.0) + np.log2(1 - 2 / 3.0**classes) + entropy_change / bit
    gain = (whole - lowest) / bit
    return cut, gain, gain > mdl_cost


@jit_inner
def _compute_class_cost(counts: np.ndarray, n: int, table: np.ndarray) -> tuple[int, int]:
    """Return the number of classes present, and n times their entropy in the fixed point of `table`."""
    classes, cost = 0, table[n]
    for count in counts:
        classes += count > 0
        cost -= table[count]
    return classes, cost
