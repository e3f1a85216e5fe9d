"""A dataset that was read from a file, and what other files of its table inherit."""

from dataclasses import dataclass, field, fields, replace

import pandas as pd

from fsmeta.data.build import build_dataset
from fsmeta.data.dataset import Dataset
from fsmeta.io.conventions import Conventions
from fsmeta.io.inference.dates import detect_date_order
from fsmeta.io.options import ReadOptions
from fsmeta.io.source_table import SourceTable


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


def get_conventions(dataset: Dataset) -> Conventions | None:
    return dataset.conventions if isinstance(dataset, FileDataset) else None


def find_date_order(frame: pd.DataFrame, names: list[str]) -> str | None:
    """Return the order of day and month that the first of the columns `names` to show one has."""
    return next(filter(None, (detect_date_order(frame[name]) for name in names if name in frame)), None)
