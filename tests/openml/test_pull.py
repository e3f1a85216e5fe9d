"""Publish, pull, and use the pulled directory as a baseline and as meta-data."""

import json
import random
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fsmeta import FsmetaWarning, load_results
from fsmeta.bench.config import Study
from fsmeta.bench.planner import Plan
from fsmeta.bench.runner import run_study
from fsmeta.meta.dataset import MetaDataset
from fsmeta.openml.attachment import parse_attachment
from fsmeta.openml.plan import DECISION_VALUES_SUFFIX, DETAILS_PREFIX, make_plan
from fsmeta.openml.publish import publish_runs
from fsmeta.openml.pull import listings
from fsmeta.results.merging import merge_results
from fsmeta.results.reader import Results
from fsmeta.results.schema import SCORE_NAMES, TIME_NAMES
from tests.openml import content
from tests.openml.api import KEY, StoredRun
from tests.openml.conftest import configure_client, run_server

KEYS = ["dataset", "repeat", "fold", "selector", "size", "model"]
SKEWED = 20  # A task with three classes of unequal size.
STUDY = {
    "tasks": [content.PLAIN, content.REPEATED, content.REGRESSION, SKEWED],
    "selectors": ["anova", {"name": "relieff", "settings": {"n_neighbors": 3}, "sizes": ["d^0.5"]}],
    "sizes": [0.5, 1],
    "models": ["svm", {"name": "knn", "grid": {"n_neighbors": [9, 1]}}],
    "seed": 7,
}
RUN_COUNT = 32
MY_SELECTOR = """
from sklearn.feature_selection import SelectKBest

class Mine(SelectKBest):
    pass
"""


def add_skewed_task(api):
    y = np.array([0, 0, 0, 0, 0, 0, 1, 1, 1, 2] * 9)
    columns = content.make_numeric_columns(y, 4, 1) | {"class": (["c", "b", "a"], np.array(["c", "b", "a"])[y])}
    text = content.add_dataset(api, 20, "skewed", content.build_arff("skewed", columns))
    content.add_task(api, SKEWED, 20, text, rows=len(y), folds=2)


@pytest.fixture(scope="module")
def published_study(tmp_path_factory):
    """Return the results directory of STUDY, and the API that it was published to."""
    directory = tmp_path_factory.mktemp("study")
    with run_server() as server, configure_client(server, directory):
        add_skewed_task(server.api)
        run_study(Plan(Study(**STUDY)), directory / "results", jobs=1)
        publish_runs(make_plan(Results(directory / "results")), "My study")
        server.api.run_engine()
    return directory / "results", server.api


@pytest.fixture
def published(server, published_study, tmp_path, monkeypatch):
    """Copy the study to `local` and its runs to `server`, and return its scores."""
    directory, api = published_study
    add_skewed_task(server.api)
    for name in ("flows", "setups", "runs", "studies", "last_run_id"):
        setattr(server.api, name, deepcopy(getattr(api, name)))
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENML_API_KEY")
    return read_scores(directory.copy(tmp_path / "local"))


def read_scores(*directories):
    return load_results(*directories).set_index(KEYS).sort_index()


def assert_columns_equal(actual, expected, names):
    pd.testing.assert_frame_equal(actual[names], expected[names], check_dtype=False, rtol=1e-5, atol=1e-5)


def add_runs(api, flow_name, parameters, tasks=(content.PLAIN,), fold_keys=((0, 0), (0, 1), (0, 2)), confidence=0.7):
    """Add evaluated runs with random scores. `parameters` has (component name or None, name, value) triples."""

    def get_flow_id(name):
        if (flow_id := api.find_flow_id(name, "1")) < 0:
            api.flows[flow_id := len(api.flows) + 1] = {"name": name, "external_version": "1"}
        return flow_id

    flow_id = get_flow_id(flow_name)
    settings = frozenset((get_flow_id(owner or flow_name), name, value) for owner, name, value in parameters)
    setup = api.setups.setdefault((flow_id, settings), len(api.setups) + 1)
    for task in tasks:
        generator = random.Random(api.last_run_id)
        measures = ("predictive_accuracy", "area_under_roc_curve")
        scores = {key: {name: generator.random() for name in measures} for key in (None, *fold_keys)}
        predictions = content.build_arff("predictions", {"confidence.a": ("NUMERIC", np.array([0, confidence]))})
        description = {"flow_id": flow_id, "parameter_setting": []}
        api.add_run(StoredRun(task, setup, 3, description, predictions, ["shared"], scores))


