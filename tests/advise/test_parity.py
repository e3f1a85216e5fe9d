"""On the same folds and rows, the score with all columns equals that of scikit-learn's `cross_validate`."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics import f1_score, make_scorer, roc_auc_score
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    KFold,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_validate,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from fsmeta import InputError, recommend
from fsmeta.advise.strategies import relevant

pytestmark = pytest.mark.filterwarnings("ignore::fsmeta.FsmetaWarning", "ignore:The groups parameter")

ROW_COUNT, BOOSTING = 150, {"n_estimators": 4, "verbose": -1, "n_jobs": 1, "min_child_samples": 5, "random_state": 0}
GROUPS, FOLDS = np.arange(ROW_COUNT) % 13, KFold(3, shuffle=True, random_state=0)
CONVERSIONS = {
    "int16": lambda values: (3 * values).astype("int16"),
    "float32": lambda values: (50 * values).astype("float32"),
    "bool": lambda values: values > 0,
    "missing": lambda values: values.mask(values.index % 9 == 0),
    "category": lambda values: pd.Categorical(np.digitize(values, [-1, 0, 1]) * 5),
    "ordered": lambda values: pd.cut(values, [-9, -0.5, 0.5, 9], labels=["low", "medium", "high"]),
    "text": lambda values: np.where(values > 0, "b", "a"),
}
NUMERIC = ["int16", "float32", "bool"]
LABELS = [[0, 1], [5, 10], [10, 5], [-1, 1], ["yes", "no"], [False, True], [2.0, 1.0]]


class QuantileSplitter:
    def get_n_splits(self, X=None, y=None, groups=None):
        return 3

    def split(self, X, y=None, groups=None):
        for test in np.array_split(np.argsort(X["d"].to_numpy()), 3):
            yield np.setdiff1d(np.arange(len(X)), test), np.sort(test)


def make_dtype_pipeline(model):
    """Integers and floats are treated differently, so a change of dtype changes the score."""
    return make_pipeline(
        make_column_transformer(
            (FunctionTransformer(np.sign), make_column_selector(dtype_include="integer")),
            (SimpleImputer(), make_column_selector(dtype_include="floating")),
            (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
        ),
        model,
    )


def make_table(seed, conversions=()):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(ROW_COUNT, 4)), rng.permutation(ROW_COUNT), list("abcd"))
    margin = (0.7 * (X["a"] + X["b"]) + rng.normal(size=ROW_COUNT)).to_numpy()
    return X.assign(**{name: CONVERSIONS[key](X[name]) for name, key in zip("ab", conversions, strict=False)}), margin


def score_by_profit(estimator, X, y):
    """It reads a column and the index, and predicts other rows than those that it is given."""
    assert not isinstance(y, pd.Series) or y.index.equals(X.index)
    is_large = X["c"].to_numpy() > -0.5 if "c" in X else np.ones(len(X), bool)
    return np.mean(estimator.predict(X[is_large]) == np.asarray(y)[is_large])


@pytest.fixture(scope="module", autouse=True)
def skip_unchecked_estimates():
    """These tests check mean scores. Many replicates and resamples would take most of their time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fsmeta.evaluation.jackknife.TOTAL_BLOCKS", 4)
        patch.setattr("fsmeta.evaluation.jackknife.MIN_BLOCKS_PER_FOLD", 2)
        patch.setattr(relevant, "compute_relevance", partial(relevant.compute_relevance, resample_count=1))
        yield


def assert_parity(X, y, model, metric, cv=FOLDS, parameters=None, **options):
    expected = cross_validate(model, X, y, cv=cv, scoring=metric, params=parameters, error_score="raise")["test_score"]
    recommendation = recommend(X, y, model, metric=metric, cv=cv, goal="relevant", **options)
    assert recommendation.advice[0].measured.baseline_score == pytest.approx(expected.mean(), rel=1e-5)
    return recommendation


