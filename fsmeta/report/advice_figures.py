"""The figures of a recommendation's report."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from fsmeta.advise.schema import Advice, Diagnostics
from fsmeta.report import svg


@svg.apply_style()
def plot_score_curve(diagnostics: Diagnostics, metric_title: str) -> Figure:
    """Plot the measured score against the number of columns."""
    counts, scores, half_widths = np.array(diagnostics.curve).T
    figure, axes = _plot_band(counts, scores, scores - half_widths, scores + half_widths, metric_title)
    axes.axhline(scores[-1], color=svg.GRAY, lw=0.8, label="All columns")
    _mark_advised_size(axes, diagnostics.advised_size, np.interp(diagnostics.advised_size, counts, scores))
    return figure


@svg.apply_style()
def plot_forecast_curve(advice: Advice, advised_size: int, metric_title: str) -> Figure:
    """Plot the forecast gain against the number of columns."""
    gain, low, high = 100 * np.array([point[2:] for point in advice.curve]).T
    counts = np.array([point.n_columns for point in advice.curve])
    figure, axes = _plot_band(counts, gain, low, high, f"Forecast gain in points of {metric_title}")
    axes.axhline(0, color=svg.GRAY, lw=0.8)
    _mark_advised_size(axes, max(advised_size, 1), 100 * advice.expected_gain)
    return figure


@svg.apply_style()
def plot_columns(diagnostics: Diagnostics, kept: Sequence[str], metric_title: str) -> Figure:
    """Plot each column's permutation importance beside its selection frequency. Dropped columns are gray."""
    names, importances, half_widths, frequencies = zip(*diagnostics.columns, strict=True)
    figure, left = svg.create_row_axes(names, f"Loss in {metric_title} when permuted")
    left.set_position((0, 0, 0.58, 1))
    right = figure.add_axes(
        (0.65, 0, 0.35, 1), ylim=left.get_ylim(), yticks=[], xlim=(0, 1), xlabel="Selection frequency"
    )
    rows, colors = range(len(names)), [svg.BLUE if name in kept else svg.GRAY for name in names]
    left.barh(rows, importances, 0.7, xerr=np.nan_to_num(half_widths), color=colors, error_kw={"lw": 0.8})
    left.axvline(0, color=svg.GRAY, lw=0.8)
    right.barh(rows, frequencies, 0.7, color=colors)
    right.xaxis.set_major_formatter(PercentFormatter(1))
    right.spines["left"].set_visible(False)
    return figure


def _plot_band(
    counts: np.ndarray, values: np.ndarray, low: np.ndarray, high: np.ndarray, label: str
) -> tuple[Figure, Axes]:
    figure = svg.create_figure(6.5, 2.6)
    axes = figure.subplots()
    axes.fill_between(counts, low, high, color=svg.BLUE, alpha=0.15, lw=0)
    axes.plot(counts, values, "o-", color=svg.BLUE, ms=4)
    axes.set(xscale="log", xlabel="Columns kept", ylabel=label)
    ticks = [counts[-1]]
    for count in counts[::-1]:  # Omit tick labels that would overlap.
        if np.log(ticks[-1] / count) > np.log(counts[-1] / counts[0]) / 12:
            ticks.append(count)
    axes.set_xticks(ticks, [f"{count:,.0f}" for count in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.grid(axis="y")
    return figure, axes


def _mark_advised_size(axes: Axes, size: int, value: float) -> None:
    axes.plot(size, value, "o", color=svg.RED, ms=10, mfc="none", label="Advised")
    axes.legend(loc="best")
