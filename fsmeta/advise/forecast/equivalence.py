"""Test whether an estimator predicts like the one that its predictor was trained on, despite other parameters."""

from typing import Any

import numpy as np
from sklearn.base import clone

from fsmeta.advise.model_context import ModelContext, get_final_step
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.fold import Fold

# The mean squared difference between the predictions, as a fraction of their variance: a correlation of 0.995.
MAX_DISAGREEMENT = 0.01


def is_equivalent_estimator(context: ModelContext, training_set: TrainingSet, seed: int) -> bool:
    """Compare the two estimators' predictions in one fold, if they are of the same class."""
    reference = context.predictor.make_estimator(seed)
    if type(get_final_step(context.estimator)) is not type(reference):
        return False
    fold = Fold(training_set, training_set.splits(5, seed)[-1])
    try:
        expected, actual = _predict_outputs(fold, reference), _predict_outputs(fold, clone(context.estimator))
    except Exception:  # Verification fits the estimator too, and reports its error.
        return False
    return bool(np.mean((actual - expected) ** 2) < MAX_DISAGREEMENT * expected.var(axis=0).mean())


def _predict_outputs(fold: Fold, estimator: Any) -> np.ndarray:
    predictions = fold.fit_predict(estimator, np.arange(fold.train.width))
    if fold.train.task.is_regression:
        return predictions.labels
    return predictions.confidences[:, fold.train.classes]
