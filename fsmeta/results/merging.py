"""Merge results directories, pairing only results on the same data and splits."""

import json
import os
import warnings
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import pandas as pd

from fsmeta.exceptions import FsmetaWarning, InputError, format_names
from fsmeta.formatting import format_count, make_unique_label
from fsmeta.results.reader import Results
from fsmeta.results.weighted_auc import convert_to_weighted_auc, has_weighted_auc
from fsmeta.versions import hash_json
lazy from fsmeta.data.tasks import TASKS
lazy from fsmeta.results.preparation import get_stored_encoding

_METHOD_KEYS = ["selector", "size", "model"]

type Record = dict[str, Any]


class MergedResults(NamedTuple):
    scores: pd.DataFrame
    datasets: pd.DataFrame  # The records of the readable datasets, under their names in `scores`.
    selectors: dict[str, str]  # The registry name by label.
    notes: list[str]  # What was left out or renamed.


def load_results(directory: str | os.PathLike[str], *other_directories: str | os.PathLike[str]) -> pd.DataFrame:
    """Load the scores of one results directory, or merge those of several.

    Parameters
    ----------
    directory, *other_directories : path-like
        Directories that `fsmeta bench` or `fsmeta pull` wrote. Results are paired only on the same data and splits.
        Where directories repeat a result or disagree on a name, the earlier one takes precedence.

    Returns
    -------
    pandas.DataFrame
        One row per dataset, repeat, fold, selector, size and model. A merge adds the column `directory`.

    Warns
    -----
    FsmetaWarning
        For stored results that were left out or renamed.

    Examples
    --------
    >>> import fsmeta
    >>> scores = fsmeta.load_results("results")
    >>> scores.groupby("selector")["n_selected"].max().to_dict()
    {'anova': 3, 'none': 13}
    """
    merged = merge_results([Results(each) for each in (directory, *other_directories)])
    for note in merged.notes:
        warnings.warn(note, FsmetaWarning, stacklevel=2)
    return merged.scores


def merge_results(sources: Sequence[Results], *, columns: bool = True) -> MergedResults:
    """Merge `sources` as docs/reference/reports.md describes. `columns` is as in `Results.scores`."""
    notes = [note for source in sources if (note := source.describe_hidden_results())]
    if len(sources) == 1:
        selectors = {label: entry["name"] for label, entry in sources[0].selectors.items()}
        return MergedResults(
            sources[0].scores(columns=columns), sources[0].datasets.query("status == 'ok'"), selectors, notes
        )
    titles = _make_titles(sources)
    selector_labels, selector_names = _unify_labels(sources, titles, "selectors", notes)
    model_labels, _ = _unify_labels(sources, titles, "models", notes)
    dataset_names, datasets = _unify_datasets(sources, titles, notes)
    frames = [source.scores(columns=columns) for source in sources]
    _unify_auc(sources, frames, dataset_names, notes)
    for index, source in enumerate(sources):
        frame = frames[index].assign(directory=str(source.directory), source_index=index)
        renames = {"dataset": dataset_names, "selector": selector_labels, "model": model_labels}
        frames[index] = frame.assign(**{key: frame[key].map(names[index]) for key, names in renames.items()})
    scores = pd.concat(frames, ignore_index=True)
    if _is_disjoint(scores, datasets.set_index("name")["task"]):
        raise InputError(" ".join(["The directories have no results on the same data and splits.", *notes]))
    scores = _drop_unpaired_repeats(scores, notes)
    scores = _drop_duplicates(scores, notes).drop(columns="source_index").reset_index(drop=True)
    return MergedResults(scores, datasets[datasets["name"].isin(scores["dataset"])], selector_names, notes)


