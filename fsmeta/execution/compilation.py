"""Let one worker of a pool compile a kernel, while the others wait and then load it from the disk cache."""

import os
from collections.abc import Callable

from filelock import FileLock, Timeout

lazy from fsmeta.compiled import watch_compilation

LOCK_VARIABLE = "FSMETA_COMPILATION_LOCK"  # The path of the pool's lock file, in a worker's environment.


class _CompilationInProgress(BaseException):
    """Another process holds the lock. Not an `Exception`, so that the interrupted code cannot suppress it."""


def call_with_shared_compilation[Result](function: Callable[[], Result]) -> Result:
    """Call `function`, which must be safe to interrupt and repeat. Loading cached kernels takes no lock."""
    if LOCK_VARIABLE not in os.environ:
        return function()
    lock = FileLock(os.environ[LOCK_VARIABLE])

    def acquire_lock() -> None:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise _CompilationInProgress from None

    try:
        with watch_compilation(acquire_lock):
            return function()
    except _CompilationInProgress:
        lock.acquire()
    finally:
        lock.release(force=True)
    return function()  # Without the lock: if no cache is writable, the workers must not compile one after another.
