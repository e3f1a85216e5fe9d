"""Selector base classes: input validation, subset sizes, tie-breaking and constant columns."""

import json
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from fsmeta.data.dependence.group_screening import score_group_noise, screen_group_columns
from fsmeta.data.screening import BLOCK_CELLS, iter_column_blocks, order_by_screening, take_dense_block
from fsmeta.data.training_set import TrainingSet
from fsmeta.exceptions import InputError
from fsmeta.registry import SURVIVAL_ONLY, Capabilities, has_shape_formulas, resolve_formulas
from fsmeta.selectors.catalogue import registry
from fsmeta.selectors.fit_input import make_training_set
from fsmeta.selectors.sizes import Size, resolve_size

DEFAULT_FRACTION = 0.5
MIN_SCREENED_COLUMNS, MAX_SCREENED_ROWS = 500, 20_000  # Of the dense block that a selector gets from sparse input.


@dataclass(frozen=True, eq=False)
class Ranking:
    """A feature ranking: the subset of size k is the first k columns of `order`.

    Parameters
    ----------
    order : ndarray of int
        All column indices, best first.
    scores : ndarray of float
        The score of each column; higher is better.
    own_size : int, optional
        The subset size, for a selector that determines its own.
    spare_seconds : mapping, optional
        For each requested count, the seconds of the ranking time that only other counts needed.

    Examples
    --------
    >>> import numpy as np
    >>> from fsmeta.selectors import Ranking
    >>> Ranking.by_score(np.array([0.1, 0.9, 0.5]), seed=0).get_subset(2).tolist()
    [1, 2]
    """

    order: np.ndarray
    scores: np.ndarray  # By column; higher is better.
    own_size: int | None = None  # Set by selectors that determine their own subset size.
    # Per requested count: the seconds of the ranking time that only other counts needed.
    spare_seconds: Mapping[int, float] = field(default_factory=dict)

    @classmethod
    def by_score(cls, scores: np.ndarray, seed: int, own_size: int | None = None) -> Ranking:
        """Rank by descending score. Break ties with a seeded permutation to avoid positional bias."""
        shuffled = _make_permutation(seed, len(scores))
        return cls(shuffled[np.argsort(-scores[shuffled], kind="stable")], scores, own_size)

    @classmethod
    def by_picks(cls, picks: Sequence[int] | np.ndarray, width: int, own_size: int | None = None) -> Ranking:
        """Score the `picks` in descending steps from 1, and the remaining columns with 0."""
        scores, indices = np.zeros(width), np.asarray(picks, dtype=np.int64)
        scores[indices] = 1 - np.arange(len(picks)) / width
        return cls(np.concatenate([indices, np.flatnonzero(scores == 0)]), scores, own_size)

    def get_subset(self, count: int) -> np.ndarray:
        """Return the sorted indices of the top `count` columns, limited to `own_size`."""
        return np.sort(self.order[: count if self.own_size is None else min(count, self.own_size)])

    def move_to_end(self, demoted: np.ndarray) -> Ranking:
        """Return a copy in which the columns of the mask `demoted` are last and score 0."""
        is_last = demoted[self.order]
        own_size = None if self.own_size is None else int(np.count_nonzero(~is_last[: self.own_size]))
        order = self.order[np.argsort(is_last, kind="stable")]
        return Ranking(order, np.where(demoted, 0.0, self.scores), own_size, self.spare_seconds)


