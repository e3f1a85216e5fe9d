"""Cross-validate the subsets along some paths, against all columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fsmeta.advise.intervals import Difference, estimate_difference, round_score
from fsmeta.advise.models import RequestedModel
from fsmeta.advise.problem import SelectionProblem
from fsmeta.advise.schema import Point
from fsmeta.advise.search.paths import Path, SelectorSpec, make_path
from fsmeta.advise.search.plan import SearchPlan
from fsmeta.advise.search.rare_effects import find_rare_effects
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.subset_evaluator import FitError, SubsetEvaluator
from fsmeta.exceptions import InputError

LEAD_CONFIDENCE = 0.99  # That a model beats a constant. It is high, since every size is a chance to pass.
RARE_EFFECT_STEP = 0.05  # Of the size.


@dataclass(eq=False)
class Curve:
    """The results along one way of ordering the columns."""

    selector: str
    settings: Mapping[str, Any]
    paths: list[Path]  # By fold.
    points: dict[int, CurvePoint | None] = field(default_factory=dict)  # By size; None for a failure.


class CurvePoint(NamedTuple):
    curve: Curve
    size: int  # The number of columns beside the required ones.
    subsets: list[np.ndarray]  # By fold.
    gain: Difference  # Over all columns.


class SizeSearch:
    def __init__(self, train: TrainingSet, problem: SelectionProblem, model: RequestedModel, plan: SearchPlan) -> None:
        """Fit all columns in each fold of `plan`. Raise InputError if that fails."""
        self.train, self.problem, self.model, self.plan = train, problem, model, plan
        self.failures: list[str] = []
        options = {"fold_count": len(plan.splits), "seed": problem.seed, "has_importances": True}
        self._evaluators = [SubsetEvaluator.from_split(train, each, problem.scorer, **options) for each in plan.splits]
        self._final_evaluator = SubsetEvaluator(train, None, train.n_classes, problem.scorer, has_importances=True)
        self._leads: list[Difference] = []
        self._mapper, all_columns = problem.get_mapper(model), np.arange(train.width)
        try:
            self._baseline = self._score_subsets([all_columns] * len(plan.splits))
        except FitError as error:
            raise make_unfittable_error(model.name, error) from None
        self.has_importances = self._evaluators[0].evaluate_subset(model.estimator, all_columns).importances is not None

    @property
    def fit_count(self) -> int:
        return sum(evaluator.fit_count for evaluator in (*self._evaluators, self._final_evaluator))

    @property
    def lead(self) -> float:
        """The largest gain over a constant prediction of any subset so far; 0 unless one is beyond chance."""
        if not self._leads:  # The metric is undefined for a constant.
            return np.inf
        is_shown = any(lead.compute_lower_bound(LEAD_CONFIDENCE) > 0 for lead in self._leads)
        return max(lead.mean for lead in self._leads) if is_shown else 0.0

    def make_curves(self, selectors: Sequence[SelectorSpec], max_count: int) -> list[Curve]:
        """Make curves for the first `max_count` of `selectors`, each a name and settings, that take these rows."""
        curves: list[Curve] = []
        for name, settings in selectors:
            try:
                curves.append(
                    Curve(name, settings, [self._make_path(name, settings, each) for each in self._evaluators])
                )
            except InputError as error:
                self.failures.append(f"{name}: {error}")
            if len(curves) == max_count:
                break
        return curves

    def score_size(self, curve: Curve, size: int) -> CurvePoint | None:
        """Score the subsets of `size` in every fold. If any fails, record the failure and return None."""

        def select_subset(path: Path, evaluator: SubsetEvaluator) -> np.ndarray:
            return self.problem.space.take_prefix(path.rank_columns(size), size, evaluator.train)

        try:
            subsets = list(self._mapper(select_subset, curve.paths, self._evaluators))
            gain = self._estimate_gain(self._score_subsets(subsets), self._baseline)
            curve.points[size] = CurvePoint(curve, size, subsets, gain)
        except (FitError, InputError) as error:
            self.failures.append(f"{size:,} columns by {curve.selector}: {error}")
            curve.points[size] = None
        return curve.points[size]

    def select_final_subset(self, point: CurvePoint, tolerance: float | None) -> np.ndarray | None:
        """Select from all rows as `point` did in each fold. If that fails, record the failure and return None.

        With a `tolerance`, the subset extends along the order to the last column with a rare effect that may exceed it.
        """
        curve, space = point.curve, self.problem.space
        try:  # A single fold has tested its own order, and ordering again would double the cost.
            path = curve.paths[0]
            if len(curve.paths) > 1:
                path = self._make_path(curve.selector, curve.settings, self._final_evaluator)
            subset = space.take_prefix(path.rank_columns(point.size), point.size, self.train)
            rare = self._find_rare_effects(subset, tolerance) if tolerance is not None else subset[:0]
            size = point.size
            while not np.isin(rare, subset).all() and size < space.max_size:
                size += 1 + int(size * RARE_EFFECT_STEP)
                subset = space.take_prefix(path.rank_columns(size), size, self.train)
            return subset
        except (FitError, InputError) as error:
            self.failures.append(f"{curve.selector} on all rows: {error}")
            return None

    def describe_curve(self, curve: Curve) -> list[Point]:
        """Return the gain over all columns at each size, with the mean column count and cost of the folds' subsets."""
        space, all_columns = self.problem.space, np.arange(self.train.width)
        points = {len(all_columns): Point("none", len(all_columns), 0.0, 0.0, 0.0, space.compute_cost(all_columns))}
        for point in (point for point in curve.points.values() if point and np.isfinite(point.gain.half_width)):
            count, cost = (np.mean(list(map(measure, point.subsets))) for measure in (len, space.compute_cost))
            gain, interval = round_score(point.gain.mean), point.gain.get_interval(1)
            points.setdefault(round(count), Point(curve.selector, round(count), gain, *interval, round_score(cost)))
        return [points[count] for count in sorted(points)]

    def _find_rare_effects(self, subset: np.ndarray, tolerance: float) -> np.ndarray:
        """Omit those that the model cannot learn, as a tree with large leaves cannot."""
        min_fraction = tolerance / self.problem.scorer.scale / (1 - self.train.task.chance_score)
        rare = find_rare_effects(self.train, subset, min_fraction, self.problem.seed)
        if len(rare) and self.has_importances:
            extended = np.union1d(subset, rare)
            importances = self._final_evaluator.evaluate_subset(self.model.estimator, extended).importances
            return rare if importances is None else np.intersect1d(rare, extended[importances > 0])
        return rare

    def _make_path(self, name: str, settings: Mapping[str, Any], evaluator: SubsetEvaluator) -> Path:
        return make_path(name, settings, evaluator, self.model.estimator, self.problem.space, self.problem.seed)

    def _score_subsets(self, subsets: Sequence[np.ndarray]) -> list[np.ndarray]:
        def score_subset(evaluator: SubsetEvaluator, subset: np.ndarray) -> np.ndarray:
            return evaluator.evaluate_subset(self.model.estimator, subset).scores

        scores = list(self._mapper(score_subset, self._evaluators, subsets))
        lead = self._estimate_gain(scores, [evaluator.constant_scores for evaluator in self._evaluators])
        self._leads += [lead] if np.isfinite(lead.mean) else []
        return scores

    def _estimate_gain(self, scores: Sequence[np.ndarray], references: Sequence[np.ndarray]) -> Difference:
        tested = np.concatenate([split.test for split in self.plan.splits])
        return estimate_difference(scores, references, self.problem.scorer, self.train, tested)


def make_unfittable_error(name: str, error: Exception) -> InputError:
    return InputError(f"{name} cannot be fitted and scored on this table: {error}")
