"""Write a recommendation as a self-contained HTML page."""

import pprint
from pathlib import Path

import pandas as pd

from fsmeta.advise.column_reasons import SCREENED_OUT
from fsmeta.advise.recommendation import Recommendation
from fsmeta.advise.schema import Advice, ColumnEvidence, Point
from fsmeta.advise.search.paths import FOLD_INDEX, PATH_NAMES
from fsmeta.advise.text import formatting, sentences
from fsmeta.advise.text.phrases import describe_compact_estimate
from fsmeta.io.options import ReadOptions
from fsmeta.metrics import get_metric
from fsmeta.report import advice_figures
from fsmeta.report.page import Block, Chart, Code, PageSection, SearchableTable, render_page
from fsmeta.report.svg import to_svg
from fsmeta.report.tables import Column, Table
from fsmeta.selectors.sizes import AUTO
from fsmeta.storage import write_atomically

MAX_CHARTED_COLUMNS = 25
_STATUS_ORDER = ("kept", "too costly", "redundant", "excluded", "no signal")


def write_advice(recommendation: Recommendation, source: str, options: ReadOptions, path: Path) -> None:
    dataset, primary = recommendation.dataset, recommendation.primary_advice
    sections = [
        PageSection("Scores", _build_score_blocks(recommendation)),
        PageSection("Columns", _build_column_blocks(recommendation, primary)),
    ]
    for index, advice in enumerate(sorted(recommendation.advice, key=lambda entry: entry is not primary)):
        blocks = _build_model_blocks(recommendation, advice, f"model-{index}")
        if advice.columns and not (recommendation.has_exposure or dataset.columns.is_sparse):
            script = generate_script(recommendation, advice, source, options)
            blocks += ["This code selects the same columns and fits the model:", Code(script)]
        sections.append(PageSection(f"For {advice.model}", blocks, collapsed=index > 0))
    similar = ", ".join(recommendation.similar_datasets)
    similar = similar and f"The most similar datasets that the forecast was learned from are {similar}."
    description = sentences.describe_dataset(dataset, recommendation.row_count)
    sections.append(PageSection("Input data", [description, list(dataset.notes), similar]))
    sections = [section._replace(blocks=list(filter(None, section.blocks))) for section in sections]
    warning = "Possible target leakage: see the scores." * bool(
        recommendation.space.withheld or recommendation.used_suspects
    )
    lead = recommendation.strategy.format_headline(recommendation)
    page = render_page(f"Feature selection for {dataset.name}", sections, lead=lead, warning=warning)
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
    # A plain pipeline passes no groups, weights or constraints to its selector, and withholds no suspects from it.
    space = recommendation.space
    is_reproducible = not (
        recommendation.has_fixed_columns or space.withheld or space.is_constrained or space.covariates
    )
    is_reproducible &= not (advice.selector in PATH_NAMES or FOLD_INDEX in advice.settings or dataset.rows.has_metadata)
    if advice.selector != "none" and is_reproducible:
        size = {} if advice.size == AUTO else {"k": len(advice.columns)}
        settings = {"task": task, "random_state": recommendation.seed} | advice.settings | size
        call = _format_call("selectors.make", advice.selector, settings)
        steps.insert(0, f'{call}.set_output(transform="pandas")')
    elif len(advice.columns) < dataset.columns.width:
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
    return [
        sentences.list_warnings(recommendation),
        sentences.describe_best_model(recommendation),
        _build_score_table(recommendation, sentences.describe_units(recommendation)),
        sentences.describe_known_groups(recommendation),
        sentences.describe_droppable(recommendation),
        _build_score_table(
            other, f"The same if the suspects {'are legitimate' if recommendation.space.withheld else 'leak'}."
        )
        if (other := recommendation.other_reading)
        else "",
        list(recommendation.notes),
    ]


def _build_score_table(recommendation: Recommendation, caption: str) -> Table:
    frame = pd.DataFrame({column.heading: column.cells for column in formatting.build_table(recommendation)})
    return Table("scores", caption, frame, [Column(key, key) for key in frame])


