"""Snapshot tests of the public interfaces. The expected values are in `expected/`, one JSON file for each test.

After an intended change of behaviour, regenerate the files and review their diff:

    FSMETA_UPDATE_SNAPSHOTS=1 pytest tests/pinned

A changed hash makes users' finished studies recompute, or publishes their runs under a new flow.
"""

import json
import os
from pathlib import Path

import pytest

EXPECTED_DIRECTORY = Path(__file__).with_name("expected")


def flatten_json(value, path=""):
    """Map the path of each leaf to its value, since `pytest.approx` does not accept nested containers."""
    if not (isinstance(value, dict | list) and value):
        return {path: value if isinstance(value, float) else json.dumps(value)}
    children = value.items() if isinstance(value, dict) else enumerate(value)
    return {name: leaf for key, child in children for name, leaf in flatten_json(child, f"{path}/{key}").items()}


@pytest.fixture
def assert_snapshot():
    def compare_with_snapshot(name, actual, tolerance=0.0):
        """Floats may differ by the absolute `tolerance`; all other values, and all keys, must be equal."""
        path, text = EXPECTED_DIRECTORY / f"{name}.json", json.dumps(actual, indent=1) + "\n"
        if os.environ.get("FSMETA_UPDATE_SNAPSHOTS"):
            path.write_text(text, encoding="utf-8")
            pytest.skip(f"Regenerated {path.name}")
        expected = flatten_json(json.loads(path.read_text(encoding="utf-8")))
        assert flatten_json(json.loads(text)) == pytest.approx(expected, abs=tolerance, nan_ok=True)

    return compare_with_snapshot
