"""Each CSV variant loads as the same dataset as the clean data, or raises an error that names the cause."""

import csv
import gzip
import io
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fsmeta.data import read_frame
from fsmeta.data.build import build_dataset
from fsmeta.data.sources import expand_source, load
from fsmeta.exceptions import InputError
from fsmeta.io import limits
from fsmeta.io.options import ReadOptions

rng = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "age": rng.integers(18, 80, 300),
        "income": rng.normal(40_000, 9000, 300).round(2),
        "visits": rng.integers(10, 9000, 300),
        "change": np.where(rng.random(300) < 0.1, np.nan, rng.normal(size=300).round(3)),
        "city": rng.choice(["Zürich", "São Paulo", "Paris, TX", "None"], 300),
        "member": rng.random(300) < 0.5,
        "class": rng.choice(["None", "mild", "severe"], 300),
    }
)
TEXT = CLEAN.to_csv(index=False, lineterminator="\n")
HEADER, BODY = TEXT.split("\n", 1)


def to_csv(frame=CLEAN, **dialect):
    return frame.to_csv(**{"index": False, "lineterminator": "\n", **dialect})


def format_numbers(thousands, decimal):
    marks = str.maketrans({",": thousands, ".": decimal})
    return CLEAN.assign(
        **{
            name: CLEAN[name].map(lambda number: f"{number:,}".translate(marks), na_action="ignore")
            for name in ("income", "visits", "change")
        }
    )


def insert_line(line, index=250):
    lines = TEXT.split("\n")
    return "\n".join([*lines[:index], line, *lines[index:]])


@pytest.fixture
def load_csv(tmp_path):
    def load_content(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load(path, ReadOptions(**options))

    return load_content


VARIANTS = {
    "clean": TEXT,
    "semicolons and decimal commas": to_csv(sep=";", decimal=","),
    "quoted decimal commas": to_csv(decimal=","),
    "tabs": to_csv(sep="\t"),
    "pipes": to_csv(sep="|"),
    "thousands commas": to_csv(format_numbers(",", ".")),
    "thousands points": to_csv(format_numbers(".", ","), sep=";"),
    "thousands spaces": to_csv(format_numbers("\N{NARROW NO-BREAK SPACE}", ","), sep=";"),
    "currency": to_csv(CLEAN.assign(income=CLEAN.income.map("${:,.2f}".format))),
    "accounting negatives": to_csv(CLEAN.assign(change=[f"({-x})" if x < 0 else x for x in CLEAN.change])),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "windows-1252": TEXT.encode("cp1252"),
    "utf-16": to_csv(sep="\t", lineterminator="\r\n").encode("utf-16"),
    "decomposed accents": TEXT.replace("ü", "u\N{COMBINING DIAERESIS}"),
    "old mac line ends": to_csv(lineterminator="\r"),
    "gzip": gzip.compress(TEXT.encode()),
    "title": f"Patients, 2024\n\n{TEXT}",
    "padded title": f"Patients;;;;;;\nExported:;today;;;;;\n;;;;;;\n{to_csv(sep=';', decimal=',')}",
    "separator hint": f"sep=;\n{to_csv(sep=';')}",
    "names of groups": f"Person,,Use,,,,\n{TEXT}",
    "units": f"{HEADER}\nyears,USD,,points,,,\n{BODY}",
    "empty rows": insert_line("\n,,,,,,\n   ") + "\n,,,,,,\n",
    "repeated header": insert_line(HEADER),
    "total and footnote": f"{TEXT}Total,1,2,3,,,\nSource: the clinic,,,,,,\n",
    "trailing delimiter": TEXT.replace("\n", ",\n"),
    "index of pandas": to_csv(index=True),
    "write.csv of R": to_csv(CLEAN.set_axis(range(1, 301)), index=True, na_rep="NA", quoting=csv.QUOTE_NONNUMERIC),
    "write.table of R": to_csv(index=True, index_label=False, sep=" ", na_rep="NA"),
    "spaces after commas": to_csv(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    **{f"missing as {token}": to_csv(na_rep=token) for token in ("?", "NA", "#N/A", "inf", "-Inf", "None", ".")},
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variant_equals_clean_dataset(load_csv, variant):
    assert load_csv(VARIANTS[variant]).checksum == build_dataset(CLEAN, "clean").checksum


def test_parsed_values_equal_source_values(tmp_path):
    (tmp_path / "t.csv").write_text(VARIANTS["thousands points"], encoding="utf-8")
    X, y = read_frame(tmp_path / "t.csv", drop=["member"])
    pd.testing.assert_frame_equal(X.astype({"city": str}), CLEAN.iloc[:, :5], check_dtype=False, check_index_type=False)
    assert y.tolist() == CLEAN["class"].tolist()


@given(
    st.lists(
        st.floats(allow_nan=False, allow_infinity=False, min_value=-1e30, max_value=1e30), min_size=6, max_size=20
    ),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), ("\t", ".")]),
)
def test_floats_round_trip(tmp_path_factory, numbers, dialect):
    frame = pd.DataFrame({"x": [*numbers, 0.5]}).assign(y=lambda frame: frame.index % 2)
    path = tmp_path_factory.getbasetemp() / "doubles.csv"
    frame.to_csv(path, index=False, sep=dialect[0], decimal=dialect[1])
    assert read_frame(path, keep=["x"])[0]["x"].tolist() == frame["x"].tolist()


