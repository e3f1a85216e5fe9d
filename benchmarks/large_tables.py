"""Time and peak memory of `recommend`, `select` and `apply` on a partitioned Parquet table that exceeds the memory.

python benchmarks/large_tables.py DIRECTORY [--rows 5000000] [--columns 200] [--steps recommend,select,apply]

The table is generated in DIRECTORY unless it is there: 4 bytes for each cell. Its first 20 columns carry signal.

python benchmarks/large_tables.py DIRECTORY --density 0.01 --rows 2000 --columns 100000 [--steps default,score,...]

With a density, the table is an svmlight file of TF-IDF values of Zipf-distributed words, of which 100 carry signal.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from time import monotonic

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfTransformer

PART_ROWS, PARTITION_COUNT, SIGNAL_COUNT, REPEAT_COUNT = 125_000, 10, 20, 3
TOPIC_WORD_COUNT, TOPIC_WORDS_PER_ROW, ON_TOPIC_FRACTION = 50, 4, 0.6
PYARROW_COPY = """
import json, sys, pyarrow.dataset as ds, pyarrow.parquet as pq
table = ds.dataset(sys.argv[1], partitioning="hive").to_table(columns=json.load(open(sys.argv[2]))["written"])
pq.write_table(table, sys.argv[3])
"""


def write_table(directory: Path, row_count: int, column_count: int) -> None:
    for index, start in enumerate(range(0, row_count, PART_ROWS)):
        rng = np.random.default_rng(index)
        values = rng.standard_normal((column_count, min(PART_ROWS, row_count - start)), np.float32)
        margin = 0.85 ** np.arange(SIGNAL_COUNT) @ values[:SIGNAL_COUNT] + values[0] * values[1] - 2
        columns = {f"x{column}": array for column, array in enumerate(values)}
        path = directory / f"region=r{index % PARTITION_COUNT}" / f"part-{index}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        target = (margin > rng.logistic(size=len(margin))).astype(np.int8)
        pq.write_table(pa.table(columns | {"y": target}), path, use_dictionary=False)


def write_sparse_table(path: Path, row_count: int, column_count: int, density: float) -> None:
    rng, word_count = np.random.default_rng(0), round(density * column_count)
    y, frequencies = rng.integers(2, size=row_count), (np.arange(column_count) + 50.0) ** -0.9
    words = rng.choice(column_count, (row_count, word_count), p=frequencies / frequencies.sum())
    topics = rng.choice(np.arange(200, 5000), (2, TOPIC_WORD_COUNT), replace=False)
    shape = row_count, TOPIC_WORDS_PER_ROW
    classes = np.where(rng.random(shape) < ON_TOPIC_FRACTION, y[:, None], rng.integers(2, size=shape))
    words[:, :TOPIC_WORDS_PER_ROW] = topics[classes, rng.integers(TOPIC_WORD_COUNT, size=shape)]
    rows = np.repeat(np.arange(row_count), word_count)
    counts = sparse.csr_matrix((np.ones(words.size), (rows, words.ravel())), shape=(row_count, column_count))
    path.parent.mkdir(parents=True, exist_ok=True)
    dump_svmlight_file(TfidfTransformer().fit_transform(counts), y, str(path), zero_based=False)


def measure_sparse_table(arguments: argparse.Namespace) -> None:
    shape = arguments.rows, arguments.columns, arguments.density
    names = ("{}x{}x{}.svmlight".format(*shape), "selection.json", "output.svmlight")
    table, selection, output = (arguments.directory / name for name in names)
    if not table.exists():
        write_sparse_table(table, *shape)
    logistic = (table, "--jobs", 1, "--model", "logistic")
    commands = {
        "default": ("recommend", table, "--jobs", 1),
        "score": ("recommend", *logistic),
        "compact": ("recommend", *logistic, "--goal", "compact"),
        "relevant": ("recommend", *logistic, "--goal", "relevant"),
        "lightgbm": ("recommend", table, "--jobs", 1, "--model", "lightgbm"),
        "select": ("select", *logistic, "-o", output, "--save", selection),
        "apply": ("apply", selection, table, "-o", output),
    }
    for step in arguments.steps.split(",") if arguments.steps else commands:
        measure_command(step, "-m", "fsmeta", *commands[step])


def measure_command(label: str, *arguments: object) -> float:
    """Run Python with `arguments`, print what it used, and return its wall time."""
    start_time, process = monotonic(), subprocess.Popen([sys.executable, *map(str, arguments)])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{label} failed with wait status {status}.")
    seconds, cpu_seconds = monotonic() - start_time, usage.ru_utime + usage.ru_stime
    print(f"== {label}: {seconds:.1f} s, {cpu_seconds:.1f} CPU s, {usage.ru_maxrss * 1024 / 1e9:.2f} GB", flush=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--columns", type=int, default=200)
    parser.add_argument("--density", type=float)
    parser.add_argument("--steps")
    arguments = parser.parse_args()
    if arguments.density:
        measure_sparse_table(arguments)
        return
    arguments.steps = arguments.steps or "recommend,select,apply"
    names = ("table", "selection.json", "output.parquet")
    table, selection, output = (arguments.directory / name for name in names)
    if not table.exists():
        write_table(table, arguments.rows, arguments.columns)
    options = ("--model", "lightgbm", "--goal", "compact", "--jobs", 1)
    if "recommend" in arguments.steps:
        measure_command("recommend", "-m", "fsmeta", "recommend", table, *options)
    if "select" in arguments.steps:
        outputs = ("-o", output, "--save", selection)
        measure_command("select", "-m", "fsmeta", "select", table, *options, *outputs)
    if "apply" in arguments.steps:
        ratios = [
            measure_command("apply", "-m", "fsmeta", "apply", selection, table, "-o", output)
            / measure_command("pyarrow", "-c", PYARROW_COPY, table, selection, output)
            for _ in range(REPEAT_COUNT)
        ]
        column_count = len(json.loads(selection.read_text())["written"])
        print(f"== apply takes {median(ratios):.2f} times as long as pyarrow for {column_count} columns")


if __name__ == "__main__":
    main()
