"""The columns that `fsmeta select` writes: the advised ones, or those of a user-specified selector or size."""

from typing import NamedTuple

import numpy as np

from fsmeta import selectors
from fsmeta.advise.compact import OWN_IMPORTANCE
from fsmeta.advise.leakage import find_selectable_columns
from fsmeta.advise.recommendation import Recommendation
from fsmeta.advise.request import Request
from fsmeta.data.dataset import Dataset
from fsmeta.meta.portfolio import Candidate, select_subsets
from fsmeta.selectors.sizes import resolve_size

_FALLBACK_SELECTOR = "merged"  # For `k` without a forecast curve, as when the budget expired.
_KEEP_ALL_REASONS = {
    "score": "as selection is unlikely to help",
    "compact": "as the data cannot show that fewer are within the tolerance",
}


class ColumnChoice(NamedTuple):
    columns: list[str]
    selector: str
    reason: str


def choose_columns(
    dataset: Dataset, recommendation: Recommendation | None, request: Request, name: str | None, k: str | None
) -> ColumnChoice:
    """Choose columns. The selector `name` and the size `k` each override `recommendation`."""
    selectable = find_selectable_columns(dataset)
    width, is_named = len(selectable), name is not None
    if name is None and recommendation is not None:
        if k is None:
            return _get_advised_columns(recommendation, use_union=request.model is not None)
        count = resolve_size(k, width)
        curve = recommendation.primary_advice.curve
        points = [point for point in curve if point.selector not in ("none", OWN_IMPORTANCE)]
        points = [point for point in points if not selectors.make(point.selector).picks_own_size]
        name = min(points, key=lambda point: abs(np.log(point.n_columns / count))).selector if points else None
    name = name or _FALLBACK_SELECTOR
    selector, training_set = selectors.make(name, random_state=request.random_state), dataset.to_training_set()
    if width < training_set.width:
        training_set = training_set.take_columns(selectable)
    count = width if name == "none" else selector.resolve_count(k or None, width)
    if is_named:  # Only the advice may run a selector without its weights.
        selector.check_support(training_set.task.name, training_set.sample_weight is not None)
    (subset,) = select_subsets([Candidate(name, str(count))], training_set, request.random_state)
    dropped = np.delete(selectable, subset)
    return ColumnChoice(np.delete(np.array(dataset.columns.names, object), dropped).tolist(), name, f"by {name}")


def _get_advised_columns(recommendation: Recommendation, use_union: bool) -> ColumnChoice:
    advice, has_several_models = recommendation.primary_advice, len(recommendation.advice) > 1
    if recommendation.goal == "relevant":
        return ColumnChoice(advice.columns, "relevant", f"at a false discovery rate of {recommendation.fdr:g}")
    if use_union and has_several_models:
        union = {name for entry in recommendation.advice for name in entry.columns}
        columns = [name for name in recommendation.dataset.columns.names if name in union]
        return ColumnChoice(columns, "union", "that one of the models needs")
    if advice.selector == "none":
        return ColumnChoice(advice.columns, "none", _KEEP_ALL_REASONS[recommendation.goal])
    hint = " (name your own model with --model, as others may need more)" if has_several_models else ""
    return ColumnChoice(advice.columns, advice.selector, f"by {advice.selector} for {advice.model}{hint}")
