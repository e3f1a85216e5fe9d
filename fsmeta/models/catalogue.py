"""The built-in models. The grids are those of Kniberg and Nokto (2018); M is training rows and N columns."""

from typing import Any

from fsmeta.registry import REGRESSION_ONLY, SURVIVAL_ONLY, Grid, Registry, RegistryEntry

TREE_GRID: Grid = {"max_features": ["sqrt", "0.2N", "0.4N", "0.8N"], "min_samples_split": [2, 4, "M/8", "M/4"]}
FOREST_GRID: Grid = {"n_estimators": [10, 20, 40, 160], **TREE_GRID}
ADABOOST_GRID: Grid = {"n_estimators": [10, 20, 40, 80, 160], "learning_rate": [1.0, 2.0, 4.0, 16.0, 32.0]}
SVM_GRID = {
    "C": [2.0**power for power in (-3, 1, 3, 5, 9, 13)],
    "gamma": [2.0**power for power in (-15, -11, -7, -5, 1, 3)],
}

# The classifiers of Post, van der Putten and van Rijn (2016), each represented by its closest equivalent.
POST_2016 = (
    "naive-bayes",
    "1nn",
    "sgd",
    "smo",
    "plain-logistic",
    "sigmoid-mlp",
    "jrip",
    "j48",
    "hoeffding-tree",
    "rep-tree",
    "forest",
    "adaboost",
)


def make_model_entry(
    classifier_path: str,
    regressor_path: str,
    summary: str,
    settings: dict[str, Any] | None = None,
    survival: tuple[str, dict[str, Any]] | None = None,
    **fields: Any,
) -> RegistryEntry:
    """Make an entry that supports weights unless `fields` says otherwise. `survival` is a path and settings."""
    variants = {"regression": (regressor_path, settings or {})} | ({"survival": survival} if survival else {})
    fields = {"tasks": ("classification", *variants), "supports_weights": True, "variants": variants, **fields}
    return RegistryEntry(classifier_path, summary, settings or {}, **fields)


MODELS = {
    "naive-bayes": RegistryEntry(
        "sklearn.naive_bayes:GaussianNB", "Gaussian naive Bayes", {"var_smoothing": 1e-3}, supports_weights=True
    ),
    "knn": make_model_entry(
        "sklearn.neighbors:KNeighborsClassifier",
        "sklearn.neighbors:KNeighborsRegressor",
        "Five nearest neighbors",
        grid={"n_neighbors": [2, 4, "M/4", "M/2"]},
        supports_weights=False,
    ),
    "tree": make_model_entry(
        "sklearn.tree:DecisionTreeClassifier",
        "sklearn.tree:DecisionTreeRegressor",
        "Decision tree",
        {"min_samples_leaf": 5},
        grid=TREE_GRID,
    ),
    "logistic": RegistryEntry("sklearn.linear_model:LogisticRegression", "Logistic regression", supports_weights=True),
    "linear": RegistryEntry(
        "sklearn.linear_model:Ridge", "Ridge regression", tasks=REGRESSION_ONLY, supports_weights=True
    ),
    "cox": RegistryEntry(
        "fsmeta.models.survival:CoxRidge",
        "Cox regression with an L2 penalty",
        tasks=SURVIVAL_ONLY,
        supports_weights=True,
    ),
    "svm": make_model_entry(
        "sklearn.svm:SVC", "fsmeta.models.standardized:StandardizedSVR", "Support vector machine with an RBF kernel"
    ),
    "mlp": make_model_entry(
        "sklearn.neural_network:MLPClassifier",
        "fsmeta.models.standardized:StandardizedMLPRegressor",
        "Neural network with one hidden layer",
        {"hidden_layer_sizes": (32,), "solver": "lbfgs", "alpha": 1.0, "max_iter": 100},
    ),
    "forest": make_model_entry(
        "sklearn.ensemble:RandomForestClassifier",
        "sklearn.ensemble:RandomForestRegressor",
        "Random forest of 100 trees",
        survival=("fsmeta.models.survival:MartingaleForest", {}),
    ),
    "lightgbm": make_model_entry(
        "lightgbm:LGBMClassifier",
        "lightgbm:LGBMRegressor",
        "Gradient boosting with 30 trees",
        {"n_estimators": 30, "n_jobs": 1, "verbose": -1, "deterministic": True, "force_col_wise": True},
        survival=("fsmeta.models.survival:CoxBoosting", {}),
    ),
    "1nn": RegistryEntry("sklearn.neighbors:KNeighborsClassifier", "One nearest neighbor", {"n_neighbors": 1}),
    "sgd": RegistryEntry(
        "sklearn.linear_model:SGDClassifier",
        "Hinge loss by stochastic gradient descent",
        {"learning_rate": "constant", "eta0": 0.01, "max_iter": 500},
        supports_weights=True,
    ),
    "smo": RegistryEntry(
        "sklearn.svm:LinearSVC", "Linear support vector machine", {"loss": "hinge"}, supports_weights=True
    ),
    "plain-logistic": RegistryEntry(
        "sklearn.linear_model:LogisticRegression",
        "Logistic regression with almost no penalty",
        {"alpha": 2e-8, "max_iter": 200},
        supports_weights=True,
    ),
    "sigmoid-mlp": RegistryEntry(
        "sklearn.neural_network:MLPClassifier",
        "Neural network with one sigmoid unit for every two columns",
        {"hidden_layer_sizes": "N/2", "activation": "logistic", "solver": "lbfgs", "alpha": 0.1, "max_iter": 100},
        supports_weights=True,
    ),
    "j48": RegistryEntry("fsmeta.models.pruned_trees:PessimisticTree", "Decision tree, pruned as in C4.5"),
    "rep-tree": RegistryEntry(
        "fsmeta.models.pruned_trees:ReducedErrorTree", "Decision tree, pruned on a third of the rows"
    ),
    "adaboost": RegistryEntry(
        "sklearn.ensemble:AdaBoostClassifier", "AdaBoost with 100 stumps", {"n_estimators": 100}, supports_weights=True
    ),
    "jrip": RegistryEntry(
        "fsmeta.models.third_party:Ripper", "RIPPER rules, from wittgenstein", required_module="wittgenstein"
    ),
    "hoeffding-tree": RegistryEntry(
        "fsmeta.models.third_party:HoeffdingTree", "Hoeffding tree, from river", required_module="river"
    ),
}

registry = Registry("model", MODELS)

_CLASS_NAMES = {entry.path.partition(":")[2] for entry in MODELS.values()}


def is_built_in_classifier(estimator: Any) -> bool:
    """Check the class of `estimator`, or the name of the model that a `ShapeDependentClassifier` wraps."""
    class_name = type(estimator).__name__
    return estimator.model in MODELS if class_name == "ShapeDependentClassifier" else class_name in _CLASS_NAMES
