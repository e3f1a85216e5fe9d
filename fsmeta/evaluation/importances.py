"""The importance of each original column to a fitted estimator."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.boosting_libraries import find_library
from fsmeta.evaluation.subset_model import SubsetModel

MAX_SAMPLE_ROWS = 2000  # For the variance of a linear model's terms.


def compute_importances(model: SubsetModel, train: TrainingSet) -> np.ndarray | None:
    """Return a score for each column of `model.subset`, or None if the estimator has no importances.

    It is the total gain for gradient boosting, the standard deviation of the column's terms for a linear model, and
    otherwise the sum of `feature_importances_`. `train` holds the rows that `model` was fitted on.
    """
    width, estimator = len(model.subset), model.estimator
    if train.is_sparse:  # Elimination from all columns would cost many times more than screening.
        return None
    if model.is_constant:
        return np.zeros(width)
    sample = train.columns.take_rows(np.arange(0, train.n_rows, -(-train.n_rows // MAX_SAMPLE_ROWS)))
    build_input, owner = partial(model.build_input, sample), np.arange(width)
    if model.encoding is not None:
        owner = np.searchsorted(model.subset, model.encoding.owner[model.encoding.get_encoded_indices(model.subset)])
    elif model.is_adapted:
        if (encoder := estimator.encoder_) is not None:
            build_input, owner = partial(encoder.transform, build_input()), encoder.owner
        estimator = estimator.estimator_
    estimator = getattr(estimator, "best_estimator_", estimator)
    if not isinstance(estimator, Pipeline):
        return _aggregate_importances(estimator, build_input, owner, width)
    if len(estimator) == 1:
        return _aggregate_importances(estimator[-1], build_input, owner, width)
    input_names = getattr(estimator, "feature_names_in_", [f"x{index}" for index in range(len(owner))])
    try:
        output_names = estimator[:-1].get_feature_names_out()
    except AttributeError:  # A step does not name its outputs.
        return None
    if (inputs := _match_output_names(output_names, input_names)) is None:
        return None
    return _aggregate_importances(estimator[-1], lambda: estimator[:-1].transform(build_input()), owner[inputs], width)


def _aggregate_importances(
    estimator: Any, build_input: Callable[[], Any], owner: np.ndarray, width: int
) -> np.ndarray | None:
    """Combine the importances of the estimator's inputs by their `owner`. `build_input` returns sample rows of them."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    library = find_library(estimator)
    scores = library.compute_gains(estimator) if library else getattr(estimator, "feature_importances_", None)
    if scores is not None and np.shape(scores) == owner.shape:
        return np.bincount(owner, np.nan_to_num(scores), width)
    coefficients = _to_dense(getattr(estimator, "coef_", ()))
    if coefficients.shape[1] != len(owner):
        return None
    X, is_shared = _to_dense(build_input()), np.bincount(owner)[owner] > 1
    variances = np.bincount(owner, ~is_shared * X.var(axis=0) * np.vecdot(coefficients.T, coefficients.T), width)
    shared = np.flatnonzero(is_shared)[np.argsort(owner[is_shared], kind="stable")]
    (columns, starts), X = np.unique(owner[shared], return_index=True), X[:, shared]
    for row in coefficients[:, shared]:  # The inputs of one column covary, so their terms are summed first.
        variances[columns] += np.add.reduceat(X * row, starts, axis=1).var(axis=0)
    return np.sqrt(variances)


def _to_dense(matrix: Any) -> np.ndarray:
    return np.atleast_2d(np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, dtype=np.float64))


def _match_output_names(output_names: Sequence[str], input_names: Sequence[str]) -> np.ndarray | None:
    """Find the input of each output named like `prefix__input_level`, or return None if one matches no input."""
    indices, owners = {name: index for index, name in enumerate(input_names)}, []
    for output in output_names:
        starts = [0, *(index + 2 for index in range(len(output)) if output.startswith("__", index))]
        ends = [index for index, character in enumerate(output + "_") if character in "_=^ "]
        if not (matches := [part for start in starts for end in ends if (part := output[start:end]) in indices]):
            return None
        owners.append(indices[max(matches, key=len)])
    return np.array(owners, dtype=np.intp)
