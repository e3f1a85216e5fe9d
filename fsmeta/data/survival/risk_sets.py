"""Cox's partial likelihood, with Breslow's handling of ties."""

import numpy as np
lazy from scipy import optimize

from fsmeta.metrics.survival import unpack_target

MIN_LOG_RISK = -200.0  # Relative to the highest one, so that no risk set's total underflows.
MAX_ITERATIONS = 500
TOLERANCE = 1e-10  # Of the relative change in the penalized likelihood.


class RiskSets:
    """The rows that are at risk at each event time of `y`. A `margin` argument holds each row's log relative hazard."""

    def __init__(self, y: np.ndarray, sample_weight: np.ndarray | None = None) -> None:
        durations, events = unpack_target(y)
        self.weights = np.ones(len(y)) if sample_weight is None else sample_weight
        self.observed = events * self.weights
        times = np.unique(durations[self.observed > 0])
        self._exits = np.searchsorted(times, durations, side="right")  # The number of risk sets that a row is in.
        self._event_weights = np.bincount(self._exits, self.observed, len(times) + 1)[1:]

    def compute_expected_events(self, margin: np.ndarray | float = 0.0) -> np.ndarray:
        """Return each row's weighted cumulative hazard. `observed` minus this is its martingale residual."""
        return self._distribute_events(*self._compute_risks(margin))

    def compute_information(self, values: np.ndarray, margin: np.ndarray) -> np.ndarray:
        """Return the Fisher information of a coefficient for each row of `values`, of shape (variables, rows)."""
        risks, totals = self._compute_risks(margin)
        order = np.argsort(-self._exits, kind="stable")
        sizes = np.bincount(self._exits, minlength=len(totals) + 1)[::-1].cumsum()[-2::-1]
        means = np.take(np.take(values * risks, order, axis=1).cumsum(axis=1), sizes - 1, axis=1) / totals
        return values**2 @ self._distribute_events(risks, totals) - means**2 @ self._event_weights

    def fit_coefficients(self, X: np.ndarray, penalty: float) -> np.ndarray:
        """Maximize the log partial likelihood of the centered `X`, less `penalty / 2` times the squared norm."""
        # Dividing by the root of the approximate Hessian's diagonal conditions the problem.
        scales = np.sqrt(np.vecdot(X.T, X.T) * self.observed.mean() + penalty)
        scales[scales == 0] = 1

        def compute_objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            coefficients = scaled / scales
            risks, totals = self._compute_risks(margin := X @ coefficients)
            likelihood = self.observed @ _normalize_margin(margin) - self._event_weights @ np.log(totals)
            gradient = (self._distribute_events(risks, totals) - self.observed) @ X + penalty * coefficients
            return penalty / 2 * coefficients @ coefficients - likelihood, gradient / scales

        options = {"maxiter": MAX_ITERATIONS, "ftol": TOLERANCE}
        result = optimize.minimize(compute_objective, 0 * scales, jac=True, method="L-BFGS-B", options=options)
        return result.x / scales

    def _compute_risks(self, margin: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """Return the weighted relative hazard of each row, and its total in each risk set."""
        risks = self.weights * np.exp(_normalize_margin(margin))
        return risks, np.bincount(self._exits, risks, len(self._event_weights) + 1)[:0:-1].cumsum()[::-1]

    def _distribute_events(self, risks: np.ndarray, totals: np.ndarray) -> np.ndarray:
        return risks * np.cumulative_sum(self._event_weights / totals, include_initial=True)[self._exits]


def compute_martingale_residuals(y: np.ndarray, sample_weight: np.ndarray | None = None) -> np.ndarray:
    """Return each row's event indicator minus the Nelson-Aalen cumulative hazard at its duration."""
    risk_sets = RiskSets(y, sample_weight)
    weights = np.where(risk_sets.weights > 0, risk_sets.weights, 1)
    return (risk_sets.observed - risk_sets.compute_expected_events()) / weights


def _normalize_margin(margin: np.ndarray | float) -> np.ndarray:
    return np.maximum(margin - np.max(margin), MIN_LOG_RISK)
