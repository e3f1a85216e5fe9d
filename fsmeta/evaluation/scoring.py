"""The user's metric, applied to a model's responses: a registered metric, or any scikit-learn scorer."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from inspect import Parameter, signature
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names, mean_tweedie_deviance
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.metaestimators import available_if

from fsmeta.data.row_data import RowData
from fsmeta.data.tasks import ClassificationTask, Task
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.responses import METHODS, Responses
from fsmeta.exceptions import InputError, make_unknown_name_error
from fsmeta.metrics import METRICS, list_metric_names
from fsmeta.metrics.predictions import Predictions

# Other names for registered metrics, which are faster than scikit-learn's and also defined for three or more classes.
_EQUIVALENT_METRICS = {"roc_auc": "auc", "roc_auc_ovr": "auc", "matthews_corrcoef": "mcc", "concordance": "c_index"}
_RANKING_METRICS = ("auc", "average_precision")
TWEEDIE_POWER = 1.5
_DEVIANCES = {"poisson_deviance": ("Poisson deviance", 1.0), "tweedie_deviance": ("Tweedie deviance", TWEEDIE_POWER)}
_MAX_SAMPLE_ROWS = 10_000
_PERFECT_WEIGHT = 1 - 1e-9  # Of the target in a perfect prediction, since a deviance is undefined for a zero.


@dataclass(frozen=True, eq=False)
class Scorer:
    name: str
    title: str
    sign: int  # -1 if lower values of the metric are better.
    compute_metric: Callable[[RowData, Responses], float]
    scale: float = 1.0  # The approximate change in the metric for a unit change in the task's default metric.
    is_default: bool = False  # Whether it is the task's default metric, which forecasts are in.
    takes_source: bool = False  # Whether it is the user's callable, which gets the user's table and labels.
    takes_weights: bool = True

    @property
    def max_score(self) -> float:
        """The upper limit of `score_responses`, if it is known."""
        return max(self.sign, 0) if _EQUIVALENT_METRICS.get(self.name, self.name) in METRICS else np.inf

    def score_responses(self, rows: RowData, responses: Responses) -> float:
        """Return `sign` times the metric, so that higher is better. It is NaN where the metric is undefined."""
        if rows.sample_weight is not None and not rows.sample_weight.any():
            return np.nan
        return self.sign * self.compute_metric(
            rows if self.takes_weights else rows._replace(sample_weight=None), responses
        )

    def accepts_methods(self, training_set: TrainingSet, methods: Collection[str]) -> bool:
        """Return False if the metric is defined for a model with all of `METHODS`, but not for one with `methods`."""
        if self.is_default:
            return True
        scores = [_score_extremes(self, training_set, each, Exception)[0] for each in (METHODS, methods)]
        return bool(np.isnan(scores[0]) or not np.isnan(scores[1]))


def resolve_scorer(metric: Any, training_set: TrainingSet) -> Scorer:
    """Make the scorer for `metric`: None for the default, a name, or a callable `scorer(estimator, X, y)`."""
    task = training_set.task
    if callable(metric):
        name, compute = getattr(metric, "__name__", None) or repr(metric), partial(_call_user_scorer, metric)
        try:
            signature(metric).bind("estimator", "X", "y")
        except TypeError:
            raise InputError(
                f"The metric {name} must take (estimator, X, y); make_scorer builds such a scorer."
            ) from None
        scorer = Scorer(name, name, 1, compute, takes_source=True, takes_weights=_takes_weights(metric))
    else:
        name = task.default_metric if metric is None else str(metric).replace("-", "_")
        if registered := METRICS.get(_EQUIVALENT_METRICS.get(name, name)):
            if registered.task != task.name:
                choices = ", ".join(list_metric_names(task.name))
                raise InputError(f"The metric {name!r} is for {registered.task}. For {task.name}, use: {choices}.")
            compute = partial(compute_registered_metric, task, training_set.n_classes, registered.name)
            scorer = Scorer(
                name, registered.title, registered.sign, compute, is_default=registered.name == task.default_metric
            )
            if registered.scale:
                return replace(scorer, scale=registered.scale)
        elif not task.has_sklearn_scorers:
            raise make_unknown_name_error(f"{task.name} metric", name, list_metric_names(task.name))
        elif name in _DEVIANCES and not task.has_classes:
            scorer = Scorer(name, _DEVIANCES[name][0], -1, partial(_compute_deviance, _DEVIANCES[name][1]))
        elif name in get_scorer_names():
            labels = np.arange(training_set.n_classes)
            if isinstance(task, ClassificationTask) and len(labels) == 2 and task.positive_class == 0:
                labels = labels[::-1]  # Named scorers take the label 1 as positive.
            scorer = Scorer(name, name, 1, partial(_call_named_scorer, get_scorer(name), labels))
        else:
            raise make_unknown_name_error("metric", name, [*list_metric_names(task.name), *get_scorer_names()])
    return replace(scorer, scale=_estimate_scale(scorer, training_set))


def compute_registered_metric(task: Task, class_count: int, name: str, rows: RowData, responses: Responses) -> float:
    """Compute a metric from the method that scikit-learn's scorer of that metric would call."""
    methods = ["predict_proba"] if name == "log_loss" else []
    if name in _RANKING_METRICS:
        methods = ["decision_function", "predict_proba"][:: 1 if class_count == 2 else -1]
    if name == task.default_metric:
        return task.compute_default_score(rows.y, responses.get_predictions(methods), rows.sample_weight)
    return task.compute_scores(rows.y, responses.get_predictions(methods), rows.sample_weight)[name]


