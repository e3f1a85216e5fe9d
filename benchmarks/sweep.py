"""Time every command and public function on five tables of very different shapes.

python benchmarks/sweep.py commands [SHAPE...]    wall seconds of whole commands, once compiled
python benchmarks/sweep.py functions [SHAPE...]   CPU seconds on one thread, beside a peer
python benchmarks/sweep.py cold                   wall seconds of commands with an empty numba cache

`--task regression` gives the tables a numeric target, and `--scale 10` makes them ten times as large.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import pandas as pd
import shapes
from fsmeta.meta.evaluation import grid_search_baseline
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

import fsmeta
from fsmeta.data import read_frame
from fsmeta.data.encoding import Encoder
from fsmeta.selectors.base import make_training_set

COMMANDS = [
    "recommend TABLE",
    "recommend TABLE --model knn",
    "recommend TABLE --goal compact",
    "recommend TABLE --model knn --goal relevant",
    "recommend TABLE --model knn --report advice.html",
    "select TABLE --selector mrmr -k 5 -o out.csv --save selection.json",
    "apply selection.json TABLE -o out.xlsx",
    "bench TABLE --selectors anova,mrmr,cfs --models knn,tree --out results",
    "report results",
    "meta build results",
    "meta train meta-dataset --alone",
]
COMMANDS_WITHOUT_INPUT = ["compile", "--help", "list selectors", "check anova"]
COLD_COMMANDS = [COMMANDS[0], COMMANDS[1], COMMANDS[5], COMMANDS[7]]
GRID_SEARCH_ROWS = 10_000  # The grid search gets a sample as large as the one that fsmeta uses.


def measure_wall_seconds(command, path, directory, **environment):
    words = [str(path) if word == "TABLE" else word for word in command.split()]
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "fsmeta", *words],
        cwd=directory,
        env=os.environ | environment,
        capture_output=True,
        check=True,
    )
    print(f"{path.stem}, {command}: {(seconds := time.perf_counter() - start):.1f} s", file=sys.stderr)
    return seconds


def time_commands(path, options):
    commands = [command for command in COMMANDS if re.search(options.only, command)]
    with tempfile.TemporaryDirectory() as directory:
        return {f"`{command}`": f"{measure_wall_seconds(command, path, directory):.1f}" for command in commands}


def time_cold_commands(path):
    for command in COLD_COMMANDS:
        with tempfile.TemporaryDirectory() as directory:
            measure_wall_seconds(command, path, directory, NUMBA_CACHE_DIR=directory)


def measure_cpu_seconds(job):
    """Return the minimum of up to five runs, stopping after two seconds in total."""
    times = []
    while len(times) < 5 and sum(times) < 2:
        times.append(grid_search_baseline.measure_cpu_time(job)[1])
    return min(times)


def format_two_digits(number):
    return f"{float(f'{number:.2g}'):g}"


def make_standard_encoder():
    numbers = make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")
    one_hot = OneHotEncoder(handle_unknown="ignore", max_categories=32, sparse_output=False)
    return make_column_transformer(numbers, remainder=one_hot)


def time_functions(path, options):
    X, task = pd.read_csv(path), options.task
    y = X.pop("label")
    linear, score_function = ("linear", f_regression) if task == "regression" else ("logistic", f_classif)

    def run_baseline(model):
        sample = make_training_set(X[:GRID_SEARCH_ROWS], y[:GRID_SEARCH_ROWS])
        return grid_search_baseline.run_grid_search(sample, {model: fsmeta.models.make(model, task)}, 0)

    recommendation, anova = fsmeta.recommend(X, y, linear, measure=False), fsmeta.selectors.make("anova", k=10)
    standard_anova = SelectKBest(score_function)
    if X.dtypes.iloc[0].kind != "f":
        standard_anova = make_pipeline(make_standard_encoder(), standard_anova)
    standard_pipeline = make_pipeline(make_standard_encoder(), fsmeta.models.make(linear, task))
    pairs = {
        "`recommend`, k-NN | Grid search": (lambda: fsmeta.recommend(X, y, "knn"), lambda: run_baseline("knn")),
        "`AutoSelector`, linear model | Grid search": (
            lambda: fsmeta.AutoSelector(linear).fit_transform(X, y),
            lambda: run_baseline(linear),
        ),
        "`pipeline().fit` | A standard pipeline": (
            lambda: recommendation.pipeline().fit(X, y),
            lambda: standard_pipeline.fit(X, y),
        ),
        "`anova`, `fit_transform` | `SelectKBest`": (
            lambda: anova.fit_transform(X, y),
            lambda: standard_anova.fit_transform(X, y),
        ),
        "`Encoder` | `ColumnTransformer`": (
            lambda: Encoder().fit_transform(X),
            lambda: make_standard_encoder().fit_transform(X),
        ),
        "`read_frame` | `read_csv`": (lambda: read_frame(path), lambda: pd.read_csv(path)),
    }
    return {
        name: " / ".join(format_two_digits(measure_cpu_seconds(job)) for job in pair)
        for name, pair in pairs.items()
        if re.search(options.only, name)
    }


def main(options, directory):
    small = shapes.write_table("small", directory, options.task)
    if options.mode == "cold":
        return time_cold_commands(small)
    if options.mode == "commands":
        for command in COMMANDS_WITHOUT_INPUT:
            measure_wall_seconds(command, small, directory)
    measure, names = {"commands": time_commands, "functions": time_functions}[options.mode], options.shapes
    measurements = pd.DataFrame(
        {name: measure(shapes.write_table(name, directory, options.task, options.scale), options) for name in names}
    )
    for row in [("", *names), *measurements.itertuples()]:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mode", choices=["commands", "functions", "cold"])
    parser.add_argument("shapes", nargs="*", default=list(shapes.SHAPES))
    parser.add_argument("--task", choices=["classification", "regression"], default="classification")
    parser.add_argument("--scale", type=int, default=1)
    parser.add_argument("--only", default="", metavar="REGEX", help="Time only the matching commands or functions.")
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as temporary_directory, threadpool_limits(1):
        main(parser.parse_args(), Path(temporary_directory))
