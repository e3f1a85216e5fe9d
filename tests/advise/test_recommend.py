import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fsmeta
from fsmeta import AutoSelector, InputError
from fsmeta.advise import evidence

DEFAULT_MODELS = {"naive-bayes", "knn", "tree", "logistic", "svm", "mlp", "forest", "lightgbm"}

pytestmark = pytest.mark.filterwarnings("ignore::fsmeta.FsmetaWarning")
recommend = partial(fsmeta.recommend, measure=False)  # test_measurement.py covers the default.


def test_finds_two_planted_columns_among_forty(planted):
    (advice,) = recommend(*planted, model="knn").advice
    assert (advice.verdict, advice.columns) == ("helps", ["c7", "c31"])
    assert 0 < advice.interval[0] < advice.expected_gain < advice.interval[1]
    assert advice.p_helps > 0.85
    assert advice.stability == {"c7": 1, "c31": 1}
    assert "nearest neighbors" in advice.why[0]
    assert all(option.columns != advice.columns for option in advice.alternatives)


def test_keeps_all_columns_when_all_are_informative():
    X = np.random.default_rng(0).normal(size=(500, 8))
    recommendation = recommend(X, X.sum(axis=1) > 0)
    assert {advice.model for advice in recommendation.advice} == DEFAULT_MODELS
    for advice in (recommendation["logistic"], recommendation["knn"], recommendation["lightgbm"]):
        assert (advice.verdict, advice.selector, len(advice.columns), advice.expected_gain) == ("no-gain", "none", 8, 0)
        assert advice.p_helps < 0.3


def test_single_column_is_kept():
    X, y = load_iris(return_X_y=True)
    for advice in recommend(X[:, :1], y).advice:
        assert (advice.verdict, advice.columns, advice.p_helps) == ("no-gain", ["x0"], 0)


def test_advice_is_independent_of_thread_count_and_other_models(planted):
    all_advice = recommend(*planted, ["knn", "tree", "logistic", "lightgbm"], n_jobs=2).to_dict()["advice"]
    for advice in all_advice:
        assert recommend(*planted, model=advice["model"]).to_dict()["advice"] == [advice]
    json.dumps(all_advice, allow_nan=False)


def test_containers_and_units_do_not_change_the_advice(planted):
    X, y = planted
    expected = recommend(X, y, "knn").primary_advice
    for other in (X.to_numpy(), sparse.csr_matrix(X), X.astype("Float64"), X * 1024):
        advice = recommend(other, y.to_list(), "knn").primary_advice
        assert [name[1:] for name in advice.columns] == ["7", "31"]
        assert advice.expected_gain == pytest.approx(expected.expected_gain, abs=1e-3)


def test_noise_gets_no_gain_verdict():
    rng = np.random.default_rng(0)
    recommendation = recommend(rng.normal(size=(80, 2000)), rng.permutation(80) % 2, ["knn", "naive-bayes", "tree"])
    assert {advice.verdict for advice in recommendation.advice} == {"no-gain"}
    assert evidence.NO_SIGNAL in recommendation.warnings


def test_near_duplicate_rows_give_no_signal_when_grouped():
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(20), 4)
    X, y = rng.normal(size=(20, 30))[patient] + 0.01 * rng.normal(size=(80, 30)), patient % 2
    assert evidence.NO_SIGNAL not in recommend(X, y, "knn", times=False).warnings
    assert evidence.NO_SIGNAL in recommend(X, y, "knn", groups=patient).warnings


def test_time_splits_expose_concept_drift():
    rng = np.random.default_rng(0)
    X, time = rng.normal(size=(600, 6)), np.arange(600)
    y = (X[:, 0] > 0) == (time < 420)
    assert recommend(X, y, "knn", times=time).primary_advice.p_helps < recommend(X, y, "knn").primary_advice.p_helps


def test_logistic_regression_gain_decays_with_row_count():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({f"kind{column}": pd.Categorical(rng.integers(0, 30, 200_000)) for column in range(6)})
    X["usage"] = rng.normal(size=200_000)
    y = X["usage"] + 3 * rng.normal(size=200_000) > 6
    assert recommend(X[:3000], y[:3000], "logistic").primary_advice.expected_gain > 0.01
    assert recommend(X, y, "logistic").primary_advice.expected_gain < 0.002


