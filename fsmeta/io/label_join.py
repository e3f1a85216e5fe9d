"""The join of a table with a separate table of labels, on sample name."""

from itertools import product
from typing import NamedTuple

import numpy as np

from fsmeta.exceptions import InputError, format_names
from fsmeta.io.column_names import is_key_name
from fsmeta.io.inference.cells import Cells, Content, format_level, get_column

_MAX_LISTED_NAMES = 50
_LEADING_LABEL_COLUMNS = 20


class LabelJoin(NamedTuple):
    key: int  # Index of the column of sample names in the table.
    label_key: int  # Index of the column of sample names in the labels.
    rows: np.ndarray  # For each row of the table, its row index in the labels, or -1.


def join_labels(content: Content, labels: Content, transposed: bool, notes: list[str]) -> LabelJoin:
    keys = {0: _get_strings(content, 0)} if transposed else _get_key_candidates(content, 3)
    label_keys = _get_key_candidates(labels, _LEADING_LABEL_COLUMNS)
    names, label_names = content.column_names, labels.column_names

    def score_key_pair(pair: tuple[int, int]) -> tuple[bool, bool, int]:
        """Return whether the pair is a valid join key, whether it matches on text, and the number of matches."""
        label_values = label_keys[pair[1]]
        common = (set(keys[pair[0]]) & set(label_values)) - {""}
        name, label_name = names[pair[0]].strip().lower(), label_names[pair[1]].strip().lower()
        has_text = any(not value.lstrip("-").replace(".", "", 1).isdigit() for value in common)
        # Numbers can match by chance, and the unnamed row numbers of two files always do.
        names_match = bool(name and label_name) and (name == label_name or transposed or is_key_name(name))
        is_distinct = len(set(label_values)) > sum(map(bool, label_values)) / 4
        return is_distinct and bool(common) and (has_text or names_match), is_distinct and has_text, len(common)

    key, label_key = max(product(keys, label_keys), key=score_key_pair)
    if not score_key_pair((key, label_key))[0]:
        raise InputError(
            f"No sample name is in both the table (which starts with {format_names(map(repr, keys[0][:3]))}) and the "
            f"labels ({format_names(map(repr, label_keys[0][:3]))}). "
            + (
                "Names must match exactly."
                if transposed
                else "If the samples are in columns, add --transpose (in Python, transpose=True)."
            )
        )

    samples, row_by_name = keys[key], _index_rows_by_name(labels, label_keys[label_key])
    notes.append(f"Labels were joined on the sample names in their column {label_names[label_key]!r}.")
    if unlabeled := [name or "(no name)" for name in samples if name not in row_by_name]:
        notes.append(f"In the table but not in the labels: {format_names(unlabeled, _MAX_LISTED_NAMES)}.")
    if unmatched := sorted(row_by_name.keys() - set(samples), key=row_by_name.__getitem__):
        notes.append(f"In the labels but not in the table: {format_names(unmatched, _MAX_LISTED_NAMES)}.")
    return LabelJoin(key, label_key, np.array([row_by_name.get(name, -1) for name in samples]))


def list_label_keys(labels: Content) -> list[set[str]]:
    """Return the values of each column of `labels` that is distinct enough to hold sample names."""
    columns = _get_key_candidates(labels, _LEADING_LABEL_COLUMNS).values()
    return [set(values) - {""} for values in columns if 2 * len(set(values) - {""}) > len(values)]


def _get_strings(content: Content, index: int) -> list[str]:
    return ["" if cell is None else format_level(cell).strip() for cell in get_column(content, index).to_pylist()]


def _get_key_candidates(content: Content, n_leading: int) -> dict[int, list[str]]:
    """Return the columns that may contain sample names: the first `n_leading`, the last, and those named like a key."""
    names = content.column_names
    indices = [i for i, name in enumerate(names) if i < n_leading or i == len(names) - 1 or is_key_name(name)]
    return {index: _get_strings(content, index) for index in indices[:25]}


def _index_rows_by_name(labels: Content, names: list[str]) -> dict[str, int]:
    get_row = labels.get_row if isinstance(labels, Cells) else lambda row: labels.slice(row, 1).to_pylist()
    row_by_name: dict[str, int] = {}
    for row, name in enumerate(names):
        if name and row_by_name.setdefault(name, row) != row and get_row(row) != get_row(row_by_name[name]):
            raise InputError(f"The labels have two different rows for the sample {name!r}. Remove one of them.")
    return row_by_name
