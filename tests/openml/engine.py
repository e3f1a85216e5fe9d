"""The checks and scores of OpenML's evaluation engine, implemented independently of the code under test."""

import arff
import numpy as np
from sklearn.metrics import roc_auc_score


class EvaluationError(Exception):
    pass


def load_arff(text):
    content = arff.loads(text)
    return dict(content["attributes"]), content["data"]


def evaluate_predictions(predictions, dataset, splits, target):
    """Score the contents of three ARFF files. Return the scores by (repeat, fold), and under None over all folds."""
    attributes, data = load_arff(dataset)
    header, target_index = attributes[target], list(attributes).index(target)
    labels = header if isinstance(header, list) else []
    columns, rows = load_arff(predictions)
    cells = dict(zip(columns, zip(*rows, strict=True), strict=True))
    for required in ["repeat", "fold", "row_id", "prediction", *(f"confidence.{label}" for label in labels)]:
        if required not in cells:
            raise EvaluationError(f"Attribute {required} not found among predictions")
    expected = [(repeat, fold, row) for kind, row, repeat, fold in load_arff(splits)[1] if kind == "TEST"]
    if sorted(expected) != sorted(zip(cells["repeat"], cells["fold"], cells["row_id"], strict=True)):
        raise EvaluationError("Prediction count does not match")
    truth = [data[int(row)][target_index] for row in cells["row_id"]]
    if labels:
        output = np.array([cells[f"confidence.{label}"] for label in labels], dtype=float).T
        if not ((output >= 0) & (output <= 1)).all():
            raise EvaluationError("A confidence is missing or outside 0..1")
        for row in np.flatnonzero(~output.any(axis=1)):  # By position, which is wrong when the orders differ.
            output[row, columns["prediction"].index(cells["prediction"][row])] = 1
        truth, compute_scores = np.array([labels.index(label) for label in truth]), score_classes
    else:
        truth, output, compute_scores = np.array(truth), np.array(cells["prediction"]), score_values
    keys = np.array([cells["repeat"], cells["fold"]], dtype=int).T
    masks = {tuple(key.tolist()): (keys == key).all(axis=1) for key in np.unique(keys, axis=0)}
    return {key: compute_scores(truth[mask], output[mask]) for key, mask in {None: slice(None), **masks}.items()}


def score_classes(truth, confidences):
    auc = sum(np.mean(truth == code) * roc_auc_score(truth == code, confidences[:, code]) for code in set(truth))
    return {"predictive_accuracy": np.mean(confidences.argmax(axis=1) == truth), "area_under_roc_curve": auc}


def score_values(truth, predicted):
    errors = predicted - truth
    return {"root_mean_squared_error": np.sqrt(np.mean(errors**2)), "mean_absolute_error": np.mean(abs(errors))}
