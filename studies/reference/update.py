"""Compute the results that ship with `fsmeta bench reference`, and the standings in its page. Run it again to resume.

Usage: python studies/reference/update.py WORK_DIRECTORY [--jobs N]
"""

import argparse
import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from fsmeta.bench import Plan, reference, run_study
from fsmeta.bench.baselines import copy_baselines
from fsmeta.report.leaderboard import read_leaderboards
from fsmeta.results import schema

PAGE = Path(__file__).parents[2] / "docs" / "reference" / "leaderboard.md"
STANDINGS = """## Standings

`python studies/reference/update.py DIRECTORY` computes these. *Gain* is over no selection (`none`) on the tables
as they are, and *Padded* on the padded ones. *Kept* is the mean fraction of the columns.
"""


def copy_results(work_directory: Path) -> None:
    """Copy the results without their times, which no other machine can be compared with."""
    shipped = reference.RESULTS_DIRECTORY
    shipped.mkdir(exist_ok=True)
    shutil.copy(work_directory / "datasets.parquet", shipped)
    scores = pq.read_table(work_directory / "scores.parquet")
    for name in schema.TIME_NAMES:
        scores = scores.set_column(scores.column_names.index(name), name, pa.nulls(len(scores), pa.float64()))
    pq.write_table(scores, shipped / "scores.parquet", compression="zstd", compression_level=19)
    manifest = json.loads((work_directory / schema.MANIFEST).read_text(encoding="utf-8"))
    manifest["runs"] = [{"versions": run["versions"]} for run in manifest["runs"]]
    (shipped / schema.MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")


def write_standings() -> None:
    """Replace the last section of the page, and its figures."""
    lines = [PAGE.read_text(encoding="utf-8").partition(STANDINGS.splitlines()[0])[0] + STANDINGS]
    PAGE.with_suffix("").mkdir(exist_ok=True)
    for board in read_leaderboards(reference.RESULTS_DIRECTORY):
        chart, table = board.build_rank_chart(), board.build_standings_table()
        (PAGE.with_suffix("") / f"{chart.name}.svg").write_text(chart.svg, encoding="utf-8")
        lines += [f"### {table.caption}\n", f"![{chart.caption}]({PAGE.stem}/{chart.name}.svg)\n"]
        rows = [
            [column.title for column in table.columns],
            ["--:" if column.style else "---" for column in table.columns],
        ]
        lines += [*(f"| {' | '.join(row)} |" for row in [*rows, *table.format_cells()]), ""]
    PAGE.write_text("\n".join(lines), encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work_directory", type=Path)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    if reference.RESULTS_DIRECTORY.exists():  # Only what has changed is computed again.
        copy_baselines(reference.RESULTS_DIRECTORY, arguments.work_directory)
    print(run_study(Plan(reference.build_reference_study()), arguments.work_directory, jobs=arguments.jobs, prune=True))
    copy_results(arguments.work_directory)
    write_standings()
