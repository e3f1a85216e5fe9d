"""Workbooks, separate label tables, Parquet, ARFF, bundled datasets and the format registry."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.io import arff as scipy_arff
from sklearn.datasets import load_wine

from fsmeta.data import read_frame
from fsmeta.data.sources import load
from fsmeta.exceptions import InputError
from fsmeta.io.options import ReadOptions
from fsmeta.io.readers import formats
from fsmeta.io.readers.arff import read_arff

rng = np.random.default_rng(0)
SAMPLES = [f"S{number:02}" for number in range(24)]
GENES = pd.DataFrame(rng.normal(8, 2, (40, 24)).round(3), [f"G{number}" for number in range(40)], SAMPLES)
LABELS = pd.DataFrame(
    {"sample": SAMPLES, "diagnosis": np.repeat(["normal", "tumor"], 12), "patient": [f"P{n // 2}" for n in range(24)]}
)


def write_workbook(path, **sheets):
    with pd.ExcelWriter(path, engine="xlsxwriter") as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
            writer.sheets[name].write(0, 1, "A title")
    return path


@pytest.mark.parametrize("label_source", ["sheet", "csv", "parquet"])
def test_transposed_table_with_separate_labels(tmp_path, label_source):
    labels = pd.concat([LABELS[1:], LABELS[:1].assign(sample="S99")]).sample(frac=1, random_state=0)
    genes = GENES.reset_index(names="gene")
    genes.insert(1, "description", "a kinase")
    path = write_workbook(tmp_path / "study.xlsx", about=pd.DataFrame({"note": ["hello"]}), genes=genes, labels=labels)
    labels.to_csv(tmp_path / "csv", index=False)
    labels.to_parquet(tmp_path / "parquet")
    labels_option = "labels" if label_source == "sheet" else str(tmp_path / label_source)

    dataset = load(path, ReadOptions(transpose=True, labels=labels_option, group="patient"))
    assert dataset.columns.names == GENES.index.tolist()
    np.testing.assert_array_equal(dataset.columns.values, GENES.T[1:])
    assert [dataset.classes[code] for code in dataset.y] == LABELS.diagnosis[1:].tolist()
    np.testing.assert_array_equal(pd.factorize(dataset.rows.groups)[0], pd.factorize(LABELS.patient[1:])[0])
    assert "In the table but not in the labels: S00." in dataset.notes
    assert "In the labels but not in the table: S99." in dataset.notes


def test_rows_are_joined_by_name_and_never_by_row_number(tmp_path):
    GENES.T.reset_index(names="id").to_csv(tmp_path / "genes.csv")
    LABELS[::-1].reset_index(drop=True).to_csv(tmp_path / "labels.csv")
    X, y = read_frame(tmp_path / "genes.csv", labels=str(tmp_path / "labels.csv"))
    assert (y.tolist(), list(X)) == (LABELS.diagnosis.tolist(), GENES.index.tolist())

    LABELS.assign(sample=LABELS["sample"] + "x").to_csv(tmp_path / "labels.csv")
    with pytest.raises(InputError, match="No sample name is in both"):
        load(tmp_path / "genes.csv", ReadOptions(labels=str(tmp_path / "labels.csv")))


def test_conflicting_labels_and_unknown_sheets_raise(tmp_path):
    labels = pd.concat([LABELS, LABELS[:1].assign(diagnosis="tumor")])
    path = write_workbook(tmp_path / "study.xlsx", genes=GENES.reset_index(), labels=labels)
    with pytest.raises(InputError, match="two different rows for the sample 'S00'"):
        load(path, ReadOptions(transpose=True, labels="labels"))
    with pytest.raises(InputError, match="Did you mean 'labels'"):
        load(path, ReadOptions(transpose=True, labels="lables"))
    with pytest.raises(InputError, match="Did you mean 'genes'"):
        load(path, ReadOptions(sheet="gene"))


def test_labels_as_a_row_of_a_transposed_file(tmp_path):
    pd.concat([pd.DataFrame([LABELS.diagnosis.tolist()], ["class"], SAMPLES), GENES]).to_csv(
        tmp_path / "t.tsv", sep="\t"
    )
    X, y = read_frame(tmp_path / "t.tsv", transpose=True)
    np.testing.assert_array_equal(X, GENES.T)
    assert y.tolist() == LABELS.diagnosis.tolist()


def test_formats_load_identically(tmp_path):
    frame = GENES.T.iloc[:, :3].assign(
        when=pd.date_range("2024-01-01", periods=24),
        flag=rng.random(24) < 0.5,
        grade=np.resize(["low", None, "high"], 24),
        outcome=np.resize([0, 1], 24),
    )
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_csv(tmp_path / "t.csv")
    write_workbook(tmp_path / "t.xlsx", data=frame.reset_index())
    for options in (ReadOptions(), ReadOptions(keep=["when"]), ReadOptions(time="when")):
        datasets = [load(tmp_path / name, options) for name in ("t.parquet", "t.csv", "t.xlsx")]
        assert len({dataset.checksum for dataset in datasets}) == 1
        assert datasets[0].target == "outcome"


def test_worksheet_column_mixing_text_and_numeric_cells(tmp_path):
    frame = pd.DataFrame({"x": [1.234, "2,5", "1.000,5", 4], "class": list("aabb")})
    assert read_frame(write_workbook(tmp_path / "t.xlsx", data=frame))[0]["x"].tolist() == [1.234, 2.5, 1000.5, 4]


ARFF = """% A comment
@RELATION 'some data'
@attribute 'body mass' real
@attribute age integer
@attribute colour {red,'light blue',NA}
@attribute class {no,yes}
@data
"""


@pytest.mark.parametrize("comma", [",", ", "])
def test_dense_arff(comma):
    frame = read_arff((ARFF + "1.5,2.5,'light blue',no\n?,3,NA,yes\n2,4,?,yes\n".replace(",", comma)).encode())
    np.testing.assert_array_equal(frame[["body mass", "age"]], [[1.5, 2.5], [np.nan, 3], [2, 4]])
    assert frame.colour.cat.categories.tolist() == ["red", "light blue", "NA"]
    assert frame.colour.cat.codes.tolist() == [1, 2, -1]


def test_arff_agrees_with_scipy(tmp_path):
    rows = [f"{x!r},{age},red,{label}" for x, age, label in zip(GENES.S00, range(40), ["no", "yes"] * 20, strict=True)]
    text = ARFF + "\n".join(rows)
    expected, _ = scipy_arff.loadarff(io.StringIO(text))
    (tmp_path / "t.arff").write_text(text)
    X, y = read_frame(tmp_path / "t.arff")
    np.testing.assert_array_equal(X["body mass"], expected["body mass"])
    assert y.tolist() == [label.decode() for label in expected["class"]]


def test_sparse_arff_omits_zeros_and_first_levels():
    frame = read_arff((ARFF + "{0 1.5, 3 yes}\n{1 ?, 2 'light blue'}\n{}\n").encode())
    np.testing.assert_array_equal(frame[["body mass", "age"]], [[1.5, 0], [0, np.nan], [0, 0]])
    assert frame.colour.tolist() == ["red", "light blue", "red"]
    assert frame["class"].tolist() == ["yes", "no", "no"]


def test_arff_dates_and_text():
    header = "@relation r\n@attribute day date 'yyyy-MM-dd'\n@attribute note string\n@attribute dates{a,b}\n@data\n"
    assert read_arff(f"{header}2024-01-02,'it\\'s, so',b\n".encode()).iloc[0].tolist() == [
        pd.Timestamp("2024-01-02"),
        "it's, so",
        "b",
    ]


def test_invalid_arff_raises_with_line_number():
    with pytest.raises(InputError, match=r"green.*line 9"):
        read_arff((ARFF + "1,2,red,no\n1,2,green,no\n").encode())


def test_new_format_needs_only_a_registry_entry(tmp_path, monkeypatch):
    entry = formats.FileFormat(
        "Arrow",
        (".arrow",),
        lambda data: data.startswith(b"ARROW1"),
        lambda data, *_: pa.ipc.open_file(data).read_all(),
    )
    monkeypatch.setattr(formats, "FORMATS", (*formats.FORMATS, entry))
    GENES.T.assign(label=LABELS.diagnosis.tolist()).reset_index(drop=True).to_feather(tmp_path / "genes.arrow")
    X, y = read_frame(tmp_path)
    np.testing.assert_array_equal(X, GENES.T)
    assert y.tolist() == LABELS.diagnosis.tolist()


@pytest.mark.parametrize("token", ["-999", "-9.99e2"])
def test_numeric_missing_token_matches_stored_numbers(tmp_path, token):
    frame = pd.DataFrame({"x": [1.5, -999, 2.5, 4], "class": list("aabb")})
    frame.to_parquet(tmp_path / "t.parquet")
    for path in (tmp_path / "t.parquet", write_workbook(tmp_path / "t.xlsx", data=frame)):
        np.testing.assert_array_equal(read_frame(path, missing=[token])[0]["x"], [1.5, np.nan, 2.5, 4])


def test_bundled_datasets():
    X, y = read_frame("sklearn:wine")
    wine = load_wine()
    np.testing.assert_array_equal(X, wine.data)
    assert y.tolist() == wine.target_names[wine.target].tolist()
    with pytest.raises(InputError, match="Did you mean 'iris'"):
        load("sklearn:irs")


@pytest.mark.parametrize("name", ["credit-g", "sonar", "soybean", "vowel"])
def test_real_data_saved_as_csv(shared, tmp_path, name):
    original = shared / "corpus" / "data" / f"{name}.parquet"
    frame = pd.read_parquet(original)
    frame.to_csv(tmp_path / "t.csv", index=False, sep=";", decimal=",")
    dataset = load(tmp_path / "t.csv")
    assert dataset.checksum == load(original).checksum
    assert (dataset.excluded_columns, len(dataset.classes)) == ({}, frame["class"].nunique())
