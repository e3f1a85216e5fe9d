"""Repeated fitting of one learner on column subsets of a fixed training set."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fsmeta.models.fitters import Fitter, make_fitter
from fsmeta.registry import has_shape_formulas, resolve_formulas


class SubsetTrainer:
    def __init__(
        self,
        factory: Callable[[Mapping[str, Any]], Any],
        settings: Mapping[str, Any],
        X: np.ndarray,
        y: np.ndarray,
        sample_weight: np.ndarray | None,
    ) -> None:
        self._factory, self._settings, self._y, self._sample_weight = factory, settings, y, sample_weight
        self._has_formulas = has_shape_formulas(settings)
        self._build_fitter(X.shape)
        self._X: np.ndarray = np.asarray(X, dtype=self.fitter.dtype, order="F")

    def fit(self, indices: np.ndarray) -> Fitter:
        """Fit on the columns `indices` of X. The result is valid until the next fit."""
        X = self._X.T[indices].T
        if self._has_formulas and X.shape != self._shape:
            self._build_fitter(X.shape)
        return self.fitter.fit(X)

    def _build_fitter(self, shape: tuple[int, ...]) -> None:
        self._shape = shape
        self.fitter: Fitter = make_fitter(
            self._factory(resolve_formulas(self._settings, *shape)), self._y, self._sample_weight
        )
