"""The feature conversion that benchmarks of OpenML tasks and rebuilt runs share."""

from typing import Any

import pandas as pd

from fsmeta.data.feature_matrix import FeatureMatrix, to_feature_matrix
from fsmeta.io.inference.cells import format_level


def to_declared_features(X: Any) -> FeatureMatrix:
    """Convert `X` with all declared categories as levels, so that every row subset gets the same codes."""
    if not isinstance(X, pd.DataFrame):
        return to_feature_matrix(X)
    levels = {}
    for index, dtype in enumerate(X.dtypes.tolist()):
        if isinstance(dtype, pd.CategoricalDtype):
            values = dtype.categories.tolist()
        elif dtype.kind == "b":  # The OpenML client reads a TRUE/FALSE column from Parquet as bool.
            values = [False, True]
        elif dtype.kind in "OU" and pd.api.types.infer_dtype(X.iloc[:, index]) in ("string", "boolean", "mixed"):
            values = X.iloc[:, index].dropna().unique().tolist()
        else:
            continue
        levels[index] = sorted(set(map(format_level, values)))
    return to_feature_matrix(X, levels)
