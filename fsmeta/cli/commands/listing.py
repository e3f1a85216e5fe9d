"""fsmeta list"""

import json
from enum import StrEnum
from typing import Annotated

import typer

lazy from fsmeta import models, selectors
lazy from fsmeta.registry.listing import describe_entry, format_grid, format_markdown_table

app = typer.Typer()


class RegistryKind(StrEnum):
    selectors = "selectors"
    models = "models"


@app.command("list")
def list_names(
    kind: Annotated[RegistryKind, typer.Argument(help="What to list.")],
    grids: Annotated[bool, typer.Option("--grids", help="Show each one's default grid too.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print everything that is declared, as JSON.")] = False,
    as_markdown: Annotated[bool, typer.Option("--markdown", help="Print a Markdown table.")] = False,
) -> None:
    """List the selectors or models, installed plug-ins included, with their task types and weight support."""
    entries = (selectors if kind is RegistryKind.selectors else models).registry.inspect_entries()
    rows = [describe_entry(name, entry) for name, entry in entries.items()]
    if as_json or as_markdown:
        print(json.dumps(rows, indent=1) if as_json else format_markdown_table(entries))
        return
    name_width, family_width = (max(len(row[key]) for row in rows) for key in ("name", "family"))
    for row in rows:
        start = f"{row['name']:{name_width}}  {row['family']:{family_width}}{'  ' if family_width else ''}"
        start += f"{', '.join(row['tasks']):26}  {'weights' if row['weights'] else '':7}  "
        print(start + row["summary"] + ("" if row["available"] else f" (needs the '{row['extra']}' extra)"))
        if grids and row["grid"]:
            print(" " * len(start) + format_grid(row["grid"]))
