"""Send a fold task's methods to workers one selector at a time, restarting a worker after a crash or timeout."""

import time
from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from fsmeta.bench.fold_task import FoldTask, Row, evaluate_fold_task
from fsmeta.evaluation.methods import Method
from fsmeta.execution.worker import JobError, Worker
from fsmeta.failure import Failure

# In seconds. A second worker must encode the fold again, which is worthwhile only for a slow fold.
_WORK_STEALING_DELAY = 1.0


class TaskQueue:
    def __init__(self, task: FoldTask) -> None:
        self.task = replace(task, methods=[])
        self.groups = deque(list(group) for _, group in groupby(task.methods, lambda method: method.selector.label))
        self.failed_steps: dict[Hashable, Failure] = {}
        self.first_row_time = float("inf")

    def pop_methods(self) -> list[Method]:
        """Remove and return the next selector's methods, or an empty list. Thread-safe."""
        try:
            return self.groups.popleft()
        except IndexError:
            return []


def iter_task_queues(tasks: Iterable[FoldTask], spare_worker_count: int) -> Iterator[TaskQueue | list[TaskQueue]]:
    """Yield a queue per task, then the list of unfinished queues once per spare worker, for work stealing."""
    unfinished: list[TaskQueue] = []
    for task in tasks:
        queue = TaskQueue(task)
        if spare_worker_count:
            unfinished = [*(each for each in unfinished if each.groups), queue]
        yield queue
    yield from [unfinished] * spare_worker_count


def run_tasks(worker: Worker, item: TaskQueue | list[TaskQueue]) -> Iterator[Row]:
    if isinstance(item, TaskQueue):
        yield from _process_queue(worker, item)
        return
    while not worker.closed and (unfinished := [queue for queue in item if queue.groups]):
        if slow := [queue for queue in unfinished if time.monotonic() - queue.first_row_time > _WORK_STEALING_DELAY]:
            yield from _process_queue(worker, max(slow, key=lambda queue: len(queue.groups)))
        else:
            time.sleep(0.05)


def _process_queue(worker: Worker, queue: TaskQueue) -> Iterator[Row]:
    task = queue.task
    pending: list[Method] = []
    retried_steps: set[Hashable] = set()

    def get_pending_methods() -> list[Method]:
        pending[:] = pending or queue.pop_methods()
        return pending

    def label_row(row: Row) -> Row:
        queue.first_row_time = min(queue.first_row_time, time.monotonic())
        return task.shared_fields | pending.pop(0).to_row() | row

    while get_pending_methods():
        try:
            job = replace(task, failed_steps=dict(queue.failed_steps))
            yield from map(label_row, worker.run_job(evaluate_fold_task, job, task.limits, get_pending_methods))
        except JobError as error:
            if error.retryable and error.step not in retried_steps:
                retried_steps.add(error.step)  # Retry once in a new process.
            elif error.step is not None:
                queue.failed_steps[error.step] = error.failure
            else:  # Setup of the fold or an estimator failed.
                yield from [label_row(error.failure.to_row()) for _ in range(len(pending))]
