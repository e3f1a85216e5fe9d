import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_wine
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fsmeta.data.build import build_dataset_from_arrays
from fsmeta.data.encoding import Encoder
from fsmeta.data.feature_matrix import to_feature_matrix
from fsmeta.data.plain_features import PlainFeatures
from fsmeta.data.row_data import RowData
from fsmeta.data.training_set import TrainingSet


def make_linear_table(seed, row_count=600):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, 3)), columns=["a", "b", "c"])
    return X, (2 * X["a"] + X["b"] + rng.normal(0, 0.5, row_count)).to_numpy(copy=True)


def score_ridge(train, test):
    return make_pipeline(Encoder(), Ridge()).fit(*train).score(*test)


@pytest.mark.parametrize("load", [load_breast_cancer, load_diabetes, load_wine])
def test_ordinary_table_is_only_standardized(load):
    X, y = load(return_X_y=True)
    expected = StandardScaler().fit(X[::2]).transform(X)
    assert Encoder().fit(X[::2], y[::2]).transform(X) == pytest.approx(expected)


def test_sparse_columns_have_no_outliers():
    X = load_digits().data
    assert Encoder().fit_transform(X) == pytest.approx(StandardScaler().fit_transform(X))


@pytest.mark.parametrize("values", [[1000], [-1e200], [60, 5000, -300]])
@pytest.mark.parametrize("part", [0, 1], ids=["training rows", "new rows"])
def test_outliers_hardly_change_a_linear_model(values, part):
    tables = make_linear_table(0), make_linear_table(1)
    expected = score_ridge(*tables)
    tables[part][0].loc[: len(values) - 1, "a"] = values
    assert score_ridge(*tables) > expected - 0.08


def test_large_distant_cluster_is_not_bounded():
    X, _ = make_linear_table(0)
    X.loc[:59, "a"] += 1000
    assert Encoder().fit_transform(X) == pytest.approx(StandardScaler().fit_transform(X))


@pytest.mark.parametrize("present", [lambda rng: rng.normal(size=600), lambda rng: rng.choice(["x", "y"], 600), 1.0])
def test_informative_missingness_is_learned(present):
    def make_table(seed):
        rng = np.random.default_rng(seed)
        is_missing = rng.random(600) < 0.3
        column = pd.Series(present(rng) if callable(present) else np.full(600, present)).mask(is_missing)
        return column.to_frame("a"), 3 * is_missing + rng.normal(0, 0.3, 600)

    assert score_ridge(make_table(0), make_table(1)) > 0.9
    assert Encoder().fit(*make_table(0)).get_feature_names_out()[-1] == "a_missing"


@pytest.mark.parametrize("class_count", [None, 2, 5])
def test_random_missingness_rarely_gets_an_indicator(class_count):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((300, 400)) < 0.2, np.nan, rng.normal(size=(300, 400)))
    y = rng.normal(size=300) if class_count is None else rng.integers(class_count, size=300)
    assert 5 < Encoder().fit_transform(X, y).shape[1] - 400 < 40
    assert Encoder().fit_transform(X).shape[1] == 800


def test_plain_features_and_their_subsets_are_only_imputed():
    X, _ = make_linear_table(0)
    y = (X["a"] > 0).to_numpy(int)
    X = X.assign(a=X["a"].mask(y == 1), flag=np.where(y, 1, np.nan))
    X.loc[0, "b"] = 1000
    features, rows = to_feature_matrix(X), np.arange(500)
    plain = TrainingSet(PlainFeatures.from_features(features), RowData(y)).take_rows(rows).take_columns(np.arange(4))
    assert plain.encoded == pytest.approx(make_pipeline(SimpleImputer(), StandardScaler()).fit_transform(X[:500]))
    assert plain.constant.tolist() == [False, False, False, True]
    assert not TrainingSet(features, RowData(y)).constant.any()


def test_outliers_are_named_by_source_row():
    X, y = make_linear_table(0)
    X.loc[7, "b"], y[0], y[20] = 1000, np.nan, -4321.5
    notes = " ".join(build_dataset_from_arrays(X, y).notes)
    assert "'b' is 1000 in row 8 " in notes
    assert "'y' is -4321.5 in row 21 " in notes
    assert "'a'" not in notes


def test_row_parameters_are_keyword_only():
    X, y = make_linear_table(0)
    for method in (Encoder().fit, Encoder().fit_transform):
        with pytest.raises(TypeError, match="positional"):
            method(X, y, np.arange(len(y)))
