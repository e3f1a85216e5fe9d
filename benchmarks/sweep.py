"""Time every command and public function on tables of very different shapes, in CPU seconds on one thread.

python benchmarks/sweep.py commands [SHAPE...]    commands after a warm-up, with their workers but without imports
python benchmarks/sweep.py functions [SHAPE...]   functions, beside a peer
python benchmarks/sweep.py selectors [SHAPE...]   every registered selector, for five columns
python benchmarks/sweep.py cold                   whole processes with an empty numba cache, and then again

`--task` chooses the kind of target, and `--scale 10` makes the tables ten times as large.
"""

import argparse
import io
import os
import re
import subprocess
import sys
import tempfile
import warnings
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

import pandas as pd
import shapes
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

import fsmeta
from fsmeta.cli import app
from fsmeta.data import read_frame
from fsmeta.data.encoding import Encoder
from fsmeta.selectors.base import make_training_set
from fsmeta.validation import grid_search_baseline

COMMANDS = [  # SOURCE is the table with its target options, and LINEAR the linear model of the task.
    "recommend SOURCE --jobs 1",
    "recommend SOURCE --jobs 1 --no-measure",
    "recommend SOURCE --jobs 1 --model LINEAR --goal compact",
    "recommend SOURCE --jobs 1 --model LINEAR --goal relevant",
    "recommend SOURCE --jobs 1 --model LINEAR -k 5",
    "recommend SOURCE --jobs 1 --model LINEAR --report advice.html",
    "select SOURCE --selector mrmr -k 5 --no-measure -o out.csv --save selection.json",
    "apply selection.json TABLE -o out.xlsx",
    "bench SOURCE --jobs 1 --selectors anova,mrmr,cfs --models LINEAR --out results",
    "report results",
    "meta build results --jobs 1",
    "meta train meta-dataset --alone --jobs 1",
]
COLD_COMMANDS = [COMMANDS[1], COMMANDS[6], "compile", "--help", "list selectors", "check anova"]
LINEAR_MODELS = {"classification": "logistic", "regression": "linear", "survival": "cox"}
GRID_SEARCH_ROWS = 10_000  # The grid search gets a sample as large as the one that fsmeta uses.


def build_arguments(command, path, task):
    target_options = ["--target", "label", "--event", "event"] if task == "survival" else []
    values = {"SOURCE": [str(path), *target_options], "TABLE": [str(path)], "LINEAR": [LINEAR_MODELS[task]]}
    return [argument for word in command.split() for argument in values.get(word, [word])]


def measure_total_seconds(job):
    """Return the CPU seconds of one call, with those of the child processes that it waits for."""
    start = sum(os.times()[:4])
    job()
    return sum(os.times()[:4]) - start


def run_command(arguments):
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        app(arguments, standalone_mode=False)


def time_commands(path, options):
    commands = [command for command in COMMANDS if re.search(options.only, command)]
    if options.task == "survival":  # It has no meta-learning.
        commands = [command for command in commands if not command.startswith("meta")]
    times = {}
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        for command in commands:
            seconds = measure_total_seconds(partial(run_command, build_arguments(command, path, options.task)))
            print(f"{path.stem}, {command}: {seconds:.1f} s", file=sys.stderr)
            times[f"`{command}`"] = f"{seconds:.1f}"
    return times


def time_cold_commands(path, options):
    for command in (command for command in COLD_COMMANDS if re.search(options.only, command)):
        with tempfile.TemporaryDirectory() as directory:
            arguments = [sys.executable, "-m", "fsmeta", *build_arguments(command, path, options.task)]
            settings = {"cwd": directory, "env": os.environ | {"NUMBA_CACHE_DIR": directory}, "capture_output": True}
            cold, warm = (
                measure_total_seconds(partial(subprocess.run, arguments, check=True, **settings)) for _ in range(2)
            )
            print(f"| `{command}` | {cold:.1f} | {warm:.1f} |")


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


def read_table(path):
    X = pd.read_csv(path)
    y = X.pop("label")
    return X, pd.concat([X.pop("event").astype(bool), y], axis=1).to_records(index=False) if "event" in X else y


