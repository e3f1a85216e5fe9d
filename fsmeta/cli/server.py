"""The options of every command that may connect to OpenML. Applying them does not import the OpenML client."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from fsmeta.cli.shared import Options, split_commas
from fsmeta.openml.settings import DEFAULT_TIMEOUT, configure

Server = Annotated[
    str | None,
    typer.Option("--server", metavar="URL", help="The OpenML server. Default: the one in the client's configuration."),
]
Timeout = Annotated[
    float | None,
    typer.Option("--timeout", metavar="SECONDS", help=f"Timeout of an OpenML request. Default: {DEFAULT_TIMEOUT:g}."),
]
Offline = Annotated[bool, typer.Option("--offline", help="Read OpenML data from the cache only; never connect.")]

ONLINE_OPTIONS: Options = {"server": (Server, None), "timeout": (Timeout, None)}
OPTIONS: Options = {**ONLINE_OPTIONS, "offline": (Offline, False)}


def apply_options(arguments: Mapping[str, Any]) -> None:
    configure(**{name: arguments[name] for name in OPTIONS if name in arguments})


def split_sources_and_tasks(sources: list[str] | None, task: list[str] | None) -> tuple[list[str], list[str]]:
    """Separate task ids from sources: in `--task 3 6 11`, the ids after the first are parsed as sources."""
    ids = [source for source in sources or () if task and source.isdigit()]
    return [source for source in sources or () if source not in ids], [*(split_commas(task) or ()), *ids]
