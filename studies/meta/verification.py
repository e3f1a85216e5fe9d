"""Learn the weights that combine a forecast with verified gains: see fsmeta/advise/posterior.py.

python studies/meta/verification.py DATA_DIR   verify on the datasets, resuming, and write verification.parquet
python studies/meta/verification.py            fit the weights to verification.parquet
"""

import sys
import warnings
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from fsmeta.advise.forecast.forecaster import Forecaster
from fsmeta.advise.forecast.posterior import FOLD_COUNT, PosteriorWeights, compute_posterior
from fsmeta.advise.models import resolve_models
from fsmeta.advise.problem import SelectionProblem
from fsmeta.data.column_space import ColumnSpace
from fsmeta.data.tasks import CLASSIFICATION
from fsmeta.evaluation.scoring import resolve_scorer
from fsmeta.evaluation.subset_evaluator import SubsetEvaluator
from fsmeta.meta.dataset import MetaDataset
from fsmeta.meta.decision import is_worth_dropping
from fsmeta.meta.predictor import build_probability_terms
from fsmeta.meta.training import partition_families
from fsmeta.storage import write_atomically
from fsmeta.validation.holdout import Validation
from fsmeta.validation.protocol import SEED, iter_outer_folds, prepare_dataset

DIRECTORY = Path(__file__).parent
RECORDS_PATH = DIRECTORY / "verification.parquet"
FAMILY_COUNT, PADDED_INTERVAL, MAX_COLUMNS = 100, 5, 100  # One table from each family; every fifth is padded.
FAST_MODELS = [
    *("naive-bayes", "knn", "tree", "logistic"),
    GaussianNB(),
    KNeighborsClassifier(15, weights="distance"),
    DecisionTreeClassifier(max_depth=4),
    LogisticRegression(alpha=20.0),
]
SLOW_MODELS = [
    *("lightgbm", "svm"),
    SVC(C=10),
    LGBMClassifier(n_estimators=60, num_leaves=8, min_child_samples=10),
    ExtraTreesClassifier(25),
]
MODELS_BY_FOLD = [FAST_MODELS + SLOW_MODELS, FAST_MODELS]
PROBABILITY_COLUMNS = [f"probability_weight_{index}" for index in range(3)]
HUBER_SCALE = 3  # In forecast spreads. One fold's test gain has heavy tails.
GAIN_COLUMNS = [f"gain_{fold}" for fold in range(FOLD_COUNT)]


def verify_dataset(name, family, shuffled_copies, data_directory, meta_model):
    """Return each shortlisted candidate's forecast, its gain in each inner fold, and its gain on the test rows."""
    warnings.simplefilter("ignore")
    max_columns, rows = MAX_COLUMNS // (1 + shuffled_copies), []
    prepared = prepare_dataset(name, data_directory, CLASSIFICATION, max_columns, shuffled_copies)
    known = {model: (model, predictor.settings) for model, predictor in meta_model.predictors.items()}
    for (fold_index, fold), requested in zip(iter_outer_folds(prepared), MODELS_BY_FOLD, strict=False):
        models, scorer = (
            resolve_models(requested, known, meta_model.predictors, CLASSIFICATION, SEED),
            resolve_scorer(None, fold.train),
        )
        forecaster = Forecaster(
            fold.train, SelectionProblem(models, scorer, ColumnSpace(fold.train.columns.names), SEED)
        )
        list(islice(forecaster.iter_verification_steps(np.inf), FOLD_COUNT * len(models)))
        options = {"has_importances": True, "has_default_score": True}
        evaluator = SubsetEvaluator(fold.train, (fold.test, fold.test_rows), fold.n_classes, scorer, **options)
        for model, advisor in forecaster.advisors.items():
            if not (verifier := advisor.verifier):
                continue
            test_gains, fold_gains = verifier.score_fold(evaluator)[0], np.array(verifier.fold_gains)[:FOLD_COUNT, 0]
            for rank, (index, candidate) in enumerate(verifier.shortlist.items()):
                row = {"dataset": name, "family": family, "padded": shuffled_copies > 0, "fold": fold_index}
                row |= {"model": model, "is_exact": verifier.is_exact, "rank": rank, "selector": candidate.selector}
                row |= {"prior": advisor.forecast.gain[0, index], "spread": advisor.forecast.spread[0, index]}
                row |= {"has_signal": advisor.has_signal(), "test_gain": test_gains[rank]}
                row |= dict(zip(PROBABILITY_COLUMNS, advisor.predictor.calibration.probability_weights, strict=True))
                rows.append(row | dict(zip(GAIN_COLUMNS, fold_gains[:, rank], strict=False)))
    return pd.DataFrame(rows)


