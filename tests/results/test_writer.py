"""The results writer and reader work without the benchmark engine."""

from fsmeta.results.options import StorageOptions
from fsmeta.results.reader import Results
from fsmeta.results.writer import ResultWriter


def test_external_rows_round_trip(tmp_path):
    study = {"name": "imported", "seed": 0, "tuning": {"protocol": "fixed"}, "selectors": [], "models": []}
    manifest = {"study": study, "datasets": {"config": {}}, "methods": {"method": ["none", "all", "knn"]}}
    writer = ResultWriter(tmp_path, manifest, {"versions": {}})
    writer.start_run()
    writer.add_dataset(
        {"name": "iris", "recipe_key": "config", "data_key": "data", "repeats": 1, "class_names": ["a", "b"]}
    )
    row = {"dataset": "iris", "repeat": 0, "fold": 0, "data_key": "data", "method_key": "method", "status": "ok"}
    predictions = {"test_rows": [4], "actual": [1], "predicted": [1], "confidences": [0.25, 0.75]}
    writer.add_row(row | predictions | {"auc": 0.875, "are_probabilities": True})
    writer.finalize_run(StorageOptions())

    results = Results(tmp_path)
    assert results.scores(columns=False)[["dataset", "auc"]].values.tolist() == [["iris", 0.875]]
    assert results.predictions("iris", "none", "all", "knn")[0].confidences.tolist() == [[0.25, 0.75]]