def assert_server_scores_are_stored(api, directory):
    scores = load_results(directory)
    run_ids = [json.loads(text)["run_id"] for text in scores["provenance"]]
    assert set(run_ids) == set(api.runs)
    for metric, measure in (("accuracy", "predictive_accuracy"), ("auc", "area_under_roc_curve")):
        keys = zip(run_ids, scores["repeat"], scores["fold"], strict=True)
        expected = [api.runs[run_id].evaluation[repeat, fold].get(measure, np.nan) for run_id, repeat, fold in keys]
        np.testing.assert_array_equal(scores[metric], expected)


def test_own_runs_map_back_from_listings_and_exactly_from_files(cli, server, published):
    result = cli("pull", "--study", "My study", "--out", "pulled")
    assert result.out.startswith(f"{RUN_COUNT} runs pulled")
    assert "AUC is weighted by class size on mixed, skewed" in result.err
    pulled = read_scores("pulled")
    assert_columns_equal(pulled, published, ["accuracy", "r2", "rmse", "mae", "n_asked", "selector_settings"])
    assert_columns_equal(pulled.loc[["plain"]], published.loc[["plain"]], ["auc"])  # Including the SVM's.
    assert server.count_requests("predictions|plain.arff") == 0
    local, results = Results("local"), Results("pulled")
    assert (results.seed, results.tuning, results.finished) == (7, "nested", True)
    fields = ["name", "settings", "grid"]
    for kind in ("selectors", "models"):
        for label, entry in getattr(local, kind).items():
            assert [getattr(results, kind)[label][key] for key in fields] == [entry[key] for key in fields]
    assert set(merge_results([results, local]).scores["model"]) == {"knn", "svm"}  # The tuned model is recognized.
    assert f"0 runs pulled into pulled, {RUN_COUNT} already" in cli("pull", "--tag", "fsmeta", "--out", "pulled").out

    assert cli("pull", "--run", 1, "--out", "pulled", "--files").out.startswith(f"{RUN_COUNT} runs pulled")
    counts = ["n_train", "n_test", "n_asked", "n_selected"]
    names = [*SCORE_NAMES, *TIME_NAMES, *counts, "selector_settings", "model_settings"]
    pulled = read_scores("pulled")
    assert_columns_equal(pulled, published, [name for name in names if name != "average_precision"])
    # Rounding can tie two rows of one class, which changes average precision but not AUC.
    np.testing.assert_allclose(pulled["average_precision"], published["average_precision"], atol=0.01)
    assert pulled["columns"].tolist() == published["columns"].tolist()
    assert server.count_requests("POST|DELETE") == 0
    assert "published already" in cli("publish", "pulled", "--yes").err
    assert "not pulled" in cli("pull", "--run", 1, "--out", "local").err


def test_own_selector_is_reported_against_pulled_runs_with_one_definition_of_auc(cli, server, published, tmp_path):
    cli("pull", "--tag", "fsmeta", "--out", "pulled")
    (tmp_path / "mine.py").write_text(MY_SELECTOR)
    options = ("--selectors", "mine.py:Mine", "--sizes", 1, "--models", "svm", "--seed", 7, "--jobs", 1)
    assert cli("bench", "--task", f"{content.PLAIN},{SKEWED}", *options, "--out", "mine").status == 0
    report = cli("report", "pulled", "mine")
    assert report.status == 0
    assert all(word in report.out + report.err for word in ("Mine", "anova", "relieff", "weighted by class size"))

    with pytest.warns(FsmetaWarning):
        merged = read_scores("pulled", "mine").xs(("1", "svm"), level=["size", "model"])["auc"].unstack()
    merged = merged.loc[["plain", "skewed"]]
    assert merged["Mine"].tolist() == pytest.approx(merged["anova"].tolist(), abs=1e-6)  # Both rank by the F test.
    unweighted = published.xs(("skewed", "anova", "1", "svm"), level=["dataset", "selector", "size", "model"])["auc"]
    assert merged.loc["skewed", "Mine"].tolist() != pytest.approx(unweighted.tolist(), abs=1e-3)


