"""Time the filter selectors beside their peers, on one thread, and check that the answers agree.

    python benchmarks/filters.py TABLE.parquet... [--weka weka.jar] [--rscript Rscript] [--python PYTHON]

A table has numeric columns and one called `class`, or `target` for a regression. Rscript needs praznik. PYTHON needs
fcbf and fast-select, which pin an old NumPy, or for a regression mrmrs and polars. A peer that is not given is skipped.
fsmeta's time is that of a whole `fit`, input checks included.
"""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from filters_peers import measure_min_ms
from sklearn.feature_selection import (
    SelectKBest,
    VarianceThreshold,
    chi2,
    f_classif,
    f_regression,
    mutual_info_regression,
)
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from fsmeta.selectors import make

HERE = Path(__file__).parent
MAX_COLUMNS = 2000
PICKS = 20
THREAD_VARIABLES = [
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "POLARS_MAX_THREADS",
]


def write_inputs(directory: Path, X: np.ndarray, codes: np.ndarray, y: np.ndarray) -> None:
    for name, values in (("raw", X), ("codes", codes)):
        pd.DataFrame(values).add_prefix("x").assign(y=y).to_csv(directory / f"{name}.csv", index=False)


def run_peer(command: list, directory: Path) -> dict[str, tuple[float, np.ndarray]]:
    """A driver prints one line for each job: its name, its milliseconds and its answer."""
    one_thread = os.environ | dict.fromkeys(THREAD_VARIABLES, "1")
    printed = subprocess.run(
        [*command, directory], env=one_thread, stdout=subprocess.PIPE, text=True, check=True
    ).stdout
    return {job: (float(ms), np.array(answer, float)) for job, ms, *answer in map(str.split, printed.splitlines())}


def run_scikit_learn(X: np.ndarray, y: np.ndarray) -> dict[str, tuple[float, np.ndarray]]:
    jobs: dict[str, Callable[[], np.ndarray]] = {
        "anova": lambda: SelectKBest(f_classif).fit(X, y).scores_,
        "chi2": lambda: SelectKBest(chi2).fit(X, y).scores_,
        "variance": lambda: VarianceThreshold(1e-300).fit(X).variances_,  # At 0 it reports ranges.
    }
    if (X < 0).any():
        del jobs["chi2"]
    if y.dtype.kind == "f":
        jobs = {
            "anova": lambda: SelectKBest(f_regression).fit(X, y).scores_,
            "info-gain": lambda: SelectKBest(mutual_info_regression).fit(X, y).scores_,
        }
    return {name: measure_min_ms(job, compiles=False) for name, job in jobs.items()}


def describe_agreement(name: str, fitted: object, answer: np.ndarray) -> str:
    if name in ("cfs", "fcbf"):
        differing = len(set(fitted.get_support(indices=True)) ^ set(answer))
        return f"{differing} columns differ" if differing else "same subset"
    if name in ("mrmr", "jmi", "cmim"):
        return f"{np.count_nonzero(fitted.order_[:PICKS] == answer)} of {PICKS} picks equal"
    return f"scores within {np.nanmax(np.abs(fitted.scores_ - answer) / np.maximum(np.abs(answer), 1)):.0e}"


def list_drivers(given: argparse.Namespace, is_regression: bool) -> dict[str, list]:
    drivers = {}
    if given.weka:
        java = ["java", "--add-opens=java.base/java.lang=ALL-UNNAMED", "-cp", given.weka, HERE / "filters.java"]
        drivers["Weka"] = [*java, "regression"] if is_regression else java
    if given.rscript and not is_regression:
        drivers["praznik"] = [given.rscript, HERE / "filters.R"]
    if given.python:
        jobs = {"mrmrs": "mrmr"} if is_regression else {"fcbf": "fcbf", "fast-select": "relieff"}
        drivers |= {peer: [given.python, HERE / "filters_peers.py", job] for peer, job in jobs.items()}
    return drivers


def compare_filters(path: Path, given: argparse.Namespace) -> None:
    frame = pd.read_parquet(path)
    is_regression = "target" in frame
    y = frame.pop("target").to_numpy(np.float64) if is_regression else pd.factorize(frame.pop("class"))[0]
    X, drivers = np.ascontiguousarray(frame.to_numpy(np.float64)[:, :MAX_COLUMNS]), list_drivers(given, is_regression)
    codes = (X[:, None] > np.quantile(X, [0.2, 0.4, 0.6, 0.8], axis=0)).sum(axis=1)
    # praznik and fcbf take bins, so fsmeta gets the same ones; FCBF would cut them again unless they are categories.
    inputs = dict.fromkeys(["mrmr", "jmi", "cmim"], codes) | {"fcbf": pd.DataFrame(codes).astype("category")}
    if is_regression:  # Weka's CFS weights columns by their standard deviations.
        X, inputs = scale(X), {}
    with tempfile.TemporaryDirectory() as directory:
        write_inputs(Path(directory), X, codes, y)
        peers = {peer: partial(run_peer, command, Path(directory)) for peer, command in drivers.items()}
        for peer, run in (peers | {"scikit-learn": partial(run_scikit_learn, X, y)}).items():
            for name, (peer_ms, answer) in run().items():
                selector = make(name, k=None if name in ("cfs", "fcbf") else PICKS)
                ms, fitted = measure_min_ms(partial(selector.fit, inputs.get(name, X), y))
                cells = path.stem, name, peer, f"{peer_ms:.2f}", f"{ms:.2f}", f"{peer_ms / ms:.1f}x"
                print("|", " | ".join([*cells, describe_agreement(name, fitted, answer)]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="+", type=Path)
    for option in ("--weka", "--rscript", "--python"):
        parser.add_argument(option)
    given = parser.parse_args()
    print("| Table | Job | Peer | Peer, CPU ms | fsmeta, CPU ms | Ratio | Answer |\n" + "|---" * 7 + "|")
    with threadpool_limits(1):
        for path in given.tables:
            compare_filters(path, given)


if __name__ == "__main__":
    main()