CLASSIFIERS = [
    (make_dtype_pipeline(LogisticRegression(class_weight="balanced")), list(CONVERSIONS)),
    (LGBMClassifier(scale_pos_weight=3, **BOOSTING), [*NUMERIC, "missing", "category", "ordered"]),
    (HistGradientBoostingClassifier(max_iter=3, random_state=0), [*NUMERIC, "missing", "category", "ordered"]),
    (DecisionTreeClassifier(max_depth=3, random_state=0), [*NUMERIC, "missing"]),
    (FixedThresholdClassifier(LogisticRegression(), threshold=0.2), NUMERIC),
    (make_pipeline(KNeighborsClassifier(4)), NUMERIC),
]
SPLITTERS = [
    FOLDS,
    StratifiedKFold(2),
    TimeSeriesSplit(2, gap=5),
    ShuffleSplit(2, test_size=0.3, random_state=0),
    QuantileSplitter(),
]


@settings(max_examples=16, phases=[Phase.generate])
@given(st.data(), st.integers(0, 99), st.sampled_from(CLASSIFIERS), st.sampled_from(LABELS), st.sampled_from(SPLITTERS))
def test_classifier_scores_equal_cross_validate(data, seed, classifier, labels, cv):
    model, conversions = classifier
    X, margin = make_table(seed, data.draw(st.lists(st.sampled_from(conversions), min_size=2, max_size=2)))
    y = np.array(labels)[(margin > 0.4).astype(int)]
    y = data.draw(st.sampled_from([y, pd.Series(y, X.index), pd.Series(y, X.index, "category")]))
    scorers = [
        "roc_auc",
        "balanced_accuracy",
        "f1_weighted",
        make_scorer(f1_score, pos_label=labels[0]),
        score_by_profit,
    ]
    assert_parity(X, y, model, data.draw(st.sampled_from(scorers)), cv)


@settings(max_examples=8, phases=[Phase.generate])
@given(
    st.integers(0, 99),
    st.sampled_from([LGBMRegressor(objective="poisson", **BOOSTING), make_dtype_pipeline(PoissonRegressor())]),
    st.sampled_from(["r2", "neg_mean_poisson_deviance", "neg_median_absolute_error"]),
    st.sampled_from(SPLITTERS),
)
def test_regressor_scores_equal_cross_validate(seed, model, metric, cv):
    X, margin = make_table(seed, ["int16", "ordered"])
    assert_parity(X, np.random.default_rng(seed).poisson(np.exp(0.5 * margin)), model, metric, cv)


@pytest.mark.parametrize("convert", [pd.DataFrame.to_numpy, sparse.csr_matrix, pl.from_pandas])
def test_estimator_gets_the_container_of_the_caller(convert):
    X, margin = make_table(0)
    X, y = convert(X), margin > 0

    def check_container(table):
        assert type(table) is type(X)
        return table

    model = make_pipeline(FunctionTransformer(check_container), LogisticRegression())
    recommendation = assert_parity(X, y, model, "roc_auc", test=None)
    assert "encoded matrix" not in str(recommendation)
    assert recommendation.pipeline().fit(X, y).score(X, y) > 0.6
    expected = roc_auc_score(y, model.fit(X, y).decision_function(X))
    tested = recommend(X, y, model, measure=False, test=(X, y))
    assert tested.advice[0].measured.baseline_score == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    "model",
    [
        GridSearchCV(LogisticRegression(), {"alpha": [1e-3, 1]}, cv=GroupKFold(2)),
        CalibratedClassifierCV(LogisticRegression(), cv=GroupKFold(2)),
    ],
)
@pytest.mark.parametrize("is_routing_enabled", [False, True])
def test_weights_and_groups_reach_a_meta_estimator(model, is_routing_enabled):
    X, margin = make_table(0)
    y, cv = margin > 0.8, GroupKFold(3)
    metadata = {"sample_weight": np.where(y, 6.0, 1.0), "groups": GROUPS}  # Recall is the same with these weights.
    with config_context(enable_metadata_routing=True):
        expected = cross_validate(model, X, y, cv=cv, scoring="recall", params=metadata)["test_score"].mean()
    with config_context(enable_metadata_routing=is_routing_enabled):
        recommendation = recommend(X, y, model, metric="recall", cv=cv, goal="relevant", **metadata)
        assert recommendation.pipeline().fit(X, y, **metadata).predict(X).mean() > 1.3 * y.mean()
    assert recommendation.advice[0].measured.baseline_score == pytest.approx(expected, rel=1e-5)
    assert "take no sample weights" not in str(recommendation)


