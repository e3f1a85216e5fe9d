"""Declare and parse options that several commands share."""

from collections.abc import Callable, Mapping
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

from typer import Option

type Options = Mapping[str, tuple[Any, Any]]  # The annotated type and the default, by parameter name.


def add_options[Command: Callable[..., None]](*groups: Options) -> Callable[[Command], Command]:
    """Append the options in `groups` to a command's signature. It receives them as `**arguments`."""

    def extend_signature(command: Command) -> Command:
        declared = [item for item in signature(command).parameters.values() if item.kind is not Parameter.VAR_KEYWORD]
        added = [
            Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
            for group in groups
            for name, (annotation, default) in group.items()
        ]
        command.__signature__ = Signature([*declared, *added])  # type: ignore[attr-defined]
        return command

    return extend_signature


def make_option(value_type: Any, metavar: str, description: str) -> tuple[Any, None]:
    return Annotated[value_type | None, Option(metavar=metavar, help=description)], None


def split_commas(values: list[str] | None) -> list[str] | None:
    """Flatten a repeatable, comma-separated option. Return None if it was not given."""
    return None if values is None else [item.strip() for value in values for item in value.split(",") if item.strip()]
