"""Test whether an estimator predicts like the one that its predictor was trained on, despite other parameters."""

import numpy as np

from fsmeta.advise.models import RequestedModel, get_final_step
from fsmeta.advise.problem import FOLD_COUNT, SelectionProblem
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.subset_evaluator import SubsetEvaluator

# The mean squared difference between the predictions, as a fraction of their variance: a correlation of 0.995.
MAX_DISAGREEMENT = 0.01


def is_equivalent_estimator(model: RequestedModel, training_set: TrainingSet, problem: SelectionProblem) -> bool:
    """Compare the two estimators' predictions in one fold, if they are of the same class."""
    assert model.predictor
    reference = model.predictor.make_estimator(problem.seed)
    if type(get_final_step(model.estimator)) is not type(reference):
        return False
    fold = SubsetEvaluator.from_split(training_set, training_set.splits(FOLD_COUNT, problem.seed)[-1], problem.scorer)
    outputs = []
    for estimator in (reference, model.estimator):
        try:
            responses = fold.predict_test_rows(fold.fit_subset(estimator, np.arange(training_set.width)))
            predictions = responses.get_predictions(["predict_proba", "decision_function"])
        except Exception:  # Verification fits the estimator too, and reports its error.
            return False
        outputs.append(predictions.confidences[:, fold.train.classes] if fold.class_count else predictions.labels)
    return bool(np.mean((outputs[1] - outputs[0]) ** 2) < MAX_DISAGREEMENT * outputs[0].var(axis=0).mean())
