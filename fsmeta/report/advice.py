"""Write a recommendation as a self-contained HTML page."""

import pprint
from pathlib import Path

import numpy as np
import pandas as pd

from fsmeta.advise.compact import OWN_IMPORTANCE
from fsmeta.advise.pipeline import count_selected_columns
from fsmeta.advise.recommendation import Recommendation
from fsmeta.advise.schema import Advice, Diagnostics
from fsmeta.advise.text import formatting
from fsmeta.advise.text.headline import describe_best_model, describe_compact_loss, format_headline
from fsmeta.io.options import ReadOptions
from fsmeta.metrics import get_metric
from fsmeta.report import advice_figures
from fsmeta.report.page import Block, Chart, Code, PageSection, render_page
from fsmeta.report.svg import to_svg
from fsmeta.report.tables import Column, Table
from fsmeta.selectors.sizes import AUTO
from fsmeta.storage import write_atomically

MAX_ROWS, MAX_EXPANDED_ROWS = 500, 40


def write_advice(recommendation: Recommendation, source: str, options: ReadOptions, path: Path) -> None:
    dataset, featured = recommendation.dataset, recommendation.featured_advice
    sections = [PageSection("Scores", _build_score_blocks(recommendation))]
    if recommendation.relevance:
        sections.append(PageSection("Relevant columns", [_build_relevance_table(recommendation)]))
    for index, advice in enumerate(sorted(recommendation.advice, key=lambda entry: entry is not featured)):
        blocks = _build_model_blocks(recommendation, advice, f"model-{index}")
        if advice.columns:
            script = generate_script(recommendation, advice, source, options)
            blocks += ["This code selects the same columns and fits the model:", Code(script)]
        sections.append(PageSection(f"For {advice.model}", blocks, collapsed=index > 0))
    sections.append(PageSection("Input data", _build_dataset_blocks(recommendation)))
    sections = [section._replace(blocks=list(filter(None, section.blocks))) for section in sections]
    warning = "Possible target leakage: see the scores." if recommendation.retained_suspects else ""
    page = render_page(
        f"Feature selection for {dataset.name}", sections, lead=format_headline(recommendation), warning=warning
    )
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(page, encoding="utf-8")


def generate_script(recommendation: Recommendation, advice: Advice, source: str, options: ReadOptions) -> str:
    """Generate code that is equivalent to `Recommendation.pipeline`. User text enters it only as literals."""
    task, dataset = recommendation.task, recommendation.dataset
    arguments = "".join(
        f", {name}={value!a}" for name, value in (options.get_changed_options() | {"task": task}).items()
    )
    model, model_settings = recommendation.model_specs[advice.model]
    steps, preamble = [f"Encoder(task={task!a})", _format_call("models.make", model, model_settings)], []
    # A plain pipeline passes no groups or weights to its selector, and withholds no suspects from it.
    is_reproducible = not (recommendation.has_fixed_columns or recommendation.retained_suspects)
    is_reproducible &= advice.selector != OWN_IMPORTANCE and not dataset.rows.has_metadata
    if advice.selector != "none" and is_reproducible:
        size = {} if advice.size == AUTO else {"k": count_selected_columns(recommendation, advice)}
        settings = {"task": task, "random_state": recommendation.seed} | advice.settings | size
        call = _format_call("selectors.make", advice.selector, settings)
        steps.insert(0, f'{call}.set_output(transform="pandas")')
    elif advice.selector != "none":
        preamble = [f"X = X[{pprint.pformat(advice.columns, width=100, compact=True)}]"]
    lines = [
        "from sklearn.pipeline import make_pipeline\n",
        "from fsmeta import models" + ", selectors" * (len(steps) > 2),
        "from fsmeta.data import read_frame",
        "from fsmeta.data.encoding import Encoder\n",
        f"X, y = read_frame({source!a}{arguments})",
        *preamble,
        "pipeline = make_pipeline(",
        *(f"    {step}," for step in steps),
        ")",
        "pipeline.fit(X, y)",
        "print(pipeline[0].get_feature_names_out().tolist())" if len(steps) > 2 else "print(X.columns.tolist())",
    ]
    return "\n".join(lines)


def _format_call(function: str, name: str, settings: dict) -> str:
    return f"{function}({name!a}{''.join(f', {key}={value!a}' for key, value in settings.items())})"


def _build_score_blocks(recommendation: Recommendation) -> list[Block]:
    frame = pd.DataFrame({column.heading: column.cells for column in formatting.build_table(recommendation)})
    return [
        formatting.list_warnings(recommendation),
        describe_best_model(recommendation),
        Table("scores", formatting.describe_units(recommendation), frame, [Column(key, key) for key in frame]),
        formatting.describe_droppable(recommendation),
        list(recommendation.notes),
    ]


