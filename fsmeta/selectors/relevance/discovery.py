"""The public interface of all-relevant selection."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from fsmeta.data.dependence.copies import hash_sparse_rows
from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.screening import order_by_screening, take_dense_block
from fsmeta.data.tasks import ClassificationTask
from fsmeta.data.training_set import TrainingSet
from fsmeta.exceptions import InputError, make_unknown_name_error
from fsmeta.selectors.base import Ranking, Selector
from fsmeta.selectors.relevance.covariates import CovariateSpace
from fsmeta.selectors.relevance.cox_scores import compute_cox_evidence
from fsmeta.selectors.relevance.evidence import Evidence, compute_evidence
from fsmeta.selectors.relevance.multiplicity import compute_q_values

MAX_CELLS = 6_000_000  # A larger table is represented by a seeded sample of at least MIN_SAMPLE_ROWS rows.
MIN_SAMPLE_ROWS = 2000
SCREENED_COLUMNS = 100  # Sparse columns are tested in blocks of this size, until one has no discovery.
SCREENING_FDR = 0.1
MIN_COMPLETE_ROWS = 4
TIME_BLOCK_COUNT = 20
MIN_CONFOUNDING = 0.8  # A target is confounded if the covariates explain at least this fraction of its variation,
MIN_UNEXPLAINED_ROWS = 20  # and the remaining fraction times the row count is below this.
_EVIDENCE_BY_TASK = {
    "classification": compute_evidence,
    "regression": compute_evidence,
    "survival": compute_cox_evidence,
}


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
        +1 if the target, the probability of the positive class or the hazard rises with a selected column, and -1
        if it falls. 0 for unselected and nominal columns, for a relation that is not mainly monotone, and with
        over two classes.
    frequencies : ndarray of float
        The fraction of the resamples in which each column is selected; NaN without resamples.
    row_count : int
        The number of rows tested, after removing copies and rows with a missing covariate, and sampling a very large
        table.
    confounding : float
        The fraction of the target's variation that the covariates explain: the R² of its values or class indicators.
    is_confounded : bool
        Whether the covariates leave too little of that variation to tell. An unselected column may then be relevant.
    """

    subset: np.ndarray
    p_values: np.ndarray
    q_values: np.ndarray
    directions: np.ndarray
    frequencies: np.ndarray
    row_count: int
    confounding: float = 0.0
    is_confounded: bool = False


