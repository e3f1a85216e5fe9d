"""Conformance checks that `fsmeta check` runs on a selector or model plug-in."""

import traceback
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import r2_score

from fsmeta import models, selectors
from fsmeta.data.tasks import SURVIVAL
from fsmeta.metrics.survival import pack_target
from fsmeta.registry import is_plugin
from fsmeta.selectors.base import Selector
from fsmeta.selectors.fit_input import make_training_set

WIDTH, SIGNAL = 6, 4


class CheckResult(NamedTuple):
    description: str
    message: str | None  # None if the check passed.


class _CheckError(Exception):
    """A conformance check failed."""


def infer_plugin_kind(name: str) -> str:
    """Return "selector" or "model". A name that is in both registries resolves to "selector"."""
    if not is_plugin(name):
        return "model" if name in models.registry.entries and name not in selectors.registry.entries else "selector"
    plugin = selectors.registry.load_factory(name)
    if not isinstance(plugin, type):
        plugin = selectors.registry.make_estimator(name, 0, {})
    return "model" if hasattr(plugin, "predict") and not hasattr(plugin, "get_support") else "selector"


def run_checks(name: str, kind: str, settings: dict[str, Any]) -> Iterator[CheckResult]:
    """Run each check and yield its result. Raise InputError if `name` cannot be instantiated."""
    for check, estimator in _list_checks(name, kind, settings):
        message = None
        try:
            check(clone(estimator))
        except _CheckError as failure:
            message = str(failure)
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            message = f"{type(error).__name__}: {error} ({frame.filename}, line {frame.lineno})"
        yield CheckResult(check.__doc__ or check.__name__, message)


def _list_checks(name: str, kind: str, settings: dict[str, Any]) -> list[tuple[Callable[[Any], None], Any]]:
    """Pair each check that applies to the declared capabilities with the estimator to run it on."""
    if kind == "model":
        return [
            (check, models.make(name, **{"task": task, **settings}))
            for task in (
                [settings["task"]] if "task" in settings else models.registry.get_capabilities(name, settings).tasks
            )
            for check in MODEL_CHECKS_BY_TASK[task]
        ]
    selector = selectors.make(name, **settings)
    tasks, supports_weights = selector.get_capabilities()
    checks = (
        SELECTOR_CHECKS
        + [_check_regression] * ({"classification", "regression"} <= set(tasks))
        + [_check_weights] * supports_weights
    )
    return [(check, selector) for check in checks]


def _make_selector_data(selector: Selector, n_classes: int = 2, column: int = SIGNAL) -> tuple[np.ndarray, np.ndarray]:
    """Generate planted data, with a numeric target if `selector` does not support classification."""
    X, y = make_planted_data(n_classes, column)
    return X, y if "classification" in selector.get_capabilities().tasks else _convert_to_amounts(y)


def _convert_to_amounts(codes: np.ndarray) -> np.ndarray:
    return 1000 * codes + np.random.default_rng(1).normal(5000, 100, len(codes))


def make_planted_data(n_classes: int = 2, column: int = SIGNAL, n_rows: int = 90) -> tuple[np.ndarray, np.ndarray]:
    """Generate noise plus one informative `column`, with the highest variance for unsupervised selectors."""
    random = np.random.default_rng(0)
    X, y = random.normal(size=(n_rows, WIDTH)), random.permutation(n_rows) % n_classes
    X[:, column] += 8 * y
    return X, y


def _assert_true(condition: Any, message: str) -> None:
    if not condition:
        raise _CheckError(message)


def _check_ranking(selector: Selector) -> None:
    """Assigns one rank and one score to every column"""
    ranking = selector.rank_columns(make_training_set(*_make_selector_data(selector)), [2])
    _assert_true(sorted(ranking.order) == list(range(WIDTH)), f"The order of {WIDTH} columns is {ranking.order}.")
    is_valid = np.shape(ranking.scores) == (WIDTH,) and not np.isnan(ranking.scores).any()
    _assert_true(is_valid, f"The scores are {ranking.scores}.")


