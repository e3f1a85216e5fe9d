"""The three goals with weights, groups, folds and suspects, and on degenerate tables."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB

from fsmeta import FsmetaWarning, InputError, recommend
from fsmeta.advise.fold_results import Subsets
from tests.advise.tables import make_mixed_table

pytestmark = pytest.mark.filterwarnings("ignore::fsmeta.FsmetaWarning")

GOALS = ["score", "compact", "relevant"]
SMALL = np.random.default_rng(0).normal(size=(40, 4))


@pytest.mark.parametrize("goal", GOALS)
def test_all_options_together_give_the_same_answer_on_two_threads(goal):
    X, y = make_mixed_table(0, 160)
    X = X[["c0", "c1", "c2", "c3", "kind"]]
    rng = np.random.default_rng(0)
    X["fee"] = np.where(y == "yes", rng.normal(30, 5, 160), np.nan)
    arguments = {"groups": np.arange(160) // 4, "times": np.arange(160), "sample_weight": rng.integers(1, 4, 160)}
    answers = [
        recommend(X, y, "knn", goal=goal, test=(X[:60], y[:60]), cv=2, n_jobs=count, **arguments).to_dict()
        for count in (1, 2)
    ]
    assert json.dumps(answers[0], allow_nan=False) == json.dumps(answers[1])
    (advice,) = answers[0]["advice"]
    assert {"c0", "c1"} <= set(advice["columns"]) - {"fee"} == set(advice["columns"])
    assert advice["cross_validated"]["without_suspects"]["score"] > 0.7


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize(
    ("X", "y", "groups"),
    [
        (SMALL[:10], np.arange(10) % 2, None),
        (SMALL[:, :1], SMALL[:, 0] + SMALL[:, 1] > 0, None),
        (SMALL, np.arange(40) < 2, None),
        (SMALL, SMALL[:, 0] > 0, np.arange(40) % 2),
    ],
    ids=["ten-rows", "one-column", "rare-class", "two-groups"],
)
def test_degenerate_table_is_measured_and_gets_a_pipeline(goal, X, y, groups):
    recommendation = recommend(X, y, "knn", goal=goal, groups=groups)
    json.dumps(recommendation.to_dict(), allow_nan=False)
    assert "cross-validated AUC" in str(recommendation)
    assert len(recommendation.pipeline().fit(X, y).predict(X)) == len(X)


def test_suspect_is_tested_for_relevance_apart_from_the_other_columns():
    X, y = make_mixed_table(0, 160)
    leaky = X.assign(fee=np.where(y == "yes", X["c11"], np.nan))
    expected, actual = (recommend(table, y, "knn", goal="relevant", measure=False) for table in (X, leaky))
    assert actual.relevance == expected.relevance
    assert recommend(leaky, y, "knn", goal="relevant", cv=2).other_reading.relevance["fee"].q_value < 1e-10


def test_weights_do_not_inflate_the_evidence_of_relevance():
    X, y = make_mixed_table(0, 160)
    with pytest.warns(FsmetaWarning, match="count each row once"):
        weighted = recommend(X, y, "logistic", goal="relevant", measure=False, sample_weight=np.full(160, 50))
    assert weighted.relevance == recommend(X, y, "logistic", goal="relevant", measure=False).relevance


def test_own_folds_that_divide_groups_still_score_chance_on_noise():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(60), 4)
    X, y, cv = rng.normal(size=(60, 10))[groups], groups % 2, KFold(4, shuffle=True, random_state=0)
    with pytest.warns(FsmetaWarning, match="cv divides groups"):
        assert recommend(X, y, "knn", cv=cv)["knn"].measured.score < 0.65
    assert recommend(X, y, "knn", cv=cv, groups=False)["knn"].measured.score > 0.8


def test_own_folds_must_follow_the_times():
    X, y = make_mixed_table(0, 160)
    with pytest.raises(InputError, match="contradicts times"):
        recommend(X, y, "knn", cv=TimeSeriesSplit(3), times=-np.arange(160))


def test_columns_are_not_called_droppable_unless_the_folds_dropped_them(planted, monkeypatch):
    def select_all_columns(strategy, train, problem):
        return dict.fromkeys(problem.selected, Subsets(*[np.arange(train.width)] * 3))

    assert recommend(*planted, "knn", cv=2)["knn"].droppable > 30
    monkeypatch.setattr("fsmeta.advise.strategies.ScoreStrategy.select_in_fold", select_all_columns)
    assert recommend(*planted, "knn", cv=2)["knn"].droppable == 0


class FailsOnLargeInput(GaussianNB):
    def predict_proba(self, X):
        if len(X) > 200:
            raise ValueError("too many rows")
        return super().predict_proba(X)


def test_failure_on_the_test_set_is_stated_and_changes_no_advice():
    X, y = make_mixed_table(0, 120)
    with pytest.warns(FsmetaWarning, match="test set: .*too many rows"):
        tested = recommend(X, y, FailsOnLargeInput(), goal="relevant", test=make_mixed_table(1, 300))
    assert tested.advice == recommend(X, y, FailsOnLargeInput(), goal="relevant").advice


def test_default_model_is_not_one_whose_advice_was_measured_to_lose(planted):
    recommendation = recommend(*planted, "knn", cv=2)
    winner = recommendation["knn"]
    loser = replace(winner, model="tree", expected_gain=1.0, cross_validated=replace(winner.measured, difference=-0.01))
    assert replace(recommendation, advice=[loser, winner]).primary_advice is winner


@pytest.mark.parametrize("metric", ["log_loss", "neg_brier_score"])
def test_metric_of_probabilities_refuses_a_named_model_without_them_and_omits_a_default_one(planted, metric):
    with pytest.raises(InputError, match="svm predicts no probabilities"):
        recommend(*planted, "svm", goal="compact", metric=metric)
    with pytest.warns(FsmetaWarning, match="svm predicts no probabilities"):
        assert len(recommend(*planted, metric=metric, budget=1e-9).advice) == 7


def test_metric_function_is_refused_with_the_way_to_make_a_scorer(planted):
    with pytest.raises(InputError, match="make_scorer"):
        recommend(*planted, "knn", metric=f1_score)


def test_size_overrules_advice_whose_selector_takes_no_weights(cli, tmp_path):
    X, y = make_mixed_table(0, 160)
    X.assign(weight=np.arange(160) % 3 + 1, label=y).to_csv(tmp_path / "in.csv", index=False)
    arguments = ("select", tmp_path / "in.csv", "-o", tmp_path / "out.csv", "--weight", "weight", "-k", 2)
    assert "weights" in cli(*arguments, "--selector", "cmim").err
    assert cli(*arguments, "--model", "knn", "--no-measure").status == 0
    assert list(pd.read_csv(tmp_path / "out.csv")) == ["c0", "c1", "weight", "label"]


def test_single_fold_compact_searches_do_not_depend_on_job_count(set_limits):
    X = np.random.default_rng(0).normal(size=(1500, 8))
    y, models = X[:, 1] + X[:, 6] > 0, ["logistic", "naive-bayes", "knn"]
    set_limits(search_cells=2 * X.size)  # Two models in each batch.
    options = {"goal": "compact", "tolerance": 0.02, "cv": [(np.arange(1000), np.arange(1000, 1500))]}
    serial, parallel = (recommend(X, y, models, n_jobs=count, **options) for count in (1, 2))
    assert serial.to_dict() == parallel.to_dict()
    assert {entry.model: entry.columns for entry in parallel.advice} == {model: ["x1", "x6"] for model in models}
