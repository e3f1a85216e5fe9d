"""Connection settings, stored in environment variables so that worker processes inherit them."""

import math
import os
from urllib.parse import urlsplit

from fsmeta.exceptions import InputError

DEFAULT_TIMEOUT = 60.0

_SERVER, _TIMEOUT, _OFFLINE = "FSMETA_OPENML_SERVER", "FSMETA_OPENML_TIMEOUT", "FSMETA_OPENML_OFFLINE"


def configure(server: str | None = None, timeout: float | None = None, offline: bool = False) -> None:
    """Set the connection settings of this process and its workers. `server=None` uses the client's configuration."""
    if timeout is not None and not 0 < timeout < math.inf:
        raise InputError(f"--timeout must be a positive number of seconds, got {timeout:g}.")
    variables = {_SERVER: None if server is None else normalize_api_url(server), _TIMEOUT: timeout, _OFFLINE: offline}
    for variable, value in variables.items():
        if value:
            os.environ[variable] = str(value)
        else:
            os.environ.pop(variable, None)


def normalize_api_url(server: str) -> str:
    """Return the base URL of the XML API. `server` is that URL or the site's root URL."""
    try:
        parts = urlsplit(server.strip())
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    # The URL is printed and stored with results, so it must contain no secret; the message does not echo it.
    if not is_valid or parts.query or parts.fragment or "@" in parts.netloc:
        raise InputError("The OpenML server must be a plain URL such as https://test.openml.org, without a key.")
    path = parts.path.rstrip("/")
    return f"{parts.scheme}://{parts.netloc.lower()}{path if path.endswith('/xml') else path + '/api/v1/xml'}"


def get_server_override() -> str | None:
    return os.environ.get(_SERVER)


def get_timeout() -> float:
    return float(os.environ.get(_TIMEOUT, DEFAULT_TIMEOUT))


def is_offline() -> bool:
    return _OFFLINE in os.environ
