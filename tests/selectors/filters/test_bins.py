"""Sorting, binning and contingency tables."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

from fsmeta.selectors.base import make_training_set
from fsmeta.selectors.filters.correlation import build_correlation_data, compute_correlations
from fsmeta.selectors.filters.mdl import get_discretization
from fsmeta.selectors.filters.ordering import find_min_max, sort_columns
from fsmeta.selectors.filters.quantiles import compute_quantile_codes

NEAR_ONE = st.integers(-9, 9).map(lambda steps: 1 + steps * 2.0**-52)
columns = st.lists(st.floats(allow_infinity=False) | NEAR_ONE | st.integers(-6, 6), min_size=2, max_size=60)


def compute_quantile_bins(cells, bins=5):
    codes, n_codes = compute_quantile_codes(
        make_training_set(pd.DataFrame({"x": cells}), np.arange(len(cells)) % 2), bins
    )
    assert codes.max() < n_codes[0]
    return codes[0]


@given(columns)
def test_sorting_is_exact_even_in_the_last_bits(cells):
    cells = np.array(cells, float)
    (order,), (ordered,) = sort_columns(cells[None])
    assert sorted(order) == list(range(len(cells)))
    np.testing.assert_array_equal([cells[order], ordered], [np.sort(cells)] * 2)
    np.testing.assert_array_equal(
        find_min_max(cells), [np.fmin.reduce(cells), np.fmax.reduce(cells), np.isnan(cells).sum()]
    )


@given(columns)
def test_quantile_bins_keep_order_and_separate_missing_values(cells):
    cells = np.array(cells, float)
    codes, seen = compute_quantile_bins(cells).astype(int), ~np.isnan(cells)
    assert not set(codes[seen]) & set(codes[~seen])
    code_rises = np.diff(codes[seen][cells[seen].argsort()])
    assert (code_rises >= 0).all()
    assert len(set(zip(cells[seen], codes[seen], strict=True))) == len(set(cells[seen]))
    assert code_rises.any() == (len(set(cells[seen])) > 1)


@pytest.mark.parametrize(
    ("cells", "sizes"),
    [
        (np.linspace(0, 1, 100), [20] * 5),
        (np.arange(100) % 10 - 3, [10] * 10),
        (np.arange(110) % 11, [20, 20, 30, 20, 20]),
        (np.r_[np.zeros(90), np.linspace(1, 2, 10)], [90, 10]),
        (np.r_[np.linspace(1, 2, 10), np.full(90, 2.5)], [10, 90]),
        (np.r_[0.1, 0.2, np.full(97, 0.3), 0.4], [1, 1, 97, 1]),
        (np.r_[1e-20, np.zeros(9), np.ones(10)][::-1], [9, 1, 10]),
        ([f"level {row % 40}" for row in range(80)], [2] * 32 + [16]),
    ],
)
def test_quantile_bins_have_expected_sizes(cells, sizes):
    assert np.bincount(compute_quantile_bins(cells)).tolist() == sizes


@pytest.mark.parametrize("bins", [2, 5, 32])
def test_quantile_bins_of_distinct_values_follow_their_ranks(bins):
    rng, row_count = np.random.default_rng(0), 3001
    uniform, steps = rng.uniform(-1, 1, row_count), np.arange(row_count)
    skewed, peaked = np.exp(600 * uniform), np.minimum(steps, row_count - 0.5 - steps)
    for cells in (uniform, skewed, peaked, uniform * 1.7e308, rng.permutation(steps) * 5e-324):
        expected = np.digitize(cells.argsort().argsort(), np.arange(1, bins) * row_count // bins)
        assert compute_quantile_bins(np.r_[np.nan, cells], bins).tolist() == [bins, *expected]


def compute_reference_uncertainty(a, b):
    """Apply Weka's rule to a dense table whose last row and column count missing values."""
    table = np.zeros((a.max() + 2, b.max() + 2))
    np.add.at(table, (a, b), 1)
    seen, a_counts, b_counts = table[:-1, :-1], table[:-1].sum(axis=1), table[:, :-1].sum(axis=0)
    spread = seen * (1 + table[-1, -1] / seen.sum())
    spread += np.outer(a_counts / a_counts.sum(), table[-1, :-1]) + np.outer(table[:-1, -1], b_counts / b_counts.sum())
    both = entropy(spread.sum(axis=0)) + entropy(spread.sum(axis=1))
    return 2 * (both - entropy(spread.ravel())) / both


@given(st.integers(0, 10_000))
def test_correlations_with_missing_values_and_many_levels(seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers([2, 3, 5, 40, 64, 65, 300, 300], size=(700, 8))
    codes[rng.random(codes.shape) < rng.choice([0, 0.2], size=8)] = -1
    y = rng.integers(3, size=700)
    training_set = make_training_set(pd.DataFrame(np.where(codes < 0, np.nan, codes)).astype("category"), y)
    expected = [compute_reference_uncertainty(column, y) for column in codes.T]
    np.testing.assert_allclose(get_discretization(training_set).symmetrical_uncertainty, expected, atol=1e-10)
    anchor = rng.integers(8)
    expected = [compute_reference_uncertainty(column, codes[:, anchor]) for column in codes.T]
    np.testing.assert_allclose(
        compute_correlations(build_correlation_data(training_set), int(anchor), np.ones(8, bool)), expected, atol=1e-10
    )


def test_mdl_discretizes_step_function_and_not_noise():
    steps = np.arange(9000) // 30
    X = np.column_stack([np.arange(9000.0), np.random.default_rng(0).random(9000)])
    bins = get_discretization(make_training_set(X, steps, task="classification"))
    assert bins.n_bins.tolist() == [300, 1]
    np.testing.assert_array_equal(bins.codes[0], steps)
    assert bins.info_gain == pytest.approx([np.log2(300), 0])
