"""The fields of a recommendation, which formatting and pipeline construction read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from fsmeta.data.dataset import Dataset


@dataclass(frozen=True)
class Option:
    """A column subset and its selector. The gain over all columns is a forecast in AUC or R², with a 90% interval."""

    selector: str
    size: str
    columns: list[str]
    expected_gain: float
    interval: tuple[float, float]
    settings: dict[str, Any] = field(default_factory=dict)


class Point(NamedTuple):
    """The candidate with the highest expected gain among those with `n_columns` columns."""

    selector: str
    n_columns: int
    expected_gain: float
    low: float
    high: float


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
        The same without the columns suspected of target leakage, if there are any.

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
    baseline_score: float  # With all columns.
    score: float  # With the advice.
    difference: float  # `score - baseline_score`.
    interval: tuple[float, float]  # Of `difference`, at 90%.
    row_count: int  # The rows of one fold, for training and testing; for a test set, its rows.
    fold_count: int
    source: str = "cross-validation"  # Or "test".
    without_suspects: Measurement | None = None  # The same without the columns suspected of target leakage.

    @property
    def leak_free(self) -> Measurement:
        return self.without_suspects or self


@dataclass(frozen=True)
class LossEstimate:
    """The cross-validated loss of a compact subset against all columns, in the requested metric."""

    columns: list[str]
    loss: float
    interval: tuple[float, float]  # At 90%.
    confidence: float  # The one-sided confidence at which the loss was compared with the tolerance.
    is_within_tolerance: bool  # If false, `columns` is only the best estimate, and the advice keeps all columns.


class ColumnRelevance(NamedTuple):
    q_value: float
    direction: int  # 1 or -1 for a monotone association with the target, else 0.
    selection_frequency: float


class BestModel(NamedTuple):
    """The model that scored best with its advice. The score is corrected for having been chosen as the best."""

    model: str
    score: float
    interval: tuple[float, float]  # At 90%.


class SizeScore(NamedTuple):
    column_count: int
    score: float
    half_width: float  # Of the 90% interval of the difference from all columns.


class ColumnDiagnostic(NamedTuple):
    name: str
    importance: float  # The loss on test rows when the column is permuted.
    half_width: float
    selection_frequency: float


class Diagnostics(NamedTuple):
    """What the report charts for one model."""

    selector: str
    curve: list[SizeScore]
    advised_size: int
    columns: list[ColumnDiagnostic]
    frequency_size: int  # The subset size that selection frequencies refer to.
    resample_count: int
    row_count: int  # Of a training fold.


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
        The selector's settings.
    columns : list of str
        The columns to keep.
    verdict : {"helps", "unclear", "no-gain"}
        Whether selection raises the score, whatever the goal.
    p_helps : float
        The forecast probability of a gain.
    expected_gain : float
        The forecast gain over all columns, in AUC or R².
    interval : tuple of float
        Its 90% interval.
    measured : Measurement or None
        The scores on the test set if one was given, and otherwise `cross_validated`.
    cross_validated : Measurement or None
        The scores from repeating the selection inside outer folds.
    compact : LossEstimate or None
        For the goal "compact": the `loss` of its `columns`, with `interval`, `confidence` and `is_within_tolerance`.
    droppable : int
        The number of columns that were measured to be droppable within the tolerance.
    alternatives, curve : list
        The next best distinct subsets, and the best forecast at each number of columns.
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
    verdict: str  # helps, no-gain or unclear
    p_helps: float
    measured: Measurement | None = None  # On the test set if one was given, else `cross_validated`.
    cross_validated: Measurement | None = None
    compact: LossEstimate | None = None
    alternatives: list[Option] = field(default_factory=list)
    droppable: int = 0  # The number of columns that were measured to be droppable within the tolerance.
    why: list[str] = field(default_factory=list)
    checked_fits: int = 0  # The number of fits of the actual estimator that informed the selection.
    resamples: int = 0
    stability: dict[str, float] = field(default_factory=dict)  # The fraction of resamples that selected each column.
    stand_ins: dict[str, dict[str, float]] = field(default_factory=dict)  # Dropped columns, with their correlations.
    curve: list[Point] = field(default_factory=list)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RecommendationData:
    dataset: Dataset  # Without its rows, so that a pickled recommendation holds no training data.
    row_count: int
    goal: str
    metric: MetricDescription
    tolerance: float
    fdr: float
    seed: int
    advice: list[Advice]
    warnings: list[str]
    estimators: Mapping[str, Any]  # By model name.
    model_specs: Mapping[str, tuple[str, dict[str, Any]]]  # The arguments of `models.make`, for models given by name.
    has_column_names: bool  # If false, a pipeline finds the columns by position.
    retained_suspects: Sequence[str] = ()  # Leakage suspects that were withheld from selection and kept beside it.
    best: BestModel | None = None
    relevance: Mapping[str, ColumnRelevance] = field(default_factory=dict)
    diagnostics: Mapping[str, Diagnostics] = field(default_factory=dict)  # By model, if they were requested.
    notes: Sequence[str] = ()  # Remarks on the method that, unlike `warnings`, do not change the answer's meaning.
    # Whether a selector that is fitted to the table alone would not find the advised columns again, because they were
    # selected on a subsample of the rows or with knowledge of the groups.
    has_fixed_columns: bool = False
    similar_datasets: Sequence[str] = ()  # The nearest training datasets of the meta-model.
    suspect_scores: Mapping[str, float] = field(default_factory=dict)  # AUC or R² "with" and "without" the suspects.

    @property
    def task(self) -> str:
        return self.dataset.task.name

    @property
    def group_column(self) -> str | None:
        return next((name for name, role in self.dataset.roles.items() if role.kind == "group"), None)

    @property
    def best_model(self) -> str | None:
        return self.best.model if self.best else None

    @cached_property
    def relevant_columns(self) -> set[str]:
        """The columns whose q-value is within `fdr`. The advice also keeps any other suspect."""
        suspects = {name for name, entry in self.relevance.items() if entry.q_value > self.fdr}
        return set(self.advice[0].columns) - suspects.intersection(self.retained_suspects)

    @cached_property
    def primary_advice(self) -> Advice:
        """The advice with the highest expected gain and no measured loss; for the compact goal, the largest."""
        if self.goal == "compact":
            return max(self.advice, key=lambda advice: len(advice.columns))

        def compute_priority(advice: Advice) -> tuple[bool, bool, float]:
            gain = self.metric.sign * advice.cross_validated.leak_free.difference if advice.cross_validated else 0
            return gain >= 0, advice.verdict == "helps", advice.expected_gain

        return max(self.advice, key=compute_priority)

    @cached_property
    def featured_advice(self) -> Advice:
        """The advice for the best model, or `primary_advice` if nothing was measured."""
        return next((advice for advice in self.advice if advice.model == self.best_model), self.primary_advice)
