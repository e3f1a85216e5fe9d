"""Archives, JSON, svmlight, Feather, statistical packages, Orange, and the refusal of other formats."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import sqlite3
import tarfile
import zipfile
from compression import zstd

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.io import savemat
from sklearn.datasets import dump_svmlight_file

from fsmeta.data import read_frame
from fsmeta.data.build import build_dataset
from fsmeta.data.sources import load
from fsmeta.exceptions import InputError
from fsmeta.io import limits
from fsmeta.io.options import ReadOptions
from fsmeta.io.readers import excel, feather, statistical
from fsmeta.io.readers.svmlight import read_svmlight
from fsmeta.io.source_table import read_source_table
from fsmeta.io.writers.output import write_columns

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "dose": np.where(rng.random(40) < 0.1, np.nan, rng.integers(0, 40, 40) / 8),
        "age": rng.integers(18, 80, 40),
        "city": rng.choice(["Zürich", "Lyon", None], 40),
        "label": rng.choice(["no", "yes"], 40),
    }
)
CSV = FRAME.to_csv(index=False).encode()


def make_zip(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def get_readstat():
    return pytest.importorskip("pyreadstat")


COMPRESSORS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "Zstandard": zstd.compress,
    "zip": lambda data: make_zip(**{"README.md": "x", "__MACOSX/._t.csv": "x", "data/t.csv": data}),
}
WRITERS = {
    **{name: lambda path, name=name: path.write_bytes(COMPRESSORS[name](CSV)) for name in COMPRESSORS},
    **{
        f"json {orient}": lambda path, orient=orient: FRAME.to_json(path, orient=orient)
        for orient in ("records", "columns", "index", "split")
    },
    "json table": lambda path: FRAME.to_json(path, orient="table", index=False),
    "json lists": lambda path: path.write_text(json.dumps(FRAME.to_dict("list"), indent=1), "utf-16"),
    "json lines": lambda path: path.write_text("// export\n" + FRAME.to_json(orient="records", lines=True)),
    "json lines cp1252": lambda path: path.write_text(
        FRAME.to_json(orient="records", lines=True, force_ascii=False), "cp1252"
    ),
    "feather": FRAME.to_feather,
    "stata 114": lambda path: FRAME.to_stata(path, write_index=False),
    "stata 118": lambda path: FRAME.astype({"city": "category"}).to_stata(path, write_index=False, version=118),
    "spss": lambda path: get_readstat().write_sav(FRAME, path, compress=True),
    "sas": lambda path: get_readstat().write_xport(FRAME, path),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


@pytest.mark.parametrize("name", WRITERS)
def test_format_is_detected_and_equals_the_frame(path, name):
    WRITERS[name](path)
    assert load(path).checksum == build_dataset(FRAME, "frame").checksum


@pytest.mark.parametrize("name", [*COMPRESSORS, "feather", "stata 114", "stata 118", "spss", "json records"])
def test_truncated_file_raises(path, name):
    WRITERS[name](path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=r"incomplete|not valid JSON"):
        load(path)


@pytest.mark.parametrize("name", [*COMPRESSORS, "feather", "parquet"])
def test_byte_limit_holds_after_decompression(path, name, monkeypatch):
    if name == "feather":
        pd.DataFrame({"x": np.zeros(10_000), "y": 0}).to_feather(path, compression="zstd")
    elif name == "parquet":
        pd.DataFrame({"x": ["repeated"] * 10_000, "y": 0}).to_parquet(path)
    else:
        path.write_bytes(COMPRESSORS[name](b"x,y\n" + b"1,2\n" * 10_000))
    monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
    assert path.stat().st_size < 10_000
    with pytest.raises(InputError, match="exceeds the limit"):
        load(path)


def test_zip_members_are_reported(path):
    WRITERS["zip"](path)
    assert "Read 'data/t.csv' from the zip archive, not 'README.md'." in load(path).notes
    path.write_bytes(make_zip(**{"train.csv": CSV, "test.csv": CSV}))
    with pytest.raises(InputError, match=r"'train\.csv', 'test\.csv'"):
        load(path)


@pytest.mark.parametrize("zero_based", [False, True])
def test_svmlight_keeps_indices_and_queries(path, zero_based):
    X, y, queries = rng.integers(0, 3, (30, 4)), np.resize([-1, 1], 30), np.arange(30) // 5
    dump_svmlight_file(X, y, str(path), zero_based=zero_based, query_id=queries, comment="a comment")
    dataset = load(path)
    np.testing.assert_array_equal(dataset.columns.values, X)
    assert (dataset.columns.names[0], dataset.classes) == (f"feature_{int(not zero_based)}", ["-1", "1"])
    np.testing.assert_array_equal(dataset.rows.groups, queries)


def test_svmlight_with_a_huge_index_is_refused(path):
    path.write_text("1 1:1\n0 2000000000:1\n")
    with pytest.raises(InputError, match="the limit is"):
        load(path)


def test_svmlight_column_limit(path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SPARSE_COLUMNS", 50)
    path.write_text("1 1:1\n0 50:1\n" * 2)
    assert len(read_svmlight(path.read_bytes()).columns) == 51
    path.write_text("1 1:1\n0 51:1\n")
    with pytest.raises(InputError, match="51 columns; the limit is 50"):
        read_frame(path)


@pytest.mark.parametrize("open_writer", [pa.ipc.new_file, pa.ipc.new_stream])
@pytest.mark.parametrize("compression", ["lz4", "zstd"])
@pytest.mark.parametrize(
    ("column", "limit"),
    [
        (pa.array(np.zeros(100_000)), "MAX_CELLS"),
        (pa.array(["x" * 100_000]), "MAX_BYTES"),
        (pa.array(["x" * 100_000]).dictionary_encode(), "MAX_BYTES"),
    ],
    ids=["numbers", "text", "dictionary"],
)
def test_feather_batch_is_refused_before_decompression(open_writer, compression, column, limit, monkeypatch):
    table, sink = pa.table({"x": column}), io.BytesIO()
    with open_writer(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
        writer.write_table(table)
    monkeypatch.setattr(limits, limit, 101_000)
    assert feather.read_feather(sink.getvalue()).equals(table)
    monkeypatch.setattr(limits, limit, 99_000)
    with pytest.raises(InputError, match="limit") as error:
        feather.read_feather(sink.getvalue())
    assert "_check_declared_size" in [entry.name for entry in error.traceback]


def test_shared_strings_count_once_for_each_cell(tmp_path, monkeypatch):
    path = tmp_path / "table.xlsx"
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)
    table = pd.DataFrame({"x": ["x" * 5000] * 10 + ["short"] * 90, "y": [0, 1] * 50})
    table.to_excel(path, index=False, engine="xlsxwriter")
    assert len(read_frame(path)[0]) == 100
    table.assign(x="x" * 5000).to_excel(path, index=False, engine="xlsxwriter")
    monkeypatch.setattr(excel, "CalamineWorkbook", None)
    with pytest.raises(InputError, match="exceeds the limit"):
        read_frame(path)


def test_nested_json_is_flattened(path):
    records = [{"user": {"age": i * i, "tags": [i % 2]}, "label": i < 3} for i in range(6)]
    path.write_text(json.dumps({"count": 6, "items": records}))
    X, y = read_frame(path, keep=["user.tags"])
    assert X.to_dict("list") == {"user.age": [0, 1, 4, 9, 16, 25], "user.tags": ["[0]", "[1]"] * 3}
    assert len(y) == 6


@pytest.mark.parametrize("package", ["stata", "spss"])
def test_value_labels_apply_only_if_complete(path, package):
    frame = pd.DataFrame({"age": [20, 31, 99, 45], "label": [1, 1, 2, 2]})
    labels = {"age": {99: "refused"}, "label": {1: "no", 2: "yes"}}
    if package == "stata":
        frame.to_stata(path, write_index=False, value_labels=labels)
    else:
        get_readstat().write_sav(frame, path, variable_value_labels=labels)
    dataset = load(path)
    assert (dataset.columns.values[:, 0].tolist(), dataset.classes) == ([20, 31, 99, 45], ["no", "yes"])
    assert "'age' (99 is 'refused')" in dataset.notes[0]


def test_missing_extra_is_named(path, monkeypatch):
    WRITERS["spss"](path)
    monkeypatch.setattr(statistical, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"SPSS.*fsmeta\[spss-sas\]"):
        load(path)


@pytest.mark.parametrize(
    "header",
    ["kind\tgrade\tsize\tnote\nbird fish\td\tc\ts\nclass\t\t\tmeta\n", "cD#kind\tD#grade\tsize\tmS#note\n"],
)
def test_orange_header(path, header):
    path.write_text(header + "bird\t1\t0.5\ta\nfish\t2\t?\tb\nbird\t3\t2\ta\nfish\t1\t7\ta\n")
    dataset = load(path)
    assert (dataset.target, dataset.classes, len(dataset.y)) == ("kind", ["bird", "fish"], 4)
    assert (dataset.columns.names, dataset.columns.levels) == (["grade", "size"], {0: ["1", "2", "3"]})
    assert load(path, ReadOptions(keep=["note"])).columns.names == ["grade", "size", "note"]


def test_one_letter_levels_are_not_an_orange_header(path):
    path.write_text("a\tb\tclass\nc\tt\tc\nc\tc\tc\nt\tg\tt\ng\tc\tt\n")
    assert len(load(path).y) == 4


def write_tar(path):
    (path.parent / "t.csv").write_bytes(CSV)
    with tarfile.open(path, "w:gz") as archive:
        archive.add(path.parent / "t.csv")


def write_database(path):
    connection = sqlite3.connect(path)
    FRAME.to_sql("t", connection)
    connection.close()


@pytest.mark.parametrize(
    ("write", "name"),
    [
        (lambda path: path.write_bytes(pickle.dumps(FRAME)), "pickle"),
        (lambda path: savemat(path, {"x": np.eye(2)}, appendmat=False), "MATLAB"),
        (lambda path: path.write_bytes(gzip.compress(b"X\n\0\0\0\x03\0\x04")), "R data"),
        (lambda path: path.write_bytes(b"%PDF-1.4\n%\xe2\xe3\n"), "pdf"),
        (lambda path: path.write_bytes(b"\x89HDF\r\n\x1a\n\0\0"), "hdf5"),
        (lambda path: path.write_bytes(b"FEA1\0\0\0\0\x01FEA1"), "Feather version 1"),
        (lambda path: FRAME.to_html(path), "HTML"),
        (lambda path: FRAME.to_xml(path, parser="etree"), "XML"),
        (write_database, "sqlite"),
        (write_tar, "tar"),
    ],
)
def test_other_format_is_refused_by_name(path, write, name):
    write(path)
    with pytest.raises(InputError, match=f"The file .*{name}.*does not read"):
        load(path)


def test_source_without_a_target_is_read_and_written(tmp_path):
    rows = [f"{index:03},{index}.50,{'n.d.' if index == 5 else index / 3}\n" for index in range(20)]
    (tmp_path / "in.csv").write_text("id,dose,other\n" + "".join(rows))
    table = read_source_table(tmp_path / "in.csv", ["dose"], ReadOptions(target="absent"), [])
    assert (table.frame["dose"][1], table.roles) == (1.5, {})
    write_columns(table, ["id", "dose"], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().startswith("id,dose\n000,0.50\n001,1.50\n")
