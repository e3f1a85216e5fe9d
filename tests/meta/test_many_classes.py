import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from fsmeta.evaluation.fold import Fold
from fsmeta.meta import scores
from fsmeta.meta.landmarkers import get_landmarker_classes
from fsmeta.meta.landmarkers.neighbors import NeighborsLandmarker
from fsmeta.meta.landmarkers.variance_trees import BoostingLandmarker
from fsmeta.selectors.base import make_training_set


def test_landmarkers_are_scored_on_the_largest_classes():
    sizes = np.resize([30, 20, 20, 10], 48)  # 12 of the first size.
    sizes[3:16:4] = 20  # 40 of the first two.
    full_set = make_training_set(*make_blobs(sizes.tolist(), 3, cluster_std=2, random_state=1), task="classification")
    fold, columns = Fold(full_set, full_set.splits(2, 0)[0]), np.arange(3)
    score_output = scores.make_landmarker_scorer(fold)

    def compute_mean_auc(outputs, codes):
        return np.mean([roc_auc_score(fold.test_y == code, each) for code, each in zip(codes, outputs.T, strict=True)])

    probabilities = KNeighborsClassifier().fit(fold.train.encoded, fold.train.y).predict_proba(fold.test_encoded)
    expected = compute_mean_auc(probabilities[:, sizes >= 20], np.flatnonzero(sizes >= 20))
    assert score_output(NeighborsLandmarker(fold)(columns)[0]) == pytest.approx(expected)
    (boosted,) = BoostingLandmarker(fold)(columns)
    assert score_output(boosted) == pytest.approx(compute_mean_auc(boosted, np.flatnonzero(sizes == 30)))
    for landmarker in get_landmarker_classes(full_set.task):
        assert [score_output(output) for output in landmarker(fold)(columns)] == pytest.approx(
            [expected] * len(landmarker.names), abs=0.2
        )
