"""Time `fsmeta bench` beside loops of cross_val_score, and check that all give the same scores.

python benchmarks/engine.py [small] [tall] [wide]   CPU time on one core
python benchmarks/engine.py cores                   one worker against two; needs two idle cores
python benchmarks/engine.py memory                  peak memory as a study grows tenfold
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from sklearn.datasets import make_classification
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline

import fsmeta
from fsmeta.bench.config import Study
from fsmeta.bench.planner import Plan
from fsmeta.bench.runner import run_study
from fsmeta.data.encoding import Encoder

SELECTORS = ["anova", "info-gain", "mrmr", "relieff", "tree", "forest"]
SIZES = ["0.1", "0.25", "0.5", "0.75"]
MODELS = ["naive-bayes", "knn", "tree", "logistic"]
SHAPES = {"small": (300, 30, 5), "tall": (6000, 20, 3), "wide": (100, 2000, 5)}  # Rows, columns and folds.


def write_table(directory, name, row_count, width, seed=0):
    X, y = make_classification(row_count, width, n_informative=6, random_state=seed)
    frame = pd.DataFrame(X).add_prefix("x")
    frame.assign(target=y).to_parquet(directory / f"{name}.parquet")
    return frame, y


def measure_cpu_time(job):
    """Return the job's result and its CPU seconds, including child processes."""
    before = sum(os.times()[:4])
    return job(), sum(os.times()[:4]) - before


def run_engine(data, folds, jobs=1, **changes):
    study = {"selectors": SELECTORS, "sizes": SIZES, "models": MODELS, "splits": {"folds": folds}} | changes
    with tempfile.TemporaryDirectory() as out:
        run_study(Plan(Study.model_validate(study), data=data), Path(out), jobs=jobs)
        return fsmeta.load_results(out)


def run_sklearn_loop(X, y, folds, memory=None):
    scores = []
    for (selector, size), model in product([("none", None), *product(SELECTORS, SIZES)], MODELS):
        select = [fsmeta.selectors.make(selector, k=size)] if size else []
        pipeline = make_pipeline(*select, Encoder(), fsmeta.models.make(model), memory=memory)
        splits = StratifiedKFold(folds, shuffle=True, random_state=0)
        scores.append(cross_val_score(pipeline, X, y, cv=splits, scoring="roc_auc"))
    return np.transpose(scores).ravel()


def measure_classifier_seconds(results, X, y, folds):
    """Return the CPU seconds spent in classifiers, for all results and for distinct ones."""
    splits = list(StratifiedKFold(folds, shuffle=True, random_state=0).split(X, y))
    total = distinct = 0
    for (fold, model, columns), count in results.groupby(["fold", "model", "columns"]).size().items():
        train, test = splits[fold]
        encoded = Encoder().fit(X[list(columns)].iloc[train]).transform(X[list(columns)])
        classifier, X_train, X_test = fsmeta.models.make(model), encoded[train], encoded[test]
        start = time.process_time()
        classifier.fit(X_train, y[train]).predict_proba(X_test)
        seconds = time.process_time() - start
        total, distinct = total + count * seconds, distinct + seconds
    return total, distinct


def compare_with_loops(shape, directory):
    row_count, width, folds = SHAPES[shape]
    X, y = write_table(directory, shape, row_count, width)
    for name in SELECTORS:  # Exclude imports and JIT compilation from the loops' time.
        make_pipeline(fsmeta.selectors.make(name), Encoder()).fit(X[:40], y[:40])
    start_up = min(
        measure_cpu_time(lambda: run_engine(directory, 2, selectors=[], models=MODELS[:1]))[1] for _ in range(2)
    )
    results, engine_seconds = min(
        (measure_cpu_time(lambda: run_engine(directory, folds)) for _ in range(2)), key=lambda pair: pair[1]
    )
    with tempfile.TemporaryDirectory() as cache:
        loops = {
            "plain": measure_cpu_time(lambda: run_sklearn_loop(X, y, folds)),
            "cached": measure_cpu_time(lambda: run_sklearn_loop(X, y, folds, cache)),
        }
    loop_fit_seconds, engine_fit_seconds = measure_classifier_seconds(results, X, y, folds)
    print(f"{shape}, {row_count} x {width}, {folds} folds: engine {engine_seconds:.1f} s, start-up {start_up:.1f} s")
    for name, (scores, seconds) in loops.items():
        np.testing.assert_allclose(results.auc, scores, rtol=0, atol=1e-9)
        ratios = f"{seconds / engine_seconds:.1f}x, without start-up {seconds / (engine_seconds - start_up):.1f}x"
        print(f"  {name} loop {seconds:.1f} s: {ratios}")
        net = (seconds - loop_fit_seconds) / (engine_seconds - engine_fit_seconds)
        print(f"    less the classifiers' own {loop_fit_seconds:.1f} s and {engine_fit_seconds:.1f} s: {net:.1f}x")


def measure_scaling(directory):
    for seed in range(8):
        write_table(directory, f"table{seed}", 2000, 40, seed)
    seconds = {}
    for jobs in (1, 2):
        start = time.perf_counter()
        run_engine(directory, 5, jobs)
        seconds[jobs] = time.perf_counter() - start
    print(f"one worker {seconds[1]:.1f} s, two {seconds[2]:.1f} s of wall time: {seconds[1] / seconds[2]:.2f}x")


def measure_memory(directory):
    options = f"--selectors anova,random --sizes {','.join(SIZES)} --models naive-bayes --predictions --jobs 1"
    for count in (10, 100):
        for seed in range(count):
            write_table(directory, f"table{seed}", 4000, 50, seed)
        command = [
            sys.executable,
            "-m",
            "fsmeta",
            "bench",
            directory,
            "--out",
            directory / f".{count}",
            *options.split(),
        ]
        run = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        main = worker = 0
        while run.poll() is None:
            with suppress(psutil.Error):
                main = max(main, run.memory_info().rss)
                worker = max([worker, *(child.memory_info().rss for child in run.children())])
            time.sleep(0.05)
        assert run.returncode == 0
        print(f"{count} datasets: main process {main / 1e6:.0f} MB, worker {worker / 1e6:.0f} MB")


if __name__ == "__main__":
    for mode in sys.argv[1:] or SHAPES:
        with tempfile.TemporaryDirectory() as temporary_directory:
            if mode in SHAPES:
                compare_with_loops(mode, Path(temporary_directory))
            else:
                {"cores": measure_scaling, "memory": measure_memory}[mode](Path(temporary_directory))
