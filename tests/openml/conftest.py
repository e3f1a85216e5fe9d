"""Fixtures that give every test its own loopback server, cache and client configuration."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.conftest import SHARED
from tests.openml.server import Server, get_closed_port_url

# Importing the client reads the user's configuration, key included, and its default server is the real one.
_home = tempfile.TemporaryDirectory()
Path(_home.name, "openml").mkdir()
Path(_home.name, "openml", "config").write_text(f"server = {get_closed_port_url()}/api/v1/xml\n")
os.environ.update(XDG_CONFIG_HOME=_home.name, OPENML_CACHE_DIR=str(Path(_home.name, "cache")))

import openml  # noqa: E402

from fsmeta.bench.config import Study  # noqa: E402
from fsmeta.bench.planner import Plan  # noqa: E402
from fsmeta.bench.runner import run_study  # noqa: E402
from fsmeta.openml import client, settings, upload  # noqa: E402
from tests.openml import content  # noqa: E402
from tests.openml.api import KEY  # noqa: E402


@contextmanager
def run_server():
    server = Server(SHARED / "openml" / "xsd" if SHARED.is_dir() else None)
    content.populate_api(server.api)
    try:
        yield server
    finally:
        server.stop()


@contextmanager
def configure_client(server, directory):
    """Set `server` in the client's configuration, for this process and its children."""
    (directory / "config" / "openml").mkdir(parents=True)
    (directory / "config" / "openml" / "config").write_text(f"server = {server.url}/api/v1/xml\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(directory / "config"))
        patch.setenv("OPENML_CACHE_DIR", str(directory / "cache"))
        patch.setenv("OPENML_API_KEY", KEY)
        patch.setattr(openml.config, "server", f"{server.url}/api/v1/xml")
        patch.setattr(openml.config, "apikey", "")
        patch.setattr(openml.config, "_root_cache_directory", directory / "cache")
        patch.setattr(client, "RETRY_DELAYS", (0, 0))
        patch.setattr(client, "_backoff_deadlines", {})
        patch.setattr(client, "_retry_after_deadlines", {})
        patch.setattr(upload, "POLL_SECONDS_AFTER_DISCONNECT", 0)
        settings.configure()
        yield
        settings.configure()


@pytest.fixture(autouse=True)
def server(tmp_path):
    with run_server() as server, configure_client(server, tmp_path):
        yield server


@pytest.fixture
def other_server():
    with run_server() as server:
        yield server


@pytest.fixture(scope="session")
def benchmark_directory(tmp_path_factory):
    """Return a results directory with six runs: tasks MIXED and BOOLEAN, by none, anova 0.5 and anova 1, by knn."""
    directory = tmp_path_factory.mktemp("benchmarked")
    study = Study(tasks=[content.MIXED, content.BOOLEAN], selectors=["anova"], sizes=[0.5, 1], models=["knn"], seed=7)
    with run_server() as server, configure_client(server, directory):
        run_study(Plan(study), directory / "results", jobs=1)
    return directory / "results"


@pytest.fixture
def results(benchmark_directory, tmp_path):
    return shutil.copytree(benchmark_directory, tmp_path / "results")