def _check_subset_size(selector: Selector) -> None:
    """Selects the requested number of columns"""
    for k in (1, 3, WIDTH + 5):
        kept, expected = selector.set_params(k=k).fit(*_make_selector_data(selector)).get_support().sum(), min(k, WIDTH)
        is_valid = kept == expected or (selector.picks_own_size and kept < expected)
        _assert_true(is_valid, f"k={k} selected {kept} of {WIDTH}.")


def _check_informative_column(selector: Selector) -> None:
    """Finds the only informative column at any index, for two and three classes"""
    for n_classes, column in ((2, 0), (2, WIDTH - 1), (3, 2)):
        kept = (
            selector.set_params(k=2)
            .fit(*_make_selector_data(selector, n_classes, column))
            .get_support(indices=True)
            .tolist()
        )
        _assert_true(column in kept, f"Expected column {column} in {kept}. Do higher scores mean better?")


def _check_mixed_data(selector: Selector) -> None:
    """Accepts categorical columns and missing values, and ranks a constant column last"""
    X, y = _make_selector_data(selector)
    frame = pd.DataFrame(X[:, 2:]).add_prefix("x").assign(flat=1.0, color=np.resize(list("rgbcm"), len(y)))
    frame.loc[::7, ["x0", "color"]] = None
    order = selector.set_params(k=2).fit(frame, y if y.dtype.kind == "f" else np.array(["no", "yes"])[y]).order_
    _assert_true(frame.columns[order[-1]] == "flat", f"The order is {frame.columns[order].tolist()}.")


def _check_selector_determinism(selector: Selector) -> None:
    """Is deterministic for a fixed seed"""
    X, y = _make_selector_data(selector)
    orders = {tuple(clone(selector).rank_columns(make_training_set(X, y), [3]).order) for _ in range(3)}
    _assert_true(len(orders) == 1, "Three runs differed. Take a `random_state` parameter and draw only from that.")


def _check_nested_subsets(selector: Selector) -> None:
    """Selects the same subset for a size regardless of the other requested sizes"""
    X, y = _make_selector_data(selector)
    together = selector.rank_columns(make_training_set(X, y), [2, 4])
    for count in (2, 4) if selector.nests else ():
        alone = selector.rank_columns(make_training_set(X, y), [count]).get_subset(count)
        _assert_true(np.array_equal(alone, together.get_subset(count)), "Subsets differ. Set `nests = False`.")


def _check_input_unchanged(selector: Selector) -> None:
    """Does not modify its input"""
    training_set = make_training_set(*_make_selector_data(selector))
    arrays = (training_set.columns.values, training_set.encoded, training_set.y)
    before = [array.copy() for array in arrays]
    selector.rank_columns(training_set, [2])
    _assert_true(all(map(np.array_equal, before, arrays, strict=True)), "It modified shared arrays. Copy them first.")


def _check_regression(selector: Selector) -> None:
    """Finds the only informative column for a numeric target"""
    X, y = make_planted_data(3)
    kept = selector.set_params(k=2).fit(X, _convert_to_amounts(y)).get_support(indices=True).tolist()
    _assert_true(SIGNAL in kept, f"Expected column {SIGNAL} in {kept}. In a regression, `y` holds numbers.")


def _check_weights(selector: Selector) -> None:
    """Prefers the column that is informative in the rows with high sample weights"""
    X, y = _make_selector_data(selector)
    is_heavy = np.arange(len(y)) % 2 == 0
    for weights, expected in ((is_heavy, SIGNAL), (~is_heavy, 0)):
        mixed = X.copy()
        mixed[~is_heavy] = np.roll(X[~is_heavy], -SIGNAL, axis=1)
        order = selector.set_params(k=1).fit(mixed, y, sample_weight=weights + 1e-3).order_
        _assert_true(order[0] == expected, f"Expected column {expected} first in {order.tolist()}.")


