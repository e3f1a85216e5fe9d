import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from fsmeta.evaluation.fold import Fold
from fsmeta.meta import scores
from fsmeta.meta.landmarkers import get_landmarker_classes
from fsmeta.meta.landmarkers.neighbors import NeighborsLandmarker
from fsmeta.selectors.base import make_training_set


def test_landmarkers_are_scored_on_the_largest_classes(monkeypatch):
    monkeypatch.setattr(scores, "MAX_SCORED_CLASSES", 3)
    full_set = make_training_set(*make_blobs([20, 60, 20, 60, 20, 60], 3, cluster_std=4, random_state=0))
    fold, columns = Fold(full_set, full_set.splits(2, 0)[0]), np.arange(3)
    score_output = scores.make_landmarker_scorer(fold)
    probabilities = KNeighborsClassifier().fit(fold.train.encoded, fold.train.y).predict_proba(fold.test_encoded)
    expected = np.mean([roc_auc_score(fold.test_y == code, probabilities[:, code]) for code in (1, 3, 5)])
    assert score_output(NeighborsLandmarker(fold)(columns)[0]) == pytest.approx(expected)
    for landmarker in get_landmarker_classes(full_set.task):
        assert [score_output(output) for output in landmarker(fold)(columns)] == pytest.approx(
            [expected] * len(landmarker.names), abs=0.2
        )
