"""The sample of a table that exceeds the memory, against the whole table."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.metrics import average_precision_score

from fsmeta.data.sampled_dataset import load_sample
from fsmeta.io.limits import BASE_BYTES, MemoryLimit
from fsmeta.io.options import ReadOptions
from fsmeta.io.streams.base import ignore_progress
from fsmeta.io.streams.opening import open_large_table

ROW_COUNT, MAX_ROWS = 100_000, 8000


@pytest.fixture
def sample_table(tmp_path):
    def draw_sample(frame, seed=0, max_rows=MAX_ROWS, suffix="parquet", **options):
        getattr(frame, f"to_{suffix}")(path := tmp_path / f"t.{suffix}", index=False)
        table = open_large_table(str(path), ReadOptions(**options), MemoryLimit(BASE_BYTES + 1))
        table = table._replace(max_rows=max_rows)
        dataset = load_sample(table, "t", ReadOptions(**options), None, seed, lambda _: ignore_progress)
        assert 0.8 * max_rows < len(dataset.y) <= max_rows
        return dataset

    return draw_sample


def make_table(intercept=0.0):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(ROW_COUNT, 2)), columns=["x", "noise"])
    return frame.assign(y=(2 * frame["x"] + intercept > rng.logistic(size=ROW_COUNT)).astype(int))


def get_values(dataset, name):
    return dataset.columns.to_frame()[name]


def test_sorted_table_is_sampled_evenly_and_by_the_seed(sample_table):
    frame = make_table().sort_values("y").assign(counter=np.arange(ROW_COUNT))
    first, again, other = (sample_table(frame, seed) for seed in (0, 0, 1))
    assert first.y.mean() == pytest.approx(frame["y"].mean(), abs=0.005)
    assert first.checksum == again.checksum != other.checksum
    assert (first.table_row_count, first.rows.sample_weight) == (ROW_COUNT, None)
    assert first.excluded_columns == {"counter": "a row number"}


def test_smaller_samples_are_nested_and_even(sample_table):
    dataset = sample_table(make_table().sort_values("y"), max_rows=24_000)
    assert dataset.list_fractions() == [0.25, 1]
    smaller = dataset.take_fraction(0.25)
    assert len(smaller.y) == pytest.approx(6000, rel=0.02)
    assert smaller.y.mean() == pytest.approx(dataset.y.mean(), abs=0.01)
    assert get_values(smaller, "x").isin(get_values(dataset, "x")).all()


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_rare_class_is_kept_and_weights_restore_average_precision(sample_table, suffix):
    frame = make_table(intercept=-7)
    dataset = sample_table(frame, suffix=suffix)
    weights = dataset.rows.sample_weight
    assert dataset.y.sum() == frame["y"].sum() < 1000
    assert np.average(dataset.y, weights=weights) == pytest.approx(frame["y"].mean(), rel=0.05)
    expected = average_precision_score(frame["y"], frame["x"])
    assert average_precision_score(dataset.y, get_values(dataset, "x")) > expected + 0.3
    precision = average_precision_score(dataset.y, get_values(dataset, "x"), sample_weight=weights)
    assert precision == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize(("intercept", "options"), [(0, {}), (-8, {"group": "customer_id"})])
def test_scattered_groups_are_sampled_whole(sample_table, intercept, options):
    frame = make_table(intercept).assign(customer_id=np.random.default_rng(1).permutation(ROW_COUNT) // 10)
    dataset = sample_table(frame, **options)
    assert set(np.bincount(dataset.rows.groups)) == {10}
    assert np.average(dataset.y, weights=dataset.rows.sample_weight) == pytest.approx(frame["y"].mean(), rel=0.1)


def test_few_large_groups_are_all_represented(sample_table):
    dataset = sample_table(make_table().assign(site=np.arange(ROW_COUNT) // 20_000), group="site")
    assert np.bincount(dataset.rows.groups) == pytest.approx([MAX_ROWS / 5] * 5, rel=0.05)


def test_series_keeps_its_order_and_its_lag_is_no_leak(sample_table):
    y = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=ROW_COUNT))
    frame = make_table().assign(date=pd.date_range("2020", periods=ROW_COUNT, freq="h"), lag=np.roll(y, 1), y=y)
    dataset = sample_table(frame)
    assert (dataset.time_column, dataset.suspects) == ("date", {})
    assert (np.diff(dataset.rows.times) > 0).all()


def test_unlabeled_rows_take_no_part_of_the_sample(sample_table):
    frame = make_table()
    dataset = sample_table(frame.assign(y=frame["y"].where(frame.index % 5 == 0)))
    assert "Excluded 80,000 rows of the table with no label." in dataset.notes