def _build_relevance_table(recommendation: Recommendation) -> Table:
    rows = [
        (
            name,
            name in recommendation.relevant_columns,
            f"{q_value:.2g}",
            {1: "positive", -1: "negative", 0: ""}[direction],
            f"{frequency:.0%}",
        )
        for name, (q_value, direction, frequency) in recommendation.relevance.items()
    ]
    frame = pd.DataFrame(rows, columns=["column", "relevant", "q-value", "direction", "selection frequency"])
    return _build_table("relevance", "Each column's evidence", frame)


def _build_dataset_blocks(recommendation: Recommendation) -> list[Block]:
    dataset, suspects, similar = (
        recommendation.dataset,
        recommendation.dataset.suspects,
        recommendation.similar_datasets,
    )
    roles = pd.DataFrame([(name, *role) for name, role in dataset.roles.items()], columns=["column", "role", "reason"])
    roles["reason"] += [f"; possible leakage: {suspects[name]}" if name in suspects else "" for name in dataset.roles]
    is_ordinary = roles["role"].isin(["numeric", "nominal"]) & ~roles["column"].isin(list(suspects))
    return [
        formatting.describe_dataset(dataset, recommendation.row_count),
        list(dataset.notes),
        _build_table("roles", "Each column's role", roles.iloc[np.argsort(is_ordinary.to_numpy(), kind="stable")]),
        f"The most similar datasets that the meta-model learned from are {', '.join(similar)}." if similar else "",
    ]


def _build_model_blocks(recommendation: Recommendation, advice: Advice, name: str) -> list[Block]:
    blocks: list[Block] = [describe_compact_loss(advice, recommendation.metric), " ".join(advice.why)]
    if diagnostics := recommendation.diagnostics.get(advice.model):
        blocks += _build_diagnostic_charts(diagnostics, advice, recommendation.metric.title, name)
    elif len(advice.curve) > 1:
        size = count_selected_columns(recommendation, advice)
        figure = advice_figures.plot_forecast_curve(
            advice, size, get_metric(recommendation.dataset.task.default_metric).title
        )
        caption = "Forecast gain over all columns for the best selector at each size, with its 90% interval."
        blocks.append(Chart(name, caption, to_svg(figure)))
    if advice.selector == "none":
        blocks.append(f"Keep all {len(advice.columns):,} columns.")
    elif advice.columns:
        frame = pd.DataFrame({"column": list(dict.fromkeys([*advice.stability, *advice.columns]))})
        substitutes = [advice.stand_ins.get(column, {}).items() for column in frame["column"]]
        if any(substitutes):
            frame["substitutes (correlation)"] = [
                ", ".join(f"{key} ({r:+.2f})" for key, r in row) for row in substitutes
            ]
        blocks.append(_build_table(f"{name}-columns", "The columns to keep", frame))
    if recommendation.goal == "score" and advice.alternatives:
        rows = [(item.selector, f"{len(item.columns):,}", formatting.format_gain(item)) for item in advice.alternatives]
        frame = pd.DataFrame(rows, columns=["selector", "columns", "forecast gain (90%)"])
        blocks.append(_build_table(f"{name}-alternatives", "Alternatives", frame))
    return blocks


def _build_diagnostic_charts(diagnostics: Diagnostics, advice: Advice, metric_title: str, name: str) -> list[Block]:
    curve_caption = (
        f"Measured {metric_title} with the best columns by {diagnostics.selector}, selected again in each fold of "
        f"{diagnostics.row_count:,} training rows. The band is the 90% interval of the difference from all columns. "
        "The selector and the advised size were chosen on all rows, so the table of scores is the unbiased estimate."
    )
    column_caption = (
        "Left: the loss on test rows when a column is permuted, with its 90% interval; correlated columns mask each "
        f"other. Right: how often it is among the best {diagnostics.frequency_size:,} by {diagnostics.selector}, over "
        f"{diagnostics.resample_count} resamples. Columns that the advice drops are gray."
    )
    return [
        Chart(f"{name}-curve", curve_caption, to_svg(advice_figures.plot_score_curve(diagnostics, metric_title))),
        Chart(
            f"{name}-importance",
            column_caption,
            to_svg(advice_figures.plot_columns(diagnostics, advice.columns, metric_title)),
        ),
    ]


def _build_table(name: str, caption: str, frame: pd.DataFrame) -> Table:
    if len(frame) > MAX_ROWS:
        caption += f" (the first {MAX_ROWS} of {len(frame):,}; --json has all)"
    columns = [Column(key, key.capitalize()) for key in frame]
    return Table(name, f"{caption}.", frame[:MAX_ROWS], columns, collapsed=len(frame) > MAX_EXPANDED_ROWS)
