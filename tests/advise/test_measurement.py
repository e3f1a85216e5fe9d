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
from fsmeta.advise import measurement
from fsmeta.advise.fold_results import Subsets
from fsmeta.advise.intervals import estimate_optimism
from fsmeta.advise.preparation import prepare_run
from fsmeta.advise.request import Request
from fsmeta.advise.strategies import STRATEGIES
from fsmeta.data.build import build_dataset_from_arrays
from fsmeta.data.caller_data import make_source_view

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


@pytest.mark.parametrize("options", [{}, {"goal": "compact", "tolerance": 0.3}, {"goal": "relevant"}, {"k": 2}])
def test_each_fold_selects_from_its_training_rows_alone(options, monkeypatch):
    """Only c0 predicts the first half of the rows, and only c1 the second. Selection on all rows finds both."""
    X, _ = make_table(600, seed=0, noise_count=9)
    y, halves = np.where(X.index < 300, X["c0"], X["c1"]) > 0, np.split(np.arange(600), 2)
    results, measure_fold = [], measurement.measure_fold
    monkeypatch.setattr(measurement, "measure_fold", lambda *each: results.append(measure_fold(*each)) or results[-1])
    recommend(X, y, "knn", cv=[tuple(halves), tuple(halves[::-1])], **options)
    assert [{0, 1}.intersection(result["knn"].subsets.advised) for result in results] == [{0}, {1}]


def test_strategies_and_their_problem_are_picklable_and_need_no_meta_model():
    dataset = build_dataset_from_arrays(*make_table(400, seed=0, noise_count=9))
    problem = prepare_run(dataset, Request(model="logistic", tolerance=0.02)).problem
    problem = replace(problem, models=[model._replace(predictor=None) for model in problem.models])
    for strategy in STRATEGIES.values():
        strategy, restored = pickle.loads(pickle.dumps((strategy, problem)))
        advised = strategy.select_in_fold(dataset.to_training_set(), restored)["logistic"].advised
        assert {0, 1, 2} <= set(advised)
        assert len(advised) < 7 or strategy.has_verdicts  # For the best score, noise need not be dropped.
        assert not vars(strategy)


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
    assert "is likely to help" in str(tested)
    assert "is likely to help" not in str(inverted)


def test_best_model_is_the_one_that_fits_the_generator():
    recommendation = recommend(*make_table(600, seed=0, noise_count=3), ["tree", "logistic", "knn"])
    assert recommendation.best_model == recommendation.to_dict()["best_model"] == "logistic"
    assert recommendation.best.score == recommendation["logistic"].measured.score


def test_perfect_score_on_few_rows_has_an_interval_of_several_points():
    X, y = make_table(40, seed=0, noise_count=1)
    X[["c0", "c1"]] += 10 * y.to_numpy()[:, None]
    best = recommend(X, y, "logistic", keep=["c0", "c1"]).best
    assert best.score == 1.0
    assert 0.9 < best.interval[0] < 0.97


def test_optimism_of_a_choice_among_equal_models_is_estimated():
    rng, naive, corrected = np.random.default_rng(0), [], []
    for _ in range(60):
        blocks = rng.normal(size=(8, 5, 12))  # Models, folds and blocks, all with a true score of zero.
        means = blocks.mean(axis=2, keepdims=True)
        scores = np.concatenate([means, (12 * means - blocks) / 11], axis=2)
        naive.append(blocks.mean(axis=(1, 2)).max())
        corrected.append(naive[-1] - estimate_optimism(scores[np.argsort(-blocks.mean(axis=(1, 2)))], seed=0))
    assert abs(np.mean(corrected)) < np.mean(naive) / 4


