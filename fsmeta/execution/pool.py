"""Open a local or Dask pool, and stream the outputs of its workers."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from queue import Empty
from typing import Any

lazy from joblib import cpu_count

from fsmeta.execution.base import Driver, Finished, Pool
from fsmeta.execution.job import start_step
from fsmeta.execution.local import LocalPool
from fsmeta.execution.progress import Progress
from fsmeta.execution.worker import JobError, Limits, Worker
lazy from fsmeta.execution.dask import DaskPool


def open_pool(jobs: int | None = None, scheduler: str | None = None) -> Pool:
    """Return a pool of `jobs` processes (default: one per core), or of the Dask cluster at the address `scheduler`."""
    return LocalPool(resolve_job_count(jobs)) if scheduler is None else DaskPool(scheduler)


def resolve_job_count(jobs: int | None) -> int:
    return jobs if jobs and jobs > 0 else cpu_count()


def iter_outputs(pool: Pool, driver: Driver, items: Iterable[Any]) -> Iterator[Any]:
    """Yield outputs as they arrive, and None after each idle second. `items` is consumed lazily to bound memory."""
    pending, running_count = iter(items), 0
    while True:
        while running_count < 2 * pool.count_workers() and (item := next(pending, None)) is not None:
            pool.submit_item(driver, item)
            running_count += 1
        if not running_count:
            return
        try:
            while not isinstance(output := pool.outputs.get(timeout=1), Finished):
                yield output
        except Empty:
            yield None
            continue
        if output.error:
            raise output.error
        running_count -= 1


def run_jobs(
    function: Callable[[Any], Any],
    items: Iterable[tuple[Any, Any]],
    *,
    total: int,
    label: str,
    jobs: int | None = None,
    scheduler: str | None = None,
    limits: Limits | None = None,
) -> Iterator[tuple[Any, Any]]:
    """Yield (key, function(argument)) or (key, Failure) for each (key, argument) of `items`, in completion order.

    `function` must be importable from a module. Each call runs in a worker process on one thread, within `limits`.
    """
    with closing(open_pool(jobs, scheduler)) as pool, Progress(label, total) as progress:
        for output in iter_outputs(pool, partial(_run_call, function, limits or Limits()), items):
            progress.add_completed(output is not None)
            if output is not None:
                yield output


def _run_call(function: Callable[[Any], Any], limits: Limits, worker: Worker, item: Any) -> Iterator[Any]:
    key, argument = item
    try:
        yield from ((key, result) for result in worker.run_job(partial(_call_function, function), argument, limits))
    except JobError as error:
        yield key, error.failure


def _call_function(function: Callable[[Any], Any], argument: Any) -> Iterator[Any]:
    start_step("call")
    yield function(argument)
