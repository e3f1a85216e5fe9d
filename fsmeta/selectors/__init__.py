"""Registry and factory of feature selectors."""

from inspect import signature
from typing import Any

from fsmeta.selectors.catalogue import registry
lazy from fsmeta.selectors.adapter import SelectorAdapter
lazy from fsmeta.selectors.base import Ranking, Selector

__all__ = ["Ranking", "Selector", "make", "registry"]


def make(name: str, *, task: str = "auto", random_state: int | None = 0, **settings: Any) -> Selector:
    """Create an unfitted selector.

    Parameters
    ----------
    name : str
        A name from `fsmeta list selectors`; or `module:Class` or `path.py:Class`, for a `Selector` or for any
        scikit-learn selector.
    task : {"auto", "classification", "regression", "survival"}, default="auto"
        With "auto", `fit` infers the task type from `y`. An unsupported task type raises InputError.
    random_state : int or None, default=0
        The seed.
    **settings
        Parameters of the selector or of its learner. `k` is a count (20), a fraction (0.25) or a power of the width
        ("d^0.5").

    Returns
    -------
    Selector

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from fsmeta.selectors import make
    >>> X, y = make_friedman1(500, 12, random_state=0)  # Only the columns 0 to 4 affect y.
    >>> selector = make("relevant", fdr=0.05).fit(X, y)
    >>> selector.task_, selector.get_support(indices=True).tolist()
    ('regression', [0, 1, 2, 3, 4])
    """
    factory = registry.load_factory(name)
    if name in registry.built_in or (isinstance(factory, type) and issubclass(factory, Selector)):
        defaults = registry.get_entry(name).settings
        if not isinstance(settings.get("learner", ""), str):  # An estimator instance keeps its own parameters.
            defaults = {key: value for key, value in defaults.items() if key in signature(factory).parameters}
        selector = registry.make_estimator(name, random_state, settings, defaults=defaults)
    else:
        selector = SelectorAdapter(selector=name, random_state=random_state).set_params(**settings)
        selector._check_settings()
    if task != "auto":
        selector.task = task
        selector.check_support(task)
    return selector