def _compute_deviance(power: float, rows: RowData, responses: Responses) -> float:
    return mean_tweedie_deviance(
        rows.y, responses.get_predictions().labels, sample_weight=rows.sample_weight, power=power
    )


def _takes_weights(scorer: Callable[..., float]) -> bool:
    if get_config()["enable_metadata_routing"] and hasattr(scorer, "get_metadata_routing"):
        return bool(get_routing_for_object(scorer).consumes("score", ["sample_weight"]))
    parameters = signature(scorer).parameters.values()
    return any(each.name == "sample_weight" or each.kind is Parameter.VAR_KEYWORD for each in parameters)


def _estimate_scale(scorer: Scorer, training_set: TrainingSet) -> float:
    """Compare the metric's range, from a constant prediction to a perfect one, with that of the default metric."""
    try:  # A scorer that inspects the fitted estimator raises these for stored predictions, and has no known range.
        ignored = (AssertionError, AttributeError, LookupError, TypeError) if scorer.takes_source else ()
        extent = float(np.ptp(_score_extremes(scorer, training_set, METHODS, ignored)))
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"The metric {scorer.name} cannot score this {training_set.task.name} target: {error}"
        ) from error
    return extent / (1 - training_set.task.chance_score) if 0 < extent < np.inf else 1.0


def _score_extremes(scorer: Scorer, training_set: TrainingSet, methods: Collection[str], ignored: Any) -> list[float]:
    """Score a perfect and a constant prediction of a sample. The exceptions `ignored` give NaN."""
    task, class_count, source = training_set.task, training_set.n_classes, training_set.columns.source
    indices = task.subsample_indices(training_set.y, _MAX_SAMPLE_ROWS, 0)
    rows = training_set.rows._replace(y=training_set.y).take_rows(indices)
    constant = task.predict_baseline(rows, len(indices), class_count)
    perfect = task.predict_perfectly(rows.y, class_count)
    if not task.has_classes:
        perfect = Predictions.from_values(_PERFECT_WEIGHT * perfect.labels + (1 - _PERFECT_WEIGHT) * constant.labels)
    source = source and source.take_rows(indices)
    try:
        return [
            scorer.score_responses(rows, Responses.from_predictions(each, source, methods))
            for each in (perfect, constant)
        ]
    except ignored:
        return [np.nan, np.nan]


def _call_named_scorer(scorer: Callable[..., float], labels: np.ndarray, rows: RowData, responses: Responses) -> float:
    estimator = _StoredClassifier(responses, labels) if len(labels) else _StoredRegressor(responses)
    return _call_scorer(scorer, estimator, np.empty((len(rows.y), 0)), labels[rows.y] if len(labels) else rows.y, rows)


def _call_user_scorer(scorer: Callable[..., float], rows: RowData, responses: Responses) -> float:
    assert responses.source
    source = responses.source.take_rows(np.arange(len(responses.source.rows))[responses.indices])
    X = source.get_table()
    if responses.estimator is not None:
        estimator = responses.bind_estimator(X)
    else:  # A constant or perfect prediction, which no fitted estimator made.
        estimator = (
            _StoredRegressor(responses) if source.labels is None else _StoredClassifier(responses, source.labels)
        )
    return _call_scorer(scorer, estimator, X, source.y, rows)


def _call_scorer(scorer: Callable[..., float], estimator: Any, X: Any, y: Any, rows: RowData) -> float:
    weights = {} if rows.sample_weight is None else {"sample_weight": rows.sample_weight}
    with config_context(enable_metadata_routing=False, skip_parameter_validation=True):
        try:
            return float(scorer(estimator, X, y, **weights))
        except ValueError:
            # Many metrics are undefined if the rows and the model differ in their classes.
            if hasattr(estimator, "classes_") and set(estimator.classes_) != set(y):
                return np.nan
            raise


class _StoredEstimator(BaseEstimator):
    def __init__(self, responses: Responses) -> None:
        self.responses = responses

    def predict(self, X: Any) -> np.ndarray:
        return self._get_predictions("predict", X).labels

    def _get_predictions(self, method: str, X: Any) -> Predictions:
        if len((predictions := self.responses.get_predictions([method])).labels) != np.shape(X)[0]:
            raise LookupError("Only the predictions for the scored rows are stored.")
        return predictions


class _StoredRegressor(RegressorMixin, _StoredEstimator):
    pass


class _StoredClassifier(ClassifierMixin, _StoredEstimator):
    def __init__(self, responses: Responses, labels: np.ndarray) -> None:
        self.responses, self.labels, self.classes_ = responses, labels, np.sort(labels)

    def predict(self, X: Any) -> np.ndarray:
        return self.labels[super().predict(X)]

    @available_if(lambda self: "predict_proba" in self.responses.methods)
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._get_predictions("predict_proba", X).confidences[:, np.argsort(self.labels)]

    @available_if(lambda self: "decision_function" in self.responses.methods)
    def decision_function(self, X: Any) -> np.ndarray:
        margins = np.nan_to_num(self._get_predictions("decision_function", X).confidences[:, np.argsort(self.labels)])
        return margins[:, 1] if len(self.labels) == 2 else margins
