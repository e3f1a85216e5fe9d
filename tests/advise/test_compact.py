import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

from fsmeta import FsmetaWarning, InputError, recommend
from fsmeta.advise.estimator_input import choose_input
from fsmeta.advise.preparation import prepare_run
from fsmeta.advise.request import Request
from fsmeta.advise.search.paths import eliminate_columns
from fsmeta.data.build import build_dataset_from_arrays
from fsmeta.data.caller_data import make_source_view
from fsmeta.evaluation.subset_evaluator import SubsetEvaluator

pytestmark = pytest.mark.filterwarnings("ignore::fsmeta.FsmetaWarning")

STRONG = [0, 0, 1.5, 0, 0, 1.5, 0, 0, 0, 1.5, 0, 0]


def make_table(weights, row_count, seed=0, is_regression=False):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, len(weights)))
    y = X @ weights + rng.logistic(size=row_count)
    return X, y if is_regression else (y > 0).astype(int)


def find_advice(X, y, model, **options):
    return recommend(X, y, model, **{"goal": "compact", "measure": False} | options).primary_advice


def get_indices(columns):
    return [int(name[1:]) for name in columns]


@pytest.mark.parametrize(
    ("estimator", "metric", "tolerance"),
    [(LogisticRegression(), None, 0.005), (LogisticRegression(), "neg_log_loss", 0.01), ("knn", None, 0.005)],
)
def test_finds_the_planted_columns(estimator, metric, tolerance):
    advice = find_advice(*make_table(STRONG, 1000), estimator, metric=metric, tolerance=tolerance)
    assert get_indices(advice.columns) == [2, 5, 9]
    assert (advice.selector == "own-importance") == (estimator != "knn")
    assert advice.compact.is_within_tolerance and advice.compact.loss <= tolerance
    assert advice.stability == dict.fromkeys(advice.columns, 1)


def compute_fresh_loss(X, y, row_count, columns):
    scores = [
        r2_score(y[row_count:], Ridge().fit(X[:row_count, subset], y[:row_count]).predict(X[row_count:, subset]))
        for subset in (slice(None), get_indices(columns))
    ]
    return scores[0] - scores[1]


def test_loss_on_fresh_rows_is_within_the_tolerance_at_the_stated_confidence():
    losses, sizes = [], []
    for seed in range(20):
        X, y = make_table(0.8 ** np.arange(24), 21_000, seed, is_regression=True)
        columns = find_advice(X[:1000], y[:1000], "linear", tolerance=0.01).columns
        losses.append(compute_fresh_loss(X, y, 1000, columns))
        sizes.append(len(columns))
    assert np.mean(np.array(losses) > 0.01) <= 0.1
    assert np.mean(sizes) < 13


@pytest.mark.parametrize("search_cost", [60, 0.3, 0.02])
def test_weak_columns_are_kept_at_any_work_limit(search_cost, set_limits):
    set_limits(search_cost=search_cost)
    recommendation = recommend(*make_table([0.35] * 2 + [0.06] * 28, 40_000), "logistic", goal="compact", measure=False)
    assert len(recommendation.primary_advice.columns) > 15
    assert ("compared on a sample" in str(recommendation)) == (search_cost < 0.1)


def test_large_sample_supports_a_bound_for_its_rows(set_limits):
    set_limits(search_cost=0.2)
    recommendation = recommend(*make_table(STRONG, 150_000), "logistic", goal="compact", measure=False)
    assert get_indices(recommendation.primary_advice.columns) == [2, 5, 9]
    assert "any bound is for that many" in " ".join(recommendation.notes) and recommendation.has_fixed_columns


def test_folds_are_added_only_while_the_size_is_open(set_limits):
    set_limits(initial_search_cost=0)
    X, y = make_table(np.r_[3, 3, np.zeros(30)], 3000, is_regression=True)
    clear, unclear = (find_advice(X, y, "linear", tolerance=tolerance) for tolerance in (0.05, 0.001))
    assert clear.resamples == 0 and unclear.resamples > 1


def test_interpolated_size_is_tested_where_the_loss_is_precise():
    """Each of 24 columns adds 0.6 points, which no smooth curve through the sizes 16 and 32 shows."""
    X, y = make_table(np.r_[40, 40, np.full(24, 4.5), np.zeros(38)], 4000, is_regression=True)
    assert get_indices(find_advice(X, y, "linear", tolerance=0.004).columns)[:26] == list(range(26))


