"""Consume an iterator of results until a deadline."""

import threading
import warnings
from collections.abc import Iterator
from time import monotonic

THREAD_NAME = "fsmeta-budget"


def get_last_result_before[Result](deadline: float, default: Result, results: Iterator[Result]) -> Result:
    """Return the last of `results` that is produced by `deadline`, a `time.monotonic` value, or else `default`.

    A fit cannot be interrupted, so `results` runs in a thread that stops after its current step. It is a daemon
    thread because the interpreter joins the threads of `concurrent.futures` at exit.
    """
    latest, errors, expired = default, [], threading.Event()

    def collect_results() -> None:
        nonlocal latest
        try:
            # Filters are global: if the caller set them, a thread that outlived it would restore them permanently.
            with warnings.catch_warnings(action="ignore"):
                for result in results:
                    if expired.is_set():
                        return
                    latest = result
        except Exception as error:
            errors.append(error)

    if (timeout := deadline - monotonic()) > 0:
        thread = threading.Thread(target=collect_results, name=THREAD_NAME, daemon=True)
        thread.start()
        try:
            thread.join(timeout)
        finally:
            expired.set()
    if errors:
        raise errors[0]
    return latest


def is_background_thread_running() -> bool:
    return any(thread.name == THREAD_NAME for thread in threading.enumerate())
