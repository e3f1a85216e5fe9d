"""Compare the compact goal with RFECV: columns kept, loss on fresh rows, and CPU time.

    OMP_NUM_THREADS=1 python benchmarks/compact.py CORPUS OUTPUT_DIRECTORY {tall,small}

CORPUS and its subdirectories `regression` and `large` each hold manifest.csv and data/NAME.parquet. Each table's result
for each method is a file in OUTPUT_DIRECTORY, and is not computed again.
"""

import argparse
import json
import sys
import time
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.feature_selection import RFECV
from sklearn.isotonic import isotonic_regression
from sklearn.metrics import get_scorer
from xgboost import XGBClassifier, XGBRegressor
lazy from probatus.feature_elimination import ShapRFECV  # Needed only for its method.

from fsmeta import AutoSelector

MAX_FRESH_ROWS, TOLERANCE, KEPT_FRACTION = 8000, 0.005, 0.7
SUITES = {  # The most training rows, and the tables.
    "tall": (8000, "rows >= 5500 and 40 <= features <= 600 and classes <= 4"),
    "small": (2000, "rows >= 3400 and 20 <= features <= 140 and classes <= 3 and minority_class_rows >= 0.02 * rows"),
}
ESTIMATORS = {  # For classification and for regression, each with 100 trees.
    "lightgbm": (LGBMClassifier, LGBMRegressor, {"n_jobs": 1, "verbose": -1}),
    "xgboost": (XGBClassifier, XGBRegressor, {"n_jobs": 1, "enable_categorical": True}),
    "histogram": (HistGradientBoostingClassifier, HistGradientBoostingRegressor, {"early_stopping": False}),
}


def list_tables(corpus, condition):
    """Return the path of one table of each family, and whether it has classes."""
    parts = [
        pd.read_csv(directory / "manifest.csv").assign(directory=directory / "data")
        for directory in (corpus / "large", corpus / "regression", corpus)
    ]
    manifest = pd.concat(parts).fillna({"classes": 0, "minority_class_rows": np.inf})
    eligible = manifest.query(condition).drop_duplicates("family").sample(frac=1, random_state=0)
    return [(row.directory / f"{row.name}.parquet", row.classes > 0) for row in eligible.itertuples()]


