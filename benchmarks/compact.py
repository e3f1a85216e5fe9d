"""Compare the compact goal with RFECV: columns kept, loss on fresh rows, and CPU time.

    OMP_NUM_THREADS=1 python benchmarks/compact.py CORPUS OUTPUT_DIRECTORY

CORPUS holds manifest.csv and data/NAME.parquet. Each table's result for each method is a file in OUTPUT_DIRECTORY, and
is not computed again.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.feature_selection import RFECV
from sklearn.metrics import roc_auc_score

from fsmeta import AutoSelector

TRAINING_ROWS, MAX_FRESH_ROWS, TOLERANCE = 2000, 10_000, 0.005


def list_tables(corpus):
    """Return one table of each family that has enough rows for a precise score on fresh rows."""
    manifest = pd.read_csv(corpus / "manifest.csv")
    eligible = manifest.query("rows >= 4500 and 10 <= features <= 128 and classes <= 3")
    return eligible.query("minority_class_rows >= 0.02 * rows").drop_duplicates("family")["name"].tolist()


def load_table(path):
    frame = pd.read_parquet(path)
    frame = frame.sample(min(len(frame), TRAINING_ROWS + MAX_FRESH_ROWS), random_state=0)
    y = pd.factorize(frame.pop("class"), sort=True)[0]
    X = frame.loc[:, frame[:TRAINING_ROWS].nunique() > 1]
    return X.rename(columns=lambda name: name.translate(str.maketrans(dict.fromkeys('[]{}",:', "_")))), y


def make_estimator():
    return LGBMClassifier(n_estimators=100, n_jobs=1, verbose=-1, random_state=0)


def select_by_rfecv(X, y):
    """RFECV takes only numbers, so categories become their codes."""
    codes = X.apply(lambda column: column.cat.codes.where(column.notna()) if column.dtype == "category" else column)
    return RFECV(make_estimator(), step=0.1, cv=5, scoring="roc_auc_ovr").fit(codes.to_numpy(float), y).support_


def select_by_fsmeta(X, y):
    """The fresh rows are a random sample that shares the training rows' groups, so groups are not inferred."""
    selector = AutoSelector(make_estimator(), goal="compact", tolerance=TOLERANCE, n_jobs=1)
    return selector.fit(X, y, groups=False).support_


METHODS = {"rfecv": select_by_rfecv, "fsmeta": select_by_fsmeta}


def score_fresh_rows(X, y):
    probabilities = make_estimator().fit(X[:TRAINING_ROWS], y[:TRAINING_ROWS]).predict_proba(X[TRAINING_ROWS:])
    scores = probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities
    return roc_auc_score(y[TRAINING_ROWS:], scores, multi_class="ovr")


def measure_method(select, X, y):
    start = time.process_time()
    support = select(X[:TRAINING_ROWS], y[:TRAINING_ROWS])
    seconds = time.process_time() - start
    loss = score_fresh_rows(X, y) - score_fresh_rows(X.loc[:, support], y)
    return {"width": X.shape[1], "columns": int(support.sum()), "loss": loss, "seconds": seconds}


def print_summary(results):
    print("| Method | Columns kept | Mean fraction kept | Loses over the tolerance | Worst loss | CPU seconds |")
    print("|---|---|---|---|---|---|")
    for method, rows in results.groupby("method", sort=False):
        print(
            f"| {method} | {rows['columns'].sum()} of {rows['width'].sum()} "
            f"| {(rows['columns'] / rows['width']).mean():.0%} | {(rows['loss'] > TOLERANCE).sum()} of {len(rows)} "
            f"| {100 * rows['loss'].max():.1f} | {rows['seconds'].sum():.0f} |"
        )
    for measure in ("columns", "seconds"):
        by_method = results.pivot_table(measure, "table", "method")
        ratios = np.log(by_method["fsmeta"] / by_method["rfecv"])
        low, mean, high = np.exp(ratios.mean() + np.array([-1.645, 0, 1.645]) * ratios.sem())
        print(f"Geometric mean ratio of {measure}, fsmeta to RFECV: {mean:.2f} (90% interval {low:.2f} to {high:.2f})")


def main(corpus, output_directory):
    output_directory.mkdir(parents=True, exist_ok=True)
    names, records = list_tables(corpus), []
    X, y = load_table(corpus / "data" / f"{names[0]}.parquet")
    select_by_fsmeta(X[:200], y[:200])  # Imports and compilation are not timed.
    for name in names:
        X, y = load_table(corpus / "data" / f"{name}.parquet")
        for method, select in METHODS.items():
            if not (path := output_directory / f"{name}.{method}.json").exists():
                path.write_text(json.dumps(measure_method(select, X, y)))
            records.append({"table": name, "method": method, **json.loads(path.read_text())})
            print(records[-1], file=sys.stderr)
    print_summary(pd.DataFrame(records))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
