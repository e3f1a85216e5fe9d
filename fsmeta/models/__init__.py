"""Classifiers, regressors and survival models by name."""

from typing import Any

from fsmeta.models.catalogue import registry
from fsmeta.registry import has_shape_formulas
lazy from fsmeta.models.shape_dependent import ShapeDependentClassifier, ShapeDependentRegressor


def make(name: str, task: str = "auto", *, random_state: int | None = 0, **settings: Any) -> Any:
    """Make an unfitted scikit-learn estimator, which expects encoded columns.

    Parameters
    ----------
    name : str
        A name from `fsmeta list models`, `module:Class` or `path.py:Class`.
    task : {"auto", "classification", "regression", "survival"}, default="auto"
        "auto" means "classification", unless the model is for another task only, as `linear` and `cox` are.
    random_state : int or None, default=0
        The seed of a model that takes one.
    **settings
        Parameters of the estimator. A value such as `n_neighbors="M/4"` is evaluated at each fit, for M training
        rows and N columns.

    Returns
    -------
    estimator

    Examples
    --------
    >>> from fsmeta.models import make
    >>> make("knn", task="regression", n_neighbors=3)
    KNeighborsRegressor(n_neighbors=3)
    """
    if task == "auto":
        task = registry.get_capabilities(name, settings).tasks[0]
    registry.check_support(name, task, settings=settings)
    if has_shape_formulas({**registry.get_entry(name).settings, **settings}):
        wrapper = ShapeDependentRegressor if task == "regression" else ShapeDependentClassifier
        return wrapper(name, random_state=random_state).set_params(**settings)
    return registry.make_estimator(name, random_state, settings, task)