def find_relevant_columns(
    training_set: TrainingSet,
    fdr: float = 0.1,
    seed: int = 0,
    resample_count: int = 20,
    *,
    covariates: FeatureMatrix | None = None,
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
    covariates : FeatureMatrix, optional
        Numeric or nominal columns for the same rows, which are not among those of `training_set`. Each column is
        tested given them, on the rows in which none of them is missing.

    Returns
    -------
    RelevanceResult

    Raises
    ------
    InputError
        If `fdr` is not between 0 and 1, `training_set` has sample weights, or `covariates` has too few complete rows.
    """
    if not isinstance(fdr, Real) or not 0 < fdr < 1:
        raise InputError(f"fdr must be a number between 0 and 1, not {fdr!r}.")
    if training_set.sample_weight is not None:
        raise InputError("The tests for relevant columns do not support sample weights; run them without weights.")
    covariates = covariates and covariates.to_dense()
    complete = _Sample(training_set, covariates).take_rows(_list_complete_rows(training_set.n_rows, covariates))
    tested = _limit_rows(complete, seed)
    p_values, trends = _test_varying_columns(tested)
    q_values = _adjust_p_values(p_values)
    rng, counts = np.random.default_rng(seed), np.zeros(training_set.width)
    for _ in range(resample_count):
        resample = tested.take_rows(_draw_resample(tested.training_set, rng))
        counts += _adjust_p_values(_test_varying_columns(resample).p_values) <= fdr

    confounding, is_confounded = _measure_confounding(tested)
    task, classes = training_set.task, training_set.classes
    is_reversed = isinstance(task, ClassificationTask) and len(classes) == 2 and classes[0] == task.positive_class
    return RelevanceResult(
        subset=np.flatnonzero(q_values <= fdr),
        p_values=np.nan_to_num(p_values, nan=1),
        q_values=q_values,
        directions=trends * (q_values <= fdr) * (-1 if is_reversed else 1),
        frequencies=counts / (resample_count or np.nan),
        row_count=tested.training_set.n_rows,
        confounding=confounding,
        is_confounded=is_confounded,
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
    adjust : str, int or list of them, optional
        The names or indices of the columns of X that are covariates. The other columns are tested given them, and
        they are not selected themselves. `fit` warns if they explain nearly all of the target.
    """

    picks_own_size = True
    _needs_group_screening = _needs_surrogate_target = _needs_dense_input = False

    fdr: float = 0.1
    adjust: str | int | Sequence[str | int] | None = None

    def _rank(self, sample: TrainingSet, counts: Sequence[int]) -> Ranking:
        is_covariate = self._find_covariates(sample.columns.names)
        tested, covariates = sample, None
        if is_covariate.any():
            tested = sample.take_columns(np.flatnonzero(~is_covariate))
            covariates = sample.columns.take_columns(np.flatnonzero(is_covariate))
        result = find_relevant_columns(tested, self.fdr, self._seed, resample_count=0, covariates=covariates)
        if result.is_confounded:
            warnings.warn(
                f"The columns in adjust={self.adjust!r} explain {result.confounding:.0%} of the target's variation. "
                "Too little is left to tell which other columns are relevant.",
                stacklevel=2,
            )
        p_values, scores = np.full(sample.width, np.inf), np.zeros(sample.width)
        p_values[~is_covariate] = result.p_values
        scores[~is_covariate] = np.abs(np.log10(np.maximum(result.q_values, np.finfo(np.float64).tiny)))
        return Ranking(Ranking.by_score(-p_values, self._seed).order, scores, len(result.subset))

    def _find_covariates(self, names: Sequence[str]) -> np.ndarray:
        """Return the mask of the columns in `adjust`."""
        is_covariate = np.zeros(len(names), dtype=bool)
        for column in () if self.adjust is None else np.atleast_1d(np.array(self.adjust, dtype=object)):
            if str(column) in names:
                is_covariate[names.index(str(column))] = True
            elif isinstance(column, Integral) and 0 <= int(column) < len(names):
                is_covariate[int(column)] = True
            else:
                raise make_unknown_name_error("column", str(column), names)
        if is_covariate.all():
            raise InputError(f"adjust={self.adjust!r} names every column of X, so none is left to test.")
        return is_covariate


class _Sample(NamedTuple):
    training_set: TrainingSet
    covariates: FeatureMatrix | None

    def take_rows(self, indices: np.ndarray) -> _Sample:
        if len(indices) == self.training_set.n_rows:
            return self
        return _Sample(self.training_set.take_rows(indices), self.covariates and self.covariates.take_rows(indices))


def _list_complete_rows(row_count: int, covariates: FeatureMatrix | None) -> np.ndarray:
    """Return the rows that have every covariate. An imputed covariate would leave its effect in the other rows."""
    if covariates is None:
        return np.arange(row_count)
    if covariates.n_rows != row_count:
        raise InputError(f"covariates has {covariates.n_rows:,} rows, but the training set has {row_count:,}.")
    is_missing = np.isnan(covariates.values)
    indices = np.flatnonzero(~is_missing.any(axis=1))
    if len(indices) < min(MIN_COMPLETE_ROWS, row_count):
        name = covariates.names[int(is_missing.sum(axis=0).argmax())]
        raise InputError(
            f"Only {len(indices)} of {row_count:,} rows have a value for every covariate, and {MIN_COMPLETE_ROWS} are "
            f"needed. Fill in the missing values of {name!r}, or do not adjust for it."
        )
    return indices


def _limit_rows(sample: _Sample, seed: int) -> _Sample:
    """Limit the table to MAX_CELLS, and remove the copies of a row within its group."""
    training_set, covariates = sample
    term_count = 0 if covariates is None else int(np.maximum(covariates.n_levels, 1).sum())
    width = SCREENED_COLUMNS if training_set.is_sparse else training_set.width
    max_rows = max(MAX_CELLS // (width + term_count), MIN_SAMPLE_ROWS)
    if training_set.n_rows > max_rows:
        sample = sample.take_rows(training_set.task.subsample_indices(training_set.y, max_rows, seed))
        training_set, covariates = sample
    if training_set.groups is None:
        return sample
    keys = [
        training_set.groups,
        training_set.y,
        hash_sparse_rows(training_set.columns) if training_set.is_sparse else training_set.columns.values,
        *([covariates.values] if covariates else []),
    ]
    return sample.take_rows(np.flatnonzero(~pd.DataFrame(np.column_stack(keys)).duplicated()))


def _measure_confounding(sample: _Sample) -> tuple[float, bool]:
    """Return the fields `confounding` and `is_confounded` of the result."""
    training_set, covariates = sample
    if covariates is None:
        return 0.0, False
    if training_set.has_constant_target:  # Whether a covariate is missing determines the target.
        return 1.0, True
    targets = training_set.task.make_target_matrix(training_set.y, training_set.n_classes)
    confounding = CovariateSpace.from_covariates(covariates, training_set.n_rows).compute_explained_fraction(targets)
    return confounding, confounding >= MIN_CONFOUNDING and training_set.n_rows * (
        1 - confounding
    ) < MIN_UNEXPLAINED_ROWS


def _test_varying_columns(sample: _Sample) -> Evidence:
    """Return NaN as the p-value of a constant column. One value beside missing ones is not constant."""
    training_set, covariates = sample
    evidence = Evidence(np.full(training_set.width, np.nan), np.zeros(training_set.width, np.int64))
    if training_set.is_sparse:
        return _test_screened_columns(sample, evidence)
    is_missing = np.isnan(training_set.columns.values)
    varying = np.flatnonzero(~training_set.constant | (is_missing.any(axis=0) & ~is_missing.all(axis=0)))
    if len(varying) and not training_set.has_constant_target:
        tested = training_set if len(varying) == training_set.width else training_set.take_columns(varying)
        evidence.p_values[varying], evidence.trends[varying] = _EVIDENCE_BY_TASK[tested.task.name](tested, covariates)
    return evidence


def _test_screened_columns(sample: _Sample, evidence: Evidence) -> Evidence:
    """Fill `evidence`. A column that is screened out has the p-value 1, so the rate holds over all columns."""
    order = order_by_screening(sample.training_set)
    evidence.p_values[order] = 1
    for start in range(0, len(order), SCREENED_COLUMNS):
        block = order[start : start + SCREENED_COLUMNS]
        tested = sample._replace(training_set=take_dense_block(sample.training_set, block))
        evidence.p_values[block], evidence.trends[block] = _test_varying_columns(tested)
        if not (evidence.p_values[block] <= SCREENING_FDR * (start + len(block)) / len(order)).any():
            break
    return evidence


def _adjust_p_values(p_values: np.ndarray) -> np.ndarray:
    q_values, is_tested = np.ones(len(p_values)), ~np.isnan(p_values)
    if is_tested.any():
        q_values[is_tested] = compute_q_values(p_values[is_tested])
    return q_values


def _draw_resample(training_set: TrainingSet, rng: np.random.Generator) -> np.ndarray:
    """Draw units with replacement and keep each once, since repeats would count as independent evidence."""
    units = np.arange(training_set.n_rows)
    if training_set.groups is not None:
        units = pd.factorize(training_set.groups)[0]
    elif training_set.times is not None:
        units = training_set.times.argsort(kind="stable").argsort() * min(TIME_BLOCK_COUNT, len(units)) // len(units)
    unit_count = units.max() + 1
    return np.flatnonzero(np.isin(units, rng.integers(unit_count, size=unit_count)))
