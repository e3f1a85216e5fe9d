"""Compare the robust encoding with the plain one on real tables.

    python benchmarks/encoding.py CORPUS rates            # the tables with sentinel codes or outliers
    python benchmarks/encoding.py CORPUS scores           # paired scores of cheap models on the tables that differ
    python benchmarks/encoding.py CORPUS extrapolation    # the linear model's cross-validated R² against fresh rows

CORPUS holds data/*.parquet, and regression/ with data/*.parquet and manifest.csv. The target is the last column.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from measurement import MAX_FRESH_ROWS, list_tables

from fsmeta import models
from fsmeta.data.feature_matrix import to_feature_matrix
from fsmeta.data.outliers import compute_inlier_ranges
from fsmeta.data.plain_features import PlainFeatures
from fsmeta.data.row_data import RowData
from fsmeta.data.sentinels import find_sentinels, mask_sentinels
from fsmeta.data.splits import Split
from fsmeta.data.tasks import get_task
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.fold import Fold

MODELS = {"classification": ("naive-bayes", "knn", "tree", "logistic"), "regression": ("knn", "tree", "linear")}
MAX_ROWS, MAX_COLUMNS, MAX_CLASSES = 1000, 200, 10


def read_training_sets(path, task):
    """Return a training set of the table for each encoding."""
    frame = pd.read_parquet(path)
    target = frame.pop("target" if task == "regression" else "class")
    features = to_feature_matrix(frame[target.notna()])
    rows = RowData(target.dropna().to_numpy(float) if task == "regression" else pd.factorize(target.dropna())[0])
    variants = {
        "plain": PlainFeatures.from_features(features),
        "robust": mask_sentinels(features, find_sentinels(features)),
    }
    return {name: TrainingSet(columns, rows, get_task(task)) for name, columns in variants.items()}


def score_splits(training_set, splits, model_names):
    """Return each model's mean AUC or R², in points."""
    task, columns, scores = training_set.task, np.arange(training_set.width), []
    for fold in (Fold(training_set, split) for split in splits):
        predictions = [fold.fit_predict(models.make(name, task.name), columns) for name in model_names]
        scores.append([fold.compute_scores(each)[task.default_metric] for each in predictions])
    return 100 * np.nanmean(scores, axis=0)


def iter_score_changes(directory, task):
    manifest = pd.read_csv(directory / "manifest.csv")
    manifest = manifest[(manifest["features"] <= MAX_COLUMNS) & (manifest.get("classes", 0) <= MAX_CLASSES)]
    for name in manifest.sample(frac=1, random_state=0).drop_duplicates("family")["name"]:
        variants = read_training_sets(directory / "data" / f"{name}.parquet", task)
        indices = get_task(task).subsample_indices(variants["plain"].y, MAX_ROWS, 0)
        plain, robust = (each.take_rows(indices) for each in variants.values())
        by_column = robust.columns.values.T
        has_outliers = compute_inlier_ranges(by_column, robust.columns.n_levels == 0)[2].any()
        if has_outliers or np.isnan(by_column).any():
            splits = plain.splits(5, 0)
            # R² has no lower bound, so one table would otherwise decide the mean.
            scores = [score_splits(each, splits, MODELS[task]).clip(min=0) for each in (plain, robust)]
            changes = scores[1] - scores[0]
            kind = "outliers" if has_outliers else "missing values only"
            yield {"table": name, "kind": kind} | dict(zip(MODELS[task], changes, strict=True))


def print_score_changes(corpus):
    for task, directory in (("classification", corpus), ("regression", corpus / "regression")):
        changes = pd.DataFrame(iter_score_changes(directory, task)).set_index(["kind", "table"])
        changes["mean"] = changes.mean(axis=1)
        print(f"{task}: robust minus plain, in points")
        for kind, rows in (*changes.groupby("kind"), ("all", changes)):
            print(kind, rows.agg(["count", "mean", "sem", "median", "min"]).round(2), sep="\n")
        print(changes.nsmallest(5, "mean").round(1), flush=True)


def iter_extrapolation_errors(directory, seed_count):
    for name in list_tables(directory, 40):
        variants = read_training_sets(directory / "data" / f"{name}.parquet", "regression")
        for seed, (encoding, full_set) in product(range(seed_count), variants.items()):
            order = np.random.default_rng(seed).permutation(full_set.n_rows)
            split = Split(np.sort(order[:MAX_ROWS]), order[MAX_ROWS:][:MAX_FRESH_ROWS])
            train = full_set.take_rows(split.train)
            (measured,) = score_splits(train, train.splits(5, seed), ["linear"])
            (fresh,) = score_splits(full_set, [split], ["linear"])
            yield {"table": name, "seed": seed, "encoding": encoding, "measured": measured, "fresh": fresh}


def print_extrapolation_errors(corpus, seed_count):
    outcomes = pd.DataFrame(iter_extrapolation_errors(corpus / "regression", seed_count))
    outcomes["error"] = (outcomes["measured"] - outcomes["fresh"]).abs()
    outcomes["over 100"] = outcomes["error"] > 100
    summary = {"error": ["count", "median", "mean", "max"], "over 100": "sum", "fresh": "mean"}
    print(outcomes.groupby("encoding").agg(summary).round(1))
    print(outcomes[outcomes["error"] > 30].round(1).to_string(index=False))


def print_rates(corpus):
    counts = []
    for path in sorted(corpus.glob("**/*.parquet")):
        features = to_feature_matrix(pd.read_parquet(path))
        sentinels, is_numeric = find_sentinels(features), features.n_levels == 0
        has_outliers = compute_inlier_ranges(mask_sentinels(features, sentinels).values.T, is_numeric)[2]
        counts.append({"numeric": is_numeric.sum(), "sentinels": len(sentinels), "outliers": has_outliers.sum()})
        if sentinels:
            print(path.stem, {features.names[column]: codes for column, codes in sentinels.items()})
    counts = pd.DataFrame(counts)
    print(f"{len(counts)} tables", pd.DataFrame({"tables": (counts > 0).sum(), "columns": counts.sum()}), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("measurement", choices=["rates", "scores", "extrapolation"])
    parser.add_argument("--seeds", type=int, default=4)
    arguments = parser.parse_args()
    if arguments.measurement == "rates":
        print_rates(arguments.corpus)
    elif arguments.measurement == "scores":
        print_score_changes(arguments.corpus)
    else:
        print_extrapolation_errors(arguments.corpus, arguments.seeds)


if __name__ == "__main__":
    main()
