"""`Recommendation.pipeline` and `AutoSelector` among scikit-learn's tools and with boosting estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

from fsmeta import AutoSelector, FsmetaWarning, recommend
from tests.advise.tables import make_mixed_table

pytestmark = pytest.mark.filterwarnings("ignore::fsmeta.FsmetaWarning")

ROW_COUNT = 160
ROW_VALUES = {
    "sample_weight": np.random.default_rng(0).integers(0, 4, ROW_COUNT),
    "groups": np.random.default_rng(0).permutation(ROW_COUNT) // 4,
    "times": np.random.default_rng(0).permutation(ROW_COUNT),
}


def get_selected_columns(pipeline):
    return pipeline["select"].get_feature_names_out().tolist()


@pytest.mark.parametrize("goal", ["score", "compact", "relevant"])
@pytest.mark.parametrize("parameter", ROW_VALUES)
def test_pipeline_reproduces_the_advice_from_a_column_or_an_argument(goal, parameter):
    X, y = make_mixed_table(0, ROW_COUNT)
    table = X.assign(extra=ROW_VALUES[parameter])
    recommendation = recommend(table, y, "knn", goal=goal, tolerance=0.03, measure=False, **{parameter: "extra"})
    pipeline, expected = recommendation.pipeline(), recommendation["knn"].columns
    assert get_selected_columns(clone(pipeline).fit(X, y, **{parameter: ROW_VALUES[parameter]})) == expected
    restored = pickle.loads(pickle.dumps(pipeline.fit(table, y)))
    assert get_selected_columns(restored) == expected
    assert restored.score(*make_mixed_table(1, 300)) > 0.7


def test_pipeline_reads_the_weight_column_and_omits_rows_of_zero_weight():
    X, y = make_mixed_table(0, ROW_COUNT)
    is_inverted = np.arange(ROW_COUNT) % 3 > 0
    table, labels = X.assign(weight=1.0 - is_inverted), (y == "yes") ^ is_inverted
    pipeline = recommend(table, labels, "knn", sample_weight="weight", measure=False).pipeline().fit(table, labels)
    assert pipeline.score(X, y == "yes") > 0.7


def test_pipeline_reads_a_kept_date_as_a_number():
    days = np.random.default_rng(0).permutation(400)
    X = pd.DataFrame({"joined": (pd.Timestamp("2020") + pd.to_timedelta(days, "D")).astype(str)})
    pipeline = recommend(X[:200], days[:200] > 150, "knn", keep=["joined"], measure=False).pipeline()
    assert pipeline.fit(X[:200], days[:200] > 150).score(X[200:], days[200:] > 150) > 0.95


def test_pipeline_without_relevant_columns_predicts_the_class_frequencies():
    X, y = np.random.default_rng(0).normal(size=(40, 4)), np.arange(40) < 10
    recommendation = recommend(X, y, "knn", goal="relevant", fdr=0.01, measure=False)
    assert recommendation["knn"].columns == []
    assert recommendation.pipeline().fit(X, y).predict_proba(X[:1]).tolist() == [[0.75, 0.25]]


def test_refit_that_selects_nothing_warns_and_keeps_all_columns():
    X, y = make_mixed_table(0, ROW_COUNT)
    pipeline = recommend(X, y, "knn", goal="relevant", fdr=0.01, measure=False).pipeline()
    with pytest.warns(FsmetaWarning, match="selected no column"):
        assert get_selected_columns(pipeline.fit(X, np.arange(ROW_COUNT) % 2)) == list(X)


def test_boosting_settings_follow_the_advised_columns():
    X, y = make_mixed_table(0, ROW_COUNT)
    X = X.iloc[:, ::-1]
    constraints = [int(name == "c0") for name in X]
    model = LGBMClassifier(
        n_estimators=8, min_child_samples=5, early_stopping_rounds=3, n_jobs=1, monotone_constraints=constraints
    )
    recommendation = recommend(X, y, model, goal="compact", tolerance=0.05, measure=False)
    pipeline, columns = recommendation.pipeline().fit(X, y), recommendation.primary_advice.columns
    assert get_selected_columns(pipeline) == columns
    assert pipeline["model"].estimator_.monotone_constraints == [int(name == "c0") for name in columns]
    assert cross_val_score(pipeline, X, y, cv=2, error_score="raise").mean() > 0.65


def test_weights_and_groups_are_routed_to_auto_selector_in_a_search():
    X, y = make_mixed_table(0, ROW_COUNT)
    weights, groups = ROW_VALUES["sample_weight"], ROW_VALUES["groups"]
    with config_context(enable_metadata_routing=True):
        selector = AutoSelector("naive-bayes").set_fit_request(sample_weight=True, groups=True)
        model = LogisticRegression().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        search = GridSearchCV(make_pipeline(selector, model), {"autoselector__fdr": [0.1]}, cv=GroupKFold(2))
        search.fit(X.drop(columns="kind"), y, sample_weight=weights, groups=groups)
    recommendation = search.best_estimator_[0].recommendation_
    assert recommendation.row_count == np.count_nonzero(weights)
    assert recommendation.dataset.rows.groups is not None
    assert search.best_score_ > 0.7
