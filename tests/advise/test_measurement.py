import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import KFold, LeaveOneOut, PredefinedSplit, TimeSeriesSplit, cross_val_score

from fsmeta import AutoSelector, InputError, recommend
from fsmeta.advise.intervals import choose_best_model
from fsmeta.advise.reconciliation import reconcile_verdict
from fsmeta.advise.schema import Measurement
from fsmeta.advise.text.headline import format_headline

pytestmark = pytest.mark.filterwarnings("ignore::fsmeta.FsmetaWarning")


def make_table(row_count, seed, noise_count=20):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, 3 + noise_count))).add_prefix("c")
    return X, pd.Series(rng.random(row_count) < expit(1.2 * X.iloc[:, :3].sum(axis=1))).astype(int)


def score_on_fresh_rows(pipeline, X, y, metric=roc_auc_score):
    fresh_X, fresh_y = make_table(4000, seed=99)
    return metric(fresh_y, pipeline.fit(X, y).predict_proba(fresh_X)[:, 1])


def test_measured_scores_are_close_to_those_on_fresh_rows():
    errors = []
    for seed in range(3):
        X, y = make_table(600, seed)
        recommendation = recommend(X, y, "knn")
        measured = recommendation["knn"].measured
        assert (measured.metric, measured.row_count, measured.fold_count) == ("auc", 600, 5)
        assert 0 < measured.interval[0] < measured.difference < measured.interval[1]
        assert measured.difference == pytest.approx(measured.score - measured.baseline_score, abs=1e-5)
        errors.append(measured.score - score_on_fresh_rows(recommendation.pipeline(), X, y))
    assert abs(np.mean(errors)) < 0.02


def test_selection_is_repeated_inside_the_folds():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(80, 300)), np.arange(80) % 2
    scores = [
        recommend(X, y, "naive-bayes", goal=goal, fdr=0.9).advice[0].measured.score for goal in ("score", "relevant")
    ]
    assert scores == pytest.approx([0.5, 0.5], abs=0.17)


def test_test_set_is_scored_as_by_scikit_learn_and_affects_no_choice():
    X, y = make_table(200, seed=0)
    fresh_X, fresh_y = make_table(4000, seed=99)
    plain, tested, inverted = (
        recommend(X, y, "knn", metric="average_precision", cv=2, test=test)
        for test in (None, (fresh_X.iloc[:, ::-1], fresh_y), (fresh_X, 1 - fresh_y))
    )
    for recommendation in (tested, inverted):
        assert recommendation.best == plain.best
        assert [replace(advice, measured=advice.cross_validated) for advice in recommendation.advice] == plain.advice
    measured = tested["knn"].measured
    assert (measured.source, measured.row_count, measured.fold_count) == ("test", 4000, 1)
    expected = score_on_fresh_rows(tested.pipeline("knn"), X, y, average_precision_score)
    assert measured.score == pytest.approx(expected, abs=1e-5)
    assert "On the test set, however" in format_headline(inverted)


def test_best_model_is_the_one_that_fits_the_generator():
    recommendation = recommend(*make_table(600, seed=0, noise_count=3), ["tree", "logistic", "knn"])
    assert recommendation.best_model == recommendation.to_dict()["best_model"] == "logistic"
    assert recommendation.best.score <= recommendation["logistic"].measured.score


def test_perfect_score_on_few_rows_has_an_interval_of_several_points():
    X, y = make_table(40, seed=0, noise_count=1)
    X[["c0", "c1"]] += 10 * y.to_numpy()[:, None]
    best = recommend(X, y, "logistic", keep=["c0", "c1"]).best
    assert best.score == 1.0
    assert 0.9 < best.interval[0] < 0.97


def test_choice_among_equal_models_adds_little_optimism():
    rng, naive, corrected = np.random.default_rng(0), [], []
    for _ in range(60):
        blocks = rng.normal(size=(8, 5, 12))  # Models, folds and blocks, all with a true score of zero.
        means = blocks.mean(axis=2, keepdims=True)
        scores = np.concatenate([means, (12 * means - blocks) / 11], axis=2)
        naive.append(blocks.mean(axis=(1, 2)).max())
        corrected.append(choose_best_model(dict(zip("abcdefgh", scores, strict=True)), sign=1, seed=0).score)
    assert abs(np.mean(corrected)) < np.mean(naive) / 4


