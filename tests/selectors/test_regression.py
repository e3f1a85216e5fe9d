"""Task inference, and the regression forms of the selectors that fit a model."""

import numpy as np
import pandas as pd
import pytest
from sklearn import feature_selection, linear_model
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import LinearSVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from fsmeta import selectors
from fsmeta.exceptions import InputError
from fsmeta.selectors import Ranking, Selector, checks
from fsmeta.selectors.fit_input import make_training_set
from fsmeta.selectors.wrappers.knn_forward import KERNEL_SCALE
from fsmeta.selectors.wrappers.ridge_forward import PENALTY

X, y = load_diabetes(return_X_y=True)
STANDARD = scale(X)


class LastColumn(Selector):
    def __init__(self, k=None, random_state=0):
        self.k, self.random_state = k, random_state

    def _rank(self, sample, counts):
        return Ranking.by_score(np.arange(sample.width, dtype=float), self._seed)


class Correlation(BaseEstimator):
    tasks = ("regression",)

    def fit(self, X, y):
        self.scores_ = np.abs(feature_selection.r_regression(X, y))
        return self


def select_greedily(compute_merit, count):
    picks = []
    for _ in range(count):
        picks.append(max(set(range(X.shape[1])) - set(picks), key=lambda column: compute_merit([*picks, column])))
    return picks


def test_task_is_inferred_and_can_be_overruled():
    codes = np.arange(len(y)) % 16 + 1
    assert selectors.make("lasso").fit(X, (y * 1000).astype(int)).task_ == "regression"
    assert selectors.make("lasso").fit(X, codes).task_ == "classification"
    assert selectors.make("lasso").fit(X, pd.Categorical(y)).task_ == "classification"
    assert selectors.make("lasso", task="regression").fit(X, codes).task_ == "regression"
    assert selectors.make("tree", learner=DecisionTreeRegressor()).fit(X, codes).task_ == "regression"
    with pytest.raises(InputError, match="Did you mean 'regression'"):
        selectors.make("lasso", task="regresion")
    with pytest.raises(InputError, match=r"'l1-logistic' does not support regression.*lasso"):
        selectors.make("l1-logistic", task="regression")


@pytest.mark.parametrize(
    ("target", "message"),
    [(np.r_[np.inf, y[1:]], "infinity"), (np.r_[np.nan, y[1:]], "NaN"), (0 * y, "only one value")],
)
def test_invalid_targets_are_refused(target, message):
    with pytest.raises(InputError, match=message):
        selectors.make("lasso", task="regression").fit(X, target)


def test_plugin_without_a_task_parameter_is_for_classification_only():
    name = f"{__name__}:LastColumn"
    with pytest.raises(InputError, match="'LastColumn' does not support regression"):
        selectors.make(name).fit(X, y)
    assert clone(selectors.make(name, task="classification")).fit(X, y).order_[0] == 9


def test_plugin_that_declares_regression_passes_the_checks():
    results = list(checks.run_checks(f"{__name__}:Correlation", "selector", {}))
    assert [result.message for result in results] == [None] * len(checks.SELECTOR_CHECKS)


@pytest.mark.parametrize("name", ["lasso", "lasso-lars"])
def test_lasso_scores_are_the_weights_above_alpha(name):
    expected = np.abs(linear_model.Lasso(0.02, tol=1e-8).fit(STANDARD, scale(y)).coef_)
    np.testing.assert_allclose(
        np.maximum(selectors.make(name, alpha=0.02).fit(X, y).scores_ - 0.02, 0), expected, atol=2e-3
    )


@pytest.mark.parametrize("name", ["lars", "linear-regression"])
def test_unpenalized_scores_are_least_squares_weights(name):
    expected = np.abs(linear_model.LinearRegression().fit(STANDARD, scale(y)).coef_)
    np.testing.assert_allclose(selectors.make(name).fit(X, y).scores_, expected, atol=1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("name", "settings", "learner", "target"),
    [
        ("tree-rfe", {}, DecisionTreeRegressor(random_state=0), y),
        ("forest-rfe", {"n_estimators": 3}, RandomForestRegressor(3, random_state=0), y),
        ("svm-rfe", {}, LinearSVR(random_state=0), scale(y)),
    ],
)
def test_elimination_equals_scikit_learns(name, settings, learner, target):
    expected = feature_selection.RFE(learner, n_features_to_select=4).fit(STANDARD, target).support_
    assert selectors.make(name, k=4, **settings).fit(X, y).support_.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("direction", "k", "scoring"), [("forward", 3, None), ("backward", 8, "neg_mean_absolute_error")]
)
def test_search_equals_scikit_learns(direction, k, scoring):
    folds = make_training_set(X, y).splits(3, 0)
    expected = feature_selection.SequentialFeatureSelector(
        linear_model.Ridge(), n_features_to_select=k, direction=direction, cv=folds, scoring=scoring
    ).fit(STANDARD, y)
    search = selectors.make("tree-sfs", k=k, learner="linear", direction=direction, folds=3, scoring=scoring)
    assert search.fit(X, y).support_.tolist() == expected.support_.tolist()


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"scoring": "roc_auc"}, "is for classification"), ({"learner": "extra-trees"}, "`predict`")],
)
def test_search_refuses_a_scorer_or_learner_that_cannot_work(settings, message):
    with pytest.raises(InputError, match=message):
        selectors.make("tree-sfs", **settings).fit(X, y)