def _check_r2(model: Any) -> None:
    """Learns a numeric target in the thousands, from several columns and from one"""
    X, codes = make_planted_data(3, n_rows=180)
    X, y = (X - X.mean(axis=0)) / X.std(axis=0), _convert_to_amounts(codes)
    for columns in ([0, SIGNAL], [SIGNAL]):
        score = r2_score(y[120:], clone(model).fit(X[:120, columns], y[:120]).predict(X[120:, columns]))
        _assert_true(score >= 0.7, f"R² is {score:.2f} on a nearly linear target.")


def _check_regressor_determinism(model: Any) -> None:
    """Predicts the same numbers for a fixed seed"""
    _check_model_determinism(model)


def _check_concordance(model: Any) -> None:
    """Predicts a higher risk for an earlier event, from several columns and from one"""
    X, codes = make_planted_data(3, n_rows=180)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    y = SURVIVAL.format_target(pack_target(3.0 - codes, np.arange(len(codes)) % 4 > 0))
    for columns in ([0, SIGNAL], [SIGNAL]):
        score = SURVIVAL.score_estimator(clone(model).fit(X[:120, columns], y[:120]), X[120:, columns], y[120:])
        _assert_true(score >= 0.8, f"The concordance is {score:.2f}. Does `predict` return a risk, not a duration?")


def _check_accuracy(model: Any) -> None:
    """Learns two classes and three, from several columns and from one"""
    for n_classes, columns in ((2, [0, 1, SIGNAL]), (3, [0, SIGNAL]), (2, [SIGNAL])):
        X, y = make_planted_data(n_classes, n_rows=180)
        X = ((X - X.mean(axis=0)) / X.std(axis=0))[:, columns]
        accuracy = np.mean(clone(model).fit(X[:120], y[:120]).predict(X[120:]) == y[120:])
        _assert_true(accuracy >= 0.7, f"Accuracy is {accuracy:.2f} on {n_classes} separable classes.")


def _check_class_scores(model: Any) -> None:
    """Returns a probability or decision value for each training class, in ascending class order"""
    X, codes = make_planted_data(3)
    y = np.array([0, 2, 5])[codes]
    predicted = model.fit(X, y).predict(X)
    _assert_true(set(predicted) <= set(y), f"Fitted on classes 0, 2 and 5, it predicted {sorted(set(predicted))}.")
    method = getattr(model, "predict_proba", None) or getattr(model, "decision_function", None)
    if method is None:
        raise _CheckError("It has neither predict_proba nor decision_function, so AUC would use only hard labels.")
    scores = np.asarray(method(X))
    _assert_true(
        scores.shape == (len(y), 3) and np.isfinite(scores).all(), "Expected a finite score per row and class."
    )
    _assert_true(
        not hasattr(model, "predict_proba") or np.allclose(scores.sum(axis=1), 1), "Probabilities must sum to 1."
    )
    _assert_true(np.mean(np.unique(y)[scores.argmax(axis=1)] == predicted) > 0.9, "The argmax differs from predict().")


def _check_model_determinism(model: Any) -> None:
    """Is deterministic for a fixed seed"""
    X, y = make_planted_data()
    noise = np.delete(X, SIGNAL, axis=1)
    predictions = {tuple(clone(model).fit(noise[:45], y[:45]).predict(noise[45:])) for _ in range(3)}
    _assert_true(len(predictions) == 1, "Three runs differed. Take a `random_state` parameter and draw only from that.")


SELECTOR_CHECKS: list[Callable[[Any], None]] = [
    _check_ranking,
    _check_subset_size,
    _check_informative_column,
    _check_mixed_data,
    _check_selector_determinism,
    _check_nested_subsets,
    _check_input_unchanged,
]
MODEL_CHECKS: list[Callable[[Any], None]] = [_check_accuracy, _check_class_scores, _check_model_determinism]
REGRESSOR_CHECKS: list[Callable[[Any], None]] = [_check_r2, _check_regressor_determinism]
MODEL_CHECKS_BY_TASK: dict[str, list[Callable[[Any], None]]] = {
    "classification": MODEL_CHECKS,
    "regression": REGRESSOR_CHECKS,
    "survival": [_check_concordance],
}
