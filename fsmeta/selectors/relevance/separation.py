"""The F test on raw values, for columns that the target almost determines.

Ranks cannot show a gap between classes: with 12 rows in each of two, no rank test has a p-value below 7e-7.
"""

import numpy as np
from scipy.special import betainc, ndtri
from scipy.stats import rankdata

from fsmeta.selectors.relevance.variables import Association, Variables, standardize_rows

MIN_EXPLAINED_FRACTION = 0.5
MIN_CLASS_ROWS = 3  # Independent rows. Outliers alone can separate a smaller class.
MIN_RESIDUAL_NORMALITY = 0.85  # The correlation of the residuals with their normal scores.
MAX_RANK_P_VALUE = 0.05
MIN_RANK_P_VALUE = 1e-30  # A column that ranks make this certain needs no further test.


def compute_separation_p_values(by_column: np.ndarray, linear: Variables, target: Variables) -> np.ndarray:
    """Return a p-value for each row of `by_column`: 1 for a numeric one whose residuals are large or not normal."""
    (width, row_count), association = by_column.shape, Association(linear, target, len(by_column))
    p_values, rank_p_values = np.ones(width), association.test_sum()[linear.owners]
    basis, peak_squares = target.dependence.covariates.basis, (target.values**2).max(axis=1)
    indices = np.flatnonzero((rank_p_values > MIN_RANK_P_VALUE) & (rank_p_values < MAX_RANK_P_VALUE))
    explained = (linear.values[indices] @ target.values.T / row_count) ** 2 @ target.degrees
    for index in indices[explained > MIN_EXPLAINED_FRACTION / MIN_CLASS_ROWS]:
        column, effective_count = linear.owners[index], association.effective_counts[index].min()
        is_present = ~np.isnan(by_column[column])
        responses = target.values[peak_squares * MIN_CLASS_ROWS <= effective_count]
        p_values[column] = _run_f_test(
            by_column[column, is_present],
            np.vstack([np.ones(row_count), basis])[:, is_present],
            responses[:, is_present],
            effective_count * is_present.mean(),
        )
    return p_values


def _run_f_test(values: np.ndarray, reduced: np.ndarray, responses: np.ndarray, effective_count: float) -> float:
    values = standardize_rows(values[None] / np.abs(values).max())[0]
    residuals, ranks = [], []
    for design in (reduced, np.vstack([reduced, responses])):
        coefficients, _, rank, _ = np.linalg.lstsq(design.T, values, rcond=1e-9)
        residuals.append(values - coefficients @ design)
        ranks.append(rank)
    unexplained = (residuals[1] @ residuals[1]) / max(residuals[0] @ residuals[0], 1e-300)
    model_degrees = ranks[1] - ranks[0]
    residual_degrees = effective_count - 1 - model_degrees
    scores = standardize_rows(np.array([residuals[1], ndtri((rankdata(residuals[1]) - 0.5) / len(values))]))
    is_normal = scores[0] @ scores[1] >= MIN_RESIDUAL_NORMALITY * len(values)
    if not is_normal or unexplained > 1 - MIN_EXPLAINED_FRACTION or residual_degrees < 1:
        return 1.0
    return betainc(residual_degrees / 2, model_degrees / 2, unexplained)
