"""Figures of wins and gains, overall and by dataset shape and subset size."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fsmeta.report import svg
from fsmeta.report.svg import BLACK, BLUE, LIGHT_GRAY, MARKERS, PALETTE, RED, ROW_HEIGHT, apply_style

_MAX_CURVE_POINTS = 120
_TEST_LABELS = {"": "any", "_plain": "significant, plain t-test", "_corrected": "significant, corrected t-test"}


@apply_style()
def wins(table: pd.DataFrame) -> Figure:
    """Plot the result of `Comparison.wins`: losses to the left, wins to the right, darker where significant."""
    figure, axes = svg.create_row_axes(list(table.index), "Datasets lost (left) and won (right) against no selection")
    rows = np.arange(len(table))
    loss_colors, win_colors = ("#f3cdb6", "#e08e5e", RED), ("#bcd8ef", "#62a3d6", BLUE)
    for suffix, loss, win in zip(_TEST_LABELS, loss_colors, win_colors, strict=True):
        axes.hlines(rows, -table[f"losses{suffix}"], 0, loss, lw=11)
        axes.hlines(rows, 0, table[f"wins{suffix}"], win, lw=11)
    handles = [
        Patch(color=color, label=description)
        for color, description in zip(win_colors, _TEST_LABELS.values(), strict=True)
    ]
    limit = 1.04 * max(1, table[["wins", "losses"]].to_numpy().max())
    axes.set_xlim(-limit, limit)
    axes.axvline(0, color=BLACK, lw=0.7)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(lambda count, _: f"{abs(count):.0f}")
    axes.legend(handles=handles, ncols=3, loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=4)
    return figure


@apply_style()
def gain_curves(gains: pd.DataFrame, featured: Sequence[str], title: str) -> Figure:
    """Plot each column of `gains` in ascending order: the `featured` columns in color, the others in gray."""
    figure = svg.create_figure(6, 2.8)
    axes = figure.subplots()
    for name in gains:
        values = np.sort(gains[name].dropna().to_numpy())
        if len(values):
            # Subsample evenly by arc length rather than by x, to preserve the steep tails.
            quantiles = np.linspace(0, 1, len(values))
            length = quantiles + (values - values[0]) / (np.ptp(values) or 1)
            indices = np.unique(np.searchsorted(length, np.linspace(0, length[-1], _MAX_CURVE_POINTS)))
            style = {"color": PALETTE[featured.index(name)], "zorder": 3} if name in featured else {"color": LIGHT_GRAY}
            axes.plot(quantiles[indices], values[indices], lw=1.3, marker="." if len(values) < 20 else "", **style)
    axes.axhline(0, color=BLACK, lw=0.7, zorder=2.5)
    axes.set(xlabel="Datasets, from the method's worst to its best", ylabel=title)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid()
    _add_legend(figure, featured, other_count=gains.shape[1] - len(featured), marked=False)
    return figure


@apply_style()
def plot_wins_by_shape(tables: Mapping[str, pd.DataFrame], featured: Sequence[str]) -> Figure:
    """Plot win rates per bin of datasets. `tables` maps axis titles to results of `Comparison.count_wins_by`."""
    figure = svg.create_figure(7.4, 4.2)
    grid = figure.subplots(3, len(tables), sharex="col", squeeze=False, gridspec_kw={"wspace": 0.05})
    for column, (title, table) in zip(grid.T, tables.items(), strict=True):
        counts = (table["datasets"] + table["failed"]).loc[featured[0]].sort_index()
        for axes, suffix in zip(column, _TEST_LABELS, strict=True):
            for index, name in enumerate(featured):
                rows = table.loc[name].reindex(counts.index)
                dodged = np.arange(len(counts)) + 0.05 * (index - (len(featured) - 1) / 2)
                axes.plot(dodged, rows[f"wins{suffix}"] / rows["datasets"], lw=1.1, **_get_line_style(index))
            axes.set(ylim=(-0.06, 1.06), xlim=(-0.5, len(counts) - 0.5))
            axes.set_yticks([0, 0.5, 1], ["0%", "50%", "100%"] if axes in grid[:, 0] else [""] * 3)
            axes.grid(axis="y")
        ranges = [f"{name}\n({count:,})" for name, count in counts.items()]
        column[-1].set_xticks(range(len(counts)), ranges, fontsize=8.5)
        column[-1].set_xlabel(f"{title} (datasets)")
    for axes, description in zip(
        grid[:, 0], ("Wins", "Significant,\nplain t-test", "Significant,\ncorrected"), strict=True
    ):
        axes.set_ylabel(description)
    _add_legend(figure, featured)
    return figure


@apply_style()
def plot_size_curves(table: pd.DataFrame, value: str, title: str, zero: bool) -> Figure:
    """Plot the column `value` against `share_kept`, with one line per `selector`."""
    groups = table.sort_values("share_kept").groupby("selector", sort=False)
    lines = dict(sorted(groups, key=lambda group: -group[1][value].iloc[-1]))
    figure = svg.create_figure(5.8, max(3.2, ROW_HEIGHT * len(lines)))
    axes = figure.subplots()
    for index, points in enumerate(lines.values()):
        axes.plot(points["share_kept"], points[value], lw=1.2, **_get_line_style(index))
    if zero:
        axes.axhline(0, color=BLACK, lw=0.7)
    axes.set(xlabel="Mean fraction of the columns kept", ylabel=title, xlim=(-0.02, 1.02))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    ends = np.array([points[["share_kept", value]].iloc[-1] for points in lines.values()])
    svg.label_points(axes, list(lines), ends, [_get_line_style(index)["color"] for index in range(len(lines))])
    return figure


def _get_line_style(index: int, marked: bool = True) -> dict[str, Any]:
    return {"color": PALETTE[index % len(PALETTE)], "marker": MARKERS[index % len(MARKERS)] * marked, "ms": 4}


def _add_legend(figure: Figure, featured: Sequence[str], other_count: int = 0, marked: bool = True) -> None:
    # The leading space prevents matplotlib from hiding a name that starts with an underscore.
    labels = [f" {svg.truncate_label(name)}" for name in featured]
    handles = [Line2D([], [], label=label, **_get_line_style(index, marked)) for index, label in enumerate(labels)]
    if other_count:
        handles.append(Line2D([], [], label=f" {other_count} more", color=LIGHT_GRAY))
    figure.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), handletextpad=0.3)
