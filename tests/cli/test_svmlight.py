import gzip
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from tests.sparse_tables import SIGNAL_COUNT, make_sparse_table

X, Y = make_sparse_table()
UNMEASURED = ("--model", "logistic", "--selector", "anova", "-k", SIGNAL_COUNT, "--no-measure", "--jobs", 1)


@pytest.fixture(autouse=True)
def write_training_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dump_svmlight_file(X / 8, Y, "train.svm", zero_based=False, query_id=np.arange(len(Y)) // 3)


def test_select_and_apply_keep_indices_values_and_queries(cli, monkeypatch):
    assert cli("select", "train.svm", "-o", "out.svm", "--save", "selection.json", *UNMEASURED).status == 0
    selected, y, queries = load_svmlight_file("out.svm", zero_based=False, query_id=True)
    np.testing.assert_array_equal(selected.toarray(), X[:, :SIGNAL_COUNT].toarray() / 8)
    np.testing.assert_array_equal([y, queries], [Y, np.arange(len(Y)) // 3])

    with Path("train.svm").open() as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        assert cli("apply", "selection.json", "-", "-o", "again.svm").err == ""
    assert Path("again.svm").read_text() == Path("out.svm").read_text()

    Path("new.svm.gz").write_bytes(gzip.compress(b"1 2:0.25 3:1\n0 1:4\n"))  # It lacks the higher indices.
    assert cli("apply", "selection.json", "new.svm.gz", "-o", "new.csv").status == 0
    assert pd.read_csv("new.csv").to_numpy().tolist() == [[0, 0.25, 1, 0, 0, 0, 1], [4, 0, 0, 0, 0, 0, 0]]


def test_recommend_scores_a_test_file_and_writes_a_report(cli, monkeypatch):
    monkeypatch.setattr("fsmeta.selectors.relevance.discovery.SCREENED_COLUMNS", 10)
    test_table, test_labels = make_sparse_table(seed=1, width=50)
    dump_svmlight_file(test_table / 8, test_labels, "test.svm", zero_based=False)
    options = ("--model", "logistic", "--goal", "relevant", "--no-measure", "--json", "--report", "advice.html")
    answer = json.loads(cli("recommend", "train.svm", "--test", "test.svm", *options).out)
    assert (answer["group_column"], answer["advice"][0]["measured"]["score"] > 0.85) == ("qid", True)
    assert "screened out are not listed" in Path("advice.html").read_text()


def test_input_or_output_beyond_a_limit_is_refused(cli, planted_csv):
    assert "needs more than 0.8GB" in cli("recommend", "train.svm", "--memory", "701MB").err
    assert "only the columns of an svmlight file" in cli("select", planted_csv, "-o", "out.svm").err
    Path("wide.svm").write_text("0 1:1 100000:1\n1 2:1\n" * 300)
    result = cli("select", "wide.svm", "-o", "out.csv", "--selector", "none", "--model", "logistic", "--no-measure")
    assert (result.status, ".svmlight stays sparse" in result.err, Path("out.csv").exists()) == (2, True, False)
