"""`apply` and `--test` read a file as the training file was read, unless it has another dialect."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import fsmeta
from fsmeta.data.sources import load
from fsmeta.data.test_set import load_test_set
from fsmeta.io.options import ReadOptions

ROWS = [
    f"{2 + i % 5}.{100 + i};{('01234', '10001', '20002')[i % 3]};{('Łódź', 'Plzeň')[i // 20]};{i % 2}"
    for i in range(40)
]
TRAINING_TEXT = "\n".join(["amount;zip;city;y", *ROWS])
EXPECTED = {"amount": [2127, 987], "zip": ["10001", "20002"], "city": ["Łódź", "Plzeň"], "y": [0, 1]}
SAME_DIALECT = "amount;zip;city;y\n2.127;10001;Łódź;0\n987;20002;Plzeň;1\n"
NEW_FILES = {
    "same dialect": SAME_DIALECT.encode("cp1250"),
    "utf-8": SAME_DIALECT.encode(),
    "utf-16 with tabs": SAME_DIALECT.replace(";", "\t").encode("utf-16"),
    "title and upper case": ("Export\n\n" + SAME_DIALECT.replace("amount;zip", "AMOUNT;Zip")).encode("cp1250"),
    "spaces": SAME_DIALECT.replace(";", "; ").encode(),
    "decimal points": "amount,zip,city,y\n2127.000,10001,Łódź,0\n987.0,20002,Plzeň,1\n".encode(),
    "parquet": pd.DataFrame(EXPECTED).astype({"zip": int}).to_parquet(),
}


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def select_all(cli, source, *options):
    selection = "--selector", "anova", "-k", "1.0", "--no-measure"
    result = cli("select", source, "-o", "train.parquet", "--save", "s.json", *selection, *options)
    assert result.status == 0, result.err


@pytest.mark.parametrize("name", NEW_FILES)
def test_options_and_column_types_are_inherited(cli, name):
    Path("train.csv").write_text(TRAINING_TEXT, "cp1250")
    Path("new").write_bytes(NEW_FILES[name])
    select_all(cli, "train.csv", "--decimal", ",", "--encoding", "cp1250", "--delimiter", ";", "--header", 1)
    assert cli("apply", "s.json", "new", "-o", "new.parquet").err == ""
    assert pq.read_table("new.parquet").to_pydict() == EXPECTED
    assert pq.read_schema("new.parquet").field("amount") == pq.read_schema("train.parquet").field("amount")

    options = ReadOptions(decimal=",", encoding="cp1250", delimiter=";", header=1)
    features, _ = load_test_set(load("train.csv", options), "new", options, notes=[])
    assert features.to_frame().assign(y=[0, 1]).to_dict("list") == EXPECTED


def test_detected_decimal_marks_and_date_order_are_inherited():
    rows = [f"{i},5;{i}.25;{i % 28 + 1}/03/2024;{i % 2}" for i in range(40)]
    Path("train.csv").write_text("\n".join(["comma;point;day;y", *rows]))
    Path("new.csv").write_text("comma;point;day;y\n1,125;1.125;01/04/2024;0\n1.000;2.125;02/04/2024;1\n")
    options = ReadOptions(keep=["day"])
    features, _ = load_test_set(load("train.csv", options), "new.csv", options)
    days = [pd.Timestamp(day).timestamp() for day in ("2024-04-01", "2024-04-02")]
    assert features.values.T.tolist() == [[1.125, 1000], [1.125, 2.125], days]


def test_transformer_reads_text_cells_as_the_file_was_read(cli):
    rows = [
        f"{50 + i} kg,{('007', '012')[i // 2 % 2]},{('a', 'b', '?')[i % 3]},{(i, -200.0)[i % 4 == 0]},{i % 2}"
        for i in range(60)
    ]
    Path("train.csv").write_text("\n".join(["weight,code,kind,dose,y", *rows]))
    select_all(cli, "train.csv", "--missing", "-200", "--no-group", "--keep", "weight")
    selector, frame = fsmeta.load_selection("s.json"), pd.read_csv("train.csv")
    with warnings.catch_warnings(action="error"):
        pd.testing.assert_frame_equal(selector.transform(frame), frame.drop(columns="y"))
    with pytest.warns(fsmeta.FsmetaWarning, match="'weight' has shifted"):
        selector.transform(frame.assign(weight="1" + frame["weight"]))


def test_ambiguous_comma_in_another_dialect_is_an_error(cli):
    Path("train.csv").write_text(TRAINING_TEXT.replace(";", ","))
    Path("new.csv").write_text(SAME_DIALECT.replace(".", ","))
    select_all(cli, "train.csv")
    assert "Specify the decimal mark" in cli("apply", "s.json", "new.csv", "-o", "out.csv").err


def test_unusual_delimiter_is_inherited(cli):
    Path("train.csv").write_text(TRAINING_TEXT.replace(";", "~"))
    Path("new.csv").write_text(SAME_DIALECT.replace(";", "~"))
    select_all(cli, "train.csv", "--delimiter", "~", "--decimal", ",")
    assert cli("apply", "s.json", "new.csv", "-o", "new.parquet").status == 0
    assert pq.read_table("new.parquet").to_pydict() == EXPECTED


def test_name_that_differed_only_in_case_is_no_substitute(cli):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["t", "T"])
    frame.assign(y=frame["t"] > 0).to_csv("train.csv", index=False)
    frame[["T"]].assign(other=1).to_csv("new.csv", index=False)
    select_all(cli, "train.csv", "-k", 1)
    assert "lacks these selected columns: 't'" in cli("apply", "s.json", "new.csv", "-o", "out.csv").err


@pytest.mark.parametrize("empty_row", ["", ";;;"])
def test_empty_rows_are_counted(cli, empty_row):
    Path("train.csv").write_text(TRAINING_TEXT)
    Path("new.csv").write_text(SAME_DIALECT.replace("\n987", f"\n{empty_row}\n987") + "\n\n")
    select_all(cli, "train.csv", "--decimal", ",")
    assert "Skipped 1 empty row, on line 3." in cli("apply", "s.json", "new.csv", "-o", "out.csv").out


def test_features_that_an_svmlight_file_omits_are_zero():
    Path("train.svm").write_text("".join(f"{i % 2} 0:{i % 3} 1:{i}.5 2:{i % 5} 3:{i % 7}\n" for i in range(40)))
    Path("test.svm").write_text("0 1:1.25\n1 1:2.25\n")
    assert load_test_set(load("train.svm"), "test.svm")[0].values.tolist() == [[0, 1.25, 0, 0], [0, 2.25, 0, 0]]