def test_measured_loss_overrules_the_forecast(planted, monkeypatch):
    def select_noise(strategy, train, problem):
        return {"knn": Subsets(np.arange(3))}

    assert recommend(*planted, "knn", measure=False)["knn"].verdict == "helps"
    monkeypatch.setattr("fsmeta.advise.strategies.ScoreStrategy.select_in_fold", select_noise)
    advice = recommend(*planted, "knn", cv=2)["knn"]
    assert (advice.verdict, advice.selector, advice.measured.difference) == ("no-gain", "none", 0)
    assert advice.p_helps <= 0.5


@pytest.mark.parametrize("seed", [4, 11])  # On these, the forecast favors the subset.
def test_large_measured_loss_on_a_drifting_series_is_never_advised(seed):
    rng = np.random.default_rng(seed)
    X = np.hstack([rng.normal(size=(300, 2)), rng.normal(size=(300, 8)).cumsum(axis=0)])
    y = 8 * X[:, :2].sum(axis=1) + 1.5 * rng.normal(size=300).cumsum()
    assert recommend(X, y, "linear", times=np.arange(300))["linear"].measured.difference >= -0.05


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


def test_slow_model_is_measured_on_fewer_rows_and_says_so(set_limits):
    set_limits(measurement_cost=0.054)
    recommendation = recommend(*make_table(1000, seed=0, noise_count=3), ["naive-bayes", "tree", "forest"])
    assert recommendation["naive-bayes"].measured.row_count == 1000
    assert recommendation["tree"].measured.row_count < 1000
    assert recommendation["forest"].measured is None
    assert "tree on" in str(recommendation)
    assert "Not measured: forest" in str(recommendation)


def test_sample_for_measuring_has_several_rows_of_each_class(set_limits):
    set_limits(measurement_cost=0.01, column_loss_cost=0)
    y = np.arange(1500) % 150
    X = np.random.default_rng(0).normal(size=(1500, 2)) + y[:, None] / 50
    recommendation = recommend(X, y, "naive-bayes", task="classification", cv=3)
    assert recommendation["naive-bayes"].measured.row_count == 5 * 150 + 500


@pytest.mark.parametrize(
    ("threshold", "options", "fold_count"),
    [(0, {}, 2), (1.5, {}, 5), (0, {"cv": 4}, 4), (0, {"groups": np.arange(300) // 2}, 5), (0, {"k": 2}, 5)],
    ids=["balanced", "rare-class", "own-folds", "groups", "constrained"],
)
def test_folds_are_omitted_only_if_fewer_test_enough_independent_rows(set_limits, threshold, options, fold_count):
    set_limits(sufficient_test_rows=100)
    X, _ = make_table(300, seed=0, noise_count=1)
    y = X["c0"] + X["c1"] + np.random.default_rng(1).normal(size=300) > 1.7 * threshold
    assert recommend(X, y, "naive-bayes", **options)["naive-bayes"].measured.fold_count == fold_count


@pytest.mark.parametrize("cv", [KFold(4), TimeSeriesSplit(3), PredefinedSplit(np.arange(200) % 3), "pairs"])
def test_own_folds_give_scikit_learns_score(cv):
    X, y = make_table(200, seed=0, noise_count=0)
    cv = list(KFold(3, shuffle=True, random_state=0).split(X)) if cv == "pairs" else cv
    recommendation = recommend(X, y, "logistic", cv=cv)
    expected = cross_val_score(recommendation.pipeline(), X, y, cv=cv, scoring="roc_auc")
    measured = recommendation["logistic"].measured
    assert (measured.score, measured.fold_count) == (pytest.approx(expected.mean(), abs=1e-5), len(expected))


def test_inner_folds_keep_the_gap_of_the_splitter():
    X, y = make_table(300, seed=0)
    dataset = build_dataset_from_arrays(X, y)
    source = make_source_view(dataset, X, y, None)
    run = prepare_run(dataset, Request(model="knn", cv=TimeSeriesSplit(3, gap=20)), source=source)
    inner_splits = run.full_set.take_rows(run.problem.splits[-1].train).splits(3, 0)
    assert [test.min() - train.max() - 1 for train, test in inner_splits] == [20] * 3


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
