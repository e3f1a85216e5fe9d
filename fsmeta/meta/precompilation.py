"""Compile kernels ahead of their use, by running them on a synthetic table. No result depends on it.

`compile_kernels` compiles all of them. `compile_in_background` speeds up a first run, in which numba compiles on one
thread at a time: a second process extracts meta-features in reverse order, so each process compiles about half of the
kernels, and they share the machine code through numba's disk cache.
"""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import product
from subprocess import DEVNULL, Popen

import numpy as np
import pandas as pd

from fsmeta.compiled import watch_compilation
from fsmeta.data.training_set import TrainingSet
from fsmeta.meta.features.extractor import MetaFeatureExtractor
from fsmeta.meta.landmarkers import list_landmarker_names
from fsmeta.meta.landmarkers.tree import MAX_COLUMNS
from fsmeta.meta.portfolio import Candidate, Portfolio, select_subsets
from fsmeta.metrics.classification import compute_scores
from fsmeta.metrics.predictions import Predictions
from fsmeta.metrics.survival import compute_concordance
from fsmeta.selectors.base import make_training_set

# Between them, these selectors call every selector kernel.
_SELECTORS = ("anova", "variance", "fcbf", "mrmr", "cmim", "relieff", "knn-forward", "ridge-forward", "extra-trees-rfe")
_SELECTORS_BY_TASK = {"classification": (*_SELECTORS, "naive-bayes-forward"), "regression": _SELECTORS}


def compile_kernels() -> None:
    """Compile, or load from the cache, every kernel for all tasks, all column types and sample weights."""
    for task, is_mixed, is_weighted in product(_SELECTORS_BY_TASK, (False, True), (False, True)):
        training_set = _make_synthetic_set(task, is_mixed=is_mixed, is_weighted=is_weighted)
        names = _SELECTORS_BY_TASK[task]
        candidates = [Candidate(name, "0.5") for name in names]
        select_subsets(candidates, training_set, seed=0)
        landmarkers = list_landmarker_names(training_set.task)
        MetaFeatureExtractor(training_set, [Portfolio([], landmarkers)], seed=0).run_landmarkers()
    compute_scores(np.arange(2), Predictions(np.arange(2), np.eye(2), are_probabilities=True))
    compute_concordance(np.ones(2), np.ones(2))


def _make_synthetic_set(task: str, *, is_mixed: bool = False, is_weighted: bool = False) -> TrainingSet:
    """With `is_mixed`, the table has a nominal column, a missing value and an outlier, and is too wide for trees."""
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, MAX_COLUMNS + 1 if is_mixed else 6))).add_prefix("x")
    y = 1.0 * (X["x0"] + X["x1"] > 0).to_numpy()
    if is_mixed:
        X["x0"], X.loc[0, "x1"] = pd.cut(X["x0"], 3, labels=list("abc"), ordered=False), np.nan
        X.loc[0, "x2"] = 1000
    return make_training_set(X, y, task=task, sample_weight=np.linspace(1, 2, len(y)) if is_weighted else None)


@contextmanager
def compile_in_background(portfolios: Sequence[Portfolio], task: str) -> Iterator[None]:
    """Start the second process if the block, an extraction with the same arguments, triggers a compilation."""
    processes: list[Popen[bytes]] = []

    def start_process() -> None:
        if not processes and not getattr(sys, "frozen", False):  # A frozen executable would restart itself.
            command = [sys.executable, "-P", "-m", __name__, json.dumps([portfolios, task])]
            with suppress(OSError):  # The process is only an optimization.
                processes.append(Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL))

    try:
        with watch_compilation(start_process):
            yield
    finally:
        for process in processes:
            process.kill()  # Safe at any time: numba writes its cache files atomically.
            process.wait()


if __name__ == "__main__":
    stored_portfolios, task = json.loads(sys.argv[1])
    training_set = _make_synthetic_set(task)
    MetaFeatureExtractor(
        training_set, [Portfolio([], names) for _, names in stored_portfolios], seed=0
    ).run_landmarkers()
    candidate_by_selector = {fields[0]: Candidate(*fields) for each, _ in stored_portfolios for fields in each}
    select_subsets(list(reversed(candidate_by_selector.values())), training_set, seed=0)
