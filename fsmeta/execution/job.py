"""The main loop of a worker process.

A job is a generator function that calls `start_step` before each step. That costs one small message, so each fit has
its own limits while the fits of one job share cached work.
"""

import ctypes
import gc
import os
import pickle
import signal
import sys
import threading
from collections.abc import Hashable
from importlib import import_module
from queue import SimpleQueue
from typing import IO, Any

from fsmeta.failure import Failure

_PR_SET_PDEATHSIG = 1

_to_parent: IO[bytes] | None = None
_output_lock = threading.Lock()
_inbox: SimpleQueue[bytes] = SimpleQueue()


def send_message(pipe: IO[bytes], message: Any, flush: bool = True) -> None:
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    if flush:
        pipe.flush()


def start_step(step: Hashable) -> None:
    """Start the timeout of `step`, or cancel the timeout with None. Outside a worker, do nothing."""
    if _to_parent is not None:
        if step is not None and not gc.isenabled():
            gc.freeze()
            gc.enable()
        send_message(_to_parent, ("step", step))


def send_output(output: Any) -> None:
    """Send an output of the job at once, from any of its threads."""
    assert _to_parent
    with _output_lock:
        send_message(_to_parent, ("output", output))


def request_input() -> Any:
    """Block until the parent process sends the job's next input, and return it."""
    assert _to_parent
    send_message(_to_parent, ("request", None))
    return pickle.loads(_inbox.get())


def serve_jobs() -> None:
    """Run jobs from the parent process until the pipe closes. First import the modules in `sys.argv`."""
    global _to_parent
    gc.disable()  # Until the first step: garbage collection during imports takes a quarter of the start-up time.
    # Duplicate the pipes and redirect the standard streams, so that a job can print or read safely.
    from_parent, _to_parent = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if sys.platform == "linux":  # Exit with the parent even while compiled code holds the GIL.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)

    def receive_messages() -> None:
        try:
            while True:
                _inbox.put(pickle.load(from_parent))
        finally:
            os._exit(1)

    threading.Thread(target=receive_messages, daemon=True).start()
    for module_name in sys.argv[1:]:
        import_module(module_name)
    while True:
        try:
            job, argument = pickle.loads(_inbox.get())
            for output in job(argument):
                send_message(_to_parent, ("output", output), flush=False)  # Flushed with the next step's message.
        except Exception as error:
            send_message(_to_parent, ("failure", Failure.from_exception(error)))
        else:
            send_message(_to_parent, ("done", None))
