"""Measure how often the drift check of a saved selection warns on fresh rows, and on a planted change.

    python benchmarks/drift.py CORPUS [--every N]

CORPUS holds data/*.parquet, with the target `class`. Each table is split at random into saved and new rows, twice for
each number of new rows. Fresh rows are checked on up to 2,000 features, and each planted change in one of the first 50.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fsmeta.data.build import build_dataset
from fsmeta.data.dataset import Dataset
from fsmeta.data.selection.drift import describe_drift
from fsmeta.data.selection.summaries import summarize_columns
from fsmeta.io.options import ReadOptions

MAX_COLUMNS, MAX_TABLE_ROWS = 2000, 10_000
MAX_PLANTED_COLUMNS = 50
NEW_ROW_COUNTS = (5, 30, 200, 2000)
REPEAT_COUNT = 2


def iter_changed_columns(frame: pd.DataFrame, rng: np.random.Generator) -> Iterator[tuple[str, pd.Series]]:
    """Yield the name of each change, and a column of `frame` with that change."""
    columns = [column for _, column in frame.iloc[:, rng.permutation(frame.shape[1])].items() if column.nunique() > 1]
    is_replaced = rng.random(len(frame)) < 0.2
    if columns:
        yield "empty", columns[0].mask(np.ones(len(frame), dtype=bool))
    if (numeric := next((column for column in columns if column.dtype.kind == "f"), None)) is not None:
        yield "+0.5 SD", numeric + 0.5 * numeric.std()
        yield "+1 SD", numeric + numeric.std()
        yield "x1000", numeric * 1000
        yield "-999 in 20%", numeric.mask(is_replaced, -999)
    if (nominal := next((column for column in columns if column.dtype == "category"), None)) is not None:
        yield "all levels renamed", nominal.cat.rename_categories("new {}".format)
        yield "new level in 20%", nominal.astype(object).mask(is_replaced, "new level")


def measure_table(dataset: Dataset, rng: np.random.Generator) -> Iterator[dict[str, object]]:
    row_count = len(dataset.y)
    features = dataset.columns.take_columns(np.arange(min(dataset.columns.width, MAX_COLUMNS)))
    for new_count in [count for count in NEW_ROW_COUNTS if 2 * count <= row_count] * REPEAT_COUNT:
        rows = rng.permutation(row_count)
        saved_count = int(rng.integers(row_count // 5, row_count - new_count + 1))
        saved = dataset.take_rows(rows[new_count : new_count + saved_count])
        summaries = summarize_columns(replace(saved, source_rows=np.arange(saved_count)))
        frame = features.take_rows(rows[:new_count]).to_frame()
        result = {"table": dataset.name, "new rows": new_count, "columns": features.width}
        result["fresh"] = bool(describe_drift(frame, summaries, None))
        frame = frame.iloc[:, :MAX_PLANTED_COLUMNS]
        for change, column in iter_changed_columns(frame, rng):
            messages = describe_drift(frame.assign(**{str(column.name): column}), summaries, None)
            result[change] = any(message.startswith(f"Column {column.name!r}") for message in messages)
        yield result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--every", type=int, default=1, help="Use every Nth table.")
    arguments, rng, records = parser.parse_args(), np.random.default_rng(0), []
    for path in sorted(arguments.corpus.glob("data/*.parquet"))[:: arguments.every]:
        frame = pd.read_parquet(path)
        frame = frame.sample(min(len(frame), MAX_TABLE_ROWS), random_state=0)
        records += measure_table(build_dataset(frame, path.stem, ReadOptions(target="class", guess_roles=False)), rng)
    results = pd.DataFrame(records)
    rates = results.drop(columns=["table", "new rows", "columns"]).astype(float)
    print(f"{results['table'].nunique()} tables; warnings on {results['fresh'].sum()} of {len(results)} fresh samples")
    print(*results.loc[results["fresh"], "table"])
    for key in (results["new rows"], pd.cut(results["columns"], [0, 10, 100, MAX_COLUMNS])):
        print((100 * rates.groupby(key).mean()).round(1).assign(samples=rates.groupby(key).size()).to_string())


if __name__ == "__main__":
    main()
