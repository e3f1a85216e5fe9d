"""Predict from meta-features whether CFS helps: the paper's Table 3, its Nemenyi test and its tree for the MLP."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import accuracy_score, roc_auc_score
from sklearn.model_selection import GroupKFold, StratifiedKFold, cross_val_predict
from sklearn.tree import DecisionTreeClassifier, export_text

from fsmeta.meta.features.post2016 import GROUPS
from fsmeta.metrics.bootstrap import draw_family_weights
from fsmeta.metrics.classification import compute_auc
from fsmeta.report import Benchmark
from fsmeta.report.comparison import Ranking
from fsmeta.report.rank_figures import critical_difference
from fsmeta.report.svg import to_svg

STUDY_DIRECTORY = Path(__file__).parent
POOLED = "pooled"
SCHEMES = ("rows", "families")  # What the meta-model's folds hold out.

_BASE_FEATURES = [*GROUPS["simple"], *GROUPS["statistical"], *GROUPS["information"]]
SETS = {
    "simple": GROUPS["simple"],
    "no landmarkers": _BASE_FEATURES,
    "default landmarkers": [*_BASE_FEATURES, *GROUPS["landmarkers"]],
    "selection landmarkers": [*_BASE_FEATURES, *GROUPS["selection landmarkers"]],
    "all": [*_BASE_FEATURES, *GROUPS["landmarkers"], *GROUPS["selection landmarkers"]],
}

FOLDS, BOOTSTRAP_COUNT = 10, 300
# Weka's forest samples about log2(column count) columns per split.
FOREST = RandomForestClassifier(100, criterion="entropy", max_features="log2", random_state=0)
TREE = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=6, min_samples_leaf=0.05, random_state=0)


def build_meta_dataset(benchmark: Benchmark, features: pd.DataFrame) -> pd.DataFrame:
    """Return one row per dataset and classifier: `family`, whether CFS `helps`, and the meta-features."""
    gains = {model: comparison.gains()["cfs"].dropna() for model, comparison in benchmark.by_model.items()}
    pairs = (pd.concat(gains, names=["model"]) > 0).rename("helps").reset_index()
    return pairs.join(benchmark.metadata.datasets["family"], on="dataset").join(features, on="dataset", how="inner")


def predict_out_of_fold(estimator: BaseEstimator, pairs: pd.DataFrame, features: list[str], scheme: str) -> np.ndarray:
    """Predict the probability that CFS helps, holding out rows or families according to `scheme`."""
    X = pairs[features]
    if pairs["model"].nunique() > 1:
        X = X.join(pd.get_dummies(pairs["model"]))
    folds, groups = (GroupKFold, pairs["family"]) if scheme == "families" else (StratifiedKFold, None)
    splitter = folds(FOLDS, shuffle=True, random_state=0)
    return cross_val_predict(estimator, X, pairs["helps"], groups=groups, cv=splitter, method="predict_proba")[:, 1]


def evaluate_forest(pairs: pd.DataFrame, features: list[str], scheme: str) -> dict[str, float]:
    """Return the forest's AUC, and its standard error from a bootstrap of families."""
    probabilities = predict_out_of_fold(FOREST, pairs, features, scheme)
    weights = draw_family_weights(pairs["family"], BOOTSTRAP_COUNT, seed=0)
    helps, confidences = pairs["helps"].to_numpy(np.int64), np.column_stack([1 - probabilities, probabilities])
    resampled = [compute_auc(helps.repeat(counts), confidences.repeat(counts, axis=0)) for counts in weights]
    return {"auc": roc_auc_score(helps, probabilities), "error": np.nanstd(resampled, ddof=1)}


def compute_table_3(pairs: pd.DataFrame) -> pd.DataFrame:
    partitions = {**dict(list(pairs.groupby("model", sort=False))), POOLED: pairs}
    return pd.DataFrame(
        {"held_out": scheme, "partition": partition, "features": name} | evaluate_forest(rows, features, scheme)
        for scheme in SCHEMES
        for partition, rows in partitions.items()
        for name, features in SETS.items()
    )


def by_partition(table: pd.DataFrame, scheme: str) -> pd.DataFrame:
    """Pivot Table 3 to the paper's layout: partitions by sets of meta-features."""
    return table[table["held_out"] == scheme].pivot_table("auc", "partition", "features", sort=False)


def measure_row_overlap_bias(benchmark: Benchmark, features: pd.DataFrame) -> pd.DataFrame:
    """Measure the optimistic bias from computing the meta-features and the label on the same rows."""
    large_datasets = features.loc["other"].index
    return pd.DataFrame(
        {"measured_on": measured_on, "features": name, "datasets": len(large_datasets)}
        | evaluate_forest(
            build_meta_dataset(benchmark, features.loc[measured_on].loc[large_datasets]), SETS[name], "families"
        )
        for name in ("no landmarkers", "all")
        for measured_on in ("scored", "other")
    )


def describe_tree(pairs: pd.DataFrame) -> str:
    features, helps = SETS["all"], pairs["helps"]
    fitted = clone(TREE).fit(pairs[features], helps)
    rules = export_text(
        fitted, feature_names=features, class_names=["keep all", "select"], show_weights=True, decimals=3
    )
    probabilities = predict_out_of_fold(TREE, pairs, features, "families")
    return (
        f"{rules}\nWeights are datasets: [CFS did not help, it helped].\n"
        f"With families held out: AUC {roc_auc_score(helps, probabilities):.3f}, "
        f"accuracy {accuracy_score(helps, probabilities > 0.5):.3f}; "
        f"the commoner answer has {max(helps.mean(), 1 - helps.mean()):.3f}.\n"
    )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=STUDY_DIRECTORY / "results")
    parser.add_argument(
        "--out", type=Path, default=STUDY_DIRECTORY / "analysis", help="the directory with meta-features.csv"
    )
    options = parser.parse_args(arguments)

    benchmark = Benchmark.read(options.results, "auc", columns=False)
    features = pd.read_csv(options.out / "meta-features.csv", index_col=["measured_on", "dataset"])
    pairs = build_meta_dataset(benchmark, features.loc["scored"])
    table = compute_table_3(pairs)
    table.round(4).to_csv(options.out / "table-3.csv", index=False)
    for scheme in SCHEMES:
        scores = by_partition(table, scheme)
        ranking = Ranking(scores.drop(POOLED))
        figure = critical_difference(ranking.average, ranking.distance)
        (options.out / f"nemenyi-{scheme}.svg").write_text(to_svg(figure), encoding="utf-8")
        print(f"Holding out {scheme}\n{scores.round(3).to_string()}\n{ranking.test}\n")
    print(f"From the classifier's name alone: AUC {evaluate_forest(pairs, [], 'families')['auc']:.3f}")
    (options.out / "mlp-tree.txt").write_text(describe_tree(pairs[pairs["model"] == "sigmoid-mlp"]), encoding="utf-8")
    if "other" in features.index:
        measure_row_overlap_bias(benchmark, features).round(4).to_csv(options.out / "shared-rows.csv", index=False)


if __name__ == "__main__":
    main()
