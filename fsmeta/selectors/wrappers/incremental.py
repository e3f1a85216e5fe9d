"""Greedy loop and smoothed AUC shared by the incremental forward selectors."""

from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from fsmeta.compiled import jit_inline, jit_inner, jit_reordered
from fsmeta.data.splits import partition_classes
from fsmeta.data.training_set import TrainingSet
from fsmeta.selectors.base import Ranking, Selector
from fsmeta.selectors.matrices import compute_frequency_weights, compute_weighted_matrix, standardize_values

BATCH_CELLS = 1 << 16  # Candidates are scored a few at a time, so that their supports stay in the cache.
MAX_BLOCK_CLASSES = 40  # The work of a search grows with the product of its rows and classes.
MIN_ROW_WEIGHT = 1e-6
N_COMPARISONS = 12  # Rows of other classes compared with each row; approximates the all-pairs AUC closely.
SMOOTHING = 0.2  # Scale of the soft sign function, as a fraction of the mean absolute deviation of the margins.


class IncrementalSearch(Protocol):
    def __init__(self, rows: SearchRows) -> None: ...

    def compute_merits(self, columns: np.ndarray) -> np.ndarray:
        """Return the merit of the current subset extended by each of `columns`."""

    def add_column(self, column: int) -> None: ...


class IncrementalForwardSelector(Selector):
    """Add the best of the top `pool_size` columns, `max_steps` times. Rank the others by their last merit.

    With many classes, a merit is the mean over the blocks of `partition_classes`.
    """

    max_rows: ClassVar[int]
    pool_size: ClassVar[int]
    max_steps: ClassVar[int]
    search_class: ClassVar[type[IncrementalSearch]]
    uses_groups: ClassVar[bool] = False

    def _rank(self, sample: TrainingSet, counts: Sequence[int]) -> Ranking:
        max_steps = min(self.max_steps, int(np.count_nonzero(~sample.constant)) - 1)
        # A search of over half of the steps runs to the end, so that rank aggregation can reuse it.
        step_count = max(counts) if 2 * max(counts) <= max_steps else max_steps
        order = sample.get_or_compute(self._run_search, self._seed, step_count)
        return Ranking.by_picks(order, sample.width)

    @classmethod
    def _run_search(cls, training_set: TrainingSet, seed: int, step_count: int) -> np.ndarray:
        groups = training_set.groups if cls.uses_groups else None  # Inferring them takes a pass over the table.
        indices = _sample_rows(training_set, cls.max_rows, seed)
        blocks = partition_classes(training_set.task.get_class_strata(training_set.y[indices]), MAX_BLOCK_CLASSES)
        samples = [SearchRows.from_training_set(training_set, groups, indices[block]) for block in blocks]
        searches, columns = list(map(cls.search_class, samples)), np.arange(training_set.width)

        def compute_merits(candidates: np.ndarray) -> np.ndarray:
            return np.mean([search.compute_merits(candidates) for search in searches], axis=0)

        order = Ranking.by_score(np.where(training_set.constant, -np.inf, compute_merits(columns)), seed).order
        end = min(cls.pool_size, int(np.count_nonzero(~training_set.constant)))
        pool = order[:end].copy()  # Indices in `columns`, the columns of `searches`.
        if step_count > 1 and training_set.width > 2 * cls.pool_size:  # A step may update every column of a search.
            columns, pool = pool, np.arange(end)
            searches = [cls.search_class(sample.take_columns(columns)) for sample in samples]
        for n_selected in range(1, step_count):
            for search in searches:
                search.add_column(pool[n_selected - 1])
            rest = pool[n_selected:]
            pool[n_selected:] = rest[np.argsort(-compute_merits(rest), kind="stable")]
        order[:end] = columns[pool]
        return order


