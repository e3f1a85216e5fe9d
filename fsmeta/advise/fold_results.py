"""The result of each outer fold, and the figures that are derived from those."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fsmeta.advise.intervals import Difference, estimate_difference, estimate_optimism, round_score
from fsmeta.advise.schema import BestModel, Measurement
from fsmeta.data.splits import Split
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.scoring import Scorer

MAX_LAG_HALF_WIDTHS = 3  # A model with a lower score than this adds nothing to the optimism of choosing the best.


class Subsets(NamedTuple):
    """One model's subsets for one training set."""

    advised: np.ndarray
    # The subset that would be advised if columns had to be dropped. It sets the interval's width, which folds that
    # keep all columns would otherwise shrink to zero.
    forced: np.ndarray | None = None
    smallest: np.ndarray | None = None  # The smallest subset that is forecast to be within the tolerance.


class FoldResult(NamedTuple):
    subsets: Subsets
    scores: dict[str, np.ndarray]  # With their replicates, by role: "baseline", "constant" or a field of `Subsets`.
    split: Split  # The rows that the model was fitted and scored on.


@dataclass(frozen=True, eq=False)
class ModelResults:
    """One model's results on the test rows in `scored_set`."""

    scored_set: TrainingSet
    scorer: Scorer
    folds: Mapping[int, FoldResult] = field(default_factory=dict)  # Empty after a failure.
    failure: str = ""
    row_limit: int | None = None  # The training rows, if the work limits allowed only some.
    source: str = "cross-validation"
    fold_fraction: float = 1.0  # Of the planned folds, if fewer test enough rows.

    def estimate_score(self, role: str, reference: str | None = None) -> Difference | None:
        """Return the mean score of the subsets `role`, less that of `reference`; None if it is undefined."""
        results = list(self.folds.values())
        if not results or role not in results[0].scores:
            return None
        scores, tested = (
            [each.scores[role] for each in results],
            np.concatenate([each.split.test for each in results]),
        )
        references = None if reference is None else [each.scores[reference] for each in results]
        estimate = estimate_difference(scores, references, self.scorer, self.scored_set, tested, self.fold_fraction)
        return estimate if np.isfinite([estimate.mean, estimate.half_width]).all() else None

    def estimate_gain(self, role: str) -> Difference | None:
        """Return the gain of the subsets `role` over all columns."""
        gain = self.estimate_score(role, "baseline")
        if gain and role == "baseline":
            return gain._replace(standard_error=0.0)
        forced = self.estimate_score("forced", "baseline") if role == "advised" else None
        return forced._replace(mean=gain.mean) if gain and forced else gain

    def summarize_role(self, role: str) -> Measurement | None:
        baseline, gain, sign = self.estimate_score("baseline"), self.estimate_gain(role), self.scorer.sign
        if not (baseline and gain):
            return None
        results = self.folds.values()
        return Measurement(
            self.scorer.name,
            round_score(sign * baseline.mean),
            round_score(sign * (baseline.mean + gain.mean)),
            round_score(sign * gain.mean),
            gain.get_interval(sign),
            max(len(each.split.test) + len(each.split.train) * (self.source != "test") for each in results),
            sum(bool(np.isfinite(each.scores["baseline"][0])) for each in results),
            self.source,
        )

    def count_dropped_columns(self, role: str) -> int:
        """Return the mean number of columns that the subsets `role` dropped, rounded down."""
        return int(self.scored_set.width - np.mean([len(getattr(each.subsets, role)) for each in self.folds.values()]))


def choose_best_model(results: Mapping[str, ModelResults], roles: Mapping[str, str], seed: int) -> BestModel | None:
    """Choose the model in `roles` with the highest score. Its interval extends by the optimism of that choice."""
    scores = {name: score for name, role in roles.items() if (score := results[name].estimate_score(role))}
    if not scores:
        return None
    best, *others = sorted(scores, key=lambda name: -scores[name].mean)
    score, scorer = scores[best], results[best].scorer
    close_names = [name for name in others if scores[name].mean > score.mean - MAX_LAG_HALF_WIDTHS * score.half_width]
    folds = sorted(set(results[best].folds).intersection(*(results[name].folds for name in close_names)))
    fold_scores = [[results[name].folds[fold].scores[roles[name]] for fold in folds] for name in (best, *close_names)]
    optimism = min(estimate_optimism(fold_scores, seed), score.half_width) if close_names and folds else 0.0
    bounds = score.mean - score.half_width - optimism, min(score.mean + score.half_width, scorer.max_score)
    low, high = sorted(round_score(scorer.sign * bound) for bound in bounds)
    return BestModel(best, round_score(scorer.sign * score.mean), (low, high))
