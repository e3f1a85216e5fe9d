"""Time elimination and sequential search beside scikit-learn's, on the same input, and compare the subsets.

Usage: python benchmarks/searches.py DATA_DIRECTORY [small] [tall] [wide] [memory]
The directory holds sonar, spambase and prostate-ge as Parquet files with a column `class`. Times are CPU seconds.
"""

import sys
import warnings
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.feature_selection import RFE, SequentialFeatureSelector
from sklearn.linear_model import Perceptron
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from fsmeta import selectors
from fsmeta.data.encoding import Encoder
from fsmeta.selectors.fit_input import make_training_set

TABLES = {"small": "sonar", "tall": "spambase", "wide": "prostate-ge"}
LEARNERS = {
    "tree": DecisionTreeClassifier(random_state=0),
    "perceptron": Perceptron(random_state=0),
    "forest": RandomForestClassifier(10, random_state=0),
    "adaboost": AdaBoostClassifier(n_estimators=10, random_state=0),
    "svm": SVC(),
}
# Selector, columns given, columns kept.
JOBS = {
    "small": [
        *[(f"{name}-rfe", 30, 10) for name in LEARNERS],
        *[(f"{name}-sfs", 30, 5) for name in ("tree", "perceptron")],
        *[(f"{name}-sfs", 8, 2) for name in ("forest", "adaboost", "svm")],
        *[(f"{name}-sbs", 30, 29) for name in ("tree", "perceptron")],
    ],
    "tall": [
        *[(f"{name}-rfe", 25, 10) for name in ("tree", "perceptron")],
        *[(f"{name}-sfs", 20, 2) for name in ("tree", "perceptron")],
        *[(f"{name}-sbs", 10, 9) for name in ("tree", "perceptron")],
    ],
    "wide": [
        *[(f"{name}-rfe", 2000, 1980) for name in ("tree", "perceptron")],
        *[(f"{name}-sfs", 100, 2) for name in ("tree", "perceptron")],
        *[(f"{name}-sbs", 60, 59) for name in ("tree", "perceptron")],
    ],
}


def make_selector_pair(name, k, folds):
    learner_name, _, kind = name.partition("-")
    learner = LinearSVC(random_state=0) if name == "svm-rfe" else LEARNERS[learner_name]
    ours = selectors.make(name, k=k, step=1, **({"n_estimators": 10} if hasattr(learner, "n_estimators") else {}))
    if kind == "rfe":
        return ours, RFE(learner, n_features_to_select=k)
    direction = "forward" if kind == "sfs" else "backward"
    return ours, SequentialFeatureSelector(learner, n_features_to_select=k, direction=direction, cv=folds)


def measure_seconds(selector, X, y):
    """Return the minimum time of up to five runs within half a second."""
    times = []
    while len(times) < 5 and sum(times) < 0.5:
        start = process_time()
        selector.fit(X, y)
        times.append(process_time() - start)
    return min(times)


def compare_searches(directory, table):
    frame = pd.read_parquet(directory / f"{TABLES[table]}.parquet")
    y = pd.factorize(frame.pop("class"), sort=True)[0]
    for name, width, k in JOBS[table]:
        X = Encoder().fit_transform(frame.iloc[:, :width])
        # The peer gets the same folds, and the same bits: a perceptron amplifies the rounding of standardization.
        training_set = make_training_set(X, y)
        folds = training_set.splits(5, 0)
        make_selector_pair(name, 1, folds)[0].fit(X[:, :2], y)  # Imports and compiled code.
        ours, theirs = make_selector_pair(name, k, folds)
        our_time, peer_time = measure_seconds(ours, X, y), measure_seconds(theirs, training_set.encoded, y)
        timings = f"{our_time:.3f} | {peer_time:.3f} | {peer_time / our_time:.1f}x"
        same = "yes" if np.array_equal(ours.get_support(), theirs.get_support()) else "NO"
        print(f"| {table} | `{name}` | {width} to {k} | {timings} | {same} |", flush=True)


def measure_memory():
    import resource  # Not on Windows.

    X, y = sparse.random_array((100, 50_000), density=0.05, rng=0, format="csr"), np.arange(100) % 2
    for name in selectors.registry.list_names():
        if selectors.registry.get_entry(name).family in ("embedded", "ensemble") or name in (
            "perceptron-rfe",
            "tree-rfe",
        ):
            taken = measure_seconds(selectors.make(name, k=20), X, y)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"{name}: {taken:.2f} s; the process's peak so far is {peak:.0f} MB", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        print("| Table | Selector | Columns | fsmeta | scikit-learn | Speed-up | Same subset |")
        print("|---" * 7 + "|")
        for part in sys.argv[2:] or [*TABLES, "memory"]:
            measure_memory() if part == "memory" else compare_searches(Path(sys.argv[1]), part)
