import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from pathlib import Path

import openml
import pytest

from fsmeta import InputError
from fsmeta.bench.config import read_study
from fsmeta.bench.methods import MethodGrid
from fsmeta.data.sources import expand_source, load
from fsmeta.io import limits
from fsmeta.openml import cache, client, settings
from fsmeta.openml.errors import ResponseError
from tests.openml.api import KEY
from tests.openml.content import HOLDOUT, PLAIN
from tests.openml.server import get_closed_port_url

FILES = ["tasks/1/task.xml", "tasks/1/datasplits.arff", "datasets/11/description.xml", "datasets/11/dataset.arff"]
CC18 = Path(__file__).parents[2] / "studies" / "cc18" / "study.toml"


def get_modification_times(directory):
    return {path: path.stat().st_mtime_ns for path in directory.rglob("*")}


def test_fetch_reports_invalid_tasks_and_offline_mode_neither_connects_nor_writes(cli, server, tmp_path):
    result = cli("fetch", "--suite", 99)
    assert result.status == 0
    assert "7 ready" in result.out
    assert all(message in result.err for message in ("Learning Curve", "deactivated", "cannot be read"))

    before, request_count = get_modification_times(tmp_path / "cache"), len(server.requests)
    assert "7 ready" in cli("fetch", "--suite", "test-suite", "--offline").out
    missing = cli("fetch", "--task", 404, "--offline")
    assert missing.status == 2
    assert "not in the cache" in missing.err
    assert (get_modification_times(tmp_path / "cache"), len(server.requests)) == (before, request_count)


def test_cc18_study_is_valid_and_fetches_its_suite(cli):
    assert MethodGrid(read_study(CC18), CC18.parent).methods
    assert "7 ready" in cli("fetch", CC18).out


def test_fetch_refreshes_dataset_status(cli, server):
    assert cli("fetch", "--task", PLAIN).status == 0
    server.api.pages["data/11"] = server.api.pages["data/11"].replace("active", "deactivated")
    assert "deactivated" in cli("fetch", "--task", PLAIN).err


@pytest.mark.parametrize("name", FILES)
def test_truncated_cache_file_is_replaced_unless_offline(name, caplog):
    checksum = load(f"openml-task:{PLAIN}").checksum
    path = cache.get_directory() / name
    original = path.read_bytes()
    path.write_bytes(truncated := original[: original.rindex(b"\n", 0, -20) + 1])
    settings.configure(offline=True)
    with pytest.raises(InputError, match=f"{path.name} is corrupt"):
        load(f"openml-task:{PLAIN}")
    assert path.read_bytes() == truncated
    settings.configure()
    assert load(f"openml-task:{PLAIN}").checksum == checksum
    assert str(path) in caplog.text
    assert path.read_bytes() == original


def test_concurrent_workers_download_each_file_once(server):
    with ThreadPoolExecutor(4) as pool:
        assert len({dataset.checksum for dataset in pool.map(load, [f"openml-task:{PLAIN}"] * 4)}) == 1
    assert len(server.requests) == len(FILES)


@pytest.mark.parametrize("kind", ["drop", "truncate", "busy", "html"])
@pytest.mark.parametrize("path", ["task/8", "splits.arff", "plain.arff"])
def test_transient_fault_is_retried_and_persistent_fault_is_not_cached(server, kind, path):
    server.inject_fault(path, kind, times=5)
    with pytest.raises(ResponseError):
        load(f"openml-task:{HOLDOUT}")
    assert server.count_requests(path) == 3
    assert len(load(f"openml-task:{HOLDOUT}").own_splits) == 1


@pytest.mark.parametrize("kind", ["hang", "throttle"])
def test_slow_response_times_out(cli, server, kind):
    server.inject_fault("task/1", kind, times=99)
    result = cli("fetch", "--task", PLAIN, "--timeout", 0.1)
    assert result.status == 2
    assert "timed out" in result.err


