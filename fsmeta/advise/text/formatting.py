"""Format a recommendation as text for a terminal, and as HTML for notebooks."""

from collections.abc import Callable, Mapping
from html import escape
from itertools import groupby
from textwrap import TextWrapper
from typing import NamedTuple

from fsmeta.advise.schema import Advice, Measurement, Option, RecommendationData
from fsmeta.advise.text.headline import describe_best_model, format_difference, format_headline, format_score
from fsmeta.data.dataset import Dataset
from fsmeta.exceptions import format_names
from fsmeta.formatting import format_count, sanitize_text, truncate_text
from fsmeta.metrics import get_metric

_VERDICT_LABELS = {"helps": "helps", "unclear": "may help", "no-gain": "no gain"}
_DIRECTION_LABELS = {1: "+, ", -1: "-, ", 0: ""}
_MAX_NAMES, _MAX_NAME_LENGTH = 8, 32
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
    metric, entries, width = recommendation.metric, recommendation.advice, recommendation.dataset.columns.width

    def make_column(group: str, label: str, format_cell: Callable[[Advice], object]) -> TableColumn:
        return TableColumn(group, label, [sanitize_text(format_cell(advice) or "") for advice in entries])

    def make_measured_column(label: str, format_cell: Callable[[Measurement], object]) -> TableColumn:
        is_test = any(advice.measured and advice.measured.source == "test" for advice in entries)
        group = f"{'Test set' if is_test else 'Measured'} {truncate_text(metric.title, 24)}"
        return make_column(group, label, lambda advice: advice.measured and format_cell(advice.measured))

    def format_measured_difference(measured: Measurement) -> str:
        has_difference = any(measured.leak_free.interval)
        return (
            format_difference(measured.leak_free.difference, measured.leak_free.interval, metric.is_unitless)
            * has_difference
        )

    is_score_goal = recommendation.goal == "score"
    columns = [
        make_column("", "Model", lambda advice: advice.model),
        make_column("", "Selection", lambda advice: is_score_goal and _VERDICT_LABELS[advice.verdict]),
        make_column(
            "", "Keep", lambda a: f"all {width:,}" if a.selector == "none" else f"{len(a.columns):,} of {width:,}"
        ),
        make_column("", "Selector", lambda advice: advice.selector),
        make_measured_column("all", lambda measured: format_score(measured.leak_free.baseline_score, metric)),
        make_measured_column("advice", lambda measured: format_score(measured.leak_free.score, metric)),
        make_measured_column("difference (90%)", format_measured_difference),
        make_measured_column("with suspects", lambda m: m.without_suspects and format_score(m.score, metric)),
        make_column("Forecast", "gain (90%)", lambda a: is_score_goal and a.selector != "none" and format_gain(a)),
        make_column("Forecast", "chance", lambda a: is_score_goal and f"{min(max(a.p_helps, 0.01), 0.99):.0%}"),
    ]
    return [column for column in columns if any(column.cells)]


def format_gain(option: Option) -> str:
    return format_difference(option.expected_gain, option.interval)


def describe_units(recommendation: RecommendationData) -> str:
    measured = recommendation.featured_advice.measured
    default_title = get_metric(recommendation.dataset.task.default_metric).title
    sentences = []
    if measured:
        source = f"the {measured.row_count:,} rows of the test set"
        if measured.source != "test":
            source = f"{format_count(measured.fold_count, 'fold')}, selecting again in each"
        sentences.append(f"Scores are measured on {source}.")
        if recommendation.metric.is_unitless:
            sentences.append("Differences are in points (0.01).")
    if recommendation.goal == "score":
        sentences.append(
            f"The forecast is the meta-model's, in points of {default_title}, with the chance of any gain."
        )
    return " ".join(sentences)


def list_warnings(recommendation: RecommendationData) -> list[str]:
    """Return everything that changes the meaning of the answer."""
    dataset = recommendation.dataset
    leakage_warning = format_leakage_warning(dataset, recommendation.suspect_scores)
    return [*dataset.warnings, *filter(None, [leakage_warning]), *recommendation.warnings]