@pytest.mark.parametrize("model", ["linear", "lightgbm", "knn"])
@pytest.mark.parametrize("has_costs", [False, True])
def test_pipeline_reproduces_the_columns_of_a_single_fold(model, has_costs, set_limits):
    set_limits(initial_search_cost=0)
    X, y = make_table(np.r_[3, 3, np.full(12, 0.35)], 3000, is_regression=True)
    costs = {f"x{index}": 1 + index % 3 for index in range(14)} if has_costs else None
    recommendation = recommend(X, y, model, goal="compact", tolerance=0.04, costs=costs, measure=False)
    advice = recommendation.primary_advice
    assert advice.settings["fold_index"] == 0
    assert recommendation.pipeline().fit(X, y)[:-2].get_feature_names_out().tolist() == advice.columns


def test_curve_shows_the_estimate_of_the_advised_size():
    advice = find_advice(*make_table(0.8 ** np.arange(24), 2000, is_regression=True), "linear", tolerance=0.01)
    point = next(point for point in advice.curve if point.n_columns == len(advice.columns))
    assert point.expected_gain == -advice.compact.loss


@pytest.mark.parametrize("model", ["linear", "lightgbm"])
def test_costs_drop_a_few_expensive_columns_and_keep_their_cheap_substitutes(model):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(2000, 4))
    X = np.hstack([factors, factors + 0.05 * rng.normal(size=(2000, 4))])
    y = factors.sum(axis=1) + 0.3 * rng.normal(size=2000)
    costs = {f"x{index}": 50 if index < 4 else 1 for index in range(8)}
    assert get_indices(find_advice(X, y, model, tolerance=0.02, costs=costs).columns) == [4, 5, 6, 7]


def test_tree_search_by_count_replaces_costlier_search_by_cost():
    X, y = make_table([1.2, 1.2] + [0] * 28, 700, is_regression=True)
    costs = {f"x{index}": 6 if index < 2 else 1 for index in range(30)}
    recommendation = recommend(X, y, "lightgbm", goal="compact", tolerance=0.04, costs=costs, measure=False)
    advice = recommendation.primary_advice
    assert advice.columns == ["x0", "x1"] and "cost_size" not in advice.settings
    assert recommendation.pipeline().fit(X, y)[:-2].get_feature_names_out().tolist() == advice.columns


def make_rare_effects(seed):
    """x3 and x4 are 1 in one training row and in two, and so are x5 and x6, which have no effect."""
    X, y = make_table([1, 1, 1] + [0] * 9, 21_000, seed, is_regression=True)
    X[:, 3:7] = np.random.default_rng(seed).random((21_000, 4)) < 0.003
    X[:1000, 3:7] = 0
    X[[10, 20, 30, 40, 50, 60], [3, 4, 4, 5, 6, 6]] = 1
    return X, y + 7 * X[:, 3:5].sum(axis=1)


def test_bound_holds_for_effects_in_one_or_two_rows():
    tables = list(map(make_rare_effects, range(5)))
    subsets = [find_advice(X[:1000], y[:1000], "linear", tolerance=0.01).columns for X, y in tables]
    assert max(compute_fresh_loss(*table, 1000, subset) for table, subset in zip(tables, subsets, strict=True)) < 0.01
    assert np.mean(list(map(len, subsets))) < 8


@pytest.mark.parametrize("model", ["lightgbm", HistGradientBoostingRegressor(max_iter=20, learning_rate=0.3)])
def test_rare_column_that_the_model_cannot_split_on_is_dropped(model):
    X, y = make_rare_effects(0)
    assert find_advice(X[:1000], y[:1000], model, tolerance=0.02).columns == ["x0", "x1", "x2"]


@pytest.mark.parametrize("model", ["logistic", "lightgbm"])
def test_pipeline_reproduces_a_subset_that_needed_no_search(model):
    X, y = make_table(0.8 ** np.arange(15), 400)
    recommendation = recommend(X, y, model, k=6, require=[9], measure=False)
    advice = recommendation.primary_advice
    assert advice.checked_fits == 0
    assert recommendation.pipeline().fit(X, y)[:-2].get_feature_names_out().tolist() == advice.columns


def test_few_rows_give_only_a_best_estimate():
    y = np.arange(60) % 2
    X = 10 * y[:, None] + np.random.default_rng(0).normal(size=(60, 4))
    advice = find_advice(X, y, "logistic", keep=["x0", "x1", "x2", "x3"])
    assert (advice.selector, advice.compact.is_within_tolerance) == ("none", False)
    assert advice.compact.loss <= 0.005 < advice.compact.interval[1] and len(advice.compact.columns) < 4


def test_model_without_a_lead_over_a_constant_gets_no_claim():
    recommendation = recommend(*make_table([0] * 10, 5000, is_regression=True), "linear", goal="compact", measure=False)
    assert recommendation.primary_advice.selector == "none"
    assert "beat a constant" in str(recommendation)


