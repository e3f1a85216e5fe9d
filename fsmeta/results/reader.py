"""Read a finished or unfinished results directory. Only `Results.reopen` needs the data."""

import json
import os
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fsmeta.exceptions import InputError, format_names, make_unknown_name_error
from fsmeta.formatting import format_count
from fsmeta.results import schema
from fsmeta.results.index import ResultIndex, read_dataset_records, report_damaged_file
from fsmeta.storage import read_json
lazy from fsmeta.results.preparation import DatasetConfig, PreparedDataset
lazy from fsmeta.results.reopening import reopen_dataset

_SCORE_COLUMNS = [
    *("dataset", "repeat", "fold", "selector", "size", "model", "status", "reason"),
    *schema.SCORE_NAMES,
    *schema.COUNT_NAMES,
    *schema.TIME_NAMES,
    *("selector_settings", "model_settings", "run", "provenance"),
]


class FoldPredictions(NamedTuple):
    repeat: int
    fold: int
    rows: np.ndarray  # Row indices in the source, which are OpenML's row ids.
    classes: list[str]  # Empty in a regression.
    actual: np.ndarray  # Indices into `classes`, a regression's values, or durations, negated if censored.
    predicted: np.ndarray
    confidences: np.ndarray  # Rows by classes.
    are_probabilities: bool  # Otherwise decision values, which may be negative or -inf.


