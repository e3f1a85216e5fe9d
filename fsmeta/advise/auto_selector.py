"""The recommender as a scikit-learn selector."""

import os
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import validate_data

from fsmeta.advise.recommender import recommend
from fsmeta.advise.request import Request
from fsmeta.exceptions import InputError
from fsmeta.io.options import ReadOptions
from fsmeta.selectors.base import BaseColumnSelector


class AutoSelector(BaseColumnSelector):
    """Select the columns that `fsmeta.recommend` advises for one model.

    If selection is unlikely to help, only excluded columns, such as identifiers and constants, are dropped. It fits
    the model only to choose columns and measures no scores, so that it stays cheap inside a search.

    Parameters
    ----------
    model : str or estimator
        A model's name, or any scikit-learn estimator or Pipeline.
    task, goal, metric, tolerance, fdr, cv, budget, keep, meta_model, n_jobs, random_state
        As for `fsmeta.recommend`.

    Attributes
    ----------
    support_ : ndarray of bool
        The mask of the selected columns.
    recommendation_ : Recommendation
        The full answer. It holds no training rows.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from fsmeta import AutoSelector
    >>> X, y = make_classification(300, 30, n_informative=2, n_redundant=0, shuffle=False, random_state=0)
    >>> AutoSelector("knn").fit(X, y).get_support(indices=True).tolist()
    [0, 1]
    """

    def __init__(
        self,
        model: Any = "knn",
        *,
        task: str = ReadOptions.task,
        goal: str = Request.goal,
        metric: Any = None,
        tolerance: float | None = None,
        fdr: float = Request.fdr,
        cv: Any = None,
        budget: float | str | None = None,
        keep: tuple[str, ...] = (),
        meta_model: str | os.PathLike[str] | None = None,
        n_jobs: int | None = Request.n_jobs,
        random_state: Any = Request.random_state,
    ) -> None:
        self.model = model
        self.task = task
        self.goal = goal
        self.metric = metric
        self.tolerance = tolerance
        self.fdr = fdr
        self.cv = cv
        self.budget = budget
        self.keep = keep
        self.meta_model = meta_model
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None) -> Self:
        """Select columns. The arguments are those of `fsmeta.recommend`."""
        if self.model is None or isinstance(self.model, list | tuple):
            raise InputError(f"model must be one model name or scikit-learn estimator; got {self.model!r}.")
        if y is None:
            raise InputError("AutoSelector requires y to be passed, but the target y is None.")
        parameters = self.get_params(deep=False) | {"random_state": self._seed, "measure": False}
        self.recommendation_ = recommend(X, y, sample_weight=sample_weight, groups=groups, times=times, **parameters)
        validate_data(self, X, skip_check_array=True)
        dataset, selected = self.recommendation_.dataset, self.recommendation_.primary_advice.columns
        assert dataset.source_columns is not None
        self.support_ = np.zeros(self.n_features_in_, dtype=bool)
        self.support_[dataset.source_columns[np.isin(dataset.columns.names, selected)]] = True
        return self