@pytest.mark.parametrize("name", ["潮凉垮段", "15 ℃ ✅ №", "Рисе", "é"])
def test_utf_8_is_detected(load_csv, name):
    assert name in load_csv(f"{name},class\n1,a\n2,a\n3,b\n5,b\n").columns.names


def test_encoding_option(load_csv):
    data = "вес,class\n1,a\n2,a\n3,b\n5,b\n".encode("cp1251")
    assert any("--encoding" in note for note in load_csv(data).notes)
    assert load_csv(data, encoding="cp1251").columns.names == ["вес"]


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(VARIANTS["gzip"])))
    assert load("-").checksum == build_dataset(CLEAN, "clean").checksum


def test_headerless_file_keeps_first_row(load_csv):
    dataset = load_csv(BODY)
    assert (len(dataset.y), dataset.target) == (300, "column_7")
    assert len(load_csv(to_csv(CLEAN[["city", "class"]], header=False)).y) == 300


@pytest.mark.parametrize("names", [[0, 1, 2, 3], [900.5, 902.5, 904.5, "kind"], [2019, 2021, 2020, "outcome"]])
def test_numeric_column_names(load_csv, names):
    frame = CLEAN[["age", "income", "visits"]].assign(y=CLEAN.member.astype(int)).set_axis(names, axis=1)
    assert load_csv(to_csv(frame)).columns.names == [str(name) for name in names[:3]]


def test_header_option(load_csv):
    assert load_csv(f"a,b,c,d,e,f,g\n{TEXT}", header=2).checksum == load_csv(TEXT).checksum
    assert len(load_csv(f"1,2,3,4,5,True,None\n{BODY}", header=0).y) == 301


def test_duplicate_and_special_column_names(load_csv):
    dataset = load_csv(f'a,a,a.1,"x\ny, [z]",,=1+1,class\n{BODY}')
    assert dataset.columns.names == ["a", "a.2", "a.1", "x\ny, [z]", "Unnamed: 4", "=1+1"]


def test_ambiguous_decimal_mark_raises(load_csv):
    text = "x;class\n1.234;a\n2.500;a\n987;b\n3.000;b\n"
    with pytest.raises(InputError, match=r"Line 2, column 'x'.*'1\.234'.*--decimal"):
        load_csv(text)
    assert load_csv(text, decimal=",").columns.values[:, 0].tolist() == [1234, 2500, 987, 3000]
    assert load_csv(text, decimal=".").columns.values[:, 0].tolist() == [1.234, 2.5, 987, 3]


