"""Rows around a header that are not data: descriptions, units and sample metadata."""

import csv
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from fsmeta.data.sources import load
from fsmeta.exceptions import InputError
from fsmeta.io.options import ReadOptions
from fsmeta.io.source_table import read_source_table

QUESTION = "Look at the picture.\n\nThen describe it in one word in the box that is shown below it on this page"
MEASUREMENTS = [[i / 4, i / 8 + 2, "ab"[i % 2]] for i in range(30)]
ANSWERS = [["warm", "cold", "busy"][i % 3 :] + ["calm"] * (i % 3) for i in range(30)]
TABLES = {
    "survey": (
        [["Progress", *[QUESTION] * 120], [f'{{"Id": {i}}}' for i in range(121)]],
        [[i, *["a"] * 120] for i in range(30)],
    ),
    "units": ([["kg", "m/s", ""]], MEASUREMENTS),
    "dimensionless": ([["kg", "m/s", "", "1"]], [[*row, 0.5] for row in MEASUREMENTS]),
    "dashes": ([["-", "-", "-"]], MEASUREMENTS),
    "one row": ([["Weight", "Speed", "Class"], ["kg", "m/s", ""]], MEASUREMENTS[:1]),
    "only text": ([["How was it?", "Where were you?", "Why is that?"]], ANSWERS),
}


@pytest.mark.parametrize("header", [None, 1])
@pytest.mark.parametrize("name", TABLES)
def test_rows_below_the_header_are_skipped_and_stated(tmp_path, name, header):
    (extra_rows, rows), notes = TABLES[name], []
    names = [f"q{index}" for index in range(len(rows[0]))]
    with (tmp_path / "t.csv").open("w", newline="") as file:
        csv.writer(file).writerows([names, *extra_rows, *rows])
    frame = read_source_table(tmp_path / "t.csv", names, ReadOptions(header=header), notes).frame
    assert (frame.columns.tolist(), frame.to_numpy().tolist()) == (names, rows)
    assert "descriptions or units" in notes[0]


GENES = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 8)).round(3)).add_prefix("S").add_prefix("g", axis=0)
STATES, DONORS, AGES = ["ill", "well"] * 4, list("aabbccdd"), [31, 45, 52, 38, 60, 27, 49, 33]


def join_cells(*cells):
    return "\t".join(map(str, cells)) + "\n"


MATRICES = {
    "geo": '!Series_title\t"A study"\n'
    + join_cells("!Sample_characteristics_ch1", *(f'"state: {state}"' for state in STATES))
    # The first sample has its keys in another order.
    + join_cells("!Sample_characteristics_ch1", '"age: 31"', *(f'"donor: {donor}"' for donor in DONORS[1:]))
    + join_cells("!Sample_characteristics_ch1", '"donor: a"', *(f'"age: {age}"' for age in AGES[1:]))
    + f"!series_matrix_table_begin\n{GENES.to_csv(sep='\t', index_label='ID_REF')}!series_matrix_table_end\n",
    "gct": "#1.3\n12\t8\t1\t3\n"
    + join_cells("id", "score", *GENES)
    + "".join(join_cells(name, "na", *cells) for name, cells in (("state", STATES), ("donor", DONORS), ("age", AGES)))
    + "".join(join_cells(name, 7, *values) for name, values in GENES.iterrows()),
}


@pytest.mark.parametrize("name", MATRICES)
def test_sample_metadata_is_a_feature_only_if_named(tmp_path, name):
    (path := tmp_path / "matrix.txt").write_text(MATRICES[name])
    dataset = load(path, ReadOptions(transpose=True, target="state", group="donor"))
    assert (dataset.y.tolist(), dataset.rows.groups.tolist()) == ([0, 1] * 4, [0, 0, 1, 1, 2, 2, 3, 3])
    np.testing.assert_array_equal(dataset.columns.values, GENES.T)
    kept = load(path, ReadOptions(transpose=True, target="state", keep=["age"])).columns.to_frame()
    assert (kept.columns.tolist(), kept["age"].tolist()) == ([*GENES.index, "age"], AGES)
    with pytest.raises(InputError, match="Sample metadata: state"):
        load(path, ReadOptions(transpose=True))
    with pytest.raises(InputError, match="Add --transpose"):
        load(path, ReadOptions(target="state"))


def test_period_column_is_a_date_in_a_fresh_process(tmp_path):
    months = pd.PeriodIndex(["2024-01", None, "2024-03"], freq="M")
    pd.DataFrame({"month": months, "y": 1}).to_parquet(tmp_path / "t.parquet")
    script = (
        "import sys, pathlib; from fsmeta.io.readers.parquet import read_parquet;"
        "print(*read_parquet(pathlib.Path(sys.argv[1]).read_bytes())['month'].to_pylist(), sep=',')"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "t.parquet"], text=True)
    assert output == "2024-01-01 00:00:00,None,2024-03-01 00:00:00\n"
    frame = read_source_table(tmp_path / "t.parquet", [], ReadOptions(), []).frame
    assert frame["month"].tolist() == months.to_timestamp().tolist()
