"""The advised selector as a step of a scikit-learn pipeline."""

import json
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import validate_data

from fsmeta.advise.candidates import select_candidate_subsets
from fsmeta.data.training_set import TrainingSet
from fsmeta.exceptions import FsmetaWarning
from fsmeta.meta.portfolio import Candidate
from fsmeta.selectors.base import BaseColumnSelector
from fsmeta.selectors.fit_input import make_training_set


class AdvisedSelector(BaseColumnSelector):
    """Run a selector through the code that selected the advised columns.

    Parameters
    ----------
    selector : str
        A selector's name, or "own-importance" for elimination by the importances of `estimator`.
    size : int or str
        The number of columns to select, or "auto" for a selector that picks its own.
    task : {"classification", "regression"}
    settings : dict, optional
        The selector's settings.
    estimator : estimator, optional
    retained : sequence of int
        The indices of the columns that are withheld from the selector, and kept beside its choice.
    random_state : int
    """

    def __init__(
        self,
        selector: str,
        size: int | str,
        *,
        task: str,
        settings: Mapping[str, Any] | None = None,
        estimator: Any = None,
        retained: Sequence[int] = (),
        random_state: int = 0,
    ) -> None:
        self.selector = selector
        self.size = size
        self.task = task
        self.settings = settings
        self.estimator = estimator
        self.retained = retained
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None) -> Self:
        """Select columns. `groups` are integer codes, `times` are numbers, and `sample_weight` is positive."""
        full_set = make_training_set(X, y, groups, sample_weight, self.task)
        validate_data(self, X, skip_check_array=True)
        rows = full_set.rows._replace(groups=full_set.groups if groups is None else groups, times=times)
        others = np.delete(np.arange(full_set.width), list(self.retained))
        training_set = TrainingSet(full_set.columns.take_columns(others), rows, full_set.task)
        candidate = Candidate(self.selector, str(self.size), json.dumps(self.settings or {}, sort_keys=True))
        (subset,) = select_candidate_subsets([candidate], training_set, self.estimator, self.random_state)
        self.support_ = ~np.isin(np.arange(full_set.width), np.delete(others, subset))
        if not self.support_.any():
            message = f"{self.selector} selected no column from these rows, so the model is fitted on all columns."
            warnings.warn(message, FsmetaWarning, stacklevel=2)
            self.support_[:] = True
        return self
