"""Sequential feature selection by cross-validated score."""

import heapq
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import isnan
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names

from fsmeta.data.splits import Split
from fsmeta.data.training_set import TrainingSet, map_class_codes
from fsmeta.exceptions import InputError, make_unknown_name_error
from fsmeta.metrics import classification, regression
from fsmeta.selectors.base import Ranking
from fsmeta.selectors.learner_base import LearnerSelector, order_by_score
from fsmeta.selectors.matrices import compute_weighted_matrix
from fsmeta.selectors.stepwise import Step, SubsetTimer, get_step_size

MAX_FITS = 5_000_000
MAX_CELLS = 2 * 10**12  # Summed over all fits; days of CPU time for a decision tree.
_REGRESSION_SCORER = re.compile("r2|error|deviance|variance|pinball|tweedie")

FoldScorer = Callable[[np.ndarray], float]  # Maps encoded column indices to a score of at most 1 on one fold.


@dataclass(eq=False, repr=False, kw_only=True)
class SequentialSelector(LearnerSelector):
    """Greedy search by the learner's cross-validated score. A tie goes to the earlier column.

    Parameters
    ----------
    direction : {"forward", "backward"}, default="forward"
        Whether to add columns to an empty subset, or to drop them from the full one.
    folds : int, default=5
        The number of inner folds; 1 means a single split that holds out a third of the rows.
    scoring : str, optional
        "auc" or the name of a scikit-learn scorer. The default is accuracy, or R² in a regression.
    step : int or float, optional
        The number of columns moved in an iteration, as in `RecursiveEliminator`.
    learner, settings
        As in `ImportanceSelector`. The default learner is "tree".
    k, task, random_state
        As in `Selector`.

    Attributes
    ----------
    scores_ : ndarray of float
        Decreasing from 1 along `order_`; it carries no other information.
    support_, order_, task_
        As in `Selector`.

    References
    ----------
    Kohavi, R. and John, G. H. (1997). Wrappers for feature subset selection. Artificial Intelligence 97.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fsmeta.selectors import make
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> make("tree-sfs", k=2, learner="naive-bayes").fit(X, y).get_feature_names_out().tolist()
    ['petal length (cm)', 'petal width (cm)']
    """

    learner: Any = "tree"
    direction: str = "forward"
    folds: int = 5
    scoring: str | None = None
    step: Step = None

    def _rank_nonconstant(self, training_set: TrainingSet, columns: np.ndarray, counts: Sequence[int]) -> Ranking:
        if self.direction not in ("forward", "backward"):
            raise make_unknown_name_error("direction", str(self.direction), ["forward", "backward"])
        forward = self.direction == "forward"
        scorers = [self._make_fold_scorer(training_set, split) for split in self._make_splits(training_set)]
        steps = self._plan_steps(len(columns), counts, forward, len(scorers), training_set.n_rows)
        timer, size = SubsetTimer(counts, growing=forward), 0 if forward else len(columns)
        timer.record_size(size, len(columns))

        owner, candidates, moved = training_set.encoding.owner, columns.tolist(), []
        support = np.zeros(len(owner), dtype=bool) if forward else ~training_set.constant[owner]
        edges = training_set.encoding.starts.tolist()

        def make_toggled_mask(column: int) -> np.ndarray:
            mask = support.copy()
            mask[edges[column] : edges[column + 1]] = forward
            return mask

        for length in steps:
            chosen = _find_best(candidates, length, scorers, lambda column: np.flatnonzero(make_toggled_mask(column)))
            for column in chosen:
                support = make_toggled_mask(column)
            moved += chosen
            candidates = sorted(set(candidates).difference(chosen))
            size += length if forward else -length
            timer.record_size(size, len(columns))

        rest = order_by_score(training_set, np.zeros(training_set.width), self._seed)
        rest = rest[np.isin(rest, candidates)].tolist()
        picks = moved + rest if forward else rest + moved[::-1]
        return timer.attach_timings(Ranking.by_picks(picks, training_set.width))

    def _plan_steps(self, width: int, counts: Sequence[int], forward: bool, n_folds: int, n_rows: int) -> list[int]:
        """Return the number of columns moved in each iteration. Raise InputError if the search exceeds the limits."""
        requested = [count for count in counts if count < width]
        moves = max(requested, default=0) if forward else width - min(requested, default=width)
        steps, done, fits, cells = [], 0, 0, 0
        while done < moves:
            size = done if forward else width - done
            steps.append(min(get_step_size(self.step, size, width), moves - done))
            fits += (width - done) * n_folds
            cells += (width - done) * n_folds * n_rows * size
            done += steps[-1]
        if fits > MAX_FITS or cells > MAX_CELLS:
            raise InputError(
                f"This search of {width:,} columns would take {fits:,} fits on {cells:.1e} cells in all; the limits "
                f"are {MAX_FITS:,} and {MAX_CELLS:.0e}. Raise `step`, or apply a filter such as anova first."
            )
        return steps

    def _make_splits(self, training_set: TrainingSet) -> list[Split]:
        if not isinstance(self.folds, Integral) or self.folds < 1:
            raise InputError(f"folds must be an integer of at least 1, not {self.folds!r}.")
        splits = training_set.splits(3 if self.folds == 1 else self.folds, self._seed)
        return splits[-1:] if self.folds == 1 else splits

    def _make_fold_scorer(self, training_set: TrainingSet, split: Split) -> FoldScorer:
        task, y, y_true = training_set.task, training_set.y[split.train], training_set.y[split.test]
        scoring = self.scoring or task.estimator_scoring
        metric, scorer = _PREDICTION_METRICS.get(scoring), _get_scorer(scoring)
        if task.is_regression and not _REGRESSION_SCORER.search(scoring):
            raise InputError(f"scoring={scoring!r} is for classification. Omit it, or name a regression scorer.")
        weights = training_set.sample_weight
        train_weights, test_weights = (None, None) if weights is None else (weights[split.train], weights[split.test])
        if (y == y[0]).all():  # Every subset would predict that one value.
            return lambda indices: 0.0
        classes, y = task.encode_target(y)
        if task.has_classes:
            y_true = map_class_codes(classes, y_true)
        X = training_set.get_or_compute(compute_weighted_matrix)
        trainer = self._make_trainer(task, X[split.train], y, train_weights, self._seed)
        test: np.ndarray = np.ascontiguousarray(X[split.test].T, dtype=trainer.fitter.dtype)
        if not hasattr(trainer.fitter.estimator, "predict"):
            raise InputError(f"A search needs a learner with `predict`, which {self.learner!r} lacks.")

        def score_subset(indices: np.ndarray) -> float:
            fitter, X_test = trainer.fit(indices), test[indices].T
            if metric:
                score = metric(y_true, fitter.predict(X_test), test_weights)
            else:
                score = scorer(fitter.fitted, X_test, y_true, sample_weight=test_weights)
            return 0.0 if isnan(score) else score  # A score that the test rows leave undefined is so for every subset.

        return score_subset