class BaseColumnSelector(SelectorMixin, BaseEstimator):
    """A transformer that selects the columns of the mask `support_` from an array or a data frame."""

    support_: np.ndarray
    _transform_output: str | None = None  # The value given to `set_output`, for which scikit-learn has no getter.

    def set_output(self, *, transform: str | None = None) -> Self:
        """Set the container that `transform` returns: "default", "pandas" or "polars". None changes nothing."""
        if transform is not None:
            self._transform_output = transform
        return super().set_output(transform=transform)

    def __sklearn_clone__(self) -> Self:
        return super().__sklearn_clone__().set_output(transform=self._transform_output)

    def transform(self, X: Any) -> Any:
        """Return the selected columns. A data frame with non-numeric columns stays a data frame, to preserve dtypes."""
        is_uniform = _is_uniform_frame(X) and self.get_support().any()  # scikit-learn warns if nothing is kept.
        if not (is_uniform or _is_mixed_frame(X)):
            return super().transform(X)
        indices = self.get_support(indices=True).tolist()
        validate_data(self, X, skip_check_array=True, reset=False)
        container = self._transform_output or get_config()["transform_output"]
        if isinstance(X, pd.DataFrame):
            frame = X.iloc[:, indices]
            return frame.to_numpy(copy=True) if is_uniform and container == "default" else frame
        selected = X.select(indices) if hasattr(X, "column_names") else X[:, indices]  # Arrow, or else polars.
        return selected.to_pandas() if container == "pandas" else selected

    @property
    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class Selector(BaseColumnSelector):
    """Base class of selectors, which are scikit-learn transformers.

    A subclass implements `_rank`, and `__init__` if it has further parameters.

    Parameters
    ----------
    k : int, float or str, optional
        A count, a fraction or a power of the width such as "d^0.5". The default is half of the columns, unless the
        selector picks its own size; for such a selector `k` is an upper bound.
    task : {"auto", "classification", "regression", "survival"}, default="auto"
        With "auto", `fit` infers the task type from `y` by the same rule as `recommend`.
    random_state : int or None, default=0
        The seed for ties, subsamples and learners.

    Attributes
    ----------
    support_ : ndarray of bool
        The mask of the selected columns.
    scores_ : ndarray of float
        The score of each column; higher is better.
    order_ : ndarray of int
        The column indices, best first.
    task_ : str
        The task type that `fit` used.

    Examples
    --------
    >>> import numpy as np
    >>> from fsmeta.selectors import Ranking, Selector
    >>> class WidestRange(Selector):
    ...     def _rank(self, sample, counts):
    ...         return Ranking.by_score(np.ptp(sample.columns.values, axis=0), self._seed)
    >>> WidestRange(k=1).fit([[0, 10], [1, 30], [2, 20], [3, 40]], ["a", "b", "a", "b"]).order_.tolist()
    [1, 0]
    """

    picks_own_size: ClassVar[bool] = False
    nests: ClassVar[bool] = True  # Whether subsets are nested. If not, call `rank_columns` once per size.
    # A plug-in overrides these two. The catalogue declares them for the built-in selectors.
    tasks: ClassVar[tuple[str, ...]] = ("classification",)
    supports_weights: ClassVar[bool] = False
    # False for a selector that ignores the target, or whose own criterion counts groups rather than rows.
    _needs_group_screening: ClassVar[bool] = True
    _needs_surrogate_target: ClassVar[bool] = True  # False for a selector that reads a survival target itself.
    _needs_dense_input: ClassVar[bool] = True
    _is_univariate: ClassVar[bool] = False  # Whether a column's score is independent of the other columns.

    k: Size | None = field(default=None, kw_only=False)
    task: str = "auto"
    random_state: int | None = 0

    @abstractmethod
    def _rank(self, sample: TrainingSet, counts: Sequence[int]) -> Ranking:
        """Rank the columns. The order need only be right for subsets of the sizes in `counts`."""

    def _get_sort_keys(self, sample: TrainingSet, scores: np.ndarray) -> np.ndarray:
        """Return the values by which a univariate selector orders the columns."""
        return scores

    def __sklearn_clone__(self) -> Self:
        cloned = super().__sklearn_clone__()
        cloned.task = self.task  # The `__init__` of a plug-in need not have this parameter.
        return cloned

    def get_capabilities(self) -> Capabilities:
        """Return the task types that the selector supports with its settings, and whether it takes weights."""
        if name := self._find_name():
            return registry.built_in[name].capabilities
        return Capabilities(tuple(self.tasks), self.supports_weights)

    def check_support(self, task_name: str, has_weights: bool = False) -> None:
        """Raise InputError, naming the selectors that work, unless this one supports the task type and the weights."""
        tasks, supports_weights = self.get_capabilities()
        tasks += SURVIVAL_ONLY * ("regression" in tasks)  # It then ranks on the surrogate target.
        registry.check_capabilities(self._get_label(), Capabilities(tasks, supports_weights), task_name, has_weights)

    def _find_name(self) -> str | None:
        """Return the name of the built-in entry with this class and the most settings in common, if there is one."""
        return max(
            _list_names_by_path(f"{type(self).__module__}:{type(self).__qualname__}"),
            key=lambda name: sum(
                getattr(self, key, None) == value for key, value in registry.built_in[name].settings.items()
            ),
            default=None,
        )

    def _get_label(self) -> str:
        """Return the name of the selector for error messages."""
        return repr(self._find_name() or type(self).__name__)

    def _get_model_task(self) -> str | None:
        """Return the task type of an estimator instance among the parameters, which decides for an ambiguous `y`."""
        return None

    def resolve_count(self, size: Size | None, width: int) -> int:
        """Convert `size` to a column count. None means the selector's default size."""
        default = width if self.picks_own_size else DEFAULT_FRACTION
        return resolve_size(default if size is None else size, width)

    def rank_columns(self, training_set: TrainingSet, counts: Sequence[int]) -> Ranking:
        """Return one ranking that is valid for all `counts`, cached on `training_set`. `k` and `task` are ignored."""
        sizes = tuple(min(count, training_set.width) for count in counts)
        try:
            settings = json.dumps({**self.get_params(deep=False), "k": None, "task": None})
        except TypeError:  # Parameters that are not JSON-serializable cannot form a cache key.
            return _compute_ranking(training_set, _RankingKey(type(self), "", sizes, self))
        return training_set.get_or_compute(_compute_ranking, _RankingKey(type(self), settings, sizes, self))

    def fit(self, X: Any, y: Any, *, groups: Any = None, sample_weight: Any = None) -> Self:
        """Select columns.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_columns)
            It may hold text, categories and missing values.
        y : array-like of shape (n_rows,)
            Class labels, numbers, or a structured array of events and durations.
        groups : array-like of shape (n_rows,), optional
            Inner cross-validation keeps each group in one fold. A column that varies little within groups ranks last,
            unless it is significantly related to the target across or within groups.
        sample_weight : array-like of shape (n_rows,), optional
            Non-negative row weights. A selector without weight support raises InputError.

        Returns
        -------
        self
        """
        training_set = make_training_set(X, y, groups, sample_weight, self.task, self._get_model_task())
        if self.task == "auto" and training_set.task.is_regression:
            try:
                self.check_support(training_set.task.name)
            except InputError as error:
                raise InputError(f"{error} If y holds class codes, pass task='classification'.") from None
        if type(X) is np.ndarray and not hasattr(self, "feature_names_in_"):
            self.n_features_in_ = training_set.width  # `validate_data` would do only this, and slowly.
        else:
            validate_data(self, X, skip_check_array=True)
        self.n_asked_ = self.resolve_count(self.k, training_set.width)
        counts = (min(self.n_asked_, training_set.width),)
        ranking = _compute_ranking(training_set, _RankingKey(type(self), "", counts, self))
        self.scores_, self.order_, self.task_ = ranking.scores, ranking.order, training_set.task.name
        self.support_ = np.zeros(training_set.width, dtype=bool)
        self.support_[ranking.get_subset(self.n_asked_)] = True
        return self


