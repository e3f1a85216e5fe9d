"""The fields of a recommendation, which formatting and pipeline construction read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from fsmeta.data.column_space import ColumnSpace
from fsmeta.data.dataset import Dataset
lazy from fsmeta.advise.strategies.base import Strategy


@dataclass(frozen=True)
class Option:
    """A column subset and its selector. The gain over all columns is in AUC or R², and None without a forecast."""

    selector: str
    size: str
    columns: list[str]
    expected_gain: float | None
    interval: tuple[float, float] | None
    settings: dict[str, Any] = field(default_factory=dict)


class Point(NamedTuple):
    """The gain over all columns at one size, with its 90% interval."""

    selector: str
    n_columns: int
    expected_gain: float
    low: float
    high: float
    cost: float | None = None


@dataclass(frozen=True)
class Measurement:
    """Scores on rows that had no part in fitting or selecting, in the unit and direction of `metric`.

    Attributes
    ----------
    metric : str
        The metric's name.
    baseline_score, score : float
        The score with all columns, and with the advice.
    difference : float
        `score - baseline_score`.
    interval : tuple of float
        The 90% interval of `difference`.
    row_count, fold_count : int
        The training and test rows of one fold, or the rows of the test set; and the number of folds.
    source : {"cross-validation", "test"}
        Where the scored rows came from.
    without_suspects : Measurement or None
        The same for the advice that leaves out the columns suspected of target leakage, if there are any.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from fsmeta import recommend
    >>> X, y = make_classification(300, 30, n_informative=2, n_redundant=0, shuffle=False, random_state=0)
    >>> measured = recommend(X[::2], y[::2], model="knn", measure=False, test=(X[1::2], y[1::2]))["knn"].measured
    >>> measured.metric, measured.source, measured.row_count
    ('auc', 'test', 150)
    """

    metric: str
    baseline_score: float
    score: float
    difference: float
    interval: tuple[float, float]
    row_count: int
    fold_count: int
    source: str = "cross-validation"
    without_suspects: Measurement | None = None


@dataclass(frozen=True)
class LossEstimate:
    """The cross-validated loss of a compact subset against all columns, in the requested metric."""

    columns: list[str]
    loss: float
    interval: tuple[float, float]  # At 90%.
    confidence: float  # The one-sided confidence at which the loss was compared with the tolerance.
    is_within_tolerance: bool  # If false, `columns` is only the best estimate.


class ColumnRelevance(NamedTuple):
    q_value: float
    direction: int  # 1 or -1 for a monotone association with the target, else 0.
    selection_frequency: float


class BestModel(NamedTuple):
    """The model that scored best with its advice. The interval allows for its having been chosen as the best."""

    model: str
    score: float
    interval: tuple[float, float]  # At 90%.


class Effect(NamedTuple):
    """The score without a kept column minus the score with it, and the 90% interval."""

    difference: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class ColumnEvidence:
    """What is known about the columns under one model's advice, by column name."""

    q_values: Mapping[str, float] = field(default_factory=dict)
    partners: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # Kept columns, with their associations.
    effects: Mapping[str, Effect] = field(default_factory=dict)
    curve: Sequence[Point] = ()  # Cross-validated, for a report.


class ColumnReason(NamedTuple):
    column: str
    status: str  # kept, redundant, no signal, too costly or excluded
    reason: str
    loss: float | None = None  # Without a kept column.


class MetricDescription(NamedTuple):
    name: str
    title: str
    sign: int  # -1 if lower values are better.
    is_unitless: bool  # Differences are then shown in points of 0.01.