def _find_best(
    candidates: list[int], count: int, scorers: list[FoldScorer], get_indices: Callable[[int], np.ndarray]
) -> list[int]:
    """Return the `count` candidates with the highest mean score, in descending order.

    Branch and bound: an unevaluated fold counts as 1, and only the candidate with the highest bound is evaluated next.
    """
    scores = {candidate: np.ones(len(scorers)) for candidate in candidates}
    queue = [(-1.0, candidate, 0) for candidate in candidates]
    best: list[int] = []
    while len(best) < count:
        _, candidate, fold = heapq.heappop(queue)
        if fold == len(scorers):
            best.append(candidate)
        else:
            scores[candidate][fold] = scorers[fold](get_indices(candidate))
            heapq.heappush(queue, (-float(scores[candidate].sum()) / len(scorers), candidate, fold + 1))
    return best


def _get_scorer(name: str) -> Callable[..., float]:
    if name not in (names := ["auc", *get_scorer_names()]):
        raise make_unknown_name_error("scoring", str(name), names)
    return _score_auc if name == "auc" else get_scorer(name)


def _score_auc(fitted: Any, X: np.ndarray, y_true: np.ndarray, sample_weight: np.ndarray | None) -> float:
    scores = fitted.predict_proba(X) if hasattr(fitted, "predict_proba") else fitted.decision_function(X)
    confidences = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    return classification.compute_auc(y_true, confidences, sample_weight)


def _compute_accuracy(y_true: np.ndarray, predicted: np.ndarray, sample_weight: np.ndarray | None) -> float:
    if sample_weight is None:
        return np.count_nonzero(predicted == y_true) / len(y_true)
    return float(np.average(predicted == y_true, weights=sample_weight))


# The default metrics bypass scikit-learn's scorers, whose input validation takes longer than fitting a small tree.
_PREDICTION_METRICS: dict[str, Callable[..., float]] = {"accuracy": _compute_accuracy, "r2": regression.compute_r2}
