"""The 40 meta-features of Post, van der Putten and van Rijn (2016), in their five groups."""

from collections.abc import Mapping
from itertools import product

import numpy as np

from fsmeta.data.training_set import TrainingSet, map_class_codes
from fsmeta.evaluation.fold import Fold
from fsmeta.meta.features.extractor import MAX_LANDMARK_CELLS, MAX_LANDMARK_ROWS, subsample_rows
from fsmeta.meta.features.measures import compute_measures
from fsmeta.meta.features.pymfe_adapter import compute_moment_measures
from fsmeta.meta.landmarkers.bayes import BayesLandmarker
from fsmeta.meta.landmarkers.neighbors import NeighborsLandmarker
from fsmeta.meta.landmarkers.tree import StumpLandmarker
from fsmeta.meta.portfolio import CFS, select_subsets
from fsmeta.metrics.classification import compute_auc

FOLD_COUNT = 3

_SCORE_NAMES = ["_".join(pair) for pair in product(("stump", "naive_bayes", "knn"), ("accuracy", "kappa", "roc"))]
GROUPS = {
    "simple": [
        *("rows", "columns", "dimensionality", "default_accuracy", "incomplete_rows", "missing_cells"),
        *("incomplete_share", "missing_share", "numeric_columns", "nominal_columns", "binary_columns"),
        *("majority_rows", "majority_share"),
    ],
    "statistical": ["mean", "sd", "kurtosis", "skewness"],
    "information": ["class_ent", "attr_ent", "mut_inf", "eq_num_attr", "ns_ratio"],
    "landmarkers": _SCORE_NAMES,
    "selection landmarkers": [f"cfs_{name}" for name in _SCORE_NAMES],  # The score with CFS minus that without.
}


def compute_post2016_features(training_set: TrainingSet, seed: int) -> dict[str, float]:
    subsample = subsample_rows(training_set, MAX_LANDMARK_ROWS, MAX_LANDMARK_CELLS, seed)
    return derive_post2016_features(subsample, compute_measures(subsample, training_set.n_rows, seed), seed)


def derive_post2016_features(subsample: TrainingSet, measures: Mapping[str, float], seed: int) -> dict[str, float]:
    """Return the 40 features, given the `measures` that were already computed on `subsample`."""
    row_count, column_count = measures["rows"], measures["columns"]
    features = {
        **measures,
        **compute_moment_measures(subsample, seed),
        "default_accuracy": measures["majority_share"],
        "majority_rows": measures["majority_share"] * row_count,
        "incomplete_rows": measures["incomplete_share"] * row_count,
        "missing_cells": measures["missing_share"] * row_count * column_count,
        "numeric_columns": (1 - measures["nominal_share"]) * column_count,
        "nominal_columns": measures["nominal_share"] * column_count,
        "binary_columns": measures["binary_share"] * column_count,
    }
    fold_scores = [_score_landmarkers(Fold(subsample, split), seed) for split in subsample.splits(FOLD_COUNT, seed)]
    with_all_columns, with_cfs = np.ma.masked_invalid(fold_scores).mean(axis=0).filled(np.nan)
    features |= zip(GROUPS["landmarkers"], with_all_columns, strict=True)
    features |= zip(GROUPS["selection landmarkers"], with_cfs - with_all_columns, strict=True)
    return {name: float(features[name]) for names in GROUPS.values() for name in names}


def _score_landmarkers(fold: Fold, seed: int) -> np.ndarray:
    """Return the nine scores with all columns, and with those that CFS selects on the fold's training rows."""
    if fold.train.n_classes < 2:
        return np.full((2, len(_SCORE_NAMES)), np.nan)
    y, scores = map_class_codes(fold.train.classes, fold.test_y), []
    landmarkers = (StumpLandmarker(fold), BayesLandmarker(fold), NeighborsLandmarker(fold))
    priors = np.tile(np.bincount(fold.train.y).astype(float), (len(y), 1))
    for subset in (np.arange(fold.train.width), *select_subsets([CFS], fold.train, seed)):
        indices = fold.train.encoding.get_encoded_indices(subset)
        scores.append([_compute_scores(y, each(indices)[0] if len(subset) else priors) for each in landmarkers])
    return np.reshape(scores, (2, -1))


def _compute_scores(y: np.ndarray, confidences: np.ndarray) -> tuple[float, float, float]:
    """Return accuracy, Cohen's kappa and AUC, without the per-call input validation of scikit-learn's metrics."""
    predicted = confidences.argmax(axis=1)
    accuracy = np.mean(predicted == y)
    expected = sum(np.mean(predicted == label) * np.mean(y == label) for label in range(confidences.shape[1]))
    return accuracy, (accuracy - expected) / (1 - expected) if expected < 1 else np.nan, compute_auc(y, confidences)
