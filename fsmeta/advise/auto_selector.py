"""The recommender as a scikit-learn selector."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import validate_data

from fsmeta.advise.recommender import recommend
from fsmeta.advise.request import Request
from fsmeta.exceptions import InputError
from fsmeta.io.column_names import find_columns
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
    task, goal, metric, tolerance, fdr, cv, budget, meta_model, n_jobs, scheduler, random_state
        As for `fsmeta.recommend`.
    k, require, feature_groups, costs, max_cost, max_correlation, adjust, exposure, gap
        The constraints of `fsmeta.recommend`. `exposure` is the name of a column.
    times : str or False, optional
        The time column, or False to infer no time order, unless `fit` is given `times`.
    keep : sequence of str
        Columns that are never excluded, and are passed on beside the advised ones, as `fsmeta select` writes them.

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
        k: int | float | None = None,
        require: Sequence[str] = (),
        feature_groups: Mapping[str, Sequence[str]] | None = None,
        costs: Mapping[str, float] | None = None,
        max_cost: float | None = None,
        max_correlation: float | None = None,
        adjust: Sequence[str] = (),
        exposure: str | None = None,
        gap: int | str | None = None,
        times: Any = None,
        cv: Any = None,
        budget: float | str | None = None,
        keep: tuple[str, ...] = (),
        meta_model: str | os.PathLike[str] | None = None,
        n_jobs: int | None = Request.n_jobs,
        scheduler: str | None = None,
        random_state: Any = Request.random_state,
    ) -> None:
        self.model = model
        self.task = task
        self.goal = goal
        self.metric = metric
        self.tolerance = tolerance
        self.fdr = fdr
        self.k = k
        self.require = require
        self.feature_groups = feature_groups
        self.costs = costs
        self.max_cost = max_cost
        self.max_correlation = max_correlation
        self.adjust = adjust
        self.exposure = exposure
        self.gap = gap
        self.times = times
        self.cv = cv
        self.budget = budget
        self.keep = keep
        self.meta_model = meta_model
        self.n_jobs = n_jobs
        self.scheduler = scheduler
        self.random_state = random_state

    def fit(self, X: Any, y: Any, *, sample_weight: Any = None, groups: Any = None, times: Any = None) -> Self:
        """Select columns. The arguments are those of `fsmeta.recommend`."""
        if self.model is None or isinstance(self.model, list | tuple):
            raise InputError(f"model must be one model name or scikit-learn estimator; got {self.model!r}.")
        if y is None:
            raise InputError("AutoSelector requires y to be passed, but the target y is None.")
        parameters = self.get_params(deep=False) | {"random_state": self._seed, "measure": False}
        parameters |= {} if times is None else {"times": times}
        self.recommendation_ = recommend(X, y, sample_weight=sample_weight, groups=groups, **parameters)
        validate_data(self, X, skip_check_array=True)
        dataset, selected = self.recommendation_.dataset, self.recommendation_.primary_advice.columns
        names = list(dataset.roles)
        self.support_ = np.isin(names, [*selected, *find_columns(ReadOptions(keep=self.keep).keep, names)])
        return self
