"""A pool of worker processes on this machine, each supervised by one thread."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from typing import Any

from fsmeta.execution.base import Driver, Finished
from fsmeta.execution.compilation import LOCK_VARIABLE
from fsmeta.execution.worker import Worker

_MAX_EARLY_WORKERS = 4  # The amount of work is still unknown, and an unused worker wastes its imports.


class LocalPool:
    def __init__(self, worker_count: int) -> None:
        self.outputs: SimpleQueue[Any] = SimpleQueue()
        self._lock_directory = TemporaryDirectory(prefix="fsmeta-", ignore_cleanup_errors=True)
        environment = {LOCK_VARIABLE: os.path.join(self._lock_directory.name, "compilation.lock")}
        self._workers = [Worker(environment) for _ in range(worker_count)]
        self._unassigned, self._thread_state = list(self._workers), threading.local()
        self._threads = ThreadPoolExecutor(worker_count, initializer=self._assign_worker)

    def start_workers(self, *module_names: str) -> None:
        """Start the first workers now, so that they import `module_names` while this process prepares their jobs."""
        for worker in self._unassigned[-_MAX_EARLY_WORKERS:]:
            worker.start_process(*module_names)

    def submit_item(self, driver: Driver, item: Any) -> None:
        self._threads.submit(self._run_driver, driver, item)

    def count_workers(self) -> int:
        return len(self._workers)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.close()
        self._threads.shutdown()
        self._lock_directory.cleanup()

    def _assign_worker(self) -> None:
        self._thread_state.worker = self._unassigned.pop()

    def _run_driver(self, driver: Driver, item: Any) -> None:
        try:
            for output in driver(self._thread_state.worker, item):
                self.outputs.put(output)
            self.outputs.put(Finished())
        except Exception as error:
            self.outputs.put(Finished(error))
