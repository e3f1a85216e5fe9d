import json
import re


def test_meta_model_trained_on_a_suite_gives_recommendations(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = ("--selectors", "anova,mrmr", "--sizes", 0.5, "--models", "knn", "--jobs", 1)
    assert cli("bench", "--suite", 99, *study).status == 0
    built = cli("meta", "build", "results", "--task", "classification", "--jobs", 1, "--offline")
    assert (built.status, bool(re.search("Left out|Exclud|Skipp", built.err))) == (0, False)
    assert cli("meta", "train", "meta-dataset", "--alone").status == 0

    (advice,) = json.loads(cli("recommend", "openml:12", "--meta-model", "meta-model", "--json").out)["advice"]
    assert advice["model"] == "knn"
    assert {option["selector"] for option in (advice, *advice["alternatives"])} <= {"none", "anova", "mrmr"}
