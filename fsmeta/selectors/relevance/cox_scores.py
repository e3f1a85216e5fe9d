"""Cox score tests of each column, given the covariates.

A score is the product of a variable with the martingale residuals. Its variance comes from the risk sets: that of a
correlation would be wrong for a column on which the censoring depends.
"""

import numpy as np
from scipy import sparse

from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.survival.risk_sets import RiskSets
from fsmeta.data.training_set import TrainingSet
from fsmeta.selectors.relevance.covariates import decompose_rows
from fsmeta.selectors.relevance.dependence import RowDependence
from fsmeta.selectors.relevance.evidence import TREND_P_VALUE, Evidence
from fsmeta.selectors.relevance.expansion import expand_columns
from fsmeta.selectors.relevance.multiplicity import combine_p_values
from fsmeta.selectors.relevance.variables import MIN_STD, Association, Variables, correct_poisson_tail

TEST_WEIGHTS = {"location": 0.88, "quadratic": 0.04, "bins": 0.02, "single level": 0.02, "missing": 0.04}
COVARIATE_PENALTY = 1e-2  # It keeps the coefficient of a level without events finite.


def compute_cox_evidence(training_set: TrainingSet, covariates: FeatureMatrix | None) -> Evidence:
    """Combine the score tests of each column's expansion. A trend of +1 means that the hazard rises with the column."""
    dependence = RowDependence(training_set.n_rows, training_set.groups, training_set.times, covariates)
    columns, model = expand_columns(training_set, dependence), _NullModel(training_set.y, dependence)
    linear, quadratic, levels, missing = (_ScoreTest(each, model, training_set.width) for each in columns[:4])
    tests = {"quadratic": quadratic.test_sum(), "bins": levels.test_sum(), "single level": levels.test_maximum()}
    tests |= {"location": np.where(columns.is_nominal, tests["bins"], linear.test_sum()), "missing": missing.test_sum()}
    weights = np.array([TEST_WEIGHTS[name] for name in tests])
    p_values = combine_p_values(np.column_stack(list(tests.values())), weights)
    trends = np.zeros(training_set.width, np.int64)
    is_monotone = np.abs(linear.z_scores) > np.abs(quadratic.z_scores)
    trends[~columns.is_nominal] = (np.sign(linear.z_scores) * is_monotone)[:, 0]
    return Evidence(p_values, trends * (tests["location"] <= np.maximum(p_values, TREND_P_VALUE)))


class _NullModel:
    """The Cox model of the covariates alone."""

    def __init__(self, y: np.ndarray, dependence: RowDependence) -> None:
        self.risk_sets, terms = RiskSets(y), dependence.covariates.basis * np.sqrt(len(y))
        self.margin = np.zeros(len(y))
        if len(terms):
            self.margin = self.risk_sets.fit_coefficients(terms.T, COVARIATE_PENALTY) @ terms
        self.expected = self.risk_sets.compute_expected_events(self.margin)
        self.residuals = self.risk_sets.observed - self.expected
        self.response = Variables.from_values(self.residuals[None], np.zeros(1, np.int64), dependence)
        # The constant and the covariates' terms, orthonormal under the weights `expected`.
        terms = np.vstack([np.ones(len(y)), terms])
        weighted = terms * np.sqrt(self.expected / self.expected.sum())
        left, right = decompose_rows(weighted)
        scales = np.vecdot(left.T @ weighted, right) * np.sqrt(self.expected.sum())
        self.basis = left.T @ terms / scales[:, None]


class _ScoreTest(Association):
    """An `Association` whose z-scores are those of the score test. It keeps the design effects of groups and times."""

    def __init__(self, variables: Variables, model: _NullModel, width: int) -> None:
        super().__init__(variables, model.response, width)
        compute_moments = _compute_indicator_moments if sparse.issparse(variables.values) else _compute_dense_moments
        scores, variances, skewness, kurtosis, degrees = compute_moments(variables, model)
        self._degrees = (degrees * (variances > MIN_STD))[:, None]
        # Each fitted coefficient uses up one event.
        fractions = 1 / self._design_effects[:, 0] - (len(model.basis) - 1) / model.expected.sum()
        z_scores = scores * np.sqrt(np.maximum(fractions, 0) / np.maximum(variances, MIN_STD))
        skewness = np.maximum(skewness * np.sign(z_scores), np.sqrt(np.maximum(kurtosis, 0)))
        z_scores = correct_poisson_tail(z_scores, skewness * np.sqrt(self._design_effects[:, 0]))
        self.z_scores = z_scores[:, None] * (self._degrees > 0)


def _compute_dense_moments(variables: Variables, model: _NullModel) -> tuple[np.ndarray, ...]:
    """Return each score, its variance, skewness and excess kurtosis, and its degrees of freedom."""
    values = variables.values - (variables.values @ (model.basis * model.expected).T) @ model.basis
    variances, squares = model.risk_sets.compute_information(values, model.margin), values * values
    divisors = np.maximum(squares @ model.expected, MIN_STD)
    skewness = (squares * values) @ model.expected / divisors**1.5
    kurtosis = (squares * squares) @ model.expected / divisors**2 - 3 / model.expected.sum()
    return values @ model.residuals, variances, skewness, kurtosis, variables.degrees


def _compute_indicator_moments(variables: Variables, model: _NullModel) -> tuple[np.ndarray, ...]:
    """Likewise for sparse indicators. The variance is the upper bound of the log-rank test's form (O - E)² / E."""
    expected, event_count = variables.values @ model.expected, model.expected.sum()
    loadings = variables.values @ (model.basis * model.expected).T
    scores = variables.values @ model.residuals - loadings @ (model.basis @ model.residuals)
    variances, fractions = np.maximum(expected - np.vecdot(loadings, loadings), 0), expected / event_count
    degrees = variances / np.maximum(expected, MIN_STD) * (variances > MIN_STD)
    degrees /= np.clip(np.bincount(variables.owners, degrees)[variables.owners], MIN_STD, 1)
    divisors = np.maximum(expected * (1 - fractions), MIN_STD)
    return scores, variances, (1 - 2 * fractions) / np.sqrt(divisors), 1 / divisors - 6 / event_count, degrees
