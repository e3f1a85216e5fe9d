"""The reference for each adapted estimator is the same library, configured by hand for the subset."""

import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRanker
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from fsmeta import InputError, recommend
from fsmeta.data.encoding import Encoder
from fsmeta.evaluation.estimator_adaptation import AdaptedEstimator
from fsmeta.evaluation.fit_metadata import takes_weights

NAMES = ["id", "age", "city", "income", "noise", "zone"]
SUBSET = ["city", "income", "noise", "zone"]
CLASSES = ["0", "1"]
CITIES = ["Graz", "Lyon", "Porto", "Turku"]
LIBRARIES = ["lightgbm", "xgboost", "catboost", "hist"]


def make_table(seed=0, row_count=500):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, len(NAMES))), columns=NAMES)
    X["city"], X["zone"] = pd.Categorical(rng.choice(CITIES, row_count)), rng.integers(6, size=row_count)
    logits = X["age"] + X["income"] + 2 * X["city"].isin(["Graz", "Porto"]) + X["zone"] % 2 - 1.5
    X.loc[rng.random(row_count) < 0.1, "income"] = np.nan
    return X, (logits.to_numpy() > rng.logistic(size=row_count)).astype(int)


def make_booster(library, is_regression=False, **settings):
    if library == "hist":
        cls = HistGradientBoostingRegressor if is_regression else HistGradientBoostingClassifier
        return cls(**{"max_iter": 10, "random_state": 0, **settings})
    module, prefix = pytest.importorskip(library), {"lightgbm": "LGBM", "xgboost": "XGB", "catboost": "CatBoost"}
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1} if library == "catboost" else {"n_jobs": 1}
    cls = getattr(module, prefix[library] + ("Regressor" if is_regression else "Classifier"))
    return cls(**{"n_estimators": 10, "learning_rate": 0.2, "random_state": 0, **quiet, **settings})


def adapt_estimator(estimator, names, classes=(), input_kind="raw"):
    return AdaptedEstimator(estimator, names, "classification" if classes else "regression", input_kind)


def assert_same_predictions(estimator, reference, columns, reference_dtypes=None, input_kind="raw"):
    (X, y), fresh = make_table(), make_table(1)[0]
    fitted = clone(adapt_estimator(estimator, NAMES, CLASSES, input_kind)).fit(X[columns], y)
    X, reference_fresh = (frame[columns].astype(reference_dtypes or {}) for frame in (X, fresh))
    assert fitted.predict_proba(fresh[columns]) == pytest.approx(reference.fit(X, y).predict_proba(reference_fresh))


@pytest.mark.parametrize(
    ("library", "settings", "subset_settings"),
    [
        ("lightgbm", {}, {}),
        ("lightgbm", {"monotone_constraints": [0, 1, 0, -1, 1, 0]}, {"monotone_constraints": [0, -1, 1, 0]}),
        ("lightgbm", {"mc": "0,1,0,-1,1,0"}, {"mc": [0, -1, 1, 0]}),
        ("lightgbm", {"feature_contri": [1, 1, 0.1, 1, 1, 1]}, {"feature_contri": [0.1, 1, 1, 1]}),
        ("lightgbm", {"interaction_constraints": [[0], [1, 2], [3, 5]]}, {"interaction_constraints": [[0], [1, 3]]}),
        ("lightgbm", {"interaction_constraints": "[1,2],[3,5]"}, {"interaction_constraints": [[0], [1, 3]]}),
        ("xgboost", {}, {}),
        ("xgboost", {"monotone_constraints": {"age": 1, "income": -1}}, {"monotone_constraints": {"income": -1}}),
        ("xgboost", {"monotone_constraints": "(0,1,0,-1,1,0)"}, {"monotone_constraints": (0, -1, 1, 0)}),
        (
            "xgboost",
            {"interaction_constraints": [["id"], ["age", "city"], ["income", "zone"]]},
            {"interaction_constraints": [["city"], ["income", "zone"]]},
        ),
        ("hist", {}, {}),
        ("hist", {"monotonic_cst": {"age": 1, "income": -1}}, {"monotonic_cst": {"income": -1}}),
        ("hist", {"interaction_cst": [{0}, {1, 2}, {3, 5}]}, {"interaction_cst": [{0}, {1, 3}]}),
    ],
)
@pytest.mark.parametrize("input_kind", ["raw", "native"])
def test_booster_settings_follow_the_subset(library, settings, subset_settings, input_kind):
    estimator, reference = make_booster(library, **settings), make_booster(library, **subset_settings)
    assert_same_predictions(estimator, reference, SUBSET, input_kind=input_kind)


