"""Inferred groups, copied rows, and the splits that respect them."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from fsmeta import FsmetaWarning
from fsmeta.data import read_frame
from fsmeta.data.build import build_dataset_from_arrays
from fsmeta.data.dependence.copies import find_copies
from fsmeta.data.feature_matrix import to_feature_matrix
from fsmeta.data.splits import make_splits
from fsmeta.io.options import ReadOptions
from fsmeta.selectors.fit_input import make_training_set

SEEDS = range(3)


def make_noise(rng, row_count, column_count, prefix="noise"):
    return pd.DataFrame(rng.normal(size=(row_count, column_count)).round(3)).add_prefix(prefix)


def make_entity_table(seed, repeats=10, static_count=4, is_regression=False, entity_count=100):
    """Return X, y and each row's entity, in random order. The target is noise that is constant for an entity."""
    rng = np.random.default_rng(seed)
    entities = rng.permutation(np.repeat(np.arange(entity_count), repeats))
    static = make_noise(rng, entity_count, static_count, "static").iloc[entities].reset_index(drop=True)
    y = rng.normal(size=entity_count) if is_regression else rng.integers(0, 2, entity_count)
    return make_noise(rng, len(entities), 6).join(static), y[entities], entities


def assert_same_partition(actual, expected):
    assert actual is not None
    np.testing.assert_array_equal(pd.factorize(np.asarray(actual))[0], pd.factorize(np.asarray(expected))[0])


@pytest.mark.parametrize("is_regression", [False, True])
@pytest.mark.parametrize("name", ["customer_id", "patient", "order_id", "who"])
@pytest.mark.parametrize("is_text", [False, True])
@pytest.mark.parametrize(("repeats", "static_count"), [(2, 4), (10, 0), (80, 2)])
def test_repeating_key_becomes_the_group(is_regression, name, is_text, repeats, static_count):
    for seed in SEEDS:
        X, y, entities = make_entity_table(seed, repeats, static_count, is_regression, 60)
        X[name] = [f"C{entity}" for entity in entities] if is_text else entities + 5000
        dataset = build_dataset_from_arrays(X, y)
        assert dataset.group_column == name
        assert name not in dataset.columns.names
        assert_same_partition(dataset.rows.groups, entities)
        assert name in dataset.warnings[0]
        assert "--no-group" in dataset.warnings[0]
        assert dataset.suspects == {}


@pytest.mark.parametrize("seed", SEEDS)
def test_key_is_found_from_similar_rows_and_a_noisy_target(seed):
    X, y, entities = make_entity_table(seed, static_count=8)
    rng = np.random.default_rng(seed + 100)
    X = (X + rng.normal(0, 0.2, X.shape)).assign(who=entities)
    assert build_dataset_from_arrays(X, y ^ (rng.random(len(y)) < 0.1)).group_column == "who"


@pytest.mark.parametrize("seed", SEEDS)
def test_static_measurements_form_groups_and_remain_features(seed):
    X, y, entities = make_entity_table(seed)
    dataset = build_dataset_from_arrays(X, y)
    assert dataset.columns.names == X.columns.tolist()
    assert pd.Series(dataset.rows.groups).groupby(entities).nunique().max() == 1
    assert dataset.rows.groups.max() >= 90


