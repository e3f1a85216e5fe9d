"""Measure selection for survival targets, on the datasets of the package SurvSet and on planted signals.

    python benchmarks/survival.py bias|top-ten|fdr|speed --out outcomes.jsonl

It needs SurvSet, lifelines and statsmodels. A stopped run resumes.
"""

import argparse
import json
import warnings
from functools import cache
from itertools import product
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from lifelines.utils import concordance_index
from sklearn.model_selection import StratifiedKFold
from statsmodels.duration.hazard_regression import PHReg
from SurvSet.data import SurvLoader

import fsmeta
from fsmeta import models, selectors
from fsmeta.data.encoding import Encoder
from fsmeta.data.survival.risk_sets import RiskSets
from fsmeta.data.tasks import SURVIVAL
from fsmeta.metrics.survival import pack_target

MAX_ROWS, MAX_COLUMNS = 2000, 2000  # Larger datasets are sampled.
MIN_BIAS_ROWS, MAX_BIAS_COLUMNS = 200, 200
SIZE, FOLD_COUNT, FDR = 10, 3, 0.1
LASSO_DECAY, LASSO_WORKING_SET = 0.93, 100
SCENARIOS = ["null", "signal", "censoring", "rare", "few events", "confounded", "frailty"]


@cache
def load_table(name):
    frame = SurvLoader().load_dataset(name)["df"].query("time >= 0")
    frame = frame.sample(min(len(frame), MAX_ROWS), random_state=0).reset_index(drop=True)
    X = frame.filter(regex="^(num|fac)_")
    X = X.sample(MAX_COLUMNS, axis=1, random_state=0) if X.shape[1] > MAX_COLUMNS else X
    return X, SURVIVAL.format_target(pack_target(frame["time"].to_numpy(float), frame["event"].to_numpy() > 0))


def list_tables(condition):
    return SurvLoader().df_ds.query(f"not is_td and {condition}")["ds"].tolist()


def draw_target(rng, margin, censoring_margin=0.0):
    event_times = rng.weibull(1.5, len(margin)) * np.exp(-margin / 1.5)
    censoring_times = 2 * rng.exponential(size=len(margin)) * np.exp(-censoring_margin)
    return SURVIVAL.format_target(pack_target(np.minimum(event_times, censoring_times), event_times <= censoring_times))


