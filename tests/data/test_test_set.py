"""Alignment of test rows to a training dataset."""

import numpy as np
import pandas as pd
import pytest

from fsmeta import FsmetaWarning
from fsmeta.data.build import build_dataset_from_arrays
from fsmeta.data.sources import load
from fsmeta.data.test_set import build_test_set, load_test_set
from fsmeta.exceptions import InputError
from fsmeta.io.options import ReadOptions


def make_frame(seed, row_count=120):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "patient_id": np.arange(row_count) // 3 + 1000 * seed,
            "mass": rng.normal(size=row_count).round(4),
            "height": rng.normal(size=row_count).round(4),
            "version": rng.choice(["1.10", "2", "beta"], row_count),
            "region": rng.choice(["EU", "NA", "APAC"], row_count),
            "day": rng.choice(["2024-01-02", "2024-03-14"], row_count),
            "importance": rng.integers(1, 4, row_count),
            "label": rng.choice(["ill", "recovered", "well"], row_count),
        }
    )


def write_csv(frame, path):
    frame.to_csv(path, index=False)
    return path


@pytest.mark.parametrize("target", ["label", "mass"])
def test_training_file_as_test_file_gives_the_same_arrays(tmp_path, target):
    frame, options = make_frame(0), ReadOptions(target=target, weight="importance", keep=["day"])
    dataset = load(write_csv(frame, tmp_path / "train.csv"), options)
    notes = []
    features, rows = load_test_set(dataset, write_csv(frame.iloc[:, ::-1], tmp_path / "test.csv"), options, notes=notes)
    assert features.names == dataset.columns.names
    np.testing.assert_array_equal(features.values, dataset.columns.values)
    for actual, expected in zip(rows, dataset.rows, strict=True):
        np.testing.assert_array_equal(actual, expected)
    assert "120 rows copied from the training table" in notes[0]


def test_types_levels_and_classes_come_from_training(tmp_path):
    dataset = load(write_csv(make_frame(0), tmp_path / "train.csv"))
    frame = make_frame(1, 6).assign(
        version="1.10",
        region=["NA", "NA", "apac", "Mars", "NA", "NA"],
        height=7,
        label=["well", "Recovered", "well ", "well", None, "dead"],
        extra="anything",
    )
    with pytest.warns(FsmetaWarning) as caught:
        features, rows = load_test_set(dataset, write_csv(frame, tmp_path / "test.csv"))
    columns = dict(zip(features.names, features.values.T.tolist(), strict=True))
    assert (columns["version"], columns["region"], columns["height"]) == ([0] * 4, [2, 2, 0, 3], [7] * 4)
    assert rows.y.tolist() == [2, 1, 2, 2]
    assert [str(warning.message) for warning in caught] == [
        "Test set: Excluded 1 row with no label.",
        "Test set: Excluded 1 row of classes that training lacks: 'dead'.",
    ]


def test_numeric_classes_match_in_any_notation(tmp_path):
    dataset = load(write_csv(make_frame(0).assign(label=np.arange(120) % 2), tmp_path / "train.csv"))
    path = write_csv(make_frame(1, 4).assign(label=[1.0, 0.0, 0.0, 1.0]), tmp_path / "test.csv")
    assert load_test_set(dataset, path)[1].y.tolist() == [1, 0, 0, 1]


def test_arrays_are_matched_by_position():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 4)) * [1, 0, 1, 1], rng.normal(size=60)
    X_test = rng.normal(size=(10, 4))
    for training in (X, pd.DataFrame(X, columns=list("abcd"))):
        dataset = build_dataset_from_arrays(training, y)
        features, rows = build_test_set(dataset, X_test, y[:10], np.arange(10))
        np.testing.assert_array_equal(features.values, X_test[1:, [0, 2, 3]])
        assert (rows.y.tolist(), rows.sample_weight.tolist()) == (y[1:10].tolist(), list(range(1, 10)))
        with pytest.raises(InputError, match="has 3 columns, but the training table has 4"):
            build_test_set(dataset, X_test[:, :3], y[:10])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.drop(columns="mass"), "lacks 1 column of the training table: 'mass'"),
        (lambda frame: frame.drop(columns="label"), "lacks the column 'label'"),
        (lambda frame: frame.drop(columns="importance"), "lacks the column 'importance'"),
        (lambda frame: frame.assign(mass="heavy"), "'mass' was numeric in training"),
        (lambda frame: frame.assign(label=np.arange(120) % 2), "not among the training classes"),
        (lambda frame: frame.assign(label="well"), "two or more different values"),
    ],
)
def test_mismatches_are_errors(change, message):
    dataset = build_dataset_from_arrays(make_frame(0), "label", sample_weight="importance")
    with pytest.raises(InputError, match=message):
        build_test_set(dataset, change(make_frame(1)), "label")
