import json

import numpy as np
import pandas as pd
import pytest
from lifelines.utils import concordance_index
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.duration.hazard_regression import PHReg
from xgboost import XGBRegressor

from fsmeta import AutoSelector, InputError, recommend, selectors
from fsmeta.data import read_frame
from tests.survival_tables import make_table

X, Y = make_table(width=6)
FRESH_X, FRESH_Y = make_table(1000, 6, seed=1)


class UserCox(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.coef_ = PHReg(y["days"], np.asarray(X), y["status"]).fit().params
        return self

    def predict(self, X):
        return np.asarray(X) @ self.coef_


def score_concordance(estimator, X, y):
    return concordance_index(y["days"], -estimator.predict(X), y["status"])


@pytest.mark.parametrize(
    "options", [{"goal": "compact", "tolerance": 0.02}, {"goal": "relevant", "fdr": 0.01}, {"k": 2}]
)
def test_goals_find_the_planted_columns_without_a_forecast(options):
    answer = recommend(X, Y, "cox", test=(FRESH_X, FRESH_Y), **options)
    advice = answer["cox"]
    assert (advice.columns, advice.expected_gain, advice.p_helps) == (["c0", "c1"], None, None)
    assert advice.cross_validated.score == pytest.approx(advice.measured.score, abs=0.04)
    assert "forecast" not in str(answer).lower()
    for fixed in (True, False):
        pipeline = answer.pipeline(fixed=fixed).fit(X, Y)
        assert pipeline.score(FRESH_X, FRESH_Y) == pytest.approx(advice.measured.score, abs=1e-5)
        assert score_concordance(pipeline, FRESH_X, FRESH_Y) == pytest.approx(advice.measured.score, abs=1e-5)


def test_constraints_and_groups_apply_to_boosting():
    advice = recommend(X, Y, "lightgbm", k=3, require=["c5"], groups=np.arange(300) // 3, measure=False)["lightgbm"]
    assert advice.columns == ["c0", "c1", "c5"]


@pytest.mark.parametrize("metric", [None, score_concordance])
def test_user_estimator_gets_the_structured_target(metric):
    model, cv = make_pipeline(StandardScaler(), UserCox()), KFold(3, shuffle=True, random_state=0)
    answer = recommend(X[:150], Y[:150], model, goal="relevant", cv=cv, metric=metric)
    expected = cross_val_score(model, X[:150], Y[:150], cv=cv, scoring=score_concordance).mean()
    assert answer.advice[0].measured.baseline_score == pytest.approx(expected, abs=1e-5)
    assert answer.pipeline().fit(X, Y).score(FRESH_X, FRESH_Y) > 0.75


def test_stratified_splitter_stratifies_by_event():
    cv = StratifiedKFold(2, shuffle=True, random_state=0)
    scores = [
        recommend(X, Y, "cox", goal="relevant", cv=each).advice[0].measured.score
        for each in (cv, list(cv.split(X, Y["status"])))
    ]
    assert scores[0] == scores[1]


def test_xgboost_gets_signed_durations():
    model = XGBRegressor(objective="survival:cox", n_estimators=10, max_depth=2)
    answer = recommend(X, Y, model, goal="relevant", measure=False)
    assert answer.pipeline().fit(X, Y).score(FRESH_X, FRESH_Y) > 0.7


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (Y, {"model": Ridge()}, "Ridge is for regression"),
        (Y, {"model": "knn"}, "choose from: cox, forest, lightgbm"),
        (Y, {"metric": "neg_mean_squared_error"}, "Choose from: c_index"),
        (Y, {"task": "regression"}, "structured array"),
        (Y, {"test": (X, Y["days"])}, "test set's y must be a structured array"),
        (Y["days"], {"model": "cox"}, "needs an event indicator"),
    ],
)
def test_mismatched_requests_are_rejected(y, options, message):
    with pytest.raises(InputError, match=message):
        recommend(X, y, **options)


def test_selectors_take_a_structured_target():
    names = ("anova", "lasso", "mrmr", "extra-trees-rfe", "ridge-forward")
    for selector in [AutoSelector("cox", k=2), *(selectors.make(name, k=2) for name in names)]:
        assert selector.fit(X, Y).get_feature_names_out().tolist() == ["c0", "c1"]
    with pytest.raises(InputError, match="does not support survival"):
        selectors.make("chi2").fit(X, Y)


def test_select_scores_a_test_file_and_writes_both_target_columns(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table, y in (("train.csv", X, Y), ("test.csv", FRESH_X, FRESH_Y)):
        table.assign(days=y["days"], status=y["status"] + 1).to_csv(name, index=False)
    options = "--target days --event status --event-value 2 --model cox -k 2 --test test.csv --json"
    outcome = cli("select", "train.csv", "-o", "out.csv", "--report", "report.html", *options.split())
    assert outcome.status == 0, outcome.err
    expected = recommend(X, Y, "cox", k=2, measure=False, test=(FRESH_X, FRESH_Y))["cox"].measured.score
    assert json.loads(outcome.out)["advice"][0]["measured"]["score"] == pytest.approx(expected)
    assert list(pd.read_csv("out.csv")) == ["c0", "c1", "days", "status"]
    y = read_frame("train.csv", target="days", event="status", event_value="2")[1]  # The report's code calls it.
    assert (y["event"] == Y["status"]).all() and y["time"] == pytest.approx(Y["days"])
    assert "concordance" in (tmp_path / "report.html").read_text(encoding="utf-8")
