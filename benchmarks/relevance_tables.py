"""Seeded tables whose relevant columns are known. A generator returns a `Problem`."""

from functools import cache, partial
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
EXPRESSION_TABLES = ["alon-colon", "golub-leukemia", "gravier-breast", "prostate-ge", "tox-171"]
MAX_GENES = 2000


class Problem(NamedTuple):
    X: np.ndarray | pd.DataFrame
    y: np.ndarray  # Floats in a regression.
    relevant_count: int  # The leading columns are the relevant ones.
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    covariates: pd.DataFrame | None = None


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


def plant_target(rng, X, relevant_count, class_count=2, effect=1.2):
    """Shift the leading columns by `effect` for one class, or for two standard deviations of a numeric target."""
    y = rng.permutation(len(X)) % class_count if class_count else rng.normal(size=len(X))
    shifts = y[:, None] == np.arange(relevant_count) % class_count if class_count else y[:, None] / 2
    X[:, :relevant_count] += effect * shifts
    return Problem(X, y, relevant_count)


def make_factor(rng, loading, class_count=2):
    """All columns share a factor that is unrelated to the target."""
    X = rng.normal(size=(100, 1000)) + loading * rng.normal(size=(100, 1))
    return plant_target(rng, X, 30, class_count, 1.2 * max(loading, 1))


def make_blocks(rng, class_count=2):
    """Each relevant column has a correlation of 0.5 with nine noise columns."""
    return plant_target(rng, rng.normal(size=(200, 500)) + np.tile(rng.normal(size=(200, 50)), 10), 10, class_count)


def make_suppressors(rng):
    """Each of three relevant columns has one noise column that measures its error."""
    X = rng.normal(size=(300, 30))
    X[:, 3:6] = 0.5 * X[:, 3:6] + X[:, :3]
    return plant_target(rng, X, 3, class_count=0)


def make_skewed_factor(rng):
    """A skewed factor and unequal classes, where products could cancel the relevant columns' noise."""
    y = (rng.random(3000) < 0.25).astype(int)
    X = rng.normal(size=(3000, 40)) + rng.exponential(size=(3000, 1))
    X[:, :5] += 1.5 * y[:, None]
    return Problem(X, y, 5)


def make_factor_with_xor(rng):
    """The first two columns share the factor, and the class flips the sign of the correlation of their own noise."""
    X = rng.normal(size=(400, 100))
    y = draw_labels(rng, 1.5 * np.sign(X[:, 0] * X[:, 1]))
    X += 0.5 * rng.normal(size=(400, 1))
    X[:, 2:7] += y[:, None]
    return Problem(X, y, 7)


@cache
def read_expression(path):
    values = pd.read_parquet(path).drop(columns="class").to_numpy(float)
    return values[:, values.std(axis=0) > 0]


def make_planted_expression(path, rng, class_count=2):
    """Real genes, of which 30 are shifted by a random target."""
    X = rng.permutation(read_expression(path), axis=1)[:, :MAX_GENES]
    return plant_target(rng, X / X.std(axis=0), 30, class_count, effect=1.0)


def make_batches(rng, row_count=120, batch_count=2, class_count=2, effect=1.5, has_signs=False, scale=1.0):
    """The batch predicts the target, and shifts 300 noise columns. `scale` multiplies the noise of the first batch."""
    batch = np.arange(row_count) % batch_count
    if class_count:
        is_flipped = rng.random(row_count) < (np.where(batch, 0.05, 0.4) if scale != 1 else 0.2)
        y = (batch + is_flipped * rng.integers(1, class_count, row_count)) % class_count
    else:
        y = batch % 2 + rng.normal(size=row_count) / 2
    X = rng.normal(size=(row_count, 1000)) * np.where(batch, 1, scale)[:, None]
    X[:, :20] += effect * np.minimum(y, 1 if class_count else np.inf)[:, None] * np.resize([1, 1 - 2 * has_signs], 20)
    X[:, 10:320] += 2 * (batch[:, None] % 2) + rng.normal(size=(batch_count, 310))[batch] / 2
    return Problem(X, y, 20, covariates=pd.DataFrame({"batch": batch.astype(str)}))


def make_ages(rng, is_curved):
    """Age affects the target and 300 noise columns. A tenth of the ages is missing."""
    age, X = rng.normal(size=200), rng.normal(size=(200, 1000))
    effect = age**2 - 1 if is_curved else age
    y = draw_labels(rng, 1.5 * effect)
    X[:, :20] += 0.8 * y[:, None] * np.resize([1, -1], 20)
    X[:, 10:320] += effect[:, None]
    return Problem(X, y, 20, covariates=pd.DataFrame({"age": np.where(rng.random(200) < 0.1, np.nan, age)}))


def add_confounder(generate, rng):
    """Shift the target's distribution and every other numeric column by a site, which is constant within a group."""
    problem = generate(rng)
    units = np.arange(len(problem.y)) if problem.groups is None else problem.groups
    scores = pd.Series(problem.y).groupby(units).mean().rank(pct=True)
    site = (scores + rng.normal(size=len(scores)) / 3 > 0.5).to_numpy()[units]
    X = pd.DataFrame(problem.X)
    shifted = X.select_dtypes("number").columns[1::2]
    X.loc[:, shifted] += np.outer(site, X[shifted].std())
    return problem._replace(X=X, covariates=pd.DataFrame({"site": site}))


def list_correlated_generators(corpus_directory: Path):
    paths = [corpus_directory / f"data/{name}.parquet" for name in EXPRESSION_TABLES]
    return {
        **{f"factor {loading}": partial(make_factor, loading=loading) for loading in (0.1, 0.25, 0.5, 1, 2)},
        "factor, regression": partial(make_factor, loading=0.5, class_count=0),
        "factor, 4 classes": partial(make_factor, loading=0.5, class_count=4),
        "blocks": make_blocks,
        "blocks, regression": partial(make_blocks, class_count=0),
        "suppressors": make_suppressors,
        "skewed factor": make_skewed_factor,
        "factor and XOR": make_factor_with_xor,
        **{path.stem: partial(make_planted_expression, path) for path in paths},
        "tox-171, regression": partial(make_planted_expression, paths[-1], class_count=0),
    }


def list_confounded_generators(corpus_directory: Path):
    genes = partial(make_planted_expression, corpus_directory / "data/tox-171.parquet")
    return {
        "batches": make_batches,
        "batches, weak": partial(make_batches, effect=0.9),
        "batches, both signs": partial(make_batches, effect=0.9, has_signs=True),
        "batches, 40 rows": partial(make_batches, row_count=40, effect=1.8, has_signs=True),
        "batches, regression": partial(make_batches, batch_count=6, class_count=0, effect=0.7, has_signs=True),
        "batches, 3 classes": partial(make_batches, batch_count=6, class_count=3, has_signs=True),
        "batches, unequal variance": partial(make_batches, scale=2.0),
        "age": partial(make_ages, is_curved=False),
        "age, curved": partial(make_ages, is_curved=True),
        "sites, tox-171": partial(add_confounder, genes),
        "sites, nonlinear": partial(add_confounder, make_nonlinear),
        "sites, patients": partial(add_confounder, make_patients),
        "sites, series": partial(add_confounder, make_series),
    }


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
