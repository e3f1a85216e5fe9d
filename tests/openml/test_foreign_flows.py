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
    ("selector", "parameter", "size", "settings"),
    [
        (K_BEST, (K_BEST, "k", "5"), "5", {}),
        (K_BEST, (K_BEST, "k", '"all"'), "auto", {"SelectKBest.k": '"all"'}),
        (PERCENTILE, (PERCENTILE, "percentile", "25"), "0.25", {}),
        (FROM_MODEL, (FOREST, "max_features", "3"), "auto", {"ExtraTreesClassifier.max_features": "3"}),
    ],
)
def test_pipeline_shares_its_model_with_the_pipeline_without_selector(selector, parameter, size, settings):
    depth = (TREE, "max_depth", "3")
    selected = parse_flow(
        format_pipeline(SCALER, selector, TREE), parameter, depth, (None, "steps", "[3]"), (TREE, "random_state", "1")
    )
    baseline = parse_flow(format_pipeline(SCALER, TREE), depth, (None, "steps", "[2]"), (TREE, "random_state", "2"))
    assert (selected.selector.label, selected.size) == (selector.partition("(")[0], size)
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


@pytest.mark.parametrize("name", ["mlr.classif.rpart", "knn", "os:system", "sklearn.pipeline.Pipeline", WRAPPER])
def test_other_flow_is_listed_under_its_name_and_is_never_a_registry_name(name):
    method = parse_flow(name, (None, "depth", "2"))
    assert (method.selector.name, method.size, method.model.label) == ("none", "all", name)
    assert method.model.name == f"OpenML flow {name}" and method.model.is_external
