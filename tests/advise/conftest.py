from functools import partial

import pytest

from fsmeta.advise.limits import WorkLimits
from fsmeta.advise.problem import SelectionProblem


@pytest.fixture(autouse=True)
def set_limits(monkeypatch):
    """Return a function that overrides fields of the work limits for later calls of `recommend`.

    Until it is called, the effects of only a few columns are measured, since all would take a sixth of the time.
    """

    def override_limits(**fields):
        problem_class = partial(SelectionProblem, limits=WorkLimits(**fields))
        monkeypatch.setattr("fsmeta.advise.preparation.SelectionProblem", problem_class)

    override_limits(column_loss_cost=0.1)
    return override_limits
