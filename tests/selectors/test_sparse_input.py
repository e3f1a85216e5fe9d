import numpy as np
import pytest
from scipy import sparse, stats

from fsmeta import selectors
from fsmeta.data import screening
from fsmeta.data.association import compute_associations
from fsmeta.io import limits
from fsmeta.selectors import base
from fsmeta.selectors.fit_input import make_training_set
from tests.sparse_tables import SIGNAL_COUNT, make_sparse_table

X, Y = make_sparse_table(row_count=400, width=1200)
TARGETS = {"classification": Y, "regression": Y + np.random.default_rng(0).normal(0, 0.3, len(Y))}


@pytest.fixture(autouse=True)
def use_small_blocks(monkeypatch):
    monkeypatch.setattr(limits, "_SMALL_SPARSE_CELLS", 0)
    monkeypatch.setattr(limits, "MAX_DENSE_COPY_CELLS", 40_000)
    monkeypatch.setattr(screening, "BLOCK_CELLS", 40_000)
    monkeypatch.setattr(base, "BLOCK_CELLS", 0)
    monkeypatch.setattr(base, "MIN_SCREENED_COLUMNS", 50)


@pytest.mark.parametrize("task", TARGETS)
@pytest.mark.parametrize(
    "name", ["anova", "chi2", "variance", "info-gain", "gain-ratio", "symmetrical-uncertainty", "random"]
)
def test_filter_gives_the_result_of_the_dense_copy(name, task):
    y, table = TARGETS["classification" if name == "chi2" else task], X.copy()
    table.data[::7] *= -1
    table.data[::50] = np.nan
    actual, expected = (selectors.make(name, k=30).fit(each, y) for each in (table, table.toarray()))
    np.testing.assert_array_equal(actual.scores_, expected.scores_)
    np.testing.assert_array_equal(actual.order_, expected.order_)


@pytest.mark.parametrize("task", TARGETS)
@pytest.mark.parametrize("name", ["mrmr", "lasso", "relevant"])
def test_other_selectors_find_the_signal_and_keep_the_output_sparse(name, task):
    selected = selectors.make(name, k=SIGNAL_COUNT).fit_transform(sparse.csc_array(X), TARGETS[task])
    np.testing.assert_array_equal(selected.toarray(), X[:, :SIGNAL_COUNT].toarray())


def test_subset_may_exceed_the_screened_block():
    assert selectors.make("lasso", k=300).fit_transform(X, Y).shape == (len(Y), 300)


def test_screening_score_of_balanced_classes_is_the_squared_correlation():
    y, dense = np.arange(len(Y)) % 2, X[:, :SIGNAL_COUNT].toarray()
    scores = screening.compute_screening_scores(make_training_set(X, y))[:SIGNAL_COUNT]
    np.testing.assert_allclose(scores, len(y) * stats.pearsonr(dense, y[:, None]).statistic ** 2, rtol=1e-3)


def test_one_occurrence_in_a_rare_class_scores_below_a_real_effect():
    rng, y = np.random.default_rng(0), np.arange(5000) < 50
    table = sparse.csr_array(np.column_stack([np.arange(5000) == 0, rng.random(5000) < 0.02 + 0.2 * y, *[0 * y] * 20]))
    single, effect = screening.compute_screening_scores(make_training_set(table, y))[:2]
    assert single < 12 < effect


def test_associations_equal_those_of_the_dense_copy():
    table = X.copy()
    table.data[::3] *= -1
    actual, expected = (compute_associations(make_training_set(each, Y), 0) for each in (table, table.toarray()))
    np.testing.assert_allclose(actual, expected, atol=1e-9)


@pytest.mark.parametrize("convert", [sparse.csr_array, sparse.csr_matrix.toarray])
def test_rare_noise_is_not_relevant_given_a_covariate(convert):
    selector = selectors.make("relevant", adjust=[0]).fit(convert(X[:, :300]), Y)
    assert selector.get_support(indices=True).tolist() == list(range(1, SIGNAL_COUNT))
