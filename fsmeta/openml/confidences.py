"""Convert a classifier's output to the confidences that OpenML's evaluation engine scores."""

from collections.abc import Sequence

import numpy as np

from fsmeta.metrics.classification import compute_auc
from fsmeta.metrics.predictions import Predictions

SIGNIFICANT_DIGITS = (6, 9, 12)  # Tried in this order, before full precision.
MAX_AUC_ERROR = 1e-6
TIE_BREAK_EPSILON = 1e-12

_OVERRIDE_MARGIN = 1e-4
_MAX_EXACT_DECIMALS = 22  # Higher powers of ten are not exact in float64.


def to_confidences(predictions: Predictions) -> np.ndarray:
    """Return values from 0 to 1, of which the predicted class has the largest in each row.

    Decision values pass through the softsign function. It is monotone, so it keeps every class's AUC, and unlike the
    logistic function it does not saturate for large margins. Rows of more than two classes do not sum to 1.
    """
    values, labels = predictions.confidences, predictions.labels
    if predictions.are_probabilities:
        probabilities, indicators = values.clip(0, 1), np.eye(values.shape[1])[labels]
        if (probabilities.max(axis=1) - (probabilities * indicators).sum(axis=1) > _OVERRIDE_MARGIN).any():
            return (probabilities + 2 * indicators) / 3  # The model has its own threshold. A binary AUC is unchanged.
        return np.where(probabilities.any(axis=1, keepdims=True), probabilities, indicators)  # Zeros are misread.
    finite = np.nan_to_num(values, nan=np.nan)
    confidences = 0.5 + 0.5 * finite / (1 + np.abs(finite))
    # The one-vs-one vote of an SVC can contradict its one-vs-rest decision values.
    rows = np.flatnonzero(confidences.argmax(axis=1) != labels)
    largest = confidences[rows].max(axis=1)
    confidences[rows, labels[rows]] = largest + _OVERRIDE_MARGIN * (1 - largest)
    return confidences


def shorten_confidences(
    confidences: np.ndarray,
    actual: np.ndarray,
    predicted: np.ndarray,
    class_order: np.ndarray,
    row_sets: Sequence[slice],
) -> np.ndarray:
    """Round `confidences` as far as keeps their argmax at `predicted`, and the AUC of each of `row_sets`.

    The engine gives a tie to the first column, whereas `predicted` gave it to the first column in `class_order`.
    """

    def compute_aucs(values: np.ndarray) -> list[float]:
        return [compute_auc(actual[rows], values[rows]) for rows in row_sets]

    exact_aucs = compute_aucs(confidences)
    for digits in SIGNIFICANT_DIGITS:
        rounded = _round_digits(confidences, digits)
        if (rounded.argmax(axis=1) != predicted).any():
            rounded = _round_digits(_break_ties(rounded, class_order, 10.0 ** -(digits + 1)), digits + 2)
        if (rounded.argmax(axis=1) == predicted).all() and np.allclose(
            compute_aucs(rounded), exact_aucs, rtol=0, atol=MAX_AUC_ERROR, equal_nan=True
        ):
            return rounded
    if (confidences.argmax(axis=1) != predicted).any():
        confidences = _break_ties(confidences, class_order, TIE_BREAK_EPSILON)
        rows = np.flatnonzero(confidences.argmax(axis=1) != predicted)  # Margins below the epsilon.
        confidences[rows, predicted[rows]] = np.nextafter(confidences[rows].max(axis=1), 1)
    return confidences


def _break_ties(confidences: np.ndarray, class_order: np.ndarray, epsilon: float) -> np.ndarray:
    """Scale whole columns, which preserves the row order within each column, and therefore the AUC."""
    factors = np.ones(confidences.shape[1])
    factors[class_order] -= epsilon * np.arange(len(class_order))
    return confidences * factors


def _round_digits(confidences: np.ndarray, digits: int) -> np.ndarray:
    """Keep `digits` significant digits of each value's distance from 0 or 1, where naive Bayes has most values."""
    distances = np.minimum(confidences, 1 - confidences)
    decimals = digits - 1 - np.floor(np.log10(np.where(distances > 0, distances, 1))).astype(np.int64)
    scales = (10.0 ** np.arange(_MAX_EXACT_DECIMALS + 1))[np.minimum(decimals, _MAX_EXACT_DECIMALS)]
    rounded = np.rint(confidences * scales) / scales
    is_too_fine = decimals > np.where(confidences < 0.5, _MAX_EXACT_DECIMALS, 15)
    rounded[is_too_fine] = [
        float(f"{value:.{digits}g}") if value < 0.5 else value for value in confidences[is_too_fine].tolist()
    ]
    return rounded
