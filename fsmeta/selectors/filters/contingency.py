"""Entropies of two discrete columns, with missing values distributed over the contingency table as in Weka."""

import numpy as np

from fsmeta.compiled import jit, jit_inner
from fsmeta.selectors.filters.counting import group_rows


@jit_inner
def _compute_entropy_term(count: float, total: int) -> float:
    return -count / total * np.log2(count / total) if count > 0 else 0.0


def compute_entropies(
    a_codes: np.ndarray, a_bins: int, codes: np.ndarray, n_bins: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Return the rows H(A), H(B) and I(A; B) in bits, for each B in `codes[columns]`. The last code means missing."""
    entropies, size = np.empty((3, len(columns))), n_bins.max() + 1
    buffers = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size)
    _sum_entropies(*group_rows(a_codes, a_bins + 1), codes, n_bins, columns, *buffers, entropies)
    return entropies


@jit
def _sum_entropies(
    rows: np.ndarray,
    starts: np.ndarray,
    by_column: np.ndarray,
    bin_counts: np.ndarray,
    columns: np.ndarray,
    table_row: np.ndarray,
    missing_a: np.ndarray,
    b_counts: np.ndarray,
    b_margin: np.ndarray,
    out: np.ndarray,
) -> None:
    """Process each table row by row, so that it is never materialized for high-cardinality columns."""
    n = len(rows)
    for index in range(len(columns)):
        codes, n_bins = by_column[columns[index]], bin_counts[columns[index]]
        for code in range(n_bins + 1):
            table_row[code] = missing_a[code] = b_counts[code] = b_margin[code] = 0
        for row in range(n):
            b_counts[codes[row]] += 1
        for member in range(starts[-2], n):
            missing_a[codes[rows[member]]] += 1
        with_a, with_b, with_neither = starts[-2], n - b_counts[n_bins], missing_a[n_bins]
        with_both = with_a + with_b + with_neither - n
        growth = 1 + with_neither / with_both if with_both else 1.0
        h_a = h_b = h_joint = 0.0 if with_both else _compute_entropy_term(float(with_neither), n)

        for level in range(len(starts) - 2):
            members = rows[starts[level] : starts[level + 1]]
            for row in members:
                table_row[codes[row]] += 1
            missing_b, fraction, a_margin = table_row[n_bins], len(members) / with_a, 0.0
            table_row[n_bins] = 0
            only_seen_cells = missing_b == 0 and with_a + with_neither == n and len(members) < n_bins
            for step in range(len(members) if only_seen_cells else n_bins):
                other = np.int64(codes[members[step]]) if only_seen_cells else step
                cell = table_row[other] * growth + missing_b * b_counts[other] / with_b + missing_a[other] * fraction
                table_row[other] = 0
                h_joint += _compute_entropy_term(cell, n)
                a_margin += cell
                b_margin[other] += cell
            h_a += _compute_entropy_term(a_margin, n)
        for code in range(n_bins):
            h_b += _compute_entropy_term(b_margin[code], n)
        out[0, index], out[1, index], out[2, index] = h_a, h_b, max(h_a + h_b - h_joint, 0.0)
