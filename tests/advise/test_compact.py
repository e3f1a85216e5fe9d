from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

from fsmeta.advise.compact import eliminate_columns, find_compact_subset
from fsmeta.advise.compact_plan import plan_search
from fsmeta.data.feature_matrix import to_feature_matrix
from fsmeta.data.row_data import RowData
from fsmeta.data.tasks import CLASSIFICATION, REGRESSION
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.estimator_adaptation import adapt_estimator
from fsmeta.evaluation.jackknife import estimate_mean
from fsmeta.evaluation.scoring import resolve_scorer

STRONG = [0, 0, 1.5, 0, 0, 1.5, 0, 0, 0, 1.5, 0, 0]


def make_training_set(weights, row_count, seed=0, task=CLASSIFICATION):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, len(weights)))
    y = X @ weights + rng.logistic(size=row_count)
    return TrainingSet(to_feature_matrix(X), RowData(y if task.is_regression else (y > 0).astype(int)), task)


def find_subset(training_set, estimator, tolerance=0.005, metric=None, cost_limit=100, splits=None, **options):
    """One unit of cost is one million cells."""
    splits, scorer = splits or training_set.splits(5, 0), resolve_scorer(metric, training_set)
    plan = plan_search(training_set, splits, 0, lambda rows, columns: rows * columns / 1e6, cost_limit)
    return find_compact_subset(training_set, estimator, scorer, tolerance, 0, plan, **options)


@pytest.mark.parametrize(
    ("estimator", "metric", "tolerance", "selector"),
    [
        (LogisticRegression(), None, 0.005, "own-importance"),
        (LogisticRegression(), "neg_log_loss", 0.01, "own-importance"),
        (KNeighborsClassifier(), None, 0.005, "info-gain"),
    ],
)
def test_finds_the_planted_columns(estimator, metric, tolerance, selector):
    training_set = make_training_set(STRONG, 1000)
    result = find_subset(training_set, estimator, tolerance, metric, ranking_selectors=[("info-gain", {})])
    assert (result.subset.tolist(), result.selector, result.failures) == ([2, 5, 9], selector, [])
    assert result.chosen.compute_loss_bound(result.confidence) <= tolerance
    assert result.row_count == 1000
    assert [subset.tolist() for subset in result.fold_subsets.values()] == [[2, 5, 9]] * 5
    differences = [result.advice_scores[fold] - result.baseline_scores[fold] for fold in range(5)]
    assert estimate_mean(differences).mean == pytest.approx(result.chosen.difference)


def test_loss_on_fresh_rows_is_within_the_tolerance_at_the_stated_confidence():
    weights, losses, sizes = 0.8 ** np.arange(24), [], []
    fresh = make_training_set(weights, 20_000, 99, REGRESSION)
    for seed in range(20):
        training_set = make_training_set(weights, 1000, seed, REGRESSION)
        result = find_subset(training_set, Ridge(), 0.01)
        X, fresh_X = training_set.columns.values, fresh.columns.values
        scores = [
            r2_score(fresh.y, Ridge().fit(X[:, subset], training_set.y).predict(fresh_X[:, subset]))
            for subset in (np.arange(24), result.subset)
        ]
        losses.append(scores[0] - scores[1])
        sizes.append(len(result.subset))
    assert np.mean(np.array(losses) > 0.01) <= 1 - result.confidence
    assert np.mean(sizes) < 12


@pytest.mark.parametrize(("cost_limit", "fold_count"), [(100, 5), (12, 2), (2, 1), (0.05, 1)])
def test_weak_columns_are_kept_at_any_cost_limit(cost_limit, fold_count):
    training_set = make_training_set([0.35] * 2 + [0.06] * 28, 40_000)
    result = find_subset(training_set, LogisticRegression(), cost_limit=cost_limit)
    assert len(result.subset) > 15
    assert len(result.baseline_scores) == fold_count
    assert result.is_subsampled == (result.row_count < 40_000) == (cost_limit < 1)


def test_few_rows_give_only_a_best_estimate():
    separable = TrainingSet(to_feature_matrix(np.arange(240).reshape(60, 4) // 120), RowData(np.arange(60) // 30))
    result = find_subset(separable, LogisticRegression())
    assert (result.chosen, len(result.subset)) == (None, 4)
    assert (result.best_estimate.difference, len(result.best_estimate_subset)) == (0, 1)


def test_fold_scores_are_at_chance_on_noise():
    results = [find_subset(make_training_set([0] * 200, 100, seed), LogisticRegression()) for seed in range(6)]
    scores = [estimate_mean(list(result.advice_scores.values())).mean for result in results]
    assert np.mean(scores) == pytest.approx(0.5, abs=0.06)


def test_repeated_folds_do_not_shrink_the_standard_error():
    training_set = make_training_set(STRONG, 500)
    splits = training_set.splits(5, 0)
    once, repeated = (find_subset(training_set, LogisticRegression(), splits=splits * count) for count in (1, 3))
    assert repeated.points[0].standard_error == pytest.approx(once.points[0].standard_error, rel=0.3)


class WideOnlyClassifier(LogisticRegression):
    def fit(self, X, y):
        if X.shape[1] < 7:
            raise RuntimeError("too few columns")
        return super().fit(X, y)


def test_failed_size_is_reported_and_never_chosen():
    result = find_subset(make_training_set(STRONG, 1000), WideOnlyClassifier())
    assert result.failures == ["6 columns by own-importance: RuntimeError: too few columns"]
    assert len(result.subset) == 7
    result = find_subset(make_training_set([1, 0], 100), WideOnlyClassifier())
    assert (len(result.subset), result.points, len(result.failures)) == (2, (), 1)


def test_single_column_is_kept():
    assert find_subset(make_training_set([1], 100), LogisticRegression()).subset.tolist() == [0]


def test_threads_do_not_change_the_answer():
    training_set = make_training_set(0.7 ** np.arange(12), 400)
    with ThreadPoolExecutor(2) as pool:
        threaded = find_subset(training_set, LogisticRegression(), mapper=pool.map)
    assert threaded.points == find_subset(training_set, LogisticRegression()).points


def test_elimination_equals_rfe_with_halving_steps():
    training_set = make_training_set(np.linspace(0, 1, 16), 300)
    X, remaining = training_set.encoded, np.arange(16)
    for size in (8, 4, 3):
        selector = RFE(LogisticRegression(), n_features_to_select=size, step=16).fit(X[:, remaining], training_set.y)
        remaining = remaining[selector.support_]
        assert eliminate_columns(training_set, LogisticRegression(), [size])[size].tolist() == remaining.tolist()


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        RandomForestClassifier(10, min_samples_leaf=20, random_state=0),
        LGBMClassifier(n_estimators=5, num_leaves=4),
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
    training_set = TrainingSet(to_feature_matrix(X), RowData(y))
    subsets = eliminate_columns(training_set, adapt_estimator(estimator, list(X), ["0", "1"]), [2, 4])
    assert {size: subset.tolist() for size, subset in subsets.items()} == {2: [1, 2], 4: [0, 1, 2, 3]}


@pytest.mark.parametrize("estimator", [GaussianNB(), HistGradientBoostingClassifier(max_iter=2)])
def test_estimator_without_importances_gives_no_elimination(estimator):
    assert eliminate_columns(make_training_set(STRONG, 100), estimator, [3]) is None
