"""Seeded tables with categories. Another seed gives fresh rows from the same distribution."""

import numpy as np
import pandas as pd


def make_mixed_table(seed, row_count):
    """Return X and y, where c0, c1, c2 and the category `kind` determine the class."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, 12)).round(3)).add_prefix("c")
    X["kind"] = rng.choice(list("abc"), row_count)
    margin = X["c0"] + X["c1"] + 0.6 * X["c2"] + (X["kind"] == "a") + 0.6 * rng.normal(size=row_count)
    return X, pd.Series(np.where(margin > 0.3, "yes", "no"), name="label")


def make_price_table(seed, row_count):
    """Return X, which has missing values, and whole-number prices that depend on area, age and city."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, 10)).round(3)).add_prefix("noise")
    X["area"], X["age"] = rng.uniform(30, 200, row_count).round(), rng.uniform(0, 90, row_count).round()
    X["city"], X["color"] = rng.choice(["Lyon", "Graz", "Porto"], row_count), rng.choice(list("abcde"), row_count)
    base = X["city"].map({"Lyon": 240_000, "Graz": 150_000, "Porto": 190_000})
    prices = base + 2000 * X["area"] - 1500 * X["age"] + rng.normal(0, 25_000, row_count)
    X.loc[rng.random(row_count) < 0.1, "age"] = np.nan
    X.loc[rng.random(row_count) < 0.05, "city"] = None
    return X, prices.round(-2).rename("price")
