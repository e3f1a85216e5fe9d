"""Adapter from scikit-learn selectors to the Selector interface."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.feature_selection import (
    SelectFromModel,
    SelectKBest,
    SequentialFeatureSelector,
    chi2,
    f_classif,
    mutual_info_classif,
)
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from fsmeta.data.training_set import TrainingSet
from fsmeta.exceptions import InputError
from fsmeta.registry import Capabilities, NestedParamsMixin, is_plugin, resolve_formulas
from fsmeta.registry.capabilities import inspect_capabilities
from fsmeta.registry.plugins import load_plugin
from fsmeta.selectors.base import Ranking, Selector
from fsmeta.selectors.catalogue import registry
from fsmeta.selectors.learner_base import LEARNERS
from fsmeta.selectors.matrices import compute_unscaled_matrix, reduce_max_by_column

SIZE_PARAMETERS = ("k", "n_features_to_select", "n_selected_features", "n_features")
INNER_FOLDS = 5


@dataclass(eq=False, repr=False, kw_only=True)
class SelectorAdapter(NestedParamsMixin, Selector):
    """Wraps the scikit-learn selector named `selector` and fits it on imputed, one-hot, unscaled columns.

    A selector with a size parameter is fitted per size. Any other picks its own size, with `k` as an upper bound.
    """

    selector: str = "sklearn.feature_selection:SelectKBest"
    settings: dict[str, Any] | None = None

    @property
    def picks_own_size(self) -> bool:  # type: ignore[override]
        estimator = self._build_estimator(1, 1)
        return hasattr(estimator, "get_support") and self._find_size_parameter(estimator) is None

    @property
    def nests(self) -> bool:  # type: ignore[override]
        estimator = self._build_estimator(1, 1)
        return self._find_size_parameter(estimator) is None or type(estimator) is SelectKBest

    def get_capabilities(self) -> Capabilities:
        tasks, supports_weights = inspect_capabilities(self._build_estimator(1, 1))
        inner, score_function = ((self.settings or {}).get(name) for name in ("estimator", "score_func"))
        if inner is not None:
            learner = LEARNERS.get_capabilities(inner) if isinstance(inner, str) else inspect_capabilities(inner)
            supports_weights &= learner.supports_weights
            if "regression" not in learner.tasks:  # A regressor can also fit class codes.
                tasks = ("classification",)
        if isinstance(score_function, str) and is_plugin(score_function):
            score_function = load_plugin(score_function)
        if score_function in (chi2, f_classif, mutual_info_classif):
            tasks = ("classification",)
        return Capabilities(tasks, supports_weights)

    def _get_label(self) -> str:
        return repr(self.selector) + (" with these settings" if self.settings else "")

    def _get_model_task(self) -> str | None:
        inner = (self.settings or {}).get("estimator")
        return None if inner is None or isinstance(inner, str) else inspect_capabilities(inner).tasks[0]

    def _rank(self, sample: TrainingSet, counts: Sequence[int]) -> Ranking:
        X = sample.get_or_compute(compute_unscaled_matrix)
        estimator = self._build_estimator(len(X), X.shape[1], sample.task.name)
        if getattr(estimator, "score_func", None) is f_classif:  # The default.
            estimator.set_params(score_func=sample.task.get_f_test())
        if get_tags(estimator).input_tags.positive_only or getattr(estimator, "score_func", None) is chi2:
            X = X - np.minimum(X.min(axis=0), 0)
        if "cv" in estimator.get_params(deep=False) and (sample.groups is not None or sample.times is not None):
            folds = estimator.cv if isinstance(estimator.cv, int) else INNER_FOLDS
            estimator.set_params(cv=sample.splits(folds, self._seed))
        size = self._find_size_parameter(estimator)
        if size is None:
            return self._fit_ranking(estimator, X, sample)
        count = max(counts)
        if count >= X.shape[1] and isinstance(estimator, SequentialFeatureSelector):  # It rejects the full set.
            return Ranking.by_score(np.ones(sample.width), self._seed)
        while True:
            ranking = self._fit_ranking(clone(estimator).set_params(**{size: count}), X, sample)
            # Dummies of one column count once, so `count` may have to be increased.
            deficit = max(counts) - (ranking.own_size or 0)
            if deficit <= 0 or X.shape[1] == sample.width or count + deficit >= X.shape[1]:
                return ranking if X.shape[1] == sample.width and deficit > 0 else Ranking(ranking.order, ranking.scores)
            count += deficit

    def _fit_ranking(self, estimator: Any, X: np.ndarray, training_set: TrainingSet) -> Ranking:
        groups = training_set.groups
        fit_params = {"groups": groups} if groups is not None and has_fit_parameter(estimator, "groups") else {}
        if training_set.sample_weight is not None:
            fit_params["sample_weight"] = training_set.sample_weight.copy()
        with (
            warnings.catch_warnings(),
            np.errstate(divide="ignore", invalid="ignore"),
            config_context(enable_metadata_routing=False),
        ):
            warnings.filterwarnings("ignore", "(?s)Features .* are constant")  # Constant columns are ranked last.
            estimator.fit(X.copy(), training_set.y.copy(), **fit_params)  # Other selectors share the original arrays.
        scores = _get_scores(estimator, X.shape[1])
        if not hasattr(estimator, "get_support"):
            if scores is None:
                raise InputError(f"{self.selector} needs `get_support`, or `scores_` with a number for each column.")
            return Ranking.by_score(reduce_max_by_column(training_set, scores), self._seed)
        support = np.zeros(X.shape[1])
        support[estimator.get_support()] = 1
        selected = reduce_max_by_column(training_set, support) > 0
        column_scores = reduce_max_by_column(training_set, support if scores is None else scores)
        ranking = Ranking.by_score(column_scores, self._seed)
        order = ranking.order[np.argsort(~selected[ranking.order], kind="stable")]
        return Ranking(order, ranking.scores, int(selected.sum()))

    def _build_estimator(self, n_rows: int, width: int, task_name: str = "classification") -> Any:
        settings = resolve_formulas(self.settings or {}, n_rows, width)
        for name, value in settings.items():  # A study file specifies estimators and functions by name.
            if name == "estimator" and isinstance(value, str):
                settings[name] = LEARNERS.make_estimator(value, self._seed, {}, task_name)
            elif isinstance(value, str) and is_plugin(value):
                settings[name] = load_plugin(value)
        return registry.make_estimator(self.selector, self._seed, settings)

    def _check_settings(self) -> None:
        self._build_estimator(1, 1)

    def _find_size_parameter(self, estimator: Any) -> str | None:
        names = ("max_features",) if isinstance(estimator, SelectFromModel) else SIZE_PARAMETERS
        unset = estimator.get_params(deep=False).keys() - (self.settings or {}).keys()
        return next((name for name in names if name in unset), None)


def _get_scores(fitted: Any, width: int) -> np.ndarray | None:
    for name, sign in (("scores_", 1), ("feature_importances_", 1), ("variances_", 1), ("ranking_", -1)):
        if np.shape(getattr(fitted, name, ())) == (width,):
            return np.nan_to_num(sign * np.asarray(getattr(fitted, name), dtype=np.float64), nan=0.0)
    weights = getattr(getattr(fitted, "estimator_", None), "coef_", ())
    if np.shape(weights)[-1:] == (width,):
        return np.abs(np.atleast_2d(weights)).sum(axis=0)
    return _get_scores(fitted.estimator_, width) if hasattr(fitted, "estimator_") else None
