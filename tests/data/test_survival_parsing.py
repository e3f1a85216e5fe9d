import numpy as np
import pandas as pd
import pytest

from fsmeta import InputError
from fsmeta.data.build import build_dataset, build_dataset_from_arrays
from fsmeta.data.encoding import Encoder
from fsmeta.io.options import ReadOptions
from fsmeta.metrics.survival import unpack_target
from tests.survival_tables import make_table

X, Y = make_table(200, 4)


def build_table(days=Y["days"], status=Y["status"], event="status", extra=None, **options):
    frame = X.assign(days=days, **{event: status}, **extra or {})
    return build_dataset(frame, "table", ReadOptions(**{"target": "days", "event": event} | options))


@pytest.mark.parametrize(
    ("codes", "event_value"),
    [
        ((1, 0), ()),
        ((1.0, 0.0), ()),
        (("Yes", "no "), ()),
        (("Dead", "Alive"), ()),
        (("1:DECEASED", "0:LIVING"), ()),
        ((2, 1), "2"),
        ((False, True), "false"),
        (("left, angry", "stayed"), "left, angry"),
    ],
)
def test_event_codes_are_parsed(codes, event_value):
    dataset = build_table(status=np.where(Y["status"], *codes), event_value=event_value, keep=["status"])
    durations, events = unpack_target(dataset.y)
    assert (durations == Y["days"]).all() and (events == Y["status"]).all()
    assert list(dataset.columns.names) == list(X)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"days": Y["days"] - 0.1}, "'days' is negative in"),
        ({"days": pd.date_range("2020", periods=200)}, "must be numeric"),
        ({"status": Y["status"] + 1}, "unclear which values of 'status' mean an event: it holds 1, 2"),
        ({"status": np.arange(200) % 3}, "unclear"),
        ({"event": "is_censored"}, "unclear"),
        ({"status": np.zeros(200)}, "no event in 200 rows"),
        ({"status": Y["days"] == Y["days"].max()}, "no row that outlasts an event"),
        ({"status": np.arange(200) % 3, "event_value": "1,3"}, "no status value '3'"),
        ({"target": None}, "needs --target"),
        ({"target": "status"}, "both the target and the event column"),
        ({"drop": ["status"]}, "cannot be dropped"),
        ({"task": "regression"}, "makes the task survival"),
    ],
)
def test_bad_targets_are_rejected(arguments, message):
    with pytest.raises(InputError, match=message):
        build_table(**arguments)


def test_rows_without_a_duration_or_an_event_are_excluded():
    dataset = build_table(np.r_[np.nan, 0, 0, Y["days"][3:]], np.r_[1, np.nan, 0, Y["status"][3:]])
    assert dataset.source_rows.tolist() == list(range(2, 200))
    assert not unpack_target(dataset.y)[1][0]


def test_copies_of_either_column_are_excluded_and_leaks_are_suspects():
    extra = {
        "months": Y["days"] / 30,
        "outcome": np.where(Y["status"], "gone", "here"),
        "log_days": np.log(Y["days"]),
        "exit_fee": np.where(Y["status"], X["c3"], np.nan),
    }
    dataset = build_table(extra=extra)
    assert list(dataset.excluded_columns) == ["months", "outcome"]
    assert set(dataset.likely_leaks) == {"log_days", "exit_fee"}


def test_structured_fields_are_found_in_either_order():
    swapped = np.rec.fromarrays([Y["days"], Y["status"].astype(int)], names="t,e")
    assert (build_dataset_from_arrays(X, swapped).y == build_table().y).all()
    with pytest.raises(InputError, match="two fields"):
        build_dataset_from_arrays(X, np.zeros(200, "?,f8,f8"))
    with pytest.raises(InputError, match="needs an event indicator"):
        build_dataset_from_arrays(X, Y["days"], options=ReadOptions(task="survival"))


def test_folds_are_stratified_by_event():
    training_set = build_table(status=np.arange(200) % 20 == 0).to_training_set()
    assert [unpack_target(training_set.y[split.test])[1].sum() for split in training_set.splits(5, 0)] == [2] * 5


def test_encoder_orders_many_levels_by_their_hazard():
    table, y = make_table(2000, 3)
    levels = pd.qcut(table["c0"], 40, labels=False).astype(str).to_frame()
    assert np.corrcoef(Encoder().fit_transform(levels, y)[:, 0], table["c0"])[0, 1] > 0.8
