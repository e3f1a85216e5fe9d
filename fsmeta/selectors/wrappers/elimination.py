"""Recursive feature elimination."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fsmeta.data.training_set import TrainingSet
from fsmeta.selectors.base import Ranking
from fsmeta.selectors.learner_base import LearnerSelector, order_by_score
from fsmeta.selectors.stepwise import MAX_SINGLE_STEP_SIZE, Step, SubsetTimer, get_step_size


@dataclass(eq=False, repr=False, kw_only=True)
class RecursiveEliminator(LearnerSelector):
    """Fit the learner, drop the least important columns, and repeat.

    Ties break as in scikit-learn's RFE, except in the default multi-column steps.

    Parameters
    ----------
    step : int or float, optional
        The count or fraction of the columns that an iteration drops. The default is a tenth of the remaining columns
        above 100 columns, and otherwise 1.
    learner, settings
        As in `ImportanceSelector`.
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
    Guyon, I., Weston, J., Barnhill, S. and Vapnik, V. (2002). Gene selection for cancer classification using support
    vector machines. Machine Learning 46.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from fsmeta.selectors import make
    >>> X, y = make_friedman1(500, 12, random_state=0)  # Only the columns 0 to 4 affect y.
    >>> make("tree-rfe", k=5).fit(X, y).get_support(indices=True).tolist()
    [0, 1, 2, 3, 4]
    """

    step: Step = None

    def _rank_nonconstant(self, training_set: TrainingSet, columns: np.ndarray, counts: Sequence[int]) -> Ranking:
        trainer, owner = self._make_full_trainer(training_set), training_set.encoding.owner
        timer, smallest = SubsetTimer(counts, growing=False), min(counts, default=1)
        remaining = columns
        dropped: list[np.ndarray] = []
        while True:
            indices = training_set.encoding.get_encoded_indices(remaining)
            scores = np.bincount(owner[indices], trainer.fit(indices).compute_importances(power=2), training_set.width)
            if self.step is None and len(remaining) > MAX_SINGLE_STEP_SIZE:
                order = order_by_score(training_set, scores, self._seed)
                order = order[np.isin(order, remaining)]
            else:
                order = remaining[np.argsort(scores[remaining], kind="stable")[::-1]]
            size = len(remaining) - get_step_size(self.step, len(remaining), len(columns))
            timer.record_size(size, len(columns))
            if size <= smallest:
                picks = np.concatenate([order, *reversed(dropped)])
                return timer.attach_timings(Ranking.by_picks(picks, training_set.width))
            remaining = np.sort(order[:size])
            dropped.append(order[size:])
