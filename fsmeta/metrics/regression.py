"""Regression metrics. They equal scikit-learn's, except that R² is NaN for a constant target."""

import numpy as np


def compute_scores(y: np.ndarray, predicted: np.ndarray, sample_weight: np.ndarray | None = None) -> dict[str, float]:
    errors = predicted - y
    return {
        "r2": compute_r2(y, predicted, sample_weight),
        "rmse": float(np.sqrt(np.average(errors**2, weights=sample_weight))),
        "mae": float(np.average(np.abs(errors), weights=sample_weight)),
    }


def compute_r2(y: np.ndarray, predicted: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    weights = np.ones(len(y)) if sample_weight is None else sample_weight
    shifted = y - y[0]  # A constant target then has a variance of exactly zero.
    total = weights @ (shifted - weights @ shifted / weights.sum()) ** 2
    return float(1 - weights @ (predicted - y) ** 2 / total) if total > 0 else np.nan