@dataclass(frozen=True, kw_only=True)
class Advice(Option):
    """The recommended columns for one model, with the forecast and the measured effect of keeping only those.

    Attributes
    ----------
    model, selector, size : str
        The model, the selector ("none" to keep all columns) and the subset size that it was given.
    settings : dict
        The selector's settings. A search adds `fold_index` and `cost_size` if `pipeline` needs them to repeat it.
    columns : list of str
        The columns to keep.
    verdict : {"helps", "unclear", "no-gain"}
        Whether selection raises the score, whatever the goal.
    p_helps : float
        The probability of a gain: the forecast, combined with any measurement. None if there is no valid forecast.
    expected_gain : float
        Likewise, the gain over all columns in AUC or R².
    interval : tuple of float
        Its 90% interval.
    measured : Measurement or None
        The scores on the test set if one was given, and otherwise `cross_validated`.
    cross_validated : Measurement or None
        The scores from repeating the selection inside outer folds.
    compact : LossEstimate or None
        For the goal "compact": the `loss` of its `columns`, with `interval`, `confidence` and `is_within_tolerance`.
    cost : float
        The total cost of the columns.
    tolerance : float or None
        For the goal "compact": the acceptable loss for this model.
    droppable : int
        The number of columns that were measured to be droppable within the tolerance.
    alternatives, curve : list
        The next best distinct subsets, and the gain at each size: forecast or, under constraints, cross-validated.
    stability : dict
        By column, the fraction of resampled training sets in which it was selected again.
    resamples : int
        The number of those training sets.
    stand_ins : dict
        By kept column, the dropped columns that correlate with it, and their correlations.
    why : list of str
        The inputs that moved the forecast most.
    checked_fits : int
        The number of fits of the actual estimator that informed the selection.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from fsmeta import recommend
    >>> X, y = make_classification(300, 30, n_informative=2, n_redundant=0, shuffle=False, random_state=0)
    >>> advice = recommend(X, y, model="knn", measure=False)["knn"]
    >>> advice.columns, advice.expected_gain > 0
    (['x0', 'x1'], True)
    """

    model: str
    verdict: str = "unclear"
    p_helps: float | None = None
    cost: float = 0.0
    tolerance: float | None = None
    measured: Measurement | None = None
    cross_validated: Measurement | None = None
    compact: LossEstimate | None = None
    alternatives: list[Option] = field(default_factory=list)
    droppable: int = 0
    why: list[str] = field(default_factory=list)
    checked_fits: int = 0
    resamples: int = 0
    stability: dict[str, float] = field(default_factory=dict)
    stand_ins: dict[str, dict[str, float]] = field(default_factory=dict)
    curve: list[Point] = field(default_factory=list)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RecommendationData:
    dataset: Dataset  # Without its rows, so that a pickled recommendation holds no training data.
    row_count: int
    goal: str
    strategy: Strategy
    space: ColumnSpace
    metric: MetricDescription
    tolerance: float
    has_default_tolerance: bool
    fdr: float
    seed: int
    advice: list[Advice]
    warnings: list[str]
    notes: Sequence[str]  # Remarks on the method that, unlike `warnings`, do not change the answer's meaning.
    estimators: Mapping[str, Any]  # By model name.
    model_specs: Mapping[str, tuple[str, dict[str, Any]]]  # The arguments of `models.make`, for models given by name.
    has_column_names: bool  # If false, a pipeline finds the columns by position.
    has_exposure: bool
    # Whether a selector that is fitted to the table alone would not find the advised columns again, because they were
    # selected on a subsample of the rows or with knowledge of the groups.
    has_fixed_columns: bool
    best: BestModel | None
    relevance: Mapping[str, ColumnRelevance]
    similar_datasets: Sequence[str]  # The nearest training datasets of the meta-model.
    column_evidence: Mapping[str, ColumnEvidence] = field(default_factory=dict)  # By model.
    summaries: Mapping[str, Any] = field(default_factory=dict)  # Of each column, for a selection file.
    other_reading: Any = None  # The recommendation under the opposite assumption about the leakage suspects.
    known_groups: BestModel | None = None  # The score in folds that divide the groups of an inferred key.

    @property
    def task(self) -> str:
        return self.dataset.task.name

    @property
    def group_column(self) -> str | None:
        return self.dataset.group_column

    @property
    def best_model(self) -> str | None:
        return self.best.model if self.best else None

    @property
    def used_suspects(self) -> list[str]:
        """The leakage suspects that selection treats like any other column."""
        return [name for name in self.dataset.suspects if name in self.space.names and name not in self.dataset.kept]

    @cached_property
    def relevant_columns(self) -> set[str]:
        return {name for name, entry in self.relevance.items() if entry.q_value <= self.fdr}

    @cached_property
    def primary_advice(self) -> Advice:
        """The advice that `select` and `pipeline` follow if no model is named."""
        return self.strategy.choose_primary_advice(self)

    @cached_property
    def featured_advice(self) -> Advice:
        """The advice for the best model, or `primary_advice` if nothing was measured."""
        return next((advice for advice in self.advice if advice.model == self.best_model), self.primary_advice)
