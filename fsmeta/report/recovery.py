"""How well selectors recover the columns that a dataset declares relevant."""

import pandas as pd

from fsmeta.report.benchmark import Benchmark
from fsmeta.report.label_counts import iter_label_counts
from fsmeta.report.tables import DATASETS, METHOD, Column, Table
from fsmeta.results.schema import IRRELEVANT, REDUNDANT, RELEVANT


def compute_recovery(benchmark: Benchmark) -> pd.DataFrame:
    """Compute each method's recall and precision on the datasets whose relevant columns are known.

    Parameters
    ----------
    benchmark : Benchmark
        Results with their selected columns.

    Returns
    -------
    pandas.DataFrame
        One row per method, with means over folds and models, then over `datasets`. `recall` is the fraction of the
        relevant columns that were selected. `precision`, `redundant` and `irrelevant` are fractions of the selected
        columns, so they add up to 1; an empty selection counts for recall only. Empty if there is no ground truth.
    """
    records = [
        (method, name, totals[RELEVANT], picks[RELEVANT], picks[REDUNDANT], picks[IRRELEVANT])
        for method, name, totals, picks in iter_label_counts(benchmark, "column_relevance")
    ]
    if not records:
        return pd.DataFrame()
    names = ["method", "dataset", "relevant_count", RELEVANT, REDUNDANT, IRRELEVANT]
    counts = pd.DataFrame(records, columns=names).set_index(["method", "dataset"])
    recall = counts[RELEVANT] / counts.pop("relevant_count")
    rates = counts.div(counts.sum(axis=1), axis=0).rename(columns={RELEVANT: "precision"}).assign(recall=recall.array)
    by_method = rates.groupby(["method", "dataset"]).mean().groupby("method")
    return by_method.mean().assign(datasets=by_method.size()).sort_values("precision", ascending=False, kind="stable")


def build_recovery_table(benchmark: Benchmark) -> Table | None:
    if (rates := compute_recovery(benchmark)).empty:
        return None
    columns = [METHOD, *(Column(key, key.title(), ".1%") for key in ("recall", "precision", REDUNDANT, IRRELEVANT))]
    return Table("ground-truth", "Recovery of the relevant columns", rates.reset_index(), [*columns, DATASETS])
