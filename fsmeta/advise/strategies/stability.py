"""Each selected column's selection frequency under resampling, and the dropped columns that correlate with it."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fsmeta.advise.schema import Advice
from fsmeta.data.training_set import TrainingSet
from fsmeta.meta.features.extractor import MetaFeatureExtractor
from fsmeta.meta.portfolio import Candidate, select_subsets

WIDE_COLUMN_COUNT = 200  # From this width, selection varies more than the few landmarker folds can show.
WIDE_RESAMPLE_COUNT = 10
MIN_CORRELATION = 0.7
MAX_SUBSTITUTES, MAX_COLUMNS_WITH_SUBSTITUTES = 3, 200


class StabilityEstimator:
    """Resamples are the training rows of folds, so groups are not split. Results are cached by candidate."""

    def __init__(self, extractor: MetaFeatureExtractor) -> None:
        self.extractor = extractor
        self._cache: dict[Candidate, dict[str, Any]] = {}

    def add_stability(self, entries: Sequence[Advice]) -> list[Advice]:
        """Return copies of `entries` with `resamples`, `stability` and `stand_ins` set."""
        keys = [Candidate(entry.selector, entry.size, json.dumps(entry.settings, sort_keys=True)) for entry in entries]
        uncached = [key for key in dict.fromkeys(keys) if key in self.extractor.candidates and key not in self._cache]
        if uncached and self.extractor.folds:
            for key, subsets in zip(uncached, zip(*self._resample_subsets(uncached), strict=True), strict=True):
                selected = self.extractor.subsets[self.extractor.candidates.index(key)]
                self._cache[key] = describe_stability(self.extractor.landmark_set, selected, subsets)
        return [replace(entry, **self._cache.get(key, {})) for entry, key in zip(entries, keys, strict=True)]

    def _resample_subsets(self, candidates: list[Candidate]) -> list[list[np.ndarray]]:
        """Return the selected subsets by resample and candidate."""
        extractor, training_set = self.extractor, self.extractor.landmark_set
        subsets = [[fold.subsets[extractor.candidates.index(key)] for key in candidates] for fold in extractor.folds]
        if training_set.width >= WIDE_COLUMN_COUNT and training_set.times is None:
            splits = [
                split for offset in (50, 51) for split in training_set.splits(5, (extractor.seed + offset) % 2**31)
            ]
            for split in splits[: max(WIDE_RESAMPLE_COUNT - len(extractor.folds), 0)]:
                if not (resample := training_set.take_rows(split.train)).has_constant_target:
                    subsets.append(select_subsets(candidates, resample, extractor.seed))
        return subsets


def describe_stability(
    training_set: TrainingSet, selected: np.ndarray, subsets: Sequence[np.ndarray]
) -> dict[str, Any]:
    """Return the stability fields of `Advice` for the columns `selected`, given the `subsets` of some resamples."""
    frequencies = np.bincount(np.concatenate(subsets), minlength=training_set.width) / len(subsets)
    selected = selected[np.argsort(-frequencies[selected], kind="stable")]
    stability = {training_set.columns.names[column]: round(float(frequencies[column]), 3) for column in selected}
    return {"resamples": len(subsets), "stability": stability, "stand_ins": _find_substitutes(training_set, selected)}


def _find_substitutes(training_set: TrainingSet, selected: np.ndarray) -> dict[str, dict[str, float]]:
    """Find the dropped columns that correlate most with each of the `selected` numeric columns."""
    if training_set.is_sparse:
        return {}
    is_numeric = (training_set.columns.n_levels == 0) & ~training_set.constant
    kept = selected[is_numeric[selected]][:MAX_COLUMNS_WITH_SUBSTITUTES]
    dropped = np.setdiff1d(np.flatnonzero(is_numeric), selected)
    standardized, starts, row_count = training_set.encoded.T, training_set.encoding.starts, training_set.n_rows
    correlations = standardized[starts[kept]] @ standardized[starts[dropped]].T / row_count
    # With thousands of columns and few rows, some correlations are high by chance.
    threshold = max(MIN_CORRELATION, np.tanh(np.sqrt(2 * np.log(10 * len(dropped) + 1) / max(row_count - 3, 1))))
    names, substitutes = training_set.columns.names, {}
    for column, row in zip(kept.tolist(), correlations, strict=True):
        if len(indices := np.flatnonzero(np.abs(row) >= threshold)):
            indices = indices[np.argsort(-np.abs(row[indices]), kind="stable")[:MAX_SUBSTITUTES]]
            substitutes[names[column]] = {names[dropped[index]]: round(float(row[index]), 2) for index in indices}
    return substitutes
