"""`fsmeta compile`, and the second process that compiles kernels during the first run."""

import os
import sys
from functools import partial
from subprocess import Popen, run

import numba
import pytest

from fsmeta.meta import precompilation
from fsmeta.meta.portfolio import Candidate, Portfolio

PORTFOLIOS = [Portfolio([Candidate("anova", "0.5")], ["bayes"])]


@pytest.fixture
def started_processes(monkeypatch):
    processes = []
    monkeypatch.setattr(precompilation, "Popen", lambda *a, **k: processes.append(Popen(*a, **k)) or processes[-1])
    return processes


def compile_kernel():
    numba.njit(lambda: 1)()


def test_no_process_starts_without_compilation(started_processes):
    with precompilation.compile_in_background(PORTFOLIOS, "classification"):
        pass
    assert not started_processes


def test_one_process_starts_and_is_terminated_on_error(started_processes):
    with pytest.raises(KeyError), precompilation.compile_in_background(PORTFOLIOS, "classification"):
        compile_kernel()
        compile_kernel()
        raise KeyError
    assert [process.returncode is not None for process in started_processes] == [True]


def test_process_writes_numba_cache(started_processes, tmp_path, monkeypatch):
    # Only the child gets the variable: numba would keep it in this process, and compile later kernels again.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    start_process = partial(precompilation.Popen, env=environment | {"NUMBA_CACHE_DIR": str(tmp_path)})
    monkeypatch.setattr(precompilation, "Popen", start_process)
    with precompilation.compile_in_background(PORTFOLIOS, "classification"):
        compile_kernel()
        assert started_processes[0].wait(300) == 0
    assert list(tmp_path.rglob("univariate._score_numeric_columns*.nbc"))


# A new process, since this one has loaded other tests' kernels. Signatures also grow by loading from a warm cache.
SIGNATURE_SCRIPT = """
import gc
import numpy as np
from numba.extending import is_jitted
from sklearn.datasets import load_wine
import fsmeta
from fsmeta.cli import app

def list_signatures():
    kernels = [item for item in gc.get_objects() if is_jitted(item) and item.__module__.startswith("fsmeta")]
    kernels = [kernel for kernel in kernels if kernel.stats.cache_path and kernel.__name__ != "<lambda>"]
    return {(kernel.__module__, kernel.__name__, str(args)) for kernel in kernels for args in kernel.signatures or [0]}

app(["compile"], standalone_mode=False)
before = list_signatures()
assert len(before) > 40
assert not (uncompiled := [entry for entry in before if entry[2] == "0"]), uncompiled
X, y = load_wine(return_X_y=True, as_frame=True)
mixed = X.assign(hue=X["hue"].round(1).astype("category"), ash=X["ash"].mask(X["ash"] > 2.6))
for table, weights in [(X.to_numpy()[:, ::2], None), (mixed, 1 + X["hue"])]:
    for target, model in [(y, "naive-bayes"), (np.log(X["proline"]) + y, "knn")]:
        fsmeta.recommend(table, target, model, sample_weight=weights, n_jobs=1)
assert not (added := list_signatures() - before), added
"""


def test_recommend_needs_no_signature_beyond_those_of_compile():
    result = run([sys.executable, "-c", SIGNATURE_SCRIPT], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert "Every kernel is in the cache." in result.stdout


def test_compile_fails_without_a_writable_cache(tmp_path):
    (tmp_path / "file").touch()
    settings = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": str(tmp_path / "file")}
    command = [sys.executable, "-m", "fsmeta", "compile"]
    result = run(command, env=os.environ | settings, capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert "Set NUMBA_CACHE_DIR" in result.stderr
