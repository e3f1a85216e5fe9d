"""Compare the scores that `recommend` measures with the scores on fresh rows of tall tables.

    python benchmarks/measurement.py CORPUS_DIRECTORY --out outcomes.jsonl

The directory has `manifest.csv` and `data/NAME.parquet`, with the target in the last column. A stopped run resumes.
"""

import argparse
import json
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import fsmeta
from fsmeta.data.sources import load
from fsmeta.io.options import ReadOptions
from fsmeta.metrics.bootstrap import draw_family_weights

MIN_ROWS, MAX_COLUMNS, MAX_CLASSES, MAX_FRESH_ROWS = 4000, 200, 10, 10_000


def list_tables(corpus, count):
    """Draw one tall table from each of `count` families."""
    manifest = pd.read_csv(corpus / "manifest.csv")
    is_suitable = (manifest["rows"] >= MIN_ROWS) & manifest["features"].between(6, MAX_COLUMNS)
    is_suitable &= manifest.get("classes", 0) <= MAX_CLASSES
    return manifest[is_suitable].sample(frac=1, random_state=0).drop_duplicates("family")["name"].head(count).tolist()


def evaluate_table(path, task, models, train_row_count, seed):
    """Yield one outcome for each model. Fresh rows share no group and no copied row with the training rows."""
    dataset = load(path, ReadOptions(task=task))
    rng = np.random.default_rng(seed)
    groups = np.arange(len(dataset.y)) if dataset.rows.groups is None else dataset.rows.groups
    group_order = rng.permutation(groups.max() + 1)[groups]
    is_training = group_order <= np.sort(group_order)[train_row_count]
    train, fresh = np.flatnonzero(is_training), rng.permutation(np.flatnonzero(~is_training))[:MAX_FRESH_ROWS]
    fresh = fresh if task == "regression" else fresh[np.isin(dataset.y[fresh], dataset.y[train])]
    X, y = dataset.columns.to_frame(), dataset.y
    options = {"task": task, "groups": None if dataset.rows.groups is None else groups[train], "random_state": seed}
    # The training rows are a random draw, so their order says nothing about the fresh ones.
    options["times"] = False
    recommendation = fsmeta.recommend(X.iloc[train], y[train], models, test=(X.iloc[fresh], y[fresh]), **options)
    shuffled = fsmeta.recommend(X.iloc[train], rng.permutation(y[train]), models[:1], **options)
    best = recommendation.best
    for advice in recommendation.advice:
        measured, actual = advice.cross_validated, advice.measured
        if measured and actual:
            is_best = advice.model == best.model
            yield {
                "model": advice.model,
                "drops_columns": advice.selector != "none",
                "score_error": measured.score - actual.score,
                "baseline_error": measured.baseline_score - actual.baseline_score,
                "difference_error": measured.difference - actual.difference,
                "fresh_gain": actual.difference,
                "half_width": measured.interval[1] - measured.difference,
                "best_error": best.score - actual.score if is_best else None,
                "best_is_covered": best.interval[0] <= actual.score <= best.interval[1] if is_best else None,
                "shuffled_score": shuffled[advice.model].measured.score if advice.model in models[:1] else None,
            }


def print_summary(outcomes):
    drops = outcomes["drops_columns"]
    figures = {
        "Measured minus fresh score, with the advice (points)": outcomes["score_error"],
        "The same with all columns": outcomes["baseline_error"],
        "The same for the difference, where columns are dropped": outcomes["difference_error"].where(drops),
        "Coverage of its 90% interval (%)": (outcomes["difference_error"].abs() <= outcomes["half_width"]).where(drops),
        "Measured minus fresh score of the best model": outcomes["best_error"],
        "Coverage of its 90% interval": outcomes["best_is_covered"],
        "Gain of the advice on fresh rows (points)": outcomes["fresh_gain"],
        "Measured score with a shuffled target (points)": outcomes["shuffled_score"],
    }
    weights = draw_family_weights(outcomes["table"].to_numpy(), 2000, seed=0)
    print(f"{outcomes['table'].nunique()} tables; {drops.sum()} of {len(outcomes)} answers drop columns")
    for title, column in figures.items():
        values, is_known = 100 * column.dropna().to_numpy(float), column.notna().to_numpy()
        low, high = np.nanquantile(weights[:, is_known] @ values / weights[:, is_known].sum(axis=1), [0.025, 0.975])
        print(f"{title}: {values.mean():.2f} ({low:.2f} to {high:.2f}), median {np.median(values):.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--task", default="classification")
    parser.add_argument("--models", default="naive-bayes,knn,tree,logistic,lightgbm")
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", fsmeta.FsmetaWarning)
    arguments.out.touch()
    done = {(record["table"], record["seed"]) for record in map(json.loads, arguments.out.read_text().splitlines())}
    for seed, name in product(arguments.seeds, list_tables(arguments.corpus, arguments.count)):
        if (name, seed) not in done:
            path, models = arguments.corpus / "data" / f"{name}.parquet", arguments.models.split(",")
            outcomes = list(evaluate_table(path, arguments.task, models, arguments.rows, seed))
            with arguments.out.open("a") as file:
                file.writelines(json.dumps({"table": name, "seed": seed} | outcome) + "\n" for outcome in outcomes)
    print_summary(pd.read_json(arguments.out, lines=True))


if __name__ == "__main__":
    main()
