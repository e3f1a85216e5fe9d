"""The user's metric, applied to stored predictions: a registered metric, or any scikit-learn scorer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils.metaestimators import available_if

from fsmeta.data.row_data import RowData
from fsmeta.data.tasks import ClassificationTask, Task
from fsmeta.data.training_set import TrainingSet
from fsmeta.exceptions import InputError, make_unknown_name_error
from fsmeta.metrics import METRICS, list_metric_names
from fsmeta.metrics.predictions import Predictions

# scikit-learn's names for registered metrics, which are faster and also defined for three or more classes.
_EQUIVALENT_METRICS = {"roc_auc": "auc", "roc_auc_ovr": "auc", "matthews_corrcoef": "mcc"}


@dataclass(frozen=True, eq=False)
class Scorer:
    name: str
    title: str
    sign: int  # -1 if lower values of the metric are better.
    scale: float  # The approximate change in the metric for a unit change in the task's default metric.
    is_default: bool  # Whether it is AUC or R², which forecasts are in.
    compute_metric: Callable[[RowData, Predictions], float]
    requires_probabilities: bool = False

    @property
    def max_score(self) -> float:
        """The upper limit of `score_predictions`, if it is known."""
        return max(self.sign, 0) if _EQUIVALENT_METRICS.get(self.name, self.name) in METRICS else np.inf

    def score_predictions(self, rows: RowData, predictions: Predictions) -> float:
        """Return `sign` times the metric, so that higher is better. It is NaN where the metric is undefined."""
        if rows.sample_weight is not None and not rows.sample_weight.any():
            return np.nan
        return self.sign * self.compute_metric(rows, predictions)


def resolve_scorer(metric: Any, training_set: TrainingSet, class_names: Sequence[str] = ()) -> Scorer:
    """Make the scorer for `metric`: None for the default, a name, or a callable `scorer(estimator, X, y)`.

    A callable gets the labels `class_names`, and an estimator that returns the stored predictions whatever `X` is.
    """
    task = training_set.task
    if not callable(metric):
        name = task.default_metric if metric is None else str(metric).replace("-", "_")
        if registered := METRICS.get(_EQUIVALENT_METRICS.get(name, name)):
            if registered.task != task.name:
                choices = ", ".join(list_metric_names(task.name))
                raise InputError(f"The metric {name!r} is for {registered.task}. For {task.name}, use: {choices}.")
            compute = partial(_compute_registered_metric, task, registered.name)
            scale = registered.scale or _estimate_scale(name, compute, training_set)
            is_default = registered.name == task.default_metric
            requires_probabilities = not is_default and _requires_probabilities(compute, training_set)
            return Scorer(name, registered.title, registered.sign, scale, is_default, compute, requires_probabilities)
        if name not in get_scorer_names():
            raise make_unknown_name_error("metric", name, [*list_metric_names(task.name), *get_scorer_names()])
        metric, labels = get_scorer(name), np.arange(training_set.n_classes)
        if isinstance(task, ClassificationTask) and len(labels) == 2 and task.positive_class == 0:
            labels = labels[::-1]  # Named scorers take the label 1 as positive.
    else:
        name, labels = getattr(metric, "__name__", None) or repr(metric), _restore_label_types(class_names)
    compute = partial(_call_scorer, metric, labels)
    scale = _estimate_scale(name, compute, training_set)
    return Scorer(name, name, 1, scale, False, compute, _requires_probabilities(compute, training_set))


def _compute_registered_metric(task: Task, name: str, rows: RowData, predictions: Predictions) -> float:
    if name == task.default_metric:
        return task.compute_default_score(rows.y, predictions, rows.sample_weight)
    return task.compute_scores(rows.y, predictions, rows.sample_weight)[name]


def _estimate_scale(name: str, compute: Callable[[RowData, Predictions], float], training_set: TrainingSet) -> float:
    """Compare the metric's range, from a constant prediction to a perfect one, with that of the default metric."""
    task, class_count = training_set.task, training_set.n_classes
    rows = training_set.rows._replace(y=training_set.y).take_rows(task.subsample_indices(training_set.y, 10_000, 0))
    perfect = (
        Predictions.from_values(rows.y)
        if task.is_regression
        else Predictions(rows.y, np.eye(class_count)[rows.y], True)
    )
    try:
        extent = abs(compute(rows, perfect) - compute(rows, task.predict_baseline(rows, len(rows.y), class_count)))
    except (AttributeError, TypeError, ValueError) as error:
        hint = ". A scorer takes (estimator, X, y) and any sample_weight; make_scorer builds one from a metric."
        message = f"The metric {name} cannot score this {task.name} target: {error}"
        raise InputError(message + hint * isinstance(error, TypeError)) from error
    return extent / (1 if task.is_regression else 0.5) if 0 < extent < np.inf else 1.0


def _requires_probabilities(compute: Callable[[RowData, Predictions], float], training_set: TrainingSet) -> bool:
    """Return whether the metric is undefined for the decision values of a perfect classifier."""
    if (task := training_set.task).is_regression:
        return False
    rows = training_set.rows._replace(y=training_set.y).take_rows(task.subsample_indices(training_set.y, 2000, 0))
    try:
        return bool(np.isnan(compute(rows, Predictions(rows.y, np.eye(training_set.n_classes)[rows.y], False))))
    except AttributeError:
        return True


def _restore_label_types(class_names: Sequence[str]) -> np.ndarray:
    """Convert class names back to the booleans or numbers that a scorer's `pos_label` or `labels` refers to."""
    if set(class_names) == {"False", "True"}:
        return np.array([name == "True" for name in class_names])
    if all(name.removeprefix("-").isdecimal() and str(int(name)) == name for name in class_names):
        return np.array([int(name) for name in class_names])
    return np.array(class_names, dtype=object)


def _call_scorer(scorer: Callable[..., float], labels: np.ndarray, rows: RowData, predictions: Predictions) -> float:
    estimator = _StoredClassifier(predictions, labels) if len(labels) else _StoredRegressor(predictions)
    weights = {} if rows.sample_weight is None else {"sample_weight": rows.sample_weight}
    with config_context(enable_metadata_routing=False, skip_parameter_validation=True):
        try:
            return float(
                scorer(estimator, np.empty((len(rows.y), 0)), labels[rows.y] if len(labels) else rows.y, **weights)
            )
        except ValueError:
            if len(np.unique(rows.y)) < len(labels):  # Many metrics are undefined if the rows lack a class.
                return np.nan
            raise


class _StoredRegressor(RegressorMixin, BaseEstimator):
    def __init__(self, predictions: Predictions) -> None:
        self.predictions = predictions

    def predict(self, X: Any) -> np.ndarray:
        return self.predictions.labels


class _StoredClassifier(ClassifierMixin, BaseEstimator):
    def __init__(self, predictions: Predictions, labels: np.ndarray) -> None:
        self.predictions, self.labels = predictions, labels
        self.classes_, self._confidences = np.sort(labels), predictions.confidences[:, np.argsort(labels)]

    def predict(self, X: Any) -> np.ndarray:
        return self.labels[self.predictions.labels]

    @available_if(lambda self: self.predictions.are_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._confidences

    @available_if(lambda self: not self.predictions.are_probabilities)
    def decision_function(self, X: Any) -> np.ndarray:
        margins = np.nan_to_num(self._confidences)
        return margins[:, 1] if len(self.labels) == 2 else margins
