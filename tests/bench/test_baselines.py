"""`--baselines`: a selector joins the stored results of a study."""

import pandas as pd

from fsmeta import load_results

STUDY = """
datasets = ["small", "large"]
selectors = ["anova", {name = "mrmr", task = "regression"}]
sizes = [2]
models = ["naive-bayes", {name = "linear", task = "regression"}]
splits = {folds = 3}
"""


def test_equal_tables_reuse_stored_results_and_others_are_computed_again(cli, tmp_path, data_directory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study.toml").write_text(STUDY)
    assert "12 results computed" in cli("bench", "study.toml", "--data", data_directory, "--jobs", 1).out
    (tmp_path / "other").mkdir()
    pd.read_parquet(data_directory / "small.parquet").to_csv("other/small.csv", index=False)
    pd.read_parquet(data_directory / "large.parquet").iloc[1:].to_csv("other/large.csv", index=False)

    options = ("--data", "other", "--baselines", "results", "--selectors", "variance", "--out", "mine", "--jobs", 1)
    out = cli("bench", "study.toml", *options).out
    assert "12 results computed (0 failed), 6 reused" in out and "splits or encoding: large." in out
    assert load_results("mine").groupby("selector").size().to_dict() == {"anova": 6, "none": 6, "variance": 6}
    assert len(load_results("results")) == 12
    assert "0 results computed" in cli("bench", "study.toml", *options).out
