"""The task types that an estimator supports, and whether it takes sample weights."""

from collections.abc import Iterable
from typing import Any, NamedTuple

lazy from sklearn.base import RegressorMixin, is_regressor
lazy from sklearn.feature_selection import RFE, SelectFromModel
lazy from sklearn.pipeline import Pipeline
lazy from sklearn.utils.validation import has_fit_parameter

CLASSIFICATION_ONLY, REGRESSION_ONLY, SURVIVAL_ONLY = ("classification",), ("regression",), ("survival",)
ALL_TASKS = (*CLASSIFICATION_ONLY, *REGRESSION_ONLY, *SURVIVAL_ONLY)
_SURVIVAL_MIXINS = ("SurvivalMixin", "SurvivalAnalysisMixin")  # Those of fsmeta and of scikit-survival.


class Capabilities(NamedTuple):
    tasks: tuple[str, ...] = CLASSIFICATION_ONLY
    supports_weights: bool = False

    def is_sufficient(self, task_name: str, has_weights: bool) -> bool:
        return task_name in self.tasks and (self.supports_weights or not has_weights)


def intersect_capabilities(components: Iterable[Capabilities]) -> Capabilities:
    """Return what all `components` support."""
    task_lists, weight_flags = zip(*components, strict=True)
    return Capabilities(
        tuple(task for task in ALL_TASKS if all(task in each for each in task_lists)), all(weight_flags)
    )


def inspect_capabilities(estimator: Any) -> Capabilities:
    """Read the attributes `tasks` and `supports_weights` of an estimator or its class, or else infer them."""
    if isinstance(estimator, Pipeline):
        return inspect_capabilities(estimator.steps[-1][1])
    if isinstance(estimator, type):
        estimator_class, is_regression = estimator, issubclass(estimator, RegressorMixin)
    else:
        estimator_class, is_regression = (
            type(estimator),
            hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator),
        )
    if estimator_class.__module__.startswith("sklearn.feature_selection."):
        tasks: tuple[str, ...] = ALL_TASKS
    elif any(cls.__name__ in _SURVIVAL_MIXINS for cls in estimator_class.__mro__):
        tasks = SURVIVAL_ONLY
    else:
        tasks = REGRESSION_ONLY if is_regression else CLASSIFICATION_ONLY
    # RFE and SelectFromModel forward keyword arguments to the `fit` of their estimator.
    takes_weights = estimator_class in (RFE, SelectFromModel) or has_fit_parameter(estimator, "sample_weight")
    return Capabilities(
        tuple(getattr(estimator, "tasks", tasks)), getattr(estimator, "supports_weights", takes_weights)
    )
