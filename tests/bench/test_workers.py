"""Worker processes that hang, crash, exceed the memory limit or are killed."""

import signal
import subprocess
import sys
from contextlib import closing
from importlib import import_module
from pathlib import Path

import psutil
import pytest

from fsmeta import load_results
from fsmeta.bench import Results, task_queue
from fsmeta.execution.pool import run_jobs
from fsmeta.execution.worker import JobError, Limits, Worker
from fsmeta.failure import Failure
from tests.bench.helpers import PLUGINS, assert_same_results, wait_until

STUDY = {"datasets": ["small", "large"], "models": ["naive-bayes", f"{PLUGINS}:BlockingClassifier"]}


@pytest.fixture
def jobs(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    return import_module("light_jobs")


@pytest.mark.parametrize(
    ("mode", "limits", "status", "message"),
    [
        ("hang", Limits(seconds=1), "timeout", "time limit of 1 s"),
        ("exit", Limits(), "crash", "exit status 3"),
        ("kill", Limits(), "crash", "15"),
        ("memory", Limits(memory=150_000_000), "memory", "150 MB"),
        ("raise", Limits(), "error", "KeyError: 'gone'"),
    ],
)
def test_failure_reports_step_and_worker_restarts(jobs, mode, limits, status, message):
    outputs = []
    with closing(Worker()) as worker:
        with pytest.raises(JobError, match=message) as failed:
            outputs.extend(worker.run_job(jobs.simulate_failure, mode, limits))
        assert (outputs, failed.value.failure.status) == (["partial"], status)
        assert failed.value.step == (None if mode == "raise" else mode)
        assert list(worker.run_job(jobs.simulate_failure, "nothing", Limits())) == ["partial", "complete"]


def test_memory_limit_sums_child_processes_and_kills_them(jobs):
    with closing(Worker()) as worker:
        outputs = worker.run_job(jobs.allocate_in_children, 60_000_000, Limits(memory=150_000_000))
        children = [psutil.Process(pid) for pid in next(outputs)]
        with pytest.raises(JobError, match="memory limit of 150 MB"):
            next(outputs)
        assert wait_until(lambda: all(map(_has_exited, children)))


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux reports the proportional set size")
def test_memory_limit_counts_shared_pages_once(jobs):
    with closing(Worker()) as worker:
        assert list(worker.run_job(jobs.fork_with_shared_memory, 80_000_000, Limits(memory=200_000_000))) == [
            80_000_000
        ]


def test_timeout_applies_only_to_steps(jobs):
    with closing(Worker()) as worker:
        assert list(worker.run_job(jobs.sleep_outside_steps, 0.3, Limits(seconds=0.01), lambda: 42)) == [42]


def test_run_jobs_returns_results_and_failures(jobs, worker_processes):
    results = dict(run_jobs(jobs.invert_number, ((n, n) for n in range(6)), total=6, label="inverses", jobs=2))
    assert results.pop(0) == Failure("error", "ZeroDivisionError: division by zero")
    assert results == {n: (1 / n, "1") for n in range(1, 6)}


def test_crash_fails_only_affected_results(run_bench, output_directory, worker_processes):
    models = [{"name": f"{PLUGINS}:FailingClassifier", "settings": {"failure_mode": "crash"}}, "naive-bayes"]
    run_bench(models=models, sizes=[1, 0.125, 2], splits={"folds": 2})
    results = load_results(output_directory)
    crashed = (results.model == "FailingClassifier") & (results.n_selected == 1)
    assert results.status.tolist() == ["crash" if each else "ok" for each in crashed]
    assert (len(results), crashed.sum()) == (16, 4) and results.reason[crashed].str.contains("exit status 7").all()


@pytest.fixture
def reference_directory(run_bench, tmp_path, signal_directory):
    """The results of an uninterrupted run of STUDY."""
    (signal_directory / "unblocked").touch()
    run_bench(tmp_path / "reference", **STUDY)
    (signal_directory / "unblocked").unlink()
    (signal_directory / "blocked").unlink()
    return tmp_path / "reference"


def _wait_for_blocked_process(signal_directory):
    """Return the process blocked in BlockingClassifier.fit, and its parent."""
    text = wait_until(lambda: (signal_directory / "blocked").exists() and (signal_directory / "blocked").read_text())
    return [psutil.Process(int(pid)) for pid in text.split()[:2]]


def _has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _start_command(data_directory, output_directory, *options, plugins=PLUGINS):
    study = (
        f"small large --selectors anova --sizes 2 --folds 3 --data {data_directory} --out {output_directory}".split()
    )
    command = [
        sys.executable,
        "-m",
        "fsmeta",
        "bench",
        *study,
        "--models",
        f"naive-bayes,{plugins}:BlockingClassifier",
        *options,
    ]
    return subprocess.Popen(
        command, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=Path(PLUGINS).parent
    )


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("mode", ["SIGKILL", "SIGINT"])
def test_run_locks_directory_and_resumes_after_signal(
    run_bench, cli, data_directory, output_directory, signal_directory, reference_directory, mode
):
    with _start_command(data_directory, output_directory, "--jobs", "1") as run:
        try:
            worker, _ = _wait_for_blocked_process(signal_directory)
            status, _, error = cli("bench", data_directory, "--out", output_directory)
            assert status == 2 and "Another run" in error
            wait_until(lambda: len(load_results(output_directory)) >= 12)
            run.send_signal(getattr(signal, mode))
            _, error = run.communicate(timeout=300)
        finally:
            run.kill()
    wait_until(lambda: _has_exited(worker))
    assert run.returncode == (130 if mode == "SIGINT" else -9) and "Traceback" not in error
    assert not Results(output_directory).finished
    (signal_directory / "unblocked").touch()
    assert run_bench(**STUDY).reused >= 12
    assert_same_results(output_directory, reference_directory)


def test_idle_workers_share_a_slow_fold(run_bench, tmp_path, output_directory, monkeypatch, request):
    monkeypatch.setattr(task_queue, "_WORK_STEALING_DELAY", -float("inf"))
    study = {"selectors": ["anova", "random", "variance"], "splits": {"folds": 2}}
    run_bench(tmp_path / "alone", **study)
    request.getfixturevalue("worker_processes")
    assert run_bench(**study, options={"jobs": 3}).computed == 8
    assert_same_results(output_directory, tmp_path / "alone")


def test_dask_results_match_local_after_worker_is_killed(
    tmp_path, data_directory, output_directory, signal_directory, reference_directory
):
    distributed = pytest.importorskip("distributed")
    elsewhere = tmp_path / "elsewhere"  # From there, workers cannot find plugins.py.
    elsewhere.mkdir()
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(n_workers=0, **local) as cluster:
        address = cluster.scheduler_address
        options = "--nthreads 1 --no-nanny --no-dashboard --host 127.0.0.1 --local-directory ."
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, *options.split()]
        processes = [subprocess.Popen(command, cwd=elsewhere) for _ in range(2)]
        try:
            processes.append(
                run := _start_command(data_directory, output_directory, "--scheduler", address, plugins="plugins.py")
            )
            _, dask_worker = _wait_for_blocked_process(signal_directory)
            assert dask_worker.pid in [process.pid for process in processes[:2]]
            dask_worker.kill()
            (signal_directory / "unblocked").touch()
            _, error = run.communicate(timeout=300)
        finally:
            for process in processes:
                process.kill()
                process.wait()
    assert run.returncode == 0, error
    assert_same_results(output_directory, reference_directory)
