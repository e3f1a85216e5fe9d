"""The baseline: an inner five-fold grid search over all columns and four rankings at four sizes."""

import warnings
from collections.abc import Callable, Mapping
from functools import partial
from time import process_time
from typing import Any, NamedTuple

import numpy as np
from sklearn.feature_selection import mutual_info_classif, mutual_info_regression

from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.fold import Fold
from fsmeta.meta.scores import clip_scores
from fsmeta.selectors.matrices import reduce_max_by_column, sum_by_column
from fsmeta.selectors.sizes import DEFAULT_SIZES, resolve_size

RANKINGS = ("anova", "mutual information", "forest", "linear")
TREE_COUNT = 100


class GridSearchResult(NamedTuple):
    subset: np.ndarray
    seconds: float  # The CPU time of a search for this estimator alone.


def run_grid_search(training_set: TrainingSet, estimators: Mapping[str, Any], seed: int) -> dict[str, GridSearchResult]:
    """Find the best subset for each estimator. Each ranking is fitted once per fold."""
    counts = [resolve_size(size, training_set.width) for size in DEFAULT_SIZES]
    grid = [(None, training_set.width), *((ranking, count) for ranking in RANKINGS for count in counts)]
    totals, seconds = {name: np.zeros(len(grid)) for name in estimators}, dict.fromkeys(estimators, 0.0)
    for split in training_set.splits(5, seed):
        fold = Fold(training_set, split)
        orders = {key: measure_cpu_time(partial(_rank_columns, fold.train, key, seed)) for key in (None, *RANKINGS)}
        for name, estimator in estimators.items():
            seconds[name] += sum(duration for _, duration in orders.values())
            scores = {}
            for index, (ranking, count) in enumerate(grid):
                subset = np.sort(orders[ranking][0][:count])
                if subset.tobytes() not in scores:
                    scores[subset.tobytes()] = measure_cpu_time(partial(score_fold, fold, estimator, subset))
                score, duration = scores[subset.tobytes()]
                totals[name][index] += np.nan_to_num(score)
                seconds[name] += duration

    best = {name: grid[int(total.argmax())] for name, total in totals.items()}
    orders = {key: measure_cpu_time(partial(_rank_columns, training_set, key, seed)) for key in dict(best.values())}
    return {
        name: GridSearchResult(np.sort(orders[ranking][0][:count]), seconds[name] + orders[ranking][1])
        for name, (ranking, count) in best.items()
    }


def score_fold(fold: Fold, estimator: Any, subset: np.ndarray) -> float:
    predictions, rows = fold.fit_predict(estimator, subset), fold.test_rows
    return float(clip_scores(fold.train.task.compute_default_score(rows.y, predictions, rows.sample_weight)))


def measure_cpu_time[Result](function: Callable[[], Result]) -> tuple[Result, float]:
    start = process_time()
    return function(), process_time() - start


def _rank_columns(training_set: TrainingSet, ranking: str | None, seed: int) -> np.ndarray:
    if ranking is None or training_set.has_constant_target:
        return np.arange(training_set.width)
    X, y, task = training_set.encoded, training_set.y, training_set.task
    with warnings.catch_warnings(action="ignore"):
        if ranking == "anova":
            scores = task.get_f_test()(X, y)[0]
        elif ranking == "mutual information":
            scores = _compute_mutual_information(training_set, seed)
        elif ranking == "forest":
            scores = task.make_random_forest(TREE_COUNT, seed).fit(X, y).feature_importances_
        else:
            weights = task.make_linear_model().fit(X, y).coef_
            scores = np.abs(np.atleast_2d(weights)).sum(axis=0)
    by_column = (sum_by_column if ranking == "forest" else reduce_max_by_column)(training_set, np.nan_to_num(scores))
    return np.argsort(-by_column, kind="stable")


def _compute_mutual_information(training_set: TrainingSet, seed: int) -> np.ndarray:
    estimate = mutual_info_classif if training_set.task.has_classes else mutual_info_regression
    is_dummy = training_set.encoding.level >= 0
    return estimate(training_set.encoded, training_set.y, discrete_features=is_dummy, random_state=seed)
