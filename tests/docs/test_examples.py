"""The examples of the README and the docs run, and print what their pages show."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

from docs.generate import iter_commands
from docs.make_tables import write_tables
from fsmeta.cli import app
from tests.openml import content
from tests.openml.api import build_xml
from tests.openml.conftest import configure_client, run_server

ROOT = Path(__file__).parents[2]
BLOCK_PATTERN = re.compile(r"(<!-- not run -->\n)?```(\w+)\n(.*?)```", re.DOTALL)
OUTPUT_FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
COMMANDS = dict(iter_commands(typer.main.get_command(app)))


def list_blocks(page):
    """Return the page's code blocks, each as (marker that it is not run, language, code)."""
    return BLOCK_PATTERN.findall(page.read_text(encoding="utf-8"))


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))] if list_blocks(page)]


def list_command_arguments(script):
    return [shlex.split(line, comments=True)[1:] for line in script.splitlines() if line.startswith("fsmeta ")]


def parse_arguments(arguments):
    """Raise a usage error unless `arguments` names a command with valid options."""
    (name,) = [name for name in COMMANDS if arguments[: len(name.split())] == name.split()]
    COMMANDS[name].make_context(name, arguments[len(name.split()) :])


def run_doctest(code, namespace):
    test, report = doctest.DocTestParser().get_doctest(code, namespace, "example", None, 0), []
    result = doctest.DocTestRunner(verbose=False, optionflags=OUTPUT_FLAGS).run(
        test, out=report.append, clear_globs=False
    )
    assert result.attempted and not result.failed, "".join(report)
    namespace.update(test.globs)


@pytest.fixture(scope="module")
def table_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tables")
    write_tables(directory)
    return directory


@pytest.fixture
def server(table_directory, tmp_path, monkeypatch):
    """Change to a directory with the tutorial's tables, and start a loopback OpenML server."""
    monkeypatch.chdir(shutil.copytree(table_directory, tmp_path / "examples"))
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # The default of --jobs; each further worker repeats the imports.
    with run_server() as server, configure_client(server, tmp_path):
        suite = {"id": content.SUITE, "main_entity_type": "task", "name": "One task"}
        members = {"data": {"data_id": [11]}, "tasks": {"task_id": [content.PLAIN]}}
        server.api.pages[f"study/{content.SUITE}"] = build_xml("study", suite | members)
        yield server


@pytest.mark.filterwarnings("ignore::fsmeta.FsmetaWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples_give_documented_output(page, cli, server):
    namespace, output = {}, None
    for is_not_run, language, code in list_blocks(page):
        if file_name := re.match(r"# (\w+\.(?:py|toml))\n", code):
            Path(file_name[1]).write_text(code, encoding="utf-8")
        elif language == "sh":
            for arguments in list_command_arguments(code):
                parse_arguments(arguments)
                if not is_not_run:
                    status, output, error_output = cli(*arguments)
                    assert status == 0, error_output
                    server.api.run_engine()  # Scores published runs, so that they can be pulled.
        elif language == "text":
            assert doctest.OutputChecker().check_output(code, output, OUTPUT_FLAGS), f"The output is now:\n{output}"
        elif language == "pycon":
            run_doctest(code, namespace)
        elif language == "python":
            program = compile(code, str(page), "exec")
            if not is_not_run:
                exec(program, namespace)