@pytest.mark.parametrize(
    ("library", "settings"),
    [
        ("lightgbm", {"categorical_feature": [2, 5]}),
        ("lightgbm", {"categorical_feature": "name:city,zone"}),
        ("xgboost", {"feature_types": ["q", "q", "c", "q", "q", "c"]}),
        ("hist", {"categorical_features": ["city", "zone"]}),
        ("hist", {"categorical_features": np.isin(NAMES, ["city", "zone"])}),
    ],
)
def test_integer_column_declared_as_categorical_stays_categorical(library, settings):
    assert_same_predictions(
        make_booster(library, **settings), make_booster(library), SUBSET, {"zone": "category"}, "native"
    )


@pytest.mark.parametrize("constraints", [{"age": 1, "income": -1}, [0, 1, 0, -1, 0, 0], "1:1,income:-1"])
def test_catboost_settings_follow_the_subset(constraints):
    X, y = make_table()
    estimator = make_booster("catboost", cat_features=["city", "zone"], monotone_constraints=constraints)
    fitted = clone(adapt_estimator(estimator, NAMES, CLASSES)).fit(X[SUBSET], y)
    assert fitted.estimator_.get_cat_feature_indices() == [0, 3]
    lower, higher = (fitted.predict_proba(X[SUBSET].assign(income=value))[:, 1] for value in (-1.0, 1.0))
    assert (higher <= lower).all()


@pytest.mark.parametrize("is_regression", [False, True])
@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_gains_rank_planted_columns_above_noise(library, is_regression):
    X, y = make_table()
    estimator, X = make_booster(library, is_regression, max_depth=2), X[["id", "age", "city", "noise"]]
    advice = recommend(X, y, estimator, goal="compact", tolerance=0.03, measure=False).primary_advice
    assert (advice.selector, advice.columns) == ("own-importance", ["age", "city"])


def test_catboost_class_weights_are_keyed_by_labels():
    X, y = make_table()
    estimator = make_booster("catboost", class_weights={"no": 1, "yes": 9}, cat_features=["city"])
    fitted = adapt_estimator(estimator, NAMES, ["no", "yes"]).fit(X[SUBSET], np.array(["no", "yes"])[y])
    assert (fitted.predict(X[SUBSET]) == "yes").mean() > 0.9


@pytest.mark.parametrize("library", LIBRARIES)
def test_booster_takes_text_labels_unseen_levels_and_any_names(library, capfd):
    (X, y), (fresh, fresh_y) = make_table(), make_table(1)
    names = ["a b", "a_b", 'city["größe"]', "income<1,2>", "{x}:y", "zone"]
    X, fresh = (frame.astype({"city": str}).set_axis(names, axis=1).assign(zone=None) for frame in (X, fresh))
    X["zone"] = X["zone"].astype(pd.CategoricalDtype(["unused"]))
    fresh.iloc[:5, 2], fresh.iloc[5:10, 2] = "Aachen", None
    fitted = adapt_estimator(make_booster(library), names, ["no", "yes"], "native").fit(X, np.array(["no", "yes"])[y])
    fitted = pickle.loads(pickle.dumps(fitted))
    assert roc_auc_score(fresh_y, fitted.predict_proba(fresh)[:, 1]) > 0.7
    assert set(fitted.predict(fresh)) == {"no", "yes"}
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("library", "settings"),
    [("hist", {"max_iter": 50, "monotonic_cst": [0, 1]}), ("xgboost", {"tree_method": "exact", "n_estimators": 20})],
)
def test_levels_beyond_the_limit_of_a_library_keep_their_signal(library, settings):
    rng = np.random.default_rng(0)
    shop, x = rng.integers(400, size=6000), rng.normal(size=6000)
    X, y = pd.DataFrame({"shop": shop.astype(str), "x": x}), 3 * (shop % 2) + x
    fitted = adapt_estimator(make_booster(library, True, **settings), ["shop", "x"], input_kind="native").fit(
        X[:5000], y[:5000]
    )
    assert is_regressor(fitted)
    assert r2_score(y[5000:], fitted.predict(X[5000:])) > 0.95