def test_meta_build_learns_only_from_paired_runs_of_known_code(cli, server, published, tmp_path):
    plain = {id: run for id, run in server.api.runs.items() if run.task == content.PLAIN}
    own_flow = "fsmeta.BenchmarkPipeline(selector=x,model=y)"
    for selector, model in (("cfs", "tree"), ("sklearn.feature_selection:SelectKBest", "svm")):
        values = {"selector": selector, "size": 2, "model": model, "random_state": 7}
        add_runs(server.api, own_flow, [(None, name, json.dumps(value)) for name, value in values.items()])
    add_runs(server.api, "weka.J48", [])
    add_runs(server.api, "weka.AttributeSelectedClassifier_J48", [])
    cli("pull", "--run", *plain, *range(RUN_COUNT + 1, RUN_COUNT + 5), "--out", "pulled")

    built = cli("meta", "build", "pulled", "--jobs", 1, "--out", "meta")
    assert built.status == 0
    assert "SelectKBest" in built.err and "J48" in built.err
    meta_dataset = MetaDataset.load(tmp_path / "meta")
    auc = published.xs(("plain", "svm"), level=["dataset", "model"])["auc"].unstack(["selector", "size"])
    assert list(meta_dataset.gains) == ["svm"]
    expected = [
        auc[each.to_list()[0], each.to_list()[1]] - auc["none", "all"] for each in meta_dataset.meta_features.candidates
    ]
    assert len(expected) == 3
    np.testing.assert_allclose(meta_dataset.gains["svm"], np.transpose(expected), atol=2e-4)


def test_one_hot_runs_of_version_0_1_0_are_not_uploaded_again_and_get_no_auc(cli, server, published, monkeypatch):
    for run in server.api.runs.values():
        run.description["run_details"] = run.description["run_details"].removesuffix(DECISION_VALUES_SUFFIX)
        run.attachments.clear()
    for options in ((), ("--files",)):
        cli("pull", "--tag", "fsmeta", "--out", "pulled", *options)
        scores = load_results("pulled").query("dataset == 'plain'")
        assert scores["accuracy"].notna().all()
        assert scores["auc"].isna().tolist() == (scores["model"] == "svm").tolist()
    monkeypatch.setenv("OPENML_API_KEY", KEY)
    assert "0 runs uploaded" in cli("publish", "local", "--yes").out


@pytest.mark.parametrize(
    "values",
    [
        {"model": "plugin.py:Model"},
        {"model": "knn", "model_settings": json.dumps({"metric": "plugin.py:Model"})},
        {"model": "knn", "model_settings": json.dumps({"name": "x"})},
        {"model": "knn", "random_state": float("inf")},
        {"model": "knn", "selector": "anova", "size": 10**30},
    ],
)
def test_invalid_setup_neither_stops_a_pull_nor_loads_code(cli, server, tmp_path, monkeypatch, values):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plugin.py").write_text("open('loaded', 'w').close()")
    parameters = [(None, name, json.dumps(value)) for name, value in values.items()]
    add_runs(server.api, "fsmeta.BenchmarkPipeline(selector=x,model=y)", parameters)
    server.api.runs[1].description["run_details"] = f"{DETAILS_PREFIX}0"
    assert cli("pull", "--run", 1, "--out", "pulled").status == 0
    assert len(load_results("pulled")) == 3
    assert not (tmp_path / "loaded").exists()


def test_attachment_of_format_1_opens():
    body = (Path(__file__).with_name("format1") / "fsmeta_folds.json").read_bytes()
    rows = parse_attachment(body, [f"x{index}" for index in range(6)])
    assert list(rows) == [(0, 0), (0, 1), (0, 2)]
    row = rows[0, 1]
    assert np.flatnonzero(np.unpackbits(np.frombuffer(row["kept"], np.uint8))).tolist() == [0, 4]
    assert (row["n_selected"], row["tune_seconds"], row["model_settings"]) == (2, 0.0792, '{"n_neighbors": 5}')


