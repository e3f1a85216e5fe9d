"""Fast proxy models that score many column subsets of one fold.

A landmarker is constructed from a fold. Called with encoded column indices, it returns one array for each of its
`names`, of shape (test rows, outputs): an output for each training class or for those of `take_scored_classes`, or the
one predicted value. An array with a further leading axis holds repeated fits, whose scores are averaged. The names
belong to the file formats.
"""

from typing import Protocol

import numpy as np

from fsmeta.data.tasks import Task
from fsmeta.evaluation.fold import Fold
from fsmeta.meta.landmarkers.bagging import BaggingLandmarker
from fsmeta.meta.landmarkers.bayes import BayesLandmarker
from fsmeta.meta.landmarkers.linear import LinearLandmarker, RidgeLandmarker
from fsmeta.meta.landmarkers.neighbors import NeighborsLandmarker
from fsmeta.meta.landmarkers.tree import TreeLandmarker
from fsmeta.meta.landmarkers.variance_trees import BoostingLandmarker, VarianceTreeLandmarker


class Landmarker(Protocol):
    names: tuple[str, ...]

    def __init__(self, fold: Fold) -> None: ...

    def __call__(self, columns: np.ndarray) -> tuple[np.ndarray, ...]: ...


_ENSEMBLES = BaggingLandmarker, BoostingLandmarker
_LANDMARKERS: dict[str, tuple[type[Landmarker], ...]] = {
    "classification": (BayesLandmarker, NeighborsLandmarker, TreeLandmarker, LinearLandmarker, *_ENSEMBLES),
    "regression": (NeighborsLandmarker, VarianceTreeLandmarker, RidgeLandmarker, *_ENSEMBLES),
}


def get_landmarker_classes(task: Task) -> tuple[type[Landmarker], ...]:
    return _LANDMARKERS[task.name]


def list_landmarker_names(task: Task) -> list[str]:
    return [name for landmarker in get_landmarker_classes(task) for name in landmarker.names]
