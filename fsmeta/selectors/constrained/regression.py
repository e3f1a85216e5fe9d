"""A ridge or logistic regression that grows by units, with the gain that each other unit would bring."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from fsmeta.data.training_set import TrainingSet

MAX_LOGISTIC_OUTPUTS = 10  # With more classes, their indicators are fitted by least squares.
MAX_BLOCK_SIZE = 64  # The gain of a unit with more terms is the sum over blocks of this size.
MIN_PENALTY, NOISE_PENALTY = 1.0, 15.0  # The L2 penalty adds the second times the fraction of unexplained variance.
MAX_NEWTON_STEPS, MAX_STEP_HALVINGS, DEVIANCE_TOLERANCE = 8, 10, 0.1
_MIN_CURVATURE = 1e-5


class Gains(NamedTuple):
    """By unit."""

    total: np.ndarray  # The decrease in the deviance.
    by_chance: np.ndarray  # Its expected value for a unit without signal.
    degrees_of_freedom: np.ndarray


@dataclass
class _Blocks:
    """The blocks of terms that have the same size."""

    units: np.ndarray
    indices: np.ndarray  # Of shape (blocks, size).
    hessians: np.ndarray  # Of shape (weightings, blocks, size, size), given the terms in the model.


class StepwiseRegression:
    """`terms` has the shape (terms, rows), and `units` the unit of each term.

    `fit_terms` makes a quadratic approximation of the deviance, in which `add_unit` is exact. Each class of a logistic
    regression is fitted against the rest, with its own weighting of the rows. Least squares has one for all outputs.
    """

    def __init__(self, train: TrainingSet, terms: np.ndarray, units: np.ndarray) -> None:
        weights = np.ones(train.n_rows) if train.sample_weight is None else train.sample_weight
        self.weights, self.units, self.unit_count = weights / weights.mean(), units, train.width
        self.terms = np.ascontiguousarray(terms - (terms @ self.weights)[:, None] / train.n_rows, dtype=np.float32)
        targets = train.task.make_target_matrix(train.y, train.n_classes, is_minimal=True)
        means = np.average(targets, axis=1, weights=weights)[:, None]
        self.is_logistic = train.task.has_classes and len(targets) <= MAX_LOGISTIC_OUTPUTS
        # Targets have the shape (weightings, outputs, rows).
        if self.is_logistic:
            self.targets, self.coefficients = targets[:, None], logit(means.clip(1e-9, 1 - 1e-9))[:, None]
            self.total_squares = float(((targets - means) ** 2 @ self.weights).sum())
        else:
            deviations = np.sqrt((targets - means) ** 2 @ self.weights / train.n_rows)[:, None]
            self.targets = ((targets - means) / np.where(deviations > 0, deviations, 1))[None]
            self.coefficients, self.total_squares = np.zeros((1, len(targets), 1)), float(targets.size)
        self.included, self.penalty = list[int](), MIN_PENALTY + NOISE_PENALTY
        self._blocks = _make_blocks(units)

    def fit_terms(self) -> None:
        """Fit the included terms, and compute the score test of every unit."""
        design = np.vstack([np.ones(len(self.weights)), self.terms[self.included]])
        penalties = np.r_[1e-6, np.full(len(self.included), self.penalty)]
        errors, self._curvatures, hessians = self._fit_coefficients(design, penalties)
        residuals = errors * self.weights
        self._scores = residuals.astype(np.float32) @ self.terms.T
        roots = np.linalg.inv(np.linalg.cholesky(hessians))
        whitened = (roots @ design).astype(np.float32)
        # Like the rows of a Cholesky factor, these sweep the included terms out of the others.
        self._factor = (whitened * self._curvatures[:, None]) @ self.terms.T
        self._by_chance, self._degrees = np.zeros((2, self.unit_count))
        for blocks in self._blocks:
            blocks.hessians = np.empty((len(hessians), *blocks.indices.shape, blocks.indices.shape[1]))
        for index, factor in enumerate(self._factor):
            # The sandwich variance discounts a gain that rests on a few rows. Leverage undoes the fit's optimism.
            leverages = np.minimum(np.vecdot(whitened[index].T, whitened[index].T) * self._curvatures[index], 0.5)
            variances = ((residuals[index] ** 2).sum(axis=0) / (1 - leverages)).astype(np.float32)
            remainders, shrunk = self.terms - factor.T @ whitened[index], factor.T @ roots[index][:, 1:]
            for blocks in self._blocks:
                values, slopes = remainders[blocks.indices], shrunk[blocks.indices]
                information = (values * self._curvatures[index]) @ values.mT
                blocks.hessians[index] = information + self.penalty * (np.eye(values.shape[1]) + slopes @ slopes.mT)
                inverses = np.linalg.inv(blocks.hessians[index])
                self._by_chance += self._sum_by_unit(blocks, inverses * ((values * variances) @ values.mT))
                self._degrees += self._sum_by_unit(blocks, inverses * information) * residuals.shape[1]
        self._used_penalty = self.penalty
        unexplained = (errors**2 @ self.weights).sum() / max(self.total_squares, 1e-12)
        self.penalty = MIN_PENALTY + NOISE_PENALTY * min(unexplained, 1)

    def add_unit(self, unit: int, max_term_count: int) -> None:
        """Include the terms of `unit`, until the model has `max_term_count`."""
        for term in np.flatnonzero(self.units == unit)[: max(max_term_count - len(self.included), 0)].tolist():
            row = (self._curvatures * self.terms[term]) @ self.terms.T - np.vecmat(
                self._factor[..., term], self._factor
            )
            root = np.sqrt(np.maximum(row[:, term, None], 0) + self._used_penalty)
            row /= root
            self._scores -= (self._scores[..., term] / root)[..., None] * row[:, None]
            for blocks in self._blocks:
                blocks.hessians -= row[:, blocks.indices, None] * row[:, blocks.indices[:, None]]
            self._factor = np.concatenate([self._factor, row[:, None]], axis=1)
            self.included.append(term)

    def compute_gains(self) -> Gains:
        total = np.zeros(self.unit_count)
        for blocks in self._blocks:
            scores = np.moveaxis(self._scores[..., blocks.indices], 1, -1)
            if (size := blocks.indices.shape[1]) == 1:
                steps = scores / np.maximum(blocks.hessians, self._used_penalty)
            else:  # The offset keeps the blocks of the included units regular.
                steps = np.linalg.solve(blocks.hessians + 1e-3 * np.eye(size), scores)
            total += self._sum_by_unit(blocks, (scores * steps).sum(axis=0))
        return Gains(total, self._by_chance, self._degrees)

    def _sum_by_unit(self, blocks: _Blocks, values: np.ndarray) -> np.ndarray:
        return np.bincount(blocks.units, values.sum(axis=(1, 2)), self.unit_count)

    def _fit_coefficients(self, design: np.ndarray, penalties: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Run Newton's method from the last coefficients. Return the errors, the rows' curvatures and the Hessians."""

        def compute_deviance(coefficients: np.ndarray) -> float:
            margins = coefficients @ design
            losses = np.logaddexp(0, margins) if self.is_logistic else margins**2 / 2
            return float(
                2 * ((losses - self.targets * margins) @ self.weights).sum() + (coefficients**2 @ penalties).sum()
            )

        coefficients = np.pad(self.coefficients, [(0, 0), (0, 0), (0, len(design) - self.coefficients.shape[2])])
        for step_index in range(MAX_NEWTON_STEPS + 1):
            means = expit(coefficients @ design) if self.is_logistic else coefficients @ design
            if self.is_logistic or not step_index:
                slopes = means * (1 - means) + _MIN_CURVATURE if self.is_logistic else np.ones((1, 1, 1))
                curvatures = self.weights * slopes
                hessians = (design * curvatures) @ design.T + np.diag(penalties)
            gradients = ((self.targets - means) * self.weights) @ design.T - coefficients * penalties
            step = np.linalg.solve(hessians, gradients.mT).mT
            if (
                step_index == MAX_NEWTON_STEPS
                or (step * gradients).sum() < DEVIANCE_TOLERANCE * self.is_logistic + 1e-9
            ):
                break
            deviance = compute_deviance(coefficients)
            candidates = (coefficients + step / 2**count for count in range(MAX_STEP_HALVINGS))
            coefficients = next((each for each in candidates if compute_deviance(each) <= deviance), coefficients)
        self.coefficients = coefficients
        return self.targets - means, curvatures[:, 0].astype(np.float32), hessians


def _make_blocks(units: np.ndarray) -> list[_Blocks]:
    order = np.argsort(units, kind="stable")
    offsets = np.arange(len(order)) - np.searchsorted(units[order], units[order])
    starts = np.flatnonzero(offsets % MAX_BLOCK_SIZE == 0)
    sizes = np.diff(starts, append=len(order))
    indices = (order[starts[sizes == size, None] + np.arange(size)] for size in np.unique(sizes))
    return [_Blocks(units[each[:, 0]], each, np.empty(0)) for each in indices]
