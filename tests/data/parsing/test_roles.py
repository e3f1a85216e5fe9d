"""Targets, column roles, leakage detection, groups and times."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_iris

from fsmeta.data.build import build_dataset, build_dataset_from_arrays
from fsmeta.exceptions import InputError
from fsmeta.io.options import ReadOptions

ROW_COUNT = 400
rng = np.random.default_rng(0)
Y = np.repeat([0, 1], [360, 40])
BASE = pd.DataFrame({"a": rng.normal(size=ROW_COUNT), "b": rng.normal(size=ROW_COUNT), "churn": Y})


def make_dataset(frame=BASE, options=None, **columns):
    return build_dataset(frame.assign(**columns), "test", ReadOptions(**{"target": "churn", **(options or {})}))


@pytest.mark.parametrize(
    ("names", "target"), [("a b c", "c"), ("Label b c", "Label"), ("x y CLASS", "CLASS"), ("a TARGET c", "TARGET")]
)
def test_default_target(names, target):
    frame = pd.DataFrame(rng.integers(0, 2, (50, 3)), columns=names.split())
    dataset = build_dataset(frame, "test")
    assert dataset.target == target
    assert repr(target) in dataset.notes[0]


@pytest.mark.parametrize(
    "values",
    [
        rng.normal(20, 5, ROW_COUNT).round(2),
        rng.poisson(3, ROW_COUNT),
        rng.integers(0, 60, ROW_COUNT),
        np.arange(ROW_COUNT) % 3 + 0.99,
    ],
)
def test_amounts_are_regression_unless_declared_categorical(values):
    dataset = make_dataset(churn=values)
    assert dataset.task.is_regression
    assert dataset.y.tolist() == values.tolist()
    assert "--task classification" in dataset.notes[0]
    assert len(make_dataset(options={"categorical": ["churn"]}, churn=values).classes) > 2


@pytest.mark.parametrize("classes", [2, 5, 10, 26])
def test_integer_class_codes_are_accepted(classes):
    assert len(make_dataset(churn=np.arange(ROW_COUNT) % classes * 1.0).classes) == classes


def test_label_variants_are_merged_and_unlabeled_rows_excluded():
    dataset = make_dataset(
        churn=["Tumor"] * 200 + ["tumor "] * 45 + ["Tumor."] * 5 + ["None"] * 146 + [None, " ", np.nan, "odd"]
    )
    assert (dataset.classes, np.bincount(dataset.y).tolist()) == (["None", "Tumor"], [146, 250])
    assert dataset.source_rows.tolist() == list(range(396))
    notes = " ".join(dataset.notes)
    assert all(part in notes for part in ("'tumor '", "3 rows with no label", "only one row", "'odd'"))


@pytest.mark.parametrize("codes", [["AA", "Aa", "aa"], ["hid", "hId", "had", "hAd", "hod"]])
def test_case_is_preserved_in_codes(codes):
    assert make_dataset(churn=np.resize(codes, ROW_COUNT)).classes == sorted(codes)


@pytest.mark.parametrize(
    ("labels", "message"),
    [("yes", "only one class"), (None, "no row has a label"), (["a"] * (ROW_COUNT - 1) + ["b"], "only one row of 'b'")],
    ids=range(3),
)
def test_too_few_classes(labels, message):
    with pytest.raises(InputError, match=message):
        make_dataset(churn=labels)


EXCLUDED = {
    "n": (np.arange(ROW_COUNT) + 1, "row number"),
    "CustomerID": (rng.choice(10**7, ROW_COUNT, replace=False), "key"),
    "email": ([f"u{row}@example.org" for row in range(ROW_COUNT)], "key"),
    "index": (np.arange(ROW_COUNT) % 100, "a key that repeats"),
    "joined": (pd.date_range("2020-01-01", periods=ROW_COUNT), "date"),
    "seen": (np.resize(["31/01/2024", "1 Feb 2024"], ROW_COUNT), "date"),
    "order_date": (20240101 + rng.integers(0, 28, ROW_COUNT), "date"),
    "CloseDate": (45000 + rng.integers(0, 300, ROW_COUNT), "date"),
    "comment": ([f"called us about bill {row % 200}" for row in range(ROW_COUNT)], "free text"),
    "same": (3, "constant"),
    "nothing": (np.nan, "empty"),
    "status": (np.where(Y, "gone", "here"), "copy"),
    "stayed": (1 - Y, "copy"),
}
FEATURES = {
    "weight": rng.normal(size=ROW_COUNT),
    "salary": rng.choice(10**6, ROW_COUNT, replace=False),
    "sorted_size": np.sort(rng.choice(10**6, ROW_COUNT, replace=False)),
    "rank": rng.permutation(ROW_COUNT),
    "price_index": rng.choice(10**4, ROW_COUNT, replace=False),
    "lipid": rng.choice(10**4, ROW_COUNT, replace=False),
    "shop_id": rng.integers(0, 12, ROW_COUNT),
    "town": [f"t{code}" for code in rng.integers(0, 150, ROW_COUNT)],
    "band": np.resize(["10-14", "15-19"], ROW_COUNT),
}


def test_column_roles_are_inferred():
    dataset = make_dataset(**{name: values for name, (values, _) in EXCLUDED.items()}, **FEATURES)
    assert dataset.columns.names == ["a", "b", *FEATURES]
    assert list(dataset.roles) == ["a", "b", "churn", *EXCLUDED, *FEATURES]
    for name, (_, reason) in EXCLUDED.items():
        assert reason in dataset.excluded_columns[name]


def test_options_override_inferred_roles():
    options = {"keep": ["n,joined"], "drop": ["a"], "categorical": ["shop_id"]}
    dataset = make_dataset(
        options=options, n=EXCLUDED["n"][0], joined=EXCLUDED["joined"][0], shop_id=FEATURES["shop_id"]
    )
    assert (dataset.columns.names, dataset.kept) == (["b", "n", "joined", "shop_id"], ["n", "joined"])
    assert dataset.roles["shop_id"].kind == "nominal"
    assert "n" in dataset.suspects  # The rows are sorted by label.
    with pytest.raises(InputError, match="Did you mean 'churn'"):
        make_dataset(options={"target": "chrun"})
    with pytest.raises(InputError, match=r"No feature column remains.*constant"):
        make_dataset(a=1, b=2)


def test_disabling_role_inference_keeps_all_rows_and_columns():
    dataset = make_dataset(options={"guess_roles": False}, n=np.arange(ROW_COUNT), same=1, churn=[*Y[:-1], 7])
    assert (dataset.columns.values.shape, dataset.classes) == ((ROW_COUNT, 4), ["0", "1", "7"])


def test_leakage_suspects_are_reported_and_not_dropped():
    dataset = make_dataset(
        refund=np.where(Y, rng.normal(size=ROW_COUNT), np.nan),
        reason=np.where(Y, "price", None),
        cancelled=np.where(Y, "2024-01-31", None),
        marker=Y + rng.normal(0, 0.05, ROW_COUNT),
        strong=Y + rng.normal(0, 0.5, ROW_COUNT),
        mostly_missing=np.where(rng.random(ROW_COUNT) < 0.9, np.nan, rng.normal(size=ROW_COUNT)),
        coarse=rng.integers(0, 3, ROW_COUNT),
    )
    assert dataset.suspects.keys() == {"refund", "reason", "cancelled", "marker"}
    assert dataset.suspects["refund"] == "missing exactly when the class is '0'"
    assert dataset.excluded_columns.keys() == {"cancelled"}
    assert dataset.suspect_missing_masks.keys() == {"refund", "reason", "cancelled"}
    assert dataset.take_rows(np.array([0, ROW_COUNT - 1])).suspect_missing_masks["cancelled"].tolist() == [True, False]


def test_no_suspects_in_leakage_free_data_or_wide_noise():
    for X, y in (
        load_iris(return_X_y=True),
        load_breast_cancer(return_X_y=True),
        (rng.normal(size=(12, 5000)), Y[354:366]),
    ):
        assert build_dataset_from_arrays(X, y).suspects == {}


def test_groups_and_times():
    days = np.resize(["02/01/2024", "13/01/2024", "01/02/2024", None], ROW_COUNT)
    dataset = make_dataset(
        options={"group": "who", "time": "day"}, who=np.resize(["p", "p ", None, "q", "q"], ROW_COUNT), day=days
    )
    assert dataset.columns.names == ["a", "b"]
    assert (np.diff(dataset.rows.times[:3]) / 86400).tolist() == [11, 19]
    assert dataset.rows.groups[0] == dataset.rows.groups[1] != dataset.rows.groups[2]
    assert "Excluded 100 rows with no time." in dataset.notes


def test_ambiguous_date_order_is_rejected():
    days = np.resize(["02/01/2024", "01/02/2024"], ROW_COUNT)
    with pytest.raises(InputError, match="'02/01/2024' could have the day or the month first"):
        make_dataset(options={"time": "day"}, day=days)
    for order, latest_index in (("dmy", 1), ("mdy", 0)):
        assert make_dataset(options={"time": "day", "dates": order}, day=days).rows.times.argmax() == latest_index
    with pytest.raises(InputError, match="'soon', which is not a date"):
        make_dataset(options={"time": "day"}, day=np.resize(["2024-01-02", "soon"], ROW_COUNT))


def test_every_container_gives_the_same_dataset():
    polars = pytest.importorskip("polars")
    X = rng.normal(size=(ROW_COUNT, 4)) * [1, 0, 1, 1]
    frame = pd.DataFrame(X, columns=["x0", "x1", "x2", "x3"], index=rng.permutation(ROW_COUNT))
    arrow = frame.convert_dtypes(dtype_backend="pyarrow")
    containers = [X.tolist(), sparse.csr_array(X), frame, frame.astype(object), arrow, polars.from_pandas(frame)]
    for container, y in zip(containers, [list(Y), Y[:, None], pd.Series(Y), Y * 1.0, Y, polars.Series(Y)], strict=True):
        dataset = build_dataset_from_arrays(container, y)
        assert dataset.checksum == build_dataset_from_arrays(X, Y).checksum
        assert dataset.source_columns.tolist() == [0, 2, 3]
    with pytest.raises(InputError, match="one value for each of the 400 rows"):
        build_dataset_from_arrays(X, Y[1:])


def test_input_frame_is_not_modified():
    frame = BASE.assign(day=np.resize(["2024-01-02", "2024-03-04"], ROW_COUNT), code=np.arange(ROW_COUNT) % 3)
    before = frame.copy()
    dataset = build_dataset_from_arrays(frame, frame["churn"], options=ReadOptions(keep=["day"], categorical=["code"]))
    pd.testing.assert_frame_equal(frame, before)
    assert dataset.excluded_columns == {"churn": "a copy of the target"}