def test_coarser_of_nested_keys_is_chosen():
    X, y, entities = make_entity_table(0)
    dataset = build_dataset_from_arrays(X.assign(account_id=entities, customer_id=entities // 2), y)
    assert dataset.group_column == "customer_id"


@pytest.mark.parametrize("seed", SEEDS)
def test_categories_and_measurements_are_not_keys(seed):
    rng = np.random.default_rng(seed)
    shop, age = rng.integers(0, 100, 4000), rng.integers(18, 80, 4000)
    X = make_noise(rng, 4000, 3).assign(
        age=age, age_squared=age**2, log_age=np.log(age), decade=age // 10, shop_id=shop, region=shop % 7
    )
    X = X.assign(shop_id=rng.integers(0, 30, 4000), shop=[f"s{index}" for index in shop])
    shop_effect = rng.normal(0, 2, 100)[shop] + rng.logistic(size=4000)
    for y in (shop_effect > 0, shop_effect, age > 50, age * 1.5):
        dataset = build_dataset_from_arrays(X, y)
        assert dataset.rows.groups is None
        assert {"shop", "shop_id"} <= set(dataset.columns.names)


@pytest.mark.parametrize("seed", range(5))
def test_rare_class_does_not_make_a_category_a_key(seed):
    rng = np.random.default_rng(seed)
    X = make_noise(rng, 400, 3).assign(town=[f"t{index}" for index in rng.integers(0, 400, 400)])
    assert build_dataset_from_arrays(X, np.arange(400) < 3).rows.groups is None


@pytest.mark.parametrize("options", [{"no_group": True}, {"guess_roles": False}])
def test_inference_can_be_disabled(options):
    X, y, entities = make_entity_table(0)
    X = pd.concat([X.assign(customer_id=entities)] * 2)
    dataset = build_dataset_from_arrays(X, np.tile(y, 2), options=ReadOptions(**options))
    assert (dataset.rows.groups, list(dataset.warnings)) == (None, [])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["normal", "binary", "mixed"])
def test_oversampled_rows_are_copies(seed, kind):
    rng = np.random.default_rng(seed)
    X = make_noise(rng, 300, 20)
    X = X if kind == "normal" else (X > 0).astype(int)
    if kind == "mixed":
        X = X.iloc[:, :4].assign(amount=rng.normal(size=300), note=rng.choice(["a", "b", None], 300))
    y = np.arange(300) < 30
    rows = rng.permutation(np.r_[np.arange(300), rng.integers(0, 30, 240)])
    dataset = build_dataset_from_arrays(X.iloc[rows].assign(id=np.arange(540)), y[rows])
    assert pd.Series(dataset.rows.groups).groupby(rows).nunique().max() == 1
    assert "240 copied rows among 540" in dataset.warnings[0]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("row_count", "column_count", "level_count"), [(500, 3, 4), (300, 12, 2), (5000, 5, 10)])
def test_chance_coincidences_are_not_copies(seed, row_count, column_count, level_count):
    rng = np.random.default_rng(seed)
    uniform = rng.integers(0, level_count, (row_count, column_count))
    correlated = np.where(rng.random(uniform.shape) < 0.5, uniform[:, :1], uniform)
    one_hot = np.eye(level_count)[uniform].reshape(row_count, -1)
    for X in (uniform, correlated, one_hot, rng.poisson(0.3, uniform.shape)):
        assert len(np.unique(X, axis=0)) < row_count
        assert find_copies(to_feature_matrix(X), rng.integers(0, 2, row_count)) is None
        assert find_copies(to_feature_matrix(X), X[:, 0] > 0) is None


@pytest.mark.parametrize("seed", SEEDS)
def test_copied_noise_scores_at_chance(seed):
    rng = np.random.default_rng(seed)
    X, y = np.tile(rng.normal(size=(300, 8)), (4, 1)), np.tile(rng.integers(0, 2, 300), 4)
    for training_set in (build_dataset_from_arrays(X, y).to_training_set(), make_training_set(X, y)):
        predictions = np.zeros(len(y))
        for train, test in training_set.splits(5, seed):
            predictions[test] = KNeighborsClassifier(1).fit(X[train], y[train]).predict(X[test])
        assert abs(roc_auc_score(y, predictions) - 0.5) < 0.1


def test_copies_join_named_groups():
    X, y, entities = make_entity_table(0)
    first, second = np.flatnonzero(entities == 0), np.flatnonzero(entities == 1)
    X.iloc[second], y[second] = X.iloc[first].to_numpy(), y[first]
    assert_same_partition(build_dataset_from_arrays(X, y, entities).rows.groups, np.maximum(entities, 1))


def test_selectors_infer_groups_unless_they_are_given():
    X, y, entities = make_entity_table(0)
    X["customer_id"] = entities
    assert_same_partition(make_training_set(X, y).groups, entities)
    assert_same_partition(make_training_set(X, y, groups=np.arange(len(y))).groups, np.arange(len(y)))


@pytest.mark.parametrize("name", ["iris", "wine", "digits", "breast_cancer", "diabetes"])
def test_bundled_datasets_raise_no_alarm(name):
    dataset = build_dataset_from_arrays(*getattr(datasets, f"load_{name}")(return_X_y=True))
    assert (dataset.rows.groups, list(dataset.warnings), dataset.suspects) == (None, [], {})


