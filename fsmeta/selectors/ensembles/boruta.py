"""Boruta (Kursa and Rudnicki, 2010): keep every column that beats shuffled copies more often than chance allows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import binom

from fsmeta.data.training_set import TrainingSet
from fsmeta.exceptions import InputError
from fsmeta.registry import resolve_formulas
from fsmeta.selectors.base import Ranking
from fsmeta.selectors.learner_base import LearnerSelector, order_by_score
from fsmeta.selectors.matrices import compute_tree_matrix, compute_weighted_matrix


@dataclass(eq=False, repr=False, kw_only=True)
class Boruta(LearnerSelector):
    """Keep the columns that are significantly more important than shuffled copies, called shadows.

    In each round a column scores a hit if its importance exceeds that of every shadow.

    Parameters
    ----------
    rounds : int, default=40
        The maximum number of rounds. They end once the remaining ones could confirm no further column.
    significance : float, default=0.01
        The level of the binomial test on the hits, before a Bonferroni correction over the columns.
    learner, settings
        As in `ImportanceSelector`. `make("boruta")` sets the learner "extra-trees".
    k, task, random_state
        As in `Selector`. `k` is an upper bound on the subset size.

    Attributes
    ----------
    scores_ : ndarray of float
        The fraction of rounds with a hit.
    support_, order_, task_
        As in `Selector`.

    References
    ----------
    Kursa, M. B. and Rudnicki, W. R. (2010). Feature selection with the Boruta package. Journal of Statistical Software
    36.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from fsmeta.selectors import make
    >>> X, y = make_friedman1(500, 12, random_state=0)  # Only the columns 0 to 4 affect y.
    >>> make("boruta").fit(X, y).get_support(indices=True).tolist()
    [0, 1, 2, 3, 4]
    """

    picks_own_size = True

    rounds: int = 40
    significance: float = 0.01

    def _rank_nonconstant(self, training_set: TrainingSet, columns: np.ndarray, counts: Sequence[int]) -> Ranking:
        level = self.significance / len(columns)
        if not 0 < self.significance < 0.5 or not 0.5**self.rounds < level:
            raise InputError(
                f"{self.rounds} rounds cannot confirm any of {len(columns):,} columns at significance "
                f"{self.significance}. Raise `rounds`, and keep `significance` between 0 and 0.5."
            )
        random = np.random.default_rng(self._seed)
        hits, n_trials, importance = np.zeros((3, training_set.width))
        confirmed, active = np.zeros(training_set.width, dtype=bool), ~training_set.constant
        max_misses = binom.ppf(level, self.rounds, 0.5) - 1  # With more, not even the last round confirms a column.
        for n_rounds in range(1, self.rounds + 1):
            real, max_shadow = self._compute_importances(training_set, np.flatnonzero(active), columns, random)
            hits += real > max_shadow
            n_trials += active
            importance += real
            misses, critical_count = n_rounds - hits, binom.ppf(level, n_rounds, 0.5)
            confirmed |= active & (misses < critical_count)
            active &= confirmed | (hits >= critical_count)
            if not (active & ~confirmed & (misses <= max_misses)).any():
                break
        hit_rate = hits / np.maximum(n_trials, 1)
        order = order_by_score(training_set, importance, self._seed)
        return Ranking(order[np.lexsort((-hit_rate[order], ~confirmed[order]))], hit_rate, int(confirmed.sum()))

    def _compute_importances(
        self, training_set: TrainingSet, active: np.ndarray, shadowed: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        """Return the importance of each column and the maximum shadow importance.

        Rejected columns keep their shadows; otherwise the threshold would decrease until noise columns exceeded it.
        """
        permutation, seed = random.permutation(training_set.n_rows), int(random.integers(2**31))
        task, y, weights = training_set.task, training_set.y, training_set.sample_weight
        if self.learner == "extra-trees":  # Unencoded, because a shadow's importance grows with its number of dummies.
            matrix, is_nominal = training_set.get_or_compute(compute_tree_matrix)
            owner = np.concatenate([active, shadowed + training_set.width])
            X = np.vstack([matrix.T[active], matrix.T[shadowed][:, permutation]]).T
            learner = self._make_learner(task.name, seed, resolve_formulas(self.settings or {}, *X.shape))
            scores = learner.compute_importances(
                X, y, weights, np.arange(len(owner)), is_nominal[owner % training_set.width]
            )
        else:
            matrix, encoding = training_set.get_or_compute(compute_weighted_matrix), training_set.encoding
            real, shadow = encoding.get_encoded_indices(active), encoding.get_encoded_indices(shadowed)
            owner = np.concatenate([encoding.owner[real], encoding.owner[shadow] + training_set.width])
            X = np.vstack([matrix.T[real], matrix.T[shadow][:, permutation]]).T
            scores = (
                self._make_trainer(task, X, y, weights, seed).fit(np.arange(len(owner))).compute_importances(power=1)
            )
        importances = np.bincount(owner, scores, 2 * training_set.width)
        return importances[: training_set.width], importances[training_set.width :].max()
