"""One cross-validation fold: fit on its training rows, predict and score its test rows."""

from functools import cached_property
from typing import Any

import numpy as np

from fsmeta.data.splits import Split
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.subset_model import SubsetModel
from fsmeta.metrics.predictions import Predictions


class Fold:
    def __init__(self, full_set: TrainingSet, split: Split) -> None:
        self.split, self.n_classes = split, full_set.n_classes
        self.train = full_set.take_rows(split.train)
        self.test = full_set.columns.take_rows(split.test)
        self.test_rows = full_set.rows._replace(y=full_set.y).take_rows(split.test)
        self.test_y = self.test_rows.y

    @cached_property
    def test_encoded(self) -> np.ndarray:
        return self.train.encoding.encode_features(self.test)

    def fit_predict(self, estimator: Any, subset: np.ndarray) -> Predictions:
        """Fit `estimator` in place on the columns `subset`, and predict the test rows."""
        return self.fit_predict_timed(estimator, subset)[0]

    def fit_predict_timed(self, estimator: Any, subset: np.ndarray) -> tuple[Predictions, float, float]:
        """Like `fit_predict`, and also return the estimator's fit and predict seconds."""
        model = SubsetModel(estimator, self.train, subset, self.n_classes)
        return model.predict_rows(self.test, self.test_encoded), model.fit_seconds, model.predict_seconds

    def compute_scores(self, predictions: Predictions) -> dict[str, float]:
        return self.train.task.compute_scores(self.test_y, predictions, self.test_rows.sample_weight)
