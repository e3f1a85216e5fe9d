"""Selectors based on the coefficients of a linear model on standardized columns, one-vs-rest for classes."""

import warnings
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn import config_context, linear_model
from sklearn.exceptions import ConvergenceWarning

from fsmeta.data.training_set import TrainingSet
from fsmeta.exceptions import InputError
from fsmeta.selectors.base import Ranking, Selector
from fsmeta.selectors.matrices import (
    compute_centered_matrix,
    compute_frequency_weights,
    reduce_max_by_column,
    standardize_values,
    sum_by_column,
)

MIN_WORKING_SET_SIZE = 128
KKT_TOLERANCE = 1.01  # A column joins the working set if its gradient exceeds the penalty by this factor.


class _Problem(NamedTuple):
    """A least-squares problem whose rows are multiplied by the square roots of their weights."""

    X: np.ndarray
    target: np.ndarray  # Standardized.
    raw_target: np.ndarray  # The values of a regression, or the 0/1 indicator of a class.
    root_weights: np.ndarray  # The weights have a mean of 1.
    row_count: float  # Whole-number weights count as repeated rows.


class LinearSelector(Selector):
    """A column scores its absolute weights, summed over classes, plus its largest correlation with the residual.

    Under an L1 penalty the second term is the same for all columns in the model and smaller for all others, which it
    ranks by their distance from entering the active set.
    """

    @abstractmethod
    def _solve_problem(self, problem: _Problem) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients and the loss gradient."""

    def _rank(self, sample: TrainingSet, counts: Sequence[int]) -> Ranking:
        weights, max_gradient = np.zeros((2, len(sample.encoding.owner)))
        if not sample.has_constant_target and not sample.constant.all():
            with warnings.catch_warnings(), config_context(assume_finite=True, skip_parameter_validation=True):
                warnings.simplefilter("ignore", ConvergenceWarning)
                for problem in _iter_problems(sample):
                    coefficients, gradient = self._solve_problem(problem)
                    weights += np.abs(coefficients)
                    max_gradient = np.maximum(max_gradient, np.abs(gradient))
        return Ranking.by_score(sum_by_column(sample, weights) + reduce_max_by_column(sample, max_gradient), self._seed)


class LinearRegression(LinearSelector):
    """Coefficients of ordinary least squares; the minimum-norm solution if there are more columns than rows.

    Parameters
    ----------
    k, task, random_state
        As in `Selector`.

    Attributes
    ----------
    scores_ : ndarray of float
        The absolute coefficients of the standardized columns, summed over classes.
    support_, order_, task_
        As in `Selector`.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from fsmeta.selectors import make
    >>> X, y = make_friedman1(500, 12, random_state=0)  # The columns 0 to 4 affect y, but column 2 not linearly.
    >>> make("linear-regression", k=4).fit(X, y).get_support(indices=True).tolist()
    [0, 1, 3, 4]
    """

    def _solve_problem(self, problem: _Problem) -> tuple[np.ndarray, np.ndarray]:
        model = linear_model.LinearRegression(fit_intercept=False).fit(problem.X, problem.target)
        return model.coef_, np.zeros(problem.X.shape[1])


@dataclass(eq=False, repr=False, kw_only=True)
class Lars(LinearSelector):
    """Coefficients of least-angle regression.

    Parameters
    ----------
    n_nonzero_coefs : int, default=500
        The maximum number of steps. It is also limited to half of the row count.
    k, task, random_state
        As in `Selector`.

    Attributes
    ----------
    scores_ : ndarray of float
        As in `Lasso`.
    support_, order_, task_
        As in `Selector`.

    References
    ----------
    Efron, B., Hastie, T., Johnstone, I. and Tibshirani, R. (2004). Least angle regression. Annals of Statistics 32.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fsmeta.selectors import make
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> make("lars", k=3, n_nonzero_coefs=3).fit(X, y).get_feature_names_out().tolist()
    ['bmi', 'bp', 's5']
    """

    n_nonzero_coefs: int = 500

    def _solve_problem(self, problem: _Problem) -> tuple[np.ndarray, np.ndarray]:
        # The coefficients diverge as the fit approaches interpolation.
        steps = min(_check_positive("n_nonzero_coefs", self.n_nonzero_coefs), len(problem.X) // 2)
        return _solve_lars(problem.X, problem.target, method="lar", max_iter=int(steps))


@dataclass(eq=False, repr=False, kw_only=True)
class PenalizedLinearSelector(LinearSelector):
    alpha: float | None = None

    def _resolve_alpha(self, problem: _Problem, correlations: np.ndarray) -> float:
        if self.alpha is not None:
            return _check_positive("alpha", self.alpha)
        # Half of the expected maximum noise correlation, capped so that at least one column enters.
        noise = np.sqrt(2 * np.log(max(len(correlations), 2)) / problem.row_count)
        return max(min(noise, np.abs(correlations).max()) / 2, 1e-9)


class LassoLars(PenalizedLinearSelector):
    """The lasso, solved by least-angle regression.

    Parameters
    ----------
    alpha : float, optional
        As in `Lasso`.
    k, task, random_state
        As in `Selector`.

    Attributes
    ----------
    scores_ : ndarray of float
        As in `Lasso`.
    support_, order_, task_
        As in `Selector`.

    References
    ----------
    Efron, B., Hastie, T., Johnstone, I. and Tibshirani, R. (2004). Least angle regression. Annals of Statistics 32.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fsmeta.selectors import make
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> make("lasso-lars", k=3).fit(X, y).get_feature_names_out().tolist()
    ['bmi', 'bp', 's5']
    """

    def _solve_problem(self, problem: _Problem) -> tuple[np.ndarray, np.ndarray]:
        X, target = problem.X, problem.target
        return _solve_lars(X, target, method="lasso", alpha_min=self._resolve_alpha(problem, target @ X / len(X)))


class Lasso(PenalizedLinearSelector):
    """Coefficients of least squares under an L1 penalty, on standardized columns and one-vs-rest for classes.

    Parameters
    ----------
    alpha : float, optional
        The correlation with the residual at which a column enters the model. The default is half of the smaller of
        sqrt(2 ln N / M), for M rows and N columns, and the strongest correlation with the target.
    k, task, random_state
        As in `Selector`.

    Attributes
    ----------
    scores_ : ndarray of float
        The absolute coefficients, summed over classes, plus the largest correlation with the residual, which orders
        the columns whose coefficients are 0.
    support_, order_, task_
        As in `Selector`.

    References
    ----------
    Tibshirani, R. (1996). Regression shrinkage and selection via the lasso. Journal of the Royal Statistical Society B
    58.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fsmeta.selectors import make
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> make("lasso", k=3).fit(X, y).get_feature_names_out().tolist()
    ['bmi', 'bp', 's5']
    """

    def _solve_problem(self, problem: _Problem) -> tuple[np.ndarray, np.ndarray]:
        # The solution is sparse: solve on a working set and grow it while a column violates the KKT conditions.
        X = problem.X
        gradient = problem.target @ X / len(X)
        alpha = self._resolve_alpha(problem, gradient)
        weights, working = np.zeros(X.shape[1]), np.zeros(X.shape[1], dtype=bool)
        while (violating := ~working & (np.abs(gradient) > KKT_TOLERANCE * alpha)).any():
            outside = np.flatnonzero(~working)
            n_added = max(MIN_WORKING_SET_SIZE, min(np.count_nonzero(working), 2 * np.count_nonzero(violating)))
            working[outside[np.argsort(-np.abs(gradient[outside]), kind="stable")[:n_added]]] = True
            subproblem = problem._replace(X=np.asfortranarray(X[:, working]))
            weights[working], residual = self._solve_subproblem(subproblem, alpha, weights[working])
            gradient = residual @ X / len(X)
        inactive = np.minimum(np.abs(gradient), alpha * KKT_TOLERANCE) / KKT_TOLERANCE
        return weights, np.where(weights != 0, alpha, inactive)

    def _solve_subproblem(self, problem: _Problem, alpha: float, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        X, target = problem.X, problem.target
        path = linear_model.enet_path(
            X, target, l1_ratio=1.0, alphas=[alpha], coef_init=start, precompute=False, check_input=False, max_iter=200
        )
        weights = path[1][:, 0]
        return weights, target - X @ weights


class L1Logistic(Lasso):
    """Coefficients of one-vs-rest logistic regression under an L1 penalty.

    Parameters
    ----------
    alpha : float, optional
        As in `Lasso`.
    k, task, random_state
        As in `Selector`.

    Attributes
    ----------
    scores_ : ndarray of float
        As in `Lasso`.
    support_, order_, task_
        As in `Selector`.

    References
    ----------
    Tibshirani, R. (1996). Regression shrinkage and selection via the lasso. Journal of the Royal Statistical Society B
    58.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from fsmeta.selectors import make
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> make("l1-logistic", k=3).fit(X, y).get_feature_names_out().tolist()
    ['flavanoids', 'color_intensity', 'proline']
    """

    def _solve_subproblem(self, problem: _Problem, alpha: float, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        indicator, roots = problem.raw_target, problem.root_weights
        X = problem.X / np.where(roots > 0, roots, 1)[:, None]
        frequency = np.average(indicator, weights=roots**2)
        std = np.sqrt(frequency * (1 - frequency))
        model = linear_model.LogisticRegression(
            alpha=alpha * std * len(X),
            l1_ratio=1.0,
            solver="newton-cd-gram" if len(X) >= X.shape[1] else "newton-cd",
            tol=1e-4,
            random_state=self._seed,
        ).fit(X, indicator, sample_weight=roots**2)
        return model.coef_[0], (indicator - expit(X @ model.coef_[0] + model.intercept_[0])) * roots / std


def _iter_problems(training_set: TrainingSet) -> Iterator[_Problem]:
    """Yield the problem of a regression, or one for each class against the rest."""
    X, weights = training_set.get_or_compute(compute_centered_matrix), compute_frequency_weights(training_set)
    roots = np.sqrt(weights / weights.mean())
    if training_set.sample_weight is not None:
        X = X * roots[:, None]
    for values in training_set.task.make_target_matrix(training_set.y, training_set.n_classes, is_minimal=True):
        yield _Problem(X, standardize_values(values, weights) * roots, values, roots, weights.sum())


def _solve_lars(X: np.ndarray, target: np.ndarray, **options: object) -> tuple[np.ndarray, np.ndarray]:
    gram = X.T @ X if len(X) > X.shape[1] else None
    weights = linear_model.lars_path(X, target, Gram=gram, return_path=False, **options)[2]
    return weights, (target - X @ weights) @ X / len(X)


def _check_positive(name: str, value: float) -> float:
    if not isinstance(value, Real) or not 0 < value < np.inf:
        raise InputError(f"{name} must be a number above 0, not {value!r}.")
    return value
