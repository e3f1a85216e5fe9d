import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer
from sklearn.utils import get_tags

from fsmeta.data.row_data import RowData
from fsmeta.data.tasks import CLASSIFICATION, TASKS

pytestmark = pytest.mark.parametrize("task", TASKS.values(), ids=list(TASKS))


def make_table(task):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 4))
    y = X[:, 2] + 0.3 * rng.normal(size=90)
    return X, np.where(y > 0, "up", "down") if task is CLASSIFICATION else y


def test_decoding_inverts_encoding(task):
    labels = make_table(task)[1]
    classes, y = task.encode_target(labels)
    assert task.decode_target(y, classes).dtype == labels.dtype
    assert task.decode_target(y, classes.tolist()).tolist() == labels.tolist()
    assert task.has_classes == bool(len(classes))
    assert len(np.unique(task.get_class_strata(y))) == max(len(classes), 1)


def test_scores_range_from_chance_to_one(task):
    X, labels = make_table(task)
    classes, y = task.encode_target(labels)
    constant = task.predict_rows(task.make_constant_estimator().fit(X, y), X, np.arange(len(classes)), len(classes))
    for predictions in (constant, task.predict_baseline(RowData(y), len(y), len(classes))):
        assert task.compute_default_score(y, predictions) == pytest.approx(task.chance_score)
    assert task.compute_default_score(y, task.predict_perfectly(y, len(classes))) == 1


def test_estimators_match_the_task(task):
    X, y = make_table(task)
    rows, task = task.make_surrogate(RowData(y))
    y = rows.y
    linear, forest = task.make_linear_model().fit(X, y), task.make_random_forest(10, 0).fit(X, y)
    assert [each.argmax() for each in (linear.coef_, forest.feature_importances_, task.get_f_test()(X, y)[0])] == [
        2
    ] * 3
    assert get_scorer(task.estimator_scoring)(linear, X, y) == linear.score(X, y)
    task.set_estimator_tags(tags := get_tags(BaseEstimator()))
    assert tags.estimator_type == get_tags(linear).estimator_type


def test_target_matrix_distinguishes_the_rows_that_the_target_does(task):
    classes, y = task.encode_target(make_table(task)[1])
    matrix = task.make_target_matrix(y, len(classes))
    assert matrix.shape == (max(len(classes), 1), len(y))
    assert (task.make_target_matrix(y, len(classes), is_minimal=True) == task.make_surrogate(RowData(y))[0].y).all()
    ranks = task.rank_target(y)
    is_different = task.compute_dissimilarities(ranks[1:], ranks[:-1]) > 0
    assert (is_different == (matrix[:, 1:] != matrix[:, :-1]).any(axis=0)).all()
