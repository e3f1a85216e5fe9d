import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.tree import DecisionTreeClassifier

from fsmeta import selectors
from fsmeta.data.encoding import Encoder
from fsmeta.data.feature_matrix import to_feature_matrix
from fsmeta.data.row_data import RowData
from fsmeta.data.splits import Split
from fsmeta.data.tasks import CLASSIFICATION, REGRESSION
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.fold import Fold


def make_shop_table(seed, row_count=3000):
    """Return a table whose `shop` has an effect only beyond its 40 most frequent levels, and that effect plus x0."""
    rng = np.random.default_rng(seed)
    shop = rng.choice(100, row_count, p=np.r_[np.full(40, 0.7 / 40), np.full(60, 0.3 / 60)])
    X = pd.DataFrame(rng.normal(size=(row_count, 4))).add_prefix("x").assign(shop=[f"s{index}" for index in shop])
    return X, 0.5 * X["x0"].to_numpy() + np.where(shop >= 40, np.where(shop % 2, 4, -4), 0) + rng.logistic(size=len(X))


def make_noise_table(seed, row_count, level_count):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"key": rng.integers(level_count, size=row_count).astype(str)}), rng.integers(2, size=row_count)


@pytest.mark.parametrize("seed", range(3))
def test_signal_in_rare_levels_predicts_fresh_rows(seed):
    (X, y), (fresh_X, fresh_y) = make_shop_table(seed), make_shop_table(seed + 10)

    def score_classifier(encoder):
        model = make_pipeline(encoder, LogisticRegression()).fit(X, y > 0)
        return roc_auc_score(fresh_y > 0, model.decision_function(fresh_X))

    assert score_classifier(Encoder()) > 0.76
    assert score_classifier(Encoder(target_encoding=False)) < 0.65
    assert r2_score(fresh_y, make_pipeline(Encoder(), Ridge()).fit(X, y).predict(fresh_X)) > 0.55


def test_effects_agree_with_scikit_learn():
    X, y = make_shop_table(0)
    expected = TargetEncoder().fit(X[["shop"]], y).transform(X[["shop"]])[:, 0]
    assert np.corrcoef(Encoder().fit(X, y).transform(X)[:, -1], expected)[0, 1] > 0.999


@pytest.mark.parametrize("level_count", [50, 1000])
@pytest.mark.parametrize("model", [LogisticRegression(), DecisionTreeClassifier(random_state=0)])
def test_inner_folds_on_encoded_noise_give_chance(model, level_count):
    tables = (make_noise_table(seed, 2000, level_count) for seed in range(8))
    scores = [cross_val_score(model, Encoder().fit_transform(X, y), y, cv=3, scoring="roc_auc") for X, y in tables]
    assert np.mean(scores) == pytest.approx(0.5, abs=0.02)


def test_copied_rows_do_not_encode_each_other():
    X, y = make_noise_table(0, 1000, 500)
    groups = np.repeat(np.arange(1000), 4)
    X, y = X.iloc[groups], y[groups]
    assert roc_auc_score(y, Encoder().fit_transform(X, y)[:, 0]) > 0.8
    assert roc_auc_score(y, Encoder().fit_transform(X, y, groups=groups)[:, 0]) == pytest.approx(0.5, abs=0.06)


def test_levels_confined_to_one_group_are_encoded_as_zeros():
    X, y = make_noise_table(0, 500, 100)
    encoder = Encoder()
    assert not encoder.fit_transform(X, y, groups=X["key"]).any()
    assert not encoder.transform(X).any()


def test_rows_without_weight_have_no_influence_and_the_unit_of_weight_has_none():
    X, y = make_shop_table(0)
    weights = np.random.default_rng(0).integers(3, size=len(y))
    expected = Encoder().fit_transform(X, y, sample_weight=weights)
    corrupted = np.where(weights > 0, y, -y)
    assert Encoder().fit_transform(X, corrupted, sample_weight=weights / 1000) == pytest.approx(expected)


def test_missing_value_is_a_level_and_an_unseen_level_is_zero():
    X, y = make_shop_table(0)
    X.loc[y > 5, "shop"] = None
    encoded = Encoder().fit(X, y).transform(X.iloc[:2].assign(shop=[None, "new"]))
    assert encoded[0, -1] > 2
    assert encoded[1, -1] == 0


@pytest.mark.parametrize(("class_count", "output_count"), [(2, 1), (5, 5), (300, 16)])
def test_output_count_is_bounded(class_count, output_count):
    X, _ = make_shop_table(0)
    encoder = Encoder("classification").set_output(transform="pandas")
    encoded = encoder.fit_transform(X, np.arange(len(X)) % class_count)
    assert encoded.shape[1] == 4 + output_count
    assert encoded.columns.is_unique


def test_column_with_32_levels_keeps_its_dummies():
    X, y = make_noise_table(0, 1000, 32)
    X = X.astype(pd.CategoricalDtype([str(index) for index in range(99)]))
    assert np.array_equal(Encoder().fit_transform(X, y), pd.get_dummies(X["key"].astype(str)))


@pytest.mark.parametrize("task", [CLASSIFICATION, REGRESSION])
def test_encoder_equals_the_encoding_of_a_fold(task):
    X, y = make_shop_table(0)
    y = y if task.is_regression else np.digitize(y, [-1, 1])
    split, groups = Split(np.arange(1000, 3000), np.arange(1000)), np.arange(3000) // 3
    fold = Fold(TrainingSet(to_feature_matrix(X), RowData(y, groups), task), split)
    encoder = Encoder()
    assert encoder.fit_transform(X[1000:], y[1000:], groups=groups[1000:]) == pytest.approx(fold.train.encoded)
    assert encoder.transform(X[:1000]) == pytest.approx(fold.test_encoded)


@pytest.mark.parametrize("name", ["knn-forward", "naive-bayes-forward", "ridge-forward"])
@pytest.mark.parametrize("thresholds", [[0], [-2, 2]])
def test_forward_searches_prefer_the_informative_column_to_noise(name, thresholds):
    X, y = make_shop_table(0)
    X["key"] = make_noise_table(1, len(X), 1000)[0]
    assert set(selectors.make(name, k=2).fit(X, np.digitize(y, thresholds)).get_feature_names_out()) == {"x0", "shop"}
