"""The sentences that open a recommendation. None of them contradicts the forecast or a measurement."""

from collections import defaultdict
from collections.abc import Sequence

from fsmeta.advise.reconciliation import compute_gain, is_gain_unconfirmed
from fsmeta.advise.schema import Advice, MetricDescription, RecommendationData
from fsmeta.formatting import format_count


def format_headline(recommendation: RecommendationData) -> str:
    describe_goal = {"score": _describe_verdicts, "compact": _describe_compact, "relevant": _describe_relevant}
    sentences = [describe_goal[recommendation.goal](recommendation), _describe_losses(recommendation)]
    return " ".join(filter(None, sentences))


def describe_best_model(recommendation: RecommendationData) -> str:
    if (best := recommendation.best) is None:
        return ""
    advice, metric = recommendation.featured_advice, recommendation.metric
    columns = "all columns" if advice.selector == "none" else format_count(len(advice.columns), "column")
    score, low, high = (format_score(value, metric) for value in (best.score, *best.interval))
    scope = " without the suspected columns" * bool(recommendation.retained_suspects)
    text = f"{best.model} with {columns}: cross-validated {metric.title} {score} ({low} to {high}){scope}"
    return f"Best model: {text}, allowing for that choice." if len(recommendation.advice) > 1 else f"{text}."


def format_score(value: float, metric: MetricDescription) -> str:
    return f"{value:z.3f}" if metric.is_unitless else _format_amount(value)


def format_difference(value: float, interval: Sequence[float], in_points: bool = True) -> str:
    """Format a difference and its interval, in points of 0.01 or else in the metric's own unit."""
    text, low, high = (f"{100 * x:+z.1f}" if in_points else _format_amount(x, "+") for x in (value, *interval))
    return f"{text} ({low} to {high})"


def describe_compact_loss(advice: Advice, metric: MetricDescription) -> str:
    """Describe the estimated loss of the advised compact subset or, failing that, of the best estimate."""
    if (estimate := advice.compact) is None:
        return ""
    loss = format_difference(estimate.loss, estimate.interval, metric.is_unitless) + " points" * metric.is_unitless
    if estimate.is_within_tolerance:
        return f"The estimated loss for {advice.model} is {loss}."
    return (
        f"The best estimate for {advice.model} is {format_count(len(estimate.columns), 'column')}, at a loss of {loss}."
    )


def _format_amount(value: float, sign: str = "") -> str:
    return format(value, f"{sign}z,.0f" if 1000 <= abs(value) < 1e12 else f"{sign}z.3g" if sign else "z.4g")


def _describe_verdicts(recommendation: RecommendationData) -> str:
    entries = recommendation.advice
    if all(advice.selector == "none" for advice in entries):
        is_unclear = any(advice.verdict == "unclear" for advice in entries)
        clause = "it is unclear whether selection helps" if is_unclear else "selection is unlikely to help"
        return f"Keep all columns: {clause} {entries[0].model if len(entries) == 1 else 'any of these models'}."
    models: defaultdict[str, list[str]] = defaultdict(list)
    for advice in entries:
        is_unconfirmed = is_gain_unconfirmed(advice, recommendation.metric.sign)
        models["unconfirmed" if is_unconfirmed else advice.verdict].append(advice.model)
    verbs = {"helps": "is likely to help", "unclear": "may help"}
    clauses = [f"{verb} {_join_names(models[verdict])}" for verdict, verb in verbs.items() if models[verdict]]
    sentences = [f"Selection {', and '.join(clauses)}."] if clauses else []
    if models["unconfirmed"]:
        sentences.append(f"A gain is forecast for {_join_names(models['unconfirmed'])}, but none was measured.")
    return " ".join(sentences) + " For the others, keep all columns." * bool(models["no-gain"])


def _describe_compact(recommendation: RecommendationData) -> str:
    metric, entries, tolerance = recommendation.metric, recommendation.advice, recommendation.tolerance
    amount = (
        f"{100 * tolerance:g} point{'s' * (tolerance != 0.01)} of"
        if metric.is_unitless
        else f"{_format_amount(tolerance)} in"
    )
    bound, sentences = f"at most {amount} {metric.title}", []
    if shown := {advice.model: advice.compact for advice in entries if advice.compact and advice.selector != "none"}:
        counts = sorted(len(estimate.columns) for estimate in shown.values())
        span = " to ".join(f"{count:,}" for count in sorted({counts[0], counts[-1]}))
        confidence = min(estimate.confidence for estimate in shown.values())
        sentences.append(
            f"For {_join_names(list(shown))}, {span} of the {recommendation.dataset.columns.width:,} columns "
            f"lose {bound}, at {confidence:.0%} confidence."
        )
    if others := [advice.model for advice in entries if advice.model not in shown]:
        sentences.append(f"Keep all columns for {_join_names(others)}: the data cannot show that fewer lose {bound}.")
    if (featured := recommendation.featured_advice).model not in shown or featured.cross_validated is None:
        sentences.append(describe_compact_loss(featured, metric))  # Otherwise the table has the measured loss.
    return " ".join(sentences).strip()


def _describe_relevant(recommendation: RecommendationData) -> str:
    if not recommendation.relevance:
        return "Keep all columns: their relevance was not tested."
    count, width = len(recommendation.relevant_columns), recommendation.dataset.columns.width
    return f"{count:,} of the {width:,} columns carry signal, at a false discovery rate of {recommendation.fdr:g}."


def _describe_losses(recommendation: RecommendationData) -> str:
    """Name the models whose measured score speaks against the advice."""
    is_score_goal, sentences = recommendation.goal == "score", []
    max_loss = 0 if is_score_goal else recommendation.tolerance
    openings = {"test": "On the test set"} | ({} if is_score_goal else {"cross-validation": "In cross-validation"})
    for source, opening in openings.items():
        names = [
            advice.model
            for advice in recommendation.advice
            for measurement in {advice.cross_validated, advice.measured}
            if measurement and measurement.source == source
            if compute_gain(measurement, recommendation.metric.sign)[0] < -max_loss
        ]
        if names:
            outcome = "scored below all columns" if is_score_goal else "lost more than the tolerance"
            sentences.append(f"{opening}, however, the advice {outcome} for {_join_names(names)}.")
    return " ".join(sentences)


def _join_names(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