def test_attachment_with_a_list_for_a_count_is_invalid():
    fold = dict.fromkeys(["repeat", "fold", "n_selected", *TIME_NAMES], 0)
    fold |= {"selector_settings": {}, "model_settings": {}, "n_asked": [1, 2]}
    with pytest.raises(ValueError, match="does not describe folds"):
        parse_attachment(json.dumps({"format": 1, "folds": [fold]}).encode(), ["a"])


def test_invalid_files_affect_only_their_own_run(cli, server, published):
    runs = server.api.runs
    runs[1].predictions = runs[1].predictions.rsplit("\n", 3)[0]
    runs[2].attachments["model_readable"] = ("fsmeta_folds.json", '{"format": 1, "folds": [{}]}')
    runs[3].evaluation = "Prediction count does not match"
    result = cli("pull", "--run", "1,2", 3, 4, 999, "--out", "pulled", "--files")
    assert (result.status, result.out[:13]) == (0, "2 runs pulled")
    for text in ("(1): The response", "Run 2 is stored without", "(3): OpenML has no score", "(999): unknown"):
        assert text in result.err
    assert load_results("pulled")["columns"].notna().sum() == 3


def test_requests_grow_with_pages_and_an_interrupted_pull_resumes(cli, server, tmp_path, monkeypatch):
    monkeypatch.setattr(listings, "MAX_IDS_PER_REQUEST", 200)
    server.api.max_page_size = 250
    for depth in range(300):
        parameters = [("weka.J48", "M", str(depth % 3)), (None, "E", f"CfsSubsetEval -P {depth}")]
        add_runs(server.api, "weka.AttributeSelectedClassifier_J48", parameters, [content.PLAIN, content.BOOLEAN])
    command = ("pull", "--tag", "shared", "--out", tmp_path / "pulled")
    assert cli(*command[:-1], tmp_path / "uninterrupted").out.startswith("600 runs pulled")
    # Four pages of runs, two of setups, three requests for each task, five for each 200 runs, two for each model.
    assert len(server.requests) == 4 + 2 + 2 * 3 + 3 * 5 + 2 * 3

    server.inject_fault("evaluation/list", "status", skip=2, times=3)
    stopped = cli(*command)
    assert stopped.status == 2 and "The same command resumes" in stopped.err
    assert "400 runs pulled" in cli(*command).out
    assert_server_scores_are_stored(server.api, tmp_path / "pulled")
    assert_columns_equal(read_scores(tmp_path / "pulled"), read_scores(tmp_path / "uninterrupted"), ["auc"])


@pytest.mark.parametrize(
    ("order_folds", "has_fixed_order"),
    [
        (lambda run_id, keys: keys, True),
        (lambda run_id, keys: sorted(keys, reverse=True), True),
        (lambda run_id, keys: random.Random(run_id).sample(keys, len(keys)), False),
    ],
)
def test_listed_values_reach_their_folds_in_any_order(cli, server, tmp_path, order_folds, has_fixed_order):
    server.api.order_folds = order_folds
    for depth in range(20):
        add_runs(server.api, "weka.J48", [(None, "M", str(depth))], [content.REPEATED], list(np.ndindex(2, 2)))
    del server.api.runs[10].evaluation[0, 1]["area_under_roc_curve"]  # SQL omits an undefined value.
    cli("pull", "--tag", "shared", "--out", tmp_path / "pulled")
    assert_server_scores_are_stored(server.api, tmp_path / "pulled")
    assert server.count_requests(r"run/\d+$") - server.count_requests("predictions") == (4 if has_fixed_order else 20)


def test_truncated_listing_holdout_and_deactivated_dataset(cli, server, tmp_path):
    content.add_task(server.api, 20, 11, "", repeats=10, folds=10)
    for depth in range(5):
        add_runs(server.api, "weka.J48", [(None, "M", str(depth))], [20], list(np.ndindex(10, 10)))
    add_runs(server.api, "weka.J48", [], [content.DEACTIVATED])
    add_runs(server.api, "weka.J48", [], [content.HOLDOUT], [(0, 0)])
    server.api.runs[7].evaluation[None] = server.api.runs[7].evaluation[0, 0]
    cli("pull", "--tag", "shared", "--out", tmp_path / "pulled")
    assert_server_scores_are_stored(server.api, tmp_path / "pulled")
    assert Results(tmp_path / "pulled").datasets["name"].is_unique


