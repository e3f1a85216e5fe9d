"""Calibrate the spread, the interval and the probability of a gain on forecasts for held-out families."""

import numpy as np
from scipy.optimize import minimize
from sklearn.linear_model import GammaRegressor

from fsmeta.meta.dataset import MetaDataset
from fsmeta.meta.decision import MIN_GAIN, is_worth_dropping, mask_unusable_gains
from fsmeta.meta.predictor import Calibration, build_probability_terms, build_spread_terms

# With fewer families than the first count, only the prior's scale is fitted. Up to the second, the fit is shrunk
# toward the prior, and the spread is inflated because the calibration is itself uncertain.
_MIN_FAMILIES, _SUFFICIENT_FAMILIES = 20, 100
_INFLATION_EXPONENT = 0.12  # Chosen for the coverage of models trained on random subsets of the shipped families.
_PRIOR = Calibration((-0.07, 0.39, 0.27, 0.24, -0.05, -0.15), (-0.25, 1.3, -1), (-2.15, 2.15))  # A typical model's.
_MIN_SLOPE = 1.2  # A model that seldom gains has too few large forecasts to fit it, but verification yields some.


def fit_calibration(dataset: MetaDataset, label: str, landmarker: str, forecasts: np.ndarray) -> Calibration:
    """Fit to the errors of out-of-fold `forecasts` against five-fold mean gains, which the intervals are to cover."""
    usable = mask_unusable_gains(forecasts, dataset.meta_features)
    rows, best = np.arange(len(usable)), usable.argmax(axis=1)
    actual = dataset.average_by_dataset(np.where(np.isfinite(usable), dataset.gains[label], np.nan)[rows, best])
    rows = rows[np.isfinite(usable[rows, best] + actual)]
    predicted, actual = usable[rows, best[rows]], actual[rows]
    terms = build_spread_terms(dataset.meta_features, landmarker, forecasts)[rows, best[rows]]
    family_count = max(dataset.folds["family"].iloc[rows].nunique(), 1)
    prior = _PRIOR
    if len(rows):  # A few large errors show that the prior is too narrow; a few small ones show nothing.
        prior = _scale_spread(
            prior, max(np.mean(abs(actual - predicted)) / np.exp(terms @ prior.spread_weights).mean(), 1)
        )
    calibration, fraction = prior, min(family_count / _SUFFICIENT_FAMILIES, 1)
    if family_count >= _MIN_FAMILIES and len(np.unique(actual > 0)) == 2:
        pairs = zip(_fit_parameters(terms[:, 1:], predicted, actual), prior, strict=True)
        calibration = Calibration(*(np.average(pair, 0, [fraction, 1 - fraction]).tolist() for pair in pairs))
    calibration = _scale_spread(calibration, fraction**-_INFLATION_EXPONENT)
    # A model that seldom drops columns has shown its errors on few families, however many it was benchmarked on.
    probability = calibration.predict_probability(predicted, np.exp(terms @ calibration.spread_weights))
    dropping_count = (
        dataset.folds["family"].iloc[rows[is_worth_dropping(predicted, probability, dataset.task)]].nunique()
    )
    factor = min(max(dropping_count, _MIN_FAMILIES) / (fraction * _SUFFICIENT_FAMILIES), 1) ** -_INFLATION_EXPONENT
    return calibration._replace(quantiles=[factor * quantile for quantile in calibration.quantiles])


def _scale_spread(calibration: Calibration, factor: float) -> Calibration:
    intercept, *slopes = calibration.spread_weights
    return calibration._replace(spread_weights=[intercept + float(np.log(factor)), *slopes])


def _fit_parameters(terms: np.ndarray, predicted: np.ndarray, actual: np.ndarray) -> Calibration:
    regressor = GammaRegressor(alpha=1e-3, solver="newton-cholesky").fit(terms, abs(actual - predicted) + 1e-4)
    spread = regressor.predict(terms)
    is_recommended = predicted >= min(MIN_GAIN, np.quantile(predicted, 0.7))
    return Calibration(
        [float(regressor.intercept_), *regressor.coef_.tolist()],
        _fit_probability_weights(build_probability_terms(predicted, spread), actual > 0),
        np.quantile(((actual - predicted) / spread)[is_recommended], [0.05, 0.95]).tolist(),
    )


def _fit_probability_weights(terms: np.ndarray, has_gain: np.ndarray) -> list[float]:
    """Fit a logistic regression with bounded coefficients, which scikit-learn's does not support."""

    def compute_loss(weights: np.ndarray) -> float:
        return float(np.logaddexp(0, np.where(has_gain, -1, 1) * (terms @ weights)).sum() + weights @ weights / 2)

    bounds = [(None, None), (_MIN_SLOPE, None), (None, 0)]
    return minimize(compute_loss, _PRIOR.probability_weights, bounds=bounds).x.tolist()