def test_default_tolerance_scales_with_the_lead_of_a_weak_model():
    X, y = make_table([0.2, 0.1, 0.1, 0.1] + [0] * 4, 20_000, is_regression=True)
    recommendation = recommend(X, y, "linear", goal="compact", measure=False)
    lead = cross_val_score(Ridge(), X, y).mean()
    assert recommendation.tolerance == pytest.approx(0.05 * lead, rel=0.1)
    assert {0, 1, 2, 3} <= set(get_indices(recommendation.primary_advice.columns))


def test_measured_loss_replaces_the_estimate_of_the_search():
    advice = find_advice(*make_table(STRONG, 600), "logistic", tolerance=0.02, measure=True)
    assert advice.compact.loss == -advice.measured.difference


@pytest.mark.parametrize("tolerance", [0.015, 0.3])
def test_headline_explains_a_measured_interval_beyond_the_tolerance(tolerance):
    recommendation = recommend(
        *make_table(0.7 ** np.arange(14), 600, 2), "logistic", goal="compact", tolerance=tolerance
    )
    is_wider = recommendation.primary_advice.compact.interval[1] > tolerance
    assert is_wider == (tolerance < 0.3) == ("pools all sizes" in " ".join(str(recommendation).split()))


def test_repeated_folds_do_not_shrink_the_interval():
    X, y = make_table(STRONG, 500)
    splits = list(KFold(3, shuffle=True, random_state=0).split(X))
    once, repeated = (find_advice(X, y, "logistic", cv=splits * count, tolerance=0.03).compact for count in (2, 5))
    assert np.ptp(repeated.interval) == pytest.approx(np.ptp(once.interval), rel=0.3)


class WideOnlyClassifier(LogisticRegression):
    def fit(self, X, y):
        if X.shape[1] < 7:
            raise RuntimeError("too few columns")
        return super().fit(X, y)


def test_failed_size_is_reported_and_never_chosen():
    with pytest.warns(FsmetaWarning, match="6 columns by own-importance: RuntimeError: too few columns"):
        assert len(find_advice(*make_table(STRONG, 1000), WideOnlyClassifier()).columns) == 7
    with pytest.raises(InputError, match="cannot be fitted"):
        find_advice(*make_table([1, 0], 100), WideOnlyClassifier())


def test_single_column_is_kept():
    assert find_advice(*make_table([1], 100), "logistic").columns == ["x0"]


def eliminate_to_size(X, y, estimator, size):
    dataset = build_dataset_from_arrays(X, y)
    run = prepare_run(dataset, Request(model=estimator), source=make_source_view(dataset, X, y, None))
    evaluator = SubsetEvaluator(run.full_set, None, 2, run.problem.scorer, has_importances=True)
    model = choose_input(run.problem.models[0], run.full_set, run.problem)
    return eliminate_columns(evaluator, model.estimator, size).tolist()


def test_elimination_equals_rfe_with_halving_steps():
    X, y = make_table(np.linspace(0, 1, 16), 300)
    standardized, remaining = StandardScaler().fit_transform(X), np.arange(16)
    for size in (8, 4, 3):
        selector = RFE(LogisticRegression(), n_features_to_select=size, step=16).fit(standardized[:, remaining], y)
        remaining = remaining[selector.support_]
        assert eliminate_to_size(X, y, LogisticRegression(), size) == remaining.tolist()


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        RandomForestClassifier(10, min_samples_leaf=20, random_state=0),
        LGBMClassifier(n_estimators=5, num_leaves=4, n_jobs=1),
        XGBClassifier(n_estimators=5, max_depth=2),
        make_pipeline(
            make_column_transformer((OneHotEncoder(), ["a_b"]), ("passthrough", ["b"]), remainder=StandardScaler()),
            LogisticRegression(),
        ),
    ],
)
def test_importances_are_attributed_to_the_original_columns(estimator):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 4)), columns=["a", "a_b", "b", "c"]).assign(b=lambda X: 100 * X["b"])
    X["a_b"] = rng.choice(list("pqr"), 600)
    y = (3 * (X["a_b"] == "q") + X["b"] / 50 > rng.logistic(size=600)).to_numpy(int)
    assert eliminate_to_size(X, y, estimator, 2) == [1, 2]


@pytest.mark.parametrize("estimator", [GaussianNB(), HistGradientBoostingClassifier(max_iter=2)])
def test_estimator_without_importances_gives_no_elimination(estimator):
    assert eliminate_to_size(*make_table(STRONG, 100), estimator, 3) == list(range(12))
