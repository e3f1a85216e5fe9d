"""Stability of the selected columns across folds: 1 for identical subsets, 0 for random ones."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain

import numpy as np
import pandas as pd

from fsmeta.report.benchmark import Benchmark


def compute_stability_indices(subsets: Sequence[Collection[str]], width: float) -> tuple[float, float]:
    """Return Kuncheva's index and Nogueira's. Kuncheva's requires subsets of one size, and then equals Nogueira's."""
    m = len(subsets)
    selected_count = sum(map(len, subsets))
    if m < 2 or not 0 < selected_count < m * width:
        return np.nan, np.nan
    counts = np.fromiter(Counter(chain.from_iterable(subsets)).values(), float)
    variance = counts @ (m - counts) / (m * (m - 1) * width)
    fraction = selected_count / (m * width)
    nogueira = float(1 - variance / (fraction * (1 - fraction)))
    return nogueira if len(set(map(len, subsets))) == 1 else np.nan, nogueira


def compute_stability(benchmark: Benchmark) -> pd.DataFrame:
    """Return both indices for each method and dataset, averaged over models. Empty if no columns were stored."""
    methods, datasets, _ = benchmark.metadata
    rows = benchmark.results.assign(columns=benchmark.results.get("columns"))
    baselines = methods.index[methods["control"] == "none"]
    rows = rows[(rows["status"] == "ok") & rows["columns"].notna() & ~rows["method"].isin(baselines)]
    subsets, widths = rows["columns"].to_numpy(), datasets["columns"].to_dict()
    # Models usually reference the same tuple objects, so caching by identity avoids comparing thousands of names.
    identities = np.fromiter(map(id, subsets), np.int64, len(subsets))
    cache: dict[tuple[str, bytes], tuple[float, float]] = {}
    records = []
    for (method, dataset, _), row_indices in rows.groupby(
        ["method", "dataset", "model"], observed=True
    ).indices.items():
        key = (dataset, identities[row_indices].tobytes())
        if key not in cache:
            cache[key] = compute_stability_indices(subsets[row_indices], widths[dataset])
        records.append((method, dataset, *cache[key]))
    table = pd.DataFrame(records, columns=["method", "dataset", "kuncheva", "nogueira"])
    return table.dropna(subset="nogueira").groupby(["method", "dataset"], sort=False).mean()
