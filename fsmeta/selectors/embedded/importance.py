"""Ranking by the feature importances of one fitted learner."""

from collections.abc import Sequence

import numpy as np

from fsmeta.data.training_set import TrainingSet
from fsmeta.selectors.base import Ranking
from fsmeta.selectors.learner_base import LearnerSelector, order_by_score
from fsmeta.selectors.matrices import sum_by_column


class ImportanceSelector(LearnerSelector):
    """Rank columns by the importances or coefficients of one fitted learner.

    Parameters
    ----------
    learner : str or estimator, default="forest"
        A model's name, a plug-in reference, or a scikit-learn classifier or regressor, which is cloned.
    settings : dict, optional
        Parameters of the learner. `set_params` and `selectors.make` also take them as keywords.
    k, task, random_state
        As in `Selector`.

    Attributes
    ----------
    scores_ : ndarray of float
        The importances, or the absolute coefficients summed over classes.
    support_, order_, task_
        As in `Selector`.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from fsmeta.selectors import make
    >>> X, y = make_friedman1(500, 12, random_state=0)  # Only the columns 0 to 4 affect y.
    >>> make("forest", k=5, n_estimators=20).fit(X, y).get_support(indices=True).tolist()
    [0, 1, 2, 3, 4]
    """

    def _rank_nonconstant(self, training_set: TrainingSet, columns: np.ndarray, counts: Sequence[int]) -> Ranking:
        fitted = self._make_full_trainer(training_set).fit(np.arange(training_set.encoded.shape[1]))
        scores = sum_by_column(training_set, fitted.compute_importances(power=1))
        return Ranking(order_by_score(training_set, scores, self._seed), scores)
