"""The notebooks run without a network, and are stored with their figures."""

import re
from pathlib import Path

import pytest

from tests.openml import content
from tests.openml.conftest import configure_client, run_server

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")

NOTEBOOK_DIRECTORY = Path(__file__).parents[2] / "notebooks"
NAMES = ["1-advice", "2-your-selector", "3-the-papers"]

# A library might suppress the error, so the last cell checks that there was no attempt at all.
NETWORK_GUARD = """
import sys

_attempts = []

def _block_remote_hosts(event, arguments):
    address = {"socket.connect": arguments[1:], "socket.getaddrinfo": [arguments]}.get(event, [None])[0]
    if isinstance(address, tuple) and address[0] not in ("127.0.0.1", "localhost"):
        _attempts.append(address)
        raise OSError("The notebook must run offline.")

sys.addaudithook(_block_remote_hosts)
"""


def read_notebook(name):
    return nbformat.read(NOTEBOOK_DIRECTORY / f"{name}.ipynb", as_version=4)


def get_outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def count_figures(notebook):
    return sum("image/png" in output.get("data", {}) for output in get_outputs(notebook))


def execute_notebook(notebook, directory):
    notebook.cells.insert(0, nbformat.v4.new_code_cell(NETWORK_GUARD))
    notebook.cells.append(nbformat.v4.new_code_cell("assert not _attempts, _attempts"))
    nbclient.NotebookClient(notebook, timeout=None, startup_timeout=600).execute(cwd=str(directory))
    return notebook


def test_every_notebook_is_listed():
    assert sorted(path.stem for path in NOTEBOOK_DIRECTORY.glob("*.ipynb")) == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_notebook_is_stored_with_figures_and_without_warnings_or_paths(name):
    notebook = read_notebook(name)
    assert count_figures(notebook)
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
    for output in get_outputs(notebook):
        assert output.output_type != "error" and output.get("name") != "stderr"
        texts = [output.get("text", ""), *(text for kind, text in output.get("data", {}).items() if "text" in kind)]
        assert not re.search(r"/(tmp|home|work|Users|root)/|site-packages", "".join(texts))


@pytest.mark.parametrize("name", ["1-advice", "3-the-papers"])
def test_notebook_runs_and_draws_figures(name):
    assert count_figures(execute_notebook(read_notebook(name), NOTEBOOK_DIRECTORY)) == count_figures(
        read_notebook(name)
    )


def test_selector_notebook_runs_publish_dry_run(tmp_path):
    """Set `SERVER` to a loopback mock, so that the last cell runs too."""
    notebook = read_notebook("2-your-selector")
    (publish_cell,) = [cell for cell in notebook.cells if cell.source.startswith("SERVER = None\nTASKS = [31, 37]\n")]
    with run_server() as server, configure_client(server, tmp_path):
        online = publish_cell.source.replace("None", repr(server.url)).replace("31, 37", str(content.PLAIN))
        notebook.cells.append(nbformat.v4.new_code_cell(online))
        execute_notebook(notebook, tmp_path)
        assert not server.api.runs
    output_text = "".join(output.get("text", "") for output in get_outputs(notebook))
    assert "nothing was downloaded" in output_text and "Nothing was sent." in output_text
    assert count_figures(notebook) == count_figures(read_notebook("2-your-selector"))
