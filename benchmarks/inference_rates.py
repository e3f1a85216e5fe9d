"""Count how often the task rule errs, and how often each inference about rows and leaks is made, on real datasets.

    python benchmarks/inference_rates.py CORPUS [--verbose]

CORPUS holds data/*.parquet, with the target `class`, and regression/**/*.parquet, with the target `target`.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from fsmeta.data.build import build_dataset
from fsmeta.data.dataset import Dataset
from fsmeta.data.parsing.task_inference import infer_task
from fsmeta.io.options import ReadOptions


def convert_to_integers(target: pd.Series, task: str) -> np.ndarray | None:
    """Return a target with three or more values as integers: its own, or else the codes of its sorted classes."""
    target = target.dropna()
    numbers = pd.to_numeric(target.astype(object), errors="coerce").to_numpy(np.float64)
    if target.nunique() < 3:
        return None
    if (numbers == np.round(numbers)).all():
        return numbers
    return pd.factorize(target.astype(str), sort=True)[0] if task == "classification" else None


def find_warning(dataset: Dataset, phrase: str) -> str:
    """Return the first sentence of the warning that contains `phrase`, or an empty string."""
    return next((text.partition(". ")[0] for text in dataset.warnings if phrase in text), "")


def inspect_dataset(path: Path, target: str, task: str) -> dict[str, object]:
    frame = pd.read_parquet(path)
    dataset = build_dataset(frame, path.stem, ReadOptions(target=target, task=task))
    integers = convert_to_integers(frame[target], task)
    return {
        "name": path.stem,
        "integer target": integers is not None,
        "wrong task": integers is not None and infer_task(integers).task.name != task,
        "serial numbers": [name for name, reason in dataset.excluded_columns.items() if "different integers" in reason],
        "key": dataset.inferred_key or "",
        "copies": find_warning(dataset, "copied row"),
        "interpolated rows": find_warning(dataset, "synthetic row"),
        "time column": dataset.time_column or "",
        "row order": find_warning(dataset, "in row order"),
        "suspects": dict(dataset.suspects),
        "likely leaks": list(dataset.likely_leaks),
    }


def main() -> None:
    corpus = Path(sys.argv[1])
    for task, target, pattern in (
        ("classification", "class", "data/*.parquet"),
        ("regression", "target", "regression/**/*.parquet"),
    ):
        results = pd.DataFrame([inspect_dataset(path, target, task) for path in sorted(corpus.glob(pattern))])
        print(f"{task}: {len(results)} datasets")
        for column, values in results.set_index("name").items():
            found = values[values.map(bool)]
            print(f"  {column}: {len(found)}")
            if "--verbose" in sys.argv and column != "integer target":
                print("".join(f"    {name}: {str(value)[:200]}\n" for name, value in found.items()), end="")


if __name__ == "__main__":
    main()
