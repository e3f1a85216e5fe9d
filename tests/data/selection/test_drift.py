import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from fsmeta.data.build import build_dataset_from_arrays
from fsmeta.data.selection.drift import describe_drift
from fsmeta.data.selection.summaries import summarize_columns
from fsmeta.data.test_set import build_test_set
from fsmeta.io.options import ReadOptions


def draw_rows(rng, row_count):
    return pd.DataFrame(
        {
            "size": rng.normal(size=row_count),
            "income": np.where(rng.random(row_count) < 0.2, np.nan, rng.lognormal(10, 2, row_count)),
            "flag": (rng.random(row_count) < 0.03).astype(int),
            "dose": rng.choice([0.1, 0.35, 0.7], row_count),
            "city": rng.choice(["Lyon", "Paris", "Nice"], row_count, p=[0.6, 0.38, 0.02]),
            "product": [f"p{code}" for code in rng.integers(120, size=row_count)],
        }
    )


def summarize_frame(frame, groups=None):
    y, options = np.arange(len(frame)) % 2, ReadOptions(guess_roles=False)
    return summarize_columns(build_dataset_from_arrays(frame, y, groups, options=options))


@pytest.mark.parametrize(("saved_count", "new_count"), [(20, 3000), (400, 1), (400, 400), (3000, 20)])
def test_fresh_rows_seldom_warn(saved_count, new_count):
    rng = np.random.default_rng(0)
    results = [
        describe_drift(draw_rows(rng, new_count), summarize_frame(draw_rows(rng, saved_count)), None) for _ in range(20)
    ]
    assert sum(map(bool, results)) <= 1


def test_new_groups_of_similar_rows_seldom_warn():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(20), 30)
    frames = [pd.DataFrame(rng.normal(size=(20, 5))[groups] + rng.normal(0, 0.1, (600, 5))) for _ in range(21)]
    summaries = summarize_frame(frames[0], groups)
    assert sum(bool(describe_drift(frame.rename(columns=str), summaries, None)) for frame in frames[1:]) <= 1


def test_few_large_groups_hide_no_change_of_a_column_that_is_unrelated_to_them():
    rng = np.random.default_rng(0)
    summaries, frame = summarize_frame(draw_rows(rng, 2000), np.arange(2000) % 8), draw_rows(rng, 500)
    messages = describe_drift(frame.assign(size=frame["size"] + 1, city="LYS", dose=np.nan), summaries, None)
    assert sorted(message.split("'")[1] for message in messages) == ["city", "dose", "size"]


@pytest.mark.parametrize(
    ("name", "change", "problem"),
    [
        ("size", lambda column: column + 0.7, "has shifted"),
        ("size", lambda column: column.mask(column.index % 10 == 0, -999), "has shifted"),
        ("size", lambda column: column.mask(column.index % 4 == 0), "has shifted"),
        ("income", lambda column: column * 1000, "has shifted"),
        ("income", lambda column: column * np.nan, "is empty"),
        ("flag", lambda column: column + 1, "has shifted"),
        ("flag", lambda column: column.map({0: "no", 1: "yes"}), "is newly coded"),
        ("city", lambda column: column.replace("Paris", "PAR"), "is newly coded"),
        ("city", lambda column: column.replace("Lyon", "Nice"), "has shifted"),
    ],
)
def test_changed_column_is_named(name, change, problem):
    rng = np.random.default_rng(0)
    summaries, frame = summarize_frame(draw_rows(rng, 500)), draw_rows(rng, 300)
    (message,) = describe_drift(frame.assign(**{name: change(frame[name])}), summaries, None)
    assert message.startswith(f"Column {name!r} {problem}")


def draw_rows_with_codes(rng):
    frame = pd.DataFrame({"tenure": rng.uniform(0, 40, 600), "dose": rng.normal(size=600), "y": rng.normal(size=600)})
    frame.loc[rng.random(600) < 0.2, "tenure"] = -999
    frame.loc[rng.random(600) < 0.1, ["dose", "y"]] = [np.nan, -999]
    return frame


def test_sentinel_codes_and_unlabeled_rows_are_no_change():
    rng = np.random.default_rng(0)
    dataset, frame = build_dataset_from_arrays(draw_rows_with_codes(rng), "y"), draw_rows_with_codes(rng)
    assert describe_drift(frame, summarize_columns(dataset), None) == []
    assert len(describe_drift(frame.assign(dose=frame["dose"][:300]), summarize_columns(dataset), None)) == 1
    features, rows = build_test_set(dataset, frame, "y", notes=[])
    expected = frame[frame["y"] != -999].replace(-999, np.nan)
    np.testing.assert_array_equal(np.column_stack([features.values, rows.y]), expected)


def test_later_rows_of_a_stationary_series_seldom_warn():
    rng, y = np.random.default_rng(0), np.arange(500) % 2
    series = pd.DataFrame(lfilter([1], [1, -0.95], rng.normal(size=(10_500, 5)), axis=0)).rename(columns=str)
    summaries = summarize_columns(build_dataset_from_arrays(series[:500], y, times=np.arange(500)))
    assert sum(bool(describe_drift(series[start:][:500], summaries, None)) for start in range(500, 10_500, 500)) <= 1


def test_float_precision_and_letter_case_are_no_change():
    frame = draw_rows(np.random.default_rng(0), 500)
    converted = frame.astype({"dose": "float32"}).assign(city=frame["city"].str.upper())
    assert describe_drift(converted, summarize_frame(frame), None) == []


def test_summary_has_no_extreme_value_and_no_rare_level():
    frame = draw_rows(np.random.default_rng(0), 100)
    frame.loc[0, ["size", "city"]] = [123456.0, "Ruritania"]
    summaries = summarize_frame(frame)
    cut_points, counts = summaries["size"].cut_points, summaries["size"].counts
    assert summaries["city"].levels == ["Lyon", "Paris"]
    assert max(cut_points) < 10 and not set(cut_points) & set(frame["size"])
    assert counts == [(frame["size"] <= point).sum() for point in cut_points]
    assert summarize_frame(frame[:8])["size"].cut_points == []
