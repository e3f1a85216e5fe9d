"""The interface of a table that is read in batches."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

import pyarrow as pa

from fsmeta.io.column_names import deduplicate_names
from fsmeta.io.inference.cells import Content
from fsmeta.io.options import ReadOptions

type ProgressCallback = Callable[[float], None]  # Receives the fraction of a pass that is complete.
type StepTracker = Callable[[str], ProgressCallback]  # Starts the pass with the given name.


def ignore_progress(fraction: float) -> None:
    pass


class TableStream(ABC):
    source: str
    options: ReadOptions  # Completed with the detected layout.
    headers: list[str]  # The names in the source, which may be blank or duplicated.
    stored_types: Mapping[str, pa.DataType] = {}  # By each of `names`, unless the cells are text.

    @cached_property
    def names(self) -> list[str]:
        """The unique column names, which batches have."""
        return deduplicate_names(map(str.strip, self.headers))

    @abstractmethod
    def estimate_text_bytes(self) -> float:
        """Return the mean size of a row's cells that have no fixed width, in its first rows."""

    @abstractmethod
    def count_rows(self, limit: int) -> int:
        """Return an upper bound of the row count. Counting may stop once it exceeds `limit`."""

    @abstractmethod
    def iter_batches(
        self, names: Sequence[str], notes: list[str], on_progress: ProgressCallback = ignore_progress
    ) -> Iterator[Content]:
        """Yield all rows of the columns `names`, in source order. There is at least one batch, and none is empty."""
