"""A pool worker that runs its jobs in the calling thread, since a process spends seconds on its imports."""

import threading

from fsmeta.execution.worker import JobError, Worker
from fsmeta.failure import Failure

_thread_state = threading.local()


def request_input():
    return list(_thread_state.get_input())


class InlineWorker(Worker):
    """It enforces no limits, and does not survive a crash."""

    def start_process(self, *module_names):
        pass

    def run_job(self, job, argument, limits, get_input=list):
        _thread_state.get_input = get_input
        try:
            yield from job(argument)
        except Exception as error:
            raise JobError(Failure.from_exception(error)) from error
