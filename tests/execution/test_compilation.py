"""The workers of a pool compile a kernel once between them."""

import sys
from importlib import import_module

from fsmeta.execution.pool import run_jobs

MODULE = """
import os
import time
from pathlib import Path

import numba

from fsmeta.execution.compilation import call_with_shared_compilation


@numba.njit(cache=True)
def sum_squares(count):
    return sum([number * number for number in range(count)])


def call_kernel(count):
    directory = Path(__file__).parent
    (directory / f"{os.getpid()}.ready").touch()
    while len(list(directory.glob("*.ready"))) < 2:  # Both workers then miss the cache.
        time.sleep(0.001)
    return call_with_shared_compilation(lambda: sum_squares(count)), sum(sum_squares.stats.cache_hits.values())
"""


def test_second_worker_loads_what_the_first_compiled(tmp_path, monkeypatch, worker_processes):
    (tmp_path / "shared_kernel.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("NUMBA_CACHE_LOCATOR_CLASSES", raising=False)
    call_kernel = import_module("shared_kernel").call_kernel
    outputs = dict(run_jobs(call_kernel, [("a", 4), ("b", 4)], total=2, label="kernel", jobs=2))
    del sys.modules["shared_kernel"]
    assert sorted(outputs.values()) == [(14, 0), (14, 1)]
