import html
import json
import re
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from fsmeta import recommend


def run_recommend_json(cli, *arguments):
    outcome = cli("recommend", *arguments, "--json")
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)


def test_json_output_equals_python_result(cli, planted, planted_csv):
    recommendation = run_recommend_json(cli, planted_csv, "--model", "naive-bayes")
    assert (
        recommendation["target"],
        recommendation["rows"],
        recommendation["set_aside"],
        recommendation["suspects"],
    ) == ("label", 300, {}, {})
    assert recommendation["features"] == list(planted[0])
    assert recommendation["advice"] == recommend(*planted, "naive-bayes").to_dict()["advice"]


def test_text_output_fits_24_lines_and_suggested_command_runs(cli, planted, planted_csv, monkeypatch, tmp_path):
    planted[0][:120].iloc[:, 7::3].assign(label=planted[1]).to_csv(planted_csv, index=False)
    monkeypatch.chdir(tmp_path)
    lines = cli("recommend", planted_csv.name).out.splitlines()
    assert lines[0].startswith("Selection is likely to help")
    assert len(lines) <= 24
    assert cli(*shlex.split(lines[-1].removeprefix("Next: fsmeta"))).status == 0
    written = list(pd.read_csv("my table-selected.csv"))
    assert {"c7", "c31", "label"} <= set(written)
    assert len(written) < 8


def test_german_excel_csv_gets_same_advice_as_standard_csv(cli, planted, planted_csv, tmp_path):
    X, y = planted
    text = "Messwerte für März\r\n\r\n" + X.assign(label=y).to_csv(sep=";", decimal=",", lineterminator="\r\n")
    (tmp_path / "messy.csv").write_bytes(text.encode("cp1252"))
    files = planted_csv, tmp_path / "messy.csv"
    clean, messy = (run_recommend_json(cli, file, "--model", "knn", "--no-measure") for file in files)
    assert messy["advice"] == clean["advice"]


def test_wide_grouped_workbook_gets_compact_subset_with_substitutes(cli, tmp_path):
    rng = np.random.default_rng(0)
    patient, samples = np.repeat(np.arange(40), 2), [f"S{number}" for number in range(80)]
    genes = rng.normal(size=(600, 80))
    genes[:3] += np.outer([3.0, 1.5, 1.5], patient % 2)
    genes[3:40] = genes[0] + 0.4 * rng.normal(size=(37, 80)) - 0.8 * (patient % 2)
    labels = pd.DataFrame({"sample": samples, "patient": patient, "class": np.where(patient % 2, "tumour", "normal")})
    with pd.ExcelWriter(tmp_path / "genes.xlsx") as workbook:
        expression = pd.DataFrame(genes.round(3), [f"G{number}" for number in range(600)], samples)
        expression.to_excel(workbook, sheet_name="expression", index_label="gene")
        labels[::-1][1:].to_excel(workbook, sheet_name="labels", index=False)
    read_options = ("--sheet", "expression", "--transpose", "--labels", "labels", "--group", "patient")
    recommendation = run_recommend_json(
        cli, tmp_path / "genes.xlsx", *read_options, "--model", "knn", "--goal", "compact", "--tolerance", 0.04
    )
    (advice,) = recommendation["advice"]
    assert any("S79" in warning for warning in recommendation["warnings"])
    assert "G0" in advice["columns"]
    assert len(advice["columns"]) < 30
    assert advice["resamples"] == 5
    assert max(advice["stability"].values()) > 0.5
    assert max(map(len, advice["stand_ins"].values())) == 3


def test_leakage_warning_is_printed_first(cli, tmp_path):
    rng = np.random.default_rng(0)
    churn = np.arange(12_000) < 400
    table = pd.DataFrame(rng.normal(size=(12_000, 4)).round(2)).add_prefix("usage_")
    table["usage_0"] += churn
    table["customer_id"] = [f"C{number:06}" for number in range(12_000)]
    table["joined"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, 12_000), "D")
    table["cancelled_on"] = (table["joined"] + pd.Timedelta(30, "D")).where(churn)
    table["refund"] = np.where(churn, rng.random(12_000).round(2), np.nan)
    table.assign(churn=churn).to_csv(tmp_path / "export.csv", index=False)

    arguments = (tmp_path / "export.csv", "--model", "logistic", "--time", "joined")
    recommendation, lines = run_recommend_json(cli, *arguments), cli("recommend", *arguments).out.splitlines()
    assert set(recommendation["suspects"]) == {"cancelled_on", "refund"}
    assert set(recommendation["set_aside"]) == {"cancelled_on", "customer_id"}
    assert recommendation["suspect_scores"]["with"] > 0.99
    assert 0.6 < recommendation["suspect_scores"]["without"] < 0.8
    assert any("stratified" in warning for warning in recommendation["warnings"])
    assert lines[0].startswith("Check first for possible target leakage")
    assert "refund" not in recommendation["advice"][0]["columns"]


