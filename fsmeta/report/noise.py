"""How often selectors pick the noise columns that `[prepare]` added."""

import pandas as pd

from fsmeta.report.benchmark import Benchmark
from fsmeta.report.label_counts import iter_label_counts
from fsmeta.report.tables import METHOD, Column, Table
from fsmeta.results.schema import NOISE_KINDS, ORIGINAL


def compute_pick_rates(benchmark: Benchmark) -> pd.DataFrame:
    """Compute each method's rate of picking the columns of each kind.

    Parameters
    ----------
    benchmark : Benchmark
        Results with their selected columns.

    Returns
    -------
    pandas.DataFrame
        One row per method, with means over folds and models, then over datasets. `original`, `shuffled`, `redundant`
        and `correlated` are the fractions of such columns that were selected; `noise_fraction` is the fraction of
        the selected columns that were added. Empty if no noise was added or no columns were stored.
    """
    records = []
    for method, name, totals, picks in iter_label_counts(benchmark, "column_kinds"):
        rates = {kind: picks[kind] / totals[kind] for kind in (ORIGINAL, *NOISE_KINDS) if totals[kind]}
        noise_fraction = 1 - picks[ORIGINAL] / picks.total() if picks else 0.0
        records.append({"method": method, "dataset": name, **rates, "noise_fraction": noise_fraction})
    if not records:
        return pd.DataFrame()
    by_dataset = pd.DataFrame(records).groupby(["method", "dataset"]).mean()
    return by_dataset.groupby("method").mean().sort_values("noise_fraction", kind="stable")


def build_noise_table(benchmark: Benchmark) -> Table | None:
    if (rates := compute_pick_rates(benchmark)).empty:
        return None
    columns = [METHOD, *(Column(kind, kind.title(), ".1%") for kind in (ORIGINAL, *NOISE_KINDS) if kind in rates)]
    columns.append(Column("noise_fraction", "Noise in selection", ".1%"))
    return Table("noise", "Fraction selected of the columns of each kind", rates.reset_index(), columns)
