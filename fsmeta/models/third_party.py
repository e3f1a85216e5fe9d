"""scikit-learn wrappers for the learners of the `weka-like` extra."""

import random
import warnings
from typing import Any

import numpy as np
import pandas as pd
lazy from river.tree import HoeffdingTreeClassifier
lazy from wittgenstein import RIPPER

from fsmeta.models.base import BaseClassifier


class HoeffdingTree(BaseClassifier):
    """river's Hoeffding tree with Weka's defaults, fitted in one pass over the shuffled rows."""

    def __init__(
        self, grace_period: int = 200, delta: float = 1e-7, tau: float = 0.05, random_state: int | None = 0
    ) -> None:
        self.grace_period, self.delta, self.tau, self.random_state = grace_period, delta, tau, random_state

    def _fit_model(self, X: np.ndarray, y: np.ndarray) -> None:
        binary_columns: list[Any] = np.flatnonzero(np.isin(X, (0, 1)).all(axis=0)).tolist()
        self.tree_ = HoeffdingTreeClassifier(
            grace_period=self.grace_period, delta=self.delta, tau=self.tau, nominal_attributes=binary_columns
        )
        for row in np.random.default_rng(self.random_state).permutation(len(y)):
            self.tree_.learn_one(dict(enumerate(X[row].tolist())), int(y[row]))

    def _compute_votes(self, X: np.ndarray) -> np.ndarray:
        predictions = (self.tree_.predict_proba_one(dict(enumerate(row.tolist()))) for row in X)
        return np.array([[proba.get(code, 0.0) for code in range(len(self.classes_))] for proba in predictions])


class Ripper(BaseClassifier):
    """wittgenstein's RIPPER, used as in JRip: rules for all classes but the majority, by ascending frequency.

    A row gets the training class distribution of the first rule that matches it.
    """

    def __init__(self, optimisations: int = 2, bins: int = 6, random_state: int | None = 0) -> None:
        self.optimisations, self.bins, self.random_state = optimisations, bins, random_state

    def _fit_model(self, X: np.ndarray, y: np.ndarray) -> None:
        # wittgenstein only tests for equality, so its inputs are the indicators `x > cut`.
        quantiles = np.quantile(X, np.linspace(0, 1, self.bins + 1)[:-1], axis=0, method="lower").T
        cuts = [
            np.unique(row[1:] if row[-1] < maximum else row[row < maximum])
            for row, maximum in zip(quantiles, X.max(axis=0), strict=True)
        ]
        self.cuts_, self.cut_columns_ = np.concatenate(cuts), np.repeat(np.arange(len(cuts)), list(map(len, cuts)))
        indicators, uncovered = self._compute_indicators(X), np.ones(len(y), dtype=bool)
        self.rules_: list[list[tuple[int, int]]] = []
        for code in np.argsort(np.bincount(y), kind="stable")[:-1]:
            if len(self.cuts_) and 0 < np.count_nonzero(y[uncovered] == code) < np.count_nonzero(uncovered):
                self.rules_ += self._fit_rules(indicators[uncovered], y[uncovered] == code)
                uncovered = self._match_rules(indicators) == len(self.rules_)
        self.counts_ = np.zeros((len(self.rules_) + 1, len(self.classes_)))
        np.add.at(self.counts_, (self._match_rules(indicators), y), 1)

    def _compute_votes(self, X: np.ndarray) -> np.ndarray:
        return self.counts_[self._match_rules(self._compute_indicators(X))]

    def _compute_indicators(self, X: np.ndarray) -> np.ndarray:
        # One byte per value, because wittgenstein copies the table once for every candidate condition.
        return (X[:, self.cut_columns_] > self.cuts_).astype(np.int8)

    def _fit_rules(self, indicators: np.ndarray, is_positive: np.ndarray) -> list[list[tuple[int, int]]]:
        model: Any = RIPPER(k=self.optimisations, n_discretize_bins=None, random_state=self.random_state)
        python_state, numpy_state = random.getstate(), np.random.get_state()  # `fit` reseeds both global generators.
        try:
            with warnings.catch_warnings(action="ignore"):
                model.fit(pd.DataFrame(indicators).rename(columns=str), is_positive.astype(int), pos_class=1)
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
        return [[(int(test.feature), int(test.val)) for test in rule.conds] for rule in model.ruleset_.rules]

    def _match_rules(self, indicators: np.ndarray) -> np.ndarray:
        """Return the index of each row's first matching rule, or `len(rules_)` if none matches."""
        matches = np.full(len(indicators), len(self.rules_))
        for index, rule in reversed(list(enumerate(self.rules_))):
            matches[(indicators[:, [column for column, _ in rule]] == [value for _, value in rule]).all(axis=1)] = index
        return matches
