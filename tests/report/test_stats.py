import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from fsmeta.metrics.bootstrap import draw_family_weights
from fsmeta.report import stats
from fsmeta.report.stability import compute_stability_indices

# Four methods on 14 datasets, with ties.
RANKS = pd.DataFrame(
    {
        "plain": [4, 1, 4, 4, 4, 4, 3, 2.5, 4, 4, 4, 2, 4, 3],
        "m": [3, 2, 1, 1, 2.5, 2.5, 2, 2.5, 3, 2.5, 1, 3, 1, 1],
        "cf": [2, 3, 2, 3, 2.5, 2.5, 4, 2.5, 2, 2.5, 3, 4, 3, 4],
        "both": [1, 4, 3, 2, 1, 1, 1, 2.5, 1, 1, 2, 1, 2, 2],
    }
)


@pytest.mark.parametrize(("methods", "published"), [(32, 7.09), (31, 6.85)])
def test_critical_distances_match_thesis(methods, published):
    assert stats.compute_critical_distance(methods, 50) == pytest.approx(published, abs=0.005)


def test_iman_davenport_matches_two_way_anova_of_ranks():
    ranks = RANKS.to_numpy()
    between = 14 * ((ranks.mean(axis=0) - 2.5) ** 2).sum()
    f = (between / 3) / (((ranks - ranks.mean(axis=0)) ** 2).sum() / 39)
    test = stats.run_friedman_test(RANKS)
    assert (test.chi2, test.chi2_p) == pytest.approx(tuple(scipy.stats.friedmanchisquare(*ranks.T)))
    assert (test.f, test.f_p) == pytest.approx((f, scipy.stats.f.sf(f, 3, 39)))
    assert test.f_degrees == (3, 39)


def test_friedman_with_two_methods_is_the_sign_test():
    test = stats.run_friedman_test(pd.DataFrame([[1, 2]] * 9 + [[2, 1]] * 3 + [[1.5, 1.5]] * 4))
    assert (test.chi2, test.chi2_p) == pytest.approx(tuple(scipy.stats.chisquare([9, 3])))


@pytest.mark.parametrize(("row", "p"), [([1, 2], 1 / 2), ([1, 2, 3], 1 / 6), ([1, 2.5, 2.5], 1 / 3), ([2, 2, 2], 1)])
def test_identical_ranks_get_exact_p_value(row, p):
    assert stats.run_friedman_test(pd.DataFrame([row, row])).f_p == pytest.approx(p)


def test_rounding_error_ties_and_missing_values_rank_last():
    scores = pd.DataFrame([[0.1 + 0.2, 0.3, 0.9, np.nan, np.nan]])
    assert stats.compute_ranks(scores).iloc[0].tolist() == [2.5, 2.5, 1, 4.5, 4.5]


@given(st.lists(st.integers(0, 40), min_size=1, max_size=12), st.integers(1, 20))
def test_cliques_join_exactly_the_pairs_within_the_distance(values, distance):
    values.sort()
    groups = stats.find_cliques(values, distance)
    for a, b in itertools.combinations(range(len(values)), 2):
        assert any(first <= a and b <= last for first, last in groups) == (values[b] - values[a] < distance)
    assert not any(a[0] <= b[0] and b[1] <= a[1] for a, b in itertools.permutations(groups, 2))


@pytest.mark.parametrize("gains", [[1, 1, -1, 2, 3, 3, 0, 4], [1, -2, 3, 4, 5, 6, 7], np.arange(-9, 30) + 0.3])
def test_wilcoxon_matches_scipy(gains):
    expected, nonzero = scipy.stats.wilcoxon(gains), np.count_nonzero(gains)
    test = stats.run_wilcoxon_test(gains)
    assert test.p == pytest.approx(expected.pvalue)
    assert test.rank_biserial == pytest.approx(1 - 4 * expected.statistic / (nonzero * (nonzero + 1)))


def test_many_ties_do_not_make_four_wins_significant():
    assert stats.run_wilcoxon_test([0] * 60 + [1] * 4).p == 0.125
    assert stats.run_wilcoxon_test([0, 0]) == (1, 0)


def test_holm_matches_statsmodels():
    multitest = pytest.importorskip("statsmodels.stats.multitest")
    p = pd.Series([0.04, 0.001, np.nan, 0.03, 0.03, 0.7, 0.6])
    adjusted = stats.apply_holm_correction(p)
    assert adjusted.dropna().tolist() == pytest.approx(multitest.multipletests(p.dropna(), method="holm")[1])
    assert np.isnan(adjusted[2])


def test_t_tests():
    gains = np.random.default_rng(0).normal(0.01, 0.02, 10)
    plain = scipy.stats.ttest_1samp(gains, 0)
    moments = (gains.mean(), gains.var(ddof=1), 10)
    assert stats.run_t_test(*moments) == pytest.approx(plain.pvalue)
    assert stats.run_t_test(*moments, 1 / 9) == pytest.approx(
        2 * scipy.stats.t.sf(plain.statistic / (19 / 9) ** 0.5, 9)
    )
    assert stats.run_t_test(0.0, 0.0, 5) == 1
    assert np.isnan(stats.run_t_test(0.1, np.nan, 1))


def test_interval_matches_student_and_ignores_duplicates_within_family():
    gains = pd.DataFrame({"a": np.random.default_rng(0).normal(size=8)})
    interval = stats.compute_mean_interval(gains, gains.index.to_series()).loc["a"].tolist()
    assert interval == pytest.approx(scipy.stats.ttest_1samp(gains["a"], 0).confidence_interval(), abs=0.03)
    copies = pd.concat([gains] * 10, ignore_index=True)
    assert stats.compute_mean_interval(copies, copies.index.to_series() % 8).loc["a"].tolist() == pytest.approx(
        interval
    )


def test_rescaled_times():
    seconds = pd.DataFrame([[10, 20, 50], [3, 3, 3]], dtype=float)
    assert stats.rescale_times(seconds).to_numpy().tolist() == [[1, 0.75, 0], [1, 1, 1]]


@given(st.integers(1, 8), st.integers(2, 6), st.integers(0, 99))
def test_kuncheva_index_matches_definition(k, m, seed):
    rng = np.random.default_rng(seed)
    subsets = [set(rng.permutation(9)[:k]) for _ in range(m)]
    pairwise = [(len(a & b) * 9 - k**2) / (k * (9 - k)) for a, b in itertools.combinations(subsets, 2)]
    assert compute_stability_indices(subsets, 9)[0] == pytest.approx(np.mean(pairwise))


def test_nogueira_index_matches_definition_for_unequal_sizes():
    selected = np.random.default_rng(1).random((6, 15)) < np.linspace(0, 1, 15)
    kuncheva, nogueira = compute_stability_indices([np.flatnonzero(row) for row in selected], 15)
    assert nogueira == pytest.approx(1 - selected.var(axis=0, ddof=1).mean() / selected.var())
    assert np.isnan(kuncheva)
    for subsets in ([(), ()], ["ab", "ab"], ["a"]):
        assert np.isnan(compute_stability_indices(subsets, 2)).all()


def test_family_weights_resample_whole_families():
    weights = draw_family_weights(pd.Series(["b", "a", "b", "c"]), 4000, seed=0)
    assert (weights[:, 0] == weights[:, 2]).all()
    assert (weights[:, 1:].sum(axis=1) == 3).all()
    assert (weights == 0).mean(axis=0) == pytest.approx((2 / 3) ** 3, abs=0.03)
