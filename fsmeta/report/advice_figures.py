"""The figures of a recommendation's report."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from fsmeta.advise.schema import Effect, Point
from fsmeta.report import svg


@svg.apply_style()
def plot_curve(points: Sequence[Point], advised: Point, factor: float, label: str, has_costs: bool) -> Figure:
    """Plot `factor` times the gain against the number of columns, or against their cost."""
    points = sorted(points, key=lambda point: (point.cost or 0) if has_costs else point.n_columns)
    *positions, advised_position = [
        (point.cost or 0) if has_costs else max(point.n_columns, 1) for point in (*points, advised)
    ]
    gain, low, high = factor * np.array([point[2:5] for point in points]).T
    figure = svg.create_figure(6.5, 2.6)
    axes = figure.subplots()
    axes.fill_between(positions, low, high, color=svg.BLUE, alpha=0.15, lw=0)
    axes.plot(positions, gain, "o-", color=svg.BLUE, ms=4)
    axes.axhline(0, color=svg.GRAY, lw=0.8, label="All columns")
    axes.plot(advised_position, factor * advised.expected_gain, "o", color=svg.RED, ms=10, mfc="none", label="Advised")
    axes.set(xlabel="Cost" if has_costs else "Columns kept", ylabel=label)
    if not has_costs:
        ticks = [positions[-1]]
        for count in positions[::-1]:  # Omit tick labels that would overlap.
            if np.log(ticks[-1] / count) > np.log(positions[-1] / positions[0]) / 12:
                ticks.append(count)
        axes.set_xscale("log")
        axes.set_xticks(ticks, [f"{count:,.0f}" for count in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
    axes.grid(axis="y")
    axes.legend(loc="best")
    return figure


@svg.apply_style()
def plot_effects(effects: Mapping[str, Effect], factor: float, label: str) -> Figure:
    """Plot `factor` times the change in the score without each column, with its interval."""
    figure, axes = svg.create_row_axes(list(effects), label)
    differences = np.array([factor * effect.difference for effect in effects.values()])
    half_widths = [factor * (effect.interval[1] - effect.interval[0]) / 2 for effect in effects.values()]
    axes.barh(range(len(effects)), differences, 0.7, xerr=half_widths, color=svg.BLUE, error_kw={"lw": 0.8})
    axes.axvline(0, color=svg.GRAY, lw=0.8)
    return figure