def _sample_rows(training_set: TrainingSet, max_rows: int, seed: int) -> np.ndarray:
    rows = training_set.task.subsample_indices(training_set.y, max_rows, seed, max_rows // 20)
    return np.random.default_rng(seed).permutation(rows)


class SearchRows(NamedTuple):
    """A sample of the encoded rows, sorted by class or stratum and shuffled within it."""

    cells: np.ndarray  # Encoded columns by rows.
    class_starts: np.ndarray  # Class c has the rows from class_starts[c] up to class_starts[c + 1].
    column_starts: np.ndarray  # Offsets of each original column's encoded columns.
    weights: np.ndarray | None  # Positive frequency weights. Kernels are compiled separately for None.
    target: np.ndarray | None  # The standardized target of a regression.
    groups: np.ndarray | None

    @classmethod
    def from_training_set(cls, training_set: TrainingSet, groups: np.ndarray | None, rows: np.ndarray) -> SearchRows:
        strata, weights = training_set.task.compute_strata(training_set.y), None
        rows = rows[np.argsort(strata[rows], kind="stable")]
        if training_set.sample_weight is not None:
            weights = np.maximum(compute_frequency_weights(training_set)[rows], MIN_ROW_WEIGHT).astype(np.float32)
        target = None
        if training_set.task.is_regression:
            target = standardize_values(training_set.y[rows], weights).astype(np.float32)
        counts = np.bincount(strata[rows])
        cells = np.take(training_set.get_or_compute(compute_weighted_matrix).T, rows, axis=1).astype(np.float32)
        class_starts, row_groups = np.append(0, np.cumsum(counts[counts > 0])), None if groups is None else groups[rows]
        return cls(cells, class_starts, training_set.encoding.starts, weights, target, row_groups)

    def take_columns(self, columns: np.ndarray) -> SearchRows:
        blocks = [self.cells[self.column_starts[column] : self.column_starts[column + 1]] for column in columns]
        return self._replace(cells=np.concatenate(blocks), column_starts=np.cumsum([0, *map(len, blocks)]))


@jit_inner
def get_weight(weights: np.ndarray | None, row: int) -> np.float32:
    if weights is None:
        return np.float32(1)
    return weights[row]


def compute_smooth_aucs(
    fill_supports: Callable[[np.ndarray, np.ndarray], None],
    columns: np.ndarray,
    class_starts: np.ndarray,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """Compute the mean one-vs-rest AUC of each class's margin over the best other class, with soft comparisons.

    `fill_supports(columns, out)` writes each row's support for each class to `out`, of shape (columns, classes, rows).
    Smoothing keeps the greedy search from overfitting the steps of exact AUC.
    """
    n_classes, n_rows = len(class_starts) - 1, int(class_starts[-1])
    step, aucs = max(BATCH_CELLS // (n_classes * n_rows), 1), np.empty(len(columns))
    supports = np.empty((min(step, len(columns)), n_classes, n_rows), np.float32)
    buffers = np.empty((6, 2 * n_rows + N_COMPARISONS), np.float32)
    for start in range(0, len(columns), step):
        batch = columns[start : start + step]
        fill_supports(batch, supports[: len(batch)])
        _score_supports(supports, class_starts, weights, buffers, aucs[start : start + step])
    return aucs


@jit_reordered
def _score_supports(
    supports: np.ndarray, class_starts: np.ndarray, weights: np.ndarray | None, buffers: np.ndarray, aucs: np.ndarray
) -> None:
    for index in range(len(aucs)):
        aucs[index] = _compute_smooth_auc(supports[index], class_starts, weights, buffers)


@jit_inline
def _compute_smooth_auc(
    support: np.ndarray, class_starts: np.ndarray, weights: np.ndarray | None, buffers: np.ndarray
) -> float:
    n_classes, n_rows = support.shape
    best, second, margins, partners = buffers[0], buffers[1], buffers[2], buffers[3]
    larger_weights, partner_weights = buffers[4], buffers[5]
    for row in range(n_rows):
        best[row], second[row] = support[0, row], -np.inf
    for label in range(1, n_classes):
        for row in range(n_rows):
            second[row] = max(second[row], min(best[row], support[label, row]))
            best[row] = max(best[row], support[label, row])
    n_scored = 1 if n_classes == 2 else n_classes
    total = 0.0
    for label in range(n_scored):
        center, spread = np.float32(0), np.float32(0)
        for row in range(n_rows):
            own = support[label, row]
            margin = own - (second[row] if own == best[row] else best[row])
            margins[row] = np.copysign(np.sqrt(abs(margin)), margin)  # The square root dampens outliers.
            center += margins[row]
        center /= np.float32(n_rows)
        for row in range(n_rows):
            margins[n_rows + row] = margins[row]  # Duplicated so that the rows outside a class form one slice.
            spread += abs(margins[row] - center)
        scale = np.float32(SMOOTHING * spread / n_rows + 1e-6)
        start, end = class_starts[label], class_starts[label + 1]
        larger, smaller, sign = margins[end : n_rows + start], margins[start:end], -1.0
        larger_start, smaller_start = end, start
        if len(smaller) > len(larger):
            larger, smaller, sign, larger_start, smaller_start = smaller, larger, 1.0, start, end
        for row in range(len(larger) + N_COMPARISONS):
            partners[row] = smaller[row] if row < len(smaller) else partners[row - len(smaller)]
        if weights is not None:
            for row in range(len(larger) + N_COMPARISONS):
                larger_weights[row] = weights[(larger_start + row) % n_rows]
                partner_weights[row] = weights[(smaller_start + row % max(len(smaller), 1)) % n_rows]
        concordance, total_weight = np.float32(0), np.float32(0)
        for shift in range(N_COMPARISONS):
            shifted, shifted_weights = partners[shift:], partner_weights[shift:]
            for row in range(len(larger)):
                difference = larger[row] - shifted[row]
                pair_weight = np.float32(1) if weights is None else larger_weights[row] * shifted_weights[row]
                concordance += pair_weight * difference / (abs(difference) + scale)
                total_weight += pair_weight
        total += 0.5 + sign * float(concordance) / (2 * float(total_weight))
    return total / n_scored
