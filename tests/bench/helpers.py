import time
from pathlib import Path

import pandas as pd

from fsmeta import load_results

PLUGINS = Path(__file__).with_name("plugins.py").as_posix()


def load_untimed_results(directory):
    """Load the results without the timing columns, which differ between runs."""
    results = load_results(directory)
    return results.drop(columns=[name for name in results if name.endswith("_seconds")])


def assert_same_results(one, other):
    pd.testing.assert_frame_equal(load_untimed_results(one), load_untimed_results(other), check_exact=True)


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found
