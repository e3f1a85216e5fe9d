"""Embedded selectors, elimination and search against scikit-learn's own."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.feature_selection import RFE, SequentialFeatureSelector
from sklearn.linear_model import Perceptron
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from fsmeta import InputError, selectors
from fsmeta.data.encoding import Encoder
from fsmeta.data.feature_matrix import to_feature_matrix
from fsmeta.data.row_data import RowData
from fsmeta.data.training_set import TrainingSet
from fsmeta.models import fitters
from fsmeta.selectors.fit_input import make_training_set

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

LEARNERS = {
    "tree": (DecisionTreeClassifier, {"max_features": 0.6, "min_samples_split": 4}),
    "forest": (RandomForestClassifier, {"n_estimators": 3}),
    "perceptron": (Perceptron, {}),
    "adaboost": (AdaBoostClassifier, {"n_estimators": 2}),
    "svm": (LinearSVC, {"C": 2.0}),
}


def make_data(width, n_classes=3):
    X, y = make_classification(70, width, n_informative=3, n_redundant=1, n_classes=n_classes, random_state=1)
    return Encoder().fit_transform(X), y


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize(("step", "n_classes"), [(None, 2), (0.25, 3)])
def test_single_elimination_matches_rfe_at_every_size(name, step, n_classes):
    (X, y), (kind, settings) = make_data(13, n_classes), LEARNERS[name]
    ranking = selectors.make(f"{name}-rfe", step=step, **settings).rank_columns(make_training_set(X, y), [2, 6, 9])
    for count in (2, 6, 9):
        theirs = RFE(kind(random_state=0, **settings), n_features_to_select=count, step=step or 1).fit(X, y)
        assert ranking.get_subset(count).tolist() == theirs.get_support(indices=True).tolist()
    assert ranking.spare_seconds[9] >= ranking.spare_seconds[6] >= ranking.spare_seconds[2] == 0


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize(("suffix", "direction"), [("sfs", "forward"), ("sbs", "backward")])
def test_search_matches_sklearn_subset(name, suffix, direction):
    (X, y), (kind, settings) = make_data(6), LEARNERS[name]
    learner, folds = (
        (SVC if name == "svm" else kind)(random_state=0, **settings),
        StratifiedKFold(5, shuffle=True, random_state=0),
    )
    theirs = SequentialFeatureSelector(learner, n_features_to_select=3, direction=direction, cv=folds).fit(X, y)
    ours = selectors.make(f"{name}-{suffix}", k=3, **settings).fit(X, y)
    assert ours.get_support().tolist() == theirs.get_support().tolist()


@pytest.mark.parametrize(("ours", "theirs"), [("auc", "roc_auc_ovr"), ("f1_macro", "f1_macro")])
def test_search_accepts_any_learner_and_scorer(ours, theirs):
    (X, y), folds = make_data(6), StratifiedKFold(3, shuffle=True, random_state=0)
    expected = SequentialFeatureSelector(GaussianNB(), n_features_to_select=3, scoring=theirs, cv=folds).fit(X, y)
    found = selectors.make("tree-sfs", k=3, learner="sklearn.naive_bayes:GaussianNB", scoring=ours, folds=3).fit(X, y)
    assert found.get_support().tolist() == expected.get_support().tolist()


@pytest.mark.parametrize("name", ["tree", "forest", "adaboost"])
def test_embedded_scores_are_the_importances(name):
    (X, y), (kind, settings) = make_data(9), LEARNERS[name]
    expected = kind(random_state=0, **settings).fit(X, y).feature_importances_
    np.testing.assert_allclose(selectors.make(name, **settings).fit(X, y).scores_, expected)


@given(
    settings=st.fixed_dictionaries(
        {
            "criterion": st.sampled_from(["gini", "entropy"]),
            "max_depth": st.sampled_from([None, 2]),
            "max_features": st.sampled_from([None, "sqrt", "log2", 2, 0.3, 1.0]),
            "min_samples_leaf": st.sampled_from([1, 4, 0.1]),
            "min_samples_split": st.sampled_from([2, 9, 0.3, 1.0]),
            "random_state": st.integers(0, 2**32 - 1),
        }
    ),
)
def test_repeated_tree_fits_equal_fresh_estimators(settings):
    X, y = make_data(9)
    fitter = fitters.make_fitter(DecisionTreeClassifier(**settings), y)
    assert type(fitter) is fitters.TreeFitter
    for subset in (X, X[:, :4], X[:, 2:]):
        expected = DecisionTreeClassifier(**settings).fit(subset, y)
        fitter.fit(subset.astype(np.float32))
        assert fitter.compute_importances(1).tolist() == expected.feature_importances_.tolist()
        assert fitter.predict(-subset.astype(np.float32)).tolist() == expected.predict(-subset).tolist()


def test_tree_search_validates_learner_parameters():
    with pytest.raises(ValueError, match="max_depth"):
        selectors.make("tree-sfs", k=1, max_depth=-1).fit(*make_data(6))


def test_search_keeps_groups_in_one_fold():
    # Column 0 identifies the patient, which helps only if a patient's rows are on both sides of a split.
    random = np.random.default_rng(0)
    patient = np.repeat(np.arange(40), 4)
    y = patient % 2
    X = np.column_stack([patient, np.where(random.random(160) < 0.8, y, 1 - y)])
    search = selectors.make("tree-sfs", k=1)
    assert search.fit(X, y, groups=np.arange(160)).get_support().tolist() == [True, False]
    assert search.fit(X, y, groups=patient).get_support().tolist() == [False, True]


def test_search_tests_only_on_later_rows():
    # The class comes in runs, so the time itself predicts a row from its neighbors but not from the past.
    times = np.arange(200.0)
    y = (times // 10 % 2).astype(int)
    columns = to_feature_matrix(
        np.column_stack([times, np.where(np.random.default_rng(0).random(200) < 0.8, y, 1 - y)])
    )
    search = selectors.make("tree-sfs")
    assert search.rank_columns(TrainingSet(columns, RowData(y)), [1]).order[0] == 0
    assert search.rank_columns(TrainingSet(columns, RowData(y, times=times)), [1]).order[0] == 1


def test_width_formulas_are_resolved_for_each_subset():
    X, y = make_data(13)
    theirs = RFE(DecisionTreeClassifier(max_features=0.4, min_samples_split=17, random_state=0), n_features_to_select=3)
    ours = selectors.make("tree-rfe", k=3, max_features="0.4N", min_samples_split="M/4")
    assert ours.fit(X, y).get_support().tolist() == theirs.fit(X, y).get_support().tolist()


def test_large_step_does_not_drop_unused_columns_by_index():
    X = np.random.default_rng(0).normal(size=(60, 400))
    y = np.arange(60) % 2
    X[:, :3] += 9 * y[:, None]  # A tree needs only one of the three.
    assert selectors.make("tree-rfe", k=150).fit(X, y).get_support()[:3].all()


def test_adaboost_search_handles_chance_level_stump():
    y = np.arange(40) % 2
    X = np.column_stack([np.arange(40) == 0, y])
    assert selectors.make("adaboost-sfs", k=1).fit(X, y).get_support().tolist() == [False, True]


def test_boruta_keeps_weak_and_redundant_signal_and_no_noise():
    X = np.random.default_rng(0).normal(size=(200, 12))
    X[:, 2] = X[:, 0] + 0.3 * X[:, 2]
    boruta = selectors.make("boruta", n_estimators=20, rounds=20)
    assert boruta.fit(X, X[:, 0] + 0.6 * X[:, 1] > 0).get_support(indices=True).tolist() == [0, 1, 2]
    assert not boruta.fit(X, np.arange(200) % 2).get_support().any()


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("tree-sbs", {"step": 1}, "would take 7,.* fits"),
        ("tree-rfe", {"step": 0}, "step must be"),
        ("tree-sfs", {"folds": 0}, "folds must be"),
        ("tree-sfs", {"scoring": "acuracy"}, "Did you mean 'accuracy'"),
        ("tree-rfe", {"learner": "knn"}, "neither coef_ nor feature_importances_"),
        ("forest", {"n_trees": 3}, "no forest setting 'n_trees'"),
        ("boruta", {"rounds": 5}, "cannot confirm"),
        ("lasso", {"alpha": 0}, "alpha must be"),
    ],
)
def test_invalid_parameters_raise_with_reason(name, settings, message):
    with pytest.raises(InputError, match=message):
        selectors.make(name, **settings).fit(np.random.default_rng(0).normal(size=(20, 2000)), np.arange(20) % 2)
