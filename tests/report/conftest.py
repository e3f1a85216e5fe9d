import itertools

import numpy as np
import pandas as pd
import pytest

METHODS = {("none", "all"): 0.0, ("random", "0.5"): -0.05, ("anova", "0.5"): 0.03, ("cfs", "auto"): 0.0}


def generate_results(datasets=12, methods=METHODS, models=("knn", "tree"), folds=5, width=20, noise=0.01, seed=0):
    """Generate results in the format of `load_results`, with a known gain for each method."""
    rng = np.random.default_rng(seed)
    names = [f"x{column}" for column in range(width)]
    rows = []
    for dataset, fold, (index, ((selector, size), gain)) in itertools.product(
        range(datasets), range(folds), enumerate(methods.items())
    ):
        count = {"all": width, "auto": 2 + fold % 2}.get(size) or int(float(size) * width)
        selected = tuple(rng.permutation(names)[:count] if selector == "random" else names[:count])
        for model in models:
            score = 0.7 + 0.02 * (dataset % 10) + gain + rng.normal(0, noise)
            scores = {"auc": score, "accuracy": round(score, 2), "log_loss": 1 - score}
            rows.append(
                {"dataset": f"d{dataset}", "repeat": 0, "fold": fold, "selector": selector, "size": size}
                | {"model": model, "status": "ok", "reason": "", **scores}
                | {"n_selected": count, "columns": selected, "select_seconds": 0.01 * 2 ** (index % 9) + 0.001 * index}
            )
    return pd.DataFrame(rows)


@pytest.fixture(scope="session")
def make_results():
    return generate_results
