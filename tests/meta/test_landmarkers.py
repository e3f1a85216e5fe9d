import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymfe.mfe import MFE
from scipy.special import softmax
from sklearn.datasets import load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import accuracy_score, cohen_kappa_score
from sklearn.tree import DecisionTreeClassifier

from fsmeta import models
from fsmeta.data.tasks import CLASSIFICATION, REGRESSION
from fsmeta.evaluation.fold import Fold
from fsmeta.meta.features import post2016
from fsmeta.meta.features.extractor import MAX_LANDMARK_ROWS, MetaFeatureExtractor
from fsmeta.meta.features.measures import compute_measures
from fsmeta.meta.features.pymfe_adapter import compute_moment_measures
from fsmeta.meta.landmarkers import linear, list_landmarker_names
from fsmeta.meta.landmarkers.bagging import BaggingLandmarker
from fsmeta.meta.landmarkers.bayes import BayesLandmarker
from fsmeta.meta.landmarkers.linear import LinearLandmarker
from fsmeta.meta.landmarkers.neighbors import NeighborsLandmarker
from fsmeta.meta.landmarkers.tree import StumpLandmarker, TreeLandmarker
from fsmeta.meta.model_profiles import MODEL_PROFILES, get_model_profile
from fsmeta.meta.portfolio import CFS, Candidate, Portfolio
from fsmeta.selectors.base import make_training_set

CANDIDATES = [CFS, *(Candidate(name, size) for name in ("anova", "knn-forward") for size in ("2", "d^0.5"))]


def make_fold(seed, row_count=240, column_count=5, class_count=3):
    rng = np.random.default_rng(seed)
    y = np.arange(row_count) % class_count
    X = pd.DataFrame(rng.normal(size=(row_count, column_count)) + rng.normal(size=(class_count, column_count))[y])
    X["category"] = rng.choice(list("abc"), row_count)
    X.iloc[::17, 1] = np.nan
    training_set = make_training_set(X, y)
    return Fold(training_set, training_set.splits(3, 0)[0])


def predict_actual_and_expected(landmarker_class, estimator, fold, subset):
    subset = np.array(subset)
    actual = landmarker_class(fold)(fold.train.encoding.get_encoded_indices(subset))[0]
    return actual, fold.fit_predict(estimator, subset).confidences


@given(st.integers(0, 1000))
def test_bayes_and_neighbors_match_scikit_learn(seed):
    fold = make_fold(seed)
    actual, expected = predict_actual_and_expected(BayesLandmarker, models.make("naive-bayes"), fold, [0, 1, 5])
    np.testing.assert_allclose(actual, expected, atol=1e-9)
    votes, expected = predict_actual_and_expected(NeighborsLandmarker, models.make("knn"), fold, [0, 2, 3, 5])
    assert np.mean(votes / 5 != expected) < 0.01  # Single precision may swap nearly equidistant neighbors.


@given(st.integers(0, 1000))
def test_trees_match_scikit_learn_without_tied_columns(seed):
    fold, stump = make_fold(seed), DecisionTreeClassifier(max_depth=1, min_samples_leaf=5)
    np.testing.assert_allclose(*predict_actual_and_expected(StumpLandmarker, stump, fold, [0, 2]))
    actual, expected = predict_actual_and_expected(TreeLandmarker, models.make("tree"), fold, [0])
    assert np.mean(~np.isclose(actual, expected).all(axis=1)) < 0.15  # Rounding breaks tied splits differently.


@given(st.integers(0, 99))
def test_tree_matches_scikit_learn_on_one_hot_columns(seed):
    rng = np.random.default_rng(seed)
    level = rng.choice(6, 600, p=[0.55, 0.2, 0.1, 0.08, 0.05, 0.02])
    training_set = make_training_set(pd.DataFrame({"category": level.astype(str)}), rng.random(600) < (level + 1) / 7)
    fold = Fold(training_set, training_set.splits(3, 0)[0])
    np.testing.assert_allclose(*predict_actual_and_expected(TreeLandmarker, models.make("tree"), fold, [0]))


def test_linear_woodbury_form_matches_direct_solution():
    fold, columns = make_fold(0, row_count=30, column_count=40), np.arange(40)
    landmarker = LinearLandmarker(fold)
    centered, means = landmarker.centered[columns], landmarker.means[columns]
    weights = fold.train.n_rows * np.linalg.solve(centered @ centered.T + linear.PENALTY * np.eye(40), means)
    logits = fold.test_encoded[:, columns] @ weights - 0.5 * (means * weights).sum(axis=0) + landmarker.log_priors
    np.testing.assert_allclose(landmarker(columns)[0], softmax(logits, axis=1), atol=1e-8)


def test_unpenalized_linear_matches_linear_discriminant_analysis(monkeypatch):
    monkeypatch.setattr(linear, "PENALTY", 1e-9)
    reference = LinearDiscriminantAnalysis(solver="lsqr")
    actual, expected = predict_actual_and_expected(LinearLandmarker, reference, make_fold(1), [0, 2])
    np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize("task", [CLASSIFICATION, REGRESSION])
