from functools import partial

import pytest

from fsmeta.advise.limits import WorkLimits
from fsmeta.advise.problem import SelectionProblem


@pytest.fixture
def set_limits(monkeypatch):
    """Return a function that overrides fields of the work limits for later calls of `recommend`."""

    def override_limits(**fields):
        problem_class = partial(SelectionProblem, limits=WorkLimits(**fields))
        monkeypatch.setattr("fsmeta.advise.preparation.SelectionProblem", problem_class)

    return override_limits
