"""The goal "compact": the fewest columns whose loss against all columns is within a tolerance."""

from collections.abc import Iterator
from dataclasses import replace

from fsmeta.advise.fold_results import ModelResults, Subsets
from fsmeta.advise.intervals import round_score
from fsmeta.advise.problem import SelectionProblem
from fsmeta.advise.schema import Advice, RecommendationData
from fsmeta.advise.search.choices import CONFIDENCE, find_compact_subset
from fsmeta.advise.search.size_search import LEAD_CONFIDENCE
from fsmeta.advise.strategies.base import Outcome, Selection, Strategy, keep_all_columns
from fsmeta.advise.strategies.searching import estimate_search_cost, iter_search_outcomes, search_in_fold
from fsmeta.advise.text.phrases import (
    describe_all_columns,
    describe_compact_estimate,
    describe_constrained_subsets,
    format_amount,
    format_span,
    join_names,
)
from fsmeta.data.training_set import TrainingSet

NO_LEAD = "No subset is shown to beat a constant prediction."


class CompactStrategy(Strategy):
    minimizes_cost = states_bound = True

    def iter_outcomes(self, train: TrainingSet, problem: SelectionProblem) -> Iterator[Outcome]:
        return iter_search_outcomes(find_compact_subset, train, problem)

    def select_in_fold(self, train: TrainingSet, problem: SelectionProblem) -> dict[str, Subsets]:
        return search_in_fold(find_compact_subset, train, problem)

    def estimate_cost(self, train: TrainingSet, problem: SelectionProblem) -> float:
        return estimate_search_cost(train, problem)

    def reconcile_advice(self, selection: Selection, results: ModelResults, problem: SelectionProblem) -> Advice:
        """The measured loss replaces that of the search. If it exceeds the tolerance, the claim is withdrawn."""
        advice, gain = selection.advice, results.estimate_gain("advised")
        if advice.selector == "none" or not (gain and advice.compact) or advice.tolerance is None:
            return advice
        leads = (results.estimate_score(role, "constant") for role in ("advised", "baseline"))
        # Without a lead, withdrawing only the losses would leave gains that are mere chance.
        if not problem.space.has_limits and all(
            lead and lead.compute_lower_bound(LEAD_CONFIDENCE) <= 0 for lead in leads
        ):
            return replace(keep_all_columns(advice, problem), compact=None, why=[NO_LEAD])
        is_within_tolerance = advice.compact.is_within_tolerance and -gain.mean <= advice.tolerance
        estimate = replace(advice.compact, loss=round_score(-gain.mean), interval=gain.get_interval(-1))
        advice = replace(advice, compact=replace(estimate, is_within_tolerance=is_within_tolerance))
        if is_within_tolerance:
            return advice
        return replace(advice, droppable=0) if problem.space.has_limits else keep_all_columns(advice, problem)

    def choose_primary_advice(self, recommendation: RecommendationData) -> Advice:
        return max(recommendation.advice, key=lambda advice: len(advice.columns))

    def format_headline(self, recommendation: RecommendationData) -> str:
        metric, entries, sentences = recommendation.metric, recommendation.advice, []

        def describe_bound(group: list[Advice]) -> str:
            tolerance = max(advice.tolerance or 0 for advice in group) or recommendation.tolerance
            amount = f"{100 * tolerance:.2g} point{'s' * (tolerance != 0.01)} of"
            return f"at most {amount if metric.is_unitless else f'{format_amount(tolerance)} in'} {metric.title}"

        shown = [advice for advice in entries if _is_bound_shown(advice, metric.sign)]
        if shown:
            counts, width = format_span([len(advice.columns) for advice in shown]), len(recommendation.space.names)
            sentences.append(
                f"For {join_names([advice.model for advice in shown])}, {counts} of the {width:,} columns "
                f"lose {describe_bound(shown)}, at {CONFIDENCE:.0%} confidence."
            )
            if any(
                each.compact and each.compact.interval[1] > (each.tolerance or 0) for each in shown if each.measured
            ):
                sentences.append("That bound is one-sided and pools all sizes, so a measured interval can be wider.")
        if dropping := [advice for advice in entries if advice not in shown and advice.selector != "none"]:
            sentences.append(describe_constrained_subsets(recommendation, dropping))
            sentences.append(f"The data cannot show a loss of {describe_bound(dropping)}.")
        if keeping := [advice for advice in entries if advice.selector == "none"]:
            reason = f"the data cannot show that fewer lose {describe_bound(keeping)}"
            if all(
                NO_LEAD in each.why or (each.tolerance == 0 and recommendation.has_default_tolerance)
                for each in keeping
            ):
                reason = NO_LEAD.lower().rstrip(".")
            names = join_names([advice.model for advice in keeping])
            sentences.append(f"Keep {describe_all_columns(recommendation)} for {names}: {reason}.")
        if len(entries) == 1 and not (entries[0].measured and entries[0].selector != "none"):
            sentences.append(describe_compact_estimate(entries[0], metric))  # Otherwise the table has the figure.
        return " ".join(sentences).strip()


def _is_bound_shown(advice: Advice, sign: int) -> bool:
    """A test set changes no columns, but a loss on it beyond the tolerance leaves the bound unclaimed."""
    is_accepted = advice.selector != "none" and advice.compact is not None and advice.compact.is_within_tolerance
    return is_accepted and not (advice.measured and -sign * advice.measured.difference > (advice.tolerance or 0))
