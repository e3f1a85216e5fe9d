"""Atomic file writes, and JSON files with a format version."""

import json
import os
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

lazy import psutil

from fsmeta.exceptions import InputError


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block exits without an exception."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f"{_get_temporary_prefix(path)}{os.getpid()}-{uuid.uuid4().hex}.partial")
    try:
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def _get_temporary_prefix(path: Path) -> str:
    return f".{zlib.crc32(os.fsencode(path.name)):08x}-"


def remove_abandoned_files(path: Path) -> None:
    """Remove the temporary files that killed processes left while they wrote `path` with `write_atomically`."""
    for temporary_path in path.parent.glob(f"{_get_temporary_prefix(path)}*-*.partial"):
        with suppress(OSError, ValueError):
            process_id = int(temporary_path.name.split("-")[1])
            if process_id == os.getpid() or not psutil.pid_exists(process_id):  # Containers reuse process ids.
                temporary_path.unlink()


def write_json(path: Path, content: dict[str, Any], format_version: int) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps({"format": format_version, **content}, indent=1) + "\n", "utf-8")


def read_json(path: Path, format_version: int) -> dict[str, Any]:
    """Read a file from `write_json`, and reject a format newer than `format_version`."""
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
        version = int(content.pop("format"))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged or was not written by fsmeta.") from error
    if version > format_version:
        raise InputError(f"{path} has format {version}, but this fsmeta reads up to {format_version}. Upgrade fsmeta.")
    return content
