"""Codes, units, durations and markers in text cells; merged and stray cells; published expression matrices."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

from fsmeta.data.build import build_dataset
from fsmeta.data.sources import load
from fsmeta.io.options import ReadOptions
from fsmeta.io.source_table import read_source_table

AGES = list(range(18, 78))


@pytest.fixture
def read_column(tmp_path):
    def read_cells(cells, name="x", **options):
        pd.DataFrame({name: cells, "n": range(len(cells))}).to_csv(tmp_path / "t.csv", index=False)
        notes = []
        table = read_source_table(tmp_path / "t.csv", [name], ReadOptions(header=1, **options), notes)
        return [None if pd.isna(value) else value for value in table.frame[name]], " ".join(notes)

    return read_cells


@pytest.mark.parametrize(
    ("cells", "expected", "note"),
    [
        (["072", *AGES], [72, *AGES], "leading zeros"),
        (["18 kg", "1,018.5kg", "n/a", "-2 KG", "7"], [18, 1018.5, None, -2, 7], "'x' in "),
        (["USD 40523.23", "USD 5", ""], [40523.23, 5, None], "'x' in USD"),
        (["1 year", "2 years", "10 years"], [1, 2, 10], "one unit"),
        (["1,5 °C", "20,25 °C"], [1.5, 20.25], "'x' in °C"),
        (["0:37:00", "36:00:01", "1 day, 0:00:02", "-1 day, 23:00:00"], [2220, 129601, 86402, -3600], "seconds"),
        (["5%", "12.5 %"], [0.05, 0.125], "fractions"),
        (["+5", "-3", "2"], [5, -3, 2], ""),
        (["1.10", "1.20", "1.25"], [1.1, 1.2, 1.25], ""),
        (["Lyon", "NA", "Graz", "?"], ["Lyon", None, "Graz", None], "'?', 'NA' as a missing value"),
        (["AA", "AB", "NA", "BB"], ["AA", "AB", None, "BB"], "'NA' as a missing value"),
        (["TRUE", "NA", "FALSE"], [True, None, False], "'NA' as a missing value"),
    ],
)
def test_cells_are_converted_and_reported(read_column, cells, expected, note):
    values, notes = read_column(cells)
    assert values == expected and note in notes and bool(note) == bool(notes)


@pytest.mark.parametrize(
    ("cells", "note"),
    [
        (["02134", *map(str, range(10000, 10200))], "leading zeros"),
        (["+15550100", "+15550101"], "plus sign"),
        (["1.1", "1.10", "1.2"], "trailing zeros"),
        (["EU", "NA", "APAC"], "'NA' was read as a category"),
        (["NA", "DE", "FR"], "'NA' was read as a category"),
        (["18 kg", "40 lb", "7 kg"], "units differ"),
        (["$5", "€6", "$7"], "currency differs"),
        (["Store 1", "Store 2"], ""),
        (["12B", "14B"], ""),
    ],
)
def test_codes_stay_text(read_column, cells, note):
    values, notes = read_column(cells)
    assert values == cells and note in notes and bool(note) == bool(notes)


def test_missing_option_overrules_na_as_a_category(read_column):
    assert read_column(["EU", "NA", "APAC"], missing=["NA"])[0] == ["EU", None, "APAC"]


def test_na_among_class_codes_is_unlabeled(tmp_path):
    (tmp_path / "t.csv").write_text("x,class\n1,ALL\n5,ALL\n2,AML\n4,AML\n3,NA\n3,NA\n")
    assert load(tmp_path / "t.csv").classes == ["ALL", "AML"]


def test_possible_serial_dates_are_reported(read_column):
    assert "may be spreadsheet dates" in read_column(list(range(45000, 45100, 5)), "seen")[1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("first", ["# visits", "%", "$", "(n)", "€"])
def test_text_that_starts_with_a_symbol(tmp_path, first, encoding):
    (tmp_path / "t.csv").write_text(f"{first},Größe,class\n1,7,a\n5,3,a\n2,4,b\n9,4,b\n", encoding)
    assert load(tmp_path / "t.csv").columns.names == [first, "Größe"]


@pytest.mark.parametrize("table", ["x,tags,class\n1,a;b,p\n5,c;d,q\n", "x;tags;class\n1,0;a,b;p\n5,0;c,d;q\n"])
def test_delimiter_of_a_short_table_with_a_title(tmp_path, table):
    (tmp_path / "t.csv").write_text(f"Report\nExported today\n\n{table}")
    assert read_source_table(tmp_path / "t.csv", ["x"], ReadOptions(), []).frame["x"].tolist() == [1, 5]


def test_stray_line_above_a_headerless_table_is_reported(tmp_path):
    (tmp_path / "t.csv").write_text("exported\n1.5,2.5,a\n3.5,1.5,a\n2.5,0.5,b\n4.5,6.5,b\n")
    assert "The table starts on line 2; the lines above it were skipped." in load(tmp_path / "t.csv").notes


def test_wide_text_table_equals_column_by_column_conversion(tmp_path):
    cells = np.random.default_rng(0).choice(["AA", "AB", "BB", "Lyon", "LYON", None], (12, 120))
    frame = pd.DataFrame(cells).add_prefix("rs").assign(empty=None, x=np.arange(12) % 5, label=["a", "b"] * 6)
    frame.to_csv(tmp_path / "t.csv", index=False)
    dataset = load(tmp_path / "t.csv")
    expected = build_dataset(frame.astype(dict.fromkeys(frame.columns[:120], "category")), "frame")
    assert (dataset.checksum, dataset.columns.levels) == (expected.checksum, expected.columns.levels)


def test_merged_cells_and_durations(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["A merged title"])
    workbook.active.append(["city", "duration", "x", "label"])
    for index in range(8):
        workbook.active.append([["Lyon", "Graz"][index // 4], datetime.timedelta(hours=index**2), index % 3, index % 2])
    workbook.active.append(["Source: a merged footnote"])
    for cell_range in ("A1:D1", "A3:A6", "A7:A10", "A11:D11"):
        workbook.active.merge_cells(cell_range)
    workbook.save(tmp_path / "t.xlsx")
    dataset = load(tmp_path / "t.xlsx")
    frame = dataset.columns.to_frame()
    assert frame.city.tolist() == ["Lyon"] * 4 + ["Graz"] * 4
    assert frame.duration.tolist() == [3600 * index**2 for index in range(8)]
    assert "The value of each merged cell fills its range (2 ranges)." in dataset.notes


@pytest.mark.parametrize("address", ["Z5000", "XFD1048576"])
def test_stray_cell_on_another_sheet(tmp_path, address):
    workbook = openpyxl.Workbook()
    workbook.active["A1"], workbook.active[address] = "Notes", "x"
    sheet = workbook.create_sheet("data")
    for row in [["x", "class"], [1, "a"], [5, "a"], [2, "b"], [7, "b"]]:
        sheet.append(row)
    workbook.save(tmp_path / "t.xlsx")
    dataset = load(tmp_path / "t.xlsx")
    assert dataset.columns.values[:, 0].tolist() == [1, 5, 2, 7] and "'Sheet'" in dataset.notes[0]


GENES = pd.DataFrame(np.random.default_rng(0).integers(-200, 200, (30, 6))).add_prefix("S").add_prefix("P", axis=0)


def to_tsv(frame):
    return frame.to_csv(sep="\t", index_label="ID_REF", lineterminator="\n")


def interleave_columns(name, value):
    return pd.concat([GENES[[sample]].assign(**{name: value}) for sample in GENES], axis=1)


MATRICES = {
    "calls": to_tsv(interleave_columns("call", "P")),
    "p-values": to_tsv(interleave_columns("Detection", 0.5)),
    "annotations": to_tsv(
        GENES[[]].assign(**dict.fromkeys("abcdefgh", "text"), Length=7, locus=[1] * 29 + ["X"]).join(GENES)
    ),
    "gct": "#1.2\n30\t6\n" + to_tsv(GENES[[]].assign(Description="na na").join(GENES)),
    "geo": '!Series_title\t"A 5" title"\n\n'
    + ("!Sample_title" + '\t"liver"' * 6 + "\n") * 250
    + f"!series_matrix_table_begin\n{to_tsv(GENES)}!series_matrix_table_end\n",
    "sample rows": "tissue" + "\tliver" * 6 + "\nbatch" + "\t1" * 6 + "\n" + to_tsv(GENES),
}


@pytest.mark.parametrize("name", MATRICES)
def test_published_expression_matrix(tmp_path, name):
    (tmp_path / "genes.txt").write_text(MATRICES[name])
    pd.DataFrame({"sample": GENES.columns, "kind": list("aaabbb")}).to_csv(tmp_path / "labels.csv", index=False)
    options = ReadOptions(transpose=True, labels=str(tmp_path / "labels.csv"))
    dataset = load(tmp_path / "genes.txt", options)
    assert (dataset.columns.names, dataset.y.tolist()) == (GENES.index.tolist(), [0, 0, 0, 1, 1, 1])
    np.testing.assert_array_equal(dataset.columns.values, GENES.T)
    assert "kipped" in dataset.notes[0] and "not in the labels" not in str(dataset.notes)
