import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

import fsmeta
from tests.pinned.tables import make_table

STUDY_FILE = Path(__file__).with_name("study.toml")
FORMAT_1_RESULTS = Path(__file__).parents[1] / "bench" / "format1"


def write_datasets(data_directory):
    data_directory.mkdir()
    X, y = make_table(seed=20, row_count=160, column_count=12, class_count=4, nominal_count=2, missing_rate=0.01)
    X.assign(label=y).to_csv(data_directory / "mixed.csv", index=False)
    X, y = make_table(seed=21, column_count=8, class_count=3, nominal_count=1)
    X.assign(patient=np.arange(len(X)) // 3, label=y).to_csv(data_directory / "grouped.csv", index=False)


def test_scores_hashes_and_schemas_match_snapshot(cli, tmp_path, assert_snapshot):
    data_directory, output_directory = tmp_path / "data", tmp_path / "results"
    write_datasets(data_directory)
    status, _, stderr = cli("bench", STUDY_FILE, "--data", data_directory, "--out", output_directory, "--jobs", 1)
    assert status == 0, stderr

    scores = fsmeta.load_results(output_directory).sort_values(["dataset", "selector", "size", "model", "fold"])
    assert set(scores["status"]) == {"ok"}
    manifest = json.loads((output_directory / "study.json").read_text(encoding="utf-8"))
    datasets = pd.read_parquet(output_directory / "datasets.parquet").sort_values("data_key")
    snapshot = {
        "manifest": manifest | {"runs": [list(run) for run in manifest["runs"]]},
        "schemas": {
            name: {field.name: str(field.type) for field in pq.read_schema(output_directory / f"{name}.parquet")}
            for name in ("datasets", "scores")
        },
        "datasets": json.loads(datasets.to_json(orient="records")),
        "scores": json.loads(scores.filter(regex="^(?!reason$|.*_seconds$)").to_json(orient="records")),
    }
    assert_snapshot("study", snapshot, tolerance=1e-5)


def test_finished_format_1_study_is_not_recomputed(cli, tmp_path):
    output_directory = shutil.copytree(FORMAT_1_RESULTS, tmp_path / "results")
    expected = fsmeta.load_results(output_directory)
    options = "--selectors anova --sizes 2 --models naive-bayes --folds 2 --predictions"
    status, stdout, stderr = cli("bench", "sklearn:iris", *options.split(), "--out", output_directory)
    assert status == 0, stderr
    assert stdout.startswith("0 results computed")
    # A recomputed row would have different timings and a different run index. Rewriting the file rounds timings.
    pd.testing.assert_frame_equal(fsmeta.load_results(output_directory), expected, rtol=0.01, atol=0)
