import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.tree import DecisionTreeRegressor

from fsmeta import models
from fsmeta.data.row_data import RowData
from fsmeta.data.tasks import CLASSIFICATION, REGRESSION
from fsmeta.evaluation.fold import Fold
from fsmeta.meta.features.extractor import MetaFeatureExtractor
from fsmeta.meta.landmarkers import list_landmarker_names, variance_trees
from fsmeta.meta.landmarkers.bagging import BaggingLandmarker
from fsmeta.meta.landmarkers.linear import RidgeLandmarker
from fsmeta.meta.landmarkers.neighbors import NeighborsLandmarker
from fsmeta.meta.landmarkers.variance_trees import BoostingLandmarker, VarianceTreeLandmarker
from fsmeta.meta.portfolio import Candidate, Portfolio, select_subsets
from fsmeta.meta.scores import MIN_SCORE, compute_null_deviation, make_landmarker_scorer
from fsmeta.selectors.base import make_training_set

CANDIDATES = [Candidate("random", "2"), Candidate("random", "0.5")]
BOOSTING = GradientBoostingRegressor(
    n_estimators=variance_trees.BOOSTING_ROUNDS,
    learning_rate=variance_trees.LEARNING_RATE,
    min_samples_leaf=variance_trees.BOOSTING_LEAF_SIZE,
    max_depth=variance_trees.BOOSTING_DEPTH,
)


def make_table(seed, row_count=240, column_count=5):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, column_count))).add_prefix("x")
    y = (X["x0"] + X["x1"] ** 2 + rng.normal(0, 0.3, row_count)).to_numpy()
    X.iloc[::17, 2] = np.nan
    return X.assign(category=rng.choice(list("abc"), row_count)), y


def make_fold(X, y, task="regression", sample_weight=None):
    training_set = make_training_set(X, y, sample_weight=sample_weight, task=task)
    return Fold(training_set, training_set.splits(3, 0)[0])


def predict_actual_and_expected(landmarker_class, estimator, fold, subset):
    subset = np.array(subset)
    actual = landmarker_class(fold)(fold.train.encoding.get_encoded_indices(subset))[0]
    return actual[:, 0], fold.fit_predict(estimator, subset).labels


def extract_meta_features(X, y):
    training_set = make_training_set(X, y, task="regression")
    extractor = MetaFeatureExtractor(training_set, [Portfolio(CANDIDATES, list_landmarker_names(REGRESSION))], seed=0)
    return extractor.run_landmarkers().build_meta_features()


@given(st.integers(0, 1000), st.sampled_from([5, 60]))
def test_ridge_matches_scikit_learn_on_tall_and_wide_tables(seed, column_count):
    fold = make_fold(*make_table(seed, 45, column_count))
    for subset in ([0, 2, column_count], range(column_count + 1)):
        np.testing.assert_allclose(*predict_actual_and_expected(RidgeLandmarker, models.make("linear"), fold, subset))


@given(st.integers(0, 1000))
def test_neighbors_match_scikit_learn_despite_large_offset(seed):
    X, y = make_table(seed)
    fold, reference = make_fold(X, y + 1e9), models.make("knn", "regression")
    actual, expected = predict_actual_and_expected(NeighborsLandmarker, reference, fold, [0, 1, 5])
    assert np.mean(abs(actual - expected) > 1e-4) < 0.03  # Single precision may swap nearly equidistant neighbors.


@given(st.integers(0, 1000))
def test_tree_and_boosting_match_scikit_learn(seed):
    fold = make_fold(*make_table(seed))
    for pair in ((VarianceTreeLandmarker, models.make("tree", "regression")), (BoostingLandmarker, BOOSTING)):
        actual, expected = predict_actual_and_expected(*pair, fold, [0, 1, 2, 5])
        assert np.mean(~np.isclose(actual, expected)) < 0.1  # Two columns may separate the same training rows.


