"""The engine's scores are those of scikit-learn's own tools."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from fsmeta import load_results
from fsmeta.bench import Results
from fsmeta.data import sources, training_set
from fsmeta.data.splits import Split
from fsmeta.metrics.predictions import Predictions
from fsmeta.openml.confidences import to_confidences
from tests.bench.helpers import PLUGINS
from tests.bench.plugins import ThresholdClassifier

FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)
GRID = {"name": "knn", "grid": {"n_neighbors": [1, 7, 21]}}


@pytest.fixture
def small(data_directory):
    X = pd.read_parquet(data_directory / "small.parquet")
    return X, X.pop("class")


def test_scores_and_columns_match_sklearn_pipeline(run_bench, output_directory, small):
    run_bench(models=["logistic"], sizes=[0.25, "d^0.5", 20])
    results = load_results(output_directory)
    assert list(results["size"].unique()) == ["all", "0.25", "d^0.5", "20"]
    scoring = {"auc": "roc_auc", "mcc": "matthews_corrcoef", "log_loss": "neg_log_loss"}
    scoring |= {name: name for name in ("accuracy", "balanced_accuracy", "f1_macro")}
    for size, requested in (("all", 8), ("0.25", 2), ("d^0.5", 3), ("20", 20)):
        pipeline = make_pipeline(SelectKBest(k=min(requested, 8)), StandardScaler(), LogisticRegression())
        expected = cross_validate(pipeline, *small, cv=FOLDS, scoring=scoring, return_estimator=True)
        actual = results[results["size"] == size]
        for name in scoring:
            assert actual[name].tolist() == pytest.approx(expected[f"test_{name}"] * (-1 if name == "log_loss" else 1))
        assert actual["columns"].tolist() == [tuple(each[0].get_feature_names_out()) for each in expected["estimator"]]
        assert set(zip(actual.n_asked, actual.n_selected, strict=True)) == {(requested, min(requested, 8))}


def test_labels_follow_the_threshold_of_a_plug_in_and_survive_publishing(run_bench, output_directory, small):
    run_bench(models=[{"name": f"{PLUGINS}:ThresholdClassifier", "label": "threshold"}], store={"predictions": True})
    expected = cross_validate(ThresholdClassifier(), *small, cv=FOLDS, scoring=["accuracy", "roc_auc"])
    actual = load_results(output_directory).query("size == 'all'")
    assert actual["accuracy"].tolist() == pytest.approx(expected["test_accuracy"])
    fold = Results(output_directory).predictions("small", "none", "all", "threshold")[0]
    published = to_confidences(Predictions(fold.predicted, fold.confidences, fold.are_probabilities))
    assert (published.argmax(axis=1) == fold.predicted).all()
    assert roc_auc_score(fold.actual, published[:, 1]) == pytest.approx(expected["test_roc_auc"][0])


def _make_knn_pipeline():
    return Pipeline([("select", SelectKBest()), ("scale", StandardScaler()), ("knn", KNeighborsClassifier())])


def test_tuning_matches_nested_grid_search(run_bench, output_directory, small):
    run_bench(models=[GRID], sizes=[1, 2, 5], tuning={"size": True})
    search = GridSearchCV(
        _make_knn_pipeline(), {"select__k": [1, 2, 5], "knn__n_neighbors": [1, 7, 21]}, scoring="roc_auc", cv=FOLDS
    )
    expected = cross_validate(search, *small, cv=FOLDS, scoring="roc_auc", return_estimator=True)
    actual = load_results(output_directory).query("size == 'tuned'")
    chosen = [
        {"select__k": row.n_selected, "knn__n_neighbors": json.loads(row.model_settings)["n_neighbors"]}
        for row in actual.itertuples()
    ]
    assert chosen == [each.best_params_ for each in expected["estimator"]]
    assert actual.auc.tolist() == pytest.approx(expected["test_score"])
    assert (Results(output_directory).tuning, Results(output_directory).optimistic) == ("nested", False)


def test_best_on_test_fold_is_maximum_and_flagged_optimistic(run_bench, output_directory, small):
    run_bench(models=[GRID], tuning={"protocol": "best-on-test-fold", "metric": "accuracy"})
    pipelines = [_make_knn_pipeline().set_params(select__k=2, knn__n_neighbors=n) for n in (1, 7, 21)]
    best = np.max([cross_validate(each, *small, cv=FOLDS)["test_score"] for each in pipelines], axis=0)
    actual = load_results(output_directory).query("selector == 'anova'")
    assert actual.accuracy.tolist() == pytest.approx(best)
    assert Results(output_directory).optimistic and set(actual.tuning) == {"best-on-test-fold"}


def test_failed_setting_is_skipped_and_reported(run_bench, output_directory):
    run_bench(models=[{"name": "knn", "grid": {"metric": ["no such metric", "manhattan"]}}])
    results = load_results(output_directory)
    assert set(results.status) == {"ok"} and set(results.model_settings) == {'{"metric": "manhattan"}'}
    assert results.reason.str.startswith("1 of 2 settings failed").all()


def test_random_labels_score_chance_after_tuning(run_bench, data_directory, output_directory):
    for seed in range(4):
        random = np.random.default_rng(seed)
        frame = pd.DataFrame(random.normal(size=(80, 500))).add_prefix("c")
        frame.assign(y=random.permutation(np.arange(80) % 2)).to_parquet(data_directory / f"noise{seed}.parquet")
    run_bench(datasets=[f"noise{seed}" for seed in range(4)], sizes=[5, 20], tuning={"size": True})
    assert load_results(output_directory).query("selector == 'anova'").auc.mean() == pytest.approx(0.5, abs=0.1)


def test_outer_and_inner_folds_respect_groups(run_bench, data_directory, output_directory):
    random = np.random.default_rng(0)
    patient = np.repeat(np.arange(60), 4)
    frame = pd.DataFrame(random.normal(size=(60, 8))[patient] + random.normal(size=(240, 8)) / 100).add_prefix("c")
    frame.assign(patient=patient, y=patient % 2).to_parquet(data_directory / "patients.parquet")
    model = {"name": "knn", "grid": {"n_neighbors": [1, 15, 25, 35]}}
    run_bench(datasets=[{"source": "patients", "no_group": True}], models=[model], selectors=[], splits={"folds": 5})
    assert load_results(output_directory).auc.mean() > 0.95
    run_bench(datasets=[{"source": "patients", "group": "patient"}], models=[model], selectors=[], splits={"folds": 5})
    results = load_results(output_directory)
    assert results.auc.mean() < 0.7
    assert set(results.model_settings) != {
        '{"n_neighbors": 1}'
    }  # With group leakage in the inner folds, 1 would always win.


def test_rankings_and_fits_are_cached(run_bench, signal_directory, output_directory):
    selectors = [f"{PLUGINS}:FirstColumnsSelector"]
    run_bench(selectors=selectors, sizes=[2, 0.25, 3, 8, 99], models=[f"{PLUGINS}:CountingClassifier", "knn"])
    assert len(load_results(output_directory)) == 3 * 6 * 2
    assert (signal_directory / "ranked").read_text().split() == ["60"] * 3
    assert (signal_directory / "fitted").read_text().split() == ["8", "2", "3"] * 3


def test_shared_work_counts_in_every_selectors_time(run_bench, output_directory, monkeypatch):
    # A clock that moves only when a table is encoded.
    clock, encode = [0.0], training_set._encode_features

    def encode_slowly(rows):
        clock[0] += 5
        return encode(rows)

    monkeypatch.setattr(training_set, "_encode_features", encode_slowly)
    monkeypatch.setattr(training_set, "perf_counter", lambda: clock[0])
    run_bench(
        selectors=[f"{PLUGINS}:FirstColumnsSelector", f"{PLUGINS}:EncodingSelector"],
        sizes=[2, 4],
        models=["naive-bayes", "knn"],
    )
    times = load_results(output_directory).groupby(["selector", "size"], sort=False).select_seconds.agg(set)
    assert times.tolist() == [{0}, {0}, {0}, {4}, {5}]


def test_openml_task_keeps_splits_and_stores_predictions(run_bench, data_directory, output_directory, monkeypatch):
    table = sources.load(str(data_directory / "small.parquet"))
    order = np.random.default_rng(0).permutation(90)
    own = {(0, 0): Split(order[:60], order[60:]), (1, 0): Split(order[30:], order[:30])}
    classes = ["maybe", "no", "yes"]  # The first never occurs.
    task = replace(table.replace_target(table.y + 1, classes), own_splits=own, source_rows=table.source_rows + 100)
    monkeypatch.setattr(sources, "load", lambda *arguments: replace(task, origin={"task": 1}))
    run_bench(datasets=[], tasks=[1], models=["logistic", "svm"])
    results = Results(output_directory)
    assert results.datasets.iloc[0][["own_splits", "altered", "origin"]].tolist() == [True, "", {"task": 1}]
    for model in ("logistic", "svm"):
        folds = results.predictions("small", "anova", "2", model)
        assert [(each.repeat, each.rows.tolist()) for each in folds] == [
            (repeat, (split.test + 100).tolist()) for (repeat, _), split in own.items()
        ]
        scores = results.scores().query("selector == 'anova' and model == @model")
        assert [roc_auc_score(each.actual == 2, each.confidences[:, 2]) for each in folds] == pytest.approx(scores.auc)
        assert [np.mean(each.actual == each.predicted) for each in folds] == pytest.approx(scores.accuracy)
        assert folds[0].classes == classes and folds[0].are_probabilities == (model == "logistic")


def test_leak_warning_reaches_the_summary_and_the_report(run_bench, data_directory, output_directory, cli):
    frame = pd.read_parquet(data_directory / "large.parquet")
    frame.insert(0, "refund", (frame["class"] == "yes") + np.random.default_rng(0).uniform(0, 0.5, len(frame)))
    frame.to_parquet(data_directory / "leaky.parquet")
    run_bench(datasets=["leaky"])
    assert "Warning: leaky: Possible target leakage: refund" in cli("report", output_directory).out
    assert "leakage: refund" in (output_directory / "report" / "index.html").read_text(encoding="utf-8")
    run_bench(datasets=["leaky"], prepare={"drop": "refund"})
    assert "leakage" not in cli("report", output_directory, "--summary-only").out