def test_ridge_search_equals_refitting_for_every_column():
    def compute_merit(columns):
        model = linear_model.Ridge(PENALTY).fit(STANDARD[:, columns], y)
        return -((y - model.predict(STANDARD[:, columns])) ** 2).sum() - PENALTY * (model.coef_**2).sum()

    assert selectors.make("ridge-forward", k=5).fit(X, y).order_[:5].tolist() == select_greedily(compute_merit, 5)


def test_knn_search_equals_leave_one_out_kernel_regression():
    def compute_merit(columns):
        differences = STANDARD[:, None, columns] - STANDARD[:, columns]
        kernel = np.prod((1 + KERNEL_SCALE * differences**2) ** -2, axis=2) * (1 - np.eye(len(y)))
        return np.corrcoef(kernel @ y / kernel.sum(axis=1) - (y.sum() - y) / (len(y) - 1), y)[0, 1]

    assert selectors.make("knn-forward", k=4).fit(X, y).order_[:4].tolist() == select_greedily(compute_merit, 4)


@pytest.mark.parametrize("name", ["lasso", "knn-forward", "ridge-forward", "extra-trees-rfe"])
def test_selection_does_not_depend_on_the_unit_of_the_target(name):
    orders = [selectors.make(name).fit(X, target).order_[:3].tolist() for target in (y, y * 1e-9, y * 1e6 + 1e12)]
    assert orders[0] == orders[1] == orders[2]


def test_boruta_keeps_signal_and_no_noise():
    noise = np.random.default_rng(0).normal(size=(300, 30))
    target = noise[:, 0] + noise[:, 1] ** 2
    assert selectors.make("boruta").fit(noise, target).get_support(indices=True).tolist() == [0, 1]


def test_adapter_uses_regression_forms():
    expected = feature_selection.SelectKBest(feature_selection.f_regression, k=3).fit(X, y).get_support()
    assert selectors.make("sklearn.feature_selection:SelectKBest", k=3).fit(X, y).support_.tolist() == expected.tolist()
    expected = feature_selection.RFE(DecisionTreeRegressor(random_state=0), n_features_to_select=3).fit(X, y).support_
    adapter = selectors.make("sklearn.feature_selection:RFE", k=3, estimator="tree")
    assert adapter.fit(X, y).support_.tolist() == expected.tolist()
    with pytest.raises(InputError, match="does not support regression"):
        selectors.make("sklearn.feature_selection:SelectKBest", score_func="sklearn.feature_selection:chi2").fit(X, y)


@pytest.mark.parametrize("name", ["forest", "forest-rfe", "forest-sfs", "boruta"])
def test_xgboost_instance_is_a_learner_and_keeps_its_parameters(name):
    learner = pytest.importorskip("xgboost").XGBClassifier(n_estimators=3, max_depth=2, n_jobs=1)
    table, codes = checks.make_planted_data()
    selector = selectors.make(name, k=1, learner=learner).fit(table, pd.Series(codes).map({0: "no", 1: "yes"}))
    assert selector.get_support(indices=True).tolist() == [checks.SIGNAL]
    assert selector.settings is None and learner.random_state is None


def test_learner_instance_can_be_tuned_and_is_never_fitted():
    learner = make_pipeline(StandardScaler(), linear_model.Ridge())
    selector = clone(selectors.make("tree-sfs", k=1, learner=learner)).set_params(learner__ridge__alpha=3.0)
    assert selector.fit(X, y, sample_weight=np.arange(len(y)) + 1).order_[0] in (2, 8)
    assert selector.learner[-1].alpha == 3 and not hasattr(selector.learner[-1], "coef_")
    with pytest.raises(InputError, match="does not support regression"):
        selectors.make("tree", learner=DecisionTreeClassifier()).fit(X, y + 0.5)
    with pytest.raises(InputError, match="estimator instance"):
        selectors.make("tree", learner=DecisionTreeClassifier).fit(X, y > 100)
