import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import fsmeta

SELECT_TWO = ("--selector", "anova", "-k", 2, "--no-measure")


@pytest.fixture
def table(planted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = planted
    table = X.assign(id=[f"{row:05}" for row in range(300)], label=y)
    table[:200].to_csv("train.csv", index=False)
    return table


def read_text_frame(path, **options):
    return pd.read_csv(path, dtype=str, **options)


def test_selection_is_carried_to_reordered_and_unlabeled_rows(cli, table):
    assert cli("select", "train.csv", "-o", "train-out.csv", "--save", "s.json", *SELECT_TWO).status == 0
    assert json.loads(Path("s.json").read_text())["columns"] == ["c7", "c31"]
    table[200:].iloc[:, ::-1].to_csv("test.csv", index=False)
    table[200:].drop(columns="label").to_parquet("new.parquet", index=False)
    expected = read_text_frame("test.csv")

    assert cli("apply", "s.json", "test.csv", "-o", "test-out.csv").status == 0
    pd.testing.assert_frame_equal(read_text_frame("test-out.csv"), expected[list(read_text_frame("train-out.csv"))])
    assert cli("apply", "s.json", "new.parquet", "-o", "new.csv", "--keep", "id").status == 0
    pd.testing.assert_frame_equal(read_text_frame("new.csv"), expected[["c7", "c31", "id"]])


def test_file_of_format_1_applies(cli, table):
    shutil.copy(Path(__file__).parent / "format1" / "selection.json", "s.json")
    assert cli("apply", "s.json", "train.csv", "-o", "out.csv").status == 0
    assert list(read_text_frame("out.csv")) == ["c7", "c31", "label"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"columns": ["c7", "absent"]}, "lacks these selected columns: 'absent'"),
        ({"format": 3}, "Upgrade fsmeta"),
        ({"columns": "c7"}, "no selection file"),
    ],
)
def test_unusable_selection_is_an_error_and_writes_nothing(cli, table, changes, message):
    content = json.loads((Path(__file__).parent / "format1" / "selection.json").read_text())
    Path("s.json").write_text(json.dumps(content | changes))
    outcome = cli("apply", "s.json", "train.csv", "-o", "out.csv")
    assert (outcome.status, message in outcome.err, Path("out.csv").exists()) == (2, True, False)


def test_shifted_columns_without_a_header_are_refused(cli, table):
    features = table.filter(regex=r"^c\d")
    features.join(table["label"]).iloc[:, ::-1].to_csv("train.csv", index=False, header=False)
    features.iloc[:, ::-1].to_csv("new.csv", index=False, header=False)
    options = ("--header", 0, "--target", "column_1", *SELECT_TWO)
    assert cli("select", "train.csv", "-o", "out.csv", "--save", "s.json", *options).status == 0
    assert "matched by position" in cli("apply", "s.json", "new.csv", "-o", "new-out.csv").err


def test_changed_column_is_a_warning_on_standard_error(cli, table):
    shutil.copy(Path(__file__).parent / "format2" / "selection.json", "s.json")
    table[200:].to_csv("fresh.csv", index=False)
    table[200:].assign(c7=None).to_csv("empty.csv", index=False)
    assert cli("apply", "s.json", "fresh.csv", "-o", "out.csv").err == ""
    result = cli("apply", "s.json", "empty.csv", "-o", "out.csv")
    assert (result.status, result.err.startswith("Warning: Column 'c7' is empty")) == (0, True)
    assert read_text_frame("out.csv").shape == (100, 3)


@pytest.mark.parametrize("directory", ["format1", "format2"])
def test_each_format_loads_as_a_transformer(table, directory):
    selector = fsmeta.load_selection(Path(__file__).parent / directory / "selection.json")
    pd.testing.assert_frame_equal(selector.transform(table), table[["c7", "c31"]])