def test_select_keeps_rows_keys_and_values(cli, planted, tmp_path):
    X, y = planted
    table = X.assign(id=[f"{row:05}" for row in range(300)], label=y.mask(y.index == 3))
    table.to_csv(tmp_path / "in.csv", index=False)
    outcome = cli(
        "select", tmp_path / "in.csv", "-o", tmp_path / "out.csv", "--model", "knn", "--no-measure", "--keep", "id"
    )
    assert outcome.status == 0, outcome.err
    source, written = (pd.read_csv(tmp_path / name, dtype=str) for name in ("in.csv", "out.csv"))
    pd.testing.assert_frame_equal(written, source[["c7", "c31", "id", "label"]])


@pytest.mark.parametrize(
    "arguments", [("--selector", "mrmr", "-k", 5, "--no-measure"), ("--model", "knn", "-k", 0.125)]
)
def test_select_takes_a_selector_or_a_size(cli, planted_csv, tmp_path, arguments):
    assert cli("select", planted_csv, "-o", tmp_path / "out.parquet", *arguments).status == 0
    names = set(pd.read_parquet(tmp_path / "out.parquet"))
    assert len(names) == 6 if "--selector" in arguments else len(names) <= 6
    assert {"c7", "c31", "label"} <= names


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_report_script_reproduces_selected_columns(cli, planted, tmp_path, capsys):
    X, y = planted
    options = "--model", "knn,tree,logistic", "--no-measure"
    hostile_name = '</pre><img src=x> $a_"'
    X.rename(columns={"c7": hostile_name}).assign(**{"it's": y}).to_csv(tmp_path / "a'b.csv", index=False)
    recommendation = run_recommend_json(
        cli, tmp_path / "a'b.csv", "--target", "it's", *options, "--report", tmp_path / "advice.html"
    )
    page = (tmp_path / "advice.html").read_text(encoding="utf-8")
    assert "<img" not in page
    assert not re.search(r'(src|href)="http', page)
    scripts = dict(re.findall(r"<h2>For ([\w-]+)</h2>.*?<pre[^>]*><code>(.*?)</code>", page, re.DOTALL))
    for advice in recommendation["advice"]:
        exec(html.unescape(scripts[advice["model"]]), {})
        assert capsys.readouterr().out.strip() == str(advice["columns"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("recommend", "my tabel.csv"), "my table.csv"),
        (("recommend", "my table.csv", "--target", "lable"), "Did you mean 'label'"),
        (("recommend", "my table.csv", "--target", "c1", "--model", "logistic"), "regression"),
        (("recommend", "my table.csv", "--model", "lightgmb"), "Did you mean 'lightgbm'"),
        (("recommend", "my table.csv", "--report", "my table.csv"), "never overwritten"),
        (("recommend", "my table.csv", "--report", "advice.pdf"), ".html"),
        (("select", "my table.csv", "-o", "my table.csv"), "my table.csv"),
        (("select", "my table.csv", "-o", "out.csv", "--selector", "mrnr"), "Did you mean 'mrmr'"),
        (("select", "my table.csv", "-o", "out.csv", "--selector", "anova", "-k", "0"), "A size is"),
    ],
)
def test_invalid_input_prints_error_and_modifies_no_file(cli, planted_csv, monkeypatch, arguments, message):
    monkeypatch.chdir(planted_csv.parent)
    before = planted_csv.read_bytes()
    outcome = cli(*arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert (list(planted_csv.parent.iterdir()), planted_csv.read_bytes()) == ([planted_csv], before)


@pytest.mark.parametrize("name", ["sonar", "credit-g"])
def test_real_datasets_get_advice_for_every_model(cli, shared, tmp_path, name):
    pd.read_parquet(shared / "corpus" / "data" / f"{name}.parquet").to_csv(tmp_path / "table.csv", index=False)
    recommendation = run_recommend_json(cli, tmp_path / "table.csv", "--no-measure")
    assert len(recommendation["advice"]) == 8
    for advice in recommendation["advice"]:
        assert (advice["verdict"] == "no-gain") == (advice["columns"] == recommendation["features"])
        assert advice["interval"][0] <= advice["expected_gain"] <= advice["interval"][1]


def test_report_path_symlinked_to_output_is_rejected(cli, planted_csv, tmp_path):
    out, report = tmp_path / "out.csv", tmp_path / "advice.html"
    report.symlink_to(out)
    outcome = cli("select", str(planted_csv), "-o", str(out), "--report", str(report))
    assert outcome.status == 2 and "would overwrite" in outcome.err and not out.exists()


def test_help_imports_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "fsmeta", "recommend", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "fsmeta.advise.request" in imports
    assert not re.search(r"\| +(numpy|pandas|sklearn|numba|matplotlib)$", imports, re.MULTILINE)
