"""A study finds the datasets of its catalogue in --data, in a data package or on OpenML."""

import pandas as pd

from fsmeta.bench import Results
from fsmeta.data import read_frame
from tests.openml import content

CATALOGUE = """name,family,source,package,openml_id
remote,a,,,{id}
digits,b,,classification/digits,
private,c,a disk,,
"""
STUDY = """
catalogue = "catalogue.csv"
datasets = ["remote", "digits", "private"]
selectors = ["anova"]
sizes = [1]
models = ["naive-bayes"]
prepare = {max_rows = 100}
"""


def test_results_on_local_files_pair_with_the_tables_from_openml_and_packages(cli, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dataset_id = server.api.tasks[content.PLAIN][0]
    (tmp_path / "catalogue.csv").write_text(CATALOGUE.format(id=dataset_id))
    (tmp_path / "study.toml").write_text(STUDY)
    out = cli("fetch", "study.toml").out
    assert all(text in out for text in ("1 ready", "packages (1): digits", "their files (1): private"))

    (tmp_path / "data").mkdir()
    for name, source in (("remote", f"openml:{dataset_id}"), ("private", "sklearn:wine")):
        pd.concat(read_frame(source), axis=1).to_parquet(f"data/{name}.parquet")
    assert "In local files (2)" in cli("fetch", "study.toml", "--data", "data").out
    assert "30 results computed" in cli("bench", "study.toml", "--data", "data", "--jobs", 1).out

    options = ("--baselines", "results", "--selectors", "variance", "--offline", "--out", "mine", "--jobs", 1)
    result = cli("bench", "study.toml", *options)
    assert "10 results computed (0 failed), 20 reused" in result.out
    assert "Skipped private: It is not in --data" in result.err and "comes from a disk" in result.err
    assert Results("mine").datasets["family"].tolist() == ["a", "b", "c"]
