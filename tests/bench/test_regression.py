"""Regression studies, studies with both tasks, and sample weights."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fsmeta import InputError, load_results
from fsmeta.bench import Plan, Results, Study


@pytest.fixture(autouse=True)
def prices(data_directory):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(120, 6)), columns=[f"c{i}" for i in range(6)])
    frame["w"] = rng.integers(1, 4, 120)
    frame["price"] = np.exp(frame.c1 - 0.5 * frame.c4 + 0.2 * rng.normal(size=120))
    frame.to_parquet(data_directory / "prices.parquet")
    return frame


@pytest.mark.parametrize("weight", [None, "w"])
def test_scores_and_predictions_equal_scikit_learn(run_bench, prices, data_directory, output_directory, weight):
    prepare = {"weight": weight} if weight else {"drop": "w"}
    run_bench(datasets=["prices"], selectors=[], models=["linear"], prepare=prepare, store={"predictions": True})
    results = Results(output_directory)
    assert results.datasets.loc[0, "task"] == "regression" and results.study["tuning"]["metric"] == "r2"
    scores, folds = results.scores(), results.predictions("prices", "none", "all", "linear")
    X, y = prices.filter(like="c").drop(columns="price").to_numpy(), prices["price"].to_numpy()
    weights = prices["w"].to_numpy() if weight else np.ones(len(y))
    splits = results.reopen("prices", data_directory).splits.values()
    for (train, test), fold, row in zip(splits, folds, scores.itertuples(), strict=True):
        model = make_pipeline(StandardScaler(), Ridge()).fit(X[train], y[train], ridge__sample_weight=weights[train])
        predicted = model.predict(X[test])
        assert fold.rows.tolist() == test.tolist() and fold.actual.tolist() == y[test].tolist()
        assert fold.predicted == pytest.approx(predicted, abs=1e-2)
        functions = metrics.r2_score, metrics.root_mean_squared_error, metrics.mean_absolute_error
        expected = [function(y[test], fold.predicted, sample_weight=weights[test]) for function in functions]
        assert [row.r2, row.rmse, row.mae] == pytest.approx(expected) and np.isnan(row.auc)


@pytest.mark.parametrize("metric", [None, "mae"])
def test_tuning_uses_a_regression_metric(run_bench, output_directory, metric):
    model = {"name": "linear", "grid": {"alpha": [1e6, 1.0]}}
    run_bench(datasets=["prices"], models=[model], prepare={"log_target": True}, tuning={"metric": metric})
    scores = load_results(output_directory)
    assert set(scores["model_settings"]) == {'{"alpha": 1.0}'} and scores["r2"].min() > 0.9
    assert set(scores.query("selector == 'anova'")["columns"]) == {("c1", "c4")}


def test_defaults_depend_on_the_task(data_directory):
    plan = Plan(Study(), data=data_directory)
    grids = {task: plan.get_method_grid(task) for task in ("classification", "regression")}
    assert [entry.name for entry in grids["regression"].study.models] == ["linear", "knn", "tree"]
    assert [entry.name for entry in grids["classification"].study.models] == ["naive-bayes", "knn", "tree", "logistic"]
    assert not any(grid.find_unsupported(has_weights=False) for grid in grids.values())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"models": ["linear", "logistic"]}, "'logistic' does not support regression.*lightgbm"),
        ({"models": ["linear"], "selectors": ["chi2"]}, "'chi2' does not support regression"),
        ({"models": ["knn"], "selectors": [], "prepare": {"weight": "w"}}, "'knn' does not support sample weights"),
        ({"models": ["linear"], "tuning": {"metric": "auc"}}, "'auc' is a classification metric"),
        ({"models": [{"name": "tree", "settings": {"class_weight": "balanced"}}]}, "class_weight"),
    ],
)
def test_combination_that_suits_no_dataset_is_refused(run_bench, output_directory, changes, message):
    with pytest.raises(InputError, match=message):
        run_bench(datasets=["prices", {"source": "prices", "max_rows": 50}], **changes)
    assert [path.name for path in output_directory.iterdir()] == [".lock"]


def test_mixed_study_records_unsupported_methods_and_reports_each_task(run_bench, output_directory, cli):
    study = {"datasets": ["prices", "small"], "models": ["linear", "logistic", "tree"]}
    study |= {"prepare": {"max_classes": 2, "max_rows": 80}, "tuning": {"metric": "accuracy"}}
    summary = run_bench(**study)
    assert (summary.computed, summary.failed, summary.unsupported) == (24, 0, 12)
    unsupported = load_results(output_directory).query("status == 'unsupported'")
    assert set(zip(unsupported["dataset"], unsupported["model"], strict=True)) == {
        ("prices", "logistic"),
        ("small", "linear"),
    }
    assert unsupported["reason"].str.contains("does not support").all()
    assert Results(output_directory).datasets["rows_used"].tolist() == [80, 80]
    assert run_bench(**study, options={"retry_failed": True}).reused == 36

    status, out, _ = cli("report", output_directory, "--summary-only")
    assert status == 0 and "Score: accuracy" in out and "R² (higher" in out and "failed" not in out
    assert "logistic did not run on prices" in out
    assert "accuracy" not in cli("report", output_directory, "--summary-only", "--metric", "rmse").out


def test_rounding_keeps_the_digits_of_small_errors(run_bench, prices, data_directory, output_directory):
    prices.assign(price=prices["price"] * 1e-7).to_parquet(data_directory / "prices.parquet")
    run_bench(datasets=["prices"], models=["linear"])
    exact = load_results(output_directory)["rmse"].tolist()
    run_bench(datasets=["prices"], models=["linear"], store={"decimals": 4})
    assert load_results(output_directory)["rmse"].tolist() == pytest.approx(exact, rel=1e-3, abs=0)


def test_dry_run_of_mixed_study(cli, data_directory, tmp_path):
    options = ["--selectors", "anova", "--sizes", "2", "--models", "tree", "--folds", "2", "--jobs", "1", "--dry-run"]
    out = cli("bench", "--data", data_directory, *options, "--out", tmp_path / "out").out
    assert "12 results on 3 of 3 datasets" in out and "failed" not in out
