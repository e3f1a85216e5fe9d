"""The one cached fit-and-score path of a recommendation."""

import copy
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.row_data import RowData
from fsmeta.data.splits import Split
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.importances import compute_importances
from fsmeta.evaluation.jackknife import FoldJackknife
from fsmeta.evaluation.responses import Responses
from fsmeta.evaluation.scoring import Scorer, compute_registered_metric
from fsmeta.evaluation.subset_model import SubsetModel
from fsmeta.failure import Failure


class FitError(Exception):
    """The user's estimator or scorer raised an exception, which the message describes."""


class Evaluation(NamedTuple):
    scores: np.ndarray  # As `FoldJackknife.score_responses` returns them; empty without test rows.
    default_score: float  # In the task's default metric, if that was requested.
    importances: np.ndarray | None  # For each column of the subset, if requested and the estimator has them.


class SubsetEvaluator:
    """Fits estimators on subsets of the columns of `train`, and scores them on the test rows. Not thread-safe.

    `fold_count` is the number of folds that share the jackknife's blocks, or 0 for scores without replicates.
    """

    def __init__(
        self,
        train: TrainingSet,
        test: tuple[FeatureMatrix, RowData] | None,
        class_count: int,
        scorer: Scorer,
        *,
        fold_count: int = 0,
        seed: int = 0,
        has_importances: bool = False,
        has_default_score: bool = False,
    ) -> None:
        self.train, self.test, self.class_count, self.scorer = train, test, class_count, scorer
        self.has_importances, self.has_default_score, self.fit_count = has_importances, has_default_score, 0
        self._jackknife = test and FoldJackknife(test[1], train.task, scorer, fold_count, seed)
        self._cache: dict[tuple[Any, bytes], Evaluation | Failure] = {}

    @classmethod
    def from_split(cls, full_set: TrainingSet, split: Split, scorer: Scorer, **options: Any) -> Self:
        test = full_set.columns.take_rows(split.test), full_set.rows._replace(y=full_set.y).take_rows(split.test)
        return cls(full_set.take_rows(split.train), test, full_set.n_classes, scorer, **options)

    def evaluate_subset(self, estimator: Any, subset: np.ndarray) -> Evaluation:
        """Return the cached result for the ascending indices `subset`. A failure is cached too, and raises FitError."""
        if (key := (id(estimator), subset.astype(np.intp).tobytes())) not in self._cache:
            try:
                self._cache[key] = self._compute_evaluation(estimator, subset)
            except Exception as error:
                self._cache[key] = Failure.from_exception(error)
        if isinstance(result := self._cache[key], Failure):
            raise FitError(result.reason)
        return result

    def fit_subset(self, estimator: Any, subset: np.ndarray) -> SubsetModel:
        self.fit_count += 1
        # A named model is faster to copy than to clone, and an adapter clones its own estimator.
        template = copy.copy(estimator) if hasattr(estimator, "fit_source") else copy.deepcopy(estimator)
        return SubsetModel(template, self.train, subset, self.class_count)

    def predict_test_rows(self, model: SubsetModel) -> Responses:
        assert self.test
        return Responses.from_model(model, self.test[0], self._test_encoded if model.encoding else None)

    @cached_property
    def constant_scores(self) -> np.ndarray:
        """The scores of a prediction that uses no column; NaN if the scorer needs a fitted estimator."""
        assert self.test and self._jackknife
        predictions = self.train.task.predict_baseline(self.train.rows, len(self.test[1].y), self.class_count)
        try:
            return self._jackknife.score_responses(Responses.from_predictions(predictions, self.test[0].source))
        except Exception:
            return np.full(1, np.nan)

    @cached_property
    def _test_encoded(self) -> np.ndarray:
        assert self.test
        return self.train.encoding.encode_features(self.test[0])

    def _compute_evaluation(self, estimator: Any, subset: np.ndarray) -> Evaluation:
        model, scores, default_score = self.fit_subset(estimator, subset), np.empty(0), np.nan
        if self.test and self._jackknife:
            task, responses = self.train.task, self.predict_test_rows(model)
            scores = self._jackknife.score_responses(responses)
            if self.has_default_score:
                arguments = task, self.class_count, task.default_metric, self.test[1], responses
                default_score = compute_registered_metric(*arguments)
        return Evaluation(
            scores, default_score, compute_importances(model, self.train) if self.has_importances else None
        )