def test_bagging_matches_trees_fitted_on_its_subsamples():
    fold = make_fold(*make_table(0))
    landmarker, X, y = BaggingLandmarker(fold), fold.train.encoded[:, :1], fold.train.y
    trees, forest = landmarker(np.array([0]))
    bags = [order[0] for order in landmarker.orders]
    expected = [
        DecisionTreeRegressor(min_samples_leaf=5).fit(X[bag], y[bag]).predict(fold.test_encoded[:, :1]) for bag in bags
    ]
    assert (np.bincount(np.concatenate(bags)) == 3).all()
    np.testing.assert_allclose(trees[:, :, 0], expected)
    np.testing.assert_allclose(forest[:, 0], np.mean(expected, axis=0))


@pytest.mark.parametrize("class_count", [2, 3])
def test_classes_are_fitted_as_indicators(class_count):
    X, y = make_table(0)
    fold, columns = make_fold(X, pd.qcut(y, class_count, labels=False), "classification"), np.array([0])
    actual = BoostingLandmarker(fold)(columns)[0]
    assert actual.shape == (len(fold.test_y), class_count)
    for label in range(class_count):
        reference = BOOSTING.fit(fold.train.encoded[:, :1], fold.train.y == label)
        np.testing.assert_allclose(actual[:, label], reference.predict(fold.test_encoded[:, :1]), atol=1e-9)
    for landmarker_class in (BaggingLandmarker, BoostingLandmarker):
        assert make_landmarker_scorer(fold)(landmarker_class(fold)(np.array([0, 1]))[-1]) > 0.8


def test_scores_use_test_weights_and_average_repeated_fits():
    (X, y), rng = make_table(0), np.random.default_rng(1)
    weights = rng.exponential(size=len(y))
    fold = make_fold(X, y, sample_weight=weights)
    fits, test_weights = fold.test_y + rng.normal(size=(2, len(fold.test_y))), fold.test_rows.sample_weight
    expected = np.mean([r2_score(fold.test_y, fit, sample_weight=test_weights) for fit in fits])
    assert make_landmarker_scorer(fold)(fits[:, :, None]) == pytest.approx(expected)
    assert make_landmarker_scorer(fold)(1e6 * fits[0, :, None]) == MIN_SCORE

    fold = make_fold(X, y > 1, "classification", weights)
    output = rng.random((len(fold.test_y), 2))
    expected = roc_auc_score(fold.test_y, output[:, 1], sample_weight=fold.test_rows.sample_weight)
    assert make_landmarker_scorer(fold)(output) == pytest.approx(expected)


def test_null_deviation_matches_simulation_with_weights():
    rng = np.random.default_rng(0)
    y, weights = np.arange(300) % 2, rng.exponential(size=300)
    simulated = np.std([roc_auc_score(y, rng.random(300), sample_weight=weights) for _ in range(200)])
    assert compute_null_deviation(RowData(y, sample_weight=weights), CLASSIFICATION) == pytest.approx(
        simulated, rel=0.15
    )
    groups = np.arange(300) // 3
    assert compute_null_deviation(RowData(groups / 7, groups), REGRESSION) == pytest.approx(0.1)


def test_selector_without_weight_support_ranks_rows_of_positive_weight():
    X, y = make_table(0)
    weights, candidates = np.arange(len(y)) % 3, [Candidate("knn-forward", "2")]
    (actual,) = select_subsets(candidates, make_training_set(X, y > 1, sample_weight=weights), seed=0)
    (expected,) = select_subsets(candidates, make_training_set(X[weights > 0], y[weights > 0] > 1), seed=0)
    assert actual.tolist() == expected.tolist() == [0, 1]


def test_meta_features_do_not_depend_on_target_units():
    X, y = make_table(0)
    actual, expected = extract_meta_features(X, 1e6 * y + 3e8), extract_meta_features(X, y)
    for name, values in expected.measures.items():
        np.testing.assert_allclose(actual.measures[name], values, atol=0.01, err_msg=name)
    for name, values in expected.candidate_features.items():
        np.testing.assert_allclose(actual.candidate_features[name], values, atol=0.01, err_msg=name)