def format_leakage_warning(dataset: Dataset, scores: Mapping[str, float]) -> str:
    if not (suspects := {name: reason for name, reason in dataset.suspects.items() if name not in dataset.kept}):
        return ""
    text = f"Check first for possible target leakage: {_format_reasons(suspects, 3)}."
    if len(scores) == 2:
        title = get_metric(dataset.task.default_metric).title
        text += f" {title} is {scores['with']:.3f} with it and {scores['without']:.3f} without."
    if set(suspects) <= set(dataset.excluded_columns):
        return f"{text} It is excluded, so the advice does not depend on it."
    return (
        f"{text} The other columns were selected as if it were absent, and it is kept beside them. "
        "If it is unavailable at prediction time, exclude it with --drop; if it is legitimate, name it with --keep."
    )


def describe_dataset(dataset: Dataset, row_count: int) -> str:
    nominal_count = len(dataset.columns.levels)
    columns = format_count(dataset.columns.width, "column") + f" ({nominal_count:,} categorical)" * bool(nominal_count)
    task = dataset.task.name + f", {len(dataset.classes):,} classes" * bool(dataset.classes)
    text = (
        f"Used {format_count(row_count, 'row')} and {columns} to predict {_truncate_name(dataset.target)!r} ({task})."
    )
    for name, role in dataset.roles.items():
        if role.kind in ("group", "time", "weight"):
            text += f" {_truncate_name(name)} is the {role.kind}."
    if dataset.excluded_columns:
        text += f" Excluded: {_format_reasons(dataset.excluded_columns, _MAX_NAMES)}."
    return text


def describe_droppable(recommendation: RecommendationData) -> str:
    entries = [advice for advice in recommendation.advice if advice.droppable and advice.selector == "none"]
    listed = ", ".join(f"{advice.droppable:,} for {advice.model}" for advice in entries)
    return listed and f"Columns that could be dropped within the tolerance, at 95% confidence: {listed}."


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
    return [*list_warnings(recommendation), format_headline(recommendation), describe_best_model(recommendation)]


def _format_details(recommendation: RecommendationData) -> list[str]:
    dataset, featured = recommendation.dataset, recommendation.featured_advice
    advice = featured if featured.selector != "none" else recommendation.primary_advice
    return [
        _format_relevant_columns(recommendation) if recommendation.relevance else _format_selected_columns(advice),
        describe_droppable(recommendation),
        " ".join([describe_dataset(dataset, recommendation.row_count), *dataset.notes]),
        *recommendation.notes,
        describe_units(recommendation),
    ]


def _format_selected_columns(advice: Advice) -> str:
    if advice.selector == "none" or not advice.columns:
        return ""
    if not advice.stability:
        return f"Keep for {advice.model}: {format_names(map(_truncate_name, advice.columns), _MAX_NAMES)}."
    labels = []
    for name, frequency in advice.stability.items():
        substitute = f" (or {_truncate_name(next(iter(advice.stand_ins[name])))})" if name in advice.stand_ins else ""
        labels.append(f"{_truncate_name(name)} {frequency:.0%}{substitute}")
    labels += [f"{_truncate_name(name)} (suspect)" for name in advice.columns if name not in advice.stability]
    heading = f"Keep for {advice.model}, with how often {format_count(advice.resamples, 'resample')} selected each"
    return f"{heading}: {format_names(labels, _MAX_NAMES)}."


def _format_relevant_columns(recommendation: RecommendationData) -> str:
    selected, suspects = recommendation.relevant_columns, recommendation.retained_suspects
    labels = [
        f"{_truncate_name(name)} ({'suspect, ' * (name in suspects)}{_DIRECTION_LABELS[direction]}q={q_value:.1g}, "
        f"{frequency:.0%})"
        for name, (q_value, direction, frequency) in recommendation.relevance.items()
        if name in selected
    ]
    return f"Relevant, with direction, q-value and selection frequency: {format_names(labels, 2 * _MAX_NAMES)}." * bool(
        labels
    )


def _format_reasons(reasons: Mapping[str, str], max_count: int) -> str:
    return format_names((f"{_truncate_name(name)} ({reason})" for name, reason in reasons.items()), max_count)


def _truncate_name(name: str) -> str:
    return truncate_text(name, _MAX_NAME_LENGTH)
