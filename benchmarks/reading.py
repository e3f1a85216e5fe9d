"""Compare the CPU time of reading a typed table, and of loading a Dataset with its checks, with a plain pandas read.

    python benchmarks/reading.py [DIRECTORY] [CASE...]

Missing input files are generated in DIRECTORY. Each reader runs in a separate process.
"""

import json
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from fsmeta.data.sources import load
from fsmeta.io.options import ReadOptions
from fsmeta.io.readers.formats import read_file
from fsmeta.io.source_table import read_content


def write_small_csv(path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1000, 50)).round(5)).add_prefix("x")
    frame.assign(label=rng.choice(["yes", "no"], 1000)).to_csv(path, index=False)


def make_customer_table(n_rows):
    rng = np.random.default_rng(0)
    churn = np.sort(rng.random(n_rows) < 0.03)
    days = pd.date_range("2018-01-01", periods=2000).strftime("%Y-%m-%d").to_numpy()
    words = rng.choice(["bill", "late", "called", "router", "moved", "price", "again", "happy", "slow,"], (6, n_rows))
    columns = {
        "customer_id": [f"C{number:08}" for number in rng.permutation(n_rows)],
        "joined": rng.choice(days, n_rows),
        "comment": [" ".join(row) for row in words.T.tolist()],
        **{f"kind{n}": np.char.add("k", rng.integers(0, n, n_rows).astype(str)) for n in (3, 8, 50, 5000)},
        **{f"amount{number}": rng.lognormal(3, 1, n_rows).round(2) for number in range(14)},
        **{f"count{number}": rng.poisson(3, n_rows) for number in range(6)},
        "cancelled": np.where(churn, rng.choice(days, n_rows), ""),
        "churn": churn.astype(int),
    }
    return pd.DataFrame(columns)


def make_gene_table():
    values = np.random.default_rng(0).normal(8, 2, (20_000, 80)).round(3)
    return pd.DataFrame(values).add_prefix("S").add_prefix("G", axis=0)


def write_workbook(path):
    frame = make_gene_table()
    with pd.ExcelWriter(path, engine="xlsxwriter") as writer:
        frame.to_excel(writer, sheet_name="genes")
        labels = pd.DataFrame({"sample": frame.columns, "diagnosis": ["normal", "tumor"] * 40})
        labels.to_excel(writer, sheet_name="labels", index=False)


def write_genotypes(path):
    cells = np.random.default_rng(0).choice(["AA", "AB", "BB"], (200, 5000))
    pd.DataFrame(cells).add_prefix("rs").assign(label=["a", "b"] * 100).to_csv(path, index=False)


# File name -> its generator, fsmeta's options, and pandas' options.
CASES = {
    "1000x50.csv": (write_small_csv, {}, {}),
    "50000x29.csv": (lambda path: make_customer_table(50_000).to_csv(path, index=False), {}, {}),
    "500000x29.csv": (lambda path: make_customer_table(500_000).to_csv(path, index=False), {}, {}),
    "500000x29-comma.csv": (
        lambda path: make_customer_table(500_000).to_csv(path, index=False, sep=";", decimal=","),
        {},
        {"sep": ";", "decimal": ","},
    ),
    "80x20000.csv": (lambda path: make_gene_table().T.assign(label=["a", "b"] * 40).to_csv(path), {}, {}),
    "200x5000-text.csv": (write_genotypes, {}, {}),
    "20000x80.xlsx": (write_workbook, {"transpose": True, "labels": "labels"}, {"engine": "calamine"}),
}


def get_peak_megabytes():
    """Return the peak RSS, on Linux only. getrusage would include the parent process's peak."""
    status = Path("/proc/self/status")
    return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024 if status.exists() else float("nan")


def measure_reader(reader, path):
    _, options, pandas_options = CASES[path.name]
    warnings.simplefilter("ignore", pd.errors.DtypeWarning)
    seconds = []
    while len(seconds) < 3 or sum(seconds) < 1:
        start = time.process_time()
        if reader == "table":
            read_content(*read_file(str(path), ReadOptions(**options), []), ReadOptions(**options), [])
        elif reader == "dataset":
            load(path, ReadOptions(**options))
        else:
            (pd.read_excel if path.suffix == ".xlsx" else pd.read_csv)(path, **pandas_options)
        seconds.append(time.process_time() - start)
    print(json.dumps([min(seconds), get_peak_megabytes()]))


def main(directory, names):
    print("| File | pandas, s | Typed table | Dataset | pandas, MB | fsmeta, MB |\n|---|---|---|---|---|---|")
    for name in names or CASES:
        path = directory / name
        if not path.exists():
            CASES[name][0](path)
        (pandas_time, pandas_peak), (table_time, _), (dataset_time, dataset_peak) = (
            json.loads(subprocess.check_output([sys.executable, __file__, "--measure", reader, path]))
            for reader in ("pandas", "table", "dataset")
        )
        times = f"{pandas_time:.3f} | {table_time / pandas_time:.1f}x | {dataset_time / pandas_time:.1f}x"
        print(f"| {name} | {times} | {pandas_peak:.0f} | {dataset_peak:.0f} |")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure_reader(sys.argv[2], Path(sys.argv[3]))
    else:
        with tempfile.TemporaryDirectory() as temporary_directory:
            main(Path(sys.argv[1] if sys.argv[1:] else temporary_directory), sys.argv[2:])
