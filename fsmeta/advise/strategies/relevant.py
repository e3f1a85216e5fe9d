"""The goal "relevant": every column that carries signal, at a false discovery rate."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fsmeta.advise.fold_results import Subsets
from fsmeta.advise.intervals import round_score
from fsmeta.advise.problem import SelectionProblem
from fsmeta.advise.schema import ColumnRelevance, RecommendationData
from fsmeta.advise.strategies.base import Outcome, Selection, Strategy, build_advice, build_outcome, make_forecaster
from fsmeta.data.column_space import ColumnSpace
from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.training_set import TrainingSet
from fsmeta.exceptions import InputError, format_names
from fsmeta.selectors.sizes import AUTO
lazy from fsmeta.selectors.relevance import RelevanceResult, find_relevant_columns

_RESAMPLE_COUNT_RANGE = 5, 20
_WEIGHTS_WARNING = "The tests for relevant columns count each row once; sample weights apply only to models and scores."
_CONFOUNDING_WARNING = (
    "The target is too confounded with the covariates to tell: they explain {:.0%} of it, "
    "so columns that are not reported may still be relevant."
)


class RelevantStrategy(Strategy):
    """The subset is the same for all models."""

    requires_covariates = False

    def iter_outcomes(self, train: TrainingSet, problem: SelectionProblem) -> Iterator[Outcome]:
        forecaster = None if problem.space.covariates else make_forecaster(train, problem)
        problem.log("Testing each column's relevance")
        count = int(np.clip(problem.limits.resampled_cells // train.columns.values.size, *_RESAMPLE_COUNT_RANGE))
        result = compute_relevance(
            train, problem.space, problem.fdr, problem.seed, problem.has_exposure, resample_count=count
        )
        selections = {}
        for model in problem.models:
            advice = build_advice(model.name, forecaster, problem, result.subset, "relevant", AUTO)
            selections[model.name] = Selection(
                replace(advice, settings={} if advice.selector == "none" else {"fdr": problem.fdr})
            )
        entries = zip(train.columns.names, result.q_values, result.directions, result.frequencies, strict=True)
        relevance = {
            name: ColumnRelevance(round_score(q_value), int(direction), round(float(frequency), 3))
            for name, q_value, direction, frequency in sorted(
                (entry for entry in entries if entry[1] >= 0), key=lambda entry: entry[1]
            )
        }
        outcome = build_outcome(forecaster, selections)
        warnings = [
            *outcome.warnings,
            *[_WEIGHTS_WARNING] * (train.sample_weight is not None and not problem.has_exposure),
        ]
        if result.is_confounded:
            warnings.append(_CONFOUNDING_WARNING.format(result.confounding))
        yield replace(
            outcome,
            selections={name: each._replace(has_signal=True) for name, each in selections.items()},
            relevance=relevance,
            warnings=warnings,
        )

    def select_in_fold(self, train: TrainingSet, problem: SelectionProblem) -> dict[str, Subsets]:
        subset = compute_relevance(
            train, problem.space, problem.fdr, problem.seed, problem.has_exposure, resample_count=0
        ).subset
        return {model.name: Subsets(subset) for model in problem.selected_models}

    def format_headline(self, recommendation: RecommendationData) -> str:
        if not recommendation.relevance:
            return "Keep all columns: their relevance was not tested."
        count, width = len(recommendation.relevant_columns), len(recommendation.relevance)
        space, kept_count = recommendation.space, len(recommendation.advice[0].columns)
        given = format_names((name for name in space.names if name not in recommendation.relevance), 3)
        text = (
            f"{count:,} of the {width:,} {'other ' * bool(given)}columns carry signal{f' given {given}' * bool(given)}"
        )
        text += f", at a false discovery rate of {recommendation.fdr:g}."
        return text + f" With the constraints, {kept_count:,} are kept." * (kept_count != count)


def compute_relevance(
    train: TrainingSet, space: ColumnSpace, fdr: float, seed: int, has_exposure: bool = False, **options: int
) -> RelevanceResult:
    """Test the columns given the required ones and the covariates, which get a q-value of NaN.

    Each row counts once, since a weight is not a number of independent observations. `subset` is the feasible prefix
    of the discoveries.
    """
    given = np.union1d(space.required_columns, space.find_indices(space.covariates))
    tested, covariates = np.setdiff1d(np.arange(train.width), given), train.columns.take_columns(given).to_dense()
    if has_exposure and train.sample_weight is not None:  # The distribution of a rate depends on its exposure.
        values = np.vstack([covariates.values.T, np.log(train.sample_weight)]).T
        covariates = FeatureMatrix(values, [*covariates.names, "exposure"], covariates.levels)
    if not len(tested):
        raise InputError("Every column is required or a covariate, so none is left to test for relevance.")
    columns = train.columns.take_columns(tested) if len(given) else train.columns
    unweighted = TrainingSet(columns, train.rows._replace(sample_weight=None), train.task)
    result = find_relevant_columns(
        unweighted, fdr, seed, covariates=covariates if covariates.width else None, **options
    )

    def expand_values(values: np.ndarray, fill: float) -> np.ndarray:
        expanded = np.full(train.width, fill, dtype=values.dtype)
        expanded[tested] = values
        return expanded

    order = tested[result.subset[np.argsort(result.p_values[result.subset], kind="stable")]]
    return replace(
        result,
        subset=space.take_prefix(order, train.width, train),
        q_values=expand_values(result.q_values, np.nan),
        directions=expand_values(result.directions, 0),
        frequencies=expand_values(result.frequencies, np.nan),
    )
