"""The order of sparse columns: by their univariate score, per unit of cost."""

import numpy as np

from fsmeta.data.column_space import ColumnSpace
from fsmeta.data.screening import compute_screening_scores
from fsmeta.data.training_set import TrainingSet
from fsmeta.selectors.constrained.ordering import Ordering


def order_sparse_columns(train: TrainingSet, space: ColumnSpace, seed: int) -> Ordering:
    """Only the score beyond chance counts per cost and in a group, so that cheap or numerous noise gains nothing."""
    scores = compute_screening_scores(train, space.required_columns)
    excess = np.bincount(space.units, np.maximum(scores - 2 * np.log(train.width), 0), train.width)
    order = np.lexsort((train.constant, -scores, -(excess / space.unit_weights)[space.units]))
    return Ordering(order, space.max_size)
