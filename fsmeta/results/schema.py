"""The files and columns of a results directory. Later versions may add columns, but must still read these."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from fsmeta.metrics import METRICS

FORMAT = 2  # Format 1 lacks some columns, which are read as null, and holds only classification.
MANIFEST = "study.json"
PENDING = "pending"  # Numbered parts of the two tables, until a run ends and merges them.
UNSUPPORTED = "unsupported"  # The status of a method that cannot handle a dataset's task or weights.
ORIGINAL, NOISE_KINDS = "original", ("shuffled", "redundant", "correlated")  # The values of `column_kinds`.
RELEVANT, REDUNDANT, IRRELEVANT = "relevant", "redundant", "irrelevant"  # The values of `column_relevance`.
WEIGHTED_AUC_KEY = "auc_is_class_weighted"  # In `provenance`: OpenML weights the classes' AUCs by class size.

SCORE_NAMES = list(METRICS)
COUNT_NAMES = ["n_train", "n_test", "n_asked", "n_selected"]
TIME_NAMES = ["select_seconds", "fit_seconds", "predict_seconds", "tune_seconds"]
_TARGET_COLUMNS = {
    "classification": ("actual", "predicted", "int32"),
    "regression": ("actual_values", "predicted_values", "float64"),
    "survival": ("actual_values", "predicted_values", "float64"),  # Signed durations, and risks.
}
IDENTITY = ["data_key", "repeat", "fold", "method_key"]  # The primary key; the last row with a key wins.

SCORES = pa.schema(
    [
        ("dataset", pa.string()),
        ("repeat", pa.int32()),
        ("fold", pa.int32()),
        *((name, pa.string()) for name in ("selector", "size", "model", "status", "reason")),
        *((name, pa.float64()) for name in SCORE_NAMES),
        *((name, pa.int64()) for name in COUNT_NAMES),
        ("kept", pa.binary()),  # One bit for each of the dataset's `column_names`.
        *((name, pa.float64()) for name in TIME_NAMES),
        ("selector_settings", pa.string()),
        ("model_settings", pa.string()),
        ("data_key", pa.string()),  # A digest of the table and its splits.
        ("method_key", pa.string()),  # A digest of selector, size, model, their code, tuning and seed.
        ("run", pa.int32()),  # An index into the manifest's `runs`.
        ("decimals", pa.int32()),  # The number of decimals that the scores were rounded to, or null.
        ("are_probabilities", pa.bool_()),  # Null if no predictions are stored.
        ("test_rows", pa.list_(pa.int64())),
        ("actual", pa.list_(pa.int32())),
        ("predicted", pa.list_(pa.int32())),
        ("confidences", pa.list_(pa.float64())),  # Rows by classes, flattened; empty in a regression.
        ("actual_values", pa.list_(pa.float64())),  # A regression's counterparts of `actual` and `predicted`.
        ("predicted_values", pa.list_(pa.float64())),
        ("provenance", pa.string()),  # JSON, for a result that was computed elsewhere.
    ],
    metadata={"format": str(FORMAT)},
)

DATASETS = pa.schema(
    [
        *((name, pa.string()) for name in ("name", "source", "family", "status", "reason", "checksum", "target")),
        *((name, pa.int64()) for name in ("rows", "rows_used", "source_columns", "columns", "source_classes")),
        *((name, pa.int64()) for name in ("classes", "repeats", "splits")),
        ("own_splits", pa.bool_()),
        ("altered", pa.string()),  # The preparation options that changed the dataset, as text.
        ("origin", pa.string()),  # JSON.
        ("class_names", pa.list_(pa.string())),
        ("column_names", pa.list_(pa.string())),
        ("data_key", pa.string()),
        ("recipe_key", pa.string()),  # A digest of the dataset's configuration.
        ("split_key", pa.string()),  # A digest of the splits alone.
        *((name, pa.string()) for name in ("task", "group_column", "weight_column")),
        ("copied_rows", pa.int64()),  # Rows of the source that were recognized as copies of an earlier row.
        ("warnings", pa.list_(pa.string())),
        ("column_kinds", pa.list_(pa.string())),  # For each of `column_names`, if noise columns were added.
        ("column_relevance", pa.list_(pa.string())),  # For each of `column_names`, if the relevant ones are known.
    ],
    metadata={"format": str(FORMAT)},
)


def serialize_targets(task_name: str, actual: np.ndarray, predicted: np.ndarray) -> dict[str, np.ndarray]:
    """Return the values of the result columns that hold a fold's actual and predicted targets."""
    actual_name, predicted_name, dtype = _TARGET_COLUMNS[task_name]
    return {actual_name: actual.astype(dtype), predicted_name: predicted.astype(dtype)}


def list_prediction_names(task_name: str) -> list[str]:
    return ["test_rows", *_TARGET_COLUMNS[task_name][:2], "confidences"]


def list_part_files(directory: Path, table_name: str) -> list[Path]:
    """Return the files of the table "scores" or "datasets", oldest first."""
    merged = directory / f"{table_name}.parquet"
    return [merged] * merged.exists() + sorted((directory / PENDING).glob(f"*.{table_name}.parquet"))
