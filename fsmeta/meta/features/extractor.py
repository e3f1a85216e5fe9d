"""Extraction of a dataset's meta-features, shared by training and recommendation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np

from fsmeta.data.splits import Split
from fsmeta.data.tasks import CLASSIFICATION, Task
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.fold import Fold
from fsmeta.meta.features.measures import compute_measures
from fsmeta.meta.landmarkers import Landmarker, get_landmarker_classes
from fsmeta.meta.portfolio import Candidate, Portfolio, filter_candidates, select_subsets
from fsmeta.meta.scores import compute_null_deviation, make_landmarker_scorer

MAX_SELECTION_ROWS, MAX_SELECTION_CELLS = 10_000, 3_000_000  # For selecting the recommended columns.
MAX_LANDMARK_ROWS, MAX_LANDMARK_CELLS = 2_000, 2_400_000  # For landmarkers and measures.
MIN_SUBSAMPLE_ROWS = 300  # Takes precedence over the cell limits.


@dataclass(frozen=True, eq=False)
class MetaFeatures:
    """Arrays with one row per dataset. NaN marks a candidate that was not evaluated on a dataset."""

    candidates: list[Candidate]
    measures: dict[str, np.ndarray]
    candidate_features: dict[str, np.ndarray]  # Shape (datasets, candidates).
    task: Task = CLASSIFICATION

    def get_score_name(self, landmarker: str) -> str:
        """Return the name of the measure that holds a landmarker's score with all columns."""
        return f"{landmarker}_{self.task.default_metric}"

    def get_score(self, landmarker: str) -> np.ndarray:
        return self.measures[self.get_score_name(landmarker)]

    def take_rows(self, indices: np.ndarray) -> MetaFeatures:
        features = {name: values[indices] for name, values in self.candidate_features.items()}
        measures = {name: values[indices] for name, values in self.measures.items()}
        return replace(self, measures=measures, candidate_features=features)

    def select_candidates(self, candidates: Sequence[Candidate]) -> MetaFeatures:
        features = align_candidates(self.candidate_features, self.candidates, candidates)
        return replace(self, candidates=list(candidates), candidate_features=features)


def align_candidates(
    arrays: dict[str, np.ndarray], current: Sequence[Candidate], requested: Sequence[Candidate]
) -> dict[str, np.ndarray]:
    """Reorder the columns of `arrays` from `current` to `requested`, with NaN for new candidates."""
    index_by_candidate = {candidate: index for index, candidate in enumerate(current)}
    indices = np.array([index_by_candidate.get(candidate, -1) for candidate in requested])
    return {name: np.where(indices < 0, np.nan, values[:, indices]) for name, values in arrays.items()}


class _LandmarkedFold(NamedTuple):
    test_indices: np.ndarray
    subsets: list[np.ndarray]  # By candidate, selected on the fold's training rows.
    scores: np.ndarray  # Rows: all columns, then `subsets`, then the final subsets. Columns: landmarkers.


