import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

from fsmeta import AutoSelector, recommend
from fsmeta.data.encoding import Encoder
from tests.advise.tables import make_price_table

pytestmark = pytest.mark.filterwarnings("ignore::fsmeta.FsmetaWarning")


def test_advice_on_raw_prices_holds_on_fresh_rows():
    X, y = make_price_table(0, 400)
    recommendation = recommend(X, y, "knn")
    advice = recommendation["knn"]
    assert (recommendation.task, advice.verdict, advice.columns) == ("regression", "helps", ["area", "age", "city"])
    fresh_score = recommendation.pipeline().fit(X, y).score(*make_price_table(1, 2000))
    assert advice.measured.score == pytest.approx(fresh_score, abs=0.03)


def test_gain_toward_a_constant_prediction_is_not_called_help(monkeypatch):
    monkeypatch.setattr("fsmeta.meta.predictor.Predictor.has_signal", lambda *_: np.array([True]))  # A false alarm.
    X, y = make_price_table(0, 300)
    advice = recommend(X, np.random.default_rng(0).permutation(y), "tree")["tree"]
    assert advice.measured.baseline_score < advice.measured.score < 0
    assert advice.verdict == "unclear"


def test_compact_selection_in_rmse_is_reported_and_applied(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, seed in (("train.csv", 0), ("test.csv", 1)):
        pd.concat(make_price_table(seed, 300), axis=1).to_csv(name, index=False)
    options = ("--model", "linear", "--goal", "compact", "--metric", "rmse", "--tolerance", 2000, "--test", "test.csv")
    outputs = ("-o", "out.csv", "--save", "saved.json", "--report", "advice.html", "--json")
    answer = json.loads(cli("select", "train.csv", *options, *outputs).out)
    measured = answer["advice"][0]["measured"]
    assert (answer["tolerance"], measured["metric"], measured["source"]) == (2000, "rmse", "test")
    assert 25_000 < measured["score"] < measured["baseline_score"] + 2000
    assert "at most 2,000 in RMSE" in (tmp_path / "advice.html").read_text(encoding="utf-8")
    assert cli("apply", "saved.json", "test.csv", "-o", "applied.csv").status == 0
    assert list(pd.read_csv("applied.csv")) == ["area", "age", "city", "price"]


def test_auto_selector_takes_a_regressor_inside_a_pipeline():
    selector = AutoSelector(Ridge(), goal="compact", tolerance=0.02)
    pipeline = make_pipeline(selector, Encoder("regression"), KNeighborsRegressor()).fit(*make_price_table(0, 300))
    assert pipeline.score(*make_price_table(1, 500)) > 0.85
