"""Relevance given covariates."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from fsmeta.data.feature_matrix import to_feature_matrix
from fsmeta.exceptions import InputError
from fsmeta.selectors import make
from fsmeta.selectors.fit_input import make_training_set
from fsmeta.selectors.relevance import find_relevant_columns


def find_columns(X, y, covariates, groups=None, **options):
    covariates = to_feature_matrix(pd.DataFrame(covariates))
    options = {"resample_count": 0} | options
    return find_relevant_columns(make_training_set(X, y, groups), covariates=covariates, **options)


def make_batches(seed=0, width=60):
    """The first 5 columns differ by class, and the next 25 by batch."""
    rng, batch = np.random.default_rng(seed), np.arange(120) % 2
    y = batch ^ (rng.random(120) < 0.2)
    X = rng.normal(size=(120, width))
    X[:, :5] += 1.5 * y[:, None]
    X[:, 5:30] += 2 * batch[:, None]
    return X, y, np.array(["A", "B"])[batch]


def test_batch_effects_are_removed_as_least_squares_removes_them():
    X, y, batch = make_batches()
    result = find_columns(X, y, {"batch": batch}, fdr=0.01, resample_count=5)
    assert result.subset.tolist() == [0, 1, 2, 3, 4]
    assert result.frequencies[:5].mean() > 0.7 > 0.1 > result.frequencies[5:].mean()
    design = np.column_stack([np.ones(120), batch == "B", y])
    expected = [sm.OLS(column, design).fit().pvalues[2] for column in X.T[:5]]
    np.testing.assert_allclose(np.log(result.p_values[:5]), np.log(expected), rtol=0.15)
    assert result.confounding == pytest.approx(sm.OLS(y, design[:, :2]).fit().rsquared)
    assert not result.is_confounded


def make_null_table(kind, rng):
    """Return columns that are independent of the target given the covariates, the target, covariates and groups."""
    batch, age, X = np.arange(200) % 2, rng.normal(size=200), rng.normal(size=(200, 40))
    y = batch ^ (rng.random(200) < np.where(batch, 0.05, 0.4))
    shifted, groups = X + 2 * batch[:, None], np.arange(200) // 5
    if kind == "unequal variance":
        return X * (3 - 2 * batch[:, None]), y, {"batch": batch}, None
    if kind == "nominal":
        return pd.DataFrame(shifted.round()).astype("category"), y, {"batch": batch}, None
    if kind == "counts":
        return rng.poisson(0.1 + batch[:, None], X.shape), y, {"batch": batch}, None
    if kind == "missing cells":
        return np.where(rng.random(X.shape) < 0.4 * batch[:, None], np.nan, shifted), y, {"batch": batch}, None
    if kind == "missing covariate":
        return shifted, y, {"batch": np.where(age > 0.5, np.nan, batch)}, None
    if kind == "curved":
        return X + age[:, None] ** 2, age**2 + rng.normal(size=200), {"age": age}, None
    if kind == "multiclass":
        return shifted, y + (age > 0.5), {"batch": batch, "age": age}, None
    if kind == "paired":
        return X + rng.normal(size=(100, 40)).repeat(2, 0), batch, {"pair": (np.arange(200) // 2).astype(str)}, None
    return shifted[groups] + 0.3 * X, y[groups], {"batch": batch[groups]}, groups


@pytest.mark.parametrize(
    "kind",
    [
        "unequal variance",
        "nominal",
        "counts",
        "missing cells",
        "missing covariate",
        "curved",
        "multiclass",
        "paired",
        "groups",
    ],
)
def test_noise_has_valid_p_values_given_covariates(kind):
    tables = [make_null_table(kind, np.random.default_rng(seed)) for seed in range(15)]
    p_values = np.concatenate([find_columns(*table).p_values for table in tables])
    assert np.mean(p_values < 0.01) < 0.025
    assert p_values.min() > 1e-5


@pytest.mark.parametrize("target", ["binary", "multiclass", "numeric"])
def test_a_target_that_the_covariates_determine_is_confounded(target):
    X, _, _ = make_batches()
    batch = np.arange(120) % (2 if target == "binary" else 4)
    result = find_columns(X, batch + 0.5 * (target == "numeric"), {"batch": batch.astype(str)}, resample_count=2)
    assert result.is_confounded
    assert result.confounding == pytest.approx(1)
    assert not len(result.subset)


def test_constant_covariates_and_copies_of_covariates_carry_no_signal():
    X, y, batch = make_batches()
    age = y + np.random.default_rng(1).normal(size=120)
    X[:, 10] = 12 * age
    result = find_columns(X, y, {"age": age, "batch": batch, "same": batch, "one": 1.0, "site": "a"}, fdr=0.01)
    assert result.p_values[10] == 1
    assert set(result.subset) <= {0, 1, 2, 3, 4}


def test_the_selector_adjusts_for_names_and_indices():
    X, y, batch = make_batches()
    frame = pd.DataFrame(X).add_prefix("gene").assign(batch=batch)
    assert make("relevant", fdr=0.01).fit(frame, y).get_support().sum() > 20
    for adjust in ("batch", ["batch"], [60]):
        selector = make("relevant", fdr=0.01, adjust=adjust).fit(frame, y)
        assert selector.get_support(indices=True).tolist() == [0, 1, 2, 3, 4]
    with pytest.warns(UserWarning, match="explain 100% of the target's variation"):
        make("relevant", adjust="batch").fit(frame, batch)


def test_bad_covariates_are_refused():
    X, y, batch = make_batches()
    frame = pd.DataFrame({"gene": X[:, 0], "batch": batch})
    with pytest.raises(InputError, match="bach"):
        make("relevant", adjust="bach").fit(frame, y)
    with pytest.raises(InputError, match="names every column"):
        make("relevant", adjust=["gene", "batch"]).fit(frame, y)
    with pytest.raises(InputError, match="covariates has 119 rows"):
        find_columns(X, y, {"batch": batch[1:]})
    with pytest.raises(InputError, match="missing values of 'age'"):
        find_columns(X, y, {"batch": batch, "age": np.nan})
