"""Leak evidence for classification and regression."""

import numpy as np
import pandas as pd
import pytest

from fsmeta.data.build import build_dataset_from_arrays

ROW_COUNT = 600


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def make_noise(rng, row_count=ROW_COUNT, column_count=10):
    return pd.DataFrame(rng.normal(size=(row_count, column_count))).add_prefix("noise")


@pytest.mark.parametrize("prior", [0.1, 0.5, 0.85])
def test_one_sided_leaks_and_near_copies_are_likely_leaks(rng, prior):
    y = rng.random(ROW_COUNT) < prior
    is_marked = y & (rng.random(ROW_COUNT) < 0.8)
    leaks = {
        "refund": np.where(is_marked, rng.integers(5, 99, ROW_COUNT), 0),
        "flag": is_marked,
        "reason": np.where(is_marked, rng.choice(["price", "moved"], ROW_COUNT), None),
        "status": np.where(y ^ (np.arange(ROW_COUNT) % 50 == 0), "gone", "here"),
    }
    for name, values in leaks.items():
        dataset = build_dataset_from_arrays(make_noise(rng).assign(**{name: values}), y)
        assert list(dataset.suspects) == dataset.likely_leaks == [name]


@pytest.mark.parametrize("class_count", [2, 6, 25])
def test_label_with_errors_is_a_suspect(rng, class_count):
    y = rng.integers(0, class_count, ROW_COUNT)
    earlier = np.where(rng.random(ROW_COUNT) < 0.08, (y + 1) % class_count, y)
    assert list(build_dataset_from_arrays(make_noise(rng).assign(earlier=earlier), y).suspects) == ["earlier"]


def test_finer_version_of_many_classes_is_a_suspect_and_not_a_key(rng):
    subtype = rng.integers(0, 30, ROW_COUNT)
    dataset = build_dataset_from_arrays(make_noise(rng).assign(subtype=subtype.astype(str)), subtype % 25)
    assert (list(dataset.suspects), dataset.rows.groups) == (["subtype"], None)


def test_marker_gene_is_a_suspect_but_not_a_likely_leak(rng):
    y = np.arange(60) % 2
    for marker in (8 * y + rng.normal(size=60), y * rng.poisson(9, 60)):
        dataset = build_dataset_from_arrays(make_noise(rng, 60, 500).assign(marker=marker), y)
        assert (list(dataset.suspects), dataset.likely_leaks) == (["marker"], [])


@pytest.mark.parametrize("is_regression", [False, True])
def test_evidence_counts_groups_and_copies(rng, is_regression):
    entities = np.repeat(np.arange(12), 30)
    y = (rng.normal(size=12) if is_regression else np.arange(12) % 2)[entities]
    static = make_noise(rng, 12, 40).mask(rng.random((12, 40)) < 0.3).iloc[entities].reset_index(drop=True)
    assert build_dataset_from_arrays(static, y).suspects == {}
    assert build_dataset_from_arrays(static.assign(varying=rng.normal(size=360)), y, entities).suspects == {}


def test_leak_is_found_within_a_few_large_groups(rng):
    y = rng.integers(0, 2, ROW_COUNT)
    X = make_noise(rng).assign(refund=y * rng.poisson(2, ROW_COUNT))
    assert build_dataset_from_arrays(X, y, np.arange(ROW_COUNT) % 3).likely_leaks == ["refund"]


def test_regression_leaks(rng):
    y = rng.lognormal(5, 0.6, ROW_COUNT)
    X = make_noise(rng).assign(
        with_tax=1.2 * y + 3,
        rounded=y.round(),
        negative_log=-np.log(y),
        estimate=y * rng.normal(1, 0.05, ROW_COUNT),
        band=np.array(["low", "mid", "high"])[np.digitize(y, [100, 200])],
        audit_fee=np.where(y > 200, rng.normal(size=ROW_COUNT), np.nan),
        strong=y * rng.normal(1, 0.25, ROW_COUNT),
    )
    dataset = build_dataset_from_arrays(X, y)
    assert dataset.excluded_columns == {"with_tax": "a copy of the target"}
    assert list(dataset.suspects) == ["rounded", "negative_log", "estimate", "band", "audit_fee"]
    assert dataset.likely_leaks == ["rounded", "negative_log", "band", "audit_fee"]


@pytest.mark.parametrize(("leak_count", "width"), [(6, 10), (6, 250), (40, 1500)])
def test_leaks_are_named_however_many_and_however_wide_the_table(rng, leak_count, width):
    y = rng.integers(0, 2, 300)
    for values in (
        y[:, None] * rng.gamma(3, 20, (300, leak_count)),
        y[:, None] + rng.normal(0, 0.02, (300, leak_count)),
    ):
        leaks = pd.DataFrame(values).add_prefix("after")
        assert build_dataset_from_arrays(make_noise(rng, 300, width).join(leaks), y).likely_leaks == list(leaks)


def test_many_markers_among_columns_of_their_type_are_not_suspects(rng):
    y = np.arange(300) % 2
    counts = rng.poisson(0.5, (300, 400))
    counts[:, :30] = y[:, None] * rng.poisson(4, (300, 30))
    assert build_dataset_from_arrays(counts, y).suspects == {}
    assert build_dataset_from_arrays(rng.normal(size=(300, 12)) + 7 * y[:, None], y).suspects == {}


def test_missing_level_with_a_large_effect_is_not_a_suspect(rng):
    garage = rng.choice(np.array(["small", "large", None]), ROW_COUNT)
    y = rng.normal(size=ROW_COUNT) - 6 * pd.isna(garage)
    assert build_dataset_from_arrays(make_noise(rng).assign(garage=garage), y).suspects == {}
    reason = np.where(y > 0, rng.choice(["audit", "review"], ROW_COUNT), None)
    assert build_dataset_from_arrays(make_noise(rng).assign(reason=reason), y).likely_leaks == ["reason"]


@pytest.mark.parametrize("entity_count", [1, 4])
def test_earlier_targets_are_not_suspects_but_the_current_one_is(rng, entity_count):
    table = make_noise(rng).assign(shop=np.arange(ROW_COUNT) % entity_count, day=np.arange(ROW_COUNT) // entity_count)
    y = table.noise0.groupby(table.shop).cumsum() + 30 * table.shop
    table = table.assign(a=y.groupby(table.shop).shift(1), b=y.groupby(table.shop).shift(2), y=y, leak=y.round(1))
    dataset = build_dataset_from_arrays(table.sample(frac=1, random_state=rng), "y", times="day")
    assert dataset.likely_leaks == ["leak"]
    assert not {"a", "b"} & dataset.suspects.keys()
