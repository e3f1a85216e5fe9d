import os
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from fsmeta.execution.worker import Worker
from tests import inline_worker
lazy from fsmeta.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session", autouse=True)
def inline_workers():
    """Run the jobs of local pools in this process, unless a test requests `worker_processes`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fsmeta.execution.local.Worker", inline_worker.InlineWorker)
        patch.setattr("fsmeta.bench.fold_task.request_input", inline_worker.request_input)
        yield


@pytest.fixture
def worker_processes(monkeypatch):
    monkeypatch.setattr("fsmeta.execution.local.Worker", Worker)


@pytest.fixture(scope="session")
def shared():
    """The reference data directory next to the checkout: the corpus, Weka's outputs and OpenML's schemas."""
    if not SHARED.is_dir():
        if os.environ.get("FSMETA_REQUIRE_SHARED"):
            pytest.fail(f"{SHARED} is required but missing")
        pytest.skip("needs the reference material in ../shared")
    return SHARED


class CommandResult(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command in this process, which avoids the import time of a subprocess."""

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["fsmeta", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return CommandResult(exit_info.value.code or 0, *capsys.readouterr())

    return run_command


@pytest.fixture
def planted():
    """Return X and y, where two of 40 columns determine y."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 40)).round(4)).add_prefix("c")
    return X, pd.Series(np.where(X["c7"] + X["c31"] + 0.3 * rng.normal(size=300) > 0, "yes", "no"), name="label")


@pytest.fixture
def planted_csv(planted, tmp_path):
    X, y = planted
    X.assign(label=y).to_csv(tmp_path / "my table.csv", index=False)
    return tmp_path / "my table.csv"
