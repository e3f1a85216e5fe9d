"""The public interface of all-relevant selection."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from fsmeta.data.tasks import ClassificationTask
from fsmeta.data.training_set import TrainingSet
from fsmeta.exceptions import InputError
from fsmeta.selectors.base import Ranking, Selector
from fsmeta.selectors.relevance.evidence import Evidence, compute_evidence
from fsmeta.selectors.relevance.multiplicity import compute_q_values

MAX_CELLS = 6_000_000  # A larger table is represented by a seeded sample of at least MIN_SAMPLE_ROWS rows.
MIN_SAMPLE_ROWS = 2000
TIME_BLOCK_COUNT = 20


@dataclass(frozen=True, eq=False)
class RelevanceResult:
    """The result of `find_relevant_columns`. All arrays but `subset` have one entry for each column.

    Attributes
    ----------
    subset : ndarray of int
        The ascending indices of the columns whose q-value is at most the requested false discovery rate.
    p_values : ndarray of float
        The combined p-values, before the adjustment for the number of columns.
    q_values : ndarray of float
        The lowest false discovery rate at which each column is selected.
    directions : ndarray of int
        +1 if the target, or the probability of the positive class, rises with a selected column, and -1 if it falls.
        0 for unselected and nominal columns, for a relation that is not mainly monotone, and with over two classes.
    frequencies : ndarray of float
        The fraction of the resamples in which each column is selected; NaN without resamples.
    row_count : int
        The number of rows tested, after removing copies and sampling a very large table.
    """

    subset: np.ndarray
    p_values: np.ndarray
    q_values: np.ndarray
    directions: np.ndarray
    frequencies: np.ndarray
    row_count: int


def find_relevant_columns(
    training_set: TrainingSet, fdr: float = 0.1, seed: int = 0, resample_count: int = 20
) -> RelevanceResult:
    """Find every column that carries signal, including redundant and interacting ones.

    Parameters
    ----------
    training_set : TrainingSet
        The rows to test. Their groups and times are respected.
    fdr : float, default=0.1
        The false discovery rate: the expected fraction of the selected columns that are noise.
    seed : int, default=0
        The seed for the resamples, and for the row sample of a very large table.
    resample_count : int, default=20
        The number of resamples for `frequencies`. Each has the distinct rows, groups or periods of a bootstrap sample.

    Returns
    -------
    RelevanceResult

    Raises
    ------
    InputError
        If `fdr` is not between 0 and 1, or `training_set` has sample weights.
    """
    if not isinstance(fdr, Real) or not 0 < fdr < 1:
        raise InputError(f"fdr must be a number between 0 and 1, not {fdr!r}.")
    if training_set.sample_weight is not None:
        raise InputError("The tests for relevant columns do not support sample weights; run them without weights.")
    tested = _take_tested_rows(training_set, seed)
    p_values, trends = _test_varying_columns(tested)
    q_values = _adjust_p_values(p_values)
    rng, counts = np.random.default_rng(seed), np.zeros(training_set.width)
    for _ in range(resample_count):
        counts += _adjust_p_values(_test_varying_columns(_draw_resample(tested, rng)).p_values) <= fdr

    task, classes = training_set.task, training_set.classes
    is_reversed = isinstance(task, ClassificationTask) and len(classes) == 2 and classes[0] == task.positive_class
    return RelevanceResult(
        subset=np.flatnonzero(q_values <= fdr),
        p_values=np.nan_to_num(p_values, nan=1),
        q_values=q_values,
        directions=trends * (q_values <= fdr) * (-1 if is_reversed else 1),
        frequencies=counts / (resample_count or np.nan),
        row_count=tested.n_rows,
    )


@dataclass(eq=False, repr=False, kw_only=True)
class RelevantSelector(Selector):
    """Every column that carries signal, at a controlled false discovery rate. `scores_` is -log10 of the q-value.

    Parameters
    ----------
    k : int, float or str, optional
        An upper bound on the subset size.
    fdr : float, default=0.1
        The false discovery rate: the expected fraction of the selected columns that are noise.
    """

    picks_own_size = True
    _needs_group_screening = False

    fdr: float = 0.1

    def _rank(self, sample: TrainingSet, counts: Sequence[int]) -> Ranking:
        result = find_relevant_columns(sample, self.fdr, self._seed, resample_count=0)
        scores = np.abs(np.log10(np.maximum(result.q_values, np.finfo(np.float64).tiny)))
        return Ranking(Ranking.by_score(-result.p_values, self._seed).order, scores, len(result.subset))


def _take_tested_rows(training_set: TrainingSet, seed: int) -> TrainingSet:
    """Remove the copies of a row within its group, and limit the table to MAX_CELLS."""
    max_rows = max(MAX_CELLS // training_set.width, MIN_SAMPLE_ROWS)
    if training_set.n_rows > max_rows:
        training_set = training_set.take_rows(training_set.task.subsample_indices(training_set.y, max_rows, seed))
    if training_set.groups is None:
        return training_set
    keys = pd.DataFrame(np.column_stack([training_set.groups, training_set.y, training_set.columns.values]))
    return training_set.take_rows(np.flatnonzero(~keys.duplicated()))


def _test_varying_columns(training_set: TrainingSet) -> Evidence:
    """Return NaN as the p-value of a constant column. One value beside missing ones is not constant."""
    evidence = Evidence(np.full(training_set.width, np.nan), np.zeros(training_set.width, np.int64))
    is_missing = np.isnan(training_set.columns.values)
    varying = np.flatnonzero(~training_set.constant | (is_missing.any(axis=0) & ~is_missing.all(axis=0)))
    if len(varying) and not training_set.has_constant_target:
        tested = training_set if len(varying) == training_set.width else training_set.take_columns(varying)
        evidence.p_values[varying], evidence.trends[varying] = compute_evidence(tested)
    return evidence


def _adjust_p_values(p_values: np.ndarray) -> np.ndarray:
    q_values, is_tested = np.ones(len(p_values)), ~np.isnan(p_values)
    if is_tested.any():
        q_values[is_tested] = compute_q_values(p_values[is_tested])
    return q_values


def _draw_resample(training_set: TrainingSet, rng: np.random.Generator) -> TrainingSet:
    """Draw units with replacement and keep each once, since repeats would count as independent evidence."""
    units = np.arange(training_set.n_rows)
    if training_set.groups is not None:
        units = pd.factorize(training_set.groups)[0]
    elif training_set.times is not None:
        units = training_set.times.argsort(kind="stable").argsort() * min(TIME_BLOCK_COUNT, len(units)) // len(units)
    unit_count = units.max() + 1
    return training_set.take_rows(np.flatnonzero(np.isin(units, rng.integers(unit_count, size=unit_count))))
