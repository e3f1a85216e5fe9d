"""Why each input column is kept, dropped or excluded."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache

import numpy as np

from fsmeta.advise.schema import Advice, ColumnEvidence, ColumnReason, RecommendationData
from fsmeta.advise.text.phrases import format_difference, join_names
from fsmeta.data.association import compute_associations
from fsmeta.data.training_set import TrainingSet
lazy from fsmeta.selectors.relevance import find_relevant_columns
lazy from fsmeta.selectors.relevance.multiplicity import compute_q_values

# From these associations with a kept column, a dropped one counts as redundant: with signal, and in any case.
MIN_PARTIAL_ASSOCIATION, MIN_ASSOCIATION = 0.5, 0.7
MIN_MENTIONED_ASSOCIATION = 0.3
SIGNAL_FDR = 0.02  # For calling a dropped column related to the target, unless the answer states its own rate.
BLOCK_COLUMNS, MAX_SCREENED_CELLS, MIN_SCREENED_ROWS = 400, 2_000_000, 2000
MAX_PARTNERS, MAX_COMPARED_COLUMNS = 3, 200
MAX_COMPARED_CELLS = 50_000_000  # Pairs of columns times rows.
MIN_COMPARED_ROWS, MAX_COMPARED_ROWS = 1000, 50_000
SCREENED_OUT = "Screened out: its relation to the target is within chance for this many columns."


def screen_columns(train: TrainingSet, seed: int) -> np.ndarray:
    """Return each column's q-value. Columns are tested in blocks, so that the time is linear in their number."""
    if train.is_sparse:  # The tests make their own blocks.
        unweighted = train.replace_rows(train.rows._replace(sample_weight=None), train.task)
        return find_relevant_columns(unweighted, seed=seed, resample_count=0).q_values
    rows, blocks = (
        train.rows._replace(sample_weight=None),
        np.array_split(np.arange(train.width), -(-train.width // BLOCK_COLUMNS)),
    )
    sample = train.task.subsample_indices(train.y, max(MAX_SCREENED_CELLS // train.width, MIN_SCREENED_ROWS), seed)
    features, rows = train.columns.take_rows(sample), rows.take_rows(sample)
    tested = (TrainingSet(features.take_columns(block), rows, train.task) for block in blocks)
    return compute_q_values(
        np.concatenate([find_relevant_columns(each, seed=seed, resample_count=0).p_values for each in tested])
    )


def list_partners(
    train: TrainingSet, subsets: Sequence[np.ndarray], q_values: np.ndarray, fdr: float
) -> list[dict[str, dict[str, float]]]:
    """Find the partners for each of the kept `subsets`, which share one temporary cache of the columns' ranks."""
    sample = _limit_rows(TrainingSet(train.columns, train.rows, train.task), MAX_COMPARED_ROWS)
    find_partners = cache(lambda kept: _find_partners(sample, np.array(kept, np.intp), q_values, fdr))
    return [find_partners(tuple(kept.tolist())) for kept in subsets]


def _limit_rows(train: TrainingSet, max_rows: int) -> TrainingSet:
    if train.n_rows <= max_rows or train.is_sparse:
        return train
    return train.take_rows(np.linspace(0, train.n_rows - 1, max_rows).astype(np.intp))


def _find_partners(
    train: TrainingSet, kept: np.ndarray, q_values: np.ndarray, fdr: float
) -> dict[str, dict[str, float]]:
    """For each dropped column, find the kept ones that it is most associated with, beyond chance."""
    dropped = np.setdiff1d(np.arange(train.width), kept)
    if min(len(dropped), len(kept)) * train.width > MAX_COMPARED_COLUMNS**2:
        dropped = dropped[q_values[dropped] <= fdr]
    if not (len(dropped) and len(kept)):
        return {}
    kept = kept[np.argsort(q_values[kept], kind="stable")]
    kept = kept if len(dropped) <= MAX_COMPARED_COLUMNS else kept[:MAX_COMPARED_COLUMNS]
    columns = np.union1d(dropped, kept)
    compared = train if len(columns) == train.width else train.take_columns(columns)  # `train` caches the ranks.
    max_rows = max(MAX_COMPARED_CELLS // (compared.width * min(len(dropped), len(kept))), MIN_COMPARED_ROWS)
    compared = _limit_rows(compared, max_rows)
    dropped_indices, kept_indices = np.searchsorted(columns, dropped), np.searchsorted(columns, kept)
    if len(dropped) <= len(kept):
        matrix = np.array([compute_associations(compared, index)[kept_indices] for index in dropped_indices])
    else:
        matrix = np.array([compute_associations(compared, index)[dropped_indices] for index in kept_indices]).T
    chance = np.tanh(np.sqrt(2 * np.log(10 * len(kept)) / max(compared.n_rows - 3, 1)))
    threshold = max(chance, MIN_MENTIONED_ASSOCIATION)
    names, partners = train.columns.names, {}
    has_partner = (matrix > threshold).any(axis=1)
    for column, row in zip(dropped[has_partner].tolist(), matrix[has_partner], strict=True):
        indices = [index for index in np.argsort(-row, kind="stable")[:MAX_PARTNERS] if row[index] > threshold]
        partners[names[column]] = {names[kept[index]]: round(float(row[index]), 3) for index in indices}
    return partners


def iter_reasons(recommendation: RecommendationData, advice: Advice) -> Iterator[ColumnReason]:
    """Yield the reason for each column of the source, in its order."""
    space, kept, visible = recommendation.space, set(advice.columns), set(recommendation.space.names)
    evidence = recommendation.column_evidence.get(advice.model, ColumnEvidence())
    groups = {name: group for group, members in space.feature_groups.items() for name in members}
    for name, role in recommendation.dataset.roles.items():
        if name in kept:
            effect = evidence.effects.get(name)
            loss = effect and -recommendation.metric.sign * effect.difference
            yield ColumnReason(name, "kept", _describe_kept(recommendation, evidence, name, groups.get(name)), loss)
        elif name in visible:
            yield ColumnReason(name, *_describe_dropped(recommendation, advice, evidence, name, groups.get(name)))
        elif name in space.withheld:
            yield ColumnReason(name, "excluded", f"Likely target leakage: {space.withheld[name]}.")
        else:
            reason = role.reason if role.kind == "set-aside" or role.reason.startswith("the ") else f"the {role.kind}"
            yield ColumnReason(name, "excluded", f"{reason[0].upper()}{reason[1:]}.")


def _describe_kept(recommendation: RecommendationData, evidence: ColumnEvidence, name: str, group: str | None) -> str:
    metric, sentences = recommendation.metric, []
    if name in recommendation.space.required:
        sentences.append("A covariate." if name in recommendation.space.covariates else "Required.")
    elif name in recommendation.relevant_columns:
        sentences.append(f"Related to the target (q = {recommendation.relevance[name].q_value:.1g}).")
    if effect := evidence.effects.get(name):
        amount = (
            format_difference(effect.difference, effect.interval, metric.is_unitless) + " points" * metric.is_unitless
        )
        sentences.append(f"Without {f'its group {group}' if group else 'it'}, {metric.title} changes by {amount}.")
    else:
        sentences.append(f"Kept with its group {group}." if group else "The loss without it was not measured.")
    return " ".join(sentences)


def _describe_dropped(
    recommendation: RecommendationData, advice: Advice, evidence: ColumnEvidence, name: str, group: str | None
) -> tuple[str, str]:
    space, partners = recommendation.space, evidence.partners.get(name, {})
    if name in space.covariates:
        return "excluded", "A covariate: the other columns were tested given it."
    if name not in evidence.q_values:
        return "redundant", "The advice does not need it. The budget expired before the cause was determined."
    has_signal = evidence.q_values[name] <= (recommendation.fdr if recommendation.relevance else SIGNAL_FDR)
    threshold = MIN_PARTIAL_ASSOCIATION if has_signal else MIN_ASSOCIATION
    threshold = min(threshold, space.max_correlation or threshold)
    if (closest := {key: value for key, value in partners.items() if value >= threshold}) and (
        has_signal or not recommendation.relevance
    ):
        return "redundant", f"Redundant with {_format_partners(closest)}."
    if recommendation.dataset.columns.is_sparse and evidence.q_values[name] == 1:
        return "no signal", SCREENED_OUT
    if not has_signal:
        given = _describe_conditions(recommendation)
        return "no signal", f"No clear relation to the target was found{given}."
    prefix, unit = (
        f"Related to the target, but {f'its group {group}' if group else 'it'}",
        space.units[space.find_indices([name])[0]],
    )
    cost, room = space.unit_costs[unit], (space.max_count or np.inf) - len(advice.columns)
    if cost and (space.minimizes_cost or not space.is_affordable(advice.cost + cost)):
        return "too costly", f"{prefix} costs {cost:g}, and other columns give more for their cost."
    if len(space.get_members(unit)) > room:
        return "too costly", f"{prefix} adds less than the kept columns, and there is room for {space.max_count:,}."
    closest_text = f" The closest: {_format_partners(partners)}." if partners else ""
    return "redundant", f"{prefix} adds too little to the kept columns.{closest_text}"


def _describe_conditions(recommendation: RecommendationData) -> str:
    given: Sequence[str] = [*dict.fromkeys([*recommendation.space.covariates, *recommendation.space.required])]
    return f", given {join_names(given)}" if recommendation.relevance and 0 < len(given) <= MAX_PARTNERS else ""


def _format_partners(partners: Mapping[str, float]) -> str:
    return join_names([f"{name} (association {value:.2f})" for name, value in partners.items()])