@dataclass(frozen=True)
class _RankingKey:
    """Cache key of a ranking, which lets rank aggregation reuse the rankings of its members."""

    kind: type
    settings: str
    counts: tuple[int, ...]
    selector: Selector = field(compare=False)


@lru_cache(maxsize=8)
def _make_permutation(seed: int, length: int) -> np.ndarray:
    """Seeding a generator takes longer than sorting the scores of a narrow table."""
    return np.random.default_rng(seed).permutation(length)


@cache
def _list_names_by_path(path: str) -> list[str]:
    return [name for name, entry in registry.built_in.items() if entry.path == path]


def _compute_ranking(training_set: TrainingSet, key: _RankingKey) -> Ranking:
    selector = key.selector
    selector.check_support(training_set.task.name, training_set.sample_weight is not None)
    if training_set.is_sparse and selector._needs_dense_input and not selector._is_univariate:
        return _rank_screened_columns(training_set, key)
    if has_shape_formulas(vars(selector)):
        parameters = resolve_formulas(selector.get_params(deep=False), training_set.n_rows, training_set.width)
        selector = clone(selector).set_params(**parameters)
    if selector._needs_surrogate_target:
        training_set = training_set.get_or_compute(_make_surrogate_set) or training_set
    screened = training_set
    if selector._needs_group_screening and training_set.rows.groups is not None:
        screened = screen_group_columns(training_set)
    is_blockwise = screened.is_sparse and selector._is_univariate
    ranking = _rank_by_blocks(screened, selector) if is_blockwise else selector._rank(screened, list(key.counts))
    if screened.constant.any():
        ranking = ranking.move_to_end(screened.constant)
    if screened is training_set:
        return ranking
    # Sort the screened columns by their z-scores. Constant columns have NaN, which sorts last.
    keys = np.where(screened.constant, -training_set.get_or_compute(score_group_noise), -np.inf)
    return replace(ranking, order=ranking.order[keys[ranking.order].argsort(kind="stable")])


