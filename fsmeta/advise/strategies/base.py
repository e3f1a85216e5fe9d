"""The interface of a goal, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple

import numpy as np

from fsmeta.advise.fold_results import ModelResults, Subsets
from fsmeta.advise.forecast.forecaster import Forecaster
from fsmeta.advise.problem import SelectionProblem
from fsmeta.advise.schema import Advice, ColumnRelevance, Option, RecommendationData
from fsmeta.data.training_set import TrainingSet
from fsmeta.meta.features.extractor import MetaFeatures

MAX_FORECAST_COLUMNS, MAX_COLUMNS_PER_ROW = 3000, 20  # A very wide table exceeds both.


class Selection(NamedTuple):
    """One model's advice from all rows."""

    advice: Advice
    cost: float = 0.0  # The estimated work of selecting again in a fold.
    forecast_droppable: int = 0  # If the advice keeps all columns, how many are forecast to be droppable.
    has_signal: bool = True
    failure: str = ""  # The first error of a fit on some subset.


@dataclass(frozen=True)
class Outcome:
    selections: Mapping[str, Selection]  # By model.
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()
    relevance: Mapping[str, ColumnRelevance] = field(default_factory=dict)
    meta_features: MetaFeatures | None = None  # The table's, if there was a forecast.
    is_sampled: bool = False  # Whether the columns were selected on a sample of the rows.


class Strategy(ABC):
    """A strategy has no state, and sees only the rows that it is given."""

    has_verdicts: ClassVar[bool] = False  # Whether the answer shows if selection raises the score.
    requires_covariates: ClassVar[bool] = True  # Whether covariates are part of every subset.
    minimizes_cost: ClassVar[bool] = False
    states_bound: ClassVar[bool] = False  # Whether the answer bounds the loss, which a search on a sample cannot.
    next_goal: ClassVar[str | None] = None  # The goal to suggest if this one keeps all columns.

    @abstractmethod
    def iter_outcomes(self, train: TrainingSet, problem: SelectionProblem) -> Iterator[Outcome]:
        """Yield successively refined advice for every model."""

    @abstractmethod
    def select_in_fold(self, train: TrainingSet, problem: SelectionProblem) -> dict[str, Subsets]:
        """Run the same procedure on an outer fold's training rows, and return only the subsets."""

    @abstractmethod
    def format_headline(self, recommendation: RecommendationData) -> str: ...

    def estimate_cost(self, train: TrainingSet, problem: SelectionProblem) -> float:
        """Return the planned work of any search over sizes, for an estimate of the time left."""
        return 0.0

    def reconcile_advice(self, selection: Selection, results: ModelResults, problem: SelectionProblem) -> Advice:
        """Revise the advice in the light of its cross-validated `results`."""
        return selection.advice

    def choose_primary_advice(self, recommendation: RecommendationData) -> Advice:
        """Return the advice that `select` and `pipeline` follow if no model is named."""
        return next(
            (each for each in recommendation.advice if each.model == recommendation.best_model),
            recommendation.advice[0],
        )


def make_forecaster(train: TrainingSet, problem: SelectionProblem) -> Forecaster | None:
    """Return None without a meta-model, and for a very wide table, whose forecast is slow and unreliable."""
    if not problem.has_forecast or train.width > max(MAX_FORECAST_COLUMNS, MAX_COLUMNS_PER_ROW * train.n_rows):
        return None
    problem.log("Scoring selectors")
    return Forecaster(train, problem)


def build_outcome(forecaster: Forecaster | None, selections: Mapping[str, Selection]) -> Outcome:
    """Add what `forecaster` knows about the table to `selections`."""
    if forecaster is None:
        return Outcome(selections)
    warnings = ["In no fold does the target vary in both the training and the test rows, so nothing could be scored."]
    return Outcome(
        {name: each._replace(has_signal=forecaster.advisors[name].has_signal()) for name, each in selections.items()},
        [] if forecaster.extractor.folds else warnings,
        meta_features=forecaster.meta_features,
    )


def build_advice(
    model: str, forecaster: Forecaster | None, problem: SelectionProblem, subset: np.ndarray, selector: str, size: str
) -> Advice:
    """Advise a subset from outside the meta-model's portfolio. Any forecast is that for a subset of its size."""
    advice = Advice(selector, size, problem.space.list_names(subset), None, None, model=model)
    if forecaster:
        advice = replace(
            forecaster.advisors[model].build_advice(),
            **vars(Option(selector, size, advice.columns, None, None)),
            why=[],
        )
        sizes, *forecasts = np.array([point[1:5] for point in advice.curve]).T
        gain, low, high = (round(float(np.interp(np.log1p(len(subset)), np.log1p(sizes), y)), 5) for y in forecasts)
        advice = replace(advice, expected_gain=gain, interval=(low, high))
    return keep_all_columns(advice, problem) if len(subset) == len(problem.space.names) else advice


def keep_all_columns(advice: Advice, problem: SelectionProblem) -> Advice:
    gain, interval = (None, None) if advice.interval is None else (0.0, (0.0, 0.0))
    option = Option("none", "all", list(problem.space.names), gain, interval)
    return replace(advice, **vars(option), droppable=0, resamples=0, stability={}, stand_ins={})
