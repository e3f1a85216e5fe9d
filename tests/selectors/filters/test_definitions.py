"""Compare the kernels with naive reference implementations."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy
from sklearn.feature_selection import chi2, f_classif

from fsmeta.selectors import make

seeds = st.integers(0, 10_000)


def compute_entropy(*columns):
    return entropy(list(Counter(zip(*columns, strict=True)).values()), base=2)


def compute_information(a, b):
    return compute_entropy(*a) + compute_entropy(*b) - compute_entropy(*a, *b)


def compute_uncertainty(a, b):
    return 2 * compute_information([a], [b]) / (compute_entropy(a) + compute_entropy(b))


CRITERIA = {
    "mrmr": lambda x, chosen, y: (
        compute_information([x], [y]) - np.mean([compute_information([x], [z]) for z in chosen])
    ),
    "jmi": lambda x, chosen, y: sum(compute_information([x, z], [y]) for z in chosen),
    "cmim": lambda x, chosen, y: min(
        compute_information([x], [y]),
        *(compute_information([x, z], [y]) - compute_information([z], [y]) for z in chosen),
    ),
}


def make_discrete_data(seed, width=16):
    """Generate columns of 2 to 10 codes, each a noisy copy of the class or of an earlier column."""
    rng = np.random.default_rng(seed)
    n = rng.integers(30, 260)
    columns = [rng.permutation(np.arange(n) % rng.integers(2, 5))]
    for levels in rng.integers(2, 11, width):
        source = columns[rng.integers(len(columns)) * rng.integers(2)]
        columns.append(np.where(rng.random(n) < rng.uniform(0.2, 1), rng.integers(levels, size=n), source % levels))
    return np.column_stack(columns[1:]), columns[0]


@pytest.mark.parametrize("name", CRITERIA)
@pytest.mark.parametrize("seed", range(4))
def test_each_greedy_step_maximizes_criterion(name, seed):
    X, y = make_discrete_data(seed)
    X_missing = np.where((X == 2) & (seed % 2 == 1), np.nan, X)  # Missing values form one more level.
    order = make(name, k=6).fit(X_missing, y).order_.tolist()
    columns, y = X.T.tolist(), y.tolist()
    for size in range(6):
        chosen = [columns[pick] for pick in order[:size]]
        rest = [columns[other] for other in order[size:]]
        scores = [CRITERIA[name](x, chosen, y) if chosen else compute_information([x], [y]) for x in rest]
        assert scores[0] == pytest.approx(max(scores), abs=1e-10)


@given(seeds)
def test_fcbf_keeps_the_predominant_columns(seed):
    X, y = make_discrete_data(seed, width=12)
    relevance = [compute_uncertainty(x, y) for x in X.T]
    kept = []
    for column in np.argsort(relevance)[::-1]:
        if relevance[column] > 0.02 and all(
            compute_uncertainty(X[:, column], X[:, z]) < relevance[column] for z in kept
        ):
            kept.append(column)
    selector = make("fcbf", threshold=0.02).fit(pd.DataFrame(X).astype("category"), y)
    assert selector.get_support(indices=True).tolist() == sorted(kept)


@given(seeds)
def test_statistics_equal_scikit_learns(seed):
    codes, y = make_discrete_data(seed)
    X = codes + np.random.default_rng(seed).normal(size=codes.shape) + np.arange(16)
    np.testing.assert_allclose(make("anova").fit(X, y).scores_, f_classif(X, y)[0], rtol=1e-6, atol=1e-9)
    np.testing.assert_allclose(make("chi2").fit(X, y).scores_, chi2(X - X.min(axis=0).clip(max=0), y)[0], rtol=1e-6)
    np.testing.assert_allclose(make("variance").fit(X, y).scores_, X.var(axis=0))


@pytest.mark.parametrize(
    ("name", "statistic"),
    [
        ("anova", lambda X, y: f_classif(X, y)[0]),
        ("chi2", lambda X, y: chi2(X, y)[0]),
        ("variance", lambda X, y: X.var(0)),
    ],
)
def test_statistics_skip_missing_values_and_take_the_best_dummy(name, statistic):
    X, y = make_discrete_data(1, width=2)
    seen = np.arange(len(y)) % 7 > 0
    frame = pd.DataFrame(np.where(seen[:, None], X, np.nan)).astype({1: "category"})
    dummies = pd.get_dummies(X[seen, 1]).to_numpy(float)
    expected = [statistic(X[seen, :1], y[seen])[0], statistic(dummies, y[seen]).max()]
    np.testing.assert_allclose(make(name).fit(frame, y).scores_, expected)


@given(seeds, st.sampled_from([1, 3, 50]))
def test_relieff_on_a_mixed_table_with_missing_values(seed, k):
    rng = np.random.default_rng(seed)
    n, width = rng.integers(20, 75), rng.choice([6, 70])
    X, y = rng.normal(size=(n, width)), np.r_[3, np.arange(n - 1) % 3]
    X[:, :2] = rng.permuted(np.arange(n)[:, None] % [2, 4], axis=0)
    X[[1, 2, 3], 1] = X[[2, 5, 6], -1] = np.nan
    scaled = (X - np.nanmin(X, axis=0)) / (np.nanmax(X, axis=0) - np.nanmin(X, axis=0))
    a, b = scaled[:, None], scaled[None]
    differences = np.where(np.isnan(a - b), np.nan_to_num(np.fmax(np.fmax(a, b), 1 - np.fmin(a, b)), nan=1), abs(a - b))
    differences[..., :2] = np.where(np.isnan(a - b), 0.75, a != b)[..., :2]

    expected, shares = np.zeros(width), np.bincount(y) / n
    for row, label in np.ndindex(n, 4):
        near = [other for other in differences[row].sum(axis=1).argsort() if y[other] == label and other != row][:k]
        if near:
            factor = -1 if label == y[row] else shares[label] / (1 - shares[y[row]])
            expected += factor * differences[row, near].mean(axis=0) / n
    frame = pd.DataFrame(X).astype({0: "category", 1: "category"})
    np.testing.assert_allclose(make("relieff", n_neighbors=k).fit(frame, y).scores_, expected, atol=1e-10)
