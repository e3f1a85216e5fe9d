"""Filter-specific behavior, beyond the common selector tests."""

import numpy as np
import pandas as pd
import pytest

from fsmeta.data.training_set import TrainingSet
from fsmeta.exceptions import InputError
from fsmeta.selectors import make
from fsmeta.selectors.base import make_training_set

GREEDY = ["mrmr", "jmi", "cmim"]
ENTROPY = ["info-gain", "gain-ratio", "symmetrical-uncertainty"]
FILTERS = ["anova", "chi2", "variance", *ENTROPY, "cfs", "fcbf", *GREEDY, "relieff"]


def make_noise(rows, width, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, width)), rng.integers(2, size=rows)


@pytest.mark.parametrize(
    ("name", "task"),
    [(name, "classification") for name in FILTERS] + [(name, "regression") for name in FILTERS if name != "chi2"],
)
@pytest.mark.parametrize("rows", [[0], [0, 1], [0, 2, 4], range(40)], ids=["one row", "two rows", "one class", "all"])
def test_degenerate_folds_and_columns_give_a_ranking(name, task, rows):
    row = np.arange(40)
    frame = pd.DataFrame(
        {
            "empty": np.nan,
            "empty text": pd.Categorical([None] * 40, ["a"]),
            "constant with missing values": np.where(row % 3, 1.5, np.nan),
            "key": row.astype(str),
            "odd rows": np.where(row % 2, row, np.nan),
            "even rows": np.where(row % 2, None, (row % 3).astype(str)),
            "extreme": np.where(row % 3, 1.7e308, -1.7e308),
            "label": row % 2,
        }
    )
    training_set = make_training_set(frame, row % 2, task=task).take_rows(np.array(rows))
    ranking = make(name).rank_columns(training_set, [8])
    assert sorted(ranking.order) == list(range(8))
    assert not np.isnan(ranking.scores).any()
    assert training_set.constant[:2].all()
    assert training_set.constant[ranking.order[-training_set.constant.sum() :]].all()


@pytest.mark.parametrize("name", ["cfs", "fcbf"])
def test_noise_selects_no_columns(name):
    assert not make(name).fit(*make_noise(500, 5)).support_.any()


@pytest.mark.parametrize("name", ["cfs", "fcbf", "mrmr", "cmim"])
def test_complementary_column_outranks_duplicate(name):
    X, y = make_noise(600, 8)
    X[:, 2] += 1.6 * y
    X[:, 6] += 1.3 * y
    X[:, 4] = X[:, 2]
    assert make(name, k=2).fit(X, y).get_support(indices=True).tolist() in ([2, 6], [4, 6])


@pytest.mark.parametrize("name", ["jmi", "relieff"])
def test_interacting_column_is_selected(name):
    X, _ = make_noise(300, 12)
    y = (X[:, 3] > 0) ^ (X[:, 8] > 0) | (X[:, 3] > 1)
    assert make("info-gain").fit(X, y).scores_[8] == 0
    assert make(name, k=2).fit(X, y).get_support(indices=True).tolist() == [3, 8]


@pytest.mark.parametrize("name", ENTROPY)
def test_undiscretized_columns_are_ranked_by_rejected_cut(name):
    X, y = make_noise(300, 6)
    X[:, 4] += 0.35 * y
    selectors = [make(name, random_state=seed).fit(X, y) for seed in range(4)]
    assert not selectors[0].scores_.any()
    assert [selector.order_[0] for selector in selectors] == [4] * 4


@pytest.mark.parametrize("name", GREEDY)
def test_subset_is_independent_of_other_requested_sizes(name):
    training_set = make_training_set(*make_noise(90, 70))
    together = make(name).rank_columns(training_set, [70, 1, 5])
    for count in (1, 5, 70):
        alone = make(name).rank_columns(TrainingSet(training_set.columns, training_set.rows), [count])
        np.testing.assert_array_equal(alone.order[:count], together.order[:count])
    assert together.spare_seconds[1] >= together.spare_seconds[5] >= together.spare_seconds[70] == 0


def test_relieff_samples_by_seed_and_keeps_a_rare_class():
    X, y = make_noise(4000, 4)
    y[:5], X[:, 2] = 2, np.arange(4000) < 5
    scores = [make("relieff", max_rows=60, random_state=seed).fit(X, y).scores_ for seed in (0, 0, 1)]
    assert scores[0].tolist() == scores[1].tolist() != scores[2].tolist()
    assert scores[0].argmax() == scores[2].argmax() == 2


def test_relieff_ignores_units():
    X, y = make_noise(80, 5)
    np.testing.assert_allclose(make("relieff").fit(X * 1e-9, y).scores_, make("relieff").fit(X, y).scores_, atol=1e-10)


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("relieff", "n_neighbors", 0),
        ("relieff", "n_neighbors", 2.5),
        ("relieff", "max_rows", 1),
        ("jmi", "bins", 1),
        ("jmi", "bins", 33),
        ("fcbf", "threshold", -0.1),
    ],
)
def test_invalid_setting_is_named_in_error(name, setting, value):
    with pytest.raises(InputError, match=f"{setting} must be .* not {value}"):
        make(name, **{setting: value}).fit(*make_noise(20, 3))
