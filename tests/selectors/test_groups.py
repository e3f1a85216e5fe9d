"""Selectors that are given groups prefer signal to columns that only identify a group."""

import numpy as np
import pytest

from fsmeta.selectors import make
from fsmeta.selectors.fit_input import make_training_set


def make_patients(within_std, is_regression=False):
    """Return 60 patients of 10 rows. The first three columns carry signal, and 27 are noise by patient."""
    rng, groups = np.random.default_rng(0), np.arange(60).repeat(10)
    y = (rng.random(60) * 2 if is_regression else rng.integers(2, size=60))[groups]
    noise = rng.normal(size=(60, 27))[groups] + within_std * rng.normal(size=(600, 27))
    return np.hstack([0.7 * y[:, None] + rng.normal(size=(600, 3)), noise]), y, groups


@pytest.mark.parametrize("name", ["relieff", "info-gain", "mrmr", "tree", "merged"])
@pytest.mark.parametrize("is_regression", [False, True])
@pytest.mark.parametrize("within_std", [0.02, 0.3])
def test_noise_by_patient_is_not_selected(name, is_regression, within_std):
    X, y, groups = make_patients(within_std, is_regression)
    assert make(name, k=3).fit(X, y, groups=groups).get_support(indices=True).tolist() == [0, 1, 2]
    assert make(name).rank_columns(make_training_set(X, y, groups), [3]).get_subset(3).tolist() == [0, 1, 2]


@pytest.mark.parametrize("is_regression", [False, True])
def test_relieff_takes_neighbors_from_other_groups(is_regression):
    X, y, groups = make_patients(0.9, is_regression)  # Too much variance within groups for the screening.
    given, ignored = (make("relieff").fit(X, y, groups=each).scores_ for each in (groups, None))
    assert abs(given[3:].mean()) < ignored[3:].mean() / 4
    assert given[:3].mean() > given[3:].mean()


def test_a_column_that_predicts_within_groups_is_not_screened():
    X, _, groups = make_patients(0.2)
    y = X[:, 7] - X[:, 7].reshape(60, 10).mean(axis=1)[groups]
    scores = make("anova").fit(X, y, groups=groups).scores_
    assert np.flatnonzero(scores[3:]).tolist() == [7 - 3]


def test_screened_columns_are_ordered_by_their_evidence_across_groups():
    X, y, groups = make_patients(0.02)
    X[:, 3] = 1
    X[:, 4] += 4 * y
    X[:, 5] = np.where(groups < 42, y, 1 - y)  # Too weak to pass the screening.
    selector = make("anova").fit(X, y, groups=groups)
    assert selector.scores_[5] == 0
    assert selector.order_[[0, 4, -1]].tolist() == [4, 5, 3]


def test_a_selector_that_ignores_the_target_ignores_groups():
    X, y, groups = make_patients(0.02)
    np.testing.assert_allclose(make("variance").fit(X, y, groups=groups).scores_, make("variance").fit(X, y).scores_)