def _unify_auc(
    sources: Sequence[Results], frames: list[pd.DataFrame], dataset_names: list[dict[str, str]], notes: list[str]
) -> None:
    """Convert every AUC of a dataset to OpenML's definition, in place, if some of its results have only that one."""
    triples = list(zip(sources, frames, dataset_names, strict=True))
    weighted = {
        names[name] for _, frame, names in triples for name in frame["dataset"][has_weighted_auc(frame)].unique()
    }
    converted = {
        names[name]
        for source, frame, names in triples
        for name in convert_to_weighted_auc(source, frame, [name for name in names if names[name] in weighted])
    }
    if converted:
        notes.append(
            f"AUC is weighted by class size, as in the pulled runs, on {format_names(sorted(converted))}. "
            "`fsmeta pull --files` computes the unweighted one."
        )


def _make_titles(sources: Sequence[Results]) -> list[str]:
    """Name each directory by the fewest trailing path components that distinguish all of them."""
    paths = [source.directory.resolve().parts for source in sources]
    for length in range(1, 1 + max(map(len, paths))):
        if len(set(titles := ["/".join(parts[-length:]) for parts in paths])) == len(paths):
            return titles
    raise InputError("The same results directory is given twice.")


def _unify_labels(
    sources: Sequence[Results], titles: list[str], kind: str, notes: list[str]
) -> tuple[list[dict[str, str]], dict[str, str]]:
    """Return each source's map to the merged labels of "selectors" or "models", and the registry name of each."""
    known: dict[str, tuple[str, str | None]] = {}  # The definition and the code fingerprint, by merged label.
    names: dict[str, str] = {}
    mappings = []
    for source, title in zip(sources, titles, strict=True):
        entries = getattr(source, kind)
        mapping: dict[str, str] = {}
        identities = {
            label: (_describe_entry(entry, source.study), entry.get("code")) for label, entry in entries.items()
        }
        for label in sorted(entries, key=lambda label: label not in known):
            definition, code = identities[label]
            matches = [
                other
                for other, (other_definition, other_code) in known.items()
                if definition == other_definition
                and (code == other_code or None in (code, other_code) or label == "none")
                and other not in mapping.values()
            ]
            merged = label if label in matches else next(iter(matches), make_unique_label(label, title, known))
            if merged != label:
                reason = (
                    "it has the same definition" if matches else "an earlier directory defines that label otherwise"
                )
                notes.append(f"The {kind[:-1]} {label!r} of {title} is shown as {merged!r}: {reason}.")
            mapping[label] = merged
            known.setdefault(merged, identities[label])
            names.setdefault(merged, entries[label]["name"])
        mappings.append(mapping)
    return mappings, names


def _describe_entry(entry: Record, study: Record) -> str:
    """Serialize everything but the code that determines the results of a selector or model."""
    tuning = entry.get("tuning") or study["tuning"]  # Pulled runs each have their own.
    if tuning.get("metric") in {task.default_metric for task in TASKS.values()}:
        tuning = tuning | {"metric": None}
    tuned_sizes = entry["sizes"] if tuning.get("size") and len(entry.get("sizes") or ()) > 1 else None
    protocol = (
        [tuning.get(key) for key in ("protocol", "metric", "folds")] if entry.get("grid") or tuned_sizes else None
    )
    return json.dumps(
        [entry["name"], entry.get("settings") or {}, entry.get("grid") or {}, tuned_sizes, protocol], sort_keys=True
    )