def subsample_rows(training_set: TrainingSet, max_rows: int, max_cells: int, seed: int) -> TrainingSet:
    """Draw a stratified subsample, in which a rare class is kept whole up to a tenth of the rows."""
    limit = min(max_rows, max(max_cells // training_set.width, MIN_SUBSAMPLE_ROWS))
    if training_set.n_rows <= (limit := max(limit, 2 * training_set.n_classes)):
        return training_set
    return training_set.take_rows(training_set.task.subsample_indices(training_set.y, limit, seed, limit // 10))


class MetaFeatureExtractor:
    """Selects each candidate's subset on one dataset, and scores the subsets with landmarkers in inner folds.

    A landmarker's features are NaN for a candidate that shares none of `portfolios` with it.
    """

    def __init__(
        self, training_set: TrainingSet, portfolios: Sequence[Portfolio], seed: int, max_rows: int = MAX_SELECTION_ROWS
    ) -> None:
        self.seed, self.total_row_count, self.task = seed, training_set.n_rows, training_set.task
        self.selection_set = subsample_rows(training_set, max_rows, MAX_SELECTION_CELLS, seed)
        self.landmark_set = subsample_rows(self.selection_set, MAX_LANDMARK_ROWS, MAX_LANDMARK_CELLS, seed)
        candidates = dict.fromkeys(candidate for portfolio in portfolios for candidate in portfolio.candidates)
        self.candidates = filter_candidates(candidates, training_set.width)
        self.subsets = select_subsets(self.candidates, self.selection_set, seed)
        self.folds: list[_LandmarkedFold] = []
        self._candidate_masks: dict[type[Landmarker], list[bool]] = {}
        for cls in get_landmarker_classes(self.task):
            if users := [each for each in portfolios if set(each.landmarkers).intersection(cls.names)]:
                scored = {candidate for portfolio in users for candidate in portfolio.candidates}
                self._candidate_masks[cls] = [candidate in scored for candidate in self.candidates]
        self._landmarker_names = [name for cls in self._candidate_masks for name in cls.names]

    def run_landmarkers(self, mapper: Callable[..., Iterator[Any]] = map) -> Self:
        """Score the inner folds. `mapper` may distribute them over threads."""
        splits = self.landmark_set.splits(5, self.seed)
        if self.landmark_set.n_rows > 300 and self.landmark_set.columns.values.size > 50_000:
            splits = splits[-3:]  # Scores on a large dataset are slower and less noisy.
        self.folds = [fold for fold in mapper(self._score_split, splits) if fold is not None]
        return self

    def build_meta_features(self) -> MetaFeatures:
        """Summarize the folds. Gains are in AUC or R², relative to all columns.

        A candidate's `gain` is out-of-fold: it selects again in each fold. Its `fitted` gain scores the final subset,
        whose selection saw the test rows; that is optimistic, but specific to the columns that would be recommended.
        """
        candidate_count = len(self.candidates)
        measures = compute_measures(self.landmark_set, self.total_row_count, self.seed)
        measures["chance_spread"] = self._compute_null_deviation()
        subset_ids: dict[bytes, int] = {}
        features: dict[str, Any] = {
            "count": [len(subset) for subset in self.subsets],
            "subset": [subset_ids.setdefault(subset.tobytes(), len(subset_ids)) for subset in self.subsets],
            "overlap": [self._compute_overlap(index) for index in range(candidate_count)],
        }
        null_scores = np.full((2 * candidate_count + 1, len(self._landmarker_names)), self.task.chance_score)
        fold_scores = np.array([fold.scores for fold in self.folds] or [null_scores])
        for name, scores in zip(self._landmarker_names, fold_scores.transpose(2, 0, 1), strict=True):
            gains = scores[:, 1:] - scores[:, :1]
            measures[f"{name}_{self.task.default_metric}"] = scores[:, 0].mean()
            features[f"{name}_gain"], features[f"{name}_fitted"] = np.split(gains.mean(axis=0), 2)
            features[f"{name}_spread"] = gains[:, :candidate_count].std(axis=0)
        rows = [{name: np.array([values[name]], dtype=float) for name in values} for values in (measures, features)]
        return MetaFeatures(self.candidates, rows[0], rows[1], self.task)

    def _compute_overlap(self, candidate_index: int) -> float:
        """Return the mean fraction of a candidate's final subset that it also selected in a fold."""
        is_selected = np.zeros(self.landmark_set.width, dtype=bool)
        is_selected[self.subsets[candidate_index]] = True
        shared_count = sum(np.count_nonzero(is_selected[fold.subsets[candidate_index]]) for fold in self.folds)
        return shared_count / max(len(self.subsets[candidate_index]) * len(self.folds), 1)

    def _compute_null_deviation(self) -> float:
        if not self.folds:
            return 1.0
        test_indices = np.unique(np.concatenate([fold.test_indices for fold in self.folds]))
        return compute_null_deviation(self.landmark_set.rows.take_rows(test_indices), self.task)

    def _score_split(self, split: Split) -> _LandmarkedFold | None:
        fold, chance = Fold(self.landmark_set, split), self.task.chance_score
        if (score_output := make_landmarker_scorer(fold)) is None:
            return None
        fold_subsets = select_subsets(self.candidates, fold.train, self.seed)
        subsets = [np.arange(self.landmark_set.width), *fold_subsets, *self.subsets]
        keys, blocks = [subset.tobytes() for subset in subsets], []
        distinct = dict(zip(keys, subsets, strict=True))
        indices = {key: fold.train.encoding.get_encoded_indices(subset) for key, subset in distinct.items()}
        for cls, candidate_mask in self._candidate_masks.items():
            landmarker, mask = cls(fold), [True, *candidate_mask, *candidate_mask]
            scores = {b"": [chance] * len(cls.names)}
            for key in compress(keys, mask):
                if key not in scores:
                    scores[key] = [score_output(output) for output in landmarker(indices[key])]
            blocks.append(np.full((len(keys), len(cls.names)), np.nan))
            blocks[-1][mask] = np.nan_to_num([scores[key] for key in compress(keys, mask)], nan=chance)
        return _LandmarkedFold(split.test, fold_subsets, np.hstack(blocks))
