"""One p-value for each column, against the hypothesis that it is independent of the target and the relevant columns."""

from typing import NamedTuple

import numpy as np

from fsmeta.data.training_set import TrainingSet
from fsmeta.selectors.relevance.dependence import RowDependence
from fsmeta.selectors.relevance.expansion import ColumnExpansion, expand_columns, expand_target
from fsmeta.selectors.relevance.interactions import InteractionScan
from fsmeta.selectors.relevance.multiplicity import adapt_weights, combine_p_values
from fsmeta.selectors.relevance.variables import Association, Variables, standardize_rows

TEST_WEIGHTS = {
    "location": 0.55,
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
STRONG_ERROR_RATE = 0.05  # The family-wise error rate for the columns whose effects are removed from the target.
MAX_REGRESSORS = 300
MIN_ROWS_PER_REGRESSOR = 5
RIDGE_PENALTY = 10.0
TREND_P_VALUE = 1e-3


class Evidence(NamedTuple):
    p_values: np.ndarray
    trends: np.ndarray  # The sign of a monotone relation to a numeric target or to the second of two classes, or 0.


def compute_evidence(training_set: TrainingSet) -> Evidence:
    """Test each column against the target, then against the residuals of the strong columns, and combine the tests."""
    width, dependence = training_set.width, RowDependence(training_set.n_rows, training_set.groups, training_set.times)
    columns, (target, spread) = expand_columns(training_set, dependence), expand_target(training_set, dependence)
    is_nominal = training_set.columns.n_levels > 0

    tests, trend_scores = _test_main_effects(columns, target, is_nominal)
    tests["single level"] = Association(columns.levels, target, width).test_maximum()
    tests["missing"] = Association(columns.missing, target, width).test_sum()
    if spread is not None:
        tests["spread"] = Association(columns.linear, spread, width).test_sum()
        tests["spread by level"] = Association(columns.levels, spread, width).test_sum()
    marginal = combine_p_values(*_stack_tests(tests))
    order, is_strong = marginal.argsort(kind="stable"), marginal <= STRONG_ERROR_RATE / width
    strong = order[is_strong[order]]

    residuals = _compute_residuals(columns, target, strong, is_nominal, dependence)
    residual_tests, residual_trend_scores = _test_main_effects(columns, residuals, is_nominal)
    tests |= {f"residual {name}": np.where(is_strong, np.nan, p_values) for name, p_values in residual_tests.items()}
    scan = InteractionScan(columns.factors, columns.factor_owners, width, dependence)
    tests["pairs with strong columns"] = scan.test_pairs(residuals.values, strong)
    tests["pairs"] = scan.test_pairs(residuals.values, order)
    tests["triples"] = scan.test_triples(residuals.values)

    stacked, weights = _stack_tests(tests)
    p_values = combine_p_values(stacked, adapt_weights(stacked, weights, ~is_strong))
    limits = np.maximum(p_values, TREND_P_VALUE)
    trends = np.select(
        [tests["location"] <= limits, tests["residual location"] <= limits], [trend_scores, residual_trend_scores]
    )
    return Evidence(p_values, np.sign(trends).astype(np.int64))


def _stack_tests(tests: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    return np.column_stack(list(tests.values())), np.array([TEST_WEIGHTS[name] for name in tests])


def _test_main_effects(
    columns: ColumnExpansion, responses: Variables, is_nominal: np.ndarray
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return the tests, and with a single response each column's linear z-score if it exceeds the quadratic one."""
    linear, quadratic, levels = (Association(variables, responses, len(is_nominal)) for variables in columns[:3])
    trend_scores, level_p_values = np.zeros(len(is_nominal)), levels.test_sum()
    if len(responses.values) == 1:
        trend_scores[~is_nominal] = (linear.z_scores * (np.abs(linear.z_scores) > np.abs(quadratic.z_scores)))[:, 0]
    location = np.where(is_nominal, level_p_values, linear.test_sum())
    return {"location": location, "quadratic": quadratic.test_sum(), "bins": level_p_values}, trend_scores


def _compute_residuals(
    columns: ColumnExpansion, target: Variables, strong: np.ndarray, is_nominal: np.ndarray, dependence: RowDependence
) -> Variables:
    """Remove from `target` an additive ridge fit on the leading columns of `strong`."""
    row_count, blocks = target.values.shape[1], []
    capacity = min(row_count // MIN_ROWS_PER_REGRESSOR, MAX_REGRESSORS)
    for column in strong[:capacity]:
        if is_nominal[column]:
            (indices,) = np.nonzero((columns.levels.owners == column) & (columns.levels.degrees > 0))
            block = columns.levels.values[indices[: capacity + 1]].toarray()
        else:
            index = np.searchsorted(columns.linear.owners, column)
            block = np.array([columns.linear.values[index], columns.quadratic.values[index]])
        if len(block) <= capacity:
            blocks.append(block)
            capacity -= len(block)
        if capacity < 2:
            break
    if not blocks:
        return target
    design = standardize_rows(np.concatenate(blocks))
    coefficients = np.linalg.solve(design @ design.T + RIDGE_PENALTY * np.eye(len(design)), design @ target.values.T)
    residuals = target.values - coefficients.T @ design
    return Variables.from_values(residuals, target.owners, dependence, target.is_continuous, target.degrees)