def test_unreachable_host_fails_remaining_tasks_immediately(cli, monkeypatch):
    attempts, connect = [], socket.socket.connect
    monkeypatch.setattr(socket.socket, "connect", lambda self, url: attempts.append(url) or connect(self, url))
    monkeypatch.setattr(client, "HOST_BACKOFF_SECONDS", 1e6)
    result = cli("fetch", "--task", 1, 2, 3, "--server", get_closed_port_url())
    assert result.status == 2
    assert "3 could not be fetched. Cannot connect" in result.err
    assert len(attempts) == 2


def test_connection_error_suggests_no_option_that_pull_lacks(cli, tmp_path):
    result = cli("pull", "--tag", "fsmeta", "--out", tmp_path / "pulled", "--server", get_closed_port_url())
    assert result.status == 2
    assert "Cannot connect" in result.err
    assert "--offline" not in result.err


def test_cached_suite_is_used_when_server_is_unreachable(server, caplog):
    tasks = expand_source("openml-suite:99")
    server.stop()
    assert expand_source("openml-suite:99") == tasks
    assert "read from the cache" in caplog.text


@pytest.mark.parametrize("status", [200, 429, 500, 503, 504])
def test_outage_fails_fetch_but_not_a_cached_suite(cli, server, status):
    server.inject_fault("flags.arff", "status", status=status, times=3)
    result = cli("fetch", "--suite", 99)
    assert result.status == 2
    assert ("a web page" if status == 200 else f"HTTP {status}") in result.err and "timed out" not in result.err
    assert "7 ready" in cli("fetch", "--suite", 99).out
    server.inject_fault("GET", "status", status=status, times=999)
    cached = cli("fetch", "--suite", 99)
    assert (cached.status, cached.out[:7]) == (0, "7 ready")


def test_missing_file_is_skipped_as_permanent(cli, server):
    server.inject_fault("flags.arff", "status", status=404, times=3)
    result = cli("fetch", "--suite", 99)
    assert (result.status, result.out[:7]) == (0, "6 ready")


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_awaited_up_to_the_timeout(server, monkeypatch, as_date):
    def format_delay(seconds):
        return formatdate(time.time() + seconds, usegmt=True) if as_date else str(seconds)

    delays = []
    monkeypatch.setattr(client.time, "sleep", delays.append)
    server.inject_fault("task/1", "status", status=429, retry_after=format_delay(50))
    load(f"openml-task:{PLAIN}")
    assert 30 < max(delays) <= 50

    server.inject_fault("task/8", "status", retry_after=format_delay(3600))
    with pytest.raises(InputError, match=r"asks for a pause of 3\d\d\d s"):
        load(f"openml-task:{HOLDOUT}")
    assert server.count_requests("task/8") == 1


def test_downloads_never_send_the_api_key(server, other_server, monkeypatch):
    monkeypatch.setattr(openml.config, "apikey", KEY)
    server.api.pages["data/11"] = server.api.pages["data/11"].replace(server.url, other_server.url)
    server.inject_fault("splits.arff", "redirect", target=other_server.url)
    load(f"openml-task:{PLAIN}")
    assert len(other_server.requests) == 2
    assert KEY not in repr(server.requests + other_server.requests)


@pytest.mark.parametrize("url", ["ftp://127.0.0.1", "127.0.0.1:1", f"http://127.0.0.1:1/?api_key={KEY}"])
def test_invalid_server_url_is_rejected_without_echo(url):
    with pytest.raises(InputError, match="plain URL") as caught:
        settings.configure(url)
    assert KEY not in str(caught.value)


def test_cli_options_do_not_import_the_openml_client():
    code = "import sys, fsmeta.cli.server as s; s.configure(timeout=3); sys.exit('openml' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_download_above_the_byte_limit_is_refused_without_retries(server, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="exceeds the limit"):
        load(f"openml-task:{PLAIN}")
    assert len(server.requests) == 1
