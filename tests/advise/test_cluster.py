"""`scheduler=` on a Dask cluster on the loopback interface."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import fsmeta
from fsmeta.execution import cluster as cluster_module
from tests.advise.tables import make_mixed_table

distributed = pytest.importorskip("distributed")


@pytest.fixture
def scheduler(tmp_path):
    """Yield the address of a scheduler, and its two worker processes."""
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(n_workers=0, **local) as cluster:
        options = "--nthreads 1 --no-nanny --no-dashboard --host 127.0.0.1 --local-directory ."
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, *options.split()]
        workers = [subprocess.Popen(command, cwd=tmp_path) for _ in range(2)]
        try:
            cluster.wait_for_workers(2, timeout=120)
            yield cluster.scheduler_address, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_answer_is_that_of_one_machine_after_a_worker_is_killed(scheduler, tmp_path, monkeypatch):
    (address, workers), (X, y) = scheduler, make_mixed_table(0, 300)
    worker_ids, submit_task, uploads = [worker.pid for worker in workers], cluster_module.submit_task, []

    def score_and_kill(estimator, X_test, y_test):
        """Kill the Dask worker that is the first to fit in an outer fold, whose inner folds have 40 test rows."""
        if os.getppid() in worker_ids and len(y_test) == 40:
            try:
                Path(tmp_path, "killed").touch(exist_ok=False)
                os.kill(os.getppid(), signal.SIGKILL)
            except FileExistsError:
                pass
        return float((estimator.predict(X_test) == y_test.to_numpy()).mean())

    def record_upload(client, task, *dependencies):
        uploads.extend([] if dependencies else [task])
        return submit_task(client, task, *dependencies)

    monkeypatch.setattr(cluster_module, "submit_task", record_upload)
    options = {"model": "logistic", "goal": "compact", "metric": score_and_kill, "tolerance": 0.03, "cv": 3}
    remote = fsmeta.recommend(X, y, scheduler=address, **options)
    assert [worker.poll() for worker in workers].count(-signal.SIGKILL) == 1
    assert len(uploads) == 1
    assert remote["logistic"].measured.fold_count == 3
    assert remote.to_dict() == fsmeta.recommend(X, y, **options).to_dict()


def test_scheduler_must_be_an_address():
    with pytest.raises(fsmeta.InputError, match="scheduler must be an address"):
        fsmeta.AutoSelector(scheduler=8786).fit(*make_mixed_table(0, 50))
