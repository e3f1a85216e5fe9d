import json

import numpy as np
import pytest
from sklearn.base import clone, is_regressor
from sklearn.datasets import load_wine
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import has_fit_parameter

from fsmeta import models
from fsmeta.exceptions import InputError
from fsmeta.models.catalogue import POST_2016
from fsmeta.selectors import checks

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

WINE = load_wine(return_X_y=True)


def make_model_or_skip(name, task="auto"):
    if module := models.registry.get_entry(name).required_module:
        pytest.importorskip(module)
    return models.make(name, task, **({"n_estimators": 10} if name in ("forest", "adaboost") else {}))


@pytest.mark.parametrize("name", models.registry.built_in)
def test_built_in_models_pass_the_plugin_checks(name):
    entry = models.registry.get_entry(name)
    for task in entry.tasks:
        model = make_model_or_skip(name, task)
        assert is_regressor(model) == (task == "regression")
        assert has_fit_parameter(model, "sample_weight") == entry.supports_weights
        for check in checks.MODEL_CHECKS_BY_TASK[task]:
            check(model)


@pytest.mark.parametrize("name", ["svm", "mlp"])
def test_weighted_regressors_do_not_depend_on_the_unit_of_the_target(name):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(80, 2)), np.where(np.arange(80) < 60, 1.0, 1e-6)
    y = np.where(weights == 1, X[:, 0], -X[:, 0])
    for scale, offset in ((1e-4, 0), (1e5, 3e5)):
        model = models.make(name, task="regression").fit(X, y * scale + offset, sample_weight=weights)
        assert model.score(X[:60], y[:60] * scale + offset) > 0.9


def test_task_selects_the_estimator_or_is_refused():
    assert is_regressor(models.make("linear")) and is_regressor(models.make("sklearn.linear_model:Lasso"))
    assert is_regressor(models.make("knn", task="regression", n_neighbors="M/4"))
    with pytest.raises(InputError, match=r"'logistic' does not support regression.*knn, tree, linear, svm"):
        models.make("logistic", task="regression")
    with pytest.raises(InputError, match="'linear' does not support classification"):
        models.make("linear", task="classification")
    with pytest.raises(InputError, match="'knn' does not support sample weights"):
        models.registry.check_support("knn", "regression", has_weights=True)


@pytest.mark.parametrize("name", ["j48", "rep-tree", "hoeffding-tree"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_sklearn_estimator_checks(name):
    check_estimator(make_model_or_skip(name))


def test_all_post_2016_models_are_registered():
    assert len(set(POST_2016) & set(models.registry.entries)) == 12


def test_shape_formulas_are_resolved_per_fit_and_serializable():
    model = models.make("knn", n_neighbors="M/4")
    rebuilt = type(model)(**json.loads(json.dumps(clone(model).get_params(deep=False))))
    assert rebuilt.fit(*WINE).model_.n_neighbors == 44
    assert rebuilt.fit(WINE[0][::2], WINE[1][::2]).model_.n_neighbors == 22
    assert hasattr(model, "predict_proba") and not hasattr(model, "decision_function")


@pytest.mark.parametrize("name", ["j48", "rep-tree"])
def test_pruning_removes_splits_on_noise(name):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(900, 8))
    rule = X[:, 0] & X[:, 1]
    model = models.make(name).fit(X, np.where(rng.random(900) < 0.1, 1 - rule, rule))
    assert np.mean(model.predict(X) == rule) > 0.99
    assert len(np.unique(model.predict_proba(X), axis=0)) < 12 < model.tree_.get_n_leaves()


def test_pessimistic_pruning_of_quinlans_example():
    # Pure leaves of 6, 9 and 1 rows have 3.273 expected errors in total; one leaf of 16 rows has 2.5.
    X, y = np.repeat([0, 2, 1], [6, 9, 1])[:, None], np.repeat([0, 0, 1], [6, 9, 1])
    assert models.make("j48", min_samples_leaf=1).fit(X, y).predict_proba([[1]]).tolist() == [[15 / 16, 1 / 16]]
    assert models.make("j48", min_samples_leaf=1, confidence=0.9).fit(X, y).predict([[1]]) == 1


def test_ripper_learns_thresholds_and_restores_the_global_random_state():
    X = np.random.default_rng(0).random((300, 3))
    y = (X[:, 0] > 0.5) & (X[:, 1] <= 2 / 3)
    before = np.random.get_state()[1].copy()
    model = make_model_or_skip("jrip").fit(X, y)
    assert model.predict([[9, -9, 0], [9, 9, 0], [-9, -9, 0]]).tolist() == [True, False, False]
    assert np.array_equal(np.random.get_state()[1], before)
    assert model.fit(np.ones((6, 2)), [0, 0, 0, 0, 1, 1]).predict([[1, 1]]) == 0
