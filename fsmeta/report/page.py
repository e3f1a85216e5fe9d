"""A self-contained HTML page of sections. It has no scripts and loads nothing."""

from collections.abc import Sequence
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


class Code(NamedTuple):
    text: str


# A string is a paragraph, and a list of strings is a bulleted list. All text is escaped.
Block = str | list[str] | Chart | Code | Table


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
    environment.globals.update(Chart=Chart, Code=Code, Table=Table, version=__version__)
    environment.filters["inline_svg"] = lambda chart: Markup(add_id_prefix(chart.svg, chart.name))
    template = environment.get_template("page.html")
    return template.render(title=title, lead=lead, warning=warning, sections=sections, files=files)
