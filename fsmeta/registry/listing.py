"""Registry entries formatted for `fsmeta list` and for the docs."""

from collections.abc import Mapping
from typing import Any

from fsmeta.registry.capabilities import ALL_TASKS
from fsmeta.registry.entries import EXTRA_BY_MODULE, Grid, RegistryEntry


def describe_entry(name: str, entry: RegistryEntry) -> dict[str, Any]:
    return {
        "name": name,
        "family": entry.family,
        "summary": entry.summary,
        "tasks": list(entry.tasks),
        "weights": entry.supports_weights,
        "takes": list(entry.native_inputs),
        "settings": dict(entry.settings),
        "grid": dict(entry.grid),
        "extra": EXTRA_BY_MODULE.get(entry.required_module),
        "available": entry.available,
    }


def format_grid(grid: Grid) -> str:
    return "; ".join(
        f"{setting} " + ", ".join(f"{value:g}" if isinstance(value, float) else str(value) for value in values)
        for setting, values in grid.items()
    )


def format_markdown_table(entries: Mapping[str, RegistryEntry]) -> str:
    """Format `entries` as a table, omitting columns that are empty for all of them."""
    columns = {
        "Name": [f"`{name}`" for name in entries],
        "Family": [entry.family for entry in entries.values()],
        "Description": [entry.summary for entry in entries.values()],
        "Tasks": ["all" if entry.tasks == ALL_TASKS else ", ".join(entry.tasks) for entry in entries.values()],
        "Weights": ["yes" if entry.supports_weights else "" for entry in entries.values()],
        "Native support": [", ".join(entry.native_inputs) for entry in entries.values()],
        "Grid": [format_grid(entry.grid) for entry in entries.values()],
        "Extra": [EXTRA_BY_MODULE.get(entry.required_module, "") for entry in entries.values()],
    }
    rows = zip(*([title, "---", *cells] for title, cells in columns.items() if any(cells)), strict=True)
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
