"""Columns that share the noise of relevant ones are not relevant, and perfect markers are certain."""

import numpy as np
import pytest
from scipy import stats

from fsmeta.selectors import make
from fsmeta.selectors.fit_input import make_training_set
from fsmeta.selectors.relevance import find_relevant_columns


def select_columns(X, y, fdr=0.1):
    return make("relevant", fdr=fdr).fit(X, y).get_support(indices=True)


@pytest.mark.parametrize("target", ["binary", "multiclass", "numeric"])
@pytest.mark.parametrize("structure", ["weak factor", "factor", "blocks"])
def test_false_discovery_rate_holds_on_correlated_columns(structure, target):
    subsets = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        y = rng.normal(size=100) / 2 if target == "numeric" else np.arange(100) % (2 if target == "binary" else 3)
        shared = np.tile(rng.normal(size=(100, 30)), 10) if structure == "blocks" else rng.normal(size=(100, 1))
        X = rng.normal(size=(100, 300)) + {"weak factor": 0.25, "factor": 0.5, "blocks": 1}[structure] * shared
        X[:, :15] += 1.5 * y[:, None]
        subsets.append(select_columns(X, y))
    assert np.median([np.mean(subset >= 15) for subset in subsets]) < 0.17  # One table in ten can be far off.
    assert np.mean([np.count_nonzero(subset < 15) for subset in subsets]) > 13


@pytest.mark.parametrize("is_nominal", [False, True])
def test_a_column_that_measures_the_error_of_a_relevant_one_is_not_selected(is_nominal):
    rng = np.random.default_rng(0)
    y, X = rng.normal(size=500), rng.normal(size=(500, 10))
    X[:, 1] = X[:, 1].round()
    X[:, 0] = y + X[:, 1] + 0.3 * X[:, 0]
    frame = make_training_set(X, y).columns.to_frame().astype({"x1": "category" if is_nominal else float})
    assert select_columns(frame, y, fdr=0.01).tolist() == [0]


def test_products_find_a_true_interaction_and_no_shared_noise():
    rng = np.random.default_rng(0)
    y = rng.random(3000) < 0.25
    X = rng.normal(size=(3000, 20))
    X[:, 4] = np.abs(X[:, 4]) * np.sign(X[:, 3]) * np.where(y, 1, -1)
    X += rng.exponential(size=(3000, 1))
    X[:, :3] += 1.5 * y[:, None]
    assert select_columns(X, y, fdr=0.01).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("case_count", [12, 8])
def test_a_perfect_marker_among_24_samples_is_certain_and_stable(case_count):
    rng = np.random.default_rng(0)
    y, X = np.arange(24) < case_count, rng.normal(size=(24, 1000))
    X[:, :2] += 16 * y[:, None]
    X[0, 1] = np.nan
    assert stats.ttest_ind(X[y, 0], X[~y, 0]).pvalue < 1e-19
    result = find_relevant_columns(make_training_set(X, y), resample_count=10)
    assert result.q_values[:2].max() < 1e-10
    assert result.frequencies[:2].min() >= 0.9
    assert result.directions[:2].tolist() == [1, 1]


@pytest.mark.parametrize("case_count", [2, 4, 12])
def test_outliers_among_24_samples_do_not_look_like_markers(case_count):
    X = np.random.default_rng(0).lognormal(sigma=2, size=(24, 5000))
    result = find_relevant_columns(make_training_set(X, np.arange(24) < case_count), resample_count=0)
    assert result.p_values.min() > 1e-5
