"""Bounded regression scores. R² and errors have no worst value, so one fold could otherwise decide a mean."""

import numpy as np
import pandas as pd

from fsmeta.formatting import format_count
from fsmeta.metrics import Metric

_MAX_LINEAR_RATIO = 2  # Of an error to the median error of its fold.
_MIN_READABLE_ERROR = 0.01  # Reports show four decimals.


class ScoreScale:
    """Maps the scores of `metric` in `results` to a bounded scale that preserves their order within each fold."""

    def __init__(self, metric: Metric, results: pd.DataFrame) -> None:
        self._metric, self._compressed_count = metric, 0
        self._is_relative = metric.scale is None and (
            results["dataset"].nunique() > 1 or results[metric.name].median() < _MIN_READABLE_ERROR
        )

    @property
    def title(self) -> str:
        prefix = "relative " if self._is_relative else "bounded " if self._compressed_count else ""
        return prefix + self._metric.title

    def transform_scores(self, scores: pd.DataFrame) -> pd.DataFrame:
        """Transform a table of folds by methods, for one model."""
        if self._metric.task != "regression":
            return scores
        if self._metric.scale is not None:
            return -self._compress_above(-scores, 0)
        medians = scores.median(axis=1)
        ratios = scores.div(medians, axis=0).mask(scores.eq(medians, axis=0), 1.0)  # The median can be zero.
        bounded = self._compress_above(ratios, _MAX_LINEAR_RATIO)
        return bounded if self._is_relative else scores.mask(bounded < ratios, bounded.mul(medians, axis=0))

    def list_notes(self) -> list[str]:
        notes, title = [], self._metric.title
        if self._is_relative:
            notes.append(f"Each {title} is divided by the median over the methods for the same model and fold.")
        if self._compressed_count:
            rule = (
                "R² below 0 counts as R² / (1 - R²), which stays above -1"
                if self._metric.scale is not None
                else f"{title} above twice the median of its fold is compressed to below three times that median"
            )
            count = format_count(self._compressed_count, "score")
            notes.append(f"So that no single fold decides a mean, {rule} ({count}).")
        return notes

    def _compress_above(self, values: pd.DataFrame, threshold: float) -> pd.DataFrame:
        """Map the excess x over `threshold` to x / (1 + x), which is smooth, increasing and below 1."""
        excess = (values - threshold).clip(lower=0)
        self._compressed_count += int(np.count_nonzero(excess > 0))
        return values.mask(excess > 0, threshold + 1 - 1 / (1 + excess))
