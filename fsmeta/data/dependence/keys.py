"""Detect a repeating key: a column whose values identify entities, such as customers, that have several rows each."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.tasks import Task
from fsmeta.exceptions import format_names
from fsmeta.io.column_names import is_entity_name, is_key_name

_MIN_NAMED_ENTITIES, _MIN_UNNAMED_ENTITIES = 6, 20
_MIN_PAIRS = 20  # Pairs of rows with the same value; fewer give no evidence of dependence.
_MAX_COLUMNS, _MAX_CANDIDATES = 200, 6
# Ratios of a column's variation within entities to that between them.
_MAX_CONSTANT_RATIO, _MAX_SIMILAR_RATIO, _MAX_DEPENDENT_RATIO = 0.05, 0.5, 0.8
# Intraclass correlations of the target.
_WEAK_CORRELATION, _MODERATE_CORRELATION, _STRONG_CORRELATION, _PERFECT_CORRELATION = 0.15, 0.3, 0.7, 0.98
_MAX_TYPICAL_ENTITY_ROWS = 50  # A value with more rows is taken for a category unless the evidence is stronger.
_MAX_NOMINAL_COLUMNS, _LEADING_COLUMNS, _TRAILING_COLUMNS = 50, 100, 50  # The candidates of a wide table.
_MIN_SAMPLE_ROWS, _SAMPLE_FACTOR = 2000, 15  # With two rows for each entity, such a sample holds about 100 pairs.
_MIN_SQUARED_Z_SCORE = 16  # Of an intraclass correlation.
_MIN_REPEATED_FRACTION = 0.01  # Of the values of a named key.
_MAX_NAMED_ENTITY_FRACTION, _MAX_ENTITY_FRACTION = 0.5, 0.2  # Of the rows, for the most frequent value.
_MAX_SINGLETON_FRACTION, _MAX_SIZE_RATIO = 0.1, 20  # Beyond these, repeated numbers are the ties of a measurement.
_MAX_ADJACENT_CORRELATION = 0.5  # Of the target between consecutive values; with more, it is a smooth function.
_MIN_SIMILAR_COLUMNS = 3
_MIN_LONG_CODE, _MAX_CODE_SPARSITY = 1e5, 1.5  # The second is the range of the values over their number.
_MIN_EXPECTED_CHANGES, _MIN_CHANGE_RATE = 15, 0.25  # For a column to be evidence by not changing within entities.


class RepeatingKey(NamedTuple):
    name: str
    codes: np.ndarray  # For each row. Every row with a missing value has its own code.
    evidence: str
    is_identifier: bool  # If False, the column is a measurement of the entity, and remains a feature.


class ExcludedKeys(NamedTuple):
    """The codes, or NaN, of candidates that are not features."""

    keys: Mapping[str, np.ndarray]  # Excluded because they look like keys.
    annotations: Mapping[str, np.ndarray]  # Any description of the samples, as in a labels file.


class _Candidate(NamedTuple):
    name: str
    values: np.ndarray
    is_nominal: bool
    is_first: bool = False


class _RowPairs(NamedTuple):
    """Index arrays of shape (2, pair_count)."""

    within: np.ndarray  # Rows with the same value.
    adjacent: np.ndarray  # Rows with consecutive values, or any two different values if these have no order.
    random: np.ndarray


def find_repeating_key(
    features: FeatureMatrix,
    y: np.ndarray,
    task: Task,
    distinct_rows: np.ndarray,
    excluded: ExcludedKeys,
    protected: Collection[str] = (),
) -> RepeatingKey | None:
    """Return the column that best identifies repeated entities, if any.

    `distinct_rows` omits copied rows, which would make every column look like a key. No column in `protected` is a
    candidate.
    """
    columns = np.arange(features.width)
    if features.width > _MAX_COLUMNS:  # The key of a wide table is nominal, or near its left or right edge.
        edges = np.r_[columns[:_LEADING_COLUMNS], columns[-_TRAILING_COLUMNS:]]
        columns = np.union1d(list(features.levels)[:_MAX_NOMINAL_COLUMNS], edges).astype(np.intp)
    candidates = [
        _Candidate(features.names[index], features.values[:, index], index in features.levels, index == 0)
        for index in columns.tolist()
        if features.names[index] not in protected and features.width > 1
    ]
    named = [_Candidate(name, values, True) for name, values in excluded.keys.items()]
    named += [
        _Candidate(name, values, True)
        for name, values in excluded.annotations.items()
        if is_entity_name(name) or _is_target_determined(encode_key(values), y, task)
    ]
    named += [candidate for candidate in candidates if is_entity_name(candidate.name) and _is_code(candidate)]
    if keys := [key for candidate in named if (key := _check_named_key(candidate, y, task))]:
        # Of nested keys, such as an account and its customer, the one with fewer values keeps both together.
        return min(keys, key=lambda key: (not is_entity_name(key.name), key.codes.max()))

    sample_size = max(_MIN_SAMPLE_ROWS, int(_SAMPLE_FACTOR * np.sqrt(len(distinct_rows))))
    rows = sample_evidence_rows(y, task, distinct_rows, sample_size)
    ranked = list(_rank_dependent_keys(candidates, features, columns, rows, y, task))
    return max(ranked, key=lambda entry: entry[0])[1] if ranked else None


def sample_evidence_rows(y: np.ndarray, task: Task, rows: np.ndarray, max_count: int) -> np.ndarray:
    """Draw up to `max_count` of `rows` in random order. Rare classes are overrepresented, which adds evidence."""
    rng = np.random.default_rng(0)
    if not task.has_classes:
        return rng.choice(rows, min(max_count, len(rows)), replace=False)
    return rng.permutation(rows[task.subsample_indices(y[rows], max_count, 0, max_count // 4)])


def compute_intraclass_correlation(y: np.ndarray, task: Task, groups: np.ndarray) -> float:
    """Return how alike the target is within groups: 0 if no more than between them, and 1 if it is constant there."""
    rows = np.random.default_rng(0).permutation(len(y))
    pairs = _make_row_pairs(groups[rows])
    return _compute_target_correlation(task.rank_target(y[rows]), task, pairs.within, pairs.random)


def _is_code(candidate: _Candidate) -> bool:
    return candidate.is_nominal or not (np.abs(candidate.values - np.rint(candidate.values)) > 0).any()


def encode_key(values: np.ndarray | pd.Series) -> np.ndarray:
    """Return a code for each distinct value, and a separate one for each missing value."""
    codes = pd.factorize(values)[0]
    return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)


def _is_target_determined(codes: np.ndarray, y: np.ndarray, task: Task) -> bool:
    correlation, pair_count = compute_intraclass_correlation(y, task, codes), len(codes) - codes.max() - 1
    return correlation >= _STRONG_CORRELATION and correlation**2 * pair_count >= _MIN_SQUARED_Z_SCORE


def _check_named_key(candidate: _Candidate, y: np.ndarray, task: Task) -> RepeatingKey | None:
    codes = encode_key(candidate.values)
    sizes = np.bincount(codes)
    repeated_count = np.count_nonzero(sizes > 1)
    if repeated_count < max(_MIN_NAMED_ENTITIES, _MIN_REPEATED_FRACTION * len(sizes)):
        return None
    if sizes.max() > _MAX_NAMED_ENTITY_FRACTION * len(codes):
        return None
    # A row index restarts in concatenated tables, and names can coincide.
    is_explicit = is_entity_name(candidate.name) or (is_key_name(candidate.name) and "id" in candidate.name.lower())
    if not is_explicit and compute_intraclass_correlation(y, task, codes) < _MODERATE_CORRELATION:
        return None
    return RepeatingKey(candidate.name, codes, "it is a key whose values repeat", is_identifier=True)


def _rank_dependent_keys(
    candidates: list[_Candidate],
    features: FeatureMatrix,
    columns: np.ndarray,
    rows: np.ndarray,
    y: np.ndarray,
    task: Task,
) -> Iterator[tuple[tuple[bool, bool, bool, int], RepeatingKey]]:
    """Yield, with a priority, each candidate on which both the target and other `columns` depend, in `rows`."""
    target, dependent = task.rank_target(y[rows]), []
    # If one value dominates the target, most pairs of rows agree by chance, and only the others are evidence.
    informative_fraction = min(1.0, 2 * float(np.mean(target[1:] != target[:-1])))
    for candidate in candidates:
        values = candidate.values[rows]
        codes = pd.factorize(values)[0]
        sizes = np.bincount(codes[codes >= 0])
        if len(sizes) < _MIN_NAMED_ENTITIES or sizes.sum() - len(sizes) < _MIN_PAIRS:
            continue
        if sizes.max() > _MAX_ENTITY_FRACTION * len(rows):
            continue
        is_named = is_key_name(candidate.name) and _is_code(candidate)
        if np.count_nonzero(sizes > 1) < (_MIN_NAMED_ENTITIES if is_named else _MIN_UNNAMED_ENTITIES):
            continue
        pairs = _make_row_pairs(codes)
        correlation = _compute_target_correlation(target, task, pairs.within, pairs.random)
        pair_count = pairs.within.shape[1] * informative_fraction
        if correlation >= _WEAK_CORRELATION and correlation**2 * pair_count >= _MIN_SQUARED_Z_SCORE:
            is_identifier = is_named or _is_identifier(candidate, values)
            if not (candidate.is_nominal or is_named):
                pairs = _make_row_pairs(pd.factorize(values, sort=True)[0])
            dependent.append(((is_named, is_identifier, candidate.is_nominal), correlation, candidate, pairs))
    if not dependent:
        return

    sample = features.values.T[np.ix_(columns, rows)]
    names, is_nominal = np.array(features.names, dtype=object)[columns], features.n_levels[columns] > 0
    dependent.sort(key=lambda entry: entry[:2], reverse=True)
    for priority, correlation, candidate, pairs in dependent[:_MAX_CANDIDATES]:
        is_named, is_identifier, _ = priority
        codes = encode_key(candidate.values)
        sizes = np.bincount(codes)
        is_uneven = np.count_nonzero(sizes == 1) > _MAX_SINGLETON_FRACTION * len(codes)
        is_uneven |= sizes.max() > _MAX_SIZE_RATIO * np.median(sizes)
        if is_uneven and not (is_named or candidate.is_nominal):
            continue  # The ties of a measurement.
        is_other = names != candidate.name
        change_ratios, distance_ratios = _compute_variation_ratios(sample[is_other], is_nominal[is_other], pairs)
        is_constant = change_ratios <= _MAX_CONSTANT_RATIO
        constant = names[is_other][is_constant].tolist()
        similar_count = np.count_nonzero(distance_ratios <= _MAX_SIMILAR_RATIO)
        has_few_rows = is_named or sizes.mean() <= _MAX_TYPICAL_ENTITY_ROWS
        # A target that is a smooth function of a number, such as an age above 50, does not make that number a key.
        is_rough = _compute_target_correlation(target, task, pairs.adjacent, pairs.random) < _MAX_ADJACENT_CORRELATION
        if is_identifier:
            # One constant nominal column is weak evidence: it can be a coarser category, like the country of a brand.
            is_strong = correlation >= _STRONG_CORRELATION and not is_nominal[is_other][is_constant].all()
            min_constant = 1 if is_named or is_strong else 2 if has_few_rows else 4
        elif is_rough and correlation >= _MODERATE_CORRELATION:
            min_constant = 2
        else:
            continue

        if len(constant) >= min_constant:
            evidence = f"its values determine {format_names(map(repr, constant), 3)}, and the target depends on them"
        elif is_identifier and similar_count >= max(_MIN_SIMILAR_COLUMNS, len(distance_ratios) / 2):
            evidence = f"rows with the same value are alike in {similar_count} other columns and in the target"
        elif (
            is_identifier
            and is_rough
            and correlation >= _PERFECT_CORRELATION
            and (has_few_rows or np.count_nonzero(distance_ratios <= _MAX_DEPENDENT_RATIO) >= _MIN_SIMILAR_COLUMNS)
        ):
            evidence = "the target is constant within its values"
        else:
            continue
        yield (*priority, len(constant)), RepeatingKey(candidate.name, codes, evidence, is_identifier)


def _is_identifier(candidate: _Candidate, sampled: np.ndarray) -> bool:
    """Check for text, or for integers that are nearly consecutive, come first, or have the same six or more digits."""
    if candidate.is_nominal or not _is_code(candidate._replace(values=sampled)):
        return candidate.is_nominal
    low, high = np.nanmin(candidate.values), np.nanmax(candidate.values)
    has_fixed_length = low >= _MIN_LONG_CODE and int(np.log10(low)) == int(np.log10(high))
    is_consecutive = high - low < _MAX_CODE_SPARSITY * len(pd.unique(candidate.values))
    return bool(candidate.is_first or has_fixed_length or is_consecutive)


def _make_row_pairs(codes: np.ndarray) -> _RowPairs:
    """Pair the rows that are neighbors when sorted by `codes`, except those of -1. The rows must be in random order."""
    keys = (codes + 1).astype(np.min_scalar_type(codes.max() + 1))  # NumPy sorts small integers in linear time.
    order, indices = np.argsort(keys, kind="stable")[np.count_nonzero(codes < 0) :], np.arange(len(codes))
    neighbors, is_same = np.array([order[:-1], order[1:]]), np.diff(codes[order]) == 0
    within, adjacent = neighbors.compress(is_same, axis=1), neighbors.compress(~is_same, axis=1)
    return _RowPairs(within, adjacent, np.array([indices[:-1], indices[1:]]))


def _compute_target_correlation(target: np.ndarray, task: Task, pairs: np.ndarray, random_pairs: np.ndarray) -> float:
    def measure_dissimilarity(indices: np.ndarray) -> float:
        return float(task.compute_dissimilarities(*target.take(indices, axis=0)).mean())

    if not pairs.size or not (baseline := measure_dissimilarity(random_pairs)):
        return 0.0
    return 1 - measure_dissimilarity(pairs) / baseline


@np.errstate(all="ignore")
def _compute_variation_ratios(
    sample: np.ndarray, is_nominal: np.ndarray, pairs: _RowPairs
) -> tuple[np.ndarray, np.ndarray]:
    """Divide how often, and how much, each column differs within entities by the same between them.

    `sample` has shape (columns, rows). Both ratios are infinite for a column that rarely differs at all, and for a
    smooth function of the candidate, such as its logarithm.
    """

    def compare_pairs(indices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        distances = np.abs(sample[:, indices[0]] - sample[:, indices[1]])
        distances[is_nominal] = np.sign(distances[is_nominal])
        counts = np.count_nonzero(~np.isnan(distances), axis=1)
        return np.count_nonzero(distances > 0, axis=1) / counts, np.nansum(distances, axis=1) / counts, counts

    within_rate, within_distance, within_counts = compare_pairs(pairs.within)
    adjacent_rate, adjacent_distance, _ = compare_pairs(pairs.adjacent)
    overall_rate, overall_distance, _ = compare_pairs(pairs.random)
    has_evidence = (within_counts * overall_rate >= _MIN_EXPECTED_CHANGES) & (adjacent_rate >= _MIN_CHANGE_RATE)
    has_evidence &= adjacent_distance >= overall_distance / 2
    return (
        np.where(has_evidence, within_rate / adjacent_rate, np.inf),
        np.where(has_evidence, within_distance / np.minimum(adjacent_distance, overall_distance), np.inf),
    )
