"""Direct calls to pymfe's measures.

Its extractor reseeds NumPy's global generator, converts errors to NaN, and has more overhead than the measures cost.
"""

import warnings

import numpy as np
from pymfe.info_theory import MFEInfoTheory
from pymfe.statistical import MFEStatistical

from fsmeta.data.training_set import TrainingSet
from fsmeta.selectors.filters.mdl import get_discretization

MAX_COLUMNS = 32
MAX_MOMENT_COLUMNS = 6  # pymfe calls SciPy once per column for skewness and kurtosis.


def compute_statistical_measures(training_set: TrainingSet, seed: int) -> dict[str, float]:
    """Average each measure over a seeded sample of the non-constant numeric columns; NaN if there are none."""
    standardized = training_set.encoded[:, _sample_numeric_columns(training_set, seed)]
    if not standardized.size:
        return dict.fromkeys(("skewness", "cor"), np.nan)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # An undefined measure is NaN.
        return {
            "skewness": MFEStatistical.ft_skewness(standardized[:, :MAX_MOMENT_COLUMNS]).mean(),
            "cor": MFEStatistical.ft_cor(standardized).mean() if standardized.shape[1] > 1 else np.nan,
        }


def compute_moment_measures(training_set: TrainingSet, seed: int) -> dict[str, float]:
    """Like `compute_statistical_measures`, for the measures that are not inputs of the meta-model."""
    indices, encoding = _sample_numeric_columns(training_set, seed), training_set.encoding
    if not len(indices):
        return dict.fromkeys(("mean", "sd", "kurtosis"), np.nan)
    standardized = training_set.encoded[:, indices]
    raw = standardized * encoding.scale[indices] + encoding.fill[indices]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return {
            "mean": MFEStatistical.ft_mean(raw).mean(),
            "sd": MFEStatistical.ft_sd(raw).mean(),
            "kurtosis": MFEStatistical.ft_kurtosis(standardized[:, :MAX_MOMENT_COLUMNS]).mean(),
        }


def _sample_numeric_columns(training_set: TrainingSet, seed: int) -> np.ndarray:
    """Return the encoded indices of at most MAX_COLUMNS non-constant numeric columns."""
    numeric = np.flatnonzero((training_set.columns.n_levels == 0) & ~training_set.constant)
    return training_set.encoding.starts[np.random.default_rng(seed).permutation(numeric)[:MAX_COLUMNS]]


def compute_information_measures(training_set: TrainingSet) -> dict[str, float]:
    """Compute entropies in bits, from the cached MDL discretization."""
    bins = get_discretization(training_set)
    codes, y, gains = bins.codes.T, training_set.y, bins.info_gain
    class_entropy, has_gain = MFEInfoTheory.ft_class_ent(y), gains.sum() > 0
    return {
        "class_ent": float(class_entropy),
        "attr_ent": float(bins.entropy.mean()),
        "mut_inf": float(gains.mean()),
        "eq_num_attr": MFEInfoTheory.ft_eq_num_attr(codes, y, class_entropy, mut_inf=gains) if has_gain else np.nan,
        "ns_ratio": MFEInfoTheory.ft_ns_ratio(codes, y, bins.entropy, gains) if has_gain else np.nan,
    }