def test_weights_reach_a_pipeline_inside_a_target_transformer():
    X, margin = make_table(0)
    model, weights = (
        TransformedTargetRegressor(make_pipeline(StandardScaler(), LGBMRegressor(**BOOSTING))),
        1.0 + 9 * (margin > 0),
    )

    def score_mean(estimator, X, y):
        return estimator.predict(X).mean()

    assert_parity(
        X, margin, model, score_mean, parameters={"lgbmregressor__sample_weight": weights}, sample_weight=weights
    )


def test_scorer_can_inspect_the_fitted_estimator():
    X, margin = make_table(0)
    assert_parity(X, margin > 0, make_pipeline(LogisticRegression()), lambda estimator, X, y: estimator[-1].coef_.sum())


def test_text_that_a_column_transformer_reads_is_kept():
    X, margin = make_table(0)
    X["review"] = [f"item {row} was {'good' if value > 0.5 else 'bad'} for me" for row, value in enumerate(margin)]
    columns = make_column_transformer((CountVectorizer(), "review"), remainder="passthrough")
    recommendation = assert_parity(X, margin > 0, make_pipeline(columns, LogisticRegression()), "roc_auc")
    assert "review" in recommendation.advice[0].columns


def test_ordered_category_keeps_its_monotone_constraint_beside_text():
    X, margin = make_table(0, ["ordered", "text"])
    recommendation = recommend(
        X, margin > 0, LGBMClassifier(monotone_constraints=[1, 0, 0, 0], **BOOSTING), goal="relevant"
    )
    assert "text is passed as categories" in str(recommendation)
    pipeline, levels = recommendation.pipeline().fit(X, margin > 0), X["a"].cat.categories
    low, medium, high = (
        pipeline.predict_proba(X.assign(a=pd.Categorical([level] * len(X), levels, True)))[:, 1] for level in levels
    )
    assert (low <= medium).all() and (medium <= high).all() and (low < high).any()


@pytest.mark.parametrize("model", [KNeighborsClassifier(), make_pipeline(StandardScaler(), KNeighborsClassifier())])
def test_estimator_that_cannot_take_the_table_gets_the_encoded_matrix_and_says_so(model):
    X, margin = make_table(0, ["missing", "text"])
    recommendation = recommend(X, margin > 0, model)
    assert "gets the encoded matrix" in " ".join(recommendation.notes)
    assert recommendation.advice[0].measured.baseline_score > 0.6
    assert recommendation.pipeline().fit(X, margin > 0).score(X, margin > 0) > 0.6


def test_bare_estimator_gets_standardized_numbers_and_says_so():
    X, margin = make_table(0, ["float32"])
    expected = cross_validate(
        make_pipeline(StandardScaler(), KNeighborsClassifier(9)), X, margin > 0, cv=FOLDS, scoring="roc_auc"
    )
    recommendation = recommend(X, margin > 0, KNeighborsClassifier(9), cv=FOLDS)
    assert recommendation.advice[0].measured.baseline_score == pytest.approx(expected["test_score"].mean(), rel=1e-5)
    assert "standardized" in " ".join(recommendation.notes)


def test_unsupported_input_is_refused():
    X, margin = make_table(0)
    with pytest.raises(InputError, match="128-bit"):
        recommend(pl.from_pandas(X).with_columns(pl.col("a").cast(pl.Int128)), margin > 0, "knn")
    with pytest.raises(InputError, match="no decision_function"):
        recommend(X, margin > 0, "knn", metric=make_scorer(roc_auc_score, response_method="decision_function"))
