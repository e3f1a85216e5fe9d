import subprocess
import sys

import pandas as pd
import pytest

import fsmeta
from fsmeta.cli import app

STUDY = """
description = "Two bundled tables"
datasets = ["sklearn:iris", "sklearn:wine"]
selectors = [{name = "random", label = "control"}, "variance"]
sizes = [0.5]
models = [{name = "knn", grid = {n_neighbors = [1, 5]}}]
splits = {folds = 3}
tuning = {protocol = "best-on-test-fold", metric = "accuracy"}
"""


@pytest.fixture(scope="module")
def results_directory(tmp_path_factory):
    study = tmp_path_factory.mktemp("study") / "study.toml"
    study.write_text(STUDY)
    app(["bench", str(study), "--jobs", "1"], standalone_mode=False)
    return study.parent / "results"


def test_report_of_real_study(cli, results_directory):
    status, out, _ = cli("report", results_directory)
    assert status == 0
    assert "Optimistic" in out
    assert str(results_directory / "report" / "index.html") in out
    assert "Two bundled tables" in (results_directory / "report/index.html").read_text(encoding="utf-8")
    tables = {path.stem: pd.read_csv(path, index_col=0) for path in results_directory.glob("report/tables/*.csv")}
    expected = fsmeta.load_results(results_directory).groupby("selector")["accuracy"].mean()
    assert tables["ranks"]["mean"].to_dict() == pytest.approx(expected.to_dict())
    assert list(tables["versus-random"].index) == ["variance"]
    assert tables["stability"].at["variance", "kuncheva"] > 0.5


def test_metric_and_out_options(cli, results_directory, tmp_path):
    assert cli("report", results_directory, "--metric", "mcc", "--out", tmp_path).status == 0
    expected = fsmeta.load_results(results_directory)["mcc"].mean()
    assert pd.read_csv(tmp_path / "data/scores.csv")["mcc"].mean() == pytest.approx(expected)


def test_bad_input(cli, results_directory, tmp_path):
    assert cli("report", tmp_path).status == 2
    assert "needs a directory" in cli("report", results_directory, "--out", results_directory / "study.json").err
    status, _, err = cli("report", results_directory, "--metric", "acuracy")
    assert status == 2
    assert "'accuracy'" in err


def test_summary_needs_neither_matplotlib_nor_unicode(results_directory):
    script = (
        "import sys; from fsmeta.report import print_summary; sys.stdout.reconfigure(encoding='ascii');"
        "print_summary(sys.argv[1]); sys.exit('matplotlib' in sys.modules)"
    )
    assert (
        b"variance"
        in subprocess.run([sys.executable, "-c", script, results_directory], check=True, capture_output=True).stdout
    )


def test_report_is_narrowed_and_tests_against_any_selector(cli, results_directory, tmp_path):
    options = ("--versus", "variance", "--selectors", "variance", "--models", "knn", "--out", tmp_path)
    assert "Against variance" in cli("report", results_directory, *options).out
    assert set(pd.read_csv(tmp_path / "tables/ranks.csv")["method"]) == {"none", "variance"}
    means = fsmeta.load_results(results_directory).groupby("selector")["accuracy"].mean()
    gains = pd.read_csv(tmp_path / "tables/versus-rival.csv", index_col="method")["gain"]
    assert gains.to_dict() == pytest.approx({"none": means["none"] - means["variance"]})
    for option, name, match in (("--versus", "varaince", "variance"), ("--models", "kn", "knn")):
        assert f"Did you mean '{match}'" in cli("report", results_directory, option, name).err