@pytest.mark.parametrize("dependence", ["groups", "times"])
@pytest.mark.parametrize("has_preprocessor", [False, True])
@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_early_stopping_validates_on_independent_rows(library, has_preprocessor, dependence):
    rng = np.random.default_rng(0)
    units = np.repeat(np.arange(100), 10)
    X, y = pd.DataFrame(rng.normal(size=(100, 3))[units], columns=list("abc")), rng.integers(2, size=100)[units]
    booster = make_booster(library, early_stopping_rounds=3, n_estimators=60)
    estimator = make_pipeline(StandardScaler(), booster) if has_preprocessor else booster
    fitted = adapt_estimator(estimator, list("abc"), CLASSES).fit(
        X, y, sample_weight=np.ones(len(y)), **{dependence: units}
    )
    booster = fitted.estimator_[-1] if has_preprocessor else fitted.estimator_
    # With copies of the training rows in the validation set, the loss would fall for all 60 rounds.
    assert getattr(booster, {"xgboost": "best_iteration"}.get(library, "best_iteration_")) < 25
    assert fitted.predict_proba(X).shape == (1000, 2)


@pytest.mark.parametrize("library", ["xgboost", "hist"])
def test_interaction_groups_that_are_all_dropped_still_constrain(library):
    def make_constrained(groups):
        return make_booster(library, **{"interaction_cst" if library == "hist" else "interaction_constraints": groups})

    X, y = make_table()
    X["id"] = X["age"] = 0.0  # Constant columns are never split on.
    groups = [["id", "age"]] if library == "xgboost" else [[0, 1]]
    columns = ["income", "noise", "zone"]
    expected = make_constrained(groups).fit(X[["id", "age", *columns]], y).predict_proba(X[["id", "age", *columns]])
    fitted = adapt_estimator(make_constrained(groups), NAMES, CLASSES).fit(X[columns], y)
    assert fitted.predict_proba(X[columns]) == pytest.approx(expected)


def test_early_stopping_trains_on_a_class_that_occurs_only_late():
    X, y = make_table()
    y[-3:] = 2
    estimator = adapt_estimator(make_booster("xgboost", early_stopping_rounds=2), NAMES, ["0", "1", "2"])
    assert estimator.fit(X, y, times=np.arange(len(y))).predict_proba(X).shape == (500, 3)


@pytest.mark.parametrize("labels", [["no", "yes"], [1, 2], [False, True]])
def test_class_weight_is_keyed_by_labels_with_early_stopping(labels):
    X, y = make_table()

    def predict_labels(keys):
        estimator = make_booster("lightgbm", early_stopping_rounds=2, class_weight={keys[0]: 1, keys[1]: 9})
        return adapt_estimator(estimator, NAMES, CLASSES).fit(X, np.array(keys)[y]).predict(X)

    assert predict_labels(labels).tolist() == np.array(labels)[predict_labels([0, 1])].tolist()
    assert predict_labels([0, 1]).mean() > y.mean() + 0.2


def test_settings_of_wrapped_boosters_and_plain_trees_follow_the_subset():
    def make_search(constraints):
        return GridSearchCV(make_booster("lightgbm", monotone_constraints=constraints), {"num_leaves": [2, 8]}, cv=2)

    assert_same_predictions(make_search([0, 1, 0, -1, 1, 0]), make_search([0, -1, 1, 0]), SUBSET)
    reference = make_pipeline(Encoder(), DecisionTreeClassifier(monotonic_cst=[0, 0, 0, 0, 1], max_depth=2))
    tree = DecisionTreeClassifier(monotonic_cst=[0, 1, 0, 0, -1, 0], max_depth=2)
    assert_same_predictions(tree, reference, ["city", "age"], input_kind="encoded")


def make_column_pipeline(numeric, nominal, model=None):
    scaler = make_pipeline(SimpleImputer(), StandardScaler())
    columns = ColumnTransformer([("numeric", scaler, numeric), ("nominal", OneHotEncoder(), nominal)])
    return make_pipeline(columns, model or LogisticRegression())


@pytest.mark.parametrize(
    ("numeric", "nominal"),
    [
        (["income", "noise", "zone"], ["city"]),
        (pd.Index(["income", "noise", "zone"]), np.array([2])),
        ([3, -2, -1], [2]),
        (slice(3, None), slice(2, 3)),
        (slice("income", "zone"), slice("city", "city")),
        (np.arange(6) > 2, [False, False, True, False, False, False]),
        (make_column_selector("income|noise|zone"), make_column_selector(dtype_include="category")),
    ],
)
@pytest.mark.parametrize("columns", [["age", "city", "zone"], ["income"], ["age", "city"]])
def test_column_transformer_follows_the_subset(numeric, nominal, columns):
    reference = make_column_pipeline(
        [name for name in columns if name in NAMES[3:]], [name for name in columns if name == "city"]
    )
    assert_same_predictions(make_column_pipeline(numeric, nominal), reference, columns)


