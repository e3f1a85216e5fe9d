"""Train the meta-model, and calibrate it on held-out dataset families."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_limits

from fsmeta.exceptions import InputError
from fsmeta.execution.pool import resolve_job_count
from fsmeta.meta.calibration import fit_calibration
from fsmeta.meta.dataset import MetaDataset
from fsmeta.meta.decision import mask_unusable_gains
from fsmeta.meta.inputs import build_inputs, compute_gain_scale
from fsmeta.meta.model import MetaModel
from fsmeta.meta.model_profiles import get_model_profile
from fsmeta.meta.predictor import Predictor
from fsmeta.meta.training_index import build_training_index

PARTITION_COUNT = 4
TREE_COUNT = 100
BOOSTER_PARAMETERS = {
    "objective": "huber",
    "alpha": 2.0,
    "learning_rate": 0.04,
    "num_leaves": 8,
    "min_data_in_leaf": 300,
    "feature_fraction": 0.4,
    "max_bin": 31,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}


def train_meta_model(dataset: MetaDataset, jobs: int | None = None) -> MetaModel:
    # One thread per fit makes floating-point sums independent of the core count.
    with threadpool_limits(1), ThreadPoolExecutor(resolve_job_count(jobs)) as pool:
        fitted = pool.map(lambda label: fit_calibrated_predictor(dataset.select_model(label), label), dataset.models)
        return MetaModel(dict(zip(dataset.models, fitted, strict=True)), build_training_index(dataset))


def fit_calibrated_predictor(dataset: MetaDataset, label: str, excluded_groups: Sequence[str] = ()) -> Predictor:
    """Fit a predictor to all of `dataset`, and calibrate it on forecasts for held-out families."""
    predictor, partitions = fit_predictor(dataset, label, excluded_groups), partition_families(dataset.folds["family"])
    forecasts = fit_out_of_fold(dataset, label, partitions, excluded_groups)[1]
    return replace(predictor, calibration=fit_calibration(dataset, label, predictor.landmarkers[0], forecasts))


def partition_families(families: pd.Series) -> np.ndarray:
    """Return a seeded partition number for each row, the same for all rows of a family."""
    distinct, codes = np.unique(families.to_numpy(str), return_inverse=True)
    return (np.random.default_rng(0).permutation(len(distinct)) % PARTITION_COUNT)[codes]


def fit_out_of_fold(
    dataset: MetaDataset, label: str, partitions: np.ndarray, excluded_groups: Sequence[str]
) -> tuple[dict[int, Predictor], np.ndarray]:
    """Hold out each partition in turn. Return the predictors and their forecasts, NaN if there is one partition."""
    predictors, forecasts = {}, np.full_like(dataset.gains[label], np.nan)
    for partition in np.unique(partitions) if np.ptp(partitions) else ():
        is_test = partitions == partition
        predictors[partition] = fit_predictor(dataset.take_folds(~is_test), label, excluded_groups)
        forecasts[is_test] = predictors[partition].predict_gains(dataset.meta_features.take_rows(is_test))
    return predictors, forecasts


def fit_predictor(dataset: MetaDataset, label: str, excluded_groups: Sequence[str] = ()) -> Predictor:
    """Fit an uncalibrated predictor to the result of `MetaDataset.select_model(label)`."""
    model, meta_features = dataset.models[label], dataset.meta_features
    candidates, preferred = meta_features.candidates, get_model_profile(model["name"]).get_landmarkers(dataset.task)
    usable = np.isfinite(mask_unusable_gains(dataset.gains[label], meta_features))
    if not usable.any():
        raise InputError(f"No selector dropped a column for {label}, so there is nothing to learn.")
    complete = {name for name, values in meta_features.candidate_features.items() if np.isfinite(values[usable]).all()}
    if not (landmarkers := [name for name in preferred if f"{name}_gain" in complete]):
        raise InputError(f"No landmarker of {label} is in every meta-dataset. Run `fsmeta meta build` again.")
    gains, others = build_inputs(meta_features, landmarkers, excluded_groups)
    inputs, scale = gains | others, compute_gain_scale(meta_features, landmarkers[0])
    X, y = np.stack(list(inputs.values()), axis=-1)[usable], (dataset.gains[label] / scale)[usable]

    # Down-weight candidates that select the same subset, and those whose loss is too large to affect a decision.
    duplicate_counts = others["agreement"] * len(candidates)
    excess_loss = np.maximum(-meta_features.candidate_features[f"{landmarkers[0]}_gain"] / scale - 0.5, 0)
    sample_weight = 1 / np.sqrt(duplicate_counts[usable]) / (1 + excess_loss[usable]) ** 2

    ridge = Ridge(100, fit_intercept=False, positive=True).fit(X[:, : len(gains)], y, sample_weight)
    residuals = lightgbm.Dataset(X, y - ridge.predict(X[:, : len(gains)]), weight=sample_weight, feature_name=[*inputs])
    trees, weights = lightgbm.train(BOOSTER_PARAMETERS, residuals, TREE_COUNT).model_to_string(), ridge.coef_.tolist()
    return Predictor(
        model["name"],
        model["settings"],
        candidates,
        landmarkers,
        weights,
        trees,
        excluded_groups=excluded_groups,
        task=dataset.task,
    )
