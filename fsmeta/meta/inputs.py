"""The meta-model's inputs for each candidate. Stored models refer to them by name, so a name keeps its meaning."""

from collections.abc import Collection, Sequence

import numpy as np

from fsmeta.meta.features.extractor import MetaFeatures
from fsmeta.meta.scores import compute_z_score

# The dataset measures that are inputs, by group. Raw means and deviations are not: forecasts must not depend on units.
# A model uses those that its task has.
MEASURES = {
    "simple": (
        "rows",
        "surveyed_rows",
        "columns",
        "classes",
        "minority_rows",
        "effective_rows",
        "target_skewness",
        "encoded_dimensionality",
        "leverage",
    ),
    "pymfe": ("skewness", "cor", "class_ent"),
    "relevance": ("uninformative_share",),
}
OUT_OF_FOLD, FITTED, AVERAGES = "honest landmarkers", "fitted landmarkers", "averages of landmarkers"
GROUPS = (*MEASURES, OUT_OF_FOLD, FITTED, AVERAGES)
EPSILON = 1e-3  # A negligible gain, which keeps logarithms and ratios finite.

type Inputs = dict[str, np.ndarray]  # Each of shape (datasets, candidates).


def build_inputs(
    meta_features: MetaFeatures, landmarkers: Sequence[str], excluded_groups: Collection[str] = ()
) -> tuple[Inputs, Inputs]:
    """Return the landmarkers' scaled gains, in which the forecast is roughly linear, and the other inputs."""
    features, measures, candidates = meta_features.candidate_features, meta_features.measures, meta_features.candidates
    selectors = np.unique([candidate.selector + candidate.settings for candidate in candidates], return_inverse=True)[1]
    sizes = np.unique([candidate.size for candidate in candidates], return_inverse=True)[1]
    same_selector, same_size = selectors[:, None] == selectors, sizes[:, None] == sizes
    same_subset = features["subset"][:, :, None] == features["subset"][:, None, :]
    counts, primary = features["count"], landmarkers[0]

    gains: Inputs = {}
    others: Inputs = {"share": counts / measures["columns"][:, None], "count": counts, "overlap": features["overlap"]}
    others |= {"selector": selectors, "agreement": same_subset.mean(axis=2)}
    for name in landmarkers:
        out_of_fold, fitted = features[f"{name}_gain"], features[f"{name}_fitted"]
        others[meta_features.get_score_name(name)] = meta_features.get_score(name)[:, None]
        if OUT_OF_FOLD not in excluded_groups:
            gains[f"{name}_gain"] = out_of_fold
        if FITTED not in excluded_groups:
            gains[f"{name}_fitted"] = fitted
        if AVERAGES not in excluded_groups:
            gains[f"{name}_by_size"] = _average_matching(out_of_fold, same_size)
            if name == primary:
                gains[f"{name}_by_selector"] = _average_matching(out_of_fold, same_selector)
                gains[f"{name}_by_subset"] = _average_matching(out_of_fold, same_subset)
                gains[f"{name}_fitted_by_size"] = _average_matching(fitted, same_size)
    others[f"{primary}_spread"] = features[f"{primary}_spread"]
    others["signal"] = compute_signal(meta_features, landmarkers)[:, None]
    for group, names in MEASURES.items():
        others |= {name: measures[name][:, None] for name in names if name in measures and group not in excluded_groups}
    scale = compute_gain_scale(meta_features, primary)
    scaled_gains = {name: values / scale for name, values in gains.items()}
    return scaled_gains, {name: np.broadcast_to(values, counts.shape) for name, values in others.items()}


def compute_gain_scale(meta_features: MetaFeatures, landmarker: str) -> np.ndarray:
    """Return each dataset's typical gain. Gains are modeled in this unit, so that noisy datasets do not dominate."""
    noise = np.ma.masked_invalid(meta_features.candidate_features[f"{landmarker}_spread"]).mean(axis=1).filled(0)
    return (noise + 5 * EPSILON)[:, None] * 2 / 3


def compute_signal(meta_features: MetaFeatures, landmarkers: Sequence[str]) -> np.ndarray:
    """Return the z-score of the best out-of-fold score under the null hypothesis of uninformative columns."""
    features = meta_features.candidate_features
    scores = [
        meta_features.get_score(name) + np.fmax.reduce(features[f"{name}_gain"], 1, initial=0) for name in landmarkers
    ]
    return compute_z_score(np.max(scores, axis=0), meta_features.measures["chance_spread"], meta_features.task)


def _average_matching(values: np.ndarray, matches: np.ndarray) -> np.ndarray:
    """Return, for each candidate, the mean of the finite `values` of the candidates in its row of `matches`."""
    finite = np.isfinite(values)
    totals, counts = ((matches @ term[:, :, None])[:, :, 0] for term in (np.where(finite, values, 0), 1.0 * finite))
    return totals / np.maximum(counts, 1)
