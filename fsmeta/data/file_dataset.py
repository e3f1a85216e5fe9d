"""A dataset that was read from a file, and what other files of its table inherit."""

from dataclasses import dataclass, field, fields

import pandas as pd

from fsmeta.data.dataset import Dataset
from fsmeta.io.conventions import Conventions
from fsmeta.io.inference.dates import detect_date_order


@dataclass(frozen=True, eq=False)
class FileDataset(Dataset):
    conventions: Conventions = field(default_factory=Conventions)


def attach_conventions(dataset: Dataset, conventions: Conventions) -> FileDataset:
    values = {entry.name: getattr(dataset, entry.name) for entry in fields(Dataset)}
    return FileDataset(**values, conventions=conventions)


def get_conventions(dataset: Dataset) -> Conventions | None:
    return dataset.conventions if isinstance(dataset, FileDataset) else None


def find_date_order(frame: pd.DataFrame, names: list[str]) -> str | None:
    """Return the order of day and month that the first of the columns `names` to show one has."""
    return next(filter(None, (detect_date_order(frame[name]) for name in names if name in frame)), None)
