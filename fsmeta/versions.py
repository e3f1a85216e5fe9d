"""Versions and hashes, which distinguish a current result from a stale one."""

import hashlib
import json
from functools import cache
from typing import Any
lazy from importlib.metadata import version

__version__ = "0.3.0"


def hash_json(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


@cache
def get_library_versions() -> dict[str, str]:
    libraries = ("numpy", "scipy", "scikit-learn", "numba", "lightgbm", "pandas")
    return {"fsmeta": __version__} | {name: version(name) for name in libraries}
