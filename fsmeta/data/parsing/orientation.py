"""Recognize a table that has a row for each feature, such as a gene, and a column for each sample."""

import numpy as np

from fsmeta.data.dataset import Dataset

TRANSPOSITION_WARNING = (
    "The target looks like one more sample: it has the scale of the other columns, and the first column names the "
    "rows. If the samples are in columns, add --transpose and --labels. If not, name the target with --target."
)
MIN_SAMPLE_COUNT, MAX_ROWS, MAX_SPREAD_RATIO = 4, 2000, 3


def has_samples_in_columns(dataset: Dataset) -> bool:
    """Check that the first column names the rows, and that the target has the scale of nearly all numeric columns."""
    is_numeric = dataset.columns.n_levels == 0
    if next(iter(dataset.roles.values())).kind not in ("set-aside", "nominal", "group"):
        return False
    if dataset.task.has_classes or is_numeric.sum() < max(MIN_SAMPLE_COUNT - 1, len(is_numeric) / 3):
        return False
    step = len(dataset.y) // MAX_ROWS + 1
    values = np.column_stack([dataset.columns.values[::step, is_numeric], dataset.y[::step]])
    low, median, high = np.nanquantile(values[:, ~np.isnan(values).all(axis=0)], [0.1, 0.5, 0.9], axis=0)
    spread = high - low
    has_similar_spread = (spread <= MAX_SPREAD_RATIO * spread[-1]) & (spread[-1] <= MAX_SPREAD_RATIO * spread)
    return bool(np.mean(has_similar_spread & (np.abs(median - median[-1]) <= spread[-1] / 2)) >= 0.9)
