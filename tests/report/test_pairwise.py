import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from fsmeta.report.comparison import Ranking
from fsmeta.report.pairwise import BradleyTerryRanking, fit_strengths

STRENGTHS = np.array([1.5, 0.7, 0, -0.5, -1.5])


def rank_methods(scores, has_run=None):
    scores = pd.DataFrame(scores).rename_axis("dataset")
    has_run = pd.DataFrame(True if has_run is None else has_run, scores.index, scores.columns)
    return BradleyTerryRanking(scores.where(has_run), has_run, scores.index.to_series())


def test_strengths_match_logistic_regression():
    wins = np.random.default_rng(0).integers(0, 9, (5, 5)) * (1 - np.eye(5))
    differences = (np.eye(5)[:, None] - np.eye(5)).reshape(25, 5)
    model = LogisticRegression(alpha=0.01, fit_intercept=False, tol=1e-10)
    model.fit([*differences, *-differences], [1] * 25 + [0] * 25, np.tile(wins.ravel() / 2, 2))
    assert fit_strengths(wins) == pytest.approx(model.coef_[0], abs=1e-4)


def test_complete_coverage_gives_the_average_ranks_with_ties_and_failures():
    scores = (STRENGTHS + np.random.default_rng(0).gumbel(size=(30, 5))).round()
    scores[:4, 0] = scores[2:5, 1] = np.nan
    expected = Ranking(pd.DataFrame(scores)).average.to_dict()
    assert rank_methods(scores).average.to_dict() == pytest.approx(expected, abs=0.01)


def test_intervals_cover_the_true_ranks_under_incomplete_coverage():
    """Scores with Gumbel noise follow the Bradley-Terry model. The best method runs on the hardest datasets only."""
    rng, expected, is_covered = np.random.default_rng(0), 0.5 + expit(STRENGTHS - STRENGTHS[:, None]).sum(axis=1), []
    for _ in range(20):
        has_run = rng.random((30, 5)) < 0.7
        has_run[15:, 0] = False
        scores = STRENGTHS + rng.gumbel(size=(30, 5)) + np.arange(30)[:, None]
        low, high = rank_methods(scores, has_run).intervals.sort_index().to_numpy().T
        is_covered += list((low <= expected) & (expected <= high))
        assert np.mean(high - low) < 1.6
    assert np.mean(is_covered) >= 0.85
