"""Compare fsmeta and the OpenML client at reading a task and writing predictions, on the tests' loopback server.

Run: python benchmarks/openml_speed.py
"""

import logging
import shutil
import sys
import tempfile
from pathlib import Path
from time import thread_time
from types import ModuleType

import arff
import numpy as np

lazy from fsmeta.data.sources import load
lazy from fsmeta.openml.predictions import combine_folds
lazy from fsmeta.results.reader import FoldPredictions

# Some dependencies install a package called `tests`, which would shadow the directory.
sys.modules["tests"] = ModuleType("tests")
sys.modules["tests"].__path__ = [str(Path(__file__).parents[1] / "tests")]

from tests.openml import content  # noqa: E402
from tests.openml.conftest import configure_client, openml, run_server  # noqa: E402

SHAPES = {"small": (1_000, 20, 2), "tall": (50_000, 16, 10), "wide": (3_000, 784, 10)}  # Rows, columns, classes.


def measure_min_seconds(operation, setup=lambda: None, repeats=2):
    """Return the minimum CPU seconds of this thread, which excludes the server thread."""
    seconds = []
    for _ in range(repeats):
        setup()
        start = thread_time()
        operation()
        seconds.append(thread_time() - start)
    return min(seconds)


def compare_operations(server, cache, task_id, rows, width, n_classes):
    rng, labels, y = np.random.default_rng(0), [f"c{code}" for code in range(n_classes)], np.arange(rows) % n_classes
    text = content.build_arff("t", content.make_numeric_columns(y, width, 0) | {"class": (labels, np.array(labels)[y])})
    content.add_task(
        server.api, task_id, task_id, content.add_dataset(server.api, task_id, "t", text), folds=10, rows=rows
    )

    def load_with_fsmeta():
        load(f"openml-task:{task_id}")

    def load_with_client():
        task = openml.tasks.get_task(task_id)
        task.get_X_and_y(dataset_format="dataframe")
        task.download_split()

    def clear_cache():
        shutil.rmtree(cache, ignore_errors=True)

    yield (
        "first read",
        measure_min_seconds(load_with_fsmeta, clear_cache),
        measure_min_seconds(load_with_client, clear_cache),
    )
    yield "cached read", measure_min_seconds(load_with_fsmeta), measure_min_seconds(load_with_client)

    probabilities, task = rng.dirichlet(np.ones(n_classes), rows), openml.tasks.get_task(task_id)
    fold = FoldPredictions(0, 0, np.arange(rows), labels, y, probabilities.argmax(axis=1), probabilities, True)

    def write_with_client():
        lines = [
            openml.runs.functions.format_prediction(
                task, 0, 0, row, labels[fold.predicted[row]], labels[y[row]], proba=dict(zip(labels, item, strict=True))
            )
            for row, item in enumerate(probabilities.tolist())
        ]
        # The client formats the file with liac-arff; its public `to_filesystem` would add a pickle and XML.
        attributes = [(name, "NUMERIC") for name in ("repeat", "fold", "sample", "row_id")]
        attributes += [("prediction", labels), ("correct", labels)]
        attributes += [(f"confidence.{label}", "NUMERIC") for label in labels]
        arff.dumps({"relation": "predictions", "attributes": attributes, "data": lines})

    yield (
        "predictions file",
        measure_min_seconds(lambda: combine_folds([fold], labels).to_arff(task_id)),
        measure_min_seconds(write_with_client),
    )


def main():
    logging.disable(logging.WARNING)
    print("| Table | Operation | fsmeta (s) | Client (s) | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory, run_server() as server, configure_client(server, Path(directory)):
        for task_id, (rows, width, n_classes) in enumerate(SHAPES.values(), 100):
            for operation, fsmeta_seconds, client_seconds in compare_operations(
                server, Path(directory, "cache"), task_id, rows, width, n_classes
            ):
                timings = f"{fsmeta_seconds:.3f} | {client_seconds:.3f} | {client_seconds / fsmeta_seconds:.1f}"
                print(f"| {rows:,} x {width} | {operation} | {timings} |")


if __name__ == "__main__":
    main()
