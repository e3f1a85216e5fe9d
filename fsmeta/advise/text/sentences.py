"""The sentences of an answer that do not depend on the goal."""

from collections.abc import Mapping

from fsmeta.advise.schema import Advice, BestModel, RecommendationData
from fsmeta.advise.text.phrases import describe_all_columns, format_score
from fsmeta.data.dataset import Dataset
from fsmeta.data.exposure import EXPOSURE_ROLE
from fsmeta.exceptions import format_names
from fsmeta.formatting import format_count, truncate_text

_DIRECTION_LABELS = {1: "+, ", -1: "-, ", 0: ""}
_MAX_NAMES, _MAX_NAME_LENGTH = 8, 32


def describe_best_model(recommendation: RecommendationData) -> str:
    if (best := recommendation.best) is None:
        return ""
    text = f"{_describe_subset(recommendation)}: cross-validated {_format_estimate(recommendation, best)}."
    return f"Best model: {text}" if len(recommendation.advice) > 1 else text


def describe_known_groups(recommendation: RecommendationData) -> str:
    """Give the score for further rows of the known groups, if it is clearly not that for new groups."""
    known, best = recommendation.known_groups, recommendation.best
    if not (known and best) or (known.interval[0] <= best.interval[1] and best.interval[0] <= known.interval[1]):
        return ""
    key = truncate_name(recommendation.dataset.inferred_key or "")
    return (
        f"These scores are for new values of {key}. For known ones, with {key} as a column, {known.model} has "
        f"{_format_estimate(recommendation, known)}; --no-group --keep {key} advises for that use."
    )


def list_warnings(recommendation: RecommendationData) -> list[str]:
    """Return everything that changes the meaning of the answer."""
    leakage = describe_suspects(recommendation)
    return [*recommendation.dataset.warnings, *filter(None, [leakage]), *recommendation.warnings]


def describe_suspects(recommendation: RecommendationData) -> str:
    dataset, other, withheld = recommendation.dataset, recommendation.other_reading, recommendation.space.withheld
    if not (suspects := {name: reason for name, reason in dataset.suspects.items() if name not in dataset.kept}):
        return ""
    text, used = (
        f"Check first for possible target leakage: {_format_reasons(suspects, 6)}.",
        recommendation.used_suspects,
    )
    if withheld:
        text += f" A leak is likelier, so the advice leaves out {_format_suspects(withheld)}; --keep overrules that."
    elif used:
        text += (
            f" A strong predictor is likelier, so the advice may use {_format_suspects(used)}; --drop overrules that."
        )
    else:
        return f"{text} The advice does not depend on excluded columns."
    if other:
        assumption = "If there is no leak" if withheld else "If there is a leak"
        score = f": {_format_estimate(other, other.best)}" if other.best else ""
        text += f" {assumption}, the best is {_describe_subset(other)}{score}."
    return text


def describe_dataset(dataset: Dataset, row_count: int) -> str:
    nominal_count = len(dataset.columns.levels)
    columns = format_count(dataset.columns.width, "column") + f" ({nominal_count:,} categorical)" * bool(nominal_count)
    task = dataset.task.name + f", {len(dataset.classes):,} classes" * bool(dataset.classes)
    text = f"Used {format_count(row_count, 'row')} and {columns} to predict {truncate_name(dataset.target)!r} ({task})."
    for name, role in dataset.roles.items():
        if role.kind in ("group", "time", "weight"):
            text += f" {truncate_name(name)} is the {'exposure' if role == EXPOSURE_ROLE else role.kind}."
    if dataset.excluded_columns:
        text += f" Excluded: {_format_reasons(dataset.excluded_columns, _MAX_NAMES)}."
    return text


def describe_units(recommendation: RecommendationData) -> str:
    if (measured := recommendation.featured_advice.measured) is None:
        has_forecast = recommendation.strategy.has_verdicts and recommendation.advice[0].p_helps is not None
        return "Gains and their chances are forecasts, in points (0.01)." * has_forecast
    source = f"the {measured.row_count:,} rows of the test set"
    if measured.source != "test":
        source = f"{format_count(measured.fold_count, 'fold')}, selecting again in each"
    unit = ", in points (0.01)" * recommendation.metric.is_unitless
    return f"Scores are measured on {source}. A difference is the advice minus all columns{unit}."


def describe_droppable(recommendation: RecommendationData) -> str:
    entries = [advice for advice in recommendation.advice if advice.droppable and advice.selector == "none"]
    listed = ", ".join(f"{advice.droppable:,} for {advice.model}" for advice in entries)
    return listed and f"Columns that could be dropped within the tolerance, at 95% confidence: {listed}."


def describe_kept_columns(recommendation: RecommendationData, advice: Advice) -> str:
    if recommendation.relevance:
        labels = [
            f"{truncate_name(name)} ({_DIRECTION_LABELS[direction]}q={q_value:.1g}, {frequency:.0%})"
            for name, (q_value, direction, frequency) in recommendation.relevance.items()
            if q_value <= recommendation.fdr
        ]
        heading = "Relevant, with direction, q-value and selection frequency"
        return f"{heading}: {format_names(labels, 2 * _MAX_NAMES)}." if labels else ""
    if advice.selector == "none" or not advice.columns:
        return ""
    if not advice.stability:
        return f"Keep for {advice.model}: {format_names(map(truncate_name, advice.columns), _MAX_NAMES)}."
    labels, required = [], recommendation.space.required
    for name, frequency in advice.stability.items():
        substitute = f" (or {truncate_name(next(iter(advice.stand_ins[name])))})" if name in advice.stand_ins else ""
        labels.append(f"{truncate_name(name)} {'(required)' if name in required else f'{frequency:.0%}{substitute}'}")
    heading = f"Keep for {advice.model}, with how often {format_count(advice.resamples, 'resample')} selected each"
    return f"{heading}: {format_names(labels, _MAX_NAMES)}."


def truncate_name(name: str) -> str:
    return truncate_text(name, _MAX_NAME_LENGTH)


def _describe_subset(recommendation: RecommendationData) -> str:
    advice = recommendation.featured_advice
    columns = (
        describe_all_columns(recommendation)
        if advice.selector == "none"
        else format_count(len(advice.columns), "column")
    )
    return f"{advice.model} with {columns}"


def _format_estimate(recommendation: RecommendationData, best: BestModel) -> str:
    score, low, high = (format_score(value, recommendation.metric) for value in (best.score, *best.interval))
    return f"{recommendation.metric.title} {score} ({low} to {high})"


def _format_suspects(names: Mapping[str, str] | list[str]) -> str:
    return format_names(map(truncate_name, names), 6)


def _format_reasons(reasons: Mapping[str, str], max_count: int) -> str:
    """List the first `max_count` columns. Adjacent ones with the same reason share it."""
    names = list(reasons)
    labels = [
        truncate_name(name) + f" ({reasons[name]})" * (reasons[name] != reasons.get(following or ""))
        for name, following in zip(names[:max_count], [*names[1:max_count], None], strict=True)
    ]
    return format_names([*labels, *names[max_count:]], max_count)
