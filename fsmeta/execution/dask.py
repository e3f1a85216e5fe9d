"""A pool on a Dask cluster. Tasks carry their data and return their results, so no shared file system is needed."""

import threading
import uuid
import warnings
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import Any

lazy from distributed import Client, Future

from fsmeta.exceptions import InputError, make_missing_extra_error
from fsmeta.execution.base import Driver, Finished
from fsmeta.execution.worker import Worker
from fsmeta.versions import get_library_versions

_thread_state = threading.local()


def connect_client(scheduler: str) -> Client:
    try:
        return Client(scheduler, set_as_default=False)
    except ImportError as error:
        raise make_missing_extra_error("--scheduler", "dask") from error
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler is reachable at {scheduler}: {error}") from error


def count_threads(client: Client) -> int:
    return max(1, sum(client.nthreads().values()))


def submit_task(client: Client, task: Callable[..., Any], *dependencies: Future) -> Future:
    with warnings.catch_warnings():
        # Scattered data would be lost with the worker that holds it; data inside the task is not.
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(task, *dependencies, key=f"fsmeta-{uuid.uuid4().hex}")


class DaskPool:
    def __init__(self, scheduler: str) -> None:
        self._client = connect_client(scheduler)
        self.outputs: SimpleQueue[Any] = SimpleQueue()
        self._pool_id = uuid.uuid4().hex
        self._futures: set[Future] = set()  # Dask cancels a task whose future is garbage collected.

    def submit_item(self, driver: Driver, item: Any) -> None:
        future = submit_task(self._client, partial(run_driver, driver, item, self._pool_id, get_library_versions()))
        self._futures.add(future)
        future.add_done_callback(self._collect_outputs)

    def count_workers(self) -> int:
        return count_threads(self._client)

    def close(self) -> None:
        self._client.close()

    def _collect_outputs(self, future: Future) -> None:
        try:
            for output in future.result():
                self.outputs.put(output)
            self.outputs.put(Finished())
        except BaseException as error:  # A lost scheduler cancels its futures.
            message = f"The cluster failed ({type(error).__name__}: {error}). Run the same command to resume."
            self.outputs.put(Finished(error if isinstance(error, InputError) else InputError(message)))
        finally:
            self._futures.discard(future)


def run_driver(driver: Driver, item: Any, pool_id: str, expected_versions: dict[str, str]) -> list[Any]:
    """Supervise a worker process from a thread of a Dask worker, as `LocalPool` does."""
    for name, version in get_library_versions().items():
        if version != expected_versions.get(name):
            raise InputError(f"A Dask worker has {name} {version}, but this machine has {expected_versions.get(name)}.")
    if getattr(_thread_state, "pool_id", None) != pool_id:  # An earlier pool's process has that pool's plug-ins loaded.
        if hasattr(_thread_state, "worker"):
            _thread_state.worker.close()
        _thread_state.pool_id, _thread_state.worker = pool_id, Worker()
    return list(driver(_thread_state.worker, item))
