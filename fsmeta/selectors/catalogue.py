"""The built-in selectors. The grids are those of Kniberg and Nokto (2018); M is training rows and N columns."""

from collections.abc import Sequence
from typing import Any

from fsmeta.models.catalogue import ADABOOST_GRID, FOREST_GRID, SVM_GRID, TREE_GRID
from fsmeta.registry import ALL_TASKS, Grid, Registry, RegistryEntry
from fsmeta.registry.capabilities import intersect_capabilities

RAW = ("categories", "missing values")

_GENERAL: dict[str, Any] = {"tasks": ALL_TASKS, "supports_weights": True}
_WEIGHTED_CLASSIFICATION: dict[str, Any] = {"tasks": ("classification",), "supports_weights": True}
MERGED_MEMBERS = ("anova", "info-gain", "relieff", "lasso")
_ENSEMBLE_MEMBERS = ["extra-trees-rfe", "knn-forward", "ridge-forward"]
_LASSO_GRID = {"alpha": [0.05, 0.1, 0.25, 0.5, 1.0, 1.5]}
_PERCEPTRON_GRID: Grid = {"max_iter": [3, 5, 10, 20], "tol": [None]}

# Selector name prefix -> (learner name, description, parameter grid).
_LEARNERS: dict[str, tuple[str, str, Grid]] = {
    "adaboost": ("adaboost", "AdaBoost", ADABOOST_GRID),
    "tree": ("tree", "a decision tree", TREE_GRID),
    "perceptron": ("perceptron", "a perceptron", _PERCEPTRON_GRID),
    "forest": ("forest", "a random forest", FOREST_GRID),
    "svm": ("linear-svm", "a linear SVM", {"C": SVM_GRID["C"]}),
}
_SEARCH_LEARNERS = _LEARNERS | {"svm": ("svm", "an RBF SVM", SVM_GRID)}


def _make_entry(
    family: str, path: str, summary: str, settings: dict[str, Any] | None = None, **kwargs: Any
) -> RegistryEntry:
    return RegistryEntry(f"fsmeta.selectors.{path}", summary, settings or {}, family=family, **kwargs)


def _make_filter(path: str, summary: str, tasks: tuple[str, ...] = ALL_TASKS, **kwargs: Any) -> RegistryEntry:
    return _make_entry("filter", f"filters.{path}", summary, native_inputs=RAW, tasks=tasks, **kwargs)


def _make_linear(class_name: str, summary: str, **kwargs: Any) -> RegistryEntry:
    return _make_entry("embedded", f"embedded.linear:{class_name}", summary, **(_GENERAL | kwargs))


def _get_learner_support(learner: str) -> dict[str, Any]:
    return _WEIGHTED_CLASSIFICATION if learner == "perceptron" else _GENERAL


def _make_embedded(learner: str, description: str, grid: Grid) -> RegistryEntry:
    path = "embedded.importance:ImportanceSelector"
    return _make_entry(
        "embedded",
        path,
        f"Importance to {description}",
        {"learner": learner},
        grid=grid,
        **_get_learner_support(learner),
    )


def _make_rfe(learner: str, description: str, grid: Grid) -> RegistryEntry:
    path, summary = "wrappers.elimination:RecursiveEliminator", f"Recursive elimination with {description}"
    return _make_entry("elimination", path, summary, {"learner": learner}, grid=grid, **_get_learner_support(learner))


def _make_sequential(direction: str, learner: str, description: str, grid: Grid) -> RegistryEntry:
    settings: dict[str, Any] = {"learner": learner, "direction": direction}
    if "n_estimators" in grid:  # A search makes thousands of fits, so its ensembles are small.
        settings["n_estimators"] = 10
    summary = f"{direction.capitalize()} search with {description}"
    return _make_entry(
        "wrapper",
        "wrappers.sequential:SequentialSelector",
        summary,
        settings,
        grid=grid,
        **_get_learner_support(learner),
    )


def _make_forward(path: str, description: str, support: dict[str, Any] = _GENERAL) -> RegistryEntry:
    return _make_entry("wrapper", f"wrappers.{path}", f"Fast forward search for {description}", **support)


def _make_aggregate(members: Sequence[str], settings: dict[str, Any]) -> RegistryEntry:
    summary = f"Geometric mean of the ranks by {', '.join(members[:-1])} and {members[-1]}"
    capabilities = intersect_capabilities(_SINGLE_SELECTORS[name].capabilities for name in members)
    path = "ensembles.rank_aggregation:RankAggregationSelector"
    return _make_entry("ensemble", path, summary, settings, **capabilities._asdict())


def _make_skfeature(method: str, summary: str, **kwargs: Any) -> RegistryEntry:
    path = "scikit_feature:ScikitFeature"
    return _make_entry("scikit-feature", path, summary, {"method": method}, required_module="skfeature", **kwargs)


