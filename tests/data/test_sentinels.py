import numpy as np
import pandas as pd
import pytest

from fsmeta.data.build import build_dataset_from_arrays
from fsmeta.data.encoding import Encoder
from fsmeta.data.feature_matrix import to_feature_matrix
from fsmeta.data.parsing.extreme_values import get_sentinels
from fsmeta.data.parsing.target_parsing import parse_test_target
from fsmeta.data.sentinels import find_sentinels
from fsmeta.data.test_set import build_test_set
from fsmeta.io.options import ReadOptions

ROW_COUNT = 1000
GENERATORS = {
    "age": lambda rng: rng.integers(18, 71, ROW_COUNT),
    "rating": lambda rng: rng.integers(1, 6, ROW_COUNT),
    "days": lambda rng: -rng.integers(0, 17_000, ROW_COUNT),
    "temperature": lambda rng: rng.normal(18, 9, ROW_COUNT).round(1),
    "sensor": lambda rng: rng.gamma(2, 150, ROW_COUNT).round(),
    "fraction": lambda rng: rng.random(ROW_COUNT),
    "income": lambda rng: rng.lognormal(10, 1, ROW_COUNT).round(),
}


def make_column(kind, codes=(), fraction=0.1, seed=0):
    rng = np.random.default_rng(seed)
    values = GENERATORS[kind](rng).astype(float)
    return np.where(rng.random(ROW_COUNT) < fraction, rng.choice(codes, ROW_COUNT), values) if codes else values


def find_codes(values):
    return find_sentinels(to_feature_matrix(values[:, None])).get(0, [])


@pytest.mark.parametrize("fraction", [0.03, 0.9])
@pytest.mark.parametrize(
    ("kind", "codes"),
    [
        ("age", [-1]),
        ("age", [99]),
        ("age", [-9, 999]),
        ("rating", [-9, -8, -7]),
        ("rating", [97, 98, 99]),
        ("days", [365_243]),
        ("days", [999_999]),
        ("temperature", [-200]),
        ("temperature", [-99.9]),
        ("sensor", [-200]),
        ("fraction", [-1]),
        ("income", [-999]),
        ("income", [9_999_998, 9_999_999]),
    ],
)
def test_planted_codes_are_found(kind, codes, fraction):
    assert find_codes(make_column(kind, codes, fraction)) == codes


@pytest.mark.parametrize("seed", range(5))
def test_capped_zero_inflated_and_ordinal_columns_have_no_codes(seed):
    rng, income = np.random.default_rng(seed), make_column("income", seed=seed)
    columns = [
        *(make_column(kind, seed=seed) for kind in GENERATORS),
        income.clip(max=99_999),
        make_column("sensor", seed=seed).clip(max=999),
        make_column("temperature", seed=seed).clip(min=-1),
        make_column("age", [0], 0.6, seed) * 100,
        rng.integers(-1, 5, ROW_COUNT),
        rng.choice([-1, 1], ROW_COUNT),
        rng.choice([1, 10, 20, 100, 500, 1000, 5000, 10_000], ROW_COUNT),
        rng.choice([0.01, 0.1, 1, 10, 100, 1000], ROW_COUNT),
        rng.choice([9, 19, 29, 49, 99], ROW_COUNT),
    ]
    assert find_sentinels(to_feature_matrix(np.column_stack(columns))) == {}


def test_dataset_masks_and_states_codes_unless_kept():
    X = pd.DataFrame({"age": make_column("age", [-9, 999]), "other": make_column("fraction", seed=1)})
    y, is_code = np.arange(ROW_COUNT) % 2, X["age"].isin([-9, 999]).to_numpy()
    dataset = build_dataset_from_arrays(X, y)
    assert (np.isnan(dataset.columns.values[:, 0]) == is_code).all()
    assert f"-9, 999 in 'age' ({is_code.sum()} rows)" in " ".join(dataset.notes)
    assert get_sentinels(dataset.roles, ["other", "age"]) == {1: [-9, 999]}
    kept = build_dataset_from_arrays(X, y, options=ReadOptions(keep=("age",)))
    assert (kept.columns.values == X.to_numpy()).all()


def test_code_in_regression_target_excludes_rows_unless_kept():
    X, y = make_column("fraction", seed=1)[:, None], make_column("temperature", [-200])
    dataset = build_dataset_from_arrays(X, y)
    assert dataset.source_rows.tolist() == np.flatnonzero(y != -200).tolist()
    kept = build_dataset_from_arrays(X, y, options=ReadOptions(keep=("x0,y",)))
    assert (kept.y == y).all()
    test_target = pd.Series([12.5, -200, 20], name="y")
    assert np.isnan(parse_test_target(test_target, dataset.y, [])).tolist() == [False, True, False]
    assert not np.isnan(parse_test_target(test_target, kept.y, [])).any()


def test_encoder_treats_codes_as_missing_in_new_rows():
    X, new_rows = make_column("days", [365_243])[:, None], np.array([[365_243], [-5]])
    expected = Encoder().fit(np.where(X > 0, np.nan, X)).transform([[np.nan], [-5]])
    assert Encoder().fit(X).transform(new_rows) == pytest.approx(expected)
    assert Encoder(detect_sentinels=False).fit(X).transform(new_rows) == pytest.approx((new_rows - X.mean()) / X.std())


def test_test_set_gets_the_codes_of_the_training_table():
    dataset = build_dataset_from_arrays(make_column("age", [999], seed=1)[:, None], make_column("temperature", [-200]))
    features, rows = build_test_set(dataset, [[999], [30], [40]], [10.5, 20, -200], notes=[])
    np.testing.assert_array_equal(features.values[:, 0], [np.nan, 30])
    assert rows.y.tolist() == [10.5, 20]
