"""Predictions in the format of OpenML's evaluation engine, and the scores that it is expected to report."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

from fsmeta.metrics.predictions import Predictions
from fsmeta.openml.confidences import SIGNIFICANT_DIGITS, shorten_confidences, to_confidences
from fsmeta.results.reader import FoldPredictions
from fsmeta.results.weighted_auc import compute_weighted_auc

# The engine's measure for each metric that it has, by task type.
MEASURES = {
    "classification": {"accuracy": "predictive_accuracy", "auc": "area_under_roc_curve"},
    "regression": {"rmse": "root_mean_squared_error", "mae": "mean_absolute_error"},
}

type RunPredictions = ClassPredictions | ValuePredictions


@dataclass(frozen=True, eq=False)
class ClassPredictions:
    """A classification run over all folds. Classes are indices into `labels`, which is in ARFF header order."""

    labels: Sequence[str]
    row_keys: np.ndarray  # The repeat, fold, sample and row id of each prediction.
    actual: np.ndarray
    predicted: np.ndarray
    confidences: np.ndarray
    class_order: np.ndarray  # The indices into `labels` of the benchmark's classes.

    def has_nan(self) -> bool:
        return bool(np.isnan(self.confidences).any())

    def hash_predictions(self) -> str:
        """Hash the predicted labels, which unlike the confidences do not depend on floating-point rounding."""
        return _hash_rows(self.row_keys, self.predicted)

    def compute_scores(self) -> dict[str, float]:
        """Compute accuracy and AUC as the engine does: pooled over folds, with AUC weighted by class size."""
        auc = compute_weighted_auc(self.actual, self.confidences)
        return {"accuracy": float(np.mean(self.predicted == self.actual)), "auc": auc}

    def to_arff(self, task_id: int) -> str:
        fold_starts = np.flatnonzero(np.diff(self.row_keys[:, :2], axis=0, prepend=-1).any(axis=1)).tolist()
        folds = [slice(*bounds) for bounds in pairwise([*fold_starts, None])]
        row_sets = [slice(None), *folds] if len(folds) > 1 else folds
        confidences = shorten_confidences(self.confidences, self.actual, self.predicted, self.class_order, row_sets)
        names = pa.array([_quote_arff(label, "'") for label in self.labels], pa.large_string())
        nominal = "{" + ", ".join(names.to_pylist()) + "}"
        attributes = [
            *(f"{name} NUMERIC" for name in ("repeat", "fold", "sample", "row_id")),
            *(f"{name} {nominal}" for name in ("prediction", "correct")),
            *(_quote_arff(f"confidence.{label}", '"') + " NUMERIC" for label in self.labels),
        ]
        cells = [*self.row_keys.T, names.take(self.predicted), names.take(self.actual), *confidences.T]
        return _format_arff(task_id, attributes, cells)


@dataclass(frozen=True, eq=False)
class ValuePredictions:
    """A regression run over all folds."""

    row_keys: np.ndarray  # The repeat, fold and row id of each prediction.
    actual: np.ndarray
    predicted: np.ndarray

    def has_nan(self) -> bool:
        return not np.isfinite(self.predicted).all()

    def hash_predictions(self) -> str:
        """Hash the predicted values in single precision, which hides most differences in floating-point rounding."""
        return _hash_rows(self.row_keys, self.predicted.astype(np.float32).view(np.int32))

    def compute_scores(self) -> dict[str, float]:
        """Compute the errors as the engine does: pooled over folds."""
        values = self.actual, self.predicted
        return {"rmse": float(root_mean_squared_error(*values)), "mae": float(mean_absolute_error(*values))}

    def to_arff(self, task_id: int) -> str:
        predicted = self.predicted
        # Digits count from the size of the errors, since the target may have any offset and unit.
        if (typical_error := np.median(np.abs(predicted - self.actual))) > 1e-15:
            predicted = predicted.round(SIGNIFICANT_DIGITS[0] - int(np.floor(np.log10(typical_error))))
        attributes = [f"{name} NUMERIC" for name in ("repeat", "fold", "row_id", "prediction", "truth")]
        return _format_arff(task_id, attributes, [*self.row_keys.T, predicted, self.actual])


def combine_folds(folds: Sequence[FoldPredictions], labels: Sequence[str]) -> RunPredictions:
    """Concatenate the stored `folds` of a run. `labels` is the dataset's header order, and empty for a regression."""
    keys = np.concatenate(
        [np.column_stack(np.broadcast_arrays(fold.repeat, fold.fold, 0, fold.rows)) for fold in folds]
    )
    actual, predicted = np.concatenate([(fold.actual, fold.predicted) for fold in folds], axis=1)
    if not labels:
        return ValuePredictions(keys[:, [0, 1, 3]], actual, predicted)
    class_order = np.array([labels.index(name) for name in folds[0].classes])
    confidences = np.zeros((len(keys), len(labels)))
    confidences[:, class_order] = np.concatenate(
        [to_confidences(Predictions(fold.predicted, fold.confidences, fold.are_probabilities)) for fold in folds]
    )
    return ClassPredictions(labels, keys, class_order[actual], class_order[predicted], confidences, class_order)


def _hash_rows(row_keys: np.ndarray, integers: np.ndarray) -> str:
    return hashlib.sha256(np.column_stack([row_keys, integers]).astype("<i8").tobytes()).hexdigest()[:16]


def _format_arff(task_id: int, attributes: Sequence[str], columns: Sequence[np.ndarray | pa.Array]) -> str:
    texts = [pa.array(column).cast(pa.large_string()) for column in columns]
    lines = pc.binary_join_element_wise(*texts, pa.scalar(",", pa.large_string())).to_pylist()
    header = [f"@RELATION openml_task_{task_id}_predictions", "", *(f"@ATTRIBUTE {each}" for each in attributes)]
    return "\n".join([*header, "", "@DATA", *lines, ""])


def _quote_arff(text: str, quote: str) -> str:
    if re.fullmatch(r"[\w.+-]+", text, re.ASCII):
        return text
    for character, escaped in (("\\", "\\\\"), (quote, "\\" + quote), ("\n", "\\n"), ("\r", "\\r"), ("\t", "\\t")):
        text = text.replace(character, escaped)
    return quote + text + quote
