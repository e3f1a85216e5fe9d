"""Seeded tables whose relevant columns are known. A generator returns a `Problem`."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.datasets import make_classification, make_friedman1

PADDED_CLASSIFICATIONS = ["sonar", "ionosphere", "credit-g", "vehicle", "hepatitis", "spambase"]
PADDED_REGRESSIONS = ["abalone", "cpu-act"]
MAX_PADDED_ROWS = 500


class Problem(NamedTuple):
    X: np.ndarray | pd.DataFrame
    y: np.ndarray  # Floats in a regression.
    relevant_count: int  # The leading columns are the relevant ones.
    groups: np.ndarray | None = None
    times: np.ndarray | None = None


def draw_labels(rng, logits):
    return (rng.random(len(logits)) < expit(logits)).astype(int)


def make_linear(rng, is_regression):
    X = rng.normal(size=(500, 50))
    signal = X[:, :10] @ np.linspace(0.1, 0.7, 10)
    return Problem(X, signal + rng.normal(size=500) if is_regression else draw_labels(rng, signal), 10)


def make_genes(rng, width=5000):
    """100 of the columns are shifted by class. The others are correlated in blocks of 20."""
    y, X = np.arange(100) % 2, rng.normal(size=(100, width))
    X[:, 100:] += rng.normal(size=(100, width // 20 - 5)).repeat(20, axis=1)
    X[:, :100] += y[:, None] * np.linspace(0.3, 1.2, 100)
    return Problem(X, y, 100)


def make_nonlinear(rng):
    """An XOR pair, a U shape, a linear effect with a noisy copy, and a class-dependent variance."""
    X = rng.normal(size=(500, 40))
    y = draw_labels(rng, 1.5 * np.sign(X[:, 0] * X[:, 1]) + 0.7 * (X[:, 2] ** 2 - 1) + 0.7 * X[:, 3])
    X[:, 4], X[:, 5] = X[:, 3] + 0.5 * X[:, 4], X[:, 5] * (1 + 0.5 * y)
    return Problem(X, y, 6)


def make_clusters(rng):
    seed = int(rng.integers(2**31))
    return Problem(
        *make_classification(
            500,
            40,
            n_informative=5,
            n_redundant=5,
            n_classes=3,
            n_clusters_per_class=6,
            shuffle=False,
            random_state=seed,
        ),
        10,
    )


def make_friedman(rng):
    return Problem(*make_friedman1(200, 40, noise=1, random_state=int(rng.integers(2**31))), 5)


def make_parity(rng):
    X = rng.integers(2, size=(500, 20))
    return Problem(X, draw_labels(rng, 4 * (X[:, :3].sum(axis=1) % 2) - 2), 3)


def make_levels(rng):
    """A category whose rare levels matter and informative missingness, among noise of both kinds."""
    codes = rng.choice(100, (2000, 11), p=np.r_[np.full(40, 0.7 / 40), np.full(60, 0.3 / 60)])
    values = np.where(rng.random((2000, 11)) < 0.2, np.nan, rng.normal(size=(2000, 11)))
    y = draw_labels(rng, (codes[:, 0] >= 40) * (codes[:, 0] % 2 * 2 - 1) + 0.6 * np.isnan(values[:, 0]))
    frame = pd.DataFrame(np.stack([codes, values], axis=2).reshape(2000, 22))
    return Problem(frame.astype(dict.fromkeys(range(0, 22, 2), "category")), y, 2)


def make_sparse_noise(rng):
    return Problem(rng.poisson(rng.uniform(0.002, 0.05, 500), (500, 500)), np.arange(500) // 475, 0)


def make_skewed_noise(rng):
    return Problem(rng.lognormal(sigma=2, size=(100, 200)), rng.lognormal(sigma=2, size=100), 0)


def make_patients(rng):
    """40 patients of unequal size. The noise is constant within a patient, partly so, or a category of patients."""
    groups = np.arange(40).repeat(rng.geometric(0.07, 40))
    X = rng.normal(size=(len(groups), 43))
    X[:, 3:] = rng.normal(size=(40, 40))[groups] + X[:, 3:] * np.resize([0, 0, 0.5, 1], 40)
    y = draw_labels(rng, 0.7 * X[:, :3].sum(axis=1) + 2 * rng.normal(size=40)[groups])
    frame = pd.DataFrame(X)
    for column in range(3, 43, 4):
        frame[column] = frame[column].round().astype("category")
    return Problem(frame, y, 3, groups=groups)


def make_series(rng):
    """The noise columns range from moderate autocorrelation to random walks."""
    memories = [0, 0, 0.5, *np.resize([0.7, 0.9, 0.99, 1], 40), 0.98]
    series = np.column_stack([lfilter([1], [1, -memory], rng.normal(size=500)) for memory in memories])
    return Problem(series[:, :-1], 1.5 * series[:, :3].sum(axis=1) + series[:, -1], 3, times=np.arange(500.0))


def make_padded(path, rng):
    """A real table and a row-shuffled copy, which keeps the correlations between its columns."""
    frame = pd.read_parquet(path)
    frame = frame.sample(min(len(frame), MAX_PADDED_ROWS), random_state=rng, ignore_index=True)
    y = frame.pop("target").to_numpy(float) if "target" in frame else pd.factorize(frame.pop("class"))[0]
    shuffled = frame.sample(frac=1, random_state=rng, ignore_index=True)
    return Problem(pd.concat([frame, shuffled], axis=1, ignore_index=True), y, frame.shape[1])


def list_generators(corpus_directory: Path):
    paths = [corpus_directory / f"data/{name}.parquet" for name in PADDED_CLASSIFICATIONS]
    paths += [corpus_directory / f"regression/data/{name}.parquet" for name in PADDED_REGRESSIONS]
    return {
        "linear, classes": partial(make_linear, is_regression=False),
        "linear, regression": partial(make_linear, is_regression=True),
        "genes": make_genes,
        "nonlinear": make_nonlinear,
        "clusters": make_clusters,
        "friedman": make_friedman,
        "parity": make_parity,
        "levels": make_levels,
        "sparse noise": make_sparse_noise,
        "skewed noise": make_skewed_noise,
        "patients": make_patients,
        "series": make_series,
    } | {path.stem: partial(make_padded, path) for path in paths}
