import json

import pytest

from fsmeta.openml.pull.foreign_flows import parse_foreign_setup
from fsmeta.openml.pull.listings import Parameter, Setup

SCALER = "sklearn.preprocessing._data.StandardScaler"
TREE = "sklearn.tree._classes.DecisionTreeClassifier"
K_BEST = "sklearn.feature_selection._univariate_selection.SelectKBest"
PERCENTILE = "sklearn.feature_selection._univariate_selection.SelectPercentile"
FOREST = "sklearn.ensemble._forest.ExtraTreesClassifier"
FROM_MODEL = f"sklearn.feature_selection._from_model.SelectFromModel(estimator={FOREST})"
WRAPPER = "weka.classifiers.meta.AttributeSelectedClassifier"
RANKER, GAIN = "weka.attributeSelection.Ranker", "weka.attributeSelection.InfoGainAttributeEval"
J48 = "weka.classifiers.trees.J48"


def parse_flow(name, *parameters):
    return parse_foreign_setup(Setup(name, [Parameter(owner or name, *rest) for owner, *rest in parameters]))


def format_pipeline(*steps):
    return f"sklearn.pipeline.Pipeline({','.join(f'step{index}={step}' for index, step in enumerate(steps))})"


@pytest.mark.parametrize(
    ("selector", "parameter", "label", "size", "settings"),
    [
        (K_BEST, (K_BEST, "k", "5"), "SelectKBest", "5", {}),
        (K_BEST, (K_BEST, "k", '"all"'), "SelectKBest", "auto", {"SelectKBest.k": '"all"'}),
        (PERCENTILE, (PERCENTILE, "percentile", "25"), "SelectPercentile", "0.25", {}),
        (
            FROM_MODEL,
            (FOREST, "max_features", "3"),
            "SelectFromModel(ExtraTreesClassifier)",
            "auto",
            {"ExtraTreesClassifier.max_features": "3"},
        ),
    ],
)
def test_pipeline_shares_its_model_with_the_pipeline_without_selector(selector, parameter, label, size, settings):
    depth = (TREE, "max_depth", "3")
    selected = parse_flow(
        format_pipeline(SCALER, selector, TREE), parameter, depth, (None, "steps", "[3]"), (TREE, "random_state", "1")
    )
    baseline = parse_flow(format_pipeline(SCALER, TREE), depth, (None, "steps", "[2]"), (TREE, "random_state", "2"))
    assert (selected.selector.label, selected.size) == (label, size)
    assert selected.selector.settings == settings
    assert (baseline.selector.name, baseline.size, baseline.model.key) == ("none", "all", selected.model.key)
    assert parse_flow(format_pipeline(SCALER, TREE), (TREE, "max_depth", "4")).model.key != selected.model.key
    assert parse_flow(TREE, depth).model.key != selected.model.key
    assert parse_flow(TREE, depth).model.key == parse_flow(format_pipeline(selector, TREE), parameter, depth).model.key


@pytest.mark.parametrize(
    ("flow", "parameters", "model", "label", "size"),
    [
        ("weka.AttributeSelectedClassifier_J48", [], "weka.J48", "CfsSubsetEval+BestFirst", "auto"),
        (
            "weka.AttributeSelectedClassifier_CfsSubsetEval_GreedyStepwise_Bagging_JRip",
            [("weka.CfsSubsetEval", "L", "true"), (None, "W", "weka.classifiers.meta.Bagging")],
            "weka.Bagging_JRip",
            "CfsSubsetEval+GreedyStepwise",
            "auto",
        ),
        (
            "weka.AttributeSelectedClassifier_J48",
            [(None, "E", f"{GAIN} -B"), (None, "S", f"{RANKER} -T 0 -N 7")],
            "weka.J48",
            "InfoGainAttributeEval+Ranker",
            "7",
        ),
        (f"{WRAPPER}({GAIN},{RANKER},{J48})", [(RANKER, "N", "9")], J48, "InfoGainAttributeEval+Ranker", "9"),
        (f"{WRAPPER}({GAIN},{RANKER},{J48})", [(RANKER, "N", "-1")], J48, "InfoGainAttributeEval+Ranker", "auto"),
    ],
)
def test_weka_wrapper_shares_its_model_with_the_plain_classifier(flow, parameters, model, label, size):
    selected = parse_flow(flow, *parameters, (model, "C", "0.25"))
    assert (selected.selector.label, selected.size) == (label, size)
    assert selected.model.key == parse_flow(model, (None, "C", "0.25")).model.key
    assert selected.model.key != parse_flow(model, (None, "C", "0.5")).model.key


@pytest.mark.parametrize("name", ["mlr.classif.rpart", "knn", "os:system", "sklearn.pipeline.Pipeline"])
def test_other_flow_is_listed_under_its_name_and_is_never_a_registry_name(name):
    method = parse_flow(name, (None, "depth", "2"))
    assert (method.selector.name, method.size, method.model.label) == ("none", "all", name.rpartition(".")[2])
    assert method.model.name == f"OpenML flow {name}" and method.model.is_external


def test_label_shows_the_score_function():
    function = {"oml-python:serialized_object": "function", "value": "sklearn.feature_selection._univariate.chi2"}
    method = parse_flow(format_pipeline(SCALER, K_BEST, TREE), (K_BEST, "score_func", json.dumps(function)))
    assert (method.selector.label, method.model.label) == ("SelectKBest(chi2)", "StandardScaler+DecisionTreeClassifier")


def parse_search(estimator, grid, *parameters):
    name = f"sklearn.model_selection._search.GridSearchCV(estimator={estimator})"
    return parse_flow(name, (None, "param_grid", json.dumps(grid)), (None, "cv", "3"), *parameters)


def test_selector_inside_a_search_is_found_and_shares_its_model():
    pipeline, size = format_pipeline(K_BEST, TREE), (K_BEST, "k", "10")
    tuned_size = parse_search(pipeline, {"step0__k": [2, 4]}, size)
    assert (tuned_size.selector.label, tuned_size.size) == ("tuned SelectKBest", "auto")
    assert tuned_size.model.key == parse_flow(TREE).model.key
    tuned_model = parse_search(pipeline, {"step1__max_depth": [2, 4]}, size)
    assert (tuned_model.selector.label, tuned_model.size) == ("SelectKBest", "10")
    assert tuned_model.model.key == parse_search(TREE, {"max_depth": [2, 4]}).model.key != tuned_size.model.key
    assert parse_flow(format_pipeline(format_pipeline(SCALER, K_BEST), TREE), size).size == "10"


def test_selector_that_cannot_be_split_off_is_flagged():
    pipeline = format_pipeline(K_BEST, TREE)
    for method in (
        parse_flow(f"sklearn.ensemble._bagging.BaggingClassifier(estimator={pipeline})"),
        parse_flow(format_pipeline(f"sklearn.compose.ColumnTransformer(numeric={K_BEST})", TREE)),
        parse_flow("weka.FilteredClassifier_J48", (None, "F", "weka.filters.supervised.attribute.AttributeSelection")),
        parse_flow("mlr.classif.rpart.filtered"),
        parse_flow(WRAPPER),
        parse_search(pipeline, {"step0": ["passthrough"]}),
        parse_search(pipeline, [{"step0__k": [1]}, {"step0__k": [2]}]),
    ):
        assert (method.selector.label, method.size) == ("unidentified selection", "auto")