def collect_records(data_directory):
    """Verify with forecasts from meta-models that were trained without each dataset's family."""
    validation = Validation(MetaDataset.load(DIRECTORY / "dataset"))
    records = pd.read_parquet(RECORDS_PATH) if RECORDS_PATH.is_file() else pd.DataFrame({"dataset": []})
    folds = validation.dataset.folds
    folds = folds[~folds["augmented"] & (validation.dataset.meta_features.measures["rows"] <= 1000)]
    sample = folds.sample(frac=1, random_state=SEED).drop_duplicates("family")[:FAMILY_COUNT]
    meta_models = {family: model for families, model in validation.iter_meta_models() for family in families}
    jobs = [
        delayed(verify_dataset)(name, family, 4 * (index % PADDED_INTERVAL == 0), data_directory, meta_models[family])
        for index, (name, family) in enumerate(zip(sample["dataset"], sample["family"], strict=True))
        if name not in set(records["dataset"])
    ]
    for frame in Parallel(-1, return_as="generator")(jobs):
        records = pd.concat([records, frame], ignore_index=True) if len(records) else frame
        with write_atomically(RECORDS_PATH) as temporary_path:
            records.to_parquet(temporary_path, compression="zstd")


def apply_weights(records, weights):
    prior, spread = records["prior"].to_numpy(float), records["spread"].to_numpy(float)
    return compute_posterior(prior, spread, records[GAIN_COLUMNS].to_numpy(float).T, weights)


def fit_weights(records):
    """Minimize the pseudo-Huber loss between the posterior and the gain on the test rows."""

    def compute_loss(logarithms):
        errors = records["test_gain"] - apply_weights(records, PosteriorWeights(*np.exp(logarithms)))[0]
        return np.mean(np.hypot(1, errors / records["spread"] / HUBER_SCALE))

    result = minimize(compute_loss, np.zeros(2), bounds=[(-3, 3)] * 2)
    return PosteriorWeights(*np.exp(result.x).round(2).tolist())


def score_decisions(records, gain, spread):
    """Return the test gain in points of each decision that `gain` and `spread` lead to."""
    records = records.assign(gain=gain, spread=spread)
    best = records.loc[records.groupby(["family", "fold", "model"])["gain"].idxmax()]
    terms = build_probability_terms(best["gain"].to_numpy(), best["spread"].to_numpy())
    probability = expit((terms * best[PROBABILITY_COLUMNS].to_numpy()).sum(axis=1))
    drops = is_worth_dropping(best["gain"], probability, CLASSIFICATION) & best["has_signal"]
    return best.assign(gain=100 * best["test_gain"] * drops).set_index(["family", "fold", "model"])["gain"]


def print_weights(records):
    """Print the weights, and each model's mean gain with weights that were fitted without its families."""
    outcomes = []
    for is_exact, rows in records.groupby("is_exact"):
        print("EXACT_WEIGHTS" if is_exact else "INEXACT_WEIGHTS", fit_weights(rows))
        for _, held_out in rows.groupby(partition_families(rows["family"])):
            posterior = apply_weights(held_out, fit_weights(rows.drop(held_out.index)))
            pairs = {"forecast": (held_out["prior"], held_out["spread"]), "verified": posterior}
            outcomes.append(pd.DataFrame({name: score_decisions(held_out, *pair) for name, pair in pairs.items()}))
    gains = pd.concat(outcomes).groupby(["model", "family"]).mean().eval("change = verified - forecast")
    print(gains.groupby("model").agg(["mean", "sem"]).round(2))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        collect_records(Path(sys.argv[1]))
    print_weights(pd.read_parquet(RECORDS_PATH).dropna(subset="test_gain"))
