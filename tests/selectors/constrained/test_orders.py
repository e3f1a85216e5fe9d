import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

from fsmeta.data.column_space import ColumnSpace
from fsmeta.selectors.constrained import COMPARISON, COX_ELIMINATION, FORWARD, ORDER_METHODS, SCREENING, regression
from fsmeta.selectors.constrained.regression import StepwiseRegression
from fsmeta.selectors.fit_input import make_training_set

DENSE_METHODS = [name for name in ORDER_METHODS if name != SCREENING]


def make_features(row_count=600, width=12, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(row_count, width))).add_prefix("x"), rng.normal(size=row_count)


def select_names(method, X, y, size=None, task="regression", sample_weight=None, **constraints):
    if method == COX_ELIMINATION:
        y, task = np.rec.fromarrays([np.arange(len(y)) % 4 > 0, np.exp(-y)], names="event,time"), "survival"
    train, space = make_training_set(X, y, None, sample_weight, task), ColumnSpace(list(X), **constraints)
    ordering = ORDER_METHODS[method].order_columns(train, space, 0)
    assert sorted(ordering.columns) == list(range(X.shape[1]))
    return space.list_names(space.take_prefix(ordering.columns, size or ordering.useful_count, train))


@pytest.fixture
def no_penalty(monkeypatch):
    monkeypatch.setattr(regression, "MIN_PENALTY", 1e-3)
    monkeypatch.setattr(regression, "NOISE_PENALTY", 0)


@pytest.mark.parametrize("is_refitted", [False, True])
def test_gain_of_a_unit_is_its_decrease_in_the_weighted_squared_error(is_refitted, no_penalty):
    X, noise = make_features(width=5)
    X["x2"] += X["x0"] + X["x3"]
    y, weights = X.sum(axis=1) + noise, np.arange(600) % 3 + 1.0
    train = make_training_set(X, y, None, weights, "regression")
    model = StepwiseRegression(train, train.encoded.T, np.array([0, 1, 2, 2, 4]))
    model.fit_terms()
    model.add_unit(0, 10)
    if is_refitted:
        model.fit_terms()
    scores = [
        LinearRegression().fit(X[names], y, weights).score(X[names], y, weights)
        for names in (["x0"], ["x0", "x2", "x3"])
    ]
    assert model.compute_gains().total[2] == pytest.approx(600 * (scores[1] - scores[0]), rel=1e-3)


def test_logistic_coefficients_equal_those_of_scikit_learn(no_penalty):
    X, noise = make_features(width=3)
    train = make_training_set(X, X["x0"] - 2 * X["x1"] + 2 * noise > 1, None, None, "classification")
    model = StepwiseRegression(train, train.encoded.T, np.array([0, 0, 2]))
    model.fit_terms()
    model.add_unit(0, 10)
    model.fit_terms()
    expected = LogisticRegression(alpha=1e-3).fit(train.encoded[:, :2], train.y).coef_[0]
    assert model.coefficients[0, 0, 1:] == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("method", DENSE_METHODS)
def test_substitute_for_a_required_column_is_not_chosen(method):
    X, noise = make_features()
    X["x3"] = X["x0"] + 0.1 * X["x3"]
    y = 3 * X["x0"] + X["x1"] + X["x2"] + noise
    assert select_names(method, X, y, 2, required=["x3"], max_count=3) == ["x1", "x2", "x3"]


@pytest.mark.parametrize("method", DENSE_METHODS)
def test_free_signal_and_cheap_substitutes_precede_free_noise(method):
    X, noise = make_features()
    X["x3"] = X["x0"] + 0.1 * X["x3"]
    y, costs = X["x0"] + X["x1"] + X["x2"] + noise, {"x0": 20, "x3": 1, "x1": 5}
    assert select_names(method, X, y, 3, costs=costs, minimizes_cost=True) == ["x1", "x2", "x3"]


@pytest.mark.parametrize("method", [FORWARD, COMPARISON])
def test_cheap_columns_do_not_use_up_the_budget_of_a_valuable_one(method):
    X, noise = make_features(width=3)
    y, costs = 3 * X["x0"] + X["x1"] + noise, {"x0": 10, "x1": 0.1, "x2": 1}
    assert select_names(method, X, y, costs=costs, max_cost=10) == ["x0"]


@pytest.mark.parametrize("method", [FORWARD, COMPARISON])
@pytest.mark.parametrize("class_count", [2, 4, 12])
def test_useful_count_excludes_noise_columns(method, class_count):
    X, noise = make_features(width=30)
    y = pd.qcut(X["x0"] + X["x1"] + 0.5 * noise, class_count, labels=False)
    names = select_names(method, X, y, task="classification", max_count=15)
    assert names[:2] == ["x0", "x1"] and len(names) <= 5


def test_order_for_trees_finds_an_interaction_and_a_curve():
    X, noise = make_features(1000)
    y = 2 * np.sign(X["x4"] * X["x5"]) + X["x6"] ** 2 + noise
    assert select_names(COMPARISON, X, y, max_count=3) == ["x4", "x5", "x6"]


@pytest.mark.parametrize("method", DENSE_METHODS)
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_degenerate_tables_are_ordered(method, task):
    y = np.arange(8) % 2
    X = pd.DataFrame({"constant": 1.0, "empty": np.nan, "copy": y, "twin": y})
    assert select_names(method, X, y, 1, task, max_count=1) in (["copy"], ["twin"])
    assert len(select_names(method, X[["constant", "empty"]], y, 1, task, max_count=1)) == 1


@pytest.mark.parametrize("method", [FORWARD, COMPARISON])
def test_wide_table_gets_the_whole_count_with_its_signal(method):
    X, noise = make_features(100, 1000)
    names = select_names(method, X, 2 * (X["x0"] + X["x1"]) + noise > 0, task="classification", max_count=5)
    assert names[:2] == ["x0", "x1"] and len(names) == 5