class Results:
    """A results directory, finished or not. Only results of the study that last ran in it are visible.

    Parameters
    ----------
    directory : path-like
        A directory that `fsmeta bench` or `fsmeta pull` wrote.

    Attributes
    ----------
    study : dict
        The study, with its defaults resolved.
    datasets : pandas.DataFrame
        Each dataset's shape, checksum, task and warnings.
    runs : list of dict
        One entry for each run in this directory. The column `run` of the scores is an index into it.
    versions : dict
        The library versions of the last run.
    finished : bool
        Whether the last run completed.

    Examples
    --------
    >>> from fsmeta.bench import Results
    >>> results = Results("results")
    >>> results.finished, results.datasets["name"].tolist(), len(results.scores())
    (True, ['wine'], 10)
    """

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self.directory = Path(directory)
        if not (self.directory / schema.MANIFEST).is_file():
            raise InputError(
                f"{self.directory} holds no results: it has no {schema.MANIFEST}. `fsmeta bench` makes them."
            )
        self._manifest = read_json(self.directory / schema.MANIFEST, schema.FORMAT)
        self.study: dict[str, Any] = self._manifest["study"]
        self.runs: list[dict[str, Any]] = self._manifest["runs"]
        self.finished: bool = self._manifest["finished"]
        self.name: str = self.study["name"]
        self.seed: int = self.study["seed"]
        self.tuning: str = self.study["tuning"]["protocol"]
        self.optimistic = self.tuning == "best-on-test-fold"
        self.versions: dict[str, str] = self.runs[-1]["versions"]
        self._get_latest_rows = lru_cache(1)(lambda key: self._index.get_latest_rows(key))
        # By label, as in the scores: the registry's `name`, the fixed `settings` and the `grid`.
        self.selectors, self.models = self._collect_entries("selectors"), self._collect_entries("models")

    def get_study(self, task: str) -> dict[str, Any]:
        """Return the study as resolved for datasets of `task`. It is `study` unless the directory has both tasks."""
        return self._manifest.get("studies_by_task", {}).get(task, self.study)

    @cached_property
    def datasets(self) -> pd.DataFrame:
        """One row for each dataset processed so far, including unreadable ones."""
        stored = read_dataset_records(self.directory)
        records = [stored[key] for key in self._manifest["datasets"] if key in stored]
        frame = pd.DataFrame(records, columns=schema.DATASETS.names)
        frame["origin"] = [json.loads(record["origin"] or "{}") for record in records]
        return frame

    @property
    def needs_data(self) -> bool:
        """Whether `reopen` requires its `data` argument."""
        return any(config.get("in_data_folder") for config in self._manifest["datasets"].values())

    def scores(self, *, columns: bool = True) -> pd.DataFrame:
        """Return one row per dataset, repeat, fold, selector, size and model. `columns` adds the selected names."""
        frame = self._read_current_rows([*_SCORE_COLUMNS, *["kept"] * columns]).to_pandas()
        if columns:
            names = {row["name"]: np.array(row["column_names"], dtype=object) for _, row in self.datasets.iterrows()}

            @cache
            def decode_columns(dataset: str, kept: bytes | None) -> tuple[str, ...] | None:
                if kept is None:
                    return None
                return tuple(names[dataset][np.flatnonzero(np.unpackbits(np.frombuffer(kept, np.uint8)))])

            matches = map(decode_columns, frame["dataset"].tolist(), frame.pop("kept").tolist(), strict=True)
            frame.insert(_SCORE_COLUMNS.index("n_selected") + 1, "columns", np.fromiter(matches, object, len(frame)))
        if frame["provenance"].isna().all():
            del frame["provenance"]
        frame["tuning"] = self.tuning
        return frame

    def describe_hidden_results(self) -> str | None:
        """Describe the stored results whose dataset, method or repeat is no longer in the study, if there are any."""
        if not self.finished:  # The datasets that the run has not reached are unknown.
            return None
        names = ["dataset", "repeat", "fold", "selector", "size", "model"]
        stored = self._read_stored_rows(names).group_by(names).aggregate([]).to_pandas().sort_values(names)
        methods = pd.DataFrame(list(self._manifest["methods"].values()), columns=names[3:])
        repeats = stored["dataset"].map(self.datasets.set_index("name")["repeats"]).astype(float)
        has_method = pd.MultiIndex.from_frame(stored[names[3:]]).isin(pd.MultiIndex.from_frame(methods))
        hidden = stored[~(has_method & (stored["repeat"] < repeats))]
        if hidden.empty:
            return None
        current = dict(methods.items()) | {"dataset": self.datasets["name"]}
        removed = {name: hidden.loc[~hidden[name].isin(values), name].unique() for name, values in current.items()}
        details = "; ".join(f"{name} {format_names(values, 6)}" for name, values in removed.items() if len(values))
        return (
            f"{self.directory} also holds {format_count(len(hidden), 'result')} outside the study that last ran there"
            f"{f' ({details})' if details else ''}. Rerun with the wider study to show them without recomputing, "
            "or with --prune to delete them."
        )

    def predictions(self, dataset: str, selector: str, size: str, model: str) -> list[FoldPredictions]:
        """Return the predictions of each fold that has them stored."""
        record, folds = self._get_record(dataset), []
        classes, data_key = record["class_names"], record["data_key"]
        names = schema.list_prediction_names(record["task"] or "classification")
        method_keys = [key for key, method in self._manifest["methods"].items() if method == [selector, size, model]]
        for (repeat, fold, key), stored in sorted(self._get_latest_rows(data_key).items()):
            if key in method_keys and repeat < record["repeats"] and stored.has_predictions:
                row = self._index.read_row_group(stored.group).slice(stored.row, 1)
                if list(row.select(schema.IDENTITY).to_pydict().values()) != [[data_key], [repeat], [fold], [key]]:
                    raise InputError(f"A run has changed {self.directory}. Open it again.")
                rows, actual, predicted, flat = (row[name][0].values.to_numpy().copy() for name in names)
                confidences, is_proba = flat.reshape(len(rows), len(classes)), row["are_probabilities"][0].as_py()
                folds.append(FoldPredictions(repeat, fold, rows, classes, actual, predicted, confidences, is_proba))
        return folds

    def reopen(self, dataset: str, data: str | os.PathLike[str] | None = None) -> PreparedDataset:
        """Reload the dataset and splits that were scored. `data` is the directory that was passed as `--data`."""
        record = self._get_record(dataset)
        config = DatasetConfig.model_validate(self._manifest["datasets"][record["recipe_key"]])
        return reopen_dataset(config, record, data)

    def _collect_entries(self, kind: str) -> dict[str, dict[str, Any]]:
        studies = [*self._manifest.get("studies_by_task", {}).values(), self.study]
        return {entry["label"]: entry for study in studies for entry in study[kind]}

    @cached_property
    def _index(self) -> ResultIndex:
        return ResultIndex(self.directory, cache_size=16)  # A method's folds span several row groups.

    def _get_record(self, dataset: str) -> pd.Series:
        matches = self.datasets[self.datasets["name"] == dataset]
        if matches.empty:
            raise make_unknown_name_error("dataset", dataset, self.datasets["name"])
        return matches.iloc[0]

    def _read_stored_rows(self, names: list[str]) -> pa.Table:
        tables = [schema.SCORES.empty_table().select(names)]
        for path in schema.list_part_files(self.directory, "scores"):
            with report_damaged_file(path):
                tables.append(pq.read_table(path, columns=names, schema=schema.SCORES))
        return pa.concat_tables(tables)

    def _read_current_rows(self, names: list[str]) -> pa.Table:
        """Read the latest row of each result in the current study, in the study's order."""
        table = self._read_stored_rows(list(dict.fromkeys([*names, *schema.IDENTITY])))
        datasets = self.datasets.dropna(subset="data_key")
        dataset = pc.index_in(table["data_key"], pa.array(datasets["data_key"].tolist(), pa.string()))
        repeats = pa.array(datasets["repeats"].tolist(), pa.int64()).take(dataset)
        keys = pa.table(
            {
                "dataset": dataset,
                "repeat": pc.if_else(pc.less(table["repeat"], repeats), table["repeat"], None),
                "fold": table["fold"],
                "method": pc.index_in(table["method_key"], pa.array(list(self._manifest["methods"]), pa.string())),
                "row": np.arange(len(table)),
            }
        ).drop_null()
        order = keys.column_names[:-1]
        latest = keys.group_by(order).aggregate([("row", "max")]).sort_by([(name, "ascending") for name in order])
        return table.select(names).take(latest["row_max"])