def test_compact_subset_does_not_grow_with_tolerance(planted):
    strict, loose = (
        recommend(*planted, "logistic", goal="compact", tolerance=tolerance).primary_advice
        for tolerance in (0.005, 0.3)
    )
    assert {"c7", "c31"} <= set(strict.columns)
    assert len(loose.columns) <= len(strict.columns) <= 6


def test_custom_estimator_is_verified_and_not_mutated(planted):
    estimator = KNeighborsClassifier(15)
    advice = recommend(*planted, estimator).primary_advice
    assert (advice.model, advice.columns) == ("KNeighborsClassifier", ["c7", "c31"])
    assert advice.checked_fits > 10
    assert not hasattr(estimator, "classes_")


@pytest.mark.parametrize(
    ("name", "estimator"),
    [
        ("knn", KNeighborsClassifier(algorithm="brute")),
        ("knn", KNeighborsClassifier(metric="euclidean")),
        ("knn", make_pipeline(StandardScaler(), KNeighborsClassifier())),
        ("logistic", LogisticRegression(max_iter=1000)),
    ],
)
def test_estimator_that_predicts_like_a_known_model_gets_its_advice_without_verification(planted, name, estimator):
    actual, expected = (recommend(*planted, model).primary_advice for model in (estimator, name))
    assert (actual.checked_fits, actual.columns, actual.interval) == (0, expected.columns, expected.interval)


def test_non_default_metric_is_verified(planted):
    assert recommend(*planted, "knn").primary_advice.checked_fits == 0
    assert recommend(*planted, "knn", metric="mcc").primary_advice.checked_fits > 0


def test_outlier_dataset_gets_warning():
    X = np.random.default_rng(0).normal(size=(400, 5))
    assert any("unlike" in warning for warning in recommend(X, (np.arange(400) % 40).astype(str), "knn").notes)


def test_the_pipeline_takes_the_raw_table_with_unseen_categories(planted):
    X, y = planted
    X = X.assign(customer_id=[f"K{row}" for row in range(300)], c7=np.where(X["c7"] > 0, "high", "low"))
    recommendation = recommend(X, y, "knn")
    X_new = X.iloc[:, ::-1].assign(c7=["new", *X["c7"][1:]])
    for fixed in (False, True):
        pipeline = recommendation.pipeline(fixed=fixed).fit(X, y)
        assert pipeline[:-2].get_feature_names_out().tolist() == recommendation.primary_advice.columns
        assert pipeline.score(X_new, y) > 0.8
    assert recommend(X.to_numpy(), y, "knn").pipeline().fit(X.to_numpy(), y).score(X.to_numpy(), y) > 0.8


def test_pipeline_cross_validation_has_no_selection_bias():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 1000)), np.arange(60) % 2
    recommendation = recommend(X, y, "naive-bayes", goal="compact", tolerance=0.2)
    out_of_fold, fixed = (
        cross_val_score(recommendation.pipeline(fixed=f), X, y, scoring="roc_auc").mean() for f in (None, True)
    )
    assert out_of_fold < 0.7 < fixed


def test_notebook_html_escapes_column_names(planted):
    X, y = planted
    view = recommend(X.rename(columns={"c7": "<script>x"}), y, "knn")._repr_html_()
    assert "&lt;script&gt;x" in view
    assert "<script" not in view


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "kn"}, "Did you mean 'knn'"),
        ({"model": LogisticRegression}, "estimator instance"),
        ({"goal": "compat"}, "Did you mean 'compact'"),
        ({"budget": "soon"}, "30s"),
        ({"tolerance": -1}, "tolerance"),
        ({"random_state": -1}, "seed"),
    ],
)
def test_invalid_arguments_raise_input_error(planted, arguments, message):
    with pytest.raises(InputError, match=message):
        recommend(*planted, **arguments)


def test_auto_selector_raises_the_score_inside_a_pipeline(planted):
    X, y = planted
    pipeline = make_pipeline(AutoSelector(KNeighborsClassifier()), KNeighborsClassifier())
    assert cross_val_score(pipeline, X, y).mean() > cross_val_score(KNeighborsClassifier(), X, y).mean() + 0.1
    reduced = AutoSelector().set_output(transform="pandas").fit_transform(X.assign(row=range(300)), y)
    pd.testing.assert_frame_equal(reduced, X[["c7", "c31"]])


EXPECTED_FAILURES = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
    "Repeated rows give other inner folds and meta-features than weights, and some selectors take no weights.",
)


@parametrize_with_checks([AutoSelector("naive-bayes")], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_auto_selector_passes_the_estimator_checks(estimator, check):
    check(estimator)
