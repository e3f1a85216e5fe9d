import numpy as np
import pandas as pd
import pytest
from statsmodels.duration.hazard_regression import PHReg

from fsmeta import selectors
from fsmeta.data.survival.risk_sets import RiskSets
from fsmeta.selectors.fit_input import make_training_set
from fsmeta.selectors.relevance import find_relevant_columns
from tests.survival_tables import draw_target, make_table


def test_score_and_information_equal_statsmodels():
    X, y = make_table(width=3)
    y["days"] = y["days"].round(1)
    coefficients, reference = np.array([0.5, -1, 0]), PHReg(y["days"], X, y["status"], ties="breslow")
    risk_sets, margin = RiskSets(make_training_set(X, y).y), X.to_numpy() @ coefficients
    residuals = risk_sets.observed - risk_sets.compute_expected_events(margin)
    assert residuals @ X.to_numpy() == pytest.approx(reference.score(coefficients))
    information = risk_sets.compute_information(X.to_numpy().T, margin)
    assert information == pytest.approx(-reference.hessian(coefficients).diagonal())


def test_directions_are_those_of_the_hazard():
    result = find_relevant_columns(make_training_set(*make_table()), fdr=0.01, resample_count=0)
    assert result.directions.tolist() == [1, -1] + [0] * 8


@pytest.mark.parametrize("kind", ["numeric", "binary", "nominal", "missing"])
def test_columns_that_drive_only_the_censoring_have_valid_p_values(kind):
    rng, p_values = np.random.default_rng(0), []
    for _ in range(25):
        driver = rng.normal(size=200)
        values = driver[:, None] + 0.5 * rng.normal(size=(200, 8))
        X = {
            "numeric": values,
            "binary": values < -1,
            "nominal": np.digitize(values, [-1.5, 0, 1]).astype(str),
            "missing": np.where(values < -1, np.nan, rng.normal(size=values.shape)),
        }[kind]
        training_set = make_training_set(pd.DataFrame(X), draw_target(rng, np.zeros(200), 1.5 + 2.5 * driver))
        p_values.append(find_relevant_columns(training_set, resample_count=0).p_values)
    assert np.mean(np.array(p_values) < 0.05) < 0.09


def test_adjusting_removes_a_confounded_column_and_keeps_nonlinear_and_nominal_effects():
    rng = np.random.default_rng(0)
    age, curved, noise = rng.normal(size=(3, 600))
    stage = rng.choice(list("abcd"), 600)
    X = pd.DataFrame({"age": age, "proxy": age + 0.5 * noise, "curved": curved, "stage": stage})
    y = draw_target(rng, age + 0.4 * curved**2 + (stage == "b"))
    assert selectors.make("relevant", fdr=0.01).fit(X, y).get_support().all()
    adjusted = selectors.make("relevant", fdr=0.01, adjust="age").fit(X, y)
    assert adjusted.get_feature_names_out().tolist() == ["curved", "stage"]


def test_group_level_noise_is_not_relevant_under_shared_frailty():
    rng, groups = np.random.default_rng(0), np.arange(600) // 20
    X = np.column_stack([rng.normal(size=600), rng.normal(size=(30, 40))[groups]])
    y = draw_target(rng, 0.6 * X[:, 0] + rng.normal(size=30)[groups])
    selector = selectors.make("relevant")
    assert selector.fit(X, y, groups=np.arange(600)).get_support().sum() > 5
    assert selector.fit(X, y, groups=groups).get_support(indices=True).tolist() == [0]