def time_selectors(path, options):
    (X, y), times = read_table(path), {}
    for name in (name for name in fsmeta.selectors.registry.list_names() if re.search(options.only, name)):
        try:
            times[f"`{name}`"] = format_two_digits(
                measure_cpu_seconds(partial(fsmeta.selectors.make(name, k=5).fit, X, y))
            )
        except fsmeta.InputError:
            times[f"`{name}`"] = "unsupported"
    return times


def time_functions(path, options):
    (X, y), task = read_table(path), options.task
    linear, score_function = LINEAR_MODELS[task], f_regression if task == "regression" else f_classif

    def run_baseline(model):
        sample = make_training_set(X[:GRID_SEARCH_ROWS], y[:GRID_SEARCH_ROWS])
        return grid_search_baseline.run_grid_search(sample, {model: fsmeta.models.make(model, task)}, 0)

    recommendation, anova = fsmeta.recommend(X, y, linear, measure=False), fsmeta.selectors.make("anova", k=10)
    recommendation.save(selection_path := path.with_suffix(".json"))
    standard_anova = SelectKBest(score_function)
    if X.dtypes.iloc[0].kind != "f":
        standard_anova = make_pipeline(make_standard_encoder(), standard_anova)
    standard_pipeline = make_pipeline(make_standard_encoder(), fsmeta.models.make(linear, task))
    target_options = {"target": "label", "event": "event"} if task == "survival" else {}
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
        "`pipeline(fixed=True).fit` | A standard pipeline": (
            lambda: recommendation.pipeline(fixed=True).fit(X, y),
            lambda: standard_pipeline.fit(X, y),
        ),
        "`explain_columns`, `to_dict` and `save`": (
            lambda: (recommendation.explain_columns(), recommendation.to_dict(), recommendation.save(selection_path)),
        ),
        "`load_selection().transform`": (lambda: fsmeta.load_selection(selection_path).transform(X),),
        "`anova`, `fit_transform` | `SelectKBest`": (
            lambda: anova.fit_transform(X, y),
            lambda: standard_anova.fit_transform(X, y),
        ),
        "`Encoder` | `ColumnTransformer`": (
            lambda: Encoder().fit_transform(X),
            lambda: make_standard_encoder().fit_transform(X),
        ),
        "`read_frame` | `read_csv`": (lambda: read_frame(path, **target_options), lambda: pd.read_csv(path)),
    }
    if task == "survival":  # Neither the grid search nor `SelectKBest` takes such a target.
        pairs = {name: pair[:1] if re.search("Grid|SelectKBest", name) else pair for name, pair in pairs.items()}
        del pairs["`recommend`, k-NN | Grid search"]
    return {
        name: " / ".join(format_two_digits(measure_cpu_seconds(job)) for job in pair)
        for name, pair in pairs.items()
        if re.search(options.only, name)
    }


def main(options, directory):
    small = shapes.write_table("small", directory, options.task)
    if options.mode == "cold":
        return time_cold_commands(small, options)
    with chdir(directory):  # The warm-up.
        run_command([*build_arguments(COMMANDS[1], small, options.task), "--report", "advice.html"])
    measure = {"commands": time_commands, "functions": time_functions, "selectors": time_selectors}[options.mode]
    names = options.shapes
    measurements = pd.DataFrame(
        {name: measure(shapes.write_table(name, directory, options.task, options.scale), options) for name in names}
    )
    for row in [("", *names), *measurements.itertuples()]:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mode", choices=["commands", "functions", "selectors", "cold"])
    parser.add_argument("shapes", nargs="*", default=list(shapes.SHAPES))
    parser.add_argument("--task", choices=list(LINEAR_MODELS), default="classification")
    parser.add_argument("--scale", type=int, default=1)
    parser.add_argument("--only", default="", metavar="REGEX", help="Time only the matching commands or functions.")
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as temporary_directory, threadpool_limits(1):
        main(parser.parse_args(), Path(temporary_directory))
