"""The linear, merged, stability and random selectors, and those from scikit-feature."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import linear_model
from sklearn.base import clone
from sklearn.datasets import load_wine, make_classification
from sklearn.feature_selection import f_classif
from sklearn.metrics import mutual_info_score
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier

from fsmeta import selectors
from fsmeta.selectors.embedded.linear import Lasso
from fsmeta.selectors.fit_input import make_training_set

WIDE = make_classification(120, 400, n_informative=5, n_redundant=0, random_state=0)
WINE = load_wine(return_X_y=True)


def fit_selector(name, X, y, **settings):
    return selectors.make(name, **settings).fit(X, y)


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("lasso", linear_model.Lasso(0.08, tol=1e-8)),
        ("lasso-lars", linear_model.Lasso(0.08, tol=1e-8)),
        (
            "l1-logistic",
            linear_model.LogisticRegression(
                alpha=0.04 * 120, l1_ratio=1, solver="saga", tol=1e-5, max_iter=5000, random_state=0
            ),
        ),
    ],
)
def test_penalized_scores_are_the_weights_above_alpha(name, model):
    X, y = WIDE
    weights = np.abs(model.fit(scale(X), y if name == "l1-logistic" else scale(y)).coef_).ravel()
    assert np.count_nonzero(weights) > 20
    above = np.maximum(fit_selector(name, X, y, alpha=0.08).scores_ - 0.08, 0)
    np.testing.assert_allclose(above, weights, atol=0.01)


def test_lasso_with_all_zero_coefficients_ranks_like_anova():
    assert fit_selector("lasso", *WIDE, alpha=1.5).order_.tolist() == np.argsort(-f_classif(*WIDE)[0]).tolist()


@pytest.mark.parametrize("name", ["lars", "linear-regression"])
def test_unpenalized_scores_are_least_squares_weights_for_each_class(name):
    X, y = WINE
    weights = linear_model.LinearRegression().fit(scale(X), scale(np.eye(3)[y])).coef_
    np.testing.assert_allclose(fit_selector(name, X, y).scores_, np.abs(weights).sum(axis=0), atol=1e-6)


@pytest.mark.parametrize("name", ["lars", "lasso", "lasso-lars", "linear-regression", "l1-logistic"])
def test_linear_selectors_ignore_class_codes_and_units(name):
    X, y = WINE
    rescaled, renamed = X * np.logspace(-3, 3, 13), np.array([1, 7, 0])[y]
    np.testing.assert_allclose(
        fit_selector(name, rescaled, renamed).scores_, fit_selector(name, X, y).scores_, atol=1e-3
    )


def test_merged_is_the_geometric_mean_of_ranks_for_any_size():
    ranks = [np.argsort(fit_selector(name, *WINE, k=13).order_) + 1 for name in ("anova", "mrmr")]
    for k in (2, 13):
        np.testing.assert_allclose(
            fit_selector("merged", *WINE, k=k, members=["anova", "mrmr"]).scores_, 1 / stats.gmean(ranks)
        )


def test_merged_reuses_its_members_rankings(monkeypatch):
    training_set = make_training_set(*WINE)
    selectors.make("lasso", k=5).rank_columns(training_set, [2, 4])
    monkeypatch.setattr(Lasso, "_rank", None)
    selectors.make("merged").rank_columns(training_set, [2, 4])
    with pytest.raises(TypeError):
        selectors.make("lasso", alpha=0.3).rank_columns(training_set, [2, 4])


def test_stability_scores_are_selection_frequencies():
    X = np.random.default_rng(0).normal(size=(200, 36))
    scores = fit_selector("stability", X, X[:, 3] - X[:, 8] > 0).scores_
    assert scores[[3, 8]].tolist() == [1, 1]
    assert np.delete(scores, [3, 8]).max() < 0.8
    assert scores.sum() == pytest.approx(6)


def test_stability_picks_its_own_size_unless_the_threshold_is_zero():
    X = np.random.default_rng(0).normal(size=(100, 1000))
    y = X[:, 3] - X[:, 8]
    selector = fit_selector("stability", X, y, rounds=10)
    assert selector.support_.tolist() == (selector.scores_ >= 0.6).tolist()
    assert selector.support_[[3, 8]].all() and selector.support_.sum() < 6
    assert fit_selector("stability", X, y, rounds=1, threshold=0).support_.sum() == 500


def test_random_columns_differ_between_folds_but_not_with_row_order_or_unused_levels():
    table, y = pd.DataFrame(WINE[0]).add_prefix("c").assign(kind=np.resize(list("abc"), 178)), WINE[1]
    table.loc[table["kind"] == "a", "kind"] = "b"
    table.loc[0, "kind"] = "a"
    rest = (
        selectors.make("random")
        .rank_columns(make_training_set(table, y).take_rows(np.arange(1, 178)), [3])
        .order.tolist()
    )
    assert fit_selector("random", table[:0:-1], y[:0:-1]).order_.tolist() == rest
    assert fit_selector("random", table, y).order_.tolist() != rest


def test_polars_tables_select_and_transform_like_pandas():
    polars = pytest.importorskip("polars")
    y = np.arange(40) % 2
    table = pd.DataFrame({"noise": np.arange(40.0) % 7, "city": np.array(["a", "b"])[y], "flat": 1})
    frame, selector = polars.from_pandas(table), selectors.make("lasso", k=2)
    assert selector.fit_transform(frame, y).equals(frame.select("noise", "city"))
    assert selector.set_output(transform="polars").transform(frame).equals(frame.select("noise", "city"))
    assert selector.set_output(transform="pandas").transform(frame).equals(table[["noise", "city"]])
    assert clone(selector).set_output(transform=None).fit_transform(frame, y).equals(table[["noise", "city"]])
    assert selectors.make("lasso", k=1).fit_transform(frame.drop("city"), y).shape == (40, 1)


def compute_stump_impurity(column, y):
    tree = DecisionTreeClassifier(max_depth=1).fit(column[:, None], y).tree_
    return tree.impurity[1:] @ tree.n_node_samples[1:]


def compute_t_score(X, y):
    return np.abs(X[y == 0].mean(0) - X[y == 1].mean(0)) / np.sqrt(
        sum(X[y == c].var(0) / np.sum(y == c) for c in (0, 1))
    )


@pytest.mark.parametrize(
    ("name", "y", "score"),
    [
        ("fisher-score", WINE[1], lambda X, y: f_classif(X, y)[0]),
        ("t-score", WINE[1] == 1, compute_t_score),
        ("gini-index", WINE[1] == 1, lambda X, y: -np.array([compute_stump_impurity(column, y) for column in X.T])),
    ],
)
def test_scikit_features_scores_follow_their_definitions(name, y, score):
    pytest.importorskip("skfeature")
    assert fit_selector(name, WINE[0], y).order_.tolist() == np.argsort(-score(WINE[0], y)).tolist()


@pytest.mark.parametrize(("name", "beta", "gamma"), [("mifs", 0.5, 0), ("cife", 1, 1)])
def test_scikit_features_searches_follow_their_definitions(name, beta, gamma):
    pytest.importorskip("skfeature")
    X, y = np.digitize(scale(WINE[0]), [-0.5, 0.5]), WINE[1]

    def compute_gain(column):
        pairs = [(X[:, column], X[:, other]) for other in picks]
        within = sum(np.mean(y == c) * mutual_info_score(a[y == c], b[y == c]) for a, b in pairs for c in range(3))
        return (
            mutual_info_score(X[:, column], y) - beta * sum(mutual_info_score(*pair) for pair in pairs) + gamma * within
        )

    picks = []
    for _ in range(4):
        picks.append(max(set(range(13)) - set(picks), key=compute_gain))
    assert fit_selector(name, X, y, k=4).order_[:4].tolist() == picks