@pytest.mark.parametrize(
    ("difference", "interval", "expected"),
    [(-0.02, (-0.03, -0.01), ("no-gain", "none")), (-0.01, (-0.03, 0.01), ("unclear", "cmim"))],
)
def test_measured_loss_overrules_the_forecast(planted, difference, interval, expected):
    advice = replace(recommend(*planted, "knn", measure=False).primary_advice, selector="cmim")
    measurement = Measurement("auc", 0.9, 0.9 + difference, difference, interval, 300, 5)
    reconciled = reconcile_verdict(advice, measurement, 1, True, list(planted[0]))
    assert (advice.verdict, (reconciled.verdict, reconciled.selector)) == ("helps", expected)


def test_loss_metric_keeps_its_direction(planted):
    advice = recommend(*planted, "naive-bayes", metric="log_loss", cv=2).primary_advice
    assert advice.verdict == "helps"
    assert 0 < advice.measured.score < advice.measured.baseline_score
    assert advice.measured.interval[0] < advice.measured.difference < 0


def test_without_measuring_there_is_no_score_and_no_claim(planted):
    answer = recommend(*planted, ["knn", "logistic"], measure=False).to_dict()
    assert answer["best_model"] is None
    assert [(advice["measured"], advice["droppable"]) for advice in answer["advice"]] == [(None, 0)] * 2
    json.dumps(answer, allow_nan=False)


def test_slow_model_is_measured_on_fewer_rows_and_says_so(monkeypatch):
    monkeypatch.setattr("fsmeta.advise.measurement.TOTAL_COST_LIMIT", 0.07)
    monkeypatch.setattr("fsmeta.advise.measurement.MIN_COST_LIMIT_PER_MODEL", 0.07)
    recommendation = recommend(*make_table(2000, seed=0), ["naive-bayes", "tree", "forest"])
    assert recommendation["naive-bayes"].measured.row_count == 2000
    assert recommendation["tree"].measured.row_count < 2000
    assert recommendation["forest"].measured is None
    assert "tree on" in str(recommendation)
    assert "Not measured: forest" in str(recommendation)


@pytest.mark.parametrize("cv", [KFold(4), TimeSeriesSplit(3), PredefinedSplit(np.arange(200) % 3), "pairs"])
def test_own_folds_give_scikit_learns_score(cv):
    X, y = make_table(200, seed=0, noise_count=0)
    cv = list(KFold(3, shuffle=True, random_state=0).split(X)) if cv == "pairs" else cv
    recommendation = recommend(X, y, "logistic", cv=cv)
    expected = cross_val_score(recommendation.pipeline(), X, y, cv=cv, scoring="roc_auc")
    measured = recommendation["logistic"].measured
    assert (measured.score, measured.fold_count) == (pytest.approx(expected.mean(), abs=1e-5), len(expected))


def test_leave_one_out_is_merged_and_bad_folds_are_refused():
    X, y = make_table(150, seed=0, noise_count=0)
    assert recommend(X, y, "logistic", cv=LeaveOneOut())["logistic"].measured.fold_count == 10
    with pytest.raises(InputError, match="same row"):
        recommend(X, y, "logistic", cv=[(np.arange(100), np.arange(90, 150))])


def test_weights_reach_selection_and_scores():
    rng = np.random.default_rng(0)
    X, is_heavy = rng.normal(size=(600, 2)), np.arange(600) < 200
    y = np.where(is_heavy, X[:, 0], -X[:, 0]) > 0
    weights = np.where(is_heavy, 50, 1)
    assert recommend(X, y, "logistic")["logistic"].measured.score < 0.75
    assert recommend(X, y, "logistic", sample_weight=weights)["logistic"].measured.score > 0.9


def test_forest_object_gets_elimination_by_its_own_importances():
    X, y = make_table(200, seed=0)
    advice = recommend(X, y, RandomForestClassifier(5), measure=False).primary_advice
    assert "own-importance" in {option.selector for option in (advice, *advice.alternatives, *advice.curve)}


def test_pickled_selector_holds_no_training_rows():
    sizes = [len(pickle.dumps(AutoSelector("naive-bayes").fit(*make_table(count, seed=0)))) for count in (200, 4000)]
    assert sizes[1] < 1.5 * sizes[0]


def test_near_perfect_score_on_few_rows_supports_no_claim():
    recommendation = recommend(*load_wine(return_X_y=True), ["knn", "logistic"])
    assert recommendation["logistic"].droppable == 0
    assert recommendation.best.interval[0] < recommendation.best.score <= recommendation.best.interval[1] <= 1
