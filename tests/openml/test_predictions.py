import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from fsmeta.openml.predictions import combine_folds
from fsmeta.results.reader import FoldPredictions
from tests.openml import engine

CLASSES = ["a", "b", "c"]


def make_predictions(confidences, labels, are_probabilities=True, classes=CLASSES):
    rows = np.arange(len(confidences))
    fold = FoldPredictions(0, 0, rows, classes, rows % 3, confidences.argmax(axis=1), confidences, are_probabilities)
    return combine_folds([fold], labels)


def read_confidences(predictions):
    return np.array([row[6:] for row in engine.load_arff(predictions.to_arff(1))[1]])


@given(st.integers(0, 1000), st.permutations([*CLASSES, "unused"]))
def test_tie_breaking_preserves_labels_and_auc_for_any_header_order(seed, labels):
    votes = np.random.default_rng(seed).multinomial(4, [1 / 3] * 3, size=30) / 4
    predictions = make_predictions(votes, labels)
    written = read_confidences(predictions)
    assert [labels[code] for code in written.argmax(axis=1)] == [CLASSES[code] for code in votes.argmax(axis=1)]
    np.testing.assert_allclose(written[:, [labels.index(name) for name in CLASSES]], votes, atol=1e-6)
    expected = roc_auc_score(np.arange(30) % 3, votes, multi_class="ovr", average="weighted")
    assert engine.score_classes(predictions.actual, written)["area_under_roc_curve"] == pytest.approx(expected)
    assert predictions.compute_scores()["auc"] == pytest.approx(expected)


def test_margin_of_one_ulp_is_preserved():
    predictions = make_predictions(np.array([[0.5, 0.5, 0], [0.45, np.nextafter(0.45, 1), 0.1]]), CLASSES[::-1])
    assert read_confidences(predictions).argmax(axis=1).tolist() == [2, 1]


def test_zero_rows_are_one_hot_encoded():
    assert read_confidences(make_predictions(np.zeros((1, 3)), CLASSES[::-1])).tolist() == [[0, 0, 1]]


@given(st.integers(0, 1000), st.sampled_from([1e-6, 1, 1e4]))
def test_decision_values_keep_their_auc_and_predicted_class(seed, scale):
    margins = np.random.default_rng(seed).normal(size=(30, 3)) * scale
    margins[0, 0] = -np.inf
    written, actual = read_confidences(make_predictions(margins, CLASSES, are_probabilities=False)), np.arange(30) % 3
    assert written.min() >= 0 and written.max() <= 1
    assert (written.argmax(axis=1) == margins.argmax(axis=1)).all()
    expected = engine.score_classes(actual, np.nan_to_num(margins))
    assert engine.score_classes(actual, written) == pytest.approx(expected)


def test_predicted_class_wins_over_contradicting_decision_values():
    rows, margins = np.arange(2), np.array([[1.1, 0.9, 1.0], [2.2, 0.9, -0.1]])
    fold = FoldPredictions(0, 0, rows, CLASSES, rows, np.array([1, 0]), margins, False)
    assert read_confidences(combine_folds([fold], CLASSES)).argmax(axis=1).tolist() == [1, 0]


@pytest.mark.parametrize("sharpness", [1, 30, 300])
def test_confidences_are_short_and_keep_their_scores_however_extreme(sharpness):
    actual = np.arange(3000) % 3
    probabilities = softmax(sharpness * (np.random.default_rng(0).normal(size=(3000, 3)) + np.eye(3)[actual]), axis=1)
    predictions = make_predictions(probabilities, CLASSES)
    written = read_confidences(predictions)
    np.testing.assert_allclose(written, probabilities, rtol=1e-5)
    expected = engine.score_classes(actual, probabilities)
    assert engine.score_classes(actual, written) == pytest.approx(expected, abs=1e-6)
    assert len(str(written.tolist())) < 0.75 * len(str(probabilities.tolist()))


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e9, 1), (0, 1e-9), (0, 1e12)])
def test_predicted_values_keep_their_errors_at_any_offset_and_unit(offset, unit):
    actual, predicted = offset + unit * np.random.default_rng(0).normal(size=(2, 50))
    fold = FoldPredictions(0, 0, np.arange(50), [], actual, predicted, np.empty((50, 0)), False)
    columns, rows = engine.load_arff(combine_folds([fold], []).to_arff(1))
    assert list(columns) == ["repeat", "fold", "row_id", "prediction", "truth"]
    written, truth = np.array(rows).T[3:]
    assert engine.score_values(truth, written) == pytest.approx(engine.score_values(actual, predicted), rel=1e-6, abs=0)


@pytest.mark.parametrize("labels", [[" - 50000.", " 50000+.", ">50K"], ["it's", "a,b", "50%"], ["?", "{x}", "größer"]])
def test_labels_with_special_characters_round_trip(labels):
    columns, rows = engine.load_arff(make_predictions(np.eye(3), labels, classes=labels).to_arff(1))
    assert [row[4] for row in rows] == columns["prediction"] == labels
    assert list(columns)[6:] == [f"confidence.{label}" for label in labels]
