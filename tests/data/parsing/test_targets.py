"""The task rule, regression targets and sample weights."""

import numpy as np
import pandas as pd
import pytest

from fsmeta.data.build import build_dataset_from_arrays
from fsmeta.data.parsing.task_inference import infer_task
from fsmeta.data.sources import load
from fsmeta.exceptions import InputError
from fsmeta.io.options import ReadOptions

CLASS_CODES = {
    "holes": lambda rng: np.repeat([*range(1, 11), 14, 15, 16], [245, 44, 15, 15, 13, 25, 3, 2, 9, 50, 4, 5, 22]),
    "balanced": lambda rng: np.arange(1600) % 100,
    "uniform": lambda rng: rng.integers(0, 100, 5000),
    "uneven": lambda rng: rng.choice(40, 4000, p=rng.dirichlet(np.full(40, 2))),
    "sparse": lambda rng: rng.choice(rng.choice(9000, 15, replace=False), 1000),
    "few": lambda rng: rng.choice([10, 20, 30, 40], 100),
}
AMOUNTS = {
    "prices": lambda rng: rng.lognormal(7, 0.5, 2000).round(),
    "rounded prices": lambda rng: rng.lognormal(12, 0.4, 5000).round(-4),
    "rare events": lambda rng: rng.poisson(1, 1000),
    "counts": lambda rng: rng.poisson(8, 1000),
    "overdispersed counts": lambda rng: rng.negative_binomial(1, 0.1, 3000),
    "uniform ages": lambda rng: rng.integers(18, 80, 3000),
    "normal ages": lambda rng: rng.normal(45, 8, 500).round(),
    "tiny": lambda rng: rng.choice(1000, 8, replace=False),
}
X = np.random.default_rng(0).normal(size=(200, 3))
VALUES = np.random.default_rng(1).lognormal(7, 0.5, 200).round(2)


@pytest.mark.parametrize(("name", "generate"), (CLASS_CODES | AMOUNTS).items())
def test_integer_targets(name, generate):
    for seed in range(10):
        assert infer_task(generate(np.random.default_rng(seed))).task.is_regression == (name in AMOUNTS)


def test_model_and_name_decide_only_ambiguous_targets():
    codes, prices = np.arange(200) % 5, VALUES.round()
    assert infer_task(codes, model_task="regression").task.is_regression
    assert infer_task(pd.Series(codes, name="visit_count")).task.is_regression
    assert not infer_task(pd.Series(codes, name="age_group")).task.is_regression
    assert not infer_task(np.random.default_rng(0).poisson(8, 500), model_task="classification").task.is_regression
    assert infer_task(prices, model_task="classification").task.is_regression
    assert infer_task(pd.Series(prices, name="label")).task.is_regression
    assert not infer_task(prices, "classification").task.is_regression


def test_regression_target_in_a_file(tmp_path):
    prices = [f"${value:,.2f}" for value in VALUES]
    prices[3], prices[5] = "", "inf"
    pd.DataFrame(X).add_prefix("c").assign(price=prices).to_csv(path := tmp_path / "table.csv", index=False)
    dataset = load(path)
    assert dataset.y.tolist() == np.delete(VALUES, [3, 5]).tolist()
    assert "Excluded 2 rows whose target is missing or infinite." in dataset.notes
    assert dataset.classes == []


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.full(200, 2.5), {"task": "regression"}, "constant"),
        (np.full(200, np.inf), {"task": "regression"}, "no row has a finite value"),
        ([*VALUES[1:], "unknown"], {"task": "regression"}, "holds 'unknown'"),
        ([*np.arange(199) % 50, "unknown"], {}, "numbers and the text 'unknown'"),
        (VALUES, {"task": "regression", "categorical": ["y"]}, "declares the target as classes"),
        ([f"row {index}" for index in range(200)], {}, "neither classes nor amounts"),
    ],
    ids=range(6),
)
def test_invalid_targets(y, options, message):
    with pytest.raises(InputError, match=message):
        build_dataset_from_arrays(X, y, options=ReadOptions(**options))


def test_class_count_is_limited():
    features, y = np.random.default_rng(0).normal(size=(1503, 2)), np.arange(1503) % 501
    with pytest.raises(InputError, match="501 classes; the limit is 500"):
        build_dataset_from_arrays(features, y)
    assert len(build_dataset_from_arrays(features, y, options=ReadOptions(guess_roles=False)).classes) == 501


def test_weights_have_a_role_and_zero_excludes_the_row():
    weights = np.arange(200) % 4
    frame = pd.DataFrame(X, columns=list("abc")).assign(exposure=weights)
    dataset = build_dataset_from_arrays(frame, VALUES, sample_weight="exposure")
    assert (dataset.roles["exposure"].kind, dataset.columns.names) == ("weight", list("abc"))
    assert dataset.source_rows.tolist() == np.flatnonzero(weights).tolist()
    assert dataset.rows.sample_weight.tolist() == weights[weights > 0].tolist()
    assert dataset.checksum == build_dataset_from_arrays(frame[list("abc")], VALUES, sample_weight=weights).checksum


@pytest.mark.parametrize(("last", "message"), [(-1, "has -1"), (None, "no value"), (np.inf, "inf"), ("x", "has 'x'")])
def test_invalid_weights(last, message):
    with pytest.raises(InputError, match=f"data row 200 .*{message}"):
        build_dataset_from_arrays(X, VALUES, sample_weight=[1] * 199 + [last])


def test_all_zero_weights():
    with pytest.raises(InputError, match="all zero"):
        build_dataset_from_arrays(X, VALUES, sample_weight=np.zeros(200))