def test_nested_and_chained_column_transformers_fit_every_subset():
    X, y = make_table()
    encoder = OrdinalEncoder(categories=[CITIES, list(range(6))])
    nested = make_column_transformer((SimpleImputer(), [1]), remainder="passthrough")
    first = make_column_transformer((encoder, ["city", "zone"]), (nested, ["age", "income"]))
    second = make_column_transformer((OneHotEncoder(), [0, 1]), remainder=StandardScaler())
    adapted = adapt_estimator(make_pipeline(first, second, LogisticRegression()), NAMES, CLASSES)
    widths = {"age": 1, "city": 4, "income": 1, "noise": 0, "zone": 6}
    for columns in [*combinations(widths, 2), tuple(widths)]:
        fitted = clone(adapted).fit(X[list(columns)], y)
        assert fitted.estimator_[-1].n_features_in_ == sum(widths[name] for name in columns)


def test_names_are_resolved_after_steps_with_unknown_output():
    def make_named_pipeline(scaled, constraints):
        first = make_column_transformer(
            (OneHotEncoder(sparse_output=False), ["city"]), remainder="passthrough", verbose_feature_names_out=False
        )
        second = make_column_transformer((StandardScaler(), scaled), remainder="passthrough")
        booster = make_booster("hist", monotonic_cst={f"standardscaler__{name}": -1 for name in constraints})
        return make_pipeline(first, second, booster).set_output(transform="pandas")

    estimator = make_named_pipeline(["age", "income"], ["age", "income"])
    assert_same_predictions(estimator, make_named_pipeline(["income"], ["income"]), SUBSET)


@pytest.mark.parametrize("columns", [["age", "city"], ["age"]])
def test_scalar_column_stays_one_dimensional(columns):
    def make_text_pipeline(*entries):
        return make_pipeline(make_column_transformer(*entries, ("passthrough", ["age"])), LogisticRegression())

    entry = (CountVectorizer(), "city")
    assert_same_predictions(make_text_pipeline(entry), make_text_pipeline(*[entry] * ("city" in columns)), columns)


def test_subset_that_the_pipeline_ignores_predicts_the_class_frequencies():
    X, y = make_table()
    fitted = adapt_estimator(make_column_pipeline(["age"], ["city"], SVC()), NAMES, CLASSES).fit(X[["noise"]], y)
    assert fitted.predict_proba(X[["noise"]])[:, 1] == pytest.approx(y.mean())


def test_failed_fit_is_not_replaced():
    X, y = make_table()
    estimator = make_pipeline(make_column_transformer(("passthrough", ["income"])), LogisticRegression())
    with pytest.raises(ValueError, match="NaN"):
        adapt_estimator(estimator, NAMES, CLASSES).fit(X, y)
    with pytest.raises(ValueError, match="None of the columns is in interaction_constraints"):
        adapt_estimator(LGBMClassifier(interaction_constraints=[[0, 1]]), NAMES, CLASSES).fit(X[SUBSET], y)


def test_adapter_reports_the_capabilities_of_its_estimator():
    adapted = adapt_estimator(make_column_pipeline(["age"], [], KNeighborsClassifier()), NAMES, CLASSES)
    assert isinstance(adapted, AdaptedEstimator)
    assert is_classifier(adapted)
    assert not takes_weights(adapted)
    assert not hasattr(adapted, "decision_function")


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (make_column_pipeline(["agee"], []), "'numeric' names columns that its input lacks: .*agee"),
        (make_column_pipeline([6], []), "position beyond the 6 columns"),
        (LGBMClassifier(monotone_constraints=[1, 0]), "has 2 values, but its input has 6 columns"),
        (make_column_pipeline([1], [2], LGBMClassifier(monotone_constraints=[1, 0, 0, 0, 0])), "by position"),
        (LGBMClassifier(monotone_constraints=[0, 0, 1, 0, 0, 0]), "no monotone constraint on 'city'"),
        (LGBMRanker(), "learns to rank"),
        (LogisticRegression(class_weight={"yes": 2}), "class_weight has the keys .*yes"),
    ],
)
def test_setting_that_cannot_be_resolved_is_refused(estimator, message):
    with pytest.raises(InputError, match=message):
        recommend(*make_table(), estimator, keep=["id"])
