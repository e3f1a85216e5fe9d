"""A stream yields the cells that the whole file has, wherever its blocks end."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fsmeta.data import read_frame
from fsmeta.data.sources import expand_source
from fsmeta.exceptions import InputError
from fsmeta.io.inference.cells import get_column
from fsmeta.io.limits import BASE_BYTES, MemoryLimit, resolve_memory_limit
from fsmeta.io.options import ReadOptions
from fsmeta.io.streams.opening import open_large_table
from fsmeta.io.streams.reservoir import Reservoir

NO_MEMORY = MemoryLimit(BASE_BYTES + 1)
AWKWARD_CELLS = ["plain", 'say "hi"', "two\nlines", "a,b", '"', "ends\n", '\n"\n,"x"\n', "Größe"]


@pytest.fixture(autouse=True)
def use_small_blocks(monkeypatch):
    monkeypatch.setattr("fsmeta.io.streams.text.BLOCK_SIZE", 3000)


def read_streamed_rows(path, notes=None):
    stream = open_large_table(str(path), ReadOptions(), NO_MEMORY).stream
    batches = list(stream.iter_batches(stream.names, [] if notes is None else notes))
    assert len(batches) > 5
    columns = [[get_column(batch, index).to_pylist() for index in range(len(stream.names))] for batch in batches]
    return stream.names, [list(row) for batch in columns for row in zip(*batch, strict=True)]


@pytest.mark.parametrize(
    ("encoding", "newline", "compress"),
    [("utf-8", "\n", bytes), ("utf-16", "\r\n", bytes), ("cp1252", "\n", gzip.compress)],
)
def test_quoted_cells_survive_block_boundaries(tmp_path, encoding, newline, compress):
    rng = np.random.default_rng(0)
    # The first blocks are ASCII, so they do not show the encoding.
    rows = [[str(i), AWKWARD_CELLS[rng.integers(7 + (i > 1000))], str(i % 2)] for i in range(2500)]
    csv.writer(text := io.StringIO(), lineterminator=newline).writerows([["number", "text", "y"], *rows])
    (tmp_path / "t.csv").write_bytes(compress(text.getvalue().encode(encoding)))
    assert read_streamed_rows(tmp_path / "t.csv") == (["number", "text", "y"], rows)


def test_title_footer_and_inch_marks_are_handled_as_in_a_small_file(tmp_path):
    rows = [[f"d{i}", f'{i % 9}" disk', str(i)] for i in range(2500)]
    rows[1200][0] = "total"  # Only the last rows can be a footer.
    lines = ["Export", "", "name;kind;y", *map(";".join, rows[:2000]), ";;", *map(";".join, rows[2000:]), "Sum;;9"]
    (tmp_path / "t.csv").write_text("\n".join(lines))
    assert read_streamed_rows(tmp_path / "t.csv", notes := [])[1] == rows
    assert "Skipped 1 empty row, on line 2004." in notes


def test_error_names_the_line_of_the_file(tmp_path):
    (tmp_path / "t.csv").write_text("a,b,y\n" + "1.5,2.5,0\n" * 2400 + "1,2,3,4\n" + "1.5,2.5,1\n" * 100)
    with pytest.raises(InputError, match="Line 2,402 has 4 cells"):
        read_streamed_rows(tmp_path / "t.csv")


def write_part(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


def test_partitions_are_columns_and_parts_are_in_numeric_order(tmp_path):
    x, y = np.random.default_rng(0).permutation(90).reshape(3, 30) * 3, np.arange(30) % 2
    write_part(tmp_path / "month=10" / "shop=007" / "0.parquet", x=x[2] + 0.5, y=y)
    write_part(tmp_path / "month=2" / "shop=a%2Fb" / "part-10.parquet", y=y, x=x[1])
    write_part(tmp_path / "month=2" / "shop=a%2Fb" / "part-9.parquet", x=x[0].astype(np.int32), y=y)
    write_part(tmp_path / "_temporary" / "0.parquet", other=y)
    (tmp_path / "_SUCCESS").touch()
    X, labels = read_frame(tmp_path, guess_roles=False)
    assert expand_source(tmp_path) == [str(tmp_path)]
    assert X["month"].tolist() == [2] * 60 + [10] * 30
    assert X["shop"].tolist() == ["a/b"] * 60 + ["007"] * 30
    assert (X["x"].tolist(), labels.name) == ([*x[0], *x[1], *(x[2] + 0.5)], "y")


def test_directory_of_different_tables_is_many_tables_for_a_study_only(tmp_path):
    write_part(tmp_path / "a.parquet", x=[1], y=[0])
    write_part(tmp_path / "b.parquet", z=[1], y=[0])
    assert len(expand_source(tmp_path)) == 2
    with pytest.raises(InputError, match=r"holds different tables.*'x', 'z'"):
        read_frame(tmp_path)


def test_reservoir_keeps_the_lowest_priorities_in_order():
    priorities, reservoir = np.random.default_rng(0).random(5000), Reservoir(100)
    for indices in np.array_split(np.arange(5000), 37):
        reservoir.add_batch(pa.table({"index": indices}), priorities[indices])
    assert reservoir.collect_rows().content["index"].to_pylist() == sorted(np.argsort(priorities)[:100])


def test_table_too_wide_for_the_limit_is_refused(tmp_path):
    pd.DataFrame(np.zeros((500, 100))).add_prefix("c").to_parquet(tmp_path / "t.parquet")
    with pytest.raises(InputError, match=r"500 rows of 100 columns need about .* --memory"):
        open_large_table(str(tmp_path / "t.parquet"), ReadOptions(), MemoryLimit(BASE_BYTES + 1, BASE_BYTES + 1))


def test_default_limit_is_lower_on_a_small_machine():
    assert [resolve_memory_limit(None, size).target for size in (2e9, 64e9)] == [1.5e9, 3e9]
    assert resolve_memory_limit("8 GiB", 0) == (2**33, 2**33)
    with pytest.raises(InputError, match="with its unit"):
        resolve_memory_limit("8", 0)
