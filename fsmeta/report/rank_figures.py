"""Figures that compare methods: distributions, intervals and ranks."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from matplotlib.cbook import boxplot_stats
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fsmeta.report import stats, svg
from fsmeta.report.svg import BLACK, BLUE, GRAY, LIGHT_GRAY, RED, ROW_HEIGHT, apply_style


@apply_style()
def box_plot(table: pd.DataFrame, title: str, controls: Collection[str] = (), zero: bool = False) -> Figure:
    """Plot a Tukey box for each column of `table` that has values. `controls` are gray."""
    table = table.dropna(axis=1, how="all")
    figure, axes = svg.create_row_axes(list(table), title)
    boxes = pd.DataFrame(boxplot_stats([table[name].dropna().to_numpy() for name in table]))
    rows = np.arange(len(boxes))
    colors = [LIGHT_GRAY if name in controls else "#a9cdea" for name in table]
    axes.hlines(rows, boxes["whislo"], boxes["whishi"], GRAY, lw=0.8)
    axes.hlines(rows, boxes["q1"], boxes["q3"], colors, lw=10)
    axes.vlines(boxes["med"], rows - 0.34, rows + 0.34, BLACK, lw=1.4)
    axes.plot(boxes["mean"], rows, "D", color=RED, ms=3, mew=0)
    outliers = boxes["fliers"].explode().dropna()
    axes.plot(outliers.to_numpy(float), outliers.index, "o", color=GRAY, ms=2.4, mew=0, alpha=0.6)
    if zero:
        axes.axvline(0, color=BLACK, lw=0.7)
    return figure


@apply_style()
def plot_intervals(table: pd.DataFrame, title: str) -> Figure:
    """Plot each row's `gain` and its interval (`low`, `high`), colored by `verdict`."""
    figure, axes = svg.create_row_axes(list(table.index), title)
    rows = np.arange(len(table))
    colors = [{"better": BLUE, "worse": RED}.get(verdict, GRAY) for verdict in table["verdict"]]
    axes.axvline(0, color=BLACK, lw=0.7)
    axes.hlines(rows, table["low"], table["high"], colors, lw=1.6)
    fill_colors = ["white" if color == GRAY else color for color in colors]
    axes.scatter(table["gain"], rows, 26, fill_colors, edgecolors=colors, zorder=3)
    return figure


@apply_style()
def plot_ranks(table: pd.DataFrame, featured: Collection[str] = ()) -> Figure:
    """Plot each row's `rank` and its interval (`rank_low`, `rank_high`). The `featured` rows are red."""
    figure, axes = svg.create_row_axes(list(table.index), "Expected rank (best at the left)")
    rows, colors = np.arange(len(table)), [RED if name in featured else BLUE for name in table.index]
    axes.hlines(rows, table["rank_low"], table["rank_high"], colors, lw=1.6)
    axes.scatter(table["rank"], rows, 26, colors, zorder=3)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


@apply_style()
def critical_difference(average_ranks: pd.Series, distance: float, controls: Collection[str] = ()) -> Figure:
    """Plot Demšar's critical difference diagram, in which bars join methods that do not differ significantly."""
    ranks = average_ranks.sort_values(kind="stable")
    k, left_count = len(ranks), (len(ranks) + 1) // 2
    groups = stats.find_cliques(ranks, distance)
    first_row = 0.22 + 0.075 * len(groups)  # All y coordinates are in inches below the axis.
    height = first_row + ROW_HEIGHT * left_count
    figure = svg.create_figure(5.2, height)
    axes = figure.subplots()
    span = max(k - 1, distance)
    margin = 0.02 * span
    ticks = [1, *(tick for tick in MaxNLocator(12, integer=True).tick_values(1, k) if 1 + span / 20 < tick <= k)]
    axes.set(xlim=(1 - margin, 1 + span + margin), ylim=(height, 0), xticks=ticks, yticks=[])
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set(visible=True, bounds=(1, k))
    axes.xaxis.tick_top()
    axes.plot([1, 1 + distance], [-0.36] * 2, "|-", color=BLACK, lw=1.4, clip_on=False)
    axes.text(1, -0.46, f"Critical distance: {distance:.2f}")

    for index, (name, rank) in enumerate(ranks.items()):
        on_left = index < left_count
        depth = first_row + ROW_HEIGHT * (index if on_left else k - 0.5 - index)  # Staggered to avoid overlap.
        edge = 1 - margin if on_left else 1 + span + margin
        color = RED if name in controls else BLACK
        axes.plot([rank, rank, edge], [0, depth, depth], color=color if name in controls else GRAY, lw=0.7)
        text = f"{svg.truncate_label(name)} ({rank:.2f})" if on_left else f"({rank:.2f}) {svg.truncate_label(name)}"
        x, alignment = (edge - margin / 2, "right") if on_left else (edge + margin / 2, "left")
        axes.text(x, depth, text, ha=alignment, va="center", color=color)
    for row, (first, last) in enumerate(groups):
        ends = [ranks.iloc[first] - margin / 4, ranks.iloc[last] + margin / 4]
        axes.plot(ends, [0.12 + 0.075 * row] * 2, color=BLUE, lw=2.6, solid_capstyle="butt")
    return figure


@apply_style()
def plot_score_against_time(table: pd.DataFrame) -> Figure:
    """Plot the two average ranks in the result of `Comparison.build_time_table`."""
    figure = svg.create_figure(5.6, max(2.8, ROW_HEIGHT * len(table)))
    axes = figure.subplots()
    colors = list(np.where(table["pareto"], BLUE, GRAY))
    axes.scatter(table["time_rank"], table["rank"], 26, colors, zorder=3)
    axes.set(xlabel="Average rank by selection time (fastest at the left)", ylabel="Average rank by score")
    axes.invert_yaxis()
    svg.label_points(axes, list(table.index), table[["time_rank", "rank"]].to_numpy(), colors)
    return figure