def draw_columns(rng, row_count, width):
    """Draw normal columns in blocks of ten, with a correlation of 0.5 within a block."""
    factors = rng.normal(size=(row_count, width // 10)).repeat(10, axis=1)
    return (factors + rng.normal(size=(row_count, width))) / np.sqrt(2)


def make_planted_table(seed):
    rng = np.random.default_rng(seed)
    X = draw_columns(rng, 450, 300)
    coefficients = rng.permutation(np.r_[rng.choice([-0.4, 0.4], 8), np.zeros(292)])
    return pd.DataFrame(X).add_prefix("x"), draw_target(rng, X @ coefficients)


def measure_bias(name, model, k, is_shuffled):
    """Get advice from each half of the rows, and score it on the other half."""
    X, y = load_table(name)
    y = np.random.default_rng(0).permutation(y) if is_shuffled else y
    outcomes = []
    for train, test in StratifiedKFold(2, shuffle=True, random_state=0).split(X, y["event"]):
        advice = fsmeta.recommend(X.iloc[train], y[train], model, k=k, test=(X.iloc[test], y[test]))[model]
        outcomes.append((advice.cross_validated.score, advice.measured.score))
    measured, held_out = 100 * np.mean(outcomes, axis=0)
    return {"measured": measured, "held out": held_out, "bias": measured - held_out}


def rank_by_univariate_cox(X, risk_sets):
    """Rank by the score statistic, which needs no fit."""
    margin = np.zeros(len(X))
    scores = (risk_sets.observed - risk_sets.compute_expected_events(margin)) @ X
    return np.argsort(-(scores**2) / np.maximum(risk_sets.compute_information(X.T, margin), 1e-9))


def fit_lasso_path(X, risk_sets, owners):
    """Return the last coefficients with at most SIZE original columns, by accelerated proximal gradient descent."""

    def compute_gradient(columns, coefficients):
        return (risk_sets.compute_expected_events(columns @ coefficients) - risk_sets.observed) @ columns

    coefficients = np.zeros(X.shape[1])
    penalty = np.abs(compute_gradient(X, coefficients)).max()
    for _ in range(80):
        penalty *= LASSO_DECAY
        active = np.argsort(-np.abs(compute_gradient(X, coefficients)) - 1e9 * (coefficients != 0))[:LASSO_WORKING_SET]
        columns, current = X[:, active], coefficients[active]
        expected = risk_sets.compute_expected_events(columns @ current)
        step, point = 0.7 / np.linalg.eigvalsh(columns.T * expected @ columns)[-1], current
        for iteration in range(500):
            moved = point - step * compute_gradient(columns, point)
            previous, current = current, np.sign(moved) * np.maximum(np.abs(moved) - step * penalty, 0)
            point = current + iteration / (iteration + 3) * (current - previous)
            if np.abs(current - previous).max() < 1e-4 * step * penalty:
                break
        if len(set(owners[active[current != 0]])) > SIZE:
            break
        coefficients[active] = current
    return coefficients


def measure_top_ten(name):
    """Score each way to choose ten columns with the model `cox`, and the lasso with its own coefficients too."""
    X, y = make_planted_table(int(name.split()[1])) if name.startswith("planted") else load_table(name)
    scores = []
    for train, test in StratifiedKFold(FOLD_COUNT, shuffle=True, random_state=1).split(X, y["event"]):
        encoder, risk_sets = Encoder(), RiskSets(SURVIVAL.encode_target(y[train])[1])
        encoded, encoded_test = encoder.fit_transform(X.iloc[train], y[train]), encoder.transform(X.iloc[test])
        owners, scales = encoder.encoding_.owner, np.maximum(encoded.std(axis=0), 1e-9)
        standardized = (encoded - encoded.mean(axis=0)) / scales
        lasso = fit_lasso_path(standardized, risk_sets, owners)
        advice = fsmeta.recommend(X.iloc[train], y[train], "cox", k=SIZE, measure=False)["cox"]
        subsets = {
            "fsmeta": X.columns.get_indexer(advice.columns),
            "univariate": pd.unique(owners[rank_by_univariate_cox(standardized, risk_sets)])[:SIZE],
            "lasso refitted": owners[lasso != 0],
        }
        risks = {"lasso": encoded_test @ (lasso / scales)}
        for method, subset in subsets.items():
            is_kept = np.isin(owners, subset)
            risks[method] = models.make("cox").fit(encoded[:, is_kept], y[train]).predict(encoded_test[:, is_kept])
        scores.append({key: concordance_index(y["time"][test], -each, y["event"][test]) for key, each in risks.items()})
    means = 100 * pd.DataFrame(scores).mean()
    return {"fsmeta": means["fsmeta"], **(means["fsmeta"] - means.drop("fsmeta")).add_prefix("lead over ")}


def measure_fdr(scenario, seed):
    """In all scenarios but `null`, five independent columns of 505 change the hazard."""
    rng, options, groups = np.random.default_rng(seed), {}, None
    signal, noise, driver = rng.normal(size=(200, 5)), draw_columns(rng, 200, 500), rng.normal(size=200)
    margin, censoring_margin = 0.5 * signal.sum(axis=1) * (scenario != "null"), 0.0
    if scenario in ("censoring", "rare", "confounded"):
        noise[:, :250] += driver[:, None]
        censoring_margin = 1.5 * driver
    if scenario == "rare":
        noise = noise < -2
    if scenario == "few events":
        censoring_margin = 2.0
    if scenario == "confounded":
        noise[:, 0], margin, options = driver, margin + driver, {"adjust": 5}
    if scenario == "frailty":
        groups = np.arange(200) // 5
        noise, margin = noise[groups], margin + driver[groups]
    selector = selectors.make("relevant", fdr=FDR, **options)
    kept = selector.fit(np.hstack([signal, noise]), draw_target(rng, margin, censoring_margin), groups=groups).support_
    return {"fdr": 100 * kept[5:].sum() / max(kept.sum(), 1), "power": 100 * kept[:5].mean()}


def measure_speed(seed):
    """Return CPU seconds on 200 rows and 5,000 columns. The fits are timed on 50 columns, and extrapolated."""
    rng = np.random.default_rng(seed)
    X = draw_columns(rng, 200, 5000)
    y = draw_target(rng, 0.5 * X[:, :50:10].sum(axis=1))
    frame = pd.DataFrame(y)

    def time_call(function):
        start = process_time()
        function()
        return process_time() - start

    fsmeta.recommend(X[:, :20], y, "cox", goal="relevant", measure=False)  # It loads the compiled code.
    columns = X.T[:50, :, None]
    return {
        "selector": time_call(lambda: selectors.make("relevant").fit(X, y)),
        "recommend unmeasured": time_call(lambda: fsmeta.recommend(X, y, "cox", goal="relevant", measure=False)),
        "recommend": time_call(lambda: fsmeta.recommend(X, y, "cox", goal="relevant")),
        "statsmodels": 100 * time_call(lambda: [PHReg(y["time"], x, y["event"]).fit() for x in columns]),
        "lifelines": 100 * time_call(lambda: [CoxPHFitter().fit(frame.assign(x=x), "time", "event") for x in columns]),
    }


def list_cases(measure):
    """Return the row of the summary, the function and its arguments for each case."""
    if measure == "bias":
        names = list_tables(f"n >= {MIN_BIAS_ROWS} and 4 <= n_fac + n_num <= {MAX_BIAS_COLUMNS}")
        settings = [("cox", None, False, names), ("cox", 0.5, True, names), ("lightgbm", 0.5, False, names[::2])]
        return [
            (f"{model}, k={k}" + ", shuffled" * is_shuffled, measure_bias, (name, model, k, is_shuffled))
            for model, k, is_shuffled, subset in settings
            for name in subset
        ]
    if measure == "top-ten":
        sources = {
            "clinical": list_tables(f"{SIZE} < n_fac + n_num <= 100"),
            "omics": list_tables("n_fac + n_num > 100"),
            "planted": [f"planted {seed}" for seed in range(10)],
        }
        return [(row, measure_top_ten, (name,)) for row, names in sources.items() for name in names]
    if measure == "fdr":
        return [(scenario, measure_fdr, (scenario, seed)) for scenario, seed in product(SCENARIOS, range(300))]
    return [("CPU seconds", measure_speed, (seed,)) for seed in range(2)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["bias", "top-ten", "fdr", "speed"])
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    arguments.out.touch()
    outcomes, rows = dict(map(json.loads, arguments.out.read_text().splitlines())), []
    for row, function, values in list_cases(arguments.measure):
        if (key := f"{function.__name__}{values}") not in outcomes:
            outcomes[key] = function(*values)
            with arguments.out.open("a") as file:
                print(json.dumps([key, outcomes[key]]), file=file)
        rows.append({"row": row, **outcomes[key]})
    grouped = pd.DataFrame(rows).groupby("row", sort=False)
    print(grouped.agg(["mean", "sem"]).assign(count=grouped.size()).round(2).to_string())


if __name__ == "__main__":
    main()
