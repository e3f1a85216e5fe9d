"""A supervised worker process: each step of a job has a timeout and a memory limit.

pebble and loky do not fit: pebble's timeout covers a whole task and loky has none, and neither limits resident memory.
With one task per fit, the fits of a fold could not share its encoding and rankings.
"""

import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from queue import Empty, SimpleQueue
from subprocess import PIPE, Popen, TimeoutExpired
from typing import Any, NamedTuple

import psutil

from fsmeta.execution.job import send_message
from fsmeta.execution.memory import is_over_memory_limit, read_memory_capacity
from fsmeta.failure import Failure

_POLL_SECONDS = 0.05
_CHILD_SCAN_SECONDS = 0.5  # Listing child processes reads the whole process table, so it is done less often.
_SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "NUMBA_NUM_THREADS"), "1"
)
# SIGINT goes to the whole process group, but only the parent handles it.
_SCRIPT = "import signal as s; s.signal(s.SIGINT, s.SIG_IGN); from fsmeta.execution.job import serve_jobs; serve_jobs()"
_EXTERNAL_KILL_CODES = {-getattr(signal, name) for name in ("SIGKILL", "SIGTERM", "SIGINT") if hasattr(signal, name)}
_DEFAULT_MEMORY_LIMIT = read_memory_capacity() // 2


class Limits(NamedTuple):
    seconds: float | None = None  # For one step.
    memory: int | None = None  # Bytes for the process and its children; by default, half of `read_memory_capacity()`.


class JobError(Exception):
    """A job failed in `step`. It is `retryable` if an external signal or memory from earlier steps may be the cause."""

    def __init__(self, failure: Failure, step: Hashable = None, retryable: bool = False) -> None:
        super().__init__(failure.reason)
        self.failure, self.step, self.retryable = failure, step, retryable


class WorkerClosedError(Exception):
    """The worker was closed during a job."""


class Worker:
    """The handle of a worker process, which starts on first use and restarts after a crash or timeout."""

    closed = False
    _process: Popen[bytes]

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self._environment = _SINGLE_THREAD_ENVIRONMENT | dict(environment or {})

    def run_job(
        self, job: Callable[[Any], Iterator[Any]], argument: Any, limits: Limits, get_input: Callable[[], Any] = list
    ) -> Iterator[Any]:
        """Yield the outputs of `job(argument)`, or raise `JobError`. `get_input` serves its `request_input` calls."""
        if not self._is_running():
            self.start_process()
        self._send_input((job, argument))
        step, seconds = None, 0.0
        last_tick = last_check = time.monotonic()
        while True:
            kind, payload = self._receive_message()
            if kind == "output":
                yield payload
            elif kind == "step":
                step, seconds, last_tick = payload, 0.0, time.monotonic()
            elif kind == "request":
                step = None
                self._send_input(get_input())
            elif kind == "done":
                return
            elif kind == "failure":
                raise JobError(payload)
            elif kind == "end":
                raise self._make_crash_error(step)
            now = time.monotonic()
            seconds, last_tick = seconds + min(now - last_tick, 1), now  # Time spent suspended does not count.
            if now - last_check >= _POLL_SECONDS and self._messages.empty():
                last_check = now
                self._check_limits(limits, step, seconds)

    def close(self) -> None:
        """Kill the process and prevent a restart. Thread-safe."""
        self.closed = True
        self._kill_processes()

    def _kill_processes(self) -> None:
        if self._is_running():
            with suppress(psutil.Error):
                for child in psutil.Process(self._process.pid).children(recursive=True):
                    with suppress(psutil.Error):  # The child may already have exited.
                        child.kill()
            self._process.kill()
            self._process.wait()

    def _is_running(self) -> bool:
        return hasattr(self, "_process") and self._process.poll() is None

    def start_process(self, *module_names: str) -> None:
        """Start the process without waiting for it. It imports `module_names` ahead of its first job."""
        python_path = os.pathsep.join(map(os.path.abspath, sys.path))
        environment = os.environ | self._environment | {"PYTHONPATH": python_path}
        command = [sys.executable, "-P", "-c", _SCRIPT, *module_names]
        self._process = Popen(command, stdin=PIPE, stdout=PIPE, env=environment)
        self._messages: SimpleQueue[tuple[str, Any]] = SimpleQueue()
        self._process_tree: list[psutil.Process] = []
        self._next_scan_time = 0.0
        threading.Thread(target=_read_messages, args=(self._process, self._messages), daemon=True).start()

    def _send_input(self, message: Any) -> None:
        assert self._process.stdin
        payload = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)  # Pickled twice: a load error fails only the job.
        with suppress(OSError, ValueError):  # `_receive_message` reports the exit.
            send_message(self._process.stdin, payload)

    def _receive_message(self) -> tuple[str, Any]:
        # After an exit, messages may still be in the pipe, or child processes may hold it open.
        has_exited = self._messages.empty() and self._process.poll() is not None
        try:
            message = self._messages.get(timeout=2 if has_exited else _POLL_SECONDS)
        except Empty:
            message = "end" if has_exited else "idle", None
        if self.closed:
            self._kill_processes()
            raise WorkerClosedError
        return message

    def _check_limits(self, limits: Limits, step: Hashable, seconds: float) -> None:
        if step is not None and limits.seconds is not None and seconds > limits.seconds:
            self._kill_processes()
            raise JobError(Failure("timeout", f"Stopped at the time limit of {limits.seconds:g} s."), step)
        max_bytes = limits.memory or _DEFAULT_MEMORY_LIMIT
        if is_over_memory_limit(self._list_processes(), max_bytes):
            self._kill_processes()
            failure = Failure("memory", f"Stopped at the memory limit of {max_bytes / 1e6:,.0f} MB.")
            raise JobError(failure, step, retryable=True)

    def _list_processes(self) -> list[psutil.Process]:
        """Return the worker process and its descendants, as of the latest scan."""
        if time.monotonic() >= self._next_scan_time:
            self._next_scan_time = time.monotonic() + _CHILD_SCAN_SECONDS
            with suppress(psutil.Error):
                process = psutil.Process(self._process.pid)
                self._process_tree = [process, *process.children(recursive=True)]
        return self._process_tree

    def _make_crash_error(self, step: Hashable) -> JobError:
        with suppress(TimeoutExpired):
            self._process.wait(5)
        self._kill_processes()
        code = self._process.returncode
        cause = f"by signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"with exit status {code}"
        return JobError(Failure("crash", f"The process ended {cause}."), step, retryable=code in _EXTERNAL_KILL_CODES)


def _read_messages(process: Popen[bytes], messages: SimpleQueue[tuple[str, Any]]) -> None:
    assert process.stdin and process.stdout
    try:
        with suppress(EOFError, pickle.UnpicklingError, BrokenPipeError), process.stdin, process.stdout:
            while True:
                messages.put(pickle.load(process.stdout))
    finally:
        messages.put(("end", None))
