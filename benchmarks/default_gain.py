"""Compare the gain of the default advice between two versions of fsmeta, on the same tables and folds.

    python benchmarks/default_gain.py run CORPUS_DIRECTORY before.csv     # with one version installed
    python benchmarks/default_gain.py run CORPUS_DIRECTORY after.csv      # with the other
    python benchmarks/default_gain.py compare before.csv after.csv

The advised columns are scored by scikit-learn alone, so that only the selection differs.
"""

import inspect
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fsmeta

MODELS = ["naive-bayes", "knn", "tree"]
TABLE_COUNT, MAX_ROWS, FOLD_COUNT = 80, 750, 3


def score_columns(model, train, test, columns):
    encoder = make_column_transformer(
        (
            make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False, max_categories=32),
    )
    pipeline = make_pipeline(encoder, fsmeta.models.make(model)).fit(train[columns], train["class"])
    confidences = pipeline.predict_proba(test[columns]).T
    pairs = ((test["class"] == label, values) for label, values in zip(pipeline.classes_, confidences, strict=True))
    return np.mean([roc_auc_score(is_member, values) for is_member, values in pairs if is_member.nunique() == 2])


def iter_gains(corpus):
    manifest = pd.read_csv(corpus / "manifest.csv").query("rows >= 100 and 5 <= features <= 300 and classes <= 6")
    options = {"measure": False} if "measure" in inspect.signature(fsmeta.recommend).parameters else {}
    for name in manifest.sample(frac=1, random_state=0).drop_duplicates("family")["name"].head(TABLE_COUNT):
        table = pd.read_parquet(corpus / "data" / f"{name}.parquet").sample(frac=1, random_state=0).head(MAX_ROWS)
        table["class"], columns = table["class"].astype(str), table.columns.drop("class").tolist()
        copies = pd.util.hash_pandas_object(table[columns], index=False)
        for train_rows, test_rows in StratifiedGroupKFold(FOLD_COUNT).split(table, table["class"], copies):
            train, test = table.iloc[train_rows], table.iloc[test_rows]
            for advice in fsmeta.recommend(train[columns], train["class"], MODELS, **options).advice:
                scores = [score_columns(advice.model, train, test, subset) for subset in (advice.columns, columns)]
                yield name, advice.model, 100 * (scores[0] - scores[1])


def print_comparison(before_path, after_path):
    before, after = (pd.read_csv(path).groupby("table")["gain"].mean() for path in (before_path, after_path))
    change = (after - before).dropna()
    low, high = stats.ttest_1samp(change, 0).confidence_interval()
    print(f"{len(change)} tables. Mean gain in points: {before.mean():.2f} before, {after.mean():.2f} after.")
    print(
        f"Change: {change.mean():+.2f} (95% interval {low:+.2f} to {high:+.2f}); none on {(change == 0).sum()} tables."
    )
    print(change[change != 0].sort_values().round(2).to_string())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    command, first, second = sys.argv[1:]
    if command == "compare":
        print_comparison(first, second)
    else:
        pd.DataFrame(iter_gains(Path(first)), columns=["table", "model", "gain"]).to_csv(second, index=False)
