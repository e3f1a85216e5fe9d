"""Meta-features that describe a whole dataset. Their names belong to the file formats."""

import numpy as np

from fsmeta.data.row_data import RowData
from fsmeta.data.training_set import TrainingSet
from fsmeta.meta.features.pymfe_adapter import compute_information_measures, compute_statistical_measures
from fsmeta.selectors.filters.mdl import get_discretization


def compute_measures(subsample: TrainingSet, total_row_count: int, seed: int) -> dict[str, float]:
    """Estimate the measures of a dataset with `total_row_count` rows from `subsample`."""
    is_missing, level_counts = np.isnan(subsample.columns.values), subsample.columns.n_levels
    discretization = get_discretization(subsample if subsample.task.has_classes else _bin_target(subsample))
    return {
        "rows": total_row_count,
        "surveyed_rows": subsample.n_rows,
        "columns": subsample.width,
        "dimensionality": subsample.width / total_row_count,
        "missing_share": is_missing.mean(),
        "incomplete_share": is_missing.any(axis=1).mean(),
        "nominal_share": (level_counts > 0).mean(),
        "binary_share": (level_counts == 2).mean(),
        **compute_statistical_measures(subsample, seed),
        **_TARGET_MEASURES[subsample.task.name](subsample),
        "uninformative_share": (discretization.info_gain <= 0).mean(),
        "best_gain": np.maximum(discretization.info_gain, discretization.first_cut_gain).max(),
    }


def _compute_class_measures(subsample: TrainingSet) -> dict[str, float]:
    class_counts = np.bincount(subsample.y)
    return {
        "classes": subsample.n_classes,
        "majority_share": class_counts.max() / subsample.n_rows,
        "minority_rows": class_counts.min(),
        **compute_information_measures(subsample),
    }


def _compute_regression_measures(subsample: TrainingSet) -> dict[str, float]:
    standardized = (subsample.y - subsample.y.mean()) / (subsample.y.std() or 1.0)
    return {
        "target_skewness": np.log1p(abs(np.mean(standardized**3))),
        # The row count over the kurtosis: about how many rows determine the variance, and thus R².
        "effective_rows": subsample.n_rows / max(np.mean(standardized**4), 1),
        "encoded_dimensionality": subsample.encoded.shape[1] / subsample.n_rows,
        # The largest fraction of a column's variance that is due to one row. Linear models extrapolate on such rows.
        "leverage": max(subsample.encoded.max(), -subsample.encoded.min()) ** 2 / subsample.n_rows,
    }


_TARGET_MEASURES = {"classification": _compute_class_measures, "regression": _compute_regression_measures}


def _bin_target(subsample: TrainingSet) -> TrainingSet:
    """Return a classification set whose classes are the quartiles of the target. Equal values share a class."""
    quartiles = np.quantile(subsample.y, [0.25, 0.5, 0.75])
    codes = np.searchsorted(quartiles, subsample.y, "left") + np.searchsorted(quartiles, subsample.y, "right")
    return TrainingSet(subsample.columns, RowData((codes + 1) // 2))