def _unify_datasets(
    sources: Sequence[Results], titles: list[str], notes: list[str]
) -> tuple[list[dict[str, str]], pd.DataFrame]:
    """Return each source's map to the merged dataset names, and one record for each of those names."""
    by_source = [list(_iter_records(source)) for source in sources]
    all_records = list(chain.from_iterable(by_source))
    merged: dict[Hashable, Record] = {}
    mappings, aliases, clashes = [], [], []
    for records, title in zip(by_source, titles, strict=True):
        mapping, occurrences = {}, Counter[Hashable]()
        for record in records:
            name, pairing_key = record["name"], _get_pairing_key(record, all_records)
            occurrences[pairing_key] += 1  # One study can hold a table twice.
            if (key := (pairing_key, occurrences[pairing_key])) in merged:
                merged[key] = record | merged[key]  # A pulled record lacks the fields that need the data.
                aliases += [f"{name} of {title} as {merged[key]['name']}"] * (name != merged[key]["name"])
            else:
                taken = {each["name"] for each in merged.values()}
                merged[key] = record | {"name": make_unique_label(name, title, taken)}
                clashes += [merged[key]["name"]] * (name in taken)
            mapping[name] = merged[key]["name"]
        mappings.append(mapping)
    if aliases:
        notes.append(f"Paired despite their names, having the same data and splits: {format_names(aliases)}.")
    if clashes:
        notes.append(
            f"Not paired despite their names, having other data, splits or encoding: {format_names(clashes)}. "
            "`fsmeta bench --baselines` computes a study's own methods again on such tables."
        )
    return mappings, pd.DataFrame(list(merged.values()), columns=sources[0].datasets.columns)


def _iter_records(source: Results) -> Iterator[Record]:
    """Yield the records of the readable datasets, without their null fields."""
    for record in source.datasets.query("status == 'ok'").to_dict("records"):
        yield {key: value for key, value in record.items() if pd.isna(value) is not True and value is not None}


def _get_pairing_key(record: Record, all_records: list[Record]) -> Hashable:
    origin = record["origin"]
    if "task_id" in origin and record.get("own_splits") and not record.get("altered"):
        return origin["server"].rstrip("/"), origin["task_id"]
    if "split_key" in record:
        return record["checksum"], record["split_key"], get_stored_encoding(record)
    # Format 1 has only the data key, which also hashes the name. Recover the split key from a record that has one.
    for other in all_records:
        if "split_key" in other and other["checksum"] == record.get("checksum"):
            parts = other["checksum"], other["split_key"]
            if all(each["data_key"] == hash_json(each["name"], *parts) for each in (record, other)):
                return *parts, "plain"
    return record["data_key"]


def _is_disjoint(scores: pd.DataFrame, tasks: pd.Series) -> bool:
    """Return whether the directories share no dataset, and none of them has every method of a task."""
    if scores.groupby("dataset")["source_index"].nunique().max() > 1:
        return False
    distinct = scores[["source_index", *_METHOD_KEYS]].assign(task=scores["dataset"].map(tasks)).drop_duplicates()
    return all(
        rows["source_index"].value_counts().max() < len(rows[_METHOD_KEYS].drop_duplicates())
        for _, rows in distinct.groupby("task")
    )


def _drop_unpaired_repeats(scores: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Keep the repeats of a dataset that have every method which ran on it, and always its first."""
    methods = scores.groupby(_METHOD_KEYS).ngroup()
    method_counts = methods.groupby([scores["dataset"], scores["repeat"]]).transform("nunique")
    is_unpaired = (scores["repeat"] > 0) & (method_counts < methods.groupby(scores["dataset"]).transform("nunique"))
    if is_unpaired.any():
        names = format_names(scores.loc[is_unpaired, "dataset"].unique())
        notes.append(f"Left out the later repeats, on which not every method ran, of {names}.")
    return scores[~is_unpaired]


def _drop_duplicates(scores: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Of the results for one fold and method, keep the first that succeeded."""
    successes_first = scores.sort_values("status", key=lambda status: status != "ok", kind="stable")
    is_duplicate = successes_first.duplicated(["dataset", "repeat", "fold", *_METHOD_KEYS]).sort_index()
    repeated = scores.loc[is_duplicate & (scores["selector"] != "none"), "selector"]  # Every study has the baseline.
    if len(repeated):
        notes.append(
            f"Left out {format_count(len(repeated), 'result')} that another directory also has, "
            f"keeping the first that succeeded: {format_names(repeated.unique())}."
        )
    return scores[~is_duplicate]
