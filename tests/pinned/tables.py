"""Seeded synthetic classification tables."""

import numpy as np
import pandas as pd


def make_table(seed, row_count=120, column_count=16, class_count=2, signal=1.2, nominal_count=0, missing_rate=0.0):
    """Return X and y. The first four columns are informative; `nominal_count` even-indexed columns are nominal."""
    generator = np.random.RandomState(seed)  # Unlike Generator, its stream is fixed across NumPy versions.
    y = generator.permutation(row_count) % class_count
    values = generator.normal(size=(row_count, column_count))
    values[:, :4] += signal * (y[:, None] == np.arange(4) % class_count)
    values[generator.uniform(size=values.shape) < missing_rate] = np.nan
    X = pd.DataFrame(values.round(4)).add_prefix("x")
    for name in X.columns[: 2 * nominal_count : 2]:
        X[name] = pd.cut(X[name], [-np.inf, -0.3, 0.7, np.inf], labels=["low", "medium", "high"])
    return X, pd.Series(y, name="label").map("class_{}".format)
