"""Standard errors of cross-validated scores in any metric, by a delete-a-block jackknife of each fold's test rows.

For AUC, the error of a paired difference estimates the same quantity as DeLong's.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fsmeta.data.row_data import RowData
from fsmeta.data.tasks import Task
from fsmeta.evaluation.responses import Responses
from fsmeta.evaluation.scoring import Scorer

TOTAL_BLOCKS, MIN_BLOCKS_PER_FOLD = 60, 4


class MeanEstimate(NamedTuple):
    mean: float
    standard_error: float  # From the sampling of test rows only.
    degrees_of_freedom: int
    fold_values: np.ndarray


class FoldJackknife:
    """Scores predictions of one fold's test `rows`, out of `fold_count` folds. A group or period stays in one block."""

    def __init__(self, rows: RowData, task: Task, scorer: Scorer, fold_count: int, seed: int) -> None:
        self.rows, self.scorer = rows, scorer
        block_count = max(TOTAL_BLOCKS // fold_count, MIN_BLOCKS_PER_FOLD) if fold_count else 1
        blocks = _assign_blocks(rows, task, block_count, seed)
        remainders = (np.flatnonzero(blocks != block) for block in np.unique(blocks))
        self._remainders = [(indices, rows.take_rows(indices)) for indices in remainders if len(indices)]

    def score_responses(self, responses: Responses) -> np.ndarray:
        """Return the score on all rows, then without each block. Subtract two results to pair them."""
        score = self.scorer.score_responses
        replicates = (score(rows, responses.take_rows(indices)) for indices, rows in self._remainders)
        return np.array([score(self.rows, responses), *replicates])


def estimate_mean(fold_scores: Sequence[np.ndarray]) -> MeanEstimate:
    """Average results of `score_responses`, or their differences, over the folds in which the metric is defined."""
    defined = [scores[np.isfinite(scores)] for scores in fold_scores if np.isfinite(scores[0])]
    values = np.array([scores[0] for scores in defined])
    if not defined:
        return MeanEstimate(np.nan, np.nan, 0, values)
    replicates = [scores[1:] for scores in defined if len(scores) > 2]
    if not replicates:  # Each fold is one group, so only the variation among folds is known.
        error = values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan
        return MeanEstimate(float(values.mean()), float(error), len(values) - 1, values)
    fold_variance = np.mean([(len(scores) - 1) * scores.var() for scores in replicates])
    degrees_of_freedom = sum(len(scores) - 1 for scores in replicates)
    return MeanEstimate(float(values.mean()), float(np.sqrt(fold_variance / len(values))), degrees_of_freedom, values)


def estimate_correlations(differences: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
    """Return the correlations among the errors of several differences from one reference, each given by fold."""
    replicates = np.array([np.concatenate([fold[1:] - fold[0] for fold in each]) for each in differences])
    replicates = np.nan_to_num(replicates, posinf=0, neginf=0)
    norms = np.linalg.norm(replicates, axis=1)
    # A difference without replicates that vary shares the reference's error, which is half of its variance.
    directions = replicates / np.where(norms > 0, norms, 1)[:, None]
    correlations = directions @ directions.T + 0.5 * np.outer(norms == 0, norms == 0)
    np.fill_diagonal(correlations, 1)
    return correlations


def _assign_blocks(rows: RowData, task: Task, block_count: int, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    if rows.groups is not None:
        distinct, codes = np.unique(rows.groups, return_inverse=True)
        return rng.permutation(len(distinct))[codes] % block_count
    if rows.times is not None:
        return np.argsort(np.argsort(rows.times, kind="stable")) * block_count // len(rows.y)
    # Stratifying a continuous target would hide the sampling variance of the target itself.
    strata = rows.y if task.has_classes else np.zeros(len(rows.y))
    return np.argsort(np.lexsort((rng.random(len(rows.y)), strata))) % block_count
