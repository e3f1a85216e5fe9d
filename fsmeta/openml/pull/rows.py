"""Build the result rows of a pulled run."""

import json
import sys
from collections.abc import Iterator
from typing import Any

from fsmeta.evaluation.methods import TUNED
from fsmeta.openml.pull.fold_scores import FoldValues
from fsmeta.openml.pull.listings import ListedRun
from fsmeta.openml.pull.methods import PulledMethod
from fsmeta.openml.pull.run_files import FoldRows
from fsmeta.openml.pull.tasks import PulledTask
from fsmeta.results.schema import WEIGHTED_AUC_KEY
from fsmeta.selectors.sizes import ALL, AUTO, resolve_size_label


def convert_listed_scores(scores: FoldValues, task: PulledTask) -> FoldRows:
    """Arrange the engine's `scores` by fold, and derive R² from the RMSE. Return nothing if a fold has no score."""
    fold_rows = {
        key: {metric: values[key] for metric, values in scores.items() if key in values} for key in task.fold_keys
    }
    for key, variance in task.target_variances.items():
        if variance > 0 and "rmse" in fold_rows[key]:
            fold_rows[key]["r2"] = 1 - fold_rows[key]["rmse"] ** 2 / variance
    return fold_rows if all(fold_rows.values()) else {}


def iter_result_rows(
    run: ListedRun, task: PulledTask, method: PulledMethod, folds: FoldRows
) -> Iterator[dict[str, Any]]:
    """Complete `folds` with the run's provenance, and with whatever its setup implies for every fold."""
    record, has_files = task.record, "test_rows" in next(iter(folds.values()))
    provenance: dict[str, Any] = {name: value for name, value in run._asdict().items() if name != "details"}
    provenance["files"] = has_files
    if task.has_weighted_auc and not has_files:
        provenance[WEIGHTED_AUC_KEY] = True
    shared = {"dataset": record["name"], "data_key": record["data_key"], "method_key": method.key}
    shared |= {"status": "ok", "reason": "", "provenance": json.dumps(provenance)}
    for column, component in (("selector_settings", method.selector), ("model_settings", method.model)):
        if not component.grid and method.seed is not None:
            shared[column] = json.dumps(component.settings, sort_keys=True)
    if record["columns"] and method.size not in (AUTO, TUNED):
        shared["n_asked"] = min(resolve_size_label(method.size, record["columns"]), sys.maxsize)
        shared["n_selected"] = record["columns"] if method.size == ALL and method.seed is not None else None
    for key, values in folds.items():
        yield shared | {"repeat": key[0], "fold": key[1]} | task.fold_sizes.get(key, {}) | values
