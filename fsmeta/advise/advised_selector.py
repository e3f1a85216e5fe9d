"""The advised selector as a step of a scikit-learn pipeline."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import validate_data

from fsmeta.advise.search.paths import select_columns
from fsmeta.advise.strategies.relevant import compute_relevance
from fsmeta.data.column_space import ColumnSpace
from fsmeta.data.parsing.features import parse_kept_dates
from fsmeta.data.source_view import SourceView, convert_container
from fsmeta.data.training_set import TrainingSet
from fsmeta.exceptions import FsmetaWarning
from fsmeta.io.sparse_table import SparseTable
from fsmeta.selectors.base import BaseColumnSelector
from fsmeta.selectors.fit_input import make_training_set


class AdvisedSelector(BaseColumnSelector):
    """Run a selector through the code that selected the advised columns, within the same constraints.

    Parameters
    ----------
    selector : str
        A selector's name, or "own-importance" for elimination by the importances of `estimator`.
    size : str
        The number of columns to select, or "auto" for a selector that picks its own.
    space : ColumnSpace
        The columns of `X`, and the constraints on them.
    task : str
    settings : dict, optional
        The selector's settings.
    estimator : estimator, optional
    conversions : dict, optional
        The arguments of `convert_columns` with which the selector reads `X`. `transform` converts nothing.
    has_exposure : bool
        Whether the weights are exposures.
    random_state : int
    """

    def __init__(
        self,
        selector: str,
        size: str,
        space: ColumnSpace,
        *,
        task: str,
        settings: Mapping[str, Any] | None = None,
        estimator: Any = None,
        conversions: Mapping[str, Any] | None = None,
        has_exposure: bool = False,
        random_state: int = 0,
    ) -> None:
        self.selector = selector
        self.size = size
        self.space = space
        self.task = task
        self.settings = settings
        self.estimator = estimator
        self.conversions = conversions
        self.has_exposure = has_exposure
        self.random_state = random_state

    def fit(self, X: Any, y: Any, *, sample_weight: Any = None, groups: Any = None, times: Any = None) -> Self:
        """Select columns. `groups` are integer codes, `times` are numbers, and `sample_weight` is positive."""
        validate_data(self, X, skip_check_array=True)
        converted = (
            SparseTable.from_container(X) if sparse.issparse(X) else convert_columns(X, **self.conversions or {})
        )
        parsed = make_training_set(converted, y, groups, sample_weight, self.task)
        table = convert_container(X, getattr(self.estimator, "container", "pandas"))
        source = SourceView.from_containers(
            table, np.arange(X.shape[0]), np.arange(parsed.width), np.asarray(y), groups
        )
        rows = parsed.rows._replace(groups=parsed.groups if groups is None else groups, times=times)
        train, settings = TrainingSet(replace(parsed.columns, source=source), rows, parsed.task), self.settings or {}
        if "fdr" in settings:
            arguments = settings["fdr"], self.random_state, self.has_exposure
            subset = compute_relevance(train, self.space, *arguments, resample_count=0).subset
        else:
            subset = select_columns(
                self.selector, self.size, settings, train, self.estimator, self.space, self.random_state
            )
        if not len(subset):
            subset = self.space.take_prefix(np.arange(train.width), train.width, train)
            message = f"{self.selector} selected no column from these rows, so the model gets all that it may have."
            warnings.warn(message, FsmetaWarning, stacklevel=2)
        self.support_ = np.isin(np.arange(train.width), subset)
        return self


def convert_columns(
    frame: pd.DataFrame,
    categorical: Sequence[str] = (),
    dates: Sequence[str] = (),
    sentinels: Mapping[str, list[float]] | None = None,
) -> pd.DataFrame:
    """Return a copy with `categorical` made nominal, date strings in `dates` as timestamps, and no `sentinels`."""
    frame, dtypes = frame.copy(deep=False), dict(zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True))
    names = [name for name in categorical if not isinstance(dtypes[name], pd.StringDtype | pd.CategoricalDtype)]
    if names:  # `astype` with a mapping would copy every column separately.
        frame = pd.concat([frame.drop(columns=names), frame[names].astype("category")], axis=1)[frame.columns]
    for name, codes in (sentinels or {}).items():
        frame[name] = frame[name].mask(frame[name].isin(codes))
    parse_kept_dates(frame, set(dates), date_order=None)
    return frame
