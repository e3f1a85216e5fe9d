"""Numbers and clauses that several sentences share. A difference is always the advice minus all columns."""

from collections.abc import Sequence

from fsmeta.advise.schema import Advice, MetricDescription, RecommendationData
from fsmeta.formatting import format_count


def format_score(value: float, metric: MetricDescription) -> str:
    return f"{value:z.3f}" if metric.is_unitless else format_amount(value)


def format_difference(value: float, interval: Sequence[float], in_points: bool = True) -> str:
    """Format a difference and its interval, in points of 0.01 or else in the metric's own unit."""
    text, low, high = (f"{100 * x:+z.1f}" if in_points else format_amount(x, "+") for x in (value, *sorted(interval)))
    return f"{text} ({low} to {high})"


def format_amount(value: float, sign: str = "") -> str:
    return format(value, f"{sign}z,.0f" if 1000 <= abs(value) < 1e12 else f"{sign}z.3g" if sign else "z.4g")


def format_span(counts: Sequence[int]) -> str:
    return " to ".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))


def join_names(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def describe_all_columns(recommendation: RecommendationData) -> str:
    return "all other columns" if recommendation.space.withheld else "all columns"


def describe_compact_estimate(advice: Advice, metric: MetricDescription) -> str:
    """Describe the estimated effect of the advised compact subset or, failing that, of the best estimate."""
    if (estimate := advice.compact) is None:
        return ""
    interval = [-metric.sign * bound for bound in estimate.interval]
    difference = (
        format_difference(-metric.sign * estimate.loss, interval, metric.is_unitless) + " points" * metric.is_unitless
    )
    return f"With {format_count(len(estimate.columns), 'column')}, the estimated difference is {difference}."


def describe_constrained_subsets(recommendation: RecommendationData, entries: Sequence[Advice]) -> str:
    counts, width = format_span([len(advice.columns) for advice in entries]), len(recommendation.space.names)
    models = (
        "each model" if len(entries) == len(recommendation.advice) > 2 else join_names([each.model for each in entries])
    )
    scope = " that meet the constraints" * recommendation.space.has_limits
    return f"For {models}, keep the best {counts} of the {width:,} columns{scope}."
