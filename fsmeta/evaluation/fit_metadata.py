"""Pass sample weights and groups to an estimator's `fit`, by keyword or through scikit-learn's metadata routing."""

from typing import Any, NamedTuple

from sklearn import config_context, get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter


class MetadataRoute(NamedTuple):
    keywords: dict[str, str]  # The keyword of `fit` for each kind of metadata that the estimator takes.
    uses_routing: bool


def find_fit_keyword(estimator: Any, name: str) -> str | None:
    """Return the keyword with which `fit` takes the metadata `name` without routing, or None if it has none."""
    if isinstance(estimator, Pipeline):
        step_name, last_step = estimator.steps[-1]
        inner = find_fit_keyword(last_step, name)
        return inner and f"{step_name}__{inner}"
    class_names = {cls.__name__ for cls in type(estimator).__mro__}  # BaseSearchCV is not public.
    if "TransformedTargetRegressor" in class_names:
        return find_fit_keyword(estimator.regressor, name)
    if "BaseSearchCV" in class_names:
        return name if name == "groups" else find_fit_keyword(estimator.estimator, name)
    return name if has_fit_parameter(estimator, name) else None


def find_metadata_route(estimator: Any, names: list[str]) -> MetadataRoute:
    """Use routing if it is enabled, or if it delivers some of `names` that no keyword does."""
    keywords = {name: keyword for name in names if (keyword := find_fit_keyword(estimator, name))}
    is_enabled = get_config()["enable_metadata_routing"]
    if "sample_weight" in names and not (
        is_enabled or "sample_weight" in keywords or _has_weighted_predictor(estimator)
    ):
        names = [name for name in names if name != "sample_weight"]  # Routing would weight only scalers and scorers.
    if len(keywords) == len(names) and not (is_enabled and names):
        return MetadataRoute(keywords, is_enabled)
    try:
        with config_context(enable_metadata_routing=True):
            consumed = get_routing_for_object(estimator).consumes("fit", names)
    except NotImplementedError:  # A meta-estimator without support for routing.
        return MetadataRoute(keywords, False)
    if is_enabled or consumed > keywords.keys():
        return MetadataRoute({name: name for name in consumed}, True)
    return MetadataRoute(keywords, False)


def _has_weighted_predictor(estimator: Any) -> bool:
    predictors = (each for each in estimator.get_params().values() if hasattr(each, "predict"))
    return any(has_fit_parameter(each, "sample_weight") for each in predictors)


def takes_weights(estimator: Any) -> bool:
    is_adapted = hasattr(estimator, "fit_source")
    with config_context(**(estimator.config or {}) if is_adapted else {"enable_metadata_routing": False}):
        return bool(find_metadata_route(estimator.estimator if is_adapted else estimator, ["sample_weight"]).keywords)


def fit_with_metadata(estimator: Any, X: Any, y: Any, metadata: dict[str, Any], **arguments: Any) -> Any:
    """Fit `estimator` in place with `arguments`, and with each value of `metadata` that is set and that it takes."""
    route = find_metadata_route(estimator, [name for name, values in metadata.items() if values is not None])
    with config_context(enable_metadata_routing=route.uses_routing):
        estimator.fit(X, y, **{keyword: metadata[name] for name, keyword in route.keywords.items()}, **arguments)
    return estimator