def test_model_profiles_refer_to_registered_models_and_landmarkers(task):
    available = set(list_landmarker_names(task))
    for name, profile in MODEL_PROFILES.items():
        assert bool(profile.get_landmarkers(task)) == (task.name in models.registry.get_entry(name).tasks)
        assert set(profile.get_landmarkers(task)) <= available
    assert set(get_model_profile("unknown").get_landmarkers(task)) == available


def test_measures_match_pymfe_and_preserve_global_random_state():
    X, y = load_wine(return_X_y=True)
    X = X[:, :4]
    np.random.seed(5)
    training_set = make_training_set(X, y)
    actual = compute_measures(training_set, len(y), seed=0) | compute_moment_measures(training_set, seed=0)
    assert np.random.random() == np.random.RandomState(5).random()
    names = ["mean", "sd", "skewness", "kurtosis", "cor", "class_ent"]
    expected = dict(zip(*MFE(groups="all", features=names, summary=["mean"]).fit(X, y).extract(), strict=True))
    for name in names:
        assert actual[name] == pytest.approx(expected.get(name, expected.get(f"{name}.mean")))


def test_post2016_has_forty_features_and_its_scores_match_scikit_learn():
    features = post2016.compute_post2016_features(make_training_set(*load_wine(return_X_y=True)), seed=0)
    assert [len(names) for names in post2016.GROUPS.values()] == [13, 4, 5, 9, 9]
    assert (features["rows"], features["majority_rows"], len(features)) == (178, pytest.approx(71), 40)
    assert features["naive_bayes_roc"] > 0.98 > features["stump_roc"]

    y, confidences = np.arange(50) % 3, np.random.default_rng(0).random((50, 3))
    expected = [score(y, confidences.argmax(axis=1)) for score in (accuracy_score, cohen_kappa_score)]
    assert post2016._compute_scores(y, confidences)[:2] == pytest.approx(expected)


def test_out_of_fold_gains_are_unbiased_on_noise_and_fitted_gains_are_optimistic():
    out_of_fold, fitted = [], []
    for seed in range(6):
        training_set = make_training_set(np.random.default_rng(seed).normal(size=(60, 400)), np.arange(60) % 2)
        extractor = MetaFeatureExtractor(training_set, [Portfolio(CANDIDATES[1:], ["bayes"])], seed)
        meta_features = extractor.run_landmarkers().build_meta_features()
        auc, features = meta_features.measures["bayes_auc"], meta_features.candidate_features
        out_of_fold.append(auc + features["bayes_gain"].mean())
        fitted.append(auc + features["bayes_fitted"].mean())
    assert abs(np.mean(out_of_fold) - 0.5) < 0.08
    assert np.mean(fitted) > 0.75


def test_portfolio_features_do_not_depend_on_other_portfolios():
    training_set = make_training_set(*load_wine(return_X_y=True))
    portfolios = [Portfolio(CANDIDATES[:3], ["bayes"]), Portfolio(CANDIDATES[2:], ["resampled"])]
    together = MetaFeatureExtractor(training_set, portfolios, seed=0).run_landmarkers().build_meta_features()
    for portfolio in portfolios:
        alone = MetaFeatureExtractor(training_set, [portfolio], seed=0).run_landmarkers().build_meta_features()
        name, actual = f"{portfolio.landmarkers[0]}_gain", together.select_candidates(portfolio.candidates)
        np.testing.assert_array_equal(actual.candidate_features[name], alone.candidate_features[name])
        assert np.isfinite(together.candidate_features[name]).sum() == 3


def test_bagging_fits_one_multiclass_tree_per_bag():
    rng = np.random.default_rng(0)
    level = rng.choice(5, 600)
    training_set = make_training_set(level[:, None], (level + rng.choice(3, 600, p=[0.6, 0.3, 0.1])) % 3)
    fold = Fold(training_set, training_set.splits(3, 0)[0])
    landmarker, X, y = BaggingLandmarker(fold), fold.train.encoded, fold.train.y
    for order, actual in zip(landmarker.orders, landmarker(np.array([0]))[0], strict=True):
        reference = models.make("tree").fit(X[order[0]], y[order[0]])
        np.testing.assert_allclose(actual, reference.predict_proba(fold.test_encoded))


def test_subsampling_preserves_total_row_count_and_rare_class():
    training_set = make_training_set(np.random.default_rng(0).normal(size=(30_000, 4)), np.arange(30_000) < 150)
    extractor = MetaFeatureExtractor(
        training_set, [Portfolio(CANDIDATES, list_landmarker_names(training_set.task))], seed=0
    )
    measures = extractor.run_landmarkers().build_meta_features().measures
    assert (measures["rows"], measures["surveyed_rows"], measures["minority_rows"]) == (30_000, MAX_LANDMARK_ROWS, 150)
