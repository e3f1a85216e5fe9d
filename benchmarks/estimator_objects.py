"""CPU time of `AutoSelector.fit` for estimator objects, as a fraction of the grid search's with the same estimator.

python benchmarks/estimator_objects.py DATA_DIRECTORY
"""

import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from fsmeta import AutoSelector
from fsmeta.data.tasks import CLASSIFICATION
from fsmeta.validation.grid_search_baseline import measure_cpu_time, run_grid_search
from fsmeta.validation.protocol import SEED, iter_outer_folds, prepare_dataset

DATASET_COUNT, MAX_COLUMNS = 15, 100
ESTIMATORS = [
    KNeighborsClassifier(algorithm="brute"),
    LogisticRegression(max_iter=1000),
    KNeighborsClassifier(15),
    DecisionTreeClassifier(max_depth=4),
    LGBMClassifier(n_estimators=50, n_jobs=1, verbose=-1),
]


def measure_ratios(path):
    prepared = prepare_dataset(path.stem, path.parent, CLASSIFICATION, MAX_COLUMNS)
    train, estimators = next(iter_outer_folds(prepared))[1].train, {repr(each): each for each in ESTIMATORS}
    X, ratios = train.columns.to_frame(), {}
    for name, baseline in run_grid_search(train, estimators, SEED).items():
        ratios[name] = measure_cpu_time(partial(AutoSelector(estimators[name]).fit, X, train.y))[1] / baseline.seconds
    return ratios


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    paths = np.random.default_rng(SEED).permutation(sorted(Path(sys.argv[1]).glob("*.parquet")))
    with threadpool_limits(1):
        ratios = pd.DataFrame(map(measure_ratios, paths[: DATASET_COUNT + 1]))[1:]  # The first one loads the kernels.
    print(ratios.quantile([0.5, 0.25, 0.75]).T.round(2))
