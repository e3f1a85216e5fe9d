import numpy as np
import pandas as pd
import pytest

from fsmeta.bench.config import Study
from fsmeta.bench.planner import Plan
from fsmeta.bench.runner import run_study


@pytest.fixture
def signal_directory(tmp_path, monkeypatch):
    """The directory through which tests and the estimators of plugins.py communicate."""
    (tmp_path / "signals").mkdir()
    monkeypatch.setenv("BENCH_SIGNALS", str(tmp_path / "signals"))
    return tmp_path / "signals"


@pytest.fixture
def data_directory(tmp_path):
    """A directory with two datasets whose class depends on the columns c2 and c5."""
    (tmp_path / "data").mkdir()
    for name, rows in (("small", 90), ("large", 240)):
        random = np.random.default_rng(rows)
        frame = pd.DataFrame(random.normal(size=(rows, 8)), columns=[f"c{i}" for i in range(8)])
        frame["class"] = np.where(frame.c2 - frame.c5 + random.normal(size=rows) > 0, "yes", "no")
        frame.to_parquet(tmp_path / "data" / f"{name}.parquet")
    return tmp_path / "data"


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run_bench(tmp_path, data_directory, output_directory, signal_directory):
    """A function that runs a small study with keyword overrides and returns its summary."""

    def run_small_study(destination=output_directory, options=None, **changes):
        study = {"datasets": ["small"], "selectors": ["anova"], "sizes": [2], "models": ["naive-bayes"]}
        study = Study.model_validate(study | {"splits": {"folds": 3}} | changes)
        return run_study(Plan(study, tmp_path, data_directory), destination, **{"jobs": 1} | (options or {}))

    return run_small_study
