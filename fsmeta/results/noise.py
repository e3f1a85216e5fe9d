"""Pad a dataset with columns that are known to add nothing: the ground truth for a selector's false picks."""

from collections.abc import Mapping
from dataclasses import replace
from math import ceil

import numpy as np

from fsmeta.data.dataset import Dataset
from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.io.column_names import deduplicate_names
from fsmeta.io.limits import check_size
from fsmeta.results.schema import NOISE_KINDS, ORIGINAL

_CORRUPTED_FRACTION = 0.2  # Of the cells of a redundant copy.


def add_noise_columns(
    dataset: Dataset, copy_counts: Mapping[str, float], seed: int
) -> tuple[Dataset, list[str], list[str]]:
    """Return `dataset` with `copy_counts[kind]` noise columns per original column.

    Also return the kind of every column, and the name of the original that it derives from.
    The target is never read. The columns come in random order, so that breaking ties by index favors no kind.
    """
    features = dataset.columns
    counts = {kind: ceil(round(copy_count * features.width, 9)) for kind, copy_count in copy_counts.items()}
    check_size(features.n_rows, features.width + sum(counts.values()))
    blocks, names, kinds = [features.values.T], list(features.names), [ORIGINAL] * features.width
    parents = list(range(features.width))
    for kind, count in counts.items():
        rng = np.random.default_rng([seed, 1 + NOISE_KINDS.index(kind)])
        for number, start in enumerate(range(0, count, features.width), 1):
            indices = rng.permutation(features.width)[: count - start].tolist()
            blocks.append(_make_noise(features.values.T[indices], kind, rng))
            names += [f"{features.names[index]} ({kind} {number})" for index in indices]
            kinds += [kind] * len(indices)
            parents += indices
    levels = {index: features.levels[parent] for index, parent in enumerate(parents) if parent in features.levels}
    padded = FeatureMatrix(np.concatenate(blocks).T, deduplicate_names(names), levels)
    order = np.random.default_rng(seed).permutation(padded.width)
    dataset = replace(dataset, columns=padded.take_columns(order), source_columns=None)
    return dataset, [kinds[index] for index in order], [features.names[parents[index]] for index in order]


def _make_noise(by_column: np.ndarray, kind: str, rng: np.random.Generator) -> np.ndarray:
    if kind == "correlated":  # One permutation for all the columns preserves their dependence on each other.
        return rng.permutation(by_column, axis=1)
    shuffled = rng.permuted(by_column, axis=1)
    if kind == "shuffled":
        return shuffled
    return np.where(rng.random(by_column.shape) < _CORRUPTED_FRACTION, shuffled, by_column)
