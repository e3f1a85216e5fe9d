"""Trees on overlapping subsamples. Their mean score is less noisy than one tree's, and their mean is a small forest."""

import numpy as np

from fsmeta.evaluation.fold import Fold
from fsmeta.meta.landmarkers.tree import TreeLandmarker
from fsmeta.meta.landmarkers.variance_trees import VarianceTreeLandmarker

BAG_COUNT = 4  # Each bag omits a different quarter of the rows.
_TREES: dict[str, type[TreeLandmarker | VarianceTreeLandmarker]] = {
    "classification": TreeLandmarker,
    "regression": VarianceTreeLandmarker,
}


class BaggingLandmarker:
    names: tuple[str, ...] = ("resampled", "forest")

    def __init__(self, fold: Fold) -> None:
        self.tree = _TREES[fold.train.task.name](fold)
        omitting_bag = np.random.default_rng(0).permutation(fold.train.n_rows).astype(np.uint32) % BAG_COUNT
        order = self.tree.order
        by_rank = omitting_bag[order]
        self.orders = [order[by_rank != bag].reshape(len(order), -1) for bag in range(BAG_COUNT)]

    def __call__(self, columns: np.ndarray) -> tuple[np.ndarray, ...]:
        columns = self.tree.limit_columns(columns)
        outputs = np.array([self.tree.fit_predict(order, columns) for order in self.orders])
        return outputs, outputs.mean(axis=0)
