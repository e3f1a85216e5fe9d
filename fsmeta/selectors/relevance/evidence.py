"""One p-value for each column, against the hypothesis that it is unrelated to the target, alone and in products."""

from typing import NamedTuple

import numpy as np

from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.training_set import TrainingSet
from fsmeta.selectors.relevance.dependence import RowDependence
from fsmeta.selectors.relevance.expansion import ColumnExpansion, expand_columns, expand_target
from fsmeta.selectors.relevance.interactions import InteractionScan, remove_main_effects
from fsmeta.selectors.relevance.multiplicity import adapt_weights, combine_p_values, weight_directions
from fsmeta.selectors.relevance.residuals import ResidualFit, fit_strong_columns
from fsmeta.selectors.relevance.separation import compute_separation_p_values
from fsmeta.selectors.relevance.variables import Association, Variables

TEST_WEIGHTS = {
    "location": 0.55,
    "separation": 0.001,
    "quadratic": 0.04,
    "bins": 0.02,
    "single level": 0.02,
    "missing": 0.04,
    "spread": 0.03,
    "spread by level": 0.01,
    "residual location": 0.22,
    "residual quadratic": 0.01,
    "residual bins": 0.01,
    "pairs with strong columns": 0.02,
    "pairs": 0.02,
    "triples": 0.01,
}
# Given covariates, the location test gets nine tenths of the weight, so that it has nearly the power of least squares.
ADJUSTED_TEST_WEIGHTS = TEST_WEIGHTS | {"location": 4.0}
STRONG_ERROR_RATE = 0.05  # The family-wise error rate for the columns whose effects are removed from the target.
TREND_P_VALUE = 1e-3


class Evidence(NamedTuple):
    p_values: np.ndarray
    trends: np.ndarray  # The sign of a monotone relation to a numeric target or to the second of two classes, or 0.


def compute_evidence(training_set: TrainingSet, covariates: FeatureMatrix | None) -> Evidence:
    """Test each column against the target, then against the residuals of the strong columns, and combine the tests."""
    width, prior_weights = training_set.width, TEST_WEIGHTS if covariates is None else ADJUSTED_TEST_WEIGHTS
    dependence = RowDependence(training_set.n_rows, training_set.groups, training_set.times, covariates)
    columns, (target, spread) = expand_columns(training_set, dependence), expand_target(training_set, dependence)

    tests, trend_scores = _test_main_effects(columns, target)
    tests["separation"] = compute_separation_p_values(training_set.columns.values.T, columns.linear, target)
    tests["single level"] = Association(columns.levels, target, width).test_maximum()
    tests["missing"] = Association(columns.missing, target, width).test_sum()
    if spread is not None:
        tests["spread"] = Association(columns.linear, spread, width).test_sum()
        tests["spread by level"] = Association(columns.levels, spread, width).test_sum()
    marginal = combine_p_values(*_stack_tests(tests, prior_weights))
    order, is_strong = marginal.argsort(kind="stable"), marginal <= STRONG_ERROR_RATE / width
    strong = order[is_strong[order]]

    location_signs = np.zeros(width)
    if len(target.values) == 1:
        location_signs[columns.linear.owners] = np.sign(columns.linear.values @ target.values[0])
    tests["location"] = weight_directions(tests["location"], location_signs, is_strong)

    fit = fit_strong_columns(columns, target, strong)
    residual_tests, residual_trend_scores = _test_main_effects(columns, fit.residuals)
    is_excluded = is_strong | fit.may_suppress
    tests |= {f"residual {name}": np.where(is_excluded, np.nan, p_values) for name, p_values in residual_tests.items()}
    tests |= _test_interactions(columns, target, fit, training_set.task.compute_strata(training_set.y), strong, order)

    stacked, weights = _stack_tests(tests, prior_weights)
    p_values = combine_p_values(stacked, adapt_weights(stacked, weights, ~is_strong))
    limits = np.maximum(p_values, TREND_P_VALUE)
    trends = np.select(
        [tests["location"] <= limits, tests["residual location"] <= limits], [trend_scores, residual_trend_scores]
    )
    return Evidence(p_values, np.sign(trends).astype(np.int64))


def _stack_tests(tests: dict[str, np.ndarray], weights: dict[str, float]) -> tuple[np.ndarray, np.ndarray]:
    return np.column_stack(list(tests.values())), np.array([weights[name] for name in tests])


def _test_main_effects(columns: ColumnExpansion, responses: Variables) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return the tests, and with a single response each column's linear z-score if it exceeds the quadratic one."""
    is_nominal = columns.is_nominal
    linear, quadratic, levels = (Association(variables, responses, len(is_nominal)) for variables in columns[:3])
    trend_scores, level_p_values = np.zeros(len(is_nominal)), levels.test_sum()
    if len(responses.values) == 1:
        trend_scores[~is_nominal] = (linear.z_scores * (np.abs(linear.z_scores) > np.abs(quadratic.z_scores)))[:, 0]
    location = np.where(is_nominal, level_p_values, linear.test_sum())
    return {"location": location, "quadratic": quadratic.test_sum(), "bins": level_p_values}, trend_scores


def _scan_interactions(
    scan: InteractionScan, responses: Variables, strong: np.ndarray, order: np.ndarray
) -> np.ndarray:
    values = responses.values
    return np.array([scan.test_pairs(values, strong), scan.test_pairs(values, order), scan.test_triples(values)])


def _test_interactions(
    columns: ColumnExpansion,
    target: Variables,
    fit: ResidualFit,
    strata: np.ndarray,
    strong: np.ndarray,
    order: np.ndarray,
) -> dict[str, np.ndarray]:
    """Test products against the residuals, and those of a possible suppressor against the target.

    In the second case, the main effects are removed from the factors instead.
    """
    owners = columns.factor_owners
    scan = InteractionScan(columns.factors, owners, ~fit.may_suppress, target.dependence)
    p_values = _scan_interactions(scan, fit.residuals, strong, order)
    if fit.may_suppress.any():
        factors = remove_main_effects(columns.factors, strata, np.isin(owners, strong))
        scan = InteractionScan(factors, owners, fit.may_suppress, target.dependence)
        p_values = np.fmin(p_values, _scan_interactions(scan, target, strong, order))
    return dict(zip(("pairs with strong columns", "pairs", "triples"), p_values, strict=True))
