"""Format a recommendation as text for a terminal, and as HTML for notebooks."""

from collections.abc import Callable
from html import escape
from itertools import groupby
from textwrap import TextWrapper
from typing import NamedTuple

from fsmeta.advise.schema import Advice, Measurement, Option, RecommendationData
from fsmeta.advise.text import sentences
from fsmeta.advise.text.phrases import format_difference, format_score
from fsmeta.formatting import sanitize_text, truncate_text

_VERDICT_LABELS = {"helps": "helps", "unclear": "may help", "no-gain": "no gain"}
_WRAPPER = TextWrapper(width=118, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False)


class TableColumn(NamedTuple):
    group: str  # The heading above adjacent columns.
    label: str
    cells: list[str]  # By model.

    @property
    def heading(self) -> str:
        return f"{self.group}: {self.label}" if self.group else self.label


def build_table(recommendation: RecommendationData) -> list[TableColumn]:
    """Lay out one row for each model. Columns without any value are omitted."""
    metric, entries, space = recommendation.metric, recommendation.advice, recommendation.space
    width = len(space.names)

    def make_column(group: str, label: str, format_cell: Callable[[Advice], object]) -> TableColumn:
        return TableColumn(group, label, [sanitize_text(format_cell(advice) or "") for advice in entries])

    def make_measured_column(label: str, format_cell: Callable[[Measurement], object]) -> TableColumn:
        is_test = any(advice.measured and advice.measured.source == "test" for advice in entries)
        group = f"{'Test set' if is_test else 'Measured'} {truncate_text(metric.title, 24)}"
        return make_column(group, label, lambda advice: advice.measured and format_cell(advice.measured))

    def format_measured_difference(measured: Measurement) -> str:
        return format_difference(measured.difference, measured.interval, metric.is_unitless) * any(measured.interval)

    def format_chance(advice: Advice) -> str:
        is_shown = has_verdicts and advice.p_helps is not None and advice.selector != "none"
        return f"{min(max(advice.p_helps or 0, 0.01), 0.99):.0%}" * is_shown

    has_verdicts = recommendation.strategy.has_verdicts and not space.has_limits
    columns = [
        make_column("", "Model", lambda advice: advice.model),
        make_column("", "Selection", lambda advice: has_verdicts and _VERDICT_LABELS[advice.verdict]),
        make_column("", "Chance", format_chance),
        make_column(
            "", "Keep", lambda a: f"all {width:,}" if a.selector == "none" else f"{len(a.columns):,} of {width:,}"
        ),
        make_column("", "Cost", lambda advice: space.costs and f"{advice.cost:g} of {space.unit_costs.sum():g}"),
        make_column("", "Selector", lambda advice: advice.selector),
        make_measured_column("all", lambda measured: format_score(measured.baseline_score, metric)),
        make_measured_column("advice", lambda measured: format_score(measured.score, metric)),
        make_measured_column("difference (90%)", format_measured_difference),
        make_column(
            "Forecast",
            "gain (90%)",
            lambda a: has_verdicts and not a.measured and a.selector != "none" and format_gain(a),
        ),
    ]
    return [column for column in columns if any(column.cells)]


def format_gain(option: Option) -> str:
    return "" if option.interval is None else format_difference(option.expected_gain or 0, option.interval)


def format_text(recommendation: RecommendationData) -> str:
    summary, details = (
        wrap_paragraphs(_format_summary(recommendation)),
        wrap_paragraphs(_format_details(recommendation)),
    )
    return "\n".join([*summary, "", *format_table(recommendation), "", *details])


def format_table(recommendation: RecommendationData) -> list[str]:
    blocks = []
    for group, members in groupby(build_table(recommendation), lambda column: column.group):
        columns = [[column.label, *column.cells] for column in members]
        widths = [max(map(len, column)) for column in columns]
        lines = [group, *("  ".join(map(str.ljust, row, widths, strict=True)) for row in zip(*columns, strict=True))]
        blocks.append([line.ljust(max(map(len, lines))) for line in lines])
    return [line for parts in zip(*blocks, strict=True) if (line := "  ".join(parts).rstrip())]


def format_html(recommendation: RecommendationData) -> str:
    columns = build_table(recommendation)
    body = zip(*(column.cells for column in columns), strict=True)
    rows = [("th", tuple(column.heading for column in columns)), *(("td", cells) for cells in body)]
    table = "".join(f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>" for tag, cells in rows)
    summary = "".join(f"<p><b>{escape(text)}</b></p>" for text in _format_summary(recommendation) if text)
    details = "".join(f"<p>{escape(text)}</p>" for text in _format_details(recommendation) if text)
    # The CSS classes stop MathJax from interpreting dollar signs in column names.
    return f'<div class="tex2jax_ignore mathjax_ignore">{summary}<table>{table}</table>{details}</div>'


def wrap_paragraphs(paragraphs: list[str]) -> list[str]:
    return [line for text in paragraphs for line in _WRAPPER.wrap(sanitize_text(text))]


def _format_summary(recommendation: RecommendationData) -> list[str]:
    headline = recommendation.strategy.format_headline(recommendation)
    return [*sentences.list_warnings(recommendation), headline, sentences.describe_best_model(recommendation)]


def _format_details(recommendation: RecommendationData) -> list[str]:
    dataset, featured = recommendation.dataset, recommendation.featured_advice
    return [
        sentences.describe_kept_columns(
            recommendation, featured if featured.selector != "none" else recommendation.primary_advice
        ),
        sentences.describe_known_groups(recommendation),
        sentences.describe_droppable(recommendation),
        " ".join([sentences.describe_dataset(dataset, recommendation.row_count), *dataset.notes]),
        *recommendation.notes,
        sentences.describe_units(recommendation),
    ]
