"""Load datasets from a SOURCE argument: a path, standard input or `SCHEME:IDENTIFIER`."""

import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
lazy from sklearn import datasets

from fsmeta.data.dataset import Dataset
from fsmeta.data.file_dataset import build_file_dataset
from fsmeta.data.schemes import EXPANDERS, LOADERS
from fsmeta.exceptions import FsmetaWarning, InputError, format_names, make_unknown_name_error
from fsmeta.io.inference.cells import format_level
from fsmeta.io.options import ReadOptions
from fsmeta.io.readers.compression import remove_compression_suffix
from fsmeta.io.readers.formats import Source, is_table_directory, list_input_files, list_table_files, read_file
from fsmeta.io.readers.raw import STANDARD_INPUT, make_missing_file_error
from fsmeta.io.source_table import SourcePart, SourceTable, read_content

BUNDLED_DATASETS = ("breast_cancer", "diabetes", "digits", "iris", "wine")
_GROUPS_HINT = " Pass return_groups=True to get the groups."


def has_scheme(source: str) -> bool:
    return source.partition(":")[0] in (*LOADERS, *EXPANDERS, "sklearn")


def expand_source(source: Source) -> list[str]:
    """List the single-dataset sources in `source`: a directory's files, a suite's tasks, or `source` itself."""
    source = os.fspath(source)
    scheme, _, identifier = source.partition(":")
    if scheme in EXPANDERS:
        return EXPANDERS[scheme](identifier)
    if has_scheme(source) or source == STANDARD_INPUT:
        return [source]
    if "://" in source:
        raise InputError(f"{source} is a URL. Download the file first, or name an OpenML dataset as openml:ID.")
    if not Path(source).expanduser().exists():
        raise make_missing_file_error(source)
    return list_table_files(source)


def load(source: Source, options: ReadOptions | None = None, model_task: str | None = None) -> Dataset:
    """Load the single dataset that `source` names. `model_task` is as in `infer_task`."""
    return _read_source(source, options or ReadOptions(), model_task)[0]


def load_with_source_table(
    source: Source, options: ReadOptions | None = None, model_task: str | None = None
) -> tuple[Dataset, SourceTable]:
    """Load the dataset, and also return all rows and columns of the source for export, reading it only once."""
    dataset, source_table = _read_source(source, options or ReadOptions(), model_task)
    if source_table is None:
        y, event = dataset.decode_target(), dataset.event_column
        targets = {dataset.target: y} if event is None else {dataset.target: y["time"], event: y["event"].astype(int)}
        frame = dataset.columns.to_frame().assign(**targets)
        part = SourcePart(pa.Table.from_pandas(frame), {name: index for index, name in enumerate(frame.columns)})
        return replace(dataset, source_rows=np.arange(len(frame))), SourceTable(frame, [part])
    return dataset, source_table


def read_frame(source: Source, *, return_groups: bool = False, **options: Any) -> tuple[Any, ...]:
    """Return the features and the target of `source`, exactly as the commands read them.

    Parameters
    ----------
    source : str or path
        A file, a directory of Parquet parts, "-" for standard input, `sklearn:NAME` or `openml:ID`.
    return_groups : bool, default=False
        Whether to return the groups too. If False, each inferred grouping is reported as a `FsmetaWarning`.
    **options
        The commands' reading options as keywords, such as `target="churn"` or `transpose=True`.

    Returns
    -------
    X : DataFrame
        Excluded columns and rows are omitted; the index holds each row's position in the source.
    y : Series or ndarray
        Class labels as text, the values of a regression target, or with `event` a structured array.
    groups : Series or None
        Only with `return_groups`: the integer code of each row's named or inferred group, if there are groups.

    Warns
    -----
    FsmetaWarning
        For anything that changes the meaning of the rows, such as excluded synthetic rows or an inferred time order.

    Examples
    --------
    >>> from fsmeta.data import read_frame
    >>> X, y = read_frame("sklearn:wine", drop=["ash"])
    >>> X.shape, y.iloc[0]
    ((178, 12), 'class_0')
    """
    dataset = load(source, ReadOptions(**options))
    X, groups = dataset.columns.to_frame().set_axis(pd.Index(dataset.source_rows)), dataset.rows.groups
    y: Any = dataset.decode_target()
    y = y if dataset.event_column else pd.Series(y, index=X.index, name=dataset.target)
    for message in dataset.warnings:
        is_about_groups = groups is not None and "one side of every split" in message
        if not (is_about_groups and return_groups):
            warnings.warn(message + _GROUPS_HINT * is_about_groups, FsmetaWarning, stacklevel=2)
    if return_groups:
        return X, y, None if groups is None else pd.Series(groups, index=X.index, name=dataset.group_column)
    return X, y


def _read_source(source: Source, options: ReadOptions, model_task: str | None) -> tuple[Dataset, SourceTable | None]:
    sources = [os.fspath(source)] if is_table_directory(Path(source).expanduser()) else expand_source(source)
    if len(sources) > 1:
        raise InputError(f"{source} holds {len(sources):,} tables; name one of them: {format_names(sources, 5)}.")
    scheme, _, identifier = sources[0].partition(":")
    if scheme in LOADERS:
        return LOADERS[scheme](identifier, options, model_task), None
    notes: list[str] = []
    if scheme == "sklearn":
        name = identifier.replace("-", "_")
        source_table = read_content(_load_bundled_table(name), None, options, notes)
    else:
        name = "standard input" if sources[0] == STANDARD_INPUT else get_dataset_name(sources[0])
        content = read_file(sources[0], options, notes)
        source_table = read_content(*content, options, notes, list_input_files(source, options))
    return build_file_dataset(source_table, name, options, model_task, notes), source_table


def get_dataset_name(file: str) -> str:
    return Path(remove_compression_suffix(file)).stem


def _load_bundled_table(name: str) -> pa.Table:
    if name not in BUNDLED_DATASETS:
        raise make_unknown_name_error("bundled dataset", name, BUNDLED_DATASETS)
    bunch = getattr(datasets, f"load_{name}")()
    labels = bunch.target
    if "target_names" in bunch:
        labels = [format_level(label) for label in bunch.target_names[bunch.target]]
    return pa.table([*np.ascontiguousarray(bunch.data.T), labels], names=[*map(str, bunch.feature_names), "target"])
