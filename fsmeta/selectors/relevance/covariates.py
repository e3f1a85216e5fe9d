"""The linear space of the covariates, which is projected out of the columns and the target."""

from typing import NamedTuple

import numpy as np
from sklearn.preprocessing import SplineTransformer

from fsmeta.data.feature_matrix import FeatureMatrix

MIN_ROWS_PER_TERM = 20  # For the nonlinear terms of numeric covariates.
MAX_SPLINE_DEGREE = 3
MIN_SINGULAR_VALUE = 1e-7  # Of rows with a norm of at most 1.


class CovariateSpace(NamedTuple):
    basis: np.ndarray  # Centered, orthonormal rows; shape (n_terms, n_rows).

    @classmethod
    def from_covariates(cls, covariates: FeatureMatrix | None, row_count: int) -> CovariateSpace:
        """Span an indicator for each level and a spline for each numeric covariate. No value may be missing."""
        if covariates is None:
            return cls(np.empty((0, row_count)))
        numeric_count = max(covariates.width - len(covariates.levels), 1)
        term_count = int(np.clip(row_count // (MIN_ROWS_PER_TERM * numeric_count), 1, 1 + np.cbrt(row_count)))
        terms = np.concatenate(
            [
                values == np.unique(values)[:, None] if level_count else _expand_spline(values, term_count)
                for values, level_count in zip(covariates.values.T, covariates.n_levels, strict=True)
            ],
            dtype=np.float64,
        )
        return cls(decompose_rows((terms - terms.mean(axis=1, keepdims=True)) / np.sqrt(row_count))[1])

    @property
    def rank(self) -> int:
        return len(self.basis)

    def remove_effects(self, values: np.ndarray) -> np.ndarray:
        """Return the least-squares residuals of each row of `values`, plus its mean."""
        return values - (values @ self.basis.T) @ self.basis if self.rank else values

    def compute_explained_fraction(self, values: np.ndarray) -> float:
        """Return the R² of the rows of `values`, pooled."""
        centered = values - values.mean(axis=1, keepdims=True)
        return min(float(np.sum((centered @ self.basis.T) ** 2) / (np.sum(centered**2) or 1)), 1.0)


def decompose_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the left and right singular vectors of `rows` that are not rounding error."""
    left, singular_values, right = np.linalg.svd(rows, full_matrices=False)
    is_kept = singular_values > MIN_SINGULAR_VALUE
    return left[:, is_kept], right[is_kept]


def _expand_spline(values: np.ndarray, term_count: int) -> np.ndarray:
    """Return B-splines with quantile knots. They span the constant and `term_count` terms, `values` among them."""
    degree, scaled = min(term_count, MAX_SPLINE_DEGREE), values / (np.abs(values).max() or 1)
    knots = np.unique(np.quantile(scaled, np.linspace(0, 1, term_count - degree + 2)))
    if len(knots) == 1:
        return np.empty((0, len(values)))
    return SplineTransformer(degree=degree, knots=knots[:, None]).fit_transform(scaled[:, None]).T
