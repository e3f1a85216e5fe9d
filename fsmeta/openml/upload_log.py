"""The record of a results directory's uploads: one JSON file for each run and server."""

import hashlib
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fsmeta.exceptions import InputError
from fsmeta.openml import client
from fsmeta.openml.plan import PlannedRun
from fsmeta.storage import read_json, write_json

FORMAT_VERSION = 1


class UploadLog:
    """Run ids, for `--status`, and the times of unconfirmed uploads. The server remains the source of truth."""

    def __init__(self, results_directory: Path) -> None:
        self.directory = results_directory / "openml"

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        self.directory.mkdir(exist_ok=True)
        try:
            with FileLock(self.directory / ".lock", timeout=0):
                yield
        except Timeout:
            raise InputError(f"Another `fsmeta publish` is running on {self.directory.parent}.") from None

    def get_run_id(self, run: PlannedRun) -> int | None:
        return self._read_record(run).get("run_id")

    def get_unconfirmed_seconds(self, run: PlannedRun) -> float | None:
        """Return the seconds since `run` was uploaded, or None unless that upload is unconfirmed."""
        timestamp = self._read_record(run).get("unanswered_since")
        return None if timestamp is None else max(time.time() - timestamp, 0)

    def mark_unconfirmed(self, run: PlannedRun) -> None:
        self._write_record(run, {"unanswered_since": time.time()})

    def mark_uploaded(self, run: PlannedRun, run_id: int) -> None:
        if self.get_run_id(run) != run_id:
            self._write_record(run, {"run_id": run_id})

    def delete_record(self, run: PlannedRun) -> None:
        self._get_path(run).unlink(missing_ok=True)

    def _get_path(self, run: PlannedRun) -> Path:
        identity = [client.get_server_url(), run.task_id, run.flow.name, run.flow.version, run.parameters, run.details]
        return self.directory / f"{hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:24]}.json"

    def _read_record(self, run: PlannedRun) -> dict[str, Any]:
        path = self._get_path(run)
        return read_json(path, FORMAT_VERSION) if path.exists() else {}

    def _write_record(self, run: PlannedRun, state: dict[str, float]) -> None:
        write_json(self._get_path(run), {"server": client.get_server_url(), "run": run.title, **state}, FORMAT_VERSION)
