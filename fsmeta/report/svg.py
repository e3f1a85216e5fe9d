"""Figure style and SVG export, without pyplot and without changing global matplotlib settings."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from fsmeta.formatting import truncate_text

BLACK, GRAY, LIGHT_GRAY, BLUE, RED = "#1c2330", "#6b7480", "#d5d9df", "#0b63a8", "#b8430a"
PALETTE = (BLUE, "#d55e00", "#00875f", "#b0498a", "#9a7400", "#3b9bd1", "#5e3ca8", "#7a4b2a")
MARKERS = "osD^v"
ROW_HEIGHT = 0.2  # Inches per line of text.

_STYLE = {
    "svg.fonttype": "none",  # Emit text elements: small, searchable, and rendered with the viewer's fonts.
    "svg.hashsalt": "fsmeta",  # Makes the output deterministic.
    "text.parse_math": False,  # A name may contain dollar signs.
    "font.size": 9.5,
    # Layout is measured in DejaVu Sans. The others are narrower, so they cannot make labels collide.
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "text.color": BLACK,
    "axes.edgecolor": GRAY,
    "axes.labelcolor": BLACK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8eaee",
    "legend.frameon": False,
}


@contextmanager
def apply_style() -> Iterator[None]:
    """Override the user's matplotlib settings with fsmeta's style. Usable as a decorator."""
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(_STYLE)  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


def create_figure(width: float, height: float) -> Figure:
    """Create a figure whose axes are `width` by `height` inches. `to_svg` expands it to include the labels."""
    figure = Figure((width, height), dpi=72)
    figure.subplots_adjust(0, 0, 1, 1)
    FigureCanvasSVG(figure)
    return figure


def truncate_label(name: object, max_length: int = 44) -> str:
    return truncate_text(name, max_length)


def create_row_axes(names: Sequence[object], title: str, width: float = 6.5) -> tuple[Figure, Axes]:
    """Create a figure and axes with one labeled row per name, starting from y = 0 at the top."""
    figure = create_figure(width, 1.1 * ROW_HEIGHT * (len(names) + 0.6))
    axes = figure.subplots()
    axes.set(ylim=(len(names) - 0.2, -0.8), yticks=[], xlabel=title)
    for row, name in enumerate(names):  # Plain text renders several times faster than tick labels.
        axes.text(-0.012, row, truncate_label(name), transform=axes.get_yaxis_transform(), ha="right", va="center")
    stripes = np.arange(0, len(names), 2)
    axes.hlines(stripes, 0, 1, "#f4f5f7", lw=1.1 * ROW_HEIGHT * 72, transform=axes.get_yaxis_transform(), zorder=0)
    axes.grid(axis="x")
    axes.locator_params(axis="x", nbins=7)
    axes.tick_params(labeltop=len(names) > 20)
    return figure, axes


def label_points(axes: Axes, names: Sequence[object], points: np.ndarray, colors: Sequence[str]) -> None:
    """Label `points` in the right margin with leader lines. The axes must be at least `ROW_HEIGHT` high per name."""
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
    coordinates = (axes.transData + axes.transAxes.inverted()).transform(points)
    order = np.argsort(coordinates[:, 1], kind="stable")
    offsets = np.arange(len(order)) * 0.9 * ROW_HEIGHT * 72 / axes.bbox.height
    # After subtracting the minimum spacing, any non-decreasing sequence of heights is free of overlaps.
    slack = coordinates[order, 1] - offsets
    heights = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
    for index, height in zip(order, np.clip(heights, 0, 1 - offsets[-1]) + offsets, strict=True):
        (x, y), color = coordinates[index], colors[index]
        style = {"transform": axes.transAxes, "color": color, "clip_on": False}
        axes.plot([x, 1, 1.09], [y, y, height], lw=0.7, ls=":", **style)
        axes.text(1.1, height, truncate_label(names[index]), va="center", **style)


@apply_style()
def to_svg(figure: Figure, warning: str = "") -> str:
    """Return the figure as an SVG element that includes all labels, with `warning` above it."""
    box = figure.get_tightbbox()
    if warning:
        x, y = (box.x0, box.y1 + 0.12) / figure.get_size_inches()
        text = figure.text(x, y, warning, color=RED, weight="bold")
        box = Bbox.union([box, text.get_window_extent().transformed(figure.dpi_scale_trans.inverted())])
    buffer = io.StringIO()
    metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(buffer, format="svg", bbox_inches=box.padded(0.1), metadata=metadata)
    svg = buffer.getvalue()
    return re.sub(r"<[^>]+>\s*(?=<)|<[^>]+>", _compact_tag, svg[svg.index("<svg") :])


def add_id_prefix(svg: str, prefix: str) -> str:
    """Prefix all ids in `svg`, so that they are unique within an HTML page."""
    return re.sub(r"<[^>]+>", lambda tag: re.sub(r'( id="|url\(#|href="#)', rf"\g<1>{prefix}-", tag[0]), svg)


def _compact_tag(tag: re.Match[str]) -> str:
    """Remove whitespace, unused ids and excess decimals, for which `savefig` has no option. Text is unchanged."""
    text = re.sub(r'^<g id="[^"]*"', "<g", " ".join(tag[0].split()))
    return re.sub(r"(\.\d\d)\d+", r"\1", text) if text.startswith(("<path", "<use")) else text
