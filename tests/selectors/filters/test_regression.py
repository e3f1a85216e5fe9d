"""The regression forms, sample weights and many-level columns."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.feature_selection import f_regression

from fsmeta.selectors import make

seeds = st.integers(0, 10_000)
BINNED = ["info-gain", "gain-ratio", "symmetrical-uncertainty", "fcbf", "mrmr", "jmi", "cmim"]


def make_regression(seed, row_count=120, width=8):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, width))
    X[:, 3] += X[:, 0]
    return X, X[:, :3] @ [1, -1, 0.5] + rng.normal(size=row_count)


def make_mixed_frame(X):
    """Make columns 1 and 2 nominal, and remove some values of columns 0 and 1."""
    frame = pd.DataFrame(X).add_prefix("x")
    frame["x1"], frame["x2"] = pd.qcut(frame.x1, 3), pd.cut(frame.x2, [-np.inf, -1, 0, 0.5, np.inf])
    frame.iloc[::7, 0] = frame.iloc[::9, 1] = np.nan
    return frame


def fit_regression(name, X, y, **settings):
    return make(name, task="regression", **settings).fit(X, y)


@given(seeds)
def test_anova_equals_f_regression_at_any_offset(seed):
    X, y = make_regression(seed)
    scores = fit_regression("anova", X + 1e6, y - 1e6).scores_
    np.testing.assert_allclose(scores, f_regression(X, y)[0], rtol=1e-5, atol=1e-7)
    np.testing.assert_allclose(fit_regression("variance", X, y).scores_, X.var(axis=0))


@given(seeds)
def test_anova_skips_missing_values_and_has_the_p_value_of_a_one_way_analysis(seed):
    X, y = make_regression(seed)
    frame = make_mixed_frame(X)
    scores, is_observed = fit_regression("anova", frame, y).scores_, frame.x0.notna()
    assert scores[0] == pytest.approx(f_regression(X[is_observed, :1], y[is_observed])[0][0])
    for column in (1, 2):
        cells = frame.iloc[:, column]
        expected = stats.f_oneway(*(values for _, values in pd.Series(y).groupby(cells))).pvalue
        assert stats.f.sf(scores[column], 1, cells.count() - 2) == pytest.approx(expected, rel=1e-6, abs=0)


def test_anova_orders_nominal_columns_whose_p_values_underflow():
    rng = np.random.default_rng(0)
    y = rng.normal(size=5000)
    noisy = pd.DataFrame(y[:, None] + rng.normal(size=(5000, 4)) * [0.3, 1, 0.6, 2])
    frame = pd.DataFrame({"a": pd.qcut(noisy[0], 9), "b": pd.qcut(noisy[1], 9), "c": noisy[2], "d": noisy[3] > 0})
    selector = fit_regression("anova", frame.astype({"d": "category"}), y)
    assert selector.order_.tolist() == [0, 2, 1, 3]
    assert selector.scores_[3] == pytest.approx(f_regression(frame[["d"]], y)[0][0])


@pytest.mark.parametrize("name", BINNED)
def test_information_filters_equal_classification_on_quantile_bins(name):
    X, y = make_regression(0, row_count=700)
    frame = make_mixed_frame(X)
    expected = make(name, task="classification").fit(frame, pd.qcut(y, 5, labels=False))
    np.testing.assert_array_equal(fit_regression(name, frame, y).scores_, expected.scores_)


def compute_hall_correlation(a, b):
    def encode_column(cells):
        if cells.dtype != "category":
            return [(cells.fillna(cells.mean()), np.ones(len(cells)))]
        return [(dummy, dummy) for _, dummy in pd.get_dummies(cells.fillna(cells.mode()[0]), dtype=float).items()]

    return sum(np.mean(p * q) * abs(np.corrcoef(u, v)[0, 1]) for u, p in encode_column(a) for v, q in encode_column(b))


@pytest.mark.parametrize("seed", range(5))
def test_cfs_finds_the_subset_of_highest_merit(seed):
    X, y = make_regression(seed, width=6)
    frame = make_mixed_frame(X)
    frame["x1"] = frame.x1.where(frame.x1.notna(), frame.x1.iloc[1])  # The mode must be unique.
    columns = [cells for _, cells in frame.items()]
    relevance = np.array([compute_hall_correlation(cells, pd.Series(y)) for cells in columns])
    pairs = np.array([[1 if a is b else compute_hall_correlation(a, b) for a in columns] for b in columns])
    subsets = [list(subset) for size in range(1, 7) for subset in combinations(range(6), size)]
    expected = max(subsets, key=lambda subset: relevance[subset].sum() / np.sqrt(pairs[np.ix_(subset, subset)].sum()))
    assert fit_regression("cfs", frame, y, locally_predictive=False).get_support(indices=True).tolist() == expected
    for column in np.argsort(-relevance):
        if column not in expected and pairs[column, expected].max() <= relevance[column]:
            expected.append(column)
    assert fit_regression("cfs", frame, y).get_support(indices=True).tolist() == sorted(expected)


@given(seeds, st.sampled_from([1, 10, 200]))
def test_rrelieff_equals_its_definition(seed, k):
    X, y = make_regression(seed, row_count=50)
    differences = abs(X[:, None] - X) / np.ptp(X, axis=0)
    neighbors, rows = differences.sum(axis=2).argsort(axis=1)[:, 1 : k + 1], np.arange(50)[:, None]
    column_differences, target_differences = differences[rows, neighbors], abs(y[neighbors] - y[rows]) / np.ptp(y)
    n_dc, n_da = target_differences.mean(axis=1).sum(), column_differences.mean(axis=1).sum(axis=0)
    n_dc_da = (target_differences[..., None] * column_differences).mean(axis=1).sum(axis=0)
    expected = n_dc_da / n_dc - (n_da - n_dc_da) / (50 - n_dc)
    np.testing.assert_allclose(fit_regression("relieff", X, y, n_neighbors=k).scores_, expected, atol=1e-10)


@pytest.mark.parametrize(
    ("name", "task"),
    [(name, "classification") for name in ("anova", "chi2", "variance")]
    + [(name, "regression") for name in ("anova", "variance")],
)
def test_integer_weights_equal_repeated_rows_and_small_weights_keep_the_order(name, task):
    X, y = make_regression(1)
    frame, y = make_mixed_frame(X), y if task == "regression" else np.digitize(y, [-1, 1])
    weights = np.random.default_rng(0).integers(4, size=len(y))
    rows = np.arange(len(y)).repeat(weights)
    weighted = make(name, task=task).fit(frame, y, sample_weight=weights)
    np.testing.assert_allclose(weighted.scores_, make(name, task=task).fit(frame.iloc[rows], y[rows]).scores_)
    normalized = make(name, task=task).fit(frame, y, sample_weight=weights / weights.sum())
    assert normalized.scores_.min() > 0
    assert normalized.order_[0] == weighted.order_[0]


def make_rare_levels(seed, class_count):
    """Only the 60 rarest of `shop`'s 100 levels affect the target. `key` and `code` are noise."""
    rng = np.random.default_rng(seed)
    shop = rng.choice(100, 3000, p=np.r_[np.full(40, 0.7 / 40), np.full(60, 0.3 / 60)])
    frame = pd.DataFrame({"shop": shop, "key": np.arange(3000), "code": rng.integers(300, size=3000)}).astype(str)
    frame[["strong", "weak"]] = rng.normal(size=(3000, 2))
    y = np.where(shop >= 40, shop % 2 * 8 - 4, 0) + frame.strong + 0.45 * frame.weak + rng.normal(size=3000)
    return frame, pd.qcut(y, class_count, labels=False) if class_count else y


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("name", "class_count"),
    [(name, count) for name in ("anova", "mrmr", "jmi", "cmim") for count in (0, 2, 4)]
    + [(name, 0) for name in ("info-gain", "cfs", "fcbf")],
)
def test_rare_levels_are_detected_and_high_cardinality_noise_is_not_preferred(name, class_count, seed):
    kept = make(name, k=3).fit(*make_rare_levels(seed, class_count)).get_feature_names_out().tolist()
    assert kept == ["shop", "strong", "weak"] or (name in ("cfs", "fcbf") and kept == ["shop", "strong"])


@pytest.mark.parametrize("name", ["anova", "mrmr"])
def test_copied_rows_do_not_leak_the_target_into_high_cardinality_noise(name):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 150)
    X = pd.DataFrame(rng.normal(size=(150, 3)), columns=["signal", "a", "b"])
    X = X.assign(signal=X["signal"] + y, noise=rng.integers(0, 120, 150).astype(str))
    assert make(name, k=1).fit(pd.concat([X] * 5), np.tile(y, 5)).get_feature_names_out().tolist() == ["signal"]
