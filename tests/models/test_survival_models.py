import numpy as np
import pytest
from statsmodels.duration.hazard_regression import PHReg

from fsmeta import InputError, models
from tests.survival_tables import make_table, make_target

NAMES = ["cox", "forest", "lightgbm"]


def test_unpenalized_cox_equals_statsmodels_with_ties():
    X, y = make_table(width=4)
    durations = y["days"].round(1)
    expected = PHReg(durations, X, y["status"], ties="breslow").fit().params
    model = models.make("cox", alpha=0).fit(X, make_target(durations, y["status"]))
    assert model.coef_ == pytest.approx(expected, abs=1e-4)


def test_cox_weights_equal_repeated_rows():
    X, y = make_table(100, 4)
    weights = np.arange(100) % 3
    weighted = models.make("cox", alpha=0).fit(X, y, sample_weight=weights)
    repeated = models.make("cox", alpha=0).fit(X.loc[X.index.repeat(weights)], y.repeat(weights))
    assert weighted.coef_ == pytest.approx(repeated.coef_, abs=1e-3)


@pytest.mark.parametrize("name", NAMES)
def test_models_approach_the_true_concordance(name):
    X, y = make_table(900, 5)
    model = models.make(name, task="survival").fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > 0.75  # The true margin has about 0.79.


@pytest.mark.parametrize("name", NAMES)
def test_models_fit_tables_without_information(name):
    X, y = make_table(30, 3)
    model = models.make(name, task="survival")
    assert model.fit(0 * X, y).score(X, y) == 0.5
    assert model.fit(X, make_target(y["days"], np.zeros(30))).score(X, y) == 0.5
    with pytest.raises(InputError, match="structured array"):
        model.fit(X, y["days"])
