"""All-relevant selection, on tables whose relevant columns are known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter
from statsmodels.stats.multitest import multipletests

from fsmeta.data.tasks import ClassificationTask
from fsmeta.data.training_set import TrainingSet
from fsmeta.exceptions import InputError
from fsmeta.selectors import make
from fsmeta.selectors.base import make_training_set
from fsmeta.selectors.relevance import find_relevant_columns
from fsmeta.selectors.relevance.dependence import RowDependence
from fsmeta.selectors.relevance.multiplicity import combine_p_values, compute_q_values
from fsmeta.selectors.relevance.variables import Association, Variables


def find_columns(X, y, groups=None, times=None, fdr=0.1, resample_count=0):
    training_set = make_training_set(X, y, groups)
    training_set = TrainingSet(training_set.columns, training_set.rows._replace(times=times), training_set.task)
    return find_relevant_columns(training_set, fdr, 0, resample_count)


def make_planted_table(is_regression):
    rng = np.random.default_rng(0)
    names = ["rising", "falling", "copy", "u_shape", "xor_a", "xor_b", "missing", "shop"]
    frame = pd.DataFrame(rng.normal(size=(2500, 20)), columns=names + [f"noise{index}" for index in range(12)])
    shop, is_missing = rng.integers(80, size=2500), rng.random(2500) < 0.3
    y = frame.rising - frame.falling + 0.7 * frame.u_shape**2 + np.sign(frame.xor_a * frame.xor_b)
    y += 1.5 * is_missing + 2 * (shop % 2) + rng.normal(size=2500)
    frame = frame.assign(copy=frame.rising, missing=frame.missing.mask(is_missing), shop=shop.astype(str))
    frame = frame.assign(noise0=rng.integers(300, size=2500).astype(str), noise1=1.0, noise2=np.nan)
    return frame, y if is_regression else y > y.median()


@pytest.mark.parametrize("is_regression", [False, True])
def test_every_kind_of_signal_is_found_with_its_direction(is_regression):
    frame, y = make_planted_table(is_regression)
    result = find_columns(frame, y, fdr=0.01, resample_count=4)
    assert result.subset.tolist() == list(range(8))
    assert result.directions.tolist() == [1, -1, 1] + [0] * 17
    assert result.frequencies[:8].min() == 1
    assert result.frequencies[8:].mean() < 0.1
    selector = make("relevant", fdr=0.01).fit(frame, y)
    assert selector.get_support(indices=True).tolist() == list(range(8))
    np.testing.assert_allclose(10**-selector.scores_, result.q_values, atol=1e-300)


def test_directions_point_to_the_positive_class():
    training_set = make_training_set(*make_planted_table(is_regression=False))
    flipped = TrainingSet(training_set.columns, training_set.rows, ClassificationTask(positive_class=0))
    assert find_relevant_columns(flipped, resample_count=0).directions[:2].tolist() == [-1, 1]


def test_variance_effects_and_parity_are_found():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 12))
    labels = rng.integers(3, size=600)
    assert find_columns(X, rng.normal(size=600) * np.exp(X[:, 4] / 2), fdr=0.01).subset.tolist() == [4]
    assert find_columns(X * (1 + np.outer(labels, np.arange(12) == 7)), labels, fdr=0.01).subset.tolist() == [7]
    assert find_columns(X, X[:, 2:5].prod(axis=1) > 0, fdr=0.01).subset.tolist() == [2, 3, 4]


def test_a_weak_column_is_found_beside_a_strong_one():
    X = np.random.default_rng(0).normal(size=(200, 30))
    y = X[:, 0] + 0.05 * X[:, 1]
    assert stats.pearsonr(X[:, 1], y).pvalue > 0.01
    assert find_columns(X, y, fdr=0.01).directions.tolist() == [1, 1] + [0] * 28


def make_null_table(kind, rng):
    """Return noise columns, a target, groups and times."""
    if kind == "sparse":
        return rng.random((300, 100)) < 0.01, np.arange(300) < 12, None, None
    if kind == "correlated":  # The first column is relevant; the others are near-copies of one noise column.
        X = rng.normal(size=(300, 12))
        X[:, 1:] += 3 * rng.normal(size=(300, 1))
        return X, X[:, 0] + rng.normal(size=300), None, None
    if kind == "groups":
        groups = np.arange(30).repeat(rng.integers(1, 20, 30))
        frame = pd.DataFrame(rng.normal(size=(30, 20))[groups]).round().astype(dict.fromkeys(range(10), "category"))
        return frame, groups % 2, groups, None
    order = rng.permutation(300)
    series = lfilter([1], [1, -0.97], rng.normal(size=(300, 21)), axis=0)[order]
    X = pd.DataFrame(series[:, 1:].round()).astype(dict.fromkeys(range(10), "category"))
    return X, series[:, 0], None, order.astype(float)


@pytest.mark.parametrize("kind", ["sparse", "correlated", "groups", "times"])
def test_noise_has_valid_p_values(kind):
    tables = [make_null_table(kind, np.random.default_rng(seed)) for seed in range(30)]
    p_values = np.concatenate([find_columns(*table).p_values[1:] for table in tables])
    assert np.mean(p_values < 0.01) < 0.025
    assert p_values.min() > 1e-5
    if kind in ("groups", "times"):
        assert len(find_columns(*tables[0][:2]).subset) > 5  # The dependence matters.


def test_copies_count_once():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(80, 10)), rng.normal(size=80)
    rows = np.arange(80).repeat(rng.integers(1, 6, 80))
    result = find_columns(X[rows], y[rows], groups=rows)
    np.testing.assert_allclose(result.p_values, find_columns(X, y).p_values)
    assert result.row_count == 80


def test_indicator_test_approximates_pearsons_chi_squared_test():
    rng = np.random.default_rng(0)
    codes, y = rng.integers(4, size=(5, 3000)), rng.integers(2, size=3000)
    dependence = RowDependence(3000, None, None)
    target = Variables.from_values(y[None] * 1.0, np.zeros(1, int), dependence)
    expected = [stats.chi2_contingency(pd.crosstab(column, y)).pvalue for column in codes]
    np.testing.assert_allclose(
        Association(Variables.from_codes(codes, dependence), target, 5).test_sum(), expected, rtol=0.01
    )


def test_combined_p_values_are_uniform_and_q_values_follow_benjamini_hochberg():
    p_values = np.random.default_rng(0).random((5000, 3))
    p_values[::2, 1] = np.nan
    assert stats.kstest(combine_p_values(p_values, np.array([0.7, 0.2, 0.1])), "uniform").pvalue > 0.01
    mixed = np.r_[np.linspace(1e-4, 0.01, 56), np.linspace(0.11, 1, 44)]
    np.testing.assert_allclose(compute_q_values(mixed)[:56], multipletests(mixed, method="fdr_bh")[1][:56] * 45 / 90)


@pytest.mark.parametrize("row_count", [2, 3, 7])
@pytest.mark.parametrize("is_regression", [False, True])
def test_tiny_tables_give_no_discoveries(row_count, is_regression):
    row = np.arange(row_count)
    frame = pd.DataFrame({"key": row.astype(str), "empty": np.nan, "extreme": np.where(row % 3, 1.7e308, -1.7e308)})
    for columns in (frame, frame[["key"]], frame[["empty"]]):
        result = find_columns(columns, row % 2 + is_regression * row / 9, row // 2, row * 1.0, 0.05, resample_count=3)
        assert result.q_values.min() > 0.05


def test_bad_arguments_are_refused():
    X, y = np.eye(4), [0, 1, 0, 1]
    with pytest.raises(InputError, match="fdr must be a number between 0 and 1, not 10"):
        make("relevant", fdr=10).fit(X, y)
    with pytest.raises(InputError, match="sample weights"):
        find_relevant_columns(make_training_set(X, y, sample_weight=[1, 2, 3, 4]))
