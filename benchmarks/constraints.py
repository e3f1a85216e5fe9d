"""Measure selection under constraints on fresh rows: `k` against three baselines, costs, and CPU time.

    OMP_NUM_THREADS=1 python benchmarks/constraints.py CORPUS OUTPUT_DIRECTORY {k,costs,time}

CORPUS and its subdirectories `regression` and `large` each hold manifest.csv and data/NAME.parquet. The families are
divided into those on which the method was developed and, by default, the others. Each result is a file in
OUTPUT_DIRECTORY, and is not computed again.
"""

import argparse
import json
import time
import warnings
import zlib
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from fsmeta import models, recommend, selectors
from fsmeta.data.build import build_dataset_from_arrays
from fsmeta.data.splits import Split
from fsmeta.evaluation.scoring import resolve_scorer
from fsmeta.evaluation.subset_evaluator import SubsetEvaluator
from fsmeta.io.options import ReadOptions

MAX_TRAINING_ROWS, MAX_FRESH_ROWS = 1500, 4000
SIZES, MODELS, BASELINES = (5, 10, 20), ("linear", "lightgbm"), ("mrmr", "rfe", "importance")
RFE_STEP = 0.2  # Of the remaining columns.
DEVELOPMENT_PERCENT, TOLERANCE, COST_SIGMA = 45, 0.005, 1.5


def list_tables(corpus, is_development):
    """Return the path and the task of one table of each family."""
    parts = [
        pd.read_csv(directory / "manifest.csv").assign(directory=directory / "data")
        for directory in (corpus / "large", corpus / "regression", corpus)
    ]
    manifest = pd.concat(parts).fillna({"classes": 0, "minority_class_rows": np.inf})
    eligible = manifest.query("1000 <= rows < 100_000 and 30 <= features <= 620 and classes <= 10")
    eligible = eligible.query("minority_class_rows >= 0.015 * rows").drop_duplicates("family")
    eligible = eligible.query("classes <= 2 or classes * features <= 700")  # The baselines would take too long.
    eligible = eligible.sample(frac=1, random_state=0)  # Any number of leading tables is then a random sample.
    return [
        (row.directory / f"{row.name}.parquet", "classification" if row.classes else "regression")
        for row in eligible.itertuples()
        if (zlib.crc32(row.family.encode()) % 100 < DEVELOPMENT_PERCENT) == is_development
    ]


