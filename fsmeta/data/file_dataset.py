"""A dataset that was read from a file, and what other files of its table inherit."""

from dataclasses import dataclass, field, fields, replace

import pandas as pd

from fsmeta.data.build import build_dataset
from fsmeta.data.dataset import Dataset
from fsmeta.io.conventions import Conventions
from fsmeta.io.inference.cells import ColumnDeclaration
from fsmeta.io.inference.dates import detect_date_order
from fsmeta.io.limits import MemoryLimit, can_hold_dense_copy, check_sparse_memory, should_stay_sparse
from fsmeta.io.options import ReadOptions
from fsmeta.io.readers.svmlight import QUERY, to_arrow_table
from fsmeta.io.source_table import SourceTable, add_declared_options, get_declared_roles, read_content
from fsmeta.io.sparse_table import SparseTable


@dataclass(frozen=True, eq=False)
class FileDataset(Dataset):
    conventions: Conventions = field(default_factory=Conventions)


def build_file_dataset(
    table: SourceTable, name: str, options: ReadOptions, model_task: str | None, notes: list[str]
) -> FileDataset:
    """Build the dataset of `table`. `notes` are those from reading it."""
    options = table.add_declared_options(options)
    dataset = build_dataset(table.frame, name, options, table.roles, model_task)
    dataset = replace(dataset, notes=[*notes, *dataset.notes], unit_columns=table.unit_columns)
    time_columns = [column for column, role in dataset.roles.items() if role.kind == "time"]
    date_order = options.dates or find_date_order(table.frame, [*dataset.kept, *time_columns])
    values = {entry.name: getattr(dataset, entry.name) for entry in fields(Dataset)}
    return FileDataset(**values, conventions=replace(table.conventions, dates=date_order))


def build_svmlight_dataset(
    table: SparseTable, name: str, options: ReadOptions, model_task: str | None, memory: MemoryLimit
) -> Dataset:
    """Build the dataset of a table from `read_sparse_table`. Unless it is small, its features stay sparse."""
    notes: list[str] = []
    if not should_stay_sparse(*table.shape, table.matrix.nnz) and can_hold_dense_copy(*table.shape, memory):
        dense = read_content(to_arrow_table(table, table.columns.tolist()), None, options, notes)
        return build_file_dataset(dense, name, options, model_task, notes)
    check_sparse_memory(*table.shape, table.matrix.nnz, memory)
    declarations = {QUERY: ColumnDeclaration("group", False)} if QUERY in table.columns else {}
    roles = get_declared_roles(declarations, table.columns.tolist(), options, notes)
    dataset = build_dataset(table, name, add_declared_options(roles, options), roles, model_task)
    return replace(dataset, notes=[*notes, *dataset.notes])


def get_conventions(dataset: Dataset) -> Conventions | None:
    return dataset.conventions if isinstance(dataset, FileDataset) else None


def find_date_order(frame: pd.DataFrame, names: list[str]) -> str | None:
    """Return the order of day and month that the first of the columns `names` to show one has."""
    return next(filter(None, (detect_date_order(frame[name]) for name in names if name in frame)), None)