def test_text_in_numeric_column_raises_with_line_number(load_csv):
    text = insert_line('30,n.d.,5,0.1,"two\nlines",True,mild').replace("Zürich", '"Zü\nrich"', 1)
    with pytest.raises(InputError, match=r"Line 252, column 'income': 'n\.d\.'.*--missing"):
        load_csv(text)
    assert np.isnan(load_csv(text, missing=["n.d."]).columns.values[249, 1])
    assert "income" in load_csv(text, drop=["income"]).excluded_columns


def test_mostly_censored_measurement_raises(load_csv):
    with pytest.raises(InputError, match="--missing '<LOD'"):
        load_csv(to_csv(CLEAN.assign(income=CLEAN.income.astype(object).where(CLEAN.age < 40, "<LOD"))))


def test_unnamed_comment_column_is_not_the_target(load_csv):
    text = TEXT.replace("class", "outcome").replace("\n", ",\n").replace("mild,\n", "mild,check this\n", 1)
    assert load_csv(text).target == "outcome"


def test_infinities_are_reported(load_csv):
    assert "Infinite values are treated as missing in 'change'." in load_csv(VARIANTS["missing as inf"]).notes


@pytest.mark.parametrize("first", ["(checked)", "# checked, twice"])
def test_comments_are_skipped_and_reported(load_csv, first):
    dataset = load_csv(insert_line(f"\n{first}").replace("Zürich", '"Zürich\n"', 1) + "(300 rows affected)\n")
    assert dataset.checksum == load_csv(TEXT).checksum
    assert "Skipped a comment on line 253, 305." in dataset.notes


def test_numeric_missing_token(load_csv):
    assert load_csv(to_csv(na_rep="-999"), missing=["-999"]).checksum == load_csv(TEXT).checksum


def test_codes_are_categories(load_csv):
    dataset = load_csv(
        to_csv(CLEAN.assign(age=np.resize(["0", "1", "2", "3+"], 300), visits=np.resize(["007", "7"], 300)))
    )
    assert (dataset.columns.levels[0], dataset.columns.levels[2]) == (["0", "1", "2", "3+"], ["007", "7"])


def test_na_can_be_a_category(load_csv):
    text = to_csv(CLEAN.assign(city=np.resize(["NA", "EU", "AS"], 300)))
    assert load_csv(text, categorical=["city"]).columns.levels[4] == ["AS", "EU", "NA"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        ("x\n1\n2\n", "one column"),
        (insert_line("1,2,3"), "Line 251 has 3 cells"),
        (insert_line("30,1,5,5,0.1,Rome,True,mild"), "Line 251 has 8 cells"),
        (insert_line('30,1,5,0.1,Rome,True,"mild'), "Line 251 opens a quotation mark"),
        (insert_line('30,"1,5",5,0.1,Rome,True,mild'), "Line 251, column 'income'.*decimal mark"),
        (VARIANTS["gzip"][:-50], "incomplete gzip"),
        (b"PAR1\x15\x04", "incomplete Parquet"),
        (b"PK\x03\x04broken", "workbook"),
        (bytes(range(256)), "not text"),
    ],
    ids=range(11),
)
def test_invalid_file_raises_specific_error(load_csv, content, message):
    with pytest.raises(InputError, match=message):
        load_csv(content)


def test_size_limits(load_csv, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 1000)
    with pytest.raises(InputError, match="limit is 1,000"):
        load_csv(TEXT)
    monkeypatch.setattr(limits, "MAX_BYTES", len(TEXT) - 1000)
    for content in (TEXT, VARIANTS["gzip"]):
        with pytest.raises(InputError, match="exceeds the limit"):
            load_csv(content)


def test_directories_and_missing_files(tmp_path):
    with pytest.raises(InputError, match="holds no table"):
        expand_source(tmp_path)
    for name in ("b.CSV", "a.csv.gz", "README.md", "~$a.xlsx", ".hidden.csv"):
        (tmp_path / name).write_bytes(TEXT.encode())
    assert [load(file).name for file in expand_source(tmp_path)] == ["a", "b"]
    with pytest.raises(InputError, match="2 tables"):
        load(tmp_path)
    with pytest.raises(InputError, match=r"no file.*Did you mean.*a\.csv\.gz"):
        load(tmp_path / "a.cvs.gz")
