"""Statements about the reliability of a recommendation."""

from collections.abc import Iterator, Sequence

from fsmeta.advise.goals import CompactGoal, Goal
from fsmeta.advise.measurement import Measurer
from fsmeta.advise.schema import Advice
from fsmeta.evaluation.subset_model import find_weight_parameter
from fsmeta.exceptions import format_names

BUDGET_EXPIRED = "The budget expired before any selector was scored, so all columns are kept. Increase the budget."
SEARCH_INCOMPLETE = "The budget expired during the search, so unfinished models keep all columns. Increase the budget."
NO_SIGNAL = "No signal was detectable: for the requested models, no column subset scored above chance."


def iter_warnings(goal: Goal, measurer: Measurer, is_selected: bool) -> Iterator[str]:
    """Yield what changes the meaning of the answer."""
    problem = goal.problem
    if not goal.forecaster.extractor.folds:
        yield "In no fold does the target vary in both the training and the test rows, so nothing could be scored."
    elif not any(advisor.has_signal() for advisor in goal.advisors.values()):
        yield NO_SIGNAL
    if not is_selected and problem.request.goal != "score":
        yield SEARCH_INCOMPLETE
    for name, reason in measurer.test_failures.items():
        yield f"{name} could not be scored on the test set: {reason}"
    for name, reason in goal.list_failures():
        yield f"{name} failed on some subsets of columns, so nothing is known about those: {reason}"
    if problem.training_set.sample_weight is not None and problem.request.goal == "relevant":
        yield "The tests for relevant columns count each row once; sample weights apply only to models and scores."
    unweighted = [context.name for context in problem.contexts if not find_weight_parameter(context.estimator)]
    if problem.training_set.sample_weight is not None and unweighted:
        yield f"These models take no sample weights, so only their scores are weighted: {format_names(unweighted)}."


def iter_notes(goal: Goal, measurer: Measurer, entries: Sequence[Advice], outlier_reason: str | None) -> Iterator[str]:
    """Yield the remarks on how the answer was computed."""
    extractor, request = goal.forecaster.extractor, goal.problem.request
    if outlier_reason:
        yield f"This table is unlike fsmeta's training datasets ({outlier_reason}), so the forecast is less reliable."
    row_count, selection_row_count = extractor.total_row_count, extractor.selection_set.n_rows
    if selection_row_count < row_count and request.goal == "score":
        yield f"Columns were selected on a stratified sample of {selection_row_count:,} of the {row_count:,} rows."
    if isinstance(goal, CompactGoal) and (names := [name for name in goal.results if goal.results[name].is_subsampled]):
        yield f"For {format_names(names)}, losses were estimated on a sample of the rows, which supports no bound."
    if extractor.landmark_set.times is not None:
        yield "Every score was computed on rows later than the training rows."
    for purpose, limits in (
        ("Cross-validated", measurer.row_limits),
        ("Fitted for the test set", measurer.test_row_limits),
    ):
        if limits:
            listed = ", ".join(f"{name} on {limit:,}" for name, limit in limits.items())
            yield f"{purpose} with fewer training rows, to limit the work, so scores may be understated: {listed}."
    default_reason = "the budget expired" if request.budget_seconds else "the metric is undefined on the test rows"
    unmeasured: dict[str, list[str]] = {}
    for advice in entries:
        if advice.measured is None and request.measure:
            unmeasured.setdefault(measurer.failures.get(advice.model, default_reason), []).append(advice.model)
    for reason, names in unmeasured.items():
        yield f"Not measured: {format_names(names)} ({reason})."