class Table:
    """A random split. The fresh rows share the training rows' groups and period, so neither is inferred."""

    def __init__(self, path, task):
        frame = pd.read_parquet(path)
        frame = frame.sample(min(len(frame), MAX_TRAINING_ROWS + MAX_FRESH_ROWS), random_state=0, ignore_index=True)
        self.name, self.task, self.row_count = path.stem, task, min(MAX_TRAINING_ROWS, len(frame) * 3 // 5)
        self.y = frame.pop(frame.columns[-1]).rename("y")
        frame = frame.loc[:, frame[: self.row_count].nunique(dropna=False) > 1]
        self.X = frame.set_axis([f"x{index}" for index in range(frame.shape[1])], axis=1)
        self.model_names = {"linear": "logistic" if task == "classification" else "linear", "lightgbm": "lightgbm"}
        self.estimators = {key: models.make(name, task=task, random_state=0) for key, name in self.model_names.items()}

    @cached_property
    def evaluator(self):
        options = ReadOptions(task=self.task, keep=list(self.X))
        full_set = build_dataset_from_arrays(self.X, self.y, False, False, options).to_training_set()
        split = Split(*np.split(np.arange(full_set.n_rows), [self.row_count]))
        return SubsetEvaluator.from_split(full_set, split, resolve_scorer(None, full_set), has_importances=True)

    def evaluate_subset(self, model, subset):
        return self.evaluator.evaluate_subset(self.estimators[model], np.sort(subset))

    def compute_loss(self, model, subset):
        """Return the loss against all columns on the fresh rows, in AUC or R²."""
        complete, reduced = (self.evaluate_subset(model, each) for each in (np.arange(self.X.shape[1]), subset))
        return float(complete.scores[0] - reduced.scores[0])

    def run_fsmeta(self, model, measure=False, **options):
        """Return the advised column indices and the CPU seconds."""
        options |= {"task": self.task, "keep": list(self.X), "groups": False, "times": False, "measure": measure}
        start = time.process_time()
        answer = recommend(self.X[: self.row_count], self.y[: self.row_count], self.model_names[model], **options)
        return self.X.columns.get_indexer(answer.primary_advice.columns), time.process_time() - start


def select_by_importance(table, model, subset, size):
    """The importance is the total gain, or the standard deviation of a column's linear terms."""
    subset = np.sort(subset)
    return subset[np.argsort(-table.evaluate_subset(model, subset).importances, kind="stable")[:size]]


def select_by_rfe(table, model, size):
    subset = np.arange(table.X.shape[1])
    while len(subset) > size:
        next_size = max(int(len(subset) * (1 - RFE_STEP)), *(each for each in SIZES if each < len(subset)))
        subset = select_by_importance(table, model, subset, next_size)
    return subset


def measure_baselines(table, model):
    mrmr = selectors.make("mrmr").rank_columns(table.evaluator.train, [max(SIZES)]).order
    methods = {
        "mrmr": lambda size: mrmr[:size],
        "rfe": partial(select_by_rfe, table, model),
        "importance": partial(select_by_importance, table, model, np.arange(table.X.shape[1])),
    }
    return [
        {"method": name, "k": size, "loss": table.compute_loss(model, select(size))}
        for name, select in methods.items()
        for size in SIZES
    ]


def measure_sizes(table, model):
    runs = {size: table.run_fsmeta(model, k=size) for size in SIZES}
    return [
        {"method": "fsmeta", "k": size, "loss": table.compute_loss(model, subset), "seconds": seconds}
        for size, (subset, seconds) in runs.items()
    ]


def measure_costs(table, model):
    """Run compact with and without log-normal costs."""
    costs = np.random.default_rng(zlib.crc32(table.name.encode())).lognormal(0, COST_SIGMA, table.X.shape[1])
    records = []
    for method, options in {"without": {}, "with": {"costs": dict(zip(table.X, costs.tolist(), strict=True))}}.items():
        subset, seconds = table.run_fsmeta(model, goal="compact", tolerance=TOLERANCE, **options)
        cost, loss = costs[subset].sum() / costs.sum(), table.compute_loss(model, subset)
        records.append({"method": method, "cost": cost, "loss": loss, "seconds": seconds})
    return records


def measure_time(table, model):
    constraints = {"none": {}, "k": {"k": 10}, "correlation": {"max_correlation": 0.7}, "require": {"require": ["x0"]}}
    return [
        {"method": name, "measure": measure, "seconds": table.run_fsmeta(model, measure, **options)[1]}
        for measure in (False, True)
        for name, options in constraints.items()
    ]


def format_ratio(numerators, denominators):
    ratios = np.log(numerators / denominators)
    low, mean, high = np.exp(ratios.mean() + np.array([-1.645, 0, 1.645]) * ratios.sem())
    return f"{mean:.2f} (90% interval {low:.2f} to {high:.2f})"


def print_size_summary(results):
    losses = 100 * results.pivot_table("loss", ["table", "k"], "method")
    print("Mean loss in points:", losses.groupby("k").mean().round(2), losses.mean().round(2).to_dict(), sep="\n")
    for name in BASELINES:
        leads = (losses[name] - losses["fsmeta"]).groupby("table").mean()
        print(f"Lead over {name}: {leads.mean():.2f} ± {leads.sem():.2f}, ahead on {(leads > 0).sum()} of {len(leads)}")


def print_cost_summary(results):
    table = results.pivot_table(["cost", "loss", "seconds"], "table", "method")
    for measure in ("cost", "seconds"):
        print(f"Ratio of {measure}: {format_ratio(table[measure, 'with'], table[measure, 'without'])}")
    reduced = table["cost"].query("without < 0.999")
    print(f"Of cost, on the {len(reduced)} that compact reduces: {format_ratio(reduced['with'], reduced['without'])}")
    print(f"Over the tolerance, of {len(table)}: {(table['loss'] > TOLERANCE).sum().to_dict()}")


def print_time_summary(results):
    for measure, rows in results.groupby("measure"):
        seconds = rows.pivot_table("seconds", "table", "method")
        for name in seconds.columns.drop("none"):
            print(f"Ratio of time, {name}, {measure=}: {format_ratio(seconds[name], seconds['none'])}")


EXPERIMENTS = {  # The measurements, their summary, and the largest column count.
    "k": ((measure_baselines, measure_sizes), print_size_summary, np.inf),
    "costs": ((measure_costs,), print_cost_summary, 130),
    "time": ((measure_time,), print_time_summary, 130),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("experiment", choices=EXPERIMENTS)
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--max-tables", type=int)
    arguments = parser.parse_args()
    arguments.output_directory.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    (functions, print_summary, max_width), records = EXPERIMENTS[arguments.experiment], []
    tables = (Table(*each) for each in list_tables(arguments.corpus, arguments.development))
    eligible = (table for table in tables if table.X.shape[1] <= max_width)
    for index, table in enumerate(islice(eligible, arguments.max_tables)):
        for model in MODELS:
            if not index:  # Imports and compilation are not timed.
                table.run_fsmeta(model)
            for function in functions:
                path = arguments.output_directory / f"{table.name}.{model}.{function.__name__}.json"
                if not path.exists():
                    path.write_text(json.dumps(function(table, model)))
                records += [{"table": table.name, "model": model} | each for each in json.loads(path.read_text())]
    for model, results in pd.DataFrame(records).groupby("model"):
        print(f"## {model}")
        print_summary(results)


if __name__ == "__main__":
    main()
