"""Benchmark, publish, download with the client alone, rebuild, and get the same predictions."""

import importlib
import json
import os
import sys

import numpy as np
import openml
import pytest
from sklearn.base import is_regressor

from fsmeta import load_results, models, selectors
from fsmeta.bench.config import Study
from fsmeta.bench.planner import Plan
from fsmeta.bench.runner import run_study
from fsmeta.openml.flows import serialize_parameters
from fsmeta.registry import plugins
from tests.openml import content, engine

PLUG_IN = """
from sklearn.naive_bayes import GaussianNB

class Mine(GaussianNB):
    pass

class Failing(GaussianNB):
    def fit(self, X, y):
        raise RuntimeError("fit failed")
"""


def run_benchmark(directory, **study):
    run_study(Plan(Study(**study), directory), directory / "results", jobs=1)
    return directory / "results"


def find_mismatched_runs(server, run_ids):
    """Return the rebuilt pipelines whose predictions on the client's copy of the task differ from the upload."""
    mismatched = []
    for run_id in run_ids:
        pipeline = openml.runs.initialize_model_from_run(run_id)
        task = openml.tasks.get_task(server.api.runs[run_id].task)
        X, y = task.get_X_and_y(dataset_format="dataframe")
        columns, lines = engine.load_arff(server.api.runs[run_id].predictions)
        records = [dict(zip(columns, line, strict=True)) for line in lines]
        sent = {(record["repeat"], record["fold"], record["row_id"]): record for record in records}
        for repeat, fold in {key[:2] for key in sent}:
            train, test = task.get_train_test_split_indices(int(fold), int(repeat))
            pipeline.fit(X.iloc[train], y.iloc[train])
            if is_regressor(pipeline):
                values = [sent[repeat, fold, row]["prediction"] for row in test]
                mismatched += [pipeline] * (not np.allclose(pipeline.predict(X.iloc[test]), values, rtol=0, atol=1e-5))
                continue
            label_by_lowercase = {str(label).lower(): label for label in columns["prediction"]}
            labels = [label_by_lowercase[str(label).lower()] for label in pipeline.classes_]
            probabilities = [[sent[repeat, fold, row][f"confidence.{label}"] for label in labels] for row in test]
            predicted = [label_by_lowercase[str(label).lower()] for label in pipeline.predict(X.iloc[test])]
            same_labels = predicted == [sent[repeat, fold, row]["prediction"] for row in test]
            if not (
                same_labels and np.allclose(pipeline.predict_proba(X.iloc[test]), probabilities, rtol=0, atol=1e-5)
            ):
                mismatched.append(pipeline)
    return mismatched


def test_suite_runs_are_published_and_rebuilt(cli, server, tmp_path):
    output_directory = tmp_path / "results"
    benchmarked = cli(
        "bench",
        "--suite",
        99,
        "--selectors",
        "anova",
        "--sizes",
        0.5,
        "--models",
        "knn",
        "--out",
        output_directory,
        "--jobs",
        1,
    )
    assert benchmarked.status == 0
    assert server.count_requests("POST") == 0
    assert load_results(output_directory).groupby("dataset").size().tolist() == [6, 6, 8, 6, 2, 6, 6]
    sent = cli("publish", output_directory, "--yes")
    assert sent.status == 0
    assert "deactivated" in sent.err
    server.api.run_engine()
    assert "14 evaluated" in cli("publish", output_directory, "--status").out

    dense = [run_id for run_id, run in server.api.runs.items() if run.task != content.SPARSE]
    assert find_mismatched_runs(server, dense) == []
    rerun = openml.runs.run_model_on_task(openml.runs.initialize_model_from_run(2), 1, avoid_duplicate_runs=False)
    accuracy = np.mean(list(rerun.fold_evaluations["predictive_accuracy"][0].values()))
    assert accuracy == pytest.approx(openml.runs.get_run(2).evaluations["predictive_accuracy"])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_every_built_in_selector_and_model_is_rebuilt(cli, server, tmp_path):
    """The dataset has a string column, some of whose levels occur only in the test rows."""
    columns = content.make_mixed_columns()
    columns["note"] = (
        "STRING",
        [f"a {row}" if row < 9 else "xyz"[row % 3 * (row % 4 > 0)] for row in range(content.ROWS)],
    )
    columns["class"] = (["yes", "no"], ["yes" if row % 3 else "no" for row in range(content.ROWS)])  # For the t-score.
    text = content.add_dataset(
        server.api, 20, "all", content.build_arff("all", columns), ignore_attribute=["id", "leak"]
    )
    content.add_task(server.api, 20, 20, text, folds=1)
    fast_settings = {"folds": 1, "step": 6, "rounds": 12, "n_estimators": 4}
    entries = [
        {
            "name": name,
            "settings": {key: fast_settings[key] for key in fast_settings if key in selectors.make(name).get_params()},
        }
        for name in selectors.registry.list_names()
    ]
    first, *others = (name for name in models.registry.list_names() if name not in ("linear", "cox"))
    model_entries = [first, *({"name": name, "selectors": ["anova"], "sizes": [4]} for name in others)]
    output_directory = run_benchmark(tmp_path, tasks=[20], selectors=entries, sizes=[4], models=model_entries, seed=3)
    assert cli("publish", output_directory, "--yes").status == 0
    assert len(server.api.runs) == len(load_results(output_directory))
    assert find_mismatched_runs(server, server.api.runs) == []
    server.api.run_engine()
    assert f"{len(server.api.runs)} evaluated" in cli("publish", output_directory, "--status").out


