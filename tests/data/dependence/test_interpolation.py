"""Rows that an oversampler interpolated."""

import numpy as np
import pytest
from sklearn import datasets
from sklearn.neighbors import NearestNeighbors

from fsmeta.data.build import build_dataset_from_arrays


def oversample_classes(rng, X, y):
    """Balance the classes by SMOTE. Return the shuffled X and y, and the mask of the original rows."""
    parts, labels, sizes = [X], [y], np.bincount(y)
    for code in np.flatnonzero(sizes < sizes.max()):
        points, count = X[y == code], sizes.max() - sizes[code]
        origins = rng.integers(len(points), size=count)
        neighbors = NearestNeighbors(n_neighbors=5).fit(points).kneighbors(return_distance=False)
        partners = neighbors[origins, rng.integers(5, size=count)]
        parts.append(points[origins] + rng.random((count, 1)) * (points[partners] - points[origins]))
        labels.append(np.full(count, code))
    order = rng.permutation(sum(map(len, parts)))
    return np.vstack(parts)[order], np.concatenate(labels)[order], order < len(y)


def assert_originals_remain(X, y, is_original):
    dataset = build_dataset_from_arrays(X, y)
    assert "SMOTE" in dataset.warnings[0]
    assert np.count_nonzero(~is_original[dataset.source_rows]) < 0.08 * np.count_nonzero(~is_original)
    assert np.count_nonzero(is_original[dataset.source_rows]) > 0.95 * np.count_nonzero(is_original)


@pytest.mark.parametrize(
    ("sizes", "width", "decimals"),
    [((500, 50), 20, 12), ((500, 50), 20, 2), ((500, 300), 6, 3), ((200, 30, 60), 300, 3), ((2500, 250), 10, 4)],
)
def test_interpolated_rows_are_excluded(sizes, width, decimals):
    rng, y = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    X, y, is_original = oversample_classes(rng, rng.normal(size=(len(y), width)), y)
    assert_originals_remain(X.round(decimals), y, is_original)


def test_columns_of_unequal_scales():
    assert_originals_remain(
        *oversample_classes(np.random.default_rng(0), *datasets.load_breast_cancer(return_X_y=True))
    )


def test_exclusion_can_be_overruled():
    X, y, _ = oversample_classes(np.random.default_rng(0), *datasets.load_breast_cancer(return_X_y=True))
    assert len(build_dataset_from_arrays(X, y, groups=False).y) == len(y)


@pytest.mark.parametrize("name", ["iris", "wine", "digits", "breast_cancer"])
def test_measured_rows_remain(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    assert len(build_dataset_from_arrays(X, y).y) == len(y)


def test_collinear_rows_in_every_class_remain():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 1)) * rng.normal(size=6)
    assert len(build_dataset_from_arrays(X, rng.integers(2, size=400)).y) == 400