def _rank_by_blocks(training_set: TrainingSet, selector: Selector) -> Ranking:
    """Return the ranking of a dense copy of the sparse columns, without making the copy."""
    scores, keys = np.zeros((2, training_set.width))
    for columns in iter_column_blocks(np.flatnonzero(~training_set.constant), training_set.n_rows):
        block = take_dense_block(training_set, columns)
        scores[columns] = selector._rank(block, [len(columns)]).scores
        keys[columns] = selector._get_sort_keys(block, scores[columns])
    return Ranking(Ranking.by_score(keys, selector._seed).order, scores)


def _rank_screened_columns(training_set: TrainingSet, key: _RankingKey) -> Ranking:
    """Rank a dense block of the leading sparse columns. The others follow in screening order, and score 0."""
    order = np.concatenate([training_set.get_or_compute(order_by_screening), np.flatnonzero(training_set.constant)])
    rows = training_set.task.subsample_indices(training_set.y, MAX_SCREENED_ROWS, key.selector._seed)
    columns = np.sort(order[: max(BLOCK_CELLS // len(rows), MIN_SCREENED_COLUMNS)])
    counts = tuple(sorted({min(count, len(columns)) for count in key.counts}))
    ranking = _compute_ranking(take_dense_block(training_set.take_rows(rows), columns), replace(key, counts=counts))
    scores = np.zeros(training_set.width)
    order[: len(columns)], scores[columns] = columns[ranking.order], ranking.scores
    own_size = ranking.own_size if key.selector.picks_own_size or max(key.counts) <= len(columns) else None
    return Ranking(order, scores, own_size)


def _make_surrogate_set(training_set: TrainingSet) -> TrainingSet | None:
    """Return the rows with the task's surrogate target, or None if that is the target itself."""
    rows, task = training_set.task.make_surrogate(training_set.rows)
    return None if task is training_set.task else training_set.replace_rows(rows, task)


def _is_uniform_frame(X: Any) -> bool:
    """Check for a single numeric dtype. scikit-learn would validate and copy the dropped columns too."""
    types = set(X.dtypes.tolist()) if isinstance(X, pd.DataFrame) and len(X) else ()
    return len(types) == 1 and all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in types)


def _is_mixed_frame(X: Any) -> bool:
    if isinstance(X, pd.DataFrame):
        return any(dtype.kind not in "biuf" for dtype in X.dtypes.tolist())
    return hasattr(X, "schema") and _is_mixed_frame(X.slice(0, 0).to_pandas())
