"""Make AUCs comparable with pulled ones: OpenML weights classes by their size, and fsmeta weights them equally."""

import json
from collections.abc import Collection

import numpy as np
import pandas as pd
lazy from sklearn.metrics import roc_auc_score

from fsmeta.results.reader import Results
from fsmeta.results.schema import WEIGHTED_AUC_KEY


def compute_weighted_auc(actual: np.ndarray, confidences: np.ndarray) -> float:
    """Compute one-vs-rest AUC, weighted by the size of each class in `actual`. It is NaN for a single class."""
    codes, sizes = np.unique(actual, return_counts=True)
    if len(codes) < 2:
        return np.nan
    finite = np.nan_to_num(confidences)  # A decision value is -inf for a class without training rows.
    return float(np.average([roc_auc_score(actual == code, finite[:, code]) for code in codes], weights=sizes))


def has_weighted_auc(scores: pd.DataFrame) -> pd.Series:
    provenance = scores.get("provenance", pd.Series(None, index=scores.index))
    return provenance.isin([text for text in provenance.dropna().unique() if WEIGHTED_AUC_KEY in json.loads(text)])


def convert_to_weighted_auc(source: Results, scores: pd.DataFrame, datasets: Collection[str]) -> set[str]:
    """Recompute `auc` on `datasets` in `scores`, the rows of `source`, and return the datasets that this changed."""
    multiclass = set(source.datasets.loc[source.datasets["classes"] > 2, "name"]).intersection(datasets)
    rows = scores[scores["dataset"].isin(multiclass) & scores["auc"].notna() & ~has_weighted_auc(scores)]
    for key, method_rows in rows.groupby(["dataset", "selector", "size", "model"]):
        folds = source.predictions(*map(str, key))
        aucs = {(fold.repeat, fold.fold): compute_weighted_auc(fold.actual, fold.confidences) for fold in folds}
        fold_keys = zip(method_rows["repeat"], method_rows["fold"], strict=True)
        scores.loc[method_rows.index, "auc"] = [aucs.get(fold_key, np.nan) for fold_key in fold_keys]
    return set(rows["dataset"])
