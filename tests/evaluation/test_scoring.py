import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import average_precision_score, get_scorer, make_scorer, roc_auc_score

from fsmeta import InputError
from fsmeta.data.feature_matrix import to_feature_matrix
from fsmeta.data.row_data import RowData
from fsmeta.data.tasks import CLASSIFICATION, REGRESSION
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.fold import Fold
from fsmeta.evaluation.jackknife import FoldJackknife, estimate_mean
from fsmeta.evaluation.responses import Responses
from fsmeta.evaluation.scoring import resolve_scorer
from fsmeta.evaluation.subset_model import SubsetModel
from fsmeta.metrics.predictions import Predictions

SKLEARN_SCORERS = {
    "auc": "roc_auc_ovr",
    "average_precision": make_scorer(average_precision_score, response_method="predict_proba"),
    "mcc": "matthews_corrcoef",
    "log_loss": "neg_log_loss",
    "rmse": "neg_root_mean_squared_error",
    "mae": "neg_mean_absolute_error",
}
CLASSIFICATION_METRICS = ["auc", "accuracy", "balanced_accuracy", "f1_macro", "mcc", "log_loss", "average_precision"]


def make_fold(class_count, is_weighted=False):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2)).round()  # Ties.
    y = X[:, 0] + rng.normal(size=200)
    if class_count:
        y = np.digitize(y, np.linspace(0, 1, class_count - 1))
    rows = RowData(y, sample_weight=rng.integers(0, 4, 200).astype(float) if is_weighted else None)
    full_set = TrainingSet(to_feature_matrix(X), rows, CLASSIFICATION if class_count else REGRESSION)
    return full_set, Fold(full_set, full_set.splits(2, 0)[0])


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("class_count", "names"),
    [
        (2, [*CLASSIFICATION_METRICS, "f1", "neg_brier_score"]),
        (3, [*CLASSIFICATION_METRICS, "roc_auc_ovr_weighted"]),
        (0, ["r2", "rmse", "mae", "explained_variance"]),
    ],
)
def test_scores_equal_scikit_learn(class_count, names, is_weighted):
    full_set, fold = make_fold(class_count, is_weighted)
    estimator_class = LogisticRegression if class_count else Ridge
    responses = Responses.from_model(SubsetModel(estimator_class(), fold.train, np.arange(2), class_count), fold.test)
    reference = estimator_class().fit(fold.train.encoded, fold.train.y, sample_weight=fold.train.sample_weight)
    for name in names:
        scorer = get_scorer(SKLEARN_SCORERS.get(name, name))
        expected = scorer(reference, fold.test_encoded, fold.test_y, sample_weight=fold.test_rows.sample_weight)
        assert resolve_scorer(name, full_set).score_responses(fold.test_rows, responses) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("classes", "y", "expected"),
    [(["0", "1"], [0, 1, 1], 1), (["fraud", "ok"], [0, 1, 1], 0), (["a", "b"], [0, 0, 1], 1)],
)
def test_positive_class_is_conventional_or_rare(classes, y, expected):
    assert CLASSIFICATION.bind_classes(classes, np.array(y)).positive_class == expected


@pytest.mark.parametrize(
    ("class_count", "name", "message"),
    [
        (2, "rmse", "is for regression"),
        (0, "f1", "cannot score"),
        (3, "f1", "cannot score"),
        (2, "acuracy", "accuracy"),
    ],
)
def test_unsuitable_metric_is_refused(class_count, name, message):
    with pytest.raises(InputError, match=message):
        resolve_scorer(name, make_fold(class_count)[0])


@pytest.mark.parametrize("copies", [1, 4])
def test_jackknife_error_matches_the_spread_over_fresh_rows(copies):
    rng, scorer = np.random.default_rng(0), resolve_scorer("auc", make_fold(2)[0])
    groups = np.repeat(np.arange(150), copies)
    rows = RowData(groups % 2, groups if copies > 1 else None)
    scores, errors = [], []
    for _ in range(150):
        margins = rows.y + rng.normal(size=150)[groups]
        predictions = Responses.from_predictions(Predictions(rows.y, np.column_stack([-margins, margins]), False), None)
        estimate = estimate_mean([FoldJackknife(rows, CLASSIFICATION, scorer, 3, 0).score_responses(predictions)])
        scores.append(estimate.mean)
        errors.append(estimate.standard_error)
    assert scores[-1] == pytest.approx(roc_auc_score(rows.y, margins))
    assert np.mean(errors) == pytest.approx(np.std(scores), rel=0.2)
