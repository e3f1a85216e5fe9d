"""`recommend`, `select` and `apply` on tables that exceed --memory."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import roc_auc_score

from fsmeta.io.limits import BASE_BYTES

ROW_COUNT = 12_000
SELECT_TWO = ("--selector", "anova", "-k", 2, "--model", "logistic", "--no-measure")


def limit_memory(megabytes):
    return "--memory", f"{BASE_BYTES / 1e6 + megabytes}MB"


def make_table(row_count):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(row_count, 6)).round(4)).add_prefix("c")
    return frame.assign(y=(frame["c1"] + frame["c4"] > 0.5 * rng.logistic(size=row_count)).astype(int))


def write_parts(frame, directory):
    for index, rows in enumerate(np.array_split(frame.index, 4)):
        (path := Path(directory, f"day={index}")).mkdir(parents=True)
        frame.loc[rows].to_parquet(path / "part.parquet", index=False)


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fsmeta.io.streams.text.BLOCK_SIZE", 100_000)


def test_directory_that_fits_gives_the_answer_of_one_file(cli):
    (frame := make_table(400)).to_parquet("t.parquet")
    Path("parts").mkdir()
    for index in range(2):
        frame[200 * index :][:200].to_parquet(f"parts/{index}.parquet")
    first, second = (cli("recommend", source, "--model", "logistic", "--json") for source in ("t.parquet", "parts"))
    assert (first.status, first.out) == (0, second.out)


def test_sample_stops_growing_once_the_answer_is_stable(cli):
    write_parts(make_table(120_000), "parts")
    result = cli("recommend", "parts", "--model", "logistic", "--goal", "compact", "--json", *limit_memory(100))
    answer = json.loads(result.out)
    assert answer["advice"][0]["columns"] == ["c1", "c4"]
    assert 20_000 < answer["rows"] < 30_000
    assert f"trained on {answer['rows']:,} rows, a sample from all 120,000" in answer["warnings"][0]
    assert "gave nearly the same columns" in answer["warnings"][0]


def test_select_and_apply_write_every_row_of_a_directory(cli):
    frame = make_table(ROW_COUNT).astype({"c1": np.float32})
    write_parts(frame.assign(y=frame["y"].astype("Int8").mask(frame.index % 7 == 0)), "parts")
    result = cli(
        "select", "parts", "-o", "a.parquet", "--save", "s.json", "--keep", "day", *SELECT_TWO, *limit_memory(3)
    )
    assert "Wrote 12,000 rows and 4 columns" in result.out, result.err
    assert cli("apply", "s.json", "parts", "-o", "b.parquet", *limit_memory(3))[::2] == (0, "")
    expected = pq.read_table("parts", columns=["day", "c1", "c4", "y"])
    for written in map(pq.read_table, ("a.parquet", "b.parquet")):
        assert (written.to_pydict(), written.schema.types[1:]) == (expected.to_pydict(), expected.schema.types[1:])
    assert "inside the input directory" in cli("apply", "s.json", "parts", "-o", "parts/out.parquet").err


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_streamed_text_is_written_as_if_it_were_read_whole(cli, suffix):
    frame = make_table(ROW_COUNT)
    # Only the last block shows that c1 is not an integer, and that code is not a number.
    frame = frame.assign(c1=(frame["c1"] * 100).round().astype(int).astype(str), code=frame.index.astype(str))
    frame.loc[ROW_COUNT - 1, ["c1", "code"]] = "1,50", "A-7"
    frame.to_csv("t.csv", index=False, sep=";", decimal=",")
    options = ("--save", "s.json", "--drop", "code", *SELECT_TWO, *limit_memory(3))
    assert cli("select", "t.csv", "-o", f"a.{suffix}", *options).status == 0
    frame.rename(columns=str.upper).to_csv("new.csv", index=False, sep=";", decimal=",")
    for name, options in (("b", limit_memory(3)), ("c", ())):
        assert cli("apply", "s.json", "new.csv", "-o", f"{name}.{suffix}", "--keep", "CODE", *options)[::2] == (0, "")
    read = pd.read_parquet if suffix == "parquet" else lambda path: pd.read_csv(path, sep=";", dtype=str)
    selected, streamed, whole = (read(f"{name}.{suffix}") for name in "abc")
    assert suffix == "csv" or json.loads(Path("s.json").read_text())["types"]["c1"] == "float"
    pd.testing.assert_frame_equal(streamed, whole)
    pd.testing.assert_frame_equal(selected, whole.drop(columns="CODE"))
    assert (len(whole), whole["c1"].iloc[-1]) == (ROW_COUNT, 1.5 if suffix == "parquet" else "1,50")


def test_failure_in_a_late_part_leaves_the_previous_output(cli):
    write_parts(make_table(ROW_COUNT), "parts")
    assert cli("select", "parts", "-o", "out.csv", "--save", "s.json", *SELECT_TWO, *limit_memory(3)).status == 0
    expected, data = Path("out.csv").read_bytes(), (part := Path("parts/day=3/part.parquet")).read_bytes()
    part.write_bytes(data[:4] + bytes(len(data) // 2) + data[4 + len(data) // 2 :])
    result = cli("apply", "s.json", "parts", "-o", "out.csv", *limit_memory(3))
    assert (result.status, "day=3" in result.err, Path("out.csv").read_bytes()) == (2, True, expected)
    assert sorted(path.name for path in Path().iterdir()) == ["out.csv", "parts", "s.json"]


def test_drift_is_found_in_any_part_of_a_stream(cli):
    (frame := make_table(ROW_COUNT))[:1000].to_csv("train.csv", index=False)
    assert cli("select", "train.csv", "-o", "out.csv", "--save", "s.json", *SELECT_TWO).status == 0
    write_parts(frame.assign(c4=frame["c4"].mask(frame.index >= 9000)), "parts")
    assert "Column 'c4' has shifted" in cli("apply", "s.json", "parts", "-o", "out.csv", *limit_memory(3)).err


def test_test_set_beyond_the_limit_is_sampled(cli):
    (frame := make_table(ROW_COUNT))[:500].to_csv("train.csv", index=False)
    write_parts(frame[500:].sort_values("y"), "parts")
    result = cli("select", "train.csv", "-o", "out.csv", "--test", "parts", "--json", *SELECT_TWO, *limit_memory(3))
    answer = json.loads(result.out)
    measured = answer["advice"][0]["measured"]
    assert f"random {measured['row_count']:,} of the 11,500 rows" in " ".join(answer["warnings"])
    assert measured["score"] == pytest.approx(roc_auc_score(frame["y"], frame["c1"] + frame["c4"]), abs=0.02)


def test_survival_sample_keeps_rare_events_and_select_writes_them(cli):
    frame = make_table(ROW_COUNT).drop(columns="y")
    durations = np.random.default_rng(1).exponential(np.exp(-frame["c1"] - frame["c4"]))
    (frame := frame.assign(days=np.minimum(durations, 0.01), died=durations < 0.01)).to_parquet("t.parquet")
    options = ("--target", "days", "--event", "died", "--selector", "anova", "-k", 2, "--model", "cox", "--no-measure")
    result = cli("select", "t.parquet", "-o", "out.parquet", "--json", *options, *limit_memory(3))
    assert "weights restore" in " ".join(json.loads(result.out)["warnings"])
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), frame[["c1", "c4", "days", "died"]])
