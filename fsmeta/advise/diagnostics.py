"""Measurements for the report: score against subset size, and each column's importance and selection frequency."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from sklearn.base import clone

from fsmeta import selectors
from fsmeta.advise.candidates import select_candidate_subsets
from fsmeta.advise.compact import OWN_IMPORTANCE
from fsmeta.advise.goals import Problem
from fsmeta.advise.intervals import compute_half_width
from fsmeta.advise.model_context import ModelContext
from fsmeta.advise.schema import Advice, ColumnDiagnostic, Diagnostics, SizeScore
from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.splits import Split
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.fold import Fold
from fsmeta.evaluation.jackknife import FoldJackknife, estimate_mean
from fsmeta.evaluation.subset_model import SubsetModel
from fsmeta.meta.features.extractor import MAX_LANDMARK_CELLS, MAX_LANDMARK_ROWS, subsample_rows
from fsmeta.meta.portfolio import MAX_SUBSET_SIZE, Candidate

SIZE_COUNT, MAX_COLUMNS, RESAMPLE_REPEATS = 7, 25, 6  # Each repeat gives five resamples.
MAX_TRAINING_ROWS, MIN_TRAINING_ROWS, MAX_TEST_ROWS = 8000, 400, 2000
COST_LIMIT = 15.0  # In the units of `ModelContext.estimate_fit_seconds`.
FALLBACK_SELECTOR = "merged"  # For advice whose selector takes no size.


def compute_diagnostics(problem: Problem, context: ModelContext, advice: Advice) -> Diagnostics:
    """Measure one model over the outer folds, on as many rows as the work limit allows."""
    training_set, seed, width = problem.training_set, problem.request.random_state, problem.training_set.width
    names, advised_size = training_set.columns.names, max(len(advice.columns), 1)
    sizes = sorted({*np.geomspace(1, width, SIZE_COUNT).round().astype(int).tolist(), advised_size})
    sizes = [size for size in sizes if size <= MAX_SUBSET_SIZE or size == width]
    selector = _choose_selector(advice)

    def select_subsets(train: TrainingSet, counts: list[int]) -> list[np.ndarray]:
        candidates = [Candidate(selector, str(count)) for count in counts if count < width]
        subsets = select_candidate_subsets(candidates, train, context.estimator, seed)
        return [*subsets, *[np.arange(width)] * (width in counts)]

    splits = _limit_splits(problem, context, sizes)
    folds = [fold for split in splits if not (fold := Fold(training_set, split)).train.has_constant_target]
    # If all columns are kept, the charted columns are the selector's favorites.
    frequency_size = advised_size if advised_size < width else min(max(width // 2, 1), MAX_COLUMNS)
    frequencies, resample_count = _estimate_frequencies(training_set, frequency_size, select_subsets, seed)
    charted = np.lexsort((-frequencies, ~np.isin(names, advice.columns)))[:MAX_COLUMNS]

    scores: dict[int, list[np.ndarray]] = {size: [] for size in sizes}
    losses: dict[int, list[np.ndarray]] = {column: [] for column in charted.tolist()}
    rng = np.random.default_rng(seed)
    for fold in folds:
        jackknife = FoldJackknife(fold.test_rows, training_set.task, problem.scorer, len(folds), seed)
        for size, subset in zip(sizes, select_subsets(fold.train, sizes), strict=True):
            model = SubsetModel(clone(context.estimator), fold.train, subset, fold.n_classes)
            scores[size].append(score := jackknife.score_predictions(model.predict_rows(fold.test)))
            for column in losses if size == advised_size else ():
                permuted = _permute_column(fold.test, column, rng) if column in subset else None
                loss = (
                    0 * score if permuted is None else score - jackknife.score_predictions(model.predict_rows(permuted))
                )
                losses[column].append(loss)

    sign = problem.scorer.sign
    differences = {size: [a - b for a, b in zip(scores[size], scores[width], strict=True)] for size in sizes}
    curve = [
        SizeScore(size, sign * estimate_mean(scores[size]).mean, compute_half_width(differences[size]))
        for size in sizes
    ]
    columns = [
        ColumnDiagnostic(
            names[column], estimate_mean(values).mean, compute_half_width(values), float(frequencies[column])
        )
        for column, values in losses.items()
    ]
    columns.sort(key=lambda column: -column.importance)
    row_count = max(len(split.train) for split in splits)
    return Diagnostics(selector, curve, advised_size, columns, frequency_size, resample_count, row_count)


def _choose_selector(advice: Advice) -> str:
    """Return the advised selector or else the best alternative, among those that take a size."""
    names = [option.selector for option in (advice, *advice.alternatives)]
    return next(
        (name for name in names if name == OWN_IMPORTANCE or not selectors.make(name).picks_own_size), FALLBACK_SELECTOR
    )


def _limit_splits(problem: Problem, context: ModelContext, sizes: list[int]) -> list[Split]:
    training_set, splits, limit = problem.training_set, problem.make_splits(), MAX_TRAINING_ROWS
    while (
        limit > MIN_TRAINING_ROWS
        and len(splits)
        * sum(context.estimate_fit_seconds(training_set, min(limit, training_set.n_rows), size) for size in sizes)
        > COST_LIMIT
    ):
        limit = max(limit // 2, MIN_TRAINING_ROWS)

    def subsample_indices(indices: np.ndarray, count: int) -> np.ndarray:
        return indices[
            training_set.task.subsample_indices(training_set.y[indices], count, problem.request.random_state)
        ]

    return [Split(subsample_indices(train, limit), subsample_indices(test, MAX_TEST_ROWS)) for train, test in splits]


def _estimate_frequencies(
    training_set: TrainingSet, size: int, select_subsets: Callable, seed: int
) -> tuple[np.ndarray, int]:
    """Return how often each column is selected on four fifths of the rows or groups, and the resample count."""
    sample = subsample_rows(training_set, MAX_LANDMARK_ROWS, MAX_LANDMARK_CELLS, seed)
    rows = sample.rows._replace(y=sample.y, times=None)  # Nothing is scored here, so the order in time is irrelevant.
    splits = (
        split for repeat in range(RESAMPLE_REPEATS) for split in sample.task.make_splits(rows, 5, seed // 2 + repeat)
    )
    resamples = (sample.take_rows(split.train) for split in splits)
    subsets = [select_subsets(resample, [size])[0] for resample in resamples if not resample.has_constant_target]
    return np.bincount(np.concatenate(subsets), minlength=sample.width) / len(subsets), len(subsets)


def _permute_column(features: FeatureMatrix, column: int, rng: np.random.Generator) -> FeatureMatrix:
    values = features.values.copy(order="F")
    values[:, column] = rng.permutation(values[:, column])
    return replace(features, values=values)
