import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from fsmeta import selectors
from fsmeta.selectors.wrappers.incremental import compute_smooth_aucs
from fsmeta.selectors.wrappers.ridge_forward import PENALTY


def select_first(name, X, y, k):
    return selectors.make(name, k=k).fit(X, y).order_[:k].tolist()


@given(st.integers(0, 1000))
def test_ridge_search_equals_refitting_for_every_column(seed):
    random = np.random.default_rng(seed)
    y = np.arange(90) % 3
    X = random.normal(size=(90, 7)) @ random.normal(size=(7, 7)) + np.eye(3)[y] @ random.normal(size=(3, 7))
    standard, targets = (X - X.mean(axis=0)) / X.std(axis=0), np.eye(3)[y] - 1 / 3

    def compute_error(columns):
        part = standard[:, columns]
        weights = np.linalg.solve(part.T @ part + PENALTY * np.eye(len(columns)), part.T @ targets)
        return ((targets - part @ weights) ** 2).sum() + PENALTY * (weights**2).sum()

    picks = []
    for _ in range(4):
        picks.append(min(set(range(7)) - set(picks), key=lambda column: compute_error([*picks, column])))
    assert select_first("ridge-forward", X, y, 4) == picks


@pytest.mark.parametrize("shift", [0.0, 1.0, 3.0])
def test_smooth_auc_approximates_auc(shift):
    y = np.repeat([0, 1], [300, 700])
    scores = np.random.default_rng(0).normal(size=1000) + shift * (y - 0.5)
    support = np.array([np.zeros(1000), scores], dtype=np.float32)
    (actual,) = compute_smooth_aucs(lambda _, out: np.copyto(out, support), [0], np.array([0, 300, 1000]))
    assert actual == pytest.approx(roc_auc_score(y, scores), abs=0.08)


def test_naive_bayes_search_skips_duplicate_and_detects_variance_difference():
    random = np.random.default_rng(1)
    y = np.arange(600) % 2
    strong = random.normal(size=600) + 1.5 * y
    X = np.column_stack([strong, strong, random.normal(size=600) * (1 + 1.5 * y), random.normal(size=(600, 5))])
    assert sorted(select_first("naive-bayes-forward", X, y, 2)) in ([0, 2], [1, 2])


def test_knn_search_finds_interacting_column():
    random = np.random.default_rng(2)
    X = random.normal(size=(500, 12))
    y = X[:, 3] + 2 * X[:, 3] * X[:, 8] > 0
    assert sorted(select_first("knn-forward", X, y, 2)) == [3, 8]


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_groups_keep_knn_search_from_preferring_noise_that_identifies_the_group(task):
    random, groups, recalls = np.random.default_rng(0), np.repeat(np.arange(30), 20), []
    selector = selectors.make("knn-forward", k=3, task=task)
    for _ in range(10):
        signal = random.normal(size=(600, 3))
        target = 0.6 * signal.sum(axis=1) + 2 * random.normal(size=30)[groups]
        X, y = np.c_[signal, random.normal(size=(30, 20))[groups]], target if task == "regression" else target > 0
        recalls.append([selector.fit(X, y, groups=each).get_support()[:3].mean() for each in (groups, np.arange(600))])
    with_groups, without_groups = np.mean(recalls, axis=0)
    assert with_groups > without_groups + 0.25


@pytest.mark.parametrize("seed", range(5))
def test_knn_forward_does_not_prefer_nearly_constant_columns(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(3 + seed, size=300)
    X = np.column_stack([np.eye(300)[:, :5], y + rng.normal(0, 4, 300)])
    assert selectors.make("knn-forward", k=1).fit(X, y).get_support(indices=True).tolist() == [5]


@pytest.mark.parametrize(("name", "class_count"), [("naive-bayes-forward", 60), ("knn-forward", 60), ("relieff", 102)])
def test_blocks_of_classes_cover_every_class(name, class_count):
    """Column 1 separates only the even classes, and column 4 only the odd ones, which form the other block."""
    rng, y = np.random.default_rng(0), np.arange(10 * class_count) % class_count
    X = rng.normal(size=(len(y), 8))
    for column, remainder in ((1, 0), (4, 1)):
        X[:, column] = np.where(y % 2 == remainder, 4 * y / class_count - 2 + X[:, column] / 10, X[:, column])
    assert sorted(selectors.make(name, k=2, task="classification").fit(X, y).order_[:2]) == [1, 4]
