"""Classification metrics. They equal scikit-learn's, without the input validation that costs more than a small fit."""

from collections.abc import Callable

import numpy as np

from fsmeta.compiled import jit, jit_inline
from fsmeta.metrics.predictions import Predictions

EPSILON = float(np.finfo(np.float64).eps)


def compute_scores(
    y: np.ndarray, predictions: Predictions, sample_weight: np.ndarray | None = None, positive_class: int = 1
) -> dict[str, float]:
    """Compute every metric. Ranking metrics are NaN if `y` has one class, and log loss without probabilities."""
    confidences = np.ascontiguousarray(predictions.confidences, dtype=np.float64)
    weights = np.ones(len(y)) if sample_weight is None else sample_weight
    accuracy, balanced_accuracy, f1_macro, mcc = _score_labels(y, predictions.labels, weights, confidences.shape[1])
    return {
        "auc": compute_auc(y, confidences, sample_weight),
        "accuracy": accuracy,
        "balanced_accuracy": balanced_accuracy,
        "f1_macro": f1_macro,
        "mcc": mcc,
        "log_loss": _compute_log_loss(y, confidences, weights) if predictions.are_probabilities else np.nan,
        "average_precision": _average_one_vs_rest(_compute_average_precision, y, confidences, weights, positive_class),
    }


def compute_auc(y: np.ndarray, confidences: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    """Compute one-vs-rest AUC, averaged over the classes in `y`. A row of class -1 is negative for every class."""
    if sample_weight is not None:
        return _average_one_vs_rest(_compute_curve_area, y, confidences, sample_weight, positive_class=1)
    # Landmarkers call this thousands of times, and without weights it needs no argsort.
    first_class = int(confidences.shape[1] == 2)
    by_class = np.ascontiguousarray(confidences.T[first_class:], dtype=np.float64)
    return _compute_mean_auc(y - first_class, by_class, np.sort(by_class), np.zeros((2, len(by_class)), np.int64))


def _average_one_vs_rest(
    score_curve: Callable[[np.ndarray, np.ndarray], float],
    y: np.ndarray,
    confidences: np.ndarray,
    weights: np.ndarray,
    positive_class: int,
) -> float:
    """Average `score_curve` of the cumulative true and false positive weights at each threshold."""
    scores = []
    for label in [positive_class] if confidences.shape[1] == 2 else range(confidences.shape[1]):
        order = np.argsort(-confidences[:, label])
        values, sorted_weights, is_positive = confidences[order, label], weights[order], y[order] == label
        thresholds = np.append(values[1:] != values[:-1], True)
        true, false = ((sorted_weights * mask).cumsum()[thresholds] for mask in (is_positive, ~is_positive))
        if true[-1] > 0 and false[-1] > 0:
            scores.append(np.nan if np.isnan(values[-1]) else score_curve(true, false))
    return sum(scores) / len(scores) if scores else np.nan


def _compute_curve_area(true: np.ndarray, false: np.ndarray) -> float:
    return float(np.trapezoid(np.append(0, true), np.append(0, false)) / (true[-1] * false[-1]))


def _compute_average_precision(true: np.ndarray, false: np.ndarray) -> float:
    precision = true / np.maximum(true + false, np.finfo(np.float64).tiny)
    return float((true[0] * precision[0] + (true[1:] - true[:-1]) @ precision[1:]) / true[-1])


@jit
def _compute_mean_auc(y: np.ndarray, by_class: np.ndarray, sorted_by_class: np.ndarray, counters: np.ndarray) -> float:
    """Use the Mann-Whitney rank sum of each class's rows in that class's confidences."""
    n_classes, n_rows = by_class.shape
    sizes, doubled_ranks = counters[0], counters[1]
    for row in range(n_rows):
        label = y[row]
        if label >= 0:
            sizes[label] += 1
            doubled_ranks[label] += _compute_doubled_rank(sorted_by_class[label], by_class[label, row])
    total, class_count = 0.0, 0
    for label in range(n_classes):
        size = sizes[label]
        if 0 < size < n_rows:
            if np.isnan(sorted_by_class[label, -1]):
                return np.nan
            total += (doubled_ranks[label] - size * size) / (2 * size * (n_rows - size))
            class_count += 1
    return total / class_count if class_count else np.nan


@jit_inline
def _compute_doubled_rank(sorted_values: np.ndarray, value: float) -> int:
    """Return the count of values below `value` plus the count of values not above it."""
    below, not_above, span = 0, 0, len(sorted_values)
    while span > 1:
        half = span // 2
        below += half * int(sorted_values[below + half - 1] < value)
        not_above += half * int(sorted_values[not_above + half - 1] <= value)
        span -= half
    return below + not_above + int(sorted_values[below] < value) + int(sorted_values[not_above] <= value)


@jit
def _score_labels(
    y: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_classes: int
) -> tuple[float, float, float, float]:
    actual, predicted, correct = np.zeros(n_classes), np.zeros(n_classes), np.zeros(n_classes)
    total = 0.0
    for row in range(len(y)):
        actual[y[row]] += weights[row]
        predicted[labels[row]] += weights[row]
        correct[y[row]] += weights[row] * (y[row] == labels[row])
        total += weights[row]
    recall = f1 = recall_count = f1_count = hits = covariance = 0.0
    actual_variance = predicted_variance = total**2
    for label in range(n_classes):
        if actual[label]:
            recall += correct[label] / actual[label]
            recall_count += 1
        if actual[label] + predicted[label]:
            f1 += 2 * correct[label] / (actual[label] + predicted[label])
            f1_count += 1
        hits += correct[label]
        covariance += correct[label] * total - actual[label] * predicted[label]
        actual_variance -= actual[label] ** 2
        predicted_variance -= predicted[label] ** 2
    variance = actual_variance * predicted_variance
    return hits / total, recall / recall_count, f1 / f1_count, covariance / np.sqrt(variance) if variance > 0 else 0.0


@jit
def _compute_log_loss(y: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> float:
    loss = total = 0.0
    for row in range(len(y)):
        total += weights[row]
        loss -= weights[row] * np.log(min(max(probabilities[row, y[row]], EPSILON), 1 - EPSILON))
    return loss / total
