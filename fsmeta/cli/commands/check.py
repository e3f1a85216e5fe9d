"""fsmeta check"""

import tomllib
from enum import StrEnum
from typing import Annotated

import typer

from fsmeta.exceptions import InputError
lazy from fsmeta.selectors.checks import infer_plugin_kind, run_checks

app = typer.Typer()


class PluginKind(StrEnum):
    selector = "selector"
    model = "model"


@app.command()
def check(
    name: Annotated[str, typer.Argument(help="path.py:Class, module:Class or a registered name.")],
    kind: Annotated[PluginKind | None, typer.Option("--as", help="Plug-in kind, if it cannot be inferred.")] = None,
    settings: Annotated[str, typer.Option(help="Its settings as in a study file: 'depth = 3, rule = \"gini\"'.")] = "",
) -> None:
    """Check your own selector or model. The exit status is 1 if a check fails."""
    try:
        values = tomllib.loads(f"settings = {{ {settings} }}")["settings"]
    except tomllib.TOMLDecodeError as error:
        raise InputError(f'--settings must look like: depth = 3, rule = "gini". It is: {settings}') from error
    plugin_kind = kind.value if kind else infer_plugin_kind(name)
    failures = 0
    for description, error_message in run_checks(name, plugin_kind, values):
        print(
            f"ok      {description}" if error_message is None else f"FAILED  {description}\n        {error_message}",
            flush=True,
        )
        failures += error_message is not None
    print(f"The {plugin_kind} {name} " + (f"failed {failures} of the checks." if failures else "passed every check."))
    if failures:
        raise typer.Exit(1)
