"""Base class and learner registry for selectors that fit a model."""

import warnings
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone

from fsmeta.data.tasks import Task
from fsmeta.data.training_set import TrainingSet
from fsmeta.exceptions import InputError, make_unknown_name_error
from fsmeta.models.catalogue import MODELS, make_model_entry
from fsmeta.registry import Capabilities, NestedParamsMixin, Registry, RegistryEntry, resolve_formulas
from fsmeta.registry.capabilities import inspect_capabilities
from fsmeta.selectors.base import Ranking, Selector
from fsmeta.selectors.matrices import compute_target_association, compute_weighted_matrix
from fsmeta.selectors.subset_trainer import SubsetTrainer

_FAST_BOOSTING = {
    "n_estimators": 20,
    "learning_rate": 0.2,
    "num_leaves": 8,
    "max_bin": 31,
    "min_child_samples": 5,
    "reg_lambda": 1.0,
    "colsample_bytree": 0.5,
    "importance_type": "gain",
}

# A change here changes selector results: increment their versions in catalogue.py.
LEARNERS = Registry(
    "learner",
    {
        **MODELS,
        "adaboost": make_model_entry(
            "sklearn.ensemble:AdaBoostClassifier", "sklearn.ensemble:AdaBoostRegressor", "AdaBoost with 50 trees"
        ),
        "tree": make_model_entry(
            "sklearn.tree:DecisionTreeClassifier", "sklearn.tree:DecisionTreeRegressor", "A fully grown decision tree"
        ),
        "perceptron": RegistryEntry("sklearn.linear_model:Perceptron", "Perceptron", supports_weights=True),
        "linear-svm": make_model_entry(
            "sklearn.svm:LinearSVC", "fsmeta.models.standardized:StandardizedLinearSVR", "Linear support vector machine"
        ),
        "extra-trees": make_model_entry(
            "fsmeta.selectors.extra_trees:ExtraTreesImportance",
            "fsmeta.selectors.extra_trees:ExtraTreesRegressionImportance",
            "Importances of extremely randomized trees",
        ),
        "lightgbm": replace(MODELS["lightgbm"], settings={**MODELS["lightgbm"].settings, **_FAST_BOOSTING}),
    },
    group="fsmeta.models",
)


@dataclass(eq=False, repr=False, kw_only=True)
class LearnerSelector(NestedParamsMixin, Selector):
    """A model-based selector. `k`, `task` and `random_state` are as in `Selector`.

    Parameters
    ----------
    learner : str or estimator, default="forest"
        A model's name, a plug-in spec, or a scikit-learn classifier or regressor, which is cloned.
    settings : dict, optional
        Parameters of the learner. `set_params` and `selectors.make` also take them as keywords.
    """

    learner: Any = "forest"
    settings: dict[str, Any] | None = None

    @abstractmethod
    def _rank_nonconstant(self, training_set: TrainingSet, columns: np.ndarray, counts: Sequence[int]) -> Ranking:
        """Rank as `_rank` does, given the non-empty indices `columns` of the non-constant columns."""

    def _rank(self, sample: TrainingSet, counts: Sequence[int]) -> Ranking:
        if sample.has_constant_target or sample.constant.all():
            return Ranking.by_score(np.zeros(sample.width), self._seed, 0 if self.picks_own_size else None)
        with warnings.catch_warnings(), config_context(assume_finite=True, enable_metadata_routing=False):
            # Warnings about convergence or the data would repeat for each of thousands of fits. Deprecations propagate.
            warnings.simplefilter("ignore", UserWarning)
            warnings.simplefilter("ignore", RuntimeWarning)
            return self._rank_nonconstant(sample, np.flatnonzero(~sample.constant), counts)

    def get_capabilities(self) -> Capabilities:
        if isinstance(self.learner, str):
            return LEARNERS.get_capabilities(self.learner, self.settings)
        if isinstance(self.learner, type) or not hasattr(self.learner, "get_params"):
            raise InputError(f"learner must be a model's name or an estimator instance, not {self.learner!r}.")
        return inspect_capabilities(self.learner)

    def _get_label(self) -> str:
        learner = self.learner if isinstance(self.learner, str) else type(self.learner).__name__
        return f"{type(self).__name__} with the learner {learner!r}"

    def _get_model_task(self) -> str | None:
        tasks = () if isinstance(self.learner, str) else self.get_capabilities().tasks
        return tasks[0] if len(tasks) == 1 else None

    def _make_trainer(
        self, task: Task, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None, seed: int
    ) -> SubsetTrainer:
        defaults = LEARNERS.get_entry(self.learner).settings if isinstance(self.learner, str) else {}
        factory = partial(self._make_learner, task.name, seed)
        return SubsetTrainer(factory, {**defaults, **(self.settings or {})}, X, y, sample_weight)

    def _make_full_trainer(self, training_set: TrainingSet) -> SubsetTrainer:
        """Make a trainer for all rows and encoded columns."""
        X = training_set.get_or_compute(compute_weighted_matrix)
        return self._make_trainer(training_set.task, X, training_set.y, training_set.sample_weight, self._seed)

    def _make_learner(self, task_name: str, seed: int, settings: Mapping[str, Any]) -> Any:
        if isinstance(self.learner, str):
            return LEARNERS.make_estimator(self.learner, seed, settings, task_name)
        params = self.learner.get_params()
        if unknown := settings.keys() - params.keys():
            raise make_unknown_name_error(f"{type(self.learner).__name__} setting", min(unknown), params)
        seeds = {key: seed for key in params if key.rpartition("__")[2] == "random_state" and params[key] is None}
        return clone(self.learner).set_params(**{**seeds, **settings})

    def _check_settings(self) -> None:
        tasks = self.get_capabilities().tasks
        settings = resolve_formulas(self.settings or {}, 1, 1)
        for task_name in tasks[:-1]:  # The task is not known yet, so a setting need only exist for one task type.
            with suppress(InputError):
                self._make_learner(task_name, 0, settings)
                return
        self._make_learner(tasks[-1], 0, settings)


def order_by_score(training_set: TrainingSet, scores: np.ndarray, seed: int) -> np.ndarray:
    """Order all columns by descending score. Break ties (such as columns unused by a tree) univariately."""
    order = Ranking.by_score(training_set.get_or_compute(compute_target_association), seed).order
    return order[np.argsort(-scores[order], kind="stable")]
