import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler

from fsmeta import AutoSelector, InputError, load_selection, recommend
from fsmeta.io import limits
from fsmeta.selectors.relevance import discovery
from tests.sparse_tables import SIGNAL_COUNT, SIGNAL_NAMES, make_sparse_table

X, Y = make_sparse_table(width=1500)
FOLDS = KFold(3, shuffle=True, random_state=0)
pytestmark = pytest.mark.filterwarnings("ignore::fsmeta.FsmetaWarning", "ignore:Converting data to scipy")
UNMEASURED = {"cv": FOLDS, "measure": False}


@pytest.fixture(autouse=True)
def forbid_dense_copy(monkeypatch):
    monkeypatch.setattr(limits, "_SMALL_SPARSE_CELLS", 200_000)
    monkeypatch.setattr(limits, "MAX_DENSE_COPY_CELLS", 200_000)
    monkeypatch.setattr(discovery, "SCREENED_COLUMNS", 10)


def check_sparse_input(table):
    assert type(table) is sparse.csr_matrix
    return table


@pytest.mark.parametrize("width", [1500, 40])
def test_estimator_gets_the_sparse_matrix_and_scores_as_in_cross_validation(width):
    table = sparse.hstack([X[:, : width - 20], sparse.csr_matrix((len(Y), 20))], "csr")
    model = make_pipeline(FunctionTransformer(check_sparse_input), MultinomialNB())
    answer = recommend(table, Y, model, cv=FOLDS, k=5, groups=False)
    expected = cross_val_score(model, table, Y, cv=FOLDS, scoring="roc_auc").mean()
    assert answer.advice[0].measured.baseline_score == pytest.approx(expected, abs=1e-5)
    assert answer.pipeline().fit(table, Y).predict(table).shape == Y.shape


def test_named_model_gets_all_columns_scaled_and_its_pipeline_repeats_the_advice():
    y = X[:, :SIGNAL_COUNT] @ np.ones(SIGNAL_COUNT) + np.random.default_rng(0).normal(size=len(Y))
    answer = recommend(X.tocoo(), y, "linear", cv=FOLDS, test=(X[:200], y[:200]))
    advice, reference = answer["linear"], make_pipeline(MaxAbsScaler(), Ridge())
    assert set(advice.columns) >= SIGNAL_NAMES
    assert advice.cross_validated.baseline_score == pytest.approx(
        cross_val_score(reference, X, y, cv=FOLDS).mean(), abs=1e-4
    )
    pipeline = answer.pipeline().fit(X, y)
    assert [f"x{index}" for index in pipeline["select"].get_support(indices=True)] == advice.columns
    assert pipeline.score(X[:200], y[:200]) == pytest.approx(advice.measured.score, abs=1e-4)
    assert "copied from the training table" in str(answer)


def test_shuffled_labels_give_chance():
    y = np.random.default_rng(1).permutation(Y)
    assert abs(recommend(X, y, "logistic", cv=FOLDS, k=200)["logistic"].measured.score - 0.5) < 0.07
    assert not recommend(X, y, "logistic", goal="relevant", **UNMEASURED)["logistic"].columns


def test_relevant_columns_are_found_and_screened_ones_are_explained(tmp_path):
    answer = recommend(X, Y, goal="relevant", **UNMEASURED)
    assert answer.relevant_columns == SIGNAL_NAMES
    assert "naive-bayes" in str(answer).partition("Left out")[2]
    assert answer.explain_columns()["reason"].str.startswith("Screened out").sum() > 1300
    answer.save(tmp_path / "selection.json")
    selected = load_selection(tmp_path / "selection.json").transform(X)
    np.testing.assert_array_equal(selected.toarray(), X[:, :SIGNAL_COUNT].toarray())


def test_constraints_hold():
    table = sparse.hstack([X, X[:, :1] * 2], "csc")
    constraints = {"require": ["x100"], "feature_groups": {"pair": ["x1", "x200"]}, "costs": {"x2": 5}, "max_cost": 1}
    columns = recommend(table, Y, "logistic", k=7, max_correlation=0.9, **constraints, **UNMEASURED)["logistic"].columns
    assert set(columns) - {"x0", "x1500"} == {"x1", "x3", "x4", "x5", "x100", "x200"}
    assert len(columns) == 7


@pytest.mark.parametrize("model", ["naive-bayes", GaussianNB()])
def test_model_for_dense_input_gets_a_dense_subset_or_an_error(model):
    with pytest.raises(InputError, match="needs dense input"):
        recommend(X, Y, model, **UNMEASURED)
    pipeline = recommend(X, Y, model, k=SIGNAL_COUNT, **UNMEASURED).pipeline().fit(X, Y)
    expected = GaussianNB().fit(dense := X[:, :SIGNAL_COUNT].toarray(), Y).predict(dense)
    assert (pipeline.predict(X) == expected).mean() > 0.99


def test_frame_of_sparse_columns_keeps_its_names():
    frame = pd.DataFrame.sparse.from_spmatrix(X, columns=[f"w{index}" for index in range(X.shape[1])])
    frame = pd.concat([pd.Series(np.where(Y, "spam", "ham"), name="kind"), frame], axis=1)
    model = LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1)
    answer = recommend(frame, "kind", model, goal="relevant", **UNMEASURED)
    assert answer.advice[0].columns == [f"w{index}" for index in range(SIGNAL_COUNT)]
    pipeline = clone(answer.pipeline()).fit(frame, frame["kind"])
    assert roc_auc_score(Y, pipeline.predict_proba(frame.iloc[:, ::-1])[:, 1]) > 0.85


def test_auto_selector_follows_a_vectorizer():
    texts = [" ".join(f"word{index}" for index in row.indices) for row in X]
    pipeline = make_pipeline(
        TfidfVectorizer(), AutoSelector("logistic", goal="compact", tolerance=0.02, cv=3), LogisticRegression()
    )
    assert sparse.issparse(pipeline.fit(texts, Y)[:-1].transform(texts))
    assert pipeline[1].recommendation_.dataset.columns.is_sparse
    assert set(pipeline[:-1].get_feature_names_out()) <= {f"word{index}" for index in range(SIGNAL_COUNT)}


def test_copied_rows_and_a_leak_are_detected():
    table = sparse.hstack([X, sparse.csr_matrix(Y[:, None])], "csr")
    answer = recommend(sparse.vstack([table, table[:100]]), np.append(Y, Y[:100]), "logistic", k=3, **UNMEASURED)
    assert "100 copied rows" in str(answer)
    assert list(answer.dataset.suspects) == ["x1500"]


def test_input_beyond_the_limits_or_without_values_is_refused():
    with pytest.raises(InputError, match="the limit is 2,097,152"):
        recommend(sparse.csr_array((len(Y), 2**30)), Y)
    with pytest.raises(InputError, match="are constant"):
        recommend(sparse.csr_array(X.shape), Y)


def test_compact_search_continues_below_sizes_that_screened_noise_degrades():
    advice = recommend(X, Y, "knn", goal="compact", **UNMEASURED)["knn"]
    assert set(advice.columns) <= SIGNAL_NAMES
