"""Measure the realized false discovery rate, recall and CPU time of `relevant` beside SelectFdr and BorutaPy.

    python benchmarks/relevance.py CORPUS_DIRECTORY [--seeds 60] [--boruta CACHE_DIRECTORY] [--only NAME...]

With covariates, least squares with Benjamini-Hochberg takes the place of SelectFdr as the baseline.
BorutaPy (the package Boruta) is slow, so it runs on the first seed only, and its answers are cached.
"""

import argparse
import json
import warnings
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from relevance_tables import Problem, list_confounded_generators, list_correlated_generators, list_generators
from scipy import stats
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_selection import SelectFdr, f_classif, f_regression
from sklearn.impute import SimpleImputer
from threadpoolctl import threadpool_limits
lazy from boruta import BorutaPy

from fsmeta.data.feature_matrix import to_feature_matrix
from fsmeta.data.row_data import RowData
from fsmeta.data.tasks import CLASSIFICATION, REGRESSION
from fsmeta.data.training_set import TrainingSet
from fsmeta.selectors.relevance import find_relevant_columns

FDR = 0.1


def run_fsmeta(problem: Problem, resample_count: int = 0) -> np.ndarray:
    task = REGRESSION if problem.y.dtype.kind == "f" else CLASSIFICATION
    training_set = TrainingSet(to_feature_matrix(problem.X), RowData(problem.y, problem.groups, problem.times), task)
    covariates = None if problem.covariates is None else to_feature_matrix(problem.covariates)
    return find_relevant_columns(training_set, FDR, 0, resample_count, covariates=covariates).subset


def impute_values(problem: Problem) -> np.ndarray:
    """The peers get mean-imputed values, and integer codes for categories."""
    return SimpleImputer(keep_empty_features=True).fit_transform(to_feature_matrix(problem.X).values)


def run_select_fdr(problem: Problem) -> np.ndarray:
    X = impute_values(problem)
    varying = np.flatnonzero(np.ptp(X, axis=0))  # SelectFdr counts the NaN of a constant column as a test.
    selector = SelectFdr(f_regression if problem.y.dtype.kind == "f" else f_classif, alpha=FDR)
    return varying[selector.fit(X[:, varying], problem.y).get_support()]


def run_least_squares(problem: Problem) -> np.ndarray:
    """Apply Benjamini-Hochberg to each column's F test of the target given the covariates, on the complete rows."""
    is_complete = problem.covariates.notna().all(axis=1).to_numpy()
    X, y = impute_values(problem)[is_complete], problem.y[is_complete]
    reduced = np.column_stack([np.ones(len(y)), pd.get_dummies(problem.covariates[is_complete]).to_numpy(float)])
    full = np.column_stack([reduced, y if y.dtype.kind == "f" else pd.get_dummies(y)])
    errors = [((X - design @ np.linalg.lstsq(design, X)[0]) ** 2).sum(axis=0) for design in (reduced, full)]
    degrees = np.linalg.matrix_rank(full) - np.linalg.matrix_rank(reduced), len(y) - np.linalg.matrix_rank(full)
    p_values = stats.f.sf((errors[0] / errors[1] - 1) * degrees[1] / degrees[0], *degrees)
    return np.flatnonzero(stats.false_discovery_control(p_values) <= FDR)


def run_baseline(problem: Problem) -> np.ndarray:
    return run_select_fdr(problem) if problem.covariates is None else run_least_squares(problem)


def run_boruta(problem: Problem, cache_path: Path) -> dict:
    """Run BorutaPy with the settings of its README, and return its confirmed columns and CPU seconds."""
    if not cache_path.exists():
        is_regression = problem.y.dtype.kind == "f"
        forest = (
            RandomForestRegressor(max_depth=5)
            if is_regression
            else RandomForestClassifier(max_depth=5, class_weight="balanced")
        )
        X, start = impute_values(problem), process_time()
        with warnings.catch_warnings(action="ignore"):
            support = BorutaPy(forest, n_estimators="auto", random_state=1).fit(X, problem.y).support_
        cache_path.write_text(
            json.dumps({"subset": np.flatnonzero(support).tolist(), "seconds": process_time() - start})
        )
    return json.loads(cache_path.read_text())


def score_subset(subset: np.ndarray, problem: Problem) -> tuple[float, float]:
    """Return the false discovery proportion and the recall."""
    true_count = np.count_nonzero(subset < problem.relevant_count)
    return (len(subset) - true_count) / max(len(subset), 1), true_count / (problem.relevant_count or np.nan)


def measure_seconds(problem: Problem, resample_count: int) -> float:
    start = process_time()
    run_fsmeta(problem, resample_count)
    return process_time() - start


def compare_with_boruta(problem: Problem, cache_path: Path) -> list[str]:
    answer, cells = run_boruta(problem, cache_path), []
    for subset in (run_fsmeta(problem), np.array(answer["subset"])):
        true_count = np.count_nonzero(subset < problem.relevant_count)
        cells.append(f"{true_count} + {len(subset) - true_count}")
    return [
        *cells,
        f"{measure_seconds(problem, 0):.3f} / {measure_seconds(problem, 20):.2f}",
        f"{answer['seconds']:.0f}",
    ]


def compare_with_baseline(generate, seed_count: int) -> list[str]:
    problems = (generate(np.random.default_rng(seed)) for seed in range(seed_count))
    scores = np.array(
        [[score_subset(run(problem), problem) for run in (run_fsmeta, run_baseline)] for problem in problems]
    )
    means, errors = scores.mean(axis=0), scores.std(axis=0) / np.sqrt(seed_count - 1)
    return [f"{mean:.3f} ± {error:.3f}" for mean, error in zip(means.T.ravel(), errors.T.ravel(), strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus_directory", type=Path)
    parser.add_argument("--seeds", type=int, default=60)
    parser.add_argument("--boruta", type=Path, metavar="CACHE_DIRECTORY")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    arguments = parser.parse_args()
    generators = list_generators(arguments.corpus_directory)
    if arguments.boruta:
        arguments.boruta.mkdir(parents=True, exist_ok=True)
        print("| Table | True + false columns | BorutaPy's | CPU seconds, 0 / 20 resamples | BorutaPy's |")
    else:
        generators |= list_correlated_generators(arguments.corpus_directory)
        generators |= list_confounded_generators(arguments.corpus_directory)
        print("| Table | FDR | Baseline's | Recall | Baseline's |")
    with threadpool_limits(1):
        for name in arguments.only or generators:
            if arguments.boruta:
                cells = compare_with_boruta(
                    generators[name](np.random.default_rng(0)), arguments.boruta / f"{name}.json"
                )
            else:
                cells = compare_with_baseline(generators[name], arguments.seeds)
            print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
