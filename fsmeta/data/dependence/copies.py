"""Detect rows that are exact copies of each other, as opposed to rows that coincide by chance."""

from typing import Any

import numpy as np
import pandas as pd

from fsmeta.data.feature_matrix import FeatureMatrix

_MIN_COLUMNS, _MIN_DISTINCT_ROWS = 3, 10
_SCREENING_COLUMNS = 8
_SEGMENT_COUNT = 12  # Divisible into halves, thirds and quarters.
_CHUNK_CELLS = 50_000
_MAX_CHANCE_MATCHES = 0.5  # A row that is expected to match more rows than this is never counted as a copy.
_MAX_CLUSTER_FRACTION = 0.2  # A more frequent row is a default, such as all zeros.


def find_copies(features: FeatureMatrix, y: np.ndarray | None = None) -> np.ndarray | None:
    """Return a code for each row that only its copies share, or None if there are no copies.

    Equal rows are copies if there are many more of them than chance explains, and far more if their targets `y`
    differ. Time is linear in the number of cells.
    """
    values, (row_count, width) = features.values, features.values.shape
    if width < _MIN_COLUMNS:
        return None
    screened = np.arange(0, width, max(1, width // _SCREENING_COLUMNS))
    if len(pd.unique(_hash_rows(values, screened))) == row_count:
        return None
    segments = np.array_split(np.arange(width), min(width, _SEGMENT_COUNT))
    segment_hashes = np.array([_hash_rows(values, segment) for segment in segments])
    codes, distinct = pd.factorize(segment_hashes.sum(axis=0))
    if not _MIN_DISTINCT_ROWS <= len(distinct) < row_count:
        return None

    sizes, first_rows = np.bincount(codes), find_first_rows(codes)
    chance_matches = _estimate_chance_matches(segment_hashes[:, first_rows])
    is_rare = (chance_matches < _MAX_CHANCE_MATCHES) & (sizes <= _MAX_CLUSTER_FRACTION * row_count)
    if sizes[is_rare].sum() < row_count / 2:  # The table is so discrete that most rows are expected to coincide.
        return None
    # The cap keeps a single frequent row from deciding for the whole table.
    observed, expected = np.minimum(sizes[is_rare] - 1, 3).sum(), chance_matches[is_rare].sum() / 2
    margin = 5 if y is None or _has_equal_targets(y, first_rows[codes], is_rare[codes]) else 100
    if observed <= margin * expected + 3 * np.sqrt(expected):
        return None
    return pd.factorize(np.where(is_rare[codes], codes, len(distinct) + np.arange(row_count)))[0]


def find_first_rows(codes: np.ndarray) -> np.ndarray:
    """Return the ascending indices of the first row with each code."""
    return np.flatnonzero(~pd.Index(codes).duplicated())


def hash_sparse_rows(features: FeatureMatrix) -> np.ndarray:
    """Return a code for each row that only equal rows share."""
    return pd.factorize(_hash_rows(features.values, np.arange(features.width)))[0]


def _has_equal_targets(y: np.ndarray, originals: np.ndarray, is_counted: np.ndarray) -> bool:
    """Check that copies differ from their `originals` in `y` far less often than they differ from arbitrary rows."""
    copies = np.flatnonzero(is_counted & (originals != np.arange(len(y))))
    arbitrary = np.random.default_rng(0).integers(len(y), size=len(copies))
    return bool((y[copies] != y[originals[copies]]).sum() <= 0.05 * (y[copies] != y[arbitrary]).sum())


def _hash_rows(values: Any, columns: np.ndarray) -> np.ndarray:
    """Return a 64-bit hash of each row. The hashes of disjoint sets of columns add up to that of their union."""
    hashes, step = np.zeros(values.shape[0], np.uint64), max(1, _CHUNK_CELLS // values.shape[0])
    if not isinstance(values, np.ndarray):  # Sparse.
        stored = values[:, columns].tocoo()
        np.add.at(hashes, stored.row, _hash_cells(stored.data, columns[stored.col]))
        return hashes
    for start in range(0, len(columns), step):
        chunk = columns[start : start + step]
        hashes += _hash_cells(values.T[chunk], chunk[:, None]).sum(axis=0)
    return hashes


def _hash_cells(cells: np.ndarray, columns: np.ndarray) -> np.ndarray:
    bits = (cells + 0.0).view(np.uint64)  # Adding zero turns -0.0 into 0.0.
    bits += (columns.astype(np.uint64) + 1) * 0x9E3779B97F4A7C15
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # The constants of SplitMix64.
        bits ^= bits >> 32
        bits *= multiplier
    return bits ^ bits >> 32


def _estimate_chance_matches(segment_hashes: np.ndarray) -> np.ndarray:
    """Estimate for each distinct row how many rows would equal it by chance.

    That is the number of other rows that equal it outside a block of columns, times the fraction that equal it inside
    the block, at most over the blocks. Unlike a product over single columns, this allows for correlated columns.
    """
    row_hashes = segment_hashes.sum(axis=0)
    thirds = np.array_split(segment_hashes, 3)
    if not any(_count_matches(third.sum(axis=0)).any() for third in (thirds[0], thirds[2])):
        return np.zeros(len(row_hashes))  # One of these lies outside every block, so no rows match there.
    # Blocks of several sizes, so that some hold all the indicators of a one-hot encoded category.
    blocks = (block for count in (2, 3, 4) for block in np.array_split(segment_hashes, count) if len(block))
    block_hashes = (block.sum(axis=0) for block in blocks)
    products = [_count_matches(row_hashes - hashes) * _count_matches(hashes) for hashes in block_hashes]
    return np.max(products, axis=0) / len(row_hashes)


def _count_matches(hashes: np.ndarray) -> np.ndarray:
    codes = pd.factorize(hashes)[0]
    return np.bincount(codes)[codes] - 1
