import os
import shutil
import subprocess
import sys
from pathlib import Path

from fsmeta import compiled

CALLEE = "from fsmeta.compiled import jit\n@jit\ndef get_value():\n    return {value}\n"
CALLER = """
from fsmeta.callee import get_value
from fsmeta.compiled import jit
@jit
def call():
    return get_value()
"""
SCRIPT = "from fsmeta.caller import call; print(call(), sum(call.stats.cache_hits.values()))"


def test_editing_a_kernel_invalidates_its_callers_in_other_files(tmp_path):
    package = tmp_path / "fsmeta"
    package.mkdir()
    shutil.copy(Path(compiled.__file__), package)
    (package / "__init__.py").touch()
    (package / "caller.py").write_text(CALLER)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}

    def run_with_callee(value):
        (package / "callee.py").write_text(CALLEE.format(value=value))
        command = [sys.executable, "-B", "-c", SCRIPT]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True).stdout

    assert run_with_callee(1).split() == ["1", "0"]
    assert run_with_callee(1).split() == ["1", "1"]
    assert run_with_callee(2).split() == ["2", "0"]