def test_panel_with_a_changing_target_is_split_by_time_alone():
    X, _, entities = make_entity_table(0)
    rng = np.random.default_rng(1)
    dataset = build_dataset_from_arrays(X.assign(customer_id=entities), rng.normal(size=1000), times=np.arange(1000))
    assert dataset.rows.groups is None
    assert "--group 'customer_id'" in dataset.warnings[0]


def test_panel_with_a_constant_target_is_split_by_time_and_group():
    X, y, entities = make_entity_table(0)
    splits = build_dataset_from_arrays(X.assign(customer_id=entities), y, times=np.arange(1000)).to_training_set()
    for train, test in (splits := splits.splits(5, 0)):
        assert train.max() < test.min()
        assert not set(entities[train]) & set(entities[test])
        assert len(train) > 300
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(500, 1000))


def test_many_groups_are_split_into_balanced_folds():
    rng = np.random.default_rng(0)
    groups = rng.integers(0, 20_000, 50_000) * 3
    strata = (rng.random(60_000) < 0.02).astype(int)[groups]
    splits = make_splits(strata, 5, 0, groups)
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(50_000))
    for train, test in splits:
        assert not np.isin(groups[test], groups[train]).any()
        assert len(test) == pytest.approx(10_000, rel=0.01)
        assert strata[test].sum() == pytest.approx(strata.sum() / 5, rel=0.05)
    assert not np.array_equal(splits[0].test, make_splits(strata, 5, 1, groups)[0].test)


def test_read_frame_returns_or_reports_the_groups(tmp_path):
    X, y, entities = make_entity_table(0)
    X.assign(customer_id=entities, label=y).to_csv(path := tmp_path / "table.csv", index=False)
    features, _, groups = read_frame(path, return_groups=True)
    assert (features.columns.tolist(), groups.name) == (X.columns.tolist(), "customer_id")
    assert_same_partition(groups, entities)
    with pytest.warns(FsmetaWarning, match="return_groups=True"):
        read_frame(path)


def test_inferred_key_is_available_as_a_feature():
    X, y, entities = make_entity_table(0)
    dataset = build_dataset_from_arrays(X.assign(customer_id=entities + 5000), y)
    assert (dataset.inferred_key, dataset.groups_without_key) == ("customer_id", None)
    assert list(X.columns[dataset.source_columns]) == dataset.columns.names
    feature = dataset.take_rows(np.arange(50)).inferred_key_feature
    assert feature.to_frame().customer_id.tolist() == [str(entity + 5000) for entity in entities[:50]]


@pytest.mark.parametrize("name", ["patient", "mouse"])
def test_key_in_a_labels_file_groups_the_rows(tmp_path, name):
    rng, entities = np.random.default_rng(0), np.repeat(np.arange(12), 5)
    samples = [f"S{index}" for index in range(60)]
    make_noise(rng, 60, 30, "gene").set_axis(samples).T.to_csv(tmp_path / "genes.csv", index_label="gene")
    labels = {"sample": samples, name: [f"P{entity}" for entity in entities], "y": entities % 2}
    pd.DataFrame(labels).assign(plate=rng.choice(list("ABCDEFG"), 60)).to_csv(tmp_path / "labels.csv", index=False)
    options = {"transpose": True, "labels": str(tmp_path / "labels.csv"), "target": "y"}
    assert_same_partition(read_frame(tmp_path / "genes.csv", return_groups=True, **options)[2], entities)
    assert read_frame(tmp_path / "genes.csv", return_groups=True, drop=name, **options)[2] is None


def test_distinct_integers_are_keys_by_name_or_by_density():
    rng = np.random.default_rng(0)
    sparse = ["APP_ID_MAIN", "PID", "custid", "LoanNumber", "amount_paid", "population"]
    X = pd.DataFrame({name: rng.choice(10**9, 500, replace=False) for name in sparse})
    X = X.assign(serial=70_000 + rng.choice(900, 500, replace=False), rank=rng.permutation(500) + 1)
    assert build_dataset_from_arrays(X, rng.integers(2, size=500)).columns.names == [
        "amount_paid",
        "population",
        "rank",
    ]
