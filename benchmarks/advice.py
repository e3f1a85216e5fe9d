"""Time complete `fsmeta recommend` commands, and the import of the libraries for comparison.

    python benchmarks/advice.py [DIRECTORY]

Missing input files are generated in DIRECTORY. Needs a POSIX system, for the children's resource usage.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from reading import make_customer_table, make_gene_table

FSMETA = str(Path(sys.executable).with_name("fsmeta"))


def write_small_csv(path):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(1000, 50)).round(5)).add_prefix("x")
    frame.assign(label=frame.iloc[:, :6].sum(axis=1) + rng.normal(size=1000) > 0).to_csv(path, index=False)


def write_workbook(path):
    frame = make_gene_table()
    frame.iloc[:20, 1::2] += 2
    labels = {"sample": frame.columns, "patient": np.arange(80) // 2, "diagnosis": ["normal", "tumor"] * 40}
    with pd.ExcelWriter(path, engine="xlsxwriter") as writer:
        frame.to_excel(writer, sheet_name="genes")
        pd.DataFrame(labels).to_excel(writer, sheet_name="labels", index=False)


def write_churn_csv(row_count, path):
    frame = make_customer_table(row_count)
    frame[["amount0", "amount1"]] *= 1 + frame[["churn"]].to_numpy()
    frame.to_csv(path, index=False)


CASES = {
    "advice-1000x50.csv": (write_small_csv, []),
    "advice-20000x80.xlsx": (write_workbook, ["--transpose", "--labels", "labels", "--group", "patient"]),
    "advice-50000x29.csv": (partial(write_churn_csv, 50_000), []),
    "advice-500000x29.csv": (partial(write_churn_csv, 500_000), []),
}


def measure_command(command):
    """Return wall seconds, CPU seconds and peak megabytes."""
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def print_measurement(name, *command):
    wall_seconds, cpu_seconds, megabytes = measure_command(command)
    print(f"| {name} | {wall_seconds:.2f} | {cpu_seconds:.2f} | {megabytes:,.0f} |", flush=True)


def main(directory):
    directory.mkdir(parents=True, exist_ok=True)
    if missing := [name for name in CASES if not (directory / name).exists()]:
        # In a subprocess, because a child inherits its parent's peak memory.
        subprocess.run([sys.executable, __file__, "--make", directory, *missing], check=True)
    measure_command([FSMETA, "compile"])
    print("| Command | Wall, s | CPU, s | Peak, MB |\n|---|---|---|---|")
    imports = "import sklearn, pandas, lightgbm, pymfe.mfe"
    print_measurement("Importing scikit-learn, pandas, LightGBM and pymfe", sys.executable, "-c", imports)
    print_measurement("`fsmeta --help`", FSMETA, "--help")
    for name, (_, options) in CASES.items():
        for flags in ([], ["--no-measure"]):
            title = f"`{' '.join(['recommend', *flags])}`, {name.removeprefix('advice-')}"
            print_measurement(title, FSMETA, "recommend", directory / name, *options, *flags)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--make"]:
        for name in sys.argv[3:]:
            CASES[name][0](Path(sys.argv[2], name))
    else:
        with tempfile.TemporaryDirectory() as temporary_directory:
            main(Path(sys.argv[1] if len(sys.argv) > 1 else temporary_directory))
