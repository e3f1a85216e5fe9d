"""No built-in selector or model calls a deprecated API, even inside a block that ignores warnings."""

import warnings

import numpy as np
import pytest

from fsmeta import models, selectors
from fsmeta.data.tasks import get_task

X = np.random.default_rng(0).normal(size=(45, 4))
y = np.digitize(X[:, 0], [-0.5, 0.5])
ITERATION_LIMITS = {"boruta": {"rounds": 10}, "stability": {"rounds": 2}}

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def deprecations(monkeypatch):
    """The deprecation messages passed to `warnings.warn`, recorded before any filter applies."""
    messages, original_warn = [], warnings.warn

    def record_warning(message, category=None, *args, **kwargs):
        warning_type = type(message) if isinstance(message, Warning) else category or UserWarning
        if issubclass(warning_type, FutureWarning | DeprecationWarning):
            messages.append(str(message))
        else:
            original_warn(message, category, *args, **kwargs)

    monkeypatch.setattr(warnings, "warn", record_warning)
    return messages


def test_deprecation_is_recorded_despite_an_ignore_filter(deprecations):
    with warnings.catch_warnings(action="ignore"):
        warnings.warn("deprecated parameter", FutureWarning, stacklevel=1)
    assert deprecations == ["deprecated parameter"]


@pytest.mark.parametrize("name", selectors.registry.built_in)
def test_selector_uses_no_deprecated_api(name, deprecations):
    entry, settings = selectors.registry.get_entry(name), dict(ITERATION_LIMITS.get(name, {}))
    if entry.required_module:
        pytest.importorskip(entry.required_module)
    if name == "boruta" or entry.settings.get("learner") in ("forest", "adaboost"):
        settings["n_estimators"] = 2
    for task in entry.tasks:
        selectors.make(name, k=2, task=task, **settings).fit(X, get_task(task).format_target(y)).transform(X)
    assert deprecations == []


@pytest.mark.parametrize("name", models.registry.built_in)
def test_model_uses_no_deprecated_api(name, deprecations):
    if dependency := models.registry.get_entry(name).required_module:
        pytest.importorskip(dependency)
    for task in models.registry.get_entry(name).tasks:
        models.make(name, task).fit(X, get_task(task).format_target(y)).predict(X)
    assert deprecations == []