def test_newest_evaluated_run_is_kept_and_other_seeds_stay_apart(cli, server, tmp_path):
    for seed in (1, 1, 1, 2):
        add_runs(server.api, "fsmeta.BenchmarkPipeline(selector=none)", [(None, "random_state", str(seed))])
    add_runs(server.api, "weka.J48", [], [content.LEARNING_CURVE])
    evaluation, server.api.runs[3].evaluation = server.api.runs[3].evaluation, None

    def pull_run_ids():
        result = cli("pull", "--tag", "shared", "--out", tmp_path / "pulled")
        scores = load_results(tmp_path / "pulled")
        return result.err, {row.model: json.loads(row.provenance)["run_id"] for row in scores.itertuples()}

    messages, run_ids = pull_run_ids()
    assert run_ids == {"logistic": 2, "logistic (setup 2)": 4}
    assert all(text in messages for text in ("(1): a newer run", "(3): OpenML has no score", "Learning Curve"))
    server.api.runs[3].evaluation = evaluation
    assert pull_run_ids()[1] == {"logistic": 3, "logistic (setup 2)": 4}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--tag", "unused"], "has no runs"),
        (["--run", 5], "has no runs"),
        (["--study", 99], "is a suite"),
        (["--study", "nothing"], "no study"),
        (["--tag", "a/b"], "must be 1 to 64"),
        (["--run", "x"], "must be a number"),
        (["--tag", "a", "--run", 1], "exactly one"),
        ([], "exactly one"),
    ],
)
def test_empty_or_invalid_request_writes_nothing(cli, tmp_path, options, message):
    result = cli("pull", *options, "--out", tmp_path / "pulled")
    assert result.status == 2 and message in result.err
    assert not (tmp_path / "pulled").exists()


def test_run_that_was_deleted_on_the_server_is_dropped_or_replaced(cli, server, tmp_path):
    for flow in ("weka.J48", "weka.J48", "weka.JRip", "weka.IBk"):
        add_runs(server.api, flow, [])
    cli("pull", "--tag", "shared", "--out", tmp_path / "pulled")
    del server.api.runs[2], server.api.runs[3]
    assert "deleted on the server (2, 3)" in cli("pull", "--tag", "shared", "--out", tmp_path / "pulled").err
    assert_server_scores_are_stored(server.api, tmp_path / "pulled")
    server.api.runs.clear()
    assert cli("pull", "--tag", "shared", "--out", tmp_path / "pulled").status == 2
    assert load_results(tmp_path / "pulled").empty


def test_other_tools_confidences_of_one_and_zero_give_no_auc(cli, server, tmp_path):
    add_runs(server.api, "weka.SMO", [], [content.PLAIN, content.BOOLEAN], confidence=1)
    add_runs(server.api, "weka.J48", [])
    assert "2 runs stored without AUC" in cli("pull", "--tag", "shared", "--out", tmp_path / "pulled").err
    scores = load_results(tmp_path / "pulled")
    assert scores["accuracy"].notna().all() and scores["auc"].isna().tolist() == (scores["model"] == "SMO").tolist()
    assert cli("report", tmp_path / "pulled").status == 0
    page = (tmp_path / "pulled" / "report" / "index.html").read_text(encoding="utf-8")
    assert "3 runs pulled from" in page and not any(text in page for text in ("Seed 0", "Run with", "fixed settings"))


def test_directory_belongs_to_one_server(cli, server, other_server, tmp_path):
    for api in (server.api, other_server.api):
        add_runs(api, "weka.J48", [])
    cli("pull", "--run", 1, "--out", tmp_path / "pulled")
    assert "holds runs from" in cli("pull", "--run", 1, "--out", tmp_path / "pulled", "--server", other_server.url).err
    with pytest.raises(ValueError, match="pass that as --server"):
        Results(tmp_path / "pulled").reopen("plain")