class Table:
    """A random split into training rows and fresh rows."""

    def __init__(self, path, has_classes, max_rows, library, seed):
        frame = pd.read_parquet(path).sample(frac=1, random_state=seed, ignore_index=True)
        self.row_count = min(max_rows, len(frame) * 3 // 5)
        frame = frame[: self.row_count + MAX_FRESH_ROWS]
        y = frame.pop(frame.columns[-1])
        self.y = pd.factorize(y, sort=True)[0] if has_classes else y.to_numpy(float)
        frame = frame.loc[:, frame[: self.row_count].nunique(dropna=False) > 1]
        self.X, self.width = frame.set_axis([f"x{index}" for index in range(frame.shape[1])], axis=1), frame.shape[1]
        self.task, self.metric = ("classification", "roc_auc_ovr") if has_classes else ("regression", "r2")
        self.make_estimator = lambda: ESTIMATORS[library][not has_classes](random_state=0, **ESTIMATORS[library][2])

    @cached_property
    def baseline_score(self):
        return self.fit_subset(np.arange(self.width))[1]

    def fit_subset(self, subset):
        """Return the fitted estimator and its score on the fresh rows."""
        X, count = self.X.iloc[:, subset], self.row_count
        estimator = self.make_estimator().fit(X[:count], self.y[:count])
        return estimator, get_scorer(self.metric)(estimator, X[count:], self.y[count:])


def select_by_rfecv(table, X, y):
    """RFECV takes only numbers, so categories become their codes."""
    codes = X.apply(lambda column: column.cat.codes.where(column.notna()) if column.dtype == "category" else column)
    return RFECV(table.make_estimator(), step=0.1, cv=5, scoring=table.metric).fit(codes.to_numpy(float), y).support_


def select_by_probatus(table, X, y):
    """ShapRFECV leaves the size open. This takes the fewest columns within the tolerance of the best mean score."""
    elimination = ShapRFECV(table.make_estimator(), step=0.2, cv=5, scoring=table.metric, n_jobs=1, random_state=0)
    report = elimination.fit_compute(X, pd.Series(y))
    scores = report["val_metric_mean"]
    return X.columns.isin(report[scores >= scores.max() - TOLERANCE].iloc[-1]["features_set"])


def select_by_fsmeta(table, X, y):
    """The fresh rows share the training rows' groups and period, so neither is inferred."""
    selector = AutoSelector(table.make_estimator(), task=table.task, goal="compact", tolerance=TOLERANCE, n_jobs=1)
    return selector.fit(X, y, groups=False, times=False).support_


def measure_selection(table, select):
    start = time.process_time()
    support = select(table, table.X[: table.row_count], table.y[: table.row_count])
    seconds, loss = time.process_time() - start, table.baseline_score - table.fit_subset(np.flatnonzero(support))[1]
    return {"width": table.width, "columns": int(support.sum()), "loss": loss, "seconds": seconds}


def measure_crossing_size(table):
    """Find where the loss on the fresh rows, made monotone, crosses the tolerance along an elimination by gain."""
    subset, sizes, losses = np.arange(table.width), [], []
    while len(subset) and min(losses[-2:], default=0) < 4 * TOLERANCE:
        estimator, score = table.fit_subset(subset)
        sizes.append(len(subset))
        losses.append(table.baseline_score - score)
        order = np.argsort(-estimator.booster_.feature_importance("gain"), kind="stable")
        subset = np.sort(subset[order[: int(KEPT_FRACTION * len(subset))]])
    return {"columns": int(np.ceil(np.interp(TOLERANCE, isotonic_regression(losses), sizes)))}


METHODS = {
    "fsmeta": lambda table: measure_selection(table, select_by_fsmeta),
    "rfecv": lambda table: measure_selection(table, select_by_rfecv),
    "probatus": lambda table: measure_selection(table, select_by_probatus),
    "crossing": measure_crossing_size,
}


def print_summary(results):
    for method, rows in results.query("method != 'crossing'").groupby("method"):
        print(
            f"{method}: {rows['columns'].sum()} of {rows['width'].sum():.0f} columns, {rows['seconds'].sum():.0f} s; "
            f"over the tolerance on {(rows['loss'] > TOLERANCE).sum()} of {len(rows)}, "
            f"worst loss {100 * rows['loss'].max():.1f} points"
        )
    for measure in ("columns", "seconds"):
        by_method = results.pivot_table(measure, "table", "method")
        for method in by_method.columns.drop("fsmeta") if "fsmeta" in by_method else ():
            ratios = np.log(by_method["fsmeta"] / by_method[method])
            low, mean, high = np.exp(ratios.mean() + np.array([-1.645, 0, 1.645]) * ratios.sem())
            print(f"Geometric mean of {measure}, fsmeta / {method}: {mean:.3f} (90% interval {low:.3f} to {high:.3f})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--library", choices=ESTIMATORS, default="lightgbm")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["fsmeta", "rfecv", "crossing"])
    parser.add_argument("--seed", type=int, default=1, help="Of the split. The search was developed on seed 0.")
    parser.add_argument("--max-tables", type=int)
    arguments = parser.parse_args()
    (max_rows, condition), records = SUITES[arguments.suite], []
    directory = arguments.output_directory / f"{arguments.suite}-{arguments.library}-{arguments.seed}"
    directory.mkdir(parents=True, exist_ok=True)
    for path, has_classes in list_tables(arguments.corpus, condition)[: arguments.max_tables]:
        table = Table(path, has_classes, max_rows, arguments.library, arguments.seed)
        if not records:  # Imports and compilation are not timed.
            select_by_fsmeta(table, table.X[:500], table.y[:500])
        for method in arguments.methods:
            if not (result_path := directory / f"{path.stem}.{method}.json").exists():
                result_path.write_text(json.dumps(METHODS[method](table)))
            records.append({"table": path.stem, "method": method, **json.loads(result_path.read_text())})
            print(records[-1], file=sys.stderr)
    print_summary(pd.DataFrame(records))


if __name__ == "__main__":
    main()
