"""The `fsmeta` command. Command modules import the library lazily, so that `--help` is fast."""

import gc
import io
import sys

import typer

from fsmeta.cli.commands import apply, bench, check, fetch, listing, meta, publish, pull, recommend, report, select
from fsmeta.cli.commands import compile as compile_command
from fsmeta.exceptions import InputError
from fsmeta.versions import __version__

app = typer.Typer(
    help="Will feature selection help your model, with which selector, and keeping which columns?",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for _module in (recommend, select, apply, bench, report, fetch, publish, pull, meta, listing, check, compile_command):
    app.add_typer(_module.app)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"fsmeta {__version__}")
        raise typer.Exit


@app.callback()
def _declare_options(
    version: bool = typer.Option(False, "--version", callback=_print_version, is_eager=True, help="Show the version."),
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Column names may hold characters outside its encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="fsmeta")
    except (InputError, OSError) as error:
        print(f"fsmeta: {error}", file=sys.stderr)
        sys.exit(2)


def script() -> None:
    """Run `main` as the entry point of a process."""
    # Imported objects live until exit, so scanning them for garbage only delays start-up and shutdown.
    gc.set_threshold(50_000)
    try:
        main()
    finally:
        gc.freeze()
