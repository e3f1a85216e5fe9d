"""The JSON file attached to a published run: each fold's chosen columns, tuned settings and times."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fsmeta.openml.flows import strip_directories
from fsmeta.results.schema import TIME_NAMES

FIELD_NAME, FILE_NAME = "model_readable", "fsmeta_folds.json"  # The field is OpenML's name for a readable model.
FORMAT_VERSION = 1

_SETTINGS_NAMES = ("selector_settings", "model_settings")


def serialize_attachment(rows: pd.DataFrame, column_count: int) -> str:
    """Describe the result `rows` of one run. A fold that keeps all `column_count` columns does not list them."""
    folds = []
    for row in rows.astype(object).where(rows.notna(), None).to_dict("records"):
        fold = {name: row[name] for name in ("repeat", "fold", *TIME_NAMES)}
        fold |= {name: None if row[name] is None else int(row[name]) for name in ("n_asked", "n_selected")}
        fold |= {name: strip_directories(json.loads(row[name])) for name in _SETTINGS_NAMES}
        if row["columns"] is not None and len(row["columns"]) < column_count:
            fold["columns"] = list(row["columns"])
        folds.append(fold)
    return json.dumps({"format": FORMAT_VERSION, "folds": folds}, separators=(",", ":"))


def parse_attachment(body: bytes, column_names: Sequence[str]) -> dict[tuple[int, int], dict[str, Any]]:
    """Return values of result columns by repeat and fold. Raise ValueError unless `body` is a valid attachment."""
    indices, rows = {name: index for index, name in enumerate(column_names)}, {}
    try:
        content = json.loads(body)
        if content["format"] > FORMAT_VERSION:
            raise ValueError(f"it has format {content['format']}, but this fsmeta reads up to {FORMAT_VERSION}")
        for fold in content["folds"]:
            row: dict[str, Any] = {name: json.dumps(dict(fold[name]), sort_keys=True) for name in _SETTINGS_NAMES}
            row |= {name: float(fold[name]) for name in TIME_NAMES if fold[name] is not None}
            row |= {name: np.int64(int(fold[name])) for name in ("n_asked", "n_selected") if fold[name] is not None}
            if "columns" in fold or row.get("n_selected") == len(indices):
                mask = np.zeros(len(indices), dtype=bool)
                mask[[indices[name] for name in fold.get("columns", indices)]] = True
                row["kept"] = np.packbits(mask).tobytes()
            rows[fold["repeat"], fold["fold"]] = row
    except (KeyError, TypeError, OverflowError, RecursionError) as error:
        raise ValueError(f"it does not describe folds of this task ({type(error).__name__})") from error
    return rows
