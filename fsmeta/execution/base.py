"""The interface that the local pool and the Dask pool share."""

from collections.abc import Callable, Iterator
from queue import SimpleQueue
from typing import Any, NamedTuple, Protocol

from fsmeta.execution.worker import Worker

# A driver runs in the supervising thread: it submits one item's jobs to a worker and handles their failures.
Driver = Callable[[Worker, Any], Iterator[Any]]


class Finished(NamedTuple):
    """Marks the end of an item's outputs. `error` is a failure of the pool or driver, never of a job."""

    error: BaseException | None = None


class Pool(Protocol):
    outputs: SimpleQueue[Any]

    def submit_item(self, driver: Driver, item: Any) -> None: ...
    def count_workers(self) -> int: ...
    def close(self) -> None: ...