def _build_column_blocks(recommendation: Recommendation, advice: Advice) -> list[Block]:
    metric, space, frame = recommendation.metric, recommendation.space, recommendation.explain_columns(advice.model)
    frame["rank"] = frame["status"].map(_STATUS_ORDER.index)
    frame = frame.sort_values(["rank", "loss"], ascending=[True, False], kind="stable")
    columns = [Column("column", "Column"), Column("status", "Decision")]
    if frame["loss"].notna().any():
        frame["difference"] = -metric.sign * frame["loss"] * (100 if metric.is_unitless else 1)
        columns.append(Column("difference", "Change without it", "+z.1f" if metric.is_unitless else "+z.3g"))
    if space.costs:
        frame["cost"] = pd.Series(space.unit_costs[space.units], space.names)
        columns.append(Column("cost", "Cost", "g"))
    if relevance := recommendation.relevance:
        frame = frame.join(pd.DataFrame(relevance.values(), list(relevance)))
        frame = frame.sort_values(["rank", "q_value"], kind="stable")
        frame["direction"] = frame["direction"].map({1: "positive", -1: "negative"}).fillna("")
        columns += [Column("q_value", "q-value", ".2g"), Column("direction", "Direction")]
    elif advice.stability:
        frame["selection_frequency"] = pd.Series(advice.stability)
    if "selection_frequency" in frame:
        columns.append(Column("selection_frequency", "Chosen again", ".0%"))
    counts = ", ".join(f"{count:,} {status}" for status, count in frame["status"].value_counts(sort=False).items())
    caption = "Click a heading to sort."
    caption += f" A change is in points (0.01) of {metric.title}." * ("difference" in frame and metric.is_unitless)
    caption += ' "Chosen again" is how often the column is selected from a resample of the rows.' * (
        "selection_frequency" in frame
    )
    if (is_screened_out := frame["reason"] == SCREENED_OUT).any():
        frame = frame[~is_screened_out]
        caption += f" The {is_screened_out.sum():,} sparse columns that were screened out are not listed."
    table = Table("columns", caption, frame.reset_index(), [*columns, Column("reason", "Reason")])
    return [f"The decision on each column, for {advice.model}: {counts}.", SearchableTable(table)]


def _build_model_blocks(recommendation: Recommendation, advice: Advice, name: str) -> list[Block]:
    metric, evidence = recommendation.metric, recommendation.column_evidence.get(advice.model, ColumnEvidence())
    factor, unit = (100, ", in points") if metric.is_unitless else (1, "")
    kept = (
        f"Keep all {len(advice.columns):,} columns."
        if advice.selector == "none"
        else f"Keep: {', '.join(advice.columns)}."
    )
    blocks: list[Block] = [
        kept if advice.columns else "",
        describe_compact_estimate(advice, metric),
        " ".join(advice.why),
    ]
    size, has_costs = len(advice.columns), bool(recommendation.space.costs)
    if evidence.curve and advice.cross_validated:
        advised = Point(advice.selector, size, metric.sign * advice.cross_validated.difference, 0, 0, advice.cost)
        points = [point for point in evidence.curve if point.n_columns != size or point.selector == "none"]
        figure = advice_figures.plot_curve(
            points, advised, metric.sign * factor, f"Difference in {metric.title}{unit}", has_costs
        )
        caption = "The cross-validated difference from all columns for other subsets, with its 90% interval."
        blocks.append(Chart(f"{name}-curve", caption, to_svg(figure)))
    elif advice.expected_gain is not None and len(advice.curve) > 1 and not advice.measured:
        advised = Point(advice.selector, size, advice.expected_gain, 0, 0)
        label = f"Forecast gain in {get_metric(recommendation.dataset.task.default_metric).title}, in points"
        figure = advice_figures.plot_curve(advice.curve, advised, 100, label, has_costs=False)
        blocks.append(
            Chart(name, "The forecast gain over all columns at each size, with its 90% interval.", to_svg(figure))
        )
    if evidence.effects:
        effects = sorted(evidence.effects.items(), key=lambda item: metric.sign * item[1].difference)
        figure = advice_figures.plot_effects(
            dict(effects[:MAX_CHARTED_COLUMNS]), factor, f"Change in {metric.title}{unit}"
        )
        caption = (
            "How the score changes if the model is fitted again without one kept column, with the 90% interval. "
            "Columns that can replace each other each show a small change."
        )
        blocks.append(Chart(f"{name}-importance", caption, to_svg(figure)))
    return blocks
