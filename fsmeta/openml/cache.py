"""A disk cache of raw responses in the OpenML client's layout, so that both share their downloads.

The client's own cache code is not used: it writes non-atomically, unpickles files, and deletes them on a failure.
"""

import logging
import os
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

import openml
from filelock import FileLock

from fsmeta.exceptions import InputError
from fsmeta.openml import client, settings
from fsmeta.openml.errors import ServerError, UnreachableError, is_transient
from fsmeta.storage import write_atomically

logger = logging.getLogger(__name__)


def get_directory() -> Path:
    host = urlsplit(client.get_server_url()).netloc
    labels = (host.replace(":", "_") if os.name == "nt" else host).split(".")
    return Path(openml.config.get_config_as_dict()["cachedir"], *reversed(labels))


def read_or_download[T](path: Path, url: str, parse: Callable[[bytes], T], *, refresh: bool = False) -> T:
    """Parse the copy of `url` at `path`, downloading it if it is absent, corrupt, or `refresh` is set while online.

    `parse` raises ValueError for corrupt content. During an outage, `refresh` falls back on the copy with a warning.
    """
    if refresh and not settings.is_offline():
        try:
            return _download_file(path, url, parse)
        except ServerError as error:
            if not (is_transient(error) and path.exists()):
                raise
            logger.warning("%s %s is read from the cache.", error, path.name)
    if not path.exists():
        if settings.is_offline():
            raise UnreachableError(f"{path} is not in the cache, and --offline is set. Run `fsmeta fetch`.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):  # Concurrent workers download a file only once.
            if not path.exists():
                return _download_file(path, url, parse)
    try:
        return parse(path.read_bytes())
    except InputError:
        raise
    except ValueError as error:
        if settings.is_offline():
            raise InputError(f"{path} is corrupt: {error}. `fsmeta fetch` replaces it.") from None
        logger.warning("%s is corrupt: %s. Downloading it again.", path, error)
        return _download_file(path, url, parse)


def write_file(path: Path, body: bytes) -> None:
    if not path.exists() or path.read_bytes() != body:  # An up-to-date cache may be read-only.
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(body)


def _download_file[T](path: Path, url: str, parse: Callable[[bytes], T]) -> T:
    body, result = client.download_url(url, lambda body: (body, parse(body)))
    write_file(path, body)
    return result
