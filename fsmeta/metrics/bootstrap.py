"""The cluster bootstrap over dataset families."""

import numpy as np
import pandas as pd


def draw_family_weights(families: pd.Series | pd.Index, resample_count: int, seed: int) -> np.ndarray:
    """Resample whole families with replacement, given the family of each row.

    Return an integer array of shape `(resample_count, len(families))`: how often each resample contains each row.
    """
    codes, names = pd.factorize(families, use_na_sentinel=False)
    probabilities = np.full(len(names), 1 / len(names))
    return np.random.default_rng(seed).multinomial(len(names), probabilities, resample_count)[:, codes]
