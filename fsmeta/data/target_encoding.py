"""Cross-fitted, smoothed target encoding of one nominal column (Micci-Barreca, 2001)."""

from typing import NamedTuple

import numpy as np

from fsmeta.data.parsing.row_values import factorize_groups
from fsmeta.data.row_data import RowData
from fsmeta.data.tasks import Task

FOLD_COUNT = 5
MAX_OUTPUTS = 16  # Encoded columns for each nominal column.
_CORRELATION_BOUNDS = (1e-3, 0.9)  # For the fraction of the target's variance that lies between levels.


class EncodingTarget(NamedTuple):
    """The training rows' numeric target, weights and cross-fitting folds."""

    outputs: np.ndarray  # Shape (output_count, row_count).
    weights: np.ndarray
    folds: np.ndarray

    @classmethod
    def from_rows(cls, rows: RowData, task: Task) -> EncodingTarget:
        rows, task = task.make_surrogate(rows)
        classes, y = task.encode_target(rows.y)
        outputs = y[None] if task.is_regression else _make_class_codebook(len(classes))[:, y]
        weights = np.ones(len(y)) if rows.sample_weight is None else rows.sample_weight
        if (units := factorize_groups(rows.groups)) is None:
            units = np.arange(len(y))
        return cls(outputs, weights, np.random.default_rng(0).permutation(units.max() + 1)[units] % FOLD_COUNT)


class LevelEffects(NamedTuple):
    """Each level's shrunken deviation from the mean target, scaled to a total variance of 1 in the training rows."""

    table: np.ndarray  # Shape (output_count, level_count + 2): the levels, then an unseen level, then a missing value.
    smoothing: np.ndarray  # The weight of the prior, for each output.
    scale: float

    @classmethod
    def from_column(cls, values: np.ndarray, level_count: int, target: EncodingTarget) -> LevelEffects:
        codes, code_count = _convert_to_codes(values, level_count + 2), level_count + 2
        smoothing = np.array([_estimate_smoothing(codes, output, target.weights) for output in target.outputs])
        unscaled = cls(_compute_effects(codes, code_count, target.outputs, target.weights, smoothing), smoothing, 1.0)
        # If no level occurs in two folds, a model can learn nothing about the column, and it is encoded as zeros.
        scale = float(np.sqrt(unscaled.encode_out_of_fold(values, target).var(axis=1).sum())) or np.inf
        return cls(unscaled.table / scale, smoothing, scale)

    def encode_values(self, values: np.ndarray) -> np.ndarray:
        """Encode new rows, with the statistics of all training rows."""
        return self.table[:, _convert_to_codes(values, self.table.shape[1])]

    def encode_out_of_fold(self, values: np.ndarray, target: EncodingTarget) -> np.ndarray:
        """Encode each training row with the statistics of the other folds, so that it does not reveal its target."""
        code_count = self.table.shape[1]
        codes, encoded = _convert_to_codes(values, code_count), np.empty(target.outputs.shape)
        for fold in range(FOLD_COUNT):
            is_held_out = target.folds == fold
            table = _compute_effects(codes, code_count, target.outputs, target.weights * ~is_held_out, self.smoothing)
            encoded[:, is_held_out] = table[:, codes[is_held_out]] / self.scale
        return encoded


def _make_class_codebook(class_count: int) -> np.ndarray:
    """Return the outputs of each class: indicators, or beyond `MAX_OUTPUTS` classes a fixed random projection."""
    if class_count > MAX_OUTPUTS:
        return np.random.default_rng(0).standard_normal((MAX_OUTPUTS, class_count))
    return np.eye(class_count)[1 if class_count == 2 else 0 :]


def _convert_to_codes(values: np.ndarray, code_count: int) -> np.ndarray:
    return np.nan_to_num(values, nan=code_count - 1).astype(np.intp)


def _compute_effects(
    codes: np.ndarray, code_count: int, outputs: np.ndarray, weights: np.ndarray, smoothing: np.ndarray
) -> np.ndarray:
    if not weights.any():
        return np.zeros((len(outputs), code_count))
    sums = [np.bincount(codes, weights * _center_output(output, weights), code_count) for output in outputs]
    return np.array(sums) / (np.bincount(codes, weights, code_count) + smoothing[:, None])


def _center_output(output: np.ndarray, weights: np.ndarray) -> np.ndarray:
    offsets = output - output[weights.argmax()]  # Keeps a constant output exactly zero.
    return offsets - np.average(offsets, weights=weights)


def _estimate_smoothing(codes: np.ndarray, output: np.ndarray, weights: np.ndarray) -> float:
    """Estimate the ratio of the variance within levels to that between them by one-way ANOVA, in units of weight."""
    if not (total := weights.sum()):
        return 1.0
    residuals, typical_weight = _center_output(output, weights), weights @ weights / total
    level_weights = np.bincount(codes, weights)
    divisors = np.where(level_weights > 0, level_weights, np.inf)
    variance = weights @ residuals**2 / total
    between_squares = (np.bincount(codes, weights * residuals) ** 2 / divisors).sum()
    # The expectation of `between_squares` is `noise_factor * within variance + signal_factor * between variance`.
    noise_factor = (np.bincount(codes, weights**2) / divisors).sum() - typical_weight
    signal_factor = total - level_weights @ level_weights / total
    divisor = variance * (signal_factor - noise_factor)
    estimate = (between_squares - variance * noise_factor) / divisor if divisor > 0 else 0.0
    correlation = np.clip(estimate, *_CORRELATION_BOUNDS)
    return float(typical_weight * (1 - correlation) / correlation)