_SINGLE_SELECTORS = {
    "none": _make_entry("control", "controls:KeepAll", "All columns", native_inputs=RAW, **_GENERAL),
    "random": _make_entry(
        "control", "controls:RandomColumns", "Columns drawn at random", native_inputs=RAW, **_GENERAL
    ),
    "anova": _make_filter("univariate:Anova", "ANOVA F statistic", supports_weights=True),
    "chi2": _make_filter("univariate:ChiSquared", "Chi-squared statistic", ("classification",), supports_weights=True),
    "variance": _make_filter("univariate:Variance", "Variance of the unscaled values", supports_weights=True),
    "info-gain": _make_filter("entropy:InfoGain", "Information gain after MDL discretization"),
    "gain-ratio": _make_filter("entropy:GainRatio", "Information gain over the column's own entropy"),
    "symmetrical-uncertainty": _make_filter("entropy:SymmetricalUncertainty", "Normalized information gain"),
    "cfs": _make_filter("cfs:CFS", "Correlation-based subset search; picks its own size"),
    "fcbf": _make_filter("fcbf:FCBF", "Fast correlation-based filter; picks its own size"),
    "mrmr": _make_filter("mutual:MRMR", "Minimum redundancy, maximum relevance"),
    "jmi": _make_filter("mutual:JMI", "Joint mutual information"),
    "cmim": _make_filter("mutual:CMIM", "Conditional mutual information maximization"),
    "relieff": _make_filter(
        "relieff:ReliefF", "Differences to nearest hits and misses", grid={"n_neighbors": [2, 5, 10, 20]}
    ),
    "lars": _make_linear("Lars", "Weights of least-angle regression"),
    "lasso": _make_linear("Lasso", "Weights of the lasso", grid=_LASSO_GRID),
    "lasso-lars": _make_linear("LassoLars", "Weights of the lasso, solved by LARS", grid=_LASSO_GRID),
    "linear-regression": _make_linear("LinearRegression", "Weights of least squares"),
    "l1-logistic": _make_linear(
        "L1Logistic", "Weights of L1-penalized logistic regression", version=2, **_WEIGHTED_CLASSIFICATION
    ),
    **{name: _make_embedded(*learner) for name, learner in _LEARNERS.items()},
    "lightgbm": _make_embedded("lightgbm", "a small LightGBM model, by gain", {}),
    **{f"{name}-rfe": _make_rfe(*learner) for name, learner in _LEARNERS.items()},
    "extra-trees-rfe": _make_entry(
        "elimination",
        "wrappers.extra_trees_elimination:ExtraTreesEliminator",
        "Fast recursive elimination with extremely randomized trees",
        native_inputs=RAW,
        **_GENERAL,
    ),
    **{f"{name}-sfs": _make_sequential("forward", *learner) for name, learner in _SEARCH_LEARNERS.items()},
    **{f"{name}-sbs": _make_sequential("backward", *learner) for name, learner in _SEARCH_LEARNERS.items()},
    "naive-bayes-forward": _make_forward(
        "naive_bayes_forward:NaiveBayesForward", "naive Bayes", _WEIGHTED_CLASSIFICATION
    ),
    "knn-forward": _make_forward("knn_forward:KnnForward", "k-NN", _GENERAL | {"version": 2}),
    "ridge-forward": _make_forward("ridge_forward:RidgeForward", "linear models"),
}
SELECTORS = _SINGLE_SELECTORS | {
    "boruta": _make_entry(
        "ensemble",
        "ensembles.boruta:Boruta",
        "Columns that beat shuffled copies in randomized trees; picks its own size",
        {"learner": "extra-trees", "n_estimators": "7*sqrt(N)", "max_depth": 7},
        version=2,
        **_GENERAL,
    ),
    "relevant": _make_entry(
        "filter",
        "relevance.discovery:RelevantSelector",
        "Every column with signal, at a false discovery rate; picks its own size",
        native_inputs=RAW,
        tasks=ALL_TASKS,
        version=2,
    ),
    "stability": _make_entry(
        "ensemble",
        "ensembles.stability:StabilitySelector",
        "Columns that the lasso picks on most half samples; picks its own size",
        version=2,
        **_GENERAL,
    ),
    "merged": _make_aggregate(MERGED_MEMBERS, {}),
    "ensemble-rank": _make_aggregate(_ENSEMBLE_MEMBERS, {"members": _ENSEMBLE_MEMBERS}),
    "fisher-score": _make_skfeature("fisher-score", "Between-class over within-class variance; 5,000 rows at most"),
    "gini-index": _make_skfeature("gini-index", "Gini impurity after the best single cut"),
    "t-score": _make_skfeature("t-score", "Difference of class means over its standard error"),
    "mifs": _make_skfeature("mifs", "Mutual information less half of the redundancy", native_inputs=RAW),
    "cife": _make_skfeature("cife", "Conditional infomax feature extraction", native_inputs=RAW),
}
registry = Registry("selector", SELECTORS)
