"""A self-contained HTML page of sections. It loads nothing, and its only script sorts and filters tables."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files as get_package_files
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fsmeta.formatting import sanitize_text
from fsmeta.report.svg import add_id_prefix
from fsmeta.report.tables import Table
from fsmeta.versions import __version__


class Chart(NamedTuple):
    name: str  # The stem of its file. Letters, digits and hyphens, unique on its page.
    caption: str
    svg: str  # From `to_svg`.


class SearchableTable(NamedTuple):
    table: Table


class Code(NamedTuple):
    text: str


# A string is a paragraph, and a list of strings is a bulleted list. All text is escaped.
Block = str | list[str] | Chart | Code | Table | SearchableTable


class PageSection(NamedTuple):
    title: str
    blocks: list[Block]
    collapsed: bool = False


def render_page(
    title: str, sections: Sequence[PageSection], *, lead: str = "", warning: str = "", files: bool = False
) -> str:
    """Render the page. `warning` is a fixed banner; `files` adds the exported file's name to each caption."""
    environment = Environment(
        loader=PackageLoader("fsmeta.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else sanitize_text(value),
    )
    environment.tests["instance"] = isinstance
    environment.globals.update(
        Chart=Chart, Code=Code, Table=Table, SearchableTable=SearchableTable, version=__version__
    )
    environment.filters["inline_svg"] = lambda chart: Markup(add_id_prefix(chart.svg, chart.name))
    template = environment.get_template("page.html")
    script = script_hash = ""
    if any(isinstance(block, SearchableTable) for section in sections for block in section.blocks):
        script = get_package_files("fsmeta.report").joinpath("templates/table.js").read_text(encoding="utf-8")
        script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()  # No other script may run.
    return template.render(
        script=Markup(script),
        script_hash=script_hash,
        title=title,
        lead=lead,
        warning=warning,
        sections=sections,
        files=files,
    )
