"""The requested models, each with the known model whose forecasts and costs apply to it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from fsmeta import models
from fsmeta.advise.fit_costs import get_fit_cost
from fsmeta.data.encoding import MAX_DUMMIES
from fsmeta.data.tasks import TASKS, Task
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.estimator_adaptation import AdaptedEstimator, clone_estimator, unwrap_estimator
from fsmeta.evaluation.responses import METHODS
from fsmeta.evaluation.scoring import TWEEDIE_POWER, Scorer
from fsmeta.evaluation.subset_model import takes_sparse_input
from fsmeta.exceptions import InputError, format_names, make_unknown_name_error
from fsmeta.meta.model_profiles import MODEL_PROFILES
from fsmeta.meta.predictor import Predictor

# Parameters that affect speed, logging or the random draw, but not what the estimator learns.
_NEUTRAL_PARAMETERS = {
    *("algorithm", "cache_size", "copy_X", "deterministic", "force_col_wise", "force_row_wise", "importance_type"),
    *("leaf_size", "n_jobs", "oob_score", "random_state", "verbose", "verbosity"),
}
_ITERATION_PARAMETERS, _DEFAULT_ITERATIONS = ("n_estimators", "max_iter", "iterations"), 100
LINEAR_MODELS, TREE_MODELS = ("logistic", "linear", "cox"), ("lightgbm", "forest", "tree")

type ModelSpec = tuple[str, dict[str, Any]]  # The arguments of `models.make`.


class RequestedModel(NamedTuple):
    name: str
    estimator: Any
    task: Task
    family: str  # The name of the known model that it resembles.
    predictor: Predictor | None = None  # The meta-model of `family`.
    is_known: bool = False  # Whether it is that model, with the same parameters.
    cost_factor: float = 1.0  # The cost of a fit, relative to that of the known model.
    spec: ModelSpec | None = None  # If it was requested by name.
    has_sparse_table: bool = False

    def estimate_fit_seconds(self, training_set: TrainingSet, row_count: int, column_count: float) -> float:
        """Estimate the work of one fit on part of `training_set`. It does not depend on the machine."""
        encoded_count = round(column_count * training_set.columns.n_levels.clip(1, MAX_DUMMIES).mean())
        is_sparse = self.has_sparse_table and takes_sparse_input(self.estimator)
        density = training_set.columns.values.size / (training_set.n_rows * training_set.width) if is_sparse else None
        cost = get_fit_cost(self.family, training_set.task.name)
        return self.cost_factor * cost.estimate_seconds(row_count, encoded_count, training_set.n_classes, density)


def list_models(requested: Any) -> list[Any]:
    return list(requested) if isinstance(requested, list | tuple) else [requested]


def infer_model_task(requested: Any) -> str | None:
    """Return the task that the requested models require, if they require one."""
    tasks = {_get_only_task(model) for model in list_models(requested)} - {None}
    return tasks.pop() if len(tasks) == 1 else None


def resolve_models(
    requested: Any, known: Mapping[str, ModelSpec], predictors: dict[str, Predictor], task: Task, seed: int
) -> list[RequestedModel]:
    """Resolve a name, an estimator or a list of them. None means all `known` models, by name."""
    resolved: dict[str, RequestedModel] = {}
    for each in list_models(list(known) if requested is None else requested):
        model = _resolve_model(each, known, task, seed)
        if model.name in resolved and not isinstance(each, str):
            model = model._replace(name=f"{model.name} {len(resolved) + 1}")
        resolved[model.name] = model._replace(predictor=predictors.get(model.family))
    if not resolved:
        raise InputError(f"model must name at least one model; got {requested!r}.")
    return list(resolved.values())


def list_task_models(task: Task) -> dict[str, ModelSpec]:
    """Return the built-in models of a task that has no meta-model."""
    return {name: (name, {}) for name, entry in models.registry.built_in.items() if task.name in entry.tasks}


def list_deviance_models(requested: Any, has_counts: bool) -> dict[str, ModelSpec]:
    """Return the named models for a rate. Raise InputError if `requested` names a built-in model that is not one."""
    objective = (
        {"objective": "poisson"} if has_counts else {"objective": "tweedie", "tweedie_variance_power": TWEEDIE_POWER}
    )
    linear = {"power": 1 if has_counts else TWEEDIE_POWER, "link": "log", "alpha": 1e-4, "max_iter": 300}
    trees = {"criterion": "poisson", "min_samples_leaf": 0.02}  # Most rows have no event, so small leaves are noise.
    known: dict[str, ModelSpec] = {
        "linear": ("sklearn.linear_model:TweedieRegressor", linear),
        "tree": ("tree", trees),
        "forest": ("forest", trees | {"max_features": 0.33}),
        "lightgbm": ("lightgbm", objective | {"num_leaves": 8, "min_child_samples": 50, "n_estimators": 60}),
    }
    for name in list_models(requested):
        if isinstance(name, str) and name in models.registry.built_in and name not in known:
            raise InputError(f"{name} cannot fit a rate over an exposure. Choose from: {format_names(known)}.")
    return known


def select_scorable_models(
    candidates: list[RequestedModel], scorer: Scorer, train: TrainingSet, are_named: bool, messages: list[str]
) -> list[RequestedModel]:
    """Omit the models without the method that `scorer` calls. Raise InputError if the user named them."""
    methods = {model.name: tuple(name for name in METHODS if hasattr(model.estimator, name)) for model in candidates}
    rejected = {each for each in set(methods.values()) if not scorer.accepts_methods(train, each)}
    if not (names := [name for name in methods if methods[name] in rejected]):
        return candidates
    lacks = "has no decision_function" if "predict_proba" in methods[names[0]] else "predicts no probabilities"
    reason = f"{format_names(names)} {lacks}, which the metric {scorer.name} requires"
    if are_named or len(names) == len(candidates):
        raise InputError(f"{reason}.")
    messages.append(f"{reason}, so it is omitted.")
    return [model for model in candidates if model.name not in names]


def get_final_step(estimator: Any) -> Any:
    if isinstance(estimator, AdaptedEstimator):
        return get_final_step(estimator.estimator)
    return get_final_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def _get_only_task(model: Any) -> str | None:
    if isinstance(model, str):
        entry = models.registry.built_in.get(model)
        return entry.tasks[0] if entry and len(entry.tasks) == 1 else None
    if isinstance(model, type) or not hasattr(model, "__sklearn_tags__"):
        return None
    return next((name for name, task in TASKS.items() if task.estimator_type == get_tags(model).estimator_type), None)


def _resolve_model(model: Any, known: Mapping[str, ModelSpec], task: Task, seed: int) -> RequestedModel:
    def make_estimator(name: str) -> tuple[Any, ModelSpec]:
        path, settings = known.get(name, (name, {}))
        arguments: dict[str, Any] = {"task": task.name, "random_state": seed} | settings
        return models.make(path, **arguments), (path, arguments)

    spec: ModelSpec | None = None
    if isinstance(model, str):
        if model not in known and model not in models.registry.entries and ":" not in model:
            raise make_unknown_name_error("model", model, dict.fromkeys([*known, *models.registry.list_names()]))
        name, (estimator, spec) = model, make_estimator(model)
        if model in known:
            return RequestedModel(name, estimator, task, name, is_known=True, spec=spec)
    elif isinstance(model, type) or not all(hasattr(model, method) for method in ("fit", "predict", "get_params")):
        raise InputError(f"model must be a name such as 'knn', or a scikit-learn estimator instance; got {model!r}.")
    else:
        estimator = clone_estimator(model)
        unset = [key for key, value in estimator.get_params().items() if value is None]
        estimator.set_params(**{key: seed for key in unset if key.rpartition("__")[2] == "random_state"})
        name = type(get_final_step(estimator)).__name__
    if name.endswith("Ranker"):
        raise InputError(f"{name} learns to rank within queries, which fsmeta does not support.")
    model_task = _get_only_task(estimator)
    if model_task and not task.accepts_estimator(
        get_final_step(unwrap_estimator(get_final_step(estimator))), model_task
    ):
        raise InputError(
            f"{name} is for {model_task}, but the target was read as {task.name}. Set `task` to overrule that."
        )

    final_step = get_final_step(estimator)
    # Linear models rarely gain, so an unrecognized estimator must show its gain in verification.
    similar = [] if getattr(final_step, "kernel", None) == "linear" else _list_similar_models(final_step)
    family = next(key for key in (*similar, *LINEAR_MODELS, *known) if key in known)
    reference = make_estimator(family)[0]
    is_known = type(estimator) is type(reference) and _describe_parameters(estimator) == _describe_parameters(reference)
    cost_factor = _count_iterations(final_step) / reference.n_estimators if hasattr(reference, "n_estimators") else 1.0
    return RequestedModel(name, estimator, task, family, None, is_known, cost_factor, spec)


def _list_similar_models(estimator: Any) -> list[str]:
    class_names = " ".join(parent.__name__ for parent in type(estimator).__mro__)
    profiles = MODEL_PROFILES.items()
    return [name for name, profile in profiles if any(part in class_names for part in profile.class_name_patterns)]


def _describe_parameters(estimator: Any) -> str:
    return repr({key: value for key, value in estimator.get_params().items() if key not in _NEUTRAL_PARAMETERS})


def _count_iterations(ensemble: Any) -> int:
    parameters = ensemble.get_params()
    return next((parameters[key] for key in _ITERATION_PARAMETERS if parameters.get(key)), _DEFAULT_ITERATIONS)
