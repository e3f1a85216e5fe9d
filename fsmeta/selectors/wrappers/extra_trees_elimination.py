"""Fast recursive elimination with extremely randomized trees."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from fsmeta.data.training_set import TrainingSet
from fsmeta.exceptions import InputError
from fsmeta.selectors.base import Ranking, Selector
from fsmeta.selectors.extra_trees import ExtraTreesImportance, ExtraTreesRegressionImportance
from fsmeta.selectors.learner_base import order_by_score
from fsmeta.selectors.matrices import compute_tree_matrix

MIN_ROUND_WIDTH = 4  # Fewer remaining columns keep their order from the last round.
MIN_TREE_ROWS, MAX_TREE_ROWS = 200, 2000


@dataclass(eq=False, repr=False, kw_only=True)
class ExtraTreesEliminator(Selector):
    """Grow extremely randomized trees, keep the most important columns, and repeat.

    Nominal columns and missing values are used without encoding.

    Parameters
    ----------
    n_estimators : int, default=60
        The number of trees in each round.
    min_samples_leaf : int, default=3
        The minimum number of rows in a leaf.
    keep_fraction : float, default=0.55
        The fraction of the remaining columns that a round keeps.
    carry_over : float, default=0.3
        The factor with which a column's score from the previous round is added to its importance.
    max_rows : int, optional
        The expected number of rows for each tree. The default is a quarter of the rows, between 200 and 2,000.
    k, task, random_state
        As in `Selector`.

    Attributes
    ----------
    scores_ : ndarray of float
        Decreasing from 1 along `order_`; it carries no other information.
    support_, order_, task_
        As in `Selector`.

    References
    ----------
    Geurts, P., Ernst, D. and Wehenkel, L. (2006). Extremely randomized trees. Machine Learning 63.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from fsmeta.selectors import make
    >>> X, y = make_friedman1(500, 12, random_state=0)  # Only the columns 0 to 4 affect y.
    >>> make("extra-trees-rfe", k=5).fit(X, y).get_support(indices=True).tolist()
    [0, 1, 2, 3, 4]
    """

    n_estimators: int = 60
    min_samples_leaf: int = 3
    keep_fraction: float = 0.55
    carry_over: float = 0.3
    max_rows: int | None = None

    def _rank(self, sample: TrainingSet, counts: Sequence[int]) -> Ranking:
        for name in ("keep_fraction", "carry_over"):
            if not isinstance(value := getattr(self, name), Real) or not 0 <= float(value) < 1:
                raise InputError(f"{name} must be at least 0 and below 1, not {value!r}.")
        default_rows = min(max(sample.n_rows // 4, MIN_TREE_ROWS), MAX_TREE_ROWS)
        max_rows = default_rows if self.max_rows is None else self.max_rows
        settings = (self.n_estimators, self.min_samples_leaf, max_rows, self.keep_fraction, self.carry_over)
        return Ranking.by_picks(sample.get_or_compute(_eliminate_columns, self._seed, *settings), sample.width)


def _eliminate_columns(
    training_set: TrainingSet,
    seed: int,
    tree_count: int,
    min_leaf: int,
    max_rows: int,
    keep_fraction: float,
    carry_over: float,
) -> np.ndarray:
    """Return the order of the non-constant columns, which is the same for all requested sizes."""
    X, is_nominal = training_set.get_or_compute(compute_tree_matrix)
    learner_class = ExtraTreesRegressionImportance if training_set.task.is_regression else ExtraTreesImportance
    learner = learner_class(n_estimators=tree_count, min_samples_leaf=min_leaf, max_rows=max_rows, random_state=seed)
    scores = np.zeros(training_set.width)
    order = order_by_score(training_set, scores, seed)  # The stable sorts below keep this order for unused columns.
    order = order[~training_set.constant[order]]
    size = len(order)
    while size >= MIN_ROUND_WIDTH or size == len(order) > 1:
        remaining, learner.random_state = order[:size], seed + size
        importances = learner.compute_importances(X, training_set.y, training_set.sample_weight, remaining, is_nominal)
        scores = importances + carry_over * scores
        order[:size] = remaining[np.argsort(-scores[remaining], kind="stable")]
        size = min(round(size * keep_fraction), size - 1)
    return order
