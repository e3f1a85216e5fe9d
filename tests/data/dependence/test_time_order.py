"""Inferred time order and gaps."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from fsmeta.data.build import build_dataset_from_arrays
from fsmeta.exceptions import InputError
from fsmeta.io.options import ReadOptions

ROW_COUNT = 600
DATES = pd.date_range("2020-01-01", periods=ROW_COUNT)


@pytest.fixture(params=range(2))
def rng(request):
    return np.random.default_rng(request.param)


def draw_series(rng, row_count=ROW_COUNT, column_count=8, autocorrelation=0.95):
    values = lfilter([1], [1, -autocorrelation], rng.normal(size=(row_count + 200, column_count + 1)), axis=0)[200:]
    return pd.DataFrame(values[:, 1:]).add_prefix("x").assign(y=values[:, 0])


def draw_correlated_rows(rng):
    signal = rng.normal(size=ROW_COUNT)
    table = pd.DataFrame(signal[:, None] + 0.1 * rng.normal(size=(ROW_COUNT, 6))).add_prefix("x")
    return table.assign(y=np.sin(2 * signal) + signal + 0.1 * rng.normal(size=ROW_COUNT))


def draw_panel(rng, entity_count, period_count):
    parts = [draw_series(rng, period_count).assign(shop=f"S{index}") for index in range(entity_count)]
    return pd.concat([part.assign(date=DATES[:period_count]) for part in parts]).sample(frac=1, random_state=rng)


def make_splits(dataset):
    return dataset.task.make_splits(dataset.rows, 5, 0)


@pytest.mark.parametrize("dates", [DATES, DATES.strftime("%d/%m/%Y"), DATES.strftime("%Y%m%d").astype(int), None])
def test_unrelated_series_scores_near_chance(dates):
    scores = []
    for seed in range(6):
        table = draw_series(np.random.default_rng(seed)).eval("y = y > 0")
        if dates is not None:
            table = table.assign(date=dates).sample(frac=1, random_state=seed)
        dataset = build_dataset_from_arrays(table, "y")
        assert dataset.time_column == (None if dates is None else "date")
        assert "--no-time" in dataset.warnings[0]
        X, y = dataset.columns.values, dataset.y
        for train, test in make_splits(dataset):
            assert table.index[train].max() < table.index[test].min()
            if len(set(y[test])) == 2:
                model = KNeighborsClassifier().fit(X[train], y[train])
                scores.append(roc_auc_score(y[test], model.predict_proba(X[test])[:, 1]))
    assert np.mean(scores) < 0.62


def test_inferred_order_has_a_default_gap(rng):
    table = draw_series(rng).assign(date=DATES)
    dataset = build_dataset_from_arrays(table, "y")
    assert {test.min() - train.max() - 1 for train, test in make_splits(dataset)} == {24}
    assert "a gap of 24 rows" in dataset.warnings[0]
    assert build_dataset_from_arrays(table, "y", options=ReadOptions(gap=0)).rows.gap == 0


def test_inference_can_be_overruled(rng):
    table = draw_series(rng)
    assert build_dataset_from_arrays(table.assign(date=DATES), "y", times=False).rows.times is None
    assert build_dataset_from_arrays(table, "y", groups=False).rows.times is None
    assert build_dataset_from_arrays(table, "y", options=ReadOptions(guess_roles=False)).rows.times is None


def test_kept_date_is_both_the_time_and_a_feature(rng):
    dataset = build_dataset_from_arrays(draw_series(rng).assign(date=DATES), "y", options=ReadOptions(keep="date"))
    assert dataset.time_column == "date"
    assert "date" in dataset.columns.names


def test_rows_without_a_date_are_excluded_and_counted(rng):
    dataset = build_dataset_from_arrays(draw_series(rng).assign(date=DATES.where(DATES.day != 5)), "y")
    assert len(dataset.y) == np.count_nonzero(DATES.day != 5)
    assert "Excluded 20 rows with no time." in dataset.notes


@pytest.mark.parametrize(("entity_count", "period_count"), [(4, 150), (40, 20)])
def test_shuffled_panel_is_ordered_by_its_date(rng, entity_count, period_count):
    assert build_dataset_from_arrays(draw_panel(rng, entity_count, period_count), "y").time_column == "date"


@pytest.mark.parametrize("is_binary", [False, True])
@pytest.mark.parametrize("keys", [["y"], ["x0"], ["y", "x0"], ["site", "y"], ["site", "x0"]])
def test_sorted_file_is_not_a_series(rng, keys, is_binary):
    table = draw_correlated_rows(rng).assign(site=rng.integers(6, size=ROW_COUNT))
    table = table.eval("y = y > 0") if is_binary else table
    dataset = build_dataset_from_arrays(table.sort_values(keys), "y")
    assert (dataset.rows.times, dataset.rows.groups) == (None, None)


@pytest.mark.parametrize("name", ["birth_date", "signup_date"])
def test_date_that_is_an_attribute_is_not_the_time(rng, name):
    table = draw_correlated_rows(rng)
    dates = pd.Timestamp("1980-01-01") + pd.to_timedelta((3000 * table.x0).round(), unit="D")
    assert build_dataset_from_arrays(table.assign(**{name: dates}), "y").rows.times is None
    assert build_dataset_from_arrays(table.assign(**{name: DATES}), "y").rows.times is None


def test_classes_that_do_not_recur_get_blocks(rng):
    table = draw_series(rng, autocorrelation=0.98).assign(date=DATES, y=np.repeat([0, 1, 0, 2, 2, 3, 2, 3], 75))
    dataset = build_dataset_from_arrays(table, "y")
    assert dataset.rows.times is None
    assert np.count_nonzero(np.diff(dataset.rows.groups)) < 50
    assert all(len(set(dataset.y[train])) == 4 for train, _ in make_splits(dataset))


@pytest.mark.parametrize(("gap", "days"), [(10, 10), ("10", 10), ("2w", 14), ("36 hours", 1)])
def test_gap_separates_training_and_test_rows(gap, days):
    table = draw_series(np.random.default_rng(0), autocorrelation=0).assign(date=DATES)
    dataset = build_dataset_from_arrays(table, "y", options=ReadOptions(gap=gap))
    assert {test.min() - train.max() - 1 for train, test in make_splits(dataset)} == {days}
    assert dataset.checksum != build_dataset_from_arrays(table, "y", times="date").checksum


def test_gap_in_rows_covers_whole_dates(rng):
    table = draw_panel(rng, 4, 150)
    for train, test in make_splits(build_dataset_from_arrays(table, "y", False, "date", ReadOptions(gap=6))):
        assert table.date.iloc[test].min() - table.date.iloc[train].max() == pd.Timedelta(days=3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gap": -1}, "takes a row count"),
        ({"gap": "3 moons"}, "takes a row count"),
        ({"gap": "7d"}, "column of dates"),
        ({"gap": "7d", "time": "x0"}, "column of dates"),
        ({"gap": 5, "no_time": True}, "needs a time order"),
    ],
)
def test_invalid_gap_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        build_dataset_from_arrays(draw_series(np.random.default_rng(0)), "y", options=ReadOptions(**options))
