"""Task types: everything that depends on what kind of target is predicted."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
lazy from scipy import stats
lazy from sklearn import dummy, ensemble, feature_selection, linear_model, metrics, utils

from fsmeta.data.ranks import encode_ranks
from fsmeta.data.row_data import RowData
from fsmeta.data.splits import Split, make_splits, sample_stratified_indices
from fsmeta.data.survival.risk_sets import compute_martingale_residuals
from fsmeta.exceptions import make_unknown_name_error
from fsmeta.metrics import regression, survival
from fsmeta.metrics.predictions import Predictions
lazy from fsmeta.data.survival.estimators import ConstantRisk
lazy from fsmeta.data.survival.parsing import is_structured, make_structured_target, parse_structured_target
lazy from fsmeta.metrics import classification

MAX_REGRESSION_STRATA = 10
_NORMAL_KURTOSIS = 3
_POSITIVE_LABELS = {"1", "+1", "true", "yes", "positive", "pos"}


class TargetComponent(NamedTuple):
    """One source column of a target, as a classification or regression target of its own."""

    task: Task
    y: np.ndarray
    classes: Sequence[str] | None = None  # None for those of the dataset.


class Task(ABC):
    name: ClassVar[str]
    default_metric: ClassVar[str]
    chance_score: ClassVar[float]  # The `default_metric` of a constant prediction. A perfect one scores 1.
    estimator_type: ClassVar[str]  # As in scikit-learn's tags.
    estimator_scoring: ClassVar[str]  # The scikit-learn scorer that equals an estimator's `score` method.
    has_classes: ClassVar[bool] = False  # Whether `y` holds class codes.
    is_regression: ClassVar[bool] = False
    has_sklearn_scorers: ClassVar[bool] = True  # Whether scikit-learn's named scorers can score it.

    @abstractmethod
    def encode_target(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the classes in `y`, and `y` as selectors see it."""

    @abstractmethod
    def compute_strata(self, y: np.ndarray) -> np.ndarray:
        """Return the integer code of each row's stratum for splitting and subsampling."""

    @abstractmethod
    def make_target_matrix(self, y: np.ndarray, class_count: int, *, is_minimal: bool = False) -> np.ndarray:
        """Return `y` as floats of shape (outputs, rows). With `is_minimal`, two classes take one output."""

    @abstractmethod
    def rank_target(self, y: np.ndarray) -> np.ndarray:
        """Replace an ordered target by its ranks, which bounds the effect of extreme values. Class codes stay."""

    @abstractmethod
    def compute_dissimilarities(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Compare two targets element by element. The result is 0 where they are equal."""

    @abstractmethod
    def estimate_row_efficiency(self, y: np.ndarray) -> float:
        """Return what a row adds to a score's precision, relative to a balanced, normal or uncensored target."""

    @abstractmethod
    def make_constant_estimator(self) -> Any:
        """Return a scikit-learn estimator that ignores X."""

    @abstractmethod
    def make_linear_model(self) -> Any:
        """Return a scikit-learn linear model with an L2 penalty and `coef_`."""

    @abstractmethod
    def make_random_forest(self, tree_count: int, seed: int) -> Any:
        """Return a scikit-learn forest with Breiman's number of candidate columns for a split."""

    @abstractmethod
    def get_f_test(self) -> Callable[..., tuple[np.ndarray, np.ndarray]]:
        """Return scikit-learn's univariate `score_func`."""

    @abstractmethod
    def set_estimator_tags(self, tags: Any) -> None:
        """Declare this task in a scikit-learn estimator's `tags`."""

    @abstractmethod
    def predict_baseline(self, rows: RowData, row_count: int, class_count: int) -> Predictions:
        """Predict `row_count` rows from the target of the training `rows` alone."""

    @abstractmethod
    def predict_perfectly(self, y: np.ndarray, class_count: int) -> Predictions:
        """Return the predictions that equal `y`."""

    @abstractmethod
    def predict_rows(self, estimator: Any, X: Any, classes: np.ndarray, class_count: int) -> Predictions:
        """Predict `X` with an `estimator` that was fitted on `classes` out of `class_count`."""

    @abstractmethod
    def compute_scores(
        self, y: np.ndarray, predictions: Predictions, sample_weight: np.ndarray | None = None
    ) -> dict[str, float]:
        """Compute every registered metric of this task type."""

    @abstractmethod
    def compute_default_score(
        self, y: np.ndarray, predictions: Predictions, sample_weight: np.ndarray | None = None
    ) -> float:
        """Compute `default_metric` alone."""

    def decode_target(self, y: np.ndarray, classes: Sequence[Any] | np.ndarray) -> np.ndarray:
        """Invert `encode_target`. An array of `classes` keeps its dtype."""
        return y

    def format_target(self, y: np.ndarray) -> np.ndarray:
        """Return an encoded `y` as the `fit` of a named model takes it."""
        return y

    def is_constant(self, y: np.ndarray) -> bool:
        """Check whether nothing can be learned from `y`."""
        return bool((y == y[0]).all())

    def list_components(self, y: np.ndarray) -> list[TargetComponent]:
        """Return the parts of `y` that a column could copy or leak, or by which the rows could be sorted."""
        return [TargetComponent(self, y)]

    def make_surrogate(self, rows: RowData) -> tuple[RowData, Task]:
        """Return a classification or regression target that stands for that of `rows`, for selectors and encodings."""
        return rows, self

    def accepts_estimator(self, estimator: Any, estimator_task: str) -> bool:
        """Check whether `estimator`, whose tags declare `estimator_task`, can be a model of this task."""
        return estimator_task == self.name

    def score_estimator(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return what the `score` method of an estimator of this task returns."""
        return metrics.get_scorer(self.estimator_scoring)(estimator, X, y, sample_weight=sample_weight)

    def get_class_strata(self, y: np.ndarray) -> np.ndarray:
        """Return the class codes, or a single stratum if there are no classes."""
        return np.zeros(len(y), np.int64)

    def count_class_rows(self, y: np.ndarray) -> np.ndarray:
        """Return the size of each stratum of `get_class_strata` that occurs in `y`."""
        counts = np.bincount(self.get_class_strata(y))
        return counts[counts > 0]

    def bind_classes(self, classes: Sequence[str], y: np.ndarray) -> Task:
        """Return this task with any settings that depend on a dataset's class labels."""
        return self

    def make_splits(self, rows: RowData, fold_count: int, seed: int) -> list[Split]:
        return make_splits(self.compute_strata(rows.y), fold_count, seed, rows.groups, rows.times, rows.gap)

    def subsample_indices(self, y: np.ndarray, max_rows: int, seed: int, min_per_class: int = 5) -> np.ndarray:
        return sample_stratified_indices(self.compute_strata(y), max_rows, seed, min_per_class)


@dataclass(frozen=True)
class ClassificationTask(Task):
    name = "classification"
    default_metric = "auc"
    chance_score = 0.5
    estimator_type = "classifier"
    estimator_scoring = "accuracy"
    has_classes = True

    positive_class: int = 1  # For metrics such as average precision, if there are two classes.

    def encode_target(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return encode_ranks(np.asarray(y))

    def compute_strata(self, y: np.ndarray) -> np.ndarray:
        return y

    def decode_target(self, y: np.ndarray, classes: Sequence[Any] | np.ndarray) -> np.ndarray:
        labels = classes if isinstance(classes, np.ndarray) else np.array(classes, dtype=object)
        return labels[np.asarray(y, dtype=np.intp)]

    def get_class_strata(self, y: np.ndarray) -> np.ndarray:
        return y

    def make_target_matrix(self, y: np.ndarray, class_count: int, *, is_minimal: bool = False) -> np.ndarray:
        return (y == np.arange(int(is_minimal and class_count == 2), class_count)[:, None]).astype(np.float64)

    def rank_target(self, y: np.ndarray) -> np.ndarray:
        return y

    def compute_dissimilarities(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return (first != second).astype(np.float64)

    def estimate_row_efficiency(self, y: np.ndarray) -> float:
        return stats.hmean(class_sizes := self.count_class_rows(y)) / class_sizes.mean()

    def make_constant_estimator(self) -> Any:
        return dummy.DummyClassifier()

    def make_linear_model(self) -> Any:
        return linear_model.LogisticRegression()

    def make_random_forest(self, tree_count: int, seed: int) -> Any:
        return ensemble.RandomForestClassifier(tree_count, random_state=seed)

    def get_f_test(self) -> Callable[..., tuple[np.ndarray, np.ndarray]]:
        return feature_selection.f_classif

    def set_estimator_tags(self, tags: Any) -> None:
        tags.estimator_type, tags.classifier_tags = self.estimator_type, utils.ClassifierTags()

    def predict_perfectly(self, y: np.ndarray, class_count: int) -> Predictions:
        return Predictions(y, np.eye(class_count)[y], are_probabilities=True)

    def predict_baseline(self, rows: RowData, row_count: int, class_count: int) -> Predictions:
        counts = np.bincount(rows.y, rows.sample_weight, class_count)
        priors = np.tile(counts / counts.sum(), (row_count, 1))
        return Predictions(priors.argmax(axis=1), priors, are_probabilities=True)

    def predict_rows(self, estimator: Any, X: Any, classes: np.ndarray, class_count: int) -> Predictions:
        if hasattr(estimator, "predict_proba"):
            confidences = np.zeros((len(X), class_count))
            confidences[:, classes] = estimator.predict_proba(X)
            return Predictions(confidences.argmax(axis=1), confidences, are_probabilities=True)
        labels = np.asarray(estimator.predict(X), dtype=np.int64)
        if not hasattr(estimator, "decision_function"):
            return Predictions(labels, np.eye(class_count)[labels], are_probabilities=False)
        margins = estimator.decision_function(X)
        confidences = np.full((len(X), class_count), -np.inf)
        confidences[:, classes] = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
        return Predictions(labels, confidences, are_probabilities=False)

    def compute_scores(
        self, y: np.ndarray, predictions: Predictions, sample_weight: np.ndarray | None = None
    ) -> dict[str, float]:
        return classification.compute_scores(y, predictions, sample_weight, self.positive_class)

    def compute_default_score(
        self, y: np.ndarray, predictions: Predictions, sample_weight: np.ndarray | None = None
    ) -> float:
        return classification.compute_auc(y, predictions.confidences, sample_weight)

    def bind_classes(self, classes: Sequence[str], y: np.ndarray) -> Task:
        """Of two classes, the positive one has a label such as "1" or "yes", or else is the less frequent one."""
        if len(classes) != 2:
            return self
        conventional = [code for code, label in enumerate(classes) if label.lower() in _POSITIVE_LABELS]
        return ClassificationTask(conventional[0] if len(conventional) == 1 else int(y.mean() <= 0.5))


@dataclass(frozen=True)
class RegressionTask(Task):
    name = "regression"
    default_metric = "r2"
    chance_score = 0.0
    estimator_type = "regressor"
    estimator_scoring = "r2"
    is_regression = True

    def encode_target(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.empty(0, dtype=np.int64), np.asarray(y, dtype=np.float64)

    def compute_strata(self, y: np.ndarray) -> np.ndarray:
        """Bin `y` at its quantiles, with ten or more rows in a bin."""
        stratum_count = np.clip(len(y) // 10, 1, MAX_REGRESSION_STRATA)
        strata = np.empty(len(y), np.int64)
        strata[np.argsort(y, kind="stable")] = np.arange(len(y)) * stratum_count // len(y)
        return strata

    def make_target_matrix(self, y: np.ndarray, class_count: int, *, is_minimal: bool = False) -> np.ndarray:
        return np.asarray(y, dtype=np.float64)[None]

    def rank_target(self, y: np.ndarray) -> np.ndarray:
        return stats.rankdata(y)

    def compute_dissimilarities(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return (first - second) ** 2

    def estimate_row_efficiency(self, y: np.ndarray) -> float:
        return min(_NORMAL_KURTOSIS / stats.kurtosis(y, fisher=False), 1)

    def make_constant_estimator(self) -> Any:
        return dummy.DummyRegressor()

    def make_linear_model(self) -> Any:
        return linear_model.Ridge()

    def make_random_forest(self, tree_count: int, seed: int) -> Any:
        return ensemble.RandomForestRegressor(tree_count, max_features=1 / 3, random_state=seed)

    def get_f_test(self) -> Callable[..., tuple[np.ndarray, np.ndarray]]:
        return feature_selection.f_regression

    def set_estimator_tags(self, tags: Any) -> None:
        tags.estimator_type, tags.regressor_tags = self.estimator_type, utils.RegressorTags()

    def predict_perfectly(self, y: np.ndarray, class_count: int) -> Predictions:
        return Predictions.from_values(y)

    def predict_baseline(self, rows: RowData, row_count: int, class_count: int) -> Predictions:
        return Predictions.from_values(np.full(row_count, np.average(rows.y, weights=rows.sample_weight)))

    def predict_rows(self, estimator: Any, X: Any, classes: np.ndarray, class_count: int) -> Predictions:
        return Predictions.from_values(estimator.predict(X))

    def compute_scores(
        self, y: np.ndarray, predictions: Predictions, sample_weight: np.ndarray | None = None
    ) -> dict[str, float]:
        return regression.compute_scores(y, predictions.labels, sample_weight)

    def compute_default_score(
        self, y: np.ndarray, predictions: Predictions, sample_weight: np.ndarray | None = None
    ) -> float:
        return regression.compute_r2(y, predictions.labels, sample_weight)


@dataclass(frozen=True)
class SurvivalTask(RegressionTask):
    """`y` holds signed durations, as `fsmeta.metrics.survival` defines them, and a prediction is a risk.

    The selectors' learners are inherited, since they are fitted on the surrogate target.
    """

    name = "survival"
    default_metric = "c_index"
    chance_score = 0.5
    estimator_type = "survival"
    is_regression = False
    has_sklearn_scorers = False

    def encode_target(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return super().encode_target(parse_structured_target(y) if is_structured(y) else y)

    def format_target(self, y: np.ndarray) -> np.ndarray:
        return make_structured_target(y)

    def is_constant(self, y: np.ndarray) -> bool:
        return not survival.has_comparable_pair(y)

    def estimate_row_efficiency(self, y: np.ndarray) -> float:
        return float(survival.unpack_target(y)[1].mean())

    def list_components(self, y: np.ndarray) -> list[TargetComponent]:
        durations, events = survival.unpack_target(y)
        components = [
            TargetComponent(REGRESSION, durations),
            TargetComponent(CLASSIFICATION, events.astype(np.int64), ("censored", "event")),
        ]
        return [each for each in components if not each.task.is_constant(each.y)]

    def make_surrogate(self, rows: RowData) -> tuple[RowData, Task]:
        residuals = compute_martingale_residuals(self.encode_target(rows.y)[1], rows.sample_weight)
        return rows._replace(y=residuals), REGRESSION

    def accepts_estimator(self, estimator: Any, estimator_task: str) -> bool:
        """Survival estimators are often tagged as regressors. Those of these libraries take no structured `y`."""
        is_plain = type(estimator).__module__.partition(".")[0] in ("sklearn", "lightgbm", "catboost", "xgboost")
        is_cox = getattr(estimator, "objective", None) == "survival:cox"
        return estimator_task == self.name or (estimator_task == REGRESSION.name and (is_cox or not is_plain))

    def score_estimator(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        weights = None if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
        return self.compute_default_score(
            self.encode_target(y)[1], Predictions.from_values(estimator.predict(X)), weights
        )

    def compute_strata(self, y: np.ndarray) -> np.ndarray:
        return survival.unpack_target(y)[1].astype(np.int64)

    def make_target_matrix(self, y: np.ndarray, class_count: int, *, is_minimal: bool = False) -> np.ndarray:
        return compute_martingale_residuals(y)[None]

    def rank_target(self, y: np.ndarray) -> np.ndarray:
        return survival.pack_target(stats.rankdata(np.abs(y)), survival.unpack_target(y)[1])

    def compute_dissimilarities(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return super().compute_dissimilarities(*np.split(compute_martingale_residuals(np.append(first, second)), 2))

    def make_constant_estimator(self) -> Any:
        return ConstantRisk()

    def set_estimator_tags(self, tags: Any) -> None:
        tags.estimator_type, tags.regressor_tags, tags.target_tags.required = self.estimator_type, None, True

    def predict_perfectly(self, y: np.ndarray, class_count: int) -> Predictions:
        return Predictions.from_values(-survival.rank_exits(y))

    def predict_baseline(self, rows: RowData, row_count: int, class_count: int) -> Predictions:
        return Predictions.from_values(np.zeros(row_count))

    def compute_scores(
        self, y: np.ndarray, predictions: Predictions, sample_weight: np.ndarray | None = None
    ) -> dict[str, float]:
        return {self.default_metric: self.compute_default_score(y, predictions, sample_weight)}

    def compute_default_score(
        self, y: np.ndarray, predictions: Predictions, sample_weight: np.ndarray | None = None
    ) -> float:
        return survival.compute_concordance(y, predictions.labels, sample_weight)


CLASSIFICATION, REGRESSION, SURVIVAL = ClassificationTask(), RegressionTask(), SurvivalTask()
TASKS: dict[str, Task] = {task.name: task for task in (CLASSIFICATION, REGRESSION, SURVIVAL)}


def get_task(name: str) -> Task:
    if name not in TASKS:
        raise make_unknown_name_error("task", str(name), TASKS)
    return TASKS[name]
