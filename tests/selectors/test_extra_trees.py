"""The extremely randomized trees, and the selectors that use them."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import load_diabetes, load_wine, make_friedman1
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from fsmeta import selectors
from fsmeta.exceptions import InputError
from fsmeta.selectors.extra_trees import ExtraTreesImportance, ExtraTreesRegressionImportance
from fsmeta.selectors.fit_input import make_training_set

FRIEDMAN_X, FRIEDMAN_Y = make_friedman1(300, 12, noise=1, random_state=0)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("X", "y"),
    [
        load_wine(return_X_y=True),
        load_diabetes(return_X_y=True),
        (FRIEDMAN_X, FRIEDMAN_Y),
        (FRIEDMAN_X, (FRIEDMAN_Y > 14).astype(int)),
    ],
)
def test_importances_agree_with_scikit_learn(X, y, is_weighted):
    weights = np.where(X[:, 0] > np.median(X[:, 0]), 1.0, 0.1) if is_weighted else None
    learner, reference = (
        (ExtraTreesRegressionImportance, ExtraTreesRegressor)
        if y.dtype.kind == "f"
        else (ExtraTreesImportance, ExtraTreesClassifier)
    )
    actual = learner(n_estimators=1000, min_samples_leaf=3).fit(X, y, weights).feature_importances_
    expected = reference(400, min_samples_leaf=3, max_features="sqrt", random_state=0).fit(X, y, weights)
    assert np.corrcoef(actual, expected.feature_importances_)[0, 1] > 0.9
    np.testing.assert_allclose(actual, expected.feature_importances_, atol=0.06)


def test_stump_importances_are_variance_reductions():
    # With binary columns, one column per node and depth 1, each tree makes the only split of a random column.
    X = np.random.default_rng(0).integers(2, size=(200, 3)).astype(float)
    y = X @ [1.0, 2.0, 3.0]
    reductions = np.array([np.corrcoef(column, y)[0, 1] ** 2 for column in X.T])
    learner = ExtraTreesRegressionImportance(n_estimators=20_000, max_depth=1).fit(X, y)
    np.testing.assert_allclose(learner.feature_importances_, reductions / reductions.sum(), atol=0.01)


@pytest.mark.parametrize("name", ["extra-trees-rfe", "ensemble-rank"])
@pytest.mark.parametrize("y", [FRIEDMAN_Y, FRIEDMAN_Y > 14])
def test_finds_the_nonlinear_columns_of_friedmans_problem(name, y):
    assert sorted(selectors.make(name).fit(FRIEDMAN_X, y).order_[:5]) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("name", ["extra-trees-rfe", "boruta"])
def test_finds_levels_and_missingness_among_noise_with_many_levels(name):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(600, 8))).add_prefix("x")
    table["x0"] = table["x0"].mask(random.random(600) < 0.3)
    table["flag"] = random.random(600) < 0.5
    codes = {"few": 5, "many": 60, "noise20": 20, "noise100": 100}
    codes = {column: random.integers(level_count, size=600) for column, level_count in codes.items()}
    y = table["x0"].isna() * 1.0 + table["flag"] + codes["few"] % 2 + codes["many"] % 2 + random.normal(0, 0.5, 600)
    table = table.assign(**{column: values.astype(str) for column, values in codes.items()})
    assert selectors.make(name, k=4).fit(table, y).get_feature_names_out().tolist() == ["x0", "flag", "few", "many"]


def test_row_sampling_keeps_a_rare_class():
    X = np.random.default_rng(0).normal(size=(20_000, 10))
    y = np.arange(20_000) < 30
    X[y, 6] += 2
    assert selectors.make("extra-trees-rfe", max_rows=100).fit(X, y).order_[0] == 6


def test_ensemble_rank_is_the_geometric_mean_of_full_rankings_for_any_size():
    members = selectors.make("ensemble-rank").members
    ranks = [np.argsort(selectors.make(name, k=12).fit(FRIEDMAN_X, FRIEDMAN_Y).order_) + 1 for name in members]
    for count in (1, 4, 9):
        ranking = selectors.make("ensemble-rank").rank_columns(make_training_set(FRIEDMAN_X, FRIEDMAN_Y), [count])
        np.testing.assert_allclose(ranking.scores, 1 / stats.gmean(ranks))


@pytest.mark.parametrize("settings", [{"n_estimators": 0}, {"keep_fraction": 1}, {"max_rows": 0.5}, {"carry_over": -1}])
def test_invalid_settings_are_refused(settings):
    with pytest.raises(InputError, match=f"{next(iter(settings))} must be"):
        selectors.make("extra-trees-rfe", **settings).fit(FRIEDMAN_X, FRIEDMAN_Y)
