"""Write the generated tables of the tutorial and the guides into the current directory: `python make_tables.py`."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit


def make_noise(rng: np.random.Generator, row_count: int, column_count: int, prefix: str) -> pd.DataFrame:
    return pd.DataFrame(rng.normal(size=(row_count, column_count)).round(2)).add_prefix(prefix)


def make_customers(row_count: int, seed: int) -> pd.DataFrame:
    """`churn` depends on tenure, support_calls, monthly_fee and contract. yearly_fee nearly copies monthly_fee."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "customer_id": [f"C{seed}{index:05}" for index in range(row_count)],
            "age": rng.integers(18, 80, row_count),
            "tenure": rng.integers(1, 72, row_count),
            "support_calls": rng.poisson(2, row_count),
            "contract": rng.choice(["monthly", "yearly"], row_count),
            "monthly_fee": rng.uniform(20, 100, row_count).round(2),
        }
    )
    table["yearly_fee"] = (12 * table["monthly_fee"] + rng.normal(0, 60, row_count)).round()
    log_odds = table.eval(
        "0.8 * support_calls - 0.06 * tenure + 0.04 * monthly_fee - 3 + 1.8 * (contract == 'monthly')"
    )
    churn = np.where(rng.random(row_count) < expit(log_odds), "yes", "no")
    return table.join(make_noise(rng, row_count, 14, "survey_")).assign(churn=churn)


def make_genes(rng: np.random.Generator, row_count: int = 120) -> pd.DataFrame:
    """gene_0 to gene_4 depend on the diagnosis. gene_5 to gene_44 depend only on the batch, as the diagnosis does."""
    is_second_batch = rng.random(row_count) < 0.5
    is_tumor = rng.random(row_count) < np.where(is_second_batch, 0.75, 0.25)
    table = make_noise(rng, row_count, 300, "gene_")
    table.iloc[:, :5] += 1.2 * is_tumor[:, None]
    table.iloc[:, 5:45] += 2.0 * is_second_batch[:, None]
    batch, diagnosis = np.where(is_second_batch, "B", "A"), np.where(is_tumor, "tumor", "normal")
    return table.round(2).assign(batch=batch, diagnosis=diagnosis)


def make_demand(rng: np.random.Generator, row_count: int = 400) -> pd.DataFrame:
    """`demand` depends on temperature and price, and drifts. The index_ columns are unrelated random walks."""
    table = make_noise(rng, row_count, 8, "index_").cumsum()
    table.insert(0, "date", pd.date_range("2024-01-01", periods=row_count))
    table["temperature"], table["price"] = rng.normal(15, 5, row_count), rng.uniform(8, 12, row_count)
    drift = rng.normal(0, 1.5, row_count).cumsum()
    table["demand"] = 200 + 2 * table["temperature"] - 6 * table["price"] + drift
    return table.round(dict.fromkeys(table.columns[1:], 2))


def make_trial(rng: np.random.Generator, row_count: int = 300) -> pd.DataFrame:
    """The hazard depends on age, marker_0 and marker_1."""
    table = make_noise(rng, row_count, 15, "marker_").assign(age=rng.integers(40, 85, row_count))
    hazard = np.exp(table.eval("0.8 * marker_0 - 0.6 * marker_1 + 0.04 * (age - 60)"))
    event_days, censoring_days = rng.exponential(700 / hazard), rng.uniform(200, 1500, row_count)
    return table.assign(days=np.ceil(np.minimum(event_days, censoring_days)), died=1 * (event_days <= censoring_days))


def make_claims(rng: np.random.Generator, row_count: int = 500) -> pd.DataFrame:
    """The yearly rate of claims depends on factor_0 and factor_1."""
    table = make_noise(rng, row_count, 8, "factor_").assign(years=rng.uniform(0.2, 3, row_count).round(2))
    return table.assign(claims=rng.poisson(table.eval("years * exp(0.6 * factor_0 - 0.4 * factor_1)")))


def write_tables(directory: Path) -> None:
    tables = {
        "churn": make_customers(600, seed=1),
        "new-customers": make_customers(100, seed=2).drop(columns="churn"),
        "genes": make_genes(np.random.default_rng(0)),
        "demand": make_demand(np.random.default_rng(0)),
        "trial": make_trial(np.random.default_rng(0)),
        "claims": make_claims(np.random.default_rng(0)),
        "groups": pd.DataFrame({"column": ["monthly_fee", "yearly_fee"], "group": "billing"}),
        "costs": pd.DataFrame({"name": ["billing", "support_calls", "tenure"], "cost": [5, 2, 1]}),
    }
    for name, table in tables.items():
        table.to_csv(directory / f"{name}.csv", index=False)
    (directory / "events").mkdir(exist_ok=True)
    for part in range(3):
        make_customers(300, seed=3 + part).to_parquet(directory / "events" / f"part-{part}.parquet")


if __name__ == "__main__":
    write_tables(Path.cwd())
