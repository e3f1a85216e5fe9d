"""Contingency tables of one column against many, counted 64 rows at a time.

Each level of a column is a bitset over the rows, so a cell of a table is the number of bits that two sets share.
The levels of several columns occupy the lanes of one block, which is processed with SIMD instructions.
Entropies are kept as *purities*: the sum of n log n over a table's cells, which is N log N minus N times its entropy.
"""

from typing import NamedTuple

import numpy as np
from numba import carray

from fsmeta.compiled import jit, jit_inner
from fsmeta.selectors.filters.intrinsics import LANES, allocate_stack_zeros, compute_equality_mask, count_bits

PADDING_CODE = 255  # The code of the padding after a class's last row.


class Bitsets(NamedTuple):
    bits: np.ndarray  # By block, word and lane.
    class_words: np.ndarray  # Rows are ordered by class, and each class starts a new word.
    block_columns: np.ndarray  # Each block's first column, and the width.
    block: np.ndarray  # Per column, as are the following fields.
    lane: np.ndarray
    n_lanes: np.ndarray  # 0 for an excluded column.
    purity: np.ndarray
    class_purity: np.ndarray  # Of the column's table with the class.
    table: np.ndarray  # See `build_n_log_n_table`.


def pack_bitsets(codes: np.ndarray, n_lanes: np.ndarray, y: np.ndarray, n_classes: int, table: np.ndarray) -> Bitsets:
    """Pack uint8 `codes` of shape (n_columns, n_rows) into bitsets. A column has at most LANES levels."""
    width = len(codes)
    block, lane, block_columns = np.empty(width, np.int64), np.empty(width, np.int64), np.zeros(width + 1, np.int64)
    class_words, bit_indices = np.zeros(n_classes + 1, np.int64), np.empty(len(y), np.uint32)
    class_sizes = np.bincount(y, minlength=n_classes)
    n_blocks = _assign_positions(n_lanes, y, class_sizes, block, lane, block_columns, class_words, bit_indices)
    bits = np.zeros((n_blocks, class_words[-1], LANES), np.uint64)
    padded_codes = np.full(64 * class_words[-1], PADDING_CODE, np.uint8)
    purity, class_purity = np.zeros(width, np.int64), np.zeros(width, np.int64)
    sets = Bitsets(bits, class_words, block_columns[: n_blocks + 1], block, lane, n_lanes, purity, class_purity, table)
    _fill_bitsets(sets, codes, bit_indices, padded_codes)
    return sets


@jit
def _assign_positions(
    n_lanes: np.ndarray,
    y: np.ndarray,
    class_sizes: np.ndarray,
    block: np.ndarray,
    lane: np.ndarray,
    block_columns: np.ndarray,
    class_words: np.ndarray,
    bit_indices: np.ndarray,
) -> int:
    """Write each column's block and lane, and each row's bit. Return the block count. Overwrites `class_sizes`."""
    n_blocks, used = 1, 0
    for column in range(len(n_lanes)):
        if used + n_lanes[column] > LANES:
            block_columns[n_blocks] = column
            n_blocks, used = n_blocks + 1, 0
        block[column], lane[column] = n_blocks - 1, used
        used += n_lanes[column]
    block_columns[n_blocks] = len(n_lanes)
    for label in range(len(class_sizes)):
        class_words[label + 1] = class_words[label] + ((class_sizes[label] + 63) >> 6)
        class_sizes[label] = 0
    for row in range(len(y)):
        code = np.uint64(y[row])
        bit_indices[row] = 64 * class_words[code] + class_sizes[code]
        class_sizes[code] += 1
    return n_blocks


@jit
def _fill_bitsets(sets: Bitsets, codes: np.ndarray, bit_indices: np.ndarray, padded_codes: np.ndarray) -> None:
    bits, class_words, _, block, lane, n_lanes, purity, class_purity, table = sets
    for column in range(len(codes)):
        for row in range(len(bit_indices) if n_lanes[column] else 0):
            padded_codes[bit_indices[row]] = codes[column, row]
        for level in range(n_lanes[column]):
            total = np.uint64(0)
            for label in range(len(class_words) - 1):
                count = np.uint64(0)
                for word in range(class_words[label], class_words[label + 1]):
                    members = compute_equality_mask(padded_codes, 64 * word, np.uint8(level))
                    bits[block[column], word, lane[column] + level] = members
                    count += count_bits(members)
                class_purity[column] += table[count]
                total += count
            purity[column] += table[total]


@jit_inner
def compute_joint_purities(
    sets: Bitsets, anchor: int, first: int, end: int, given_class: bool | np.bool_, out: np.ndarray
) -> None:
    """Write to `out` the joint purity with column `anchor` of each column in the blocks `first` to `end`.

    With `given_class`, write the change in purity from also splitting the table by class.
    """
    bits, table, anchor_block = sets.bits, sets.table, sets.block[anchor]
    n_parts = len(sets.class_words) - 1 if given_class else 1
    for block in range(first, end):
        sums = carray(allocate_stack_zeros(np.int64, LANES), LANES)
        for level in range(sets.lane[anchor], sets.lane[anchor] + sets.n_lanes[anchor]):
            totals = carray(allocate_stack_zeros(np.uint64, LANES), LANES)
            for part in range(n_parts):
                counts = carray(allocate_stack_zeros(np.uint64, LANES), LANES)
                for word in range(sets.class_words[part], sets.class_words[part + 1 if given_class else -1]):
                    mask = bits[anchor_block, word, level]
                    for lane in range(LANES):
                        counts[lane] += count_bits(mask & bits[block, word, lane])
                for lane in range(LANES):
                    sums[lane] += table[counts[lane]]
                    totals[lane] += counts[lane]
            if given_class:
                for lane in range(LANES):
                    sums[lane] -= table[totals[lane]]
        for column in range(sets.block_columns[block], sets.block_columns[block + 1]):
            purity = 0
            for lane in range(sets.lane[column], sets.lane[column] + sets.n_lanes[column]):
                purity += sums[np.uint64(lane)]
            out[column] = purity
