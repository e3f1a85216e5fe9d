"""The columns that `fsmeta select` writes."""

from typing import NamedTuple

from fsmeta.advise.recommendation import Recommendation
from fsmeta.exceptions import InputError


class ColumnChoice(NamedTuple):
    columns: list[str]
    selector: str
    reason: str


def choose_columns(recommendation: Recommendation, are_models_named: bool) -> ColumnChoice:
    """Follow the primary advice or, for several named models, keep what any of them needs."""
    advice, space = recommendation.primary_advice, recommendation.space
    if not advice.columns:
        raise InputError(f"{advice.selector} selected no columns, so nothing was written.")
    is_shared = all(entry.columns == advice.columns for entry in recommendation.advice)
    if not is_shared and are_models_named and not space.has_limits:  # A union could exceed a limit.
        union = {name for entry in recommendation.advice for name in entry.columns}
        return ColumnChoice([name for name in space.names if name in union], "union", "that one of the models needs")
    if advice.selector == "none":
        return ColumnChoice(advice.columns, "none", "as advised")
    model = "" if is_shared else f" for {advice.model} (name your own model with --model, as others may need more)"
    return ColumnChoice(advice.columns, advice.selector, f"by {advice.selector}{model}")
