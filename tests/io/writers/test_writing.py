"""Column export keeps all rows and values, never overwrites an input, and writes no formulas."""

import csv
import datetime
import gzip
import os

import pandas as pd
import pyarrow.parquet as pq
import pytest

from fsmeta.data.sources import load, load_with_source_table
from fsmeta.exceptions import InputError
from fsmeta.io.options import ReadOptions
from fsmeta.io.writers import output
from fsmeta.io.writers.output import check_output, write_columns

ROWS = [
    ["id", "größe", "skip", "=note", "long", "class"],
    ["007", "1,50", "1", "=1+1", "12345678901234567890", "a"],
    ["008", "NA", "2", '"x;y"', "9007199254740993", "a"],
    ["009", "0,30000000000000004", "3", " padded ", "1", ""],
    ["010", "1.002,5", "4", "<r>é</r>", "2", "b"],
    ["011", "-3", "6", "", "3", "b"],
]
SELECTED = ["class", "id", "größe", "=note", "long"]


def format_csv(rows):
    return "".join(";".join(row) + "\r\n" for row in rows)


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "in.csv"
    path.write_bytes(format_csv(ROWS).encode("cp1252"))
    return path


def export_columns(source, name, columns=SELECTED, **options):
    write_columns(load_with_source_table(source, ReadOptions(**options))[1], columns, source.parent / name)
    return source.parent / name


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
def test_csv_to_csv_changes_no_byte(source, encoding):
    source.write_bytes(format_csv(ROWS).encode(encoding))
    expected = format_csv([row[:2] + row[3:] for row in ROWS]).encode(encoding)
    assert export_columns(source, "out.csv").read_bytes() == expected
    assert gzip.decompress(export_columns(source, "out.csv.gz").read_bytes()).decode(encoding) == expected.decode(
        encoding
    )


def test_csv_to_parquet(source):
    assert pq.read_table(export_columns(source, "out.parquet", [*SELECTED, "skip"])).to_pydict() == {
        "id": ["007", "008", "009", "010", "011"],
        "größe": [1.5, None, 0.30000000000000004, 1002.5, -3],
        "skip": [1, 2, 3, 4, 6],
        "=note": ["=1+1", "x;y", " padded ", "<r>é</r>", None],
        "long": [row[4] for row in ROWS[1:]],
        "class": ["a", "a", None, "b", "b"],
    }


def test_worksheet_stores_text_as_strings(source):
    openpyxl = pytest.importorskip("openpyxl")
    sheet = openpyxl.load_workbook(export_columns(source, "out.xlsx")).active
    assert not [cell for row in sheet for cell in row if cell.data_type == "f"]
    assert [[cell.value for cell in column] for column in sheet.columns][:3] == [
        ["id", "007", "008", "009", "010", "011"],
        ["größe", 1.5, None, 0.30000000000000004, 1002.5, -3],
        ["=note", "=1+1", "x;y", " padded ", "<r>é</r>", None],
    ]


@pytest.mark.parametrize("kind", ["parquet", "xlsx"])
def test_text_from_other_formats_is_escaped_in_csv(tmp_path, kind):
    notes = ["=1+1", "@sum", "-2+3", "+a", "-5", "one\rtwo"]
    frame = pd.DataFrame({"=x": [-1.5, 2, 3, 4, 5, 1e-7], "note": notes, "class": list("aaabbb")})
    source = tmp_path / f"in.{kind}"
    if kind == "parquet":
        frame.astype({"note": "category"}).to_parquet(source)
    else:
        frame.to_excel(source, index=False, engine_kwargs={"options": {"strings_to_formulas": False}})
    with export_columns(source, "out.csv", ["=x", "note"]).open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=x", "note"]
    assert [float(row[0]) for row in rows] == frame["=x"].tolist()
    assert [row[1] for row in rows] == ["'=1+1", "'@sum", "'-2+3", "'+a", "-5", "one\rtwo"]


def test_workbook_keeps_all_digits(tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    values = [0.1234567890123456, 0.30000000000000004, 5e-324, 1.7976931348623157e308]
    pd.DataFrame({"x": values, "n": [1, 2, 3, 5], "class": list("aabb")}).to_parquet(tmp_path / "in.parquet")
    sheet = openpyxl.load_workbook(export_columns(tmp_path / "in.parquet", "out.xlsx", ["x"])).active
    assert [cell.value for cell in sheet["A"][1:]] == values


def test_types_round_trip(tmp_path):
    frame = pd.DataFrame(
        {
            "day": pd.date_range("2024-01-01 10:30", periods=4),
            "n": pd.array([1, None, 3, 7], dtype="Int16"),
            "ok": [True, False, True, False],
            "class": pd.Categorical(list("aabb")),
        }
    )
    frame.to_parquet(tmp_path / "in.parquet")
    original = pq.read_table(tmp_path / "in.parquet")
    assert pq.read_table(export_columns(tmp_path / "in.parquet", "out.parquet", frame)).equals(original)
    workbook = export_columns(export_columns(tmp_path / "in.parquet", "out.xlsx", frame), "again.xlsx", frame)
    restored = pq.read_table(export_columns(workbook, "back.parquet", frame)).to_pydict()
    assert restored == original.to_pydict()
    assert restored["day"][0] == datetime.datetime(2024, 1, 1, 10, 30)


def test_transposed_table_keeps_its_sample_names(tmp_path):
    (tmp_path / "in.csv").write_text("gene,s1,s2,s3,s4,s5\nA,1.0,2,3,4,5\nB,5,3,1,2,2\n")
    (tmp_path / "labels.csv").write_text("name,kind\ns4,y\ns3,y\ns2,x\ns1,x\n")
    options = {"transpose": True, "labels": str(tmp_path / "labels.csv")}
    out = export_columns(tmp_path / "in.csv", "out.csv", ["A", "kind"], **options)
    assert out.read_text() == "sample,A,kind\ns1,1.0,x\ns2,2,x\ns3,3,y\ns4,4,y\ns5,5,\n"
    with pytest.raises(InputError, match="never overwritten"):
        check_output(tmp_path / "labels.csv", tmp_path / "in.csv", ReadOptions(**options))


def test_bundled_dataset_round_trips(tmp_path):
    dataset, source_table = load_with_source_table("sklearn:iris")
    write_columns(source_table, dataset.roles, tmp_path / "iris.tsv")
    assert load(tmp_path / "iris.tsv").checksum == dataset.checksum


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_input_is_never_overwritten(source, link):
    link(source, source.parent / "link.csv")
    for name in ("in.csv", "link.csv", f"../{source.parent.name}/in.csv"):
        with pytest.raises(InputError, match="never overwritten"):
            check_output(source.parent / name, source)
        with pytest.raises(InputError, match="never overwritten"):
            export_columns(source, name)
    assert source.read_bytes() == format_csv(ROWS).encode("cp1252")


@pytest.mark.parametrize(
    ("name", "message"), [("out.doc", "format"), (".", "directory"), ("in.csv/x.csv", "not a directory")]
)
def test_invalid_output_path_raises(source, name, message):
    with pytest.raises(InputError, match=message):
        check_output(source.parent / name, source)


def test_failed_write_keeps_existing_file(source, monkeypatch):
    def write_partially(columns, path, *_):
        path.write_text("half")
        raise OSError("disk full")

    (source.parent / "out.csv").write_text("old")
    monkeypatch.setattr(output, "write_text", write_partially)
    with pytest.raises(OSError, match="disk full"):
        export_columns(source, "out.csv")
    assert {path.name for path in source.parent.iterdir()} == {"in.csv", "out.csv"}
    assert (source.parent / "out.csv").read_text() == "old"