def test_tuned_runs_empty_selections_and_installed_plug_ins_are_rebuilt(cli, server, tmp_path):
    noise = content.make_numeric_columns(np.zeros(content.ROWS), 3, 1) | {
        "class": (["b", "a"], ["a", "b"] * (content.ROWS // 2))
    }
    content.add_task(
        server.api, 20, 20, content.add_dataset(server.api, 20, "noise", content.build_arff("noise", noise))
    )
    output_directory = run_benchmark(
        tmp_path,
        tasks=[20, content.MIXED],
        selectors=[
            "cfs",
            {"name": "relieff", "grid": {"n_neighbors": [1, 5]}},
            "sklearn.feature_selection:SelectKBest",
        ],
        sizes=[1, "d^0.75"],
        models=[
            {"name": "knn", "grid": {"weights": ["uniform", "distance"], "n_neighbors": [1, "M/4"]}},
            {"name": "sklearn.linear_model:RidgeClassifier", "settings": {"alpha": 3}},
        ],
        tuning={"size": True, "folds": 2, "metric": "accuracy"},
    )
    scores = load_results(output_directory)
    assert scores["n_selected"].min() == 0
    assert scores["model_settings"].nunique() > 2
    assert cli("publish", output_directory, "--yes").status == 0
    assert len(server.api.runs) == 16
    assert find_mismatched_runs(server, server.api.runs) == []


def test_regression_task_is_benchmarked_published_and_rebuilt_with_every_model(cli, server, tmp_path):
    names = ["linear", "tree", "svm", "mlp", "lightgbm", {"name": "forest", "settings": {"n_estimators": 5}}]
    entries = [*names, {"name": "knn", "grid": {"n_neighbors": [1, 9]}}]
    output_directory = run_benchmark(
        tmp_path, tasks=[content.REGRESSION], selectors=["anova"], sizes=[1], models=entries
    )
    assert cli("publish", output_directory, "--yes").status == 0
    server.api.run_engine()
    status = cli("publish", output_directory, "--status").out
    assert "14 evaluated" in status and "RMSE" in status
    assert find_mismatched_runs(server, server.api.runs) == []
    rerun = openml.runs.run_model_on_task(
        openml.runs.initialize_model_from_run(1), content.REGRESSION, avoid_duplicate_runs=False
    )
    local = load_results(output_directory).query("selector == 'none' and model == 'linear'")
    assert list(rerun.fold_evaluations["mean_absolute_error"][0].values()) == pytest.approx(local["mae"].tolist())


@pytest.mark.parametrize("has_version_attribute", [True, False])
def test_rebuild_with_another_version_of_a_plug_in_fails(cli, server, tmp_path, monkeypatch, has_version_attribute):
    name = f"my_models_{has_version_attribute}".lower()
    metadata_directory = tmp_path / "site" / f"{name}.dist-info"

    def install_version(version):
        for directory in (metadata_directory, tmp_path / "site" / name):
            directory.mkdir(parents=True, exist_ok=True)
        (metadata_directory / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
        (metadata_directory / "top_level.txt").write_text(name)
        source = PLUG_IN + f"__version__ = '{version}'" * has_version_attribute
        (tmp_path / "site" / name / "__init__.py").write_text(source)
        sys.modules.pop(name, None)
        importlib.invalidate_caches()

    install_version("1.2.0")
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
    monkeypatch.setattr(plugins, "_get_distributions", lambda: {name: [name]})
    output_directory = run_benchmark(tmp_path, tasks=[content.HOLDOUT], selectors=["none"], models=[f"{name}:Mine"])
    assert cli("publish", output_directory, "--yes").status == 0
    assert find_mismatched_runs(server, [1]) == []
    flow = openml.flows.get_flow(1)
    assert f"{name}==1.2.0" in (flow.dependencies if has_version_attribute else flow.parameters["requirements"])

    install_version("1.10.0")
    with pytest.raises(ValueError, match=f"{name}==1.2.0"):
        find_mismatched_runs(server, [1])
    assert "has changed since the benchmark" in cli("publish", output_directory, "--yes").err


def test_only_valid_runs_are_uploaded_and_file_plug_ins_are_not_rebuildable(cli, server, tmp_path):
    (tmp_path / "mine.py").write_text(PLUG_IN)
    columns = content.make_numeric_columns(np.zeros(content.ROWS), 2, 1) | {
        "class": (["a", "b"], [None, *"ab" * 29, "a"])
    }
    content.add_task(
        server.api, 20, 20, content.add_dataset(server.api, 20, "holes", content.build_arff("holes", columns))
    )
    datasets = ["sklearn:iris", "openml:14", {"source": "openml-task:2", "max_rows": 30}]
    plug_ins = [f"{tmp_path / 'mine.py'}:{name}" for name in ("Mine", "Failing")]
    output_directory = run_benchmark(
        tmp_path, datasets=datasets, tasks=[content.PLAIN, 20], selectors=["none"], models=plug_ins
    )
    (tmp_path / "mine.py").unlink()

    checked = cli("publish", output_directory, "--dry-run")
    assert "not rebuildable" in checked.out
    for reason in ("local file", "local splits", "max_rows", "fit failed", "have no label"):
        assert reason in checked.err
    assert cli("publish", output_directory, "--yes").status == 0
    assert len(server.api.runs) == 1
    flow = openml.flows.get_flow(1)
    assert "NOT REBUILDABLE" in flow.description and "not-rebuildable" in flow.tags
    assert tmp_path.name not in repr(server.requests)
    with pytest.raises(RuntimeError, match="No extension"):
        openml.runs.initialize_model_from_run(1)


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"splits": {"own": False}}, "other splits"), ({"tuning": {"protocol": "best-on-test-fold"}}, "test fold")],
)
def test_other_protocols_are_rejected(cli, server, tmp_path, change, reason):
    output_directory = run_benchmark(
        tmp_path, tasks=[content.PLAIN], selectors=["none"], models=[{"name": "knn", "grid": {"p": [1, 2]}}], **change
    )
    refused = cli("publish", output_directory, "--yes")
    assert refused.status == 2
    assert reason in refused.err
    assert server.count_requests("POST") == 0


@pytest.mark.parametrize(
    "settings", [{"a": "1", "b": ["null"]}, {"class_weight": {"0": 2}}, {"sizes": [[8, 4]], "é": {}}]
)
def test_settings_round_trip_through_the_client(settings):
    model = {"name": "knn", "settings": settings, "grid": {}}
    sent = serialize_parameters({"name": "none", "settings": {}, "grid": {}}, "all", model, {"seed": 0})[
        "model_settings"
    ]
    read = openml.extensions.sklearn.SklearnExtension().flow_to_model(sent)
    assert sent.isascii()
    assert (json.loads(read) if isinstance(read, str) else read) == settings
