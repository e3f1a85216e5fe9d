"""Responses recorded from the real server software and from the hosted service, replayed on loopback."""

import csv
import re

import numpy as np
import pandas as pd
import pytest
import xmltodict

from fsmeta import InputError
from fsmeta.data.sources import expand_source, load
from fsmeta.openml import client, download, status
from fsmeta.openml.predictions import ClassPredictions
from fsmeta.results.reader import Results
from tests.openml import engine


def serve_file(server, path, file):
    text = file.read_bytes().decode()
    if file.suffix == ".xml":
        text = re.sub(r"(_url>|:url>)https?://[^/]+", rf"\g<1>{server.url}", text)
    server.api.pages[path.strip("/").removeprefix("api/v1/xml/")] = text


@pytest.fixture
def responses(shared, server):
    directory = shared / "openml" / "replies"
    server.api.pages.clear()
    with (directory / "local" / "INDEX.tsv").open() as index:
        for line in csv.DictReader(index, delimiter="\t"):
            if (line["verb"], line["status"]) == ("GET", "200"):
                serve_file(server, line["path"], directory / "local" / line["file"])
    return directory


@pytest.mark.parametrize(
    ("task", "shape", "n_splits", "classes"),
    [
        (2, (120, 6), 10, ["alpha", "mid one", "zeta"]),
        (3, (120, 6), 10, ["alpha", "mid one", "zeta"]),
        (5, (60, 2), 10, ["FALSE", "TRUE"]),
        (7, (60, 20), 10, ["-1", "1"]),
    ],
)
def test_recorded_tasks_load(responses, task, shape, n_splits, classes):
    dataset = load(f"openml-task:{task}")
    assert (dataset.columns.values.shape, len(dataset.own_splits), dataset.classes) == (shape, n_splits, classes)


def test_recorded_holdout_suites_regression_and_deactivated_tasks(responses):
    assert [len(part) for part in load("openml-task:8").own_splits[0, 0]] == [101, 49]
    assert expand_source("openml-suite:lab-suite") == [f"openml-task:{task}" for task in range(1, 7)]
    assert expand_source("openml-suite:15") == expand_source("openml-suite:lab-study") == ["openml-task:2"]
    regression = load("openml-task:4")
    assert (regression.task.name, regression.y[:2].tolist(), len(regression.own_splits)) == (
        "regression",
        [151, 75],
        10,
    )
    with pytest.raises(InputError, match="deactivated"):
        load("openml-task:6")


def test_hosted_responses_are_parsed(responses, server):
    hosted = responses / "hosted"
    for path, file in {"data/2": "data_2", "data/61": "data_61", "task/1": "task_1", "task/1882": "task_1882"}.items():
        serve_file(server, path, hosted / f"{file}.xml")
    serve_file(server, "data/download/1666876/phpFsFYVN", hosted / "dataset_2.arff")
    serve_file(server, download.get_task(1).splits_url.removeprefix(server.url), hosted / "splits_1.arff")
    serve_file(server, "run/9", hosted / "run.xml")

    anneal = load("openml:2")
    assert pd.Series(anneal.classes)[anneal.y].value_counts().to_dict() == {"3": 684, "2": 99, "5": 67, "U": 40, "1": 8}
    assert download.get_dataset(61).name == "iris"
    assert download.get_task(1882).n_splits == 100
    splits = download.get_splits(download.get_task(1), 898)
    assert sorted(np.concatenate([split.test for split in splits.values()])) == list(range(898))
    state, scores, _ = status.fetch_evaluation(9)
    assert state == "evaluated"
    assert 0 < scores["predictive_accuracy"] <= 1


def test_evaluation_states_are_parsed(responses, server):
    assert status.fetch_evaluation(1)[0] == "pending"
    assert "Prediction count does not match" in status.fetch_evaluation(53)[2]
    serve_file(server, "run/1", responses / "local" / "run_evaluated.xml")
    state, scores, _ = status.fetch_evaluation(1)
    assert (state, scores["predictive_accuracy"]) == ("evaluated", 0.475)
    assert [
        run["run_id"] for run in client.find_xml("run/list/limit/3/offset/0/task/2/setup/1", "runs", 512)["run"]
    ] == [*"123"]


def test_local_and_fake_engine_scores_match_the_real_engine(responses):
    local, sent = responses / "local", (responses / "sent" / "run_predictions.arff").read_text()
    measures = xmltodict.parse((local / "run_evaluated.xml").read_text())["oml:run"]["oml:output_data"][
        "oml:evaluation"
    ]
    real = {item["oml:name"]: float(item["oml:value"]) for item in measures if "@fold" not in item}
    simulated = engine.evaluate_predictions(
        sent, (local / "dataset_2.arff").read_text(), (local / "splits_2.arff").read_text(), "class"
    )[None]
    assert simulated == pytest.approx({name: real[name] for name in simulated})

    columns, rows = engine.load_arff(sent)
    labels = columns["prediction"]
    predicted, actual = (np.array([labels.index(row[index]) for row in rows]) for index in (4, 5))
    keys, confidences = np.array([row[:4] for row in rows]), np.array([row[6:] for row in rows])
    predictions = ClassPredictions(labels, keys, actual, predicted, confidences, np.arange(len(labels)))
    expected = {"accuracy": real["predictive_accuracy"], "auc": real["area_under_roc_curve"]}
    assert predictions.compute_scores() == pytest.approx(expected)


def test_recorded_run_is_pulled_with_its_folds_in_order(cli, responses, server, tmp_path):
    """The recorded listing has the folds in reverse."""
    local, pages = responses / "local", server.api.pages
    serve_file(server, "run/1", local / "run_evaluated.xml")
    paging = "limit/10000/offset/0"
    serve_file(server, f"run/list/run/1,2,3/show_errors/true/{paging}", local / "run_list.xml")
    listing_path = f"evaluation/list/function/predictive_accuracy/run/1,2,3/per_fold/true/{paging}"
    serve_file(server, listing_path, local / "evaluation_list_per_fold.xml")
    setup = pages["setup/1"].replace("setup_parameters", "setup")
    pages["setup/list/setup/1/limit/500/offset/0"] = f"<oml:setups>{setup}</oml:setups>"
    serve_file(server, "data/download/10/predictions.arff", responses / "sent" / "predictions_hard_labels.arff")

    result = cli("pull", "--study", "lab-study", "--out", tmp_path / "pulled")
    assert result.out.startswith("1 run pulled") and "1 run stored without AUC" in result.err
    assert "Skipped 2 runs (2, 3)" in result.err
    results = Results(tmp_path / "pulled")
    scores = results.scores()
    assert (scores["accuracy"] * 12).round().tolist() == [4, 9, 6, 6, 5, 6, 9, 6, 2, 4]
    assert scores["auc"].isna().all()
    method = scores.loc[0, ["dataset", "selector", "size"]].tolist()
    assert method == ["mixed", "TopVar", "4"]
    assert scores.at[0, "model"] == "ColumnTransformer+DecisionTreeClassifier"
    table = results.reopen("mixed").table
    assert results.datasets.loc[0, ["rows", "columns", "classes"]].tolist() == [*table.columns.values.shape, 3]
