"""Tables on which naive selection gives confident, wrong advice. The advice is scored on fresh rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fsmeta import AutoSelector, FsmetaWarning, recommend

pytestmark = pytest.mark.filterwarnings("ignore::fsmeta.FsmetaWarning")


def make_normal_frame(rng, row_count, column_count, prefix):
    return pd.DataFrame(rng.normal(size=(row_count, column_count)).round(3)).add_prefix(prefix)


def make_linear_table(rng, row_count, task="classification"):
    X = make_normal_frame(rng, row_count, 4, "signal").join(make_normal_frame(rng, row_count, 12, "noise"))
    logits = 0.9 * X.filter(like="signal").sum(axis=1)
    return X, logits + rng.normal(size=row_count) if task == "regression" else rng.random(row_count) < expit(logits)


def make_customer_table(rng, customer_count, repeat_count, key_format, task):
    customer = np.repeat(np.arange(customer_count), repeat_count)
    y = (rng.normal(size=customer_count) if task == "regression" else rng.integers(0, 2, customer_count))[customer]
    static = make_normal_frame(rng, customer_count, 4, "static").iloc[customer].reset_index(drop=True)
    X = static.join(make_normal_frame(rng, len(y), 4, "signal") + 0.7 * y[:, None])
    return X.join(make_normal_frame(rng, len(y), 8, "noise")).assign(customer_id=list(map(key_format, customer))), y


def score_pipeline(pipeline, X, y, task="classification"):
    if task == "regression":
        return r2_score(y, pipeline.predict(X))
    return roc_auc_score(y, pipeline.predict_proba(X)[:, 1])


@pytest.mark.parametrize(
    ("seed", "customer_count", "repeat_count", "key_format", "task"),
    [
        (2, 40, 25, int, "classification"),
        (1, 200, 3, int, "classification"),
        (3, 60, 8, "C{}".format, "regression"),
    ],
)
def test_repeated_customers_are_grouped(seed, customer_count, repeat_count, key_format, task):
    rng = np.random.default_rng(seed)
    X, y = make_customer_table(rng, customer_count, repeat_count, key_format, task)
    with pytest.warns(FsmetaWarning, match="customer_id"):
        recommendation = recommend(X, y, "knn", cv=3)
    advice = recommendation["knn"]
    assert recommendation.group_column == "customer_id"
    assert sum(name.startswith("signal") for name in advice.columns) >= 2
    assert advice.selector == "none" or not any(name.startswith("static") for name in advice.columns)
    fresh_score = score_pipeline(
        recommendation.pipeline().fit(X, y), *make_customer_table(rng, 2000, 1, int, task), task
    )
    assert fresh_score > (0.4 if task == "regression" else 0.66)
    assert advice.measured.score == pytest.approx(fresh_score, abs=0.12)
    assert recommend(X, y, "knn", groups=False, measure=False).group_column is None


def test_group_level_column_that_predicts_across_groups_is_kept():
    rng = np.random.default_rng(0)
    X, y = make_customer_table(rng, 100, 6, int, "classification")
    X["static0"] += 2 * y
    columns = recommend(X, y, "knn", measure=False)["knn"].columns
    assert [name for name in columns if name.startswith("static")] == ["static0"]


@pytest.mark.parametrize("is_oversampled", [False, True])
def test_copied_noise_rows_score_chance(is_oversampled):
    rng = np.random.default_rng(0)
    X, y = make_normal_frame(rng, 200, 20, "noise"), (np.arange(200) % (4 if is_oversampled else 2) == 0)
    rows = np.append(np.arange(200), rng.choice(np.flatnonzero(y), 100)) if is_oversampled else np.arange(800) % 200
    for advice in recommend(X.iloc[rows], y[rows], ["knn", "tree"], cv=3).advice:
        assert advice.verdict == "no-gain"
        assert advice.measured.score == pytest.approx(0.5, abs=0.13)


@pytest.mark.parametrize(("kind", "seed"), [("missingness", 0), ("one-sided", 1)])
def test_leak_does_not_displace_the_real_columns(kind, seed):
    rng = np.random.default_rng(seed)
    X, y = make_linear_table(rng, 300)
    fee = rng.normal(30, 5, 300)
    leaky = X.assign(fee=np.where(y, fee, np.nan) if kind == "missingness" else fee * y * (rng.random(300) < 0.8))
    with pytest.warns(FsmetaWarning, match="leakage: fee"):
        selector = AutoSelector("knn").fit(leaky, y)
    expected = AutoSelector("knn").fit(X, y).get_feature_names_out().tolist()
    assert selector.get_feature_names_out().tolist() == expected

    recommendation = recommend(leaky, y, "knn", cv=2)
    measured, other = recommendation["knn"].measured, recommendation.other_reading["knn"]
    assert measured.without_suspects == recommend(X, y, "knn", cv=2)["knn"].measured
    assert "fee" in other.columns
    assert other.measured.score > measured.score
    assert recommendation.pipeline().fit(leaky, y)[:-2].get_feature_names_out().tolist() == expected


def test_strong_predictor_is_used_and_the_other_reading_is_scored():
    rng = np.random.default_rng(0)
    signal = rng.normal(size=3000)
    X, y = (
        (make_normal_frame(rng, 3000, 20, "weak") + 0.3 * signal[:, None]).assign(last=signal),
        signal + rng.normal(0, 0.12, 3000),
    )
    with pytest.warns(FsmetaWarning, match="strong predictor is likelier"):
        recommendation = recommend(X[:500], y[:500], "knn", cv=3)
    assert score_pipeline(recommendation.pipeline().fit(X[:500], y[:500]), X[500:], y[500:], "regression") > 0.95
    assert recommendation["knn"].measured.without_suspects.score < 0.7


def test_known_entities_get_their_own_score():
    rng = np.random.default_rng(0)
    products, X = rng.integers(100, size=1500), make_normal_frame(rng, 1500, 4, "x")
    y = 2 * rng.normal(size=100)[products] + 0.5 * X["x0"] + rng.normal(size=1500) > 0
    recommendation = recommend(X.assign(product_id=[f"P{index}" for index in products]), y, "logistic")
    assert recommendation.best.score < 0.7 < 0.85 < recommendation.known_groups.score
    assert "For known ones" in str(recommendation)


def test_sentinel_codes_are_missing_in_the_pipeline_too():
    rng = np.random.default_rng(0)
    X = make_normal_frame(rng, 2000, 3, "x") * 4 + 30
    y = X["x0"] + rng.normal(size=2000)
    coded_X, coded_y = X.mask(rng.random(X.shape) < 0.05, -200), y.mask(rng.random(2000) < 0.05, -200)
    pipeline = (
        recommend(coded_X[:600], coded_y[:600], "linear", measure=False).pipeline().fit(coded_X[:600], coded_y[:600])
    )
    assert r2_score(y[600:], pipeline.predict(coded_X[600:])) > 0.8


def test_signal_in_rare_levels_is_kept():
    rng = np.random.default_rng(0)
    X, _ = make_linear_table(rng, 6000)
    shop = rng.choice(100, 6000, p=np.r_[np.full(40, 0.7 / 40), np.full(60, 0.3 / 60)])
    y = rng.random(6000) < expit(0.5 * X["signal0"] + np.where(shop >= 40, np.where(shop % 2, 4, -4), 0))
    X["shop"] = [f"s{index}" for index in shop]
    recommendation = recommend(X[:3000], y[:3000], ["logistic", "naive-bayes"], measure=False)
    for advice in recommendation.advice:
        assert "shop" in advice.columns
        assert score_pipeline(recommendation.pipeline(advice.model).fit(X[:3000], y[:3000]), X[3000:], y[3000:]) > 0.76


def test_many_weak_columns_are_not_called_droppable():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60_000, 42))
    y = rng.random(len(X)) < expit(0.35 * X[:, :2].sum(axis=1) + 0.04 * X[:, 2:].sum(axis=1))
    advice = recommend(X, y, "logistic").primary_advice
    assert (advice.selector, advice.droppable) == ("none", 0)


@pytest.mark.parametrize("by_name", [True, False])
def test_pipeline_that_lists_its_columns_gets_advice(planted, by_name):
    X, y = planted
    scaler = make_column_transformer((StandardScaler(), list(X) if by_name else list(range(40))))
    recommendation = recommend(X, y, make_pipeline(scaler, KNeighborsClassifier()), measure=False)
    assert (recommendation.primary_advice.verdict, recommendation.primary_advice.columns) == ("helps", ["c7", "c31"])
    assert recommendation.pipeline().fit(X, y).score(X, y) > 0.85


class NeedsAllColumns(LogisticRegression):
    def fit(self, X, y):
        if X.shape[1] < 40:
            raise ValueError("too few columns")
        return super().fit(X, y)


def test_failed_candidates_are_no_evidence(planted):
    with pytest.warns(FsmetaWarning, match="too few columns"):
        advice = recommend(*planted, NeedsAllColumns()).primary_advice
    assert (advice.verdict, advice.selector) == ("unclear", "none")
    assert advice.p_helps == recommend(*planted, "logistic", measure=False).primary_advice.p_helps


@pytest.mark.parametrize(
    "convert",
    [
        lambda y: y.map({"yes": 1, "no": 0}).astype(object),
        lambda y: y.map({"yes": 0.5, "no": 1.5}),
        lambda y: y.map({"yes": "yes", "no": 0}),
        lambda y: (y == "yes").astype("boolean").mask(y.index == 3),
        lambda y: y.mask((y.index % 7 == 0) & (y == "yes"), "Yes ").astype("category"),
        lambda y: y.to_frame(),
        lambda y: y.tolist(),
    ],
)
def test_pipeline_accepts_every_target_that_recommend_accepts(planted, convert):
    X, y = planted[0], convert(planted[1])
    pipeline = recommend(X, y, "knn", measure=False).pipeline().fit(X, y)
    assert len(pipeline.classes_) == 2
    assert pipeline.score(X, y) > 0.85
