"""Invariants of every registered selector."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import estimator_checks_generator

from fsmeta import selectors
from fsmeta.data.encoding import Encoder
from fsmeta.exceptions import InputError
from fsmeta.selectors import checks

pytestmark = pytest.mark.filterwarnings("error", "ignore:No features were selected")

PLUG_IN = "sklearn.feature_selection:SelectKBest"
NAMES = [*selectors.registry.list_names(), PLUG_IN]
# The others sample rows, or stop at a row count.
EQUIVALENT_TO_REPEATS = ("none", "lasso", "lasso-lars", "linear-regression")
CONTROLS = ("none", "random")


def make_fast_selector(name, **settings):
    """Create the selector with cheaper settings than its defaults."""
    entry = selectors.registry.get_entry(name)
    learner = entry.settings.get("learner")
    if learner in ("forest", "adaboost", "lightgbm"):
        settings["n_estimators"] = {"forest": 8, "adaboost": 2, "lightgbm": 4}[learner]
    if "direction" in entry.settings:
        settings["folds"] = 1
    if name == "boruta":
        settings |= {"n_estimators": 10, "rounds": 14}
    if name == "stability":
        settings["rounds"] = 2
    return selectors.make(name, **settings)


def get_selected(selector, X, y):
    return clone(selector).fit(X, y).get_support(indices=True).tolist()


def list_one_name_per_class():
    return list({selectors.registry.get_entry(name).path: name for name in NAMES if "adaboost" not in name}.values())


# Selectors that share a class differ only in the classifier that they name.
@pytest.mark.parametrize(
    "name", [name.replace("svm-", "tree-").replace("cife", "t-score") for name in list_one_name_per_class()]
)
@pytest.mark.filterwarnings("ignore")
def test_passes_sklearn_estimator_checks(name):
    for selector, check in estimator_checks_generator(make_fast_selector(name)):
        check_name = check.func.__name__
        if check_name == "check_array_api_input":  # It is skipped unless SciPy is specially configured.
            continue
        if "sample_weight" in check_name and not selector.get_capabilities().supports_weights:
            continue
        if "sample_weight_equivalence" not in check_name or name in EQUIVALENT_TO_REPEATS:
            check(selector)


@pytest.mark.parametrize("name", sorted(set(NAMES) - set(CONTROLS)))
def test_passes_plugin_checks(name):
    for check in checks.SELECTOR_CHECKS:
        check(make_fast_selector(name))


@pytest.mark.parametrize("name", NAMES)
def test_catalogue_declares_the_capabilities_of_the_default_settings(name):
    declared, (tasks, supports_weights) = (
        selectors.registry.get_capabilities(name),
        selectors.make(name).get_capabilities(),
    )
    # A selector for regression takes survival targets through their residuals.
    assert set(declared.tasks) == {*tasks, *["survival"] * ("regression" in tasks)}
    assert declared.supports_weights == supports_weights


@pytest.mark.parametrize("name", sorted(set(NAMES) - set(CONTROLS)))
def test_regression_works_or_is_refused(name):
    selector = make_fast_selector(name)
    if "regression" in selector.get_capabilities().tasks:
        checks._check_regression(selector)
    else:
        with pytest.raises(InputError, match=r"does not support regression.*anova.*task='classification'"):
            checks._check_regression(selector)


@pytest.mark.parametrize("name", sorted(set(NAMES) - {*CONTROLS, "variance"}))
def test_weights_work_or_are_refused(name):
    selector = make_fast_selector(name)
    if selector.get_capabilities().supports_weights:
        checks._check_weights(selector)
    else:
        with pytest.raises(InputError, match=r"does not support sample weights.*anova.*lasso"):
            checks._check_weights(selector)


@pytest.mark.parametrize("name", NAMES)
def test_is_rebuilt_from_plain_parameters(name):
    selector = selectors.make(name, k=3)
    parameters = selector.get_params(deep=False)
    assert type(selector)(**json.loads(json.dumps(parameters))).get_params() == selector.get_params()


@pytest.mark.parametrize("name", [name for name in NAMES if selectors.registry.get_grid(name)])
def test_fits_with_extreme_grid_values(name):
    X, y = checks.make_planted_data(n_rows=24)
    for end in (0, -1):
        settings = {setting: values[end] for setting, values in selectors.registry.get_grid(name).items()}
        assert len(get_selected(make_fast_selector(name, k=2, **settings), X[:, 2:], y)) == 2


@pytest.mark.parametrize("name", sorted(set(NAMES) - {*CONTROLS, "variance"}))
def test_finds_informative_column_among_twenty(name):
    X = np.random.default_rng(1).normal(size=(100, 20))
    # Dropping 19 columns one by one would only take longer.
    selector = make_fast_selector(name, k=1, **({"step": 10} if name.endswith("-sbs") else {}))
    assert get_selected(selector, X, X[:, 13] > 0) == [13]


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"none"}))
def test_constant_and_empty_columns_score_zero_and_rank_last(name):
    X, y = checks.make_planted_data()
    X[:, 0], X[:, 3] = 7, np.nan
    fitted = make_fast_selector(name, k=2).fit(X, y)
    assert set(fitted.order_[-2:]) == {0, 3}
    assert fitted.scores_[[0, 3]].tolist() == [0, 0]
    assert sorted(make_fast_selector(name, k=1).fit(np.ones((len(y), 2)), y).order_) == [0, 1]


@pytest.mark.parametrize("name", NAMES)
def test_containers_give_the_same_selection(name):
    X, y = checks.make_planted_data(n_rows=40)
    X = X[:, 2:].round(1)
    frame = pd.DataFrame(X).add_prefix("c")
    others = [frame.astype(object), frame.astype("Float64"), frame.astype("double[pyarrow]"), sparse.csr_array(X)]
    selector = make_fast_selector(name, k=3)
    assert [get_selected(selector, other, y) for other in others] == [get_selected(selector, X, y)] * len(others)


@pytest.mark.parametrize("name", sorted(set(NAMES) - {*CONTROLS, "variance"}))
def test_selects_nominal_column_with_singleton_class(name):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"noise": random.normal(size=100), "city": np.resize(list("abcde"), 100)})
    y = np.where(table["city"].isin(["b", "d"]), "yes", "no").astype(object)
    fitted = make_fast_selector(name, k=1).fit(table, y)
    assert fitted.get_feature_names_out().tolist() == ["city"]
    assert fitted.transform(table.assign(city="unseen"))["city"].tolist() == ["unseen"] * 100
    y[0] = "rare"
    assert len(get_selected(make_fast_selector(name, k=1), table, y)) == 1


@pytest.mark.parametrize("name", ["mrmr", "lasso", "tree-rfe", "perceptron-sfs", PLUG_IN])
def test_works_in_tuned_pipeline_with_named_output(name):
    X, y = checks.make_planted_data()
    table = pd.DataFrame(X).add_prefix("c").assign(kind=pd.Categorical(np.resize([3, 1, 2], len(y))))
    pipeline = Pipeline([("select", make_fast_selector(name)), ("encode", Encoder()), ("model", GaussianNB())])
    search = GridSearchCV(pipeline.set_output(transform="pandas"), {"select__k": [1, 0.5]}, cv=2).fit(table, y)
    assert search.best_score_ > 0.95
    assert "c4" in search.best_estimator_[:-1].transform(table).columns
