"""The numba decorators for every compiled kernel, with a disk cache keyed by the source of all kernels.

Compilation dominates the first run. Callers therefore allocate the arrays, because numba compiles `np.empty` and array
methods again for each type, and code that few tables need, as for nominal columns, has its own kernels.
"""

import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.extending import register_jitable

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def _hash_kernel_sources() -> str:
    """Hash this module and every module of the package that imports from it or from numba."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    kernel_sources = (source for source in sources if b"fsmeta.compiled" in source or b"from numba" in source)
    return hashlib.sha256(b"\0".join(kernel_sources)).hexdigest()[:16]


def _compile_kernel[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    # numba validates a cached function against its own file only, but kernels inline kernels of other files. It names
    # the cache file after `__qualname__`, so the suffix invalidates every entry when any kernel changes.
    function.__qualname__ += f"_{_hash_kernel_sources()}"
    try:
        return numba.njit(cache=True, **_OPTIONS, **options)(function)
    except RuntimeError:  # Neither the package directory nor the user's cache directory is writable.
        return numba.njit(**_OPTIONS, **options)(function)


def jit[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on first use and cache the machine code on disk."""
    return _compile_kernel(function)


def jit_reordered[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `jit`, but allow reassociation so that sums vectorize. NaN and infinity keep their semantics."""
    return _compile_kernel(function, fastmath={"reassoc", "contract", "nsz", "arcp"})


def jit_inner[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a function that only kernels call. It gets no Python entry point and no cache file."""
    return register_jitable(**_OPTIONS)(function)


def jit_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `jit_inner`, but compile only as part of the caller, which is faster for a function with one call site."""
    return numba.njit(inline="always", **_OPTIONS)(function)


def get_cache_directory() -> Path | None:
    """Return the directory under which numba caches the kernels, or None if it finds no writable one."""
    path = jit(lambda: None).stats.cache_path  # type: ignore[attr-defined]
    return None if path is None else Path(path).parent  # Each subpackage has its own subdirectory.


def watch_compilation(callback: Callable[[], None]) -> AbstractContextManager[Any]:
    """Within the block, call `callback` whenever numba starts to compile a function."""

    class Listener(event.Listener):
        def on_start(self, _: event.Event) -> None:
            callback()

        def on_end(self, _: event.Event) -> None:
            pass

    return event.install_listener("numba:compile", Listener())
