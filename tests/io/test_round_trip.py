"""Awkward text, codes and numbers keep their meaning through every pair of input and output format."""

import csv
import json
import os
import subprocess
import sys

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from fsmeta.formatting import escape_formula
from fsmeta.io.options import ReadOptions
from fsmeta.io.source_table import read_source_table
from fsmeta.io.writers.output import write_columns
from fsmeta.io.writers.workbook import write_sheet
from fsmeta.storage import write_atomically

ROW_COUNT = 6
AWKWARD_TEXT = [
    "=1+1",
    "@a",
    "-2+3",
    ' "a", b; ',
    "two\nlines",
    "a\rb",
    "a\tb",
    "<r>é</r>",
    "_x0041_",
    "LYON",
    "😀",
    "\\",
]
CODES = [
    ["007", "012", "100"],
    ["EU", "NA", "APAC"],
    ["1.1", "1.10", "1.2"],
    ["+15550100", "+4930123456", "+15550101"],
    ["18 kg", "2.50 kg", "7 kg"],
    ["12345678901234567890", "9007199254740993", "1"],
    ["0:37:00", "1:02:03", "12:00:00"],
]


def make_column(elements):
    return st.lists(elements, min_size=ROW_COUNT, max_size=ROW_COUNT)


TABLES = st.fixed_dictionaries(
    {
        "text": make_column(
            st.sampled_from(AWKWARD_TEXT) | st.text(st.characters(categories="LNPS")).map("w{}".format)
        ),
        "number": make_column(st.floats(allow_nan=False, allow_infinity=False, min_value=-1e60, max_value=1e60)),
        "count": make_column(st.integers(-(2**31) + 1, 2**30)),
        **{f"c{index}": st.permutations(codes * 2) for index, codes in enumerate(CODES)},
    }
)


def write_delimited(table, path, delimiter):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([table, *zip(*table.values(), strict=True)])


def write_arff(table, path):
    header = [f"@attribute {name} {'string' if isinstance(cells[0], str) else 'real'}" for name, cells in table.items()]
    rows = [",".join(json.dumps(cell, ensure_ascii=False) for cell in row) for row in zip(*table.values(), strict=True)]
    path.write_text("\n".join(["@relation r", *header, "@data", *rows]), "utf-8")


def write_spss(table, path):
    pytest.importorskip("pyreadstat").write_sav(pd.DataFrame(table), path)


WRITERS = {
    "csv": lambda table, path: write_delimited(table, path, ","),
    "tsv": lambda table, path: write_delimited(table, path, "\t"),
    "json": lambda table, path: path.write_text(json.dumps(table)),
    "xlsx": lambda table, path: write_sheet([table, *zip(*table.values(), strict=True)], path),
    "parquet": lambda table, path: pq.write_table(pa.table(table), path),
    "feather": lambda table, path: pd.DataFrame(table).to_feather(path),
    "arff": write_arff,
    "dta": lambda table, path: pd.DataFrame(table).to_stata(path, write_index=False, version=118),
    "sav": write_spss,
}


def read_output(path):
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pydict()
    if path.suffix == ".xlsx":
        assert all(cell.data_type != "f" for row in openpyxl.load_workbook(path).active for cell in row)
        rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    else:
        with path.open(encoding="utf-8", newline="") as file:
            rows = list(csv.reader(file, delimiter="\t" if path.suffix == ".tsv" else ","))
    return {name: cells for name, *cells in zip(*rows, strict=True)}


@pytest.mark.parametrize("input_format", WRITERS)
@settings(max_examples=8)
@given(TABLES)
def test_values_survive_every_pair_of_formats(tmp_path_factory, input_format, table):
    directory = tmp_path_factory.mktemp("pair")
    WRITERS[input_format](table, directory / f"in.{input_format}")
    source_table = read_source_table(directory / f"in.{input_format}", table, ReadOptions(), [])
    for suffix in ("csv", "tsv", "parquet", "xlsx"):
        write_columns(source_table, table, directory / f"out.{suffix}")
        actual, expected, is_text = read_output(directory / f"out.{suffix}"), dict(table), suffix in ("csv", "tsv")
        if input_format == "sav":  # SPSS pads strings with spaces to a fixed width, so it stores no trailing space.
            expected["text"] = [text.rstrip(" ") for text in table["text"]]
        if is_text:
            actual |= {name: list(map(float, actual[name])) for name in ("number", "count")}
        if is_text and input_format not in ("csv", "tsv"):
            expected["text"] = list(map(escape_formula, expected["text"]))
        assert actual == expected


def test_times_that_a_worksheet_cannot_hold_are_written_as_text(tmp_path):
    times = [pd.Timestamp(text) for text in ("2024-01-01 10:30+02:00", "1850-01-01", "2024-01-01 00:00:00.000001")]
    write_sheet([["time"], *([time] for time in times)], tmp_path / "out.xlsx")
    assert list(map(pd.Timestamp, read_output(tmp_path / "out.xlsx")["time"])) == times


FULL_DISK_SCRIPT = """
import resource, sys
from fsmeta.io.options import ReadOptions
from fsmeta.io.writers.output import write_columns
from fsmeta.io.source_table import read_source_table
table = read_source_table("in.csv", ["x"], ReadOptions(), [])
for name, limit in (("out.csv", 99), ("out.csv.gz", 99), ("out.parquet", 99), ("out.xlsx", 99), ("out.xlsx", 20_000)):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    try:
        write_columns(table, ["x"], name)
    except OSError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="simulates a full disk with RLIMIT_FSIZE")
def test_full_disk_gives_one_error_and_leaves_no_file(tmp_path):
    pd.DataFrame({"x": [index / 7 for index in range(2000)], "y": 1}).to_csv(tmp_path / "in.csv", index=False)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-c", FULL_DISK_SCRIPT]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
    assert (result.stdout.count("Cannot write out."), result.stderr) == (5, "")
    assert os.listdir(tmp_path) == ["in.csv"]


def test_next_run_removes_the_partial_file_of_a_killed_one(tmp_path, monkeypatch):
    (tmp_path / "in.csv").write_text("x,y\n1,2\n")
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as finished:
        pass
    writers = {process_id: write_atomically(tmp_path / "out.csv") for process_id in (finished.pid, os.getppid())}
    partial_paths = []
    for process_id, writer in writers.items():
        with monkeypatch.context() as patch:
            patch.setattr(os, "getpid", lambda process_id=process_id: process_id)
            partial_paths.append(writer.__enter__())
        partial_paths[-1].write_text("half")
    write_columns(read_source_table(tmp_path / "in.csv", [], ReadOptions(), []), ["x"], tmp_path / "out.csv")
    assert [path.exists() for path in partial_paths] == [False, True]
