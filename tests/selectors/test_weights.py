"""Sample weights and metadata routing."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import config_context
from sklearn.feature_selection import RFE
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from fsmeta import selectors
from fsmeta.exceptions import InputError
from fsmeta.selectors.wrappers.incremental import compute_smooth_aucs


def make_weighted_table(seed, task):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(120, 5)) @ random.normal(size=(5, 5))).add_prefix("x")
    table["kind"] = random.choice(list("abc"), 120, p=[0.6, 0.2, 0.2])
    y = (table["x0"] - table["x1"] + (table["kind"] == "a") + random.normal(size=120)).to_numpy()
    table = table.mask(random.random(table.shape) < 0.05)
    return (
        table,
        y if task == "regression" else np.digitize(y, np.quantile(y, [0.3, 0.7])),
        random.integers(4, size=120),
    )


@pytest.mark.parametrize(
    ("name", "task", "settings"),
    [
        *[(name, task, {}) for name in ("lasso", "ridge-forward") for task in ("classification", "regression")],
        ("linear-regression", "regression", {}),
        ("l1-logistic", "classification", {}),
        ("tree", "regression", {"max_depth": 2}),
        ("tree-rfe", "regression", {"learner": "linear"}),
        ("merged", "regression", {"members": ["lasso", "ridge-forward"]}),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_integer_weights_equal_repeated_rows(name, task, settings, seed):
    table, y, weights = make_weighted_table(seed, task)
    rows, selector = np.repeat(np.arange(len(y)), weights), selectors.make(name, k=6, **settings)
    expected = selector.fit(table.iloc[rows], y[rows]).scores_
    np.testing.assert_allclose(selector.fit(table, y, sample_weight=weights).scores_, expected, atol=2e-3)


@given(st.floats(1e-6, 1e6))
def test_selection_is_invariant_to_weight_scale(factor):
    table, y, _ = make_weighted_table(0, "regression")
    weights, selector = np.random.default_rng(0).random(len(y)), selectors.make("lasso")
    expected = selector.fit(table, y, sample_weight=weights).scores_
    np.testing.assert_allclose(selector.fit(table, y, sample_weight=weights * factor).scores_, expected, atol=1e-6)


@pytest.mark.parametrize("name", ["knn-forward", "ridge-forward", "extra-trees-rfe", "lasso", "tree-sfs", "svm"])
def test_regression_selection_follows_the_weighted_subpopulation(name):
    X, is_first = np.random.default_rng(0).normal(size=(200, 4)), np.arange(200) % 2 == 0
    y, selector = np.where(is_first, X[:, 1], X[:, 3]), selectors.make(name, k=1)
    assert [selector.fit(X, y, sample_weight=mask + 0.01).order_[0] for mask in (is_first, ~is_first)] == [1, 3]


def test_weighted_smooth_auc_approximates_weighted_auc():
    random, y = np.random.default_rng(0), np.repeat([0, 1], [700, 300])
    is_heavy = random.random(1000) < 0.4
    scores, weights = random.normal(size=1000) + np.where(is_heavy, 3, -1) * (y - 0.5), 0.1 + is_heavy
    support = np.array([np.zeros(1000), scores], dtype=np.float32)
    actual = compute_smooth_aucs(
        lambda _, out: np.copyto(out, support), [0], np.array([0, 700, 1000]), weights.astype(np.float32)
    )[0]
    assert actual == pytest.approx(roc_auc_score(y, scores, sample_weight=weights), abs=0.08)


def test_adapter_forwards_weights():
    X, is_first = np.random.default_rng(0).normal(size=(100, 4)), np.arange(100) < 30
    y, weights = np.where(is_first, X[:, 1], X[:, 3]), is_first + 0.01
    expected = RFE(Ridge(), n_features_to_select=1).fit(X, y, sample_weight=weights).get_support(indices=True)
    adapter = selectors.make("sklearn.feature_selection:RFE", k=1, estimator="linear")
    assert adapter.fit(X, y, sample_weight=weights).get_support(indices=True).tolist() == expected.tolist() == [1]


@pytest.mark.parametrize("weights", [[1, 2], [-1, 1, 1, 1], [np.nan, 1, 1, 1], [0, 0, 0, 0]])
def test_invalid_weights_are_refused(weights):
    with pytest.raises(InputError, match="sample_weight"):
        selectors.make("lasso").fit(np.eye(4), [0, 1, 0, 1], sample_weight=weights)


def test_pipeline_routes_weights_and_groups():
    # Column 0 identifies the group, and wins if groups are split. Column 1 beats column 2 only with the weights.
    random, groups = np.random.default_rng(0), np.repeat(np.arange(40), 6)
    y, is_heavy = groups % 2, np.arange(240) % 3 == 0
    noise = random.integers(2, size=240)
    X = np.column_stack([groups, np.where(is_heavy, y, noise), np.where(is_heavy, noise, y)])

    def select_column(**metadata):
        with config_context(enable_metadata_routing=True):
            selector = selectors.make("tree-sfs", k=1).set_fit_request(groups=True, sample_weight=True)
            pipeline = make_pipeline(selector, GaussianNB().set_fit_request(sample_weight=False))
            return pipeline.fit(X, y, **metadata)[0].order_[0]

    assert select_column(groups=np.arange(240)) == 0
    assert select_column(groups=groups) == 2
    assert select_column(groups=groups, sample_weight=is_heavy + 0.01) == 1


@pytest.mark.parametrize("name", ["anova", "none"])
def test_row_metadata_is_keyword_only(name):
    with pytest.raises(TypeError, match="positional argument"):
        selectors.make(name).fit(np.eye(4), [0, 1, 0, 1], [1, 2, 3, 4])
