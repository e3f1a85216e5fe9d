"""Validate a classification target and encode its labels."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fsmeta.data.parsing.level_variants import merge_variants
from fsmeta.exceptions import InputError, format_names
from fsmeta.formatting import format_count
from fsmeta.io.inference.cells import format_level


def parse_labels(
    series: pd.Series, is_declared: bool, keep_singletons: bool, notes: list[str]
) -> tuple[np.ndarray, list[str]]:
    """Return each row's class index, or -1 for an excluded row, and the classes. Append any messages to `notes`.

    If `is_declared`, the values are classes verbatim. Otherwise variants of a label are merged.
    """
    target = series.name
    codes, uniques = pd.factorize(series)
    values, counts = uniques.tolist(), np.bincount(codes[codes >= 0], minlength=len(uniques))
    labels = [format_level(value) for value in values]
    if not is_declared:
        labels, merges = merge_variants(labels, counts)
        labels = [" ".join(label.split()) for label in labels]
        notes += [f"Labels that differ only in case, spaces or a period were merged: {merge}." for merge in merges]
    sizes: Counter[str] = Counter()
    for label, count in zip(labels, counts.tolist(), strict=True):
        sizes[label] += count
    del sizes[""]
    if not sizes:
        raise InputError(f"The target {target!r} is empty: no row has a label.")
    if len(sizes) == 1:
        raise InputError(f"The target {target!r} has only one class, {next(iter(sizes))!r}; two or more are needed.")
    if unlabeled_count := len(series) - sizes.total():
        notes.append(f"Excluded {format_count(unlabeled_count, 'row')} with no label.")

    singletons = [] if keep_singletons else sorted(label for label, size in sizes.items() if size == 1)
    classes = sorted(sizes.keys() - singletons)
    if len(classes) < 2:
        raise InputError(
            f"The target {target!r} needs two classes with two or more rows each, "
            f"but there is only one row of {_quote_labels(singletons)}."
        )
    if singletons:
        notes.append(f"A class with only one row cannot be cross-validated. Excluded: {_quote_labels(singletons)}.")
    if rare := [label for label in classes if sizes[label] < 5]:
        notes.append(f"Scores are imprecise for a class with fewer than five rows: {_quote_labels(rare)}.")
    class_codes = {label: code for code, label in enumerate(classes)}
    return np.array([*(class_codes.get(label, -1) for label in labels), -1])[codes], classes


def _quote_labels(labels: Sequence[str]) -> str:
    return format_names(map(repr, labels))
